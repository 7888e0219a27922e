//! Everything that decides a run's result. A checkpoint stores it, so that resuming needs nothing else.

use rayon::prelude::*;

use super::data::Data;
use super::examples::class_weights;
use super::recipe::Recipe;
use super::start::Start;
use super::starter::starter_corpus;
use crate::lexical::features::{self, Features};
use crate::lexical::fit::{Sample, Settings, fit};
use crate::model::Model;
use crate::{Error, Result, Thread, label_set, terminal, text};

/// With this many threads of its own, a run needs no rehearsal.
const ENOUGH_THREADS: usize = 1000;
const LEAST_REHEARSED: usize = 100;

pub(crate) struct Job {
    /// With nothing left open.
    pub(crate) recipe: Recipe,
    pub(super) data: Data,
    /// The initial network, with the lexical models already fitted.
    pub(super) start: Model,
}

impl Job {
    pub(crate) fn plan(mut recipe: Recipe, mut data: Data) -> Result<Self> {
        data.describe();
        let start = Start::load(&recipe, &data)?;
        let kept = start.kept_tasks(&data);
        let has_fixes = data.train.iter().any(|thread| thread.fix().is_some());
        let tasks = [!data.causes().is_empty(), !data.statuses().is_empty(), has_fixes];
        let knows_labels = tasks.iter().zip(kept).all(|(in_data, kept)| kept || !in_data);
        let mut start = start.into_model(&recipe, &data)?;
        recipe.scale_to(data.train.len(), knows_labels);
        // By way of text, so that 0.1 is stored as 0.1 and reads back the same.
        start.config.recipe = serde_json::to_string(&recipe)
            .and_then(|text| text.parse())
            .map_err(|error| Error::Training(error.to_string()))?;
        let is_builtin_set = start.config.labels.cause.iter().all(|name| label_set::find(name).is_some());
        if knows_labels && is_builtin_set && data.train.len() < ENOUGH_THREADS && recipe.rehearsal > 0.0 {
            data.rehearsal = rehearsal(&data, &recipe);
        }
        let seen = data.dev.iter().chain(&data.held_out).filter(|thread| start.was_trained_on(thread)).count();
        if seen > 0 {
            terminal::warn(format_args!(
                "the starting model was trained on {seen} of the held-out threads, so their scores flatter it; they are \
                 not used for calibration"
            ));
        }
        // With nearly as much data as they were fitted on, the lexical models do better to choose their n-grams afresh.
        if 2 * data.train.len() > start.trained_on.len().max(2 * ENOUGH_THREADS) {
            let lexical = &mut start.lexical;
            for (ngrams, in_data) in [&mut lexical.cause, &mut lexical.status, &mut lexical.fix].into_iter().zip(tasks)
            {
                ngrams.take_if(|_| in_data);
            }
        }
        match recipe.ngrams {
            0 => start.lexical = Default::default(),
            _ => fit_lexical(&mut start, &data.train, &recipe),
        }
        Ok(Self { recipe, data, start })
    }
}

fn rehearsal(data: &Data, recipe: &Recipe) -> Vec<Thread> {
    let own: std::collections::HashSet<u64> =
        data.train.iter().chain(&data.dev).chain(&data.held_out).map(Thread::content_hash).collect();
    let mut threads = starter_corpus();
    threads.retain(|thread| !own.contains(&thread.content_hash()));
    fastrand::Rng::with_seed(recipe.seed).shuffle(&mut threads);
    threads.truncate(((data.train.len() as f32 * recipe.rehearsal) as usize).clamp(LEAST_REHEARSED, ENOUGH_THREADS));
    threads
}

fn fit_lexical(model: &mut Model, threads: &[Thread], recipe: &Recipe) {
    let labels = &model.config.labels;
    let by_label = |names: &[String], label: fn(&Thread) -> Option<&str>, features: fn(&Thread) -> Features| {
        let weights = class_weights(names, threads.iter().filter_map(label), 0.7);
        let sample = |thread| {
            let class = names.iter().position(|name| Some(name.as_str()) == label(thread))?;
            Some(Sample { features: features(thread), class: Some(class), weight: weights[class].min(10.0) })
        };
        threads.par_iter().filter_map(sample).collect::<Vec<_>>()
    };
    let candidates = |thread: &Thread| {
        let fix =
            thread.fix().filter(|_| (3..=40).contains(&thread.posts.len())).and_then(|fix| thread.post_index(fix));
        let posts = Vec::from_iter(0..thread.posts.len());
        let all = fix.map(|_| features::for_fix(thread, &posts, text::VERSION)).unwrap_or_default();
        all.into_iter().enumerate().map(move |(index, features)| Sample {
            features,
            class: (Some(index) == fix).then_some(0),
            weight: 2.0,
        })
    };
    let refit = |ngrams: &mut Option<_>, samples: &dyn Fn() -> Vec<Sample>, outputs, most_ngrams, cost| {
        let samples = samples();
        if !samples.is_empty() && most_ngrams > 0 {
            *ngrams = Some(fit(&samples, &Settings { outputs, most_ngrams, cost }, ngrams.as_ref()));
        }
    };
    let (lexical, most) = (&mut model.lexical, recipe.ngrams);
    refit(
        &mut lexical.cause,
        &|| by_label(&labels.cause, Thread::cause, features::for_cause),
        labels.cause.len(),
        most,
        0.2,
    );
    refit(
        &mut lexical.status,
        &|| by_label(&labels.status, Thread::status, |thread| features::for_status(thread, text::VERSION)),
        labels.status.len(),
        most / 2,
        0.2,
    );
    refit(&mut lexical.fix, &|| threads.par_iter().flat_map_iter(candidates).collect(), 1, most * 3 / 4, 0.15);
}
