//! Copies of a thread. The last one stays, since it may be a correction, and takes over the labels that it lacks.
//!
//! Copies share a link, or a question and its replies as far as both go. So two conversations that open alike and
//! then part are two threads.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Thread;

/// All that is needed of a thread's text to tell its copies.
pub(crate) struct Fingerprint {
    links: Vec<u64>,
    /// The conversation as it stood after each post.
    stages: Vec<u64>,
}

impl Fingerprint {
    pub fn of(thread: &Thread) -> Self {
        let question = thread.content_hash();
        let mut stages = vec![question];
        for reply in thread.posts.iter().filter(|post| !post.text.trim().is_empty()).skip(1) {
            let letters = String::from_iter(reply.text.chars().filter(|c| c.is_alphanumeric()));
            stages.push(xxh3_64_with_seed(letters.as_bytes(), stages[stages.len() - 1]));
        }
        Self { links: thread.identities().filter(|&identity| identity != question).collect(), stages }
    }

    /// What names the thread as it stands.
    fn names(&self) -> impl Iterator<Item = u64> {
        self.links.iter().chain(self.stages.last()).copied()
    }

    /// What names it now, or did before a reply.
    fn names_ever(&self) -> impl Iterator<Item = u64> {
        self.links.iter().chain(self.stages.iter().rev()).copied()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Duplicates {
    pub dropped: usize,
    /// Of the dropped copies, those with other labels than the one that stays.
    pub disagreeing: usize,
}

impl Duplicates {
    pub fn summary(self) -> Option<String> {
        let Self { dropped, disagreeing } = self;
        (dropped > 0).then(|| {
            format!("Duplicates left out: {dropped}, {disagreeing} of them with other labels. The last copy counts.")
        })
    }
}

/// Leaves `None` for each copy that is dropped. Of the threads it reads only the labels and the posts' numbers.
pub(crate) fn last_copies(copies: Vec<(Fingerprint, Thread)>) -> (Vec<Option<Thread>>, Duplicates) {
    let mut kept: Vec<Option<Thread>> = vec![None; copies.len()];
    let (mut by_name, mut by_name_ever) = (HashMap::<u64, usize>::new(), HashMap::<u64, usize>::new());
    let mut duplicates = Duplicates::default();
    for (place, (fingerprint, copy)) in copies.into_iter().enumerate().rev() {
        let as_long = fingerprint.names().find_map(|name| by_name_ever.get(&name));
        let later = as_long.or_else(|| fingerprint.names_ever().find_map(|name| by_name.get(&name)));
        let Some(later) = later.and_then(|&later| kept[later].as_mut()) else {
            by_name.extend(fingerprint.names().map(|name| (name, place)));
            by_name_ever.extend(fingerprint.names_ever().map(|name| (name, place)));
            kept[place] = Some(copy);
            continue;
        };
        duplicates.dropped += 1;
        duplicates.disagreeing += usize::from(
            differ(later.cause(), copy.cause())
                || differ(later.status(), copy.status())
                || differ(later.fix(), copy.fix())
                || copy.labels.iter().flat_map(|own| &own.tasks).any(|(task, own)| differ(later.task(task), Some(own))),
        );
        if later.posts.len() == copy.posts.len() && copy.fix().is_none_or(|fix| later.post_index(fix).is_some()) {
            later.labels.get_or_insert_default().fill_from(copy.labels.unwrap_or_default());
        }
    }
    (kept, duplicates)
}

fn differ<T: PartialEq>(first: Option<T>, second: Option<T>) -> bool {
    first.zip(second).is_some_and(|(first, second)| first != second)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a post, and a digit in front is a link. Gives the threads that stay.
    fn staying(threads: &[&'static str]) -> Vec<&'static str> {
        let copy = |code: &&str| {
            let posts = code.trim_start_matches(char::is_numeric);
            let link = code.strip_suffix(posts).filter(|link| !link.is_empty());
            let start = Thread { id: link.unwrap_or_default().into(), url: link.map(Into::into), ..Thread::default() };
            let thread = posts.chars().fold(start, |thread, text| thread.with_post(None, text));
            (Fingerprint::of(&thread), thread)
        };
        let (kept, duplicates) = last_copies(threads.iter().map(copy).collect());
        let staying = Vec::from_iter(threads.iter().zip(kept).filter_map(|(code, kept)| kept.and(Some(*code))));
        assert_eq!(duplicates.dropped, threads.len() - staying.len());
        staying
    }

    #[test]
    fn a_thread_that_grew_or_was_edited_is_a_copy_and_one_that_parts_is_none() {
        assert_eq!(staying(&["qa", "r", "qa", "qa"]), ["r", "qa"]);
        assert_eq!(staying(&["q", "qab", "rab", "r"]), ["qab", "r"]);
        assert_eq!(staying(&["1qa", "1xb", "2ya"]), ["1xb", "2ya"]);
        assert_eq!(staying(&["qab", "qac", "qd"]), ["qab", "qac", "qd"]);
    }
}
