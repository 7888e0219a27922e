//! Which threads are kept out of a run and scored at its end.

use std::collections::HashSet;
use std::str::FromStr;

use super::data::{counts, listed};
use super::events::Listener;
use crate::option_names::HOLD_OUT;
use crate::site_facts::TAGS;
use crate::{Error, Result, Thread, read, secrets, spelling};

#[derive(Clone)]
pub(crate) enum Rule {
    Site(String),
    /// A year, a month or a day, as an ISO date starts. What is later than all of it is held out.
    After(String),
    Field {
        name: String,
        value: String,
    },
}

impl FromStr for Rule {
    type Err = &'static str;

    fn from_str(rule: &str) -> Result<Self, Self::Err> {
        let (key, value) = (rule.split_once('=').map(|(key, value)| (key.trim(), value.trim().to_owned())))
            .filter(|(key, value)| !key.is_empty() && !value.is_empty())
            .ok_or("write it as site=NAME, after=DATE, tag=NAME or COLUMN=VALUE")?;
        match key.to_lowercase().as_str() {
            "site" => Ok(Self::Site(value)),
            "after" => {
                let mut whole_days = ["", "-01", "-01-01"].into_iter().map(|rest| format!("{value}{rest}"));
                let is_iso = whole_days.any(|day| day.len() == 10 && read::date(&day).as_ref() == Some(&day));
                is_iso.then_some(Self::After(value)).ok_or("write the date as 2024, 2024-06 or 2024-06-30")
            }
            "tag" => Ok(Self::Field { name: TAGS.into(), value }),
            _ => Ok(Self::Field { name: key.into(), value }),
        }
    }
}

impl Rule {
    /// A name alone is a site's.
    pub(super) fn parse(rule: &str) -> Result<Self> {
        if !rule.contains('=') {
            return Ok(Self::Site(rule.into()));
        }
        rule.parse().map_err(|remedy| Error::Training(format!("{HOLD_OUT}: {}: {remedy}", secrets::quoted(rule, 60))))
    }

    /// What the thread has where this rule looks.
    fn values(&self, thread: &Thread) -> Vec<String> {
        match self {
            Self::Site(_) => Vec::from_iter(thread.site.clone()),
            Self::After(_) => Vec::from_iter(thread.created_at.as_deref().and_then(read::date)),
            Self::Field { name, .. } => thread.values_of(name),
        }
    }

    fn holds(&self, thread: &Thread) -> bool {
        let values = self.values(thread);
        match self {
            Self::Site(site) => values.iter().any(|own| own.eq_ignore_ascii_case(site)),
            Self::After(end) => values.iter().any(|date| date[..end.len()] > **end),
            Self::Field { name, value } => {
                let whole_cell = thread.field(name).and_then(|cell| cell.as_str());
                values
                    .iter()
                    .map(String::as_str)
                    .chain(whole_cell)
                    .any(|own| spelling::key(own) == spelling::key(value))
            }
        }
    }

    /// Refuses a rule that would hold out nothing, and says what there is to choose from.
    fn check(&self, threads: &[&Thread], listener: &Listener) -> Result<()> {
        if threads.iter().any(|thread| self.holds(thread)) {
            let undated = threads.iter().filter(|thread| self.values(thread).is_empty()).count();
            if matches!(self, Self::After(_)) && undated > 0 {
                listener
                    .warn(format!("{undated} threads have no date, and are not held out although they may be later"));
            }
            return Ok(());
        }
        let values = Vec::from_iter(threads.iter().flat_map(|thread| self.values(thread)));
        let known = listed(&counts(values.iter().map(String::as_str)));
        let problem = match (self, values.iter().max()) {
            (Self::Site(site), None) => format!("no training thread is from {site}; no thread names its site"),
            (Self::Site(site), _) => format!("no training thread is from {site}; the sites are {known}"),
            (Self::After(_), None) => "no training thread has a date; give them a created_at".into(),
            (Self::After(end), Some(last)) => format!("no training thread is later than {end}; the last is of {last}"),
            (Self::Field { name, .. }, None) => {
                let fields = counts(threads.iter().flat_map(|thread| thread.extra.keys()).map(String::as_str));
                let others = if fields.is_empty() { "none".into() } else { listed(&fields) };
                format!("no training thread has {name}; besides their text and labels, their fields are: {others}")
            }
            (Self::Field { name, value }, _) => format!("no training thread has {name} {value}; there are {known}"),
        };
        Err(Error::Training(format!("{HOLD_OUT}: {problem}")))
    }
}

/// Threads by their content, so that they are still known when their further fields have been dropped.
#[derive(Default, PartialEq)]
pub(super) struct HeldOut(HashSet<u64>);

impl HeldOut {
    pub(super) fn of<'a>(threads: impl IntoIterator<Item = &'a Thread>) -> Self {
        Self(threads.into_iter().map(Thread::content_hash).collect())
    }

    /// Those of `threads` that any rule holds.
    pub(super) fn by(rules: &[Rule], threads: &[&Thread], listener: &Listener) -> Result<Self> {
        rules.iter().try_for_each(|rule| rule.check(threads, listener))?;
        Ok(Self::of(threads.iter().copied().filter(|thread| rules.iter().any(|rule| rule.holds(thread)))))
    }

    pub(super) fn has(&self, thread: &Thread) -> bool {
        !self.0.is_empty() && self.0.contains(&thread.content_hash())
    }
}
