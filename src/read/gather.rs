//! Collects pieces that belong together but lie far apart in the input. Only their positions stay in memory.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::SpooledTempFile;

use super::MAX_RECORD_BYTES;

const KEPT_IN_MEMORY: usize = 8 << 20;
/// Bounds an input that may not spill to disk, however far it unpacks.
const MAX_WITHOUT_DISK: u64 = 4 * MAX_RECORD_BYTES as u64;

/// Where readers may keep what they cannot pass on yet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scratch {
    Disk,
    Memory,
}

pub(super) type Key = [u64; 2];

/// A hash that stands for a key of any length.
pub(super) fn key(key: &str) -> Key {
    let hash = xxhash_rust::xxh3::xxh3_128(key.as_bytes());
    [(hash >> 64) as u64, hash as u64]
}

/// Where a piece lies in the store.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// What it was added under.
    pub key: Key,
    pub start: u64,
    length: u64,
}

impl Piece {
    pub fn end(&self) -> u64 {
        self.start + self.length
    }

    /// For those who keep only where each piece ends.
    pub fn between(start: u64, end: u64) -> Self {
        Self { key: Key::default(), start, length: end - start }
    }
}

pub(super) struct Store {
    file: BufWriter<SpooledTempFile>,
    length: u64,
    scratch: Scratch,
}

impl Store {
    pub fn new(scratch: Scratch) -> Self {
        let in_memory = if scratch == Scratch::Disk { KEPT_IN_MEMORY } else { usize::MAX };
        Self { file: BufWriter::new(SpooledTempFile::new(in_memory)), length: 0, scratch }
    }

    /// All pieces are put before the first is got.
    pub fn put(&mut self, key: &str, piece: &impl Serialize) -> io::Result<Piece> {
        if self.scratch == Scratch::Memory && self.length > MAX_WITHOUT_DISK {
            return Err(io::Error::other("too many posts to join in memory; send fewer at a time"));
        }
        let bytes = serde_json::to_vec(piece)?;
        self.file.write_all(&bytes).map_err(|error| {
            io::Error::other(format!("cannot write a temporary file ({error}); set TMPDIR to a folder with room"))
        })?;
        let piece = Piece { key: self::key(key), start: self.length, length: bytes.len() as u64 };
        self.length += piece.length;
        Ok(piece)
    }

    pub fn get<T: DeserializeOwned>(&mut self, piece: &Piece) -> io::Result<T> {
        let mut bytes = vec![0; piece.length as usize];
        self.file.seek(SeekFrom::Start(piece.start))?;
        self.file.get_mut().read_exact(&mut bytes)?;
        Ok(serde_json::from_slice(&bytes)?)
    }
}

/// Brings pieces with the same key together, each group in the input's order.
pub(super) fn sort_by_key(pieces: &mut [Piece]) {
    pieces.sort_unstable_by_key(|piece| (piece.key, piece.start));
}

/// How many of a group's pieces fit in one thread.
pub(super) fn fitting(group: &[Piece]) -> usize {
    let mut total = 0;
    let fits = |piece: &&Piece| {
        total += piece.length;
        total <= MAX_RECORD_BYTES as u64
    };
    group.iter().take_while(fits).count()
}
