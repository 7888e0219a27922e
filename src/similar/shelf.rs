//! An index with what is needed to list its threads, and its form in a file.
//!
//! The file is a row of sections, each a length and so many bytes. Numbers are little-endian `u32`s, read in place.

use std::io::{self, Write};
use std::ops::Range;

use super::Word;
use super::identity::Identity;
use super::{Index, Match, Vector};
use crate::Thread;

/// The first section. The number goes up with any change to the layout or to `terms`.
const FORMAT: &[u8] = b"threadcause look-alikes, format 2";

pub(super) struct Shelf {
    pub(super) index: Index,
    /// For each thread: its identity, and where its record ends, as the low and the high word.
    entries: &'static [[Word; 4]],
}

#[derive(Default)]
pub(super) struct ShelfBuilder {
    vectors: Vec<Vector>,
    entries: Vec<[Word; 4]>,
    end: u64,
}

impl ShelfBuilder {
    /// The caller stores the records, back to back.
    pub(super) fn push(&mut self, vector: Vector, Identity([content, link]): Identity, record_bytes: usize) {
        self.end += record_bytes as u64;
        self.vectors.push(vector);
        self.entries.push([content, link, self.end as u32, (self.end >> 32) as u32].map(u32::to_le_bytes));
    }

    pub(super) fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let Index { starts, postings, .. } = Index::new(&self.vectors);
        let sections =
            [FORMAT, starts.as_flattened(), postings.as_flattened(), self.entries.as_flattened().as_flattened()];
        sections.into_iter().try_for_each(|section| write_section(out, section))
    }
}

impl Shelf {
    /// Takes the shelf off the front of `bytes`.
    pub(super) fn read(bytes: &mut &'static [u8]) -> Option<Self> {
        take_section(bytes).filter(|format| *format == FORMAT)?;
        let mut words = || Some(take_section(bytes)?.as_chunks().0);
        let (starts, postings, entries) = (words()?.into(), words()?.into(), words()?.as_chunks().0);
        Some(Self { index: Index { vectors: entries.len(), starts, postings }, entries })
    }

    /// The `matches` without `thread` itself and without repeats.
    pub(super) fn others(&self, thread: &Thread, matches: Vec<Match>) -> impl Iterator<Item = Match> {
        let mut seen = Vec::new();
        matches.into_iter().filter(move |found| {
            if seen.is_empty() {
                seen.push(Identity::of(thread));
            }
            let [content, link, ..] = self.entries[found.place].map(u32::from_le_bytes);
            let identity = Identity([content, link]);
            let is_new = !seen.iter().any(|earlier| identity.is(*earlier));
            seen.extend(is_new.then_some(identity));
            is_new
        })
    }

    /// Where a thread's record lies among the records.
    pub(super) fn record(&self, place: usize) -> Range<u64> {
        let end = |place: usize| {
            let [.., low, high] = self.entries[place].map(u32::from_le_bytes);
            u64::from(high) << 32 | u64::from(low)
        };
        place.checked_sub(1).map_or(0, end)..end(place)
    }
}

pub(super) fn write_section(out: &mut dyn Write, section: &[u8]) -> io::Result<()> {
    out.write_all(&u32::try_from(section.len()).map_err(io::Error::other)?.to_le_bytes())?;
    out.write_all(section)
}

pub(super) fn take_section<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (section, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(section)
}
