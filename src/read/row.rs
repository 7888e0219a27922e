//! One row of a table as a thread of its own.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::columns::{Columns, Role};
use super::sink::{Flow, Sink};
use super::{dates, fields, html, label_cell, record};
use crate::{Labels, Post, Thread};

/// Bounds the memory for a label column that is really an id.
const MAX_CLASS_NAMES: usize = 10_000;

/// A row as a thread of its own, and what places it among other rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    pub thread: Thread,
    pub place: String,
    pub number: Option<u32>,
    pub is_reply: bool,
    pub is_accepted: bool,
    /// The cell under `status`, until the column as a whole has shown whether it is a label.
    pub status_or_state: Option<String>,
}

pub(super) struct Cells<'a> {
    pub columns: &'a Columns,
    pub cells: Vec<Value>,
    /// The names that earlier rows gave to numbered classes.
    pub class_names: &'a mut HashMap<i64, String>,
}

impl Cells<'_> {
    /// Takes a cell that `read` understands. What is never taken stays with the thread as an extra field.
    fn take<T>(&mut self, role: Role, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let cell = &mut self.cells[self.columns.index(role)?];
        read(cell).inspect(|_| *cell = Value::Null)
    }

    fn word(&mut self, role: Role) -> Option<String> {
        self.take(role, fields::word).map(without_formula_guard)
    }

    fn text(&mut self, role: Role) -> Option<String> {
        self.word(role).map(|text| if html::is_fragment(&text) { html::to_text(&text) } else { text })
    }

    /// The row's causes. A cell that is more than a name stays with the thread as well.
    fn causes(&mut self) -> Vec<String> {
        let Some(index) = self.columns.index(Role::Cause) else { return Vec::new() };
        let namesakes = self.columns.namesakes(self.columns.name(Role::Cause).unwrap_or_default());
        let namesakes = Vec::from_iter(namesakes.map(|index| self.cells[index].take()));
        // Jira repeats the column for each label.
        self.cells[index] = <[Value; 1]>::try_from(namesakes).map_or_else(Value::from, |[only]| only);
        let causes = label_cell::labels(&self.cells[index]);
        let is_id = self.columns.name(Role::Cause).is_some_and(|name| name.to_lowercase().ends_with("id"));
        if is_id
            && fields::number(&self.cells[index]).is_none()
            && let Some(name) = self.cause_name()
        {
            return vec![name];
        }
        let [cause] = &causes[..] else { return causes };
        if fields::word(&self.cells[index]).as_ref() == Some(cause) {
            self.cells[index] = Value::Null;
        }
        let cause = without_formula_guard(cause.clone());
        let Ok(number) = cause.strip_suffix(".0").unwrap_or(&cause).parse::<i64>() else { return vec![cause] };
        let name = self.cause_name();
        if let Some(name) = name.as_ref().filter(|_| self.class_names.len() < MAX_CLASS_NAMES) {
            self.class_names.insert(number, name.clone());
        }
        // Where classes have names, -1 without one is no label.
        let is_unlabelled = number < 0 && (self.columns.has(Role::CauseName) || !self.class_names.is_empty());
        Vec::from_iter(
            name.or_else(|| (!is_unlabelled).then(|| self.class_names.get(&number).cloned().unwrap_or(cause))),
        )
    }

    fn cause_name(&mut self) -> Option<String> {
        self.take(Role::CauseName, fields::known)
    }

    /// Labels the thread, unless an annotation tool says under `answer` that the label was not accepted.
    fn label(&mut self, thread: &mut Thread, place: &str, sink: &mut Sink) -> Flow {
        let is_verdict = |word: &String| ["accept", "reject", "ignore"].contains(&word.as_str());
        let verdict =
            self.take(Role::Answer, |cell| fields::word(cell).map(|word| word.to_lowercase()).filter(is_verdict));
        if let Some(verdict) = verdict {
            let is_accepted = verdict == "accept";
            record::keep_extra(thread, "answer".to_owned(), verdict.into());
            if !is_accepted {
                let Some(label) = self.take(Role::Cause, |cell| Some(cell.clone())) else { return Ok(()) };
                record::keep_extra(thread, "rejected_label".to_owned(), label);
                let note = format_args!("rejected and ignored annotations are read as no label, the first at {place}");
                return sink.note_once("rejected", note);
            }
        }
        if let Some(given) = self.take(Role::Cause, |cell| record::is_labels(cell).then(|| cell.clone()))
            && let Err(problem) = record::read_labels(given, thread)
        {
            sink.fail(place, problem)?;
        }
        let labels = Labels {
            status: self.take(Role::Status, fields::known).map(fields::status),
            fix: self.take(Role::Fix, fields::number),
            gpu: self.take(Role::Gpu, fields::flag),
            ..Labels::default()
        };
        if labels != Labels::default() {
            thread.labels.get_or_insert_default().fill_from(labels);
        }
        label_cell::set_cause(thread, self.causes());
        Ok(())
    }

    /// Also says whether other rows may belong to the same thread.
    pub fn into_row(mut self, place: &str, sink: &mut Sink) -> Flow<(Row, bool)> {
        let columns = self.columns;
        let named_thread = self.take(Role::Thread, fields::id);
        let parent = if columns.has(Role::Thread) { None } else { self.take(Role::Parent, fields::id) };
        let numbers_posts = columns.has(Role::Id) && columns.has(Role::Number);
        let is_reply = parent.is_some();
        let is_grouped = named_thread.is_some() || columns.has(Role::Parent) || numbers_posts;
        let id = named_thread
            .or(parent)
            .or_else(|| self.take(Role::Id, fields::id))
            .or_else(|| self.take(Role::Number, fields::id));
        let created_at = self.take(Role::Date, dates::from_value);
        if let Some(date) = columns.index(Role::Date).and_then(|index| fields::known(&self.cells[index])) {
            let date = crate::secrets::quoted(&date, 40);
            let note =
                format!("{place}: the date {date} is unclear, so such dates are not used; write them as 2024-01-31");
            sink.note_once("date", note)?;
        }
        let author = self.take(Role::Author, fields::person).map(without_formula_guard);
        let maintainer = columns.index(Role::Maintainer).is_some_and(|index| fields::is_maintainer(&self.cells[index]));
        let text = self.text(Role::Text).unwrap_or_default();
        let url = self.word(Role::Url);
        let mut thread = Thread {
            site: self.word(Role::Site).or_else(|| fields::host(url.as_ref()?)),
            url,
            title: self.word(Role::Title).unwrap_or_default(),
            created_at: created_at.clone(),
            complete: self.take(Role::Complete, fields::flag),
            accepted_post: self.take(Role::AcceptedPost, fields::number),
            posts: vec![Post { author, created_at, maintainer, text, ..Post::default() }],
            ..Thread::default()
        };
        let is_grouped = is_grouped && id.is_some();
        thread.id = id.unwrap_or_default();
        self.label(&mut thread, place, sink)?;
        let status_or_state =
            if columns.has(Role::Status) { None } else { self.take(Role::StatusOrState, fields::known) };
        thread.posts.extend(self.text(Role::Answer).map(|text| Post { text, ..Post::default() }));
        let is_accepted = is_grouped && self.take(Role::IsAccepted, fields::flag) == Some(true);
        let number = if is_grouped { self.take(Role::Number, fields::number) } else { None };
        for (name, cell) in columns.names().zip(self.cells) {
            if !name.is_empty() && !cell.is_null() && cell.as_str().is_none_or(|text| !text.trim().is_empty()) {
                record::keep_extra(&mut thread, name.clone(), cell);
            }
        }
        Ok((Row { thread, place: place.to_owned(), number, is_reply, is_accepted, status_or_state }, is_grouped))
    }
}

/// Programs that write CSV put a quote before what a spreadsheet would run as a formula.
fn without_formula_guard(mut text: String) -> String {
    if text.strip_prefix('\'').is_some_and(|rest| rest.starts_with(['=', '+', '-', '@'])) {
        text.remove(0);
    }
    text
}
