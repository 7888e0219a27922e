//! Finds text that looks like part of a conversation in fields that no rule has read.

use serde_json::{Map, Value};

use super::columns::{Columns, NO_REPLIES, Role};
use super::fields;
use super::reply_columns::mentions_replies;
use super::roles::{LABEL_NAMES, is_among, key};
use super::sink::{Flow, Sink, broken};
use crate::option_names::{REPLIES_COLUMN, TEXT_COLUMN};
use crate::secrets::quoted;

/// What exports list beside posts, with words and often an author of their own.
const NO_POSTS: &str = "attachments files embeds blocks reactions mentions labels tags annotations predictions spans \
    entities options milestone milestones repository project user author owner sender assignee commits changelog revisions edits links users";
/// How many items of a list are looked at.
const SAMPLE: usize = 20;

/// A few words at least, unlike a name, a date or a link.
pub(super) fn is_prose(value: &Value) -> bool {
    let Some(text) = value.as_str() else { return false };
    let is_word = |word: &&str| word.starts_with(char::is_alphabetic);
    // Some scripts have no spaces.
    let is_unspaced = || text.chars().take(100).filter(|c| *c >= '\u{e00}' && c.is_alphabetic()).nth(9).is_some();
    text.split_whitespace().take(50).filter(is_word).nth(3).is_some() || is_unspaced()
}

/// The path to the likeliest text in an object.
pub(super) fn longest_prose(object: &Map<String, Value>) -> Option<String> {
    prose_in(object).map(|(_, path)| path)
}

fn prose_in(object: &Map<String, Value>) -> Option<(usize, String)> {
    let inside = |(name, member): (&String, &Value)| match member {
        Value::Object(inner) => prose_in(inner).map(|(length, path)| (length, format!("{name}.{path}"))),
        _ => Some((member.as_str().filter(|_| is_prose(member))?.len(), name.clone())),
    };
    object.iter().filter(|(name, _)| !is_among(name, "author user owner")).filter_map(inside).max()
}

/// Whether an item in an envelope's list of this name says something.
pub(super) fn may_be_post(list: &str, item: &Map<String, Value>) -> bool {
    !is_among(list, NO_POSTS) && longest_prose(item).is_some()
}

/// A list of texts, somewhere in a field.
pub(super) struct Listed {
    pub list: String,
    /// The path from the list to the text.
    pub text: Option<String>,
    /// Its items also say who wrote them.
    pub is_signed: bool,
}

pub(super) fn listed(name: &str, value: &Value) -> Option<Listed> {
    if !fields::is_nested(value) || is_among(name, NO_POSTS) {
        return None;
    }
    let Value::Array(items) = value else {
        let inner = value.as_object()?.iter().find_map(|(name, member)| listed(name, member))?;
        return Some(Listed { list: format!("{name}.{}", inner.list), ..inner });
    };
    items.iter().take(SAMPLE).find_map(|item| {
        let Value::Object(item) = item else {
            return is_prose(item).then(|| Listed { list: name.to_owned(), text: None, is_signed: false });
        };
        Some(Listed { list: name.to_owned(), text: Some(longest_prose(item)?), is_signed: is_signed(item) })
    })
}

/// Whether an object has an author, and no sign of being a thread of its own.
fn is_signed(item: &Map<String, Value>) -> bool {
    let keys = Vec::from_iter(item.keys().map(|name| key(name)));
    let has = |name: &str| keys.iter().any(|own| own == name);
    Role::Author.usual_names().chain(["who", "role"]).any(has) && !["title", "label", "posts"].into_iter().any(has)
}

/// The path to what a reply says, where it has no usual name. A short one ends as a sentence does.
pub(super) fn reply_text(item: &Map<String, Value>) -> Option<String> {
    let is_sentence = |cell: &Value| cell.as_str().is_some_and(|text| text.ends_with(['.', '!', '?', '。']));
    longest_prose(item).or_else(|| item.iter().find(|(_, cell)| is_sentence(cell)).map(|(name, _)| name.clone()))
}

/// Speaks up about a row's cell that is only kept as a field. Where the row has no replies and no label,
/// signed texts in a list
/// may well be those, and a verdict without them would be wrong.
pub(super) fn check(
    columns: &Columns,
    index: usize,
    cell: &Value,
    has_replies: bool,
    place: &str,
    sink: &mut Sink,
) -> Flow {
    let name = columns.name_at(index);
    let may_hold_text = fields::is_nested(cell) || cell.as_str().is_some_and(|text| text.len() > 12);
    if !may_hold_text || sink.options.replies_column.as_deref() == Some(NO_REPLIES) || sink.has_noted(name) {
        return Ok(());
    }
    let is_read_in_part = columns.is_taken(index) && columns.replies.iter().all(|column| column.index != index);
    let embedded = fields::embedded(cell);
    let (path, option) = match listed(name, embedded.as_ref().unwrap_or(cell)) {
        _ if is_read_in_part => return Ok(()),
        // A known tool's other fields are its own affair, unless people wrote in them.
        listed
            if columns.is_known
                && !mentions_replies(name)
                && listed.as_ref().is_none_or(|listed| !listed.is_signed) =>
        {
            return Ok(());
        }
        Some(Listed { list, text, is_signed }) => {
            let path = text.map_or(list.clone(), |text| format!("{list}.{text}"));
            let is_example = columns.index(Role::Cause).is_some_and(|cause| columns.is(cause, LABEL_NAMES));
            if is_signed && !has_replies && !is_example && !columns.is_known && sink.options.replies_column.is_none() {
                return broken(stopped(&format!("the texts in {} may be replies", quoted(&list, 80)), &path, place));
            }
            (path, REPLIES_COLUMN)
        }
        None if cell.is_object() => {
            let post =
                cell.as_object().filter(|post| mentions_replies(name) || is_signed(post) && !is_among(name, NO_POSTS));
            let Some(text) = post.and_then(longest_prose) else { return Ok(()) };
            (format!("{name}.{text}"), REPLIES_COLUMN)
        }
        None if !is_prose(cell) => return Ok(()),
        None if mentions_replies(name) || columns.is(index, "notes followup") && !columns.has(Role::Cause) => {
            (name.to_owned(), REPLIES_COLUMN)
        }
        None if !columns.has(Role::Text) => (name.to_owned(), TEXT_COLUMN),
        None => return Ok(()),
    };
    let (shown, path) = (quoted(name, 40), argument(&path));
    sink.note_once(
        name,
        format_args!("{place}: the text in {shown} is kept as a field, not read; {option} {path} reads it"),
    )
}

/// What to say where the text of the replies in `list` has no usual name.
pub(super) fn unnamed(list: &str, text: &str, place: &str) -> String {
    let problem = format!("the replies in {} have their text under no usual name", quoted(list, 80));
    stopped(&problem, &format!("{list}.{text}"), place)
}

fn stopped(problem: &str, path: &str, place: &str) -> String {
    format!(
        "{place}: {problem}, so reading stopped here; give {REPLIES_COLUMN} {} to read them, or {REPLIES_COLUMN} \
         {NO_REPLIES} to read no replies",
        argument(path)
    )
}

/// A path as it can be typed after an option. Names match without their spaces.
pub(super) fn argument(path: &str) -> String {
    quoted(&path.replace(' ', "_"), 120)
}
