//! JSON copied from a web viewer, with the viewer's line numbers glued in.

use std::sync::LazyLock;

use regex::Regex;

use super::json;
use super::sink::{Flow, Sink};
use super::source::Source;

/// How many lines of headings were copied along with it, if `head` starts such JSON.
pub(super) fn headings(head: &str) -> Option<usize> {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\A(?:.*\n){0,10}?[ \t]*(1\s*(?:\[\s*2\s*\{\s*3|\{\s*2|\{)\s*")"#).unwrap());
    let start = OPENING.captures(head)?.get(1)?.start();
    Some(head[..start].matches('\n').count())
}

/// Reads the JSON that follows `headings` lines of `text`.
pub(super) fn read(text: &str, headings: usize, sink: &mut Sink) -> Flow {
    sink.note("has a web viewer's line numbers in its JSON, which were removed; lines are counted as the viewer did")?;
    let numbered = text.splitn(headings + 1, '\n').last().unwrap_or_default();
    json::read(Source::from_bytes(without_line_numbers(numbered.as_bytes())), sink)
}

/// Puts a line break in place of each line number. One may be glued to a value: `"likes": 217 }` is 2 and line 17.
fn without_line_numbers(mut rest: &[u8]) -> Vec<u8> {
    let mut json = Vec::with_capacity(rest.len());
    let (mut line, mut in_string) = (1_u64, false);
    while let Some(&byte) = rest.first() {
        let length = match byte {
            b'\\' if in_string => rest.len().min(2),
            b'0'..=b'9' if !in_string => rest.iter().take_while(|byte| byte.is_ascii_digit()).count(),
            _ => 1,
        };
        let (token, after) = rest.split_at(length);
        in_string ^= byte == b'"';
        let value = (byte.is_ascii_digit() && !in_string && !matches!(after.first(), Some(b',' | b'.')))
            .then(|| token.strip_suffix(line.to_string().as_bytes()))
            .flatten()
            .filter(|value| !value.is_empty() || !json.trim_ascii_end().ends_with(b":"));
        match value {
            Some(value) => {
                json.extend_from_slice(value);
                json.extend((line > 1).then_some(b'\n'));
                line += 1;
            }
            None if byte == b'\n' => {}
            None => json.extend_from_slice(token),
        }
        rest = after;
    }
    json
}
