//! Predictions as CSV rows. New columns go at the end.

use std::io;

use crate::{Evidence, Party, Prediction, ReportedError, State, Verdict, terminal};

const COLUMNS: &str = "id,site,title,url,posts,resolved,accepted_post,cause,cause_confidence,cause_confident,status,\
                       status_confidence,status_confident,fix_post,fix_confidence,fix_excerpt,similar,warnings,\
                       cause_evidence,status_evidence,error,error_file,error_line,known,known_summary,known_fix,known_url,\
                       no_error,gpu,waiting_on,state,created_at,duplicates,tasks";

pub(super) fn header() -> io::Result<Vec<u8>> {
    record(COLUMNS.split(',').map(String::from))
}

pub(super) fn row(prediction: &Prediction) -> io::Result<Vec<u8>> {
    record(cells(prediction))
}

impl Prediction {
    /// As a table's row: each column of the command's CSV with its cell, which is empty where there is no value.
    pub fn cells(&self) -> impl Iterator<Item = (&'static str, String)> {
        COLUMNS.split(',').zip(cells(self))
    }
}

fn cells(prediction: &Prediction) -> impl Iterator<Item = String> {
    let Prediction {
        id, site, title, url, posts, resolved, accepted_post, cause, status, fix, similar, warnings, ..
    } = prediction;
    let verdict = |verdict: &Option<Verdict>| {
        verdict
            .as_ref()
            .map(|v| [v.label.clone(), v.confidence.to_string(), v.confident.to_string()])
            .unwrap_or_default()
    };
    let thread = [id.clone(), site.clone().unwrap_or_default(), title.clone(), url.clone().unwrap_or_default()];
    let marks =
        [posts.to_string(), resolved.to_string(), accepted_post.map(|post| post.to_string()).unwrap_or_default()];
    let fix = fix.as_ref().map(|fix| [fix.post.to_string(), fix.confidence.to_string(), fix.excerpt.clone()]);
    let links: Vec<&str> = similar.iter().map(|other| other.url.as_deref().unwrap_or(&other.id)).collect();
    let verdicts = [marks, verdict(cause), verdict(status), fix.unwrap_or_default()];
    let Evidence { cause, status } = prediction.evidence.clone().unwrap_or_default();
    let evidence = [cause, status].map(|lines| Vec::from_iter(lines.into_iter().map(|line| line.text)).join("\n"));
    let rest = [links.join(" "), warnings.join("; ")].into_iter().chain(evidence);
    let ReportedError { message, file, line } = prediction.error.clone().unwrap_or_default();
    let error = [message, file.unwrap_or_default(), line.map(|line| line.to_string()).unwrap_or_default()];
    let known = prediction.known.clone().unwrap_or_default();
    let known = [known.id, known.summary, known.fix.join("\n"), known.url.unwrap_or_default()];
    let last = error.into_iter().chain(known).chain([prediction.no_error.to_string()]);
    thread.into_iter().chain(verdicts.into_iter().flatten()).chain(rest).chain(last).chain(for_triage(prediction))
}

fn for_triage(prediction: &Prediction) -> [String; 6] {
    let Prediction { gpu, waiting_on, state, created_at, duplicates, tasks, .. } = prediction;
    let duplicates = duplicates.iter().map(|other| other.url.as_deref().unwrap_or(&other.id));
    let tasks = tasks.iter().map(|(name, verdict)| format!("{name}: {}", verdict.labels.join(", ")));
    [
        gpu.map(|gpu| gpu.to_string()).unwrap_or_default(),
        waiting_on.map(Party::name).unwrap_or_default().into(),
        state.map(State::name).unwrap_or_default().into(),
        created_at.clone().unwrap_or_default(),
        Vec::from_iter(duplicates).join(" "),
        Vec::from_iter(tasks).join("; "),
    ]
}

fn record(cells: impl Iterator<Item = String>) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells.map(|cell| inert(&cell)))?;
    writer.into_inner().map_err(|error| error.into_error())
}

/// A spreadsheet would run a cell that starts like a formula.
fn inert(cell: &str) -> String {
    let cell = terminal::plain(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}
