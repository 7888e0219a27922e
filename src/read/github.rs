//! GitHub's issues and Discussions with their comments, from the REST and GraphQL APIs, webhooks and `gh`.

use serde_json::{Map, Value};

use super::join::{self, Part, Question, Reply};
use super::links::{Links, Tie};
use super::roles::key;
use super::sink::{Flow, Sink};
use super::tidy::tidy;
use super::{dates, fields, html, label_cell, record, reply_columns, unread};
use crate::site_facts::{CATEGORY, CLOSED_AT, STATE, TAGS};
use crate::{Post, Thread};

/// Bots whose names do not say so. `gh` prints comment authors with neither `[bot]` nor a flag.
const BOTS: &[&str] = &[
    "github-actions",
    "stale",
    "lock",
    "no-response",
    "dependabot",
    "renovate",
    "codecov",
    "codecov-commenter",
    "mergify",
    "coderabbitai",
    "copilot",
    "dosubot",
    "googlebot",
    "google-ml-butler",
    "tensorflowbutler",
    "pytorchbot",
    "pytorchmergebot",
    "microsoft-github-policy-service",
];

/// Where an issue may list its comments.
const COMMENTS: [&str; 4] = ["comments", "comments_data", "comments_list", "timelineItems"];
const TEXT: [&str; 4] = ["body", "text", "bodyText", "bodyHTML"];

/// Other trackers number their issues too. What has text or replies under names that GitHub lacks is one of theirs.
pub(super) fn is_issue(value: &Value) -> bool {
    let has = |key: &&str| value.get(key).is_some();
    if !has(&"title") || ["posts", "text", "description", "content", "question", "question_id"].iter().any(has) {
        return false;
    }
    let first = comments(value).and_then(|comments| comments.first().copied()).unwrap_or(&Value::Null);
    let is_other_list = |(name, list): (&String, &Value)| {
        !COMMENTS.contains(&name.as_str())
            && (fields::nodes(list).is_some() && reply_columns::holds(&key(name)).is_some()
                || first.is_null() && unread::listed(name, list).is_some_and(|listed| listed.is_signed))
    };
    let has_other_text = |comment: &Map<String, Value>| {
        !TEXT.iter().any(|key| comment.contains_key(*key))
            && (!comment.contains_key("id") || unread::reply_text(comment).is_some())
    };
    let is_foreign = first.as_object().is_some_and(has_other_text)
        || ["content", "message", "comment"].iter().any(|key| first.get(key).is_some())
        || fields::known(&value["comments"]).is_some() && fields::number(&value["comments"]).is_none()
        || value["comment"].is_string()
        || value.as_object().into_iter().flatten().any(is_other_list);
    let is_graphql = value["comments"].is_object() && !first.is_null() && !has(&"label");
    let is_numbered = has(&"number") && ["html_url", "repository_url", "state", "comments"].iter().any(has);
    let is_github_like =
        TEXT.iter().any(has) && (author(first).get("login").is_some() || is_graphql || address(value).is_some());
    !is_foreign && (is_numbered || is_github_like)
}

fn comments(issue: &Value) -> Option<Vec<&Value>> {
    let (key, mut comments) = COMMENTS.iter().find_map(|key| Some((*key, fields::nodes(&issue[*key])?)))?;
    comments.retain(|comment| key != "timelineItems" || TEXT.iter().any(|key| comment.get(key).is_some()));
    Some(comments)
}

pub(super) fn is_comment(value: &Value) -> bool {
    value["issue_url"].is_string() && value.get("body").is_some() && value.get("title").is_none()
}

pub(crate) fn is_pull_request(issue: &Value) -> bool {
    !issue["pull_request"].is_null()
        || fields::first(issue, &["html_url", "url"]).is_some_and(|url| url.rsplit('/').nth(1) == Some("pull"))
}

/// The conversation in an issue or a Discussion and its comments, without what bots wrote. A comment's own `replies`
/// are posts too, and all are in order of time.
pub(crate) fn issue<'a>(issue: &Value, comments: impl IntoIterator<Item = &'a Value>) -> Thread {
    let (mut question, mut replies) = (question(issue), Vec::new());
    comments.into_iter().for_each(|comment| add_with_replies(comment, &mut question, &mut replies));
    // A query may ask for the answer's text and not for its id, or for the answer alone.
    if let Some(text) = fields::first(&issue["answer"], &TEXT[..3]) {
        match replies.iter_mut().find(|reply| reply.post.as_ref().is_some_and(|post| post.text == text)) {
            Some(answer) => answer.accepted = true,
            None => replies.push(Reply { accepted: true, ..reply(&issue["answer"]) }),
        }
    }
    tidy(question.with_replies(replies))
}

fn add_with_replies(comment: &Value, question: &mut Question, replies: &mut Vec<Reply>) {
    replies.push(reply(comment));
    for list in ["replies", "comments", "children"].map(|key| &comment[key]) {
        let nested = fields::nodes(list).unwrap_or_default();
        let count = fields::number(&list["totalCount"]).map_or(nested.len(), |count| count as usize);
        question.replies = question.replies.map(|replies| replies + count);
        nested.into_iter().for_each(|nested| add_with_replies(nested, question, replies));
    }
}

pub(super) fn read(value: &Value, place: &str, sink: &mut Sink) -> Flow {
    if is_pull_request(value) || value.get("pull_request_url").is_some() {
        return sink.note("pull requests were left out");
    }
    let key = address(value).map(|(site, number)| format!("{site}#{number}").to_lowercase());
    if is_comment(value) {
        return sink.part(&key.unwrap_or_default(), Part::Reply(reply(value)));
    }
    let (comments, causes) =
        (comments(value), value.as_object().map(|issue| record::causes_beside_labels(issue, &sink.options)));
    let label = |thread: &mut Thread| {
        if sink.options.label_column.is_some() {
            label_cell::set_cause(thread, causes.unwrap_or_default());
        }
    };
    if comments.is_none() && !TEXT.iter().chain(&COMMENTS).any(|key| value.get(key).is_some()) {
        return sink.fail_once(
            place,
            "the issue has no text; ask for it with `gh issue list --json number,title,body,comments`",
        );
    }
    // A webhook tells of one comment, and the next may tell of the same issue again.
    let is_event = value["action"].is_string();
    let told = Some(&value[if value["action"] == "answered" { "answer" } else { "comment" }]);
    let told = told.filter(|comment| comment.is_object() && value["action"] != "deleted");
    match key.filter(|_| comments.is_none() && (is_event || value["comments"] != 0)) {
        Some(key) => {
            let mut question = question(value);
            label(&mut question.thread);
            let links = Links { own: vec![key.clone()], parent: Some((key.clone(), Tie::Again)), ..Links::default() };
            sink.linked(&links, Part::Question(question))?;
            told.map_or(Ok(()), |comment| sink.part(&key, Part::Reply(reply(comment))))
        }
        None => {
            let mut thread = issue(value, comments.into_iter().flatten().chain(told));
            label(&mut thread);
            sink.thread(place, thread)
        }
    }
}

fn question(issue: &Value) -> Question {
    let (first, address) = (post(issue), address(issue));
    let listed = issue["comments"].as_array().map(Vec::len);
    // `gh issue list` stops at 100 comments without saying so.
    let replies = listed.filter(|&listed| listed != 100).or_else(|| {
        let count = fields::number(&issue["comments"]).or_else(|| fields::number(&issue["comments"]["totalCount"]));
        count.map(|count| count as usize)
    });
    let warning = "posts may be missing: `gh issue list` stops at 100 comments, and `gh issue view` does not";
    let mut thread = Thread {
        id: fields::word(&issue["number"]).or_else(|| Some(address.as_ref()?.1.clone())).unwrap_or_default(),
        url: address.as_ref().map(|(site, number)| {
            let own = fields::word(&issue["url"]).filter(|url| url.contains("/discussions/"));
            fields::word(&issue["html_url"]).or(own).unwrap_or_else(|| format!("https://{site}/issues/{number}"))
        }),
        site: address.map(|(site, _)| site),
        title: fields::word(&issue["title"]).unwrap_or_default(),
        created_at: first.created_at.clone(),
        posts: vec![first],
        warnings: (listed == Some(100)).then(|| warning.to_owned()).into_iter().collect(),
        ..Thread::default()
    };
    if replies.is_none() && issue["comments"]["pageInfo"]["hasNextPage"] == true {
        join::mark_more_pages(&mut thread);
    }
    let is_closed = issue["closed"].as_bool().map(|is_closed| if is_closed { "closed" } else { "open" }.to_owned());
    thread.set_fact(STATE, fields::word(&issue["state"]).map(|state| state.to_lowercase()).or(is_closed));
    thread.set_fact(CLOSED_AT, date(issue, &["closed_at", "closedAt"]));
    thread.set_fact(TAGS, fields::tags(&issue["labels"]));
    thread.set_fact(CATEGORY, fields::word(&issue["category"]["name"]));
    Question { thread, replies, accepted_reply: fields::word(&issue["answer"]["id"]) }
}

fn reply(comment: &Value) -> Reply {
    let reason = comment["minimizedReason"]
        .as_str()
        .or(comment["minimized"]["reason"].as_str())
        .unwrap_or_default()
        .to_ascii_lowercase();
    let is_conversation = !is_bot(author(comment)) && !matches!(reason.as_str(), "spam" | "abuse");
    Reply {
        id: fields::word(&comment["id"]),
        post: is_conversation.then(|| post(comment)),
        accepted: comment["isAnswer"] == true,
        ..Reply::default()
    }
}

fn post(value: &Value) -> Post {
    Post {
        maintainer: ["author_association", "authorAssociation"].iter().any(|key| fields::is_maintainer(&value[*key])),
        number: 0,
        author: fields::person(author(value)),
        created_at: date(value, &["created_at", "createdAt"]),
        text: fields::word(value)
            .or_else(|| fields::first(value, &TEXT[..3]))
            .or_else(|| value["bodyHTML"].as_str().map(html::to_text))
            .unwrap_or_default(),
    }
}

fn date(value: &Value, keys: &[&str]) -> Option<String> {
    dates::from_text(&fields::first(value, keys)?)
}

fn author(value: &Value) -> &Value {
    value.get("user").unwrap_or(&value["author"])
}

fn is_bot(user: &Value) -> bool {
    user["type"] == "Bot" || user["is_bot"] == true || fields::person(user).is_some_and(|login| is_bot_name(&login))
}

pub(super) fn is_bot_name(login: &str) -> bool {
    let login = login.to_ascii_lowercase();
    login.starts_with("app/") || login.ends_with("[bot]") || login.ends_with("-bot") || BOTS.contains(&login.as_str())
}

/// `github.com/OWNER/REPOSITORY` and the issue's number, from its web or API address.
fn address(value: &Value) -> Option<(String, String)> {
    ["html_url", "issue_url", "url"].iter().find_map(|key| {
        let url = url::Url::parse(value[*key].as_str()?).ok()?;
        let path: Vec<&str> = url.path_segments()?.collect();
        let [.., owner, repository, "issues" | "discussions", number] = path[..] else { return None };
        Some((format!("{}/{owner}/{repository}", url.host_str()?.trim_start_matches("api.")), number.to_owned()))
    })
}
