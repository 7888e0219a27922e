//! The figures on a set of threads: on all of them, and on those with and without a GPU.

use std::collections::BTreeSet;

use serde::Serialize;

use super::calibration::{Calibration, Kind};
use super::error_messages::{Errors, FrequentError};
use super::recurring::{Problem, Setting};
use super::row::Guess;
use super::share::Share;
use super::time_to_fix::TimeToFix;
use super::timeline::Timeline;
use super::{Counts, Row, grouped};
use crate::label_set;
use crate::model::config::LabelSets;

/// What every summary is made from.
pub(super) struct Source<'a> {
    pub rows: &'a [Row],
    pub errors: &'a Errors,
    pub labels: &'a LabelSets,
    pub calibration: Option<&'a Calibration<'a>>,
    pub knows_resolution: bool,
}

/// What the model or the threads give no ground for is `None`.
#[derive(Serialize)]
pub(super) struct Summary {
    threads: usize,
    posts: usize,
    sites: Counts,
    resolution: Option<Resolution>,
    causes: Option<Vec<Group>>,
    unsure_cause: Option<Part>,
    statuses: Option<Vec<Group>>,
    timeline: Option<Timeline>,
    time_to_fix: Option<TimeToFix>,
    threads_with_errors: usize,
    errors: Vec<FrequentError>,
}

#[derive(Serialize)]
pub(super) struct GpuSplit {
    #[serde(flatten)]
    part: Part,
    with: Option<Summary>,
    without: Option<Summary>,
}

/// Some of a summary's threads. The count is always the model's.
#[derive(Serialize)]
struct Part {
    threads: usize,
    share: f64,
    share_interval: [f64; 2],
    /// The count's own share, where a sample has corrected it.
    share_uncorrected: Option<f64>,
}

/// The threads with one label.
#[derive(Serialize)]
struct Group {
    label: String,
    /// A built-in label in plain words.
    summary: Option<&'static str>,
    #[serde(flatten)]
    part: Part,
    unsure: usize,
    /// Only a cause has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    problems: Option<Vec<Problem>>,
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
    rate_uncorrected: Option<f64>,
}

impl Source<'_> {
    /// On the threads with or without a GPU, or on all.
    pub(super) fn summary(&self, gpu: Option<bool>) -> Summary {
        let keeps = |row: &Row| gpu.is_none() || row.gpu == gpu;
        let (rows, all) = (Vec::from_iter(self.rows.iter().filter(|row| keeps(row))), Kind { gpu, ..Kind::default() });
        let unsure = rows.iter().filter(|row| row.cause.is_some() && row.sure_cause().is_none()).count();
        let (causes, statuses) =
            self.calibration.map(|sample| (sample.causes(), sample.statuses())).unwrap_or_default();
        let has_causes = !self.labels.cause.is_empty();
        Summary {
            threads: rows.len(),
            posts: rows.iter().map(|row| row.posts).sum(),
            sites: rows.iter().filter_map(|row| row.site.as_deref()).collect(),
            resolution: self.resolution(&rows, all),
            causes: has_causes.then(|| self.groups(&rows, |row| &row.cause, causes, |cause| Kind { cause, ..all })),
            unsure_cause: has_causes.then(|| Part::new(unsure, rows.len(), None)),
            statuses: (!self.labels.status.is_empty())
                .then(|| self.groups(&rows, |row| &row.status, statuses, |status| Kind { status, ..all })),
            timeline: Timeline::new(&rows),
            time_to_fix: TimeToFix::new(rows.iter().copied()),
            threads_with_errors: rows.iter().filter(|row| !row.errors.is_empty()).count(),
            errors: self.errors.most_frequent(self.rows, keeps, self.knows_resolution),
        }
    }

    /// `None` where the model does not tell.
    pub(super) fn gpu_split(&self) -> Option<GpuSplit> {
        let count = |gpu| self.rows.iter().filter(|row| row.gpu == Some(gpu)).count();
        let side = |gpu| (count(gpu) > 0).then(|| self.summary(Some(gpu)));
        (count(true) + count(false) > 0).then(|| {
            let corrected = self.corrected(Kind { gpu: Some(true), ..Kind::default() }, Kind::default());
            GpuSplit {
                part: Part::new(count(true), self.rows.len(), corrected),
                with: side(true),
                without: side(false),
            }
        })
    }

    /// The largest share first. A label that only the sample has, in `sampled`, has a share and no threads.
    fn groups<'k>(
        &self,
        rows: &[&'k Row],
        guess: fn(&Row) -> &Option<Guess>,
        mut sampled: BTreeSet<&'k str>,
        kind: impl Fn(Option<&'k str>) -> Kind<'k>,
    ) -> Vec<Group> {
        let guessed = grouped(rows.iter().filter_map(|&row| Some((guess(row).as_ref()?.label.as_str(), row))));
        sampled.retain(|label| guessed.iter().all(|(guessed, _)| guessed != label));
        let setting = Setting::new(self.rows, rows, self.knows_resolution);
        let group = |(label, members): (&'k str, Vec<&Row>)| Group {
            label: label.to_owned(),
            summary: label_set::find(label).map(|label| label.summary.as_str()),
            part: Part::new(members.len(), rows.len(), self.corrected(kind(Some(label)), kind(None))),
            unsure: members.iter().filter(|row| guess(row).as_ref().is_some_and(|guess| !guess.confident)).count(),
            problems: kind(Some(label)).cause.map(|_| setting.problems(&members)),
            resolution: self.resolution(&members, kind(Some(label))),
            time_to_fix: TimeToFix::new(members.into_iter()),
        };
        let never_guessed = sampled.into_iter().map(|label| (label, Vec::new()));
        let mut groups = Vec::from_iter(guessed.into_iter().chain(never_guessed).map(group));
        groups.sort_by(|a, b| b.part.share.total_cmp(&a.part.share));
        groups
    }

    fn resolution(&self, rows: &[&Row], kind: Kind) -> Option<Resolution> {
        self.knows_resolution.then(|| {
            let resolved = rows.iter().filter(|row| row.resolved).count();
            let rate = Part::new(resolved, rows.len(), self.corrected(Kind { resolved: true, ..kind }, kind));
            Resolution {
                resolved,
                marked: rows.iter().filter(|row| row.accepted_post.is_some()).count(),
                rate: rate.share,
                rate_interval: rate.share_interval,
                rate_uncorrected: rate.share_uncorrected,
            }
        })
    }

    fn corrected(&self, part: Kind, whole: Kind) -> Option<Share> {
        self.calibration?.share(part, whole)
    }
}

impl Part {
    fn new(threads: usize, whole: usize, corrected: Option<Share>) -> Self {
        let counted = Share::counted(threads, whole);
        let Share { value, interval } = corrected.unwrap_or(counted);
        Self { threads, share: value, share_interval: interval, share_uncorrected: corrected.and(Some(counted.value)) }
    }
}
