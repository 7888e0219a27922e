//! What the site says about a thread: its state, tags, category and dates. None of it is an input to the model.
//!
//! They are kept among the record's other fields, just as they came, so that rewriting a record loses nothing.

use serde::Serialize;
use serde_json::Value;

use crate::text::lines::has_word;
use crate::{Thread, read, spelling};

pub(crate) const STATE: &str = "state";
/// A tracker's labels are kept here too, since `labels` holds the known answers.
pub(crate) const TAGS: &str = "tags";
pub(crate) const CATEGORY: &str = "category";
pub(crate) const CLOSED_AT: &str = "closed_at";

/// By [`spelling::key`]. In every other state that is known, a ticket is still worked on.
const CLOSED: &str = "solved resolved done completed fixed cancelled canceled archived deleted spam merged rejected \
    discarded declined wontfix duplicate geschlossen gelöst erledigt fermé résolu cerrado resuelto fechado resolvido \
    chiuso risolto gesloten";

/// Whether the site has closed a thread, which says little about whether it was resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Open,
    Closed,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Closed => "closed",
        }
    }
}

impl Thread {
    /// Where the site says it. A help desk's Pending counts as open, and its Solved as closed.
    pub fn state(&self) -> Option<State> {
        let key = spelling::key(self.field(STATE)?.as_str()?);
        if key.starts_with("closed") || has_word(CLOSED, &key) {
            return Some(State::Closed);
        }
        read::is_ticket_state(&key).then_some(State::Open)
    }

    /// The site's tags, or a tracker's labels.
    pub fn tags(&self) -> Vec<String> {
        self.values_of(TAGS)
    }

    /// A column or further field, by its name in any spelling.
    pub(crate) fn field(&self, name: &str) -> Option<&Value> {
        self.extra.get(name).or_else(|| {
            let wanted = spelling::key(name);
            self.extra.iter().find(|(own, _)| spelling::key(own) == wanted).map(|(_, value)| value)
        })
    }

    /// The names that such a field holds: one, or several in a list or between commas.
    pub(crate) fn values_of(&self, name: &str) -> Vec<String> {
        self.field(name).map(read::names_in).unwrap_or_default()
    }

    /// Keeps one of the site's facts, unless it is empty.
    pub(crate) fn set_fact(&mut self, name: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()) {
            self.extra.insert(name.to_owned(), value);
        }
    }
}
