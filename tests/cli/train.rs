//! Training: what it learns, what it checks first, and what it refuses.

use serde_json::{Value, json};

use crate::run::{finish, run};
use crate::tiny::{Bench, threads};

fn metrics(bench: &Bench) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&bench.read("out/metrics.jsonl")).into_iter().map(Result::unwrap).collect()
}

#[test]
fn the_network_alone_learns_a_tiny_set_at_every_cpu_level() {
    for level in ["best", "vnni", "avx2", "baseline", "portable"] {
        let bench = Bench::new(&threads(150, 1), "ngrams = 0\nepochs = 8\nlearning_rate = 1e-3");
        finish(bench.train_command("out", &[]).env("THREADCAUSE_CPU", level), b"").ok();
        let figures = bench.eval("out");
        for task in ["cause", "status", "fix"] {
            assert!(
                figures[task]["accuracy"].as_f64().unwrap() > 0.9,
                "{task} at {level}: {}",
                figures[task]["accuracy"]
            );
        }
        let metrics = metrics(&bench);
        assert_eq!(metrics.len(), 9);
        assert!(metrics[7]["loss"].as_f64().unwrap() < 0.5 * metrics[0]["loss"].as_f64().unwrap());
        assert!(!bench.has("out/checkpoint"));
    }
}

#[test]
fn the_lexical_model_alone_learns_a_tiny_set() {
    let bench = Bench::new(&threads(90, 1), "epochs = 0\ncompact = true");
    bench.train("out", &[]).ok();
    let figures = bench.eval("out");
    assert!(
        ["cause", "status", "fix"].iter().all(|task| figures[task]["accuracy"].as_f64().unwrap() > 0.9),
        "{figures}"
    );
}

#[test]
fn revisit_draws_a_share_of_the_seen_threads_and_takes_every_new_one() {
    let (bench, dev) = (Bench::new(&threads(80, 1), "epochs = 1"), threads(12, 3));
    let dev = bench.write_threads("dev.jsonl", &dev);
    bench.train("first", &["--dev", &dev]).ok();
    bench.write_threads("data.jsonl", &[threads(80, 1), threads(10, 2)].concat());
    bench.write("recipe.toml", "epochs = 1\nbatch = 1\nrevisit = 0.25\nrehearsal = 0");
    bench.train("out", &["--dev", &dev, "--init", &bench.path("first")]).ok();
    assert_eq!(metrics(&bench)[0]["step"], 20 + 10);
}

#[test]
fn averaging_changes_the_weights_that_are_kept_and_not_the_run() {
    let run = |settings: &str| {
        let bench = Bench::new(&threads(150, 1), &format!("ngrams = 0\nepochs = 8\nlearning_rate = 1e-3\n{settings}"));
        bench.train("out", &[]).ok();
        assert!(bench.eval("out")["cause"]["accuracy"].as_f64().unwrap() > 0.9, "{settings}");
        (metrics(&bench)[7]["loss"].as_f64().unwrap(), bench.read("out/model.safetensors"))
    };
    let (plain, averaged) = (run(""), run("average_epochs = 2"));
    assert!(plain.0 == averaged.0 && plain.1 != averaged.1);
}

#[test]
fn lines_are_dropped_from_long_posts_alone() {
    let last_loss = |padding: &str| {
        let mut data = threads(150, 1);
        for question in data.iter_mut().map(|thread| &mut thread["posts"][0]["text"]) {
            *question = json!(format!("{}{padding}", question.as_str().unwrap()));
        }
        let bench = Bench::new(&data, "epochs = 8\nlearning_rate = 1e-3\naugment.drop_line = 1.0");
        bench.train("out", &[]).ok();
        metrics(&bench)[7]["loss"].as_f64().unwrap()
    };
    // With its question gone, a thread's cause is a guess among three, which costs ln 3.
    assert!(last_loss("\none\ntwo\nthree") > last_loss("\none\ntwo") + 0.5);
}

#[test]
fn one_seed_gives_one_model() {
    let bench = Bench::new(&threads(40, 1), "epochs = 2");
    let weights = |out: &str, seed| {
        bench.train(out, &["--seed", seed]).ok();
        bench.read(&format!("{out}/model.safetensors"))
    };
    let first = weights("a", "5");
    assert!(first == weights("b", "5"));
    assert!(first != weights("c", "6"));
}

#[test]
fn a_model_is_never_overwritten_unasked() {
    let bench = Bench::new(&threads(20, 1), "epochs = 1");
    bench.train("out", &[]).ok();
    let before = bench.read("out/model.safetensors");
    bench.train("out", &["--seed", "1"]).fails(1, &["already holds a model", "--overwrite"]);
    bench.train("out", &["--seed", "1", "--resume"]).fails(1, &["already holds a model"]);
    assert!(before == bench.read("out/model.safetensors"));
    bench.train("out", &["--seed", "1", "--overwrite"]).ok();
    assert!(before != bench.read("out/model.safetensors"));
}

#[test]
fn the_data_is_checked_first() {
    let mut data = threads(30, 1);
    data.push(data[0].clone());
    data[30]["labels"]["cause"] = json!("dust");
    data[1]["labels"]["fix"] = json!(17);
    data[2]["labels"] = Value::Null;
    let bench = Bench::new(&data, "epochs = 1");
    let dev = bench.write_threads("dev.jsonl", &data[3..6]);
    let said = [
        "Duplicates left out: 1, 1 of them with other labels",
        "3 training threads are also in the held-out data",
        "Skipped 1 threads without labels",
        "name a fix post that they do not have",
        "26 to train on, 3 for dev",
        "heat 8",
    ];
    bench.train("out", &["--dev", &dev]).fails(0, &said);
    run(&["eval", &bench.path("data.jsonl"), "--model", &bench.path("out")])
        .fails(0, &["of these 29 threads, the model was trained on 26, and", "include 3"]);
}

#[test]
fn a_held_out_site_is_scored_and_not_trained_on() {
    let data = threads(60, 1);
    let bench = Bench::new(&data, "epochs = 1");
    bench.train("out", &["--hold-out", "site=small.example"]).fails(0, &["12 held out", "Held out: cause macro-F1"]);
    assert_eq!(metrics(&bench)[1]["held_out"]["threads"], 12);
    let site = bench.write_threads("site.jsonl", &data.into_iter().step_by(5).collect::<Vec<_>>());
    assert_eq!(run(&["eval", &site, "--model", &bench.path("out"), "--format", "json"]).ok().json()["trained_on"], 0);
    bench.train("other", &["--hold-out", "site=nowhere"]).fails(1, &["nowhere", "big.example 48"]);
    bench.train("other", &["--hold-out", "small.example"]).fails(2, &["site=NAME"]);
}

#[test]
fn a_later_period_a_tag_or_any_column_can_be_held_out() {
    let mut data = threads(60, 1);
    for (index, thread) in data.iter_mut().enumerate() {
        thread["created_at"] = json!(["2023-12-31T23:00:00Z", "2024-01-01", "2024-06-30", ""][index % 4]);
        thread["tags"] = json!(if index < 7 { ["bug", "ROCm 6"] } else { ["bug", "docs"] });
        thread["Product area"] = json!(if index < 50 { "Drivers, old" } else { "Tools" });
    }
    let bench = Bench::new(&data, "epochs = 0");
    let train = |rules: &[&str]| {
        let flags = rules.iter().flat_map(|rule| ["--hold-out", rule]).chain(["--overwrite"]);
        bench.train("out", &Vec::from_iter(flags))
    };
    train(&["after=2023"]).fails(0, &[", 30 held out", "15 threads have no date"]);
    train(&["after=2024-01"]).fails(0, &[", 15 held out"]);
    train(&["after=2024-01-01"]).fails(0, &[", 15 held out"]);
    train(&["tag=rocm 6"]).fails(0, &[", 7 held out"]);
    train(&["product_area=Drivers, old"]).fails(0, &[", 50 held out"]);
    train(&["tag=rocm 6", "Product area=tools"]).fails(0, &[", 17 held out"]);
    train(&["tag=bug"]).fails(1, &["leaves no thread"]);
    train(&["after=2024"]).fails(1, &["the last is of 2024-06-30"]);
    train(&["tag=cuda"]).fails(1, &["bug 60", "docs 53"]);
    train(&["team=a"]).fails(1, &["Product area 60"]);
    train(&["after=01/02/2024"]).fails(2, &["2024-06-30"]);
}

#[test]
fn training_on_with_a_few_corrections_keeps_every_label_and_task() {
    let bench = Bench::new(&[], "");
    let mut corrected = threads(4, 1);
    corrected.iter_mut().for_each(|thread| thread["labels"] = json!({"cause": "system"}));
    let data = bench.write_threads("corrected.jsonl", &corrected);
    run(&["train", "--data", &data, "--out", &bench.path("out"), "--epochs", "2"]).ok();
    let figures = |model: &[&str]| run(&[&["eval", "eval/starter", "--format", "json"], model].concat()).ok().json();
    let (before, after) = (figures(&[]), figures(&["--model", &bench.path("out")]));
    for task in ["cause", "status", "fix"] {
        assert!(
            after[task]["accuracy"].as_f64().unwrap() > before[task]["accuracy"].as_f64().unwrap() - 0.08,
            "{task}"
        );
    }
    assert_eq!(
        run(&["labels", "--model", &bench.path("out")]).ok().stdout.lines().count(),
        run(&["labels"]).stdout.lines().count()
    );
}

#[test]
fn with_no_data_it_trains_on_the_starter_corpus_from_any_folder() {
    let bench = Bench::new(&[], "epochs = 1");
    let mut train = crate::run::command(&["train", "--recipe", "recipe.toml"]);
    finish(train.current_dir(bench.path("")), b"").fails(0, &["index_out_of_range"]);
    let figures =
        run(&["eval", "eval/starter", "--model", &bench.path("threadcause-model"), "--format", "json"]).ok().json();
    assert_eq!((&figures["threads"], &figures["trained_on"]), (&json!(95), &json!(0)));
    assert!(figures["cause"]["accuracy"].as_f64().unwrap() > 0.5);
}

#[test]
fn label_files_are_joined_by_id() {
    let mut data = threads(20, 1);
    let entry = |thread: &mut Value| json!({"version": 1, "id": thread["id"], "site": thread["site"], "complete": true, "posts": 4, "labels": thread["labels"].take()});
    let entries: Vec<Value> = data.iter_mut().map(entry).collect();
    let bench = Bench::new(&data, "epochs = 1");
    bench.train("out", &[]).fails(1, &["no labelled thread"]);
    bench
        .train("out", &["--labels", &bench.write_threads("labels.jsonl", &entries)])
        .fails(0, &["Causes: ", "Statuses: "]);
}

#[test]
fn a_partial_thread_gets_its_status_only_if_its_text_is_as_long_as_what_was_labelled() {
    for (grown, has_status) in [(0, true), (1, false)] {
        let mut data = threads(20, 1);
        let entry = |thread: &mut Value| {
            thread["complete"] = json!(false);
            let texts = thread["posts"].as_array().unwrap().iter().map(|post| post["text"].as_str().unwrap());
            let bytes = texts.map(str::len).sum::<usize>() - grown;
            json!({"version": 1, "id": thread["id"], "site": thread["site"], "posts": 4, "bytes": bytes, "labels": thread["labels"].take()})
        };
        let entries: Vec<Value> = data.iter_mut().map(entry).collect();
        let bench = Bench::new(&data, "epochs = 0");
        let ran = bench.train("out", &["--labels", &bench.write_threads("labels.jsonl", &entries)]).ok();
        assert_eq!(ran.stderr.contains("Statuses: "), has_status, "{}", ran.stderr);
    }
}

#[test]
fn acts_from_a_label_file_are_learnt_beside_a_threads_own_labels() {
    let data = threads(20, 1);
    let entry = |thread: &Value| json!({"version": 1, "id": thread["id"], "site": thread["site"], "complete": true, "posts": 4, "labels": {"acts": "-FNC"}});
    let bench = Bench::new(&data, "epochs = 1");
    let acts = bench.write_threads("acts.jsonl", &Vec::from_iter(data.iter().map(entry)));
    bench.train("with", &["--labels", &acts]).fails(0, &["Causes: ", "Statuses: "]);
    bench.train("without", &[]).ok();
    let (with, without) = (bench.read("with/model.safetensors"), bench.read("without/model.safetensors"));
    assert!(with != without && with.len() == without.len());
}

#[test]
fn a_copy_with_only_a_cause_keeps_the_status_and_fix_of_the_earlier_one() {
    let mut data = threads(12, 1);
    data.extend(threads(12, 1).into_iter().map(|mut thread| {
        thread["labels"] = json!({"cause": thread["labels"]["cause"]});
        thread
    }));
    Bench::new(&data, "epochs = 0").train("out", &[]).fails(0, &["Duplicates left out: 12, 0 of", "Statuses: "]);
}

#[test]
fn a_users_own_statuses_get_the_full_rate_and_no_bottom_line() {
    let mut data = threads(12, 1);
    let bench = Bench::new(&data, "epochs = 0");
    bench.train("first", &[]).ok();
    for (thread, status) in data.iter_mut().zip(["shipped", "parked"].iter().cycle()) {
        thread["labels"]["status"] = json!(status);
    }
    let path = bench.write_threads("data.jsonl", &data);
    bench.train("out", &["--init", &bench.path("first")]).ok();
    assert_eq!(
        serde_json::from_slice::<Value>(&bench.read("out/config.json")).unwrap()["recipe"]["learning_rate"],
        1e-4
    );
    assert!(!run(&["predict", &path, "--model", &bench.path("out")]).ok().stdout.contains("RESOLVED"));
}

#[test]
fn bad_settings_are_named() {
    for (setting, words) in [
        ("epochz = 3", &["recipe.toml", "line 4", "epochz"][..]),
        ("clip = 2", &["recipe.toml", "line 4: clip can no longer be set; take it out"]),
        ("[augment]\ndrop_title = 0", &["line 5: augment.drop_title can no longer be set"]),
        ("augment.drop = 0", &["augment.drop is no setting; there are: drop_authors, drop_line, drop_token\n"]),
        ("batch = 0", &["recipe.toml", "batch is 0"]),
        ("dropout = nan", &["recipe.toml", "dropout"]),
        ("budget = { question = 100000 }", &["positions"]),
    ] {
        Bench::new(&threads(9, 1), setting).train("out", &[]).fails(1, words);
    }
    let bench = Bench::new(&threads(9, 1), "");
    bench.train("out", &["--init", "./absent/folder"]).fails(1, &["./absent/folder", "no such folder"]);
    bench.train("recipe.toml", &[]).fails(1, &["is a file"]);
}
