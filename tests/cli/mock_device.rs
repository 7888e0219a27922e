//! Training and prediction through candle's CUDA backend, on a mock GPU that computes nothing. So candle's own checks
//! of layouts and types run, forwards and backwards, and every kernel is looked up in the build.
#![cfg(all(feature = "cuda", trampolines))]

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::run::{Ran, command, finish};

/// Threads in the training set.
const TRAINED: usize = 18;

struct MockGpu(TempDir);

impl MockGpu {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mock_gpu.c");
        let mut compiler = Command::new("cc");
        finish(compiler.args(["-shared", "-fPIC", source, "-o"]).arg(folder.path().join("libcuda.so.1")), b"").ok();
        for name in [env!("SONAME_cublas"), env!("SONAME_curand")] {
            std::os::unix::fs::symlink("libcuda.so.1", folder.path().join(name)).unwrap();
        }
        Self(folder)
    }

    fn run(&self, args: &[&str], settings: &[(&str, &str)]) -> Ran {
        let mut command = command(args);
        command.args(["--device", "cuda", "--no-fallback"]).env("LD_LIBRARY_PATH", self.0.path());
        finish(command.envs(settings.iter().copied()), b"")
    }

    /// One epoch of a small network.
    fn train(&self, batch: usize, settings: &[(&str, &str)]) -> Ran {
        let path = |name: &str| self.0.path().join(name).to_str().unwrap().to_owned();
        let thread = |index: usize| {
            let text = |post: usize| serde_json::json!({"text": format!("case {index} ").repeat(9 * post + index + 1)});
            let (cause, status) = (["a", "b"][index % 2], ["resolved", "answered"][index / 2 % 2]);
            let labels = serde_json::json!({"cause": cause, "status": status, "fix": 2});
            serde_json::json!({"posts": Vec::from_iter((0..2 + index % 5).map(text)), "labels": labels}).to_string()
        };
        let recipe = format!("init = 'scratch'\nepochs = 1\nngrams = 0\nbatch = {batch}\n[scratch]\nwidth = 64");
        std::fs::write(path("recipe.toml"), recipe).unwrap();
        std::fs::write(path("train.jsonl"), Vec::from_iter((0..TRAINED).map(thread)).join("\n")).unwrap();
        std::fs::write(path("dev.jsonl"), thread(TRAINED)).unwrap();
        let [data, dev, recipe, out] = ["train.jsonl", "dev.jsonl", "recipe.toml", "model"].map(path);
        self.run(
            &["train", "--data", &data, "--dev", &dev, "--recipe", &recipe, "--out", &out, "--overwrite"],
            settings,
        )
    }
}

fn count(ran: &Ran, name: &str) -> u64 {
    let counts = ran.stderr.lines().find_map(|line| line.strip_prefix("mock GPU: ")).expect(&ran.stderr);
    serde_json::from_str::<Value>(counts).unwrap()[name].as_u64().unwrap()
}

#[test]
fn the_backend_takes_every_operation_with_and_without_bf16() {
    let gpu = MockGpu::new();
    for (capability, has_bf16) in [("7", false), ("8", true)] {
        let settings = [("MOCK_CAPABILITY", capability)];
        let predicted = gpu.run(&["predict", "eval/starter/autograd.jsonl"], &settings);
        for ran in [gpu.train(1, &settings).ok(), gpu.train(TRAINED, &settings).ok(), predicted.ok()] {
            assert_eq!(count(&ran, "bf16_products") > 0, has_bf16);
            assert_eq!(count(&ran, "keeps_memory"), 1);
        }
    }
}

#[test]
fn a_kernel_missing_from_the_backward_pass_alone_is_noticed() {
    let (gpu, settings) = (MockGpu::new(), [("MOCK_LACKS", "uerf_f32")]);
    gpu.run(&["predict", "eval/starter/autograd.jsonl"], &settings).ok();
    gpu.train(4, &settings).fails(1, &["CUDA_ERROR_NOT_FOUND"]);
}

#[test]
fn a_step_copies_nothing_back_and_launches_little() {
    let gpu = MockGpu::new();
    let [two_steps, nine_steps] = [TRAINED / 2, TRAINED / 9].map(|batch| gpu.train(batch, &[]).ok());
    let in_seven_steps = |name| count(&nine_steps, name) - count(&two_steps, name);
    assert_eq!((in_seven_steps("downloads"), in_seven_steps("waits")), (0, 0));
    assert!((100..1500).contains(&(in_seven_steps("launches") / 7)), "{}", in_seven_steps("launches") / 7);
}

#[test]
fn training_goes_on_in_less_memory_and_says_when_it_cannot() {
    let gpu = MockGpu::new();
    let [least, most] = [1, TRAINED].map(|batch| count(&gpu.train(batch, &[]).ok(), "peak"));
    let within = |bytes: u64| gpu.train(TRAINED, &[("MOCK_MEMORY", &bytes.to_string())]);
    within((least + most) / 2).fails(0, &["ran out of memory; going on with"]);
    within(least / 2).fails(1, &["with one thread at a time", "--device cpu"]);
}

#[test]
fn prediction_goes_on_in_less_memory() {
    let (gpu, args) = (MockGpu::new(), ["predict", "eval/starter", "--format", "jsonl"]);
    let roomy = gpu.run(&args, &[]).ok();
    let tight = gpu.run(&args, &[("MOCK_MEMORY", &(count(&roomy, "peak") - 1).to_string())]).ok();
    assert_eq!(tight.stdout, roomy.stdout);
    assert!(count(&tight, "downloads") > count(&roomy, "downloads"));
}
