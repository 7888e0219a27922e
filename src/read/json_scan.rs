//! Finds where one JSON record ends, within the limits, and parses it.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memchr3;
use regex::bytes::{Captures, Regex};
use serde_json::Value;

use super::roles::key;
use super::{MAX_DEPTH, MAX_VALUES, fields, reply_columns};

/// How far the scan of one record has come.
#[derive(Default)]
pub(super) struct Scan {
    open: Vec<Open>,
    in_string: bool,
    escaped: bool,
    /// The last byte outside strings that was not blank.
    previous: u8,
    values: usize,
}

/// A bracket that has not been closed, with places in the record.
struct Open {
    is_list: bool,
    start: usize,
    /// Where the first and the last of its whole parts end.
    first: Option<usize>,
    last: usize,
}

pub(super) enum End {
    Whole,
    Malformed,
    CutOff,
    OverLimit(String),
    Paused,
}

impl Scan {
    /// Copies the record's share of `ahead` to `record`. Returns its length, and how the record ends if it does.
    pub fn advance(&mut self, ahead: &[u8], record: &mut Vec<u8>) -> (usize, Option<End>) {
        let (mut at, mut end) = (0, None);
        while at < ahead.len() && end.is_none() {
            if self.in_string && !self.escaped {
                let Some(plain) = memchr3(b'"', b'\\', b'\n', &ahead[at..]) else {
                    at = ahead.len();
                    break;
                };
                at += plain;
            }
            let byte = ahead[at];
            end = if self.in_string { self.inside_string(byte) } else { self.outside_string(byte, record.len() + at) };
            at += 1;
        }
        record.extend_from_slice(&ahead[..at]);
        (at, end)
    }

    fn inside_string(&mut self, byte: u8) -> Option<End> {
        match (byte, std::mem::take(&mut self.escaped)) {
            (b'\n', _) => return Some(End::Malformed),
            (b'\\', false) => self.escaped = true,
            (b'"', false) => self.in_string = false,
            _ => {}
        }
        (!self.in_string && self.open.is_empty()).then_some(End::Whole)
    }

    fn outside_string(&mut self, byte: u8, at: usize) -> Option<End> {
        if byte.is_ascii_whitespace() {
            return None;
        }
        let value_may_start = matches!(std::mem::replace(&mut self.previous, byte), 0 | b'{' | b'[' | b',' | b':');
        match byte {
            b'"' | b'{' | b'[' if !value_may_start => return Some(End::Malformed),
            b'"' => self.in_string = true,
            b'{' | b'[' if self.open.len() == MAX_DEPTH => return Some(End::OverLimit(too_deep())),
            b'{' | b'[' => self.open.push(Open { is_list: byte == b'[', start: at, first: None, last: at + 1 }),
            b'}' | b']' if self.open.last().is_none_or(|open| open.is_list != (byte == b']')) => {
                return Some(End::Malformed);
            }
            b'}' | b']' => {
                self.open.pop();
                self.end_part(at + 1);
            }
            b',' if self.values == MAX_VALUES => {
                return Some(End::OverLimit(format!("has more than the limit of {MAX_VALUES} values; split it")));
            }
            b',' => {
                self.values += 1;
                self.end_part(at);
            }
            _ => {}
        }
        (self.open.is_empty() && !self.in_string).then_some(End::Whole)
    }

    fn end_part(&mut self, at: usize) {
        if let Some(open) = self.open.last_mut() {
            open.first.get_or_insert(at);
            open.last = at;
        }
    }

    pub fn is_new(&self) -> bool {
        self.previous == 0
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    fn outermost_list(&self) -> Option<usize> {
        self.open.iter().position(|open| open.is_list)
    }

    /// The key that the open bracket at `depth` stands under.
    fn key(&self, depth: usize, record: &[u8]) -> Option<String> {
        let before = &record[self.open.get(depth.checked_sub(1)?)?.last..self.open[depth].start];
        Some(key(&String::from_utf8_lossy(before.split(|&byte| byte == b'"').nth(1)?)))
    }

    pub fn list_key(&self, record: &[u8]) -> Option<String> {
        self.key(self.outermost_list()?, record)
    }

    /// The record up to `end`, with the brackets down to `depth` closed.
    fn closed(&self, record: &[u8], end: usize, depth: usize) -> Option<Value> {
        let brackets = self.open[..=depth].iter().rev().map(|open| if open.is_list { b']' } else { b'}' });
        parse(&Vec::from_iter(record[..end].iter().copied().chain(brackets))).ok()
    }

    /// Enough of an unfinished record to tell its shape: up to the first item of the list that it is in.
    pub fn beginning(&self, record: &[u8]) -> Option<Value> {
        let first_item = self.outermost_list().and_then(|depth| Some((self.open[depth].first?, depth)));
        let (end, depth) = first_item.or_else(|| Some((self.open.last()?.last, self.open.len() - 1)))?;
        self.closed(record, end, depth).or_else(|| self.closed(record, self.open[depth].start + 1, depth))
    }

    /// What there is of a record that breaks off after its list of posts.
    pub fn with_whole_posts(&self, record: &[u8]) -> Option<Value> {
        let names_posts = |key: &str| key == "posts" || reply_columns::holds(key).is_some();
        fn has_posts(value: &Value, names_posts: &dyn Fn(&str) -> bool) -> bool {
            value.as_object().into_iter().flatten().any(|(name, member)| {
                names_posts(&key(name)) && fields::nodes(member).is_some_and(|posts| !posts.is_empty())
                    || has_posts(member, names_posts)
            })
        }
        let list = self.outermost_list();
        if list.is_some_and(|list| (1..=list).any(|depth| self.key(depth, record).is_some_and(|key| names_posts(&key))))
        {
            return None;
        }
        let depth = list.unwrap_or(self.open.len()).checked_sub(1)?;
        self.closed(record, self.open[depth].last, depth).filter(|value| has_posts(value, &names_posts))
    }
}

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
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
