//! The report's numbers. The field names are the JSON output, and the page is drawn from the same JSON.

use serde::Serialize;

use super::backlog::Backlog;
use super::calibration::{Account, Calibration};
use super::error_messages::Errors;
use super::follow_ups::{self, SolvedUnmarked, Unanswered};
use super::summary::{GpuSplit, Source, Summary};
use super::{Reading, Row};
use crate::model::config::LabelSets;
use crate::prediction::RESOLVED;

/// The version of the JSON. New fields do not change it.
const FORMAT: u32 = 1;

/// What the model or the threads give no ground for is `None`.
#[derive(Serialize)]
pub(super) struct Figures {
    format: u32,
    #[serde(flatten)]
    all: Summary,
    gpu: Option<GpuSplit>,
    backlog: Option<Backlog>,
    solved_unmarked: Option<Vec<SolvedUnmarked>>,
    unanswered: usize,
    look_alikes: Vec<Unanswered>,
    calibration: Option<Account>,
    reading: Reading,
    pub notes: Vec<String>,
}

impl Figures {
    /// `rows` is not empty. `repeats` were left out of it.
    pub(super) fn new(
        rows: &[Row],
        repeats: usize,
        errors: &Errors,
        labels: &LabelSets,
        calibration: Option<&Calibration>,
        reading: Reading,
    ) -> Self {
        let reads_resolution = labels.status.iter().any(|label| label == RESOLVED);
        let knows_resolution = reads_resolution || rows.iter().any(|row| row.resolved);
        let source = Source { rows, errors, labels, calibration, knows_resolution };
        let partial = rows.iter().filter(|row| row.lacks_posts).count();
        let notes = [
            (repeats > 0, format!("Threads that were read more than once count once; repeats left out: {repeats}.")),
            (
                partial > 0 && knows_resolution,
                format!(
                    "Posts are missing from {partial} of {} threads. Some may have been resolved in a post that is \
                     not here.",
                    rows.len()
                ),
            ),
            (
                knows_resolution && !reads_resolution,
                "This model does not tell what is resolved, so only the site's accepted answers count.".into(),
            ),
        ];
        Self {
            format: FORMAT,
            all: source.summary(None),
            gpu: source.gpu_split(),
            backlog: Backlog::new(rows),
            solved_unmarked: reads_resolution.then(|| follow_ups::solved_unmarked(rows)),
            unanswered: rows.iter().filter(|row| row.is_unanswered()).count(),
            look_alikes: follow_ups::with_look_alike(rows),
            calibration: calibration.map(|calibration| calibration.account.clone()),
            reading,
            notes: notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note).collect(),
        }
    }
}
