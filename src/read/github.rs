//! GitHub's issues and Discussions with their comments, from the REST and GraphQL APIs, webhooks and `gh`.

use serde_json::Value;

use super::join::{Part, Question, Reply};
use super::sink::{Flow, Sink};
use super::tidy::tidy;
use super::{dates, fields};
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

pub(super) fn is_issue(value: &Value) -> bool {
    let has = |key: &&str| value.get(key).is_some();
    let is_numbered = has(&"number") && ["html_url", "repository_url", "state", "comments"].iter().any(has);
    let is_github_like = has(&"body") && (value["comments"][0].is_object() || address(value).is_some());
    has(&"title") && !["posts", "text", "question_id"].iter().any(has) && (is_numbered || is_github_like)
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
    for comment in comments {
        replies.push(reply(comment));
        let nested = fields::nodes(&comment["replies"]).unwrap_or_default();
        let count = fields::number(&comment["replies"]["totalCount"]).map_or(nested.len(), |count| count as usize);
        question.replies = question.replies.map(|replies| replies + count);
        replies.extend(nested.into_iter().map(reply));
    }
    // A query may ask for the answer's text and not for its id, or for the answer alone.
    if let Some(text) = fields::word(&issue["answer"]["body"]) {
        match replies.iter_mut().find(|reply| reply.post.as_ref().is_some_and(|post| post.text == text)) {
            Some(answer) => answer.accepted = true,
            None => replies.push(Reply { accepted: true, ..reply(&issue["answer"]) }),
        }
    }
    tidy(question.with_replies(replies))
}

pub(super) fn read(value: &Value, place: &str, sink: &mut Sink) -> Flow {
    if is_pull_request(value) {
        return sink.note("pull requests were left out");
    }
    let key = address(value).map(|(site, number)| format!("{site}#{number}").to_lowercase());
    if is_comment(value) {
        return sink.part(&key.unwrap_or_default(), Part::Reply(reply(value)));
    }
    let comments = ["comments", "comments_data", "comments_list"].iter().find_map(|key| fields::nodes(&value[*key]));
    match (comments, key) {
        (None, _) if value.get("body").is_none() && value.get("comments").is_none() => {
            sink.fail(place, "the issue has no text; ask for it with `gh issue list --json number,title,body,comments`")
        }
        (None, Some(key)) if value["comments"] != 0 => sink.part(&key, Part::Question(question(value))),
        (comments, _) => sink.thread(place, issue(value, comments.unwrap_or_default())),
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
        text: fields::word(value).or_else(|| fields::first(value, &["body", "text"])).unwrap_or_default(),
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
