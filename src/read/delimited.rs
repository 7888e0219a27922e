//! CSV and its kin: commas, semicolons, tabs or pipes, perhaps with a title above the header.

use csv::ReaderBuilder;
use serde_json::Value;

use super::columns::{self, Columns, Role};
use super::csv_habits::Habits;
use super::csv_rows::{Row, Rows};
use super::csv_split::{self, Quotes, filled_width, is_blank};
use super::sink::{Flow, Sink, Stop, broken};
use super::source::Source;
use super::table::Table;
use super::{Options, headerless, log};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Stands in for the delimiter of a table with one column.
const NO_DELIMITER: u8 = 0x1f;
/// How many lines may stand above the header.
pub(super) const MAX_TITLE_LINES: usize = 10;

/// In a row. A spreadsheet has half as many rows, and a compressed file could have no end of them.
const MAX_EMPTY_ROWS: usize = 1 << 21;

pub(super) struct Layout {
    pub header_start: usize,
    header_line: u64,
    delimiter: u8,
    /// For a table that has no header.
    names: Option<Vec<String>>,
}

/// How the input is laid out, if it is a table. Prose and logs have commas too, so unless the file's name or a flag
/// says that it is one, its rows must bear that out.
pub(super) fn layout(head: &str, sink: &mut Sink) -> Flow<Option<Layout>> {
    let is_expected = sink.has_extension("csv") || sink.has_extension("tsv") || sink.options.text_column.is_some();
    let header = under_header(head, is_expected, &sink.options);
    let has_header = header.as_ref().is_some_and(|(is_sure, _)| *is_sure);
    let is_log = |delimiter: u8| log::interrupts(head.as_bytes(), &[delimiter.into()]);

    let remarks = Vec::from_iter(head.split_inclusive('\n').take_while(|line| is_expected && is_remark(line)));
    let (header_start, header_line) = (remarks.concat().len(), remarks.len() as u64 + 1);
    // Text holds commas far more often than tabs.
    for delimiter in [b'\t', b'|', b';', b',', NO_DELIMITER] {
        let rows = first_rows(&head[header_start..], delimiter);
        let is_split = rows.first().is_some_and(|row| row.len() > 1) || delimiter == NO_DELIMITER;
        let is_whole_line = delimiter == NO_DELIMITER && (header.is_some() || log::is_output(head));
        if is_split
            && !is_whole_line
            && headerless::are_rows(&rows, is_expected, has_header, &sink.options)
            && (delimiter == NO_DELIMITER || !is_log(delimiter))
        {
            let names = Some(headerless::names(&rows, sink)?);
            return Ok(Some(Layout { header_start, header_line, delimiter, names }));
        }
    }
    Ok(header.map(|(_, layout)| layout))
}

fn is_remark(line: &&str) -> bool {
    line.starts_with("# ") || line.starts_with("```") || line.trim().is_empty()
}

/// The rows that are not empty, without one that the end of `head` may have cut.
fn first_rows(mut head: &str, delimiter: u8) -> Vec<Vec<String>> {
    let (is_partial, mut rows) = (head.len() > 32 << 10, Vec::new());
    while !head.is_empty() && rows.len() < headerless::ROWS_JUDGED {
        let mut row = csv_split::split(head.as_bytes(), delimiter, Quotes::Doubled);
        if row.reaches_end && is_partial {
            break;
        } else if row.fault.is_some() {
            row = csv_split::split(head.as_bytes(), delimiter, Quotes::Loose);
        }
        head = &head[row.length..];
        rows.extend((!is_blank(&row.cells) && row.cells != ["```"]).then_some(row.cells));
    }
    rows
}

/// The likeliest header, and whether it names the text or is the first line.
fn under_header(head: &str, is_expected: bool, options: &Options) -> Option<(bool, Layout)> {
    let (mut candidates, mut header_start, mut header_line, mut titles) = (Vec::new(), 0, 1, 0);
    for line in head.split_inclusive(['\n', '\r']) {
        for delimiter in DELIMITERS.into_iter().chain([NO_DELIMITER]).filter(|_| !line.trim().is_empty()) {
            let Some(shape) = Shape::of(&head[header_start..], delimiter) else { continue };
            let count = |test: &dyn Fn(&str) -> bool| shape.names.iter().filter(|name| test(name)).count();
            let names_text = count(&|name| columns::names_text(name, options)) > 0;
            let usual = count(&columns::is_usual_name);
            let is_plausible = match shape.names.len() {
                1 if is_expected => {
                    let is_unknown =
                        titles == 0 && options.text_column.is_none() && shape.rows > 1 && shape.has_bare_names();
                    (names_text || is_unknown && !log::is_output(head)) && delimiter == NO_DELIMITER
                }
                1 => titles == 0 && delimiter == NO_DELIMITER && shape.names[0] == "text" && shape.rows > 0,
                _ if is_expected => {
                    names_text || shape.is_regular() && (shape.has_plain_names() || titles == 0 && usual > 0)
                }
                _ if names_text && usual > 1 && titles == 0 => shape.has_plain_names(),
                _ if names_text => {
                    let is_like_prose = titles > 2 || shape.names.iter().any(|name| name.starts_with(' '));
                    shape.is_regular() && shape.has_plain_names() && (usual > 1 || !is_like_prose)
                }
                _ => titles == 0 && shape.rows > 1 && shape.fitting == shape.rows && shape.has_bare_names(),
            };
            if is_plausible {
                let rank = (names_text && shape.names.len() > 1, names_text, shape.is_regular(), usual);
                candidates.push((rank, Layout { header_start, header_line, delimiter, names: None }));
            }
        }
        titles += usize::from(line.contains(char::is_alphanumeric));
        if titles > MAX_TITLE_LINES
            || header_line > 10 * MAX_TITLE_LINES as u64
            || line.contains('"') && !candidates.is_empty()
        {
            break;
        }
        header_start += line.len();
        header_line += u64::from(line.ends_with('\n'));
    }
    // Of equals, the first.
    candidates
        .into_iter()
        .rev()
        .max_by_key(|(rank, _)| *rank)
        .map(|(rank, layout)| (rank.1 || head[..layout.header_start].lines().all(|line| is_remark(&line)), layout))
}

/// The start of a text, split with one delimiter.
struct Shape {
    /// The first row's cells that are not empty, as they stand.
    names: Vec<String>,
    rows: usize,
    /// How many rows have as many cells as the first.
    fitting: usize,
}

impl Shape {
    fn of(text: &str, delimiter: u8) -> Option<Self> {
        let is_partial = text.len() > 32 << 10;
        let mut builder = ReaderBuilder::new();
        let reader = builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
        let mut records = reader.into_deserialize::<Vec<String>>().flatten();
        let header = records.next()?;
        let names: Vec<String> = header.iter().filter(|name| !name.trim().is_empty()).cloned().collect();
        let mut widths: Vec<usize> = records.filter(|row| !is_blank(row)).take(50).map(|row| row.len()).collect();
        if is_partial {
            widths.pop();
        }
        let fitting = widths.iter().filter(|&&width| width == header.len()).count();
        let is_fair = !names.is_empty() && (header.len() > 1 || delimiter == NO_DELIMITER || text.starts_with('"'));
        is_fair.then_some(Self { names, rows: widths.len(), fitting })
    }

    fn is_regular(&self) -> bool {
        self.fitting > 0 && self.fitting * 2 > self.rows
    }

    fn has_plain_names(&self) -> bool {
        self.names.iter().all(|name| name.len() <= 80 && name.split_whitespace().count() <= 6)
    }

    /// As a program writes them, unlike the parts of a sentence or of a log's line.
    fn has_bare_names(&self) -> bool {
        let is_bare = |name: &String| {
            name.starts_with(char::is_alphabetic)
                && name.split(' ').count() <= 3
                && name.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c))
        };
        self.names.iter().all(is_bare)
    }
}

/// Reads from the header on.
pub(super) fn read(source: Source, layout: &Layout, sink: &mut Sink) -> Flow {
    const REMEDY: &str = "put quotes round text that holds the delimiter";
    let mut rows = Rows::new(source, layout.delimiter, layout.header_line);
    let header = layout.names.clone().map_or_else(|| rows.header(), Ok)?;
    let names = header.iter().map(|name| name.trim().trim_matches('"').to_owned()).collect();
    let columns = Columns::of_header(names, sink).map_err(Stop::Broken)?;
    let mut habits = Habits::new(&header, &columns, &rows.survey());
    let width = filled_width(&header);
    let mut table = Table::new(sink);
    let (mut ahead, mut empty_rows) = (rows.next(&mut habits), 0);
    let end = loop {
        let Row { line, cells } = match ahead {
            Ok(Some(row)) => row,
            other => break other.map(drop),
        };
        ahead = rows.next(&mut habits);
        let place = format!("line {line}");
        let row = match cells {
            Ok(row) => row,
            Err(problem) => {
                sink.fail(place, problem)?;
                continue;
            }
        };
        empty_rows = if is_blank(&row) { empty_rows + 1 } else { 0 };
        if empty_rows > MAX_EMPTY_ROWS {
            break broken(format!("{place}: more than the limit of {MAX_EMPTY_ROWS} empty rows end here; remove them"));
        }
        let is_header_again = row.iter().map(|cell| cell.trim_start_matches('\u{feff}')).eq(&header);
        if is_blank(&row) || is_header_again || filled_width(&row) == 1 && row[0].trim() == "```" {
            continue;
        }
        let (cells, is_last) = (row.len(), matches!(ahead, Ok(None)));
        if filled_width(&row) > header.len() {
            sink.fail(place, format_args!("has {cells} cells under a header of {width}; {REMEDY}"))?;
        } else if cells < width && (is_last || columns.index(Role::Text) >= Some(cells)) {
            table.is_cut_off = is_last;
            sink.fail(place, format_args!("has only {cells} of the {width} cells; the row is cut off, or is no data"))?;
        } else if habits.is_shifted(&row) {
            sink.fail(place, format_args!("its text seems to run on into the next column; {REMEDY}"))?;
        } else {
            table.row(&columns, row.into_iter().map(Value::from).collect(), &place, sink)?;
        }
    };
    table.is_cut_off |= end.is_err();
    table.finish(sink).and(end)
}
