//! Finds where one JSON record ends, within the limits, and parses it.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr3, memmem};
use regex::bytes::{Captures, Regex};
use serde_json::Value;

use super::{MAX_DEPTH, MAX_VALUES};

/// Keys under which an API or an export lists its records.
pub(super) const LIST_KEYS: &[&str] =
    &["items", "threads", "topics", "issues", "questions", "data", "records", "results", "rows", "latest_posts"];

/// How far the scan of one record has come.
#[derive(Default)]
pub(super) struct Scan {
    depth: usize,
    /// A bit for each open bracket, the innermost lowest: set for an array.
    arrays: u128,
    in_string: bool,
    escaped: bool,
    /// The last byte outside strings that was not blank.
    previous: u8,
    values: usize,
    /// Where the list that the scan is in began.
    pub list: Option<usize>,
}

pub(super) enum End {
    Whole,
    Malformed,
    CutOff,
    OverLimit(String),
    LongList,
}

impl Scan {
    /// Copies the record's share of `ahead` to `record`. Returns its length, and how the record ends if it does.
    pub fn advance(&mut self, ahead: &[u8], record: &mut Vec<u8>) -> (usize, Option<End>) {
        let (mut at, mut copied, mut end) = (0, 0, None);
        while at < ahead.len() && end.is_none() {
            if self.in_string && !self.escaped {
                let Some(plain) = memchr3(b'"', b'\\', b'\n', &ahead[at..]) else {
                    at = ahead.len();
                    break;
                };
                at += plain;
            }
            let byte = ahead[at];
            if byte == b'[' && self.depth == 1 && !self.in_string {
                record.extend_from_slice(&ahead[std::mem::replace(&mut copied, at)..at]);
                self.list = ends_with_list_key(record).then_some(record.len());
            }
            end = if self.in_string { self.inside_string(byte) } else { self.outside_string(byte) };
            at += 1;
        }
        record.extend_from_slice(&ahead[copied..at]);
        (at, end)
    }

    fn inside_string(&mut self, byte: u8) -> Option<End> {
        match (byte, std::mem::take(&mut self.escaped)) {
            (b'\n', _) => return Some(End::Malformed),
            (b'\\', false) => self.escaped = true,
            (b'"', false) => self.in_string = false,
            _ => {}
        }
        (!self.in_string && self.depth == 0).then_some(End::Whole)
    }

    fn outside_string(&mut self, byte: u8) -> Option<End> {
        if byte.is_ascii_whitespace() {
            return None;
        }
        let value_may_start = matches!(std::mem::replace(&mut self.previous, byte), 0 | b'{' | b'[' | b',' | b':');
        match byte {
            b'"' | b'{' | b'[' if !value_may_start => return Some(End::Malformed),
            b'"' => self.in_string = true,
            b'{' | b'[' if self.depth == MAX_DEPTH => return Some(End::OverLimit(too_deep())),
            b'{' | b'[' => (self.depth, self.arrays) = (self.depth + 1, self.arrays << 1 | u128::from(byte == b'[')),
            b'}' | b']' if (self.arrays & 1 == 1) != (byte == b']') => return Some(End::Malformed),
            b'}' | b']' => (self.depth, self.arrays) = (self.depth - 1, self.arrays >> 1),
            b',' if self.values == MAX_VALUES => {
                return Some(End::OverLimit(format!("has more than the limit of {MAX_VALUES} values; split it")));
            }
            b',' => self.values += 1,
            _ => {}
        }
        (self.depth == 0 && !self.in_string).then_some(End::Whole)
    }
}

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
}

/// Whether the object so far ends in one of the `LIST_KEYS`, and shows no sign of being a thread itself.
fn ends_with_list_key(object: &[u8]) -> bool {
    let before_colon = object.trim_ascii_end().strip_suffix(b":").unwrap_or_default().trim_ascii_end();
    let key = before_colon.rsplit(|&byte| byte == b'"').nth(1).unwrap_or_default();
    object.len() < 4096
        && LIST_KEYS.iter().any(|list| list.as_bytes() == key)
        && memmem::find(object, b"\"posts\"").is_none()
}

/// Parses JSON, or failing that what Python and people write for it: `NaN`, a trailing comma, half an emoji.
pub(super) fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|NaN|-?Infinity|,\s*[\]}]"#).unwrap());
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?is-u)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f][0-9a-f]{2}|\\.|\t").unwrap());
    serde_json::from_slice(bytes).or_else(|error| {
        let mend_escape = |escape: &Captures| match escape[0].len() {
            1 => b"\\t".to_vec(),
            6 => b"\\ufffd".to_vec(),
            _ => escape[0].to_vec(),
        };
        let mended = TOKEN.replace_all(bytes, |token: &Captures| match token[0][0] {
            b'"' => ESCAPE.replace_all(&token[0], mend_escape).into_owned(),
            b',' => token[0][1..].to_vec(),
            _ => b"null".to_vec(),
        });
        match mended {
            Cow::Owned(mended) => serde_json::from_slice(&mended),
            Cow::Borrowed(_) => Err(error),
        }
    })
}
