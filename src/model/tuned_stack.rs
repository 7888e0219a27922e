//! Transformer layers on the tuned operations, forwards and backwards, over sequences packed without padding.

use std::ops::Range;

use super::layout::{Layer, Pair, Stack};
use super::matrix::Matrix;
use crate::ops::buffer::Buffer;
use crate::ops::dropout::Dropout;
use crate::ops::linear::{self, Linear};
use crate::ops::{attention, gelu, norm};

/// The network's parameters, as the operations take them.
#[derive(Clone, Copy)]
pub(super) struct Parameters<'a> {
    pub(super) weights: &'a [Matrix],
    /// By the id of their weight.
    pub(super) linears: &'a [Option<Linear>],
    pub(super) width: usize,
    pub(super) epsilon: f32,
    pub(super) dropout: Option<&'a Dropout>,
}

/// The rows that a stack works on, and what its backward pass needs.
#[derive(Default)]
pub(super) struct Rows {
    pub(super) sequences: Vec<Range<usize>>,
    /// A dropout key for each row.
    pub(super) keys: Vec<u32>,
    norm: norm::Kept,
    layers: Vec<Kept>,
}

#[derive(Default)]
struct Kept {
    /// The inputs of the four linear maps.
    inputs: [linear::Kept; 4],
    qkv: Buffer,
    slopes: Buffer,
    norms: [norm::Kept; 2],
}

#[derive(Default)]
pub(super) struct Scratch {
    wide: Buffer,
    branch: Buffer,
    mixed: Buffer,
    pub(super) linear: linear::Scratch,
    attention: attention::Scratch,
}

impl Rows {
    pub(super) fn clear(&mut self) {
        self.sequences.clear();
        self.keys.clear();
    }

    pub(super) fn push_sequence(&mut self, keys: impl Iterator<Item = u32>) {
        let start = self.keys.len();
        self.keys.extend(keys);
        self.sequences.push(start..self.keys.len());
    }
}

pub(super) fn gradients_of(gradients: &mut [Vec<f32>], pair: Pair) -> (&mut [f32], &mut [f32]) {
    let (before, after) = gradients.split_at_mut(pair.bias);
    (&mut before[pair.weight], &mut after[0])
}

impl Parameters<'_> {
    pub(super) fn linear(&self, pair: Pair) -> &Linear {
        self.linears[pair.weight].as_ref().expect("every weight is packed")
    }

    fn norm(&self, pair: Pair, x: &mut [f32], branch: Option<&[f32]>, kept: Option<&mut norm::Kept>) {
        norm::forward(
            x,
            branch,
            (self.weights[pair.weight].floats(), self.weights[pair.bias].floats()),
            self.epsilon,
            kept,
        );
    }

    fn norm_backward(&self, pair: Pair, dx: &mut [f32], kept: &norm::Kept, gradients: &mut [Vec<f32>]) {
        norm::backward(dx, self.weights[pair.weight].floats(), kept, gradients_of(gradients, pair));
    }

    fn drop(&self, x: &mut [f32], keys: &[u32], site: Pair) {
        if let Some(dropout) = self.dropout {
            dropout.apply(x, keys, site.weight);
        }
    }

    /// Transforms `x`, `[rows, width]`, in place. With `keep`, `backward` may follow.
    pub(super) fn forward(&self, stack: &Stack, x: &mut [f32], rows: &mut Rows, keep: bool, scratch: &mut Scratch) {
        self.norm(stack.norm, x, None, keep.then_some(&mut rows.norm));
        self.drop(x, &rows.keys, stack.norm);
        rows.layers.resize_with(stack.layers.len(), Kept::default);
        let (count, width) = (rows.keys.len(), self.width);
        for (layer, kept) in stack.layers.iter().zip(&mut rows.layers) {
            let [to_qkv, to_mix, to_up, to_down] = kept.inputs.each_mut().map(|input| keep.then_some(input));
            let [attention_norm, output_norm] = kept.norms.each_mut().map(|norm| keep.then_some(norm));
            let (mixed, branch) = (scratch.mixed.sized(x.len()), scratch.branch.sized(x.len()));

            let qkv = if keep { &mut kept.qkv } else { &mut scratch.wide }.sized(3 * x.len());
            self.linear(layer.qkv).forward(x, qkv, to_qkv, &mut scratch.linear);
            let packed = attention::Packed { qkv, sequences: &rows.sequences, width, heads: stack.shape.heads };
            attention::forward(packed, mixed, &mut scratch.attention);
            self.linear(layer.mix).forward(mixed, branch, to_mix, &mut scratch.linear);
            self.drop(branch, &rows.keys, layer.mix);
            self.norm(layer.attention_norm, x, Some(branch), attention_norm);

            let inner = scratch.wide.sized(count * stack.shape.inner_width);
            self.linear(layer.up).forward(x, inner, to_up, &mut scratch.linear);
            let slopes = keep.then(|| kept.slopes.sized(inner.len()));
            gelu::forward(inner, slopes);
            self.linear(layer.down).forward(inner, branch, to_down, &mut scratch.linear);
            self.drop(branch, &rows.keys, layer.down);
            self.norm(layer.output_norm, x, Some(branch), output_norm);
        }
    }

    /// Turns the result's gradient into the input's, and adds to the parameters' `gradients`.
    pub(super) fn backward(
        &self,
        stack: &Stack,
        dx: &mut [f32],
        rows: &Rows,
        gradients: &mut [Vec<f32>],
        scratch: &mut Scratch,
    ) {
        for (layer, kept) in stack.layers.iter().zip(&rows.layers).rev() {
            let Layer { qkv, mix, attention_norm, up, down, output_norm } = *layer;
            let [to_qkv, to_mix, to_up, to_down] = &kept.inputs;
            let (d_mixed, d_branch) = (scratch.mixed.sized(dx.len()), scratch.branch.sized(dx.len()));
            let mut through = |pair: Pair, input, dy: &[f32], dx: (&mut [f32], bool), gradients: &mut [Vec<f32>]| {
                self.linear(pair).backward(input, dy, dx, gradients_of(gradients, pair), &mut scratch.linear);
            };

            self.norm_backward(output_norm, dx, &kept.norms[1], gradients);
            d_branch.copy_from_slice(dx);
            self.drop(d_branch, &rows.keys, down);
            let d_inner = scratch.wide.sized(rows.keys.len() * stack.shape.inner_width);
            through(down, to_down, d_branch, (d_inner, false), gradients);
            gelu::backward(d_inner, kept.slopes.values());
            through(up, to_up, d_inner, (dx, true), gradients);

            self.norm_backward(attention_norm, dx, &kept.norms[0], gradients);
            d_branch.copy_from_slice(dx);
            self.drop(d_branch, &rows.keys, mix);
            through(mix, to_mix, d_branch, (d_mixed, false), gradients);
            let (sequences, heads) = (&rows.sequences, stack.shape.heads);
            let packed = attention::Packed { qkv: kept.qkv.values(), sequences, width: self.width, heads };
            let d_qkv = scratch.wide.sized(3 * dx.len());
            attention::backward(packed, d_mixed, d_qkv, &mut scratch.attention);
            through(qkv, to_qkv, d_qkv, (dx, true), gradients);
        }
        self.drop(dx, &rows.keys, stack.norm);
        self.norm_backward(stack.norm, dx, &rows.norm, gradients);
    }
}
