//! One row of a table as a thread of its own, and what ties it to other rows.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::columns::{Columns, KnownColumns, Role};
use super::fields::without_formula_guard;
use super::join::Reply;
use super::links::{Links, Tie};
use super::replies::{self, Collector, Unnamed};
use super::reply_columns::Holds;
use super::roles::LOOSE_PARENT_NAMES;
use super::sink::{Flow, Sink, broken};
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
        let post = replies::post(columns, &cells, columns.layout.markup);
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
        let Some(lists_posts) = self.replies(&mut row, known, sink)? else {
            sink.fail_once(place, format_args!("{} is not text", columns.name(Role::Text).unwrap_or_default()))?;
            return Ok((Row::default(), false));
        };
        // With a title and nothing more, the question is that title.
        let opens_in_list = post.text.is_empty()
            && !row.replies.is_empty()
            && (lists_posts || row.thread.title.is_empty() && !columns.has(Role::Text));
        if opens_in_list {
            if !lists_posts {
                sink.note_once(
                    "no question",
                    format_args!("{place}: there are replies and no question, so the first was taken for it"),
                )?;
            }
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
        let has_state = columns.has(Role::StatusOrState) || (0..columns.len()).any(|index| columns.is(index, "state"));
        let implied = (closed_at.is_some() && !has_state).then(|| "closed".to_owned());
        thread.set_fact(STATE, self.take(Role::State, fields::known).or(implied));
        thread.set_fact(CLOSED_AT, closed_at);
    }

    /// Takes the replies out of the cells. Says whether the first of them may be the question, or nothing
    /// where the text's cell is neither a text nor posts.
    fn replies(&mut self, row: &mut Row, known: &mut KnownColumns, sink: &Sink) -> Flow<Option<bool>> {
        let columns = self.columns;
        let mut collector = Collector::new(known, columns.layout.markup, sink);
        let listing = columns.index(Role::Text).filter(|&text| fields::is_nested(&self.cells[text]));
        let others = columns.replies.iter().map(|column| (column.index, column.holds, &column.details[..]));
        let mut lists_posts = false;
        for (index, holds, details) in listing.map(|text| (text, Holds::Posts, &[][..])).into_iter().chain(others) {
            let (cell, name) = (&self.cells[index], columns.name_at(index));
            // A sub-issue is no reply.
            if columns.is(index, "children")
                && collector
                    .first_item(cell)
                    .is_some_and(|(item, own)| own.name(Role::Title).is_some_and(|title| item[title].is_string()))
            {
                continue;
            }
            // A list of words is no list of posts.
            if listing == Some(index) && cell[0].is_string() && unread::listed(name, cell).is_none() {
                return Ok(None);
            }
            let is_lone = holds != Holds::Posts && !fields::is_nested(cell);
            let with_details = (is_lone && !details.is_empty()).then(|| {
                let details = details.iter().map(|(name, at)| (name.clone(), self.cells[*at].clone()));
                Value::Object(Map::from_iter(details.chain([("text".to_owned(), cell.clone())])))
            });
            let is_read = match collector.cell(with_details.as_ref().unwrap_or(cell), holds) {
                Ok(is_read) => is_read,
                Err(Unnamed(path)) => return broken(unread::unclear(name, &format!("{name}.{path}"), &row.place)),
            };
            if listing == Some(index) && !is_read {
                return Ok(None);
            }
            row.has_one_reply |= is_lone && (is_read || fields::known(cell).is_none());
            lists_posts |=
                is_read && !is_lone && (listing == Some(index) || !columns.has(Role::Text) && holds == Holds::Posts);
            if is_read {
                details.iter().map(|(_, at)| *at).chain([index]).for_each(|index| self.cells[index] = Value::Null);
            }
        }
        let counted = collector.replies.iter().filter(|reply| !reply.is_uncounted).count();
        row.reply_count = collector.missing.map(|missing| counted + missing).or(row.reply_count);
        if collector.has_more_pages && collector.missing.is_none() {
            super::join::mark_more_pages(&mut row.thread);
        }
        row.replies = collector.replies;
        Ok(Some(lists_posts))
    }

    /// Gives the row its id and its links. Says whether a column names its thread.
    fn tie(&mut self, row: &mut Row) -> bool {
        let columns = self.columns;
        let named_thread = self.take(Role::Thread, fields::id);
        let role = if columns.has(Role::Owner) { Role::Owner } else { Role::Parent };
        let is_loose = columns.index(role).is_some_and(|index| columns.is(index, LOOSE_PARENT_NAMES));
        let parent = if columns.has(Role::Thread) || is_loose {
            fields::id(self.get(role))
        } else {
            self.take(role, fields::id)
        };
        let is_linked = !columns.has(Role::Thread)
            && (role == Role::Owner || columns.has(Role::Id) && (columns.has(role) || columns.layout.has(role)));
        // Without ids to point to, `parent_id` is one more name for the thread.
        let named_thread =
            named_thread.or(parent.clone().filter(|_| !is_linked && !is_loose && !columns.has(Role::Thread)));
        let is_second_id = columns.layout.has(Role::Number);
        let numbers_posts = columns.has(Role::Id) && columns.has(Role::Number) && !is_linked && !is_second_id;
        row.post_id = fields::id(self.get(Role::Id));
        let is_named = named_thread.is_some();
        let id =
            named_thread.or_else(|| self.take(Role::Id, fields::id)).or_else(|| self.take(Role::Number, fields::id));
        let is_grouped = (is_named || numbers_posts) && id.is_some();
        if is_grouped || is_linked || row.has_one_reply {
            row.is_accepted = self.take(Role::IsAccepted, fields::flag) == Some(true);
        }
        if is_grouped || is_linked {
            row.number = self.take(Role::Number, fields::number);
        }
        let is_titled = !row.thread.title.is_empty();
        let is_none = |parent: &String| ["0", "-1", "None", "false"].contains(&parent.as_str());
        let parent = parent.filter(|parent| role == Role::Owner || !is_titled || row.post_id.as_ref() != Some(parent));
        row.is_reply =
            !is_loose && parent.as_ref().is_some_and(|parent| !is_none(parent) && row.post_id.as_ref() != Some(parent));
        let by_number =
            |role| columns.source(role).is_some_and(|index| columns.is(index, "noteableiid issuenumber self"));
        row.links = Links { is_titled, is_in_tree: is_linked, ..Links::default() };
        if role != Role::Owner {
            let number = fields::id(self.get(Role::Number)).or(row.number.map(|number| number.to_string()));
            let number = number.or(id.clone().filter(|_| !columns.has(Role::Id) || by_number(Role::Thread)));
            row.links.own.extend(id.iter().map(|id| link_key(id, false)));
            row.links.own.extend(number.filter(|_| is_titled).map(|number| link_key(&number, true)));
        }
        row.links.parent = match (&parent, &id) {
            (Some(parent), _) if is_linked => {
                let tie = match role {
                    Role::Owner => Tie::Owner,
                    _ if is_none(parent) => Tie::Faint,
                    _ if is_loose => Tie::Maybe,
                    _ => Tie::Parent,
                };
                Some((link_key(parent, by_number(role)), tie))
            }
            (_, Some(id)) if is_named && columns.may_be_replies => {
                Some((link_key(id, by_number(Role::Thread)), Tie::Maybe))
            }
            _ => None,
        };
        (row.thread.id, row.parent_id) = (id.unwrap_or_default(), parent);
        is_grouped
    }
}

/// An issue has an id and a number, and a reply may give either. Reddit puts the kind of post before a
/// parent's id, and Jira has it only in the comment's address.
fn link_key(id: &str, is_number: bool) -> String {
    let id = id.split_once("/issue/").and_then(|(_, rest)| rest.split('/').next()).unwrap_or(id);
    let id = id.strip_prefix("t1_").or(id.strip_prefix("t3_")).unwrap_or(id);
    format!("{} {id}", if is_number { "number" } else { "id" })
}
