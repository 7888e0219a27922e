//! A question's terms before they are weighted, and the weights that a set of threads gives them.
//!
//! What a project's template asks, and the project's own name, are rare in the world and tell nothing there.

use super::terms::{Term, detailed_terms};
use super::{Vector, Word, builtin, keep_first};
use crate::Thread;

const MOST_KEPT: usize = 256;
const MOST_WEIGHTED: usize = 128;

/// A word holds, from the top: the term's hash, its weight in the thread, and its rarity in the built-in table.
const HASH_BITS: u32 = 22;
const LEVEL_BITS: u32 = 5;
const TOP_LEVEL: u32 = (1 << LEVEL_BITS) - 1;
const LEVELS_PER_WEIGHT: f32 = 10.0;
const LEVELS_PER_NAT: f32 = 3.875;

/// Where so many threads have a term, their own count and the built-in table weigh the same. So two reports of one
/// problem do not make its words common, however small the set.
const TRUSTED_COUNT: f32 = 8.0;
/// A smaller set may be mostly about one problem, whose words must still count. So it is taken as part of one this large.
const FEWEST_THREADS: usize = 300;

/// At most a kilobyte. It depends on no other thread.
#[derive(Clone, Default)]
pub(super) struct Profile(pub(super) Box<[Word]>);

impl Profile {
    pub(super) fn of(thread: &Thread) -> Self {
        Self::new(detailed_terms(thread))
    }

    pub(super) fn new(terms: Vec<Term>) -> Self {
        let rarity = builtin::rarity();
        let terms = terms.into_iter().map(|(term, weight)| (term, weight, rarity.of(term)));
        let mut terms = Vec::from_iter(terms);
        keep_first(&mut terms, MOST_KEPT, |a, b| (b.1 * b.2).total_cmp(&(a.1 * a.2)).then(a.0.cmp(&b.0)));
        let level = |value: f32| (value.round() as u32).clamp(1, TOP_LEVEL);
        let pack = |(term, weight, rarity): (u32, f32, f32)| {
            hash(term) | level(weight * LEVELS_PER_WEIGHT) << LEVEL_BITS | level(rarity * LEVELS_PER_NAT)
        };
        Self(terms.into_iter().map(pack).map(u32::to_le_bytes).collect())
    }

    fn words(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied().map(u32::from_le_bytes)
    }
}

fn hash(word: u32) -> u32 {
    word & !(u32::MAX >> HASH_BITS)
}

/// How many of a set's threads have each term, by the top bits of its hash.
pub(super) struct Counts {
    pub(super) threads: usize,
    /// Their number is a power of two.
    pub(super) slots: Vec<Word>,
}

impl Counts {
    pub(super) fn new<'a>(profiles: impl ExactSizeIterator<Item = &'a Profile>) -> Self {
        let threads = profiles.len();
        let slots = (4 * MOST_KEPT * threads).next_power_of_two().min(1 << HASH_BITS);
        let mut counts = Self { threads, slots: vec![Word::default(); slots] };
        for word in profiles.flat_map(Profile::words) {
            let slot = counts.slot(word);
            counts.slots[slot] = (u32::from_le_bytes(counts.slots[slot]) + 1).to_le_bytes();
        }
        counts
    }

    fn slot(&self, word: u32) -> usize {
        ((u64::from(word) * self.slots.len() as u64) >> 32) as usize
    }

    pub(super) fn weigh(&self, profile: &Profile) -> Vector {
        let weighted = |word: u32| {
            let count = (u32::from_le_bytes(self.slots[self.slot(word)]) as f32).min(self.threads as f32).max(1.0);
            let here = ((self.threads.max(FEWEST_THREADS) + 1) as f32 / count).ln();
            let anywhere = (word & TOP_LEVEL) as f32 / LEVELS_PER_NAT;
            let trust = (count - 1.0) / (count - 1.0 + TRUSTED_COUNT);
            (hash(word), (word >> LEVEL_BITS & TOP_LEVEL) as f32 * (trust * here + (1.0 - trust) * anywhere))
        };
        Vector::of_weightiest(profile.words().map(weighted).collect(), MOST_WEIGHTED)
    }
}
