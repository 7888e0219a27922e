//! A post's words, and their hashes.

use crate::Thread;
use crate::text::lines::prefix;

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let split = pieces.flat_map(|piece| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
        [word, if piece.ends_with('?') { "?" } else { "" }]
    });
    split.filter(|word| !word.is_empty() && word.len() <= 40 && !word.starts_with(|c: char| c.is_ascii_digit()))
}

/// The first letters of each word, and of each part of a name such as `max_pool` or `DataLoader`.
pub(super) fn stems(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphabetic());
        let mut is_after_lower = false;
        let ends = |c: char| {
            !c.is_alphabetic() | (std::mem::replace(&mut is_after_lower, c.is_lowercase()) & c.is_uppercase())
        };
        let part;
        (part, rest) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        (!part.is_empty()).then(|| part.char_indices().nth(5).map_or(part, |(end, _)| &part[..end]))
    })
}

pub(super) fn hash(salt: u64, word: &str) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x100_0000_01b3);
    word.bytes().fold(salt ^ 0xcbf2_9ce4_8422_2325, step)
}

pub(super) fn text(thread: &Thread, index: usize) -> &str {
    thread.posts.get(index).map_or("", |post| &post.text)
}

/// The start of a post, without what it quotes.
pub(crate) fn own_words(thread: &Thread, index: usize) -> String {
    let lines = prefix(text(thread, index), 6000).split_inclusive('\n');
    lines.filter(|line| !line.starts_with('>')).collect()
}
