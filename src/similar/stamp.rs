//! Notices that an archive has changed, without reading it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_64_with_seed};

use super::builtin;
use crate::read;

/// Goes up with any change to what the cache keeps of a thread.
const RECORDS: u32 = 3;

pub(super) struct Stamp {
    /// The same for as long as the same paths are given, so that a new cache replaces the old one.
    pub(super) name: u64,
    /// Changes with any file, with the options for reading, and with the program.
    pub(super) state: u64,
}

impl Stamp {
    /// `None` where a path is a link, a pipe or missing: nothing says whether those have changed.
    pub(super) fn of(paths: &[PathBuf], options: &read::Options) -> Option<Self> {
        let stored = |path: &PathBuf| {
            path.canonicalize().ok().filter(|full| path.as_os_str() != "-" && (full.is_file() || full.is_dir()))
        };
        let full_paths: Vec<PathBuf> = paths.iter().map(stored).collect::<Option<_>>()?;
        let mut state = Xxh3::new();
        state.update(format!("{} {options:?}", maker()).as_bytes());
        let mut visited = HashSet::new();
        full_paths.iter().for_each(|path| add(path, &mut state, &mut visited));
        Some(Self { name: xxh3_64(format!("{full_paths:?}").as_bytes()), state: state.digest() })
    }
}

/// Changes with anything in the program that makes the same thread give another record.
pub(super) fn maker() -> u64 {
    let version = xxh3_64(format!("{} {RECORDS}", env!("CARGO_PKG_VERSION")).as_bytes());
    xxh3_64_with_seed(builtin::rarity().0.as_flattened(), version)
}

/// What cannot be looked at adds its name alone; the reader reports it.
fn add(path: &Path, state: &mut Xxh3, visited: &mut HashSet<PathBuf>) {
    state.update(path.as_os_str().as_encoded_bytes());
    let Ok(about) = path.metadata() else { return };
    if about.is_dir() {
        for entry in read::visible_entries(path, visited).unwrap_or_default() {
            add(&entry, state, visited);
        }
        return;
    }
    state.update(format!("{} {:?}", about.len(), about.modified().ok()).as_bytes());
    // A copy can keep its time of modification, but not its time of change.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        state.update(format!("{} {}", about.ctime(), about.ctime_nsec()).as_bytes());
    }
}
