//! `threadcause fetch`: threads from their sites, as thread records.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::destination::{Destination, Kind};
use super::{Outcome, terminal};
use crate::fetch::{self, Archive, Depth, Fetcher, Held, Notice, Patience};
use crate::read::Event;
use crate::{Error, Thread, label_file};

/// Where there is no terminal for a bar, a line is logged after so many threads.
const THREADS_PER_LOG_LINE: u64 = 100;

const AFTER_HELP: &str = "\
Examples:
  threadcause fetch https://discuss.pytorch.org/t/75432
  threadcause fetch https://github.com/pytorch/pytorch --limit 200 --out issues.jsonl
  threadcause fetch https://github.com/OWNER/REPO/discussions/categories/q-a --out questions.jsonl
  threadcause fetch https://stackoverflow.com/questions/tagged/cuda --limit 500 --out cuda.jsonl.gz
  threadcause fetch --labels eval/dev-labels.jsonl.gz --out dev.jsonl

Keys are optional, except for GitHub Discussions. They come from the environment, and each goes only to its own host:
  GITHUB_TOKEN or GH_TOKEN
  GH_ENTERPRISE_TOKEN or GITHUB_ENTERPRISE_TOKEN, with GH_HOST
  STACK_EXCHANGE_KEY
  DISCOURSE_API_KEY and DISCOURSE_API_USERNAME, or DISCOURSE_USER_API_KEY, with DISCOURSE_HOST";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// A Discourse topic, category, tag or search; a GitHub issue, discussion or repository; a Stack Exchange question or tag
    #[arg(value_name = "URL", required_unless_present = "labels")]
    urls: Vec<String>,
    /// Fetch the threads that a label file links to, and join its labels (may be repeated)
    #[arg(long, value_name = "FILE")]
    labels: Vec<PathBuf>,
    /// Add to this file instead of printing, and skip the threads that it has
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Take at most this many threads of each URL or label file, counting those already in --out
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Leave out all replies, which takes far fewer requests; enough for an archive to find duplicates in
    #[arg(long, conflicts_with = "labels")]
    questions_only: bool,
    /// Give a request this long
    #[arg(long, value_name = "SECONDS", default_value_t = fetch::DEFAULT_TIMEOUT_SECONDS as f64, value_parser = timeout)]
    timeout: f64,
    /// Repeat a failed request this many times
    #[arg(long, value_name = "N", default_value_t = fetch::DEFAULT_RETRIES)]
    retries: u32,
    /// Give up on a site whose rate limit lasts longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 3700)]
    max_wait: u64,
}

fn timeout(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds)).ok_or("must be from 0.001 to 86400")
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let out = args.out.filter(|path| path.as_os_str() != "-");
    out.as_ref().map(|out| Destination::check(out, Kind::FetchedThreads, &args.labels)).transpose()?;
    let (archive, held) = out.as_deref().map(Archive::open).transpose()?.unzip();
    if let Some(out) = out.as_ref().filter(|_| archive.as_ref().is_some_and(|archive| archive.was_mended)) {
        terminal::warn(format_args!("{}: the last record was cut off, and is dropped", out.display()));
    }
    // They would count as already there, and never get their replies.
    if let Some(out) =
        out.as_ref().filter(|_| !args.questions_only && held.iter().flatten().any(Held::is_question_only))
    {
        let problem = "holds questions without their replies; give --questions-only again, or another file to --out";
        return Err(Error::input(out.display(), problem).into());
    }
    let bar = progress_bar(archive.is_some());
    let mut output = Output { archive, bar: bar.clone(), outcome: Outcome::Done };
    let mut label_files = Vec::new();
    for path in &args.labels {
        match label_file::read(path) {
            Ok(entries) => label_files.push((path, entries)),
            Err(error) => output.take(Event::Failed(error))?,
        }
    }

    let (timeout, max_wait) = (Duration::from_secs_f64(args.timeout), Duration::from_secs(args.max_wait));
    let mut deliver = |event| output.take(event);
    let above = bar.clone();
    let tell = move |notice| match notice {
        Notice::Waiting(why) => above.suspend(|| terminal::note(why)),
        Notice::Warning(warning) => above.suspend(|| terminal::warn(warning)),
    };
    let mut fetcher = Fetcher::new(Patience { timeout, retries: args.retries, max_wait }, tell, &mut deliver)?;
    for record in held.into_iter().flatten() {
        fetcher.hold(&record.url.unwrap_or_default(), record.labels.is_some());
    }
    let limit = args.limit.map_or(usize::MAX, NonZeroUsize::get);
    // Label files go first, so that a thread that is also in a list gets its labels.
    for (path, entries) in label_files {
        let tally = fetcher.labelled(&entries, limit)?;
        bar.suspend(|| terminal::note(format_args!("{}:{tally}", path.display())));
    }
    fetcher.urls(&args.urls, if args.questions_only { Depth::Question } else { Depth::Comments }, limit)?;

    bar.finish_and_clear();
    if let Some(out) = out {
        let (out, added, skipped) = (out.display(), bar.position(), fetcher.skipped);
        terminal::note(format_args!("{out}: {added} added, {skipped} already there"));
    }
    Ok(output.outcome)
}

struct Output {
    /// Standard output, where there is none.
    archive: Option<Archive>,
    bar: ProgressBar,
    outcome: Outcome,
}

impl Output {
    fn take(&mut self, event: Event) -> io::Result<()> {
        match event {
            Event::Thread(thread) => self.write(&thread)?,
            Event::Note(note) => self.bar.suspend(|| terminal::warn(note)),
            Event::Unopened => {}
            Event::Failed(error) => {
                self.bar.suspend(|| terminal::error(error));
                self.outcome = Outcome::SomeInputFailed;
            }
        }
        Ok(())
    }

    fn write(&mut self, thread: &Thread) -> io::Result<()> {
        match &mut self.archive {
            Some(archive) => archive.add(thread)?,
            None => writeln!(io::stdout(), "{}", serde_json::to_string(thread)?)?,
        }
        self.bar.inc(1);
        self.bar.set_message(terminal::plain(&thread.title).replace(['\n', '\t'], " "));
        if !io::stderr().is_terminal() && self.bar.position().is_multiple_of(THREADS_PER_LOG_LINE) {
            terminal::note(format_args!("{} threads fetched", self.bar.position()));
        }
        Ok(())
    }
}

/// Hidden where records go to the terminal: they would break it up, and are progress enough.
fn progress_bar(writes_to_file: bool) -> ProgressBar {
    if !io::stderr().is_terminal() || !writes_to_file && io::stdout().is_terminal() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{spinner} {human_pos} threads in {elapsed}  {wide_msg}");
    let bar = ProgressBar::new_spinner().with_style(style.expect("a valid template"));
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}
