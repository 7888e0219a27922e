//! Choosing the device, and going on without the one asked for. None of this needs a GPU.

use std::process::Command;

use crate::run::{Ran, command, finish};

const INSTALL: &str = "cargo install --locked --path . --features cuda";

fn on(device: &str) -> Command {
    command(&["eval", "-", "--format", "json", "--device", device])
}

fn score(command: &mut Command) -> Ran {
    finish(command, br#"{"posts": [{"text": "The loss is NaN."}], "labels": {"cause": "numerics"}}"#)
}

#[test]
fn a_missing_gpu_falls_back_with_the_reason_and_the_remedy() {
    let ran = score(&mut on("cuda:999")).fails(0, &["cannot use cuda:999", INSTALL, "Going on with the CPU"]);
    assert_eq!(ran.json(), score(&mut on("cpu")).ok().json());
}

#[test]
fn no_fallback_makes_a_missing_gpu_an_error() {
    assert_eq!(score(on("cuda:999").arg("--no-fallback")).fails(1, &["cannot use cuda:999", INSTALL]).stdout, "");
}

#[test]
fn auto_says_nothing() {
    assert_eq!(score(on("auto").arg("--no-fallback")).ok().stderr, "");
}

#[test]
fn an_unknown_device_is_a_wrong_call() {
    score(&mut on("tpu")).fails(2, &["auto, cpu, cuda or cuda:N"]);
}

#[cfg(all(feature = "cuda", trampolines))]
mod cuda_build {
    use super::*;

    #[test]
    fn needs_no_cuda_library_to_start() {
        let output = Command::new("readelf").args(["--dynamic", env!("CARGO_BIN_EXE_threadcause")]).output().unwrap();
        let libraries = String::from_utf8(output.stdout).unwrap();
        assert!(libraries.contains("[libc.so"), "{libraries}");
        assert!(!libraries.contains("[libcu") && !libraries.contains("[libnv"), "{libraries}");
    }

    #[test]
    fn says_what_a_mock_driver_answers() {
        let count = |gpus| {
            format!("int cuInit(int f) {{ return 0; }} int cuDeviceGetCount(int *n) {{ *n = {gpus}; return 0; }}")
        };
        for (source, reason) in [
            ("int cuInit(int flags) { return 803; }".to_owned(), "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
            ("int unrelated;".to_owned(), "CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND"),
            (count(0), "sees no GPU"),
            (count(3), "the last GPU of this machine is cuda:2"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let mut compiler = Command::new("cc");
            compiler.args(["-shared", "-fPIC", "-xc", "-", "-o"]).arg(folder.path().join("libcuda.so.1"));
            finish(&mut compiler, source.as_bytes()).ok();
            score(on("cuda:3").env("LD_LIBRARY_PATH", folder.path())).fails(0, &[reason, "Going on with the CPU"]);
        }
    }
}
