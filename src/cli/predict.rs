//! `threadcause predict`: the cause, status and fix post of each thread.

use std::path::PathBuf;
use std::sync::Arc;

use super::Outcome;
use super::input::InputArgs;
use super::model::ModelArgs;
use crate::output::{Format, Printer};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadcause predict topic.json
  threadcause predict https://discuss.pytorch.org/t/75432
  python train.py 2>&1 | threadcause predict
  threadcause predict dump.jsonl.gz --format csv > causes.csv")]
pub(super) struct Args {
    /// Files, folders or links; standard input with - or with none
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the predictions
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let threads = args.input.open(&args.paths);
    let classifier = Arc::new(args.model.load()?);
    let mut printer = Printer::new(std::io::stdout().lock(), args.format)?;
    let mut batches =
        classifier.stream(threads, |classifier, threads| Ok((classifier.predict_all(&threads)?, threads)));
    for batch in &mut batches {
        let (predictions, threads) = batch?;
        for (thread, prediction) in threads.iter().zip(&predictions) {
            printer.print(thread, prediction)?;
        }
    }
    printer.finish()?;
    // Freeing the vocabulary word by word would take a tenth of a short run.
    std::mem::forget(classifier);
    Ok(batches.finish().outcome())
}
