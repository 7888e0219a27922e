//! `threadcause predict`: the cause, status and fix post of each thread.

use std::path::PathBuf;
use std::sync::Arc;

use super::archives::{ArchiveArgs, has_standard_input};
use super::input::{Input, InputArgs};
use super::model::ModelArgs;
use super::{Outcome, WrongCall};
use crate::device::auto::Work;
use crate::output::{Format, Printer};
use crate::{fetch, read};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadcause predict topic.json
  threadcause predict https://discuss.pytorch.org/t/75432
  python train.py 2>&1 | threadcause predict
  threadcause predict --text 'loss turns to nan with mixed precision'
  threadcause predict topic.json --explain
  threadcause predict error.log --similar-in forum.jsonl.gz
  threadcause predict new-issue.json --duplicates-in issues.jsonl
  threadcause predict dump.jsonl.gz --format csv > causes.csv")]
pub(super) struct Args {
    /// Files, folders or links; standard input with - or with none
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A problem or an error message, typed here in place of a file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "paths")]
    text: Option<String>,
    /// How to print the predictions
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Show the lines that drove the cause and the status (some tens of times slower)
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    archives: ArchiveArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    args.archives
        .check_standard_input(args.paths.is_empty() && args.text.is_none() || has_standard_input(&args.paths))?;
    let input = match args.text.as_deref().map(str::trim) {
        Some("") => return Err(WrongCall("--text is empty; give it the problem or the error message".into()).into()),
        Some(link) if fetch::is_url(link.as_ref()) && !link.contains(char::is_whitespace) => {
            args.input.open(&[link.into()])
        }
        Some(text) => Input::new(std::iter::once(read::Event::Thread(read::typed(text)))),
        None => args.input.open(&args.paths),
    };
    let each = if args.explain { Work::EXPLANATION } else { Work::PREDICTION };
    let (classifier, threads) = args.model.load_for(input, each)?;
    let classifier = Arc::new(classifier);
    let (archives, outcome) = args.archives.open(&args.input)?;
    let mut printer = Printer::new(std::io::stdout().lock(), args.format)?;
    // A typed problem has no replies, so a person needs no word on its status.
    let hides_status = args.format == Format::Text && args.text.is_some();
    let mut batches = classifier.stream(threads, move |classifier, threads| {
        Ok((archives.predict(classifier, &threads, args.explain)?, threads))
    });
    for batch in &mut batches {
        let (predictions, threads) = batch?;
        for (thread, mut prediction) in threads.iter().zip(predictions) {
            prediction.log |= hides_status && thread.is_bare_post();
            printer.print(thread, &prediction)?;
        }
    }
    printer.finish()?;
    // Freeing the vocabulary word by word would take a tenth of a short run.
    std::mem::forget(classifier);
    Ok(if outcome == Outcome::Done { batches.finish().outcome() } else { outcome })
}
