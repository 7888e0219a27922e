//! Fits [`Ngrams`]: one support vector machine for each output, by coordinate descent on the dual.

use rayon::prelude::*;

use super::Ngrams;
use super::features::Features;
use crate::nn::cpu::level::vectorised;
use crate::nn::math::{add_scaled, dot};
use crate::nn::matrix::Matrix;

const PASSES: usize = 8;
/// Candidates for each n-gram that is kept in the end.
const CANDIDATES: usize = 4;

pub(crate) struct Sample {
    pub(crate) features: Features,
    /// The output that should be high, if any.
    pub(crate) class: Option<usize>,
    pub(crate) weight: f32,
}

pub(crate) struct Settings {
    pub(crate) outputs: usize,
    pub(crate) most_ngrams: usize,
    /// Higher fits the samples more closely.
    pub(crate) cost: f32,
}

/// With a `prior`, its n-grams are kept, and its weights move only as far as the samples demand.
pub(crate) fn fit(samples: &[Sample], settings: &Settings, prior: Option<&Ngrams>) -> Ngrams {
    if let Some(prior) = prior {
        return descend(prior.clone(), samples, settings);
    }
    let features = samples.iter().map(|sample| &sample.features);
    let common = commonest(features, samples.len().min(2), CANDIDATES * settings.most_ngrams);
    let model = descend(blank(&common, samples.len(), settings.outputs), samples, settings);
    if common.len() <= settings.most_ngrams {
        return model;
    }
    let worth = |row: usize| {
        let weights = &model.weights.floats()[row * settings.outputs..][..settings.outputs];
        dot(weights, weights) * (common[row].1 as f32).sqrt()
    };
    let mut ranked: Vec<(f32, (u32, u32))> = (0..common.len()).map(|row| (worth(row), common[row])).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut kept: Vec<(u32, u32)> = ranked.into_iter().take(settings.most_ngrams).map(|(_, ngram)| ngram).collect();
    kept.sort_unstable();
    descend(blank(&kept, samples.len(), settings.outputs), samples, settings)
}

/// The `most` commonest of the n-grams that are in at least `least` samples, and in how many, by key.
pub(crate) fn commonest<'a>(
    samples: impl IntoIterator<Item = &'a Features>,
    least: usize,
    most: usize,
) -> Vec<(u32, u32)> {
    let fields = samples.into_iter().flat_map(|features| &features.fields);
    let mut keys: Vec<u32> = fields.flat_map(|field| field.counts.iter().map(|&(key, _)| key)).collect();
    keys.par_sort_unstable();
    let runs = keys.chunk_by(u32::eq).filter(|run| run.len() >= least);
    let mut common = Vec::from_iter(runs.map(|run| (run[0], run.len() as u32)));
    common.sort_by_key(|&(key, count)| (std::cmp::Reverse(count), key));
    common.truncate(most);
    common.sort_unstable();
    common
}

pub(crate) fn rarity(count: u32, samples: usize) -> f32 {
    ((1 + samples) as f32 / (1 + count) as f32).ln().max(0.0) + 1.0
}

pub(crate) fn blank(ngrams: &[(u32, u32)], samples: usize, outputs: usize) -> Ngrams {
    Ngrams {
        keys: ngrams.iter().map(|&(key, _)| key).collect(),
        rarity: Matrix::new(1, ngrams.len(), ngrams.iter().map(|&(_, count)| rarity(count, samples)).collect()),
        weights: Matrix::new(ngrams.len(), outputs, vec![0.0; ngrams.len() * outputs]),
    }
}

fn descend(mut model: Ngrams, samples: &[Sample], settings: &Settings) -> Ngrams {
    let rows: Vec<Vec<(u32, f32)>> = samples.par_iter().map(|sample| model.weigh(&sample.features, 0.0)).collect();
    model.weights = model.weights.widened();
    let aim = |index: usize, output| {
        let Sample { class, weight, .. } = samples[index];
        let (sign, weight) = if class == Some(output) { (1.0, weight) } else { (-1.0, 1.0) };
        Aim::margin(sign, 0.5 / (settings.cost * weight))
    };
    solve(model.weights.floats_mut(), settings.outputs, &rows, (0..rows.len()).collect(), PASSES, aim);
    model
}

/// What one output should be for one row. The loss is the square of what is missing, and `slack` lightens it.
pub(crate) struct Aim {
    sign: f32,
    target: f32,
    slack: f32,
    least_dual: f32,
}

impl Aim {
    /// At least 1, or with a negative `sign` at most -1.
    pub(crate) fn margin(sign: f32, slack: f32) -> Self {
        Self { sign, target: 1.0, slack, least_dual: 0.0 }
    }

    pub(crate) fn value(target: f32, slack: f32) -> Self {
        Self { sign: 1.0, target, slack, least_dual: f32::MIN }
    }
}

/// Moves `weights` as little as the rows in `order` demand. The outputs are independent, so one pass over a row serves
/// them all.
pub(crate) fn solve(
    weights: &mut [f32],
    outputs: usize,
    rows: &[Vec<(u32, f32)>],
    mut order: Vec<usize>,
    passes: usize,
    aim: impl Fn(usize, usize) -> Aim,
) {
    let mut duals = vec![0.0f32; rows.len() * outputs];
    let (mut steps, mut rng) = (vec![0.0; outputs], fastrand::Rng::with_seed(0));
    for _ in 0..passes {
        rng.shuffle(&mut order);
        vectorised(
            #[inline(always)]
            || {
                for &index in &order {
                    let row = &rows[index];
                    steps.fill(0.0);
                    for &(ngram, value) in row {
                        add_scaled(&mut steps, &weights[ngram as usize * outputs..][..outputs], value);
                    }
                    let length: f32 = row.iter().map(|(_, value)| value * value).sum();
                    for (output, (step, dual)) in steps.iter_mut().zip(&mut duals[index * outputs..]).enumerate() {
                        let Aim { sign, target, slack, least_dual } = aim(index, output);
                        let moved =
                            (*dual - (sign * *step - target + slack * *dual) / (length + slack)).max(least_dual);
                        *step = (moved - std::mem::replace(dual, moved)) * sign;
                    }
                    for &(ngram, value) in row {
                        add_scaled(&mut weights[ngram as usize * outputs..][..outputs], &steps, value);
                    }
                }
            },
        );
    }
}
