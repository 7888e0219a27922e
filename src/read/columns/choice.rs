//! Chooses each role's column: by the user's flags first, then by the tool's layout, then by the usual names.

use super::{Columns, Level, MAX_DETAILED_COLUMNS, NO_REPLIES};
use crate::option_names::{AUTHOR_COLUMN, LABEL_COLUMN, REPLIES_COLUMN, TEXT_COLUMN, THREAD_COLUMN, TITLE_COLUMN};
use crate::read::Options;
use crate::read::path::{self, Path};
use crate::read::reply_columns::{self, Holds, ReplyColumn};
use crate::read::roles::{LABEL_NAMES, LOOSE_PARENT_NAMES, NAMES, POST_ID_NAMES, REPLY_TEXT_NAMES, Role, key};
use crate::read::sink::Sink;

impl Columns {
    pub(super) fn follow_flags(&mut self, level: Level, options: &Options) {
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

    pub(super) fn follow_layout(&mut self) {
        for (role, paths) in self.layout.fields {
            let found: Vec<Path> = paths.split(' ').filter_map(|path| Path::new(path, &self.keys)).collect();
            if !self.has(*role) && !found.is_empty() {
                self.lead(*role, &self.names[found[0].column].clone(), found);
            }
        }
    }

    /// Gives the columns that each role could have had.
    pub(super) fn follow_usual_names(&mut self, level: Level) -> Vec<(Role, Vec<usize>)> {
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

    pub(super) fn find_replies(&mut self) {
        let is_flagged = !self.replies.is_empty();
        for index in 0..self.first_derived().min(MAX_DETAILED_COLUMNS) {
            let holds = reply_columns::holds(&self.keys[index]);
            // Only its cell shows whether `thread` is an id, and whether `posts` makes a whole record.
            let is_free = !self.is_taken[index]
                || holds == Some(Holds::Posts)
                    && [Role::Thread, Role::Posts, Role::IsAccepted]
                        .iter()
                        .any(|role| self.index(*role) == Some(index));
            holds.filter(|_| is_free).into_iter().for_each(|holds| self.add_replies(index, holds));
        }
        let is_labelled = self.index(Role::Cause).is_some_and(|cause| self.is(cause, LABEL_NAMES));
        if is_labelled
            && !is_flagged
            && !self.is_known
            && let Some(remark) = reply_columns::remark(&mut self.replies, &self.keys)
        {
            remark.holds = Holds::Posts;
        }
        if self.replies.iter().any(|column| self.is(column.index, "comments messages")) {
            self.offer(Role::Title, if self.has(Role::Text) { "summary" } else { "summary name topic" });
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

    pub(super) fn find_links(&mut self, sink: &Sink) {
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
    pub(super) fn lone_reply(&self) -> Option<usize> {
        let mut lone = self.replies.iter().filter(|column| column.holds != Holds::Posts);
        let is_named = [Role::Id, Role::Title, Role::Number].into_iter().any(|role| self.has(role));
        let first = lone.next().filter(|_| is_named)?;
        lone.find(|column| column.holds == Holds::Reply)
            .map_or(Some(first.index), |other| (first.holds != Holds::Reply).then_some(other.index))
    }

    pub(super) fn find_labels(&mut self) {
        // Prodigy lists the chosen options under `accept`.
        if self.position("options").is_some() {
            self.offer(Role::Cause, "accept");
        }
        if !self.layout.beside_label.is_empty() {
            // In JSON, what was chosen stands between these two. CSV has its columns in the order of the alphabet.
            let between = self.position("id").zip(self.position("annotator")).filter(|(id, annotator)| id < annotator);
            let rest = between.map_or(0..self.len(), |(id, annotator)| id..annotator);
            let mut rest = rest.filter(|&index| !self.is_taken[index] && !self.is(index, self.layout.beside_label));
            if let (Some(only), None) = (rest.next(), rest.next()) {
                self.offer_cause(only);
            }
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

    pub(super) fn note_rival(&mut self, role: Role, mut found: Vec<usize>) {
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
}
