//! One thread from the rows that hold its posts.

use std::collections::HashSet;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::join::{self, Question, Reply};
use super::order;
use super::row::Row;
use crate::thread::ROWS;
use crate::{Post, Thread, spelling};

/// Whichever row first gives a title, a label or the like gives it for the thread.
pub(super) fn merge(mut rows: Vec<Row>) -> Thread {
    if let [Row { thread, replies, reply_count: None, is_accepted: false, .. }] = &mut rows[..]
        && replies.is_empty()
    {
        return std::mem::take(thread);
    }
    let keeps_numbers = sort(&mut rows);
    let from_zero = u32::from(rows[0].number == Some(0));
    let may_echo = rows.iter().any(|row| row.is_reply || !row.replies.is_empty());
    let (accepted_id, reply_count) = (rows.iter().find_map(|row| row.accepted_id.clone()), rows[0].reply_count);
    // A table of topics has their titles, and another their first posts.
    let has_first_post = rows.get(1).is_some_and(|row| row.number == Some(1));
    let (mut merged, mut posts) = (Thread { id: rows[0].thread.id.clone(), ..Thread::default() }, Vec::<Reply>::new());
    for Row { mut thread, replies, number, post_id, is_accepted, has_one_reply, .. } in rows {
        let question = posts.first().and_then(|first| first.post.as_ref());
        let is_new = |post: &Post| match question {
            // A row per answer repeats the question.
            Some(question) => !(post.text.is_empty() || has_one_reply && post.text == question.text),
            None => !post.text.is_empty() || !has_first_post,
        };
        let (is_notice, start) = (thread.posts.is_empty() && replies.is_empty(), posts.len());
        let own = thread.posts.pop().filter(is_new).map(|post| Reply {
            id: post_id.clone(),
            post: Some(post),
            ..Reply::default()
        });
        posts.extend(own.into_iter().chain(replies.into_iter().filter(|reply| !reply.is_uncounted)));
        if let Some(Reply { post: Some(post), .. }) = posts.get_mut(start).filter(|_| keeps_numbers) {
            post.number = number.map_or(0, |number| number.saturating_add(from_zero));
        }
        let is_accepted = is_accepted || post_id.is_some() && post_id == accepted_id;
        let marked = if has_one_reply { posts[start..].last_mut() } else { posts.get_mut(start) };
        marked.into_iter().for_each(|post| post.accepted |= is_accepted);
        if !is_notice || start == 0 {
            fill_gaps(&mut merged, thread);
        }
    }
    let mut seen = HashSet::new();
    posts.retain_mut(|reply| {
        let (Some(id), Some(post)) = (reply.id.take(), &reply.post) else { return true };
        reply.accepted |= accepted_id.as_ref() == Some(&id);
        seen.insert((id, xxh3_64(post.text.as_bytes())))
    });
    let present = posts.len();
    posts.retain(|reply| reply.post.is_some());
    if let Some(all) = reply_count.map(|count| count.saturating_add(1)) {
        merged.complete.get_or_insert(present >= all);
        merged.warnings.extend((present < all).then(|| join::only_some_posts(present, all)));
    }
    conversation(merged, posts, may_echo)
}

/// Puts the rows in order. Says whether their numbers are their posts'.
fn sort(rows: &mut Vec<Row>) -> bool {
    let dated = rows.iter().filter(|row| row.thread.created_at.is_some()).count();
    let is_joined = !rows[0].is_reply && rows[0].number.is_none() && rows[1..].iter().all(|row| row.is_reply);
    if dated < rows.len() && !is_joined {
        order::fill_holes(rows.iter_mut().map(|row| &mut row.number).collect());
    }
    let numbered = rows.iter().filter(|row| row.number.is_some()).count();
    if numbered + usize::from(is_joined) >= dated && numbered > 0 {
        order::sort_with_gaps(rows, |row| row.number.as_ref());
    } else {
        order::sort_with_gaps(rows, |row| row.thread.created_at.as_ref());
    }
    rows.sort_by_key(|row| row.is_reply);
    // A lone row's number is as likely an issue's as a post's, and replies from another table may count from 1.
    let counts_apart = is_joined && rows.get(1).is_some_and(|row| row.number <= Some(1));
    numbered > 1 && !counts_apart && rows.iter().filter_map(|row| row.number).is_sorted()
}

/// Makes the question of the first post. Where posts stand in a list that has no question, that is the oldest.
fn conversation(mut thread: Thread, mut posts: Vec<Reply>, may_echo: bool) -> Thread {
    let Some(Reply { post: Some(mut question), accepted, .. }) = (!posts.is_empty()).then(|| posts.remove(0)) else {
        return thread;
    };
    // A help desk's first comment is the ticket's description again.
    let is_echo = |reply: &Reply| may_echo && reply.post.as_ref().is_some_and(|post| post.text == question.text);
    if let Some(echo) = posts.iter().position(is_echo).and_then(|at| posts.remove(at).post) {
        question.author = echo.author.or(question.author);
    }
    if accepted {
        thread.accepted_post = Some(question.number.max(1));
    }
    thread.created_at = thread.created_at.or_else(|| question.created_at.clone());
    thread.posts.push(question);
    Question { thread, ..Question::default() }.with_replies(posts)
}

fn fill_gaps(merged: &mut Thread, row: Thread) {
    fn fill<T>(gap: &mut Option<T>, value: Option<T>) {
        *gap = gap.take().or(value);
    }
    if merged.title.is_empty() {
        merged.title = row.title;
    }
    merged.warnings.extend(row.warnings);
    fill(&mut merged.site, row.site);
    fill(&mut merged.url, row.url);
    fill(&mut merged.created_at, row.created_at);
    fill(&mut merged.complete, row.complete);
    fill(&mut merged.accepted_post, row.accepted_post);
    if let Some(given) = row.labels {
        let labels = merged.labels.get_or_insert_default();
        if given.cause.is_some() {
            labels.cause.take_if(|first| spelling::is_placeholder(first));
        }
        if let (Some(first), Some(other)) = (&labels.cause, &given.cause)
            && spelling::key(first) != spelling::key(other)
            && !spelling::is_placeholder(other)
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
        match (merged.extra.get_mut(&name), cell) {
            (Some(Value::Array(rows)), Value::Array(more)) if name == ROWS => rows.extend(more),
            (_, cell) => drop(merged.extra.entry(name).or_insert(cell)),
        }
    }
}
