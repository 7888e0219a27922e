//! Threads in memory, each of which is compared with the others. A search takes the same time however many there are
//! and however alike, so that searching for all of them takes linear time.

use rayon::prelude::*;

use super::likeness::{Calendar, Day, Likeness, day};
use super::profile::{Counts, Profile};
use super::terms::headline_terms;
use super::{Index, MOST_CANDIDATES, Match, Meaning, Vector};
use crate::Thread;

/// All that is needed to compare a thread: about a kilobyte.
pub(crate) struct Question {
    profile: Profile,
    headline: Profile,
    meaning: Option<Meaning>,
    day: Option<Day>,
}

impl Question {
    pub(crate) fn new(thread: &Thread, meaning: Option<Meaning>) -> Self {
        Self { profile: Profile::of(thread), headline: Profile::new(headline_terms(thread)), meaning, day: day(thread) }
    }
}

pub(crate) struct Collection<'a> {
    questions: Vec<&'a Question>,
    pub(super) words: Vec<Vector>,
    pub(super) headlines: Vec<Vector>,
    calendar: Calendar,
}

impl<'a> Collection<'a> {
    /// The oldest comes first. Each is known by its place from here on.
    pub(crate) fn new(questions: Vec<&'a Question>) -> Self {
        let weighted = |part: fn(&Question) -> &Profile| -> Vec<Vector> {
            let counts = Counts::new(questions.iter().map(|question| part(question)));
            questions.par_iter().map(|question| counts.weigh(part(question))).collect()
        };
        let (words, headlines) = (weighted(|question| &question.profile), weighted(|question| &question.headline));
        let calendar = questions.iter().map(|question| question.day).collect();
        Self { questions, words, headlines, calendar }
    }

    /// For each of `queries`, the earlier thread that it most likely repeats, among those that it `may_pair` with.
    pub(crate) fn originals(
        &self,
        queries: &[usize],
        may_pair: impl Fn(usize, usize) -> bool + Sync,
    ) -> Vec<Option<Match>> {
        let likeness = |own: usize, other: usize| {
            let nearness = self.calendar.nearness(self.questions[own].day, self.questions[other].day);
            self.likeness(own, other).with_nearness(nearness)
        };
        let all = Vec::from_iter(0..self.questions.len());
        let may_pair = |own, other| other < own && may_pair(own, other);
        search(&self.words, queries, &all, may_pair, |own, found| likeliest(found, |other| likeness(own, other)))
    }

    /// The same `among` some threads, whatever their dates.
    pub(crate) fn look_alikes(
        &self,
        queries: &[usize],
        among: &[usize],
        may_pair: impl Fn(usize, usize) -> bool + Sync,
    ) -> Vec<Option<Match>> {
        search(&self.words, queries, among, may_pair, |own, found| likeliest(found, |other| self.likeness(own, other)))
    }

    /// Without the dates.
    pub(super) fn likeness(&self, own: usize, other: usize) -> Likeness {
        let meaning = |place: usize| self.questions[place].meaning.as_ref();
        Likeness::new(self.words[own].cosine(&self.words[other]), self.questions[other].profile.0.len())
            .with_meanings(meaning(own), meaning(other))
    }
}

/// What `choose` makes of each query and its candidates, which their `vectors` pick from the ascending places `among`.
pub(super) fn search<T: Send>(
    vectors: &[Vector],
    queries: &[usize],
    among: &[usize],
    may_pair: impl Fn(usize, usize) -> bool + Sync,
    choose: impl Fn(usize, Vec<usize>) -> T + Sync,
) -> Vec<T> {
    let index = Index::new(among.iter().map(|&place| &vectors[place]));
    let one = |sums: &mut Vec<f32>, &own: &usize| {
        let around = among.partition_point(|&place| place < own);
        let wanted = |found: usize| among[found] != own && may_pair(own, among[found]);
        let found = index.nearby(&vectors[own], around, MOST_CANDIDATES, wanted, sums);
        choose(own, found.into_iter().map(|found| among[found.place]).collect())
    };
    queries.par_iter().map_init(|| vec![0.0; index.vectors], one).collect()
}

/// Of equals, the oldest.
fn likeliest(places: Vec<usize>, likeness: impl Fn(usize) -> Likeness) -> Option<Match> {
    let scored = places.into_iter().map(|place| Match { place, score: likeness(place).score() });
    scored.max_by(|a, b| a.score.total_cmp(&b.score).then(b.place.cmp(&a.place)))
}
