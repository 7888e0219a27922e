//! `y = x · weightᵀ + bias`, with the weights packed once for the precision in use.

use candle_core::{DType, Tensor};

use super::buffer::Buffer;
#[cfg(target_arch = "x86_64")]
use super::bytes;
use super::cpu::vectorised;
use super::cuda_limits::{column_sums, matmul};
use super::floats;
use super::math::{add_scaled, dequantise};
use super::node::node;
#[cfg(target_arch = "x86_64")]
use super::panels::{self, Finish, Int8Weights, padded_rows};
use super::precision::Precision;
#[cfg(target_arch = "x86_64")]
use super::shorts::{self, Shorts};

/// A weight matrix `[outputs, inputs]`, as it is stored.
#[derive(Clone, Copy)]
pub(crate) enum Weight<'a> {
    F32(&'a [f32]),
    /// With a scale for each row.
    Int8(&'a [i8], &'a [f32]),
}

pub(crate) struct Linear {
    inputs: usize,
    bias: Vec<f32>,
    /// Always available: `new` checks, and the `unsafe` calls below rest on that.
    precision: Precision,
    forward: Buffer,
    /// bf16: the weights packed for the input's gradient. int8 and int7: the rows' scales, then their sums.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    companion: Buffer,
    /// int16: the weights packed for the result, and for the input's gradient.
    #[cfg(target_arch = "x86_64")]
    shorts: [Shorts; 2],
}

/// A layer's input, in the form that the backward pass needs.
#[derive(Default)]
pub(crate) struct Kept {
    values: Buffer,
    #[cfg(target_arch = "x86_64")]
    shorts: Shorts,
}

#[derive(Default)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) struct Scratch {
    words: Buffer,
    ranges: Buffer,
    #[cfg(target_arch = "x86_64")]
    shorts: Shorts,
}

impl Linear {
    /// Holds no weights until `pack`.
    pub(crate) fn new(outputs: usize, inputs: usize, wanted: Precision) -> Self {
        let fills_panels = outputs.is_multiple_of(64) && inputs.is_multiple_of(64);
        let precision = if fills_panels { wanted.available() } else { Precision::F32 };
        Self {
            inputs,
            bias: vec![0.0; outputs],
            precision,
            forward: Buffer::default(),
            companion: Buffer::default(),
            #[cfg(target_arch = "x86_64")]
            shorts: Default::default(),
        }
    }

    pub(crate) fn pack(&mut self, weight: Weight, bias: &[f32]) {
        self.bias.copy_from_slice(bias);
        let (inputs, count) = (self.inputs, self.inputs * bias.len());
        match (self.precision, weight) {
            #[cfg(target_arch = "x86_64")]
            (Precision::Int8, Weight::Int8(bytes, scales)) => {
                // SAFETY: the precision is available.
                unsafe {
                    panels::pack_transposed(bytemuck::cast_slice(bytes), inputs / 4, self.forward.sized(count / 4))
                };
                let (kept_scales, sums) = self.companion.sized(2 * bias.len()).split_at_mut(bias.len());
                kept_scales.copy_from_slice(scales);
                vectorised(
                    #[inline(always)]
                    || {
                        for ((sum, row), scale) in sums.iter_mut().zip(bytes.chunks_exact(inputs)).zip(scales) {
                            *sum = row.iter().map(|&byte| i32::from(byte)).sum::<i32>() as f32 * scale;
                        }
                    },
                );
            }
            #[cfg(target_arch = "x86_64")]
            (Precision::Int8 | Precision::Int7, Weight::F32(values)) => {
                let mut bytes = vec![0; count];
                let rows = values.chunks_exact(inputs).zip(bytes.chunks_exact_mut(inputs));
                let scales: Vec<f32> = rows.map(|(row, bytes)| super::math::quantise(row, bytes)).collect();
                self.pack(Weight::Int8(&bytes, &scales), bias);
            }
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the precision is available.
            (Precision::Bf16, Weight::F32(values)) => unsafe {
                let words = self.companion.sized(count / 2);
                panels::round_rows(values, words);
                panels::pack_transposed(bytemuck::cast_slice(words), inputs / 2, self.forward.sized(count / 2));
                panels::round_columns(values, inputs, words);
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the precision is available.
            (Precision::Int7, Weight::Int8(rows, scales)) => unsafe {
                bytes::pack(rows, scales, self.forward.sized(count / 64), self.companion.sized(2 * bias.len()));
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the precision is available.
            (Precision::Int16, Weight::F32(values)) => unsafe {
                let [forward, backward] = &mut self.shorts;
                backward.round_rows(values, inputs);
                forward.turn(backward);
                backward.round_columns(values, inputs);
            },
            (_, Weight::F32(values)) => self.forward.sized(count).copy_from_slice(values),
            (_, Weight::Int8(bytes, scales)) => self.pack(Weight::F32(&dequantise(bytes, scales)), bias),
        }
    }

    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub(crate) fn forward(&self, x: &[f32], y: &mut [f32], kept: Option<&mut Kept>, scratch: &mut Scratch) {
        let (inputs, outputs, rows) = (self.inputs, self.bias.len(), x.len() / self.inputs);
        match self.precision {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the precision is available.
            Precision::Int8 | Precision::Int7 => unsafe {
                let (words, ranges) = (scratch.words.sized(padded_rows(rows) * inputs / 4), scratch.ranges.sized(rows));
                let (scales, sums) = self.companion.values().split_at(outputs);
                let weights = Int8Weights { panels: self.forward.values(), scales, sums };
                if self.precision == Precision::Int8 {
                    panels::quantise_rows(x, words, ranges);
                    panels::multiply_int8(y, words, ranges, weights, &self.bias);
                } else {
                    bytes::quantise_rows(x, words, ranges);
                    bytes::multiply(y, words, ranges, weights, &self.bias);
                }
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the precision is available.
            Precision::Bf16 => unsafe {
                let words = scratch.words.sized(padded_rows(rows) * inputs / 2);
                panels::round_rows(x, words);
                if let Some(kept) = kept {
                    panels::round_columns(x, inputs, kept.values.sized(padded_rows(rows).div_ceil(2) * inputs));
                }
                panels::multiply_bf16(y, words, self.forward.values(), inputs / 2, Finish::StoreWithBias(&self.bias));
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the precision is available.
            Precision::Int16 => unsafe {
                scratch.shorts.round_rows(x, inputs);
                if let Some(kept) = kept {
                    kept.shorts.round_columns(x, inputs);
                }
                shorts::multiply(y, &scratch.shorts, &self.shorts[0], Finish::StoreWithBias(&self.bias));
            },
            _ => {
                if let Some(kept) = kept {
                    kept.values.sized(x.len()).copy_from_slice(x);
                }
                y.chunks_exact_mut(outputs).for_each(|row| row.copy_from_slice(&self.bias));
                floats::multiply(y, (x, inputs, 1), (self.forward.values(), 1, inputs), [rows, inputs, outputs], true);
            }
        }
    }

    /// Adds to the parameters' gradients. The input's gradient is stored in `dx`, or added to it with `add`.
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub(crate) fn backward(
        &self,
        kept: &Kept,
        dy: &[f32],
        (dx, add): (&mut [f32], bool),
        (d_weight, d_bias): (&mut [f32], &mut [f32]),
        scratch: &mut Scratch,
    ) {
        let (inputs, outputs, rows) = (self.inputs, self.bias.len(), dy.len() / self.bias.len());
        vectorised(
            #[inline(always)]
            || {
                for row in dy.chunks_exact(outputs) {
                    add_scaled(d_bias, row, 1.0);
                }
            },
        );
        match self.precision {
            Precision::Int8 | Precision::Int7 => unreachable!("training never packs int8"),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the precision is available.
            Precision::Bf16 => unsafe {
                let words = scratch.words.sized(padded_rows(rows).div_ceil(2) * outputs);
                panels::round_columns(dy, outputs, words);
                panels::add_transposed_bf16(d_weight, words, kept.values.values(), padded_rows(rows).div_ceil(2));
                let words = scratch.words.sized(padded_rows(rows) * outputs / 2);
                panels::round_rows(dy, words);
                panels::multiply_bf16(dx, words, self.companion.values(), outputs / 2, Finish::adding(add));
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the precision is available.
            Precision::Int16 => unsafe {
                scratch.shorts.round_columns(dy, outputs);
                shorts::add_transposed(d_weight, &scratch.shorts, &kept.shorts);
                scratch.shorts.round_rows(dy, outputs);
                shorts::multiply(dx, &scratch.shorts, &self.shorts[1], Finish::adding(add));
            },
            _ => {
                floats::multiply(
                    d_weight,
                    (dy, 1, outputs),
                    (kept.values.values(), inputs, 1),
                    [outputs, rows, inputs],
                    true,
                );
                floats::multiply(
                    dx,
                    (dy, outputs, 1),
                    (self.forward.values(), inputs, 1),
                    [rows, outputs, inputs],
                    add,
                );
            }
        }
    }
}

/// `x` is `[rows, inputs]`. The product runs in the type of `weight`; the bias and the result are f32.
pub(crate) fn portable(x: &Tensor, weight: &Tensor, bias: &Tensor) -> candle_core::Result<Tensor> {
    node([x, weight, bias], |[x, weight, bias]| {
        let x = x.to_dtype(weight.dtype())?;
        let y = matmul(&x, &weight.t()?)?.to_dtype(DType::F32)?.broadcast_add(&bias)?;
        Ok((y, move |dy: &Tensor| {
            let rounded = dy.to_dtype(weight.dtype())?;
            Ok([matmul(&rounded, &weight)?.to_dtype(DType::F32)?, matmul(&rounded.t()?, &x)?, column_sums(dy)?])
        }))
    })
}

#[cfg(test)]
mod tests {
    use super::super::checks::{assert_close, for_each_case};
    use super::*;

    #[test]
    fn tuned_matches_portable() {
        for_each_case(|case| {
            let [inputs, outputs] = [(); 2].map(|()| [64, 128, 192, 19][case.rng.usize(..4)]);
            // Many rows, and many weights, are each taken in several blocks.
            let rows = [1, 2, 5, 13, 45, 1100][case.rng.usize(..6)];
            let [inputs, outputs] = if rows == 45 { [384, 1216] } else { [inputs, outputs] };
            let (x, weight) = (case.input(&[rows, inputs], 1.0), case.input(&[outputs, inputs], 1.0));
            let bias = case.input(&[1, outputs], 1.0);
            let (y, dy, gradients) = case.reference(portable(&x.var, &weight.var, &bias.var).unwrap());
            let bytes = if Precision::Int8.available() == Precision::Int7 { 3e-2 } else { 2e-2 };
            for (precision, tolerance) in [(Precision::F32, 1e-5), (Precision::Bf16, 1e-2), (Precision::Int8, bytes)] {
                let mut linear = Linear::new(outputs, inputs, precision);
                linear.pack(Weight::F32(&weight.values), &bias.values);
                let (mut result, mut kept, mut scratch) =
                    (vec![f32::NAN; y.len()], Kept::default(), Scratch::default());
                linear.forward(&x.values, &mut result, Some(&mut kept), &mut scratch);
                assert_close(&result, &y, tolerance);
                if precision == Precision::Int8 {
                    continue;
                }
                let (mut dx, mut d_weight) = (vec![f32::NAN; x.values.len()], vec![0.0; weight.values.len()]);
                let mut d_bias = vec![0.0; outputs];
                for add in [false, true] {
                    linear.backward(&kept, &dy, (&mut dx, add), (&mut d_weight, &mut d_bias), &mut scratch);
                }
                for (found, input) in [(&dx, &x), (&d_weight, &weight), (&d_bias, &bias)] {
                    let twice: Vec<f32> = input.gradient(&gradients).iter().map(|value| 2.0 * value).collect();
                    assert_close(found, &twice, tolerance);
                }
            }
        });
    }

    #[test]
    fn training_products_hold_at_any_scale_and_pass_nan_on() {
        for_each_case(|case| {
            let (inputs, outputs) = (1536, 64);
            let scale = 10f32.powi(case.rng.i32(-10..10));
            // Equal rows give the largest sum that there can be, and one spike the largest single value.
            let row = case.input(&[inputs], 1.0).values;
            let mut linear = Linear::new(outputs, inputs, Precision::Bf16);
            linear.pack(Weight::F32(&row.repeat(outputs)), &vec![0.0; outputs]);
            let mut x: Vec<f32> = row.iter().map(|value| value * scale).collect();
            x.resize(4 * inputs, 0.0);
            (x[inputs], x[3 * inputs + 7]) = (scale, f32::NAN);
            let mut y = vec![0.0; 4 * outputs];
            linear.forward(&x, &mut y, None, &mut Scratch::default());
            let found = |row: usize| [y[row * outputs] / scale, 1.0];
            assert_close(&found(0), &[super::super::math::dot(&row, &row), 1.0], 1e-2);
            assert_close(&found(1), &[row[0], 1.0], 1e-2);
            assert!(y[2 * outputs] == 0.0 && y[3 * outputs].is_nan());
        });
    }

    #[test]
    fn predicting_products_hold_with_the_largest_weights_and_inputs() {
        for_each_case(|case| {
            let weights: Vec<i8> = (0..64 * 64).map(|_| [i8::MIN, i8::MAX][case.rng.usize(..2)]).collect();
            let mut linear = Linear::new(64, 64, Precision::Int8);
            linear.pack(Weight::Int8(&weights, &[1.0; 64]), &[0.0; 64]);
            let (mut x, mut y) = ([1.0; 64], [0.0; 64]);
            x[0] = 0.0;
            linear.forward(&x, &mut y, None, &mut Scratch::default());
            let expected = weights.chunks(64).map(|row| row[1..].iter().copied().map(f32::from).sum());
            assert_close(&y, &Vec::from_iter(expected), 5e-2);
        });
    }
}
