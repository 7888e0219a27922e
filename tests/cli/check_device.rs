//! The hidden command that compares a device with the CPU, here on the CPU's portable path.

use crate::run::run;

#[test]
fn the_portable_path_is_close_to_the_tuned_one_and_bf16_less_so() {
    let report = run(&["check-device", "eval/starter/autograd.jsonl", "--threads", "1", "--device", "cpu"]).ok().json();
    assert!(report["device"].as_str().unwrap().starts_with("cpu"));
    for name in ["logit_error", "gradient_error"] {
        let [f32, bf16] = [0, 1].map(|index| report["comparisons"][index][name].as_f64().unwrap());
        assert!(0.0 < f32 && f32 < 2e-3 && 3.0 * f32 < bf16 && bf16 < 0.1, "{name}: {f32}, {bf16}");
    }
}

#[test]
fn it_needs_threads() {
    run(&["check-device", "no-such-file"]).fails(1, &["no-such-file", "no threads to compare on"]);
}
