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
