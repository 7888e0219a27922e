//! The model: everything that a model folder stores. `nn` runs its network.

pub(crate) mod config;
pub(crate) mod store;
pub(crate) mod task;
pub(crate) mod tensor_file;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::config::Config;
use self::task::Task;
use crate::Thread;
use crate::lexical::Ngrams;
pub(crate) use crate::nn::heads::Tasks;
use crate::nn::matrix::Matrix;
use crate::text::tokenizer::Tokenizer;

/// Everything in a model folder.
#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) config: Config,
    pub(crate) tokenizer: Arc<Tokenizer>,
    /// In the order of the layout's slots.
    pub(crate) weights: Vec<Matrix>,
    pub(crate) lexical: Tasks<Option<Ngrams>>,
    /// The user's own.
    pub(crate) tasks: Vec<Task>,
    /// Content hashes of the training threads, those of the models that it started from included, ascending.
    pub(crate) trained_on: Vec<u64>,
    /// `None` where the folder does not say.
    pub(crate) last_run: Option<LastRun>,
}

/// Content hashes of the threads of the run that wrote a model, ascending.
#[derive(Clone)]
pub(crate) struct LastRun {
    pub(crate) trained_on: Vec<u64>,
    pub(crate) dev: Vec<u64>,
}

impl LastRun {
    pub(crate) fn new(train: &[Thread], dev: &[Thread]) -> Self {
        let hashes = |threads: &[Thread]| Vec::from_iter(BTreeSet::from_iter(threads.iter().map(Thread::content_hash)));
        Self { trained_on: hashes(train), dev: hashes(dev) }
    }
}

/// Where a model has met a thread.
#[derive(Clone, Copy)]
pub(crate) enum Met {
    OwnTraining,
    StartingModel,
    /// One of those two.
    SomeTraining,
    Dev,
}

/// Further digits of a probability are noise, and would double the size of the output.
pub(crate) fn rounded(share: f32) -> f32 {
    (share * 1e6).round() / 1e6
}

impl Model {
    /// Tells one stored network from another. It is empty for one that was never stored.
    pub(crate) fn weights_hash(&self) -> &str {
        self.config.network.as_ref().or(self.config.files.get(store::WEIGHTS)).map_or("", String::as_str)
    }

    pub(crate) fn was_trained_on(&self, thread: &Thread) -> bool {
        self.trained_on.binary_search(&thread.content_hash()).is_ok()
    }

    pub(crate) fn met(&self, thread: &Thread) -> Option<Met> {
        let hash = thread.content_hash();
        let is_in = |hashes: &[u64]| hashes.binary_search(&hash).is_ok();
        match &self.last_run {
            None => is_in(&self.trained_on).then_some(Met::SomeTraining),
            Some(run) if is_in(&run.trained_on) => Some(Met::OwnTraining),
            Some(_) if is_in(&self.trained_on) => Some(Met::StartingModel),
            Some(run) => is_in(&run.dev).then_some(Met::Dev),
        }
    }
}
