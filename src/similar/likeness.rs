//! How likely two of the user's threads are about the same problem. `docs/duplicates.md` says what each figure was
//! fitted on.

use jiff::civil::{Date, date};

use super::meaning::{self, Meaning};
use super::rounded;
use crate::Thread;

/// The parts of the log-odds.
const WORDS: f32 = 1.05;
const MEANING: f32 = 1.84;
const NEARNESS: f32 = 0.69;
const LENGTH: f32 = 0.32;
const BIAS: f32 = -1.57;
const USUAL_TERMS: f32 = 180.0;
/// Keeps the log-odds of the words' cosine finite.
const MARGIN: f32 = 0.03;

/// What two threads have in common.
#[derive(Clone, Copy, Default)]
pub(super) struct Likeness {
    /// The cosine of their vectors of terms.
    pub(super) words: f32,
    /// Of the other thread, in nats above the usual. A cosine flatters a short text, such as a template left blank.
    length: f32,
    /// As [`Calendar::nearness`] gives it.
    nearness: f32,
    /// The cosine of the network's vectors.
    meaning: Option<f32>,
}

impl Likeness {
    pub(super) fn new(words: f32, terms_of_other: usize) -> Self {
        Self { words: words.min(1.0), length: ((terms_of_other + 1) as f32 / USUAL_TERMS).ln(), ..Self::default() }
    }

    pub(super) fn with_nearness(self, nearness: f32) -> Self {
        Self { nearness, ..self }
    }

    pub(super) fn with_meanings(self, own: Option<&Meaning>, other: Option<&Meaning>) -> Self {
        Self { meaning: own.zip(other).map(|(own, other)| meaning::cosine(&own.0, &other.0)), ..self }
    }

    /// Where it is not known, what it usually is between candidates with such words.
    pub(super) fn meaning(self) -> f32 {
        self.meaning.unwrap_or(0.4 + 0.5 * self.words)
    }

    pub(super) fn log_odds(self) -> f32 {
        let (words, nearness, meaning) = (self.words, self.nearness, self.meaning());
        // The same text is a duplicate however many years lie between, and however short it is.
        let circumstances = (NEARNESS * nearness + LENGTH * self.length) * (1.0 - words);
        BIAS + WORDS * ((words + MARGIN) / (1.0 + MARGIN - words)).ln() + MEANING * meaning + circumstances
    }

    pub(super) fn score(self) -> f32 {
        rounded(1.0 / (1.0 + (-self.log_odds()).exp()))
    }
}

/// When a thread was opened, counted from the first of 1980.
pub(super) type Day = u16;

/// Earlier dates are placeholders.
pub(super) fn day(thread: &Thread) -> Option<Day> {
    let opened = thread.created_at.as_ref().or_else(|| thread.posts.first()?.created_at.as_ref())?;
    let opened: Date = opened.trim().get(..10)?.parse().ok()?;
    Day::try_from((opened - date(1980, 1, 1)).get_days()).ok()
}

/// The days of a set's threads, ascending.
pub(super) struct Calendar(Vec<Day>);

impl FromIterator<Option<Day>> for Calendar {
    fn from_iter<I: IntoIterator<Item = Option<Day>>>(days: I) -> Self {
        let mut days = Vec::from_iter(days.into_iter().flatten());
        days.sort_unstable();
        Self(days)
    }
}

impl Calendar {
    /// Reports of one problem come close together. Time is measured by the share of all threads that were opened
    /// between the two, so a busy tracker and a quiet one are alike. It is 0 for a usual pair, or without dates.
    pub(super) fn nearness(&self, own: Option<Day>, other: Option<Day>) -> f32 {
        const USUAL: f32 = 0.25;
        const LEAST: f32 = 0.02;
        /// The dates of fewer threads say little.
        const FEW: f32 = 20.0;
        let Some((own, other)) = own.zip(other) else { return 0.0 };
        let between =
            self.0.partition_point(|&day| day <= own.max(other)) - self.0.partition_point(|&day| day < own.min(other));
        let share = (between as f32 + USUAL * FEW) / (self.0.len() as f32 + FEW);
        ((USUAL + LEAST) / (share + LEAST)).ln()
    }
}
