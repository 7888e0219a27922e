//! The review: threads to label, least sure first, and the routes that walk through them.

mod ledger;
mod routes;
mod tutor;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use self::ledger::Ledger;
pub(super) use self::routes::{decide, list, show, withdraw};
pub(crate) use self::tutor::OwnLabels;
use self::tutor::Tutor;
use crate::model::config::LabelSets;
use crate::{Classifier, Prediction, Result, Thread};

pub(crate) struct Review {
    threads: Vec<Thread>,
    /// Each thread's content hash, by its place. Pages name threads by it, since another model gives another order.
    keys: Vec<u64>,
    places: HashMap<u64, usize>,
    /// The model's labels, and any others that the threads or earlier decisions have.
    pub(super) labels: LabelSets,
    /// Where the review is of a task of the user's own.
    pub(super) tutor: Option<Tutor>,
    ledger: Mutex<Ledger>,
}

impl Review {
    /// Takes up the decisions in `labels_out`, and ranks `threads`. Also gives those back, for their outcome.
    pub(crate) fn open<I>(
        classifier: &Arc<Classifier>,
        threads: I,
        labels_out: &Path,
        own: Option<OwnLabels>,
        on_ranked: impl Fn(usize),
        warn: impl Fn(String),
    ) -> Result<(Self, I)>
    where
        I: Iterator<Item = Thread> + Send + 'static,
    {
        let (ledger, mut decided) = Ledger::open(labels_out, own.as_ref().map(|own| &*own.task), &warn)?;
        let is_own = own.is_some();
        let mut batches = classifier.stream(threads, move |classifier, threads| {
            let seen = match is_own {
                true => Vec::from_iter(classifier.question_vectors(&threads)?.into_iter().map(|vector| (0.0, vector))),
                false => classifier.label_all(&threads)?.into_iter().map(|seen| (sureness(seen), Vec::new())).collect(),
            };
            Ok(Vec::from_iter(seen.into_iter().zip(threads)))
        });
        let (mut ranked, mut vectors) = (Vec::new(), HashMap::new());
        for batch in &mut batches {
            for ((sureness, vector), thread) in batch? {
                vectors.insert(thread.content_hash(), vector);
                ranked.push((sureness, thread));
            }
            on_ranked(ranked.len());
        }
        let present = keep_last_copies(&mut ranked, &warn);
        let (mut sureness, mut threads): (Vec<f32>, Vec<Thread>) = ranked.into_iter().unzip();
        let labels = labels_in_use(classifier, &threads, &ledger);
        let ledger = Mutex::new(ledger);
        let mut tutor = None;
        if let Some(own) = own {
            own.check_decisions(&decided, warn);
            decided.retain(|thread| !thread.identities().any(|identity| present.contains(&identity)));
            let tutor = tutor.insert(Tutor::new(own, classifier, vectors, decided)?);
            tutor.find_given(&mut threads, classifier);
            let task = tutor.task(&threads, &ledger);
            sureness = threads.par_iter().map(|thread| tutor.sureness(&task, thread)).collect();
        }
        let mut ranked = Vec::from_iter(sureness.into_iter().zip(threads));
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let threads: Vec<Thread> = ranked.into_iter().map(|(_, thread)| thread).collect();
        let keys: Vec<u64> = threads.iter().map(Thread::content_hash).collect();
        let places = keys.iter().copied().zip(0..).collect();
        Ok((Self { threads, keys, places, labels, tutor, ledger }, batches.finish()))
    }

    /// How many threads have a decision, and how many there are.
    pub(crate) fn progress(&self) -> (usize, usize) {
        let ledger = self.ledger.lock().unwrap();
        (self.threads.iter().filter(|thread| ledger.find(thread).is_some()).count(), self.threads.len())
    }
}

fn sureness(prediction: Prediction) -> f32 {
    let verdict = prediction.cause.or(prediction.status).map(|verdict| verdict.confidence);
    verdict.or(prediction.fix.map(|fix| fix.confidence)).unwrap_or_default()
}

fn labels_in_use(classifier: &Classifier, threads: &[Thread], ledger: &Ledger) -> LabelSets {
    let mut labels = classifier.labels().clone();
    for known in threads.iter().filter_map(|thread| thread.labels.as_ref()).chain(ledger.all()) {
        for (names, name) in [(&mut labels.cause, &known.cause), (&mut labels.status, &known.status)] {
            names.extend(name.clone().filter(|name| !names.contains(name)));
        }
        labels.fix |= known.fix.is_some();
    }
    labels
}

/// `train` would keep only the last copy, so nobody should spend time on the others. Gives the identities that it met.
fn keep_last_copies(ranked: &mut Vec<(f32, Thread)>, warn: impl Fn(String)) -> HashSet<u64> {
    let (mut seen, before) = (HashSet::new(), ranked.len());
    ranked.reverse();
    ranked.retain(|(_, thread)| thread.identities().all(|identity| seen.insert(identity)));
    ranked.reverse();
    if ranked.len() < before {
        warn(format!("{} threads are duplicates; the last copy of each is shown", before - ranked.len()));
    }
    seen
}
