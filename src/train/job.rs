//! Everything that decides a run's result. A checkpoint stores it, so that resuming needs nothing else.

use rayon::prelude::*;

use super::data::{Data, class_weights};
use super::events::Listener;
use super::recipe::{NGRAMS, Recipe};
use super::rehearsal;
use super::sources::Sources;
use super::start::Start;
use super::task;
use super::tasks::Plan;
use crate::lexical::features::{self, Features};
use crate::lexical::fit::{Sample, Settings, fit};
use crate::model::{Model, Tasks};
use crate::{Error, Result, Thread, log};

/// With fewer threads, lexical models keep the n-grams that they have.
const LEAST_TO_CHOOSE_NGRAMS: usize = 1000;

pub(super) struct Job {
    /// With nothing left open.
    pub(super) recipe: Recipe,
    pub(super) data: Data,
    /// The initial network, with the lexical models already fitted.
    pub(super) start: Model,
}

impl Job {
    pub(super) fn plan(mut recipe: Recipe, sources: Sources, listener: &Listener) -> Result<Self> {
        let trained = Start::trained(&recipe)?;
        let known = trained.as_ref().map(|model| model.config.labels.clone()).unwrap_or_default();
        let mut data = sources.into_data(&known, listener)?;
        data.describe(listener);
        let plan = Plan::new(&known, &data, recipe.new_labels, listener)?;
        listener.go_on()?;
        recipe.scale_to(data.train.len(), plan.pace());
        if let Some(model) = &trained {
            data.rehearsal = rehearsal::threads(model, &plan, &data, &recipe)?;
        }
        let reads_otherwise = recipe.vocabulary.is_some() || recipe.budget.is_some();
        let with_tasks = trained.as_ref().filter(|model| reads_otherwise && !model.tasks.is_empty()).cloned();
        let mut start = Start::load(&recipe, trained, &data.train, listener)?.into_model(&recipe, &plan)?;
        if let Some(before) = with_tasks {
            start.tasks = task::carry(&before, &start, &data.train, &candle_core::Device::Cpu, listener)?;
        }
        // By way of text, so that 0.1 is stored as 0.1 and reads back the same.
        start.config.recipe = serde_json::to_string(&recipe)
            .and_then(|text| text.parse())
            .map_err(|error| Error::Training(error.to_string()))?;
        let seen = data.dev.iter().chain(&data.held_out).filter(|thread| start.was_trained_on(thread)).count();
        if seen > 0 {
            listener.warn(format!(
                "the starting model was trained on {seen} of the held-out threads, so their scores flatter it; they are \
                 not used for calibration"
            ));
        }
        match recipe.ngrams {
            Some(0) => start.lexical = Default::default(),
            most => {
                let tasks = plan.fates.zip(start.lexical.as_ref());
                let wanted = tasks.map(|(fate, ngrams)| most.is_some() || fate.is_new() || ngrams.is_some());
                fit_lexical(&mut start, &data.train, most.unwrap_or(NGRAMS), wanted);
            }
        }
        Ok(Self { recipe, data, start })
    }

    /// Whether `recipe` could have planned this job.
    pub(super) fn has_recipe(&self, recipe: &Recipe) -> bool {
        recipe.could_be(&self.recipe, self.data.train.len())
    }
}

fn fit_lexical(model: &mut Model, threads: &[Thread], most: usize, wanted: Tasks<bool>) {
    let labels = &model.config.labels;
    let threads: Vec<_> = threads.par_iter().map(|thread| log::prepared(thread, labels.cut()).0).collect();
    let threads: Vec<&Thread> = threads.iter().map(AsRef::as_ref).collect();
    let by_label = |names: &[String], label: fn(&Thread) -> Option<&str>, features: fn(&Thread) -> Features| {
        let weights = class_weights(names, threads.iter().copied().filter_map(label), 0.7);
        let sample = |thread| {
            let class = names.iter().position(|name| Some(name.as_str()) == label(thread))?;
            Some(Sample { features: features(thread), class: Some(class), weight: weights[class].min(10.0) })
        };
        threads.par_iter().copied().filter_map(sample).collect::<Vec<_>>()
    };
    let candidates = |thread: &Thread| {
        let fix =
            thread.fix().filter(|_| (3..=40).contains(&thread.posts.len())).and_then(|fix| thread.post_index(fix));
        let posts = Vec::from_iter(0..thread.posts.len());
        let all = fix.map(|_| features::for_fix(thread, &posts)).unwrap_or_default();
        all.into_iter().enumerate().map(move |(index, features)| Sample {
            features,
            class: (Some(index) == fix).then_some(0),
            weight: 2.0,
        })
    };
    // With nearly as much data as they were fitted on, the lexical models do better to choose their n-grams afresh.
    let is_afresh = 2 * threads.len() > model.trained_on.len().max(2 * LEAST_TO_CHOOSE_NGRAMS);
    let refit = |ngrams: &mut Option<_>, samples: Vec<Sample>, outputs, most_ngrams, cost| {
        if !samples.is_empty() && most_ngrams > 0 {
            let earlier = ngrams.as_ref().filter(|_| !is_afresh);
            *ngrams = Some(fit(&samples, &Settings { outputs, most_ngrams, cost }, earlier));
        }
    };
    let lexical = &mut model.lexical;
    if wanted.cause {
        let samples = by_label(&labels.cause, Thread::cause, features::for_cause);
        refit(&mut lexical.cause, samples, labels.cause.len(), most, 0.2);
    }
    if wanted.status {
        let samples = by_label(&labels.status, Thread::status, features::for_status);
        refit(&mut lexical.status, samples, labels.status.len(), most / 2, 0.2);
    }
    if wanted.fix {
        refit(&mut lexical.fix, threads.par_iter().copied().flat_map_iter(candidates).collect(), 1, most * 3 / 4, 0.15);
    }
}
