//! `config.json`: all that a model is, apart from its weights and its tokenizer.

use serde::{Deserialize, Serialize};

use super::task::TaskConfig;
use crate::label_set;
use crate::log::Cut;
use crate::nn::heads::Heads;
use crate::nn::layout::Layout;
pub(crate) use crate::nn::layout::{Architecture, StackShape};
use crate::text::prepare::Budget;

/// The version of model folders that this program writes, and the newest that it reads.
pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Config {
    pub format: u32,
    pub architecture: Architecture,
    pub labels: LabelSets,
    pub calibration: Calibrations,
    pub text: Text,
    /// The user's own. They are written from the model's tasks, and read into those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<TaskConfig>,
    /// Where tasks were added to a stored network, the hash that its weights had without them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    /// How it was trained, for the record.
    pub recipe: serde_json::Value,
    /// Hashes of the other two files, by name, which show a damaged or mixed-up folder.
    #[serde(default)]
    pub files: std::collections::BTreeMap<String, String>,
}

/// A task that the model lacks has no labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LabelSets {
    pub cause: Vec<String>,
    pub status: Vec<String>,
    pub fix: bool,
}

impl LabelSets {
    /// If so, it is known what text the model is for.
    pub(crate) fn has_builtin_causes(&self) -> bool {
        !self.cause.is_empty() && self.cause.iter().all(|name| label_set::find(name).is_some())
    }

    pub(crate) fn cut(&self) -> Cut {
        if self.has_builtin_causes() { Cut::AllButError } else { Cut::Noise }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Text {
    pub version: u32,
    pub budget: Budget,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Calibrations {
    pub cause: Calibration,
    pub status: Calibration,
    /// For a question without replies, whose status is far easier to tell. Without it, `status` serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lone_status: Option<Calibration>,
    pub fix: Calibration,
}

impl Calibrations {
    /// For a thread of so many posts.
    pub(crate) fn status_of(&self, posts: usize) -> &Calibration {
        self.lone_status.as_ref().filter(|_| posts < 2).unwrap_or(&self.status)
    }
}

/// A task's probabilities are the softmax of `network * logits + lexical * scores + bias`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calibration {
    pub network: f32,
    pub lexical: f32,
    /// For each label, or empty.
    pub bias: Vec<f32>,
    /// The least probability that counts as `confident`.
    pub threshold: f32,
}

impl Default for Calibration {
    fn default() -> Self {
        Self { network: 0.7, lexical: 1.5, bias: Vec::new(), threshold: 0.95 }
    }
}

impl Calibration {
    pub(crate) fn blend(&self, logits: &[f32], lexical: &[f32]) -> Vec<f32> {
        let or_zero = |values: &[f32], index: usize| values.get(index).copied().unwrap_or(0.0);
        let blend = |i| self.network * logits[i] + self.lexical * or_zero(lexical, i) + or_zero(&self.bias, i);
        (0..logits.len()).map(blend).collect()
    }
}

/// The sizes of the heads that exist only in training.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TrainingHeads {
    pub note_words: usize,
    pub acts: usize,
}

impl Config {
    pub(crate) fn layout(&self) -> Layout {
        self.layout_with(TrainingHeads::default())
    }

    pub(crate) fn layout_with(&self, TrainingHeads { note_words: note, acts }: TrainingHeads) -> Layout {
        let LabelSets { cause, status, fix } = &self.labels;
        Layout::new(
            &self.architecture,
            Heads { fix: (*fix).into(), cause: cause.len(), status: status.len(), note, acts },
        )
    }

    /// Says what is impossible about a configuration that came from a file.
    pub(crate) fn check(&self) -> Result<(), String> {
        let Architecture { vocabulary, positions, width, epsilon, encoder, reader } = self.architecture;
        let fits = |stack: StackShape| {
            stack.layers <= 64
                && stack.heads > 0
                && width % stack.heads == 0
                && (1..=1 << 16).contains(&stack.inner_width)
        };
        if !(1..=1 << 14).contains(&width)
            || !(1..=1 << 22).contains(&vocabulary)
            || !fits(encoder)
            || !fits(reader)
            || epsilon <= 0.0
        {
            return Err("the network's sizes do not fit together (the width must be a multiple of the heads)".into());
        }
        if self.tasks.iter().any(|task| task.labels.is_empty() || task.calibration.bias.len() != task.labels.len()) {
            return Err("a task needs labels, and a bias for each".into());
        }
        let budget = &self.text.budget;
        if budget.positions() > positions || positions > 1 << 14 {
            return Err(format!(
                "the token budget needs {} positions, and the encoder has {positions}",
                budget.positions()
            ));
        }
        if [budget.replies_base, budget.replies_each, budget.most_replies].iter().any(|&size| size > 1 << 14) {
            return Err("the token budget is too large".into());
        }
        Ok(())
    }
}
