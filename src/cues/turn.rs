//! Whose turn it is in a conversation, by what its last post does.

use serde::Deserialize;

use super::BUILTIN;
use crate::lexical::Ngrams;
use crate::lexical::features::{Features, ends, opening, role};
use crate::lexical::words::own_words;
use crate::nn::math::normalise;
use crate::nn::matrix::Matrix;
use crate::text::prepare::speakers;
use crate::{Party, Thread};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Turn {
    Asker,
    Maintainer,
    /// The problem had seemed over, so it is the maintainer's again.
    CameBack,
    Nobody,
}

/// In the order of the outputs.
pub(crate) const TURNS: [Turn; 4] = [Turn::Asker, Turn::Maintainer, Turn::CameBack, Turn::Nobody];

pub(crate) struct Turns {
    /// For any other network than the built-in one.
    pub by_words: Ngrams,
    pub beside_vector: Ngrams,
    /// `[width, turns]`: weights for the network's vector of the last post.
    pub vector: Matrix,
    /// The hash of the network whose vectors those are.
    pub network: Vec<u8>,
}

pub(crate) struct Ending {
    /// Who should write next, if the thread is not resolved.
    pub waiting_on: Party,
    /// Where the fault came back: by how much that reading leads the others.
    pub came_back: Option<f32>,
}

/// `last_post` is its vector from the `network` with this hash.
pub(crate) fn ending(thread: &Thread, last_post: &[f32], network: &str) -> Ending {
    if thread.posts.len() < 2 {
        return Ending { waiting_on: Party::Maintainer, came_back: None };
    }
    let (turns, features) = (&BUILTIN.turns, features(thread));
    let knows_network = network.as_bytes() == turns.network;
    let mut scores = if knows_network { &turns.beside_vector } else { &turns.by_words }.scores(&features);
    if knows_network {
        direction(last_post)
            .into_iter()
            .enumerate()
            .for_each(|(row, value)| turns.vector.add_row(row, value, &mut scores));
    }
    let [asker, maintainer, came_back, nobody] = TURNS.map(|turn| scores[turn as usize]);
    let lead = came_back - asker.max(maintainer).max(nobody);
    Ending {
        waiting_on: if asker > maintainer.max(came_back) { Party::Asker } else { Party::Maintainer },
        came_back: (knows_network && thread.posts.len() > 2 && lead > 0.0).then_some(lead),
    }
}

pub(crate) fn direction(vector: &[f32]) -> Vec<f32> {
    let mut direction = vector.to_vec();
    normalise(&mut direction);
    direction
}

/// The thread has a reply.
pub(crate) fn features(thread: &Thread) -> Features {
    let (speakers, last) = (speakers(thread), thread.posts.len() - 1);
    let (own, before) = (own_words(thread, last), if last > 1 { own_words(thread, last - 1) } else { String::new() });
    let prose = Vec::from_iter(own.split("```").step_by(2)).join(" _code ");
    let end = format!("{} _end", ends(&prose, 0, 120)[1]);
    let (who, size) = (role(speakers.get(last)), (own.len() / 40 + 1).ilog2().min(6));
    let shape = format!(
        "{who} after{} {who} size{size} {who} place{} {who} again{} {who} asks{}",
        role(speakers.get(last - 1)),
        last.min(3),
        speakers[..last].contains(&speakers[last]),
        ends(&prose, 0, 200)[1].contains('?'),
    );
    Features::default()
        .with("shape", 0.8, true, [shape.as_str()])
        .with("opening", 0.4, true, [opening(&prose).as_str()])
        .with("post", 1.0, true, ends(&prose, 600, 200))
        .with("end", 0.4, true, [end.as_str()])
        .with("before", 0.4, true, [ends(&before, 0, 300)[1]])
}
