//! Parquet. Each row is read as the JSON object with the same fields, so nested posts work too.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use jiff::Timestamp;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use serde_json::Value;

use super::MAX_RECORD_BYTES;
use super::columns::Columns;
use super::json::Shapes;
use super::sink::{Flow, Sink, Stop, broken};
use super::source::too_large;
use super::table::Table;

pub(super) const MAGIC_BYTES: usize = 5;
/// Rows are decoded this many at a time; threads are long, so few.
const BATCH_ROWS: usize = 64;

pub(super) fn opens(head: &[u8]) -> bool {
    // Thrift follows, which starts with no letter or space.
    head.strip_prefix(b"PAR1").is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_control))
}

pub(super) fn read_bytes(bytes: Vec<u8>, sink: &mut Sink) -> Flow {
    // The type that `parquet` reads from memory, which it does not export itself.
    read(axum::body::Bytes::from(bytes), sink)
}

pub(super) fn read(input: impl ChunkReader + 'static, sink: &mut Sink) -> Flow {
    let file = guarded(|| SerializedFileReader::new(input))
        .map_err(|error| Stop::Broken(format!("the Parquet file is cut off or damaged ({error}); get it again")))?;
    let schema = file.metadata().file_metadata().schema();
    let names: Vec<String> = schema.get_fields().iter().map(|field| field.name().to_owned()).collect();
    let is_nested = schema
        .get_fields()
        .iter()
        .any(|field| field.is_group() && ["posts", "post_stream", "comments", "answers"].contains(&field.name()));
    let columns = if is_nested { None } else { Some(Columns::of_header(names, &sink.options).map_err(Stop::Broken)?) };
    let (mut table, mut shapes, mut end) = (Table::new(sink), Shapes::new(sink), Ok(()));
    let mut rows = RowIter::from_file_into(Box::new(file)).with_batch_size(BATCH_ROWS);
    for (row, number) in std::iter::from_fn(|| guarded(|| rows.next().transpose()).transpose()).zip(1_u64..) {
        let (place, mut bytes) = (format!("row {number}"), 0);
        match (row.map(|row| fields(&row, &mut bytes)), &columns) {
            (Err(error), _) => {
                end = broken(format!("{place}: the Parquet file cannot be read from here on ({error})"));
                break;
            }
            _ if bytes > MAX_RECORD_BYTES => sink.fail(place, too_large())?,
            (Ok(row), Some(columns)) => {
                table.row(columns, row.into_iter().map(|(_, cell)| cell).collect(), &place, sink)?
            }
            (Ok(row), None) => shapes.read(row.into_iter().collect(), &place, sink)?,
        }
    }
    table.finish(sink).and(shapes.finish(sink)).and(end)
}

thread_local! {
static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// The `parquet` crate panics on some damaged files.
fn guarded<T>(decode: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, String> {
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(false);
    outcome.map_err(|_| "its data is damaged".to_owned())?.map_err(|error| error.to_string())
}

/// Keeps those panics, which become ordinary errors, off standard error. The hook is the whole process's, so this is
/// for the command to call, not the library.
pub(crate) fn hush_parquet_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IS_GUARDED.get() {
            usual(info)
        }
    }));
}

/// Adds the length of the row's text to `bytes`.
fn fields(row: &Row, bytes: &mut usize) -> Vec<(String, Value)> {
    row.get_column_iter().map(|(name, field)| (name.clone(), value(field, bytes))).collect()
}

fn value(field: &Field, bytes: &mut usize) -> Value {
    let mut text = |text: &[u8]| {
        *bytes += text.len();
        if *bytes > MAX_RECORD_BYTES { Value::Null } else { String::from_utf8_lossy(text).into() }
    };
    let time = |time: Result<Timestamp, _>| time.map_or(Value::Null, |time| time.to_string().into());
    match field {
        Field::Null => Value::Null,
        Field::Bool(flag) => (*flag).into(),
        Field::Str(string) => text(string.as_bytes()),
        Field::Bytes(string) => text(string.data()),
        Field::Date(days) => time(Timestamp::from_second(i64::from(*days) * 86_400)),
        Field::TimestampMillis(count) => time(Timestamp::from_millisecond(*count)),
        Field::TimestampMicros(count) => time(Timestamp::from_microsecond(*count)),
        Field::Group(row) => fields(row, bytes).into_iter().collect(),
        Field::ListInternal(list) => list.elements().iter().map(|element| value(element, bytes)).collect(),
        Field::MapInternal(map) => {
            let key = |key: &Field| key.to_string().trim_matches('"').to_owned();
            map.entries().iter().map(|(name, entry)| (key(name), value(entry, bytes))).collect()
        }
        number => serde_json::from_str(&number.to_string()).unwrap_or_default(),
    }
}
