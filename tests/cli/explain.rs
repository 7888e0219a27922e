//! `predict --explain`.

use serde_json::{Value, json};

use crate::run::{Ran, command, finish};

const ERROR: &str = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB";
const THANKS: &str = "Thanks, that solved it, it works now!";

fn thread(question: &str) -> Value {
    json!({"title": "A question", "posts": [
        {"number": 1, "author": "asker1", "text": question},
        {"number": 4, "author": "helper2", "text": "Try a smaller batch size."},
        {"number": 7, "author": "asker1", "text": THANKS}]})
}

fn predict(thread: &Value, args: &[&str]) -> Ran {
    finish(command(&["predict"]).args(args), thread.to_string().as_bytes()).ok()
}

fn explained(thread: &Value) -> Value {
    predict(thread, &["--explain", "--format", "json"]).json()[0].take()
}

#[test]
fn evidence_names_the_error_and_the_thanks_and_changes_nothing_else() {
    let thread = thread(&format!("Good morning to all of you.\n{ERROR}\n{ERROR}\nHave a nice day."));
    let mut prediction = explained(&thread);
    let evidence = prediction.as_object_mut().unwrap().shift_remove("evidence").unwrap();
    assert_eq!(prediction, predict(&thread, &["--format", "json"]).json()[0]);
    let cause = evidence["cause"].as_array().unwrap();
    assert!(cause.iter().take(2).any(|line| line["post"] == 1 && line["text"] == ERROR), "{evidence}");
    assert!(cause.is_sorted_by(|a, b| a["weight"].as_f64() >= b["weight"].as_f64()));
    assert_eq!((&evidence["status"][0]["post"], &evidence["status"][0]["text"]), (&json!(7), &json!(THANKS)));
}

#[test]
fn the_one_line_that_matters_is_found_among_hundreds() {
    let name = |number: usize| number.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    let mut lines: Vec<String> = (100..400).map(|number| format!("v{} = w{}", name(number), name(number))).collect();
    lines.insert(170, ERROR.into());
    let evidence = explained(&json!({"posts": [{"text": lines.join("\n")}]}))["evidence"].take();
    assert_eq!(evidence["cause"][0]["text"], ERROR);
}

#[test]
fn text_and_csv_show_the_evidence() {
    let thread = thread(ERROR);
    let text = predict(&thread, &["--explain"]).stdout;
    assert!(text.contains("because") && text.contains(&format!("post 7  │ {THANKS}")), "{text}");
    assert!(!predict(&thread, &[]).stdout.contains("post 7  │"));
    let table = predict(&thread, &["--explain", "--format", "csv"]).stdout;
    let mut rows = csv::Reader::from_reader(table.as_bytes());
    let column = rows.headers().unwrap().iter().position(|name| name == "status_evidence").unwrap();
    assert!(rows.records().next().unwrap().unwrap()[column].starts_with(THANKS));
}

#[test]
fn whatever_the_text_evidence_is_a_part_of_its_post() {
    let parts =
        ["```", "\n", "\r", "> ", "<!--", "-->", "é語", ". ", "Error: out of memory", "thanks ", "loss is nan "];
    let mut rng = fastrand::Rng::with_seed(3);
    let mut text = || (0..rng.usize(..40)).map(|_| parts[rng.usize(..parts.len())]).collect::<String>() + "x";
    let threads: Value = (0..8).map(|_| json!({"posts": [{"text": text()}, {"text": text()}]})).collect();
    let predictions = predict(&threads, &["--explain", "--format", "jsonl"]).json_lines();
    let mut checked = 0;
    for (index, prediction) in predictions.iter().enumerate() {
        for line in ["cause", "status"].iter().flat_map(|task| prediction["evidence"][task].as_array().unwrap()) {
            let post = &threads[index]["posts"][line["post"].as_u64().unwrap() as usize - 1]["text"];
            assert!(post.as_str().unwrap().contains(line["text"].as_str().unwrap()), "{line} in {post}");
            checked += 1;
        }
    }
    assert!(checked >= 8);
}
