//! The index that is built into the program: links to solved threads of the training corpus, and no text.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use super::identity::{Identity, short_link};
use super::rarity::{self, Rarity};
use super::shelf::{Shelf, ShelfBuilder, take_section, write_section};
use super::terms::terms;
use super::{MOST_LISTED, Match, Vector, known_as_solved};
use crate::files::write_atomically_with;
use crate::label_file::Entry;
use crate::{Prediction, Result, Similar, Thread};

struct Builtin {
    shelf: Shelf,
    rarity: Rarity<'static>,
    /// Each is an id, a line break and a link.
    records: &'static [u8],
}

static BUILTIN: LazyLock<Builtin> = LazyLock::new(|| {
    let read = |mut bytes| {
        let shelf = Shelf::read(&mut bytes)?;
        let rarity = Rarity(take_section(&mut bytes)?.as_chunks().0);
        Some(Builtin { shelf, rarity, records: take_section(&mut bytes)? })
    };
    read(include_bytes!("../../models/similar.index")).expect("the built-in index has this program's format")
});

pub(super) fn rarity() -> Rarity<'static> {
    BUILTIN.rarity
}

/// Fills `prediction.similar` from the built-in index.
pub(crate) fn add_builtin(thread: &Thread, prediction: &mut Prediction) {
    let listed = |Match { place, score }| {
        let record = BUILTIN.shelf.record(place);
        let record = std::str::from_utf8(&BUILTIN.records[record.start as usize..record.end as usize]).ok()?;
        let (id, url) = record.rsplit_once('\n')?;
        Some(Similar { id: id.into(), url: Some(url.into()), score, title: None, fix: None })
    };
    prediction.similar = BUILTIN.shelf.look_alikes(thread).filter_map(listed).take(MOST_LISTED).collect();
}

/// Writes an index of the solved threads that have a link, and says how many they are. All threads count towards
/// the rarity of terms. `labels` give the status of threads that have none, by id.
pub(crate) fn write(path: &Path, threads: impl Iterator<Item = Thread>, labels: &[Entry]) -> Result<usize> {
    let labels: HashMap<&str, &Entry> = labels.iter().map(|entry| (entry.id.as_str(), entry)).collect();
    let summary = |mut thread: Thread| {
        if thread.status().is_none() {
            thread.labels = labels.get(thread.id.as_str()).map(|entry| entry.labels.clone());
        }
        let link = thread.url.as_deref().filter(|_| known_as_solved(&thread) == Some(true));
        (terms(&thread), link.map(|url| (Identity::of(&thread), format!("{}\n{}", thread.id, short_link(url)))))
    };
    let threads: Vec<_> = threads.map(summary).collect();
    let rarity = rarity::table(threads.iter().map(|(terms, _)| terms.as_slice()));
    let (mut shelf, mut records) = (ShelfBuilder::default(), Vec::new());
    for (terms, solved) in threads {
        if let Some((identity, record)) = solved {
            shelf.push(Vector::new(terms, Rarity(&rarity)), identity, record.len());
            records.push(record);
        }
    }
    write_atomically_with(path, |file| {
        shelf.write(file)?;
        write_section(file, rarity.as_flattened())?;
        write_section(file, records.concat().as_bytes())
    })?;
    Ok(records.len())
}
