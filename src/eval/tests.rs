//! From threads and predictions to the report and its renderings.

use serde_json::json;

use super::*;
use crate::{Prediction, Thread, Verdict};

/// A model with the labels `a` and `b`.
fn verdict(label: &str, confidence: f32) -> Option<Verdict> {
    let scores = vec![(label.into(), confidence), (if label == "a" { "b" } else { "a" }.into(), 1.0 - confidence)];
    Some(Verdict { label: label.into(), confidence, confident: confidence > 0.8, scores })
}

fn cause(label: &str, confidence: f32) -> Prediction {
    Prediction { cause: verdict(label, confidence), ..Prediction::default() }
}

fn thread(fields: serde_json::Value) -> Thread {
    serde_json::from_value::<Thread>(fields).unwrap().with_post(None, "The kernel fails.")
}

#[test]
fn slices_score_their_own_threads() {
    let mut tally = Tally::default();
    for (site, gpu, complete, label, guess) in [
        ("x", true, true, "a", "a"),
        ("x", false, true, "b", "a"),
        ("y", true, false, "b", "b"),
        ("y", true, false, "b", "b"),
    ] {
        let labels = json!({"cause": label, "status": label, "gpu": gpu});
        let thread = thread(json!({"site": site, "complete": complete, "labels": labels})).with_post(None, "A reply.");
        tally.add(&thread, &Prediction { status: verdict(guess, 0.7), ..cause(guess, 0.9) });
        tally.add_question_alone(&thread, &cause("a", 0.6));
    }
    let report = serde_json::to_value(tally.report(Intervals::Bootstrap)).unwrap();
    for (pointer, expected) in [
        ("/threads", 4.0),
        ("/cause/accuracy", 0.75),
        ("/cause/macro_f1", (2.0 / 3.0 + 0.8) / 2.0),
        ("/cause/macro_f1_interval/1", 1.0),
        ("/cause/classes/b/support", 3.0),
        ("/cause/confusion/b/a", 1.0),
        ("/cause/baseline/accuracy", 0.75),
        ("/cause/baseline/macro_f1", 3.0 / 7.0),
        ("/cause/by_site/x/accuracy", 0.5),
        ("/cause/by_site/y/macro_f1", 1.0),
        ("/cause/by_gpu/true/threads", 3.0),
        ("/cause/by_gpu/false/accuracy", 0.0),
        ("/cause/question_alone/accuracy", 0.25),
        ("/cause/confident/share", 1.0),
        ("/status/confident/share", 0.0),
        ("/status/complete_with_replies/threads", 2.0),
        ("/status/complete_with_replies/macro_f1", 1.0 / 3.0),
    ] {
        assert_near(report.pointer(pointer).expect(pointer).as_f64().unwrap(), expected);
    }
}

#[test]
fn slices_have_their_own_confident_guesses_and_the_cause_is_sliced_by_basis() {
    let mut tally = Tally::default();
    for (complete, basis, guess, confidence) in [
        (true, "shown", "a", 0.9),
        (true, "Shown", "b", 0.9),
        (true, "shown", "a", 0.6),
        (true, "inferred", "b", 0.6),
        (false, "shown", "a", 0.9),
    ] {
        let labels = json!({"cause": "a", "status": "a", "basis": basis});
        let thread = thread(json!({"complete": complete, "labels": labels})).with_post(None, "A reply.");
        tally.add(&thread, &Prediction { status: verdict(guess, confidence), ..cause(guess, confidence) });
    }
    let report = tally.report(Intervals::Skip);
    let figures = serde_json::to_value(&report).unwrap();
    assert_eq!(figures["status"]["complete_with_replies"]["confident"], json!({"share": 0.5, "accuracy": 0.5}));
    assert_eq!(figures["status"].get("by_basis"), None);
    let by_basis = &figures["cause"]["by_basis"];
    assert_eq!((&by_basis["shown"]["threads"], &by_basis["shown"]["accuracy"]), (&json!(4), &json!(0.75)));
    assert_eq!(by_basis["inferred"]["confident"], json!({"share": 0.0, "accuracy": null}));

    let text = report.text();
    let row = text.lines().find(|line| line.contains("where the thread shows it")).unwrap();
    assert!(row.split_whitespace().rev().take(3).eq(["66.7%", "75.0%", "0.750"]), "{row}");
    let page = report.html("threads.jsonl").unwrap();
    assert!(page.lines().any(|row| row.contains("where the thread shows it") && row.contains(">66.7%<")));
}

#[test]
fn missing_labels_and_tasks_are_said() {
    let mut tally = Tally::default();
    for labels in [json!({"cause": "a", "status": "a"}), json!({"cause": "other"}), json!(null)] {
        tally.add(&thread(json!({"labels": labels})), &cause("a", 0.9));
    }
    let report = tally.report(Intervals::Bootstrap);
    let task = report.cause.as_ref().unwrap();
    assert_eq!((task.threads, task.accuracy, &task.unknown_labels[..]), (2, 0.5, &["other".to_owned()][..]));
    assert!(report.status.is_none() && report.fix.is_none());
    for rendering in [report.text(), report.html("threads.jsonl").unwrap()] {
        for words in ["2 of 3 threads", "lacks the cause label of 1", "status is not scored: the model does not"] {
            assert!(rendering.contains(words), "no {words:?} in {rendering}");
        }
    }
    assert!(Tally::default().report(Intervals::Bootstrap).text().contains("no thread has a label"));
}

#[test]
fn the_surest_errors_are_kept() {
    let mut tally = Tally::default();
    for id in (0..50).map(|step| step * 7 % 50) {
        tally.add(
            &thread(json!({"id": id.to_string(), "labels": {"cause": "b"}})),
            &cause("a", 0.5 + id as f32 / 100.0),
        );
    }
    let errors = tally.report(Intervals::Skip).cause.unwrap().confident_errors;
    assert!(errors.iter().map(|error| error.id.parse::<i32>().unwrap()).eq((30..50).rev()));
    assert_eq!(errors[0].title, "The kernel fails.");
}

#[test]
fn the_worst_labels_come_first_with_their_own_errors_and_one_without_support_has_no_f1() {
    let mut tally = Tally::default();
    let cases = [("a", "a", 0.9); 40].into_iter().chain([("a", "ghost", 0.99); 30]).chain([("b", "a", 0.6)]);
    for (id, (label, guess, confidence)) in cases.enumerate() {
        tally.add(&thread(json!({"id": id.to_string(), "labels": {"cause": label}})), &cause(guess, confidence));
    }
    let report = tally.report(Intervals::Bootstrap);
    let classes = &serde_json::to_value(&report).unwrap()["cause"]["classes"];
    let figures = |label: &str| json!(["f1", "recall", "precision"].map(|name| &classes[label][name]));
    assert_eq!((figures("ghost"), figures("b")), (json!([null, null, 0.0]), json!([0.0, 0.0, 0.0])));
    // It is not among the twenty surest errors of all.
    assert_eq!(
        (&classes["b"]["missed"][0]["id"], &classes["a"]["wrongly_given"][0]["id"]),
        (&json!("70"), &json!("70"))
    );
    assert_eq!(classes["ghost"]["wrongly_given"].as_array().unwrap().len(), 5);

    let text = report.text();
    let rows = text.lines().skip_while(|line| !line.contains("support")).skip(1).take(3);
    let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.split_whitespace().take(2))));
    assert_eq!(rows, [["b", "0.000"], ["a", "0.721"], ["ghost", "-"]]);
}

#[test]
fn users_text_stays_text() {
    let text = "<marquee \"'>\u{1b}[31m";
    let mut tally = Tally::default();
    for label in [text.to_owned(), "long".repeat(20_000)] {
        let fields =
            json!({"id": text, "site": text, "title": text, "url": "javascript:go()", "labels": {"cause": label}});
        tally.add(&thread(fields), &cause(&format!("{text}2"), 0.9));
    }
    let report = tally.report(Intervals::Bootstrap);
    let page = report.html(text).unwrap();
    assert!(page.contains("&lt;marquee") && !page.contains("<marquee") && !page.contains("href=\"javascript"));
    assert!(report.text().contains("<marquee") && !report.text().contains('\u{1b}'));
}
