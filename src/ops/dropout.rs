//! Dropout that is the same on every device: each row takes one of a fixed set of masks, picked by a hash. Nothing
//! is stored for the backward pass, and no generator has state that a checkpoint would have to hold.

use candle_core::{Device, Tensor};

use super::cpu::vectorised;
use super::cuda_limits;
use super::node::node;

const MASKS: usize = 256;

pub(crate) struct Dropout {
    /// `[MASKS, width]`, each 0 or `1 / (1 - rate)`.
    masks: Vec<f32>,
    width: usize,
}

impl Dropout {
    pub(crate) fn new(rate: f32, width: usize, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);

        // Every column is dropped equally often, so that its expected value stays as it is.
        let dropped = (rate * MASKS as f32).round() as usize;
        let mut masks = vec![MASKS as f32 / (MASKS - dropped) as f32; MASKS * width];
        let mut rows: Vec<usize> = (0..MASKS).collect();
        for column in 0..width {
            rng.shuffle(&mut rows);
            rows[..dropped].iter().for_each(|row| masks[row * width + column] = 0.0);
        }
        Self { masks, width }
    }

    /// Masks row `i` by `keys[i]` and `site`, the place in the network. It is its own backward pass.
    pub(crate) fn apply(&self, x: &mut [f32], keys: &[u32], site: usize) {
        vectorised(
            #[inline(always)]
            || {
                for (row, &key) in x.chunks_exact_mut(self.width).zip(keys) {
                    for (value, mask) in row.iter_mut().zip(&self.masks[pick(key, site) as usize * self.width..]) {
                        *value *= mask;
                    }
                }
            },
        );
    }

    pub(crate) fn masks_on(&self, device: &Device) -> candle_core::Result<Tensor> {
        Tensor::from_slice(&self.masks, (MASKS, self.width), device)
    }
}

#[inline(always)]
fn pick(key: u32, site: usize) -> u32 {
    let mixed = key.wrapping_add((site as u32).wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
    (mixed ^ (mixed >> 15)).wrapping_mul(0xc2b2_ae35) >> 24
}

pub(crate) fn portable(x: &Tensor, masks: &Tensor, keys: &[u32], site: usize) -> candle_core::Result<Tensor> {
    let picks: Vec<u32> = keys.iter().map(|&key| pick(key, site)).collect();
    let masks = cuda_limits::rows(masks, &picks)?;
    node([x], |[x]| Ok(((x * &masks)?, move |dy: &Tensor| Ok([(dy * &masks)?]))))
}

#[cfg(test)]
mod tests {
    use super::super::checks::{assert_close, for_each_case};

    #[test]
    fn tuned_matches_portable() {
        for_each_case(|case| {
            let dropout = super::Dropout::new(0.25, 40, case.rng.u64(..));
            let (x, keys) = (case.input(&[50, 40], 1.0), Vec::from_iter(1000..1050));
            let masks = dropout.masks_on(x.var.device()).unwrap();
            let (y, mut dx, gradients) = case.reference(super::portable(&x.var, &masks, &keys, 3).unwrap());
            let mut values = x.values.clone();
            dropout.apply(&mut values, &keys, 3);
            dropout.apply(&mut dx, &keys, 3);
            assert_close(&values, &y, 1e-6);
            assert_close(&dx, &x.gradient(&gradients), 1e-6);
            assert!((400..600).contains(&values.iter().filter(|value| **value == 0.0).count()));
        });
    }
}
