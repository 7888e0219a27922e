//! The report's numbers. The field names are the JSON output, and the page is drawn from the same JSON.

use serde::Serialize;

use super::error_messages::{Errors, FrequentError};
use super::follow_ups::{self, SolvedUnmarked, Unanswered};
use super::row::Guess;
use super::time_to_fix::TimeToFix;
use super::timeline::Timeline;
use super::{Counts, Row, grouped};
use crate::label_set;
use crate::model::config::LabelSets;
use crate::prediction::RESOLVED;

/// The version of the JSON. New fields do not change it.
const FORMAT: u32 = 1;

/// What the model or the threads give no ground for is `None`.
#[derive(Serialize)]
pub(super) struct Figures {
    format: u32,
    threads: usize,
    posts: usize,
    sites: Counts,
    resolution: Option<Resolution>,
    causes: Option<Vec<Group>>,
    statuses: Option<Vec<Group>>,
    timeline: Option<Timeline>,
    time_to_fix: Option<TimeToFix>,
    threads_with_errors: usize,
    errors: Vec<FrequentError>,
    solved_unmarked: Option<Vec<SolvedUnmarked>>,
    unanswered: usize,
    look_alikes: Vec<Unanswered>,
    pub notes: Vec<String>,
}

/// The threads with one label.
#[derive(Serialize)]
struct Group {
    label: String,
    /// A built-in label in plain words.
    summary: Option<&'static str>,
    threads: usize,
    share: f64,
    unsure: usize,
    resolution: Option<Resolution>,
    time_to_fix: Option<TimeToFix>,
}

#[derive(Serialize)]
struct Resolution {
    resolved: usize,
    /// Those of them that the site marks.
    marked: usize,
    rate: f64,
    rate_interval: [f64; 2],
}

impl Figures {
    /// `rows` is not empty. `repeats` were left out of it.
    pub(super) fn new(rows: &[Row], repeats: usize, errors: &Errors, labels: &LabelSets) -> Self {
        let reads_resolution = labels.status.iter().any(|label| label == RESOLVED);
        let knows_resolution = reads_resolution || rows.iter().any(|row| row.resolved);
        let groups = |guess: fn(&Row) -> &Option<Guess>| -> Vec<Group> {
            let labelled = rows.iter().filter_map(|row| Some((guess(row).as_ref()?.label.as_str(), row)));
            let group = |(label, members): (&str, Vec<&Row>)| Group {
                label: label.to_owned(),
                summary: label_set::find(label).map(|label| label.summary.as_str()),
                threads: members.len(),
                share: members.len() as f64 / rows.len() as f64,
                unsure: members.iter().filter(|row| guess(row).as_ref().is_some_and(|guess| !guess.confident)).count(),
                resolution: knows_resolution.then(|| Resolution::new(&members)),
                time_to_fix: TimeToFix::new(members.into_iter()),
            };
            grouped(labelled).into_iter().map(group).collect()
        };
        let mut figures = Self {
            format: FORMAT,
            threads: rows.len(),
            posts: rows.iter().map(|row| row.posts).sum(),
            sites: rows.iter().filter_map(|row| row.site.as_deref()).collect(),
            resolution: knows_resolution.then(|| Resolution::new(&Vec::from_iter(rows))),
            causes: (!labels.cause.is_empty()).then(|| groups(|row| &row.cause)),
            statuses: (!labels.status.is_empty()).then(|| groups(|row| &row.status)),
            timeline: Timeline::new(rows),
            time_to_fix: TimeToFix::new(rows.iter()),
            threads_with_errors: rows.iter().filter(|row| !row.errors.is_empty()).count(),
            errors: errors.most_frequent(rows, knows_resolution),
            solved_unmarked: reads_resolution.then(|| follow_ups::solved_unmarked(rows)),
            unanswered: rows.iter().filter(|row| row.is_unanswered()).count(),
            look_alikes: follow_ups::with_look_alike(rows),
            notes: Vec::new(),
        };
        figures.notes = figures.caveats(rows, repeats);
        figures
    }

    fn caveats(&self, rows: &[Row], repeats: usize) -> Vec<String> {
        let partial = rows.iter().filter(|row| row.lacks_posts).count();
        let only_marks = self.resolution.is_some() && self.solved_unmarked.is_none();
        let notes = [
            (repeats > 0, format!("Threads that were read more than once count once; repeats left out: {repeats}.")),
            (
                partial > 0 && self.resolution.is_some(),
                format!(
                    "Posts are missing from {partial} of {} threads. Some may have been resolved in a post that is \
                     not here.",
                    self.threads
                ),
            ),
            (
                only_marks,
                "This model does not tell what is resolved, so only the site's accepted answers count.".into(),
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note).collect()
    }
}

impl Resolution {
    fn new(rows: &[&Row]) -> Self {
        let resolved = rows.iter().filter(|row| row.resolved).count();
        Self {
            resolved,
            marked: rows.iter().filter(|row| row.accepted_post.is_some()).count(),
            rate: resolved as f64 / rows.len() as f64,
            rate_interval: wilson_interval(resolved, rows.len()),
        }
    }
}

/// The 95% score interval, which unlike a bootstrap stays wide for "none of three" and "all of three".
fn wilson_interval(part: usize, whole: usize) -> [f64; 2] {
    const Z: f64 = 1.959_963_984_540_054;
    let (part, whole) = (part as f64, whole as f64);
    let reach = Z * (part * (whole - part) / whole + Z * Z / 4.0).sqrt();
    let bound = |reach: f64| (part + Z * Z / 2.0 + reach) / (whole + Z * Z);
    [bound(-reach).clamp(0.0, part / whole), bound(reach).clamp(part / whole, 1.0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_scipy() {
        for (part, whole, expected) in
            [(0, 3, [0.0, 0.561497]), (3, 3, [0.438503, 1.0]), (40, 100, [0.309401, 0.497997])]
        {
            let actual = wilson_interval(part, whole);
            assert!((0..2).all(|end| (actual[end] - expected[end]).abs() < 1e-6), "{actual:?} is not {expected:?}");
        }
    }
}
