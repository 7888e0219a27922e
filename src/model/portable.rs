//! The network in plain candle operations. It runs on CUDA, and is the reference for the tuned form.

use candle_core::{DType, Device, Result, Tensor, Var, bail};

use super::layout::{Kind, Layout, Pair, Stack};
use super::matrix::Matrix;
use super::padded::Padded;
use super::{Example, Output};
use crate::ops::cuda_limits::rows;
use crate::ops::{attention, cross_entropy, dropout, gelu, linear, norm};
use crate::text::input::{Input, PostInput, TRAITS};

pub(crate) struct Portable {
    layout: Layout,
    /// The layers' weights are in the type of the products; all else is f32.
    weights: Vec<Tensor>,
    dropout: Option<Tensor>,
    device: Device,
}

/// The results of the forward pass, each with a row for each thread.
struct Logits {
    heads: [Option<Tensor>; 3],
    fix: Option<Tensor>,
    /// `[threads, posts, acts]`.
    acts: Option<Tensor>,
}

pub(crate) fn upload(matrix: &Matrix, device: &Device) -> Result<Tensor> {
    Tensor::from_slice(&matrix.to_floats(), (matrix.rows, matrix.columns), device)
}

/// The loss and each slot's gradient, left on the device.
pub(crate) fn gradients(
    layout: &Layout,
    weights: &[Tensor],
    products: DType,
    dropout: Option<Tensor>,
    examples: &[&Example],
) -> Result<(Tensor, Vec<Tensor>)> {
    let variables = weights.iter().map(|weights| Ok(Var::from_tensor(weights)?.into_inner()));
    let variables: Vec<Tensor> = variables.collect::<Result<_>>()?;
    let loss = Portable::new(layout, &variables, products, dropout)?.loss(examples)?;
    let gradients = loss.backward()?;
    let gradients = layout.slots.iter().zip(&variables).map(|(slot, variable)| match gradients.get(variable) {
        Some(gradient) => Ok(gradient.detach()),
        None => bail!("{} got no gradient", slot.name),
    });
    Ok((loss.detach(), gradients.collect::<Result<_>>()?))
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
        let Logits { heads: [cause, status, _], fix, .. } = self.forward(inputs)?;
        let download = |rows: Option<Tensor>| rows.map_or(Ok(vec![Vec::new(); inputs.len()]), |rows| rows.to_vec2());
        let logits = download(cause)?.into_iter().zip(download(status)?).zip(download(fix)?);
        let outputs = logits.zip(inputs).map(|(((cause, status), mut fix), input)| {
            fix.truncate(input.posts.len());
            Output { cause, status, fix }
        });
        Ok(outputs.collect())
    }

    pub(crate) fn loss(&self, examples: &[&Example]) -> Result<Tensor> {
        let Logits { heads, fix, acts } =
            self.forward(&examples.iter().map(|example| &example.input).collect::<Vec<_>>())?;
        let mut loss = Tensor::zeros((), DType::F32, &self.device)?;
        for (task, logits) in heads.into_iter().chain([fix, acts]).enumerate() {
            let Some(logits) = logits else { continue };
            let columns = logits.elem_count() / examples.len();
            let mut targets = vec![0.0; logits.elem_count()];
            for (row, example) in targets.chunks_exact_mut(columns).zip(examples) {
                let [cause, status, note] = &example.targets;
                let own = [cause, status, note, &example.fix, &example.acts][task];
                row[..own.len()].copy_from_slice(own);
            }
            let targets = Tensor::from_vec(targets, logits.shape(), &self.device)?;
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
        let threads = Padded::in_one_group(&Vec::from_iter(inputs.iter().map(|input| input.posts.len())));
        let post = |thread: usize, place: usize| &inputs[thread].posts[place];
        let traits = threads.each_row(|thread, place| post(thread, place).traits);
        let traits = rows(&self.weights[layout.traits], traits.as_flattened())?.reshape(((), TRAITS, layout.width))?;
        let x = (rows(&vectors, &threads.each_row(|thread, place| by_thread[thread][place]))? + traits.sum(1)?)?;
        let (masks, keys) = (threads.masks(&self.device)?, threads.each_row(|thread, place| post(thread, place).noise));
        let x = self.stack(&layout.reader, &x, &masks, &keys)?;

        let firsts = Vec::from_iter((0..keys.len() as u32).step_by(keys.len() / inputs.len()));
        let summaries = Tensor::cat(&[rows(&x, &firsts)?, threads.mean(&x)?], 1)?.contiguous()?;
        let [cause, status, note] = layout.heads.map(|head| head.map(|head| self.linear(head, &summaries)).transpose());
        let fix = layout.fix.map(|head| self.linear(head, &x)?.reshape((inputs.len(), ()))? + masks[0].squeeze(1)?);
        let acts =
            layout.acts.map(|head| self.linear(head, &x)?.reshape((inputs.len(), keys.len() / inputs.len(), ())));
        Ok(Logits { heads: [cause?, status?, note?], fix: fix.transpose()?, acts: acts.transpose()? })
    }

    /// The posts' vectors, and the row that each post's is in. Posts of like length are padded together.
    fn encode(&self, posts: &[&PostInput]) -> Result<(Tensor, Vec<u32>)> {
        let layout = &self.layout;
        let mut order: Vec<usize> = (0..posts.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(posts[index].tokens.len()));
        let padded = Padded::by_length(&Vec::from_iter(order.iter().map(|&index| posts[index].tokens.len())));
        let each_token =
            |value: fn(&PostInput, usize) -> u32| padded.each_row(|at, place| value(posts[order[at]], place));
        let words = rows(&self.weights[layout.words], &each_token(|post, place| post.tokens[place]))?;
        let positions = rows(&self.weights[layout.positions], &each_token(|_, place| place as u32))?;
        let roles = rows(&self.weights[layout.roles], &each_token(|post, _| post.role))?;
        let keys = each_token(|post, place| post.noise.wrapping_add(place as u32));
        let x = self.stack(&layout.encoder, &(words + positions + roles)?, &padded.masks(&self.device)?, &keys)?;
        let mut places = vec![0; posts.len()];
        order.into_iter().zip(0..).for_each(|(index, place)| places[index] = place);
        Ok((padded.mean(&x)?, places))
    }

    /// `x` is `[rows, width]`, with a mask for each group of sequences and a dropout key for each row.
    fn stack(&self, stack: &Stack, x: &Tensor, masks: &[Tensor], keys: &[u32]) -> Result<Tensor> {
        let norm = |pair: Pair, x: &Tensor| {
            norm::portable(x, &self.weights[pair.weight], &self.weights[pair.bias], self.layout.epsilon)
        };
        let drop = |site: Pair, x: Tensor| match &self.dropout {
            Some(patterns) => dropout::portable(&x, patterns, keys, site.weight),
            None => Ok(x),
        };
        let mut x = drop(stack.norm, norm(stack.norm, x)?)?;
        for layer in &stack.layers {
            let mixed = attention::portable(&self.linear(layer.qkv, &x)?, masks, stack.shape.heads)?;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::tests::sample;
    use crate::ops::checks::{assert_close, flat};

    fn on_cpu(weights: &[Matrix]) -> Vec<Tensor> {
        weights.iter().map(|matrix| upload(matrix, &Device::Cpu).unwrap()).collect()
    }

    /// The backward passes are written by hand in both forms, so they need a witness that has none.
    #[test]
    fn gradients_are_the_slopes_of_the_loss() {
        let (layout, weights, examples) = sample();
        let (weights, examples) = (on_cpu(&weights), Vec::from_iter(&examples[1..3]));
        let (_, gradients) = gradients(&layout, &weights, DType::F32, None, &examples).unwrap();
        for (id, gradient) in gradients.iter().enumerate() {
            let slope = flat(gradient).iter().map(|value| value * value).sum::<f32>().sqrt();
            let [above, below] = [0.02, -0.02].map(|step| {
                let mut moved = weights.clone();
                moved[id] = (&weights[id] + gradient * (step / f64::from(slope.max(1e-9)))).unwrap();
                flat(&Portable::new(&layout, &moved, DType::F32, None).unwrap().loss(&examples).unwrap())[0]
            });
            let measured = (above - below) / 0.04;
            assert!((measured - slope).abs() < 0.01 * slope + 2e-4, "{}: {measured}, {slope}", layout.slots[id].name);
        }
    }

    #[test]
    fn bf16_products_give_nearly_the_same_gradients_in_f32() {
        let (layout, weights, examples) = sample();
        let [exact, rounded] = [DType::F32, DType::BF16].map(|products| {
            let found = gradients(&layout, &on_cpu(&weights), products, None, &Vec::from_iter(&examples));
            Vec::from_iter(found.unwrap().1.iter().map(flat))
        });
        assert!(exact != rounded);
        exact.iter().zip(&rounded).for_each(|(exact, rounded)| assert_close(rounded, exact, 0.06));
    }
}
