//! Holds the parts of threads until all inputs are read, and then puts each thread together.

use std::collections::BTreeMap;

use super::Event;
use super::flow::Flow;
use super::gather::{self, Piece, Scratch, Store};
use super::join::{Part, Question, Reply};
use super::links::{Forest, Links};
use super::merge::merge;
use super::row::Row;
use super::source::too_large;
use crate::option_names::THREAD_COLUMN;
use crate::{Error, Thread};

pub(super) struct Joiner {
    store: Store,
    /// Where each part ends in the store, after a first 0.
    ends: Vec<u64>,
    forest: Forest,
    is_holding: bool,
}

/// What there is to say about one input's posts.
#[derive(Default)]
struct Tally {
    left_out: usize,
    headless: usize,
    too_large: usize,
}

impl Joiner {
    pub fn new(scratch: Scratch) -> Self {
        Self { store: Store::new(scratch), ends: vec![0], forest: Forest::default(), is_holding: false }
    }

    /// Whether a thread waits here, and not only replies.
    pub fn is_holding(&self) -> bool {
        self.is_holding
    }

    pub fn add(&mut self, input: &str, links: &Links, part: Part) -> Flow {
        self.ends.push(self.store.put("", &part)?.end());
        self.forest.add(input, links);
        self.is_holding |= !matches!(part, Part::Reply(_));
        Ok(())
    }

    /// Delivers each thread with its input's name. Returns what there is to say about posts left over.
    pub fn finish(self, mut deliver: impl FnMut(&str, Thread) -> Flow) -> Flow<Vec<Event>> {
        let Self { mut store, ends, forest, is_holding } = self;
        let (trees, mut tallies) = (forest.grow(), BTreeMap::<&str, Tally>::new());
        for tree in trees.iter() {
            let (input, is_orphan) = (trees.input_of(tree[0]), trees.is_orphan(tree[0]));
            let own =
                Vec::from_iter(tree.iter().map(|&node| Piece::between(ends[node as usize], ends[node as usize + 1])));
            if gather::fitting(&own) < own.len() {
                tallies.entry(input).or_default().too_large += 1;
                continue;
            }
            let (mut questions, mut replies, mut rows) = (Vec::<Question>::new(), Vec::<Reply>::new(), Vec::new());
            for piece in &own {
                match store.get(piece)? {
                    Part::Whole(thread) => deliver(input, thread)?,
                    Part::Question(question) => questions.push(question),
                    Part::Reply(reply) => replies.push(reply),
                    Part::Rows(more) => rows.push(more),
                }
            }
            if let Some(thread) = of_rows(rows, is_orphan) {
                tallies.entry(input).or_default().headless += usize::from(is_orphan);
                deliver(input, thread)?;
            } else if let Some(latest) = questions.pop() {
                deliver(input, latest.with_replies(replies))?;
            } else if !replies.is_empty() {
                tallies.entry(input).or_default().left_out += replies.len();
            }
        }
        Ok(tallies.into_iter().flat_map(|(name, tally)| tally.events(name, is_holding)).collect())
    }
}

/// The thread in a tree of rows, unless they are all system notes.
fn of_rows(parts: Vec<Vec<Row>>, is_orphan: bool) -> Option<Thread> {
    let (lost_id, is_alone) = (parts.first()?.first()?.parent_id.clone().filter(|_| is_orphan), parts.len() == 1);
    let mut rows = Vec::new();
    for (index, part) in parts.into_iter().enumerate() {
        let is_reply = |row: &Row| is_orphan || index > 0 || is_alone && row.is_reply;
        rows.extend(part.into_iter().map(|row| Row { is_reply: is_reply(&row), ..row }));
    }
    let mut thread = Some(merge(rows)).filter(|thread| !super::sink::is_blank(thread))?;
    if is_orphan {
        thread.complete = Some(false);
        thread.id = lost_id.unwrap_or(thread.id);
    }
    Some(thread)
}

impl Tally {
    fn events(self, name: &str, has_threads: bool) -> Vec<Event> {
        let Self { left_out, headless, too_large: large } = self;
        let (mut events, remedy) = (Vec::new(), "name that file too, in the same command");
        if left_out > 0 {
            let problem =
                format!("{left_out} replies belong to issues or questions that are not in the input; {remedy}");
            events.push(match has_threads {
                true => Event::Note(format!("{name}: {problem}")),
                false => Event::Failed(Error::input(name, problem)),
            });
        }
        if headless > 0 {
            events.push(Event::Note(format!(
                "{name}: {headless} threads lack their first post, since their replies point to posts that are not in \
                 the input; {remedy}. If the column holds the thread's own id, name it with {THREAD_COLUMN}"
            )));
        }
        if large > 0 {
            events.push(Event::Failed(Error::input(name, format!("{large} threads are {}", too_large()))));
        }
        events
    }
}
