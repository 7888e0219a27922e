//! The replies that a row holds in its own cells.

use serde_json::{Map, Value};

use super::{Cells, Row};
use crate::read::columns::KnownColumns;
use crate::read::replies::{Collector, Unnamed};
use crate::read::reply_columns::{ACCEPTED, Holds, ReplyColumn};
use crate::read::roles::Role;
use crate::read::sink::{Flow, Sink, broken};
use crate::read::{fields, join, unread};

/// Where a row has its question.
#[derive(PartialEq)]
pub(super) enum Opening {
    Own,
    /// It is the first post in a list, unless the row has text of its own.
    InList,
    /// The text's cell holds neither a text nor posts.
    Unreadable,
}

impl Cells<'_> {
    /// Takes the replies out of the cells.
    pub(super) fn replies(&mut self, row: &mut Row, known: &mut KnownColumns, sink: &mut Sink) -> Flow<Opening> {
        let (columns, mut opening, mut is_guess) = (self.columns, Opening::Own, false);
        let mut collector = Collector::new(known, columns.layout.markup, sink);
        if let Some(index) = columns.index(Role::Text).filter(|&text| fields::is_nested(&self.cells[text])) {
            // A list of words is no list of posts.
            let is_words = self.cells[index][0].is_string() && unread::listed("", &self.cells[index]).is_none();
            let column = ReplyColumn { index, holds: Holds::Posts, details: Vec::new() };
            if is_words || !self.column(&column, &mut collector, row)? {
                return Ok(Opening::Unreadable);
            }
            opening = Opening::InList;
        }
        let (accepted, others): (Vec<_>, Vec<_>) =
            columns.replies.iter().partition(|column| columns.is(column.index, ACCEPTED));
        for column in others {
            let lacks_question = !columns.has(Role::Text) && collector.replies.is_empty();
            let is_wanted = lacks_question || columns.is(column.index, "children");
            let first = is_wanted.then(|| collector.first_item(&self.cells[column.index])).flatten();
            let is_titled = first
                .as_ref()
                .is_some_and(|(item, own)| own.name(Role::Title).is_some_and(|title| item[title].is_string()));
            let first = first.map(|(_, columns)| columns);
            // A sub-issue is no reply.
            if is_titled && columns.is(column.index, "children")
                || !self.column(column, &mut collector, row)?
                || !lacks_question
            {
                continue;
            }
            let is_known = first.as_ref().is_some_and(|own| own.is_known);
            let are_answers = columns.is(column.index, "answers replies responses")
                || first.is_none() && column.holds != Holds::Posts;
            // Above answers, or with an author of its own, a title is the whole question.
            let has_author =
                columns.has(Role::Author) && !columns.is_from_help_desk() || columns.layout.has(Role::Text);
            if row.thread.title.is_empty() || column.holds == Holds::Posts || !are_answers && !has_author {
                opening = Opening::InList;
                is_guess = column.holds == Holds::Replies
                    && row.thread.title.is_empty()
                    && !is_known
                    && !columns.has(Role::Thread);
            }
        }
        accepted.into_iter().for_each(|column| self.accepted(column.index, &mut collector));
        let counted = collector.replies.iter().filter(|reply| !reply.is_uncounted).count();
        row.reply_count = collector.missing.map(|missing| counted + missing).or(row.reply_count);
        if collector.has_more_pages && collector.missing.is_none() {
            join::mark_more_pages(&mut row.thread);
        }
        row.replies = collector.replies;
        if is_guess {
            let place = &row.place;
            sink.note_once(
                "no question",
                format_args!("{place}: there are replies and no question, so the first was taken for it"),
            )?;
        }
        Ok(opening)
    }

    /// Says whether the column had any.
    fn column(&mut self, column: &ReplyColumn, collector: &mut Collector, row: &mut Row) -> Flow<bool> {
        let ReplyColumn { index, holds, details } = column;
        let (cell, name) = (&self.cells[*index], self.columns.name_at(*index));
        let is_lone = *holds != Holds::Posts && !fields::is_nested(cell);
        let with_details = (is_lone && !details.is_empty() && fields::known(cell).is_some()).then(|| {
            let details = details.iter().map(|(name, at)| (name.clone(), self.cells[*at].clone()));
            Value::Object(Map::from_iter(details.chain([("text".to_owned(), cell.clone())])))
        });
        // Beside a text, a name such as `notes` promises less, and what is not plainly posts is left as a field.
        let (is_loose, before) = (
            *holds == Holds::Posts && self.columns.index(Role::Text).is_some_and(|text| text != *index),
            collector.replies.len(),
        );
        if is_loose && cell[0].is_string() && self.columns.is(*index, "notes children") {
            return Ok(false);
        }
        let is_read = match collector.cell(with_details.as_ref().unwrap_or(cell), *holds) {
            Ok(is_read) => is_read,
            Err(_) if is_loose => {
                collector.replies.truncate(before);
                false
            }
            Err(Unnamed(path)) => return broken(unread::unnamed(name, &path, &row.place)),
        };
        row.has_one_reply |= is_lone && (is_read || fields::known(cell).is_none());
        if is_read {
            details.iter().map(|(_, at)| *at).chain([*index]).for_each(|index| self.cells[index] = Value::Null);
        }
        Ok(is_read)
    }

    /// The accepted answer may be one of the replies again.
    fn accepted(&mut self, index: usize, collector: &mut Collector) {
        let (cell, before) = (&self.cells[index], collector.replies.len());
        if !(cell.is_object() || unread::is_prose(cell)) || !matches!(collector.cell(cell, Holds::Reply), Ok(true)) {
            return;
        }
        self.cells[index] = Value::Null;
        let text = |at: usize| collector.replies.get(at).and_then(|reply| Some(&reply.post.as_ref()?.text));
        let first = (0..before).find(|&at| text(at) == text(before));
        if first.is_some() {
            collector.replies.truncate(before);
        }
        collector.replies.get_mut(first.unwrap_or(before)).into_iter().for_each(|answer| answer.accepted = true);
    }
}
