//! The threads to score: labelled, with one spelling for each label, and each thread once.
//!
//! Which copy counts is known only at the end of the input, so until then the texts wait in a nameless temporary file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use crate::duplicates::{Duplicates, Fingerprint, last_copies};
use crate::model::Model;
use crate::model::task::TaskConfig;
use crate::spelling::{Several, Spellings};
use crate::task_labels::{Gathered, Source, gather};
use crate::{Error, Result, Thread};

pub(crate) struct Sample {
    /// For each line of `records`, the thread without its text if it is scored.
    outlines: std::vec::IntoIter<Option<Thread>>,
    records: io::Lines<BufReader<File>>,
    pub selection: Selection,
}

/// What became of the input on its way to being scored.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    pub unlabelled: usize,
    pub duplicates: Duplicates,
    pub respelled: Option<String>,
    /// Sentences on the labels of the user's own tasks.
    pub of_tasks: Vec<String>,
}

impl Selection {
    pub(super) fn notes(&self) -> Vec<String> {
        let unlabelled =
            (self.unlabelled > 0).then(|| format!("Threads left out for having no labels: {}.", self.unlabelled));
        let respelled = self.respelled.as_deref().map(|line| crate::secrets::mask(line).into_owned());
        [respelled, unlabelled, self.duplicates.summary()].into_iter().flatten().chain(self.of_tasks.clone()).collect()
    }
}

impl Sample {
    pub fn gather(threads: impl Iterator<Item = Thread>, model: &Model) -> Result<Self> {
        let (known, tasks) = (&model.config.labels, Vec::from_iter(model.tasks.iter().map(|task| &*task.config.name)));
        let mut records = BufWriter::new(tempfile::tempfile().map_err(no_room)?);
        let (mut copies, mut unlabelled) = (Vec::new(), 0);
        for thread in threads {
            let outline = thread.outline(&tasks);
            if is_scored(&outline)
                || outline.extra.contains_key(Several::FIELD)
                || !tasks.is_empty() && !outline.extra.is_empty()
            {
                serde_json::to_writer(&mut records, &thread).map_err(no_room)?;
                writeln!(records).map_err(no_room)?;
                copies.push((Fingerprint::of(&thread), outline));
            } else {
                unlabelled += 1;
            }
        }
        let mut records = records.into_inner().map_err(no_room)?;
        records.rewind().map_err(no_room)?;

        let of_tasks = find_tasks(&mut Vec::from_iter(copies.iter_mut().map(|(_, thread)| thread)), model);
        let mut spellings = Spellings::new(&known.cause, &known.status);
        spellings.unify_all(copies.iter_mut().map(|(_, thread)| thread))?;
        // A copy whose only label was a placeholder must not push out one that has a label.
        let is_labelled = Vec::from_iter(copies.iter().map(|(_, thread)| is_scored(thread)));
        copies.retain(|(_, thread)| is_scored(thread));
        unlabelled += is_labelled.len() - copies.len();
        let (kept, duplicates) = last_copies(copies);
        let mut kept = kept.into_iter();
        let outlines = is_labelled.into_iter().map(|is_labelled| if is_labelled { kept.next()? } else { None });
        Ok(Self {
            outlines: Vec::from_iter(outlines).into_iter(),
            records: BufReader::new(records).lines(),
            selection: Selection { unlabelled, duplicates, respelled: spellings.summary(), of_tasks },
        })
    }
}

impl Iterator for Sample {
    type Item = Result<Thread>;

    fn next(&mut self) -> Option<Result<Thread>> {
        let mut lines = self.outlines.by_ref().zip(&mut self.records);
        let (outline, record) = lines.find_map(|(outline, record)| Some((outline?, record)))?;
        let thread = record.and_then(|record| Ok(serde_json::from_str(&record)?));
        Some(thread.map(|thread| Thread { labels: outline.labels, ..thread }).map_err(no_room))
    }
}

fn is_scored(thread: &Thread) -> bool {
    thread.labels.as_ref().is_some_and(|labels| labels.has_a_task() || !labels.tasks.is_empty())
}

/// Finds the labels of each of the model's own tasks, and says where.
fn find_tasks(threads: &mut [&mut Thread], model: &Model) -> Vec<String> {
    let mut notes = Vec::new();
    for TaskConfig { name, labels, .. } in model.tasks.iter().map(|task| &task.config) {
        let source = Source::holding(name, labels, threads, model);
        let Gathered { respelled, left_out } = gather(name, source.as_ref(), threads, labels, false);
        let others = match left_out.len() {
            0 => String::new(),
            count => format!("; {count} others that the model never learnt are left out"),
        };
        notes.extend(source.map(|source| format!("The labels of {name} are read from {}{others}.", source.describe())));
        notes.extend(respelled);
    }
    notes
}

fn no_room(cause: impl Into<io::Error>) -> Error {
    let problem = format!("cannot hold the labelled threads ({}); set TMPDIR to a folder with room", cause.into());
    Error::input(std::env::temp_dir().display(), problem)
}
