//! Finds threads about the same problem.
//!
//! A thread's `terms`, weighted by their `rarity`, make a sparse `vector`, and an `index` finds the closest vectors.
//! The `builtin` index is a `shelf` of links and notes, and also ranks by the question's `meaning`.
//!
//! Among the user's own threads, each has a `profile`, whose terms are weighted by how rare they are there, and a pair
//! has a `likeness`. An `archive` keeps them in a `cache`, and finds its `meanings` only as they are needed. A
//! `collection` is in memory, and is searched for each of its own threads, or split into `groups`.

mod archive;
pub(crate) mod builtin;
mod cache;
mod collection;
mod groups;
mod identity;
mod index;
mod indexing;
mod likeness;
mod meaning;
mod meanings;
mod profile;
mod rarity;
mod shelf;
mod stamp;
mod terms;
mod vector;

pub use self::archive::Archive;
pub(crate) use self::collection::{Collection, Question};
pub(crate) use self::identity::{Name, is_same_thread};
use self::index::Index;
pub(crate) use self::index::Match;
pub(crate) use self::indexing::write_index;
pub(crate) use self::meaning::Meaning;
use self::vector::Vector;
use crate::Thread;
use crate::prediction::RESOLVED;

/// A number as it is stored, which need not be aligned.
type Word = [u8; 4];

/// The most look-alikes that a prediction lists.
pub(crate) const MOST_LISTED: usize = 3;

/// The least score of a look-alike among the user's own threads.
pub(crate) const LEAST_LOOK_ALIKE: f32 = 0.25;
/// From this score on, a duplicate is at least as likely as not.
pub(crate) const LIKELY_DUPLICATE: f32 = 0.5;
/// No thread with a lower cosine of the words is a candidate.
const LEAST_WORDS: f32 = 0.04;
/// A query weighs no more candidates in full. Further ones would hardly ever come first.
const MOST_CANDIDATES: usize = 24;

/// Leaves the first `most` in `order`, without sorting the others.
fn keep_first<T>(items: &mut Vec<T>, most: usize, order: impl Fn(&T, &T) -> std::cmp::Ordering) {
    if items.len() > most {
        items.select_nth_unstable_by(most, &order);
        items.truncate(most);
    }
    items.sort_unstable_by(order);
}

/// A score as it is shown.
fn rounded(score: f32) -> f32 {
    (score.min(1.0) * 1e3).round() / 1e3
}

/// Whether the site's mark or the thread's labels say that it is solved. `None` where neither says anything.
fn known_as_solved(thread: &Thread) -> Option<bool> {
    if thread.accepted_post.is_some() { Some(true) } else { thread.status().map(|status| status == RESOLVED) }
}
