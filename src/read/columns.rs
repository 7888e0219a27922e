//! What each column of a table holds, from its name or from the user's flags.

use serde_json::Value;

use super::sink::Sink;
use super::{Options, fields};
use crate::option_names::{AUTHOR_COLUMN, LABEL_COLUMN, TEXT_COLUMN, THREAD_COLUMN, TITLE_COLUMN};
use crate::text::lines::has_word;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Text,
    Answer,
    Posts,
    Title,
    Thread,
    Parent,
    Id,
    Number,
    Author,
    /// A flag or a role that says whether the author is a maintainer.
    Maintainer,
    Date,
    Site,
    Url,
    Complete,
    AcceptedPost,
    IsAccepted,
    Cause,
    /// The name of a cause that is given as a number.
    CauseName,
    Status,
    /// Status labels, or a help desk's ticket states.
    StatusOrState,
    Fix,
    Gpu,
}

/// Names that mean a post's text wherever they stand.
const TEXT_NAMES: &str = "text body content posttext postbody postcontent questionbody questiontext issuebody cooked raw question post selftext";
/// Names that mean it in a table, but that all sorts of JSON use.
const LOOSE_TEXT_NAMES: &str =
    "message description comment commentbody bodymarkdown errormessage error traceback log issue";

const CAUSE_NAMES: &str = "cause label rootcause class labelscause labels category categories classes cats intent";

/// Each role's usual names, likeliest first, in lower case and without separators.
const NAMES: &[(Role, &[&str])] = &[
    (Role::Posts, &["posts"]),
    (Role::Text, &[TEXT_NAMES, LOOSE_TEXT_NAMES]),
    (Role::Answer, &["answer answerbody answertext acceptedanswerbody reply response solution"]),
    (Role::Title, &["title threadtitle topictitle questiontitle issuetitle subject"]),
    (Role::Thread, &["threadid topicid conversationid discussionid issuenumber issueid questionid ticketid thread"]),
    (Role::Parent, &["parentid"]),
    (Role::Id, &["id postid"]),
    (Role::Number, &["postnumber postno postnum number position post"]),
    (Role::Author, &["author username user login authorname poster ownerdisplayname authorid userid owneruserid"]),
    (Role::Maintainer, &["maintainer ismaintainer authorassociation authorrole userrole role staff isstaff moderator"]),
    (Role::Date, &["createdat creationdate created date timestamp postedat datetime"]),
    (Role::Site, &["site"]),
    (Role::Url, &["url htmlurl threadurl topicurl link"]),
    (Role::Complete, &["complete"]),
    (Role::AcceptedPost, &["acceptedpost"]),
    (Role::IsAccepted, &["isaccepted accepted acceptedanswer issolution"]),
    (Role::Cause, &[CAUSE_NAMES, "labelid classid labeltext labelname classname categoryname"]),
    (Role::Status, &["statuslabel labelsstatus"]),
    (Role::StatusOrState, &["status"]),
    (Role::Fix, &["fix fixpost labelsfix"]),
    (Role::Gpu, &["gpu"]),
];

pub(super) struct Columns {
    names: Vec<String>,
    roles: Vec<Option<Role>>,
    /// The cells of the last columns, which the file's folders give.
    constants: Vec<Value>,
    /// What the user should know about the choices made.
    pub notes: Vec<String>,
}

impl Columns {
    /// The columns under a header, or why that table cannot be read.
    pub fn of_header(names: Vec<String>, sink: &Sink) -> Result<Self, String> {
        let (columns, missing) = Self::assign(names, sink);
        let listed = fields::listed(&columns.names);
        if let Some(missing) = missing {
            return Err(format!("{missing}; the columns are: {listed}"));
        }
        let Some(text) = [Role::Text, Role::Posts, Role::Title].into_iter().find_map(|role| columns.name(role)) else {
            return Err(format!("no column is known to hold the text; name one of these with {TEXT_COLUMN}: {listed}"));
        };
        if columns.namesakes(text).count() > 1 {
            return Err(format!("two columns are named {text}; rename or remove one"));
        }
        Ok(columns)
    }

    /// The fields of a JSON object as columns, if it is clearly a row.
    pub fn of_object(keys: Vec<String>, sink: &Sink) -> Option<Self> {
        let (mut columns, missing) = Self::assign(keys, sink);
        let is_clear = match &sink.options.text_column {
            Some(wanted) => key(columns.name(Role::Text)?) == key(wanted),
            None => {
                is_among(columns.name(Role::Text)?, TEXT_NAMES) || columns.has(Role::Cause) || columns.has(Role::Thread)
            }
        };
        columns.notes.extend(missing.map(|missing| format!("in some records, {missing}")));
        is_clear.then_some(columns)
    }

    /// Also returns what to say of a flag that names no column.
    fn assign(mut names: Vec<String>, sink: &Sink) -> (Self, Option<String>) {
        let (options, mut constants) = (&sink.options, Vec::new());
        for (name, cell) in sink.partition() {
            if !names.contains(name) {
                names.push(name.clone());
                constants.push(cell.clone());
            }
        }
        let keys: Vec<String> = names.iter().map(|name| key(name)).collect();
        let mut columns = Self { roles: vec![None; names.len()], names, constants, notes: Vec::new() };
        let mut missing = None;
        for (role, flag, wanted) in [
            (Role::Text, TEXT_COLUMN, &options.text_column),
            (Role::Title, TITLE_COLUMN, &options.title_column),
            (Role::Thread, THREAD_COLUMN, &options.thread_column),
            (Role::Author, AUTHOR_COLUMN, &options.author_column),
            (Role::Cause, LABEL_COLUMN, &options.label_column),
        ] {
            let Some(wanted) = wanted else { continue };
            let exact = columns.names.iter().position(|name| name == wanted);
            match exact.or_else(|| keys.iter().position(|own| *own == key(wanted))) {
                Some(index) => columns.roles[index] = Some(role),
                None => missing = missing.or(Some(format!("there is no column {wanted}, which {flag} names"))),
            }
        }
        let mut rivals = Vec::new();
        for (role, usual) in NAMES {
            if columns.has(*role) {
                continue;
            }
            let usual = usual.iter().flat_map(|names| names.split(' '));
            let is_free = |index: &usize| columns.roles[*index].is_none();
            let found: Vec<usize> =
                usual.filter_map(|name| keys.iter().position(|own| own == name)).filter(is_free).collect();
            if let Some(&index) = found.first() {
                columns.roles[index] = Some(*role);
                rivals.push((*role, found));
            }
        }
        // Prodigy lists the chosen options under `accept`.
        if let Some(chosen) = keys.iter().position(|own| own == "accept").filter(|_| keys.contains(&"options".into())) {
            columns.offer_cause(chosen);
        }
        if let Some(cause) = columns.index(Role::Cause) {
            let stems = [keys[cause].trim_end_matches("id"), keys[cause].trim_end_matches('s')];
            let names_it = |own: &String| {
                stems.iter().filter_map(|stem| own.strip_prefix(stem)).any(|end| is_among(end, "text name names str"))
            };
            if let Some(index) = keys.iter().position(names_it).filter(|&index| columns.roles[index].is_none()) {
                columns.roles[index] = Some(Role::CauseName);
            }
        }
        for (role, mut found) in rivals {
            found.retain(|&index| columns.roles[index] != Some(Role::CauseName) && !keys[index].ends_with("id"));
            columns.note_rival(role, &found);
        }
        (columns, missing)
    }

    /// Takes a column for the cause, unless another is.
    pub fn offer_cause(&mut self, index: usize) {
        if !self.has(Role::Cause) {
            self.roles[index].get_or_insert(Role::Cause);
        }
    }

    fn note_rival(&mut self, role: Role, found: &[usize]) {
        let [chosen, rival, ..] = found else { return };
        let (chosen, rival) = (&self.names[*chosen], &self.names[*rival]);
        let flag = match role {
            Role::Text if !is_among(rival, "raw post bodymarkdown") => TEXT_COLUMN,
            Role::Cause => LABEL_COLUMN,
            _ => return,
        };
        self.notes.push(format!("column {chosen} was read rather than {rival}; {flag} chooses"));
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.names.iter()
    }

    /// How many columns the file itself has.
    pub fn len(&self) -> usize {
        self.names.len() - self.constants.len()
    }

    /// Gives a row one cell for each of [`Self::names`].
    pub fn complete(&self, cells: &mut Vec<Value>) {
        cells.resize(self.len(), Value::Null);
        cells.extend_from_slice(&self.constants);
    }

    pub fn index(&self, role: Role) -> Option<usize> {
        self.roles.iter().position(|own| *own == Some(role))
    }

    pub fn has(&self, role: Role) -> bool {
        self.index(role).is_some()
    }

    pub fn name(&self, role: Role) -> Option<&str> {
        Some(&self.names[self.index(role)?])
    }

    /// All columns of this name.
    pub fn namesakes(&self, name: &str) -> impl Iterator<Item = usize> {
        (0..self.names.len()).filter(move |&index| self.names[index] == name)
    }

    /// Whether the table has a column that only a help desk or a tracker exports.
    pub fn is_from_help_desk(&self) -> bool {
        self.names.iter().any(|name| is_among(name, "requester requesterid assignee assigneeid reporter issuekey"))
    }
}

/// Whether a header cell names the text, by its usual name or by the user's flag.
pub(super) fn names_text(name: &str, options: &Options) -> bool {
    let is_flagged = options.text_column.as_ref().is_some_and(|wanted| key(wanted) == key(name));
    is_flagged || names_text_clearly(name) || is_among(name, LOOSE_TEXT_NAMES)
}

pub(super) fn names_text_clearly(name: &str) -> bool {
    is_among(name, TEXT_NAMES) || is_among(name, "posts")
}

pub(super) fn is_usual_name(name: &str) -> bool {
    NAMES.iter().flat_map(|(_, names)| *names).any(|names| is_among(name, names))
}

fn is_among(name: &str, names: &str) -> bool {
    has_word(names, &key(name))
}

/// `Thread ID`, `thread_id` and `threadId` are one name.
fn key(name: &str) -> String {
    name.chars().filter(|c| !c.is_whitespace() && !"_-.*`\u{feff}".contains(*c)).flat_map(char::to_lowercase).collect()
}
