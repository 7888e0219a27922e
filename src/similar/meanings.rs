//! The network's vectors of archived questions. Each is worked out when a query first needs it, and then kept.
//!
//! One file serves every archive, since a question is known by its text. It is a row of entries, each the key, the
//! vector, and a hash of both. Entries are only ever appended, so several processes can share it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use ahash::AHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::builtin;
use super::meaning::Meaning;
use crate::files::{cache_folder, keep_private};
use crate::{Classifier, Device, Result, Thread};

/// A longer file would slow every start, so it is begun anew.
const MOST_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Meanings {
    known: Mutex<AHashMap<u64, Meaning>>,
    file: Option<File>,
    /// Scores mean the same with any model, as the vectors are always the built-in one's.
    builtin: OnceLock<Classifier>,
}

impl Meanings {
    /// The default keeps nothing on disk.
    pub(super) fn stored() -> io::Result<Self> {
        let path = cache_folder().join("questions.vectors");
        let mut file = File::options().read(true).append(true).create(true).open(&path)?;
        keep_private(&path).map_err(io::Error::other)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let entries = bytes.chunks(16 + builtin::meaning_bytes());
        let known: Option<AHashMap<_, _>> = entries.map(read_entry).collect();
        let known = known.filter(|_| bytes.len() < MOST_BYTES);
        if known.is_none() {
            File::create(&path)?;
        }
        Ok(Self { known: known.unwrap_or_default().into(), file: Some(file), builtin: OnceLock::new() })
    }

    /// That of `query`, which is not kept, and those of the archive's `threads`.
    pub(super) fn of(
        &self,
        query: &Thread,
        threads: &[&Thread],
        classifier: &Classifier,
    ) -> Result<(Option<Meaning>, Vec<Option<Meaning>>)> {
        let questions = Vec::from_iter(threads.iter().copied().chain([query]).map(question));
        let keys = Vec::from_iter(questions.iter().map(key));
        let mut meanings = Vec::from_iter(keys.iter().map(|key| self.known().get(key).cloned()));
        let (places, missing): (Vec<_>, Vec<_>) =
            questions.into_iter().enumerate().filter(|(place, _)| meanings[*place].is_none()).unzip();
        if !missing.is_empty() {
            // The lock is free meanwhile: a core that waits for the model may take up another query.
            let classifier = self.encoder(classifier)?;
            for (place, scores) in places.into_iter().zip(classifier.score_all(&missing)?) {
                meanings[place] = builtin::meaning(&scores.question, classifier);
                meanings[place].iter().filter(|_| place < threads.len()).for_each(|new| self.keep(keys[place], new));
            }
        }
        Ok((meanings.pop().flatten(), meanings))
    }

    fn encoder<'a>(&'a self, given: &'a Classifier) -> Result<&'a Classifier> {
        match self.builtin.get() {
            _ if builtin::is_model(given) => Ok(given),
            Some(loaded) => Ok(loaded),
            None => Classifier::open(None, Device::Cpu).map(|loaded| self.builtin.get_or_init(|| loaded)),
        }
    }

    fn keep(&self, key: u64, meaning: &Meaning) {
        if let (None, Some(mut file)) = (self.known().insert(key, meaning.clone()), self.file.as_ref()) {
            let mut entry = [&key.to_le_bytes(), &*meaning.0].concat();
            entry.extend(xxh3_64(&entry).to_le_bytes());
            // A full disk costs only the time to work it out again.
            drop(file.write_all(&entry));
        }
    }

    fn known(&self) -> MutexGuard<'_, AHashMap<u64, Meaning>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn read_entry(entry: &[u8]) -> Option<(u64, Meaning)> {
    let (content, hash) = entry.split_last_chunk()?;
    let (key, vector) = content.split_first_chunk()?;
    (xxh3_64(content).to_le_bytes() == *hash).then(|| (u64::from_le_bytes(*key), Meaning(vector.into())))
}

/// All that the vector depends on.
fn question(thread: &Thread) -> Thread {
    let text = thread.posts.first().map_or("", |post| &post.text);
    Thread { title: thread.title.clone(), ..Thread::from_text(text) }
}

fn key(question: &Thread) -> u64 {
    let parts = [builtin::model(), question.title.as_bytes(), question.posts[0].text.as_bytes()];
    parts.into_iter().fold(0, |seed, part| xxh3_64_with_seed(part, seed))
}
