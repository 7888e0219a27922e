//! The README's commands still run, and print what it shows.

use crate::run::{command, finish};
use crate::tiny::Bench;

/// Scores differ in their last digit between processors.
fn without_numbers(text: &str) -> Vec<String> {
    text.lines().map(|line| line.replace(|c: char| c.is_ascii_digit(), "").trim_end().into()).collect()
}

#[test]
fn the_readmes_commands_run_and_print_what_it_shows() {
    let (readme, bench) = (include_str!("../../README.md"), Bench::new(&[], ""));
    for folder in ["examples", "eval/starter"] {
        bench.copy_in(folder.as_ref(), folder);
    }
    let blocks = readme.split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    let mut ran = 0;
    for step in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        let line = line.split(" # ").next().unwrap();
        let args = line.strip_prefix("cargo run --release -- ").or(line.strip_prefix("threadcause ")).unwrap();
        let printed = finish(command(&Vec::from_iter(args.split_whitespace())).current_dir(bench.path("")), b"").ok();
        if !shown.is_empty() {
            assert_eq!(without_numbers(&printed.stdout), without_numbers(shown), "{line}");
        }
        ran += 1;
    }
    assert!(ran >= 4);
}
