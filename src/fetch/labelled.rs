//! Fetches the threads of a label file, and gives them the labels that still hold.

use std::collections::HashSet;
use std::fmt;

use super::client::Failure;
use super::fetcher::{Fetcher, Flow};
use super::found::{Depth, Fetched, Wanted};
use super::target::{self, Service};
use crate::label_file::Entry;
use crate::{Post, Thread};

/// What became of a label file's entries.
#[derive(Default)]
pub(crate) struct Tally {
    with_status: usize,
    /// Labelled from only some of their posts.
    partly_read: usize,
    changed: usize,
    held: usize,
    held_without_labels: usize,
    gone: usize,
    failed: usize,
    without_link: usize,
}

impl Tally {
    fn present(&self) -> usize {
        self.with_status + self.partly_read + self.changed + self.held + self.held_without_labels
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lines = [
            (self.with_status, "with all their labels"),
            (self.partly_read, "without status and fix: they were labelled from only some of their posts"),
            (self.changed, "without status and fix: their posts have changed"),
            (self.held, "already there"),
            (self.held_without_labels, "already there, but without labels: fetch into a new file to get them"),
            (self.gone, "gone from their sites"),
            (self.failed, "not fetched: run the same command again"),
            (self.without_link, "without a link to a thread"),
        ];
        lines.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, what)| write!(out, "\n{count:>7} {what}"))
    }
}

impl Fetcher<'_> {
    /// Delivers the first `limit` threads of `entries` that are still there. Threads that are held count towards it.
    pub fn labelled(&mut self, entries: &[Entry], limit: usize) -> Flow<Tally> {
        let linked = entries.iter().filter_map(|entry| Some((entry, Wanted::from(self.address(entry.url.as_ref()?)?))));
        let (linked, wanted): (Vec<&Entry>, Vec<Wanted>) = linked.unzip();
        let mut tally = Tally { without_link: entries.len() - linked.len(), ..Tally::default() };
        let mut reported = HashSet::new();
        for (index, entry) in linked.into_iter().enumerate() {
            let Some(room_after) = limit.checked_sub(tally.present() + 1) else { break };
            let (wanted, upcoming) = (&wanted[index], &wanted[index + 1..]);
            if let Some(has_labels) = self.skip(&wanted.address) {
                *if has_labels { &mut tally.held } else { &mut tally.held_without_labels } += 1;
                continue;
            }
            let link = wanted.address.link();
            // An entry's count of posts, its fix and its status are all of the thread without Stack Exchange's comments.
            let fetched = self.thread(wanted, &upcoming[..upcoming.len().min(room_after)], Depth::Answers);
            match fetched.and_then(|fetched| same_thread(entry, wanted, fetched)) {
                Ok(fetched) => self.keep(join(entry, fetched, &mut tally))?,
                Err(gone @ Failure::Gone(_)) => {
                    tally.gone += 1;
                    self.note(&link, gone)?;
                }
                Err(failure) => {
                    tally.failed += 1;
                    // A host that was given up on is reported once, not for each of its thousands of threads.
                    if !matches!(&failure, Failure::Abandoned(problem) if !reported.insert(problem.clone())) {
                        self.fail(&link, failure)?;
                    }
                }
            }
        }
        self.forget_ahead();
        Ok(tally)
    }
}

/// A forum that was folded into another may redirect an old id to an unrelated topic that has the same id there.
fn same_thread(entry: &Entry, wanted: &Wanted, fetched: Fetched) -> Result<Fetched, Failure> {
    let place = |url: &Option<String>| {
        let url = target::web_address(url.as_ref()?)?;
        let slug = url.path().split_once("/t/")?.1.split_once('/')?.0.to_owned();
        Some((url.authority().to_owned(), slug))
    };
    match (wanted.address.site.service, place(&entry.url), place(&fetched.thread.url)) {
        (Service::Discourse, Some(then), Some(now)) if then.0 != now.0 && then.1 != now.1 => {
            Err(Failure::Gone(format!("now leads to another topic, on {}", now.0)))
        }
        _ => Ok(fetched),
    }
}

fn join(entry: &Entry, Fetched { mut thread, places }: Fetched, tally: &mut Tally) -> Thread {
    // An entry counts and numbers posts as the site shows them: bots and notices included, and without holes.
    let as_shown =
        Thread { complete: thread.complete, posts: vec![Post::default(); places.len()], ..Thread::default() };
    let mut labels = entry.labels_for(&as_shown);
    if let Some(place) = labels.fix {
        labels.fix = place.checked_sub(1).and_then(|index| *places.get(index as usize)?);
        // The status rested on a post that is no part of the conversation.
        if labels.fix.is_none() {
            labels.status = None;
        }
    }
    *match labels.status == entry.labels.status && labels.fix.is_some() == entry.labels.fix.is_some() {
        true => &mut tally.with_status,
        false if entry.complete => &mut tally.changed,
        false => &mut tally.partly_read,
    } += 1;
    thread.labels = Some(labels);
    thread.extra.extend(entry.split.clone().map(|split| ("split".to_owned(), split.into())));
    // The entry's link, even where the thread has moved: resuming and the label file both know it by that.
    thread.url.clone_from(&entry.url);
    thread
}
