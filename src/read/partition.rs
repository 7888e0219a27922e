//! The folders that Spark, Hive and Arrow write: a column's values are in their names, as in `label=a/part-0.parquet`.

use std::path::Path;

use serde_json::Value;

/// What these tools leave beside the data.
const MARKERS: &[&str] = &["_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_spark_metadata"];
const MARKER_OPENINGS: &[&str] = &["_started_", "_committed_"];
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) fn is_marker(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    is_marker_name(name) || is_part(path) && path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0)
}

pub(super) fn is_marker_name(name: &str) -> bool {
    MARKERS.contains(&name) || MARKER_OPENINGS.iter().any(|opening| name.starts_with(opening))
}

/// Whether the file is one worker's share of a table, which may well have no rows.
pub(super) fn is_part(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.strip_prefix("part-").is_some_and(|rest| rest.bytes().take(5).filter(u8::is_ascii_digit).count() == 5)
}

/// The columns that the folders right above a file give to all of its rows.
pub(super) fn columns(file: &Path) -> Vec<(String, Value)> {
    let column = |folder: &Path| {
        let name = folder.file_name()?.to_str().filter(|name| name.find('=') > Some(0))?;
        let name = name.replace('+', "%2B").replace('&', "%26");
        let (name, value) = url::form_urlencoded::parse(name.as_bytes()).next()?;
        Some((name.into_owned(), if value == NO_VALUE { Value::Null } else { value.into() }))
    };
    file.ancestors().skip(1).map_while(column).collect()
}
