//! `train --task`: the user's own labels beside the cause, the status and the fix.

use serde_json::{Value, json};

use crate::run::{Ran, run};
use crate::tiny::{Bench, threads};

const MULTI: &str = "tests/fixtures/labels/multi.csv";
pub const DEFINITIONS: &str = "tests/fixtures/labels/label-definitions.csv";

fn add(bench: &Bench, task: &str, out: &str, more: &[&str]) -> Ran {
    run(&[&["train", "--task", task, "--out", &bench.path(out)], more].concat())
}

fn predict(bench: &Bench, model: &str, input: &[&str]) -> Vec<Value> {
    run(&[&["predict", "--format", "jsonl", "--model", &bench.path(model)], input].concat()).ok().json_lines()
}

fn eval(bench: &Bench, model: &str, input: &str) -> Value {
    run(&["eval", input, "--format", "json", "--model", &bench.path(model)]).ok().json()
}

fn names(list: &Value) -> Vec<&str> {
    let mut names: Vec<&str> = match list {
        Value::Object(object) => object.keys().map(String::as_str).collect(),
        _ => list.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect(),
    };
    names.sort_unstable();
    names
}

/// A tiny model in `base`, to add tasks to.
fn tiny() -> Bench {
    let bench = Bench::new(&threads(60, 1), "epochs = 1");
    bench.train("base", &[]).ok();
    bench
}

/// Each has one or two tags, which a word of its question shows. Its reply names the others.
fn issues(count: usize, seed: u64) -> Vec<Value> {
    let mut issues = threads(count, seed);
    for (index, issue) in issues.iter_mut().enumerate() {
        let (tags, clues, others) = [
            (&["net"][..], "router", "platter"),
            (&["disk"], "platter", "router"),
            (&["net", "disk"], "router platter", ""),
        ][index / 3 % 3];
        issue["title"] = json!(format!("{clues} {}", issue["title"].as_str().unwrap()));
        issue["posts"][1]["text"] = json!(others);
        issue["tags"] = json!(tags);
    }
    issues
}

#[test]
fn a_task_leaves_every_other_answer_of_the_built_in_model_as_it_was() {
    let bench = Bench::new(&[], "");
    add(&bench, "area", "model", &["--data", MULTI]).ok();
    let input = ["examples/thread.json", "examples/crash.log", "eval/starter/autograd.jsonl"];
    let before = run(&[&["predict", "--format", "jsonl"][..], &input].concat()).ok().json_lines();
    let mut after = predict(&bench, "model", &input);
    for prediction in &mut after {
        assert_eq!(names(&prediction["tasks"]["area"]["scores"]), ["billing", "crash", "cuda", "login"]);
        prediction["tasks"] = json!({});
    }
    assert_eq!(after, before);
    assert!(before.iter().any(|prediction| prediction["similar"] != json!([])));

    let text = ["--text", "my password is locked and the signin token does not work"];
    let verdict = predict(&bench, "model", &text).remove(0)["tasks"]["area"].take();
    assert_eq!((names(&verdict["labels"]), &verdict["confident"]), (vec!["cuda", "login"], &json!(true)));
    let shown = run(&["predict", "--model", &bench.path("model"), text[0], text[1]]).ok().stdout;
    assert!(shown.contains("  area      login (") && shown.contains("%), cuda ("), "{shown}");
    run(&["train", "--data", MULTI, "--out", &bench.path("other")]).fails(1, &["several labels", "--task"]);
}

#[test]
fn definitions_alone_make_a_task_that_is_never_confident() {
    let bench = Bench::new(&[], "");
    add(&bench, "area", "model", &["--label-set", DEFINITIONS]).ok();
    for (text, label) in [("The link in the README is dead", "documentation"), ("clinfo lists no device", "opencl")] {
        let verdict = predict(&bench, "model", &["--text", text]).remove(0)["tasks"]["area"].take();
        assert_eq!((&verdict["labels"], &verdict["confident"]), (&json!([label]), &json!(false)));
        let shown = run(&["predict", "--model", &bench.path("model"), "--text", text]).ok().stdout;
        assert!(shown.contains(&format!("  area      Unsure. Best guess: {label} (")), "{shown}");
    }
}

#[test]
fn tags_are_learnt_from_the_question_and_each_is_scored() {
    let bench = tiny();
    let (data, fresh) =
        (bench.write_threads("a.jsonl", &issues(90, 2)), bench.write_threads("b.jsonl", &issues(27, 3)));
    let held = ["--hold-out", "site=small.example"];
    let trained =
        add(&bench, "area", "model", &["--data", &data, "--init", &bench.path("base"), held[0], held[1]]).ok();
    assert!(trained.stderr.contains("read from the tags") && trained.stderr.contains("on 18 threads"), "{trained:?}");

    let figures = eval(&bench, "model", &fresh);
    let task = &figures["tasks"]["area"];
    assert_eq!(json!(["f1", "support"].map(|field| &task["classes"]["net"][field])), json!([1.0, 18]));
    assert_eq!(json!([&task["accuracy"], &task["confident"]["accuracy"], &task["trained_on"]]), json!([1.0, 1.0, 0]));
    assert_eq!(figures["cause"], eval(&bench, "base", &fresh)["cause"]);

    let page = bench.path("eval.html");
    let shown = run(&["eval", &data, "--model", &bench.path("model"), "--html", &page]).ok();
    assert!(
        shown.stdout.contains("Task area, on 90 threads") && shown.stderr.contains("from 72 of its 90"),
        "{shown:?}"
    );
    assert!(std::fs::read_to_string(page).unwrap().contains("<h2>Task area "));
}

#[test]
fn labels_that_cannot_be_told_are_not_confident() {
    let bench = tiny();
    let mut random = fastrand::Rng::with_seed(0);
    let mut coin = |count, seed| {
        let mut threads = threads(count, seed);
        threads.iter_mut().for_each(|thread| thread["side"] = json!(if random.bool() { "heads" } else { "tails" }));
        bench.write_threads(&format!("{seed}.jsonl"), &threads)
    };
    add(&bench, "side", "model", &["--data", &coin(150, 4), "--init", &bench.path("base")]).ok();
    assert_eq!(eval(&bench, "model", &coin(60, 5))["tasks"]["side"]["confident"]["share"], 0.0);
}

#[test]
fn tasks_add_up_and_outlast_a_training_of_the_network() {
    let bench = tiny();
    let (data, fresh) =
        (bench.write_threads("a.jsonl", &issues(60, 2)), bench.write_threads("b.jsonl", &issues(27, 3)));
    let model = bench.path("model");
    add(&bench, "area", "model", &["--data", &data, "--init", &bench.path("base")]).ok();
    add(&bench, "desk", "model", &["--data", MULTI, "--init", &model]).fails(1, &["already holds a model"]);
    add(&bench, "desk", "model", &["--data", MULTI, "--init", &model, "--overwrite"]).ok();
    assert_eq!(names(&eval(&bench, "model", MULTI)["tasks"]), ["desk"]);

    let recipe = bench.write("further.toml", "epochs = 3\nrehearsal = 0\nlearning_rate = 1e-4");
    let further = ["--data", &data, "--init", &model, "--recipe", &recipe, "--out", &bench.path("further")];
    let said = run(&[&["train"][..], &further].concat()).ok().stderr;
    assert!(said.contains("\"area\" was carried over") && said.contains("\"desk\" was carried over"), "{said}");
    let scores =
        |model| Vec::from_iter(predict(&bench, model, &[&fresh]).into_iter().map(|mut one| one["tasks"].take()));
    for (before, after) in scores("model").iter().zip(scores("further")) {
        assert_eq!(names(&before["area"]["labels"]), names(&after["area"]["labels"]));
        let [before, after] = [before, &after].map(|tasks| tasks["desk"]["scores"]["crash"].as_f64().unwrap());
        assert!((before - after).abs() < 0.05, "{before} {after}");
    }
}

#[test]
fn one_column_serves_all_rows_and_a_label_set_chooses_among_its_labels() {
    let bench = tiny();
    let rows = "text,label,area,tags\nfan,a,Net,x\ncable,b,\"net, disk\",y\nfilter,a,,x\nbox,b,net,y\njob,a,other,z\n";
    let (table, base) = (bench.write("table.csv", rows), bench.path("base"));
    let learnt = |task, more: &[&str]| {
        let said =
            add(&bench, task, "model", &[&["--data", &table, "--init", &base, "--overwrite"], more].concat()).ok();
        said.stderr.lines().find_map(|line| Some(line.strip_prefix("Labels: ")?.to_owned())).unwrap()
    };
    assert_eq!(learnt("area", &[]), "net 3, disk 1, other 1.");
    assert_eq!(learnt("area", &["--label-column", "area"]), "net 3, disk 1, other 1.");
    assert_eq!(names(&eval(&bench, "model", &table)["tasks"]["area"]["classes"]), ["disk", "net", "other"]);
    assert_eq!(learnt("area", &["--label-column", "label"]), "a 3, b 2.");
    assert_eq!(learnt("kind", &[]), "a 3, b 2.");
    assert_eq!(learnt("tags", &[]), "x 2, y 2, z 1.");
    let set = bench.write("set.txt", "NET: Routers\nDisk: Platters\nPower: Cables");
    assert_eq!(learnt("area", &["--label-set", &set]), "NET 3, Disk 1, Power 0.");
}

#[test]
fn a_wrong_call_names_its_remedy_and_leaves_nothing() {
    let bench = Bench::new(&[], "");
    let (plain, one) = (bench.write("plain.csv", "text\nfan\ncable\n"), bench.write("one.csv", "text,label\nfan,a\n"));
    add(&bench, "Cause", "model", &["--data", MULTI]).fails(2, &["choose another"]);
    add(&bench, "area", "model", &["--data", MULTI, "--resume"]).fails(2, &["leave out --resume"]);
    add(&bench, "area", "model", &[]).fails(1, &["--label-set"]);
    add(&bench, "area", "model", &["--data", MULTI, "--init", "scratch"]).fails(1, &["adds to a trained model"]);
    add(&bench, "area", "model", &["--data", &plain]).fails(1, &["no thread has a label", "--label-column"]);
    add(&bench, "area", "model", &["--data", &one]).fails(1, &["two different labels"]);
    add(&bench, "area", "model", &["--label-set", &plain])
        .fails(1, &["plain.csv: not a label set", "name and definition"]);
    run(&["train", "--label-set", DEFINITIONS, "--out", &bench.path("model")]).fails(2, &["--task"]);
    assert!(!bench.has("model"));
}

#[test]
fn a_trackers_export_is_learnt_as_it_is() {
    let (bench, issues) = (Bench::new(&[], ""), "tests/fixtures/labels/gh-issues.json");
    run(&["train", "--data", issues, "--out", &bench.path("model")]).fails(1, &["--task"]);
    add(&bench, "area", "model", &["--data", issues]).ok();
    let predictions = predict(&bench, "model", &[issues]);
    let labels = Vec::from_iter(predictions.iter().map(|prediction| names(&prediction["tasks"]["area"]["labels"])));
    assert_eq!(labels, [["bug", "rdna3"], ["bug", "duplicate"]]);
}
