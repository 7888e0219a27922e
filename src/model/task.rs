//! A task of the user's own: a linear model over the question's n-grams and the encoder's vector of it.
//!
//! It reads no reply, since a tracker's labels are wanted while an issue is new, and replies can give them away.

use safetensors::Dtype;
use serde::{Deserialize, Serialize};

use super::store::{read_ngrams, write_ngrams};
use super::tensor_file::{Reader, Writer};
use crate::lexical::Ngrams;
use crate::lexical::features::{self, Features};
use crate::nn::math::{argmax, normalise, softmax};
use crate::nn::matrix::Matrix;
use crate::{TaskVerdict, Thread};

/// The lengths of the question's vector and of the constant beside it. The n-grams' fields have theirs.
const VECTOR_WEIGHT: f32 = 0.5;
const CONSTANT: f32 = 0.4;

#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) config: TaskConfig,
    pub(crate) ngrams: Ngrams,
    /// `[1, width]`: the mean of the training questions' vectors.
    pub(crate) centre: Matrix,
    /// `[width + 1, labels]`, for [`meaning`].
    pub(crate) weights: Matrix,
    /// Content hashes of its training threads, ascending.
    pub(crate) trained_on: Vec<u64>,
}

/// A task's part of `config.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TaskConfig {
    pub name: String,
    pub labels: Vec<String>,
    /// The rarity of an n-gram that the task does not know.
    pub unknown_rarity: f32,
    pub calibration: TaskCalibration,
}

/// How many labels a thread has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Choice {
    One,
    OneOrMore,
    AnyNumber,
}

/// The probabilities are the softmax of `scale * scores + bias`, or its sigmoids where several labels may apply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TaskCalibration {
    pub choice: Choice,
    pub scale: f32,
    pub bias: Vec<f32>,
    /// The least probability of the whole answer that counts as `confident`. Without one, nothing is.
    pub threshold: Option<f32>,
}

impl TaskCalibration {
    pub(crate) fn shares(&self, scores: &[f32]) -> Vec<f32> {
        let logits = Vec::from_iter(scores.iter().zip(&self.bias).map(|(score, bias)| self.scale * score + bias));
        match self.choice {
            Choice::One => softmax(&logits),
            _ => logits.iter().map(|logit| 1.0 / (1.0 + (-logit).exp())).collect(),
        }
    }

    /// The labels that apply, ascending, and the probability that just those do.
    pub(crate) fn answer(&self, shares: &[f32]) -> (Vec<usize>, f32) {
        let best = argmax(shares);
        if self.choice == Choice::One {
            return (vec![best], shares[best]);
        }
        let applies = |label: &usize| shares[*label] >= 0.5 || self.choice == Choice::OneOrMore && *label == best;
        let agreeing = |label| if applies(&label) { shares[label] } else { 1.0 - shares[label] };
        ((0..shares.len()).filter(applies).collect(), (0..shares.len()).map(agreeing).product())
    }
}

/// What the weights multiply: the direction in which `question` lies from `centre`, and a constant.
pub(crate) fn meaning(question: &[f32], centre: &[f32]) -> Vec<f32> {
    let mut direction = Vec::from_iter(question.iter().zip(centre).map(|(value, centre)| value - centre));
    normalise(&mut direction);
    direction.iter().map(|value| VECTOR_WEIGHT * value).chain([CONSTANT]).collect()
}

impl TaskConfig {
    pub(crate) fn verdict(&self, scores: &[f32]) -> TaskVerdict {
        let Self { labels, calibration, .. } = self;
        let shares = calibration.shares(scores);
        let (chosen, confidence) = calibration.answer(&shares);
        let mut order = Vec::from_iter(0..labels.len());
        order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        TaskVerdict {
            labels: order.iter().filter(|label| chosen.contains(label)).map(|&label| labels[label].clone()).collect(),
            confident: calibration.threshold.is_some_and(|threshold| confidence >= threshold),
            scores: order.iter().map(|&label| (labels[label].clone(), super::rounded(shares[label]))).collect(),
        }
    }
}

impl Task {
    /// `question` is the encoder's vector.
    pub(crate) fn verdict(&self, thread: &Thread, question: &[f32]) -> TaskVerdict {
        self.config.verdict(&self.scores(&features::for_task(thread), question))
    }

    pub(crate) fn scores(&self, features: &Features, question: &[f32]) -> Vec<f32> {
        let mut scores = self.vector_scores(question);
        for (row, value) in self.ngrams.weigh(features, self.config.unknown_rarity) {
            self.ngrams.weights.add_row(row as usize, value, &mut scores);
        }
        scores
    }

    /// The part of the scores that depends on the network.
    pub(crate) fn vector_scores(&self, question: &[f32]) -> Vec<f32> {
        let mut scores = vec![0.0; self.weights.columns];
        for (row, value) in meaning(question, self.centre.floats()).into_iter().enumerate() {
            self.weights.add_row(row, value, &mut scores);
        }
        scores
    }

    pub(super) fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        let name = |part| tensor_name(&self.config, part);
        write_ngrams(writer, &name("lexical"), &self.ngrams);
        writer.matrix(&name("centre"), &self.centre);
        writer.matrix(&name("weights"), &self.weights);
        writer.values(&name("trained_on"), Dtype::U64, &[self.trained_on.len()], &self.trained_on);
    }

    pub(super) fn read(file: &Reader, config: &TaskConfig, width: usize) -> Result<Self, String> {
        let (name, labels) = (|part| tensor_name(config, part), config.labels.len());
        Ok(Self {
            config: config.clone(),
            ngrams: read_ngrams(file, &name("lexical"), labels)?,
            centre: file.matrix(&name("centre"), 1, width)?.widened(),
            weights: file.matrix(&name("weights"), width + 1, labels)?.widened(),
            trained_on: file.values(&name("trained_on"), Dtype::U64)?,
        })
    }
}

fn tensor_name(config: &TaskConfig, part: &str) -> String {
    format!("task/{}/{part}", config.name)
}
