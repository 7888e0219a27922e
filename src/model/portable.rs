//! The network in plain candle operations. It runs on CUDA, and is the reference for the tuned form.

use candle_core::{DType, Device, Result, Tensor};

use super::layout::{Kind, Layout, Pair, Stack};
use super::matrix::Matrix;
use super::{Example, Output};
use crate::ops::cuda_limits::{matmul, rows};
use crate::ops::{attention, cross_entropy, dropout, gelu, linear, norm};
use crate::text::input::{Input, PostInput, TRAITS};

/// Added to the score of padding.
const MASKED: f32 = -1e9;
/// A group of like-length posts is not split below this many tokens: on a GPU, launches cost more than padding.
const GROUP_TOKENS: usize = 2048;

pub(crate) struct Portable {
    layout: Layout,
    /// The layers' weights are in the type of the products; all else is f32.
    weights: Vec<Tensor>,
    dropout: Option<Tensor>,
    device: Device,
}

/// Sequences padded to one length.
struct Padded {
    lengths: Vec<usize>,
    longest: usize,
    /// A dropout key for each row, padding included.
    keys: Vec<u32>,
}

impl Padded {
    fn new(keys: &[Vec<u32>]) -> Self {
        let lengths: Vec<usize> = keys.iter().map(Vec::len).collect();
        let longest = lengths.iter().copied().max().unwrap_or(0);
        Self { keys: pad(keys.iter().map(Vec::as_slice), longest), lengths, longest }
    }

    /// `[sequences, longest]`, from each sequence's length and whether a place lies within it.
    fn table(&self, device: &Device, value: impl Fn(usize, bool) -> f32) -> Result<Tensor> {
        let value = &value;
        let values =
            self.lengths.iter().flat_map(|&length| (0..self.longest).map(move |at| value(length, at < length)));
        Tensor::from_vec(values.collect(), (self.lengths.len(), self.longest), device)
    }

    fn mask(&self, device: &Device) -> Result<Tensor> {
        self.table(device, |_, within| if within { 0.0 } else { MASKED })
    }

    /// The mean of each sequence's rows.
    fn mean(&self, x: &Tensor) -> Result<Tensor> {
        let shares = self.table(x.device(), |length, within| if within { 1.0 / length as f32 } else { 0.0 })?;
        matmul(&shares.unsqueeze(1)?, &x.reshape((self.lengths.len(), self.longest, ()))?)?.squeeze(1)
    }
}

fn pad<'a, T: Copy + Default + 'a>(sequences: impl Iterator<Item = &'a [T]>, length: usize) -> Vec<T> {
    sequences.flat_map(|values| values.iter().copied().chain(std::iter::repeat(T::default())).take(length)).collect()
}

/// The results of the forward pass, each with a row for each thread.
struct Logits {
    heads: [Option<Tensor>; 3],
    fix: Option<Tensor>,
    questions: Tensor,
}

pub(crate) fn upload(matrix: &Matrix, device: &Device) -> Result<Tensor> {
    Tensor::from_slice(&matrix.to_floats(), (matrix.rows, matrix.columns), device)
}

impl Portable {
    /// Gradients flow back to the f32 `weights` where those are variables.
    pub(crate) fn new(layout: &Layout, weights: &[Tensor], products: DType, dropout: Option<Tensor>) -> Result<Self> {
        let typed = layout.slots.iter().zip(weights).map(|(slot, weight)| match slot.kind {
            Kind::Weight => weight.to_dtype(products),
            _ => Ok(weight.clone()),
        });
        Ok(Self {
            layout: layout.clone(),
            weights: typed.collect::<Result<_>>()?,
            dropout,
            device: weights[0].device().clone(),
        })
    }

    pub(crate) fn predict(&self, inputs: &[&Input]) -> Result<Vec<Output>> {
        let Logits { heads: [cause, status, _], fix, questions } = self.forward(inputs)?;
        let download = |rows: Option<Tensor>| rows.map_or(Ok(vec![Vec::new(); inputs.len()]), |rows| rows.to_vec2());
        let logits = download(cause)?.into_iter().zip(download(status)?).zip(download(fix)?);
        let outputs =
            logits.zip(questions.to_vec2()?).zip(inputs).map(|((((cause, status), mut fix), question), input)| {
                fix.truncate(input.posts.len());
                Output { logits: [cause, status, fix].into(), question }
            });
        Ok(outputs.collect())
    }

    pub(crate) fn loss(&self, examples: &[&Example]) -> Result<Tensor> {
        let Logits { heads, fix, .. } =
            self.forward(&examples.iter().map(|example| &example.input).collect::<Vec<_>>())?;
        let mut loss = Tensor::zeros((), DType::F32, &self.device)?;
        for (task, logits) in heads.into_iter().chain([fix]).enumerate() {
            let Some(logits) = logits else { continue };
            let targets = examples.iter().map(|example| example.targets.get(task).unwrap_or(&example.fix).as_slice());
            let targets = Tensor::from_vec(pad(targets, logits.dim(1)?), logits.shape(), &self.device)?;
            loss = (loss + cross_entropy::portable(&logits, &targets)?)?;
        }
        Ok(loss)
    }

    fn forward(&self, inputs: &[&Input]) -> Result<Logits> {
        let layout = &self.layout;
        let posts: Vec<&PostInput> = inputs.iter().flat_map(|input| &input.posts).collect();
        let (vectors, places) = self.encode(&posts)?;
        let mut rest = places.as_slice();
        let by_thread: Vec<&[u32]> = inputs.iter().filter_map(|input| rest.split_off(..input.posts.len())).collect();
        let keys: Vec<Vec<u32>> =
            inputs.iter().map(|input| input.posts.iter().map(|post| post.noise).collect()).collect();
        let threads = Padded::new(&keys);

        let traits: Vec<Vec<u32>> =
            inputs.iter().map(|input| input.posts.iter().flat_map(|post| post.traits).collect()).collect();
        let traits =
            rows(&self.weights[layout.traits], &pad(traits.iter().map(Vec::as_slice), threads.longest * TRAITS))?;
        let x = rows(&vectors, &pad(by_thread.iter().copied(), threads.longest))?;
        let x = self.stack(&layout.reader, &(x + traits.reshape(((), TRAITS, layout.width))?.sum(1)?)?, &threads)?;

        let firsts: Vec<u32> = (0..inputs.len()).map(|thread| (thread * threads.longest) as u32).collect();
        let summaries = Tensor::cat(&[rows(&x, &firsts)?, threads.mean(&x)?], 1)?.contiguous()?;
        let [cause, status, note] = layout.heads.map(|head| head.map(|head| self.linear(head, &summaries)).transpose());
        let fix =
            layout.fix.map(|head| self.linear(head, &x)?.reshape((inputs.len(), ()))? + threads.mask(&self.device)?);
        let questions = rows(&vectors, &by_thread.iter().map(|places| places[0]).collect::<Vec<_>>())?;
        Ok(Logits { heads: [cause?, status?, note?], fix: fix.transpose()?, questions })
    }

    /// The posts' vectors, and the row that each post's is in. Posts of like length are encoded together.
    fn encode(&self, posts: &[&PostInput]) -> Result<(Tensor, Vec<u32>)> {
        let mut order: Vec<usize> = (0..posts.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(posts[index].tokens.len()));
        let (mut vectors, mut rest) = (Vec::new(), order.as_slice());
        while let Some(&first) = rest.first() {
            let longest = posts[first].tokens.len();
            let alike = rest.partition_point(|&index| 2 * posts[index].tokens.len() > longest);
            let group;
            (group, rest) = rest.split_at(alike.max(GROUP_TOKENS / longest).min(rest.len()));
            vectors.push(self.encode_group(&group.iter().map(|&index| posts[index]).collect::<Vec<_>>())?);
        }
        let mut places = vec![0; posts.len()];
        order.into_iter().zip(0..).for_each(|(index, place)| places[index] = place);
        Ok((Tensor::cat(&vectors, 0)?, places))
    }

    fn encode_group(&self, posts: &[&PostInput]) -> Result<Tensor> {
        let layout = &self.layout;
        let keys =
            |post: &&PostInput| (0..post.tokens.len() as u32).map(|place| post.noise.wrapping_add(place)).collect();
        let padded = Padded::new(&posts.iter().map(keys).collect::<Vec<_>>());
        let words = rows(&self.weights[layout.words], &pad(posts.iter().map(|post| &post.tokens[..]), padded.longest))?;
        let positions = self.weights[layout.positions].narrow(0, 0, padded.longest)?;
        let roles = rows(&self.weights[layout.roles], &posts.iter().map(|post| post.role).collect::<Vec<_>>())?;
        let x = words
            .reshape((posts.len(), (), layout.width))?
            .broadcast_add(&positions)?
            .broadcast_add(&roles.unsqueeze(1)?)?;
        padded.mean(&self.stack(&layout.encoder, &x.reshape(((), layout.width))?, &padded)?)
    }

    /// `x` is `[sequences * longest, width]`.
    fn stack(&self, stack: &Stack, x: &Tensor, padded: &Padded) -> Result<Tensor> {
        let mask = padded.mask(&self.device)?.reshape((padded.lengths.len(), 1, 1, padded.longest))?;
        let norm = |pair: Pair, x: &Tensor| {
            norm::portable(x, &self.weights[pair.weight], &self.weights[pair.bias], self.layout.epsilon)
        };
        let drop = |site: Pair, x: Tensor| match &self.dropout {
            Some(masks) => dropout::portable(&x, masks, &padded.keys, site.weight),
            None => Ok(x),
        };
        let mut x = drop(stack.norm, norm(stack.norm, x)?)?;
        for layer in &stack.layers {
            let mixed = attention::portable(&self.linear(layer.qkv, &x)?, &mask, stack.shape.heads)?;
            x = norm(layer.attention_norm, &(x + drop(layer.mix, self.linear(layer.mix, &mixed)?)?)?)?;
            let inner = gelu::portable(&self.linear(layer.up, &x)?)?;
            x = norm(layer.output_norm, &(x + drop(layer.down, self.linear(layer.down, &inner)?)?)?)?;
        }
        Ok(x)
    }

    fn linear(&self, pair: Pair, x: &Tensor) -> Result<Tensor> {
        linear::portable(x, &self.weights[pair.weight], &self.weights[pair.bias])
    }
}

/// The type to multiply in.
pub(crate) fn product_type(device: &Device) -> DType {
    if crate::device::has_bf16(device) { DType::BF16 } else { DType::F32 }
}
