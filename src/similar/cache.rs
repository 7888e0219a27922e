//! An archive's threads and their index in one file. When the archive changes, the records of the threads that are
//! still the same are carried over into the next.
//!
//! The file holds a record for each thread: its profile, and itself as masked JSON. Then come sections with the entries,
//! the counts, the index and the failures; then a trailer of three `u64`s: where the sections start, the archive's
//! stamp, and a hash of all before the trailer.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ahash::AHashMap;
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use super::index::MOST_VECTORS;
use super::likeness::{Day, day};
use super::profile::{Counts, Profile};
use super::shelf::{take_section, write_section};
use super::stamp::{self, Stamp};
use super::{Index, Word, known_as_solved};
use crate::files::{PARTIAL_PREFIX, cache_folder};
use crate::read::Event;
use crate::{Error, Result, Thread, secrets};

/// The first section. The number goes up with any change to the layout.
const FORMAT: &[u8] = b"threadcause archive, format 3";
/// So many threads are turned into records at once.
const BATCH: usize = 256;

type Trailer = [[u8; 8]; 3];

pub(super) struct Cache {
    pub(super) entries: Vec<Entry>,
    pub(super) counts: Counts,
    pub(super) index: Index,
    pub(super) failures: Vec<String>,
    /// Whether the file outlasts the program.
    pub(super) is_kept: bool,
    state: u64,
    file: Mutex<File>,
    path: PathBuf,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    /// Of the thread as it was read.
    hash: u64,
    /// Where its record ends.
    end: u64,
    /// How many words of the record are the profile.
    pub(super) terms: u32,
    /// 0 without a date.
    day: Day,
    is_unsolved: u16,
}

impl Entry {
    pub(super) fn day(&self) -> Option<Day> {
        Some(self.day).filter(|day| *day > 0)
    }

    pub(super) fn may_be_solved(&self) -> bool {
        self.is_unsolved == 0
    }
}

pub(super) type Events<'a> = Box<dyn Iterator<Item = Event> + 'a>;

impl Cache {
    /// `read` is called only if the cache is out of date.
    pub(super) fn open<'a>(stamp: Option<Stamp>, read: impl Fn() -> Events<'a>, warn: &dyn Fn(String)) -> Result<Self> {
        if let Some(Stamp { name, state }) = stamp {
            let folder = cache_folder().join("similar");
            let path = folder.join(format!("{name:016x}.index"));
            let earlier = match File::open(&path).and_then(|file| Self::load(file, &path, true)) {
                Ok(cache) if cache.state == state => return Ok(cache),
                earlier => earlier.ok(),
            };
            let kept = std::fs::create_dir_all(&folder).and_then(|()| {
                // The file is private, as the archive may be. It needs no sync: a torn one fails its hash.
                let file = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(&folder)?;
                write(file.as_file(), read(), earlier, state, warn)?;
                Self::load(file.persist(&path)?, &path, true)
            });
            match kept {
                Ok(cache) => return Ok(cache),
                Err(cause) => warn(format!(
                    "{}: {cause}; the archive is not cached. Set THREADCAUSE_CACHE to a folder that can be written",
                    folder.display()
                )),
            }
        }
        Self::passing(read(), warn)
    }

    /// In a file that goes when it is dropped.
    pub(super) fn passing(events: Events, warn: &dyn Fn(String)) -> Result<Self> {
        let folder = std::env::temp_dir();
        let passing = tempfile::tempfile().and_then(|file| {
            write(&file, events, None, 0, warn)?;
            Self::load(file, &folder, false)
        });
        passing.map_err(|cause| Error::io(&folder, cause))
    }

    /// Fails on a file that is damaged or has another format.
    fn load(mut file: File, path: &Path, is_kept: bool) -> io::Result<Self> {
        let unusable = || io::Error::from(io::ErrorKind::InvalidData);
        let mut trailer = Trailer::default();
        let end = file.seek(SeekFrom::End(-(size_of::<Trailer>() as i64)))?;
        file.read_exact(trailer.as_flattened_mut())?;
        let [start, state, hash] = trailer.map(u64::from_le_bytes);
        if start > end || hash != hash_start(&file, end)? {
            return Err(unusable());
        }
        let mut sections = &*read_at(&file, start..end)?;
        let [Some(FORMAT), Some(entries), Some(slots), Some(starts), Some(postings), Some(failures)] =
            std::array::from_fn(|_| take_section(&mut sections))
        else {
            return Err(unusable());
        };
        let entries: Vec<Entry> = entries.chunks_exact(size_of::<Entry>()).map(bytemuck::pod_read_unaligned).collect();
        let [slots, starts, postings] = [slots, starts, postings].map(|section| section.as_chunks().0.to_vec());
        Ok(Self {
            counts: Counts { threads: entries.len(), slots },
            index: Index { vectors: entries.len(), starts: starts.into(), postings: postings.into() },
            entries,
            failures: serde_json::from_slice(failures)?,
            is_kept,
            state,
            file: file.into(),
            path: path.into(),
        })
    }

    pub(super) fn thread(&self, place: usize) -> Result<(Profile, Thread)> {
        let read = self.record(place).and_then(|record| {
            let (profile, json) = split(&record, &self.entries[place]);
            Ok((profile, serde_json::from_slice(json)?))
        });
        read.map_err(|cause| Error::io(&self.path, cause))
    }

    fn record(&self, place: usize) -> io::Result<Vec<u8>> {
        let start = place.checked_sub(1).map_or(0, |before| self.entries[before].end);
        read_at(&self.file.lock().unwrap_or_else(PoisonError::into_inner), start..self.entries[place].end)
    }
}

fn split<'a>(record: &'a [u8], entry: &Entry) -> (Profile, &'a [u8]) {
    let (profile, json) = record.split_at(entry.terms as usize * size_of::<Word>());
    (Profile(profile.as_chunks().0.into()), json)
}

fn write(mut file: &File, events: Events, earlier: Option<Cache>, state: u64, warn: &dyn Fn(String)) -> io::Result<()> {
    let mut failures = Vec::new();
    let mut threads = events.fuse().filter_map(|event| {
        match event {
            Event::Thread(thread) => return Some(thread),
            Event::Note(note) => warn(note),
            Event::Unopened => {}
            Event::Failed(error) => failures.push(error.to_string()),
        }
        None
    });
    let earlier_entries = earlier.iter().flat_map(|cache| cache.entries.iter().enumerate());
    let earlier_places: AHashMap<u64, usize> = earlier_entries.map(|(place, entry)| (entry.hash, place)).collect();
    let maker = stamp::maker();
    let record = |thread: Thread| {
        let thread = Thread { extra: Default::default(), ..thread };
        let hash = xxh3_64_with_seed(&serde_json::to_vec(&thread)?, maker);
        match earlier.as_ref().zip(earlier_places.get(&hash)) {
            Some((earlier, &place)) => Ok((earlier.entries[place], earlier.record(place)?)),
            None => new_record(thread, hash),
        }
    };
    let (mut out, mut entries, mut profiles) = (BufWriter::with_capacity(1 << 18, file), Vec::new(), Vec::new());
    let mut start = 0;
    while let batch = Vec::from_iter(threads.by_ref().take(BATCH.min(MOST_VECTORS - entries.len())))
        && !batch.is_empty()
    {
        for (entry, record) in batch.into_par_iter().map(record).collect::<io::Result<Vec<_>>>()? {
            start += record.len() as u64;
            entries.push(Entry { end: start, ..entry });
            profiles.push(split(&record, &entry).0);
            out.write_all(&record)?;
        }
    }
    if threads.next().is_some() {
        failures.push(format!("only the archive's first {MOST_VECTORS} threads are searched; give a part of it"));
    }
    let counts = Counts::new(profiles.iter());
    let vectors: Vec<_> = profiles.into_par_iter().map(|profile| counts.weigh(&profile)).collect();
    let Index { starts, postings, .. } = Index::new(&vectors);
    let [slots, starts, postings] = [&counts.slots, &*starts, &*postings].map(<[Word]>::as_flattened);
    for section in [FORMAT, bytemuck::cast_slice(&entries), slots, starts, postings, &serde_json::to_vec(&failures)?] {
        write_section(&mut out, section)?;
    }
    let end = out.into_inner()?.stream_position()?;
    let trailer: Trailer = [start, state, hash_start(file, end)?].map(u64::to_le_bytes);
    file.write_all(trailer.as_flattened())
}

fn new_record(thread: Thread, hash: u64) -> io::Result<(Entry, Vec<u8>)> {
    let is_unsolved = known_as_solved(&thread) == Some(false);
    // The replies are kept only to find the fix in.
    let thread = secrets::mask_thread(if is_unsolved { opening(&thread) } else { thread });
    let profile = Profile::of(&thread);
    let mut record = profile.0.as_flattened().to_vec();
    serde_json::to_writer(&mut record, &thread)?;
    let (terms, day) = (profile.0.len() as u32, day(&thread).unwrap_or_default());
    Ok((Entry { hash, end: 0, terms, day, is_unsolved: is_unsolved.into() }, record))
}

/// The question, and the first reply too where the question is empty.
pub(super) fn opening(thread: &Thread) -> Thread {
    let Thread { id, site, url, title, created_at, posts, .. } = thread;
    let first = posts.iter().position(|post| !post.text.trim().is_empty());
    let posts = Vec::from_iter(posts.iter().take(first.unwrap_or_default() + 1).cloned());
    let [site, url, created_at] = [site, url, created_at].map(Clone::clone);
    Thread { id: id.clone(), site, url, title: title.clone(), created_at, posts, ..Thread::default() }
}

/// The hash of the first `bytes` of a file, whose position it leaves after them.
fn hash_start(mut file: &File, bytes: u64) -> io::Result<u64> {
    file.rewind()?;
    let (mut start, mut hash, mut block) = (file.take(bytes), Xxh3::new(), vec![0; 1 << 18]);
    while let count @ 1.. = start.read(&mut block)? {
        hash.update(&block[..count]);
    }
    Ok(hash.digest())
}

fn read_at(mut file: &File, range: std::ops::Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
