//! Model folders and checkpoints: old ones open, and damaged or newer ones are named.
//!
//! `tests/fixtures/format-1` was written by the first release. Never make it anew: add a folder for a new format.

use std::path::Path;

use serde_json::Value;

use crate::run::{command, finish, run};
use crate::tiny::Bench;

const FIXTURES: &str = "tests/fixtures/format-1";

#[test]
fn a_format_1_model_gives_the_answers_that_it_always_gave() {
    let mut predict = command(&[
        "predict",
        &format!("{FIXTURES}/threads.jsonl"),
        "--model",
        &format!("{FIXTURES}/model"),
        "--format",
        "json",
    ]);
    let found = finish(predict.env("THREADCAUSE_CPU", "baseline"), b"").ok().json();
    let expected: Vec<Value> =
        serde_json::from_slice(&std::fs::read(format!("{FIXTURES}/answers.json")).unwrap()).unwrap();
    assert_eq!(found.as_array().unwrap().len(), expected.len());
    for (found, expected) in found.as_array().unwrap().iter().zip(&expected) {
        assert_eq!(found["fix"]["post"], expected["fix"]);
        for task in ["cause", "status"] {
            for (label, score) in expected[task].as_object().unwrap() {
                let gap = found[task]["scores"][label].as_f64().unwrap() - score.as_f64().unwrap();
                assert!(gap.abs() < 1e-3, "{}: {label} is off by {gap}", found["id"]);
            }
        }
    }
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
