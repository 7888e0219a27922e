//! Tiny data and a tiny network, for tests that train.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::run::{Ran, run};

pub const RECIPE: &str = "init = 'scratch'\nreader_layers = 1\nscratch = { width = 64, layers = 1, heads = 2 }\n";

/// A folder with `data.jsonl` and `recipe.toml`, in which the model goes to `out`.
pub struct Bench {
    folder: TempDir,
}

/// The cause shows in one word, the status in the asker's last post, and the fix in the post that says "replace".
pub fn threads(count: usize, seed: u64) -> Vec<Value> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let filler = ["the", "my", "job", "stops", "after", "one", "hour", "on", "this", "box", "and", "again", "today"];
    let thread = |index: usize| {
        let mut words = |count| (0..count).map(|_| filler[rng.usize(..filler.len())]).collect::<Vec<_>>().join(" ");
        let (cause, clue) = [("heat", "fan"), ("power", "cable"), ("dust", "filter")][index % 3];
        let (status, verdict) = [("resolved", "wonderful"), ("answered", "perhaps")][index / 3 % 2];
        let mut replies = [format!("replace {}", words(3)), format!("same {}", words(3))];
        let fix = index / 6 % 2;
        replies.rotate_left(fix);
        json!({
            "id": format!("{seed}-{index}"), "site": if index.is_multiple_of(5) { "small.example" } else { "big.example" },
            "title": words(6), "complete": true,
            "posts": [
                {"author": "asker", "text": format!("{} {clue} {}", words(5), words(5))},
                {"author": "helper1", "text": replies[0]},
                {"author": "helper2", "text": replies[1]},
                {"author": "asker", "text": format!("{verdict} {}", words(2))},
            ],
            "labels": {"cause": cause, "status": status, "fix": fix + 2},
        })
    };
    (0..count).map(thread).collect()
}

impl Bench {
    pub fn new(threads: &[Value], settings: &str) -> Self {
        let bench = Self { folder: TempDir::new().unwrap() };
        bench.write_threads("data.jsonl", threads);
        bench.write("recipe.toml", format!("{RECIPE}{settings}"));
        bench
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn write_threads(&self, name: &str, threads: &[Value]) -> String {
        self.write(name, threads.iter().map(|thread| format!("{thread}\n")).collect::<String>())
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        Path::new(&self.path(name)).exists()
    }

    pub fn train_command(&self, out: &str, more: &[&str]) -> std::process::Command {
        let [data, recipe, out] = ["data.jsonl", "recipe.toml", out].map(|name| self.path(name));
        crate::run::command(&[&["train", "--data", &data, "--recipe", &recipe, "--out", &out], more].concat())
    }

    pub fn train(&self, out: &str, more: &[&str]) -> Ran {
        crate::run::finish(&mut self.train_command(out, more), b"")
    }

    /// The figures of `model` on fresh threads.
    pub fn eval(&self, model: &str) -> Value {
        let fresh = self.write_threads("fresh.jsonl", &threads(48, 99));
        run(&["eval", &fresh, "--model", &self.path(model), "--format", "json"]).ok().json()
    }

    pub fn copy_in(&self, from: &Path, name: &str) -> String {
        copy(from, &PathBuf::from(self.path(name)));
        self.path(name)
    }
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy(&entry.path(), &to.join(entry.file_name()));
        } else {
            std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
