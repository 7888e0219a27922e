//! A question and its replies, which a site may deliver apart.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::order;
use super::row::Row;
use crate::{Post, Thread};

#[derive(Serialize, Deserialize)]
pub(super) enum Part {
    Whole(Thread),
    Question(Question),
    Reply(Reply),
    /// One row of a table, or those that name the same thread.
    Rows(Vec<Row>),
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
    /// The thread, with its replies oldest first unless they have numbers.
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
        if posts.iter().all(|(post, _)| post.number == 0) {
            order::sort_with_gaps(&mut posts, |(post, _)| post.created_at.as_ref());
        }
        for (post, accepted) in posts {
            let next = thread.posts.len().checked_sub(1).map_or(2, |last| thread.post_number(last).saturating_add(1));
            let number = if post.number == 0 { next } else { post.number };
            if accepted {
                thread.accepted_post = Some(number);
            }
            thread.posts.push(Post { number, ..post });
        }
        thread
    }
}

pub(super) fn only_some_posts(present: usize, all: usize) -> String {
    format!("posts are missing: only {present} of {all} are here")
}

/// For a site that `fetch` knows.
pub(super) fn missing_posts(present: usize, all: usize) -> String {
    format!("{}; `threadcause fetch URL` gets them all", only_some_posts(present, all))
}

pub(super) fn mark_more_pages(thread: &mut Thread) {
    thread.complete = Some(false);
    thread.warnings.push("posts are missing: its list of replies has further pages".to_owned());
}
