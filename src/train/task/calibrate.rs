//! Turns a task's scores into probabilities, and sets when its answer counts as confident.

use crate::model::task::{Choice, TaskCalibration};
use crate::nn::math::dot;
use crate::train::calibrate::{LEAST_TO_JUDGE, descend, lowest_confident};

/// The scale where there is nothing to fit it to.
const SCALE: f32 = 3.0;
/// How far the scale's logarithm, the bias that the labels share and each label's own are expected to lie from where
/// they start. With few cases, they therefore stay there.
const SPREADS: [f32; 3] = [0.25, 0.5, 0.5];

/// A thread as it was scored by a model that had not learnt from it.
pub(crate) struct Case {
    pub(super) scores: Vec<f32>,
    /// Ascending.
    pub(super) truth: Vec<usize>,
}

pub(super) fn calibrate(cases: &[Case], choice: Choice, labels: usize, confident_accuracy: f32) -> TaskCalibration {
    // Among rival labels a bias would undo the weight that the rare ones were given.
    let own_spread = if choice == Choice::One { 0.0 } else { SPREADS[2] };
    let at = |offsets: &[f32]| TaskCalibration {
        choice,
        scale: SCALE * (SPREADS[0] * offsets[0]).exp(),
        bias: offsets[2..].iter().map(|own| SPREADS[1] * offsets[1] + own_spread * own).collect(),
        threshold: None,
    };
    let offsets = descend(2 + labels, |offsets, gradient| {
        let calibration = at(offsets);
        for case in cases {
            let mut error = calibration.shares(&case.scores);
            case.truth.iter().for_each(|&label| error[label] -= 1.0);
            gradient[0] += SPREADS[0] * calibration.scale * dot(&error, &case.scores);
            gradient[1] += SPREADS[1] * error.iter().sum::<f32>();
            gradient[2..].iter_mut().zip(&error).for_each(|(gradient, error)| *gradient += own_spread * error);
        }
    });
    let calibration = at(&offsets);
    let verdict = |case: &Case| {
        let (answer, confidence) = calibration.answer(&calibration.shares(&case.scores));
        (confidence, answer == case.truth)
    };
    let threshold = (cases.len() >= LEAST_TO_JUDGE)
        .then(|| lowest_confident(cases.iter().map(verdict).collect(), confident_accuracy));
    TaskCalibration { threshold, ..calibration }
}
