//! JSON in any layout: tells each record's shape and hands it to the reader for that shape.

use serde_json::Value;

use super::json_split::{LIST_KEYS, Record, Splitter};
use super::sink::{Flow, Sink, Stop};
use super::source::Source;
use super::{discourse, github, record, stack_exchange};

/// Whether the input starts as JSON does. Logs start with brackets too: `[rank0]:`, `{'loss': 0.3}`.
pub(super) fn opens(source: &mut Source) -> bool {
    let is_opening = |byte: u8| byte.is_ascii_whitespace() || matches!(byte, b'[' | b'{');
    let head = source.peek_until(1 << 20, |byte| !is_opening(byte)).trim_ascii_start();
    let next = head.iter().find(|&&byte| !is_opening(byte));
    matches!(head.first(), Some(b'[' | b'{')) && matches!(next, None | Some(b'"' | b'}' | b']'))
}

pub(super) fn read(source: Source, sink: &mut Sink) -> Flow {
    let mut splitter = Splitter::new(source);
    loop {
        let next = splitter.next().map_err(|error| Stop::Broken(format!("line {}: {error}", splitter.line())));
        let Some(Record { line, value }) = next? else { return Ok(()) };
        let place = format!("line {line}");
        match value {
            Ok(value) => read_value(value, &place, sink)?,
            Err(problem) => sink.fail(place, problem)?,
        }
    }
}

fn read_value(mut value: Value, place: &str, sink: &mut Sink) -> Flow {
    if discourse::is_topic(&value) {
        match discourse::topic(&value, None) {
            Ok(thread) => sink.thread(place, thread),
            Err(problem) => sink.fail(place, problem),
        }
    } else if github::is_issue(&value) || github::is_comment(&value) {
        github::read(&value, place, sink)
    } else if stack_exchange::is_post(&value) {
        stack_exchange::read(&value, place, sink)
    } else if value.get("posts").is_some() {
        match record::thread(value, &sink.options) {
            Ok(thread) => sink.thread(place, thread),
            Err(problem) => sink.fail(place, problem),
        }
    } else if let Some(Value::Array(list)) =
        LIST_KEYS.iter().find(|key| value[**key].is_array()).map(|key| value[*key].take())
    {
        list.into_iter().try_for_each(|item| read_value(item, place, sink))
    } else {
        sink.fail(place, "this JSON is not a thread")
    }
}
