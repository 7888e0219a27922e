//! `fetch` against the Stack Exchange API.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::{Value, json};

use crate::fetch_mock::*;

#[test]
fn a_question_comes_with_its_answers_however_the_reply_is_packed() {
    let cases = [("gzip", "gzip"), ("gzip", ""), ("zlib", "deflate"), ("deflate", "deflate"), ("plain", "")];
    for (packing, declared) in cases {
        let mock = Mock::new(move |request| {
            assert_eq!(request.parameter("site").unwrap(), "stackoverflow");
            assert!(request.header("accept-encoding").unwrap().contains("gzip"));
            let (plain, level, mut body) = (stack_exchange(request).to_string(), Compression::fast(), Vec::new());
            let mut packer: Box<dyn Read> = match packing {
                "gzip" => Box::new(GzEncoder::new(plain.as_bytes(), level)),
                "zlib" => Box::new(ZlibEncoder::new(plain.as_bytes(), level)),
                "deflate" => Box::new(DeflateEncoder::new(plain.as_bytes(), level)),
                _ => Box::new(plain.as_bytes()),
            };
            packer.read_to_end(&mut body).unwrap();
            let reply = Reply::Whole { status: 200, headers: String::new(), body };
            if declared.is_empty() { reply } else { reply.header("Content-Encoding", declared) }
        });
        let thread = mock.fetch(&["https://stackoverflow.com/questions/7/why-nan"]).ok().json();
        assert_eq!((&thread["title"], &thread["accepted_post"]), (&json!("Why \"nan\"?"), &json!(3)));
        assert_eq!(thread["posts"][2]["text"], "Answer 2");
    }
}

#[test]
fn an_answer_stands_for_its_question_and_a_deleted_one_is_named() {
    let mock = Mock::new(|request| reply(200, stack_exchange(request)));
    let ran = mock.fetch(&["https://ai.stackexchange.com/q/404", "https://ai.stackexchange.com/a/72/5"]);
    assert_eq!(ids(&ran.fails(1, &["/q/404: deleted"]).json_lines()), [7]);
    assert_eq!(mock.requests()[0].parameter("site").unwrap(), "ai");
}

#[test]
fn a_tag_goes_on_past_the_last_page_that_is_open_without_a_key() {
    let mock = Mock::new(|request| {
        if request.path()[1] == "posts" {
            return reply(200, stack_exchange(request));
        }
        assert_eq!(request.parameter("tagged").unwrap(), "c++;cuda");
        if request.number("page") > Some(25) {
            return reply(400, json!({"error_id": 403, "error_name": "access_denied"}));
        }
        let newest = request.number("todate").unwrap_or(2550);
        reply(200, wrapper(request, (1..=newest).rev().map(|id| question(id, 0))))
    });
    let threads = mock.fetch(&["https://stackoverflow.com/questions/tagged/c%2b%2b+cuda"]).ok().json_lines();
    assert_eq!(ids(&threads), (1..=2550).rev().collect::<Vec<_>>());
}

#[test]
fn a_tags_answers_come_in_bulk_and_only_for_the_limit() {
    let mock = Mock::new(|request| match request.url.path() {
        "/2.3/questions" => reply(200, wrapper(request, (1..=300).map(|id| question(id, 2)))),
        _ => reply(200, stack_exchange(request)),
    });
    let threads = mock.fetch(&["https://stackoverflow.com/questions/tagged/cuda", "--limit", "102"]).ok().json_lines();
    assert_eq!(threads.iter().filter(|thread| post_numbers(thread) == [1, 2, 3]).count(), 102);
    // A page of questions, two of their answers, and the comments of 300 posts.
    let rest = ["/2.3/questions", "/2.3/questions/101;102/answers", "/2.3/posts/101;102;1011;1012;1021;1022/comments"];
    assert_eq!(mock.paths()[1 + 2 + 3..], rest);
}

fn throttled(seconds: u32) -> Reply {
    let message = format!("too many requests from this IP, more requests available in {seconds} seconds");
    reply(400, json!({"error_id": 502, "error_name": "throttle_violation", "error_message": message}))
}

#[test]
fn throttling_and_backoff_are_read_from_the_body() {
    let mock = Mock::new(|request| {
        let mut answer = stack_exchange(request);
        answer["backoff"] = json!(600);
        if request.index == 0 { throttled(30) } else { reply(200, answer) }
    });
    let ran = mock.fetch(&["stackoverflow.com/q/7"]).fails(0, &["waiting 30 seconds", "waiting 10 minutes"]);
    assert_eq!(ids(&ran.json_lines()), [7]);
}

#[test]
fn a_spent_quota_and_a_wrong_request_are_not_retried() {
    let mock = Mock::new(|request| match request.index {
        0 => reply(400, json!({"error_id": 400, "error_message": "No site found for name `x`"})),
        _ => throttled(72_000),
    });
    let urls = ["x.stackexchange.com/q/1", "stackoverflow.com/q/7", "stackoverflow.com/q/8"];
    mock.fetch(&urls).fails(1, &["No site found", "try again in 20 hours", "STACK_EXCHANGE_KEY"]);
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn tags_joined_by_or_or_left_out_take_the_route_that_means_that() {
    let mock = Mock::new(|request| reply(200, wrapper(request, [question(1, 0)].into_iter())));
    let fetch = |tags: &str| mock.fetch(&[&format!("stackoverflow.com/questions/tagged/{tags}"), "--questions-only"]);
    for (tags, route, tagged, not_tagged) in [
        ("a+or+b", "/2.3/search", "a;b", None),
        ("a%20OR%20b%20or%20c", "/2.3/search", "a;b;c", None),
        ("a+-b+-c", "/2.3/search", "a", Some("b;c")),
        ("a+and+or-tools", "/2.3/questions", "a;or-tools", None),
    ] {
        assert_eq!(ids(&fetch(tags).ok().json_lines()), [1]);
        let request = mock.requests().pop().unwrap();
        assert_eq!((request.url.path(), request.parameter("tagged").unwrap().as_str()), (route, tagged));
        assert_eq!(request.parameter("nottagged").as_deref(), not_tagged);
    }
    for tags in ["a+b+or+c", "a+or", "a+b+-c", "-a"] {
        fetch(tags).fails(1, &["several addresses"]);
    }
    fetch("a*").fails(1, &["name the tags"]);
    assert_eq!(mock.requests().len(), 4);
}

/// Every question has a comment. The asker thanks the author of its first answer, before the second is written.
pub fn with_comments(request: &Request) -> Reply {
    let ["2.3", "posts", ids, "comments"] = request.path()[..] else {
        let mut wrapper = stack_exchange(request);
        for post in wrapper["items"].as_array_mut().unwrap() {
            let is_question = post["answer_id"].is_null();
            post["owner"] = json!({"display_name": if is_question { "asker1" } else { "helper2" }});
            post["creation_date"] = json!(1_700_000_000 + post["answer_id"].as_u64().unwrap_or(0) % 10 * 100);
        }
        return reply(200, wrapper);
    };
    let comment = |post: u64| {
        let (name, body, delay) = match (post, post % 10) {
            (..10, _) => ("helper2", "Which <code>dtype</code>?", 50),
            (_, 1) => ("asker1", "That&#39;s it, it works now.", 150),
            _ => return None,
        };
        // Comments have ids of their own, which an answer may have too.
        Some(json!({"comment_id": post + 1, "post_id": post, "body": body, "creation_date": 1_700_000_000 + delay,
                    "owner": {"display_name": name}}))
    };
    reply(200, wrapper(request, ids.split(';').filter_map(|id| comment(id.parse().unwrap()))))
}

#[test]
fn comments_are_posts_in_their_time_and_several_links_share_their_requests() {
    let mock = Mock::new(with_comments);
    let links = ["stackoverflow.com/q/7", "stackoverflow.com/q/99999999999", "stackoverflow.com/q/8"];
    let threads = mock.fetch(&links).fails(1, &["/q/99999999999: deleted or never there"]).json_lines();
    assert_eq!(
        mock.paths(),
        ["/2.3/questions/7;8", "/2.3/questions/7;8/answers", "/2.3/posts/7;8;71;72;81;82/comments"]
    );
    assert_eq!(ids(&threads), [7, 8]);
    for thread in threads {
        let expected = ["The loss is nan.", "Which `dtype`?", "Answer 1", "That's it, it works now.", "Answer 2"];
        assert_eq!(texts(&thread), expected);
        assert_eq!(thread["posts"][3]["author"], thread["posts"][0]["author"]);
        assert_eq!((&thread["accepted_post"], &thread["complete"]), (&json!(5), &json!(true)));
    }
}

#[test]
fn comments_go_on_past_the_last_page_that_is_open_without_a_key() {
    let mock = Mock::new(|request| {
        let comment = |id| json!({"comment_id": id, "post_id": 7, "body": format!("{id}"), "creation_date": id});
        match request.path()[1] {
            _ if request.number("page") > Some(25) => reply(400, json!({"error_id": 403})),
            "posts" => reply(200, wrapper(request, (11..=request.number("todate").unwrap_or(2560)).rev().map(comment))),
            _ => reply(200, wrapper(request, [question(7, 0)].into_iter())),
        }
    });
    let thread = mock.fetch(&["stackoverflow.com/q/7"]).ok().json();
    assert_eq!(texts(&thread)[1..], Vec::from_iter((11..=2560).map(|id| id.to_string())));
}

#[test]
fn a_question_is_not_kept_without_its_comments() {
    let mock = Mock::new(|request| if request.index == 2 { throttled(72_000) } else { with_comments(request) });
    let file = tempfile::NamedTempFile::new().unwrap();
    let args = ["stackoverflow.com/q/7", "--out", file.path().to_str().unwrap()];
    mock.fetch(&args).fails(1, &["try again in 20 hours", "0 added"]);
    mock.fetch(&args).fails(0, &["1 added"]);
    let thread: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert_eq!(texts(&thread).len(), 5);
}
