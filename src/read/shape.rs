//! Tells what a JSON value is: a site's record, a row, or one of the things that exports put round those.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::columns::{self, Columns, KnownColumns, Level, Role};
use super::replies::{self, Collector};
use super::reply_columns::{self, Holds};
use super::rich_text::Markup;
use super::roles::{LOOSE_PARENT_NAMES, TEXT_NAMES, is_among, key};
use super::sink::Sink;
use super::{discourse, fields, github, path, stack_exchange, unread};

/// Keys under which an API or an export lists its records, so that anything else there is a fault.
const LIST_KEYS: &str =
    "items threads topics issues questions data records results rows latestposts tickets nodes edges";
/// What an envelope says about its records. Some of it has a title and a description of its own.
const SIDE_KEYS: &str = "names schema meta metadata users organizations groups labels milestone milestones features \
    errors changes changelog renderedfields editmeta highlight relations params";
/// What an export calls the thread whose posts it lists beside it.
const HEAD_KEYS: &str = "thread topic issue ticket question discussion";
/// What a labelling tool keeps beside a task's `data`.
const TASK_KEYS: &str = "annotations predictions completions drafts";

pub(super) enum Shape {
    Site(Site),
    Row(Rc<Columns>),
    /// One record is under this key, and the other fields are that record's too.
    Wrapper(String),
    /// A table written column by column.
    ByColumns,
    Envelope,
    /// It has a list where records should be, but none that is known.
    Hollow,
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Site {
    Record,
    Topic,
    Listing,
    /// A Discourse post that is no part of the conversation.
    Notice,
    GitHub,
    StackExchange,
    Error,
}

impl Shape {
    pub fn is_record(&self) -> bool {
        matches!(self, Self::Site(_) | Self::Row(_) | Self::Wrapper(_))
    }

    fn has_records(&self) -> bool {
        !matches!(self, Self::Hollow | Self::Nothing)
    }
}

pub(super) fn is_list_key(name: &str) -> bool {
    is_among(name, LIST_KEYS)
}

pub(super) fn is_side_key(name: &str) -> bool {
    is_among(name, SIDE_KEYS)
}

/// The names of the columns, if this member of an envelope lists them.
pub(super) fn header(name: &str, member: &Value) -> Option<Vec<String>> {
    let listed = member.as_array().filter(|list| !list.is_empty() && is_among(name, "columns cols header headers"))?;
    listed.iter().map(|column| fields::word(column).or_else(|| fields::word(&column["name"]))).collect()
}

pub(super) fn is_header(cells: &[Value], sink: &Sink) -> bool {
    let names_text = |cell: &Value| cell.as_str().is_some_and(|name| columns::names_text(name, &sink.options));
    cells.iter().all(Value::is_string) && !cells.iter().any(unread::is_prose) && cells.iter().any(names_text)
}

/// Whether a list is a row of a table, and not figures or more records.
pub(super) fn is_row(cells: &[Value], sink: &Sink) -> bool {
    cells.iter().any(unread::is_prose) || is_header(cells, sink)
}

pub(super) fn of(value: &Value, known: &mut KnownColumns, sink: &Sink) -> Shape {
    let object = match value {
        Value::Object(object) => object,
        Value::Array(items) => {
            let is_cells = |item: &Value| is_row(fields::list(item), sink);
            let has_records = items.iter().any(|item| is_cells(item) || of(item, known, sink).has_records());
            return if has_records { Shape::Envelope } else { Shape::Nothing };
        }
        _ => return Shape::Nothing,
    };
    if let Some(site) = site(value, sink) {
        return Shape::Site(site);
    }
    let columns = known.of(object, Level::Row, sink);
    let mut has_text = replies::has_text(&columns, object);
    if let Some(wanted) = &sink.options.text_column {
        has_text &= columns.has_flagged_text;
        if let Some(start) =
            columns.source(Role::Text).filter(|&start| has_text && columns.index(Role::Text) != Some(start))
        {
            // The path may lead to the text of a record inside this one, or of each record in a list.
            let name = columns.name_at(start);
            let steps = path::steps(wanted);
            match &value[name] {
                inner @ Value::Object(_) => {
                    // Under a number it is one of many.
                    let shape = of(inner, known, sink);
                    let is_one = shape.is_record() && name.parse::<u64>().is_err();
                    return if is_one {
                        Shape::Wrapper(name.to_owned())
                    } else if shape.has_records() {
                        Shape::Envelope
                    } else {
                        Shape::Nothing
                    };
                }
                inner => has_text = !inner.is_array() || steps.iter().any(|step| step.parse::<usize>().is_ok()),
            }
        }
    }
    let is_sure = columns.has_flagged_text
        || columns.source(Role::Text).is_some_and(|text| columns.is(text, TEXT_NAMES))
        || columns.has(Role::Cause)
        || columns.has(Role::Thread);
    if has_text && is_sure {
        return Shape::Row(columns);
    }
    if object.iter().any(|(name, member)| header(name, member).is_some()) {
        return Shape::Envelope;
    }
    if is_by_columns(object, &columns) {
        return Shape::ByColumns;
    }
    look_inside(object, columns, has_text, known, sink)
}

fn site(value: &Value, sink: &Sink) -> Option<Site> {
    let is_flagged = sink.options.text_column.is_some() || sink.options.replies_column.is_some();
    Some(match value {
        _ if discourse::is_topic(value) => Site::Topic,
        _ if discourse::is_listing(value) => Site::Listing,
        _ if value.get("posts").is_some_and(|posts| !posts.is_object()) && !lists_threads(value) => Site::Record,
        _ if github::is_issue(value) && !is_flagged || github::is_comment(value) => Site::GitHub,
        _ if stack_exchange::is_post(value) => Site::StackExchange,
        _ if error_reply(value).is_some() => Site::Error,
        _ if value.get("post_type").is_some()
            && value.get("cooked").is_some()
            && !discourse::is_conversation(value) =>
        {
            Site::Notice
        }
        _ => return None,
    })
}

/// Whether `posts` holds the posts of many threads, as on a blog, and not those of one.
fn lists_threads(value: &Value) -> bool {
    let differ = |name: &&str| {
        let mut values = fields::list(&value["posts"]).iter().filter_map(|post| fields::word(&post[*name]));
        values.next().is_some_and(|first| values.any(|other| !other.ends_with(&first)))
    };
    value["title"].is_null() && value["id"].is_null() && ["title", "topic_id", "thread_id", "label"].iter().any(differ)
}

pub(super) fn error_reply(value: &Value) -> Option<String> {
    let message = match value {
        _ if value.get("error_id").is_some() => &value["error_message"],
        _ if value.get("documentation_url").is_some() => &value["message"],
        _ if value.get("error_type").is_some() => &value["errors"][0],
        _ if value.get("errorMessages").is_some() => &value["errorMessages"][0],
        // GraphQL gives null for what it did not find.
        _ if value.get("errors").is_some()
            && value["data"].as_object().into_iter().flatten().all(|(_, found)| found.is_null())
            && !value["data"].is_array()
            && value.as_object()?.keys().all(|name| is_among(name, "errors data extensions")) =>
        {
            &value["errors"][0]["message"]
        }
        _ => return None,
    };
    Some(crate::secrets::quoted(&fields::word(message)?, 200))
}

/// As pandas writes a table by default, and as an object of lists.
fn is_by_columns(object: &Map<String, Value>, columns: &Columns) -> bool {
    let is_flat = |column: &Value| match column {
        Value::Array(cells) => !cells.is_empty() && !cells.iter().any(fields::is_nested),
        Value::Object(cells) => {
            let is_cell = |(index, cell): (&String, &Value)| !fields::is_nested(cell) && !columns::is_usual_name(index);
            !cells.is_empty() && cells.iter().take(20).all(is_cell)
        }
        _ => false,
    };
    let Some(first) = object.values().next() else { return false };
    let first_index = |column: &Value| column.as_object().map(|cells| cells.keys().next().cloned());
    let are_alike =
        object.values().all(|column| fields::is_nested(column) && first_index(column) == first_index(first));
    let is_counted = first_index(first).flatten().is_some_and(|index| index.parse::<u64>().is_ok());
    let has_posts = [Role::Text, Role::Posts, Role::Title].into_iter().any(|role| columns.has(role));
    let is_table = match columns.index(Role::Text).and_then(|text| object.values().nth(text)) {
        _ if is_counted && has_posts && object.len() > 1 => true,
        Some(text) => is_flat(text),
        None => {
            let has_prose = |column: &Value| match column {
                Value::Object(cells) => cells.values().any(unread::is_prose),
                _ => fields::list(column).iter().any(unread::is_prose),
            };
            // Its first column, of ids, may be all that has been seen of a large table.
            let is_long = first.as_array().map(Vec::len).or(first.as_object().map(Map::len)) > Some(10_000);
            let is_unnamed = columns.replies.is_empty() && (is_counted || first.is_array());
            is_unnamed && object.values().all(is_flat) && (is_long || object.values().any(has_prose))
        }
    };
    are_alike && is_table
}

/// What an object is that has no text under a name that leaves no doubt.
fn look_inside(
    object: &Map<String, Value>,
    columns: Rc<Columns>,
    has_text: bool,
    known: &mut KnownColumns,
    sink: &Sink,
) -> Shape {
    let cell = |role| columns.source(role).and_then(|index| object.values().nth(index));
    let is_titled = cell(Role::Title).is_some_and(|title| title.is_string() || columns.layout.has(Role::Title));
    let has_question = is_titled || has_text && cell(Role::Text).is_some_and(unread::is_prose);
    let (mut records, mut lone_replies, mut posts, mut head) = (Vec::new(), Vec::new(), None, None);
    let (mut has_list, mut has_named_list, mut has_any, mut is_hollow) = (false, false, false, false);
    for (name, member) in object.iter().filter(|(name, member)| fields::is_nested(member) && !is_side_key(name)) {
        let is_flagged =
            sink.options.replies_column.as_ref().is_some_and(|wanted| path::steps(wanted).first() == Some(&key(name)));
        // Under a title, signed texts are its posts whatever they are called. The row will ask about them.
        let is_signed = || unread::listed(name, member).is_some_and(|listed| listed.is_signed);
        let is_unflagged = sink.options.text_column.is_none() && sink.options.replies_column.is_none();
        let is_listed = is_flagged && (is_titled || member.is_array());
        if is_listed || is_unflagged && is_titled && !is_list_key(name) && is_signed() {
            posts = Some(Holds::Posts);
            continue;
        }
        if is_among(name, HEAD_KEYS) && ["title", "subject", "name"].iter().any(|title| member[*title].is_string()) {
            head = Some(name);
        }
        let holds = reply_columns::holds(&key(name)).filter(|_| head != Some(name));
        let items = holds.map_or(Items::Threads, |_| items(name, member, known, sink));
        if has_question && items != Items::Threads || items == Items::Posts && holds != Some(Holds::Reply) {
            posts = posts.max(holds);
            continue;
        }
        let shape = of(member, known, sink);
        has_any |= shape.has_records();
        match shape {
            _ if shape.is_record() && holds == Some(Holds::Reply) && items != Items::Threads => lone_replies.push(name),
            _ if shape.is_record() => records.push(name),
            Shape::Envelope | Shape::ByColumns => {
                has_named_list |= is_list_key(name) || holds.is_some();
                has_list |= items == Items::Threads && !is_among(name, TASK_KEYS) && matches!(shape, Shape::Envelope);
            }
            Shape::Hollow => is_hollow = true,
            _ => {
                is_hollow |=
                    is_list_key(name) && member.as_array().is_some_and(|list| list.iter().all(fields::is_nested))
            }
        }
        if records.len() > 1 && !has_question {
            return Shape::Envelope;
        }
    }
    let is_linked = columns.has(Role::Owner)
        || columns.index(Role::Parent).is_some_and(|parent| !columns.is(parent, LOOSE_PARENT_NAMES));
    let is_likely = has_text
        && (is_titled || is_linked || has_question && (columns.has(Role::Title) || !columns.replies.is_empty()))
        || columns.layout.has(Role::Parent) && sink.options.text_column.is_none()
        || is_titled && (posts.is_some() || columns.is_known && sink.options.text_column.is_none());
    // Replies beside a text under some other name must not take its place.
    let has_other_text = || object.values().any(unread::is_prose);
    if records.is_empty() && !has_question && (posts.is_some() || has_named_list && !has_list) {
        records.extend(head);
    }
    match (&records[..], &lone_replies[..]) {
        // The first post may stand apart from the title and the replies.
        ([only], _) if !has_text && !has_list && !columns.is_known => Shape::Wrapper((*only).clone()),
        _ if is_likely && !has_named_list => Shape::Row(columns),
        _ if has_list => Shape::Envelope,
        ([only], _) => Shape::Wrapper((*only).clone()),
        ([], _) if posts == Some(Holds::Posts) || posts.is_some() && !has_other_text() => Shape::Row(columns),
        ([], _) if has_other_text() && (posts.is_some() || !lone_replies.is_empty()) => Shape::Nothing,
        ([], [only]) => Shape::Wrapper((*only).clone()),
        _ if has_any => Shape::Envelope,
        _ if is_hollow => Shape::Hollow,
        _ => Shape::Nothing,
    }
}

/// What is listed under a name for replies.
#[derive(PartialEq)]
enum Items {
    /// The posts of one conversation.
    Posts,
    /// They may be of several: each names its thread, has a label or a subject, or is a list itself.
    Mixed,
    Threads,
}

fn items(name: &str, list: &Value, known: &mut KnownColumns, sink: &Sink) -> Items {
    let Some((item, columns)) = Collector::new(known, Markup::Plain, sink).first_item(list) else {
        return if unread::listed(name, list).is_some() { Items::Posts } else { Items::Mixed };
    };
    let is_titled = columns.name(Role::Title).is_some_and(|title| item[title].is_string());
    let is_own = [Role::Thread, Role::Parent, Role::Owner, Role::Cause].into_iter().any(|role| columns.has(role));
    let has_text = item.as_object().is_some_and(|item| replies::has_text(&columns, item));
    if item.get("posts").is_some() || is_titled && !is_among(name, "messages comments replies answers") {
        Items::Threads
    } else if is_titled || is_own || !has_text || columns.layout.has(Role::Parent) || github::is_comment(item) {
        Items::Mixed
    } else {
        Items::Posts
    }
}
