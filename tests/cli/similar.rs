//! Look-alikes: from the built-in index, and from an archive with its cache.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::run::{Ran, command, finish, run};

const ERROR: &str = "OSError: libfrobnic.so.4: wrong ELF class while loading the quux plugin";
const FIX: &str = "Install the 64-bit build of the plugin.";

/// A thread about [`ERROR`], with `fields` added.
fn thread(id: &str, fields: Value) -> Value {
    let mut thread = json!({"id": id, "title": format!("Quux plugin does not load ({id})"), "posts": [
        {"author": "asker1", "text": ERROR}, {"author": "helper2", "text": FIX}]});
    thread.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    thread
}

fn accepted(id: &str) -> Value {
    thread(id, json!({"accepted_post": 2}))
}

pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn with(threads: &[Value]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fs::create_dir(desk.path("archive")).unwrap();
        desk.write("archive/a.jsonl", threads);
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, threads: &[Value]) {
        fs::write(self.path(name), threads.iter().map(|thread| format!("{thread}\n")).collect::<String>()).unwrap();
    }

    pub fn predict(&self, input: &str, args: &[&str]) -> Ran {
        let mut command = command(&["predict"]);
        command.args(args).current_dir(self.0.path()).env("THREADCAUSE_CACHE", self.path("cache"));
        finish(&mut command, input.as_bytes())
    }

    fn ask(&self, input: &str) -> Ran {
        self.predict(input, &["--format", "json", "--similar-in", "archive"])
    }

    pub fn cache_file(&self) -> PathBuf {
        let files: Vec<_> =
            fs::read_dir(self.path("cache/similar")).unwrap().map(|file| file.unwrap().path()).collect();
        assert_eq!(files.len(), 1);
        files[0].clone()
    }
}

/// The ids of the look-alikes, sorted.
fn ids(ran: &Ran) -> Vec<String> {
    let listed = ran.json()[0]["similar"].as_array().unwrap().clone();
    let mut ids: Vec<String> = listed.iter().map(|other| other["id"].as_str().unwrap().into()).collect();
    ids.sort();
    ids
}

fn builtin(input: &str) -> Vec<Value> {
    let ran = finish(&mut command(&["predict", "--format", "json"]), input.as_bytes()).ok();
    ran.json()[0]["similar"].as_array().unwrap().clone()
}

const COMMON: &str = "RuntimeError: Found dtype Double but expected Float";

#[test]
fn a_common_error_gets_links_best_first_but_never_its_own() {
    let listed = builtin(COMMON);
    assert_eq!(listed.len(), 3);
    assert!(listed.is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64()));
    assert!(listed.iter().all(|other| other["url"].as_str().unwrap().starts_with("https://")));
    assert!(listed.iter().all(|other| other.get("title").is_none() && other.get("fix").is_none()));
    assert_eq!(builtin(&json!({"url": listed[0]["url"], "posts": [{"text": COMMON}]}).to_string())[..2], listed[1..]);
    let explained = run(&["predict", "--text", COMMON, "--explain", "--format", "json"]).ok();
    assert_eq!(explained.json()[0]["similar"], json!(listed));
}

#[test]
fn the_text_and_the_report_say_what_a_builtin_look_alike_was_about() {
    let best = builtin(COMMON).remove(0);
    let [url, note] = ["url", "note"].map(|field| best[field].as_str().unwrap());
    let text = run(&["predict", "--text", COMMON]).ok().stdout;
    assert!(text.contains(url) && text.contains(&format!("dtype_mismatch: {note}\n")), "{text}");
    let desk = Desk::with(&[json!({"posts": [{"text": COMMON}]})]);
    finish(command(&["report", "archive", "--out", "report.html"]).current_dir(desk.0.path()), b"").ok();
    assert!(fs::read_to_string(desk.path("report.html")).unwrap().contains(note));
}

#[test]
fn no_builtin_look_alike_contradicts_a_confident_cause() {
    let predictions = run(&["predict", concat!(env!("CARGO_MANIFEST_DIR"), "/eval/starter"), "--format", "jsonl"]);
    let mut checked = 0;
    for prediction in predictions.ok().json_lines().iter().filter(|one| one["cause"]["confident"] == true) {
        for other in prediction["similar"].as_array().unwrap().iter().filter(|other| !other["cause"].is_null()) {
            assert_eq!(other["cause"], prediction["cause"]["label"], "{}", prediction["id"]);
            checked += 1;
        }
    }
    assert!(checked >= 10, "{checked}");
}

#[test]
fn another_model_gets_no_builtin_links_but_searches_an_archive() {
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/release-0.1.0/model");
    let desk = Desk::with(&[accepted("a")]);
    assert!(ids(&desk.predict(COMMON, &["--format", "json", "--model", model]).ok()).is_empty());
    assert_eq!(
        ids(&desk.predict(ERROR, &["--format", "json", "--model", model, "--similar-in", "archive"]).ok()),
        ["a"]
    );
}

#[test]
fn an_archive_gives_its_own_cause_and_note_or_else_the_models_cause() {
    let labels = json!({"cause": "plugins", "note": "32-bit\nbuild", "status": "resolved", "fix": 2});
    let posts = json!([{"text": COMMON}, {"text": "Your targets are float64. Call .float() on them."}]);
    let desk = Desk::with(&[
        thread("a", json!({"labels": labels})),
        json!({"posts": posts, "title": "Loss fails", "accepted_post": 2}),
    ]);
    assert!(desk.predict(ERROR, &["--similar-in", "archive"]).ok().stdout.contains(" plugins: 32-bit build\n"));
    let other = desk.ask(COMMON).ok().json()[0]["similar"][0].clone();
    assert_eq!((&other["cause"], &other["note"]), (&json!("dtype_mismatch"), &Value::Null));
}

#[test]
fn nothing_is_listed_when_nothing_is_close() {
    let text = "The rhubarb by the garden wall needs mulch before the frost comes.";
    assert_eq!(builtin(text), [] as [Value; 0]);
    assert!(ids(&Desk::with(&[accepted("a")]).ask(text).ok()).is_empty());
}

#[test]
fn the_builtin_index_is_within_its_size() {
    assert!(fs::metadata(concat!(env!("CARGO_MANIFEST_DIR"), "/models/similar.index")).unwrap().len() < 6_000_000);
}

#[test]
fn an_archive_lists_its_solved_threads_with_title_and_fix() {
    let desk = Desk::with(&[
        accepted("marked"),
        thread("labelled", json!({"labels": {"status": "resolved", "fix": 2}})),
        thread("open", json!({"labels": {"status": "unresolved"}})),
    ]);
    let ran = desk.ask(ERROR).ok();
    assert_eq!(ids(&ran), ["labelled", "marked"]);
    assert_eq!(ran.json()[0]["similar"][0]["fix"], json!({"post": 2, "confidence": 1.0, "excerpt": FIX}));
    let text = desk.predict(ERROR, &["--similar-in", "archive"]).ok().stdout;
    assert!(text.contains("Quux plugin does not load (marked)") && text.contains(FIX), "{text}");
}

#[test]
fn the_model_decides_where_nothing_else_says_what_is_solved() {
    let mut thanked = thread("thanked", json!({}));
    let thanks = json!({"author": "asker1", "text": "Thanks, that fixed it! It works now, closing this."});
    thanked["posts"].as_array_mut().unwrap().push(thanks);
    let unanswered = thread("unanswered", json!({"posts": [{"text": ERROR}]}));
    assert_eq!(ids(&Desk::with(&[unanswered, thanked]).ask(ERROR).ok()), ["thanked"]);
}

#[test]
fn a_thread_lists_neither_itself_nor_another_twice() {
    let edited = thread("edited", json!({"accepted_post": 2, "url": "https://forum.example/t/old-title/7"}));
    let desk = Desk::with(&[accepted("a"), accepted("b"), accepted("b"), edited]);
    let asked = thread("a", json!({"url": "https://forum.example/t/7/2"}));
    assert_eq!(ids(&desk.ask(&asked.to_string()).ok()), ["b"]);
}

#[test]
fn the_cache_is_used_until_a_file_changes() {
    let desk = Desk::with(&[accepted("a")]);
    let written = || fs::metadata(desk.cache_file()).unwrap().modified().unwrap();
    let first = desk.ask(ERROR).ok().stdout;
    fs::File::options().write(true).open(desk.cache_file()).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!((desk.ask(ERROR).ok().stdout, written()), (first, std::time::UNIX_EPOCH));
    desk.write("archive/a.jsonl", &[accepted("b")]);
    assert_eq!(ids(&desk.ask(ERROR).ok()), ["b"]);
    desk.write("archive/more.jsonl", &[accepted("c")]);
    assert_eq!(ids(&desk.ask(ERROR).ok()), ["b", "c"]);
    fs::remove_file(desk.path("archive/a.jsonl")).unwrap();
    assert_eq!(ids(&desk.ask(ERROR).ok()), ["c"]);
    assert_ne!(written(), std::time::UNIX_EPOCH);
}

#[test]
fn another_column_option_makes_another_cache() {
    let desk = Desk::with(&[]);
    fs::write(desk.path("t.csv"), format!("id,one,two,status\n1,It says {ERROR},A note on gardening,resolved\n"))
        .unwrap();
    let listed = |column| {
        ids(&desk.predict(ERROR, &["--format", "json", "--text-column", column, "--similar-in", "t.csv"]).ok()).len()
    };
    assert_eq!([listed("one"), listed("two")], [1, 0]);
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let desk = Desk::with(&[accepted("a")]);
    let first = desk.ask(ERROR).ok().stdout;
    let whole = fs::read(desk.cache_file()).unwrap();
    let flipped = [20, whole.len() / 2, whole.len() - 24, whole.len() - 17, whole.len() - 1].map(|place| {
        let mut bytes = whole.clone();
        bytes[place] ^= 0x41;
        bytes
    });
    for damaged in flipped.into_iter().chain([Vec::new(), whole[..whole.len() / 2].to_vec()]) {
        fs::write(desk.cache_file(), damaged).unwrap();
        assert_eq!(desk.ask(ERROR).ok().stdout, first);
        assert!(fs::read(desk.cache_file()).unwrap() == whole);
    }
}

#[test]
fn without_a_cache_folder_it_warns_and_goes_on() {
    let desk = Desk::with(&[accepted("a")]);
    fs::write(desk.path("cache"), "").unwrap();
    assert_eq!(ids(&desk.ask(ERROR).fails(0, &["not cached", "THREADCAUSE_CACHE"])), ["a"]);
}

#[test]
fn a_bad_archive_file_is_named_each_time_and_the_rest_is_searched() {
    let desk = Desk::with(&[accepted("a")]);
    fs::write(desk.path("archive/cut.json"), r#"{"posts": [{"text": "It st"#).unwrap();
    for _ in 0..2 {
        assert_eq!(ids(&desk.ask(ERROR).fails(1, &["cut.json"])), ["a"]);
    }
    let missing = desk.predict(ERROR, &["--format", "json", "--similar-in", "gone", "archive/a.jsonl"]);
    assert_eq!(ids(&missing.fails(1, &["gone"])), ["a"]);
}

#[test]
fn the_archive_may_come_on_standard_input_but_not_with_the_threads() {
    let desk = Desk::with(&[thread("asked", json!({}))]);
    let ran = desk.predict(&accepted("piped").to_string(), &["archive", "--format", "json", "--similar-in", "-"]);
    assert_eq!(ids(&ran.ok()), ["piped"]);
    run(&["predict", "--similar-in", "-"]).fails(2, &["standard input"]);
}

#[test]
fn the_index_command_keeps_links_to_solved_threads_and_no_text() {
    let linked = |id: u32| thread(&format!("t{id}"), json!({"url": format!("https://forum.example/t/quux/{id}")}));
    let desk = Desk::with(&[1, 2, 3, 4].map(linked));
    let entry = |id: &str, note: &str| {
        let labels = json!({"status": "resolved", "cause": "system", "note": note});
        json!({"version": 1, "id": id, "posts": 2, "complete": true, "labels": labels})
    };
    desk.write("labels.jsonl", &[entry("t2", "32-bit build"), entry("t3", "quux plugin does not load: t3")]);
    let scores = |id: &str, share: f32| json!({"id": id, "status": {"resolved": share}, "cause": {"dependency": 0.9}});
    desk.write("scores.jsonl", &[scores("t1", 0.6), scores("t4", 0.9)]);
    let mut index = command(&["index", "archive", "--labels", "labels.jsonl", "scores.jsonl", "--out", "out.index"]);
    finish(index.current_dir(desk.0.path()), b"").fails(0, &["3 solved"]);
    let bytes = String::from_utf8_lossy(&fs::read(desk.path("out.index")).unwrap()).to_lowercase();
    assert!(bytes.contains("https://forum.example/t/2\nsystem\n32-bit build") && bytes.contains("/t/4\ndependency\n"));
    assert!(!bytes.contains("/t/1") && !bytes.contains("quux"));
}
