//! How well the scores do beyond the best guess: log-loss and top-3 accuracy.

use super::{Case, ratio};

/// In nats. Probabilities are clipped as scikit-learn clips them, so a label that the model lacks costs 15.9.
pub(super) fn log_loss(cases: &[Case]) -> f64 {
    let probability = |case: &Case| case.truth_score.map_or(0.0, |(_, probability)| probability).max(f32::EPSILON);
    cases.iter().map(|case| f64::from(probability(case)).recip().ln()).sum::<f64>() / cases.len().max(1) as f64
}

pub(super) fn top3_accuracy(cases: &[Case]) -> f64 {
    ratio(cases.iter().filter(|case| case.truth_score.is_some_and(|(place, _)| place < 3)).count(), cases.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::assert_near;

    /// Expected: scikit-learn's `log_loss` and `top_k_accuracy_score`, for four threads that each score
    /// 0.5, 0.3, 0.2 and 0 and have a different true label.
    #[test]
    fn matches_scikit_learn() {
        let scores = [Some((0, 0.5)), Some((1, 0.3)), Some((2, 0.2)), Some((3, 0.0))];
        let mut cases = scores.map(|truth_score| Case { truth_score, ..Case::default() });
        for last in [scores[3], None] {
            cases[3].truth_score = last;
            assert_near(log_loss(&cases), 4.862236);
            assert_near(top3_accuracy(&cases), 0.75);
        }
    }
}
