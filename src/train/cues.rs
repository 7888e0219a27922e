//! Fits the [cues](crate::cues) that are built into the program.

use rayon::prelude::*;
use serde::Deserialize;

use crate::cues::starts::{self, LOOK_BACK, Starts, Topic};
use crate::cues::turn::{self, TURNS, Turn, Turns};
use crate::cues::{Cues, gpu};
use crate::lexical::Ngrams;
use crate::lexical::features::Features;
use crate::lexical::fit::{Aim, Sample, Settings, blank, commonest, fit, solve};
use crate::nn::matrix::Matrix;
use crate::{Classifier, Error, Result, Thread};

const COST: f32 = 0.4;
const PASSES: usize = 16;

/// Each of the `conversations` has a [`Turn`] in its field `turn`.
pub(crate) fn fit_cues(threads: &[Thread], conversations: &[Thread], classifier: &Classifier) -> Result<Cues> {
    let labelled = |thread: &Thread| Some((thread.labels.as_ref()?.gpu?, gpu::features(thread)));
    Ok(Cues {
        gpu: yes_or_no(threads.par_iter().filter_map(labelled), 15_000),
        starts: fit_starts(threads),
        turns: fit_turns(conversations, classifier)?,
    })
}

fn yes_or_no(examples: impl ParallelIterator<Item = (bool, Features)>, most_ngrams: usize) -> Ngrams {
    let samples: Vec<_> =
        examples.map(|(yes, features)| Sample { features, class: yes.then_some(0), weight: 1.0 }).collect();
    fit(&samples, &Settings { outputs: 1, most_ngrams, cost: COST }, None)
}

fn fit_starts(threads: &[Thread]) -> Starts {
    let has_text = |text: &&str| !text.trim().is_empty();
    // Most threads of a forum have replies, though many of a dump do not.
    let is_laid_out = |(place, thread): &(usize, &Thread)| {
        thread.posts.first().is_some_and(|post| has_text(&post.text.as_str()))
            && (thread.posts.len() > 1 || place % 3 == 0)
    };
    let mut threads = Vec::from_iter(threads.iter().enumerate().filter(is_laid_out).map(|(_, thread)| thread));
    fastrand::Rng::with_seed(0).shuffle(&mut threads);
    let mut posts = Vec::new();
    for (place, thread) in threads.iter().enumerate() {
        let mut texts = thread.posts.iter().map(|post| post.text.as_str()).filter(has_text);
        // Many questions begin without a greeting or a word on what the asker is doing.
        let abrupt = |question| without_first_sentence(question).filter(|_| place % 3 == 0).unwrap_or(question);
        posts.extend(texts.next().map(|question| (true, abrupt(question))));
        posts.extend(texts.map(|reply| (false, reply)));
    }

    let words: Vec<Features> = posts.par_iter().map(|(_, text)| Topic::words(text)).collect();
    let vocabulary = blank(&commonest(&words, 2, 10_000), posts.len(), 0);
    let topics: Vec<Topic> = posts.par_iter().map(|(_, text)| Topic::of(text, &vocabulary)).collect();
    let in_context = posts.par_iter().zip(&topics).enumerate().map(|(place, (&(is_start, text), topic))| {
        let back = topic.likeness_to(&topics[place.saturating_sub(LOOK_BACK)..place]);
        // Some stand for the last row of a table.
        let next = topics.get(place + 1).filter(|_| place % 20 > 0).map(|next| topic.likeness(next));
        (is_start, starts::in_context(text, back, next))
    });
    // A ticket may be as short as a title, or as a question's first line.
    let first_lines = threads.iter().filter_map(|thread| thread.posts[0].text.lines().find(|line| line.len() > 30));
    let short = threads.iter().map(|thread| thread.title.as_str()).filter(has_text).chain(first_lines);
    let alone = Vec::from_iter(posts.iter().copied().chain(short.map(|text| (true, text))));
    Starts {
        in_context: yes_or_no(in_context, 25_000),
        alone: yes_or_no(alone.into_par_iter().map(|(is_start, text)| (is_start, starts::alone(text))), 20_000),
        vocabulary,
    }
}

fn without_first_sentence(text: &str) -> Option<&str> {
    let end = [". ", "\n"].into_iter().filter_map(|mark| text.find(mark)).min()?;
    Some(text[end + 1..].trim_start()).filter(|rest| rest.len() > 60)
}

fn fit_turns(conversations: &[Thread], classifier: &Classifier) -> Result<Turns> {
    let turn = |thread: &Thread| {
        let turn =
            thread.field("turn").and_then(|turn| Turn::deserialize(turn).ok()).filter(|_| thread.posts.len() > 1);
        turn.ok_or_else(|| Error::Training(format!("conversation {} needs a reply and a `turn`", thread.id)))
    };
    let turns = conversations.iter().map(turn).collect::<Result<Vec<_>>>()?;
    let features: Vec<Features> = conversations.par_iter().map(turn::features).collect();
    let ngrams = blank(&commonest(&features, 4, 10_000), features.len(), TURNS.len());
    let learn = |rows: &[Vec<(u32, f32)>], inputs: usize| {
        let aim = |place: usize, output: usize| {
            Aim::margin(if turns[place] == TURNS[output] { 1.0 } else { -1.0 }, 0.5 / COST)
        };
        let mut weights = vec![0.0; inputs * TURNS.len()];
        solve(&mut weights, TURNS.len(), rows, (0..rows.len()).collect(), PASSES, aim);
        weights
    };
    let matrix = |weights: Vec<f32>| Matrix::new(weights.len() / TURNS.len(), TURNS.len(), weights);

    let mut rows = Vec::from_iter(features.iter().map(|features| ngrams.weigh(features, 0.0)));
    let by_words = learn(&rows, ngrams.keys.len());
    for (row, scores) in rows.iter_mut().zip(classifier.score_all(conversations)?) {
        row.extend((ngrams.keys.len() as u32..).zip(turn::direction(&scores.last_post)));
    }
    let mut weights = learn(&rows, ngrams.keys.len() + classifier.model().config.architecture.width);
    Ok(Turns {
        vector: matrix(weights.split_off(by_words.len())),
        by_words: Ngrams { weights: matrix(by_words), ..ngrams.clone() },
        beside_vector: Ngrams { weights: matrix(weights), ..ngrams },
        network: classifier.model().weights_hash().into(),
    })
}
