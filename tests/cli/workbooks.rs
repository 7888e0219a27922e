//! Excel and OpenDocument workbooks.

use crate::archives::{unzip, zip};
use crate::formats::{convert, convert_with, fixture, ids, texts};

/// The fixture with one of its texts replaced.
fn edited(name: &str, from: &str, to: &str) -> Vec<u8> {
    let edit = |(name, part): (String, Vec<u8>)| (name, String::from_utf8_lossy(&part).replace(from, to).into_bytes());
    zip(&Vec::from_iter(unzip(&fixture(name)).into_iter().map(edit)))
}

#[test]
fn the_sheets_with_posts_are_read_and_the_others_named() {
    for name in ["sheets.xlsx", "sheets.ods"] {
        let ran = convert(fixture(name)).fails(0, &["sheet About was left out", "sheet Legend was left out"]);
        assert_eq!(ran.stderr.lines().count(), 2, "{}", ran.stderr);
        assert_eq!(ids(&ran), ["1234567890123", "7", "stdin/More#1"], "{name}");
        let threads = ran.json_lines();
        // The ticket's number is one merged cell, and the dates order its rows.
        assert_eq!(texts(&threads[0]), ["The loss is NaN", "Lower the\nlearning rate"]);
        assert_eq!(threads[0]["posts"][0]["created_at"], "2024-02-01T09:30:00");
        assert_eq!(texts(&threads[1]), ["404"]);
        assert_eq!(threads[2]["labels"]["cause"], "memory_capacity");
    }
}

#[test]
fn a_flag_chooses_the_sheets_that_have_its_column() {
    let book = edited("sheets.xlsx", ">Body<", ">Grievance<");
    assert_eq!(ids(&convert(&book).fails(0, &["sheet Posts was left out"])), ["stdin#1"]);
    assert_eq!(ids(&convert_with(&["--text-column", "Grievance"], &book).ok()), ["1234567890123", "7"]);
    let hidden = edited("sheets.xlsx", "name=\"More\"", "name=\"More\" state=\"hidden\"");
    assert_eq!(ids(&convert(hidden).fails(0, &["More was left out, as it is hidden"])), ["1234567890123", "7"]);
}

#[test]
fn a_workbook_that_would_fill_the_memory_is_refused() {
    let repeated = "<table:table-row table:number-rows-repeated=\"1000000\">";
    convert(edited("sheets.ods", "<table:table-row>", repeated)).fails(1, &["limit of 64 MiB", "save it as CSV"]);
    let long = format!("<sheetData>{}", " ".repeat(65 << 20));
    let mut parts = unzip(&fixture("sheets.xlsx"));
    parts.iter_mut().find(|(name, _)| name.ends_with("sheet2.xml")).unwrap().1 = long.into_bytes();
    convert(zip(&parts)).fails(1, &["limit of 64 MiB"]);
}
