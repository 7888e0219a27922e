//! What the operations' property tests share: seeded inputs, candle's gradients, and comparing.

use candle_core::backprop::GradStore;
use candle_core::{Device, Tensor, Var};

pub(crate) struct Case {
    pub(crate) rng: fastrand::Rng,
}

/// The same values for the tuned and for the portable form.
pub(crate) struct Operand {
    pub(crate) values: Vec<f32>,
    pub(crate) var: Var,
}

/// Runs `check` on a few seeds, at every level of vector instructions.
pub(crate) fn for_each_case(check: impl Fn(&mut Case)) {
    super::cpu::at_each_level(|| (0..12).for_each(|seed| check(&mut Case { rng: fastrand::Rng::with_seed(seed) })));
}

impl Case {
    pub(crate) fn input(&mut self, shape: &[usize], range: f32) -> Operand {
        let values: Vec<f32> = (0..shape.iter().product()).map(|_| (self.rng.f32() * 2.0 - 1.0) * range).collect();
        Operand { var: Var::from_slice(&values, shape, &Device::Cpu).unwrap(), values }
    }

    /// The portable result, a random gradient for it, and the inputs' gradients that follow.
    pub(crate) fn reference(&mut self, result: Tensor) -> (Vec<f32>, Vec<f32>, GradStore) {
        let gradient = self.input(result.dims(), 1.0);
        let loss = (&result * gradient.var.as_tensor()).unwrap().sum_all().unwrap();
        (flat(&result), gradient.values, loss.backward().unwrap())
    }
}

impl Operand {
    pub(crate) fn gradient(&self, gradients: &GradStore) -> Vec<f32> {
        flat(gradients.get(&self.var).expect("no gradient reached this input"))
    }
}

pub(crate) fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

/// `tolerance` is relative to the largest expected value.
#[track_caller]
pub(crate) fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    let scale = expected.iter().fold(1e-3f32, |top, value| top.max(value.abs()));
    for (index, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= tolerance * scale, "at {index}: {a} against {b}, at level {:?}", super::cpu::level());
    }
}
