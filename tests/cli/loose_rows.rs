//! Tables with no thread column: posts laid end to end, or separate tickets.

use crate::run::{Ran, command, finish};

const POSTS: [&str; 8] = [
    "CUDA out of memory when I train with batch size 64.",
    "Lower the batch size to 16.",
    "Thanks, that fixed it!",
    "The loss becomes NaN after 100 steps. Why?",
    "Try a lower learning rate.",
    "That worked, thank you.",
    "How do I save a model?",
    "Use torch.save with the state_dict.",
];

fn table(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    let rows = rows.into_iter().enumerate().map(|(id, cells)| format!("{id},{cells}\n"));
    format!("{header}\n{}", rows.collect::<String>())
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

fn convert(input: &str, flags: &[&str]) -> Ran {
    finish(command(&["convert"]).args(flags), input.as_bytes()).ok()
}

fn sizes(ran: &Ran) -> Vec<usize> {
    ran.json_lines().iter().map(|thread| thread["posts"].as_array().unwrap().len()).collect()
}

/// Each thread of the starter corpus that is never trained on, as its posts.
fn starter_threads() -> Vec<Vec<String>> {
    let threads = convert("", &["eval/starter"]).json_lines();
    let texts = |thread: &serde_json::Value| {
        thread["posts"].as_array().unwrap().iter().map(|post| quoted(post["text"].as_str().unwrap())).collect()
    };
    threads.iter().map(texts).collect()
}

#[test]
fn questions_and_their_replies_are_grouped_unless_told_otherwise() {
    let posts = table("id,text", POSTS.map(quoted));
    let grouped = convert(&posts, &[]).fails(0, &["8 posts were grouped into 3 threads", "--rows threads"]);
    assert_eq!(sizes(&grouped), [3, 3, 2]);
    assert_eq!(Vec::from_iter(grouped.json_lines().iter().map(|thread| thread["id"].clone())), ["0", "3", "6"]);
    let apart = convert(&posts, &["--rows", "threads"]);
    assert_eq!((sizes(&apart), apart.stderr.as_str()), (vec![1; 8], ""));
    let lines = POSTS.map(|text| serde_json::json!({"text": text}).to_string()).join("\n");
    assert_eq!(sizes(&convert(&lines, &[])), [3, 3, 2]);
}

#[test]
fn a_long_table_loses_no_post_and_most_starts_are_found() {
    let threads = starter_threads();
    let grouped = convert(&table("id,text", threads.concat()), &[]);
    assert_eq!(sizes(&grouped).iter().sum::<usize>(), threads.concat().len());
    let starts = Vec::from_iter(threads.iter().scan(0, |row, posts| Some(std::mem::replace(row, *row + posts.len()))));
    let found =
        Vec::from_iter(grouped.json_lines().iter().map(|thread| thread["id"].as_str().unwrap().parse().unwrap()));
    let right = found.iter().filter(|row| starts.contains(row)).count();
    assert!(20 * right >= 9 * (found.len() + starts.len()), "{right} of {} and {}", found.len(), starts.len());
}

#[test]
fn separate_tickets_and_shuffled_posts_stay_apart() {
    let threads = starter_threads();
    let mut shuffled = threads.concat();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    let curt = [
        "The app crashes on start.",
        "You sent me the wrong size.",
        "Thanks, but the link in the mail has expired.",
        "Can you reset my password?",
        "Where is my order?",
        "I never got the refund that was promised.",
    ];
    for rows in [threads.iter().map(|posts| posts[0].clone()).collect(), shuffled, curt.map(quoted).to_vec()] {
        let apart = convert(&table("id,text", rows.clone()), &[]).fails(0, &["--rows posts"]);
        assert_eq!(sizes(&apart), vec![1; rows.len()]);
    }
    let labelled = table("id,text,label", POSTS.map(|text| format!("{},a", quoted(text))));
    assert_eq!(sizes(&convert(&labelled, &[])), [1; 8]);
    assert_eq!(sizes(&convert(&labelled, &["--rows", "posts"])), [3, 3, 2]);
}

#[test]
fn titles_say_where_threads_start() {
    let titles = ["Memory", "", "Re: Memory", "NaN", "NaN", "Thanks", "", ""];
    let titled =
        table("id,title,text", titles.iter().zip(POSTS).map(|(title, text)| format!("{title},{}", quoted(text))));
    assert_eq!(sizes(&convert(&titled, &["--rows", "posts"])), [3, 2, 3]);
}

#[test]
fn a_piped_table_whose_cells_hold_logs_is_still_a_table() {
    let log = "It failed:\nTraceback (most recent call last):\n  File train.py, line 3\nKeyError: 7";
    let piped = table("id,text", ["My path is C:\\data\\\" and it fails", log, log].map(quoted));
    assert_eq!(sizes(&convert(&piped, &["--rows", "threads"])), [1; 3]);
    let errors = ["KeyError: 7", "ImportError: Traceback (most recent call last):", "ImportError: OSError: no cuda"];
    assert_eq!(sizes(&convert(&table("id,text", errors.map(String::from)), &[])), [1; 3]);
}
