//! Excel and OpenDocument workbooks: what `calamine` may safely open, and each sheet's rows as text.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Seek};

use calamine::{Data, Ods, Reader, SheetType, SheetVisible, Sheets, Xlsx};
use memchr::memmem;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::allowance::Allowance;
use super::decode::damaged;
use super::sheet::{self, Fit, Rows, Span};
use super::sink::{Flow, Sink, Stop, broken};
use super::source::{CHUNK, too_large};
use super::{MAX_RECORD_BYTES, html};

const MAX_COLUMNS: usize = 16_384;
/// What `calamine` spends on a cell of an OpenDocument sheet, beside its text.
const CELL_BYTES: usize = 56;

/// Each sheet's merged cells.
type Merged = HashMap<String, Vec<Span>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Excel,
    OpenDocument,
}

pub(super) fn kind(zip: &mut ZipArchive<impl Read + Seek>) -> Option<Kind> {
    if zip.index_for_name("xl/workbook.xml").is_some() {
        return Some(Kind::Excel);
    }
    let media_type = io::read_to_string(zip.by_name("mimetype").ok()?.take(100)).ok()?;
    media_type.contains("opendocument.spreadsheet").then_some(Kind::OpenDocument)
}

pub(super) fn read<R: Read + Seek>(kind: Kind, mut zip: ZipArchive<R>, allowance: &Allowance, sink: &mut Sink) -> Flow {
    let mut merged = Merged::new();
    for index in 0..zip.len() {
        let part = zip.by_index(index).map_err(unreadable)?;
        let is_content = kind == Kind::OpenDocument && part.name_raw().eq_ignore_ascii_case(b"content.xml");
        let streams = kind == Kind::Excel && part.name_raw().starts_with(b"xl/worksheets/");
        let part = BufReader::with_capacity(CHUNK, allowance.spending(part));
        if is_content { check_cells(part, &mut merged) } else { check_length(part, streams) }
            .map_err(|error| damaged("sheet's", error))?;
    }
    let mut book = match kind {
        Kind::Excel => Sheets::Xlsx(Xlsx::new(zip.into_inner()).map_err(unreadable)?),
        Kind::OpenDocument => Sheets::Ods(Ods::new(zip.into_inner()).map_err(unreadable)?),
    };
    let mut sheets = Vec::new();
    for sheet in book.sheets_metadata().to_vec().into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        if let Some(fit) = sheet::fit(rows(&mut book, &sheet.name, allowance)?, sink) {
            sheets.push((sheet.name, (fit != Fit::None, sheet.visible == SheetVisible::Visible, fit)));
        }
    }
    let best = sheets.iter().map(|(_, rank)| *rank).max();
    let is_alone = sheets.iter().filter(|(_, rank)| Some(*rank) == best).count() == 1;
    for (name, rank) in &sheets {
        let shown: String = crate::secrets::quoted(name, 100).chars().filter(|c| !c.is_control()).collect();
        let mut read = |sink: &mut Sink| {
            let mut spans = merged.remove(name).unwrap_or_default();
            if let Sheets::Xlsx(excel) = &mut book {
                spans.extend(excel.merge_cells_by_sheet_name(name).into_iter().flatten().map(|cells| Span {
                    top: cells.start.0.saturating_add(1),
                    bottom: cells.end.0.saturating_add(1),
                    column: cells.start.1 as usize,
                }));
            }
            sheet::read(sheet::unmerged(rows(&mut book, name, allowance)?, spans, allowance), sink)
        };
        match rank {
            _ if Some(*rank) == best && is_alone => read(sink)?,
            _ if Some(*rank) == best => sink.within(&shown, &format!("{}/{shown}", sink.short_name()), read)?,
            (true, false, _) => sink.note(&format!("sheet {shown} was left out, as it is hidden"))?,
            _ => sink.note(&format!("sheet {shown} was left out; to have it read, name its column of posts `text`"))?,
        }
    }
    Ok(())
}

fn unreadable(error: impl std::fmt::Display) -> Stop {
    let error = crate::secrets::quoted(&error.to_string(), 200);
    Stop::Broken(format!("the workbook cannot be read ({}); save it again, without a password", error.escape_debug()))
}

fn too_much_to_hold() -> io::Error {
    let most = MAX_RECORD_BYTES >> 20;
    io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("holds more than the limit of {most} MiB at once; save it as CSV"),
    )
}

/// An Excel sheet is held a row at a time, and any other part whole. The texts of all sheets are one such part.
fn check_length(mut part: impl BufRead, streams: bool) -> io::Result<()> {
    let (mut held, most) = (0, if streams { MAX_RECORD_BYTES } else { 2 * MAX_RECORD_BYTES });
    while let ahead @ [_, ..] = part.fill_buf()? {
        let length = ahead.len();
        held = if streams && memmem::find(ahead, b"row>").is_some() { 0 } else { held + length };
        if held > most {
            return Err(too_much_to_hold());
        }
        part.consume(length);
    }
    Ok(())
}

/// OpenDocument says how often a row or a cell repeats, and `calamine` holds each repeat. It does not
/// tell of merged cells, so they are noted here.
fn check_cells(content: impl BufRead, merged: &mut Merged) -> io::Result<()> {
    let repeats = |tag: &BytesStart, name: &str| {
        let count = tag.try_get_attribute(name).ok().flatten();
        count.and_then(|count| count.value.parse::<f64>().ok()).unwrap_or(1.0).max(1.0)
    };
    let (mut xml, mut buffer) = (quick_xml::Reader::from_reader(content.take(0)), Vec::new());
    let (mut rows, mut row_repeats, mut column, mut cell_repeats) = (0.0, 1.0, 0.0, 1.0);
    let (mut bytes, mut grid, mut width, mut sheet) = (0.0, 0.0, 0.0_f64, String::new());
    loop {
        buffer.clear();
        xml.get_mut().set_limit(MAX_RECORD_BYTES as u64);
        let event = xml.read_event_into(&mut buffer);
        if xml.get_ref().limit() == 0 || bytes + grid > 1.5 * MAX_RECORD_BYTES as f64 {
            return Err(too_much_to_hold());
        }
        let text = match event.map_err(io::Error::other)? {
            Event::Start(tag) | Event::Empty(tag) => match tag.name().as_ref() {
                "table:table" => {
                    (bytes, grid, rows, width) = (bytes + grid, 0.0, 0.0, 0.0);
                    let name = tag.try_get_attribute("table:name").ok().flatten();
                    sheet = name.map(|name| html::unescape(&name.value)).unwrap_or_default();
                    continue;
                }
                "table:table-row" => {
                    (row_repeats, column, cell_repeats) = (repeats(&tag, "table:number-rows-repeated"), 0.0, 0.0);
                    rows += row_repeats;
                    continue;
                }
                "table:table-cell" | "table:covered-table-cell" => {
                    bytes += cell_repeats * CELL_BYTES as f64;
                    cell_repeats = repeats(&tag, "table:number-columns-repeated");
                    let height = repeats(&tag, "table:number-rows-spanned");
                    if height > 1.0 {
                        merged.entry(sheet.clone()).or_default().push(Span {
                            top: rows as u32,
                            bottom: (rows + height - 1.0) as u32,
                            column: column as usize,
                        });
                    }
                    column += cell_repeats;
                    if !tag.contains("office:") && !tag.contains("formula") {
                        continue;
                    }
                    tag.len() as f64
                }
                "text:s" => repeats(&tag, "text:c"),
                _ => continue,
            },
            Event::Text(text) if !text.trim().is_empty() => text.len() as f64,
            Event::Eof => return Ok(()),
            _ => continue,
        };
        width = width.max(column);
        (bytes, grid) = (bytes + text * row_repeats * cell_repeats, rows * width * CELL_BYTES as f64);
    }
}

fn rows<'a, R: Read + Seek>(book: &'a mut Sheets<R>, sheet: &str, allowance: &'a Allowance) -> Flow<Rows<'a>> {
    let Sheets::Xlsx(excel) = book else {
        let range = book.worksheet_range(sheet).map_err(unreadable)?;
        let (top, left) = range.start().unwrap_or_default();
        let rows = range
            .into_rows()
            .map(move |cells| std::iter::repeat_n(Data::Empty, left as usize).chain(cells).map(text).collect());
        return Ok(Box::new((top + 1..).zip(rows).map(Ok)));
    };
    let mut cells = excel.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let mut cells = std::iter::from_fn(move || cells.next_cell().transpose()).peekable();
    let mut next_row = move || {
        let (mut number, mut row, mut bytes) = (None, Vec::new(), 0);
        while let Some(cell) =
            cells.next_if(|cell| cell.as_ref().ok().zip(number).is_none_or(|(cell, row)| cell.get_position().0 == row))
        {
            let cell = cell.map_err(unreadable)?;
            let ((own, column), text) = (cell.get_position(), text(cell.get_value().clone().into()));
            (number, bytes) = (Some(own), bytes + text.len());
            if bytes > MAX_RECORD_BYTES || column as usize >= MAX_COLUMNS {
                return broken(format!("row {}: {}", own.saturating_add(1), too_large()));
            } else if !text.is_empty() {
                row.resize(row.len().max(column as usize + 1), String::new());
                row[column as usize] = text;
            }
        }
        // A long text may be stored once, and stand in every row.
        allowance.spend(bytes + row.len())?;
        Ok(number.map(|number| (number.saturating_add(1), row)))
    };
    Ok(Box::new(std::iter::from_fn(move || next_row().transpose())))
}

/// A cell as CSV would hold it, but with dates that read one way only.
fn text(cell: Data) -> String {
    match cell {
        Data::String(text) => text,
        Data::DateTime(date) if date.is_datetime() => match date.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")
            }
        },
        other => other.to_string(),
    }
}
