//! Fits how the network's and the lexical model's scores are blended, and when a verdict counts as confident.

use super::data::counts;
use super::job::Job;
use crate::Thread;
use crate::classifier::Scores;
use crate::model::config::{Calibration, Calibrations};
use crate::nn::cpu::adam;
use crate::nn::math::{argmax, dot, softmax};
use crate::nn::optimiser::{Moving, Rule, Step};

/// How far the network's weight, the lexical weight, the weight of the labels' frequency and each label's bias are
/// expected to lie from where they start. With few dev threads, they therefore stay there.
const SPREADS: [f32; 4] = [0.25, 1.0, 0.3, 0.15];
const ITERATIONS: usize = 150;
/// Fewer dev threads cannot set a threshold, nor show whether n-grams help.
pub(super) const LEAST_TO_JUDGE: usize = 50;
/// A model that was calibrated before keeps its threshold, unless there are this many threads to set a new one.
const LEAST_TO_REPLACE: usize = 150;
/// The least fall in log-loss that pays for the n-grams' time and size.
const LEAST_LEXICAL_GAIN: f32 = 0.01;
/// Standard errors between the accuracy on dev and the target: one-sided 95%.
const MARGIN: f32 = 1.645;

#[derive(Clone, Copy)]
struct Case<'a> {
    thread: &'a Thread,
    network: &'a [f32],
    lexical: &'a [f32],
    truth: usize,
}

/// The calibration from `scores` on the dev threads, and the loss that it leaves, if there was anything to score.
pub(super) fn calibrate(job: &Job, scores: &[Scores]) -> (Calibrations, Option<f32>) {
    let Job { recipe, data, start } = job;
    let (labels, prior) = (&start.config.labels, &start.config.calibration);
    let unseen = || data.dev.iter().zip(scores).filter(|(thread, _)| !start.was_trained_on(thread));
    let place = |names: &[String], label: Option<&str>| names.iter().position(|name| Some(name.as_str()) == label);
    let causes = Vec::from_iter(unseen().filter_map(|(thread, Scores { network, lexical, .. })| {
        let truth = place(&labels.cause, thread.cause())?;
        Some(Case { thread, network: &network.cause, lexical: &lexical.cause, truth })
    }));
    let statuses = unseen().filter_map(|(thread, Scores { network, lexical, .. })| {
        let truth = place(&labels.status, thread.status())?;
        Some(Case { thread, network: &network.status, lexical: &lexical.status, truth })
    });
    let fixes = Vec::from_iter(unseen().filter_map(|(thread, Scores { network, lexical, posts, .. })| {
        let truth = posts.iter().position(|&post| labels.fix && Some(thread.post_number(post)) == thread.fix())?;
        Some(Case { thread, network: &network.fix, lexical: &lexical.fix, truth })
    }));
    let (lone, mut conversations): (Vec<_>, Vec<_>) = statuses.partition(|case| case.thread.posts.len() < 2);
    // A question saved with its answer alone is as easy as a lone one, and is not what users bring.
    let is_whole = |case: &Case| case.thread.complete != Some(false);
    if conversations.iter().filter(|case| is_whole(case)).count() >= LEAST_TO_JUDGE {
        conversations.retain(is_whole);
    }
    let frequency = |names: &[String], label: fn(&Thread) -> Option<&str>| {
        let counts = counts(data.train.iter().filter_map(label));
        Vec::from_iter(names.iter().map(|name| (*counts.get(name.as_str()).unwrap_or(&0) as f32 + 1.0).ln()))
    };
    let mut total = None;
    let mut task = |cases: &[Case], prior: &Calibration, frequency: &[f32], boost: f32, weight: f32| {
        if cases.is_empty() {
            return prior.clone();
        }
        let mut calibration = fit(cases, prior, frequency);
        if recipe.ngrams.is_none() && cases.len() >= LEAST_TO_JUDGE && !cases[0].lexical.is_empty() {
            let bare = Vec::from_iter(cases.iter().map(|&case| Case { lexical: &[], ..case }));
            let without = fit(&bare, prior, frequency);
            if loss(&without, cases) < loss(&calibration, cases) + LEAST_LEXICAL_GAIN {
                calibration = without;
            }
        }
        *total.get_or_insert(0.0) += weight * loss(&calibration, cases);
        calibration.bias.iter_mut().zip(frequency).for_each(|(bias, frequency)| *bias -= boost * frequency);
        if cases.len() >= if *prior == Calibration::default() { LEAST_TO_JUDGE } else { LEAST_TO_REPLACE } {
            calibration.threshold = threshold(&calibration, cases, recipe.confident_accuracy);
        }
        calibration
    };
    let status_frequency = frequency(&labels.status, Thread::status);
    let lone_share = lone.len() as f32 / (lone.len() + conversations.len()).max(1) as f32;
    let [lone_weight, status_weight] = [lone_share, 1.0 - lone_share].map(|share| share * recipe.status_weight);
    let calibrations = Calibrations {
        cause: task(&causes, &prior.cause, &frequency(&labels.cause, Thread::cause), recipe.rare_class_boost, 1.0),
        status: task(&conversations, &prior.status, &status_frequency, 0.0, status_weight),
        lone_status: Some(task(&lone, prior.status_of(1), &status_frequency, 0.0, lone_weight)),
        fix: task(&fixes, &prior.fix, &[], 0.0, recipe.fix_weight),
    };
    (calibrations, total)
}

fn shares(calibration: &Calibration, case: &Case) -> Vec<f32> {
    softmax(&calibration.blend(case.network, case.lexical))
}

fn loss(calibration: &Calibration, cases: &[Case]) -> f32 {
    cases.iter().map(|case| -shares(calibration, case)[case.truth].max(1e-6).ln()).sum::<f32>() / cases.len() as f32
}

/// The most probable calibration near `prior`.
fn fit(cases: &[Case], prior: &Calibration, frequency: &[f32]) -> Calibration {
    let has_lexical = !cases[0].lexical.is_empty();
    // A network that is blended with nothing speaks for itself.
    let network = if has_lexical || prior.lexical == 0.0 { prior.network } else { 1.0 };
    let at = |offsets: &[f32]| Calibration {
        network: (network + SPREADS[0] * offsets[0]).max(0.0),
        lexical: if has_lexical { (prior.lexical + SPREADS[1] * offsets[1]).max(0.0) } else { 0.0 },
        bias: (0..frequency.len())
            .map(|label| {
                prior.bias.get(label).unwrap_or(&0.0)
                    + SPREADS[2] * offsets[2] * frequency[label]
                    + SPREADS[3] * offsets[3 + label]
            })
            .collect(),
        threshold: prior.threshold,
    };
    at(&descend(3 + frequency.len(), |offsets, gradient| {
        let calibration = at(offsets);
        for case in cases {
            let mut error = shares(&calibration, case);
            error[case.truth] -= 1.0;
            for (index, feature) in [case.network, case.lexical, frequency]
                .into_iter()
                .enumerate()
                .filter(|(_, feature)| !feature.is_empty())
            {
                gradient[index] += SPREADS[index] * dot(&error, feature);
            }
            gradient[3..].iter_mut().zip(&error).for_each(|(gradient, error)| *gradient += SPREADS[3] * error);
        }
    }))
}

/// The most probable distance of each parameter from its start, counted in its spread, by Adam. `add_gradient` adds
/// that of the loss at the given distances.
pub(super) fn descend(parameters: usize, add_gradient: impl Fn(&[f32], &mut [f32])) -> Vec<f32> {
    let [mut offsets, mut first, mut second] = [(); 3].map(|()| vec![0.0; parameters]);
    for step in 1..=ITERATIONS {
        let mut gradient = offsets.clone();
        add_gradient(&offsets, &mut gradient);
        let rate = 0.2 * (1.0 - step as f32 / ITERATIONS as f32);
        let moving = Moving { weight: &mut offsets[..], first: &mut first[..], second: &mut second[..] };
        adam::update(moving, &mut gradient, 1.0, Step::new(step, rate), Rule { rate_factor: 1.0, weight_decay: 0.0 });
    }
    offsets
}

fn threshold(calibration: &Calibration, cases: &[Case], target: f32) -> f32 {
    let verdict = |case| {
        let shares = shares(calibration, case);
        let best = argmax(&shares);
        (shares[best], best == case.truth)
    };
    lowest_confident(cases.iter().map(verdict).collect(), target)
}

/// The lowest confidence above which `target` of the verdicts are right, with a margin for how few they are. Each
/// verdict counts half by whether it was right and half by its own confidence, which steadies the estimate.
pub(super) fn lowest_confident(mut verdicts: Vec<(f32, bool)>, target: f32) -> f32 {
    verdicts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut surplus, mut lowest) = (0.0, 1.0f32);
    let cautious = Calibration::default().threshold.max(target);
    for (count, (confidence, right)) in (1..).zip(verdicts) {
        surplus += (confidence + f32::from(right)) / 2.0 - target;
        // Too few threads can never show the margin. The surest verdicts then count, unless dev speaks against them.
        let margin = if confidence >= cautious { 0.0 } else { MARGIN };
        if surplus >= margin * (count as f32 * target * (1.0 - target)).sqrt() {
            lowest = confidence;
        }
    }
    // An easy task could reach the target with every verdict, and still a toss-up is not confident.
    lowest.max(0.6)
}
