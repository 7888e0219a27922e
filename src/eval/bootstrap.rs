//! 95% intervals, from drawing the threads again with replacement.

use super::Case;
use super::f1::Counts;

const RESAMPLES: usize = 1000;
const SEED: u64 = 0;

/// Whether a report has intervals. They take most of its time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Intervals {
    Bootstrap,
    Skip,
}

/// The lower and upper end.
pub type Interval = [f64; 2];

/// The counts of each resample; none where intervals are skipped.
pub(super) struct Resamples(Vec<Counts>);

impl Resamples {
    pub fn draw(cases: &[Case], labels: usize, intervals: Intervals) -> Self {
        let pairs: Vec<_> = cases.iter().map(|case| (case.truth, case.guess)).collect();
        Self::of(pairs.len(), intervals, |places| Counts::of_pairs(places.iter().map(|&place| pairs[place]), labels))
    }

    /// `count` takes the places that were drawn, among so many `threads`.
    pub fn of(threads: usize, intervals: Intervals, count: impl Fn(&[usize]) -> Counts) -> Self {
        let resamples = if intervals == Intervals::Skip { 0 } else { RESAMPLES };
        let mut random = fastrand::Rng::with_seed(SEED);
        let mut resample = || count(&Vec::from_iter((0..threads).map(|_| random.usize(..threads))));
        Self((0..resamples).map(|_| resample()).collect())
    }

    /// The interval of a figure, over the resamples in which it is defined.
    pub fn interval(&self, figure: impl Fn(&Counts) -> Option<f64>) -> Option<Interval> {
        let mut values: Vec<f64> = self.0.iter().filter_map(figure).collect();
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)? as f64;
        Some([0.025, 0.975].map(|quantile| values[(quantile * last).round() as usize]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accuracy_interval(intervals: Intervals) -> Option<Interval> {
        let cases: Vec<_> = (0..400).map(|i| Case { guess: i % 2, ..Case::default() }).collect();
        Resamples::draw(&cases, 2, intervals).interval(|counts| Some(counts.accuracy()))
    }

    /// Half of 400 has a standard error of 0.025, so the interval is 0.5 ± 0.049.
    #[test]
    fn agrees_with_the_binomial_interval_and_repeats() {
        let [low, high] = accuracy_interval(Intervals::Bootstrap).unwrap();
        assert!((low - 0.451).abs() < 0.007 && (high - 0.549).abs() < 0.007, "{low} {high}");
        assert_eq!(accuracy_interval(Intervals::Bootstrap), Some([low, high]));
    }

    #[test]
    fn can_be_skipped() {
        assert_eq!(accuracy_interval(Intervals::Skip), None);
    }
}
