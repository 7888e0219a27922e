//! What is kept of the threads for one task.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::Case;
use crate::secrets::mask;
use crate::{Thread, Verdict};

const CONFIDENT_ERRORS: usize = 20;
const ERRORS_OF_A_LABEL: usize = 5;

/// The cases of the cause or of the status.
#[derive(Default)]
pub(super) struct TaskTally {
    pub cases: Vec<Case>,
    pub labels: Numbering,
    pub sites: Numbering,
    pub bases: Numbering,
    /// True labels that the model lacks.
    pub unknown_labels: BTreeSet<String>,
    /// Surest first.
    pub confident_errors: Vec<Mistake>,
    pub errors: LabelErrors,
    pub labelled: usize,
}

impl TaskTally {
    pub fn add(&mut self, thread: &Thread, label: Option<&str>, verdict: Option<&Verdict>) {
        self.labelled += usize::from(label.is_some());
        let (Some(label), Some(verdict)) = (label, verdict) else { return };
        let place = verdict.scores.iter().position(|(name, _)| name == label);
        let label = &*if place.is_some() { label.into() } else { mask(label) };
        if place.is_none() {
            self.unknown_labels.insert(label.to_owned());
        }
        if verdict.label != label {
            self.keep_error(thread, label, verdict);
        }
        let basis = thread.labels.as_ref().and_then(|labels| labels.basis.as_deref());
        self.cases.push(Case {
            truth: self.labels.number(label),
            guess: self.labels.number(&verdict.label),
            confidence: verdict.confidence,
            confident: verdict.confident,
            truth_score: place.map(|place| (place, verdict.scores[place].1)),
            site: thread.site.as_deref().map(|site| self.sites.number(&mask(site))),
            basis: basis.map(|basis| self.bases.number(&mask(basis).trim().to_lowercase())),
            gpu: thread.labels.as_ref().and_then(|labels| labels.gpu),
            complete_with_replies: thread.is_complete_with_replies(),
        });
    }

    fn keep_error(&mut self, thread: &Thread, label: &str, verdict: &Verdict) {
        let mistake = |confidence| Mistake::new(thread, label, &verdict.label, confidence);
        keep(&mut self.confident_errors, CONFIDENT_ERRORS, verdict.confidence, mistake);
        self.errors.add_missed(label, verdict.confidence, mistake);
        self.errors.add_wrongly_given(&verdict.label, verdict.confidence, mistake);
    }
}

/// The surest errors by their true label, and by their guess.
#[derive(Default)]
pub(super) struct LabelErrors {
    pub missed: HashMap<String, Vec<Mistake>>,
    pub wrongly_given: HashMap<String, Vec<Mistake>>,
}

impl LabelErrors {
    pub fn add_missed(&mut self, label: &str, confidence: f32, mistake: impl Fn(f32) -> Mistake) {
        keep(self.missed.entry(label.into()).or_default(), ERRORS_OF_A_LABEL, confidence, mistake);
    }

    pub fn add_wrongly_given(&mut self, label: &str, confidence: f32, mistake: impl Fn(f32) -> Mistake) {
        keep(self.wrongly_given.entry(label.into()).or_default(), ERRORS_OF_A_LABEL, confidence, mistake);
    }
}

/// Keeps the `most` surest, and makes the mistake only if it is among them.
fn keep(errors: &mut Vec<Mistake>, most: usize, confidence: f32, mistake: impl Fn(f32) -> Mistake) {
    let place = errors.partition_point(|error| error.confidence >= confidence);
    if place < most {
        errors.insert(place, mistake(confidence));
        errors.truncate(most);
    }
}

/// Numbers names in the order that they come.
#[derive(Default)]
pub(super) struct Numbering {
    pub names: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Numbering {
    fn number(&mut self, name: &str) -> usize {
        *self.numbers.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }
}

/// A thread that the model got wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mistake {
    pub id: String,
    pub site: Option<String>,
    pub url: Option<String>,
    /// The thread's title, or its first line where it has none.
    pub title: String,
    pub label: String,
    pub predicted: String,
    pub confidence: f32,
}

impl Mistake {
    pub(super) fn new(thread: &Thread, label: &str, predicted: &str, confidence: f32) -> Self {
        let mut texts = std::iter::once(&thread.title).chain(thread.posts.iter().map(|post| &post.text));
        let opening = mask(texts.find(|text| !text.trim().is_empty()).map_or("", |text| text.trim_start()));
        let masked = |text: &String| mask(text).into_owned();
        Self {
            id: masked(&thread.id),
            site: thread.site.as_ref().map(masked),
            url: thread.url.as_ref().map(masked),
            title: opening.lines().next().unwrap_or_default().trim_end().chars().take(200).collect(),
            label: label.to_owned(),
            predicted: predicted.to_owned(),
            confidence,
        }
    }
}
