//! Where readers put what they find: it names the input in messages, gives threads their ids, and keeps their order.

use std::collections::HashSet;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::SyncSender;

use serde_json::Value;

pub(super) use super::flow::{Flow, Stop, broken};
use super::gather::Scratch;
use super::join::{Joiner, Part};
use super::tidy::tidy;
use super::{Event, Options, decode, partition};
use crate::spelling::Several;
use crate::{Error, Thread};

/// Past this many messages of a kind, the rest are summed up.
const MAX_SHOWN: usize = 20;

pub(super) struct Sink {
    pub options: Options,
    pub scratch: Scratch,
    outlet: Outlet,
    joiner: Joiner,
    input: Input,
}

#[derive(Default)]
struct Input {
    name: String,
    /// What ids are made from.
    short_name: String,
    partition: Vec<(String, Value)>,
    threads: usize,
    failures: usize,
    notes: HashSet<String>,
}

impl Sink {
    pub fn new(events: SyncSender<Event>, options: Options, scratch: Scratch) -> Self {
        let outlet = Outlet { events, warnings: 0 };
        Self { options, scratch, outlet, joiner: Joiner::new(scratch), input: Input::default() }
    }

    /// Runs `read` on one input. Whatever goes wrong in it is reported, and does not stop the next input.
    pub fn input(&mut self, name: &str, short_name: &str, read: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let short_name = decode::EXTENSIONS.iter().fold(short_name, |name, end| name.trim_end_matches(end)).to_owned();
        self.input = Input { name: name.to_owned(), short_name, ..Input::default() };
        let outcome = catch_unwind(AssertUnwindSafe(|| read(self)))
            .unwrap_or_else(|_| broken("the reader crashed on this input; please report it, with the file"));
        let unshown = self.input.failures.saturating_sub(MAX_SHOWN);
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

    pub fn has_extension(&self, extension: &str) -> bool {
        self.input.short_name.rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
    }

    /// One of the input's threads, found at `place`.
    pub fn thread(&mut self, place: impl Display, mut thread: Thread) -> Flow {
        if is_blank(&thread) {
            return self.fail(place, "the thread has no text");
        }
        self.count(&mut thread);
        Several::locate(&mut thread, || format!("{}: {place}", self.input.short_name));
        if self.joiner.is_holding() {
            // It waits its turn, to keep the input's order.
            return self.joiner.add(&self.input.name, "", Part::Whole(thread));
        }
        self.outlet.deliver(&self.input.name, thread)
    }

    /// Counts a thread, and names it by that count if it has no id.
    fn count(&mut self, thread: &mut Thread) {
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
    pub fn part(&mut self, thread_key: &str, mut part: Part) -> Flow {
        match &mut part {
            Part::Question(question) => self.count(&mut question.thread),
            _ => self.input.threads += 1,
        }
        self.joiner.add(&self.input.name, thread_key, part)
    }

    /// A key for [`Self::part`] that joins nothing from other inputs.
    pub fn key_within_input(&self, id: &str) -> String {
        format!("{} {id}", self.input.name)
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
        if self.input.failures > MAX_SHOWN {
            return Ok(());
        }
        self.send(Event::Failed(Error::input(&self.input.name, format!("{place}: {problem}"))))
    }

    pub fn send(&self, event: Event) -> Flow {
        self.outlet.send(event)
    }

    /// Passes on the threads that were waiting for replies.
    pub fn finish(self) -> Flow {
        let Self { mut outlet, joiner, .. } = self;
        let last_events = match joiner.finish(|name, thread| outlet.deliver(name, thread)) {
            Err(Stop::Broken(problem)) => vec![Event::Failed(Error::input("joining replies to threads", problem))],
            other => other?,
        };
        last_events.into_iter().try_for_each(|event| outlet.send(event))
    }
}

fn is_blank(thread: &Thread) -> bool {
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
