//! A moving average of the weights. It is less swayed by the last few batches, and by wrong labels, than they are.

use rayon::prelude::*;

use crate::model::matrix::Matrix;

/// Steps between two samples, each of which makes a GPU wait.
const SAMPLE_EVERY: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Averaging {
    /// How many samples it mostly rests on.
    samples: f32,
}

impl Averaging {
    pub(super) fn over(steps: f32) -> Option<Self> {
        let samples = steps / SAMPLE_EVERY as f32;
        (samples > 1.0).then_some(Self { samples })
    }

    /// The share that the weights after `step` get, if they are sampled. The first samples count alike.
    pub(super) fn share_at(self, step: usize) -> Option<f32> {
        step.is_multiple_of(SAMPLE_EVERY).then(|| 1.0 / self.samples.min((step / SAMPLE_EVERY) as f32))
    }
}

/// Moves `average`, which starts empty, by `share` of the way to `weights`.
pub(super) fn add(average: &mut Vec<Matrix>, weights: &[Matrix], share: f32) {
    if average.is_empty() {
        return average.extend_from_slice(weights);
    }
    average.par_iter_mut().zip(weights).for_each(|(average, weights)| {
        average
            .floats_mut()
            .iter_mut()
            .zip(weights.floats())
            .for_each(|(mean, value)| *mean += share * (value - *mean));
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_starts_as_a_plain_mean_and_then_forgets() {
        let (averaging, mut average) = (Averaging::over(2.0 * SAMPLE_EVERY as f32).unwrap(), Vec::new());
        let after_each_sample = (1..=3 * SAMPLE_EVERY).filter_map(|step| {
            let weight = Matrix::new(1, 1, vec![(step / SAMPLE_EVERY) as f32]);
            add(&mut average, &[weight], averaging.share_at(step)?);
            Some(average[0].at(0, 0))
        });
        assert_eq!(Vec::from_iter(after_each_sample), [1.0, 1.5, 2.25]);
    }
}
