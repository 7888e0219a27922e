//! Joins replies to their questions where a site delivers them apart, in either order and across inputs.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::flow::Flow;
use super::gather::{self, Piece, Scratch, Store};
use super::{Event, order};
use crate::{Error, Post, Thread};

#[derive(Serialize, Deserialize)]
pub(super) enum Part {
    Whole(Thread),
    Question(Question),
    Reply(Reply),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Question {
    /// With its first post only.
    pub thread: Thread,
    /// How many replies the site counts.
    pub replies: Option<usize>,
    pub accepted_reply: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reply {
    pub id: Option<String>,
    /// `None` for a reply that the site counts but that is no part of the conversation.
    pub post: Option<Post>,
    pub accepted: bool,
    /// The site's count of replies leaves it out, as Stack Exchange's does a comment.
    pub is_uncounted: bool,
}

impl Question {
    /// The thread, with its replies oldest first.
    pub fn with_replies(self, mut replies: Vec<Reply>) -> Thread {
        let Self { mut thread, replies: expected, accepted_reply } = self;
        let mut seen = HashSet::new();
        replies.retain(|reply| reply.id.as_ref().is_none_or(|id| seen.insert(id.clone())));
        if let Some(expected) = expected {
            let missing = expected.saturating_sub(replies.iter().filter(|reply| !reply.is_uncounted).count());
            thread.complete.get_or_insert(missing == 0);
            if missing > 0 {
                thread.warnings.push(missing_posts(replies.len() + 1, missing.saturating_add(replies.len() + 1)));
            }
        }
        let mut posts: Vec<(Post, bool)> = replies
            .into_iter()
            .filter_map(|reply| Some((reply.post?, reply.accepted || reply.id.is_some() && reply.id == accepted_reply)))
            .collect();
        order::sort_with_gaps(&mut posts, |(post, _)| post.created_at.as_ref());
        for ((post, accepted), number) in posts.into_iter().zip(2..) {
            if accepted {
                thread.accepted_post = Some(number);
            }
            thread.posts.push(Post { number, ..post });
        }
        thread
    }
}

pub(super) fn missing_posts(present: usize, all: usize) -> String {
    format!("posts are missing: only {present} of {all} are here; `threadcause fetch URL` gets them all")
}

pub(super) struct Joiner {
    store: Store,
    threads: Vec<Piece>,
    replies: Vec<Piece>,
    /// Each input's name, by where its pieces start in the store.
    inputs: Vec<(u64, String)>,
}

impl Joiner {
    pub fn new(scratch: Scratch) -> Self {
        Self { store: Store::new(scratch), threads: Vec::new(), replies: Vec::new(), inputs: Vec::new() }
    }

    pub fn is_holding(&self) -> bool {
        !self.threads.is_empty()
    }

    pub fn add(&mut self, input: &str, thread_key: &str, part: Part) -> Flow {
        let piece = self.store.put(thread_key, &part)?;
        if self.inputs.last().is_none_or(|(_, last)| last != input) {
            self.inputs.push((piece.start, input.to_owned()));
        }
        if matches!(part, Part::Reply(_)) { &mut self.replies } else { &mut self.threads }.push(piece);
        Ok(())
    }

    /// Delivers each thread with its input's name. Returns what there is to say about replies left over.
    pub fn finish(self, mut deliver: impl FnMut(&str, Thread) -> Flow) -> Flow<Vec<Event>> {
        let Self { mut store, threads, mut replies, inputs } = self;
        let input_of = |piece: &Piece| &inputs[inputs.partition_point(|(start, _)| *start <= piece.start) - 1].1;
        gather::sort_by_key(&mut replies);
        let mut joined = vec![false; replies.len()];
        for piece in &threads {
            let thread = match store.get(piece)? {
                Part::Whole(thread) => thread,
                Part::Reply(_) => continue,
                Part::Question(question) => {
                    let own = replies.partition_point(|reply| reply.key < piece.key)
                        ..replies.partition_point(|reply| reply.key <= piece.key);
                    joined[own.clone()].fill(true);
                    let (own, mut found) = (&replies[own], Vec::new());
                    for reply in &own[..gather::fitting(own)] {
                        if let Part::Reply(reply) = store.get(reply)? {
                            found.push(reply);
                        }
                    }
                    question.with_replies(found)
                }
            };
            deliver(input_of(piece), thread)?;
        }
        let mut left_over = BTreeMap::<&String, usize>::new();
        for (reply, _) in replies.iter().zip(joined).filter(|(_, joined)| !joined) {
            *left_over.entry(input_of(reply)).or_default() += 1;
        }
        let report = |(name, count)| {
            let problem = format!(
                "{count} replies belong to issues or questions that are not in the input; name that file too, in the \
                 same command"
            );
            match threads.is_empty() {
                true => Event::Failed(Error::input(name, problem)),
                false => Event::Note(format!("{name}: {problem}")),
            }
        };
        Ok(left_over.into_iter().map(report).collect())
    }
}
