//! Multi-head self-attention within each of several sequences.
//!
//! The tuned form takes 32 queries at a time and lays their scores out with a key per row, so that the softmax runs
//! down columns and never sums across a vector. The backward pass computes the scores again rather than keep them.

use std::ops::Range;

use candle_core::{D, Tensor};

use super::buffer::Buffer;
use super::cpu::vectorised;
use super::cuda_limits::matmul;
use super::math::{exp, larger};
use super::node::node;
use super::strips::{Left, Strip, WIDTH, multiply};

/// Rows of queries, keys and values side by side, `[rows, 3 * width]`, with no padding between sequences.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    pub(crate) qkv: &'a [f32],
    pub(crate) sequences: &'a [Range<usize>],
    pub(crate) width: usize,
    pub(crate) heads: usize,
}

#[derive(Default)]
pub(crate) struct Scratch {
    /// Queries, keys, values and the result's gradient.
    operands: [Buffer; 4],
    results: [Buffer; 3],
    scores: [Buffer; 2],
}

/// One head's columns within one sequence. Copied out, it is `[part][row]` strips, a part for each 32 columns.
struct Head {
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Head {
    fn parts(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.columns.clone().step_by(WIDTH).map(|start| start..self.columns.end.min(start + WIDTH))
    }

    fn strips<'b>(&self, buffer: &'b mut Buffer) -> &'b mut [Strip] {
        buffer.sized(self.columns.len().div_ceil(WIDTH) * self.rows.len())
    }

    #[inline(always)]
    fn gather<'b>(&self, matrix: &[f32], stride: usize, buffer: &'b mut Buffer) -> &'b [Strip] {
        let strips = self.strips(buffer);
        for (part, strips) in self.parts().zip(strips.chunks_exact_mut(self.rows.len())) {
            for (row, strip) in self.rows.clone().zip(strips) {
                let source = &matrix[row * stride..][part.clone()];
                match source.try_into() {
                    Ok(whole) => *strip = whole,
                    Err(_) => *strip = std::array::from_fn(|i| source.get(i).copied().unwrap_or(0.0)),
                }
            }
        }
        strips
    }

    #[inline(always)]
    fn scatter(&self, strips: &[Strip], matrix: &mut [f32], stride: usize) {
        for (part, strips) in self.parts().zip(strips.chunks_exact(self.rows.len())) {
            for (row, strip) in self.rows.clone().zip(strips) {
                let target = &mut matrix[row * stride..][part.clone()];
                match <&mut Strip>::try_from(&mut *target) {
                    Ok(whole) => *whole = *strip,
                    Err(_) => target.copy_from_slice(&strip[..part.len()]),
                }
            }
        }
    }

    fn blocks(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        (0..self.rows.len()).step_by(WIDTH).map(|start| start..self.rows.len().min(start + WIDTH))
    }

    fn scale(&self) -> f32 {
        (self.columns.len() as f32).powf(-0.5)
    }
}

impl Packed<'_> {
    fn each_head(&self) -> impl Iterator<Item = Head> + '_ {
        let size = self.width / self.heads;
        self.sequences.iter().flat_map(move |rows| {
            (0..self.heads).map(move |head| Head { rows: rows.clone(), columns: head * size..(head + 1) * size })
        })
    }
}

/// `result[row][i]` is the dot product of `all`'s `row` with the `i`th of `some`'s rows in `block`.
#[inline(always)]
fn dot_products(result: &mut [Strip], all: &[Strip], some: &[Strip], block: &Range<usize>) {
    #[repr(align(64))]
    struct Turned([Strip; WIDTH]);
    let length = result.len();
    for (part, (all, some)) in all.chunks_exact(length).zip(some.chunks_exact(length)).enumerate() {
        let mut turned = Turned([[0.0; WIDTH]; WIDTH]);
        super::strips::transpose(&some[block.clone()], &mut turned.0);
        multiply(result, Left::rows(all), &turned.0, part > 0);
    }
}

/// Replaces scores by their exponentials, and returns what each column must be multiplied by to sum to 1.
#[inline(always)]
fn exponentiate(scores: &mut [Strip], scale: f32) -> Strip {
    let (mut top, mut total) = ([f32::MIN; WIDTH], [0.0; WIDTH]);
    for strip in &*scores {
        for i in 0..WIDTH {
            top[i] = larger(top[i], strip[i]);
        }
    }
    for strip in scores {
        for i in 0..WIDTH {
            strip[i] = exp((strip[i] - top[i]) * scale);
            total[i] += strip[i];
        }
    }
    total.map(|total| 1.0 / total)
}

/// `result` is `[rows, width]`.
pub(crate) fn forward(input: Packed, result: &mut [f32], scratch: &mut Scratch) {
    let width = input.width;
    vectorised(
        #[inline(always)]
        || {
            for head in input.each_head() {
                let length = head.rows.len();
                let [queries, keys, values, _] = &mut scratch.operands;
                let queries = head.gather(input.qkv, 3 * width, queries);
                let keys = head.gather(&input.qkv[width..], 3 * width, keys);
                let values = head.gather(&input.qkv[2 * width..], 3 * width, values);
                let (mixed, scores) = (head.strips(&mut scratch.results[0]), scratch.scores[0].sized(length));
                for block in head.blocks() {
                    dot_products(scores, keys, queries, &block);
                    let shares = exponentiate(scores, head.scale());
                    for (mixed, values) in mixed.chunks_exact_mut(length).zip(values.chunks_exact(length)) {
                        multiply(&mut mixed[block.clone()], Left::columns(scores), values, false);
                        for (strip, share) in mixed[block.clone()].iter_mut().zip(shares) {
                            for value in strip {
                                *value *= share;
                            }
                        }
                    }
                }
                head.scatter(mixed, result, width);
            }
        },
    );
}

/// Fills `d_qkv` from the result's `gradient`.
pub(crate) fn backward(input: Packed, gradient: &[f32], d_qkv: &mut [f32], scratch: &mut Scratch) {
    let width = input.width;
    vectorised(
        #[inline(always)]
        || {
            for head in input.each_head() {
                let length = head.rows.len();
                let [queries, keys, values, d_mixed] = &mut scratch.operands;
                let queries = head.gather(input.qkv, 3 * width, queries);
                let keys = head.gather(&input.qkv[width..], 3 * width, keys);
                let values = head.gather(&input.qkv[2 * width..], 3 * width, values);
                let d_mixed = head.gather(gradient, width, d_mixed);
                let [d_queries, d_keys, d_values] = scratch.results.each_mut().map(|buffer| head.strips(buffer));
                let [scores, d_scores] = scratch.scores.each_mut().map(|buffer| buffer.sized(length));
                for block in head.blocks() {
                    dot_products(scores, keys, queries, &block);
                    dot_products(d_scores, values, d_mixed, &block);
                    softmax_backward(scores, d_scores, head.scale());
                    for start in (0..keys.len()).step_by(length) {
                        let (all, some) = (start..start + length, start + block.start..start + block.end);
                        let add = block.start > 0;
                        multiply(&mut d_values[all.clone()], Left::rows(scores), &d_mixed[some.clone()], add);
                        multiply(&mut d_keys[all.clone()], Left::rows(d_scores), &queries[some.clone()], add);
                        multiply(&mut d_queries[some], Left::columns(d_scores), &keys[all], false);
                    }
                }
                head.scatter(d_queries, d_qkv, 3 * width);
                head.scatter(d_keys, &mut d_qkv[width..], 3 * width);
                head.scatter(d_values, &mut d_qkv[2 * width..], 3 * width);
            }
        },
    );
}

/// Turns `scores` into probabilities, and the probabilities' `gradient` into that of the scores.
#[inline(always)]
fn softmax_backward(scores: &mut [Strip], gradient: &mut [Strip], scale: f32) {
    let (shares, mut expected) = (exponentiate(scores, scale), [0.0; WIDTH]);
    for (strip, gradient) in scores.iter_mut().zip(&*gradient) {
        for i in 0..WIDTH {
            strip[i] *= shares[i];
            expected[i] += strip[i] * gradient[i];
        }
    }
    for (strip, gradient) in scores.iter().zip(gradient) {
        for i in 0..WIDTH {
            gradient[i] = strip[i] * (gradient[i] - expected[i]) * scale;
        }
    }
}

/// `qkv` is `[rows, 3 * width]`: groups of sequences, each padded to one length. A group's mask is
/// `[sequences, 1, length]`: 0, or very negative on padding.
pub(crate) fn portable(qkv: &Tensor, masks: &[Tensor], heads: usize) -> candle_core::Result<Tensor> {
    let width = qkv.dim(1)? / 3;
    let (size, scale) = (width / heads, ((width / heads) as f64).powf(-0.5));
    node([qkv], |[qkv]| {
        let (mut results, mut kept, mut first) = (Vec::new(), Vec::new(), 0);
        for mask in masks {
            let (sequences, _, length) = mask.dims3()?;
            let (rows, by_head) = (sequences * length, (sequences * heads, length, size));
            let split = qkv.narrow(0, first, rows)?.reshape((sequences, length, 3, heads, size))?;
            let split = split.permute((2, 0, 3, 1, 4))?.contiguous()?;
            let part = |index| split.get(index)?.reshape(by_head);
            let (q, k, v) = ((part(0)? * scale)?, part(1)?, part(2)?);
            let scores = matmul(&q, &k.t()?)?.reshape((sequences, (), length))?.broadcast_add(mask)?;
            let weights = candle_nn::ops::softmax_last_dim(&scores)?.reshape(((), length, length))?;
            let mixed = matmul(&weights, &v)?;
            results.push(mixed.reshape((sequences, heads, length, size))?.transpose(1, 2)?.reshape((rows, width))?);
            kept.push((first, sequences, length, [q, k, v, weights, mixed]));
            first += rows;
        }
        Ok((Tensor::cat(&results, 0)?, move |dy: &Tensor| {
            let mut parts = Vec::new();
            for &(first, sequences, length, [ref q, ref k, ref v, ref weights, ref mixed]) in &kept {
                let dy = dy.narrow(0, first, sequences * length)?.reshape((sequences, length, heads, size))?;
                let dy = dy.transpose(1, 2)?.reshape(mixed.shape())?;
                let expected = (&dy * mixed)?.sum_keepdim(D::Minus1)?;
                let d_scores = (matmul(&dy, &v.t()?)?.broadcast_sub(&expected)? * weights)?;
                let split = [(matmul(&d_scores, k)? * scale)?, matmul(&d_scores.t()?, q)?, matmul(&weights.t()?, &dy)?];
                let split = Tensor::cat(&split, 0)?.reshape((3, sequences, heads, length, size))?;
                parts.push(split.permute((1, 3, 0, 2, 4))?.reshape(((), 3 * width))?);
            }
            Ok([Tensor::cat(&parts, 0)?])
        }))
    })
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Tensor};

    use super::super::checks::{assert_close, for_each_case};

    #[test]
    fn tuned_matches_portable() {
        for_each_case(|case| {
            let heads = case.rng.usize(1..4);
            let width = heads * [8, 26, 32, 64, 40][case.rng.usize(..5)];
            let (split, rows) = (case.rng.usize(1..40), case.rng.usize(40..110));
            let (qkv, sequences) = (case.input(&[rows, 3 * width], 1.5), [0..split, split..rows]);
            let mask = |rows: usize| Tensor::zeros((1, 1, rows), DType::F32, qkv.var.device()).unwrap();
            let masks = [mask(split), mask(rows - split)];
            let (y, dy, gradients) = case.reference(super::portable(&qkv.var, &masks, heads).unwrap());
            let input = super::Packed { qkv: &qkv.values, sequences: &sequences, width, heads };
            let (mut result, mut d_qkv) = (vec![f32::NAN; y.len()], vec![f32::NAN; qkv.values.len()]);
            let mut scratch = super::Scratch::default();
            super::forward(input, &mut result, &mut scratch);
            super::backward(input, &dy, &mut d_qkv, &mut scratch);
            assert_close(&result, &y, 1e-5);
            assert_close(&d_qkv, &qkv.gradient(&gradients), 1e-4);
        });
    }
}
