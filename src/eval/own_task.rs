//! The figures of a task of the user's own, where a thread may have any number of labels.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::bootstrap::{Interval, Intervals, Resamples};
use super::coverage::Confident;
use super::f1::{ClassCounts, Counts};
use super::ratio;
use super::report::Class;
use super::task_tally::{LabelErrors, Mistake};
use crate::{TaskVerdict, Thread};

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct OwnTaskReport {
    pub threads: usize,
    /// How many of them the task was learnt from.
    pub trained_on: usize,
    pub macro_f1: f64,
    pub macro_f1_interval: Option<Interval>,
    /// The F1 of all labels' decisions together.
    pub micro_f1: f64,
    /// The share of the threads that get just their labels.
    pub accuracy: f64,
    pub confident: Confident,
    /// Every label that is true or guessed at least once.
    pub classes: BTreeMap<String, Class>,
    pub unknown_labels: Vec<String>,
}

/// Labels are numbered in the order in which they first come.
#[derive(Default)]
pub(crate) struct OwnTaskTally {
    pub(super) trained_on: usize,
    pub(super) threads_with_unknown: usize,
    errors: LabelErrors,
    numbers: BTreeMap<String, usize>,
    unknown_labels: BTreeSet<String>,
    cases: Vec<Case>,
}

struct Case {
    truth: BTreeSet<usize>,
    guess: BTreeSet<usize>,
    confident: bool,
}

impl OwnTaskTally {
    pub(crate) fn add(&mut self, truth: &[String], verdict: &TaskVerdict) {
        let is_unknown = |label: &&String| verdict.scores.iter().all(|(known, _)| known != *label);
        self.threads_with_unknown += usize::from(truth.iter().any(|label| is_unknown(&label)));
        self.unknown_labels.extend(truth.iter().filter(is_unknown).cloned());
        let mut number = |label: &String| {
            let next = self.numbers.len();
            *self.numbers.entry(label.clone()).or_insert(next)
        };
        let [truth, guess] = [truth, &verdict.labels].map(|labels| labels.iter().map(&mut number).collect());
        self.cases.push(Case { truth, guess, confident: verdict.confident });
    }

    /// An error's confidence is how sure the model was about the one label that it is listed under.
    pub(super) fn keep_errors(&mut self, thread: &Thread, truth: &[String], verdict: &TaskVerdict) {
        let share = |label| verdict.scores.iter().find(|(own, _)| own == label).map_or(0.0, |(_, share)| *share);
        let mistake = |confidence| Mistake::new(thread, &truth.join(", "), &verdict.labels.join(", "), confidence);
        for label in truth.iter().filter(|label| !verdict.labels.contains(label)) {
            self.errors.add_missed(label, 1.0 - share(label), mistake);
        }
        for label in verdict.labels.iter().filter(|label| !truth.contains(label)) {
            self.errors.add_wrongly_given(label, share(label), mistake);
        }
    }

    /// `None` without a thread.
    pub(crate) fn report(&self, intervals: Intervals) -> Option<OwnTaskReport> {
        let threads = Some(self.cases.len()).filter(|threads| *threads > 0)?;
        let counts = self.counts(0..threads);
        let resamples = Resamples::of(threads, intervals, |places| self.counts(places.iter().copied()));
        let total = |count: fn(&ClassCounts) -> usize| counts.0.iter().map(count).sum();
        let is_right = |case: &&Case| case.truth == case.guess;
        let confident = || self.cases.iter().filter(|case| case.confident);
        let class = |(label, &number): (&String, &usize)| {
            (label.clone(), Class::of(number, label, &self.errors, &counts, &resamples))
        };
        Some(OwnTaskReport {
            threads,
            trained_on: self.trained_on,
            macro_f1: counts.macro_f1(),
            macro_f1_interval: resamples.interval(|counts| Some(counts.macro_f1())),
            micro_f1: ratio(2 * total(|class| class.hits), total(|class| class.support + class.guessed)),
            accuracy: ratio(self.cases.iter().filter(is_right).count(), threads),
            confident: Confident::of(confident().filter(is_right).count(), confident().count(), threads),
            classes: self.numbers.iter().map(class).collect(),
            unknown_labels: self.unknown_labels.iter().cloned().collect(),
        })
    }

    fn counts(&self, places: impl Iterator<Item = usize>) -> Counts {
        let mut classes = vec![ClassCounts::default(); self.numbers.len()];
        for Case { truth, guess, .. } in places.map(|place| &self.cases[place]) {
            truth.iter().for_each(|&label| classes[label].support += 1);
            guess.iter().for_each(|&label| classes[label].guessed += 1);
            truth.intersection(guess).for_each(|&label| classes[label].hits += 1);
        }
        Counts(classes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::assert_near;

    /// Worked out by hand: a has 2 hits of 3 true and 2 guessed, b 1 of 1 and 2, and c, which the model lacks, none.
    #[test]
    fn each_label_is_scored_by_itself() {
        let mut tally = OwnTaskTally::default();
        for (truth, guess, confident) in [("ab", "ba", true), ("a", "b", true), ("ac", "a", false), ("", "", false)] {
            let names = |letters: &str| Vec::from_iter(letters.chars().map(String::from));
            let scores = names("ab").into_iter().zip([0.5; 2]).collect();
            tally.add(&names(truth), &TaskVerdict { labels: names(guess), confident, scores });
        }
        let report = tally.report(Intervals::Skip).unwrap();
        assert_near(report.macro_f1, (0.8 + 2.0 / 3.0) / 3.0);
        assert_near(report.micro_f1, 6.0 / 9.0);
        assert_eq!((report.accuracy, report.confident.share, report.confident.accuracy), (0.5, 0.5, Some(0.5)));
        assert_eq!(report.unknown_labels, ["c"]);
    }
}
