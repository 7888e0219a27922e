//! Training in plain candle, as on a GPU. Weights, moments and the loss stay on the device between checkpoints.

use candle_core::{DType, Device, Tensor};

use super::learner::{Learner, State, update_for, words_in};
use super::recipe::Recipe;
use crate::model::Example;
use crate::model::layout::{Id, Layout};
use crate::model::matrix::Matrix;
use crate::model::portable::{self, product_type};
use crate::ops::adam;
use crate::ops::dropout::Dropout;
use crate::{Error, Result, device, terminal};

pub(super) struct PortableLearner {
    layout: Layout,
    recipe: Recipe,
    bundles: Vec<Bundle>,
    /// For each slot, its bundle and its first element there.
    places: Vec<(usize, usize)>,
    dropout: Option<Tensor>,
    loss: Tensor,
    /// Threads in one forward and backward pass. Halved whenever memory runs out.
    micro_batch: usize,
    /// The host's copy, brought up to date on request.
    state: State,
}

/// Slots that are updated alike, end to end, so that the optimiser's launches do not grow with their number.
struct Bundle {
    slots: Vec<Id>,
    /// The f32 master weights and the two moments, as rows of the network's width. Zeros fill the last row.
    tensors: [Tensor; 3],
}

impl Bundle {
    fn upload(slots: Vec<Id>, state: &State, width: usize, device: &Device) -> Result<Self> {
        let [weights, first, second] = [&state.weights, &state.first, &state.second].map(|matrices: &Vec<Matrix>| {
            let mut values = Vec::new();
            slots.iter().for_each(|&id| values.extend_from_slice(&matrices[id].to_floats()));
            let rows = values.len().div_ceil(width);
            values.resize(rows * width, 0.0);
            Tensor::from_vec(values, (rows, width), device)
        });
        Ok(Self { tensors: [weights?, first?, second?], slots })
    }

    /// Its slots' part of `gradients`, laid out as its weights are.
    fn gather(&self, gradients: &[Tensor]) -> Result<Tensor> {
        let [like, ..] = &self.tensors;
        let mut parts = self.slots.iter().map(|&id| gradients[id].flatten_all()).collect::<Result<Vec<_>, _>>()?;
        let missing = like.elem_count() - parts.iter().map(Tensor::elem_count).sum::<usize>();
        if missing > 0 {
            parts.push(Tensor::zeros(missing, DType::F32, like.device())?);
        }
        Ok(Tensor::cat(&parts, 0)?.reshape(like.shape())?)
    }
}

impl PortableLearner {
    pub(super) fn new(
        layout: Layout,
        state: State,
        dropout: Option<Dropout>,
        recipe: &Recipe,
        device: &Device,
    ) -> Result<Self> {
        let rule = |id: Id| {
            let update = update_for(&layout.slots[id], recipe, 1, 1.0);
            (id != layout.words, update.rate.to_bits(), update.weight_decay.to_bits())
        };
        let mut ids = Vec::from_iter(0..layout.slots.len());
        ids.sort_by_key(|&id| rule(id));
        let (mut bundles, mut places) = (Vec::new(), vec![(0, 0); ids.len()]);
        for slots in ids.chunk_by(|&a, &b| rule(a) == rule(b)) {
            let mut first = 0;
            for &id in slots {
                places[id] = (bundles.len(), first);
                first += layout.slots[id].size();
            }
            bundles.push(Bundle::upload(slots.to_vec(), &state, layout.width, device)?);
        }
        Ok(Self {
            dropout: dropout.map(|dropout| dropout.masks_on(device)).transpose()?,
            loss: Tensor::zeros((), DType::F32, device)?,
            micro_batch: recipe.batch(),
            recipe: recipe.clone(),
            bundles,
            places,
            layout,
            state,
        })
    }

    /// The loss, followed by each bundle's gradient.
    fn gradients(&self, examples: &[&Example]) -> Result<Vec<Tensor>> {
        let weights = self.layout.slots.iter().zip(&self.places).map(|(slot, &(bundle, first))| {
            let values = self.bundles[bundle].tensors[0].flatten_all()?;
            values.narrow(0, first, slot.size())?.reshape((slot.rows, slot.columns))
        });
        let (weights, products) = (weights.collect::<Result<Vec<_>, _>>()?, product_type(self.loss.device()));
        let (loss, gradients) = portable::gradients(&self.layout, &weights, products, self.dropout.clone(), examples)?;
        [Ok(loss)].into_iter().chain(self.bundles.iter().map(|bundle| bundle.gather(&gradients))).collect()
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
                terminal::warn(format_args!("the GPU ran out of memory; going on with a micro-batch of {size}"));
            }
            Err(error) if device::is_out_of_memory(&error) => {
                return Err(Error::Device(format!(
                    "the GPU ran out of memory with one thread at a time; free some, or use --device cpu ({error})"
                )));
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
        for (Bundle { slots, tensors }, gradient) in self.bundles.iter_mut().zip(gradients) {
            let update = update_for(&self.layout.slots[slots[0]], &self.recipe, step, rate);
            let new = adam::portable(tensors.each_ref(), &gradient.broadcast_mul(&clip)?, update)?;
            let is_words = slots[0] == self.layout.words;
            for (old, new) in tensors.iter_mut().zip(new) {
                *old = if is_words { used.broadcast_as(new.shape())?.where_cond(&new, old)? } else { new };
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
        for (part, matrices) in [weights, first, second].into_iter().enumerate() {
            for bundle in &self.bundles {
                let values: Vec<f32> = bundle.tensors[part].flatten_all()?.to_vec1()?;
                for &id in &bundle.slots {
                    let (first, size) = (self.places[id].1, self.layout.slots[id].size());
                    matrices[id].floats_mut().copy_from_slice(&values[first..][..size]);
                }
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
    fn a_learner_made_from_the_state_goes_on_exactly() {
        let (mut unbroken, batch) = learner();
        unbroken.step(&batch[..3], 1, 1e-3).unwrap();
        let State { weights, first, second } = unbroken.state().unwrap();
        let state = State { weights: weights.clone(), first: first.clone(), second: second.clone() };
        let mut resumed = PortableLearner::new(sample().0, state, None, &Recipe::default(), &Device::Cpu).unwrap();
        let [expected, found] = [&mut unbroken, &mut resumed].map(|learner| {
            learner.step(&batch[1..3], 2, 1e-3).unwrap();
            Vec::from_iter(learner.state().unwrap().weights.iter().flat_map(Matrix::floats).copied())
        });
        assert!(found == expected);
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
