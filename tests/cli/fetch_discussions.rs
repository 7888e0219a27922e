//! `fetch` against GitHub's GraphQL API, for Discussions.

use serde_json::{Value, json};

use crate::fetch_mock::*;
use crate::run::{Ran, finish};

const TOKEN: (&str, &str) = ("GITHUB_TOKEN", "sesame");
/// The size of every page here. GitHub too may send fewer than were asked for.
const PAGE: usize = 2;

fn fetch(mock: &Mock, args: &[&str]) -> Ran {
    mock.fetch_with(&[TOKEN], args)
}

fn queries(mock: &Mock) -> Vec<String> {
    mock.requests().iter().map(|request| request.body["operationName"].as_str().unwrap().to_owned()).collect()
}

fn connection(nodes: Vec<Value>, after: &Value) -> Value {
    let start = after.as_str().map_or(0, |cursor| cursor.trim_end_matches("+/=").parse().unwrap());
    let end = nodes.len().min(start + PAGE);
    json!({"totalCount": nodes.len(), "nodes": nodes[start..end],
           "pageInfo": {"hasNextPage": end < nodes.len(), "endCursor": format!("{end}+/=")}})
}

fn post(minute: u32, login: &str) -> Value {
    json!({"id": format!("C{minute}"), "body": format!("At {minute}"), "createdAt": format!("2024-05-01T10:{minute}:00Z"),
           "author": {"__typename": "User", "login": login}, "isAnswer": minute == 23, "deletedAt": null,
           "authorAssociation": if login == "helper2" { "MEMBER" } else { "NONE" }})
}

fn replies(comment: &str) -> Vec<Value> {
    match comment {
        "C10" => vec![post(31, "asker1")],
        "C20" => vec![post(21, "asker1"), post(22, "stale"), post(23, "helper2")],
        "C30" => vec![post(32, "asker1"), post(33, "helper2"), post(34, "asker1")],
        _ => Vec::new(),
    }
}

/// The first was deleted, and stays for the sake of its reply.
fn comments() -> Vec<Value> {
    let mut comments = [10, 20, 30].map(|minute| post(minute, "helper2"));
    (comments[0]["body"], comments[0]["deletedAt"]) = (json!(""), json!("2024-06-01T00:00:00Z"));
    for comment in &mut comments {
        comment["replies"] = connection(replies(comment["id"].as_str().unwrap()), &Value::Null);
        comment["replies"].as_object_mut().unwrap().remove("totalCount");
    }
    comments.into()
}

/// Only the first has comments. The odd ones are questions.
fn discussion(number: u64) -> Value {
    let (name, slug) = if number % 2 == 1 { ("Q&A", "q-a") } else { ("Ideas", "ideas") };
    json!({"id": format!("D{number}"), "number": number, "url": format!("https://github.com/orgs/o/discussions/{number}"),
           "title": "It hangs", "body": "Why?", "createdAt": "2024-05-01T09:00:00Z", "author": {"login": "asker1"},
           "closed": number == 1, "repository": {"nameWithOwner": "o/r"}, "category": {"name": name, "slug": slug},
           "labels": {"nodes": [{"name": "nccl"}]},
           "comments": connection(if number == 1 { comments() } else { Vec::new() }, &Value::Null)})
}

fn error(kind: Option<&str>, message: &str) -> Reply {
    reply(200, json!({"data": {"repository": null}, "errors": [{"type": kind, "message": message}]}))
}

/// The repository `o/r` has the discussions 1 to 5, which are also those of the organisation `o`.
fn github(request: &Request) -> Reply {
    assert!(request.url.path().ends_with("/graphql") && request.url.query().is_none());
    assert_eq!(request.header("authorization"), Some("Bearer sesame"));
    let (query, given) = (request.body["operationName"].as_str().unwrap(), &request.body["variables"]);
    assert!(request.body["query"].as_str().unwrap().contains(&format!("query {query}(")));
    let listed = |step| connection((1..=5).rev().step_by(step).map(discussion).collect(), &given["after"]);
    let data = match query {
        "Sources" => {
            let other = json!({"url": "https://github.com/o/x/discussions/9", "repository": {"nameWithOwner": "o/x"}});
            json!({"search": {"nodes": if given["words"] == "org:o" { vec![other, discussion(2)] } else { vec![other] }}})
        }
        "Comments" if given["id"] == "D1" => json!({"node": {"comments": connection(comments(), &given["after"])}}),
        "Replies" => json!({"node": {"replies": connection(replies(given["id"].as_str().unwrap()), &given["after"])}}),
        "Search" => {
            let mut hits = listed(1);
            hits["discussionCount"] = json!(1001);
            if given["after"].is_null() {
                hits["nodes"][0]["repository"]["nameWithOwner"] = json!("other/r");
            }
            json!({"search": hits})
        }
        _ if (&given["owner"], &given["name"]) != (&json!("o"), &json!("r")) => {
            return error(Some("NOT_FOUND"), "Could not resolve to a Repository");
        }
        "Category" => {
            json!({"repository": {"discussionCategory": (given["slug"] == "q-a").then(|| json!({"id": "Q"}))}})
        }
        "List" => json!({"repository": {"discussions": listed(if given["category"] == "Q" { 2 } else { 1 })}}),
        _ => json!({"repository": {"discussion": discussion(given["number"].as_u64().unwrap())}}),
    };
    reply(200, json!({"data": data}))
}

#[test]
fn a_discussion_comes_with_every_comment_and_reply_its_answer_and_its_facts() {
    let mock = Mock::new(github);
    let thread = fetch(&mock, &["https://github.com/o/r/discussions/1#discussioncomment-20"]).ok().json();
    assert_eq!(texts(&thread), ["Why?", "At 20", "At 21", "At 23", "At 30", "At 31", "At 32", "At 33", "At 34"]);
    let fields = ["url", "site", "accepted_post", "complete", "state", "category", "tags"].map(|name| &thread[name]);
    let expected =
        json!(["https://github.com/o/r/discussions/1", "github.com/o/r", 4, true, "closed", "Q&A", ["nccl"]]);
    assert_eq!(json!(fields), expected);
    assert_eq!((&thread["posts"][1]["maintainer"], &thread["posts"][2]["maintainer"]), (&json!(true), &Value::Null));
    assert_eq!(queries(&mock), ["One", "Comments", "Replies", "Replies"]);
}

#[test]
fn predict_takes_a_discussions_link() {
    let mock = Mock::new(github);
    let mut command = mock.command(&["predict", "https://github.com/o/r/discussions/1", "--format", "jsonl"]);
    let prediction = finish(command.envs([TOKEN]), b"").ok().json();
    assert_eq!((&prediction["posts"], &prediction["resolved"]), (&json!(9), &json!(true)));
}

#[test]
fn a_repository_or_a_category_is_paged_and_a_later_run_goes_on() {
    let (mock, file) = (Mock::new(github), tempfile::NamedTempFile::new().unwrap());
    let out = file.path().to_str().unwrap();
    fetch(&mock, &["github.com/o/r/discussions/categories/q-a", "--limit", "2", "--out", out]).fails(0, &["2 added"]);
    assert_eq!(queries(&mock), ["Category", "List"]);
    fetch(&mock, &["github.com/o/r/discussions", "--out", out]).fails(0, &["3 added, 2 already there"]);
    let threads = crate::run::run(&["convert", out]).ok().json_lines();
    assert_eq!((ids(&threads), texts(&threads[4]).len()), (vec![5, 3, 4, 2, 1], 9));
    fetch(&mock, &["github.com/o/r/discussions/categories/typo"]).fails(1, &["no such category"]);
}

#[test]
fn a_search_stays_in_its_repository_and_category_and_says_where_it_ends() {
    let mock = Mock::new(github);
    let ran = fetch(&mock, &["github.com/o/r/discussions/categories/q-a?discussions_q=is%3Aopen+nccl"]);
    assert_eq!(ids(&ran.fails(0, &["ends after 1,000 discussions"]).json_lines()), [3, 1]);
    assert_eq!(mock.requests()[1].body["variables"]["words"], "is:open nccl repo:o/r");
}

#[test]
fn an_organisations_discussions_are_those_of_their_repository() {
    let mock = Mock::new(github);
    let links = ["github.com/orgs/o/discussions/4", "github.com/orgs/o/discussions", "github.com/o/r/discussions/2"];
    assert_eq!(ids(&fetch(&mock, &links).ok().json_lines()), [4, 5, 3, 2, 1]);
    fetch(&mock, &["github.com/orgs/p/discussions/4"]).fails(1, &["put p/REPOSITORY in place of orgs/p"]);
}

#[test]
fn without_a_token_nothing_is_asked_and_issues_still_come() {
    let mock = Mock::new(|_| reply(200, issue("o/r", 7, 0)));
    let ran = mock.fetch(&["github.com/o/r/discussions", "github.com/o/r/issues/7"]);
    assert_eq!(ids(&ran.fails(1, &["only with a token", "GITHUB_TOKEN"]).json_lines()), [7]);
    assert_eq!(mock.paths(), ["/repos/o/r/issues/7"]);
}

#[test]
fn enterprise_has_its_own_route_and_token() {
    let (public, own) = (Mock::new(github), Mock::new(github));
    let (host, link) = (("GH_HOST", own.url.as_str()), own.at("/o/r/discussions/2"));
    public.fetch_with(&[host, TOKEN], &[&link]).fails(1, &["only with a token", "GH_ENTERPRISE_TOKEN"]);
    assert_eq!(public.fetch_with(&[host, ("GH_ENTERPRISE_TOKEN", TOKEN.1)], &[&link]).ok().json()["url"], link);
    assert_eq!((own.paths(), public.paths().len()), (vec!["/api/graphql".to_owned()], 0));
}

#[test]
fn limits_and_time_outs_that_come_with_200_are_waited_out() {
    let mock = Mock::new(|request| match request.index {
        0 => error(Some("RATE_LIMITED"), "Spent")
            .header("x-ratelimit-remaining", 0)
            .header("x-ratelimit-reset", jiff::Timestamp::now().as_second() + 1200),
        1 => error(None, "You have exceeded a secondary rate limit").header("retry-after", 7),
        2 => error(None, "Something went wrong while executing your query"),
        _ => github(request),
    });
    let ran = fetch(&mock, &["github.com/o/r/discussions/2"]).ok();
    let waits: Vec<&str> = ran.stderr.lines().map(|line| line.split_once("; waiting ").unwrap().1).collect();
    assert_eq!((waits, ids(&ran.json_lines())), (vec!["20 minutes", "7 seconds", "4 seconds"], vec![2]));
}

#[test]
fn an_error_beside_part_of_the_data_never_passes_for_a_thread() {
    let mock = Mock::new(|request| {
        let with =
            |error| reply(200, json!({"data": {"repository": {"discussion": discussion(2)}}, "errors": [error]}));
        match request.body["variables"]["number"].as_u64() {
            Some(2) => with(json!({"type": "RESOURCE_LIMITS_EXCEEDED", "message": "Resource limits exceeded"})),
            Some(3) => with(json!({"type": "INSUFFICIENT_SCOPES", "message": "sesame lacks a scope"})),
            Some(4) => with(json!({"extensions": {"code": "undefinedField"}, "message": "Field 'closed' is unknown"})),
            None => error(Some("FORBIDDEN"), "No further comments"),
            _ => github(request),
        }
    });
    let links =
        ["o/r/discussions/1", "o/r/discussions/2", "o/r/discussions/3", "o/r/discussions/4", "o/x/discussions/1"];
    let links = Vec::from_iter(links.iter().chain(&["o/r/discussions/5"]).map(|path| format!("github.com/{path}")));
    let words = ["No further comments", "Resource limits", "[key] lacks", "'closed' is unknown", "deleted, private"];
    let ran = fetch(&mock, &Vec::from_iter(links.iter().map(String::as_str))).fails(1, &words);
    assert_eq!((ids(&ran.json_lines()), mock.requests().len()), (vec![5], 7));
}

#[test]
fn pages_that_repeat_end_the_asking() {
    let mock = Mock::new(|request| {
        let mut again = request.clone();
        again.body["variables"]["after"] = Value::Null;
        github(&again)
    });
    fetch(&mock, &["github.com/o/r/discussions/1"]).fails(1, &["pages of comments repeat"]);
    assert_eq!(ids(&fetch(&mock, &["github.com/o/r/discussions"]).fails(0, &["pages repeat"]).json_lines()), [5, 4]);
}
