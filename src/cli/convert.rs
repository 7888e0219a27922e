//! `threadcause convert`: any input, as thread records.

use std::io::Write;
use std::path::PathBuf;

use super::Outcome;
use super::input::InputArgs;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadcause convert topics.json > threads.jsonl
  threadcause convert issues.json comments.json
  threadcause convert posts.csv --text-column Message --thread-column Ticket")]
pub(super) struct Args {
    /// Files, folders, URLs, or - for standard input [default: -]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let mut input = args.input.open(&args.paths);
    let mut out = std::io::stdout().lock();
    for thread in &mut input {
        let mut line = serde_json::to_vec(&thread)?;
        line.push(b'\n');
        out.write_all(&line)?;
    }
    Ok(input.outcome())
}
