//! Finds the lines behind a verdict by running the model without them.
//!
//! A short thread has each line taken out in turn. A long one has runs of lines taken out, and only the runs that
//! mattered most are split further, so the cost grows with the logarithm of its length.

use std::borrow::Cow;
use std::ops::Range;

use crate::classifier::Scores;
use crate::similar::builtin;
use crate::text::lines::{lines, without_middle};
use crate::{Classifier, Evidence, EvidenceLine, Prediction, Result, Thread, log, secrets};

/// The first round has at most so many runs.
const FIRST_RUNS: usize = 24;
/// Each later round splits so many runs for the cause and for the status, each into `PARTS`.
const SPLIT_RUNS: [usize; 2] = [4, 2];
const PARTS: usize = 4;
const MOST_ROUNDS: usize = 6;
/// The most lines shown for the cause and for the status.
const MOST_LINES: [usize; 2] = [5, 3];
/// A smaller fall in log-odds is within the noise of int8 products.
const LEAST_WEIGHT: f32 = 0.05;
/// Of a very long post, only so many bytes at each end are looked at.
const END_BYTES: usize = 16_000;
/// The same for a post that the network does not read.
const UNREAD_END_BYTES: usize = 1_500;

/// A line that can be taken out.
struct Piece<'a> {
    /// The post's index, or `None` for the title.
    post: Option<usize>,
    text: &'a str,
}

struct Run {
    pieces: Range<usize>,
    /// How far the log-odds of the cause and of the status fall without it.
    falls: [f32; 2],
}

impl Classifier {
    /// Like [`predict`](Self::predict), with [`Prediction::evidence`] filled in. It runs the model some tens of times.
    pub fn explain(&self, thread: &Thread) -> Result<Prediction> {
        let scores = self.score_all(std::slice::from_ref(thread))?.remove(0);
        let mut prediction = self.prediction(thread, scores.clone());
        prediction.evidence = Some(self.evidence(thread, &scores.posts, &prediction)?);
        crate::known::Finding::of(thread).add_to(&mut prediction);
        prediction.meaning = builtin::meaning(&scores.question, self);
        prediction.similar = builtin::look_alikes(thread, &prediction);
        Ok(prediction)
    }

    /// `read` holds the indices of the posts that the network reads.
    fn evidence(&self, thread: &Thread, read: &[usize], prediction: &Prediction) -> Result<Evidence> {
        let cut = self.labels().cut();
        let (focused, kind) = log::focus(thread, cut);
        let thread = &abridged(&focused, read);
        let pieces = pieces(thread, read);
        let odds_without = |runs: &[Range<usize>]| -> Result<Vec<[f32; 2]>> {
            let probe =
                |run: &Range<usize>| log::for_model(Cow::Owned(without(thread, &pieces[run.clone()])), kind, cut);
            let probes = Vec::from_iter(runs.iter().map(|run| (probe(run), kind)));
            Ok(self.score_prepared(&probes)?.iter().map(|scores| self.log_odds(scores, prediction)).collect())
        };
        let whole = odds_without(&[Range::default()])?[0];
        let (mut runs, mut next) = (Vec::new(), split(0..pieces.len(), FIRST_RUNS));
        for _ in 0..MOST_ROUNDS {
            if next.is_empty() {
                break;
            }
            let falls = odds_without(&next)?.into_iter().map(|odds| [whole[0] - odds[0], whole[1] - odds[1]]);
            runs.extend(next.into_iter().zip(falls).map(|(pieces, falls)| Run { pieces, falls }));
            next = take_weightiest(&mut runs).into_iter().flat_map(|run| split(run.pieces, PARTS)).collect();
        }
        runs.retain(|run| run.pieces.len() == 1);
        let [cause, status] = [0, 1].map(|task| {
            let line = |run: &Run| {
                let Piece { post, text } = pieces[run.pieces.start];
                let weight = (run.falls[task] * 1e3).round() / 1e3;
                EvidenceLine { post: post.map_or(0, |index| thread.post_number(index)), text: text.into(), weight }
            };
            weightiest(&mut runs, task, MOST_LINES[task]).iter().map(line).collect()
        });
        Ok(Evidence { cause, status })
    }

    /// Of the cause and the status that `prediction` names. Probabilities would hide all change near certainty.
    fn log_odds(&self, scores: &Scores, prediction: &Prediction) -> [f32; 2] {
        let calibration = &self.model().config.calibration;
        let (labels, Scores { network, lexical, .. }) = (self.labels(), scores);
        let cause = (&labels.cause, &prediction.cause, calibration.cause.blend(&network.cause, &lexical.cause));
        let status = calibration.status_of(scores.posts.len()).blend(&network.status, &lexical.status);
        [cause, (&labels.status, &prediction.status, status)].map(|(names, verdict, mut logits)| {
            let place = verdict.as_ref().and_then(|verdict| names.iter().position(|name| *name == verdict.label));
            let Some(place) = place.filter(|_| names.len() > 1) else { return 0.0 };
            let own = logits.swap_remove(place);
            let rival = logits.iter().copied().fold(f32::MIN, f32::max);
            own - rival - logits.iter().map(|logit| (logit - rival).exp()).sum::<f32>().ln()
        })
    }
}

/// The thread without secrets, and without the middle of very long posts, which would make every probe slow.
fn abridged(thread: &Thread, read: &[usize]) -> Thread {
    let mut thread = secrets::mask_thread(Thread { extra: Default::default(), ..thread.clone() });
    for (index, post) in thread.posts.iter_mut().enumerate() {
        let end = if read.contains(&index) { END_BYTES } else { UNREAD_END_BYTES };
        post.text = without_middle(&post.text, end).into_owned();
    }
    thread
}

fn pieces<'a>(thread: &'a Thread, read: &[usize]) -> Vec<Piece<'a>> {
    let title = Some(Piece { post: None, text: thread.title.trim() }).filter(|title| !title.text.is_empty());
    let posts = read.iter().filter_map(|&index| Some((index, thread.posts.get(index)?)));
    let in_posts = posts.flat_map(|(index, post)| {
        lines(&post.text).into_iter().map(move |line| Piece { post: Some(index), text: line.text })
    });
    title.into_iter().chain(in_posts).collect()
}

/// `pieces` are slices of `thread`, in its order.
fn without(thread: &Thread, pieces: &[Piece]) -> Thread {
    let mut rest = thread.clone();
    for of_post in pieces.chunk_by(|a, b| a.post == b.post) {
        let Some(index) = of_post[0].post else {
            rest.title.clear();
            continue;
        };
        let text = &mut rest.posts[index].text;
        for piece in of_post.iter().rev() {
            let start = piece.text.as_ptr().addr() - thread.posts[index].text.as_ptr().addr();
            text.replace_range(start..start + piece.text.len(), "");
        }
        // A repeat of a line would take its place.
        let is_repeat = |line: &str| of_post.iter().any(|piece| piece.text == line.trim());
        *text = text.split_inclusive('\n').filter(|line| !is_repeat(line)).collect();
    }
    rest
}

/// At most `parts` ranges of nearly equal length.
fn split(range: Range<usize>, parts: usize) -> Vec<Range<usize>> {
    let parts = parts.min(range.len());
    let edge = |part: usize| range.start + range.len() * part / parts;
    (0..parts).map(|part| edge(part)..edge(part + 1)).collect()
}

fn weightiest(runs: &mut [Run], task: usize, most: usize) -> &[Run] {
    runs.sort_by(|a, b| b.falls[task].total_cmp(&a.falls[task]));
    &runs[..runs.partition_point(|run| run.falls[task] >= LEAST_WEIGHT).min(most)]
}

/// Takes out the leading runs that are still longer than a line.
fn take_weightiest(runs: &mut Vec<Run>) -> Vec<Run> {
    let mut starts = Vec::new();
    for (task, most) in SPLIT_RUNS.into_iter().enumerate() {
        let long = weightiest(runs, task, MOST_LINES[task]).iter().filter(|run| run.pieces.len() > 1);
        starts.extend(long.take(most).map(|run| run.pieces.start));
    }
    runs.extract_if(.., |run| starts.contains(&run.pieces.start)).collect()
}
