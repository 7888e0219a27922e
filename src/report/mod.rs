//! The report on a whole forum. Each thread becomes a small [`Row`], and the rows give every figure and the page.

mod backlog;
mod calibration;
mod error_messages;
mod figures;
mod follow_ups;
mod moment;
mod page;
mod reading;
mod recurring;
mod row;
mod share;
mod summary;
mod ticket;
mod time_to_fix;
mod timeline;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Serialize, Serializer};

use self::{calibration::Calibration, error_messages::Errors, figures::Figures};
pub(crate) use self::{calibration::Labelled, reading::Reading, row::Row};
use crate::model::config::LabelSets;

pub(crate) struct Report {
    rows: Vec<Row>,
    errors: Errors,
    figures: Figures,
    /// Why the sample that was given corrects nothing.
    refusal: Option<String>,
}

impl Report {
    /// A `sample` corrects the shares for the model's errors.
    pub(crate) fn new(rows: Vec<Row>, labels: &LabelSets, sample: Option<&[Labelled]>, mut reading: Reading) -> Self {
        let read = rows.len();
        let mut rows = without_repeats(rows);
        find_markable(&mut rows);
        follow_ups::relate(&mut rows);
        reading.add_warnings_of(&rows);
        let errors = Errors::new(&rows);
        let calibration = sample.map(|sample| Calibration::new(&rows, sample, labels)).transpose();
        let usable = calibration.as_ref().ok().and_then(Option::as_ref);
        let mut figures = Figures::new(&rows, read - rows.len(), &errors, labels, usable, reading);
        let refusal = calibration.err().map(|why| format!("The labelled sample corrects no share, as {why}."));
        figures.notes.extend(refusal.clone());
        Self { rows, errors, figures, refusal }
    }

    /// It is also among the notes.
    pub(crate) fn refusal_of_sample(&self) -> Option<&String> {
        self.refusal.as_ref()
    }

    pub(crate) fn threads(&self) -> usize {
        self.rows.len()
    }

    /// What a reader should know before quoting the figures.
    pub(crate) fn notes(&self) -> &[String] {
        &self.figures.notes
    }

    pub(crate) fn json(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string_pretty(&self.figures)? + "\n")
    }
}

/// Dumps overlap. Of a thread that was read twice, the reading with more posts stays, in the place of the first.
fn without_repeats(rows: Vec<Row>) -> Vec<Row> {
    let (mut kept, mut places) = (Vec::<Row>::new(), HashMap::new());
    for row in rows {
        let place = *places.entry((row.site.clone(), row.id.clone(), row.content_hash)).or_insert(kept.len());
        match kept.get_mut(place) {
            None => kept.push(row),
            Some(earlier) if earlier.posts < row.posts => *earlier = row,
            Some(_) => {}
        }
    }
    kept
}

/// A site that says what is closed, and marks no answer, is a tracker.
fn find_markable(rows: &mut [Row]) {
    let marking = rows.iter().filter(|row| row.accepted_post.is_some()).map(|row| row.site.clone());
    let marking: HashSet<_> = marking.collect();
    rows.iter_mut().for_each(|row| row.is_markable &= row.ticket.state.is_none() || marking.contains(&row.site));
}

/// How many threads bear each label, commonest first. In JSON it is an object.
struct Counts(Vec<(String, usize)>);

impl<'a> FromIterator<&'a str> for Counts {
    fn from_iter<I: IntoIterator<Item = &'a str>>(labels: I) -> Self {
        let groups = grouped(labels.into_iter().map(|label| (label, ())));
        Self(groups.into_iter().map(|(label, members)| (label.to_owned(), members.len())).collect())
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(label, threads)| (label, threads)))
    }
}

/// The largest group comes first, and groups of one size are in the order of their keys.
fn grouped<K: Ord, T>(members: impl Iterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    for (key, member) in members {
        groups.entry(key).or_default().push(member);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, members)| Reverse(members.len()));
    groups
}
