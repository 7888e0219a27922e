//! The rows of a table that no column groups: separate tickets, or the posts of threads laid end to end.

use std::collections::VecDeque;

use super::row::Row;
use super::tidy::has_solved_banner;
use super::{MAX_RECORD_BYTES, Rows};
use crate::cues::conversations::are_conversations;
use crate::cues::starts::{self, LOOK_BACK, Topic};

/// The table is judged by its first rows.
const WINDOW_ROWS: usize = 100;
const WINDOW_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct LooseRows {
    /// `None` until the window has shown it.
    reading: Option<Rows>,
    window: Vec<Row>,
    /// The latest row waits for the next, which tells more about it.
    latest: Option<(Row, Topic)>,
    earlier: VecDeque<Topic>,
    thread: Vec<Row>,
    /// Of the window, and later of the thread.
    bytes: usize,
    /// The rows of each thread that is whole.
    pub ready: Vec<Vec<Row>>,
    pub posts: usize,
    pub threads: usize,
}

impl LooseRows {
    pub fn new(reading: Option<Rows>) -> Self {
        Self { reading, ..Self::default() }
    }

    pub fn add(&mut self, row: Row) {
        match self.reading {
            Some(Rows::Threads) => self.ready.push(vec![row]),
            Some(Rows::Posts) => {
                let topic = Topic::new(text(&row));
                self.place_latest(Some(&topic));
                self.latest = Some((row, topic));
            }
            None => {
                self.bytes += text(&row).len();
                self.window.push(row);
                if self.window.len() >= WINDOW_ROWS || self.bytes >= WINDOW_BYTES {
                    self.settle();
                }
            }
        }
    }

    /// Judges the table by the rows so far, if there are any.
    pub fn settle(&mut self) {
        if !self.window.is_empty() {
            let is_plain = are_conversations(&Vec::from_iter(self.window.iter().map(text)));
            self.settle_on(if is_plain { Rows::Posts } else { Rows::Threads });
        }
    }

    /// Unless it is settled already.
    pub fn settle_on(&mut self, reading: Rows) {
        if self.reading.is_none() {
            (self.reading, self.bytes) = (Some(reading), 0);
            std::mem::take(&mut self.window).into_iter().for_each(|row| self.add(row));
        }
    }

    pub fn finish(&mut self) {
        self.settle();
        self.place_latest(None);
        self.end_thread();
    }

    fn place_latest(&mut self, next: Option<&Topic>) {
        let Some((row, topic)) = self.latest.take() else { return };
        let by_text = || has_solved_banner(text(&row)) || starts::is_start(text(&row), &topic, &self.earlier, next);
        if self.starts_by_title(&row).unwrap_or_else(by_text) || self.bytes + text(&row).len() > MAX_RECORD_BYTES {
            self.end_thread();
        }
        self.bytes += text(&row).len();
        self.thread.push(row);
        self.earlier.truncate(LOOK_BACK - 1);
        self.earlier.push_front(topic);
    }

    /// Where rows have titles, a reply has none or repeats its question's.
    fn starts_by_title(&self, row: &Row) -> Option<bool> {
        let (title, current) = (row.thread.title.trim(), self.thread.first()?.thread.title.trim());
        if title.is_empty() {
            return (!current.is_empty()).then_some(false);
        }
        let repeated = ["Re:", "RE:"].iter().find_map(|mark| title.strip_prefix(mark)).unwrap_or(title).trim();
        Some(title != current && repeated != current)
    }

    fn end_thread(&mut self) {
        if !self.thread.is_empty() {
            (self.posts, self.threads, self.bytes) = (self.posts + self.thread.len(), self.threads + 1, 0);
            self.ready.push(std::mem::take(&mut self.thread));
        }
    }
}

fn text(row: &Row) -> &str {
    row.thread.posts.first().map_or("", |post| &post.text)
}
