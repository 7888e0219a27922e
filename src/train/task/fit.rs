//! Fits a task to examples: a support vector machine for each label, calibrated by cross-validation.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::calibrate::{Case, calibrate};
use crate::Thread;
use crate::lexical::Ngrams;
use crate::lexical::features::{self, Features};
use crate::lexical::fit::{Aim, blank, commonest, rarity, solve};
use crate::model::task::{Choice, Task, TaskConfig, meaning};
use crate::nn::math::add_scaled;
use crate::nn::matrix::Matrix;
use crate::train::data::class_weights;

const FOLDS: usize = 5;
/// More cross-validated threads add little to the calibration, so further folds are left out.
const ENOUGH_CASES: usize = 3000;
const MOST_NGRAMS: usize = 200_000;
/// Bounds the size of a task with very many labels.
const MOST_WEIGHTS: usize = 4_000_000;
/// With fewer examples every n-gram is kept and weighed by its rarity alone, since its labels are mostly chance.
const ENOUGH_TO_SIFT: usize = 100;
/// An n-gram is judged as if so many further samples of the usual mix had it.
const DOUBT: f32 = 3.0;
const LEAST_TELLING: f32 = 0.05;
/// After fewer examples of no label, a young task would answer "none" whenever it is unsure.
const ENOUGH_FOR_NONE: usize = 10;
/// Lower fits the examples more closely.
const SLACK: f32 = 0.15;
const PASSES: usize = 16;

/// A question, or a definition that stands in for one.
pub(crate) struct Example<'a> {
    pub thread: &'a Thread,
    /// The encoder's vector of it.
    pub question: &'a [f32],
    /// Places among the task's labels, ascending.
    pub labels: Vec<usize>,
}

impl<'a> Example<'a> {
    /// `None` where one of the `given` labels is not among the task's `labels`.
    pub(crate) fn new(thread: &'a Thread, question: &'a [f32], given: &[String], labels: &[String]) -> Option<Self> {
        let places = given.iter().map(|given| labels.iter().position(|label| label == given));
        Some(Self { thread, question, labels: places.collect::<Option<BTreeSet<_>>>()?.into_iter().collect() })
    }

    /// They are in the order of the labels.
    pub(crate) fn of_definitions(definitions: &'a [Thread], vectors: &'a [Vec<f32>]) -> Vec<Self> {
        let numbered = definitions.iter().zip(vectors).enumerate();
        numbered.map(|(label, (thread, question))| Self { thread, question, labels: vec![label] }).collect()
    }
}

/// All that a task is learnt from. There is at least one definition or example.
pub(crate) struct Lessons<'a> {
    pub name: &'a str,
    pub labels: &'a [String],
    pub definitions: Vec<Example<'a>>,
    pub examples: Vec<Example<'a>>,
    /// They serve only the calibration.
    pub dev: Vec<Example<'a>>,
}

impl Lessons<'_> {
    /// Also gives the examples as they were scored by models that had not seen them.
    pub(crate) fn fit(&self, confident_accuracy: f32) -> (Task, Vec<Case>) {
        let all = Vec::from_iter(self.examples.iter().chain(&self.definitions));
        let features: Vec<Features> = all.par_iter().map(|example| features::for_task(example.thread)).collect();
        let without = |held_out: &BTreeSet<usize>| {
            let kept = (0..all.len()).filter(|place| !held_out.contains(place));
            self.learn(&Vec::from_iter(kept.map(|place| (all[place], &features[place]))))
        };
        let case = |task: &Task, example: &Example, features: &Features| Case {
            scores: task.scores(features, example.question),
            truth: example.labels.clone(),
        };
        let validate = |fold: BTreeSet<usize>| {
            let task = without(&fold);
            Vec::from_iter(fold.into_iter().map(|place| case(&task, all[place], &features[place])))
        };
        let validate_all = || self.folds().into_par_iter().flat_map(validate).collect::<Vec<_>>();
        let (mut task, mut cases) = rayon::join(|| without(&BTreeSet::new()), validate_all);
        let validated = cases.len();
        cases.par_extend(self.dev.par_iter().map(|example| case(&task, example, &features::for_task(example.thread))));
        task.config.calibration = calibrate(&cases, self.choice(), self.labels.len(), confident_accuracy);
        let hashes = self.examples.iter().map(|example| example.thread.content_hash());
        task.trained_on = BTreeSet::from_iter(hashes).into_iter().collect();
        cases.truncate(validated);
        (task, cases)
    }

    /// Without a calibration of its own. The definitions are the last of the `samples`.
    fn learn(&self, samples: &[(&Example, &Features)]) -> Task {
        let outputs = self.labels.len();
        let (mut ngrams, unknown_rarity) = self.choose_ngrams(samples);
        let centre = mean(samples.iter().map(|(example, _)| example.question));
        let row = |(example, features): &(&Example, &Features)| {
            let mut row = ngrams.weigh(features, unknown_rarity);
            row.extend((ngrams.keys.len() as u32..).zip(meaning(example.question, &centre)));
            row
        };
        let rows: Vec<_> = samples.par_iter().map(row).collect();
        let given = samples.iter().flat_map(|(example, _)| &example.labels);
        let class_weights = class_weights(self.labels, given.map(|&label| self.labels[label].as_str()), 0.5);
        let aim = |place: usize, label| match samples[place].0.labels.contains(&label) {
            true => Aim::margin(1.0, SLACK / class_weights[label].min(10.0)),
            false => Aim::margin(-1.0, SLACK),
        };
        let mut weights = vec![0.0; (ngrams.keys.len() + centre.len() + 1) * outputs];
        solve(&mut weights, outputs, &rows, (0..rows.len()).collect(), PASSES, aim);
        let for_meaning = weights.split_off(ngrams.keys.len() * outputs);
        ngrams.weights = Matrix::new(ngrams.keys.len(), outputs, weights);
        let calibration = calibrate(&[], self.choice(), outputs, 1.0);
        Task {
            config: TaskConfig { name: self.name.into(), labels: self.labels.into(), unknown_rarity, calibration },
            ngrams,
            weights: Matrix::new(centre.len() + 1, outputs, for_meaning),
            centre: Matrix::new(1, centre.len(), centre),
            trained_on: Vec::new(),
        }
    }

    /// Also gives the rarity of those that it does not choose.
    fn choose_ngrams(&self, samples: &[(&Example, &Features)]) -> (Ngrams, f32) {
        let (outputs, features) = (self.labels.len(), samples.iter().map(|(_, features)| *features));
        let most = MOST_NGRAMS.min(MOST_WEIGHTS / outputs);
        if self.examples.len() < ENOUGH_TO_SIFT {
            return (blank(&commonest(features, 1, most), samples.len(), outputs), rarity(0, samples.len()));
        }
        // A definition counts twice, so that its words stay for a label that has no example yet.
        let definitions = features.clone().rev().take(self.definitions.len());
        let mut ngrams = blank(&commonest(features.chain(definitions), 2, most), samples.len(), outputs);
        favour_telling(&mut ngrams, samples);
        (ngrams, 0.0)
    }

    fn choice(&self) -> Choice {
        let counts = || self.examples.iter().chain(&self.dev).map(|example| example.labels.len());
        let without_label = counts().filter(|count| *count == 0).count();
        match counts().any(|count| count != 1) {
            _ if self.labels.len() == 1 || without_label >= ENOUGH_FOR_NONE => Choice::AnyNumber,
            true => Choice::OneOrMore,
            false => Choice::One,
        }
    }

    /// The places of the examples in each fold. Each has its share of every label.
    fn folds(&self) -> Vec<BTreeSet<usize>> {
        let mut order = Vec::from_iter(0..self.examples.len());
        order.sort_by_key(|&place| &self.examples[place].labels);
        let count = (ENOUGH_CASES * FOLDS).div_ceil(order.len().max(1)).min(FOLDS).min(order.len());
        (0..count).map(|fold| order.iter().copied().skip(fold).step_by(FOLDS).collect()).collect()
    }
}

/// Weighs each n-gram by how far the labels of the samples that have it diverge from those of all.
fn favour_telling(ngrams: &mut Ngrams, samples: &[(&Example, &Features)]) {
    // The last class is that of the samples without a label.
    let classes = ngrams.weights.columns + 1;
    let (mut counts, mut overall) = (vec![0.0f32; ngrams.keys.len() * classes], vec![0.0f32; classes]);
    for (example, features) in samples {
        let rows = ngrams.weigh(features, 0.0);
        for &class in example.labels.iter().chain(example.labels.is_empty().then_some(&(classes - 1))) {
            rows.iter().for_each(|(row, _)| counts[*row as usize * classes + class] += 1.0);
            overall[class] += rows.len() as f32;
        }
    }
    let total: f32 = overall.iter().sum();
    for (rarity, counts) in ngrams.rarity.floats_mut().iter_mut().zip(counts.chunks(classes)) {
        let seen: f32 = counts.iter().sum();
        let term = |(count, overall): (&f32, &f32)| {
            let (share, usual) = ((count + DOUBT * overall / total) / (seen + DOUBT), overall / total);
            if share > 0.0 { share * (share / usual).ln() } else { 0.0 }
        };
        *rarity *= (counts.iter().zip(&overall).map(term).sum::<f32>() + LEAST_TELLING).sqrt();
    }
}

pub(super) fn mean<'a>(vectors: impl ExactSizeIterator<Item = &'a [f32]>) -> Vec<f32> {
    let (share, mut mean) = (1.0 / vectors.len() as f32, Vec::new());
    for vector in vectors {
        mean.resize(vector.len(), 0.0);
        add_scaled(&mut mean, vector, share);
    }
    mean
}
