//! Whether the rows of a table are plainly questions and their replies. Tone alone cannot tell, since a customer's
//! ticket may sound like a reply, so the rows must also be about the same things as their neighbours.

use super::BUILTIN;
use super::starts::{LOOK_BACK, Topic, alone};

/// A text with a lower score reads as a reply, and one above 0 as a question.
const REPLY: f32 = -0.5;
const SURE_REPLY: f32 = -1.0;
/// Rows that are less alike share only common words.
const RELATED: f32 = 0.02;
const NEIGHBOURS: usize = 2;
/// In a smaller table nearly all rows are neighbours, so their order proves little.
const ROWS_TO_TEST: usize = 16;
const STANDARD_ERRORS: f32 = 3.2;

pub(crate) fn are_conversations(rows: &[&str]) -> bool {
    let tones = Vec::from_iter(rows.iter().map(|row| BUILTIN.starts.alone.scores(&alone(row))[0]));
    let below = |score: f32| Vec::from_iter((1..rows.len()).filter(|&place| tones[place] < score));
    let replies = below(REPLY);
    if replies.len() < 2.max(rows.len() / 6) || !tones.iter().any(|&tone| tone > 0.0) {
        return false;
    }
    let topics = Vec::from_iter(rows.iter().map(|row| Topic::new(row)));
    let order = orderliness(&topics);
    if rows.len() >= ROWS_TO_TEST {
        return order > STANDARD_ERRORS;
    }
    let answers = |&place: &usize| topics[place].likeness_to(&topics[place.saturating_sub(LOOK_BACK)..place]) > RELATED;
    tones[0] > 0.0 && 6 * below(SURE_REPLY).len() >= rows.len() && replies.iter().any(answers) && order > -0.3
}

/// By how many standard errors a row's closest match is its neighbour more often than in shuffled rows.
fn orderliness(topics: &[Topic]) -> f32 {
    let (mut excess, mut variance) = (0.0, 0.25);
    for (place, topic) in topics.iter().enumerate() {
        let others = || (0..topics.len()).filter(|&other| other != place);
        let is_neighbour = |other: &usize| other.abs_diff(place) <= NEIGHBOURS;
        let closest = others().map(|other| (topic.likeness(&topics[other]), other)).max_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((_, other)) = closest.filter(|(likeness, _)| *likeness > RELATED) {
            let chance = others().filter(is_neighbour).count() as f32 / (topics.len() - 1) as f32;
            excess += f32::from(is_neighbour(&other)) - chance;
            variance += chance * (1.0 - chance);
        }
    }
    excess / variance.sqrt()
}
