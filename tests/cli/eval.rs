//! `eval` with the built-in model. The metrics themselves are tested beside their code.

use serde_json::json;

use crate::run::{Ran, command, finish, run};

const HELD_OUT: &str = "eval/starter/numerics.jsonl";

fn eval_records(labels: &[serde_json::Value], args: &[&str]) -> Ran {
    let record = |labels| json!({"posts": [{"text": "The loss is NaN after ten steps."}], "labels": labels});
    let lines: String = labels.iter().map(|labels| format!("{}\n", record(labels))).collect();
    finish(command(&["eval", "-"]).args(args), lines.as_bytes())
}

#[test]
fn figures_agree_with_predict_and_the_page_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("eval.html");
    let ran = run(&["eval", HELD_OUT, "--format", "json", "--html", page.to_str().unwrap()]).ok();
    assert!(!ran.stderr.contains("trained on"), "{}", ran.stderr);
    let predictions = run(&["predict", HELD_OUT, "--format", "jsonl"]).ok().json_lines();
    let right = predictions.iter().filter(|prediction| prediction["cause"]["label"] == "numerics").count();

    let report = ran.json();
    assert_eq!(report["threads"], predictions.len());
    assert_eq!(report["cause"]["classes"]["numerics"]["support"], predictions.len());
    assert_eq!(report["cause"]["question_alone"]["threads"], predictions.len());
    assert_eq!(report["cause"]["accuracy"], right as f64 / predictions.len() as f64);
    let page = std::fs::read_to_string(page).unwrap();
    assert!(["Confusion matrix", "Reliability", "Coverage"].iter().all(|part| page.contains(part)));
}

#[test]
fn warns_of_threads_that_the_model_was_trained_on() {
    let ran = run(&["eval", "train/starter/numerics.jsonl", "--format", "json"]).fails(0, &["was trained on"]);
    assert!(ran.json()["trained_on"].as_u64().unwrap() > 0);
}

#[test]
fn foreign_and_missing_labels_are_said() {
    let text = eval_records(&[json!({"cause": "numerics"}), json!({"cause": "billing"}), json!(null)], &[]).ok().stdout;
    for words in ["Cause, on 2 threads", "(billing)", "having no labels: 1", "status is not scored"] {
        assert!(text.contains(words), "no {words:?} in {text}");
    }
    eval_records(&[json!(null)], &[]).fails(1, &["no thread has labels", "--label-column"]);
}

#[test]
fn a_bad_file_or_page_does_not_lose_the_figures() {
    let labels = [json!({"cause": "numerics"})];
    let ran = eval_records(&labels, &["absent.jsonl", "--format", "json"]).fails(1, &["absent.jsonl"]);
    assert_eq!(ran.json()["threads"], 1);
    let ran = eval_records(&labels, &["--html", "Cargo.toml/eval.html", "--format", "json"]).fails(1, &["eval.html"]);
    assert_eq!(ran.json()["threads"], 1);
}
