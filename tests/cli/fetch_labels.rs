//! `fetch --labels`, and the label files that ship with the project.

use std::io::Read;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::fetch_mock::*;

fn entry(url: impl Into<Value>, complete: bool, posts: u32, fix: u32) -> Value {
    json!({"version": 1, "id": "x", "site": "x", "url": url.into(), "split": "dev", "complete": complete, "posts": posts,
           "labels": {"cause": "numerics", "status": "resolved", "fix": fix, "basis": "shown", "gpu": true}})
}

fn label_file(entries: impl IntoIterator<Item = Value>) -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, entries.into_iter().map(|entry| format!("{entry}\n")).collect::<String>()).unwrap();
    let path = file.path().display().to_string();
    (file, path)
}

fn status_and_fix(thread: &Value) -> (Option<&str>, Option<u64>) {
    assert_eq!((&thread["labels"]["cause"], &thread["labels"]["gpu"]), (&json!("numerics"), &json!(true)));
    (thread["labels"]["status"].as_str(), thread["labels"]["fix"].as_u64())
}

#[test]
fn status_and_fix_carry_over_only_to_a_complete_and_unchanged_thread() {
    let mock = Mock::new(|request| if request.url.path() == "/t/4.json" { not_found() } else { forum(request) });
    let (_file, labels) = label_file([
        entry(mock.at("/t/1"), true, 2, 2),
        entry(mock.at("/t/2"), false, 2, 2),
        entry(mock.at("/t/3"), true, 3, 2),
        entry(mock.at("/t/4"), true, 2, 2),
        entry(Value::Null, true, 2, 2),
    ]);
    let words =
        ["1 with all", "only some of their posts", "posts have changed", "/t/4: deleted", "1 gone", "1 without a link"];
    let threads = mock.fetch(&["--labels", &labels]).fails(0, &words).json_lines();
    let carried: Vec<_> = threads.iter().map(status_and_fix).collect();
    assert_eq!(carried, [(Some("resolved"), Some(2)), (None, None), (None, None)]);
    assert_eq!(threads[0]["split"], "dev");
}

#[test]
fn the_fix_is_a_place_among_all_posts_whatever_their_numbers() {
    let mock = Mock::new(|request| match request.path()[..] {
        ["t", _] => {
            let mut topic = topic(1, [1, 3, 4, 7].into_iter());
            topic["post_stream"]["posts"][1]["post_type"] = json!(3);
            reply(200, topic)
        }
        [.., "comments"] => reply(200, json!([comment(1, "stale[bot]"), comment(2, "helper2"), comment(3, "asker1")])),
        [.., number] => reply(200, issue("o/r", number.parse().unwrap(), 3)),
        [] => not_found(),
    });
    let (_file, labels) = label_file([
        entry(mock.at("/t/1"), true, 4, 3),
        entry("https://github.com/o/r/issues/1", true, 4, 3),
        entry("https://github.com/o/r/issues/2", true, 4, 2),
        entry("https://github.com/o/r/issues/3", true, 3, 2),
    ]);
    let threads =
        mock.fetch(&["--labels", &labels]).fails(0, &["2 with all their labels", "2 without status"]).json_lines();
    let carried: Vec<_> = threads.iter().map(status_and_fix).collect();
    assert_eq!(carried, [(Some("resolved"), Some(4)), (Some("resolved"), Some(2)), (None, None), (None, None)]);
    assert_eq!(threads[1]["posts"][1]["text"], "Comment 2");
}

#[test]
fn questions_come_a_hundred_a_request_and_a_second_run_goes_on() {
    let mock = Mock::new(|request| match request.path()[0] {
        "2.3" => reply(200, stack_exchange(request)),
        _ => forum(request),
    });
    let link =
        |id| if id % 3 == 0 { mock.at(&format!("/t/{id}")) } else { format!("https://stackoverflow.com/q/{id}") };
    let (_file, labels) = label_file([301].into_iter().chain(301..=450).map(|id| entry(link(id), false, 2, 2)));
    let out = NamedTempFile::new().unwrap();
    let args = ["--labels", &labels, "--out", out.path().to_str().unwrap()];
    mock.fetch(&[&args[..], &["--limit", "4"]].concat()).fails(0, &["3 added"]);
    let before = mock.requests().len();
    mock.fetch(&args).fails(0, &["146 added", "1 gone", "100 threads fetched"]);
    assert_eq!(mock.paths()[before..].iter().filter(|path| path.starts_with("/2.3")).count(), 3);
    let threads = crate::run::run(&["convert", args[3]]).ok().json_lines();
    assert_eq!(ids(&threads), (301..=450).filter(|&id| id != 404).collect::<Vec<_>>());
    assert!(threads.iter().all(|thread| status_and_fix(thread) == (None, None)));
}

#[test]
fn stack_exchanges_comments_shift_no_label() {
    let mock = Mock::new(crate::fetch_stack_exchange::with_comments);
    let (_file, labels) = label_file([entry("https://stackoverflow.com/q/7", true, 3, 3)]);
    let threads = mock.fetch(&["--labels", &labels, "stackoverflow.com/q/8"]).ok().json_lines();
    assert_eq!(texts(&threads[0]), ["The loss is nan.", "Answer 1", "Answer 2"]);
    assert_eq!(status_and_fix(&threads[0]), (Some("resolved"), Some(3)));
    assert_eq!(texts(&threads[1]).len(), 5);
}

#[test]
fn labels_follow_a_forum_that_moved_but_never_onto_another_topic() {
    let new = Mock::new(forum);
    let origin = new.url.clone();
    let old = Mock::new(move |request| redirect(format!("{origin}{}", request.url.path())));
    let (_file, labels) = label_file(["/t/slug/1", "/t/unrelated/2"].map(|path| entry(old.at(path), true, 2, 2)));
    let thread = old.fetch(&["--labels", &labels]).fails(0, &["another topic", "1 gone"]).json();
    assert_eq!(thread["url"], old.at("/t/slug/1"));
}

#[test]
fn a_dead_site_or_a_bad_label_file_does_not_stop_the_rest() {
    let (dead, live) = (Mock::new(|_| reply(500, "")), Mock::new(forum));
    let (_file, first) = label_file((1..=50).map(|id| entry(dead.at(&format!("/t/{id}")), true, 2, 2)));
    let (_file, bad) = label_file([json!({"version": 99})]);
    let (_file, last) = label_file([entry(live.at("/t/7"), true, 2, 2)]);
    let ran = live.fetch(&["--labels", &first, "--labels", &bad, "--labels", &last, "--retries", "0"]);
    let ran = ran.fails(1, &["50 not fetched", "upgrade"]);
    assert_eq!((ids(&ran.json_lines()), dead.requests().len(), ran.stderr.matches("error:").count()), (vec![7], 3, 4));
}

#[test]
fn the_shipped_label_files_hold_no_text_and_share_no_thread() {
    let keys = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    let mut seen = std::collections::HashSet::new();
    for (name, split) in [("train/corpus", "train"), ("eval/dev", "dev"), ("eval/test", "test")] {
        let file = std::fs::File::open(format!("{}/{name}-labels.jsonl.gz", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let mut lines = String::new();
        flate2::read::GzDecoder::new(file).read_to_string(&mut lines).unwrap();
        assert!(lines.lines().count() > 700);
        for entry in lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            assert_eq!(keys(&entry), "version id site url split complete posts labels");
            assert_eq!(keys(&entry["labels"]), "cause status fix basis gpu");
            assert_eq!(entry["split"], split);
            assert!(seen.insert(entry["id"].to_string()), "{}", entry["id"]);
        }
    }
}
