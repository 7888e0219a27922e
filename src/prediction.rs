//! What the model says about a thread. The field names are the JSON contract.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::State;

pub(crate) const RESOLVED: &str = "resolved";
pub(crate) const UNRESOLVED: &str = "unresolved";

/// The root cause, status and fix post of one thread. A task that the model lacks is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    pub id: String,
    pub site: Option<String>,
    pub title: String,
    pub url: Option<String>,
    /// How many posts the thread has.
    pub posts: usize,
    /// The bottom line: the status is `resolved`, or the site marks an accepted answer.
    pub resolved: bool,
    pub accepted_post: Option<u32>,
    pub cause: Option<Verdict>,
    pub status: Option<Verdict>,
    /// `None` also when the status is `unresolved`.
    pub fix: Option<Fix>,
    pub similar: Vec<Similar>,
    pub warnings: Vec<String>,
    pub error: Option<ReportedError>,
    /// It never changes `cause`.
    pub known: Option<Known>,
    /// Whether a GPU is involved.
    pub gpu: Option<bool>,
    /// Who should write next. `None` when the thread is resolved.
    pub waiting_on: Option<Party>,
    /// Whether the problem had seemed over, and a later post reports it again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub came_back: bool,
    /// The site's own.
    pub state: Option<State>,
    pub created_at: Option<String>,
    /// Empty unless there is an archive to look in.
    pub duplicates: Vec<Duplicate>,
    /// The further tasks that the model was trained on, by name.
    pub tasks: BTreeMap<String, TaskVerdict>,
    /// Present only where an explanation was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// Whether the text is a program's output, for which the status and the fix mean nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub log: bool,
    /// Whether it is a log that shows no failure, so that the cause means nothing either.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_error: bool,
    /// The question's vector, where the model is the built-in one.
    #[serde(skip)]
    pub(crate) meaning: Option<crate::similar::Meaning>,
}

/// A side of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Party {
    Asker,
    /// Or whoever else helps on that site.
    Maintainer,
}

impl Party {
    pub fn name(self) -> &'static str {
        match self {
            Self::Asker => "asker",
            Self::Maintainer => "maintainer",
        }
    }
}

/// Another thread about the same problem, solved or not.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Duplicate {
    pub id: String,
    pub url: Option<String>,
    pub title: String,
    /// From 0 to 1: roughly the chance that the two are about the same problem.
    pub score: f32,
}

/// The answer to a task of the user's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TaskVerdict {
    /// Those that apply, best first.
    pub labels: Vec<String>,
    /// Whether they are sure enough to take without checking.
    pub confident: bool,
    /// Every label with its probability, best first.
    #[serde(serialize_with = "as_map")]
    pub scores: Vec<(String, f32)>,
}

/// The error that ended the run, or that the question reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ReportedError {
    pub message: String,
    /// Of the last frame in the user's own code.
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// An error's entry in the catalogue of known problems, with the numbers and names of its message filled in.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Known {
    pub id: String,
    /// What the message means.
    pub summary: String,
    /// The likeliest first.
    pub fix: Vec<String>,
    /// The library's own page about it.
    pub url: Option<String>,
}

/// The best guess among a set of labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub label: String,
    /// The calibrated probability of `label`.
    pub confidence: f32,
    /// Whether the guess is sure enough to take without checking.
    pub confident: bool,
    /// Every label with its probability, best first.
    #[serde(serialize_with = "as_map")]
    pub scores: Vec<(String, f32)>,
}

/// The post that best states the fix.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fix {
    pub post: u32,
    pub confidence: f32,
    /// The post's opening lines.
    pub excerpt: String,
}

/// A solved thread about a like problem.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Similar {
    pub id: String,
    pub url: Option<String>,
    /// How alike the two questions are, up to 1.
    pub score: f32,
    /// What its root cause was: its label, or in an archive without one the model's confident verdict.
    pub cause: Option<String>,
    /// The labeller's one line on it.
    pub note: Option<String>,
    /// Only threads from the user's own archive have a title and a fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

/// The lines that drove each verdict, weightiest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    pub cause: Vec<EvidenceLine>,
    pub status: Vec<EvidenceLine>,
}

/// A line of a thread, and how much it mattered.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EvidenceLine {
    /// The post's number, or 0 for the title.
    pub post: u32,
    /// A line or sentence, exactly as it stands in the post.
    pub text: String,
    /// How far the label's log-odds fall without it.
    pub weight: f32,
}

fn as_map<S: Serializer>(scores: &[(String, f32)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(scores.iter().map(|(label, score)| (label, score)))
}
