//! Where a thread starts among posts that are laid end to end. A question has a tone of its own, and shares its rare
//! words with the post after it, not with those before.

use super::BUILTIN;
use crate::lexical::Ngrams;
use crate::lexical::features::{Features, ends, opening};
use crate::nn::math::sparse_dot;
use crate::text::lines::prefix;

/// A post is compared with so many before it.
pub(crate) const LOOK_BACK: usize = 3;
/// The steps of likeness that the model tells apart.
const LIKENESS: [f32; 5] = [0.002, 0.01, 0.03, 0.08, 0.2];
/// A little more than that of the vocabulary's rarest words.
const UNKNOWN_RARITY: f32 = 10.0;
/// At 0, terse questions are often missed.
const LEAST_START: f32 = -0.15;

pub(crate) struct Starts {
    /// It has no outputs, and serves to tell how rare a word is.
    pub vocabulary: Ngrams,
    /// Whether a text reads as a question or a ticket by its words alone.
    pub alone: Ngrams,
    pub in_context: Ngrams,
}

/// A post's words by their hashes, ascending, weighted by rarity to a length of 1.
pub(crate) struct Topic(Vec<(u32, f32)>);

impl Topic {
    pub(crate) fn words(post: &str) -> Features {
        Features::default().with("words", 1.0, false, [prefix(post, 3000)])
    }

    pub(crate) fn new(post: &str) -> Self {
        Self::of(post, &BUILTIN.starts.vocabulary)
    }

    pub(crate) fn of(post: &str, vocabulary: &Ngrams) -> Self {
        let weigh = |&(key, _): &(u32, u32)| (key, (vocabulary.rarity_of(key).unwrap_or(UNKNOWN_RARITY) - 1.0).powi(2));
        let mut words = Vec::from_iter(Self::words(post).fields[0].counts.iter().map(weigh));
        let length = words.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt().max(1e-6);
        words.iter_mut().for_each(|(_, weight)| *weight /= length);
        Self(words)
    }

    pub(crate) fn likeness(&self, other: &Self) -> f32 {
        sparse_dot(&self.0, &other.0)
    }

    /// With the closest of `others`.
    pub(crate) fn likeness_to<'a>(&self, others: impl IntoIterator<Item = &'a Self>) -> f32 {
        others.into_iter().map(|other| self.likeness(other)).fold(0.0, f32::max)
    }
}

pub(crate) fn is_start<'a>(
    post: &str,
    topic: &Topic,
    earlier: impl IntoIterator<Item = &'a Topic>,
    next: Option<&Topic>,
) -> bool {
    let features = in_context(post, topic.likeness_to(earlier), next.map(|next| topic.likeness(next)));
    BUILTIN.starts.in_context.scores(&features)[0] > LEAST_START
}

pub(crate) fn alone(post: &str) -> Features {
    let end = format!("{} _end", ends(post, 0, 120)[1]);
    Features::default()
        .with("opening", 0.6, true, [opening(post).as_str()])
        .with("post", 1.0, true, ends(post, 600, 200))
        .with("end", 0.4, true, [end.as_str()])
}

/// `back` and `next` are its likeness to the posts before it and to the one after it, if there is one.
pub(crate) fn in_context(post: &str, back: f32, next: Option<f32>) -> Features {
    let step = |likeness: f32| LIKENESS.partition_point(|&least| least < likeness);
    let likeness = format!("back{} next{}", step(back), next.map_or(LIKENESS.len() + 1, step));
    let size = format!("size{}", (post.len() / 40 + 1).ilog2().min(8));
    alone(post).with("size", 0.6, false, [size.as_str()]).with("likeness", 0.6, true, [likeness.as_str()])
}
