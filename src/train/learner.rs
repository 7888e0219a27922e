//! What the training loop asks of a device.

use super::recipe::Recipe;
use super::{portable_learner, tuned_learner};
use crate::Result;
use crate::model::layout::{Kind, Layout, Slot};
use crate::model::matrix::Matrix;
use crate::model::{Example, is_tuned};
use crate::ops::adam::Update;
use crate::ops::dropout::Dropout;

/// The weights and the optimiser's moments, in the order of the layout. The same on every device.
pub(crate) struct State {
    pub(super) weights: Vec<Matrix>,
    pub(super) first: Vec<Matrix>,
    pub(super) second: Vec<Matrix>,
}

impl State {
    pub(super) fn fresh(weights: Vec<Matrix>) -> Self {
        let zeros = || {
            weights
                .iter()
                .map(|like| Matrix::new(like.rows, like.columns, vec![0.0; like.rows * like.columns]))
                .collect()
        };
        Self { first: zeros(), second: zeros(), weights }
    }
}

pub(super) trait Learner {
    /// One update from one batch. Steps count from 1.
    fn step(&mut self, batch: &[Example], step: usize, rate: f32) -> Result<()>;

    /// The sum of the batches' losses since the last call; NaN if a gradient was not finite. On a GPU it waits for
    /// the device.
    fn take_loss(&mut self) -> Result<f32>;

    fn state(&mut self) -> Result<&State>;
}

pub(super) fn on(
    device: &candle_core::Device,
    layout: Layout,
    state: State,
    recipe: &Recipe,
) -> Result<Box<dyn Learner>> {
    let dropout = (recipe.dropout > 0.0).then(|| Dropout::new(recipe.dropout, layout.width, recipe.seed));
    Ok(if is_tuned(device)? {
        Box::new(tuned_learner::TunedLearner::new(layout, state, dropout, recipe))
    } else {
        Box::new(portable_learner::PortableLearner::new(layout, state, dropout, recipe, device)?)
    })
}

/// How `slot` is updated at a learning rate of `rate`.
pub(super) fn update_for(slot: &Slot, recipe: &Recipe, step: usize, rate: f32) -> Update {
    let is_fast = !slot.in_encoder || slot.kind == Kind::Words;
    let decays = matches!(slot.kind, Kind::Weight | Kind::HeadWeight);
    Update {
        rate: if is_fast { rate * recipe.fast_factor } else { rate },
        weight_decay: if decays { recipe.weight_decay } else { 0.0 },
        step,
    }
}

/// The rows of the word table that a batch uses, ascending. Only those are updated.
pub(super) fn words_in(batch: &[Example]) -> Vec<u32> {
    let posts = batch.iter().flat_map(|example| &example.input.posts);
    let mut words: Vec<u32> = posts.flat_map(|post| post.tokens.iter().copied()).collect();
    words.sort_unstable();
    words.dedup();
    words
}
