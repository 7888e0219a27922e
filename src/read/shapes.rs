//! Hands each JSON value to the reader for its shape, and opens envelopes to find the records in them.

use std::rc::Rc;

use serde_json::Value;

use super::by_columns::ByColumns;
use super::columns::{self, Columns};
use super::roles::is_among;
use super::shape::{self, Shape, Site};
use super::sink::{Flow, Sink, Stop};
use super::table::Table;
use super::{discourse, fields, github, headerless, record, stack_exchange, unread};
use crate::option_names::TEXT_COLUMN;

pub(super) const SHAPES: &str =
    "give records like {\"posts\": [{\"text\": \"…\"}]}, objects with a `text`, or a site's or a tracker's export";

/// Reads records of any shape. Those that are no site's are the rows of a table.
pub(super) struct Shapes {
    pub table: Table,
    /// The columns of rows that are lists of cells.
    header: Option<Rc<Columns>>,
    /// Such rows with their places, while there is no header.
    unnamed: Vec<(Vec<Value>, String)>,
    pub by_columns: ByColumns,
}

impl Shapes {
    pub fn new(sink: &Sink) -> Self {
        Self { table: Table::new(sink), header: None, unnamed: Vec::new(), by_columns: ByColumns::new(sink) }
    }

    pub fn shape(&mut self, value: &Value, sink: &Sink) -> Shape {
        shape::of(value, &mut self.table.known, sink)
    }

    /// A value that stands by itself, and so must hold a thread.
    pub fn read(&mut self, value: Value, place: &str, sink: &mut Sink) -> Flow {
        match value {
            Value::Array(cells) if cells.iter().any(Value::is_string) => self.cells(cells, place, sink),
            value => {
                let shape = self.shape(&value, sink);
                let is_envelope = matches!(shape, Shape::Envelope | Shape::Hollow);
                self.read_as(shape, value, place, sink)?;
                if is_envelope { self.close_envelope(place, sink) } else { Ok(()) }
            }
        }
    }

    fn read_as(&mut self, shape: Shape, value: Value, place: &str, sink: &mut Sink) -> Flow {
        match (shape, value) {
            (Shape::Site(site), value) => self.site(site, value, place, sink),
            (Shape::Row(columns), Value::Object(row)) => {
                self.table.row(&columns, row.into_values().collect(), place, sink)
            }
            (Shape::Wrapper(key), Value::Object(mut outer)) => {
                let Some(Value::Object(mut record)) = outer.shift_remove(&key) else { return Ok(()) };
                let is_answer_to_request = is_among(&key, "data result response payload");
                for (name, member) in outer {
                    let is_receipt = is_answer_to_request && is_among(&name, "status message error");
                    // A list beside the record may be what the record only counts.
                    let is_wanted = record.get(&name).is_none_or(|own| member.is_array() && !fields::is_nested(own));
                    if is_wanted && !is_receipt {
                        record.insert(name, member);
                    }
                }
                let record = Value::Object(record);
                let shape = self.shape(&record, sink);
                self.read_as(shape, record, place, sink)
            }
            (Shape::ByColumns, Value::Object(columns)) => {
                for (name, column) in columns {
                    match column {
                        Value::Object(cells) => {
                            cells.into_iter().try_for_each(|(index, cell)| self.by_columns.add(&name, index, cell))?
                        }
                        Value::Array(cells) => {
                            cells.into_iter().try_for_each(|cell| self.by_columns.add(&name, String::new(), cell))?
                        }
                        _ => {}
                    }
                }
                self.by_columns.finish(&mut self.table, place, sink)
            }
            (Shape::Envelope | Shape::Hollow, Value::Object(envelope)) => {
                let (first, others): (Vec<_>, Vec<_>) = envelope
                    .into_iter()
                    .partition(|(name, member)| name == "features" || shape::header(name, member).is_some());
                first.into_iter().chain(others).try_for_each(|(name, member)| self.member(&name, member, place, sink))
            }
            (_, value) => no_thread(&value, place, sink),
        }
    }

    /// What an envelope has under `name`.
    pub fn member(&mut self, name: &str, member: Value, place: &str, sink: &mut Sink) -> Flow {
        sink.expect_more();
        if let Some(names) = shape::header(name, &member) {
            return self.name_columns(names, sink);
        }
        if name == "features" {
            // Hugging Face's server names the classes here.
            let names = fields::list(&member).iter().find_map(|feature| feature["type"]["names"].as_array());
            self.table.name_classes(names.into_iter().flatten().filter_map(fields::word));
        }
        match member {
            _ if shape::is_side_key(name) => Ok(()),
            Value::Array(items) => items.into_iter().try_for_each(|item| self.item(name, item, place, sink)),
            member => match self.shape(&member, sink) {
                Shape::Nothing => match member {
                    Value::Object(inner) if inner.values().any(fields::is_nested) => {
                        self.read_as(Shape::Envelope, inner.into(), place, sink)
                    }
                    // An entry in a map from ids to records.
                    Value::Object(_) if name.contains(|c: char| c.is_ascii_digit()) => {
                        self.item(name, member, place, sink)
                    }
                    _ if columns::names_text_clearly(name) && unread::is_prose(&member) => sink.fail_once(
                        place,
                        format_args!("the text in {name} stands beside a list of records, and was not read"),
                    ),
                    _ => Ok(()),
                },
                shape => self.read_as(shape, member, place, sink),
            },
        }
    }

    /// One of what an envelope lists under `name`.
    pub fn item(&mut self, name: &str, item: Value, place: &str, sink: &mut Sink) -> Flow {
        sink.expect_more();
        match item {
            _ if shape::is_side_key(name) => Ok(()),
            // GraphQL gives this for a kind of node that the query did not ask about.
            _ if item.get("node").unwrap_or(&item).as_object().is_some_and(|node| node.is_empty())
                || item.get("node") == Some(&Value::Null) =>
            {
                Ok(())
            }
            Value::Array(cells)
                if self.header.is_some() && is_among(name, "rows data values") || shape::is_row(&cells, sink) =>
            {
                self.cells(cells, place, sink)
            }
            Value::Array(items) => items.into_iter().try_for_each(|item| self.item(name, item, place, sink)),
            Value::Object(ref object) => match self.shape(&item, sink) {
                Shape::Nothing if !shape::is_list_key(name) && !unread::may_be_post(name, object) => Ok(()),
                shape => self.read_as(shape, item, place, sink),
            },
            _ if shape::is_list_key(name) && item.is_string() => no_thread(&item, place, sink),
            _ => Ok(()),
        }
    }

    /// A row as a list of cells.
    fn cells(&mut self, cells: Vec<Value>, place: &str, sink: &mut Sink) -> Flow {
        match self.header.clone() {
            Some(columns) if cells.len() > columns.len() => {
                sink.fail(place, format_args!("has {} cells under a header of {}", cells.len(), columns.len()))
            }
            Some(columns) => self.table.row(&columns, cells, place, sink),
            None if self.unnamed.is_empty() && shape::is_header(&cells, sink) => self.name_columns(words(&cells), sink),
            None => {
                self.unnamed.push((cells, place.to_owned()));
                if self.unnamed.len() < headerless::ROWS_JUDGED { Ok(()) } else { self.read_unnamed(sink) }
            }
        }
    }

    fn name_columns(&mut self, names: Vec<String>, sink: &Sink) -> Flow {
        self.header = Some(Rc::new(Columns::of_header(names, sink).map_err(Stop::Broken)?));
        Ok(())
    }

    /// Without a header, what the first rows hold names the columns.
    fn read_unnamed(&mut self, sink: &mut Sink) -> Flow {
        let rows = std::mem::take(&mut self.unnamed);
        if !rows.is_empty() {
            let names = headerless::names(&Vec::from_iter(rows.iter().map(|(cells, _)| words(cells))), sink)?;
            self.name_columns(names, sink)?;
        }
        rows.into_iter().try_for_each(|(cells, place)| self.cells(cells, &place, sink))
    }

    fn site(&mut self, site: Site, mut value: Value, place: &str, sink: &mut Sink) -> Flow {
        match site {
            Site::Record => {
                for (name, cell) in
                    sink.partition().iter().filter(|(name, _)| value.get(name).is_none()).collect::<Vec<_>>()
                {
                    value[name] = cell.clone();
                }
                self.table.release(sink)?;
                sink.thread_or_fail(place, record::thread(value, &sink.options))
            }
            Site::Topic => sink.thread_or_fail(place, discourse::topic(&value, None)),
            Site::Listing => sink.fail_once(
                place,
                "this is a listing of topics, without their posts; `threadcause fetch URL` gets them whole",
            ),
            Site::Notice => Ok(()),
            Site::GitHub => github::read(&value, place, sink),
            Site::StackExchange => stack_exchange::read(&value, place, sink),
            Site::Error => {
                let message = shape::error_reply(&value).unwrap_or_default();
                sink.fail(
                    place,
                    format_args!("this is a site's error reply ({message}), not a thread; download it again"),
                )
            }
        }
    }

    pub fn close_envelope(&mut self, place: &str, sink: &mut Sink) -> Flow {
        self.read_unnamed(sink)?;
        self.header = None;
        self.by_columns.finish(&mut self.table, place, sink)
    }

    pub fn finish(mut self, sink: &mut Sink) -> Flow {
        let end = self.read_unnamed(sink);
        self.table.finish(sink).and(end)
    }
}

fn words(cells: &[Value]) -> Vec<String> {
    cells.iter().map(|cell| fields::word(cell).unwrap_or_default()).collect()
}

/// Says what a value lacks, and which option would read it.
fn no_thread(value: &Value, place: &str, sink: &mut Sink) -> Flow {
    let Value::Object(object) = value else {
        return sink.fail_once(place, format_args!("this JSON is not a thread; {SHAPES}"));
    };
    let keys: Vec<String> = object.keys().take(21).cloned().collect();
    let fields = if keys.is_empty() { "none".to_owned() } else { fields::listed(&keys) };
    let in_list = || object.iter().find_map(|(name, member)| unread::listed(name, member)?.text);
    // In a map from numbers to records, the number is no part of the path.
    fn without_row(path: &str) -> &str {
        path.split_once('.')
            .filter(|(row, _)| row.contains(|c: char| c.is_ascii_digit()))
            .map_or(path, |(_, rest)| rest)
    }
    let remedy = match in_list()
        .filter(|_| !object.values().any(unread::is_prose))
        .or_else(|| unread::longest_prose(object))
    {
        Some(path) => format!("if its text is in {0}, give {TEXT_COLUMN} {0}", unread::argument(without_row(&path))),
        None => format!("{SHAPES}, or name the field that holds the text with {TEXT_COLUMN}"),
    };
    sink.fail_once(place, format_args!("this JSON is not a thread (its fields: {fields}); {remedy}"))
}
