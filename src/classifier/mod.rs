//! A model that is ready to predict.

mod engine;
mod engines;
mod stream;
mod verdicts;

use std::borrow::Cow;
use std::path::Path;

use rayon::prelude::*;

use self::engine::Engine;
use self::engines::Engines;
pub(crate) use self::verdicts::excerpt;
use crate::lexical::{Ngrams, features};
use crate::model::config::{Calibrations, LabelSets};
use crate::model::{Model, Tasks};
use crate::nn::heads::Output;
use crate::text::input::Input;
use crate::text::prepare::{Prepared, prepare};
use crate::{Device, Prediction, Result, Thread, log};

/// Names the root cause, the status and the fix post of threads. Load it once; it can be shared between threads.
pub struct Classifier {
    model: Model,
    engines: Engines,
}

/// A thread's scores before calibration.
#[derive(Clone)]
pub(crate) struct Scores {
    pub(crate) network: Tasks<Vec<f32>>,
    pub(crate) lexical: Tasks<Vec<f32>>,
    /// The encoder's vector of the title and the question.
    pub(crate) question: Vec<f32>,
    /// Its vector of the last post.
    pub(crate) last_post: Vec<f32>,
    /// The posts that the fix scores stand for.
    pub(crate) posts: Vec<usize>,
    pub(crate) kind: log::Kind,
}

impl Classifier {
    /// The model that is built into the library, on [`Device::Auto`].
    pub fn builtin() -> Result<Self> {
        Self::open(None, Device::Auto)
    }

    /// The model in a folder that `threadcause train` wrote, on [`Device::Auto`].
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open(Some(folder.as_ref()), Device::Auto)
    }

    /// The model in `folder`, or the built-in one, on the given device.
    pub fn open(folder: Option<&Path>, device: Device) -> Result<Self> {
        let mut classifier = Self::new(folder.map_or_else(Model::builtin, Model::load)?, &device.open()?)?;
        if device == Device::Auto {
            classifier.engines.allow_gpu();
        }
        Ok(classifier)
    }

    pub(crate) fn new(model: Model, device: &candle_core::Device) -> Result<Self> {
        Ok(Self { engines: Engines::only(Engine::new(&model, device)?), model })
    }

    /// The model's verdicts alone.
    pub(crate) fn label_all(&self, threads: &[Thread]) -> Result<Vec<Prediction>> {
        let scores = self.score_all(threads)?;
        Ok(threads.par_iter().zip(scores).map(|(thread, scores)| self.prediction(thread, scores)).collect())
    }

    pub(crate) fn score_all(&self, threads: &[Thread]) -> Result<Vec<Scores>> {
        let cut = self.labels().cut();
        self.score_prepared(&threads.par_iter().map(|thread| log::prepared(thread, cut)).collect::<Vec<_>>())
    }

    /// The encoder's vector of each thread's title and question.
    pub(crate) fn question_vectors(&self, threads: &[Thread]) -> Result<Vec<Vec<f32>>> {
        let questions = Vec::from_iter(threads.iter().map(Thread::question_alone));
        Ok(self.score_all(&questions)?.into_iter().map(|scores| scores.question).collect())
    }

    /// For threads whose logs have been seen to.
    pub(crate) fn score_prepared(&self, threads: &[(Cow<Thread>, log::Kind)]) -> Result<Vec<Scores>> {
        let Model { config, tokenizer, weights, lexical, .. } = &self.model;
        let prepared: Vec<Prepared> =
            threads.par_iter().map(|(thread, _)| prepare(thread, &config.text.budget, tokenizer)).collect();
        let inputs: Vec<Input> = prepared.par_iter().map(|thread| Input::new(thread, tokenizer)).collect();
        let engine = self.engines.for_call(&self.model, threads.len());
        let outputs = engine.run(weights, &inputs)?;
        let scores = threads.par_iter().zip(prepared).zip(outputs).map(|(((thread, kind), prepared), output)| {
            let posts: Vec<usize> = prepared.posts.iter().map(|post| post.index).collect();
            let for_fix = |ngrams: &Ngrams| {
                features::for_fix(thread, &posts).iter().flat_map(|post| ngrams.scores(post)).collect()
            };
            let lexical = Tasks {
                cause: lexical.cause.as_ref().map(|ngrams| ngrams.scores(&features::for_cause(thread))),
                status: lexical.status.as_ref().map(|ngrams| ngrams.scores(&features::for_status(thread))),
                fix: lexical.fix.as_ref().map(for_fix),
            };
            let Output { logits: network, question, last_post } = output;
            Scores { network, lexical: lexical.map(Option::unwrap_or_default), question, last_post, posts, kind: *kind }
        });
        Ok(scores.collect())
    }

    pub(crate) fn labels(&self) -> &LabelSets {
        &self.model.config.labels
    }

    pub(crate) fn model(&self) -> &Model {
        &self.model
    }

    pub(crate) fn into_model(self) -> Model {
        self.model
    }

    pub(crate) fn set_calibration(&mut self, calibration: Calibrations) {
        self.model.config.calibration = calibration;
    }

    /// How many threads are best given to one call.
    pub(crate) fn batch_size(&self) -> usize {
        self.engines.usual.batch_size()
    }
}
