//! The threads of a run: labelled, split, and checked before any time is spent on them.

use std::collections::{BTreeMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use super::events::Listener;
use super::hold_out::HeldOut;
use crate::duplicates::{Fingerprint, last_copies};
use crate::option_names::{DEV, HOLD_OUT, LABEL_COLUMN, TASK};
use crate::{Error, Result, Thread, secrets};

const DEV_SHARE: f64 = 0.1;
/// More than this adds little to calibration.
const MOST_DEV: f64 = 1500.0;

#[derive(Default)]
pub(super) struct Data {
    pub(super) train: Vec<Thread>,
    pub(super) dev: Vec<Thread>,
    pub(super) held_out: Vec<Thread>,
    /// Threads on which the starting model's own answers are the targets, so that it does not forget.
    pub(super) rehearsal: Vec<Thread>,
}

impl Data {
    pub(super) fn split(
        threads: Vec<Thread>,
        dev: Option<Vec<Thread>>,
        held: &HeldOut,
        listener: &Listener,
    ) -> Result<Self> {
        let threads = without_duplicates(threads, listener);
        let is_held_out = |thread: &Thread| held.has(thread);
        let (mut held_out, threads): (Vec<_>, Vec<_>) = threads.into_iter().partition(is_held_out);
        let (dev, mut train) = match dev {
            Some(dev) if dev.is_empty() => {
                return Err(Error::Training(format!("{DEV} has no labelled thread; label it, or leave it out")));
            }
            Some(dev) => {
                let mut dev = without_duplicates(dev, listener);
                held_out.extend(dev.extract_if(.., |thread| is_held_out(thread)));
                (dev, threads)
            }
            None => split_by_hash(threads),
        };
        let (scored, before): (HashSet<u64>, _) =
            (dev.iter().chain(&held_out).flat_map(Thread::identities).collect(), train.len());
        train.retain(|thread| !thread.identities().any(|identity| scored.contains(&identity)));
        if train.len() < before {
            let count = before - train.len();
            listener
                .warn(format!("{count} training threads are also in the held-out data, and are left out of training"));
        }
        if train.is_empty() && !held_out.is_empty() {
            return Err(Error::Training(format!("{HOLD_OUT} leaves no thread to train on; hold out fewer")));
        }
        if train.is_empty() {
            return Err(Error::Training(format!(
                "no labelled thread is left to train on; give records a \"labels\" object, name a table's column with \
                 {LABEL_COLUMN}, or learn a tracker's labels or a review's own with {TASK}"
            )));
        }
        Ok(Self { train, dev, held_out, rehearsal: Vec::new() })
    }

    pub(super) fn causes(&self) -> BTreeMap<&str, usize> {
        counts(self.train.iter().filter_map(Thread::cause))
    }

    pub(super) fn statuses(&self) -> BTreeMap<&str, usize> {
        counts(self.train.iter().filter_map(Thread::status))
    }

    pub(super) fn describe_sizes(&self, listener: &Listener) {
        let (train, dev, held_out) = (self.train.len(), self.dev.len(), self.held_out.len());
        let held_out = if held_out > 0 { format!(", {held_out} held out") } else { String::new() };
        listener.note(format!("Threads: {train} to train on, {dev} for dev{held_out}."));
    }

    pub(super) fn describe(&self, listener: &Listener) {
        self.describe_sizes(listener);
        for (task, counts) in [("Causes", self.causes()), ("Statuses", self.statuses())] {
            if !counts.is_empty() {
                listener.note(format!("{task}: {}.", listed(&counts)));
            }
        }
    }
}

fn without_duplicates(threads: Vec<Thread>, listener: &Listener) -> Vec<Thread> {
    let (kept, duplicates) =
        last_copies(threads.into_iter().map(|thread| (Fingerprint::of(&thread), thread)).collect());
    duplicates.summary().into_iter().for_each(|warning| listener.warn(warning));
    kept.into_iter().flatten().collect()
}

/// Gives `(dev, train)`. The last thread of a label is never held out, or that label could not be learnt.
fn split_by_hash(threads: Vec<Thread>) -> (Vec<Thread>, Vec<Thread>) {
    let share = DEV_SHARE.min(MOST_DEV / threads.len() as f64);
    let drawn = |thread: &Thread| (xxh3_64(thread.id.as_bytes()) as f64) < share * u64::MAX as f64;
    let (mut dev, mut train): (Vec<_>, Vec<_>) = threads.into_iter().partition(drawn);
    for label in [Thread::cause, Thread::status] {
        let mut names: HashSet<String> = train.iter().filter_map(label).map(String::from).collect();
        train.extend(dev.extract_if(.., |thread| label(thread).is_some_and(|name| names.insert(name.into()))));
    }
    (dev, train)
}

pub(super) fn counts<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

/// `count^-power` for each name, scaled so that the labels' mean weight is 1.
pub(super) fn class_weights<'a>(names: &[String], labels: impl Iterator<Item = &'a str>, power: f32) -> Vec<f32> {
    let counts = counts(labels);
    let count = |name: &String| counts.get(name.as_str()).copied().unwrap_or(1) as f32;
    let total = |power: f32| counts.values().map(|&count| (count as f32).powf(1.0 - power)).sum::<f32>().max(1.0);
    names.iter().map(|name| count(name).powf(-power) * total(0.0) / total(power)).collect()
}

pub(super) fn listed(counts: &BTreeMap<&str, usize>) -> String {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let shown = counts.iter().take(40).map(|(name, count)| format!("{} {count}", secrets::quoted(name, 60)));
    shown.chain((counts.len() > 40).then(|| format!("and {} more", counts.len() - 40))).collect::<Vec<_>>().join(", ")
}
