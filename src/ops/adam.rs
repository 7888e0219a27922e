//! AdamW with its state in the open, so that a checkpoint can hold it.

use candle_core::Tensor;

use super::cpu::vectorised;

const FIRST_DECAY: f32 = 0.9;
const SECOND_DECAY: f32 = 0.99;
const EPSILON: f32 = 1e-8;

/// The settings of one update.
#[derive(Clone, Copy)]
pub(crate) struct Update {
    pub(crate) rate: f32,
    pub(crate) weight_decay: f32,
    /// Counted from 1.
    pub(crate) step: usize,
}

impl Update {
    /// Both moments start at zero, and are too small by these factors.
    fn corrections(&self) -> (f32, f32) {
        let correction = |decay: f32| 1.0 / (1.0 - decay.powi(self.step.min(1 << 20) as i32));
        (correction(FIRST_DECAY), correction(SECOND_DECAY))
    }
}

/// One pass: scales the gradient by `clip`, updates the weights and both moments, and clears the gradient.
pub(crate) fn update(
    weights: &mut [f32],
    [first, second]: [&mut [f32]; 2],
    gradient: &mut [f32],
    clip: f32,
    update: Update,
) {
    let (first_correction, second_correction) = update.corrections();
    let (kept, rate) = (1.0 - update.rate * update.weight_decay, update.rate * first_correction);
    vectorised(
        #[inline(always)]
        || {
            for (((weight, first), second), gradient) in weights.iter_mut().zip(first).zip(second).zip(gradient) {
                let clipped = std::mem::take(gradient) * clip;
                *first = FIRST_DECAY * *first + (1.0 - FIRST_DECAY) * clipped;
                *second = SECOND_DECAY * *second + (1.0 - SECOND_DECAY) * clipped * clipped;
                *weight = *weight * kept - rate * *first / ((*second * second_correction).sqrt() + EPSILON);
            }
        },
    );
}

/// The new weights and moments, from a gradient that is already clipped.
pub(crate) fn portable(
    [weights, first, second]: [&Tensor; 3],
    gradient: &Tensor,
    update: Update,
) -> candle_core::Result<[Tensor; 3]> {
    let (first_correction, second_correction) = update.corrections();
    let blend = |old: &Tensor, new: &Tensor, decay: f32| (old * f64::from(decay))? + (new * f64::from(1.0 - decay))?;
    let (first, second) = (blend(first, gradient, FIRST_DECAY)?, blend(second, &gradient.sqr()?, SECOND_DECAY)?);
    let spread = ((&second * f64::from(second_correction))?.sqrt()? + f64::from(EPSILON))?;
    let change = ((&first / spread)? * f64::from(update.rate * first_correction))?;
    Ok([((weights * f64::from(1.0 - update.rate * update.weight_decay))? - change)?, first, second])
}

#[cfg(test)]
mod tests {
    use super::super::checks::{assert_close, flat, for_each_case};

    #[test]
    fn tuned_matches_portable() {
        for_each_case(|case| {
            let count = case.rng.usize(1..200);
            let [mut weights, mut first, second, mut gradient] = [(); 4].map(|()| case.input(&[count], 1.0));
            let second = second.var.sqr().unwrap();
            let update = super::Update { rate: 0.01, weight_decay: 0.1, step: case.rng.usize(1..50) };
            let clipped = gradient.var.affine(0.5, 0.0).unwrap();
            let expected = super::portable([&weights.var, &first.var, &second], &clipped, update).unwrap();
            let mut second = flat(&second);
            super::update(&mut weights.values, [&mut first.values, &mut second], &mut gradient.values, 0.5, update);
            for (found, expected) in [weights.values, first.values, second].iter().zip(&expected) {
                assert_close(found, &flat(expected), 1e-5);
            }
            assert!(gradient.values.iter().all(|value| *value == 0.0));
        });
    }
}
