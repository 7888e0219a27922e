//! From the rows of any table to threads: a thread per row, or a post per row where a column groups them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::columns::{Columns, Role};
use super::gather::{self, Piece, Store};
use super::sink::{Flow, Sink};
use super::source::too_large;
use super::{dates, fields, html, record};
use crate::{Labels, Post, Thread};

pub(super) struct Table {
    store: Store,
    grouped: Vec<Piece>,
    /// Rows that may be posts of longer threads, for all that the table tells.
    loose_rows: usize,
    last_id: String,
    /// The input broke off, so the last row's thread may lack posts.
    pub is_cut_off: bool,
}

/// A row as a thread of its own, and what places it among other rows.
#[derive(Serialize, Deserialize)]
struct Row {
    thread: Thread,
    place: String,
    number: Option<u32>,
    is_reply: bool,
    is_accepted: bool,
}

impl Table {
    pub fn new(sink: &Sink) -> Self {
        Self {
            store: Store::new(sink.scratch),
            grouped: Vec::new(),
            loose_rows: 0,
            last_id: String::new(),
            is_cut_off: false,
        }
    }

    pub fn row(&mut self, columns: &Columns, mut cells: Vec<Value>, place: &str, sink: &mut Sink) -> Flow {
        columns.notes.iter().try_for_each(|note| sink.note(note))?;
        cells.resize(columns.len(), Value::Null);
        if let Some(record) = whole_record(columns, &cells) {
            return sink.thread_or_fail(place, record::thread(record, &sink.options));
        }
        if columns.index(Role::Text).is_some_and(|text| cells[text].is_array() || cells[text].is_object()) {
            return sink.fail(place, format_args!("{} is not text", columns.name(Role::Text).unwrap_or_default()));
        }
        let (row, is_grouped) = Cells { columns, cells }.into_row(place, sink)?;
        if row.thread.title.is_empty() && row.thread.posts.iter().all(|post| post.text.is_empty()) {
            return sink.note_once("no text", format_args!("rows without text were left out, the first at {place}"));
        }
        if is_grouped {
            let key = format!("{} {}", row.thread.site.as_deref().unwrap_or_default(), row.thread.id);
            self.grouped.push(self.store.put(&key, &row)?);
            return Ok(());
        }
        let is_repeat = !row.thread.id.is_empty() && row.thread.id == self.last_id;
        let stands_alone = [Role::Title, Role::Answer, Role::Cause].into_iter().any(|role| columns.has(role));
        self.loose_rows += if is_repeat { 2 } else { usize::from(!stands_alone) };
        self.last_id.clone_from(&row.thread.id);
        sink.thread(place, row.thread)
    }

    /// Passes on the grouped threads, in the order of their first rows.
    pub fn finish(mut self, sink: &mut Sink) -> Flow {
        if self.loose_rows > 1 {
            sink.note("no column groups the rows into threads, so each is read on its own; --thread-column names one")?;
        }
        let unfinished = self.grouped.last().map(|last| last.key).filter(|_| self.is_cut_off);
        gather::sort_by_key(&mut self.grouped);
        let mut groups: Vec<&[Piece]> = self.grouped.chunk_by(|a, b| a.key == b.key).collect();
        groups.sort_unstable_by_key(|group| group[0].start);
        for group in groups {
            let Row { place, .. } = self.store.get(&group[0])?;
            if gather::fitting(group) < group.len() {
                sink.fail(place, format_args!("the thread that starts here is {}", too_large()))?;
            } else {
                let rows = group.iter().map(|piece| self.store.get(piece)).collect::<Result<_, _>>()?;
                let mut thread = merge(rows);
                if unfinished == Some(group[0].key) {
                    thread.warnings.push("posts may be missing: the table is cut off after its last row".to_owned());
                }
                sink.thread(place, thread)?;
            }
        }
        Ok(())
    }
}

/// A row whose `posts` cell holds the posts as JSON.
fn whole_record(columns: &Columns, cells: &[Value]) -> Option<Value> {
    let posts = serde_json::from_str(cells[columns.index(Role::Posts)?].as_str()?).ok().filter(Value::is_array)?;
    let mut record: Value = columns.names().map(|name| name.to_lowercase()).zip(cells.iter().cloned()).collect();
    record["posts"] = posts;
    if let Some(Ok(labels)) = record["labels"].as_str().map(serde_json::from_str) {
        record["labels"] = labels;
    }
    Some(record)
}

struct Cells<'a> {
    columns: &'a Columns,
    cells: Vec<Value>,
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

    /// Also says whether other rows may belong to the same thread.
    fn into_row(mut self, place: &str, sink: &mut Sink) -> Flow<(Row, bool)> {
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
            let date: String = date.chars().take(40).collect();
            let note =
                format!("{place}: the date {date} is unclear, so such dates are not used; write them as 2024-01-31");
            sink.note_once("date", note)?;
        }
        let author = self.take(Role::Author, fields::person).map(without_formula_guard);
        let text = self.text(Role::Text).unwrap_or_default();
        let labels = Labels {
            cause: self.take(Role::Cause, fields::known).map(without_formula_guard),
            status: self.take(Role::Status, fields::status),
            fix: self.take(Role::Fix, fields::number),
            gpu: self.take(Role::Gpu, fields::flag),
            ..Labels::default()
        };
        let url = self.word(Role::Url);
        let mut thread = Thread {
            site: self.word(Role::Site).or_else(|| fields::host(url.as_ref()?)),
            url,
            title: self.word(Role::Title).unwrap_or_default(),
            created_at: created_at.clone(),
            complete: self.take(Role::Complete, fields::flag),
            accepted_post: self.take(Role::AcceptedPost, fields::number),
            posts: vec![Post { number: 0, author, created_at, text }],
            labels: (labels != Labels::default()).then_some(labels),
            ..Thread::default()
        };
        let is_grouped = is_grouped && id.is_some();
        thread.id = id.unwrap_or_default();
        thread.posts.extend(self.text(Role::Answer).map(|text| Post { text, ..Post::default() }));
        let is_accepted = is_grouped && self.take(Role::IsAccepted, fields::flag) == Some(true);
        let number = if is_grouped { self.take(Role::Number, fields::number) } else { None };
        for (name, cell) in columns.names().zip(self.cells) {
            if !name.is_empty() && !cell.is_null() && cell.as_str().is_none_or(|text| !text.trim().is_empty()) {
                record::keep_extra(&mut thread, name.clone(), cell);
            }
        }
        Ok((Row { thread, place: place.to_owned(), number, is_reply, is_accepted }, is_grouped))
    }
}

/// Programs that write CSV put a quote before what a spreadsheet would run as a formula.
fn without_formula_guard(mut text: String) -> String {
    if text.strip_prefix('\'').is_some_and(|rest| rest.starts_with(['=', '+', '-', '@'])) {
        text.remove(0);
    }
    text
}

/// One thread from its rows. Whichever row first gives a title, a label or the like gives it for the thread.
fn merge(mut rows: Vec<Row>) -> Thread {
    let is_numbered = rows.iter().all(|row| row.number.is_some());
    if is_numbered {
        rows.sort_by_key(|row| row.number);
    } else if rows.iter().all(|row| row.thread.created_at.is_some()) {
        rows.sort_by(|a, b| a.thread.created_at.cmp(&b.thread.created_at));
    }
    rows.sort_by_key(|row| row.is_reply);
    let from_zero = u32::from(rows[0].number == Some(0));
    // A lone row's number is as likely an issue's as a post's.
    let keeps_numbers = is_numbered && rows.len() > 1;
    let mut merged = Thread { id: rows[0].thread.id.clone(), ..Thread::default() };
    for Row { mut thread, number, is_accepted, .. } in rows {
        if !merged.posts.is_empty() && thread.posts.len() > 1 && thread.posts[0].text == merged.posts[0].text {
            // A row per answer repeats the question.
            thread.posts.remove(0);
        }
        let first_new = merged.posts.len();
        merged.posts.append(&mut thread.posts);
        merged.posts[first_new].number = number.filter(|_| keeps_numbers).map_or(0, |n| n.saturating_add(from_zero));
        if is_accepted {
            merged.accepted_post = Some(merged.post_number(merged.posts.len() - 1));
        }
        fill_gaps(&mut merged, thread);
    }
    merged
}

fn fill_gaps(merged: &mut Thread, row: Thread) {
    fn fill<T>(gap: &mut Option<T>, value: Option<T>) {
        *gap = gap.take().or(value);
    }
    if merged.title.is_empty() {
        merged.title = row.title;
    }
    fill(&mut merged.site, row.site);
    fill(&mut merged.url, row.url);
    fill(&mut merged.created_at, row.created_at);
    fill(&mut merged.complete, row.complete);
    fill(&mut merged.accepted_post, row.accepted_post);
    if let Some(given) = row.labels {
        let labels = merged.labels.get_or_insert_default();
        if let (Some(first), Some(other)) = (&labels.cause, &given.cause)
            && first != other
            && merged.warnings.is_empty()
        {
            merged.warnings.push(format!("its rows are labelled both {first} and {other}; the first label was kept"));
        }
        fill(&mut labels.cause, given.cause);
        fill(&mut labels.status, given.status);
        fill(&mut labels.fix, given.fix);
        fill(&mut labels.gpu, given.gpu);
    }
    for (name, cell) in row.extra {
        merged.extra.entry(name).or_insert(cell);
    }
}
