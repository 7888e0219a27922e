//! From the rows of any table to threads: a thread per row, or a post per row where a column groups them.

use std::collections::HashMap;

use serde_json::Value;

use super::columns::{Columns, KnownColumns, Role};
use super::gather::{self, Piece, Store};
use super::loose_rows::LooseRows;
use super::row::{Cells, Row};
use super::sink::{Flow, Sink, is_blank};
use super::source::too_large;
use super::ticket_state::StatusColumn;
use super::{Rows, fields, record};
use crate::option_names::{ROWS, THREAD_COLUMN};

pub(super) struct Table {
    store: Store,
    grouped: Vec<Piece>,
    status_column: StatusColumn,
    /// Rows that wait until it is known what the `status` column holds.
    held: Option<(Store, Vec<Piece>)>,
    class_names: HashMap<i64, String>,
    pub known: KnownColumns,
    /// What the last row was grouped by, where rows repeat their question.
    last_question: String,
    loose: LooseRows,
    /// Counts the rows that may be posts of longer threads, for all that the table tells.
    doubtful_rows: usize,
    last_id: String,
    /// The input broke off, so the last row's thread may lack posts.
    pub is_cut_off: bool,
}

impl Table {
    pub fn new(sink: &Sink) -> Self {
        Self {
            store: Store::new(sink.scratch),
            grouped: Vec::new(),
            status_column: StatusColumn::default(),
            held: None,
            class_names: HashMap::new(),
            known: KnownColumns::default(),
            last_question: String::new(),
            loose: LooseRows::new(sink.options.rows),
            doubtful_rows: 0,
            last_id: String::new(),
            is_cut_off: false,
        }
    }

    /// Names the classes that rows give by number, from 0.
    pub fn name_classes(&mut self, names: impl Iterator<Item = String>) {
        self.class_names.extend((0..).zip(names));
    }

    pub fn row(&mut self, columns: &Columns, mut cells: Vec<Value>, place: &str, sink: &mut Sink) -> Flow {
        columns.notes.iter().try_for_each(|note| sink.note(note))?;
        columns.complete(&mut cells);
        if let Some(record) = whole_record(columns, &cells) {
            self.release(sink)?;
            return sink.thread_or_fail(place, record::thread(record, &sink.options));
        }
        if columns.unwanted.as_ref().is_some_and(|unwanted| unwanted.holds(&Vec::from_iter(&cells))) {
            return sink.note(&format!("{} were left out", columns.layout.unwanted.1));
        }
        let is_message = sink.options.rows.is_none()
            && ![Role::Id, Role::Title, Role::Cause, Role::Answer].into_iter().any(|role| columns.has(role))
            && columns.message.as_ref().is_some_and(|message| message.holds(&Vec::from_iter(&cells)));
        let cells = Cells { columns, cells, class_names: &mut self.class_names };
        let (row, is_grouped) = cells.into_row(&mut self.known, place, sink)?;
        let is_notice = row.thread.posts.is_empty() && row.replies.is_empty();
        if is_blank(&row.thread) && row.replies.is_empty() {
            if !is_notice {
                sink.note_once("no text", format_args!("rows without text were left out, the first at {place}"))?;
            }
            // Other rows may hang from it.
            if !row.links.is_in_tree || row.links.own.is_empty() {
                return Ok(());
            }
        } else if is_notice && !row.links.is_in_tree {
            return Ok(());
        }
        row.status_or_state.iter().for_each(|cell| self.status_column.count(cell, columns));
        if is_message && !is_grouped {
            sink.note(&format!("its messages are read as one conversation; {ROWS} threads keeps them apart"))?;
            self.grouped.push(self.store.put("", &row)?);
            return Ok(());
        }
        if is_grouped || columns.repeats_question && !row.links.is_in_tree {
            let key = format!("{} {}", row.thread.site.as_deref().unwrap_or_default(), row.thread.id);
            let key = if is_grouped { &key } else { Self::question(&mut self.last_question, &key, &row) };
            self.grouped.push(self.store.put(key, &row)?);
            return Ok(());
        }
        let is_repeat = !row.thread.id.is_empty() && !row.links.is_in_tree && row.thread.id == self.last_id;
        let is_whole =
            columns.has(Role::Answer) || columns.has(Role::Cause) || !row.replies.is_empty() || row.links.is_in_tree;
        let stands_alone = is_whole || columns.has(Role::Title);
        self.doubtful_rows += if is_repeat { 2 } else { usize::from(!stands_alone) };
        if is_whole {
            self.loose.settle_on(Rows::Threads);
        }
        self.last_id.clone_from(&row.thread.id);
        if !self.status_column.is_settled() && (row.status_or_state.is_some() || self.held.is_some()) {
            let (store, pieces) = self.held.get_or_insert_with(|| (Store::new(sink.scratch), Vec::new()));
            pieces.push(store.put("", &row)?);
            return Ok(());
        }
        self.release_held(sink)?;
        self.loose.add(self.with_status(row, sink)?);
        self.pass_on(sink)
    }

    fn pass_on(&mut self, sink: &mut Sink) -> Flow {
        self.loose.ready.drain(..).try_for_each(|rows| sink.rows(rows))
    }

    /// What a row shares with the others that repeat its question, or that leave it blank below it.
    fn question<'a>(last: &'a mut String, id: &str, row: &Row) -> &'a String {
        let goes_on = is_blank(&row.thread) && (row.thread.id.is_empty() || last.starts_with(&format!("{id}\n")));
        if !row.has_one_reply {
            *last = format!("{id}\n{}", row.place);
        } else if !goes_on {
            let text = row.thread.posts.first().map_or("", |post| &post.text);
            *last = format!("{id}\n{}\n{text}", row.thread.title);
        }
        last
    }

    /// Passes on the rows that wait, reading them by what the table has shown so far.
    pub fn release(&mut self, sink: &mut Sink) -> Flow {
        self.release_held(sink)?;
        self.loose.settle();
        self.pass_on(sink)
    }

    fn release_held(&mut self, sink: &mut Sink) -> Flow {
        let Some((mut store, pieces)) = self.held.take() else { return Ok(()) };
        for piece in &pieces {
            self.loose.add(self.with_status(store.get(piece)?, sink)?);
            self.pass_on(sink)?;
        }
        Ok(())
    }

    fn with_status(&self, mut row: Row, sink: &mut Sink) -> Flow<Row> {
        let Some(cell) = row.status_or_state.take() else { return Ok(row) };
        if self.status_column.holds_states() {
            let has_state = row.thread.extra.contains_key("state");
            record::keep_extra(&mut row.thread, if has_state { "status" } else { "state" }.to_owned(), cell.into());
            if row.thread.has_labels() {
                sink.note("column status is read as the ticket's state; to learn it as a label, name it status_label")?;
            }
        } else {
            row.thread.labels.get_or_insert_default().status.get_or_insert(fields::status(cell));
        }
        Ok(row)
    }

    /// Passes on the grouped threads, in the order of their first rows.
    pub fn finish(mut self, sink: &mut Sink) -> Flow {
        self.release(sink)?;
        self.loose.finish();
        self.pass_on(sink)?;
        match (sink.options.rows, self.loose.posts, self.loose.threads) {
            (None, posts @ 1.., threads) => sink.note(&format!(
                "its rows read as questions and their replies, so {posts} posts were grouped into {threads} threads by \
                 their text, which is not always right; {THREAD_COLUMN} names a column that groups them, and {ROWS} \
                 threads keeps them apart"
            ))?,
            (None, ..) if self.doubtful_rows > 1 => sink.note(&format!(
                "no column groups the rows into threads, so each is read on its own; {THREAD_COLUMN} names one, and \
                 {ROWS} posts groups them by their text"
            ))?,
            _ => {}
        }
        let unfinished = self.grouped.last().map(|last| last.key).filter(|_| self.is_cut_off);
        let mut grouped = std::mem::take(&mut self.grouped);
        gather::sort_by_key(&mut grouped);
        let mut groups: Vec<&[Piece]> = grouped.chunk_by(|a, b| a.key == b.key).collect();
        groups.sort_unstable_by_key(|group| group[0].start);
        for group in groups {
            if gather::fitting(group) < group.len() {
                let Row { place, .. } = self.store.get(&group[0])?;
                sink.fail(place, format_args!("the thread that starts here is {}", too_large()))?;
            } else {
                let rows = group.iter().map(|piece| {
                    let row = self.store.get(piece)?;
                    self.with_status(row, sink)
                });
                let mut rows: Vec<Row> = rows.collect::<Flow<_>>()?;
                if unfinished == Some(group[0].key) {
                    rows[0]
                        .thread
                        .warnings
                        .push("posts may be missing: the table is cut off after its last row".to_owned());
                }
                sink.rows(rows)?;
            }
        }
        Ok(())
    }
}

/// A row whose `posts` cell holds a list.
fn whole_record(columns: &Columns, cells: &[Value]) -> Option<Value> {
    let cell = &cells[columns.index(Role::Posts)?];
    let posts = fields::embedded(cell).or_else(|| Some(cell.clone())).filter(Value::is_array)?;
    let mut record: Value = columns.names().map(|name| name.to_lowercase()).zip(cells.iter().cloned()).collect();
    record["posts"] = posts;
    if let Some(Ok(labels)) = record["labels"].as_str().map(serde_json::from_str) {
        record["labels"] = labels;
    }
    Some(record)
}
