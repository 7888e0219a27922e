//! Model folders and checkpoints: old ones open, and damaged or newer ones are named.
//!
//! `tests/fixtures/format-1` was written by the first release, and `text-2` by the first with that text preparation.
//! Never make them anew: add a folder for a new format.

use std::path::Path;

use serde_json::Value;

use crate::run::{command, finish, run};
use crate::tiny::Bench;

const FIXTURES: &str = "tests/fixtures/format-1";

/// Compares the answers of `model` with those stored in `folder`.
fn assert_gives_answers(model: &str, folder: &str) {
    let mut predict = command(&["predict", &format!("{FIXTURES}/threads.jsonl"), "--model", model, "--format", "json"]);
    let found = finish(predict.env("THREADCAUSE_CPU", "baseline"), b"").ok().json();
    let expected: Vec<Value> =
        serde_json::from_slice(&std::fs::read(format!("{folder}/answers.json")).unwrap()).unwrap();
    assert_eq!(found.as_array().unwrap().len(), expected.len());
    for (found, expected) in found.as_array().unwrap().iter().zip(&expected) {
        let assert_near = |name: &str, score: &Value, expected: &Value| {
            let gap = score.as_f64().unwrap() - expected.as_f64().unwrap();
            assert!(gap.abs() < 1e-3, "{folder}, {}: {name} is off by {gap}", found["id"]);
        };
        assert_eq!(found["fix"]["post"], expected["fix"]);
        if !expected["fix_confidence"].is_null() {
            assert_near("the fix", &found["fix"]["confidence"], &expected["fix_confidence"]);
        }
        for task in ["cause", "status"] {
            for (label, score) in expected[task].as_object().unwrap() {
                assert_near(label, &found[task]["scores"][label], score);
            }
        }
    }
}

#[test]
fn a_stored_model_gives_the_answers_that_it_always_gave() {
    for folder in [FIXTURES, "tests/fixtures/text-2"] {
        assert_gives_answers(&format!("{folder}/model"), folder);
    }
}

#[test]
fn training_on_from_a_text_1_model_keeps_what_it_knew() {
    let (bench, threads) = (Bench::new(&[], ""), format!("{FIXTURES}/threads.jsonl"));
    let (init, out) = (format!("{FIXTURES}/model"), bench.path("out"));
    let data = format!("{FIXTURES}/unfinished/checkpoint/dev.jsonl");
    run(&["train", "--init", &init, "--data", &data, "--epochs", "0", "--out", &out]).fails(0, &["Saved the model"]);
    let config: Value = serde_json::from_slice(&bench.read("out/config.json")).unwrap();
    assert_eq!(config["text"]["version"], 2);
    let [before, after] = [init, out].map(|model| {
        let found = run(&["predict", &threads, "--model", &model, "--format", "json"]).ok().json();
        Vec::from_iter(found.as_array().unwrap().iter().map(|found| found["status"]["label"].clone()))
    });
    assert_eq!(before, after);
}

#[test]
fn a_format_1_checkpoint_resumes_to_a_working_model() {
    let bench = Bench::new(&[], "");
    let out = bench.copy_in(&Path::new(FIXTURES).join("unfinished"), "out");
    run(&["train", "--out", &out, "--resume"]).fails(0, &["Resuming after step", "Saved the model"]);
    assert!(bench.eval("out")["cause"]["accuracy"].as_f64().unwrap() > 0.6, "chance is a third");
    assert_eq!(String::from_utf8(bench.read("out/metrics.jsonl")).unwrap().lines().count(), 21);
}

#[test]
fn a_damaged_or_newer_model_folder_is_named() {
    type Damage = fn(Vec<u8>) -> Vec<u8>;
    fn replaced(bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
        String::from_utf8(bytes).unwrap().replace(old, new).into()
    }
    let cases: [(&str, Damage, &[&str]); 9] = [
        (
            "model.safetensors",
            |bytes| bytes[..bytes.len() / 2].into(),
            &["model.safetensors", "cut off", "copy the model folder"],
        ),
        (
            "model.safetensors",
            |mut bytes| {
                bytes[20_000] ^= 1;
                bytes
            },
            &["model.safetensors", "damaged"],
        ),
        ("tokenizer.json", |_| Vec::new(), &["tokenizer.json", "damaged"]),
        ("config.json", |bytes| bytes[..100].into(), &["config.json", "line"]),
        ("config.json", |_| br#"{"model_type": "bert"}"#.into(), &["no threadcause model", "--init"]),
        ("config.json", |bytes| replaced(bytes, "\"format\": 1", "\"format\": 99"), &["newer release", "upgrade"]),
        ("config.json", |bytes| replaced(bytes, "\"version\": 1", "\"version\": 99"), &["newer release"]),
        ("config.json", |bytes| replaced(bytes, "\"heads\": 2", "\"heads\": 0"), &["config.json", "sizes"]),
        ("config.json", |bytes| replaced(bytes, "\"autograd\",", ""), &["head.cause", "shape"]),
    ];
    let input = format!("{FIXTURES}/threads.jsonl");
    for (file, damage, words) in cases {
        let bench = Bench::new(&[], "");
        let model = bench.copy_in(&Path::new(FIXTURES).join("model"), "model");
        bench.write(&format!("model/{file}"), damage(bench.read(&format!("model/{file}"))));
        run(&["predict", &input, "--model", &model]).fails(1, words);
        std::fs::remove_file(bench.path(&format!("model/{file}"))).unwrap();
        run(&["predict", &input, "--model", &model]).fails(1, &[file]);
    }
    run(&["predict", &input, "--model", "absent"]).fails(1, &["absent", "no such folder"]);
}
