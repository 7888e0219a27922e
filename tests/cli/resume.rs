//! Checkpoints: a broken run ends exactly as an unbroken one.

use std::process::Stdio;

use crate::run::run;
use crate::tiny::{Bench, threads};

/// Starts a run and sends it `signal` once `file` exists.
#[cfg(unix)]
fn break_off(bench: &Bench, more: &[&str], file: &str, signal: &str) -> String {
    let mut child = bench.train_command("broken", more).stderr(Stdio::piped()).spawn().unwrap();
    while !bench.has(file) {
        assert!(child.try_wait().unwrap().is_none(), "the run ended before {file} was written");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(std::process::Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert!(!output.status.success() && !bench.has("broken/config.json"));
    String::from_utf8(output.stderr).unwrap()
}

#[cfg(unix)]
#[test]
fn resuming_after_a_kill_and_after_ctrl_c_is_exact() {
    let bench =
        Bench::new(&threads(150, 1), "epochs = 8\ncheckpoint_seconds = 0\naverage_epochs = 2\naugment.drop_line = 0.2");
    let dev = bench.write_threads("dev.jsonl", &threads(60, 2));
    bench.train("whole", &["--dev", &dev]).ok();

    break_off(&bench, &["--dev", &dev], "broken/checkpoint/state.safetensors", "-KILL");
    bench.train("broken", &[]).fails(1, &["unfinished run", "--resume"]);
    bench.train("broken", &["--resume", "--seed", "9"]).fails(2, &["--epochs 8 --seed 0"]);
    assert!(break_off(&bench, &["--resume"], "broken/metrics.jsonl", "-INT").contains("interrupted after step"));
    // The checkpoint needs neither the data nor the recipe.
    std::fs::remove_file(bench.path("data.jsonl")).unwrap();
    run(&["train", "--out", &bench.path("broken"), "--resume"]).fails(0, &["Resuming after step"]);

    for file in ["model.safetensors", "config.json", "tokenizer.json"] {
        assert!(bench.read(&format!("whole/{file}")) == bench.read(&format!("broken/{file}")), "{file}");
    }
    assert!(!bench.has("broken/checkpoint"));
}

#[cfg(unix)]
#[test]
fn a_run_killed_before_any_timed_checkpoint_resumes_with_its_own_data() {
    let bench = Bench::new(&threads(150, 1), "epochs = 8");
    bench.train("whole", &[]).ok();
    break_off(&bench, &[], "broken/checkpoint/state.safetensors", "-KILL");
    run(&["train", "--out", &bench.path("broken"), "--resume"]).ok();
    assert!(bench.read("whole/model.safetensors") == bench.read("broken/model.safetensors"));
}

#[test]
fn files_that_only_look_like_a_checkpoints_are_left_alone() {
    let bench = Bench::new(&threads(9, 1), "");
    std::fs::create_dir_all(bench.path("out/checkpoint")).unwrap();
    bench.write("out/checkpoint/train.jsonl", "mine");
    bench.train("out", &[]).fails(1, &["would replace"]);
    assert_eq!(bench.read("out/checkpoint/train.jsonl"), b"mine");
}

#[test]
fn a_nan_loss_stops_and_leaves_the_last_good_checkpoint() {
    let bench = Bench::new(&threads(60, 1), "epochs = 3\nlearning_rate = 1e30\ncheckpoint_seconds = 0");
    bench.train("out", &[]).fails(1, &["NaN", "last good checkpoint", "learning_rate"]);
    assert!(!bench.has("out/config.json"));
    let state = bench.read("out/checkpoint/state.safetensors");
    for (name, tensor) in safetensors::SafeTensors::deserialize(&state).unwrap().tensors() {
        let mut values = tensor.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
        assert!(name == "run" || values.all(f32::is_finite), "{name}");
    }
    bench.write("out/checkpoint/state.safetensors", &state[..state.len() / 2]);
    bench.train("out", &["--resume"]).fails(1, &["state.safetensors", "damaged", "--overwrite"]);
}

#[test]
fn resuming_nothing_is_an_error_unless_the_run_is_described() {
    let bench = Bench::new(&threads(20, 1), "epochs = 1");
    run(&["train", "--out", &bench.path("out"), "--resume"]).fails(1, &["no checkpoint"]);
    bench.train("out", &["--resume"]).fails(0, &["starts from the beginning"]);
}
