//! What each column of a table holds: by the user's flags, by the tool's layout, or by its usual name.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::layouts::{self, Layout};
use super::path::{self, Condition, Path};
use super::reply_columns::{self, Holds, ReplyColumn};
pub(super) use super::roles::Role;
use super::roles::{
    LABEL_NAMES, LOOSE_PARENT_NAMES, LOOSE_TEXT_NAMES, NAMES, POST_ID_NAMES, REPLY_TEXT_NAMES, TEXT_NAMES, is_among,
    key,
};
use super::sink::Sink;
use super::{Options, fields};
use crate::option_names::{AUTHOR_COLUMN, LABEL_COLUMN, REPLIES_COLUMN, TEXT_COLUMN, THREAD_COLUMN, TITLE_COLUMN};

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
        let posts = columns
            .replies
            .iter()
            .find(|column| column.holds == Holds::Posts && !columns.is(column.index, "notes thread"));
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
        let keys: Vec<String> = names.iter().map(|name| key(name)).collect();
        let known = layouts::of(&keys);
        let layout = known.unwrap_or(&layouts::PLAIN);
        let mut columns = Self {
            is_taken: vec![false; names.len()],
            indexes: [None; Role::COUNT],
            notice: Condition::new(layout.notice, &keys),
            unwanted: Condition::new(layout.unwanted.0, &keys),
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

    fn follow_flags(&mut self, level: Level, options: &Options) {
        let replies =
            options.replies_column.iter().filter(|names| *names != NO_REPLIES).flat_map(|names| names.split(','));
        if level == Level::Reply {
            // A path to the replies may end in their text.
            for (role, wanted) in replies
                .map(|path| (Role::Text, Some(path)))
                .chain([(Role::Text, options.text_column.as_deref()), (Role::Author, options.author_column.as_deref())])
            {
                let last = wanted.and_then(|path| path::steps(path).pop());
                self.offer(
                    role,
                    &last
                        .filter(|last| reply_columns::holds(last).is_none_or(|holds| holds == Holds::Reply))
                        .unwrap_or_default(),
                );
            }
            return;
        }
        let flags = [
            (Role::Text, TEXT_COLUMN, &options.text_column),
            (Role::Title, TITLE_COLUMN, &options.title_column),
            (Role::Thread, THREAD_COLUMN, &options.thread_column),
            (Role::Author, AUTHOR_COLUMN, &options.author_column),
            (Role::Cause, LABEL_COLUMN, &options.label_column),
        ];
        let flags = flags.into_iter().filter_map(|(role, flag, wanted)| Some((role, flag, wanted.as_deref()?)));
        for (role, flag, wanted) in flags.chain(replies.map(|wanted| (Role::Answer, REPLIES_COLUMN, wanted))) {
            let exact = self.names.iter().position(|name| name == wanted).or_else(|| self.position(&key(wanted)));
            let Some(mut path) = exact.map(Path::to).or_else(|| Path::typed(wanted, &self.keys)) else {
                self.missing.get_or_insert(format!("there is no column {wanted}, which {flag} names"));
                continue;
            };
            path.keeps_items = role == Role::Answer;
            let source = path.column;
            let index = self.lead(role, wanted, vec![path]);
            if role == Role::Answer {
                let all = if index == source { self.namesakes(index).collect() } else { vec![index] };
                all.into_iter().for_each(|index| self.add_replies(index, Holds::Reply));
            }
            self.is_taken[source] |= matches!(role, Role::Answer | Role::Text);
        }
    }

    fn follow_layout(&mut self) {
        for (role, paths) in self.layout.fields {
            let found: Vec<Path> = paths.split(' ').filter_map(|path| Path::new(path, &self.keys)).collect();
            if !self.has(*role) && !found.is_empty() {
                self.lead(*role, &self.names[found[0].column].clone(), found);
            }
        }
    }

    /// Gives the columns that each role could have had.
    fn follow_usual_names(&mut self, level: Level) -> Vec<(Role, Vec<usize>)> {
        let mut rivals = Vec::new();
        for &(role, _) in NAMES {
            if self.has(role) || self.layout.forbids_usual_names(role) {
                continue;
            }
            let more = REPLY_TEXT_NAMES.split(' ').filter(|_| role == Role::Text && level == Level::Reply);
            let found = role.usual_names().chain(more).filter_map(|name| self.position(name));
            let found: Vec<usize> = found.filter(|&index| !self.is_taken[index]).collect();
            if let Some(&index) = found.first() {
                self.give(role, index);
                rivals.push((role, found));
            }
        }
        if level == Level::Reply {
            self.offer(Role::Author, "owner name");
            self.offer(Role::Date, "time ts");
            self.offer(Role::Id, POST_ID_NAMES);
        }
        // Where the text is `comment_body`, its author is `comment_author`.
        let text = self.index(Role::Text).map(|text| self.keys[text].clone()).unwrap_or_default();
        for (role, _, index) in Vec::from_iter(reply_columns::details(&text, &self.keys)) {
            self.offer(role, &self.keys[index].clone());
        }
        rivals
    }

    fn find_replies(&mut self) {
        let is_flagged = !self.replies.is_empty();
        for index in 0..self.first_derived().min(MAX_DETAILED_COLUMNS) {
            let holds = reply_columns::holds(&self.keys[index]);
            // Only its cell shows whether `thread` is an id, and whether `posts` makes a whole record.
            let is_free = !self.is_taken[index]
                || holds == Some(Holds::Posts)
                    && [Role::Thread, Role::Posts].iter().any(|role| self.index(*role) == Some(index));
            holds.filter(|_| is_free).into_iter().for_each(|holds| self.add_replies(index, holds));
        }
        let is_labelled = self.index(Role::Cause).is_some_and(|cause| self.is(cause, LABEL_NAMES));
        if is_labelled && !is_flagged && !self.is_known && reply_columns::may_be_remark(&self.replies, &self.keys) {
            self.replies[0].holds = Holds::Posts;
        }
        self.replies.sort_by_key(|column| column.index);
    }

    fn add_replies(&mut self, index: usize, holds: Holds) {
        let details = reply_columns::details(&self.keys[index], &self.keys).filter(|(.., at)| !self.is_taken[*at]);
        let details: Vec<_> = details.map(|(_, name, at)| (name, at)).collect();
        details.iter().for_each(|(_, at)| self.is_taken[*at] = true);
        self.is_taken[index] = true;
        if holds == Holds::Reply {
            self.indexes[Role::Answer as usize].get_or_insert(index);
        }
        self.replies.push(ReplyColumn { index, holds, details });
    }

    fn find_links(&mut self, sink: &Sink) {
        if self.has(Role::Title) && self.is_from_help_desk() {
            self.indexes[Role::Parent as usize] = None;
        } else if !self.has(Role::Cause) && !self.has(Role::Number) && !self.layout.forbids_usual_names(Role::Parent) {
            self.offer(Role::Parent, LOOSE_PARENT_NAMES);
        }
        if !self.has(Role::Title) && !self.has(Role::Owner) && reply_columns::mentions_replies(sink.file_stem()) {
            self.offer(Role::Thread, "postid submissionid");
        }
        if self.has(Role::Parent) || self.has(Role::Thread) {
            self.offer(Role::Id, POST_ID_NAMES);
        }
        // Ids alone prove nothing, since many tables count from 1.
        let stem = sink.file_stem().to_lowercase();
        let thread = self.index(Role::Thread).or(self.index(Role::Parent));
        self.may_be_replies = !self.has(Role::Title)
            && (reply_columns::mentions_replies(&stem)
                || ["notes", "posts", "messages"].iter().any(|word| stem.contains(word))
                || self.name(Role::Text).is_some_and(reply_columns::mentions_replies)
                || thread.is_some_and(|thread| {
                    self.is(thread, "issuenumber issuekey issueid ticketid questionid parentid")
                }));
        // Rows of JSON may come down a pipe, and should not wait for others without good reason.
        self.repeats_question =
            !self.is_known && self.lone_reply().is_some_and(|reply| self.is(reply, "comment commentbody commenttext"));
    }

    /// The one column for replies, in a table whose rows can be told to be of the same thread.
    fn lone_reply(&self) -> Option<usize> {
        let mut lone = self.replies.iter().filter(|column| column.holds != Holds::Posts);
        let is_named = [Role::Id, Role::Title, Role::Number].into_iter().any(|role| self.has(role));
        let first = lone.next().filter(|_| is_named)?;
        lone.find(|column| column.holds == Holds::Reply)
            .map_or(Some(first.index), |other| (first.holds != Holds::Reply).then_some(other.index))
    }

    fn find_labels(&mut self) {
        // Prodigy lists the chosen options under `accept`.
        if self.position("options").is_some() {
            self.offer(Role::Cause, "accept");
        }
        let mut rest =
            (0..self.len()).filter(|&index| !self.is_taken[index] && !self.is(index, self.layout.beside_label));
        if let (false, Some(only), None) = (self.layout.beside_label.is_empty(), rest.next(), rest.next()) {
            self.offer_cause(only);
        }
        if let Some(cause) = self.index(Role::Cause) {
            let stems = [self.keys[cause].trim_end_matches("id"), self.keys[cause].trim_end_matches('s')];
            let names = stems.map(|stem| ["text", "name", "names", "str"].map(|end| format!("{stem}{end}")).join(" "));
            self.offer(Role::CauseName, &names.join(" "));
        }
        // What a tracker files a thread under stays a fact when it is the label too.
        for (role, name) in [(Role::Tags, "labels"), (Role::Category, "category")] {
            let index = self.position(name).filter(|_| self.has(Role::Title) || self.is_from_help_desk());
            self.indexes[role as usize] = self.index(role).or(index);
        }
    }

    /// Gives a role to what `paths` lead to: a column that is free, or else a new one.
    fn lead(&mut self, role: Role, name: &str, paths: Vec<Path>) -> usize {
        let index = match &paths[..] {
            [only] if only.is_whole_cell() && (!self.is_taken[only.column] || role == Role::Tags) => only.column,
            _ => {
                self.derived.push(paths);
                self.names.push(name.to_owned());
                self.keys.push(String::new());
                self.is_taken.push(true);
                self.names.len() - 1
            }
        };
        self.give(role, index);
        index
    }

    fn give(&mut self, role: Role, index: usize) {
        self.indexes[role as usize].get_or_insert(index);
        self.is_taken[index] = true;
    }

    /// Gives a role that no column has to the first free one of these names.
    fn offer(&mut self, role: Role, names: &str) {
        let found = names.split(' ').filter_map(|name| self.position(name)).find(|&index| !self.is_taken[index]);
        found.filter(|_| !self.has(role)).into_iter().for_each(|index| self.give(role, index));
    }

    /// Takes a column for the cause, unless another is.
    pub fn offer_cause(&mut self, index: usize) {
        if !self.has(Role::Cause) && !self.is_taken[index] {
            self.give(Role::Cause, index);
        }
    }

    fn note_rival(&mut self, role: Role, mut found: Vec<usize>) {
        let has_other_use = |index: usize| {
            self.index(Role::CauseName) == Some(index) || self.replies.iter().any(|column| column.index == index)
        };
        found.retain(|&index| !has_other_use(index) && !self.keys[index].ends_with("id"));
        let [chosen, rival, ..] = found[..] else { return };
        let flag = match role {
            Role::Text if !self.is(rival, "raw post bodymarkdown bodytext bodyhtml") => TEXT_COLUMN,
            Role::Cause => LABEL_COLUMN,
            _ => return,
        };
        let (chosen, rival) = (&self.names[chosen], &self.names[rival]);
        self.notes.push(format!("column {chosen} was read rather than {rival}; {flag} chooses"));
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

/// Whether a header cell names the text, by its usual name or by the user's flag.
pub(super) fn names_text(name: &str, options: &Options) -> bool {
    let is_flagged = |wanted: &String| key(wanted) == key(name) || path::steps(wanted).first() == Some(&key(name));
    options.text_column.as_ref().is_some_and(is_flagged) || names_text_clearly(name) || is_among(name, LOOSE_TEXT_NAMES)
}

pub(super) fn names_text_clearly(name: &str) -> bool {
    is_among(name, TEXT_NAMES) || is_among(name, "posts")
}

pub(super) fn is_usual_name(name: &str) -> bool {
    let key = key(name);
    reply_columns::holds(&key) == Some(Holds::Reply)
        || NAMES.iter().any(|(role, _)| role.usual_names().any(|usual| usual == key))
}
