//! The index that is built into the program: links to solved threads of the training corpus, with their causes, the
//! labeller's notes and their vectors. It holds none of their text.

use std::sync::LazyLock;

use super::meaning::{self, Meaning, Spread};
use super::rarity::Rarity;
use super::shelf::{Shelf, take_section};
use super::terms::terms_of_line;
use super::{MOST_LISTED, Match, Vector, rounded};
use crate::{Classifier, Prediction, Similar, Thread};

/// A score's shares of three cosines: of the words, of the network's vectors, and of the words with the note's.
const WORDS: f32 = 0.38;
const MEANING: f32 = 0.38;
const NOTE: f32 = 0.24;
/// The least score of a list's first thread. A further one must be closer, as it has less to add.
const FIRST: f32 = 0.36;
const FURTHER: f32 = 0.4;
/// The words choose the candidates, so that few vectors are read. Hardly any with a lower cosine would be listed.
const LEAST_WORDS: f32 = 0.08;
const MOST_CANDIDATES: usize = 48;
/// Notes are read for the best so many.
const MOST_NOTES: usize = 8;

struct Builtin {
    shelf: Shelf,
    rarity: Rarity<'static>,
    /// Each is four lines: an id, a link, a cause and a note.
    records: &'static [u8],
    /// The hash of the weights that made the vectors.
    model: &'static [u8],
    spread: Spread<'static>,
    vectors: &'static [u8],
}

static BUILTIN: LazyLock<Builtin> = LazyLock::new(|| {
    let read = |mut bytes| {
        let shelf = Shelf::read(&mut bytes)?;
        let [rarity, records, model, spread, vectors] = std::array::from_fn(|_| take_section(&mut bytes));
        let (rarity, spread) = (Rarity(rarity?.as_chunks().0), Spread(spread?.as_chunks().0.as_chunks().0));
        Some(Builtin { shelf, rarity, records: records?, model: model?, spread, vectors: vectors? })
    };
    read(include_bytes!("../../models/similar.index")).expect("the built-in index has this program's format")
});

pub(super) fn rarity() -> Rarity<'static> {
    BUILTIN.rarity
}

/// The hash of the built-in model's weights.
pub(super) fn model() -> &'static [u8] {
    BUILTIN.model
}

pub(super) fn meaning_bytes() -> usize {
    BUILTIN.spread.0.len() / 2
}

/// `question` is the vector that `classifier` gave. Only the built-in model's can be compared.
pub(crate) fn meaning(question: &[f32], classifier: &Classifier) -> Option<Meaning> {
    is_model(classifier).then(|| Meaning(BUILTIN.spread.pack(question).into()))
}

pub(super) fn is_model(classifier: &Classifier) -> bool {
    classifier.model().weights_hash().as_bytes() == model()
}

/// The index knows only the built-in model's vectors and causes, so any other model gets no list.
pub(crate) fn look_alikes(thread: &Thread, prediction: &Prediction) -> Vec<Similar> {
    let index = &*BUILTIN;
    let Some(meaning) = prediction.meaning.as_ref().filter(|_| !prediction.no_error) else { return Vec::new() };
    let sure_cause = prediction.cause.as_ref().filter(|cause| cause.confident).map(|cause| cause.label.as_str());
    let ranked = index.ranked(&Vector::of(thread), &meaning.0, sure_cause);
    let listed = index.shelf.others(thread, ranked).take(MOST_LISTED).enumerate();
    let listed = listed.take_while(|(rank, found)| *rank == 0 || found.score >= FURTHER);
    let describe = |(_, Match { place, score })| {
        let [id, url, cause, note] = index.record(place);
        let [url, cause, note] = [url, cause, note].map(|field| (!field.is_empty()).then(|| field.to_owned()));
        Similar { id: id.into(), url, score, cause, note, title: None, fix: None }
    };
    listed.map(describe).collect()
}

impl Builtin {
    /// The threads that are close enough to head a list and have no other cause than `sure_cause`, best first.
    fn ranked(&self, words: &Vector, packed: &[u8], sure_cause: Option<&str>) -> Vec<Match> {
        let mut found = self.shelf.index.within(words, LEAST_WORDS, MOST_CANDIDATES);
        for Match { place, score } in &mut found {
            let vector = &self.vectors[*place * packed.len()..][..packed.len()];
            *score = WORDS * *score + MEANING * meaning::cosine(packed, vector);
        }
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        let with_note = |Match { place, score }| {
            let [.., cause, note] = self.record(place);
            sure_cause.is_none_or(|sure| cause.is_empty() || cause == sure).then(|| {
                let note = Vector::new(terms_of_line(note), self.rarity);
                Match { place, score: rounded(score + NOTE * words.cosine(&note)) }
            })
        };
        // A note is a few words, so its cosine with a question's stays below a half.
        let hopeful = found.into_iter().take_while(|found| found.score + NOTE / 2.0 >= FIRST);
        let mut found = Vec::from_iter(hopeful.filter_map(with_note).take(MOST_NOTES));
        found.retain(|found| found.score >= FIRST);
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        found
    }

    fn record(&self, place: usize) -> [&'static str; 4] {
        let range = self.shelf.record(place);
        let record = std::str::from_utf8(&self.records[range.start as usize..range.end as usize]);
        let mut lines = record.expect("it was written from text").split('\n');
        std::array::from_fn(|_| lines.next().unwrap_or_default())
    }
}
