//! Corrects the report's shares for the model's errors, from a labelled sample.

#[cfg(test)]
#[path = "../../../eval/share_coverage.rs"]
mod coverage;
mod fairness;
mod member;

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

pub(super) use self::member::Kind;
use self::member::{Member, Tasks};
use super::Row;
use super::share::Share;
use crate::Labels;
use crate::model::config::LabelSets;

/// With fewer labelled threads, not even the least sure ones could be told from a random sample.
const FEWEST: usize = 10;

/// A thread of the sample, as the model reads it and as it is labelled.
pub(crate) struct Labelled {
    pub row: Row,
    pub labels: Labels,
}

pub(super) struct Calibration<'a> {
    /// The dump's threads, and then the sample's others.
    members: Vec<Member<'a>>,
    pub account: Account,
}

/// What the correction rests on. The field names are JSON output.
#[derive(Clone, Serialize)]
pub(super) struct Account {
    threads: usize,
    in_dump: usize,
    /// Those that are no random draw, and so stand only for themselves.
    set_aside: usize,
    tasks: Tasks,
}

impl<'a> Calibration<'a> {
    /// Fails with the reason, and the remedy, where the sample cannot tell how the model errs on the dump.
    pub(super) fn new(rows: &'a [Row], sample: &'a [Labelled], model: &LabelSets) -> Result<Self, String> {
        let mut members = Vec::from_iter(rows.iter().map(Member::in_dump));
        let named = rows.iter().enumerate().rev().flat_map(|(place, row)| row.identities.iter().zip([place; 3]));
        let places = HashMap::<&u64, usize>::from_iter(named);
        for Labelled { row, labels } in sample {
            let mut own = row.identities.iter().filter_map(|identity| places.get(identity));
            match own.find(|&&place| members[place].labels.is_none()) {
                Some(&place) => members[place].label(labels, row.posts),
                None => members.push(Member::apart(row, labels)),
            }
        }
        Self::of(members, model)
    }

    fn of(mut members: Vec<Member<'a>>, model: &LabelSets) -> Result<Self, String> {
        let labelled = |members: &[Member], keeps: fn(&Member) -> bool| {
            members.iter().filter(|member| member.labels.is_some() && keeps(member)).count()
        };
        let (threads, in_dump) = (labelled(&members, |_| true), labelled(&members, |member| member.is_in_dump));
        let tasks_of = |members: &[Member]| {
            Some(Tasks::labelled_in(members, model)).filter(|tasks| tasks.any()).ok_or_else(|| {
                format!(
                    "it needs at least {FEWEST} threads with a cause or a status that the model knows; label more, or \
                     give --model the model that has these labels"
                )
            })
        };
        tasks_of(&members)?;
        fairness::keep_fair(&mut members)?;
        let set_aside = threads - labelled(&members, |member| member.is_sampled());
        let account = Account { threads, in_dump, set_aside, tasks: tasks_of(&members)? };
        Ok(Self { members, account })
    }

    /// `None` where the sample has no labels that bear on it.
    pub(super) fn share(&self, part: Kind, whole: Kind) -> Option<Share> {
        let tasks = self.account.tasks;
        let cases = self.members.iter().map(|member| member.case(part, whole, tasks));
        tasks.bear_on(part).then(|| Share::corrected(cases, part.resolved))
    }

    /// The sample's causes, some of which the model may never have guessed.
    pub(super) fn causes(&self) -> BTreeSet<&str> {
        let labels = self.members.iter().filter_map(|member| member.labels?.cause);
        labels.filter(|_| self.account.tasks.cause).collect()
    }

    pub(super) fn statuses(&self) -> BTreeSet<&str> {
        let labels = self.members.iter().filter_map(|member| member.labels?.status);
        labels.filter(|_| self.account.tasks.status).collect()
    }
}
