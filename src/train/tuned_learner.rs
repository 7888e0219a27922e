//! Training on the CPU. Each core takes its share of a batch through the whole network, so cores meet once a step.

use std::ops::Range;

use rayon::prelude::*;

use super::learner::{Learner, State, update_for, words_in};
use super::recipe::Recipe;
use crate::Result;
use crate::model::Example;
use crate::model::layout::{Kind, Layout};
use crate::model::tuned::{Tuned, Workspace};
use crate::ops::adam;
use crate::ops::cpu::vectorised;
use crate::ops::dropout::Dropout;
use crate::ops::math::dot;
use crate::ops::precision::Precision;

/// Enough tokens at a time to pay for reading the weights and gradients, and few enough to stay near the cache.
const MICRO_BATCH_TOKENS: usize = 700;
/// Values that stay in the first-level cache between two passes over them.
const PIECE: usize = 2048;

pub(super) struct TunedLearner {
    network: Tuned,
    state: State,
    dropout: Option<Dropout>,
    recipe: Recipe,
    workers: Vec<Worker>,
    loss: f32,
}

struct Worker {
    /// All zero between steps.
    gradients: Vec<Vec<f32>>,
    space: Workspace,
}

impl TunedLearner {
    pub(super) fn new(layout: Layout, state: State, dropout: Option<Dropout>, recipe: &Recipe) -> Self {
        let worker = |_| Worker {
            gradients: layout.slots.iter().map(|slot| vec![0.0; slot.size()]).collect(),
            space: Workspace::default(),
        };
        let workers = (0..rayon::current_num_threads().min(recipe.batch())).map(worker).collect();
        let network = Tuned::new(layout, &state.weights, Precision::Bf16);
        Self { network, state, dropout, recipe: recipe.clone(), workers, loss: 0.0 }
    }

    /// Sums the workers' gradients into the first one's, and returns the sum's length.
    fn gather(&mut self, spans: &[Vec<Range<usize>>]) -> f32 {
        let mut by_slot: Vec<Vec<&mut [f32]>> = spans.iter().map(|_| Vec::new()).collect();
        for worker in &mut self.workers {
            by_slot.iter_mut().zip(&mut worker.gradients).for_each(|(all, own)| all.push(own));
        }
        let gather_slot = |(mut all, spans): (Vec<&mut [f32]>, &Vec<Range<usize>>)| {
            let (sum, mut squares) = (all.swap_remove(0), 0.0);
            vectorised(
                #[inline(always)]
                || {
                    for span in spans {
                        for start in span.clone().step_by(PIECE) {
                            let sum = &mut sum[start..span.end.min(start + PIECE)];
                            for other in &mut all {
                                for (sum, other) in sum.iter_mut().zip(&mut other[start..]) {
                                    *sum += std::mem::take(other);
                                }
                            }
                            squares += dot(sum, sum);
                        }
                    }
                },
            );
            squares
        };
        // Summed in a fixed order, so that a run can be repeated exactly.
        let squares: Vec<f32> = by_slot.into_par_iter().zip(spans).with_max_len(1).map(gather_slot).collect();
        squares.iter().sum::<f32>().sqrt()
    }
}

/// Deals the longest thread to the lightest share, until none is left.
fn share_out<'a>(examples: impl IntoIterator<Item = &'a Example>, count: usize) -> Vec<(usize, Vec<&'a Example>)> {
    let mut examples = Vec::from_iter(examples);
    examples.sort_by_cached_key(|example| std::cmp::Reverse(example.input.tokens()));
    let mut shares = vec![(0, Vec::new()); count];
    for example in examples {
        if let Some((tokens, share)) = shares.iter_mut().min_by_key(|(tokens, _)| *tokens) {
            *tokens += example.input.tokens();
            share.push(example);
        }
    }
    shares
}

impl Learner for TunedLearner {
    fn step(&mut self, batch: &[Example], step: usize, rate: f32) -> Result<()> {
        let (network, parameters) = (&self.network, (&self.state.weights[..], self.dropout.as_ref()));
        let shares = share_out(batch, self.workers.len());
        let learn = |(worker, (tokens, share)): (&mut Worker, (usize, Vec<&Example>))| {
            let parts = tokens.div_ceil(MICRO_BATCH_TOKENS).min(share.len());
            let parts = share_out(share, parts).into_iter();
            parts.map(|(_, part)| network.learn(parameters, &part, &mut worker.gradients, &mut worker.space)).sum()
        };
        let losses: Vec<f32> = self.workers.par_iter_mut().zip(shares).with_max_len(1).map(learn).collect();

        let (words, width) = (words_in(batch), network.layout.width);
        let spans = network.layout.slots.iter().map(|slot| match slot.kind {
            Kind::Words => words.iter().map(|&word| word as usize * width..(word as usize + 1) * width).collect(),
            _ => std::iter::once(0..slot.size()).collect(),
        });
        let spans: Vec<Vec<Range<usize>>> = spans.collect();
        let length = self.gather(&spans);
        self.loss += if length.is_finite() { losses.iter().sum() } else { f32::NAN };
        let (clip, recipe) = ((self.recipe.clip / (length + 1e-6)).min(1.0), &self.recipe);

        let State { weights, first, second } = &mut self.state;
        let slots = (&self.network.layout.slots, &spans, &mut *weights, first, second, &mut self.workers[0].gradients);
        slots.into_par_iter().with_max_len(1).for_each(|(slot, spans, weights, first, second, gradient)| {
            let update = update_for(slot, recipe, step, rate);
            for span in spans {
                let [weights, first, second] =
                    [&mut *weights, first, second].map(|all| &mut all.floats_mut()[span.clone()]);
                adam::update(weights, [first, second], &mut gradient[span.clone()], clip, update);
            }
        });
        self.network.pack(weights);
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f32> {
        Ok(std::mem::take(&mut self.loss))
    }

    fn state(&mut self) -> Result<&State> {
        Ok(&self.state)
    }
}
