//! Where readers put what they find: it names the input in messages, gives threads their ids, and keeps their order.

use std::collections::HashSet;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::SyncSender;

use serde_json::Value;

pub(super) use super::flow::{Flow, Stop, broken};
use super::gather::Scratch;
use super::join::Part;
use super::joiner::Joiner;
use super::links::{Links, Tie};
use super::mail_threads::{Mail, Mailbox};
use super::merge::merge;
use super::row::Row;
use super::tidy::tidy;
use super::{Event, Options, decode, partition, record};
use crate::spelling::Several;
use crate::text::lines::has_word;
use crate::{Error, Thread};

/// Past this many messages of a kind, the rest are summed up.
const MAX_SHOWN: usize = 20;
/// The files that Slack's and Stack Exchange's exports have beside their posts.
const SIDE_FILES: &str = "users channels groups dms mpims integration_logs canvases lists file_conversations \
    huddle_transcripts org_users tags votes badges postlinks posthistory";

pub(super) struct Sink {
    pub options: Options,
    pub scratch: Scratch,
    outlet: Outlet,
    joiner: Joiner,
    mailbox: Mailbox,
    input: Input,
    /// Whether the replies to a row may yet come, in another input or in another list.
    expects_more: bool,
}

#[derive(Default)]
struct Input {
    name: String,
    /// What ids are made from.
    short_name: String,
    partition: Vec<(String, Value)>,
    threads: usize,
    failures: usize,
    shown_failures: usize,
    /// What was said by `fail_once`.
    problems: HashSet<String>,
    /// It is no fault if it holds no threads.
    is_side_file: bool,
    notes: HashSet<String>,
}

impl Sink {
    pub fn new(events: SyncSender<Event>, options: Options, scratch: Scratch) -> Self {
        let outlet = Outlet { events, warnings: 0 };
        Self {
            options,
            scratch,
            outlet,
            joiner: Joiner::new(scratch),
            mailbox: Mailbox::new(scratch),
            input: Input::default(),
            expects_more: false,
        }
    }

    /// Runs `read` on one input. Whatever goes wrong in it is reported, and does not stop the next input.
    pub fn input(&mut self, name: &str, short_name: &str, read: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let short_name = decode::EXTENSIONS.iter().fold(short_name, |name, end| name.trim_end_matches(end)).to_owned();
        self.input = Input { name: name.to_owned(), short_name, ..Input::default() };
        self.input.is_side_file = self.expects_more && has_word(SIDE_FILES, &self.file_stem().to_lowercase());
        let outcome = catch_unwind(AssertUnwindSafe(|| read(self)))
            .unwrap_or_else(|_| broken("the reader crashed on this input; please report it, with the file"));
        if self.input.is_side_file && self.input.threads == 0 {
            return self.send(Event::Note(format!("{name}: skipped, as it holds no posts")));
        }
        let unshown = self.input.failures - self.input.shown_failures;
        if unshown > 0 {
            self.send(Event::Failed(Error::input(name, format!("{unshown} more records could not be read"))))?;
        }
        let is_empty = self.input.threads + self.input.failures == 0;
        match outcome {
            Err(Stop::Broken(problem)) => self.send(Event::Failed(Error::input(name, problem)))?,
            Ok(()) if is_empty && partition::is_part(Path::new(name)) => return Ok(()),
            Ok(()) if is_empty => self.send(Event::Failed(Error::input(name, "holds no threads")))?,
            other => other?,
        }
        if self.input.threads == 0 { self.send(Event::Unopened) } else { Ok(()) }
    }

    /// Runs `read` on a member or a sheet of the input, as on an input of its own.
    pub fn within(&mut self, name: &str, short_name: &str, read: impl FnOnce(&mut Self) -> Flow) -> Flow {
        self.expect_more();
        let mut outer = std::mem::take(&mut self.input);
        let outcome = self.input(&format!("{}/{name}", outer.name), short_name, read);
        // If it gave no thread, it has said so itself.
        outer.threads += 1;
        self.input = outer;
        outcome
    }

    pub fn short_name(&self) -> &str {
        &self.input.short_name
    }

    /// The columns that the input's folders give to all of its rows.
    pub fn partition(&self) -> &[(String, Value)] {
        &self.input.partition
    }

    pub fn set_partition(&mut self, columns: Vec<(String, Value)>) {
        self.input.partition = columns;
    }

    pub fn file_stem(&self) -> &str {
        Path::new(&self.input.short_name).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }

    /// From now on, a row with an id waits for replies until all inputs are read.
    pub fn expect_more(&mut self) {
        self.expects_more = true;
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        self.input.short_name.rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
    }

    /// One of the input's threads, found at `place`.
    pub fn thread(&mut self, place: impl Display, mut thread: Thread) -> Flow {
        if is_blank(&thread) {
            return self.fail(place, "the thread has no text");
        }
        self.count(&mut thread, place);
        if self.joiner.is_holding() {
            // It waits its turn, to keep the input's order.
            return self.joiner.add(&self.input.name, &Links::default(), Part::Whole(thread));
        }
        self.outlet.deliver(&self.input.name, thread)
    }

    /// Counts a thread, and names it by that count if it has no id.
    fn count(&mut self, thread: &mut Thread, place: impl Display) {
        record::label_by_fact(thread, &self.options);
        Several::locate(thread, || format!("{}: {place}", self.input.short_name));
        self.input.threads += 1;
        if thread.id.trim().is_empty() {
            thread.id = format!("{}#{}", self.input.short_name, self.input.threads);
        }
    }

    pub fn thread_or_fail(&mut self, place: &str, read: Result<Thread, String>) -> Flow {
        match read {
            Ok(thread) => self.thread(place, thread),
            Err(problem) => self.fail(place, problem),
        }
    }

    /// The thread of an input that is a single conversation.
    pub fn only_thread(&mut self, mut thread: Thread) -> Flow {
        if is_blank(&thread) {
            return broken("holds no text");
        }
        if thread.id.is_empty() {
            thread.id.clone_from(&self.input.short_name);
        }
        self.thread("", thread)
    }

    /// A question or a reply, whose other half may come later or from another input.
    pub fn part(&mut self, thread_key: &str, part: Part) -> Flow {
        let key = thread_key.to_owned();
        let links = match part {
            Part::Reply(_) => Links { parent: Some((key, Tie::Owner)), ..Links::default() },
            _ => Links { own: vec![key], ..Links::default() },
        };
        self.linked(&links, part)
    }

    /// A part that may have both a parent and replies of its own.
    pub fn linked(&mut self, links: &Links, mut part: Part) -> Flow {
        match &mut part {
            Part::Question(question) => {
                let place = format!("thread {}", question.thread.id);
                self.count(&mut question.thread, place)
            }
            Part::Rows(rows) => {
                for Row { thread, place, .. } in rows.iter_mut().skip(1) {
                    Several::locate(thread, || format!("{}: {place}", self.input.short_name));
                }
                let Row { thread, place, .. } = &mut rows[0];
                self.count(thread, place)
            }
            _ => self.input.threads += 1,
        }
        self.joiner.add(&self.input.name, links, part)
    }

    /// One row of a table, or those that name the same thread. They wait if others may belong with them.
    pub fn rows(&mut self, mut rows: Vec<Row>) -> Flow {
        let head = rows.iter().position(|row| row.links.is_titled).unwrap_or_default();
        let mut links = std::mem::take(&mut rows[head].links);
        let is_group = !links.is_in_tree && links.parent.is_some();
        if is_group || rows.len() > 1 && !links.is_titled {
            links.own.clear();
        }
        if is_group && (!self.expects_more || rows.iter().any(|row| row.thread.has_labels())) {
            links.parent = None;
        }
        let may_get_replies = match &mut rows[..] {
            [only] => {
                // A lone row's number is its issue's.
                only.number = only.number.filter(|_| links.parent.is_some());
                only.replies.is_empty() && (self.expects_more || only.reply_count > Some(0))
            }
            _ => self.expects_more,
        };
        if links.is_in_tree || links.parent.is_some() || may_get_replies && !links.own.is_empty() {
            return self.linked(&links, Part::Rows(rows));
        }
        self.thread(std::mem::take(&mut rows[0].place), merge(rows))
    }

    /// A key for [`Self::part`] that joins only what is in the same folder.
    pub fn key_within_folder(&self, id: &str) -> String {
        format!("{} {id}", Path::new(&self.input.name).parent().unwrap_or(Path::new("")).display())
    }

    /// One mail, whose thread may go on in any input.
    pub fn mail(&mut self, mut mail: Mail) -> Flow {
        self.input.threads += 1;
        if mail.id.is_empty() {
            mail.id = format!("{}#{}", self.input.short_name, self.input.threads);
        }
        self.mailbox.add(&Mail { input: self.input.name.clone(), ..mail })
    }

    /// Says `message`, once per input.
    pub fn note(&mut self, message: &str) -> Flow {
        self.note_once(message, message)
    }

    /// Says `message`, unless something of this `kind` has been said about the input.
    pub fn note_once(&mut self, kind: &str, message: impl Display) -> Flow {
        if self.input.notes.len() < MAX_SHOWN && self.input.notes.insert(kind.to_owned()) {
            self.send(Event::Note(format!("{}: {message}", self.input.name)))?;
        }
        Ok(())
    }

    /// Reports a broken record; reading goes on.
    pub fn fail(&mut self, place: impl Display, problem: impl Display) -> Flow {
        self.input.failures += 1;
        if self.input.shown_failures == MAX_SHOWN || self.input.is_side_file && self.input.threads == 0 {
            return Ok(());
        }
        self.input.shown_failures += 1;
        self.send(Event::Failed(Error::input(&self.input.name, format!("{place}: {problem}"))))
    }

    /// Reports what is wrong with a whole kind of record. The others of that kind are only counted.
    pub fn fail_once(&mut self, place: impl Display, problem: impl Display) -> Flow {
        let problem = problem.to_string();
        // What is in brackets differs from record to record.
        let kind = problem.split('(').next().unwrap_or_default();
        if self.input.problems.len() < MAX_SHOWN && self.input.problems.insert(kind.to_owned()) {
            return self.fail(place, problem);
        }
        self.input.failures += 1;
        Ok(())
    }

    pub fn has_noted(&self, kind: &str) -> bool {
        self.input.notes.contains(kind)
    }

    pub fn send(&self, event: Event) -> Flow {
        self.outlet.send(event)
    }

    /// Passes on the threads that were waiting for replies.
    pub fn finish(self) -> Flow {
        let Self { mut outlet, joiner, mailbox, .. } = self;
        let mut deliver = |name: &str, thread| outlet.deliver(name, thread);
        let joined = joiner.finish(&mut deliver);
        let last_events = match joined.and_then(|events| mailbox.finish(&mut deliver).map(|()| events)) {
            Err(Stop::Broken(problem)) => vec![Event::Failed(Error::input("joining replies to threads", problem))],
            other => other?,
        };
        last_events.into_iter().try_for_each(|event| outlet.send(event))
    }
}

pub(super) fn is_blank(thread: &Thread) -> bool {
    thread.title.trim().is_empty() && thread.posts.iter().all(|post| post.text.trim().is_empty())
}

struct Outlet {
    events: SyncSender<Event>,
    warnings: usize,
}

impl Outlet {
    fn send(&self, event: Event) -> Flow {
        self.events.send(event).map_err(|_| Stop::Unwanted)
    }

    fn deliver(&mut self, name: &str, thread: Thread) -> Flow {
        let thread = tidy(thread);
        for warning in &thread.warnings {
            self.warnings += 1;
            if self.warnings <= MAX_SHOWN {
                self.send(Event::Note(format!("{name}: thread {}: {warning}", thread.id)))?;
            } else if self.warnings == MAX_SHOWN + 1 {
                self.send(Event::Note("more threads have warnings; each keeps its own in `warnings`".to_owned()))?;
            }
        }
        self.send(Event::Thread(thread))
    }
}
