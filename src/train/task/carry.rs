//! Keeps a model's own tasks working when its network is trained further. They read the encoder's vectors, which
//! then move, and their examples are not stored. So each is refitted to give the scores that it gave before.

use super::fit::mean;
use super::questions;
use crate::lexical::fit::{Aim, solve};
use crate::model::Model;
use crate::model::task::{Task, meaning};
use crate::nn::math::add_scaled;
use crate::option_names::TASK;
use crate::train::events::Listener;
use crate::train::starter::starter_corpus;
use crate::{Classifier, Result, Thread};

/// Of the run's threads, and of the starter corpus.
const PROBES_EACH: usize = 500;
/// One in so many probes is kept back, to see how well the refitting went.
const CHECK_EVERY: usize = 5;
const LEAST_AGREEMENT: f32 = 0.9;
const SLACK: f32 = 0.003;
const PASSES: usize = 60;

/// The tasks of `before`, fitted to the network of `after`.
pub(in crate::train) fn carry(
    before: &Model,
    after: &Model,
    threads: &[Thread],
    device: &candle_core::Device,
    listener: &Listener,
) -> Result<Vec<Task>> {
    if before.tasks.is_empty() {
        return Ok(Vec::new());
    }
    let starter = starter_corpus();
    let sample = |threads: &[Thread]| {
        let step = threads.len().div_ceil(PROBES_EACH).max(1);
        Vec::from_iter(threads.iter().step_by(step).map(Thread::question_alone))
    };
    let probes = [sample(threads), sample(&starter)].concat();
    let vectors = |model: &Model| questions(&Classifier::new(model.clone(), device)?, &probes, listener);
    let (old, new) = (vectors(before)?, vectors(after)?);
    let carried = |task: &Task| {
        let mut carried = refitted(task, &old, &new);
        let agrees = |&place: &usize| {
            let labels = |task: &Task, vector| {
                std::collections::BTreeSet::from_iter(task.verdict(&probes[place], vector).labels)
            };
            labels(task, &old[place]) == labels(&carried, &new[place])
        };
        let checked = (0..probes.len()).step_by(CHECK_EVERY);
        let agreement = checked.clone().filter(agrees).count() as f32 / checked.len() as f32;
        let (name, percent) = (&task.config.name, 100.0 * agreement);
        let report = format!("task {name:?} was carried over, and answers as before on {percent:.0}% of a sample");
        if agreement >= LEAST_AGREEMENT {
            listener.note(format!("The {report}."));
        } else {
            carried.config.calibration.threshold = None;
            listener.warn(format!("the {report} only. It is never confident until you train it again with {TASK}"));
        }
        carried
    };
    Ok(before.tasks.iter().map(carried).collect())
}

fn refitted(task: &Task, old: &[Vec<f32>], new: &[Vec<f32>]) -> Task {
    let mut refitted = task.clone();
    for (vectors, sign) in [(new, 1.0), (old, -1.0)] {
        add_scaled(refitted.centre.floats_mut(), &mean(vectors.iter().map(Vec::as_slice)), sign);
    }
    let rows = Vec::from_iter(new.iter().map(|vector| (0..).zip(meaning(vector, refitted.centre.floats())).collect()));
    let scores = Vec::from_iter(old.iter().map(|vector| task.vector_scores(vector)));
    let order = Vec::from_iter((0..rows.len()).filter(|place| place % CHECK_EVERY != 0));
    let aim = |place: usize, label: usize| Aim::value(scores[place][label], SLACK);
    solve(refitted.weights.floats_mut(), task.config.labels.len(), &rows, order, PASSES, aim);
    refitted
}
