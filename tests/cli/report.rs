//! `report`: its numbers, its files and its refusals. `tests/browser` opens the page.

use std::path::Path;

use serde_json::{Value, json};

use crate::run::{command, finish, run};

const SHAPES: &str = "My linear layer after the flatten rejects the pooled features.\n```\nRuntimeError: mat1 and mat2 \
                      shapes cannot be multiplied";

fn thread(id: &str, title: &str, posts: &[(&str, &str, &str)]) -> Value {
    let post = |&(author, created_at, text)| json!({"author": author, "created_at": created_at, "text": text});
    let (url, posts) = (format!("https://forum.example/t/{id}"), Vec::from_iter(posts.iter().map(post)));
    json!({"id": id, "site": "forum.example", "url": url, "title": title, "posts": posts})
}

/// Two marked threads, one that is solved without a mark, and two that nobody answered.
fn forum() -> Vec<Value> {
    let mut threads = vec![
        thread(
            "1",
            "Linear layer shapes cannot be multiplied",
            &[
                ("asker1", "2024-01-10T08:00:00Z", &format!("{SHAPES} (8x400 and 256x10)\n```")),
                ("helper1", "2024-01-10T10:00:00Z", "Set in_features to 400."),
            ],
        ),
        thread(
            "2",
            "Checkpoint will not open",
            &[
                ("asker2", "2024-01-20T08:00:00Z", "FileNotFoundError: no such file: '/runs/7/last.pt'"),
                ("helper1", "2024-01-20T09:00:00Z", "Which folder do you start from?"),
                ("helper2", "2024-01-21T14:00:00Z", "Give the whole path."),
            ],
        ),
        thread(
            "3",
            "Memory grows during validation",
            &[
                ("asker3", "2024-03-02", "GPU memory grows with each validation batch. How do I stop it?"),
                ("helper2", "", "Wrap the loop in torch.no_grad()."),
                ("asker3", "", "Thank you, that fixed it! It works now, problem solved."),
            ],
        ),
        thread(
            "4",
            "Shapes cannot be multiplied in linear layer",
            &[("asker4", "2024-04-30T08:00:00Z", &format!("{SHAPES} (32x1568 and 784x2)\n```"))],
        ),
        thread(
            "5",
            "Which tokenizer suits Finnish?",
            &[("asker5", "", "I cannot decide on a vocabulary. Any advice?")],
        ),
    ];
    threads[0]["accepted_post"] = json!(2);
    threads[1]["accepted_post"] = json!(3);
    threads
}

pub fn lines(threads: &[Value]) -> Vec<u8> {
    threads.iter().flat_map(|thread| format!("{thread}\n").into_bytes()).collect()
}

pub fn figures(threads: &[Value], more: &[&str]) -> Value {
    finish(command(&["report", "-", "--format", "json"]).args(more), &lines(threads)).ok().json()
}

pub fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn counts_agree_with_predict() {
    let report = run(&["report", "eval/starter", "--format", "json"]).ok().json();
    let predictions = run(&["predict", "eval/starter", "--format", "jsonl"]).ok().json_lines();
    assert_eq!(report["threads"], predictions.len());
    for (task, groups) in [("cause", "causes"), ("status", "statuses")] {
        for group in report[groups].as_array().unwrap() {
            let members = Vec::from_iter(predictions.iter().filter(|p| p[task]["label"] == group["label"]));
            assert_eq!(group["threads"], members.len());
            assert_eq!(group["unsure"], members.iter().filter(|p| p[task]["confident"] == false).count());
            assert_eq!(group["resolution"]["resolved"], members.iter().filter(|p| p["resolved"] == true).count());
        }
        let sizes = Vec::from_iter(each(&report[groups], "threads").iter().map(|size| size.as_u64().unwrap()));
        assert!(sizes.is_sorted_by(|a, b| a >= b));
        assert_eq!(sizes.iter().sum::<u64>(), predictions.len() as u64);
    }
    assert_eq!([&report["timeline"], &report["time_to_fix"]], [&Value::Null; 2]);
}

#[test]
fn dates_errors_and_follow_ups() {
    let report = figures(&forum(), &[]);
    assert_eq!([&report["resolution"]["resolved"], &report["resolution"]["marked"]], [3, 2]);

    let timeline = &report["timeline"];
    assert_eq!([&timeline["unit"], &timeline["periods"][0]["start"]], ["week", "2024-01-08"]);
    assert_eq!(each(&timeline["periods"], "threads"), [1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1]);
    assert_eq!(report["time_to_fix"]["threads"], 2);
    assert_eq!(report["time_to_fix"]["median_hours"], 16.0);

    // The missing file is one thread's error alone.
    assert_eq!(report["threads_with_errors"], 3);
    assert_eq!(
        each(&report["errors"], "message"),
        ["RuntimeError: mat1 and mat2 shapes cannot be multiplied (<n> and <n>)"]
    );
    assert_eq!(report["errors"][0]["causes"], json!({"shape_mismatch": 2}));

    assert_eq!(each(&report["solved_unmarked"], "id"), ["3"]);
    assert_eq!(report["unanswered"], 2);
    assert_eq!(each(&report["look_alikes"], "id"), ["4"]);
    let solved = &report["look_alikes"][0]["solved"];
    assert_eq!((&solved["id"], &solved["fix_post"]), (&json!("1"), &json!(2)));
    assert_eq!(solved["cause"], "shape_mismatch");
}

#[test]
fn a_thread_read_twice_counts_once_at_its_fullest() {
    let mut early = forum().remove(0);
    early["posts"].as_array_mut().unwrap().truncate(1);
    early["accepted_post"] = Value::Null;
    let mut report = figures(&[vec![early], forum(), forum()].concat(), &[]);
    assert!(report["notes"][0].as_str().unwrap().contains("left out: 6"));
    report["notes"] = json!([]);
    assert_eq!(report, figures(&forum(), &[]));
}

#[test]
fn a_model_with_other_labels_and_no_status() {
    let folder = tempfile::tempdir().unwrap();
    let [data, model] = ["tickets.csv", "model"].map(|name| folder.path().join(name));
    let rows = (0..20).map(|n| format!("invoice {n} is wrong,billing\nlogin {n} is refused,access\n"));
    std::fs::write(&data, format!("text,label\n{}", rows.collect::<String>())).unwrap();
    run(&["train", "--data", text(&data), "--init", "scratch", "--epochs", "1", "--out", text(&model)]).ok();

    let report = run(&["report", text(&data), "--model", text(&model), "--format", "json"]).ok().json();
    assert_eq!(report["threads"], 40);
    assert!(each(&report["causes"], "label").iter().all(|label| label == "billing" || label == "access"));
    for missing in ["/statuses", "/resolution", "/solved_unmarked", "/causes/0/resolution", "/causes/0/summary"] {
        assert_eq!(report.pointer(missing), Some(&Value::Null), "{missing}");
    }

    let marked = figures(&forum(), &["--model", text(&model)]);
    assert_eq!(marked["resolution"]["resolved"], 2);
    assert!(marked["notes"][0].as_str().unwrap().contains("only the site's accepted answers"));
    assert_eq!(each(&marked["look_alikes"], "id"), ["4"]);
}

#[test]
fn the_page_holds_the_same_figures_and_a_bad_input_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let [dump, page, numbers] = ["forum.jsonl", "new/report.html", "report.json"].map(|name| folder.path().join(name));
    std::fs::write(&dump, lines(&forum())).unwrap();
    let missing = folder.path().join("missing.json");
    let ran = run(&["report", text(&missing), text(&dump), "--out", text(&page), "--format", "json"]);
    let mut printed = ran.fails(1, &["missing.json", "5 threads"]).json();

    let page = std::fs::read_to_string(page).unwrap();
    let embedded = page.split_once("id=\"figures\">").unwrap().1.split_once("</script>").unwrap().0;
    assert_eq!(serde_json::from_str::<Value>(embedded).unwrap(), printed);
    assert!(!page.contains(text(folder.path())), "the page names a folder of its maker");

    let errors = printed["reading"]["errors"].take();
    assert!(errors["count"] == 1 && errors["messages"][0].as_str().unwrap().starts_with("missing.json: "), "{errors}");
    printed["reading"]["errors"] = json!({"count": 0, "messages": []});

    assert_eq!(run(&["report", text(&dump), "--out", text(&numbers)]).ok().stdout, "");
    assert_eq!(serde_json::from_slice::<Value>(&std::fs::read(numbers).unwrap()).unwrap(), printed);
}

#[test]
fn refusals_leave_files_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    let dump = folder.path().join("forum.jsonl");
    std::fs::write(&dump, lines(&forum())).unwrap();
    let name = text(&dump);
    run(&["report", name]).fails(2, &["--out", "--format json"]);
    run(&["report", name, "--out", name]).fails(2, &["one of the inputs"]);
    run(&["report", text(folder.path()), "--out", name]).fails(2, &["one of the inputs"]);
    run(&["report", name, "--out", text(folder.path())]).fails(2, &["no file"]);
    run(&["report", name, "--out", text(&dump.join("report.html"))]).fails(1, &["report.html"]);
    run(&["report", "missing.json", "--out", text(&folder.path().join("report.html"))])
        .fails(1, &["no report was made"]);
    assert_eq!(std::fs::read(&dump).unwrap(), lines(&forum()));
}
