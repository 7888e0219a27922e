//! Scoring predictions against labels. [`Classifier::evaluate`](crate::Classifier::evaluate) gives a [`Report`].

mod bootstrap;
mod calibration;
mod charts;
mod confusion;
mod coverage;
mod evaluate;
mod f1;
mod fix;
mod likelihood;
mod overlap;
mod own_task;
mod page;
mod report;
mod sample;
mod tables;
mod tally;
mod task_tally;
#[cfg(test)]
mod tests;
mod text;

pub use self::bootstrap::Interval;
pub(crate) use self::bootstrap::Intervals;
pub use self::calibration::Bin;
pub use self::confusion::{Confusion, MixUp};
pub use self::coverage::{Confident, Cut};
pub use self::fix::FixReport;
pub use self::overlap::Overlap;
pub use self::own_task::OwnTaskReport;
pub(crate) use self::own_task::OwnTaskTally;
pub use self::report::{Baseline, Class, Report, Slice, TaskReport};
pub(crate) use self::sample::Sample;
pub(crate) use self::tally::Tally;
pub use self::task_tally::Mistake;
pub use crate::duplicates::Duplicates;

/// All that is kept of one thread for one task. Labels, sites and bases are numbered by the [`Tally`].
#[derive(Clone, Copy, Default)]
struct Case {
    truth: usize,
    guess: usize,
    confidence: f32,
    confident: bool,
    /// The place of the true label among the model's scores, from 0, with its probability. `None` where the model
    /// lacks that label.
    truth_score: Option<(usize, f32)>,
    site: Option<usize>,
    basis: Option<usize>,
    gpu: Option<bool>,
    complete_with_replies: bool,
}

impl Case {
    fn is_right(&self) -> bool {
        self.truth == self.guess
    }
}

/// `part / whole`, and 0 where there is no whole, as in scikit-learn.
fn ratio(part: usize, whole: usize) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// Ten threads over four labels, shared by the metrics' tests. Label 3 is guessed once and never true.
#[cfg(test)]
fn ten_cases() -> Vec<Case> {
    let truth = [0, 0, 0, 0, 0, 1, 1, 1, 2, 2];
    let guess = [0, 0, 0, 1, 3, 1, 1, 0, 0, 0];
    let confidence = [0.98, 0.95, 0.85, 0.82, 0.35, 0.92, 0.65, 0.65, 0.45, 0.38];
    let case = |i: usize| Case { truth: truth[i], guess: guess[i], confidence: confidence[i], ..Case::default() };
    (0..10).map(case).collect()
}

#[cfg(test)]
#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-6, "{actual} is not {expected}");
}
