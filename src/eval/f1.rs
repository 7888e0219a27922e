//! Precision, recall, F1 and accuracy.

use super::{Case, ratio};

/// How often one label was true, was guessed, and was both.
#[derive(Clone, Copy, Default)]
pub(super) struct ClassCounts {
    pub support: usize,
    pub guessed: usize,
    pub hits: usize,
}

impl ClassCounts {
    pub fn precision(&self) -> f64 {
        ratio(self.hits, self.guessed)
    }

    pub fn recall(&self) -> f64 {
        ratio(self.hits, self.support)
    }

    pub fn f1(&self) -> f64 {
        ratio(2 * self.hits, self.support + self.guessed)
    }
}

/// The counts of each label, by its number.
pub(super) struct Counts(pub Vec<ClassCounts>);

impl Counts {
    pub fn of(cases: &[Case], labels: usize) -> Self {
        Self::of_pairs(cases.iter().map(|case| (case.truth, case.guess)), labels)
    }

    pub fn of_pairs(truths_and_guesses: impl Iterator<Item = (usize, usize)>, labels: usize) -> Self {
        let mut classes = vec![ClassCounts::default(); labels];
        for (truth, guess) in truths_and_guesses {
            classes[truth].support += 1;
            classes[guess].guessed += 1;
            classes[guess].hits += usize::from(truth == guess);
        }
        Self(classes)
    }

    /// The mean F1 of the labels that have support.
    pub fn macro_f1(&self) -> f64 {
        let supported = || self.0.iter().filter(|class| class.support > 0);
        supported().map(ClassCounts::f1).sum::<f64>() / supported().count().max(1) as f64
    }

    pub fn accuracy(&self) -> f64 {
        ratio(self.0.iter().map(|class| class.hits).sum(), self.0.iter().map(|class| class.support).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::{assert_near, ten_cases};

    /// Expected: scikit-learn's `precision_recall_fscore_support` and `f1_score(labels=[0, 1, 2], average="macro")`.
    #[test]
    fn matches_scikit_learn() {
        let counts = Counts::of(&ten_cases(), 4);
        let expected = [(0.5, 0.6, 0.545455, 5), (0.666667, 0.666667, 0.666667, 3), (0., 0., 0., 2), (0., 0., 0., 0)];
        for (class, (precision, recall, f1, support)) in counts.0.iter().zip(expected) {
            assert_near(class.precision(), precision);
            assert_near(class.recall(), recall);
            assert_near(class.f1(), f1);
            assert_eq!(class.support, support);
        }
        assert_near(counts.macro_f1(), 0.404040);
        assert_near(counts.accuracy(), 0.5);
    }
}
