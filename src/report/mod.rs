//! The report on a whole forum. Each thread becomes a small [`Row`], and the rows give every figure and the page.

mod error_messages;
mod figures;
mod follow_ups;
mod moment;
mod page;
mod row;
mod time_to_fix;
mod timeline;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::{Serialize, Serializer};

pub(crate) use self::row::Row;
use self::{error_messages::Errors, figures::Figures};
use crate::model::config::LabelSets;

pub(crate) struct Report {
    rows: Vec<Row>,
    errors: Errors,
    figures: Figures,
}

impl Report {
    pub(crate) fn new(rows: Vec<Row>, labels: &LabelSets) -> Self {
        let read = rows.len();
        let mut rows = without_repeats(rows);
        follow_ups::find_look_alikes(&mut rows);
        let errors = Errors::new(&rows);
        let figures = Figures::new(&rows, read - rows.len(), &errors, labels);
        Self { rows, errors, figures }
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
