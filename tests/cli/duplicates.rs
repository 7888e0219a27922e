//! Duplicates from an archive, in `predict`, in `serve` and in the report, and the report's recurring problems.

use std::fs;

use serde_json::{Value, json};

use crate::run::{command, finish, run};
use crate::server::{Server, serve};
use crate::similar::Desk;

const TITLE: &str = "Kernel launch fails on gfx1100";
const BODY: &str = "hipErrorNoBinaryForGpu when I run the sample on a 7900 XTX.";

fn issue(number: u32, title: &str, body: &str) -> Value {
    let url = format!("https://git.example/o/r/issues/{number}");
    json!({"id": number.to_string(), "url": url, "title": title, "posts": [{"author": "ann", "text": body}]})
}

fn with(mut thread: Value, fields: Value) -> Value {
    thread.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    thread
}

fn ids(listed: &Value) -> Vec<&str> {
    listed.as_array().unwrap().iter().map(|other| other["id"].as_str().unwrap()).collect()
}

fn duplicates(desk: &Desk, thread: &Value) -> Value {
    let ran = desk.predict(&thread.to_string(), &["--format", "json", "--duplicates-in", "archive"]);
    ran.ok().json()[0]["duplicates"].take()
}

/// Two reports of one problem, of which the first is solved, and another problem.
fn tracker() -> Vec<Value> {
    let posts =
        json!([{"author": "ann", "text": BODY}, {"author": "max", "text": "Rebuild with --offload-arch=gfx1100."}]);
    let again = issue(
        2,
        "Kernel launch fails on gfx1100 card",
        "hipErrorNoBinaryForGpu when running the sample on my 7900 XTX.",
    );
    vec![
        with(issue(1, TITLE, BODY), json!({"posts": posts, "accepted_post": 2})),
        with(again, json!({"labels": {"status": "unresolved"}})),
        issue(3, "Broken link in the guide", "The page about profiling gives a 404."),
    ]
}

#[test]
fn two_reports_of_a_problem_name_each_other_solved_or_not_with_any_model() {
    let desk = Desk::with(&tracker());
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/release-0.1.0/model");
    let lists = [&[][..], &["--model", model], &["--explain"]].map(|options| {
        let args = [&["archive", "--format", "jsonl"], options, &["--duplicates-in", "archive"]].concat();
        fs::remove_dir_all(desk.path("cache")).ok();
        Vec::from_iter(desk.predict("", &args).ok().json_lines().iter().map(|line| line["duplicates"].clone()))
    });
    assert_eq!(Vec::from_iter(lists[0].iter().map(ids)), [vec!["2"], vec!["1"], vec![]]);
    let first = &lists[0][1][0];
    assert_eq!((&first["title"], &first["url"]), (&json!(TITLE), &tracker()[0]["url"]));
    assert!(first["score"].as_f64().unwrap() > 0.7, "{first}");
    assert!(lists.iter().all(|list| *list == lists[0]));
    let text = desk.predict(&tracker()[1].to_string(), &["--duplicates-in", "archive"]).ok().stdout;
    assert!(text.contains("  Duplicate 0.") && text.contains(&format!("{TITLE} (https://git.example/o/r/issues/1)")));
}

#[test]
fn the_same_text_under_another_id_or_link_is_a_duplicate_and_the_thread_itself_never() {
    let first = issue(1, TITLE, BODY);
    let desk = Desk::with(&[first.clone(), issue(2, TITLE, BODY), issue(2, TITLE, BODY)]);
    let edited = with(issue(1, TITLE, &format!("{BODY} Edit: on Linux.")), json!({"id": "o/r#1"}));
    for asked in [first.clone(), edited, with(first.clone(), json!({"url": null}))] {
        assert_eq!(ids(&duplicates(&desk, &asked)), ["2"], "{asked}");
    }
    let third = duplicates(&desk, &issue(3, TITLE, BODY));
    assert_eq!(ids(&third), ["1", "2"]);
    assert!(third[0]["score"].as_f64().unwrap() > 0.95, "{third}");

    let tickets = ["a", "b"].map(|id| with(first.clone(), json!({"id": id, "url": "https://desk.example/help"})));
    assert_eq!(ids(&duplicates(&Desk::with(&tickets), &tickets[0])), ["b"]);
}

#[test]
fn rows_without_ids_are_told_apart_by_their_place() {
    let desk = Desk::with(&[]);
    fs::write(desk.path("t.csv"), format!("title,text\n{TITLE},{BODY}\n{TITLE},{BODY}\n")).unwrap();
    let lines = desk.predict("", &["t.csv", "--format", "jsonl", "--duplicates-in", "t.csv"]).ok().json_lines();
    assert_eq!(
        [0, 1].map(|row| ids(&lines[row]["duplicates"])),
        [1, 0].map(|row| [lines[row]["id"].as_str().unwrap()])
    );
}

#[test]
fn a_shared_template_makes_no_duplicate() {
    let template = "Thank you for using Frobnicator Studio. Fill in this questionnaire, attach the diagnostics bundle, \
                    and confirm that you searched the knowledge base and accept our contributor covenant.";
    let filled = |number, text: &str| issue(number, "", &format!("{template}\n\n{text}"));
    let desk =
        Desk::with(&Vec::from_iter((0..60).map(|n| filled(n, &format!("Widget{n} gizmo{n} is stuck at step{n}.")))));
    let listed = duplicates(&desk, &filled(99, "The loss turns to NaN with mixed precision."));
    assert!(listed.as_array().unwrap().iter().all(|other| other["score"].as_f64().unwrap() < 0.3), "{listed}");
}

#[test]
fn of_two_that_are_as_alike_the_nearer_in_time_comes_first() {
    let on = |thread, year: u32| with(thread, json!({"created_at": format!("{year}-03-01")}));
    let between = (2001..2020).map(|year| on(issue(year, "Typo", "In the guide."), year));
    let desk = Desk::with(&Vec::from_iter(between.chain([2000, 2020].map(|year| on(issue(year, TITLE, BODY), year)))));
    assert_eq!(ids(&duplicates(&desk, &on(tracker().remove(1), 2021))), ["2020", "2000"]);
    assert_eq!(ids(&duplicates(&desk, &on(tracker().remove(1), 1999))), ["2000", "2020"]);
}

#[test]
fn a_fresh_export_has_only_its_new_questions_encoded_and_gives_what_a_fresh_cache_gives() {
    let (desk, asked) = (Desk::with(&tracker()), issue(9, "Kernel launch fails", BODY));
    let vectors = || fs::read(desk.path("cache/questions.vectors")).unwrap();
    assert_eq!(ids(&duplicates(&desk, &asked)), ["1", "2"]);
    let two = vectors();
    let mut export = [vec![issue(4, "Kernel launch fails", BODY)], tracker()].concat();
    export[2]["posts"].as_array_mut().unwrap().push(json!({"text": "Any news?"}));
    desk.write("archive/a.jsonl", &export);
    let updated = duplicates(&desk, &asked);
    assert_eq!(ids(&updated), ["4", "1", "2"]);
    assert!(vectors().starts_with(&two) && vectors().len() == two.len() / 2 * 3);

    let mut damaged = vectors();
    damaged[20] ^= 0xff;
    for bytes in [&damaged, &two[..two.len() - 5]] {
        fs::write(desk.path("cache/questions.vectors"), bytes).unwrap();
        assert_eq!((duplicates(&desk, &asked), vectors().len()), (updated.clone(), damaged.len()));
    }
    fs::remove_dir_all(desk.path("cache")).unwrap();
    assert_eq!(duplicates(&desk, &asked), updated);
}

#[test]
fn a_secret_in_the_archive_is_neither_listed_nor_cached() {
    let token = ["hf", "kTq7ZrW2mXc9VbN4pLs8DfG3hJy6QaE1uo"].join("_");
    let desk = Desk::with(&[issue(1, &format!("{TITLE} with {token}"), BODY)]);
    let listed = duplicates(&desk, &issue(2, TITLE, BODY));
    assert_eq!(listed[0]["title"], format!("{TITLE} with [masked]"));
    assert!(!String::from_utf8_lossy(&fs::read(desk.cache_file()).unwrap()).contains(&token));
}

#[test]
fn an_archive_that_cannot_be_read_is_named() {
    Desk::with(&[]).predict(BODY, &["--duplicates-in", "gone.json"]).fails(1, &["gone.json"]);
    run(&["predict", "--duplicates-in", "-"]).fails(2, &["standard input", "--duplicates-in"]);
}

#[test]
fn the_server_searches_archives_as_predict_does() {
    let (desk, asked) = (Desk::with(&tracker()), issue(9, TITLE, BODY).to_string());
    let options = ["--duplicates-in", "archive", "--similar-in", "archive"];
    let server = Server::spawn(serve(&options).current_dir(desk.path("")).env("THREADCAUSE_CACHE", desk.path("cache")));
    let answer = server.send("POST /v1/threads", &[], &asked).ok();
    assert_eq!(ids(&answer[0]["duplicates"]), ["1", "2"]);
    assert_eq!(answer, desk.predict(&asked, &[&["--format", "json"], &options[..]].concat()).ok().json());
    let typed = server.send("POST /v1/threads", &[], BODY).ok();
    assert_eq!(ids(&typed[0]["similar"]), ["1"]);
}

fn report(threads: &[Value]) -> Value {
    let records = String::from_iter(threads.iter().map(|thread| format!("{thread}\n")));
    finish(&mut command(&["report", "-", "--format", "json"]), records.as_bytes()).ok().json()
}

#[test]
fn the_backlog_names_the_earlier_thread_that_an_open_one_repeats() {
    let open =
        |(thread, time)| with(thread, json!({"state": "open", "created_at": format!("2025-01-02T{time}:00:00Z")}));
    let newest_first = Vec::from_iter(tracker().into_iter().zip(10..).map(open)).into_iter().rev();
    let listed = report(&Vec::from_iter(newest_first))["backlog"]["duplicates"].take();
    assert_eq!((ids(&listed), &listed[0]["duplicate_of"]["id"]), (vec!["2"], &json!("1")));
    assert!(listed[0]["duplicate_of"]["score"].as_f64().unwrap() > 0.7);
}

#[test]
fn a_cause_lists_its_recurring_problems_with_their_figures() {
    let problems = [
        (
            "[Bug]: Linear layer has the wrong size",
            "RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x400 and 256x10)",
            8,
        ),
        (
            "Conv2d rejects my grey images",
            "RuntimeError: Given groups=1, weight of size [64, 3, 7, 7], expected input[8, 1, 224, 224] to have 3 \
             channels, but got 1 channels instead",
            4,
        ),
    ];
    let mut threads = Vec::new();
    for (title, error, count) in problems {
        for _ in 0..count {
            let number = threads.len() as u32 + 1;
            let thread = issue(number, title, &format!("It stops on machine{number}.\n```\n{error}\n```"));
            threads.push(with(thread, json!({"created_at": format!("2024-{number:02}-01")})));
        }
    }
    threads[2]["posts"].as_array_mut().unwrap().push(json!({"author": "max", "text": "Set in_features to 400."}));
    threads[2]["accepted_post"] = json!(2);
    threads.push(issue(13, "Cannot reshape", "ValueError: cannot reshape array of size 12 into shape (5,5)"));
    let figures = report(&threads);
    let causes = figures["causes"].as_array().unwrap();
    let found = Vec::from_iter(causes.iter().flat_map(|cause| cause["problems"].as_array().unwrap()));
    let [linear, conv] = found[..] else { panic!("{found:?}") };
    assert_eq!((&linear["name"], &linear["threads"]), (&json!("Linear layer has the wrong size"), &json!(8)));
    let mut members: Vec<String> = serde_json::from_value(conv["ids"].clone()).unwrap();
    members.sort();
    assert_eq!(members, ["10", "11", "12", "9"]);
    assert_eq!(linear["resolution"]["rate"], 0.125);
    assert!((linear["resolution"]["rate_interval"][1].as_f64().unwrap() - 0.4709).abs() < 1e-4);
    assert_eq!((&linear["fix"]["id"], &linear["fix"]["excerpt"]), (&json!("3"), &json!("Set in_features to 400.")));
    assert_eq!(linear["trend"]["direction"], "falling");
    let trend =
        json!({"direction": "rising", "first": "2024-09-01", "last": "2024-12-01", "recent": 4, "since": "2024-09-01"});
    assert_eq!(conv["trend"], trend);
}

#[test]
fn many_threads_that_are_alike_make_one_problem_though_each_search_sees_only_some() {
    let figures = report(&Vec::from_iter((1..=300).map(|number| issue(number, TITLE, BODY))));
    assert_eq!(figures["causes"][0]["problems"][0]["threads"], 300);
}
