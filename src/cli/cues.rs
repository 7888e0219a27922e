//! `threadcause cues`: writes the small models that are built into the program beside the network. For maintainers.

use std::path::PathBuf;

use super::Outcome;
use super::destination::Kind;
use super::index::{Corpus, read_whole};
use crate::train::cues::fit_cues;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    corpus: Corpus,
    /// Conversations that say whose turn it is, as train/turns.py prints them
    #[arg(long, value_name = "FILE")]
    turns: PathBuf,
}

pub(super) fn run(Args { corpus, turns }: Args) -> anyhow::Result<Outcome> {
    let file = corpus.destination(Kind::Cues)?;
    fit_cues(&corpus.threads()?, &read_whole(&[turns])?, &corpus.model.load()?)?.save(&file)?;
    Ok(Outcome::Done)
}
