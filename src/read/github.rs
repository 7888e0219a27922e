//! GitHub issues and their comments, from the REST API or from `gh issue view|list --json`.

use serde_json::Value;

use super::join::{Part, Question, Reply};
use super::sink::{Flow, Sink};
use super::tidy::tidy;
use super::{dates, fields};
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
    has(&"title") && !has(&"posts") && !has(&"text") && (is_numbered || is_github_like)
}

pub(super) fn is_comment(value: &Value) -> bool {
    value["issue_url"].is_string() && value.get("body").is_some() && value.get("title").is_none()
}

pub(crate) fn is_pull_request(issue: &Value) -> bool {
    !issue["pull_request"].is_null()
        || fields::first(issue, &["html_url", "url"]).is_some_and(|url| url.rsplit('/').nth(1) == Some("pull"))
}

/// The conversation in an issue and its comments, without what bots wrote.
pub(crate) fn issue(issue: &Value, comments: &[Value]) -> Thread {
    tidy(question(issue).with_replies(comments.iter().map(reply).collect()))
}

pub(super) fn read(value: &Value, place: &str, sink: &mut Sink) -> Flow {
    if is_pull_request(value) {
        return sink.note("pull requests were left out");
    }
    let key = address(value).map(|(site, number)| format!("{site}#{number}").to_lowercase());
    if is_comment(value) {
        return sink.part(&key.unwrap_or_default(), Part::Reply(reply(value)));
    }
    let comments = ["comments", "comments_data", "comments_list"].iter().find_map(|key| value[*key].as_array());
    match (comments.or(value["comments"]["nodes"].as_array()), key) {
        (None, _) if value.get("body").is_none() && value.get("comments").is_none() => {
            sink.fail(place, "the issue has no text; ask for it with `gh issue list --json number,title,body,comments`")
        }
        (None, Some(key)) if value["comments"] != 0 => sink.part(&key, Part::Question(question(value))),
        (comments, _) => sink.thread(place, issue(value, comments.map_or(&[], Vec::as_slice))),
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
    let thread = Thread {
        id: fields::word(&issue["number"]).or_else(|| Some(address.as_ref()?.1.clone())).unwrap_or_default(),
        url: address.as_ref().map(|(site, number)| {
            fields::word(&issue["html_url"]).unwrap_or_else(|| format!("https://{site}/issues/{number}"))
        }),
        site: address.map(|(site, _)| site),
        title: fields::word(&issue["title"]).unwrap_or_default(),
        created_at: first.created_at.clone(),
        posts: vec![first],
        warnings: (listed == Some(100)).then(|| warning.to_owned()).into_iter().collect(),
        ..Thread::default()
    };
    Question { thread, replies, accepted_reply: None }
}

fn reply(comment: &Value) -> Reply {
    let reason = comment["minimizedReason"]
        .as_str()
        .or(comment["minimized"]["reason"].as_str())
        .unwrap_or_default()
        .to_ascii_lowercase();
    let is_conversation = !is_bot(author(comment)) && !matches!(reason.as_str(), "spam" | "abuse");
    Reply { id: fields::word(&comment["id"]), post: is_conversation.then(|| post(comment)), accepted: false }
}

fn post(value: &Value) -> Post {
    Post {
        maintainer: false,
        number: 0,
        author: fields::person(author(value)),
        created_at: fields::first(value, &["created_at", "createdAt"]).and_then(|date| dates::from_text(&date)),
        text: fields::word(value).or_else(|| fields::first(value, &["body", "text"])).unwrap_or_default(),
    }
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
        let [.., owner, repository, "issues", number] = path[..] else { return None };
        Some((format!("{}/{owner}/{repository}", url.host_str()?.trim_start_matches("api.")), number.to_owned()))
    })
}
