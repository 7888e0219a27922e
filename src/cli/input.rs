//! The threads that a command is given, with notes and errors shown as they come.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::{Outcome, terminal};
use crate::read::{self, Event};
use crate::{Thread, Threads, fetch};

#[derive(Clone, Default, clap::Args)]
#[command(
    next_help_heading = "Tables and JSON (usual names need none of these; a NAME may be a path such as fields.summary)"
)]
pub(super) struct InputArgs {
    /// The column that holds the text
    #[arg(long, value_name = "NAME")]
    text_column: Option<String>,
    /// The column that holds the title
    #[arg(long, value_name = "NAME")]
    title_column: Option<String>,
    /// The column that groups rows into threads, where each row is a post
    #[arg(long, value_name = "NAME")]
    thread_column: Option<String>,
    /// The column that says who wrote the post
    #[arg(long, value_name = "NAME")]
    author_column: Option<String>,
    /// The column that holds the known cause or class
    #[arg(long, value_name = "NAME")]
    label_column: Option<String>,
    /// The column that holds a reply or a list of them, or `none`
    #[arg(long, value_name = "NAME")]
    replies_column: Option<String>,
    /// What the rows are, where no column groups them [default: posts only where their text makes it plain]
    #[arg(long, value_enum, value_name = "WHAT")]
    rows: Option<read::Rows>,
}

impl InputArgs {
    pub(super) fn options(&self) -> read::Options {
        let Self { text_column, title_column, thread_column, author_column, label_column, replies_column, rows } =
            self.clone();
        read::Options { text_column, title_column, thread_column, author_column, label_column, replies_column, rows }
    }

    pub(super) fn open(&self, paths: &[PathBuf]) -> Input {
        Input::new(events(paths, self.options()))
    }
}

/// Starts to read `paths`, any of which may be a URL, or standard input where there are none.
pub(super) fn events(paths: &[PathBuf], options: read::Options) -> impl Iterator<Item = Event> + Send + use<> {
    let standard_input = [PathBuf::from("-")];
    let paths = if paths.is_empty() { &standard_input } else { paths };
    if paths.contains(&standard_input[0]) && std::io::stdin().is_terminal() {
        terminal::note("Paste a thread or an error message, then press Ctrl-D.");
    }
    let runs: Vec<_> = paths.chunk_by(|a, b| fetch::is_url(a) == fetch::is_url(b)).map(<[_]>::to_vec).collect();
    let mut runs = runs.into_iter().map(move |run| -> Box<dyn Iterator<Item = Event> + Send> {
        if fetch::is_url(&run[0]) {
            Box::new(fetch::in_background(run.iter().map(|url| url.display().to_string()).collect()))
        } else {
            Box::new(read::paths(&run, &options))
        }
    });
    // The first starts now, while the caller loads its model; each later one waits its turn.
    runs.next().into_iter().chain(runs).flatten()
}

pub(super) struct Input {
    threads: Threads,
    outcome: Outcome,
}

impl Input {
    pub(super) fn new(events: impl Iterator<Item = Event> + Send + 'static) -> Self {
        Self { threads: Threads::new(events).on_warning(terminal::warn), outcome: Outcome::Done }
    }

    /// Whether any input has failed so far.
    pub(super) fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether an input has failed as a whole, and not in some of its records.
    pub(super) fn has_unopened(&self) -> bool {
        self.threads.has_unopened()
    }
}

impl Iterator for Input {
    type Item = Thread;

    fn next(&mut self) -> Option<Thread> {
        loop {
            match self.threads.next()? {
                Ok(thread) => return Some(thread),
                Err(error) => {
                    terminal::error(error);
                    self.outcome = Outcome::SomeInputFailed;
                }
            }
        }
    }
}
