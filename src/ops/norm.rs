//! Layer normalisation, fused with the residual sum before it.

use candle_core::{D, Tensor};

use super::buffer::Buffer;
use super::cpu::vectorised;
use super::cuda_limits::column_sums;
use super::math::{dot, sum_of};
use super::node::node;

/// What the backward pass needs.
#[derive(Default)]
pub(crate) struct Kept {
    standardised: Buffer,
    inverse_deviations: Buffer,
}

/// `x = norm(x + branch)`, row by row.
pub(crate) fn forward(
    x: &mut [f32],
    branch: Option<&[f32]>,
    (gain, bias): (&[f32], &[f32]),
    epsilon: f32,
    kept: Option<&mut Kept>,
) {
    let width = gain.len();
    let mut kept: Option<(&mut [f32], &mut [f32])> =
        kept.map(|kept| (kept.standardised.sized(x.len()), kept.inverse_deviations.sized(x.len() / width)));
    vectorised(
        #[inline(always)]
        || {
            for (index, row) in x.chunks_exact_mut(width).enumerate() {
                if let Some(branch) = branch {
                    for (value, added) in row.iter_mut().zip(&branch[index * width..]) {
                        *value += added;
                    }
                }
                let mean = sum_of(row, row, |value, _| value) / width as f32;
                let variance = sum_of(row, row, |value, _| (value - mean) * (value - mean)) / width as f32;
                let inverse = 1.0 / (variance + epsilon).sqrt();
                if let Some((standardised, inverses)) = &mut kept {
                    inverses[index] = inverse;
                    for (kept, value) in standardised[index * width..].iter_mut().zip(&*row) {
                        *kept = (value - mean) * inverse;
                    }
                }
                for ((value, gain), bias) in row.iter_mut().zip(gain).zip(bias) {
                    *value = (*value - mean) * inverse * gain + bias;
                }
            }
        },
    );
}

/// Turns the result's gradient into that of `x`, which is also that of `branch`, and adds to the parameters' gradients.
pub(crate) fn backward(gradient: &mut [f32], gain: &[f32], kept: &Kept, (d_gain, d_bias): (&mut [f32], &mut [f32])) {
    let width = gain.len();
    let rows = kept.standardised.values::<f32>().chunks_exact(width).zip(kept.inverse_deviations.values::<f32>());
    vectorised(
        #[inline(always)]
        || {
            for (row, (standardised, inverse)) in gradient.chunks_exact_mut(width).zip(rows) {
                let parameters = d_gain.iter_mut().zip(d_bias.iter_mut()).zip(gain);
                for ((value, standard), ((d_gain, d_bias), gain)) in row.iter_mut().zip(standardised).zip(parameters) {
                    *d_gain += *value * standard;
                    *d_bias += *value;
                    *value *= gain;
                }
                let mean = sum_of(row, row, |value, _| value) / width as f32;
                let along = dot(row, standardised) / width as f32;
                for (value, standard) in row.iter_mut().zip(standardised) {
                    *value = (*value - mean - standard * along) * inverse;
                }
            }
        },
    );
}

/// candle's fused layer norm, with the backward pass that it lacks.
pub(crate) fn portable(x: &Tensor, gain: &Tensor, bias: &Tensor, epsilon: f32) -> candle_core::Result<Tensor> {
    node([x, gain, bias], |[x, gain, bias]| {
        let y = candle_nn::ops::layer_norm(&x, &gain.squeeze(0)?, &bias.squeeze(0)?, epsilon)?;
        Ok((y, move |dy: &Tensor| {
            let mean = |x: &Tensor| x.mean_keepdim(D::Minus1);
            let centred = x.broadcast_sub(&mean(&x)?)?;
            let deviation = (mean(&centred.sqr()?)? + f64::from(epsilon))?.sqrt()?;
            let (normal, d_normal) = (centred.broadcast_div(&deviation)?, dy.broadcast_mul(&gain)?);
            let along = normal.broadcast_mul(&mean(&(&d_normal * &normal)?)?)?;
            let dx = (d_normal.broadcast_sub(&mean(&d_normal)?)? - along)?.broadcast_div(&deviation)?;
            Ok([dx, column_sums(&(dy * normal)?)?, column_sums(dy)?])
        }))
    })
}

#[cfg(test)]
mod tests {
    use super::super::checks::{assert_close, for_each_case};

    #[test]
    fn tuned_matches_portable() {
        for_each_case(|case| {
            let (rows, width) = (case.rng.usize(1..9), case.rng.usize(4..100));
            let [x, branch] = [(); 2].map(|()| case.input(&[rows, width], 3.0));
            let [gain, bias] = [(); 2].map(|()| case.input(&[1, width], 1.0));
            let sum = x.var.add(&branch.var).unwrap();
            let (y, mut dx, gradients) = case.reference(super::portable(&sum, &gain.var, &bias.var, 1e-5).unwrap());
            let (mut values, mut kept) = (x.values.clone(), super::Kept::default());
            super::forward(&mut values, Some(&branch.values), (&gain.values, &bias.values), 1e-5, Some(&mut kept));
            let (mut d_gain, mut d_bias) = (vec![0.0; width], vec![0.0; width]);
            super::backward(&mut dx, &gain.values, &kept, (&mut d_gain, &mut d_bias));
            assert_close(&values, &y, 1e-5);
            for (found, input) in [(&dx, &x), (&dx, &branch), (&d_gain, &gain), (&d_bias, &bias)] {
                assert_close(found, &input.gradient(&gradients), 1e-4);
            }
        });
    }
}
