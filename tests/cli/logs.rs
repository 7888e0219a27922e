//! Logs as programs really print them. The built-in model was trained on none of these.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::run::{command, finish, run};

fn log(name: &str) -> String {
    std::fs::read_to_string(format!("tests/fixtures/logs/{name}.log")).unwrap()
}

fn predict(input: &str, more: &[&str]) -> Value {
    let found = finish(command(&["predict", "--format", "jsonl"]).args(more), input.as_bytes()).ok().json_lines();
    assert_eq!(found.len(), 1, "{input}");
    found[0].clone()
}

fn text(input: &str) -> String {
    finish(&mut command(&["predict"]), input.as_bytes()).ok().stdout
}

/// A launcher's banner, and its closing report.
fn launcher() -> (String, String) {
    let whole = log("log-torchrun");
    let (banner, report) = (whole.find("Traceback").unwrap(), whole.find("WARNING:torch.distributed.elastic").unwrap());
    (whole[..banner].into(), whole[report..].into())
}

#[test]
fn each_log_is_one_thread_with_the_cause_of_its_own_error() {
    for (name, cause) in [
        ("log-torchrun", "shape_mismatch"),
        ("log-tf-banner", "gpu_stack"),
        ("warning-then-crash", "autograd"),
        ("log-dataframe", "shape_mismatch"),
        ("log-with-table", "memory_capacity"),
        ("log-json-first", "memory_capacity"),
        ("shape", "shape_mismatch"),
        ("collate", "data_pipeline"),
        ("process-group", "parallelism"),
        ("weights-only", "serialization"),
    ] {
        let found = predict(&log(name), &[]);
        assert_eq!((&found["cause"]["label"], &found["log"]), (&json!(cause), &json!(true)), "{name}");
    }
}

#[test]
fn what_surrounds_the_error_and_the_scripts_name_change_no_score() {
    let (bare, (banner, report)) = (log("shape"), launcher());
    let ranked = |rank: usize| String::from_iter(bare.lines().map(|line| format!("[rank{rank}]: {line}\n")));
    let mut variants = vec![
        format!("{banner}{bare}{report}"),
        format!("{banner}{}{}{report}", ranked(1), ranked(0)),
        bare.replace("train.py", "train_ddp_fp16.py"),
        format!("{{\"text\": \"a sample\"}}\n{bare}").replace('\n', "\r"),
        format!("epoch,loss,accuracy\n1,0.9,0.2\n2,0.8,0.3\n{bare}"),
        format!("text,label\ngood film,1\nI hated it,0\n{bare}"),
        format!("{{\"lr\": 0.1, \"name\": \"a b\"}}\n{bare}"),
        format!("{}{bare}", "{\"step\": 1, \"loss\": 2.5}\n".repeat(50_000)),
    ];
    let noise = std::fs::read_to_string("train/written/noise.txt").unwrap();
    let blocks = |place| String::from_iter(noise.split("### ").filter_map(|block| block.strip_prefix(place)));
    variants.push(format!("{}{bare}{}", blocks("before\n"), blocks("after\n")));
    let expected = predict(&bare, &[])["cause"].take();
    for variant in variants {
        assert_eq!(predict(&variant, &[])["cause"], expected, "{}", &variant[..200]);
    }
}

#[test]
fn a_launchers_lines_are_set_aside_in_a_thread_and_for_any_model() {
    let (bare, (banner, report)) = (log("shape"), launcher());
    let thread =
        |log: &str| json!({"title": "It stops", "posts": [{"text": format!("My run ends so:\n```\n{log}```\nWhy?")}]});
    for model in [&[][..], &["--model", "tests/fixtures/release-0.1.0/model"]] {
        let [with, without] = [format!("{banner}{bare}{report}"), bare.clone()];
        let [with, without] = [with, without].map(|log| predict(&thread(&log).to_string(), model));
        assert_eq!(with["cause"], without["cause"]);
        assert!(with["log"].is_null());
    }
}

#[test]
fn a_launchers_report_alone_is_never_confident_unless_it_names_a_signal() {
    let (banner, report) = launcher();
    let alone = predict(&format!("{banner}{report}"), &[]);
    assert!(alone["cause"]["confident"] == false && alone["warnings"][0].as_str().unwrap().contains("further up"));
    let killed = report.replace("exitcode: 1)", "exitcode: -9)").replace("exitcode  : 1 ", "exitcode  : -9 ");
    assert_eq!(predict(&format!("{banner}{killed}"), &[])["cause"]["label"], "memory_capacity");
}

#[test]
fn a_person_sees_no_status_of_a_log_and_is_told_when_it_has_no_error() {
    let failed = text(&log("shape"));
    assert!(
        failed.contains("shape_mismatch") && !failed.contains("RESOLVED") && !failed.contains("Status"),
        "{failed}"
    );
    for fine in [log("success"), format!("{}{}", launcher().0, log("success")), "step,loss\n1,0.5\n2,0.4\n".into()] {
        let said = text(&fine);
        assert!(said.starts_with("NO ERROR") && !said.contains("Cause"), "{said}");
    }
    assert_eq!(predict(&log("success"), &[])["no_error"], true);
    let both = ["tests/fixtures/logs/success.log", "tests/fixtures/logs/shape.log"];
    let table = run(&["predict", both[0], "--format", "csv"]).ok().stdout;
    let row: std::collections::HashMap<String, String> =
        csv::Reader::from_reader(table.as_bytes()).deserialize().next().unwrap().unwrap();
    assert_eq!(row["no_error"], "true");
    let report = run(&["report", both[0], both[1], "--format", "json"]).fails(0, &["showing no error: 1"]);
    assert_eq!(report.json()["threads"], 1);
}

#[test]
fn evidence_comes_from_the_error_as_it_was_printed() {
    let whole = log("log-torchrun").replace("train.py", "fit.py");
    let evidence = predict(&whole, &["--explain"])["evidence"]["cause"].take();
    assert!(evidence[0]["text"].as_str().unwrap().contains("mat1 and mat2"));
    assert!(evidence.as_array().unwrap().iter().all(|line| whole.contains(line["text"].as_str().unwrap())));
}

/// Gives what was printed. Writing fails if the pipe is closed early.
fn through_a_pipe(parts: &[(&str, usize)]) -> std::process::Output {
    let mut predict = command(&["predict", "--format", "jsonl"]);
    let mut child = predict.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    for (part, times) in parts {
        (0..*times).for_each(|_| pipe.write_all(part.as_bytes()).unwrap());
    }
    drop(pipe);
    child.wait_with_output().unwrap()
}

#[test]
fn a_pipe_of_any_length_is_read_to_its_end_and_keeps_its_error() {
    let [steps, goodbyes] =
        ["step 10 loss 0.5 val error: 0.2\n", "INFO closing worker 7\n"].map(|line| line.repeat(40_000));
    let output = through_a_pipe(&[(&steps, 55), (&log("shape"), 1), (&goodbyes, 6)]);
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(found["cause"], predict(&log("shape"), &[])["cause"]);
    assert!(output.status.success() && found["warnings"][0].as_str().unwrap().contains("the end and the errors"));
    assert!(!through_a_pipe(&[(&"\0".repeat(1 << 20), 3)]).status.success());
}

#[test]
fn a_log_that_shows_itself_after_a_row_was_answered_is_still_read() {
    let mut predict = command(&["predict", "--format", "jsonl"]);
    let mut child = predict.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut pipe, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    writeln!(pipe, "{}", json!({"text": "a sample"})).unwrap();
    lines.next().unwrap().unwrap();
    pipe.write_all(log("shape").as_bytes()).unwrap();
    drop(pipe);
    assert!(lines.next().unwrap().unwrap().contains("\"label\":\"shape_mismatch\""));
    assert!(child.wait().unwrap().success());
}

#[test]
fn errors_in_a_tables_cells_leave_it_a_table() {
    let cell = log("shape").replace('"', "\"\"");
    let table = format!(
        "text,label\n\"{cell}\",a\nRuntimeError: CUDA out of memory,b\nloss 0.3 at step 2,c\nstep 3 loss 1,c\n"
    );
    assert_eq!(finish(&mut command(&["convert"]), table.as_bytes()).ok().json_lines().len(), 4);
}

#[test]
fn a_problem_can_be_typed() {
    let found =
        run(&["predict", "--format", "json", "--text", "-- my loss turns to NaN with fp16, text,label"]).ok().json();
    assert_eq!(found[0]["cause"]["label"], "numerics");
    assert!(!run(&["predict", "--text", "my loss turns to NaN"]).ok().stdout.contains("Status"));
    run(&["predict", "--text", " "]).fails(2, &["--text is empty"]);
    run(&["predict", "--text", "a", "examples/thread.json"]).fails(2, &["--text"]);
}
