//! The model that a run starts from, reshaped for the run's labels.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::recipe::Recipe;
use super::tasks::{Fate, Plan};
use crate::model::Model;
use crate::model::config::{Architecture, Calibrations, Config, FORMAT, StackShape, Text};
use crate::nn::heads::TASK_NAMES;
use crate::nn::layout::Slot;
use crate::nn::matrix::Matrix;
use crate::option_names::INIT;
use crate::text::tokenizer::Tokenizer;
use crate::{Error, Result, text};

pub(super) struct Start {
    pub(super) tokenizer: Arc<Tokenizer>,
    /// By slot name. What is missing starts from random values.
    pub(super) weights: HashMap<String, Matrix>,
    pub(super) width: usize,
    pub(super) epsilon: f32,
    pub(super) encoder: StackShape,
    /// The whole of it, if this program trained it.
    pub(super) trained: Option<Model>,
}

impl Start {
    pub(super) fn into_model(mut self, recipe: &Recipe, Plan { labels, fates }: &Plan) -> Result<Model> {
        let old = self.trained.take();
        for (task, _) in TASK_NAMES.zip(*fates).into_iter().filter(|(_, fate)| !fate.keeps_head()) {
            self.weights.retain(|name, _| !name.starts_with(&format!("head.{task}.")));
        }
        let budget =
            recipe.budget.clone().or(old.as_ref().map(|old| old.config.text.budget.clone())).unwrap_or_default();
        let rows = |table: &str| self.weights.get(table).map(|matrix| matrix.rows);
        let new_reader =
            StackShape { layers: recipe.reader_layers, heads: self.encoder.heads, inner_width: 2 * self.width };
        let architecture = Architecture {
            vocabulary: rows("encoder.words").unwrap_or(self.tokenizer.size()),
            positions: rows("encoder.positions").unwrap_or(budget.positions()),
            width: self.width,
            epsilon: self.epsilon,
            encoder: self.encoder,
            reader: old.as_ref().map_or(new_reader, |old| old.config.architecture.reader),
        };
        let prior = old.as_ref().map(|old| old.config.calibration.clone()).unwrap_or_default();
        let is_same = |fate: Fate| fate.keeps_head() && !fate.is_new();
        let calibration = Calibrations {
            cause: if is_same(fates.cause) { prior.cause } else { Default::default() },
            status: if is_same(fates.status) { prior.status } else { Default::default() },
            lone_status: prior.lone_status.filter(|_| is_same(fates.status)),
            fix: if is_same(fates.fix) { prior.fix } else { Default::default() },
        };
        let config = Config {
            format: FORMAT,
            architecture,
            labels: labels.clone(),
            calibration,
            text: Text { version: text::VERSION, budget },
            tasks: Vec::new(),
            network: None,
            recipe: serde_json::Value::Null,
            files: BTreeMap::new(),
        };
        config.check().map_err(|problem| Error::Training(format!("{problem}; change the recipe or {INIT}")))?;
        let (slots, lexical) = (config.layout().slots, old.as_ref().map(|old| old.lexical.clone()).unwrap_or_default());
        Ok(Model {
            weights: slots.iter().map(|slot| filled(slot, self.weights.remove(&slot.name), recipe.seed)).collect(),
            lexical: lexical.zip(*fates).map(|(ngrams, fate)| ngrams.filter(|_| is_same(fate))),
            tasks: old.as_ref().map(|old| old.tasks.clone()).unwrap_or_default(),
            trained_on: old.map(|old| old.trained_on).unwrap_or_default(),
            last_run: None,
            tokenizer: self.tokenizer,
            config,
        })
    }
}

/// What `known` lacks of the slot starts afresh: all of it, or a head's outputs for added labels.
fn filled(slot: &Slot, known: Option<Matrix>, seed: u64) -> Matrix {
    match known {
        Some(known) if known.floats().len() >= slot.size() => known,
        known => {
            let (mut matrix, known) = (slot.initial(seed), known.as_ref().map_or(&[][..], Matrix::floats));
            matrix.floats_mut()[..known.len()].copy_from_slice(known);
            matrix
        }
    }
}
