//! fastText's training data: a line for each example, with its labels as words that start with `__label__`.

use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;

use super::sink::{Flow, Sink, Stop};
use super::source::{CHUNK, Source};
use super::{label_cell, screen};
use crate::{Post, Thread};

/// fastText's own scripts leave a comma after the label.
static LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|\s)__label__([^\s,]+)(?: ?,)?").unwrap());

/// Whether most lines start or end with a label. A log may show a few.
pub(super) fn opens(head: &str) -> bool {
    let head = if head.contains("__label__") { screen::clean(head) } else { return false };
    let lines = Vec::from_iter(head.lines().map(str::trim).filter(|line| !line.is_empty()).take(50));
    let is_label = |word: Option<&str>| word.is_some_and(|word| word.starts_with("__label__"));
    let is_example = |line: &str| is_label(Some(line)) || lines.len() > 1 && is_label(line.split_whitespace().last());
    lines.first().is_some_and(|line| is_example(line))
        && lines.iter().filter(|line| is_example(line)).count() * 2 > lines.len()
}

pub(super) fn read(mut source: Source, sink: &mut Sink) -> Flow {
    let end = if source.peek(CHUNK).trim_ascii_end().contains(&b'\n') { b'\n' } else { b'\r' };
    let mut bytes = Vec::new();
    for number in 1_u64.. {
        bytes.clear();
        if source.read_until(end, &mut bytes).map_err(|error| Stop::Broken(format!("line {number}: {error}")))? == 0 {
            break;
        } else if bytes.trim_ascii().is_empty() {
            // Empty lines count towards the next record, or there could be no end to them.
            continue;
        }
        source.start_record();
        let mut line = String::from_utf8_lossy(bytes.trim_ascii());
        if bytes.contains(&0x1b) {
            line = screen::clean(&line).into();
        }
        let text = LABEL.replace_all(&line, "").trim().to_owned();
        let mut thread = Thread { posts: vec![Post { text, ..Post::default() }], ..Thread::default() };
        let names = LABEL.captures_iter(&line).map(|label| label[1].to_owned()).collect();
        label_cell::set_cause(&mut thread, label_cell::labels(&names));
        sink.thread(format_args!("line {number}"), thread)?;
    }
    Ok(())
}
