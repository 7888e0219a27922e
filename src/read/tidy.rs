//! The last step of every reader.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::Thread;

/// Gives a thread the form that every reader promises: a post at least, distinct post numbers, `\n` between lines,
/// and no site marks in the text.
pub(super) fn tidy(mut thread: Thread) -> Thread {
    if thread.posts.is_empty() {
        thread = thread.with_post(None, "");
    }
    let mut numbers = HashSet::new();
    let distinct = (0..thread.posts.len()).all(|index| numbers.insert(thread.post_number(index)));
    for (post, place) in thread.posts.iter_mut().zip(1..) {
        if post.number == 0 || !distinct {
            post.number = place;
        }
        if post.text.contains("\r\n") {
            post.text = post.text.replace("\r\n", "\n");
        }
        if let Some(solution) = remove_solved_banner(&mut post.text) {
            thread.accepted_post.get_or_insert(solution);
        }
    }
    if !distinct {
        thread.warnings.push("post numbers repeat, so the posts were numbered in their order".to_owned());
    }
    thread
}

static BANNER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]*Solved by [^\n]{1,80}? in post #([0-9]{1,9})\b").unwrap());

pub(super) fn has_solved_banner(text: &str) -> bool {
    text.contains(" in post #") && BANNER.is_match(text)
}

/// Discourse ends a solved question with a banner and an excerpt of the solution. Returns the post that it names.
fn remove_solved_banner(text: &mut String) -> Option<u32> {
    if !has_solved_banner(text) {
        return None;
    }
    let found = BANNER.captures(text)?;
    let (banner, solution) = (found.get(0)?.range(), found[1].parse().ok());
    let question = text[..banner.start].trim_end();
    // Some scrapers store the banner as a post of its own, and then the excerpt is all there is.
    *text = if question.is_empty() { text[banner.end..].trim() } else { question }.to_owned();
    solution
}
