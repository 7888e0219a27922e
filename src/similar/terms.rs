//! The words and word pairs that state a thread's problem. Stored indexes depend on every rule here.

use crate::Thread;
use crate::text::lines::{Kind, lines, prefix, without_middle};

const TITLE_WEIGHT: f32 = 2.0;
const REPLY_WEIGHT: f32 = 0.5;
/// A pair's weight, as a share of a word's.
const PAIR_WEIGHT: f32 = 0.45;
const DETAIL_WEIGHT: f32 = 0.7;
const HEADLINE_ERROR_WEIGHT: f32 = 0.6;
/// So many bytes are read from each end of the question.
const END_BYTES: usize = 4_000;
const LINE_BYTES: usize = 300;
/// The problem is mostly stated in the first bytes of prose and the first error lines.
const OPENING_BYTES: usize = 500;
const FIRST_ERRORS: usize = 3;

/// A term's hash, and how much it counts in the thread.
pub(super) type Term = (u32, f32);

/// Ascending by hash.
pub(super) fn terms(thread: &Thread) -> Vec<Term> {
    terms_by(thread, add)
}

/// The same with numbers and the parts of names, which tell apart the problems of one project.
pub(super) fn detailed_terms(thread: &Thread) -> Vec<Term> {
    terms_by(thread, |line, weight, found| {
        add(line, weight, found);
        add_details(numbers(line).chain(parts(line)), weight, found);
    })
}

/// Those of the title and the first error alone, which name the problem apart from the asker's setup.
pub(super) fn headline_terms(thread: &Thread) -> Vec<Term> {
    let question = without_middle(thread.posts.first().map_or("", |post| post.text.trim()), END_BYTES);
    let lines = lines(&question);
    let first = |kind| lines.iter().find(|line| line.kind == kind && !line.text.contains("exit status"));
    let opening = first(Kind::Prose).or(lines.first()).map(|line| line.text);
    let title = Some(thread.title.trim()).filter(|title| !title.is_empty()).or(opening);
    let mut found = Vec::new();
    for (line, weight) in [(title, 1.0), (first(Kind::Error).map(|line| line.text), HEADLINE_ERROR_WEIGHT)] {
        add(line.unwrap_or_default(), weight, &mut found);
        add_details(parts(line.unwrap_or_default()), weight, &mut found);
    }
    merge(found)
}

fn terms_by(thread: &Thread, add: impl Fn(&str, f32, &mut Vec<Term>)) -> Vec<Term> {
    let mut found = Vec::new();
    add(&thread.title, TITLE_WEIGHT, &mut found);
    let text = |index: usize| thread.posts.get(index).map_or("", |post| post.text.trim());
    let (mut prose, mut errors) = (0, 0);
    for line in lines(&without_middle(text(0), END_BYTES)) {
        prose += if line.kind == Kind::Prose { line.text.len() } else { 0 };
        errors += usize::from(line.kind == Kind::Error);
        let weight = match line.kind {
            Kind::Error if errors <= FIRST_ERRORS => 1.2,
            Kind::Prose if prose < OPENING_BYTES => 0.8,
            Kind::Prose => 0.6,
            Kind::Error | Kind::Warning => 0.5,
            Kind::Code => 0.4,
            Kind::Dump => 0.2,
        };
        add(line.text, weight, &mut found);
    }
    // Some dumps have a title and answers, but no question.
    if text(0).is_empty() {
        let reply = lines(prefix(text(1), 3 * OPENING_BYTES));
        for line in reply.iter().filter(|line| matches!(line.kind, Kind::Prose | Kind::Error)) {
            add(line.text, REPLY_WEIGHT, &mut found);
        }
    }
    merge(found)
}

pub(super) fn terms_of_line(line: &str) -> Vec<Term> {
    let mut found = Vec::new();
    add(line, 1.0, &mut found);
    merge(found)
}

/// A term counts by its weightiest place, and a little more for each repeat.
fn merge(mut found: Vec<Term>) -> Vec<Term> {
    found.sort_unstable_by_key(|&(term, weight)| u64::from(term) << 32 | u64::from(weight.to_bits()));
    let merged = |run: &[Term]| {
        let by_place = run.chunk_by(|a, b| a.1 == b.1).map(|same| same[0].1.powi(2) * (same.len() as f32).sqrt());
        (run[0].0, by_place.sum::<f32>().sqrt())
    };
    found.chunk_by(|a, b| a.0 == b.0).map(merged).collect()
}

/// Numbers are left out, as sizes and addresses differ between two reports of one problem.
fn add(line: &str, weight: f32, found: &mut Vec<Term>) {
    let words = prefix(line, LINE_BYTES).split(|c: char| !c.is_alphanumeric());
    let mut previous = None;
    for word in words.filter(|word| word.starts_with(char::is_alphabetic)) {
        let key = key(word);
        found.push((mix(key), weight));
        if let Some(previous) = previous.replace(key) {
            found.push((mix(key ^ previous.rotate_left(21)), weight * PAIR_WEIGHT));
        }
    }
}

fn add_details<'a>(details: impl Iterator<Item = &'a str>, weight: f32, found: &mut Vec<Term>) {
    found.extend(details.map(|detail| (mix(key(detail)), weight * DETAIL_WEIGHT)));
}

/// Versions and codes, such as `6.2.1` and `0x8007`.
fn numbers(line: &str) -> impl Iterator<Item = &str> {
    let tokens = prefix(line, LINE_BYTES).split(|c: char| !c.is_alphanumeric() && c != '.');
    let is_number = |token: &&str| token.len() > 1 && token.starts_with(|c: char| c.is_ascii_digit());
    tokens.map(|token| token.trim_matches('.')).filter(is_number)
}

/// Each word in a name like `hipErrorNoBinary` or `gfx1100`.
fn parts(line: &str) -> impl Iterator<Item = &str> {
    let goes_on = |a: &u8, b: &u8| {
        a.is_ascii_digit() == b.is_ascii_digit() && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    prefix(line, LINE_BYTES).split(|c: char| !c.is_ascii_alphanumeric()).flat_map(move |name| {
        let parts = name.as_bytes().chunk_by(goes_on).filter(|part| (3..name.len()).contains(&part.len()));
        parts.filter_map(|part| str::from_utf8(part).ok())
    })
}

fn key(word: &str) -> u64 {
    let singular = word.strip_suffix(['s', 'S']).filter(|stem| stem.len() > 2 && !stem.ends_with(['s', 'S']));
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x100_0000_01b3);
    singular.unwrap_or(word).bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

fn mix(key: u64) -> u32 {
    ((key ^ (key >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}
