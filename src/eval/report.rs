//! The figures of an evaluation. The field names are the JSON contract.

use std::collections::BTreeMap;

use serde::Serialize;

use super::bootstrap::{Interval, Intervals, Resamples};
use super::calibration::{self, Bin};
use super::confusion::{Confusion, MixUp};
use super::coverage::{self, Confident, Cut};
use super::f1::{ClassCounts, Counts};
use super::fix::FixReport;
use super::overlap::Overlap;
use super::own_task::OwnTaskReport;
use super::task_tally::{LabelErrors, Mistake, TaskTally};
use super::{Case, likelihood};
use crate::duplicates::Duplicates;

/// A task is `None` where the threads have no labels for it or the model lacks it; `notes` says which.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub threads: usize,
    /// How many of the threads the model, or one that it started from, was trained on.
    pub trained_on: usize,
    pub overlap: Overlap,
    pub duplicates: Duplicates,
    pub cause: Option<TaskReport>,
    pub status: Option<TaskReport>,
    pub fix: Option<FixReport>,
    /// The user's own, by name.
    pub tasks: BTreeMap<String, OwnTaskReport>,
    pub notes: Vec<String>,
}

impl Report {
    /// Says that the figures flatter the model, where it had met some of the threads.
    pub fn overlap_warning(&self) -> Option<String> {
        let learnt = self.tasks.iter().filter(|(_, task)| task.trained_on > 0).map(|(name, task)| {
            format!(
                "the figures of {name} flatter it: it was learnt from {} of its {} threads",
                task.trained_on, task.threads
            )
        });
        self.overlap
            .warning(self.threads)
            .into_iter()
            .chain(learnt)
            .reduce(|first, second| format!("{first}; {second}"))
    }

    pub(super) fn tasks(&self) -> impl Iterator<Item = (&'static str, &TaskReport)> {
        [("Cause", &self.cause), ("Status", &self.status)]
            .into_iter()
            .filter_map(|(name, task)| Some((name, task.as_ref()?)))
    }
}

/// The figures of the cause or of the status.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct TaskReport {
    pub threads: usize,
    pub macro_f1: f64,
    pub macro_f1_interval: Option<Interval>,
    pub accuracy: f64,
    pub accuracy_interval: Option<Interval>,
    pub top3_accuracy: f64,
    pub log_loss: f64,
    pub baseline: Baseline,
    pub calibration_error: f64,
    pub confident: Confident,
    /// The largest share of the threads, surest first, that is 90% right.
    pub share_90_right: f64,
    /// Every label that is true or guessed at least once.
    pub classes: BTreeMap<String, Class>,
    pub unknown_labels: Vec<String>,
    pub confusion: Confusion,
    pub worst_confusions: Vec<MixUp>,
    pub complete_with_replies: Option<Slice>,
    /// Only the cause has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question_alone: Option<Slice>,
    /// By what the label rests on. Only the cause has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_basis: Option<BTreeMap<String, Slice>>,
    pub by_gpu: BTreeMap<bool, Slice>,
    pub by_site: BTreeMap<String, Slice>,
    pub reliability: Vec<Bin>,
    pub coverage: Vec<Cut>,
    pub confident_errors: Vec<Mistake>,
}

impl TaskReport {
    pub(super) fn of(tally: &TaskTally, intervals: Intervals) -> Self {
        let (cases, labels) = (&tally.cases[..], &tally.labels.names[..]);
        let counts = Counts::of(cases, labels.len());
        let resamples = Resamples::draw(cases, labels.len(), intervals);
        let confusion = Confusion::of(cases, labels);
        let reliability = calibration::reliability(cases);
        let cuts = coverage::cuts(cases);
        let class = |(number, label): (usize, &String)| {
            (label.clone(), Class::of(number, label, &tally.errors, &counts, &resamples))
        };
        let complete_with_replies = |case: &Case| case.complete_with_replies.then_some(());
        Self {
            threads: cases.len(),
            macro_f1: counts.macro_f1(),
            macro_f1_interval: resamples.interval(|counts| Some(counts.macro_f1())),
            accuracy: counts.accuracy(),
            accuracy_interval: resamples.interval(|counts| Some(counts.accuracy())),
            top3_accuracy: likelihood::top3_accuracy(cases),
            log_loss: likelihood::log_loss(cases),
            baseline: Baseline::of(cases, labels, &counts),
            calibration_error: calibration::expected_error(&reliability),
            confident: coverage::confident(cases),
            share_90_right: coverage::largest_share(&cuts, 0.9),
            classes: labels.iter().enumerate().map(class).collect(),
            unknown_labels: tally.unknown_labels.iter().cloned().collect(),
            worst_confusions: confusion.worst(),
            confusion,
            complete_with_replies: Slice::by(tally, intervals, complete_with_replies).remove(&()),
            question_alone: None,
            by_basis: None,
            by_gpu: Slice::by(tally, intervals, |case| case.gpu),
            by_site: Slice::by(tally, intervals, |case| Some(tally.sites.names[case.site?].clone())),
            reliability,
            coverage: coverage::curve(&cuts),
            confident_errors: tally.confident_errors.clone(),
        }
    }
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Class {
    pub precision: f64,
    /// `None`, like `f1`, for a label that no thread has.
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub support: usize,
    /// How often it was guessed, and how often rightly.
    pub guessed: usize,
    pub hits: usize,
    pub precision_interval: Option<Interval>,
    pub recall_interval: Option<Interval>,
    pub f1_interval: Option<Interval>,
    /// The surest errors on threads that have the label.
    pub missed: Vec<Mistake>,
    /// The surest errors that guess it.
    pub wrongly_given: Vec<Mistake>,
}

impl Class {
    pub(super) fn of(number: usize, label: &str, errors: &LabelErrors, counts: &Counts, resamples: &Resamples) -> Self {
        let interval = |figure: fn(&ClassCounts) -> Option<f64>| resamples.interval(|counts| figure(&counts.0[number]));
        let recall = |class: &ClassCounts| (class.support > 0).then(|| class.recall());
        let f1 = |class: &ClassCounts| (class.support > 0).then(|| class.f1());
        let class = counts.0[number];
        Self {
            precision: class.precision(),
            recall: recall(&class),
            f1: f1(&class),
            support: class.support,
            guessed: class.guessed,
            hits: class.hits,
            precision_interval: interval(|class| (class.guessed > 0).then(|| class.precision())),
            recall_interval: interval(recall),
            f1_interval: interval(f1),
            missed: errors.missed.get(label).cloned().unwrap_or_default(),
            wrongly_given: errors.wrongly_given.get(label).cloned().unwrap_or_default(),
        }
    }
}

/// The scores of always guessing the commonest label of the scored threads.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Baseline {
    pub label: String,
    pub macro_f1: f64,
    pub accuracy: f64,
}

impl Baseline {
    fn of(cases: &[Case], labels: &[String], counts: &Counts) -> Self {
        let rank = |&number: &usize| (counts.0[number].support, std::cmp::Reverse(&labels[number]));
        let commonest = (0..labels.len()).max_by_key(rank).unwrap_or_default();
        let counts = Counts::of_pairs(cases.iter().map(|case| (case.truth, commonest)), labels.len());
        Self { label: labels[commonest].clone(), macro_f1: counts.macro_f1(), accuracy: counts.accuracy() }
    }
}

/// The main figures on a part of the threads.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Slice {
    pub threads: usize,
    pub macro_f1: f64,
    pub macro_f1_interval: Option<Interval>,
    pub accuracy: f64,
    pub baseline: Baseline,
    pub confident: Confident,
}

impl Slice {
    pub(super) fn of(cases: &[Case], labels: &[String], intervals: Intervals) -> Option<Self> {
        let counts = Counts::of(cases, labels.len());
        // Resampling a handful of threads gives an interval that is far too narrow.
        let intervals = if cases.len() < 20 { Intervals::Skip } else { intervals };
        (!cases.is_empty()).then(|| Self {
            threads: cases.len(),
            macro_f1: counts.macro_f1(),
            macro_f1_interval: Resamples::draw(cases, labels.len(), intervals)
                .interval(|counts| Some(counts.macro_f1())),
            accuracy: counts.accuracy(),
            baseline: Baseline::of(cases, labels, &counts),
            confident: coverage::confident(cases),
        })
    }

    /// A slice for each key. Cases without a key are in none.
    pub(super) fn by<K: Ord>(
        tally: &TaskTally,
        intervals: Intervals,
        key: impl Fn(&Case) -> Option<K>,
    ) -> BTreeMap<K, Self> {
        let mut groups = BTreeMap::<K, Vec<Case>>::new();
        for (key, case) in tally.cases.iter().filter_map(|case| Some((key(case)?, *case))) {
            groups.entry(key).or_default().push(case);
        }
        let slice = |(key, cases): (K, Vec<Case>)| Some((key, Self::of(&cases, &tally.labels.names, intervals)?));
        groups.into_iter().filter_map(slice).collect()
    }
}
