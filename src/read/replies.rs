//! The replies in a cell: a text, a list, a tree, or any of those inside a wrapper such as GraphQL's `nodes`.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::columns::{Columns, KnownColumns, Level, Role};
use super::join::Reply;
use super::reply_columns::{self, Holds};
use super::rich_text::{self, Markup};
use super::roles::{is_among, key};
use super::sink::Sink;
use super::{dates, fields, unread};
use crate::Post;

/// What APIs put round a list, or round each of its items.
const WRAPPERS: &str = "nodes edges node data items results values records message comment fields attributes";

/// The post in a row or in a reply, with no text where it has none.
pub(super) fn post(columns: &Columns, cells: &[&Value], markup: Markup) -> Post {
    let cell = |role| columns.index(role).map_or(&Value::Null, |index| cells[index]);
    Post {
        number: 0,
        author: fields::person(cell(Role::Author)).map(fields::without_formula_guard),
        created_at: dates::from_value(cell(Role::Date)),
        maintainer: fields::is_maintainer(cell(Role::Maintainer)) || fields::is_maintainer(&cell(Role::Author)["role"]),
        text: rich_text::read(cell(Role::Text), markup).unwrap_or_default(),
    }
}

pub(super) struct Collector<'a> {
    known: &'a mut KnownColumns,
    sink: &'a Sink,
    markup: Markup,
    pub replies: Vec<Reply>,
    /// How many more the lists themselves count, where they do.
    pub missing: Option<usize>,
    pub has_more_pages: bool,
}

/// The path to text that is under no usual name.
pub(super) struct Unnamed(pub String);

impl<'a> Collector<'a> {
    pub fn new(known: &'a mut KnownColumns, markup: Markup, sink: &'a Sink) -> Self {
        Self { known, sink, markup, replies: Vec::new(), missing: None, has_more_pages: false }
    }

    /// Adds the replies in a column's cell. Says whether that leaves nothing of it to keep.
    pub fn cell(&mut self, cell: &Value, holds: Holds) -> Result<bool, Unnamed> {
        let (before, embedded) = (self.replies.len(), fields::embedded(cell));
        // An answer may itself be a piece of JSON.
        let is_list_of_posts = |value: &Value| holds != Holds::Reply || value[0].is_object() && self.holds_posts(value);
        let embedded = embedded.filter(is_list_of_posts);
        let cell = embedded.as_ref().unwrap_or(cell);
        let is_wanted = match holds {
            Holds::Reply => fields::is_nested(cell) || fields::known(cell).is_some(),
            Holds::Replies => {
                fields::is_nested(cell)
                    || cell.is_string() && fields::known(cell).is_some_and(|text| !is_count_or_link(&text))
            }
            Holds::Posts => fields::is_nested(cell),
        };
        if is_wanted {
            self.add(cell)?;
        }
        Ok(self.replies.len() > before || self.missing.is_some() && fields::is_nested(cell))
    }

    fn holds_posts(&mut self, list: &Value) -> bool {
        self.first_item(list).is_some_and(|(_, columns)| columns.has(Role::Text))
    }

    /// The first object in a list of replies, out of its wrappers.
    pub fn first_item<'v>(&mut self, value: &'v Value) -> Option<(&'v Value, Rc<Columns>)> {
        self.first_within(value, false)
    }

    fn first_within<'v>(&mut self, value: &'v Value, is_item: bool) -> Option<(&'v Value, Rc<Columns>)> {
        let object = match value {
            Value::Array(items) => return self.first_within(items.iter().find(|item| !item.is_null())?, true),
            other => other.as_object()?,
        };
        let columns = self.known.of(object, Level::Reply, self.sink);
        // An item with a list of its own is a conversation, and no wrapper.
        let is_wrapper =
            |name: &str| is_among(name, WRAPPERS) || !is_item && reply_columns::holds(&key(name)).is_some();
        let inner = object.iter().find(|(name, member)| fields::is_nested(member) && is_wrapper(name));
        match inner.filter(|_| !has_text(&columns, object)) {
            Some((_, inner)) => self.first_within(inner, is_item),
            None => Some((value, columns)),
        }
    }

    fn add(&mut self, value: &Value) -> Result<(), Unnamed> {
        match value {
            Value::Array(items) => {
                // Numbers in a list are the ids of replies, not their text.
                items.iter().filter(|item| !item.is_number()).try_for_each(|item| self.add(item))
            }
            Value::Object(object) if value["type"] != "doc" => self.add_object(object),
            _ => {
                let text = rich_text::read(value, self.markup);
                self.replies.extend(text.map(|text| Reply { post: Some(stamped(text)), ..Reply::default() }));
                Ok(())
            }
        }
    }

    fn add_object(&mut self, object: &Map<String, Value>) -> Result<(), Unnamed> {
        let columns = self.known.of(object, Level::Reply, self.sink);
        let mut cells = Vec::from_iter(object.values());
        let further = columns.further_cells(&cells);
        cells.extend(&further);
        let cell = |role| columns.index(role).map_or(&Value::Null, |index| cells[index]);
        let has_text = has_text(&columns, object);
        if has_text {
            let markup = if columns.layout.markup == Markup::Plain { self.markup } else { columns.layout.markup };
            let post = post(&columns, &cells, markup);
            let is_notice = columns.notice.as_ref().is_some_and(|notice| notice.holds(&cells));
            self.replies.push(Reply {
                id: fields::id(cell(Role::Id)),
                post: (!is_notice && !post.text.is_empty()).then_some(post),
                accepted: fields::flag(cell(Role::IsAccepted)) == Some(true),
                is_uncounted: is_notice,
            });
        } else if let Some(texts) = cell(Role::Text).as_array().filter(|texts| texts.iter().all(Value::is_string)) {
            // Hugging Face stores a list of objects as an object of lists.
            let item = |at: usize| object.iter().map(|(name, list)| (name.clone(), list[at].clone())).collect();
            return (0..texts.len()).try_for_each(|at| self.add_object(&item(at)));
        }
        let is_map = !has_text && object.values().all(Value::is_object);
        let mut has_inner = false;
        for (name, member) in object.iter().filter(|(_, member)| fields::is_nested(member)) {
            let is_list = reply_columns::holds(&key(name)).is_some() && !std::ptr::eq(member, cell(Role::Text));
            if is_list || !has_text && (is_map || is_among(name, WRAPPERS) || std::ptr::eq(member, cell(Role::Text))) {
                has_inner = true;
                self.add(member).map_err(|Unnamed(path)| {
                    Unnamed(if is_map || is_list && has_text { path } else { format!("{name}.{path}") })
                })?;
                let total = ["totalCount", "total"].iter().find_map(|count| fields::number(object.get(*count)?));
                if let (Some(total), Some(list)) = (total, member.as_array()) {
                    *self.missing.get_or_insert(0) += (total as usize).saturating_sub(list.len());
                }
            }
        }
        self.has_more_pages |= object.get("pageInfo").is_some_and(|page| page["hasNextPage"] == true);
        if has_text || has_inner {
            Ok(())
        } else {
            unread::reply_text(object).map_or(Ok(()), |path| Err(Unnamed(path)))
        }
    }
}

pub(super) fn has_text(columns: &Columns, object: &Map<String, Value>) -> bool {
    let own = |index| if index < columns.len() { object.values().nth(index) } else { None };
    columns.index(Role::Text).is_some_and(|index| own(index).is_none_or(rich_text::is_text))
}

/// What scrapers put under `comments` in place of them: `12`, `1.2k replies`, an address.
fn is_count_or_link(text: &str) -> bool {
    let words = text.split(' ').take(3).count();
    text.starts_with(|c: char| c.is_ascii_digit()) && words < 3 || text.starts_with("http") && words == 1
}

/// Jira's CSV gives a comment as `date;author;text`.
fn stamped(text: String) -> Post {
    static STAMP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([0-9]{1,4}[-/.][^;\n]{4,12}[ T][0-9]{1,2}:[0-9]{2}[^;\n]{0,16}); ?([^;\n]{0,128});").unwrap()
    });
    let Some(stamp) = STAMP.captures(&text) else { return Post { text, ..Post::default() } };
    let (created_at, author) = (dates::from_text(&stamp[1]), fields::word(&stamp[2].into()));
    Post { created_at, author, text: text[stamp[0].len()..].trim().to_owned(), ..Post::default() }
}
