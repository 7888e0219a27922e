//! A table that a program holds in memory, such as a DataFrame. Each thread knows the rows that it came from.

use serde_json::{Value, json};

use super::columns::Columns;
use super::sink::{Flow, Sink, Stop};
use super::table::Table;
use crate::thread::ROWS;

pub(super) fn read(mut names: Vec<String>, rows: Vec<Vec<Value>>, sink: &mut Sink) -> Flow {
    // First as they are, so that a refusal lists only the user's columns.
    let width = Columns::of_header(names.clone(), sink).map_err(Stop::Broken)?.len();
    names.push(ROWS.into());
    let columns = Columns::of_header(names, sink).map_err(Stop::Broken)?;
    let mut table = Table::new(sink);
    for (index, mut cells) in rows.into_iter().enumerate() {
        cells.resize(width, Value::Null);
        cells.push(json!([index]));
        table.row(&columns, cells, &format!("row {index}"), sink)?;
    }
    table.finish(sink)
}
