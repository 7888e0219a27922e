//! Splits threads into groups that are each about one problem.
//!
//! Close pairs are taken in turn, the closest first, and their two groups are joined if their members are close on
//! average. So a chain of pairs cannot drift from one problem to another.

use ahash::{AHashMap, AHashSet};
use rayon::prelude::*;

use super::collection::search;
use super::{Collection, Match, Vector, keep_first};

/// The shares of three cosines in a pair's closeness. The headline counts most, since two reports of one problem often
/// come from very different machines.
const HEADLINE: f32 = 0.4;
const WORDS: f32 = 0.3;
const MEANING: f32 = 0.3;
const CLOSE: f32 = 0.36;
/// In a second round, this is enough to join a group that has a core of so many members.
const LOOSELY_CLOSE: f32 = 0.3;
const CORE: usize = 3;
const MOST_PAIRS_EACH: usize = 8;
/// So many members stand for a larger group.
const SAMPLE: usize = 8;
/// Titles such as "Cannot install" are alike for any problem, so the whole questions must agree a little too.
const LEAST_MEAN_WORDS: f32 = 0.11;

impl Collection<'_> {
    /// The groups among the ascending `places`. Each member has its mean closeness to the rest, and the most typical
    /// comes first.
    pub(crate) fn groups(&self, places: &[usize]) -> Vec<Vec<Match>> {
        let mut group_of: AHashMap<usize, usize> = places.iter().copied().zip(0..).collect();
        let mut groups = Vec::from_iter(places.iter().map(|&place| vec![place]));
        let pairs = self.close_pairs(places);
        for (least_closeness, least_members) in [(CLOSE, 1), (LOOSELY_CLOSE, CORE)] {
            let mut tried = AHashSet::new();
            for (_, pair) in &pairs {
                let mut pair = pair.map(|place| group_of[&place]);
                pair.sort_by_key(|&group| (groups[group].len(), group));
                let [smaller, larger] = pair;
                // Two groups get another try once one of them has doubled.
                let attempt = pair.map(|group| (group, groups[group].len().ilog2()));
                if smaller == larger || groups[larger].len() < least_members || !tried.insert(attempt) {
                    continue;
                }
                if mean_over_pairs(&groups[smaller], &groups[larger], |a, b| self.closeness(a, b)) >= least_closeness {
                    let moved = std::mem::take(&mut groups[smaller]);
                    group_of.extend(moved.iter().map(|&place| (place, larger)));
                    groups[larger].extend(moved);
                }
            }
        }
        groups.par_iter().filter(|members| self.is_a_problem(members)).map(|members| self.ranked(members)).collect()
    }

    /// A few threads are often alike by chance, so a small group must be the closer.
    fn is_a_problem(&self, members: &[usize]) -> bool {
        let least_closeness = match members.len() {
            0..3 => return false,
            3 => 0.5,
            4 => 0.42,
            _ => 0.0,
        };
        mean_over_pairs(members, members, |a, b| self.closeness(a, b)) >= least_closeness
            && mean_over_pairs(members, members, |a, b| self.likeness(a, b).words) >= LEAST_MEAN_WORDS
    }

    /// The closest first.
    fn close_pairs(&self, places: &[usize]) -> Vec<(f32, [usize; 2])> {
        let closest_first = |a: &(f32, [usize; 2]), b: &(f32, [usize; 2])| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        let closest = |own: usize, found: Vec<usize>| {
            let pairs = found.into_iter().map(|other| (self.closeness(own, other), [own.min(other), own.max(other)]));
            let mut pairs = Vec::from_iter(pairs.filter(|(closeness, _)| *closeness >= CLOSE));
            keep_first(&mut pairs, MOST_PAIRS_EACH, closest_first);
            pairs
        };
        let found_by = |vectors: &Vec<Vector>| search(vectors, places, places, |_, _| true, closest).concat();
        let mut pairs = [&self.words, &self.headlines].map(found_by).concat();
        pairs.par_sort_unstable_by(closest_first);
        pairs.dedup();
        pairs
    }

    fn ranked(&self, members: &[usize]) -> Vec<Match> {
        let typical = |&place: &usize| {
            let others = sample(members, 2 * SAMPLE).filter(|&other| other != place);
            Match { place, score: mean(others.map(|other| self.closeness(place, other))) }
        };
        let mut ranked: Vec<Match> = members.par_iter().map(typical).collect();
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.place.cmp(&b.place)));
        ranked
    }

    fn closeness(&self, a: usize, b: usize) -> f32 {
        let likeness = self.likeness(a, b);
        HEADLINE * self.headlines[a].cosine(&self.headlines[b]) + WORDS * likeness.words + MEANING * likeness.meaning()
    }
}

fn mean_over_pairs(one: &[usize], other: &[usize], measure: impl Fn(usize, usize) -> f32) -> f32 {
    let pairs = sample(one, SAMPLE).flat_map(|a| sample(other, SAMPLE).map(move |b| (a, b)));
    mean(pairs.filter(|(a, b)| a != b).map(|(a, b)| measure(a, b)))
}

/// At most so many, evenly spread.
fn sample(members: &[usize], most: usize) -> impl Iterator<Item = usize> {
    let count = most.min(members.len());
    (0..count).map(move |turn| members[turn * members.len() / count])
}

fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
