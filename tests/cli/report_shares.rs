//! `report`: the intervals of its shares, their split by GPU, and `--calibrate-with`.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::report::{each, figures, lines, text};
use crate::run::{Ran, command, finish, run};

/// The starter threads, labelled by someone who puts the first seven causes down to `system`. So the model, which
/// finds that cause in one thread of twenty, is far off.
fn forum() -> Vec<Value> {
    let mut threads = run(&["convert", "eval/starter"]).ok().json_lines();
    threads[..35].iter_mut().for_each(|thread| thread["labels"]["cause"] = json!("system"));
    threads
}

fn calibrated(dump: &[Value], sample: &[Value], more: &[&str]) -> Ran {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("sample.jsonl");
    std::fs::write(&file, lines(sample)).unwrap();
    finish(command(&["report", "-", "--format", "json", "--calibrate-with", text(&file)]).args(more), &lines(dump))
}

fn group<'a>(groups: &'a Value, label: &str) -> &'a Value {
    groups.as_array().unwrap().iter().find(|group| group["label"] == label).unwrap()
}

fn holds(interval: &Value, share: f64) -> bool {
    (interval[0].as_f64().unwrap()..=interval[1].as_f64().unwrap()).contains(&share)
}

#[track_caller]
fn assert_share(share: &Value, part: usize, whole: usize) {
    assert!((share.as_f64().unwrap() - part as f64 / whole as f64).abs() < 1e-6, "{share} is not {part} in {whole}");
}

fn every_other(threads: &[Value], first: usize) -> Vec<Value> {
    threads.iter().skip(first).step_by(2).cloned().collect()
}

#[test]
fn a_sample_corrects_what_the_model_gets_wrong() {
    let (threads, truth) = (forum(), 40.0 / 95.0);
    let plain = figures(&threads, &[]);
    let before = group(&plain["causes"], "system");
    assert!(!holds(&before["share_interval"], truth), "{before}");
    assert_eq!([&plain["calibration"], &before["share_uncorrected"]], [&Value::Null; 2]);

    let report = calibrated(&threads, &every_other(&threads, 0), &[]).ok().json();
    let after = &report["causes"][0];
    assert!(after["label"] == "system" && holds(&after["share_interval"], truth), "{after}");
    assert_eq!([&after["threads"], &after["share_uncorrected"]], [&before["threads"], &before["share"]]);
    assert_eq!([&report["calibration"]["threads"], &report["calibration"]["in_dump"]], [48, 48]);

    let apart = calibrated(&every_other(&threads, 1), &every_other(&threads, 0), &[]).ok().json();
    assert_eq!([&apart["threads"], &apart["calibration"]["in_dump"]], [47, 0]);
    assert!(holds(&group(&apart["causes"], "system")["share_interval"], truth));
}

#[test]
fn with_every_thread_labelled_the_shares_are_the_labels_own() {
    let mut threads = forum();
    threads[40]["labels"]["cause"] = json!("cosmic_rays");
    let report = calibrated(&threads, &threads, &[]).ok().json();
    let is_resolved = |thread: &&&Value| thread["labels"]["status"] == "resolved";
    for (task, groups) in [("cause", "causes"), ("status", "statuses")] {
        for group in report[groups].as_array().unwrap() {
            let members = Vec::from_iter(threads.iter().filter(|thread| thread["labels"][task] == group["label"]));
            assert_share(&group["share"], members.len(), 95);
            if members.is_empty() {
                assert_eq!(group["resolution"]["rate_interval"], json!([0.0, 1.0]));
            } else {
                assert_share(&group["resolution"]["rate"], members.iter().filter(is_resolved).count(), members.len());
            }
        }
    }
    assert_eq!(group(&report["causes"], "cosmic_rays")["threads"], 0);
}

#[test]
fn the_least_sure_threads_are_no_sample_but_do_no_harm_beside_one() {
    let threads = forum();
    let predictions = run(&["predict", "eval/starter", "--format", "jsonl"]).ok().json_lines();
    let mut ranked =
        Vec::from_iter(predictions.iter().map(|p| p["cause"]["confidence"].as_f64().unwrap()).zip(&threads));
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ranked = Vec::from_iter(ranked.into_iter().map(|(_, thread)| thread.clone()));
    let (reviewed, rest) = ranked.split_at(35);

    let report = calibrated(&threads, reviewed, &[]).fails(1, &["least sure", "at random"]).json();
    assert!(report["notes"][0].as_str().unwrap().contains("corrects no share"));
    assert_eq!(report["causes"], figures(&threads, &[])["causes"]);

    let both = [reviewed, &Vec::from_iter(rest.iter().skip(3).step_by(5).cloned())].concat();
    let report = calibrated(&threads, &both, &[]).ok().json();
    assert!(holds(&group(&report["causes"], "system")["share_interval"], 40.0 / 95.0));
}

#[test]
fn a_sample_of_one_cause_or_of_other_labels_corrects_nothing() {
    let threads = forum();
    let question = |n| json!({"posts": [{"text": format!("ModuleNotFoundError: No module named 'pkg{n}'")}], "labels": {"cause": "dependency"}});
    calibrated(&threads, &Vec::from_iter((0..40).map(question)), &[]).fails(1, &["no random sample"]);

    let mut tracker = threads.clone();
    tracker.iter_mut().for_each(|thread| thread["labels"] = json!({"cause": "feature_request"}));
    calibrated(&threads, &tracker, &[]).fails(1, &["at least 10 threads", "--model"]);
    calibrated(&threads, &threads[..3], &[]).fails(1, &["at least 10 threads"]);
    calibrated(&threads, &[json!({"posts": [{"text": "No label."}]})], &[])
        .fails(1, &["sample.jsonl", "no labelled thread"]);
    run(&["report", "-", "--format", "json", "--calibrate-with", "-"]).fails(2, &["only once"]);
}

#[test]
fn threads_that_the_model_learnt_do_not_vouch_for_it() {
    let ticket = |n: usize| {
        let (what, cause) = [("invoice", "billing"), ("login", "access")][n % 2];
        json!({"id": format!("t{n}"), "posts": [{"text": format!("{what} {n} is wrong")}], "labels": {"cause": cause}})
    };
    let tickets = Vec::from_iter((0..300).map(ticket));
    let folder = TempDir::new().unwrap();
    let [data, dev, model] = ["learn.jsonl", "dev.jsonl", "model"].map(|name| folder.path().join(name));
    std::fs::write(&data, lines(&tickets[..40])).unwrap();
    std::fs::write(&dev, lines(&Vec::from_iter((300..310).map(ticket)))).unwrap();
    let (data, dev, model) = (text(&data), text(&dev), text(&model));
    run(&["train", "--data", data, "--dev", dev, "--init", "scratch", "--epochs", "1", "--out", model]).ok();

    calibrated(&tickets, &tickets[..40], &["--model", model]).fails(1, &["the model was trained on its threads"]);
    let report = calibrated(&tickets, &tickets[..70], &["--model", model]).ok().json();
    assert_eq!([&report["calibration"]["threads"], &report["calibration"]["set_aside"]], [70, 40]);
    assert_eq!(report["calibration"]["tasks"], json!({"cause": true, "status": false, "gpu": false}));
}

#[test]
fn a_table_of_labels_corrects_a_dump_without_that_column() {
    let folder = TempDir::new().unwrap();
    let [dump, sample] = ["dump.csv", "sample.csv"].map(|name| folder.path().join(name));
    let question = |n| format!("The loss of run {n} is NaN");
    std::fs::write(&dump, format!("id,text\n{}", String::from_iter((0..12).map(|n| format!("{n},{}\n", question(n))))))
        .unwrap();
    let labelled = (0..12).map(|n| format!("{},{}\n", question(n), if n < 3 { "Data pipeline" } else { "numerics" }));
    std::fs::write(&sample, format!("text,Mine\n{}", String::from_iter(labelled))).unwrap();
    let args = ["report", text(&dump), "--label-column", "Mine", "--calibrate-with", text(&sample)];
    let report = finish(command(&args).args(["--format", "json"]), b"").ok().json();
    assert_share(&group(&report["causes"], "data_pipeline")["share"], 3, 12);
    assert_eq!(report["resolution"]["rate_uncorrected"], Value::Null, "the sample has no status");
    finish(command(&args).args(["--out", text(&sample)]), b"").fails(2, &["one of the inputs"]);
}

#[test]
fn each_side_of_the_gpu_split_is_the_report_on_its_threads() {
    let threads = forum();
    let report = figures(&threads, &[]);
    let has_gpu = each(&run(&["predict", "eval/starter", "--format", "json"]).ok().json(), "gpu");
    for (side, wanted) in [("with", true), ("without", false)] {
        let own = Vec::from_iter(
            threads.iter().zip(&has_gpu).filter(|(_, gpu)| **gpu == wanted).map(|(thread, _)| thread.clone()),
        );
        let alone = figures(&own, &[]);
        for field in ["threads", "resolution", "statuses", "threads_with_errors", "errors"] {
            assert_eq!(report["gpu"][side][field], alone[field], "{field} {side} a GPU");
        }
        // Their recurring problems are found among all threads, and so may differ.
        for field in ["label", "threads", "share", "share_interval", "resolution"] {
            assert_eq!(
                each(&report["gpu"][side]["causes"], field),
                each(&alone["causes"], field),
                "{field} {side} a GPU"
            );
        }
    }
    assert_share(&report["gpu"]["share"], has_gpu.iter().filter(|gpu| **gpu == true).count(), 95);

    let corrected = calibrated(&threads, &threads, &[]).ok().json();
    let with_gpu = Vec::from_iter(threads.iter().filter(|thread| thread["labels"]["gpu"] == true));
    assert_share(&corrected["gpu"]["share"], with_gpu.len(), 95);
    let of_system = with_gpu.iter().filter(|thread| thread["labels"]["cause"] == "system").count();
    assert_share(&group(&corrected["gpu"]["with"]["causes"], "system")["share"], of_system, with_gpu.len());
}
