//! Shows a training run as it goes, and stops it on a signal.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::signals::on_first_signal;
use super::terminal;
use crate::train::Event;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub(super) struct Progress {
    /// Of a download, or of encoding.
    passing: Option<ProgressBar>,
    steps: Option<ProgressBar>,
}

impl Progress {
    pub(super) fn show(&mut self, event: Event) -> ControlFlow<()> {
        match event {
            Event::Note(note) => self.above(|| terminal::note(note)),
            Event::Warning(warning) => self.above(|| terminal::warn(warning)),
            Event::Download { bytes, total } => {
                let template = "{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta} left";
                self.passing.get_or_insert_with(|| bar(template, bytes, total)).set_position(bytes);
            }
            Event::Encoded { threads, total } => {
                let (done, template) = (threads as u64, "{wide_bar} {pos}/{len} threads, {eta} left");
                self.passing.get_or_insert_with(|| bar(template, done, Some(total as u64))).set_position(done);
                self.passing.take_if(|_| threads == total);
            }
            // Until here there is nothing to save, and a signal ends the program at once.
            Event::Planned => {
                if let Err(error) = on_first_signal(|| INTERRUPTED.store(true, Ordering::Relaxed)) {
                    terminal::warn(format_args!("Ctrl-C will not write a checkpoint: {error}"));
                }
            }
            Event::Step { epoch, step, steps, loss, tokens_per_second } => {
                let template = "{prefix} {wide_bar} {pos}/{len} {msg}, {eta} left";
                let bar = self.steps.get_or_insert_with(|| bar(template, step as u64, Some(steps as u64)));
                let loss = loss.map(|loss| format!("loss {loss:.3}, ")).unwrap_or_default();
                bar.set_prefix(format!("epoch {epoch}"));
                bar.set_message(format!("{loss}{tokens_per_second:.0} tokens/s"));
                bar.set_position(step as u64);
            }
            Event::Epoch { .. } => {}
        }
        if INTERRUPTED.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// A line comes between any two downloads, and after the last.
    fn above(&mut self, print: impl FnOnce()) {
        self.passing = None;
        match &self.steps {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

fn bar(template: &str, position: u64, length: Option<u64>) -> ProgressBar {
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new).with_position(position);
    bar.reset_eta();
    bar.with_style(ProgressStyle::with_template(template).expect("a valid template"))
        .with_finish(ProgressFinish::AndClear)
}
