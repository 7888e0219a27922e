//! Finds solved threads about the same problem.
//!
//! A thread's `terms`, weighted by their `rarity`, make a sparse `vector`, and an `index` finds the closest vectors.
//! None of it depends on the model. A `shelf` is an index with a record for each thread: the `builtin` one holds
//! links, and an `archive` the user's own threads.

mod archive;
pub(crate) mod builtin;
mod cache;
mod identity;
mod index;
mod rarity;
mod shelf;
mod stamp;
mod terms;
mod vector;

pub(crate) use self::archive::Archive;
pub(crate) use self::builtin::add_builtin;
pub(crate) use self::index::{Index, Match};
pub(crate) use self::vector::Vector;
use crate::Thread;
use crate::prediction::RESOLVED;

/// The most look-alikes that a prediction lists.
pub(crate) const MOST_LISTED: usize = 3;

/// Whether the site's mark or the thread's labels say that it is solved. `None` where neither says anything.
fn known_as_solved(thread: &Thread) -> Option<bool> {
    if thread.accepted_post.is_some() { Some(true) } else { thread.status().map(|status| status == RESOLVED) }
}
