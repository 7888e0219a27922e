//! JSON in any layout: tells it from text, and reads it value by value.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::de::IgnoredAny;

use super::json_split::{Record, Splitter, Spot};
use super::shapes::SHAPES;
pub(super) use super::shapes::Shapes;
use super::sink::{Flow, Sink, broken};
use super::source::Source;

/// Whether the input starts as JSON does. Logs start with brackets too: `[rank0]:`, `{'loss': 0.3}`.
pub(super) fn opens(source: &mut Source) -> bool {
    let is_opening = |byte: u8| byte.is_ascii_whitespace() || matches!(byte, b'[' | b'{');
    let head = source.peek_until(1 << 20, |byte| !is_opening(byte)).trim_ascii_start();
    let next = head.iter().find(|&&byte| !is_opening(byte));
    if matches!(head.first(), Some(b'[' | b'{')) && matches!(next, None | Some(b'"' | b'}' | b']')) {
        return true;
    }
    // Rows as lists, with numbers before the first text.
    static CELLS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)^\s*\[\s*\[\s*((-?[0-9.]+|null|true|false)\s*,\s*)+""#).unwrap());
    head.starts_with(b"[") && CELLS.is_match(source.peek_until(4096, |byte| matches!(byte, b'"' | b']')))
}

/// Whether `json` has a field that threads keep their text in.
pub(super) fn names_text(json: &[u8]) -> bool {
    static THREAD_KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i-u)"(posts|post_stream|title|text|body|cooked|question)"\s*:"#).unwrap());
    THREAD_KEY.is_match(json)
}

/// Whether threads in JSON follow some other lines, or have lost their beginning.
pub(super) fn lies_within(head: &str) -> bool {
    static THREAD_KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)"(post_stream|cooked|issue_url|repository_url|authorAssociation|is_answered|answer_id)"\s*:|"posts"\s*:\s*\["#)
            .unwrap()
    });
    THREAD_KEY.is_match(head.as_bytes())
}

/// Whether `text` is JSON under a comment or inside a code fence, and nothing else.
pub(super) fn is_framed(text: &str) -> bool {
    let is_frame = |line: &&str| line.trim().is_empty() || ["//", "#", "```"].iter().any(|mark| line.starts_with(mark));
    let above: usize = text.split_inclusive('\n').take_while(is_frame).map(str::len).sum();
    let json = text[above..].trim().trim_end_matches('`');
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
    above > 0 && json.starts_with(['[', '{']) && values.all(|value| value.err().is_none_or(|error| error.is_eof()))
}

/// What to say of data that no reader took, and that must not be taken for a post.
pub(super) fn mistaken_for_prose(text: &str, sink: &Sink) -> Option<String> {
    static LOOSE_KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[{,]\s*['“]?(posts|post_stream|body|text)['”]?\s*:").unwrap());
    let text = text.trim();
    let is_bracketed = text.starts_with(['[', '{']);
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) if text.starts_with('"') => None,
        Ok(_) => Some(format!("this JSON is not a thread; {SHAPES}")),
        Err(error) if is_bracketed => {
            let is_meant = sink.has_extension("json")
                || sink.has_extension("jsonl")
                || error.is_eof()
                || text.ends_with([']', '}']) && LOOSE_KEY.is_match(text.as_bytes());
            is_meant.then(|| format!("is not valid JSON ({error}); keys and strings need plain double quotes"))
        }
        Err(_) => None,
    }
}

/// Whether some of the first records point to others, which may themselves show no sign of having replies.
fn has_pointers(source: &mut Source, sink: &Sink) -> bool {
    static POINTER: LazyLock<Regex> = LazyLock::new(|| {
        let names = "parent_?(post_?|comment_?|message_?)?(id)?|(in_?)?reply_?to(_?[a-z]*_?id)?|(ticket|issue|noteable|link)_?(id|number)";
        Regex::new(&format!(r#"(?i-u)"({names})"\s*:\s*["0-9]"#)).unwrap()
    });
    // On a pipe, only what has arrived.
    let is_file = ["json", "jsonl", "ndjson"].iter().any(|extension| sink.has_extension(extension));
    POINTER.is_match(source.peek(if is_file { 1 << 20 } else { 1 }))
}

pub(super) fn read(mut source: Source, sink: &mut Sink) -> Flow {
    if has_pointers(&mut source, sink) {
        sink.expect_more();
    }
    let (mut splitter, mut shapes) = (Splitter::new(source), Shapes::new(sink));
    let end = read_values(&mut splitter, &mut shapes, sink);
    shapes.table.is_cut_off = end.is_err();
    shapes.finish(sink).and(end)
}

fn read_values(splitter: &mut Splitter, shapes: &mut Shapes, sink: &mut Sink) -> Flow {
    loop {
        let Record { line, spot, value, problem } = match splitter.next(&mut |value| shapes.shape(value, sink)) {
            Ok(Some(record)) => record,
            Ok(None) => return Ok(()),
            Err(error) => return broken(format!("line {}: {error}", splitter.line())),
        };
        let place = || format!("line {line}");
        match (spot, value) {
            (Spot::EnvelopeEnd, _) => shapes.close_envelope(&place(), sink)?,
            (_, None) => {}
            (Spot::Alone, Some(value)) => shapes.read(value, &place(), sink)?,
            (Spot::Member(name), Some(value)) => shapes.member(&name, value, &place(), sink)?,
            (Spot::Item(name), Some(value)) => shapes.item(&name, value, &place(), sink)?,
            (Spot::Cell(column, row), Some(value)) => shapes.by_columns.add(&column, row, value)?,
        }
        problem.into_iter().try_for_each(|problem| sink.fail(place(), problem))?;
        if splitter.has_caught_up() {
            shapes.table.release(sink)?;
        }
    }
}
