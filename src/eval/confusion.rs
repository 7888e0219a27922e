//! Which labels are taken for which.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{Case, ratio};

const WORST: usize = 10;

/// Threads by true label, then by guess. Empty cells are left out.
#[derive(Debug, Serialize)]
pub struct Confusion(BTreeMap<String, BTreeMap<String, usize>>);

/// A cell off the diagonal.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct MixUp {
    pub label: String,
    pub predicted: String,
    pub threads: usize,
    /// Of the threads that have `label`.
    pub share: f64,
}

impl Confusion {
    pub(super) fn of(cases: &[Case], labels: &[String]) -> Self {
        let mut rows = BTreeMap::<_, BTreeMap<_, _>>::new();
        for case in cases {
            *rows.entry(labels[case.truth].clone()).or_default().entry(labels[case.guess].clone()).or_default() += 1;
        }
        Self(rows)
    }

    pub(super) fn count(&self, label: &str, predicted: &str) -> usize {
        self.0.get(label).and_then(|row| row.get(predicted)).copied().unwrap_or(0)
    }

    /// The other labels that the threads of `label` were taken for, and how often.
    pub(super) fn taken_for(&self, label: &str) -> Vec<(&String, usize)> {
        let row = self.0.get(label).into_iter().flatten();
        others(label, row.map(|(predicted, &threads)| (predicted, threads)))
    }

    /// The other labels whose threads were taken for `predicted`, and how often.
    pub(super) fn given_to(&self, predicted: &str) -> Vec<(&String, usize)> {
        others(predicted, self.0.iter().filter_map(|(label, row)| Some((label, *row.get(predicted)?))))
    }

    pub(super) fn worst(&self) -> Vec<MixUp> {
        let mut mix_ups = Vec::new();
        for (label, row) in &self.0 {
            let support = row.values().sum();
            for (predicted, threads) in self.taken_for(label) {
                let share = ratio(threads, support);
                mix_ups.push(MixUp { label: label.clone(), predicted: predicted.clone(), threads, share });
            }
        }
        mix_ups.sort_by_key(|mix_up| Reverse(mix_up.threads));
        mix_ups.truncate(WORST);
        mix_ups
    }
}

/// The cells off the diagonal, largest first.
fn others<'a>(own: &str, cells: impl Iterator<Item = (&'a String, usize)>) -> Vec<(&'a String, usize)> {
    let mut cells = Vec::from_iter(cells.filter(|(label, _)| *label != own));
    cells.sort_by_key(|&(_, threads)| Reverse(threads));
    cells
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::ten_cases;

    /// Expected: scikit-learn's `confusion_matrix`.
    #[test]
    fn matches_scikit_learn() {
        let labels = ["a", "b", "c", "d"];
        let confusion = Confusion::of(&ten_cases(), &labels.map(String::from));
        let matrix = labels.map(|label| labels.map(|predicted| confusion.count(label, predicted)));
        assert_eq!(matrix, [[3, 1, 0, 1], [1, 2, 0, 0], [2, 0, 0, 0], [0, 0, 0, 0]]);
        let worst = confusion.worst();
        assert_eq!(worst.len(), 4);
        assert_eq!((&*worst[0].label, &*worst[0].predicted, worst[0].threads, worst[0].share), ("c", "a", 2, 1.0));
    }
}
