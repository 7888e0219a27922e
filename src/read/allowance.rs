//! How much an archive may unpack to. The limits on records bound each member; this bounds all of them together.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use super::MAX_RECORD_BYTES;
use super::sink::{Flow, broken};

const FREE_BYTES: usize = 4 * MAX_RECORD_BYTES;
/// Text shrinks to a tenth or so, and logs to a hundredth.
const MAX_RATIO: i64 = 200;
const MAX_ARCHIVE_DEPTH: usize = 3;

/// Shared by all that lies within one input. It grows as the input's own bytes arrive.
#[derive(Clone)]
pub(super) struct Allowance {
    left: Arc<AtomicI64>,
    depth: usize,
}

impl Allowance {
    pub fn new(input_bytes: u64) -> Self {
        let left = (input_bytes as i64).saturating_mul(MAX_RATIO).saturating_add(FREE_BYTES as i64);
        Self { left: Arc::new(left.into()), depth: 0 }
    }

    /// For the members of an archive that lies here.
    pub fn deeper(&self) -> Flow<Self> {
        if self.depth == MAX_ARCHIVE_DEPTH {
            return broken(format!("archives lie more than {MAX_ARCHIVE_DEPTH} deep in each other; unpack it first"));
        }
        Ok(Self { left: self.left.clone(), depth: self.depth + 1 })
    }

    pub fn is_in_archive(&self) -> bool {
        self.depth > 0
    }

    pub fn spend(&self, bytes: usize) -> io::Result<()> {
        self.change(-(bytes as i64))
    }

    /// The input's own bytes.
    pub fn earning<R>(&self, inner: R) -> Metered<R> {
        Metered { inner, allowance: self.clone(), rate: MAX_RATIO }
    }

    /// Bytes that were unpacked.
    pub fn spending<R>(&self, inner: R) -> Metered<R> {
        Metered { inner, allowance: self.clone(), rate: -1 }
    }

    fn change(&self, by: i64) -> io::Result<()> {
        // Once spent, it stays so.
        match self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| (left >= 0).then_some(left + by)) {
            Ok(_) => Ok(()),
            Err(_) => Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                format!(
                    "unpacks to more than the limit of {} MiB and {MAX_RATIO} times its size; if you trust it, unpack \
                     it first",
                    FREE_BYTES >> 20
                ),
            )),
        }
    }
}

pub(super) struct Metered<R> {
    inner: R,
    allowance: Allowance,
    rate: i64,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(out)?;
        self.allowance.change(length as i64 * self.rate).map(|()| length)
    }
}
