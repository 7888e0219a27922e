//! `report` on a tracker: the backlog, and what went wrong in reading.

use serde_json::{Value, json};

use crate::report::{each, figures, lines, text};
use crate::run::run;

const HANG: &str = "The GPU hangs with a ring timeout when I train for more than ten minutes.";
const ASK: &str = "Can you attach dmesg and your driver version?";
const FIX: &str = "Please update the firmware to the March release.";
const FIXED: &str = "That fixed it, thanks!";
const BACK: &str = "Spoke too soon. It hung again today with the same message. Still not fixed.";

/// `ann` asks on 1 March, and `max` is the maintainer. Each reply has its day of that month.
fn issue(id: &str, state: &str, replies: &[(&str, u8, &str)]) -> Value {
    let post = |&(author, day, text): &(&str, u8, &str)| json!({"author": author, "maintainer": author == "max", "created_at": format!("2025-03-{day:02}T12:00:00Z"), "text": text});
    let posts = Vec::from_iter([("ann", 1, HANG)].iter().chain(replies).map(post));
    json!({"id": id, "site": "tracker.example", "title": format!("GPU hang, {id}"), "state": state, "posts": posts})
}

fn tracker() -> Vec<Value> {
    let came_back = [("max", 2, FIX), ("ann", 3, FIXED), ("ann", 20, BACK)];
    let closed = |id, day: &str| {
        let mut thread = issue(id, "closed", &came_back);
        thread["closed_at"] = json!(day);
        thread
    };
    vec![
        issue("solved", "open", &[("max", 2, FIX), ("ann", 3, FIXED)]),
        issue("done", "closed", &[("max", 2, FIX), ("ann", 3, FIXED)]),
        closed("seen", "2025-03-21T00:00:00Z"),
        closed("unseen", "2025-03-04T00:00:00Z"),
        issue("asked", "open", &[("max", 11, ASK)]),
        issue("pinged", "open", &[("max", 2, ASK), ("ann", 6, "Attached. Driver 6.2."), ("ann", 31, "Any update?")]),
        issue("ignored", "open", &[("bob", 25, "Same problem here, it hangs for me too.")]),
        issue("dropped", "closed", &[("max", 2, ASK)]),
    ]
}

#[test]
fn the_backlog_says_who_should_act_and_since_when() {
    let report = figures(&tracker(), &[]);
    let backlog = &report["backlog"];
    assert_eq!([&backlog["as_of"], &backlog["open"], &backlog["closed"]], [&json!("2025-03-31"), &json!(4), &json!(4)]);
    assert_eq!(each(&backlog["solved_open"], "id"), ["solved"]);
    assert_eq!(each(&backlog["came_back"], "id"), ["unseen", "seen"]);
    assert_eq!(each(&backlog["came_back"], "after_closing"), [true, false]);
    // Neither a reminder nor another user's post restarts the wait.
    assert_eq!(each(&backlog["waiting_on_maintainer"], "id"), ["ignored", "pinged"]);
    assert_eq!(each(&backlog["waiting_on_maintainer"], "days"), [30, 25]);
    assert_eq!(each(&backlog["waiting_on_asker"], "id"), ["asked"]);
    assert_eq!(each(&backlog["waiting_on_asker"], "since"), ["2025-03-11"]);
}

#[test]
fn an_accepted_answer_does_not_hide_that_the_fault_came_back() {
    let mut thread = issue("marked", "open", &[("max", 2, FIX), ("ann", 3, FIXED), ("ann", 20, BACK)]);
    thread["accepted_post"] = json!(2);
    let backlog = &figures(&[thread], &[])["backlog"];
    assert_eq!(backlog["solved_open"], json!([]));
    assert_eq!(each(&backlog["waiting_on_maintainer"], "since"), ["2025-03-20"]);
}

#[test]
fn a_date_in_the_future_lengthens_no_wait() {
    let mut threads = tracker();
    threads[1]["closed_at"] = json!("2095-03-04");
    assert_eq!(figures(&threads, &[])["backlog"]["as_of"], "2025-03-31");
}

#[test]
fn only_a_thread_that_can_be_marked_lacks_its_mark() {
    let solved = |id, state, site: &str, url: Option<&str>| {
        let mut thread = issue(id, state, &[("max", 2, FIX), ("ann", 3, FIXED)]);
        (thread["site"], thread["url"]) = (json!(site), json!(url));
        thread
    };
    let mut marked = solved("marked", "open", "forum.example", None);
    marked["accepted_post"] = json!(2);
    let threads = [
        marked,
        solved("topic", "closed", "forum.example", None),
        solved("ticket", "closed", "desk.example", None),
        solved("issue", "", "git.example/o/r", Some("https://git.example/o/r/issues/7")),
    ];
    assert_eq!(each(&figures(&threads, &[])["solved_unmarked"], "id"), ["topic"]);
    assert_eq!(figures(&threads[3..], &[])["backlog"], Value::Null);
}

#[test]
fn what_went_wrong_in_reading_is_in_the_report_without_secrets() {
    let secret = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let folder = tempfile::tempdir().unwrap();
    let [dump, missing] = ["issues.jsonl".into(), format!("{secret}.json")].map(|name| folder.path().join(name));
    let mut threads = tracker();
    threads[..5].iter_mut().for_each(|thread| thread["warnings"] = json!([format!("{secret} was refused")]));
    std::fs::write(&dump, [lines(&threads), b"{\"posts\": [oops]}\n".repeat(3)].concat()).unwrap();

    let ran = run(&["report", text(&dump), text(&missing), "--format", "json"]).fails(1, &["issues.jsonl"]);
    assert!(!ran.stdout.contains(&secret) && !ran.stdout.contains(text(folder.path())), "{}", ran.stdout);
    let reading = &ran.json()["reading"];
    let errors = reading["errors"]["messages"].as_array().unwrap();
    assert_eq!(reading["errors"]["count"], ran.stderr.matches("error: ").count());
    assert!(errors[0].as_str().unwrap().starts_with("issues.jsonl: "), "{errors:?}");
    assert!(errors.last().unwrap().as_str().unwrap().starts_with("[masked].json: "), "{errors:?}");
    assert_eq!(reading["warnings"]["messages"], json!(["threads solved, done, seen and 2 more: [masked] was refused"]));
}
