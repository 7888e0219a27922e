//! Stack Exchange questions, answers and comments, as its API gives them.

use serde_json::Value;

use super::join::{Part, Question, Reply};
use super::links::{Links, Tie};
use super::sink::{Flow, Sink};
use super::tidy::tidy;
use super::{dates, fields, html, markdown};
use crate::site_facts::{CLOSED_AT, STATE, TAGS};
use crate::{Post, Thread};

pub(super) fn is_post(value: &Value) -> bool {
    let has = |key: &&str| value.get(key).is_some();
    let has_other_text = !has(&"body") && ["text", "question", "question_body", "answer", "content"].iter().any(has);
    let first = &value["answers"][0];
    let has_other_answers =
        !first.is_null() && ["answer_id", "body", "body_markdown"].iter().all(|key| first.get(key).is_none());
    let is_post =
        has(&"question_id") && ["owner", "creation_date", "answers", "is_answered", "is_accepted"].iter().any(has);
    is_post && !has_other_text && !has_other_answers
        || ["comment_id", "post_id", "owner", "creation_date"].iter().all(has)
}

/// The conversation in a question and its answers, with the `comments` of each, oldest first.
pub(crate) fn question(value: &Value, answers: &[Value]) -> Thread {
    let replies = comments(value).chain(answers.iter().flat_map(with_comments));
    tidy(opening(value).with_replies(replies.collect()))
}

pub(super) fn read(value: &Value, place: &str, sink: &mut Sink) -> Flow {
    if value.get("body").is_none() && value.get("body_markdown").is_none() {
        return sink.fail_once(
            place,
            "the post has no body; add `filter=withbody` to the request, or use `threadcause fetch URL`",
        );
    }
    // Answers do not name their site, so only the id can join them.
    let key_of = |id: &str| format!("post {}", value[id]);
    let key = key_of("question_id");
    if value.get("comment_id").is_some() {
        sink.part(&key_of("post_id"), Part::Reply(comment(value)))
    } else if value.get("answer_id").is_some() {
        let links = Links { own: vec![key_of("answer_id")], parent: Some((key, Tie::Owner)), ..Links::default() };
        with_comments(value).try_for_each(|reply| sink.linked(&links, Part::Reply(reply)))
    } else if value["answers"].is_array() || value["answer_count"] == 0 {
        sink.thread(place, question(value, fields::list(&value["answers"])))
    } else {
        sink.part(&key, Part::Question(opening(value)))?;
        comments(value).try_for_each(|reply| sink.part(&key, Part::Reply(reply)))
    }
}

fn opening(question: &Value) -> Question {
    let (first, url) = (post(question), fields::first(question, &["link", "share_link"]));
    let mut thread = Thread {
        id: fields::word(&question["question_id"]).unwrap_or_default(),
        site: url.as_deref().and_then(fields::host),
        url,
        title: html::unescape(&fields::word(&question["title"]).unwrap_or_default()),
        created_at: first.created_at.clone(),
        posts: vec![first],
        ..Thread::default()
    };
    set_facts(&mut thread, &question["tags"], &question["closed_date"]);
    let replies = fields::number(&question["answer_count"]).map(|count| count as usize);
    Question { thread, replies, accepted_reply: fields::word(&question["accepted_answer_id"]) }
}

/// A question is closed only if it breaks the site's rules, so the others have no state.
pub(super) fn set_facts(thread: &mut Thread, tags: &Value, closed: &Value) {
    let closed_at = dates::from_value(closed);
    thread.set_fact(STATE, closed_at.as_ref().map(|_| "closed"));
    thread.set_fact(CLOSED_AT, closed_at);
    thread.set_fact(TAGS, fields::tags(tags));
}

fn with_comments(answer: &Value) -> impl Iterator<Item = Reply> {
    let (id, accepted) = (fields::word(&answer["answer_id"]), answer["is_accepted"] == true);
    [Reply { id, post: Some(post(answer)), accepted, is_uncounted: false }].into_iter().chain(comments(answer))
}

fn comments(value: &Value) -> impl Iterator<Item = Reply> {
    fields::list(&value["comments"]).iter().map(comment)
}

fn comment(value: &Value) -> Reply {
    let id = fields::word(&value["comment_id"]).map(|id| format!("comment {id}"));
    Reply { id, post: Some(post(value)).filter(|post| !post.text.is_empty()), accepted: false, is_uncounted: true }
}

fn post(value: &Value) -> Post {
    let from_markdown = || value["body_markdown"].as_str().map(|body| markdown::to_text(&html::unescape(body)));
    Post {
        maintainer: matches!(value["owner"]["user_type"].as_str(), Some("moderator" | "team_admin")),
        number: 0,
        author: fields::first(&value["owner"], &["display_name", "user_id"]).map(|name| html::unescape(&name)),
        created_at: dates::from_value(&value["creation_date"]),
        text: value["body"].as_str().map(html::to_text).or_else(from_markdown).unwrap_or_default(),
    }
}
