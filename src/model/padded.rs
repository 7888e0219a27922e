//! Sequences as the rows of one matrix, for the portable network. Only attention and the mean see the groups, so the
//! other operations take one launch for the whole batch.

use candle_core::{Device, Result, Tensor};

use crate::ops::cuda_limits::matmul;

/// Added to the score of padding.
const MASKED: f32 = -1e9;
/// A group of like-length posts is not split below this many tokens: on a GPU, launches cost more than padding.
const GROUP_TOKENS: usize = 2048;

/// Groups of sequences, one after the other, each padded to its longest.
pub(super) struct Padded {
    groups: Vec<Group>,
}

struct Group {
    lengths: Vec<usize>,
    longest: usize,
}

impl Group {
    fn new(lengths: &[usize]) -> Self {
        Self { lengths: lengths.to_vec(), longest: lengths.iter().copied().max().unwrap_or(0) }
    }

    /// `[sequences, 1, longest]`, from each sequence's length and whether a place lies within it.
    fn table(&self, device: &Device, value: impl Fn(usize, bool) -> f32) -> Result<Tensor> {
        let value = &value;
        let values =
            self.lengths.iter().flat_map(|&length| (0..self.longest).map(move |at| value(length, at < length)));
        Tensor::from_vec(values.collect(), (self.lengths.len(), 1, self.longest), device)
    }
}

impl Padded {
    pub(super) fn in_one_group(lengths: &[usize]) -> Self {
        Self { groups: vec![Group::new(lengths)] }
    }

    /// `lengths` must descend.
    pub(super) fn by_length(mut lengths: &[usize]) -> Self {
        let mut groups = Vec::new();
        while let Some(&longest) = lengths.first() {
            let alike = lengths.partition_point(|&length| 2 * length > longest);
            let group;
            (group, lengths) = lengths.split_at(alike.max(GROUP_TOKENS / longest).min(lengths.len()));
            groups.push(Group::new(group));
        }
        Self { groups }
    }

    /// For each row, `value(sequence, place)`, or the default on padding.
    pub(super) fn each_row<T: Default>(&self, value: impl Fn(usize, usize) -> T) -> Vec<T> {
        let sizes = self.groups.iter().flat_map(|group| group.lengths.iter().map(|&length| (length, group.longest)));
        let mut values = Vec::new();
        for (sequence, (length, longest)) in sizes.enumerate() {
            values.extend((0..longest).map(|at| if at < length { value(sequence, at) } else { T::default() }));
        }
        values
    }

    /// For each group, `[sequences, 1, longest]` to add to scores.
    pub(super) fn masks(&self, device: &Device) -> Result<Vec<Tensor>> {
        self.groups.iter().map(|group| group.table(device, |_, within| if within { 0.0 } else { MASKED })).collect()
    }

    /// The mean of each sequence's rows.
    pub(super) fn mean(&self, x: &Tensor) -> Result<Tensor> {
        let (mut means, mut first) = (Vec::new(), 0);
        for group in &self.groups {
            let shares = group.table(x.device(), |length, within| if within { 1.0 / length as f32 } else { 0.0 })?;
            let rows = x.narrow(0, first, shares.elem_count())?.reshape((group.lengths.len(), group.longest, ()))?;
            means.push(matmul(&shares, &rows)?);
            first += shares.elem_count();
        }
        Tensor::cat(&means, 0)?.squeeze(1)
    }
}
