//! What the model does with a batch from the queue.

use std::sync::Arc;

use super::queue::Queue;
use crate::predict::Archives;
use crate::{Classifier, Prediction, Result, Thread};

/// While the GPU runs one batch, the next is being prepared.
const GPU_WORKERS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ask {
    /// As `predict` prints it.
    Prediction { explain: bool },
    /// Every label's score for one task, best first: probabilities, or else logits.
    Scores { raw: bool },
}

#[derive(Default)]
pub(super) struct Answer {
    pub prediction: Prediction,
    pub scores: Vec<(String, f32)>,
}

pub(crate) struct Predictor {
    pub classifier: Arc<Classifier>,
    pub archives: Archives,
    /// What `/info` calls the model.
    pub name: String,
}

impl Predictor {
    pub(super) fn start(self: &Arc<Self>, room: usize) -> Queue<Ask, Answer> {
        let (batch_size, predictor) = (self.classifier.batch_size(), Arc::clone(self));
        let workers = if batch_size == 1 { rayon::current_num_threads() } else { GPU_WORKERS };
        Queue::start(room, workers, batch_size, move |ask, threads| predictor.answer(ask, threads))
    }

    /// The labels of [`Ask::Scores`]: the causes, or the statuses of a model that has no causes.
    pub(super) fn scored_labels(&self) -> &[String] {
        let labels = self.classifier.labels();
        if labels.cause.is_empty() { &labels.status } else { &labels.cause }
    }

    fn answer(&self, ask: Ask, threads: &[Thread]) -> Result<Vec<Answer>> {
        match ask {
            Ask::Prediction { explain } => {
                let predictions = self.archives.predict(&self.classifier, threads, explain)?;
                Ok(predictions.into_iter().map(|prediction| Answer { prediction, ..Answer::default() }).collect())
            }
            Ask::Scores { raw } => {
                let all = self.classifier.score_all(threads)?;
                Ok(all.iter().map(|scores| Answer { scores: self.ranked(scores, raw), ..Answer::default() }).collect())
            }
        }
    }

    fn ranked(&self, scores: &crate::classifier::Scores, raw: bool) -> Vec<(String, f32)> {
        let calibration = &self.classifier.model().config.calibration;
        let logits = match self.classifier.labels().cause.is_empty() {
            false => calibration.cause.blend(&scores.network.cause, &scores.lexical.cause),
            true => calibration.status_of(scores.posts.len()).blend(&scores.network.status, &scores.lexical.status),
        };
        let values = if raw { logits } else { crate::nn::math::softmax(&logits) };
        let mut ranked: Vec<_> = self.scored_labels().iter().cloned().zip(values).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }
}
