//! Duplicates and look-alikes from the user's own threads.
//!
//! The words choose a few candidates, and the network reads only those. Whether an unlabelled thread is solved is left
//! open until it comes up as a look-alike. So no model runs over a whole archive, and one cache serves every model.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::cache::{Cache, Entry, Events, opening};
use super::identity::{Identity, Name, is_same_thread};
use super::likeness::{Calendar, Day, Likeness, day};
use super::meanings::Meanings;
use super::profile::Profile;
use super::stamp::Stamp;
use super::{LEAST_LOOK_ALIKE, LEAST_WORDS, MOST_CANDIDATES, MOST_LISTED, known_as_solved};
use crate::classifier::excerpt;
use crate::read::{self, Event};
use crate::{Classifier, Duplicate, Error, Fix, Result, Similar, Thread, fetch, secrets};

/// So many of the closest in words are ranked again with their dates.
const MOST_CLOSE: usize = 500;
/// A lower score is not worth a look.
const LEAST_DUPLICATE: f32 = 0.05;

/// Your own threads, such as a tracker's issues, ready to be searched. It can be shared between threads.
///
/// ```
/// use threadcause::{Archive, Classifier, Thread};
///
/// let mut earlier = Thread::from_text("hipErrorNoBinaryForGpu when I run the sample on a 7900 XTX");
/// earlier.id = "41".into();
/// let archive = Archive::of_threads([Ok(earlier)])?;
///
/// let new = Thread::from_text("Running the sample on my 7900 XTX gives hipErrorNoBinaryForGpu");
/// assert_eq!(archive.duplicates(&new, &Classifier::builtin()?)?[0].id, "41");
/// # Ok::<(), threadcause::Error>(())
/// ```
pub struct Archive {
    cache: Cache,
    calendar: Calendar,
    meanings: Meanings,
    /// The look-alikes seen so far, by place. `None` for one that is not solved.
    judged: Mutex<HashMap<usize, Option<Similar>>>,
}

struct Candidate {
    place: usize,
    thread: Thread,
    likeness: Likeness,
}

impl Archive {
    /// Reads files and folders, or what the cache holds of them. `warn` hears what the reader left out.
    pub fn open(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        options: &read::Options,
        warn: impl Fn(String),
    ) -> Result<Self> {
        let paths = Vec::from_iter(paths.into_iter().map(|path| path.as_ref().to_owned()));
        let cache = Cache::open(Stamp::of(&paths, options), || Box::new(read::paths(&paths, options)), &warn)?;
        Ok(Self::new(cache, &warn))
    }

    pub(crate) fn open_with_links(paths: &[PathBuf], options: &read::Options, warn: &dyn Fn(String)) -> Result<Self> {
        let (urls, files): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|path| fetch::is_url(path));
        let read = || -> Events {
            let fetched = urls.iter().flat_map(|url| fetch::in_background(vec![url.display().to_string()]));
            Box::new(read::paths(&files, options).chain(fetched))
        };
        Ok(Self::new(Cache::open(Stamp::of(paths, options), read, warn)?, warn))
    }

    /// Of threads from anywhere else. Nothing of it is cached.
    pub fn of_threads(threads: impl IntoIterator<Item = Result<Thread, Error>>) -> Result<Self> {
        let events = threads.into_iter().map(|read| read.map_or_else(Event::Failed, Event::Thread));
        Ok(Self::new(Cache::passing(Box::new(events), &drop)?, &drop))
    }

    fn new(cache: Cache, warn: &dyn Fn(String)) -> Self {
        let meanings = if cache.is_kept { Meanings::stored() } else { Ok(Meanings::default()) };
        let meanings = meanings.inspect_err(|cause| warn(format!("the questions' vectors are not cached: {cause}")));
        let calendar = cache.entries.iter().map(Entry::day).collect();
        Self { cache, calendar, meanings: meanings.unwrap_or_default(), judged: Mutex::default() }
    }

    /// What could not be read, now or when the cache was made. The rest is searched.
    pub fn failures(&self) -> &[String] {
        &self.cache.failures
    }

    /// Whether it holds no thread.
    pub fn is_empty(&self) -> bool {
        self.cache.entries.is_empty()
    }

    pub(crate) fn may_hold_solved(&self) -> bool {
        self.cache.entries.iter().any(Entry::may_be_solved)
    }

    /// Up to three other threads that may be about the same problem, solved or not, best first.
    pub fn duplicates(&self, thread: &Thread, classifier: &Classifier) -> Result<Vec<Duplicate>> {
        let is_same = |a: &(&Thread, u64), b: &(&Thread, u64)| is_same_thread(Name::new(a.0, a.1), Name::new(b.0, b.1));
        let ranked = self.ranked(thread, day(thread), |_| true, is_same, classifier)?;
        let describe = |Candidate { thread: Thread { id, url, title, .. }, likeness, .. }| Duplicate {
            id,
            url,
            title,
            score: likeness.score(),
        };
        Ok(ranked
            .into_iter()
            .map(describe)
            .take_while(|other| other.score >= LEAST_DUPLICATE)
            .take(MOST_LISTED)
            .collect())
    }

    /// Up to three solved threads about a like problem, with their fixes, best first.
    pub fn look_alikes(&self, thread: &Thread, classifier: &Classifier) -> Result<Vec<Similar>> {
        let is_same = |a: &(&Thread, u64), b: &(&Thread, u64)| Identity::new(a.0, a.1).is(Identity::new(b.0, b.1));
        // An old fix is as good as a new one, so dates play no part.
        let ranked = self.ranked(thread, None, Entry::may_be_solved, is_same, classifier)?;
        let close = ranked.into_iter().take_while(|found| found.likeness.score() >= LEAST_LOOK_ALIKE);
        let listed = close.map(|Candidate { place, thread, likeness }| {
            Ok(self.solved(place, thread, classifier)?.map(|similar| Similar { score: likeness.score(), ..similar }))
        });
        listed.filter_map(Result::transpose).take(MOST_LISTED).collect()
    }

    /// The candidates among the `wanted`, best first, without `thread` itself and without repeats. `is_same` is given
    /// two threads, each with the hash of its content.
    fn ranked(
        &self,
        thread: &Thread,
        day: Option<Day>,
        wanted: impl Fn(&Entry) -> bool,
        is_same: impl Fn(&(&Thread, u64), &(&Thread, u64)) -> bool,
        classifier: &Classifier,
    ) -> Result<Vec<Candidate>> {
        let Cache { entries, counts, index, .. } = &self.cache;
        let query = &secrets::mask_thread(opening(thread));
        let words = counts.weigh(&Profile::of(query));
        let close = index.among(&words, LEAST_WORDS, MOST_CLOSE, |place| wanted(&entries[place])).into_iter();
        let likeness = |place: usize, words: f32| {
            let entry = &entries[place];
            Likeness::new(words, entry.terms as usize).with_nearness(self.calendar.nearness(day, entry.day()))
        };
        let mut close = Vec::from_iter(close.map(|found| (found.place, likeness(found.place, found.score).log_odds())));
        close.sort_by(|a, b| b.1.total_cmp(&a.1));

        let (mut candidates, mut contents) = (Vec::<Candidate>::new(), vec![query.content_hash()]);
        for (place, _) in close {
            let (profile, thread) = self.cache.thread(place)?;
            let content = thread.content_hash();
            let earlier = std::iter::once(query).chain(candidates.iter().map(|earlier| &earlier.thread));
            if !earlier.zip(contents.iter().copied()).any(|earlier| is_same(&earlier, &(&thread, content))) {
                // The index rounds its weights.
                let likeness = likeness(place, words.cosine(&counts.weigh(&profile)));
                candidates.push(Candidate { place, thread, likeness });
                contents.push(content);
            }
            if candidates.len() == MOST_CANDIDATES {
                break;
            }
        }
        if !candidates.is_empty() {
            let threads = Vec::from_iter(candidates.iter().map(|candidate| &candidate.thread));
            let (own, others) = self.meanings.of(query, &threads, classifier)?;
            for (Candidate { likeness, .. }, other) in candidates.iter_mut().zip(others) {
                *likeness = likeness.with_meanings(own.as_ref(), other.as_ref());
            }
        }
        candidates.sort_by(|a, b| b.likeness.log_odds().total_cmp(&a.likeness.log_odds()));
        Ok(candidates)
    }

    fn solved(&self, place: usize, thread: Thread, classifier: &Classifier) -> Result<Option<Similar>> {
        if let Some(known) = self.judged().get(&place) {
            return Ok(known.clone());
        }
        // The lock is free meanwhile: a core that waits for the model may take up another query.
        let solved = judge(thread, classifier)?;
        self.judged().insert(place, solved.clone());
        Ok(solved)
    }

    fn judged(&self) -> MutexGuard<'_, HashMap<usize, Option<Similar>>> {
        self.judged.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn judge(thread: Thread, classifier: &Classifier) -> Result<Option<Similar>> {
    let is_known = known_as_solved(&thread) == Some(true);
    let known_fix = [thread.accepted_post, thread.fix()].into_iter().flatten().find_map(|post| {
        Some(Fix { post, confidence: 1.0, excerpt: excerpt(&thread.posts[thread.post_index(post)?].text) })
    });
    let (mut is_solved, mut fix, mut cause) = (is_known, known_fix, thread.cause().map(String::from));
    if !is_solved || fix.is_none() || cause.is_none() {
        let prediction = classifier.label_all(std::slice::from_ref(&thread))?.remove(0);
        is_solved |= prediction.resolved;
        fix = fix.or(prediction.fix);
        cause = cause.or(prediction.cause.filter(|cause| cause.confident).map(|cause| cause.label));
    }
    let Thread { id, url, title, labels, .. } = thread;
    let note = labels.and_then(|labels| labels.note);
    Ok(is_solved.then_some(Similar { id, url, score: 0.0, cause, note, title: Some(title), fix }))
}
