//! The thread record: what every reader produces and every command takes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::soft_labels::{SoftLabels, likeliest};

/// The author name that marks whoever wrote post 1.
pub(crate) const ASKER: &str = "asker";

/// The field that holds [`Thread::rows`].
pub(crate) const ROWS: &str = "threadcause_rows";

/// A support thread: a question and its replies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Thread {
    /// Unique within `site`.
    pub id: String,
    pub site: Option<String>,
    pub url: Option<String>,
    pub title: String,
    /// An ISO 8601 date or time.
    pub created_at: Option<String>,
    /// Whether every post is present, where that is known.
    pub complete: Option<bool>,
    /// The number of the post that the site marks as the answer. It is no input to the model.
    pub accepted_post: Option<u32>,
    pub posts: Vec<Post>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Labels>,
    /// What the reader noticed, such as missing posts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Fields of a record that this program does not use, kept so that rewriting it loses nothing.
    #[serde(flatten)]
    pub(crate) extra: serde_json::Map<String, serde_json::Value>,
}

/// One post of a [`Thread`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Post {
    /// The site's number for the post, from 1. Numbers may have holes; 0 stands for the post's place in the thread.
    #[serde(default)]
    pub number: u32,
    #[serde(default)]
    pub author: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<String>,
    /// Whether the site marks the author as a maintainer, a moderator or staff. It is no input to the model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub maintainer: bool,
    /// Markdown or plain text.
    pub text: String,
}

/// The known answers for a [`Thread`], to train or evaluate on. Any of them may be missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Labels {
    pub cause: Option<String>,
    pub status: Option<String>,
    /// The number of the post that holds the fix.
    pub fix: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basis: Option<String>,
    /// Whether a GPU is involved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<bool>,
    /// The labeller's reason, in a few words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The labels that apply in each task of the user's own. An empty list says that none does.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tasks: BTreeMap<String, Vec<String>>,
    /// What each post does, as one letter a post.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) acts: Option<String>,
    #[serde(skip_serializing_if = "SoftLabels::is_empty")]
    pub(crate) scores: SoftLabels,
}

impl Labels {
    /// Takes from `other` what `self` lacks. A note explains its cause, and a fix goes with its status.
    pub(crate) fn fill_from(&mut self, other: Self) {
        if self.cause.is_none() && (other.cause.is_some() || !self.has_a_task()) {
            (self.cause, self.basis, self.note) = (other.cause, other.basis, other.note);
        }
        if self.status.is_none() && self.fix.is_none() {
            (self.status, self.fix) = (other.status, other.fix);
        }
        self.gpu = self.gpu.or(other.gpu);
        self.acts = self.acts.take().or(other.acts);
        self.tasks = other.tasks.into_iter().chain(std::mem::take(&mut self.tasks)).collect();
        self.scores.fill_from(other.scores);
    }

    /// Where a task has only probabilities, its likeliest label stands for it in counts and scores.
    pub(crate) fn fill_with_likeliest(&mut self) {
        let SoftLabels { cause, status, fix, .. } = &self.scores;
        self.cause = self.cause.take().or_else(|| likeliest(cause).cloned());
        self.status = self.status.take().or_else(|| likeliest(status).cloned());
        if self.status.as_deref() != Some(crate::prediction::UNRESOLVED) {
            self.fix = self.fix.or_else(|| likeliest(fix)?.parse().ok());
        }
    }

    pub(crate) fn has_a_task(&self) -> bool {
        self.cause.is_some() || self.status.is_some() || self.fix.is_some()
    }
}

impl Thread {
    /// A thread of one post: a question, an error message or a log.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self::default().with_post(Some(ASKER), text)
    }

    /// Appends a post. Whoever writes the first one is the asker.
    pub fn with_post(mut self, author: Option<&str>, text: impl Into<String>) -> Self {
        let number = self.posts.len().checked_sub(1).map_or(1, |last| self.post_number(last).saturating_add(1));
        self.posts.push(Post { number, author: author.map(str::to_owned), text: text.into(), ..Post::default() });
        self
    }

    /// The rows that it came from, counted from 0, if [`read_rows`](crate::ReadOptions::read_rows) read it.
    pub fn rows(&self) -> Vec<usize> {
        self.extra.get(ROWS).and_then(|rows| Vec::deserialize(rows).ok()).unwrap_or_default()
    }

    pub(crate) fn post_number(&self, index: usize) -> u32 {
        match self.posts[index].number {
            0 => index as u32 + 1,
            number => number,
        }
    }

    pub(crate) fn post_index(&self, number: u32) -> Option<usize> {
        (0..self.posts.len()).find(|&index| self.post_number(index) == number)
    }

    pub(crate) fn cause(&self) -> Option<&str> {
        self.labels.as_ref()?.cause.as_deref()
    }

    pub(crate) fn status(&self) -> Option<&str> {
        self.labels.as_ref()?.status.as_deref()
    }

    pub(crate) fn fix(&self) -> Option<u32> {
        self.labels.as_ref()?.fix
    }

    pub(crate) fn task(&self, name: &str) -> Option<&[String]> {
        Some(self.labels.as_ref()?.tasks.get(name)?)
    }

    pub(crate) fn has_labels(&self) -> bool {
        self.labels.as_ref().is_some_and(Labels::has_a_task)
    }

    /// A lone post without a title, as a log or a typed problem is.
    pub(crate) fn is_bare_post(&self) -> bool {
        self.posts.len() == 1 && self.title.trim().is_empty()
    }

    /// Status is only hard to tell on these threads, so they give its honest figure.
    pub(crate) fn is_complete_with_replies(&self) -> bool {
        self.complete == Some(true) && self.posts.len() > 1
    }

    /// The thread as it stood before anyone replied.
    pub(crate) fn question_alone(&self) -> Self {
        Self { posts: self.posts.iter().take(1).cloned().collect(), accepted_post: None, ..self.clone() }
    }

    /// A thread is known by its content, and after an edit by its link with its id or with its first words. The link
    /// alone is not enough: many tickets may point to one page.
    pub(crate) fn identities(&self) -> impl Iterator<Item = u64> + use<> {
        let with_link = |mark: &str| Some(xxh3_64(format!("{} {mark}", self.url.as_ref()?).as_bytes()));
        let by_id = with_link(&self.id).filter(|_| !self.id.is_empty());
        let title = self.title.chars().filter(|c| c.is_alphanumeric()).count();
        let by_words = with_link(&self.opening_letters(title + 40)).filter(|_| title > 0);
        by_id.into_iter().chain(by_words).chain([self.content_hash()])
    }

    /// Tells the same thread in another file or format: a hash of the letters and digits of its title and opening.
    /// Model folders store it, so it must never change.
    pub(crate) fn content_hash(&self) -> u64 {
        xxh3_64(self.opening_letters(20_000).as_bytes())
    }

    fn opening_letters(&self, most: usize) -> String {
        let opening = self.posts.iter().map(|post| post.text.as_str()).find(|text| !text.trim().is_empty());
        let letters = self.title.chars().chain(opening.unwrap_or_default().chars()).filter(|c| c.is_alphanumeric());
        letters.take(most).collect()
    }
}
