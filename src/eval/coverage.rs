//! What is gained by taking only the surest guesses.

use serde::Serialize;

use super::{Case, ratio};

const CURVE_POINTS: usize = 100;

/// The guesses with a confidence of at least `threshold`: their share of all, and how many of them are right.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Cut {
    pub threshold: f32,
    pub share: f64,
    pub accuracy: f64,
}

/// The guesses that the model marks `confident`.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Confident {
    pub share: f64,
    pub accuracy: Option<f64>,
}

impl Confident {
    pub(super) fn of(right: usize, marked: usize, all: usize) -> Self {
        Self { share: ratio(marked, all), accuracy: (marked > 0).then(|| ratio(right, marked)) }
    }
}

pub(super) fn confident(cases: &[Case]) -> Confident {
    let marked = || cases.iter().filter(|case| case.confident);
    Confident::of(marked().filter(|case| case.is_right()).count(), marked().count(), cases.len())
}

/// A cut at each confidence that occurs, surest first. No threshold can part equal confidences, so no cut does.
pub(super) fn cuts(cases: &[Case]) -> Vec<Cut> {
    let mut sorted: Vec<&Case> = cases.iter().collect();
    sorted.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let (mut taken, mut right) = (0, 0);
    let cut = |tied: &[&Case]| {
        taken += tied.len();
        right += tied.iter().filter(|case| case.is_right()).count();
        Cut { threshold: tied[0].confidence, share: ratio(taken, cases.len()), accuracy: ratio(right, taken) }
    };
    sorted.chunk_by(|a, b| a.confidence == b.confidence).map(cut).collect()
}

pub(super) fn largest_share(cuts: &[Cut], accuracy: f64) -> f64 {
    cuts.iter().rfind(|cut| cut.accuracy >= accuracy).map_or(0.0, |cut| cut.share)
}

/// Few enough cuts to plot, ending with the one that takes everything.
pub(super) fn curve(cuts: &[Cut]) -> Vec<Cut> {
    let stride = cuts.len().div_ceil(CURVE_POINTS).max(1);
    cuts.chunks(stride).filter_map(|chunk| chunk.last().copied()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::{assert_near, ten_cases};

    /// Expected: the precisions of scikit-learn's `precision_recall_curve` for being right, in reverse.
    #[test]
    fn matches_scikit_learn() {
        let cuts = cuts(&ten_cases());
        let expected = [1.0, 1.0, 1.0, 1.0, 0.8, 0.714286, 0.625, 0.555556, 0.5];
        assert_eq!(cuts.len(), expected.len());
        cuts.iter().zip(expected).for_each(|(cut, accuracy)| assert_near(cut.accuracy, accuracy));
        assert_near(largest_share(&cuts, 0.9), 0.4);
        assert_near(largest_share(&cuts, 0.8), 0.5);
    }

    #[test]
    fn an_early_error_does_not_end_the_search() {
        let case = |i| Case { guess: usize::from(i == 0), confidence: 1.0 - i as f32 / 1000.0, ..Case::default() };
        let cuts = cuts(&(0..250).map(case).collect::<Vec<_>>());
        assert_near(largest_share(&cuts, 0.9), 1.0);
        assert_near(largest_share(&cuts, 1.0), 0.0);
        let curve = curve(&cuts);
        assert!(curve.len() <= CURVE_POINTS);
        assert_near(curve.last().unwrap().share, 1.0);
    }

    #[test]
    fn confident_guesses_are_scored_apart() {
        let mut cases = ten_cases();
        assert_eq!(confident(&cases).accuracy, None);
        cases[..4].iter_mut().for_each(|case| case.confident = true);
        assert_eq!((confident(&cases).share, confident(&cases).accuracy), (0.4, Some(0.75)));
    }
}
