//! Stack Exchange questions and answers, as its API gives them.

use serde_json::Value;

use super::join::{Part, Question, Reply};
use super::sink::{Flow, Sink};
use super::tidy::tidy;
use super::{dates, fields, html, markdown};
use crate::{Post, Thread};

pub(super) fn is_post(value: &Value) -> bool {
    let has = |key: &&str| value.get(key).is_some();
    has(&"question_id") && ["owner", "creation_date", "answers", "is_answered", "is_accepted"].iter().any(has)
}

/// The conversation in a question and its answers, oldest first.
pub(crate) fn question(value: &Value, answers: &[Value]) -> Thread {
    tidy(opening(value).with_replies(answers.iter().map(reply).collect()))
}

pub(super) fn read(value: &Value, place: &str, sink: &mut Sink) -> Flow {
    if value.get("body").is_none() && value.get("body_markdown").is_none() {
        return sink
            .fail(place, "the post has no body; add `filter=withbody` to the request, or use `threadcause fetch URL`");
    }
    // Answers do not name their site, so only the id can join them.
    let key = format!("question {}", value["question_id"]);
    if value.get("answer_id").is_some() {
        sink.part(&key, Part::Reply(reply(value)))
    } else if value["answers"].is_array() || value["answer_count"] == 0 {
        sink.thread(place, question(value, fields::list(&value["answers"])))
    } else {
        sink.part(&key, Part::Question(opening(value)))
    }
}

fn opening(question: &Value) -> Question {
    let (first, url) = (post(question), fields::first(question, &["link", "share_link"]));
    let thread = Thread {
        id: fields::word(&question["question_id"]).unwrap_or_default(),
        site: url.as_deref().and_then(fields::host),
        url,
        title: html::unescape(&fields::word(&question["title"]).unwrap_or_default()),
        created_at: first.created_at.clone(),
        posts: vec![first],
        ..Thread::default()
    };
    let replies = fields::number(&question["answer_count"]).map(|count| count as usize);
    Question { thread, replies, accepted_reply: fields::word(&question["accepted_answer_id"]) }
}

fn reply(answer: &Value) -> Reply {
    Reply { id: fields::word(&answer["answer_id"]), post: Some(post(answer)), accepted: answer["is_accepted"] == true }
}

fn post(value: &Value) -> Post {
    let from_markdown = || value["body_markdown"].as_str().map(|body| markdown::to_text(&html::unescape(body)));
    Post {
        maintainer: false,
        number: 0,
        author: fields::first(&value["owner"], &["display_name", "user_id"]).map(|name| html::unescape(&name)),
        created_at: dates::from_value(&value["creation_date"]),
        text: value["body"].as_str().map(html::to_text).or_else(from_markdown).unwrap_or_default(),
    }
}
