//! One thread of the dump or of the sample, and how far it is of a kind: by the model, and by its labels.

use serde::Serialize;

use super::FEWEST;
use crate::Labels;
use crate::model::config::LabelSets;
use crate::prediction::RESOLVED;
use crate::report::Row;
use crate::report::row::Guess;
use crate::report::share::{Case, Membership};

/// The threads that meet all of these conditions.
#[derive(Clone, Copy, Default)]
pub(in crate::report) struct Kind<'a> {
    pub gpu: Option<bool>,
    pub cause: Option<&'a str>,
    pub status: Option<&'a str>,
    /// Whether only the resolved ones are meant.
    pub resolved: bool,
}

/// The tasks that the sample corrects. For any other, the model's best guess is taken as true.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Tasks {
    pub cause: bool,
    pub status: bool,
    pub gpu: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Answers<'a> {
    pub cause: Option<&'a str>,
    pub status: Option<&'a str>,
    gpu: Option<bool>,
}

#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub row: &'a Row,
    pub labels: Option<Answers<'a>>,
    pub is_in_dump: bool,
    /// Labelled, but no random draw.
    pub is_set_aside: bool,
}

impl Tasks {
    pub(super) fn labelled_in(members: &[Member], model: &LabelSets) -> Self {
        let sampled =
            Vec::from_iter(members.iter().filter(|member| member.is_sampled()).filter_map(|member| member.labels));
        let is_enough = |threads: usize| threads >= FEWEST.min(members.len());
        // Where most are not the model's, they answer another question, as a tracker's "bug" and "feature" do.
        let are_the_models = |labels: Vec<&str>, known: &[String]| {
            let familiar = labels.iter().filter(|label| known.iter().any(|known| known == *label)).count();
            is_enough(labels.len()) && 2 * familiar > labels.len()
        };
        Self {
            cause: are_the_models(sampled.iter().filter_map(|labels| labels.cause).collect(), &model.cause),
            status: are_the_models(sampled.iter().filter_map(|labels| labels.status).collect(), &model.status),
            gpu: members.iter().any(|member| member.row.gpu.is_some())
                && is_enough(sampled.iter().filter_map(|labels| labels.gpu).count()),
        }
    }

    pub(super) fn any(self) -> bool {
        self.cause || self.status || self.gpu
    }

    pub(super) fn bear_on(self, kind: Kind) -> bool {
        self.cause && kind.cause.is_some()
            || self.status && (kind.status.is_some() || kind.resolved)
            || self.gpu && kind.gpu.is_some()
    }
}

impl<'a> Member<'a> {
    pub(super) fn in_dump(row: &'a Row) -> Self {
        Self { row, labels: None, is_in_dump: true, is_set_aside: false }
    }

    pub(super) fn apart(row: &'a Row, labels: &'a Labels) -> Self {
        let mut member = Self { is_in_dump: false, ..Self::in_dump(row) };
        member.label(labels, row.posts);
        member
    }

    /// A status holds only for as many `posts` as were labelled, since a reply can change it.
    pub(super) fn label(&mut self, labels: &'a Labels, posts: usize) {
        let status = labels.status.as_deref().filter(|_| posts == self.row.posts);
        self.labels = Some(Answers { cause: labels.cause.as_deref(), status, gpu: labels.gpu });
    }

    pub(super) fn is_sampled(&self) -> bool {
        self.labels.is_some() && !self.is_set_aside
    }

    pub(super) fn case(&self, part: Kind, whole: Kind, tasks: Tasks) -> Case {
        let membership = |labels| {
            Some(Membership { part: self.odds(part, tasks, labels)?, whole: self.odds(whole, tasks, labels)? })
        };
        let guess = membership(None).unwrap_or_default();
        match self.labels.and_then(|labels| membership(Some(labels))) {
            None => Case::Guessed(guess),
            Some(truth) if self.is_set_aside => Case::Known(truth),
            Some(truth) => Case::Sampled { guess, truth },
        }
    }

    /// That the thread is of this `kind`, by `labels` or else by the model. `None` where they lack a task that it needs.
    fn odds(&self, kind: Kind, tasks: Tasks, labels: Option<Answers>) -> Option<f64> {
        let Row { cause, status, gpu, accepted_post, .. } = self.row;
        let of_label = |wanted: Option<&str>, is_corrected, guess: &Option<Guess>, truth: Option<Option<&str>>| {
            let Some(wanted) = wanted else { return Some(1.0) };
            Some(match (guess, truth) {
                (_, Some(truth)) if is_corrected => f64::from(truth? == wanted),
                (Some(guess), _) if is_corrected => guess.probability(wanted).into(),
                (guess, _) => f64::from(guess.as_ref().is_some_and(|guess| guess.label == wanted)),
            })
        };
        let needs_resolved = kind.resolved && accepted_post.is_none();
        let wanted_status = kind.status.or(needs_resolved.then_some(RESOLVED));
        // A labelled thread without a status drops out whether or not it is marked, or the marked ones would prevail.
        if kind.resolved && tasks.status && labels.is_some_and(|labels| labels.status.is_none()) {
            return None;
        }
        let has_gpu = match labels {
            Some(labels) if tasks.gpu && kind.gpu.is_some() => Some(labels.gpu?),
            _ => *gpu,
        };
        let fits = (kind.gpu.is_none() || kind.gpu == has_gpu) && (!needs_resolved || wanted_status == Some(RESOLVED));
        Some(
            f64::from(fits)
                * of_label(kind.cause, tasks.cause, cause, labels.map(|labels| labels.cause))?
                * of_label(wanted_status, tasks.status, status, labels.map(|labels| labels.status))?,
        )
    }
}
