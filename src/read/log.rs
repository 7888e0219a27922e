//! A program's output: telling it from the data that it may print, and reading it to its end however long it is.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::io::{self, BufRead, Read};
use std::rc::Rc;

use serde_json::{Map, Value};

use super::sink::{Flow, Sink};
use super::source::Source;
use super::{MAX_RECORD_BYTES, json, screen};
use crate::Thread;
use crate::log::{Rank, Role, Stamps, role};
use crate::text::lines::{error_lines, shape};

/// How far into an input that starts like data the first sign of a log may lie.
pub(super) const SIGN_BYTES: usize = 1 << 20;
/// A log past the limit is kept or left out in pieces of about this size.
const PIECE_BYTES: usize = 32 << 10;
/// How many pieces are kept of each: its head, its tail, its first errors and its last.
const PIECES: usize = 32;
const MOST_SHAPES: usize = 100_000;

/// Whether lines that only a running program prints stand between the rows of `data`, whose cells `delimiters` part.
pub(super) fn interrupts(data: &[u8], delimiters: &[char]) -> bool {
    let data = String::from_utf8_lossy(&data[..data.len().min(SIGN_BYTES)]);
    let (stamps, mut is_quoted, mut progress) = (Stamps::of(&data), [false; 2], 0);
    let lines = || data.split(['\n', '\r']).filter(|line| !line.is_empty());
    lines().zip(lines().skip(1).chain([""])).any(|(line, next)| {
        // A backslash escapes a quote in some files, and is plain text in others.
        let (all, escaped) = (line.matches('"').count(), line.matches("\\\"").count());
        let is_free = is_quoted == [false; 2] && all == escaped;
        is_quoted = [is_quoted[0] ^ (all % 2 == 1), is_quoted[1] ^ ((all - escaped) % 2 == 1)];
        let text = stamps.split(line).1;
        let is_row = delimiters.is_empty() || line.contains(delimiters);
        // A cell may quote a traceback's first line, but then no frame follows.
        let opens_frames = || text.ends_with(':') && role(&screen::clean(stamps.split(next).1)) == Role::Frame;
        is_free
            && (!is_row || opens_frames())
            && match role(&screen::clean(text)) {
                Role::Header => true,
                Role::Exception(_) | Role::Failure(Rank::Own | Rank::Kill) => !is_row,
                Role::Progress if !is_row => std::mem::replace(&mut progress, 1) == 1,
                _ => false,
            }
    })
}

/// Whether `text` has a line that a running program prints, and that nobody would give as a problem of its own.
pub(super) fn is_output(text: &str) -> bool {
    let stamps = Stamps::of(text);
    let is_printed = |line| matches!(role(stamps.split(line).1), Role::Header | Role::Frame | Role::Progress);
    !text.starts_with('"') && screen::clean(text).lines().any(is_printed)
}

/// Whether a program printed the JSON that `source` opens with. Threads on a slow pipe must not wait for more.
pub(super) fn opens_with_json(source: &mut Source) -> bool {
    let mut has_begun = false;
    let ends_first_line = |byte: u8| {
        has_begun |= !byte.is_ascii_whitespace();
        has_begun && byte == b'\n'
    };
    let arrived = source.peek_until(SIGN_BYTES, ends_first_line);
    if json::names_text(arrived) {
        return interrupts(arrived, &['{']);
    }
    let first = arrived.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    role(&String::from_utf8_lossy(first)) == Role::Progress && is_figures_row(first)
        || interrupts(source.peek(SIGN_BYTES), &['{'])
}

fn is_figures_row(line: &[u8]) -> bool {
    let is_figure = |value: &Value| value.is_number() || value.as_str().is_some_and(|word| !word.contains(' '));
    serde_json::from_slice::<Map<String, Value>>(line).is_ok_and(|row| row.values().all(is_figure))
}

/// Whether the rows under a header hold only numbers, as a table of metrics does.
pub(super) fn is_figures(table: &str) -> bool {
    let is_figure = |word: &str| !word.contains(char::is_alphabetic) || word.parse::<f64>().is_ok();
    let mut rows = table.lines().skip(1).take(3).peekable();
    rows.peek().is_some() && rows.all(|row| row.split([',', ';', '\t', '|', ' ']).all(is_figure))
}

/// Whether the rest is more than can be held, and yet should be read. A packed file has no program behind it.
pub(super) fn is_too_long(source: &mut Source, is_packed: bool) -> bool {
    !is_packed && source.peek(MAX_RECORD_BYTES + 1).len() > MAX_RECORD_BYTES
}

pub(super) fn read(mut source: Source, is_packed: bool, sink: &mut Sink) -> Flow {
    if !is_too_long(&mut source, is_packed) {
        return sink.only_thread(Thread::from_text(screen::clean(&String::from_utf8_lossy(&source.read_rest()?))));
    }
    let (text, bytes) = abridged(&mut source);
    let mut thread = Thread::from_text(text);
    thread.warnings.push(format!("of its {} MiB, only the start, the end and the errors are kept", bytes >> 20));
    sink.only_thread(thread)?;
    source.take_failure().map_or(Ok(()), |failure| Err(failure.into()))
}

/// All that matters of what a running program prints.
pub(crate) fn printed(output: impl Read + 'static) -> String {
    abridged(&mut Source::new(Box::new(output))).0
}

/// Keeps the head, the tail, and each new error with what surrounds it. To stop reading would kill the writer.
/// Also gives the length of the whole.
fn abridged(source: &mut Source) -> (String, usize) {
    let (mut kept, mut late_errors, mut tail) =
        (Vec::new(), VecDeque::new(), VecDeque::<(usize, bool, Vec<u8>)>::new());
    let (mut shapes, mut follows_error, mut bytes) = (HashSet::new(), false, 0);
    for index in 0.. {
        let ahead = source.peek(2 * PIECE_BYTES);
        let window = &ahead[..ahead.len().min(2 * PIECE_BYTES)];
        let line_end = window.get(PIECE_BYTES..).and_then(|rest| memchr::memchr2(b'\n', b'\r', rest));
        let piece = window[..line_end.map_or(window.len(), |end| PIECE_BYTES + end + 1)].to_vec();
        if piece.is_empty() {
            break;
        }
        source.consume(piece.len());
        bytes += piece.len();
        if shapes.len() > MOST_SHAPES {
            shapes.clear();
        }
        let has_error = error_lines(&piece).filter(|line| shapes.insert(shape(line))).count() > 0;
        if let Some((_, is_wanted, _)) = tail.back_mut() {
            *is_wanted |= has_error;
        }
        tail.push_back((index, index < PIECES || has_error || follows_error, piece));
        follows_error = has_error;
        if tail.len() > PIECES
            && let Some(wanted @ (_, true, _)) = tail.pop_front()
        {
            if kept.len() < 2 * PIECES {
                kept.push(wanted)
            } else {
                late_errors.push_back(wanted)
            }
            late_errors.drain(..late_errors.len().saturating_sub(PIECES));
        }
    }
    let text: Vec<u8> = kept.into_iter().chain(late_errors).chain(tail).flat_map(|(_, _, piece)| piece).collect();
    (screen::clean(&String::from_utf8_lossy(&text)), bytes)
}

/// JSON rows are passed on as they arrive, so a log that opens with some may show itself only later.
pub(super) fn read_after_json(source: Source, is_packed: bool, sink: &mut Sink) -> Flow {
    let source = Rc::new(RefCell::new(source));
    json::read(Source::new(Box::new(Rows { source: source.clone(), at_line_start: false, cleared: 0 })), sink)?;
    let mut rest = source.replace(Source::failing(None));
    if rest.peek(1).is_empty() { Ok(()) } else { read(rest, is_packed, sink) }
}

/// Ends where JSON turns into a log, which then stays in the shared source.
struct Rows {
    source: Rc<RefCell<Source>>,
    at_line_start: bool,
    /// The lines ahead are known to be no log for so many bytes.
    cleared: usize,
}

impl Read for Rows {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut source = self.source.borrow_mut();
        let is_json = |byte: &u8| byte.is_ascii_whitespace() || b"{}],\"".contains(byte);
        if self.at_line_start && self.cleared == 0 && !source.peek(1).first().is_none_or(is_json) {
            if interrupts(source.peek(SIGN_BYTES), &['{']) {
                return Ok(0);
            }
            self.cleared = SIGN_BYTES;
        }
        source.start_record();
        let ahead = source.fill_buf()?;
        let ahead = &ahead[..ahead.len().min(out.len())];
        let stray = memchr::memchr_iter(b'\n', ahead).find(|&end| !ahead.get(end + 1).is_none_or(is_json));
        let length = stray.map_or(ahead.len(), |end| end + 1);
        out[..length].copy_from_slice(&ahead[..length]);
        (self.at_line_start, self.cleared) = (out[..length].ends_with(b"\n"), self.cleared.saturating_sub(length));
        source.consume(length);
        Ok(length)
    }
}
