//! A thread's problem as a sparse unit vector: its weightiest terms.

use super::builtin;
use super::rarity::Rarity;
use super::terms::{Term, terms};
use crate::Thread;

const MOST_TERMS: usize = 48;

/// At most 400 bytes. It comes from the title and the question, and is the same whatever the model.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vector(pub(super) Box<[Term]>);

impl Vector {
    pub(crate) fn of(thread: &Thread) -> Self {
        Self::new(terms(thread), builtin::rarity())
    }

    pub(super) fn new(mut terms: Vec<Term>, rarity: Rarity) -> Self {
        terms.iter_mut().for_each(|(term, weight)| *weight *= rarity.of(*term));
        terms.retain(|(_, weight)| *weight > 0.0);
        terms.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        terms.truncate(MOST_TERMS);
        let length = terms.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        Self(terms.into_iter().map(|(term, weight)| (term, weight / length)).collect())
    }
}
