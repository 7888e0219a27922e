//! Cuts a stream of JSON into records without holding more than one: the elements of arrays, and values back to
//! back or a line each. After a broken record it finds the start of the next.

use std::borrow::Cow;
use std::io::{self, BufRead};
use std::sync::LazyLock;

use memchr::{memchr, memchr_iter, memchr3, memmem};
use regex::bytes::{Captures, Regex};
use serde_json::Value;

use super::decode::BOM;
use super::source::{Source, too_large};
use super::{MAX_DEPTH, MAX_RECORD_BYTES, MAX_VALUES};

/// Keys under which an API or an export lists its records.
pub(super) const LIST_KEYS: &[&str] =
    &["items", "threads", "topics", "issues", "questions", "data", "records", "results", "rows", "latest_posts"];
/// An object whose list grows past this is read record by record.
const STREAMED_LIST_BYTES: usize = 1 << 20;
/// How far to look for a record after a broken one.
const MAX_SKIPPED_BYTES: usize = 2 * MAX_RECORD_BYTES;

pub(super) struct Record {
    pub line: usize,
    pub value: Result<Value, String>,
}

pub(super) struct Splitter {
    source: Source,
    bytes: Vec<u8>,
    line: usize,
    /// The bytes since the line began, while they are all blank or an array's opening.
    indent: Option<usize>,
    open_arrays: usize,
    /// The value of `open_arrays` outside the list of an object that is being streamed.
    outside_list: Option<usize>,
    /// After a break within a line, what is found may be a fragment of the broken record.
    pub astray: bool,
}

/// How far the scan of one record has come.
#[derive(Default)]
struct Scan {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The last byte outside strings that was not blank.
    previous: u8,
    values: usize,
    /// Where the list that the scan is in began.
    list: Option<usize>,
}

enum End {
    Whole,
    Malformed,
    CutOff,
    OverLimit(String),
    LongList,
}

impl Splitter {
    pub fn new(source: Source) -> Self {
        Self { source, bytes: Vec::new(), line: 1, indent: Some(0), open_arrays: 0, outside_list: None, astray: false }
    }

    pub fn line(&self) -> usize {
        self.line
    }

    pub fn next(&mut self) -> io::Result<Option<Record>> {
        loop {
            self.source.start_record();
            let Some(&byte) = self.source.peek(1).first() else { return self.end() };
            match byte {
                b'\n' => (self.line, self.indent) = (self.line + 1, Some(0)),
                b' ' | b'\t' | b'\r' => self.indent = self.indent.map(|indent| indent + 1),
                b',' => self.indent = None,
                b'[' if self.open_arrays == MAX_DEPTH => return Err(io::Error::other(too_deep())),
                b'[' => (self.open_arrays, self.indent) = (self.open_arrays + 1, None),
                b']' => self.open_arrays = self.open_arrays.saturating_sub(1),
                b'{' | b'"' => match self.record()? {
                    Some(record) => return Ok(Some(record)),
                    None => continue,
                },
                // Files joined with `cat` bring their marks along.
                _ if BOM.contains(&byte) || self.astray => {}
                _ => return self.stray_text().map(Some),
            }
            self.source.consume(1);
            if self.outside_list.take_if(|outside| *outside == self.open_arrays).is_some() {
                self.source.unread(b"{\"\":0");
                if !matches!(self.scan(&mut Scan::default()), End::Whole) {
                    return Ok(Some(Record { line: self.line, value: Err(CUT_OFF.to_owned()) }));
                }
                self.line += newlines(&self.bytes);
            }
        }
    }

    fn end(&mut self) -> io::Result<Option<Record>> {
        if let Some(failure) = self.source.take_failure() {
            return Err(failure);
        }
        let unclosed = std::mem::take(&mut self.open_arrays) > 0 && !self.astray;
        Ok(unclosed.then(|| Record { line: self.line, value: Err(CUT_OFF.to_owned()) }))
    }

    /// Skips what is neither an object nor a string, to the end of its line or of its place in an array.
    fn stray_text(&mut self) -> io::Result<Record> {
        let in_array = self.open_arrays > 0;
        let ends = |byte: &u8| *byte == b'\n' || in_array && matches!(byte, b',' | b']');
        loop {
            let ahead = self.source.fill_buf()?;
            let (end, length) = (ahead.iter().position(ends), ahead.len());
            self.source.consume(end.unwrap_or(length));
            if end.is_some() || length == 0 {
                return Ok(Record { line: self.line, value: Err("expected a JSON object here".to_owned()) });
            }
        }
    }

    /// The record that starts here, or `None` where it turns out to wrap a list, whose records come next.
    fn record(&mut self) -> io::Result<Option<Record>> {
        let (line, indent, mut scan) = (self.line, self.indent.take(), Scan::default());
        let end = self.scan(&mut scan);
        if let (Some(list), None, false) = (scan.list, self.outside_list, matches!(end, End::Whole)) {
            self.source.unread(&self.bytes[list + 1..]);
            self.line += newlines(&self.bytes[..list]);
            self.outside_list = Some(self.open_arrays);
            self.open_arrays += 1;
            return Ok(None);
        }
        let last_line = line + newlines(&self.bytes);
        let problem = match &end {
            End::OverLimit(problem) => problem.clone(),
            End::CutOff if last_line > line => format!("{CUT_OFF} (it ends at line {last_line})"),
            End::CutOff => CUT_OFF.to_owned(),
            _ => match parse(&self.bytes) {
                Ok(value) => {
                    self.line = last_line;
                    return Ok(Some(Record { line, value: Ok(value) }));
                }
                Err(error) => {
                    let reason = error.to_string();
                    let reason = reason.split(" at line ").next().unwrap_or_default();
                    let at = line + error.line().saturating_sub(1);
                    let at = if at == line { String::new() } else { format!(" at line {at}") };
                    format!("the record is not valid JSON ({reason}{at}); mend or remove it")
                }
            },
        };
        match end {
            End::Whole => self.line = last_line,
            _ => self.find_next_record(indent),
        }
        Ok(Some(Record { line, value: Err(problem) }))
    }

    /// Moves one record's bytes from the source to `self.bytes`.
    fn scan(&mut self, scan: &mut Scan) -> End {
        self.bytes.clear();
        loop {
            let ahead = self.source.peek(1);
            let ahead = &ahead[..ahead.len().min(STREAMED_LIST_BYTES)];
            if ahead.is_empty() {
                return End::CutOff;
            }
            let (length, end) = scan.advance(ahead, &mut self.bytes);
            self.source.consume(length);
            match end {
                _ if self.bytes.len() > MAX_RECORD_BYTES => return End::OverLimit(too_large()),
                Some(end) => return end,
                None if self.outside_list.is_none()
                    && scan.list.is_some_and(|list| self.bytes.len() - list > STREAMED_LIST_BYTES) =>
                {
                    return End::LongList;
                }
                None => {}
            }
        }
    }

    /// Moves to the next place that looks like the broken record's own start: a brace at the same indent or, where
    /// records share a line, the same first key.
    fn find_next_record(&mut self, indent: Option<usize>) {
        let first_key = memchr(b':', &self.bytes).filter(|&colon| colon < 200).map(|colon| &self.bytes[..=colon]);
        let (opening, before_brace) = match (indent, first_key) {
            (None, Some(first_key)) => (first_key.to_vec(), 0),
            _ => {
                let indent = indent.unwrap_or(0).min(200);
                let blank = if memmem::find(&self.bytes, b"\n\t").is_some() { b"\t" } else { b" " };
                ([&b"\n"[..], &blank.repeat(indent), b"{"].concat(), indent + 1)
            }
        };
        self.astray = before_brace == 0;
        self.source.unread(&self.bytes[1..]);
        let mut skipped = 0;
        while skipped < MAX_SKIPPED_BYTES {
            let ahead = self.source.peek(opening.len());
            if ahead.len() < opening.len() {
                break;
            }
            let found = memmem::find(ahead, &opening);
            let length = found.map_or(ahead.len() + 1 - opening.len(), |start| start + before_brace);
            self.line += newlines(&ahead[..length]);
            self.source.consume(length);
            if found.is_some() {
                self.indent = indent;
                return;
            }
            skipped += length;
        }
        let failure = self.source.take_failure().or_else(|| {
            (skipped >= MAX_SKIPPED_BYTES).then(|| io::Error::other("no record follows soon; the rest was not read"))
        });
        self.source = Source::failing(failure);
        self.open_arrays = 0;
    }
}

impl Scan {
    /// Copies the record's share of `ahead` to `record`. Returns its length, and how the record ends if it does.
    fn advance(&mut self, ahead: &[u8], record: &mut Vec<u8>) -> (usize, Option<End>) {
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
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            b',' if self.values == MAX_VALUES => {
                return Some(End::OverLimit(format!("has more than the limit of {MAX_VALUES} values; split it")));
            }
            b',' => self.values += 1,
            _ => {}
        }
        (self.depth == 0 && !self.in_string).then_some(End::Whole)
    }
}

const CUT_OFF: &str = "the JSON is cut off here; the whole threads before it were read, so get the rest again";

fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
}

fn newlines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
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
