//! One sheet of a workbook as a table: where its header is, and whether it holds threads at all.

use std::collections::BTreeMap;

use serde_json::Value;

use super::allowance::Allowance;
use super::columns::{self, Columns, Role};
use super::csv_split::{filled_width, is_blank};
use super::delimited::MAX_TITLE_LINES;
use super::sink::{Flow, Sink, Stop};
use super::table::Table;
use super::{Options, headerless};

/// Each row's number and cells.
pub(super) type Rows<'a> = Box<dyn Iterator<Item = Flow<(u32, Vec<String>)>> + 'a>;

/// Of a workbook's sheets, those that fit best are read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    None,
    /// Labels with their descriptions, or prose with no header: beside a table, these explain it.
    Notes,
    Table,
}

/// A cell that is merged with those below it.
pub(super) struct Span {
    pub top: u32,
    pub bottom: u32,
    pub column: usize,
}

/// Gives a merged cell to each row that it covers, as where a ticket's number stands beside all of its posts.
pub(super) fn unmerged<'a>(rows: Rows<'a>, mut spans: Vec<Span>, allowance: &'a Allowance) -> Rows<'a> {
    spans.sort_by_key(|span| std::cmp::Reverse(span.top));
    let mut open = BTreeMap::<usize, (u32, String)>::new();
    Box::new(rows.filter(is_filled).map(move |row| {
        let (number, mut cells) = row?;
        open.retain(|_, (bottom, _)| *bottom >= number);
        for (&column, (_, text)) in &open {
            allowance.spend(text.len())?;
            cells.resize(cells.len().max(column + 1), String::new());
            if cells[column].is_empty() {
                cells[column].clone_from(text);
            }
        }
        while let Some(span) = spans.pop_if(|span| span.top <= number) {
            let text = cells.get(span.column).filter(|_| span.top == number);
            open.extend(text.map(|text| (span.column, (span.bottom, text.clone()))));
        }
        Ok((number, cells))
    }))
}

/// `None` for an empty sheet.
pub(super) fn fit(rows: Rows, sink: &Sink) -> Option<Fit> {
    let mut rows = rows.filter(is_filled).peekable();
    rows.peek()?;
    let (_, top) = top(&mut rows).unwrap_or_default();
    let Some(header) = header(&top, &sink.options) else { return Some(Fit::Notes) };
    let Ok(columns) = Columns::of_header(names(&top[header]), sink) else { return Some(Fit::None) };
    let is_described = columns.name(Role::Text).is_some_and(|name| name.eq_ignore_ascii_case("description"));
    let is_glossary = is_described && top[header].iter().filter(|name| !name.is_empty()).count() == 2;
    Some(if is_glossary && sink.options.text_column.is_none() { Fit::Notes } else { Fit::Table })
}

pub(super) fn read(mut rows: Rows, sink: &mut Sink) -> Flow {
    let (numbers, top) = top(&mut rows)?;
    let (header, skipped) = match header(&top, &sink.options) {
        Some(header) => (names(&top[header]), header + 1),
        None => (headerless::names(&top, sink)?, 0),
    };
    let columns = Columns::of_header(header.clone(), sink).map_err(Stop::Broken)?;
    let mut table = Table::new(sink);
    let end = numbers.into_iter().zip(top).skip(skipped).map(Ok).chain(rows).try_for_each(|row| {
        let (number, cells) = row?;
        if filled_width(&cells) > header.len() {
            sink.note_once(
                "beside",
                format_args!("cells to the right of the header were left out, the first in row {number}"),
            )?;
        }
        if cells[..filled_width(&cells)] == header[..filled_width(&header)] {
            return Ok(());
        }
        table.row(&columns, cells.into_iter().map(Value::from).collect(), &format!("row {number}"), sink)
    });
    table.is_cut_off = end.is_err();
    table.finish(sink).and(end)
}

fn is_filled(row: &Flow<(u32, Vec<String>)>) -> bool {
    !row.as_ref().is_ok_and(|(_, cells)| is_blank(cells))
}

/// The first rows, all of one width, and their numbers.
fn top(rows: &mut impl Iterator<Item = Flow<(u32, Vec<String>)>>) -> Flow<(Vec<u32>, Vec<Vec<String>>)> {
    let (mut numbers, mut top, mut bytes) = (Vec::new(), Vec::<Vec<String>>::new(), 0);
    while top.len() < headerless::ROWS_JUDGED
        && bytes < 1 << 20
        && let Some((number, cells)) = rows.next().transpose()?
    {
        bytes += cells.iter().map(String::len).sum::<usize>();
        numbers.push(number);
        top.push(cells);
    }
    let width = top.iter().map(|cells| filled_width(cells)).max().unwrap_or(0);
    top.iter_mut().for_each(|cells| cells.resize(width, String::new()));
    Ok((numbers, top))
}

/// The row that names the text and the most other columns, or else the first of the widest. `None` if there is none.
fn header(top: &[Vec<String>], options: &Options) -> Option<usize> {
    let rank = |cells: &[String]| {
        let count = |test: &dyn Fn(&str) -> bool| cells.iter().filter(|cell| test(cell.trim())).count();
        let (names_text, filled) =
            (count(&|name| columns::names_text(name, options)) > 0, count(&|name| !name.is_empty()));
        let is_plain = count(&|name| name.split_whitespace().count() > 6) == 0;
        (names_text && filled > 1 && is_plain, names_text && filled == 1, filled, is_plain)
    };
    let ranked = top.iter().take(MAX_TITLE_LINES + 1).map(|cells| rank(cells)).enumerate().rev();
    let (index, (is_named, is_alone, _, is_plain)) = ranked.max_by_key(|(_, rank)| *rank)?;
    let has_titles = top[..index].iter().any(|cells| rank(cells).2 < rank(&top[index]).2);
    let has_header = is_named || is_alone || is_plain && (index == 0 || has_titles);
    (!headerless::are_rows(top, true, has_header, options)).then_some(index)
}

fn names(header: &[String]) -> Vec<String> {
    header.iter().map(|name| name.trim().to_owned()).collect()
}
