//! The words and word pairs that state a thread's problem. Stored indexes depend on every rule here.

use crate::Thread;
use crate::text::lines::{Kind, lines, prefix};

const TITLE_WEIGHT: f32 = 2.0;
const PAIR_WEIGHT: f32 = 0.6;
/// So many bytes are read from each end of the question.
const END_BYTES: usize = 6_000;

/// A term's hash, and how much it counts in the thread.
pub(super) type Term = (u32, f32);

/// Ascending by hash.
pub(super) fn terms(thread: &Thread) -> Vec<Term> {
    let mut found = Vec::new();
    add(prefix(&thread.title, 400), TITLE_WEIGHT, &mut found);
    let question = thread.posts.first().map_or("", |post| &post.text);
    let (head, rest) = question.split_at(prefix(question, END_BYTES).len());
    let tail = &rest[rest.ceil_char_boundary(rest.len().saturating_sub(END_BYTES))..];
    for line in lines(head).into_iter().chain(lines(tail)) {
        let weight = match line.kind {
            Kind::Error => 1.5,
            Kind::Prose | Kind::Warning => 0.5,
            Kind::Code | Kind::Dump => continue,
        };
        add(prefix(line.text, 300), weight, &mut found);
    }
    found.sort_unstable_by_key(|term| term.0);
    let merged = found.chunk_by(|a, b| a.0 == b.0);
    merged.map(|run| (run[0].0, run.iter().map(|term| term.1 * term.1).sum::<f32>().sqrt())).collect()
}

fn add(text: &str, weight: f32, found: &mut Vec<Term>) {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.starts_with(char::is_alphabetic));
    let mut previous = None;
    for word in words {
        let step = |hash: u64, byte: u8| (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x100_0000_01b3);
        let key = word.bytes().fold(0xcbf2_9ce4_8422_2325, step);
        found.push((mix(key), weight));
        if let Some(previous) = previous.replace(key) {
            found.push((mix(key ^ previous.rotate_left(21)), weight * PAIR_WEIGHT));
        }
    }
}

fn mix(key: u64) -> u32 {
    ((key ^ (key >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}
