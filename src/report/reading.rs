//! What went wrong in reading. Whoever is sent the page never saw standard error.

use std::path::{MAIN_SEPARATOR, PathBuf};

use regex::Regex;
use serde::Serialize;

use super::{Row, grouped};
use crate::read::Event;
use crate::{fetch, terminal};

/// A broken dump can have an error on every line.
const LISTED: usize = 100;
const NAMED_THREADS: usize = 3;

#[derive(Default, Serialize)]
pub(crate) struct Reading {
    /// Inputs, or records in them, that are missing from the report.
    errors: Messages,
    warnings: Messages,
    /// The folders that lead to the inputs, which a page that gets passed on should not name.
    #[serde(skip)]
    folders: Option<Regex>,
}

#[derive(Default, Serialize)]
struct Messages {
    count: usize,
    /// The first of them.
    messages: Vec<String>,
}

impl Reading {
    pub(crate) fn of(inputs: &[PathBuf]) -> Self {
        let folders = inputs.iter().filter(|input| !fetch::is_url(input)).filter_map(|input| input.parent());
        let folders = folders.filter(|folder| folder.file_name().is_some());
        let mut folders = Vec::from_iter(folders.map(|folder| format!("{}{MAIN_SEPARATOR}", folder.display())));
        folders.sort_by(|a, b| b.cmp(a));
        folders.dedup();
        let any = Vec::from_iter(folders.iter().map(|folder| regex::escape(folder))).join("|");
        Self { folders: Regex::new(&format!(r#"(^|[\s"'`(])(?:{any})"#)).ok(), ..Self::default() }
    }

    pub(crate) fn hear(&mut self, event: &Event) {
        match event {
            Event::Failed(error) => self.errors.add(&error.to_string(), self.folders.as_ref()),
            Event::Note(note) => self.warn(note),
            // The reader has just noted the first few threads' warnings, and those of all are listed at the end.
            Event::Thread(thread) => thread.warnings.iter().rev().for_each(|warning| self.warnings.withdraw(warning)),
            Event::Unopened => {}
        }
    }

    pub(crate) fn warn(&mut self, message: &str) {
        self.warnings.add(message, self.folders.as_ref());
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.errors.count > 0
    }

    /// Each of the threads' own warnings once, the commonest first.
    pub(super) fn add_warnings_of(&mut self, rows: &[Row]) {
        let warned = rows.iter().flat_map(|row| row.warnings.iter().map(|warning| (warning, row.id.as_str())));
        for (warning, ids) in grouped(warned) {
            let (named, others) = ids.split_at(ids.len().min(NAMED_THREADS));
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            let plural = if ids.len() == 1 { "" } else { "s" };
            self.warn(&format!("thread{plural} {}{more}: {warning}", named.join(", ")));
        }
    }
}

impl Messages {
    fn add(&mut self, message: &str, folders: Option<&Regex>) {
        self.count += 1;
        if self.messages.len() < LISTED {
            let message = folders.map_or(message.into(), |folders| folders.replace_all(message, "$1"));
            self.messages.push(terminal::fit_to_show(&message));
        }
    }

    /// Takes the last message back if it has this `ending`.
    fn withdraw(&mut self, ending: &str) {
        let withdrawn = self.messages.pop_if(|last| last.ends_with(&terminal::fit_to_show(ending)));
        self.count -= withdrawn.iter().count();
    }
}
