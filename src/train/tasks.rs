//! What becomes of the starting model's labels when the data has others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::data::{Data, listed};
use super::events::Listener;
use crate::model::Tasks;
use crate::model::config::LabelSets;
use crate::option_names::{LABEL_COLUMN, NEW_LABELS};
use crate::text::lines::prefix;
use crate::{Error, Result, secrets};

pub(super) const MOST_LABELS: usize = 1000;
const LEAST_LIKENESS: f64 = 0.7;
const MOST_NAMED: usize = 10;

/// What to do with labels that the starting model lacks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum NewLabels {
    /// Learn them beside the model's own
    Add,
    /// Learn only the labels that the data has
    Replace,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// The model has the task and the data no labels for it.
    Untaught,
    /// The model knows all of the data's labels.
    Known,
    Extended,
    New,
    /// Neither has the task.
    Absent,
}

pub(super) struct Plan {
    pub(super) labels: LabelSets,
    pub(super) fates: Tasks<Fate>,
}

impl Plan {
    /// Every task of the starting model stays, unless the data has its own labels for it.
    pub(super) fn new(known: &LabelSets, data: &Data, choice: Option<NewLabels>, listener: &Listener) -> Result<Self> {
        let (cause, causes) = fate("cause", &known.cause, data.causes(), choice, listener)?;
        let (status, statuses) = fate("status", &known.status, data.statuses(), choice, listener)?;
        let fix = match (known.fix, data.train.iter().any(|thread| thread.fix().is_some())) {
            (true, true) => Fate::Known,
            (true, false) => Fate::Untaught,
            (false, true) => Fate::New,
            (false, false) => Fate::Absent,
        };
        let fates = Tasks { cause, status, fix };
        if fates.into_iter().all(|fate| matches!(fate, Fate::Untaught | Fate::Absent)) {
            let problem = "there is nothing to learn: the data needs at least two different labels";
            return Err(Error::Training(problem.into()));
        }
        Ok(Self { labels: LabelSets { cause: causes, status: statuses, fix: fix != Fate::Absent }, fates })
    }

    pub(super) fn pace(&self) -> Pace {
        let Tasks { cause, status, fix } = self.fates;
        let is_keeping = [cause, status, fix].iter().any(|fate| matches!(fate, Fate::Untaught | Fate::Extended));
        match (cause.is_new(), status.is_new()) {
            (false, false) if !fix.is_new() => Pace::Known,
            (true, false) if is_keeping => Pace::NewCauses,
            (false, true) if is_keeping => Pace::NewStatuses,
            (true, true) if is_keeping => Pace::NewCausesAndStatuses,
            _ => Pace::Full,
        }
    }
}

/// How far the network may move. To keep a task that the data does not teach, it is only nudged, and the new heads
/// do most of the learning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pace {
    #[default]
    Full,
    Known,
    NewCauses,
    NewStatuses,
    NewCausesAndStatuses,
}

impl Pace {
    pub(super) fn new_heads(self) -> &'static [&'static str] {
        match self {
            Self::Full | Self::Known => &[],
            Self::NewCauses => &["head.cause."],
            Self::NewStatuses => &["head.status."],
            Self::NewCausesAndStatuses => &["head.cause.", "head.status."],
        }
    }
}

impl Fate {
    pub(super) fn is_new(self) -> bool {
        matches!(self, Self::New | Self::Extended)
    }

    pub(super) fn keeps_head(self) -> bool {
        matches!(self, Self::Untaught | Self::Known | Self::Extended)
    }
}

fn fate(
    task: &str,
    known: &[String],
    counts: BTreeMap<&str, usize>,
    choice: Option<NewLabels>,
    listener: &Listener,
) -> Result<(Fate, Vec<String>)> {
    let mut new = counts.clone();
    new.retain(|name, _| !known.iter().any(|known| known == name));
    if new.len() > MOST_LABELS {
        return Err(Error::Training(format!(
            "the {task} has {} different labels, and at most {MOST_LABELS} can be learnt; check that {LABEL_COLUMN} \
             names the right column",
            counts.len()
        )));
    }
    let untaught = (if known.is_empty() { Fate::Absent } else { Fate::Untaught }, known.to_vec());
    let (fate, kept, learnt) = match choice {
        _ if counts.is_empty() => return Ok(untaught),
        _ if new.is_empty() => return Ok((Fate::Known, known.to_vec())),
        None if are_strays(&new, &counts) => return Err(strays(task, &new, known)),
        Some(NewLabels::Add) if !known.is_empty() => (Fate::Extended, known, new),
        _ if counts.len() == 1 => {
            listener.warn(format!("the {task} is not learnt, since it has only one label ({})", listed(&counts)));
            return Ok(untaught);
        }
        _ => (Fate::New, &[][..], counts),
    };
    let names = kept.iter().cloned().chain(learnt.keys().map(|name| name.to_string())).collect();
    let rare: BTreeMap<_, _> = learnt.into_iter().filter(|(_, count)| *count < 3).collect();
    if !rare.is_empty() {
        listener.warn(format!("some {task} labels have too few threads to be learnt well: {}", listed(&rare)));
    }
    Ok((fate, names))
}

/// A label set of one's own may share a name or two with the model's, and is no slip.
fn are_strays(new: &BTreeMap<&str, usize>, all: &BTreeMap<&str, usize>) -> bool {
    let [new_threads, threads] = [new, all].map(|counts| counts.values().sum::<usize>());
    2 * new.len() < all.len() || 2 * new_threads < threads
}

fn strays(task: &str, new: &BTreeMap<&str, usize>, known: &[String]) -> Error {
    let line = |(name, count): (&&str, &usize)| {
        let likeness = |known: &&String| strsim::jaro_winkler(&prefix(name, 200).to_lowercase(), known);
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let hint = match nearest.filter(|nearest| likeness(nearest) > LEAST_LIKENESS) {
            Some(nearest) => format!("the nearest known name is {nearest}"),
            None => "no known name is near it".to_owned(),
        };
        format!("\n  {:?} on {count} threads; {hint}", secrets::quoted(name, 60))
    };
    let more = (new.len() > MOST_NAMED).then(|| format!("\n  and {} more", new.len() - MOST_NAMED));
    let lines: String = new.iter().take(MOST_NAMED).map(line).chain(more).collect();
    Error::Training(format!(
        "the starting model knows most of the {task} labels, but not these:{lines}\nCorrect them, or give {NEW_LABELS} \
         add to learn them beside its {}, or {NEW_LABELS} replace to learn only the labels in the data",
        known.len()
    ))
}
