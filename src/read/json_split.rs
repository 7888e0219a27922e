//! Cuts a stream of JSON into records without holding more than one: the elements of arrays, values back to back or a
//! line each, and the members of an envelope that is too large to hold. After a broken record it finds the next.

use std::io::{self, BufRead};

use memchr::{memchr, memchr_iter, memmem};
use serde_json::Value;

use super::decode::BOM;
use super::json_scan::{End, Scan, parse, too_deep};
use super::shape::{self, Shape};
use super::source::{Source, too_large};
use super::{MAX_DEPTH, MAX_RECORD_BYTES};

/// An envelope is read member by member past the first size if its list has a usual name, and else past the second.
const LONG_BYTES: [usize; 2] = [1 << 20, 6 << 20];
/// How far to look for a record after a broken one.
const MAX_SKIPPED_BYTES: usize = 2 * MAX_RECORD_BYTES;

/// Keys that a thread has and its posts lack.
const THREAD_KEYS: [&str; 3] = ["post_stream", "posts", "title"];
const GET_AGAIN: &str = "what came before it was read, but the rest must be downloaded or copied again";

pub(super) struct Record {
    pub line: usize,
    pub spot: Spot,
    /// With a problem beside it, this is what could be saved.
    pub value: Option<Value>,
    pub problem: Option<String>,
}

/// Where a value stands.
pub(super) enum Spot {
    Alone,
    /// In an envelope, under this key.
    Member(String),
    /// In an envelope's list of this name.
    Item(String),
    /// In a table that is written by columns: the column's name and the row's.
    Cell(String, String),
    EnvelopeEnd,
}

/// Tells the shape of a value's beginning.
pub(super) type Probe<'a> = &'a mut dyn FnMut(&Value) -> Shape;

/// A list or an object whose parts are handed out one by one.
struct Level {
    is_list: bool,
    key: String,
    holds: Holds,
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Records,
    Members,
    Columns,
    Cells,
}

pub(super) struct Splitter {
    source: Source,
    bytes: Vec<u8>,
    line: usize,
    /// The bytes since the line began, while they are all blank.
    indent: Option<usize>,
    levels: Vec<Level>,
    /// The key of the member that comes next.
    key: Option<String>,
    has_records: bool,
    /// The one of `THREAD_KEYS` that this input's records have.
    thread_key: Option<&'static str>,
    /// After a break: how records open. Until one has `thread_key`, what is found is a piece of the broken one.
    sought: Option<Opening>,
}

/// The bytes that start a record, and how many of them come before its brace.
struct Opening {
    bytes: Vec<u8>,
    before_brace: usize,
}

impl Splitter {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            bytes: Vec::new(),
            line: 1,
            indent: Some(0),
            levels: Vec::new(),
            key: None,
            has_records: false,
            thread_key: None,
            sought: None,
        }
    }

    pub fn line(&self) -> usize {
        self.line
    }

    /// Whether all that has arrived has been read, as on a slow pipe.
    pub fn has_caught_up(&mut self) -> bool {
        self.holds() == Holds::Records && self.source.peek(0).trim_ascii_start().is_empty()
    }

    fn holds(&self) -> Holds {
        self.levels.last().map_or(Holds::Records, |level| level.holds)
    }

    fn is_in_object(&self) -> bool {
        self.levels.last().is_some_and(|level| !level.is_list)
    }

    pub fn next(&mut self, probe: Probe) -> io::Result<Option<Record>> {
        for _ in 0..MAX_RECORD_BYTES {
            self.source.start_record();
            let Some(&byte) = self.source.peek(1).first() else { return self.end() };
            let (holds, in_object) = (self.holds(), self.is_in_object());
            match byte {
                b'\n' => (self.line, self.indent) = (self.line + 1, Some(0)),
                b' ' | b'\t' | b'\r' => self.indent = self.indent.map(|indent| indent + 1),
                b',' => self.indent = None,
                b':' if in_object => {}
                b']' if !in_object => drop(self.levels.pop()),
                b'}' if in_object => {
                    self.levels.pop();
                    self.source.consume(1);
                    if holds == Holds::Columns || self.holds() == Holds::Records {
                        return Ok(Some(Record {
                            line: self.line,
                            spot: Spot::EnvelopeEnd,
                            value: None,
                            problem: None,
                        }));
                    }
                    continue;
                }
                _ if in_object && self.key.is_none() => match self.read_key(byte)? {
                    true => continue,
                    false => return Ok(Some(self.problem(cut_off()))),
                },
                b'[' | b'{' if self.levels.len() == MAX_DEPTH => return Err(io::Error::other(too_deep())),
                b'[' | b'{' if holds == Holds::Columns => self.enter(byte == b'[', Holds::Cells),
                b'[' if !in_object && holds != Holds::Cells && (self.levels.is_empty() || !self.opens_cells()) => {
                    self.enter(true, holds)
                }
                b'{' | b'[' | b'"' => match self.record(probe)? {
                    Some(record) => return Ok(Some(record)),
                    None => continue,
                },
                // Files joined with `cat` bring their marks along.
                _ if BOM.contains(&byte) => {}
                b'#' | b'/' | b'`' if self.indent.is_some() => {
                    // A comment or a code fence.
                    self.bare_word(b"\n")?;
                    continue;
                }
                _ => {
                    self.bare_word(if in_object {
                        b"\n,}"
                    } else if self.levels.is_empty() {
                        b"\n"
                    } else {
                        b"\n,]"
                    })?;
                    let value = parse(&self.bytes).ok().filter(|_| holds != Holds::Records);
                    let problem =
                        value.is_none().then(|| "this is not a thread: a JSON object was expected".to_owned());
                    return Ok(Some(Record { line: self.line, spot: self.spot(), value, problem }));
                }
            }
            self.source.consume(1);
        }
        Err(io::Error::other(format!("the space between two records is {}", too_large())))
    }

    fn end(&mut self) -> io::Result<Option<Record>> {
        if let Some(failure) = self.source.take_failure() {
            return Err(failure);
        }
        let is_unclosed = !std::mem::take(&mut self.levels).is_empty();
        Ok(is_unclosed.then(|| self.problem(cut_off())))
    }

    fn problem(&self, problem: String) -> Record {
        Record { line: self.line, spot: Spot::Alone, value: None, problem: Some(problem) }
    }

    /// Where the value that was just read stands.
    fn spot(&mut self) -> Spot {
        let (key, list) = (self.key.take(), || self.levels.last().map(|level| level.key.clone()).unwrap_or_default());
        match (self.holds(), key) {
            (Holds::Records, _) => Spot::Alone,
            (Holds::Cells, row) => Spot::Cell(list(), row.unwrap_or_default()),
            (_, Some(key)) => Spot::Member(key),
            (_, None) => Spot::Item(list()),
        }
    }

    fn enter(&mut self, is_list: bool, holds: Holds) {
        let key = self.key.take().or_else(|| Some(self.levels.last()?.key.clone())).unwrap_or_default();
        self.levels.push(Level { is_list, key, holds });
        self.indent = None;
    }

    /// Whether the list that starts here is a row of cells, and not more records.
    fn opens_cells(&mut self) -> bool {
        let mut seen = 0;
        let is_filled = |byte: u8| {
            seen += 1;
            seen > 1 && !byte.is_ascii_whitespace()
        };
        let ahead = self.source.peek_until(4096, is_filled);
        !matches!(ahead[1..].trim_ascii_start().first(), None | Some(b'{' | b'[' | b']'))
    }

    /// False where the envelope breaks off instead.
    fn read_key(&mut self, byte: u8) -> io::Result<bool> {
        let is_whole = byte == b'"' && matches!(self.scan(&mut Scan::default(), usize::MAX), End::Whole);
        self.key = is_whole.then(|| parse(&self.bytes).ok()?.as_str().map(str::to_owned)).flatten();
        self.indent = self.indent.filter(|_| self.key.is_none());
        if self.key.is_none() {
            if byte != b'{' && !self.source.peek(1).is_empty() {
                return Err(io::Error::other("this is not valid JSON (a key was expected); the rest was not read"));
            }
            self.levels.retain(|level| level.holds == Holds::Records);
        }
        Ok(self.key.is_some())
    }

    /// Reads what is neither an object nor a string, up to one of `ends`.
    fn bare_word(&mut self, ends: &[u8]) -> io::Result<()> {
        self.bytes.clear();
        loop {
            let ahead = self.source.fill_buf()?;
            let end = ahead.iter().position(|byte| ends.contains(byte));
            let length = end.unwrap_or(ahead.len());
            self.bytes.extend(ahead[..length].iter().take(400_usize.saturating_sub(self.bytes.len())));
            self.source.consume(length);
            if end.is_some() || length == 0 {
                return Ok(());
            }
        }
    }

    /// How to read the parts of the value that is being scanned, if it is to be read in parts.
    fn parts(&self, scan: &Scan, is_broken: bool, probe: Probe) -> Option<Holds> {
        if self.holds() == Holds::Cells || self.bytes[0] != b'{' {
            return (self.bytes[0] == b'[' && self.holds() == Holds::Members && self.key.is_some())
                .then_some(Holds::Members);
        }
        let is_usual = scan.list_key(&self.bytes).is_some_and(|key| shape::is_list_key(&key));
        let is_very_long = !is_broken && self.bytes.len() > LONG_BYTES[1];
        if !(is_usual || is_very_long || is_broken && (!self.has_records || self.key.is_some())) {
            return None;
        }
        match probe(&scan.beginning(&self.bytes)?) {
            Shape::Envelope | Shape::Hollow => Some(Holds::Members),
            Shape::ByColumns if !is_broken => Some(Holds::Columns),
            Shape::Nothing if is_very_long && scan.depth() > 1 => Some(Holds::Members),
            _ => None,
        }
    }

    /// The record that starts here, or `None` for a fragment and for an envelope, whose parts come next.
    fn record(&mut self, probe: Probe) -> io::Result<Option<Record>> {
        let (line, indent, mut scan) = (self.line, self.indent.take(), Scan::default());
        let mut end = self.scan(&mut scan, LONG_BYTES[0]);
        for pause in [LONG_BYTES[1], usize::MAX, usize::MAX] {
            if matches!(end, End::Whole | End::OverLimit(_)) {
                break;
            } else if let Some(holds) = self.parts(&scan, !matches!(end, End::Paused), probe) {
                self.source.unread(&self.bytes[1..]);
                self.enter(self.bytes[0] == b'[', holds);
                return Ok(None);
            } else if !matches!(end, End::Paused) {
                break;
            }
            end = self.scan(&mut scan, pause);
        }
        let last_line = line + newlines(&self.bytes);
        let value = match &end {
            End::OverLimit(problem) => Err(problem.clone()),
            End::CutOff if last_line > line => {
                Err(format!("the record that starts here is cut off at line {last_line}; {GET_AGAIN}"))
            }
            End::CutOff => Err(cut_off()),
            _ => parse(&self.bytes).map_err(|error| invalid(&error, line)),
        };
        let has_key = |key: &&str| match &value {
            Ok(value) => value.get(key).is_some(),
            Err(_) => memmem::find(&self.bytes, format!("\"{key}\"").as_bytes()).is_some(),
        };
        let sought = self.sought.take().filter(|_| !self.thread_key.as_ref().is_some_and(has_key));
        let is_piece = sought.is_some();
        self.thread_key = self.thread_key.or_else(|| THREAD_KEYS.into_iter().find(has_key));
        let (is_whole, spot) = (matches!(end, End::Whole), self.spot());
        let saved = matches!(end, End::CutOff).then(|| scan.with_whole_posts(&self.bytes)).flatten();
        let saved = saved.filter(|saved| probe(saved).is_record());
        let opening = sought.or_else(|| (!is_whole).then(|| Opening::of(&self.bytes, indent)));
        if is_whole || self.bytes.len() > MAX_RECORD_BYTES {
            self.line = last_line;
        } else {
            // The next record may have been taken for a part of this one.
            self.source.unread(&self.bytes[1..]);
        }
        if let Some(opening) = opening {
            self.skip_to(&opening);
            self.indent = indent;
            self.key = self.is_in_object().then(String::new);
            self.sought = Some(opening).filter(|opening| opening.before_brace == 0 && self.thread_key.is_some());
        }
        self.has_records |= !matches!(spot, Spot::Member(_));
        let (value, problem) = match value {
            Ok(value) => (Some(value), None),
            Err(_) if saved.is_some() => {
                let place = format!("the JSON is cut off at line {last_line}, after this thread's last post");
                (saved, Some(format!("{place}; the thread was read, but the rest must be downloaded or copied again")))
            }
            Err(problem) => (None, Some(problem)),
        };
        Ok((!is_piece).then_some(Record { line, spot, value, problem }))
    }

    /// Moves one record's bytes from the source to `self.bytes`, or the next of them if there are more than `pause`.
    fn scan(&mut self, scan: &mut Scan, pause: usize) -> End {
        if scan.is_new() {
            self.bytes.clear();
        }
        loop {
            let ahead = self.source.peek(1);
            let ahead = &ahead[..ahead.len().min(LONG_BYTES[0])];
            if ahead.is_empty() {
                return End::CutOff;
            }
            let (length, end) = scan.advance(ahead, &mut self.bytes);
            self.source.consume(length);
            match end {
                _ if self.bytes.len() > MAX_RECORD_BYTES => return End::OverLimit(too_large()),
                Some(end) => return end,
                None if self.bytes.len() > pause => return End::Paused,
                None => {}
            }
        }
    }

    fn skip_to(&mut self, Opening { bytes: opening, before_brace }: &Opening) {
        let mut skipped = 0;
        while skipped < MAX_SKIPPED_BYTES {
            let ahead = self.source.peek(opening.len());
            if ahead.len() < opening.len() {
                break;
            }
            let found = memmem::find(ahead, opening);
            let length = found.map_or(ahead.len() + 1 - opening.len(), |start| start + before_brace);
            self.line += newlines(&ahead[..length]);
            self.source.consume(length);
            if found.is_some() {
                return;
            }
            skipped += length;
        }
        let failure = self.source.take_failure().or_else(|| {
            (skipped >= MAX_SKIPPED_BYTES).then(|| io::Error::other("no record follows soon; the rest was not read"))
        });
        self.source = Source::failing(failure);
        self.levels.clear();
    }
}

impl Opening {
    /// A brace at the same indent where each record has a line of its own, and otherwise the same first key.
    fn of(record: &[u8], indent: Option<usize>) -> Self {
        let first_key = memchr(b':', record).filter(|&colon| colon < 200).map(|colon| &record[..=colon]);
        match first_key.filter(|key| indent.is_none() || key.contains(&b'\n')) {
            Some(key) => Self { bytes: key.to_vec(), before_brace: 0 },
            None => {
                let indent = indent.unwrap_or(0).min(200);
                Self { bytes: format!("\n{:indent$}{{", "").into_bytes(), before_brace: indent + 1 }
            }
        }
    }
}

fn invalid(error: &serde_json::Error, first_line: usize) -> String {
    let message = error.to_string();
    let reason = message.split(" at line ").next().unwrap_or_default();
    let place = if error.line() > 1 { format!(" at line {}", first_line + error.line() - 1) } else { String::new() };
    format!("the record is not valid JSON ({reason}{place}); mend or remove it")
}

fn newlines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}

fn cut_off() -> String {
    format!("the JSON is cut off here; {GET_AGAIN}")
}
