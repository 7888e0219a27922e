//! An inverted index: for each term, the vectors that have it. A query touches only those that share a term with it.

use std::borrow::Cow;

use super::Word;
use super::{Vector, keep_first, rounded};

/// The least cosine similarity that counts as close.
const CLOSE: f32 = 0.35;

/// A term's top bits choose its bucket. A posting holds, from the top: the vector's place, the term's next bits,
/// and its weight.
const BUCKET_BITS: u32 = 16;
const CHECK_BITS: u32 = 4;
const WEIGHT_BITS: u32 = 7;
const FULL_WEIGHT: u32 = (1 << WEIGHT_BITS) - 1;
/// Further vectors are left out.
pub(super) const MOST_VECTORS: usize = 1 << (32 - CHECK_BITS - WEIGHT_BITS);

pub(crate) struct Index {
    pub(super) vectors: usize,
    /// Where each bucket's postings start, and where the last one's end.
    pub(super) starts: Cow<'static, [Word]>,
    pub(super) postings: Cow<'static, [Word]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Match {
    /// Its place among the vectors that the index was made from.
    pub(crate) place: usize,
    pub(crate) score: f32,
}

impl Index {
    pub(crate) fn new<'a>(vectors: impl IntoIterator<Item = &'a Vector>) -> Self {
        let vectors: Vec<&Vector> = vectors.into_iter().take(MOST_VECTORS).collect();
        let mut starts = vec![0u32; (1 << BUCKET_BITS) + 1];
        vectors.iter().flat_map(|vector| &vector.0).for_each(|&(term, _)| starts[bucket(term)] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut postings = vec![Word::default(); total as usize];
        for (place, vector) in vectors.iter().enumerate().rev() {
            for &(term, weight) in &vector.0 {
                let start = &mut starts[bucket(term)];
                *start -= 1;
                let weight = (weight * FULL_WEIGHT as f32).round() as u32;
                let posting = ((place as u32) << CHECK_BITS | check(term)) << WEIGHT_BITS | weight;
                postings[*start as usize] = posting.to_le_bytes();
            }
        }
        let starts = starts.into_iter().map(u32::to_le_bytes).collect();
        Self { vectors: vectors.len(), starts, postings: postings.into() }
    }

    /// Every vector that is close to `query`, best first. One that is in the index finds itself.
    pub(crate) fn closest(&self, query: &Vector) -> Vec<Match> {
        self.within(query, CLOSE, usize::MAX)
    }

    /// The `most` best of those whose cosine is at least `least`.
    pub(super) fn within(&self, query: &Vector, least: f32, most: usize) -> Vec<Match> {
        self.among(query, least, most, |_| true)
    }

    /// The same among the places that are `wanted`.
    pub(super) fn among(&self, query: &Vector, least: f32, most: usize, wanted: impl Fn(usize) -> bool) -> Vec<Match> {
        let mut sums = vec![0.0f32; self.vectors];
        for &(term, weight) in &query.0 {
            let [start, end] = [0, 1].map(|next| u32::from_le_bytes(self.starts[bucket(term) + next]) as usize);
            for posting in self.postings[start..end].iter().copied().map(u32::from_le_bytes) {
                if (posting >> WEIGHT_BITS) % (1 << CHECK_BITS) == check(term) {
                    sums[(posting >> (CHECK_BITS + WEIGHT_BITS)) as usize] += weight * (posting & FULL_WEIGHT) as f32;
                }
            }
        }
        let close =
            sums.into_iter().enumerate().filter(|&(place, sum)| sum >= least * FULL_WEIGHT as f32 && wanted(place));
        let score = |sum: f32| rounded(sum / FULL_WEIGHT as f32);
        let mut matches: Vec<Match> = close.map(|(place, sum)| Match { place, score: score(sum) }).collect();
        keep_first(&mut matches, most, |a, b| b.score.total_cmp(&a.score).then(a.place.cmp(&b.place)));
        matches
    }
}

fn bucket(term: u32) -> usize {
    (term >> (32 - BUCKET_BITS)) as usize
}

fn check(term: u32) -> u32 {
    (term >> (32 - BUCKET_BITS - CHECK_BITS)) % (1 << CHECK_BITS)
}
