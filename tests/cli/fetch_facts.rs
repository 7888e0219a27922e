//! What a fetched thread keeps beside its text, and `--questions-only`, on every kind of site.

use serde_json::{Value, json};

use crate::fetch_mock::*;

/// Each thread is closed, has the tag `nccl`, and has a first reply by a maintainer.
fn sites(request: &Request) -> Reply {
    let with = |mut value: Value, fields: Value| {
        value.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        value
    };
    let body = match request.path()[..] {
        ["t", _] => {
            let mut topic = with(topic(1, 1..=25), json!({"closed": true, "tags": [{"id": 3, "name": "nccl"}]}));
            topic["post_stream"]["posts"][1]["staff"] = json!(true);
            topic
        }
        ["t", _, "posts.json"] => json!({"post_stream": {"posts": Vec::from_iter((21..=25).map(forum_post))}}),
        ["repos", .., "issues"] => {
            json!([with(issue("o/r", 2, 1), json!({"state": "closed", "labels": [{"name": "nccl"}]}))])
        }
        ["repos", .., "comments"] => json!([with(comment(1, "helper2"), json!({"author_association": "MEMBER"}))]),
        _ => {
            let mut wrapper = stack_exchange(request);
            for post in wrapper["items"].as_array_mut().unwrap() {
                let facts = match post["answer_id"] {
                    Value::Null => json!({"closed_date": 1_700_000_009, "tags": ["nccl"]}),
                    _ => json!({"owner": {"display_name": "helper2", "user_type": "moderator"}}),
                };
                *post = with(post.take(), facts);
            }
            wrapper
        }
    };
    reply(200, body)
}

fn fetch(mock: &Mock, options: &[&str]) -> Vec<Value> {
    let links = [&mock.at("/t/1"), "github.com/o/r", "stackoverflow.com/q/3"];
    let threads = mock.fetch(&[&links, options].concat()).ok().json_lines();
    assert_eq!(ids(&threads), [1, 2, 3]);
    for thread in &threads {
        assert_eq!((&thread["state"], &thread["tags"]), (&json!("closed"), &json!(["nccl"])), "{thread}");
    }
    threads
}

#[test]
fn a_thread_keeps_its_state_its_tags_and_its_maintainers() {
    for thread in fetch(&Mock::new(sites), &[]) {
        assert_eq!(json!([thread["posts"][0]["maintainer"], thread["posts"][1]["maintainer"]]), json!([null, true]));
    }
}

#[test]
fn questions_alone_take_no_request_for_replies_and_never_pass_for_whole_threads() {
    let mock = Mock::new(sites);
    for thread in fetch(&mock, &["--questions-only"]) {
        assert_eq!((post_numbers(&thread), &thread["complete"]), (vec![1], &json!(false)));
    }
    assert_eq!(mock.paths(), ["/t/1.json", "/repos/o/r/issues", "/2.3/questions/3"]);

    let file = tempfile::NamedTempFile::new().unwrap();
    let args = ["github.com/o/r", "--out", file.path().to_str().unwrap(), "--questions-only"];
    mock.fetch(&args).fails(0, &["1 added"]);
    mock.fetch(&args[..3]).fails(1, &["without their replies", "--questions-only"]);
    mock.fetch(&args).fails(0, &["1 already there"]);
}
