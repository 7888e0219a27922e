//! `gpu`, `waiting_on` and `came_back`.

use serde_json::{Value, json};

use crate::run::{command, finish};

const HANG: &str = "The GPU hangs with a ring timeout when I train for more than ten minutes.";
const ADVICE: (&str, &str) = ("max", "Please update the firmware to the March release.");
const THANKS: (&str, &str) = ("ann", "That fixed it, thanks!");
const ASKS: (&str, &str) = ("max", "Can you attach dmesg and your driver version?");

fn thread(question: &str, replies: &[(&str, &str)]) -> String {
    let posts = [("ann", question)].into_iter().chain(replies.iter().copied());
    json!({"posts": Vec::from_iter(posts.map(|(author, text)| json!({"author": author, "text": text})))}).to_string()
}

fn predict(threads: &[String]) -> Vec<Value> {
    finish(&mut command(&["predict", "--format", "jsonl"]), threads.join("\n").as_bytes()).ok().json_lines()
}

#[test]
fn the_last_post_says_who_is_waited_on() {
    let cases = [
        (vec![], json!("maintainer"), false),
        (vec![ADVICE], json!("asker"), false),
        (vec![ADVICE, THANKS], Value::Null, false),
        (vec![ADVICE, THANKS, ("bob", "Same here, and the firmware helped me too.")], Value::Null, false),
        (vec![ASKS], json!("asker"), false),
        (vec![ASKS, ("ann", "Attached. Driver 6.2. Any update?")], json!("maintainer"), false),
        (vec![("max", "I can reproduce this. We are working on a fix.")], json!("maintainer"), false),
        (vec![ADVICE, THANKS, ("ann", "Spoke too soon. It hung again today.")], json!("maintainer"), true),
        (
            vec![ADVICE, THANKS, ("bob", "This is back in the latest release, please reopen.")],
            json!("maintainer"),
            true,
        ),
    ];
    let threads = Vec::from_iter(cases.iter().map(|(replies, ..)| thread(HANG, replies)));
    for ((replies, party, came_back), got) in cases.iter().zip(predict(&threads)) {
        assert_eq!((&got["waiting_on"], got["came_back"] == true), (party, *came_back), "{replies:?}");
        assert_eq!((got["resolved"] == true, got["status"]["label"] == "resolved"), (party.is_null(), party.is_null()));
    }
    let text = finish(&mut command(&["predict"]), threads[8].as_bytes()).ok().stdout;
    assert!(text.contains("Waits on  A maintainer, since the fault came back"), "{text}");
}

#[test]
fn a_gpu_is_involved_only_where_the_problem_is_about_one() {
    let typo = "The docs of load_state_dict say 'strick' where they mean 'strict'.\n\nGPU model and memory: N/A";
    let questions = [HANG, "RuntimeError: CUDA out of memory.", typo, "How do I shuffle a dataset?"];
    let got = predict(&questions.map(|question| thread(question, &[])));
    assert_eq!(Vec::from_iter(got.iter().map(|got| got["gpu"].as_bool().unwrap())), [true, true, false, false]);
}

#[test]
fn the_sites_facts_change_no_verdict() {
    let plain: Value = thread(HANG, &[ADVICE]).parse().unwrap();
    let mut marked = plain.clone();
    (marked["state"], marked["tags"]) = (json!("CLOSED"), json!(["fixed", "cuda"]));
    (marked["created_at"], marked["posts"][1]["maintainer"]) = (json!("2025-01-02"), json!(true));
    let got = predict(&[plain.to_string(), marked.to_string()]);
    assert_eq!((&got[1]["state"], &got[1]["created_at"]), (&json!("closed"), &json!("2025-01-02")));
    for field in ["cause", "status", "fix"] {
        assert_eq!(got[0][field], got[1][field]);
    }
}

#[test]
fn a_date_that_holds_a_secret_is_masked() {
    let record = json!({"posts": [{"text": HANG}], "created_at": format!("hf_{}", "aB3dE6gH9".repeat(4))});
    assert_eq!(predict(&[record.to_string()])[0]["created_at"], "[masked]");
}

#[test]
fn a_reminder_by_an_author_named_asker_does_not_restart_a_wait() {
    let mut record: Value =
        thread(HANG, &[ASKS, ("asker", "Attached. Driver 6.2."), ("asker", "Any update?")]).parse().unwrap();
    record["state"] = json!("open");
    for (place, day) in ["01", "02", "03", "09"].into_iter().enumerate() {
        record["posts"][place]["created_at"] = json!(format!("2025-01-{day}"));
    }
    let report = finish(&mut command(&["report", "-", "--format", "json"]), record.to_string().as_bytes()).ok().json();
    assert_eq!(report["backlog"]["waiting_on_maintainer"][0]["since"], "2025-01-03");
}
