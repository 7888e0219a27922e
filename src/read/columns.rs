//! What each column of a table holds.

mod choice;

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::layouts::{self, Layout};
use super::path::{self, Condition, Path};
use super::reply_columns::{self, Holds, ReplyColumn};
pub(super) use super::roles::Role;
use super::roles::{LOOSE_TEXT_NAMES, NAMES, TEXT_NAMES, is_among, key};
use super::sink::Sink;
use super::{Options, fields};
use crate::option_names::TEXT_COLUMN;

/// Given for the column of replies, it says that there is none.
pub(super) const NO_REPLIES: &str = "none";
/// A header wider than this is no row's; it bounds the time for an object that is really a map.
const MAX_DETAILED_COLUMNS: usize = 2000;

/// The file's own columns come first, then those that its folders give, then those that paths lead to.
pub(super) struct Columns {
    names: Vec<String>,
    keys: Vec<String>,
    is_taken: Vec<bool>,
    indexes: [Option<usize>; Role::COUNT],
    constants: Vec<Value>,
    /// For each, the first path with a value counts.
    derived: Vec<Vec<Path>>,
    pub replies: Vec<ReplyColumn>,
    pub layout: &'static Layout,
    /// Whether it is a known tool's, so that its other fields are known to be no posts.
    pub is_known: bool,
    pub has_flagged_text: bool,
    /// Whether a row for each reply may repeat the question.
    pub repeats_question: bool,
    /// Whether rows that name a thread may be the replies to a question in another table.
    pub may_be_replies: bool,
    pub notice: Option<Condition>,
    pub unwanted: Option<Condition>,
    pub caution: Option<Condition>,
    pub message: Option<Condition>,
    /// What the user should know about the choices made.
    pub notes: Vec<String>,
    /// What to say of a flag that names no column.
    missing: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    Row,
    /// An item in a list of replies.
    Reply,
}

impl Columns {
    /// The columns under a header, or why that table cannot be read.
    pub fn of_header(names: Vec<String>, sink: &Sink) -> Result<Self, String> {
        let mut columns = Self::assign(names, Level::Row, sink);
        columns.repeats_question = columns.lone_reply().is_some();
        let listed = fields::listed(&columns.names[..columns.first_derived()]);
        if let Some(missing) = &columns.missing {
            return Err(format!("{missing}; the columns are: {listed}"));
        }
        let is_chat =
            |column: &&ReplyColumn| columns.is(column.index, "messages conversation conversations dialogue turns");
        let posts = columns.replies.iter().find(is_chat);
        let text = [Role::Text, Role::Posts, Role::Title].into_iter().find_map(|role| columns.index(role));
        let Some(text) = text.or(posts.map(|posts| posts.index)) else {
            return Err(format!("no column is known to hold the text; name one of these with {TEXT_COLUMN}: {listed}"));
        };
        if text < columns.len() && columns.namesakes(text).count() > 1 {
            return Err(format!("two columns are named {}; rename or remove one", columns.names[text]));
        }
        Ok(columns)
    }

    fn assign(mut names: Vec<String>, level: Level, sink: &Sink) -> Self {
        let mut constants = Vec::new();
        for (name, cell) in sink.partition().iter().filter(|_| level == Level::Row) {
            if !names.contains(name) {
                names.push(name.clone());
                constants.push(cell.clone());
            }
        }
        let keys: Vec<String> = names.iter().map(|name| key(unwrapped(name))).collect();
        let known = layouts::of(&keys);
        let layout = known.unwrap_or(&layouts::PLAIN);
        let mut columns = Self {
            is_taken: vec![false; names.len()],
            indexes: [None; Role::COUNT],
            notice: Condition::new(layout.notice, &keys),
            unwanted: Condition::new(layout.unwanted.0, &keys),
            caution: Condition::new(layout.caution.0, &keys),
            message: Condition::new(layout.message, &keys),
            names,
            keys,
            constants,
            derived: Vec::new(),
            replies: Vec::new(),
            layout,
            is_known: known.is_some(),
            has_flagged_text: false,
            repeats_question: false,
            may_be_replies: false,
            notes: Vec::new(),
            missing: None,
        };
        columns.follow_flags(level, &sink.options);
        columns.has_flagged_text = columns.has(Role::Text);
        columns.follow_layout();
        let rivals = columns.follow_usual_names(level);
        if sink.options.replies_column.as_deref() != Some(NO_REPLIES) {
            columns.find_replies();
        }
        columns.find_links(sink);
        columns.find_labels();
        rivals.into_iter().for_each(|(role, found)| columns.note_rival(role, found));
        columns
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.keys.iter().position(|own| own == key).filter(|_| !key.is_empty())
    }

    /// Whether the column has one of `names`.
    pub fn is(&self, index: usize, names: &str) -> bool {
        !self.keys[index].is_empty() && crate::text::lines::has_word(names, &self.keys[index])
    }

    /// Those of the file's own columns and of its folders'.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.names[..self.first_derived()].iter()
    }

    fn first_derived(&self) -> usize {
        self.names.len() - self.derived.len()
    }

    /// How many columns the file itself has.
    pub fn len(&self) -> usize {
        self.first_derived() - self.constants.len()
    }

    /// Gives a row a cell for every column.
    pub fn complete(&self, cells: &mut Vec<Value>) {
        cells.resize(self.len(), Value::Null);
        if self.len() < self.names.len() {
            let more = self.further_cells(&Vec::from_iter(&*cells));
            cells.extend(more);
        }
    }

    /// The cells that follow a row's own.
    pub fn further_cells(&self, own: &[&Value]) -> Vec<Value> {
        let cells = Vec::from_iter(own.iter().copied().chain(&self.constants));
        let first_value = |paths: &Vec<Path>| {
            let mut values = paths.iter().map(|path| path.value(&cells));
            values.find(|value| fields::is_nested(value) || fields::known(value).is_some()).unwrap_or_default()
        };
        self.constants.iter().cloned().chain(self.derived.iter().map(first_value)).collect()
    }

    pub fn index(&self, role: Role) -> Option<usize> {
        self.indexes[role as usize]
    }

    pub fn has(&self, role: Role) -> bool {
        self.index(role).is_some()
    }

    /// The one of the file's own columns that holds a role's cell, or that a path to it starts from.
    pub fn source(&self, role: Role) -> Option<usize> {
        let index = self.index(role)?;
        Some(index.checked_sub(self.first_derived()).map_or(index, |derived| self.derived[derived][0].column))
    }

    pub fn name(&self, role: Role) -> Option<&str> {
        Some(self.name_at(self.index(role)?))
    }

    pub fn name_at(&self, index: usize) -> &str {
        &self.names[index]
    }

    /// Whether the column has a role, or is where a flag's path to text starts.
    pub fn is_taken(&self, index: usize) -> bool {
        self.is_taken[index]
    }

    /// This column, and all of the file's others that have its name.
    pub fn namesakes(&self, index: usize) -> impl Iterator<Item = usize> {
        let is_namesake = move |other: usize| index.max(other) < self.len() && self.names[other] == self.names[index];
        (0..self.names.len()).filter(move |&other| other == index || is_namesake(other))
    }

    /// Whether the table has a column that only a help desk or a tracker exports.
    pub fn is_from_help_desk(&self) -> bool {
        (0..self.len()).any(|index| self.is(index, "requester requesterid assignee assigneeid reporter issuekey"))
    }
}

/// The fields of JSON objects as columns. Most objects have the same fields as an earlier one.
#[derive(Default)]
pub(super) struct KnownColumns(HashMap<u64, Rc<Columns>>);

impl KnownColumns {
    const MOST: usize = 256;

    pub fn of(&mut self, object: &Map<String, Value>, level: Level, sink: &Sink) -> Rc<Columns> {
        let hash = object.keys().fold(level as u64, |hash, name| xxh3_64_with_seed(name.as_bytes(), hash));
        if self.0.len() > Self::MOST {
            self.0.clear();
        }
        let assign = || {
            let mut columns = Columns::assign(object.keys().cloned().collect(), level, sink);
            let missing = columns.missing.take();
            columns.notes.extend(missing.map(|missing| format!("in some records, {missing}")));
            Rc::new(columns)
        };
        // A map from ids to records is as large as its file, and never comes again.
        if object.len() > MAX_DETAILED_COLUMNS { assign() } else { self.0.entry(hash).or_insert_with(assign).clone() }
    }
}

/// A column of flattened JSON starts with the name of its wrapper.
fn unwrapped(name: &str) -> &str {
    name.strip_prefix("fields.").or(name.strip_prefix("data.")).unwrap_or(name)
}

/// Whether a header cell names the text, by its usual name or by the user's flag.
pub(super) fn names_text(name: &str, options: &Options) -> bool {
    let is_flagged = |wanted: &String| key(wanted) == key(name) || path::steps(wanted).first() == Some(&key(name));
    options.text_column.as_ref().is_some_and(is_flagged)
        || names_text_clearly(name)
        || is_among(unwrapped(name), LOOSE_TEXT_NAMES)
}

pub(super) fn names_text_clearly(name: &str) -> bool {
    is_among(unwrapped(name), TEXT_NAMES) || is_among(name, "posts")
}

pub(super) fn is_usual_name(name: &str) -> bool {
    let key = key(name);
    reply_columns::holds(&key) == Some(Holds::Reply)
        || NAMES.iter().any(|(role, _)| role.usual_names().any(|usual| usual == key))
}
