//! One row of a table as a thread of its own, and what ties it to other rows.

mod replies;
mod ties;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::replies::Opening;
use super::columns::{Columns, KnownColumns, Role};
use super::fields::without_formula_guard;
use super::join::Reply;
use super::links::Links;
use super::sink::{Flow, Sink};
use super::{dates, fields, label_cell, order, record, rich_text, unread};
use crate::site_facts::{CATEGORY, CLOSED_AT, STATE, TAGS};
use crate::thread::ROWS;
use crate::{Labels, Thread};

/// Bounds the memory for a label column that is really an id.
const MAX_CLASS_NAMES: usize = 10_000;

/// A row as a thread of its own, and what places it among other rows.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Row {
    /// With the row's own post, unless it is a system note or only lists posts.
    pub thread: Thread,
    /// Those in the row's cells.
    pub replies: Vec<Reply>,
    pub place: String,
    pub number: Option<u32>,
    pub post_id: Option<String>,
    pub parent_id: Option<String>,
    pub accepted_id: Option<String>,
    /// How many replies the site counts.
    pub reply_count: Option<usize>,
    pub is_reply: bool,
    pub is_accepted: bool,
    /// It has a column for one reply, so that the next reply's row may repeat the question.
    pub has_one_reply: bool,
    /// The cell under `status`, until the column as a whole has shown whether it is a label.
    pub status_or_state: Option<String>,
    pub links: Links,
}

pub(super) struct Cells<'a> {
    pub columns: &'a Columns,
    pub cells: Vec<Value>,
    /// The names that earlier rows gave to numbered classes.
    pub class_names: &'a mut HashMap<i64, String>,
}

impl Cells<'_> {
    fn get(&self, role: Role) -> &Value {
        self.columns.index(role).map_or(&Value::Null, |index| &self.cells[index])
    }

    /// Takes a cell that `read` understands. What is never taken stays with the thread as an extra field.
    fn take<T>(&mut self, role: Role, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let cell = &mut self.cells[self.columns.index(role)?];
        read(cell).inspect(|_| *cell = Value::Null)
    }

    fn word(&mut self, role: Role) -> Option<String> {
        self.take(role, fields::word).map(without_formula_guard)
    }

    /// The row's causes. A cell that is more than a name stays with the thread as well.
    fn causes(&mut self) -> Vec<String> {
        let Some(index) = self.columns.index(Role::Cause) else { return Vec::new() };
        let namesakes = self.columns.namesakes(index);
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

    /// Also says whether a column names the row's thread, so that other rows may belong to it.
    pub fn into_row(mut self, known: &mut KnownColumns, place: &str, sink: &mut Sink) -> Flow<(Row, bool)> {
        let (columns, mut row) = (self.columns, Row { place: place.to_owned(), ..Row::default() });
        let cells = Vec::from_iter(&self.cells);
        let is_notice = columns.notice.as_ref().is_some_and(|notice| notice.holds(&cells));
        let post = super::replies::post(columns, &cells, columns.layout.markup);
        let is_list = !rich_text::is_text(self.get(Role::Text));
        for (role, is_read) in
            [(Role::Author, post.author.is_some()), (Role::Date, post.created_at.is_some()), (Role::Text, !is_list)]
        {
            self.take(role, |_| is_read.then_some(()));
        }
        if let Some(date) = fields::known(self.get(Role::Date)) {
            let date = crate::secrets::quoted(&date, 40);
            let note =
                format!("{place}: the date {date} is unclear, so such dates are not used; write them as 2024-01-31");
            sink.note_once("date", note)?;
        }
        let url = self.word(Role::Url);
        row.thread = Thread {
            site: self.word(Role::Site).or_else(|| fields::host(url.as_ref()?)),
            url,
            title: self.word(Role::Title).unwrap_or_default(),
            created_at: post.created_at.clone(),
            complete: self.take(Role::Complete, fields::flag),
            accepted_post: self.take(Role::AcceptedPost, fields::number),
            ..Thread::default()
        };
        self.facts(&mut row.thread);
        self.label(&mut row.thread, place, sink)?;
        row.status_or_state =
            if columns.has(Role::Status) { None } else { self.take(Role::StatusOrState, fields::known) };
        row.reply_count = fields::number(self.get(Role::ReplyCount)).map(|count| count as usize);
        row.accepted_id = fields::id(self.get(Role::AcceptedId));
        if columns.caution.as_ref().is_some_and(|caution| caution.holds(&Vec::from_iter(&self.cells))) {
            sink.note(columns.layout.caution.1)?;
        }
        let opening = self.replies(&mut row, known, sink)?;
        if opening == Opening::Unreadable {
            sink.fail_once(place, format_args!("{} is not text", columns.name(Role::Text).unwrap_or_default()))?;
            return Ok((Row::default(), false));
        } else if opening == Opening::InList && post.text.is_empty() && !row.replies.is_empty() {
            order::sort_with_gaps(&mut row.replies, |reply| reply.post.as_ref()?.created_at.as_ref());
        } else if !is_notice {
            row.thread.posts.push(post);
        }
        let is_grouped = self.tie(&mut row);
        // What a known tool says about a reply is not about its thread.
        let is_kept = |name: &String| !(columns.is_known && row.is_reply) || name == ROWS;
        for (index, (name, cell)) in columns.names().zip(self.cells).enumerate().filter(|(_, (name, _))| is_kept(name))
        {
            if !name.is_empty() && !cell.is_null() && cell.as_str().is_none_or(|text| !text.trim().is_empty()) {
                unread::check(columns, index, &cell, !row.replies.is_empty(), place, sink)?;
                record::keep_extra(&mut row.thread, name.clone(), cell);
            }
        }
        Ok((row, is_grouped))
    }

    /// What the site says, under the names that every reader gives it.
    fn facts(&mut self, thread: &mut Thread) {
        let columns = self.columns;
        if let Some(index) = columns.index(Role::Tags) {
            let tags = Vec::from_iter(columns.namesakes(index).flat_map(|index| fields::tags(&self.cells[index])));
            thread.set_fact(TAGS, tags);
            if columns.layout.has(Role::Tags) && columns.index(Role::Cause) != Some(index) {
                self.cells[index] = Value::Null;
            }
        }
        thread.set_fact(CATEGORY, fields::known(self.get(Role::Category)));
        let closed_at = dates::from_value(self.get(Role::ClosedAt));
        let has_state =
            || columns.has(Role::StatusOrState) || (0..columns.len()).any(|index| columns.is(index, "state"));
        let implied = (closed_at.is_some() && !has_state()).then(|| "closed".to_owned());
        thread.set_fact(STATE, self.take(Role::State, fields::known).or(implied));
        thread.set_fact(CLOSED_AT, closed_at);
    }
}
