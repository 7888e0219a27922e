//! A share with its 95% interval: counted, or corrected for the model's errors by prediction-powered inference.

/// The normal distribution's 97.5% point.
const Z: f64 = 1.959_963_984_540_054;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Share {
    pub value: f64,
    pub interval: [f64; 2],
}

/// How far a thread belongs to the whole that a share is of, and to its part. Each is a probability, or 0 or 1.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Membership {
    pub part: f64,
    pub whole: f64,
}

/// What is known of one thread.
#[derive(Clone, Copy)]
pub(super) enum Case {
    Guessed(Membership),
    /// Labelled, and drawn at random, so that its error stands for those of the guesses.
    Sampled {
        guess: Membership,
        truth: Membership,
    },
    /// Labelled, and speaking for itself alone.
    Known(Membership),
}

/// The sampled threads' errors, each the truth less the guess, and how many threads they stand for.
#[derive(Default)]
struct Mistakes {
    sampled: Vec<Membership>,
    among: f64,
    is_rate: bool,
}

impl Share {
    /// With Wilson's interval, which unlike a bootstrap stays wide for "none of three" and "all of three".
    pub(super) fn counted(part: usize, whole: usize) -> Self {
        Self::solve(Membership { part: part as f64, whole: whole as f64 }, &Mistakes::default())
    }

    /// The sum of the model's probabilities, plus the sample's mean error for each thread that it stands for.
    /// `is_rate` tells a resolution rate from a label's share.
    pub(super) fn corrected(cases: impl Iterator<Item = Case>, is_rate: bool) -> Self {
        let (mut total, mut mistakes) = (Membership::default(), Mistakes { is_rate, ..Mistakes::default() });
        for case in cases {
            let (Case::Guessed(counted) | Case::Sampled { guess: counted, .. } | Case::Known(counted)) = case;
            total = total.plus(counted, 1.0);
            mistakes.among += if matches!(case, Case::Known(_)) { 0.0 } else { 1.0 };
            if let Case::Sampled { guess, truth } = case {
                mistakes.sampled.push(truth.plus(guess, -1.0));
            }
        }
        let weight = mistakes.among / mistakes.sampled.len() as f64;
        Self::solve(mistakes.sampled.iter().fold(total, |total, &error| total.plus(error, weight)), &mistakes)
    }

    /// The interval holds each share that is within `Z` standard errors of the totals, were it the true one.
    fn solve(total: Membership, mistakes: &Mistakes) -> Self {
        // Less than this is what rounding leaves of nothing.
        if total.whole < 1e-6 {
            return Self { value: 0.0, interval: [0.0, 1.0] };
        }
        let value = (total.part / total.whole).clamp(0.0, 1.0);
        let is_plausible = |share: f64| {
            // From the value and not the part, which a correction can push below nothing or above the whole.
            let gap = (value - share) * total.whole;
            gap * gap <= Z * Z * (total.whole * share * (1.0 - share) + mistakes.variance(share, gap))
        };
        let reach = |end: f64| {
            let halve = |(inside, outside): (f64, f64), _| match inside.midpoint(outside) {
                middle if is_plausible(middle) => (middle, outside),
                middle => (inside, middle),
            };
            if is_plausible(end) { end } else { (0..40).fold((value, end), halve).0 }
        };
        Self { value, interval: [reach(0.0), reach(1.0)] }
    }
}

impl Membership {
    fn plus(self, other: Self, times: f64) -> Self {
        Self { part: self.part + times * other.part, whole: self.whole + times * other.whole }
    }
}

impl Mistakes {
    /// What the correction adds to the variance of `gap`, the part less `share` of the whole.
    fn variance(&self, share: f64, gap: f64) -> f64 {
        let sampled = self.sampled.len() as f64;
        if sampled == self.among {
            return 0.0;
        }
        if sampled < 2.0 {
            return f64::INFINITY;
        }
        let errors = || self.sampled.iter().map(|error| error.part - share * error.whole);
        let mean = errors().sum::<f64>() / sampled;
        let seen = errors().map(|error| (error - mean).powi(2)).sum::<f64>() / (sampled - 1.0);
        // A small sample often holds no error of a rare class, and so shows no spread. But for `share` to be true,
        // threads that it missed must make up the gap, in the part or outside it, and those alone would spread this much.
        let [of_part, of_rest] = [1.0 - share, share];
        // The model may also be wrong in every guess of a rare label, so a label's share errs as far either way.
        let size = if !self.is_rate {
            of_part.max(of_rest)
        } else if gap < 0.0 {
            of_part
        } else {
            of_rest
        };
        let missed = gap.abs() / self.among * size;
        self.among * (self.among / sampled - 1.0) * seen.max(missed)
    }
}

#[cfg(test)]
mod tests {
    use std::iter::repeat_n;

    use super::*;

    fn of(part: f64) -> Membership {
        Membership { part, whole: 1.0 }
    }

    fn sampled(guess: f64, truth: f64, threads: usize) -> impl Iterator<Item = Case> {
        repeat_n(Case::Sampled { guess: of(guess), truth: of(truth) }, threads)
    }

    fn assert_near(share: Share, expected: [f64; 3], within: f64) {
        let actual = [share.interval[0], share.value, share.interval[1]];
        assert!((0..3).all(|at| (actual[at] - expected[at]).abs() < within), "{actual:?} is not {expected:?}");
    }

    #[test]
    fn counted_intervals_match_scipy() {
        assert_near(Share::counted(0, 3), [0.0, 0.0, 0.561497], 1e-6);
        assert_near(Share::counted(3, 3), [0.438503, 1.0, 1.0], 1e-6);
        assert_near(Share::counted(40, 100), [0.309401, 0.4, 0.497997], 1e-6);
    }

    #[test]
    fn where_all_is_labelled_the_model_plays_no_part() {
        let cases = sampled(0.1, 1.0, 30).chain(sampled(0.7, 0.0, 60)).chain(repeat_n(Case::Known(of(1.0)), 10));
        assert_near(Share::corrected(cases, false), [0.309401, 0.4, 0.497997], 1e-6);
    }

    /// The model says 30%, and misses one thread in ten. The variance is 0.24 / 100,000 + (1/1,000 - 1/100,000) * 0.09.
    #[test]
    fn a_large_sample_gives_the_normal_interval() {
        let sample = sampled(0.0, 1.0, 100).chain(sampled(0.0, 0.0, 600)).chain(sampled(1.0, 1.0, 300));
        let share = Share::corrected(sample.chain(repeat_n(Case::Guessed(of(0.3)), 99_000)), false);
        assert_near(share, [0.38125, 0.4, 0.41875], 1e-4);
    }

    #[test]
    fn a_sample_without_errors_does_not_prove_that_there_are_none() {
        let share = Share::corrected(sampled(0.0, 0.0, 100).chain(repeat_n(Case::Guessed(of(0.0)), 100_000)), false);
        assert_near(share, [0.0, 0.0, 0.037], 1e-3);
        let perhaps_all_wrong = repeat_n(Case::Guessed(of(1.0)), 1000).chain(repeat_n(Case::Guessed(of(0.0)), 99_000));
        assert_eq!(Share::corrected(sampled(0.0, 0.0, 100).chain(perhaps_all_wrong), false).interval[0], 0.0);
        assert_eq!(Share::corrected(sampled(0.5, 1.0, 1).chain([Case::Guessed(of(0.5))]), false).interval, [0.0, 1.0]);
    }
}
