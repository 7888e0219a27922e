//! One conversation in every format, and what is special to each.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::run::{Ran, command, finish, run};

pub const FIXTURES: &str = "tests/fixtures/read";

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(FIXTURES).join(name)).unwrap()
}

pub fn convert(input: impl AsRef<[u8]>) -> Ran {
    convert_with(&[], input)
}

pub fn convert_with(flags: &[&str], input: impl AsRef<[u8]>) -> Ran {
    finish(command(&["convert"]).args(flags), input.as_ref())
}

pub fn texts(thread: &Value) -> Vec<&str> {
    thread["posts"].as_array().unwrap().iter().map(|post| post["text"].as_str().unwrap()).collect()
}

pub fn ids(ran: &Ran) -> Vec<String> {
    ran.json_lines().iter().map(|thread| thread["id"].as_str().unwrap().to_owned()).collect()
}

fn convert_fixtures(names: &str) -> Ran {
    finish(command(&["convert"]).args(names.split(' ').map(|name| format!("{FIXTURES}/{name}"))), b"")
}

fn topic() -> Value {
    serde_json::from_slice(&fixture("discourse-topic.json")).unwrap()
}

#[test]
fn every_form_gives_the_same_conversation() {
    let expected: Value = serde_json::from_slice(&fixture("records.jsonl")).unwrap();
    for (files, accepted_post) in [
        ("records.jsonl", Some(2)),
        ("records.parquet", Some(2)),
        ("discourse-topic.json", Some(2)),
        ("discourse-raw.md", None),
        ("discourse-crawler.html", Some(2)),
        ("discourse-browser.html", Some(2)),
        ("github-issues.json github-comments.json", None),
        ("github-comments.json github-issues.json", None),
        ("gh-issue.json", None),
        ("stack-api.json", Some(2)),
        ("stack-Posts.xml", Some(2)),
        ("posts.csv", None),
        ("posts.md", None),
        ("posts.parquet", None),
        ("pasted-numbers.txt", Some(2)),
        ("pasted-names.txt", None),
        ("pasted-browser.txt", Some(2)),
        ("pasted-github.txt", None),
    ] {
        let thread = convert_fixtures(files).ok().json();
        assert_eq!(texts(&thread), texts(&expected), "{files}");
        assert_eq!(thread["accepted_post"], json!(accepted_post), "{files}");
        assert_ne!(thread["complete"], false, "{files}");
        if files != "discourse-raw.md" {
            assert_eq!(thread["title"], expected["title"], "{files}");
        }
        if files != "pasted-numbers.txt" {
            let author = |index: usize| thread["posts"][index]["author"].as_str().unwrap();
            assert!(author(0) == author(2) && author(0) != author(1), "{files}");
        }
    }
}

#[test]
fn a_thread_keeps_its_sites_id_address_and_dates() {
    for (file, site, url) in [
        ("discourse-topic.json", "forum.example.org", "https://forum.example.org/t/memory-grows/71"),
        ("discourse-crawler.html", "forum.example.org", "https://forum.example.org/t/memory-grows/71"),
        ("github-issues.json", "github.com/example/trainer", "https://github.com/example/trainer/issues/71"),
        ("stack-api.json", "qa.example.org", "https://qa.example.org/questions/71"),
    ] {
        let thread = convert_fixtures(file).ok().json();
        let found = json!([thread["id"], thread["site"], thread["url"], thread["created_at"]]);
        assert_eq!(found, json!(["71", site, url, "2024-03-13T09:30:00Z"]), "{file}");
    }
}

#[test]
fn converting_twice_changes_nothing() {
    let once = run(&["convert", FIXTURES]).ok();
    assert_eq!(convert(&once.stdout).ok().stdout, once.stdout);
    assert_eq!(convert(fixture("records.jsonl")).json()["batch"], "spring");
}

#[test]
fn a_record_needs_only_text() {
    let threads =
        convert(r#"{"posts":[{"text":"a"},"b"]} {"id":7,"title":null,"posts":[{"text":"c"}]} {"text":"d"}"#).ok();
    assert_eq!(ids(&threads), ["stdin#1", "7", "stdin#3"]);
    assert_eq!(threads.json_lines()[0]["posts"][1]["number"], 2);
}

#[test]
fn newer_topics_and_preloaded_pages_are_read() {
    let mut topic = topic();
    topic["accepted_answer"] = Value::Null;
    topic["accepted_answers"] = json!([{"post_number": 3}]);
    let preloaded = json!({"topic_71": topic.to_string()}).to_string();
    let in_attribute = preloaded.replace('&', "&amp;").replace('"', "&quot;");
    let expected = convert(topic.to_string()).ok().json();
    assert_eq!(expected["accepted_post"], 3);
    for element in [
        format!(r#"<div id="data-preloaded" data-preloaded="{in_attribute}"></div>"#),
        format!(r#"<script type="application/json" id="data-preloaded">{preloaded}</script>"#),
    ] {
        assert_eq!(convert(format!("<!DOCTYPE html><html><body>{element}</body></html>")).ok().json(), expected);
    }
}

#[test]
fn missing_posts_are_warned_of() {
    let mut topic = topic();
    topic["post_stream"]["stream"].as_array_mut().unwrap().push(json!(908));
    for (ran, count) in [(convert(topic.to_string()), "7 of 8"), (convert_fixtures("github-issues.json"), "1 of 4")] {
        let thread = ran.fails(0, &["posts are missing", count]).json();
        assert_eq!(thread["complete"], false);
        assert!(thread["warnings"][0].as_str().unwrap().contains(count));
    }
    convert_fixtures("github-comments.json").fails(1, &["github-comments.json", "3 replies"]);
}

#[test]
fn threads_that_wait_for_comments_keep_their_place() {
    let ran = convert_fixtures("github-issues.json pasted-names.txt github-comments.json").ok();
    assert_eq!(ids(&ran), ["71", "pasted-names.txt"]);
}

#[test]
fn html_keeps_its_structure() {
    let html = "<h2>Steps</h2><ol><li>run <code>a &lt; b</code></li><li><p>wait</p></li></ol>\
                <blockquote><p>Error:<br>no device</p></blockquote><p>ok <img class=emoji alt=\":tada:\"></p>";
    let expected = "Steps\n\n1. run `a < b`\n\n2. wait\n\n> Error:\n> no device\n\nok :tada:";
    assert_eq!(texts(&convert(html).ok().json()), [expected]);
}

#[test]
fn a_log_loses_its_colours_and_progress_bars() {
    let log = "\x1b[32m[INFO]\x1b[0m start\n\r  0%|     | 0/9 [00:00<?, ?it/s]\r 33%|█▋   | 3/9 [00:01<00:02,  2.9it/s, \
               loss=nan]Traceback (most recent call last):\n\x1b[1;31mRuntimeError\x1b[0m: CUDA error\n";
    let expected = "[INFO] start\nloss=nan\nTraceback (most recent call last):\nRuntimeError: CUDA error";
    assert_eq!(texts(&convert(log).ok().json()), [expected]);
}

#[test]
fn text_that_resembles_data_stays_one_post() {
    for text in [
        "[rank0]: RuntimeError: NCCL timeout",
        "{'loss': 0.3, 'epoch': 1}\n{'loss': nan, 'epoch': 2}",
        "{\"lr\": 0.1}\nTraceback (most recent call last):\nValueError: bad rate",
        "epoch,loss\n1,0.5\n2,0.4\nRuntimeError: CUDA out of memory",
        "Hi, question\nIt fails, sadly\nThanks, all",
        "Error, again\nthe loss is nan, every time",
        "Description\nThe kernel hangs.",
        "It prints\n1\n2\n3\nand stops.",
        "My setup:\n\n| name | description |\n|---|---|\n| GPU | A100 |\n\nIt hangs.",
        "<class 'torch.Tensor'> has no attribute <size>",
        "PAR1 is what my file starts with",
    ] {
        assert_eq!(texts(&convert(text).ok().json()), [text]);
    }
}

#[test]
fn a_folder_is_read_in_order_past_a_bad_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("b")).unwrap();
    for (name, text) in
        [("c.txt", "x"), ("b/a.txt", "x"), ("a.txt", "x"), ("a0.txt", ""), (".hidden", "x"), ("d.png", "x")]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(folder.path(), folder.path().join("b/loop")).unwrap();
    let ran = run(&["convert", "no-such-file", folder.path().to_str().unwrap()]);
    let ran = ran.fails(1, &["no-such-file", "a0.txt: is empty"]);
    assert_eq!(ids(&ran), ["a.txt", &format!("b{}a.txt", std::path::MAIN_SEPARATOR), "c.txt"]);
}

#[test]
fn a_record_on_a_pipe_comes_out_before_the_pipe_closes() {
    let mut child = command(&["convert"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut lines = BufReader::new(stdout).lines();
    for word in ["first", "second"] {
        writeln!(stdin, "{}", json!({"posts": [{"text": word}]})).unwrap();
        assert!(lines.next().unwrap().unwrap().contains(word));
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_library_reads_threads() {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(FIXTURES).join("posts.csv");
    let threads: Vec<_> = threadcause::read_threads(path).collect::<Result<_, _>>().unwrap();
    assert_eq!((threads.len(), threads[0].posts.len()), (1, 3));
    assert!(threadcause::read_threads("no-such-file").next().unwrap().is_err());
}

#[test]
#[ignore = "needs other people's files in ../shared/formats; .ci/run runs it where they are"]
fn real_files_read_as_they_should() {
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/formats");
    for (files, threads, posts, code, message) in [
        ("discourse-topic.json", 1, 3, 0, ""),
        ("discourse-topics.json", 4, 13, 0, ""),
        ("discourse-topics-cut-off.json", 2, 7, 1, "cut off at line 1270"),
        ("discourse-topics-line-numbers.txt", 2, 7, 1, "line numbers"),
        ("discourse-topic-20-of-22-posts.json", 1, 20, 0, "20 of 22"),
        ("discourse-raw.md", 1, 5, 0, ""),
        ("discourse-latest.json discourse-search.json", 0, 0, 1, "fetch"),
        ("pasted-forum-page.txt", 1, 5, 0, ""),
        ("single-post.txt", 1, 1, 0, ""),
        ("post-table.md", 41, 100, 0, "grouped into 41 threads"),
        ("github-rest-issues.json github-rest-comments.json", 5, 22, 0, "pull requests"),
        ("gh-issue-list.json", 5, 9, 0, ""),
        ("stackexchange-api.json", 4, 16, 0, ""),
        ("stackexchange-Posts.xml", 16, 30, 0, "posts are missing"),
        ("../benchmarks/dl-bugs.csv", 600, 600, 0, ""),
    ] {
        let ran = finish(command(&["convert"]).args(files.split(' ').map(|file| shared.join(file))), b"");
        let ran = ran.fails(code, &[message]);
        let read = ran.json_lines();
        assert_eq!((read.len(), read.iter().map(|thread| texts(thread).len()).sum()), (threads, posts), "{files}");
        assert_eq!(ran.stderr.is_empty(), message.is_empty(), "{}", ran.stderr);
        assert!(!ran.stdout.contains("Solved by") && !ran.stdout.contains(" Likes"), "{files}");
    }
}
