//! Training in plain candle, as on a GPU. Weights, moments and the loss stay on the device between checkpoints.

use candle_core::{DType, Device, Tensor, Var};

use super::learner::{Learner, State, update_for, words_in};
use super::recipe::Recipe;
use crate::model::Example;
use crate::model::layout::Layout;
use crate::model::portable::{Portable, product_type, upload};
use crate::ops::adam;
use crate::ops::dropout::Dropout;
use crate::{Error, Result, device, terminal};

pub(super) struct PortableLearner {
    layout: Layout,
    recipe: Recipe,
    /// For each slot, its f32 master weights and its two moments.
    slots: Vec<[Tensor; 3]>,
    dropout: Option<Tensor>,
    loss: Tensor,
    /// Threads in one forward and backward pass. Halved whenever memory runs out.
    micro_batch: usize,
    /// The host's copy, brought up to date on request.
    state: State,
}

impl PortableLearner {
    pub(super) fn new(
        layout: Layout,
        state: State,
        dropout: Option<Dropout>,
        recipe: &Recipe,
        device: &Device,
    ) -> Result<Self> {
        let slot = |id: usize| {
            Ok([
                upload(&state.weights[id], device)?,
                upload(&state.first[id], device)?,
                upload(&state.second[id], device)?,
            ])
        };
        Ok(Self {
            slots: (0..layout.slots.len()).map(slot).collect::<Result<_>>()?,
            dropout: dropout.map(|dropout| dropout.masks_on(device)).transpose()?,
            loss: Tensor::zeros((), DType::F32, device)?,
            micro_batch: recipe.batch(),
            recipe: recipe.clone(),
            layout,
            state,
        })
    }

    /// The loss, followed by each slot's gradient.
    fn gradients(&self, examples: &[&Example]) -> Result<Vec<Tensor>> {
        let variables = self.slots.iter().map(|[weights, ..]| Ok(Var::from_tensor(weights)?.into_inner()));
        let variables: Vec<Tensor> = variables.collect::<Result<_>>()?;
        let network = Portable::new(&self.layout, &variables, product_type(self.loss.device()), self.dropout.clone())?;
        let loss = network.loss(examples)?;
        let gradients = loss.backward()?;
        let gradient = |variable| gradients.get(variable).ok_or(Error::Training("a parameter got no gradient".into()));
        [Ok(&loss)].into_iter().chain(variables.iter().map(gradient)).map(|tensor| Ok(tensor?.detach())).collect()
    }
}

/// Sums `gradients` over micro-batches of like length, halving `size` until they fit in memory.
fn accumulate(
    batch: &[Example],
    size: &mut usize,
    gradients: impl Fn(&[&Example]) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let mut examples = Vec::from_iter(batch);
    examples.sort_by_cached_key(|example| example.input.tokens());
    loop {
        let add = |sum: Vec<Tensor>, part| -> Result<Vec<Tensor>> {
            let part = gradients(part)?;
            if sum.is_empty() { Ok(part) } else { sum.iter().zip(part).map(|(sum, part)| Ok((sum + part)?)).collect() }
        };
        match examples.chunks(*size).try_fold(Vec::new(), add) {
            Err(error) if device::is_out_of_memory(&error) && *size > 1 => {
                *size = size.div_ceil(2);
                terminal::warn(format_args!("the GPU ran out of memory; going on with {size} threads at a time"));
            }
            result => return result,
        }
    }
}

impl Learner for PortableLearner {
    fn step(&mut self, batch: &[Example], step: usize, rate: f32) -> Result<()> {
        let mut size = self.micro_batch;
        let mut gradients = accumulate(batch, &mut size, |examples| self.gradients(examples))?;
        self.micro_batch = size;
        let loss = gradients.remove(0);
        // By rows first: a GPU sums a whole tensor with a single block of threads.
        let squares = gradients.iter().map(|gradient| gradient.sqr()?.sum(1)).collect::<Result<Vec<_>, _>>()?;
        let length = Tensor::cat(&squares, 0)?.sum_all()?.sqrt()?;
        let clip = ((&length + 1e-6)?.recip()? * f64::from(self.recipe.clip))?.minimum(1.0)?;
        // Zero times a length that is not finite is NaN, which the loop then sees in the loss.
        self.loss = ((&self.loss + loss)? + (length * 0.0)?)?;

        let mut used = vec![0u8; self.layout.slots[self.layout.words].rows];
        words_in(batch).into_iter().for_each(|word| used[word as usize] = 1);
        let used = Tensor::from_slice(&used, (used.len(), 1), self.loss.device())?;
        for (id, (old, gradient)) in self.slots.iter_mut().zip(gradients).enumerate() {
            let update = update_for(&self.layout.slots[id], &self.recipe, step, rate);
            let new = adam::portable(old.each_ref(), &gradient.broadcast_mul(&clip)?, update)?;
            for (old, new) in old.iter_mut().zip(new) {
                *old =
                    if id == self.layout.words { used.broadcast_as(new.shape())?.where_cond(&new, old)? } else { new };
            }
        }
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f32> {
        let loss = self.loss.to_scalar()?;
        self.loss = self.loss.zeros_like()?;
        Ok(loss)
    }

    fn state(&mut self) -> Result<&State> {
        let State { weights, first, second } = &mut self.state;
        for (id, tensors) in self.slots.iter().enumerate() {
            for (matrix, tensor) in [&mut weights[id], &mut first[id], &mut second[id]].into_iter().zip(tensors) {
                matrix.floats_mut().copy_from_slice(&tensor.flatten_all()?.to_vec1()?);
            }
        }
        Ok(&self.state)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tuned_learner::TunedLearner;
    use super::*;
    use crate::model::tests::sample;
    use crate::ops::checks::{assert_close, flat};

    fn learner() -> (PortableLearner, Vec<Example>) {
        let (layout, weights, examples) = sample();
        (PortableLearner::new(layout, State::fresh(weights), None, &Recipe::default(), &Device::Cpu).unwrap(), examples)
    }

    #[test]
    fn running_out_of_memory_halves_the_micro_batch_and_gives_the_same_gradient() {
        let (learner, batch) = learner();
        let whole = accumulate(&batch, &mut 4, |examples| learner.gradients(examples)).unwrap();
        let mut size = 4;
        let halved = accumulate(&batch, &mut size, |examples| match examples.len() {
            1 => learner.gradients(examples),
            _ => Err(Error::Device("DriverError(CUDA_ERROR_OUT_OF_MEMORY)".into())),
        });
        assert_eq!(size, 1);
        whole.iter().zip(halved.unwrap()).for_each(|(whole, halved)| assert_close(&flat(&halved), &flat(whole), 1e-3));
    }

    #[test]
    fn both_learners_follow_the_same_losses() {
        let (mut portable, batch) = learner();
        let (layout, weights, _) = sample();
        let mut tuned = TunedLearner::new(layout, State::fresh(weights), None, &Recipe::default());
        let losses = |learner: &mut dyn Learner| {
            let loss = |step| learner.step(&batch[step % 2..3], step, 2e-4).and_then(|()| learner.take_loss()).unwrap();
            (1..=8).map(loss).collect::<Vec<f32>>()
        };
        let expected = losses(&mut portable);
        assert!(expected[7] < 0.9 * expected[1], "{expected:?}");
        assert_close(&losses(&mut tuned), &expected, 0.01);
        // The sample uses no word above 40.
        let untouched = |state: &State| state.weights[0].floats()[45 * 64..].to_vec();
        assert_eq!(untouched(portable.state().unwrap()), untouched(tuned.state().unwrap()));
    }
}
