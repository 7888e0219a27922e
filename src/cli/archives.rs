//! The options that name the user's own threads to search, shared by `predict` and `serve`.

use std::path::PathBuf;
use std::sync::Arc;

use super::input::InputArgs;
use super::{Outcome, WrongCall, terminal};
use crate::predict::Archives;
use crate::{Archive, Result};

#[derive(clap::Args)]
pub(super) struct ArchiveArgs {
    /// List solved look-alikes from these files, folders or links, in place of the built-in ones
    #[arg(long, value_name = "PATH", num_args = 1..)]
    similar_in: Vec<PathBuf>,
    /// List other threads about the same problem, solved or not, from these files, folders or links
    #[arg(long, value_name = "PATH", num_args = 1..)]
    duplicates_in: Vec<PathBuf>,
}

pub(super) fn has_standard_input(paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| path.as_os_str() == "-")
}

impl ArchiveArgs {
    /// It can be read only once.
    pub(super) fn check_standard_input(&self, has_the_threads: bool) -> Result<(), WrongCall> {
        let readers = [
            (has_the_threads, "the threads"),
            (has_standard_input(&self.similar_in), "--similar-in"),
            (has_standard_input(&self.duplicates_in) && self.duplicates_in != self.similar_in, "--duplicates-in"),
        ];
        match Vec::from_iter(readers.into_iter().filter(|(reads, _)| *reads))[..] {
            [(_, one), (_, other), ..] => {
                Err(WrongCall(format!("standard input cannot be both {one} and {other}; give a file for one")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn open(&self, input: &InputArgs) -> Result<(Archives, Outcome)> {
        let mut outcome = Outcome::Done;
        let mut open = |paths: &[PathBuf]| -> Result<_> {
            if paths.is_empty() {
                return Ok(None);
            }
            let archive = Archive::open_with_links(paths, &input.options(), &terminal::warn)?;
            for failure in archive.failures() {
                terminal::error(failure);
                outcome = Outcome::SomeInputFailed;
            }
            Ok(Some(Arc::new(archive)))
        };
        let similar_in = open(&self.similar_in)?;
        let duplicates_in =
            if self.duplicates_in == self.similar_in { similar_in.clone() } else { open(&self.duplicates_in)? };
        if similar_in.as_ref().is_some_and(|archive| !archive.may_hold_solved() && archive.failures().is_empty()) {
            terminal::warn("no thread given to --similar-in is solved, so no look-alikes will be listed");
        }
        Ok((Archives { similar_in, duplicates_in }, outcome))
    }
}
