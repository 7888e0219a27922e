//! A thread's problem as a sparse unit vector: its weightiest terms.

use super::rarity::Rarity;
use super::terms::{Term, terms};
use super::{builtin, keep_first};
use crate::Thread;
use crate::nn::math::sparse_dot;

const MOST_TERMS: usize = 48;

/// Ascending by hash. It comes from the title and the question, and is the same whatever the model.
#[derive(Clone, Debug, Default)]
pub(super) struct Vector(pub(super) Box<[Term]>);

impl Vector {
    pub(super) fn of(thread: &Thread) -> Self {
        Self::new(terms(thread), builtin::rarity())
    }

    pub(super) fn new(mut terms: Vec<Term>, rarity: Rarity) -> Self {
        terms.iter_mut().for_each(|(term, weight)| *weight *= rarity.of(*term));
        Self::of_weightiest(terms, MOST_TERMS)
    }

    pub(super) fn of_weightiest(mut terms: Vec<Term>, most: usize) -> Self {
        terms.retain(|(_, weight)| *weight > 0.0);
        keep_first(&mut terms, most, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let length = terms.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        terms.sort_unstable_by_key(|(term, _)| *term);
        Self(terms.into_iter().map(|(term, weight)| (term, weight / length)).collect())
    }

    pub(super) fn cosine(&self, other: &Self) -> f32 {
        sparse_dot(&self.0, &other.0)
    }
}
