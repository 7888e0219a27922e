//! An inverted index: for each term, the vectors that have it. A query touches only those that share a term with it.

use std::borrow::Cow;

use super::Word;
use super::{LEAST_WORDS, Vector, keep_first, rounded};

/// A term's top bits choose its bucket. A posting holds, from the top: the vector's place, the term's next bits,
/// and its weight.
const BUCKET_BITS: u32 = 16;
const CHECK_BITS: u32 = 4;
const WEIGHT_BITS: u32 = 7;
const FULL_WEIGHT: u32 = (1 << WEIGHT_BITS) - 1;
/// A bounded search reads so many of a bucket's postings on either side.
const REACH: usize = 64;
/// Further vectors are left out.
pub(super) const MOST_VECTORS: usize = 1 << (32 - CHECK_BITS - WEIGHT_BITS);

pub(super) struct Index {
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
    pub(super) fn new<'a>(vectors: impl IntoIterator<Item = &'a Vector>) -> Self {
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

    /// The `most` best of those whose cosine is at least `least`.
    pub(super) fn within(&self, query: &Vector, least: f32, most: usize) -> Vec<Match> {
        self.among(query, least, most, |_| true)
    }

    /// The same among the places that are `wanted`.
    pub(super) fn among(&self, query: &Vector, least: f32, most: usize, wanted: impl Fn(usize) -> bool) -> Vec<Match> {
        let mut sums = vec![0.0f32; self.vectors];
        for &(term, weight) in &query.0 {
            products(self.postings_of(term), term, weight).for_each(|(place, product)| sums[place] += product);
        }
        best(sums.into_iter().enumerate().filter(|&(place, sum)| sum >= least && wanted(place)), most)
    }

    /// The same in bounded time: each term counts only for the vectors that are nearest to the place `around`. So a
    /// rare term is followed everywhere. `sums` has a zero for each vector, before and after.
    pub(super) fn nearby(
        &self,
        query: &Vector,
        around: usize,
        most: usize,
        wanted: impl Fn(usize) -> bool,
        sums: &mut [f32],
    ) -> Vec<Match> {
        let mut touched = Vec::new();
        for &(term, weight) in &query.0 {
            let postings = self.postings_of(term);
            let middle = postings.partition_point(|posting| place(u32::from_le_bytes(*posting)) < around);
            let near = &postings[middle.saturating_sub(REACH)..postings.len().min(middle + REACH)];
            for (place, product) in products(near, term, weight).filter(|(_, product)| *product > 0.0) {
                touched.extend((sums[place] == 0.0).then_some(place));
                sums[place] += product;
            }
        }
        let sums = touched.into_iter().map(|place| (place, std::mem::take(&mut sums[place])));
        best(sums.filter(|&(place, sum)| sum >= LEAST_WORDS && wanted(place)), most)
    }

    /// Ascending by place, among those of other terms.
    fn postings_of(&self, term: u32) -> &[Word] {
        let [start, end] = [0, 1].map(|next| u32::from_le_bytes(self.starts[bucket(term) + next]) as usize);
        &self.postings[start..end]
    }
}

/// What a query's term adds to the cosine with each vector that has it.
fn products(postings: &[Word], term: u32, weight: f32) -> impl Iterator<Item = (usize, f32)> {
    let (postings, weight) = (postings.iter().copied().map(u32::from_le_bytes), weight / FULL_WEIGHT as f32);
    let own = postings.filter(move |posting| (posting >> WEIGHT_BITS) % (1 << CHECK_BITS) == check(term));
    own.map(move |posting| (place(posting), weight * (posting & FULL_WEIGHT) as f32))
}

fn best(cosines: impl Iterator<Item = (usize, f32)>, most: usize) -> Vec<Match> {
    let mut matches = Vec::from_iter(cosines.map(|(place, cosine)| Match { place, score: rounded(cosine) }));
    keep_first(&mut matches, most, |a, b| b.score.total_cmp(&a.score).then(a.place.cmp(&b.place)));
    matches
}

fn place(posting: u32) -> usize {
    (posting >> (CHECK_BITS + WEIGHT_BITS)) as usize
}

fn bucket(term: u32) -> usize {
    (term >> (32 - BUCKET_BITS)) as usize
}

fn check(term: u32) -> u32 {
    (term >> (32 - BUCKET_BITS - CHECK_BITS)) % (1 << CHECK_BITS)
}
