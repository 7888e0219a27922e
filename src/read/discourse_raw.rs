//! A Discourse topic as `/raw/ID` gives it: each post's Markdown under a `name | date | #N` line.

use std::sync::LazyLock;

use regex::Regex;

use super::{dates, discourse, markdown};
use crate::{Post, Thread};

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mR)^[ \t]*([^|\r\n]{0,80}?) ?\| ([0-9]{4}-[0-9]{2}-[0-9]{2}[^|\r\n]{0,30}) \| #([0-9]{1,9})[ \t]*$")
        .unwrap()
});
const SEPARATOR: &str = "-------------------------";

pub(super) fn opens(head: &str) -> bool {
    // Someone may have typed the title above it.
    HEADER.find(head).is_some_and(|header| head[..header.start()].trim().lines().count() <= 1)
}

pub(super) fn thread(text: &str) -> Thread {
    // A header that a post merely quotes has no separator above it.
    let is_real = |index: usize, start: usize| index == 0 || text[..start].trim_end().ends_with("-----");
    let headers: Vec<_> = HEADER
        .captures_iter(text)
        .enumerate()
        .filter(|(index, header)| is_real(*index, header.get_match().start()))
        .map(|(_, header)| header)
        .collect();
    let starts = || headers.iter().map(|header| header.get_match().start());
    let posts = headers.iter().zip(starts().skip(1).chain([text.len()])).map(|(header, end)| Post {
        maintainer: false,
        number: header[3].parse().unwrap_or(0),
        author: Some(header[1].trim().to_owned()).filter(|name| !name.is_empty()),
        created_at: dates::from_text(&header[2]),
        text: markdown::to_text(text[header.get_match().end()..end].trim_end().trim_end_matches(SEPARATOR)),
    });
    discourse::without_notices(text[..starts().next().unwrap_or(0)].trim().trim_start_matches("# "), posts.collect())
}
