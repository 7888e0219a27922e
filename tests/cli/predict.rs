//! Predicting with the built-in model.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::run::{Ran, command, finish, run};

fn solved() -> Value {
    json!({"id": "7", "site": "forum.example.org", "title": "torch.cuda.is_available() returns False", "posts": [
        {"number": 1, "author": "asker1", "text": "nvidia-smi shows my GPU, but PyTorch says: Torch not compiled with CUDA enabled."},
        {"number": 2, "author": "helper2", "text": "Which version did you install?"},
        {"number": 4, "author": "helper3", "text": "You installed the CPU-only build. Uninstall it and install the CUDA wheel that matches your driver."},
        {"number": 5, "author": "asker1", "text": "Thank you, that fixed it! It works now."}]})
}

fn predict(input: &str, format: &str) -> Ran {
    finish(&mut command(&["predict", "--format", format]), input.as_bytes())
}

#[test]
fn a_prediction_keeps_the_contract() {
    let prediction = &predict(&solved().to_string(), "json").ok().json()[0];
    let fields: Vec<&str> = prediction.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(
        fields.join(" "),
        "id site title url posts resolved accepted_post cause status fix similar warnings error known gpu waiting_on \
         state created_at duplicates tasks"
    );
    assert_eq!(
        (&prediction["posts"], &prediction["resolved"], &prediction["fix"]["post"]),
        (&json!(4), &json!(true), &json!(4))
    );
    for (task, label, count) in [("cause", "gpu_stack", 19), ("status", "resolved", 3)] {
        let scores = prediction[task]["scores"].as_object().unwrap();
        assert_eq!((&prediction[task]["label"], scores.len()), (&json!(label), count));
        assert_eq!(prediction[task]["confidence"], scores[label]);
        assert!((scores.values().map(|score| score.as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-3);
    }
}

#[test]
fn the_text_output_leads_with_the_bottom_line() {
    let text = predict(&solved().to_string(), "text").ok().stdout;
    assert!(text.starts_with("RESOLVED  torch.cuda.is_available()"), "{text}");
    for part in ["do not match (gpu_stack,", "Post 4", "│ You installed the CPU-only build.", "Try       - "] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    // Without a known message, the advice is the cause's.
    let mut vague = solved();
    vague["posts"][0]["text"] = json!("nvidia-smi shows my GPU, but PyTorch does not see it.");
    vague["title"] = json!("PyTorch does not find my GPU");
    assert!(predict(&vague.to_string(), "text").ok().stdout.contains("- Compare the CUDA version"));
}

#[test]
fn the_sites_mark_settles_the_bottom_line_and_never_reaches_the_model() {
    let mut thread = solved();
    thread["posts"].as_array_mut().unwrap().truncate(2);
    let unmarked = predict(&thread.to_string(), "json").ok().json()[0].take();
    assert_eq!((&unmarked["status"]["label"], &unmarked["resolved"]), (&json!("unresolved"), &json!(false)));
    assert!(unmarked["fix"].is_null());
    (thread["accepted_post"], thread["site"], thread["complete"]) = (json!(2), json!("stackoverflow.com"), json!(true));
    let marked = predict(&thread.to_string(), "json").ok().json()[0].take();
    assert_eq!(
        (&marked["cause"], &marked["status"], &marked["resolved"]),
        (&unmarked["cause"], &unmarked["status"], &json!(true))
    );
    assert!(predict(&thread.to_string(), "text").ok().stdout.contains("Post 2, by the site's own mark"));
}

#[test]
fn other_subjects_and_languages_are_never_confident() {
    let predictions = run(&["predict", "eval/out-of-scope.jsonl", "--format", "jsonl"]).ok().json_lines();
    assert_eq!(predictions.len(), 24);
    for prediction in predictions {
        assert!(
            prediction["cause"]["confident"] == false && prediction["status"]["confident"] == false,
            "{prediction}"
        );
        assert!(prediction["warnings"][0].as_str().unwrap().contains("does not look like"), "{prediction}");
    }
    let text = predict("Whisk the eggs with the sugar, then fold in the flour.", "text").ok().stdout;
    assert!(text.contains("Unsure. Best guess") && text.contains("Runners-up"), "{text}");
}

#[test]
fn results_come_in_input_order_and_do_not_depend_on_their_company() {
    let path = "eval/starter/autograd.jsonl";
    let together = run(&["predict", path, "--format", "jsonl"]).ok().json_lines();
    let records = std::fs::read_to_string(path).unwrap();
    assert_eq!(records.lines().map(|line| predict(line, "jsonl").ok().json()).collect::<Vec<_>>(), together);
}

#[test]
fn every_cpu_level_gives_nearly_the_same_scores() {
    let at = |level| {
        finish(
            command(&["predict", "eval/starter/system.jsonl", "--format", "jsonl"]).env("THREADCAUSE_CPU", level),
            b"",
        )
    };
    let reference = at("portable").ok().json_lines();
    // Without AVX-512, "avx512" means AVX2 and its integer products.
    #[cfg(target_arch = "x86_64")]
    let avx512 = if is_x86_feature_detected!("avx512f") { 1e-3 } else { 0.08 };
    #[cfg(not(target_arch = "x86_64"))]
    let avx512 = 1e-3;
    for (level, tolerance) in [("baseline", 1e-3), ("avx2", 0.08), ("avx512", avx512), ("vnni", 0.08), ("best", 0.08)] {
        let all = at(level).ok().json_lines();
        assert_eq!((all.len(), reference.len()), (5, 5), "{level}");
        for (found, expected) in all.iter().zip(&reference) {
            let score = found["cause"]["scores"][expected["cause"]["label"].as_str().unwrap()].as_f64().unwrap();
            assert!((score - expected["cause"]["confidence"].as_f64().unwrap()).abs() < tolerance, "{level}");
        }
    }
    at("turbo").fails(1, &["THREADCAUSE_CPU", "avx2"]);
}

#[test]
fn a_result_appears_before_the_input_ends_and_a_closed_pipe_ends_it_quietly() {
    let mut predict = command(&["predict", "--format", "jsonl"]);
    let mut child = predict.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, mut line) = (child.stdin.take().unwrap(), String::new());
    writeln!(stdin, "{}", solved()).unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert!(line.contains("gpu_stack"));
    writeln!(stdin, "{}", solved()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), String::from_utf8(output.stderr).unwrap()), (Some(0), String::new()));
}

#[test]
fn users_text_stays_text() {
    let mut thread = solved();
    thread["title"] = json!("=cmd|' /c calc'!A1 \u{1b}]0;x\u{7}\nRESOLVED  another");
    let text = predict(&thread.to_string(), "text").ok().stdout;
    assert!(!text.contains(['\u{1b}', '\u{7}']) && !text.contains("\nRESOLVED"), "{text}");
    let table = predict(&thread.to_string(), "csv").ok().stdout;
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let row: std::collections::HashMap<String, String> = reader.deserialize().next().unwrap().unwrap();
    assert!(row["title"].starts_with("'=cmd") && row["cause"] == "gpu_stack" && row["fix_post"] == "4", "{row:?}");
}

#[test]
fn a_bad_file_does_not_stop_the_rest() {
    let ran =
        run(&["predict", "absent.json", "eval/starter/system.jsonl", "--format", "json"]).fails(1, &["absent.json"]);
    assert_eq!(ran.json().as_array().unwrap().len(), 5);
    assert_eq!(predict("", "json").fails(1, &["empty"]).json(), json!([]));
}

#[test]
fn the_error_and_the_last_reply_of_a_huge_thread_are_read() {
    let noise: String = (0..20_000)
        .map(|step| format!("epoch {step} lr=0.1 x{} [====]\n", ["a", "b", "c"][step % 3].repeat(step % 40)))
        .collect();
    let question =
        format!("```\n{noise}RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x400 and 256x120)\n{noise}```");
    let mut posts = vec![json!({"author": "asker", "text": question})];
    posts.extend((0..3000).map(|_| json!({"author": "helper1", "text": "+1"})));
    posts.push(json!({"author": "helper2", "text": "The linear layer has the wrong size. Set in_features to 400."}));
    posts.push(json!({"author": "asker", "text": "Thanks, that solved my problem!"}));
    let prediction = &predict(&json!({"posts": posts}).to_string(), "json").ok().json()[0];
    assert_eq!((&prediction["cause"]["label"], &prediction["fix"]["post"]), (&json!("shape_mismatch"), &json!(3002)));
}

#[test]
fn labels_describes_every_label_of_the_builtin_model() {
    let labels = run(&["labels", "--format", "json"]).ok().json();
    let prediction = &predict(&solved().to_string(), "json").ok().json()[0];
    for name in prediction["cause"]["scores"].as_object().unwrap().keys() {
        let label = labels["cause"].as_array().unwrap().iter().find(|label| label["name"] == *name).unwrap();
        assert!((2..=3).contains(&label["try"].as_array().unwrap().len()), "{name}");
    }
}
