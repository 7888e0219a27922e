//! `threadcause index`: writes the look-alike index that is built into the program. For maintainers.

use std::path::PathBuf;

use super::destination::{Destination, Kind};
use super::input::InputArgs;
use super::model::ModelArgs;
use super::{Outcome, terminal};
use crate::{Thread, label_file, similar};

#[derive(clap::Args)]
#[command(after_help = "Example:
  threadcause index train.jsonl.gz unlabelled.jsonl.gz --labels train/extra-labels.jsonl.gz --out models/similar.index")]
pub(super) struct Args {
    #[command(flatten)]
    corpus: Corpus,
}

/// What a file that is built into the program is made from.
#[derive(clap::Args)]
pub(super) struct Corpus {
    /// Files or folders of threads
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Label files with the cause, status and note of threads that have none; the first that has them counts
    #[arg(long, value_name = "FILE", num_args = 1..)]
    labels: Vec<PathBuf>,
    /// Where to write it
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    pub model: ModelArgs,
}

impl Corpus {
    pub(super) fn destination(&self, kind: Kind) -> anyhow::Result<PathBuf> {
        let inputs = Vec::from_iter(self.paths.iter().chain(&self.labels).cloned());
        let Destination::File(file) = Destination::check(&self.out, kind, &inputs)? else {
            unreachable!("a binary output is refused anything but a file")
        };
        Ok(file)
    }

    pub(super) fn threads(&self) -> anyhow::Result<Vec<Thread>> {
        let labels = self.labels.iter().map(|path| label_file::read(path)).collect::<Result<Vec<_>, _>>()?.concat();
        let mut threads = read_whole(&self.paths)?;
        label_file::join(&mut threads, &labels);
        Ok(threads)
    }
}

pub(super) fn read_whole(paths: &[PathBuf]) -> anyhow::Result<Vec<Thread>> {
    let mut input = InputArgs::default().open(paths);
    let threads = input.by_ref().collect();
    anyhow::ensure!(input.outcome() == Outcome::Done, "the output was not written: some input failed");
    Ok(threads)
}

pub(super) fn run(Args { corpus }: Args) -> anyhow::Result<Outcome> {
    let file = corpus.destination(Kind::Index)?;
    let solved = similar::write_index(&file, &corpus.threads()?, &corpus.model.load()?)?;
    terminal::note(format_args!("Wrote {solved} solved threads to {}.", corpus.out.display()));
    Ok(Outcome::Done)
}
