//! `threadcause report`: one page, or its numbers, on a whole forum.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::bail;
use indicatif::{ProgressBar, ProgressStyle};

use super::destination::{Destination, Kind};
use super::input::{Input, InputArgs, events};
use super::model::ModelArgs;
use super::{Outcome, WrongCall, terminal};
use crate::device::auto::Work;
use crate::eval::Sample;
use crate::option_names::LABEL_COLUMN;
use crate::report::{Labelled, Reading, Report, Row};
use crate::{Classifier, fetch, read, secrets};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadcause report forum.jsonl.gz --out report.html
  threadcause report tickets.csv --model tickets-model --title \"Support tickets\" --out report.html
  threadcause report forum.jsonl --calibrate-with sample-labels.jsonl --out report.html
  threadcause report dumps/ --format json | jq '.causes[] | [.label, .threads, .resolution.rate]'")]
pub(super) struct Args {
    /// Files, folders or links, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// What to give [default: json if --out ends in .json, else html]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The page's heading [default: made from the names of the inputs]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Correct the shares for the model's errors, by labelled threads that were drawn at random
    #[arg(long, num_args = 1.., value_name = "PATH")]
    calibrate_with: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One self-contained page
    Html,
    /// The page's numbers. They are printed without --out, and also where --out ends in .html and so gets the page
    Json,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let format = args.format.unwrap_or(if args.out_ends_in(&["json"]) { Format::Json } else { Format::Html });
    let writes_page = format == Format::Html || args.out_ends_in(&["html", "htm"]);
    if writes_page && args.out.is_none() {
        bail!(WrongCall("give --out report.html for the page, or --format json".into()));
    }
    let kind = if writes_page { Kind::ReportPage } else { Kind::ReportFigures };
    let destination = args.out.as_ref().map(|out| Destination::check(out, kind, &args.inputs())).transpose()?;
    let (report, outcome) = args.read()?;
    for note in report.notes() {
        if Some(note) == report.refusal_of_sample() { terminal::error(note) } else { terminal::warn(note) }
    }
    if let Some((out, destination)) = args.out.as_ref().zip(destination) {
        let title = args.title.clone().unwrap_or_else(|| format!("Threads in {}", subject(&args.paths)));
        let content = if writes_page { report.html(&title)? } else { report.json()? };
        destination.write(&content)?;
        let plural = if report.threads() == 1 { "" } else { "s" };
        terminal::note(format_args!("Wrote {}, on {} thread{plural}.", out.display(), report.threads()));
    }
    if format == Format::Json && (writes_page || args.out.is_none()) {
        std::io::stdout().write_all(report.json()?.as_bytes())?;
    }
    Ok(outcome)
}

impl Args {
    fn out_ends_in(&self, extensions: &[&str]) -> bool {
        let extension = self.out.as_deref().and_then(Path::extension);
        extension.is_some_and(|extension| extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted)))
    }

    fn inputs(&self) -> Vec<PathBuf> {
        [self.paths.as_slice(), &self.calibrate_with].concat()
    }

    fn read(&self) -> anyhow::Result<(Report, Outcome)> {
        if [&self.paths, &self.calibrate_with].iter().all(|paths| paths.iter().any(|path| path == Path::new("-"))) {
            bail!(WrongCall("standard input can be read only once; give --calibrate-with a file".into()));
        }
        let reading = Arc::new(Mutex::new(Reading::of(&self.inputs())));
        let mut options = self.input.options();
        // The labels are the sample's, and the dump need not have their column.
        options.label_column.take_if(|_| !self.calibrate_with.is_empty());
        let (classifier, threads) = self.model.load_for(open(&self.paths, options, &reading), Work::PREDICTION)?;
        let classifier = Arc::new(classifier);
        // First, so that a wrong sample is found before the long wait.
        let sample = (!self.calibrate_with.is_empty()).then(|| self.read_sample(&classifier, &reading)).transpose()?;
        let style = ProgressStyle::with_template("{human_pos} threads read in {elapsed}")?;
        let progress = ProgressBar::new_spinner().with_style(style);
        let mut batches = classifier.stream(threads, |classifier, threads| Row::predict_all(classifier, &threads));
        let (mut rows, mut read) = (Vec::new(), 0);
        for batch in &mut batches {
            rows.extend(batch?.into_iter().inspect(|_| read += 1).flatten());
            progress.set_position(read as u64);
        }
        progress.finish_and_clear();
        let mut reading = std::mem::take(&mut *reading.lock().unwrap());
        if read > rows.len() {
            let note = format!("Logs left out for showing no error: {}.", read - rows.len());
            reading.warn(&note);
            terminal::note(note);
        }
        if rows.is_empty() {
            bail!("{}: no thread was read, so no report was made", subject(&self.paths));
        }
        let has_failed = reading.has_errors();
        let report = Report::new(rows, classifier.labels(), sample.as_deref(), reading);
        let has_failed = has_failed || report.refusal_of_sample().is_some();
        Ok((report, if has_failed { Outcome::SomeInputFailed } else { Outcome::Done }))
    }

    fn read_sample(
        &self,
        classifier: &Arc<Classifier>,
        reading: &Arc<Mutex<Reading>>,
    ) -> anyhow::Result<Vec<Labelled>> {
        let sample = Sample::gather(open(&self.calibrate_with, self.input.options(), reading), classifier.model())?;
        let selection = &sample.selection;
        let unlabelled = (selection.unlabelled > 0).then(|| format!("{} threads have no label.", selection.unlabelled));
        for note in [unlabelled, selection.respelled.clone(), selection.duplicates.summary()].into_iter().flatten() {
            let note = format!("{}: {note}", subject(&self.calibrate_with));
            reading.lock().unwrap().warn(&note);
            terminal::warn(note);
        }
        let batches = classifier.stream(sample, |classifier, threads| {
            let threads = threads.into_iter().collect::<crate::Result<Vec<_>>>()?;
            let rows = Row::predict_all(classifier, &threads)?.into_iter().zip(threads);
            Ok(Vec::from_iter(rows.filter_map(|(row, thread)| Some(Labelled { row: row?, labels: thread.labels? }))))
        });
        let labelled = Vec::from_iter(batches.collect::<crate::Result<Vec<_>>>()?.into_iter().flatten());
        if labelled.is_empty() {
            bail!(
                "{}: no labelled thread was read, so no report was made; give records a \"labels\" object, or name a \
                 table's column with {LABEL_COLUMN}",
                subject(&self.calibrate_with)
            );
        }
        Ok(labelled)
    }
}

/// What goes wrong is printed as it happens, and also kept in `reading`.
fn open(paths: &[PathBuf], options: read::Options, reading: &Arc<Mutex<Reading>>) -> Input {
    let reading = Arc::clone(reading);
    Input::new(events(paths, options).inspect(move |event| reading.lock().unwrap().hear(event)))
}

/// The inputs without their folders, since the page gets passed on.
pub(super) fn subject(paths: &[PathBuf]) -> String {
    let name = |path: &PathBuf| match path.components().next_back() {
        _ if path == Path::new("-") => "standard input".to_owned(),
        Some(name) if !fetch::is_url(path) => name.as_os_str().display().to_string(),
        _ => secrets::mask(&path.to_string_lossy()).into_owned(),
    };
    match paths {
        [first, _, _, _, ..] => format!("{} and {} more", name(first), paths.len() - 1),
        few => few.iter().map(name).collect::<Vec<_>>().join(", "),
    }
}
