//! The script of `examples/github-actions`, against a local server that keeps a repository's issues.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::fetch_mock::*;
use crate::run::{Ran, finish};

const MEMORY: &str = "Training stops in the first step, whatever I try, on a card of 8 GB.\n\
    torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 7.79 GiB";
const MARKUP: &str = "Out of memory ``` @team #1 $(touch x)\n<img src=x> [a](https://example.org)\u{202e}";

struct Repository {
    mock: Mock,
    /// Each also holds its comments and events, in `discussion` and `events`.
    issues: Arc<Mutex<Vec<Value>>>,
    folder: tempfile::TempDir,
}

impl Repository {
    fn new() -> Self {
        let issues = Arc::new(Mutex::new(Vec::new()));
        let shared = issues.clone();
        let mock = Mock::new(move |request| answer(request, &mut shared.lock().unwrap()));
        Self { mock, issues, folder: tempfile::tempdir().unwrap() }
    }

    fn open(&self, title: &str, body: &str) -> usize {
        let mut issues = self.issues.lock().unwrap();
        let number = issues.len() + 1;
        issues.push(json!({
            "number": number, "html_url": format!("https://github.com/o/r/issues/{number}"), "title": title, "body": body,
            "user": {"login": "asker1"}, "state": "open", "locked": false, "created_at": format!("2024-05-{number:02}T00:00:00Z"),
            "labels": [], "comments": 0, "discussion": [], "events": [],
        }));
        number
    }

    fn set(&self, number: usize, field: &str, value: Value) {
        self.issues.lock().unwrap()[number - 1][field] = value;
    }

    fn run(&self, program: &str, args: &[&str]) -> Ran {
        let mut command = self.mock.isolate(Command::new("python3"));
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/github-actions/triage.py"));
        command.args(args).args(["--program", program]).current_dir(&self.folder);
        command.env("THREADCAUSE_CACHE", self.folder.path().join("cache")).env("GITHUB_API_URL", &self.mock.url);
        command.envs([
            ("GITHUB_SERVER_URL", "https://github.com"),
            ("GITHUB_REPOSITORY", "o/r"),
            ("GITHUB_TOKEN", "sesame"),
        ]);
        finish(&mut command, b"")
    }

    fn triage(&self, args: &[&str]) -> Ran {
        self.run(env!("CARGO_BIN_EXE_threadcause"), args)
    }

    /// With the real `fetch`, and a `predict` that gives these fields.
    fn triage_as(&self, fields: Value, args: &[&str]) -> Ran {
        let mut prediction = json!({"cause": null, "gpu": null, "tasks": {}, "duplicates": []});
        prediction.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        std::fs::write(self.folder.path().join("prediction.json"), prediction.to_string()).unwrap();
        let (program, real) = (self.folder.path().join("program"), env!("CARGO_BIN_EXE_threadcause"));
        std::fs::write(
            &program,
            format!("#!/bin/sh\n[ $1 = predict ] && exec cat prediction.json\nexec '{real}' \"$@\"\n"),
        )
        .unwrap();
        std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        self.run(program.to_str().unwrap(), args).ok()
    }

    fn writes(&self) -> Vec<Value> {
        self.mock.requests().into_iter().map(|request| request.body).filter(Value::is_object).collect()
    }
}

fn answer(request: &Request, issues: &mut [Value]) -> Reply {
    assert_eq!(request.header("authorization"), Some("Bearer sesame"));
    let page = |items: &Value| {
        let skipped = 100 * (request.number("page").unwrap_or(1) as usize - 1);
        reply(200, json!(Vec::from_iter(items.as_array().unwrap().iter().skip(skipped).take(100))))
    };
    let (issue, route) = match request.path()[..] {
        ["repos", "o", "r", "labels"] => return page(&json!([{"name": "Driver"}, {"name": "docs"}])),
        ["repos", "o", "r", "issues"] => {
            let since = request.parameter("since");
            let is_recent = |issue: &&Value| issue["created_at"].as_str() >= since.as_deref();
            return page(&json!(Vec::from_iter(issues.iter().rev().filter(is_recent))));
        }
        ["repos", "o", "r", "issues", number, ref route @ ..] => {
            (&mut issues[number.parse::<usize>().unwrap() - 1], route.concat())
        }
        _ => return not_found(),
    };
    match (&*route, &request.body) {
        _ if issue["state"] == "deleted" => reply(410, json!({})),
        _ if issue["state"] == "transferred" => redirect("/repos/o/other/issues/1"),
        ("", _) => reply(200, issue),
        ("events", _) => page(&issue["events"]),
        ("comments", Value::Null) => page(&issue["discussion"]),
        _ if issue["read_only"] == true => reply(403, json!({"message": "Resource not accessible by integration"})),
        ("comments", comment) => {
            issue["discussion"].as_array_mut().unwrap().push(comment.clone());
            reply(201, comment)
        }
        (_, body) => {
            let added = body["labels"].as_array().unwrap().iter().map(|name| json!({"name": name}));
            issue["labels"].as_array_mut().unwrap().extend(added);
            reply(200, &issue["labels"])
        }
    }
}

fn sure(cause: &str) -> Value {
    json!({"label": cause, "confident": true})
}

#[test]
fn a_new_issue_gets_its_label_and_its_duplicate_once() {
    let repository = Repository::new();
    repository.open("The tokenizer drops accents", "Words lose their accents after encoding. Is that meant?");
    repository.triage(&["archive"]).ok();
    repository.open("CUDA out of memory in the first step", MEMORY);
    repository.open("CUDA out of memory on the first training step", &format!("{MEMORY}\nThe model is too large."));

    let tried = repository.triage(&["issue", "3", "--dry-run"]).fails(0, &["2 added, 1 already there"]);
    assert!(tried.stdout.contains("cause: memory_capacity") && repository.writes().is_empty(), "{}", tried.stdout);
    assert!(repository.mock.requests().iter().any(|request| request.parameter("since").is_some()));
    for _ in 0..2 {
        assert!(!repository.triage(&["issue", "3"]).ok().stdout.contains("first"));
        let [labels, comment] = &repository.writes()[..] else { panic!("{:?}", repository.writes()) };
        assert_eq!(labels["labels"], json!(["cause: memory_capacity"]));
        let named = Vec::from_iter(comment["body"].as_str().unwrap().lines().filter(|line| line.starts_with('#')));
        assert_eq!(named, ["#2 (open) `CUDA out of memory in the first step`"]);
    }
}

#[test]
fn the_first_issue_of_a_repository_needs_no_cache() {
    let repository = Repository::new();
    repository.open("CUDA out of memory in the first step", MEMORY);
    repository.triage(&["issue", "1"]).ok();
    assert_eq!(repository.writes(), [json!({"labels": ["cause: memory_capacity"]})]);
}

#[test]
fn nothing_is_said_where_nothing_is_sure_or_the_issue_is_closed() {
    let repository = Repository::new();
    repository.open("One", "");
    repository.open("Two", "");
    let unsure = json!({
        "cause": {"label": "system", "confident": false}, "gpu": true,
        "tasks": {"area": {"labels": ["docs"], "confident": false}}, "duplicates": [{"id": "1", "title": "One", "score": 0.49}],
    });
    repository.triage_as(unsure, &["issue", "2", "--gpu-label", "gpu"]);
    repository.triage_as(json!({"cause": sure("no_fault")}), &["issue", "2"]);
    repository.set(2, "state", json!("closed"));
    repository.triage_as(json!({"cause": sure("system")}), &["issue", "2"]);
    assert!(repository.writes().is_empty());
}

#[test]
fn own_labels_must_exist_and_peoples_choices_stand() {
    let repository = Repository::new();
    let fields = json!({"cause": sure("system"), "gpu": true, "tasks": {"area": {"labels": ["driver", "gone", "docs"], "confident": true}}});
    repository.open("One", "");
    repository.triage_as(fields.clone(), &["issue", "1", "--gpu-label", "gpu"]);
    repository.open("Two", "");
    repository.set(2, "labels", json!([{"name": "Cause: numerics"}]));
    repository.set(2, "events", json!([{"event": "renamed"}, {"event": "unlabeled", "label": {"name": "Driver"}}]));
    repository.triage_as(fields, &["issue", "2"]);
    assert_eq!(
        repository.writes(),
        [json!({"labels": ["gpu", "cause: system", "Driver", "docs"]}), json!({"labels": ["docs"]})]
    );
}

#[test]
fn titles_stay_text_and_only_earlier_issues_that_are_still_there_are_named() {
    let repository = Repository::new();
    let titles = [MARKUP, "Edited later", "Deleted", "Transferred", "The new one", "A later one"];
    let duplicate = |title: &str| json!({"id": repository.open(title, "").to_string(), "title": title, "score": 0.9});
    let fields = json!({"duplicates": titles.map(duplicate)});
    for (number, state) in [(2, "closed"), (3, "deleted"), (4, "transferred")] {
        repository.set(number, "state", json!(state));
    }
    repository.set(2, "title", json!("Edited"));
    // Its own comment will be on the second page.
    repository.set(5, "discussion", json!(vec![json!({"body": "Same here."}); 100]));
    repository.triage_as(fields.clone(), &["issue", "5"]);
    repository.triage_as(fields, &["issue", "5"]);
    let [comment] = &repository.writes()[..] else { panic!("{:?}", repository.writes()) };
    let named = Vec::from_iter(comment["body"].as_str().unwrap().split("\n\n").skip(2));
    let text = "#1 (open) `Out of memory ''' @team #1 $(touch x) <img src=x> [a](https://example.org)`";
    assert_eq!(named, [text, "#2 (closed)"]);
    assert!(repository.mock.paths().iter().all(|path| path.starts_with("/repos/o/r/")));
}

#[test]
fn a_refusal_fails_the_job_in_plain_words() {
    let repository = Repository::new();
    repository.open("CUDA out of memory in the first step", MEMORY);
    repository.triage(&["issue", "1", "--model", "./absent"]).fails(1, &["absent", "nothing was changed"]);
    repository.set(1, "read_only", json!(true));
    let ran = repository.triage(&["issue", "1"]).fails(1, &["issues/1/labels: HTTP 403", "permissions"]);
    assert!(!ran.stderr.contains("Traceback") && !ran.stderr.contains("sesame"));
}
