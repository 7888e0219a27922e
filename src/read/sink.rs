//! Where readers put what they find: it names the input in messages, and gives every thread its final form.

use std::collections::HashSet;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::mpsc::SyncSender;

use regex::Regex;

use super::join::{Joiner, Part};
use super::{Event, Options};
use crate::{Error, Thread};

/// Past this many, an input's broken records are only counted.
const MAX_FAILURES_SHOWN: usize = 20;

/// Why a reader stops before the end of its input.
#[derive(Debug)]
pub(super) enum Stop {
    /// Nobody is listening any more.
    Unwanted,
    /// The rest of this input cannot be read.
    Broken(String),
}

pub(super) type Flow<T = ()> = Result<T, Stop>;

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

pub(super) fn broken<T>(problem: impl ToString) -> Flow<T> {
    Err(Stop::Broken(problem.to_string()))
}

/// Where readers may keep what they cannot pass on yet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scratch {
    Disk,
    Memory,
}

pub(super) struct Sink {
    pub options: Options,
    pub scratch: Scratch,
    events: SyncSender<Event>,
    joiner: Joiner,
    input: Input,
}

#[derive(Default)]
struct Input {
    name: String,
    /// What ids are made from.
    short_name: String,
    threads: usize,
    failures: usize,
    notes: HashSet<String>,
}

impl Sink {
    pub fn new(events: SyncSender<Event>, options: Options, scratch: Scratch) -> Self {
        Self { options, scratch, events, joiner: Joiner::new(scratch), input: Input::default() }
    }

    /// Runs `read` on one input. Whatever goes wrong in it is reported, and does not stop the next input.
    pub fn input(&mut self, name: &str, short_name: &str, read: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let short_name = short_name.strip_suffix(".gz").unwrap_or(short_name).to_owned();
        self.input = Input { name: name.to_owned(), short_name, ..Input::default() };
        let outcome = catch_unwind(AssertUnwindSafe(|| read(self)))
            .unwrap_or_else(|_| broken("the reader crashed on this input; please report it, with the file"));
        let unshown = self.input.failures.saturating_sub(MAX_FAILURES_SHOWN);
        if unshown > 0 {
            self.send(Event::Failed(Error::input(name, format!("{unshown} more records could not be read"))))?;
        }
        match outcome {
            Err(Stop::Broken(problem)) => self.send(Event::Failed(Error::input(name, problem))),
            Ok(()) if self.input.threads + self.input.failures == 0 && self.input.notes.is_empty() => {
                self.send(Event::Failed(Error::input(name, "holds no threads")))
            }
            other => other,
        }
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        self.input.short_name.rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
    }

    /// One of the input's threads, found at `place`.
    pub fn thread(&mut self, place: impl Display, mut thread: Thread) -> Flow {
        if is_blank(&thread) {
            return self.fail(place, "the thread has no text");
        }
        self.input.threads += 1;
        if thread.id.trim().is_empty() {
            thread.id = format!("{}#{}", self.input.short_name, self.input.threads);
        }
        if self.joiner.is_holding() {
            // It waits its turn, to keep the input's order.
            return self.joiner.add(&self.input.name, "", Part::Whole(thread));
        }
        deliver(&self.events, &self.input.name, thread)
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
        self.input.threads += 1;
        self.joiner.add(&self.input.name, thread_key, part)
    }

    /// Says `message`, once per input.
    pub fn note(&mut self, message: impl ToString) -> Flow {
        let message = format!("{}: {}", self.input.name, message.to_string());
        if self.input.notes.len() < MAX_FAILURES_SHOWN && self.input.notes.insert(message.clone()) {
            self.send(Event::Note(message))?;
        }
        Ok(())
    }

    /// Reports a broken record; reading goes on.
    pub fn fail(&mut self, place: impl Display, problem: impl Display) -> Flow {
        self.input.failures += 1;
        if self.input.failures > MAX_FAILURES_SHOWN {
            return Ok(());
        }
        self.send(Event::Failed(Error::input(&self.input.name, format!("{place}: {problem}"))))
    }

    pub fn send(&self, event: Event) -> Flow {
        self.events.send(event).map_err(|_| Stop::Unwanted)
    }

    /// Passes on the threads that were waiting for replies.
    pub fn finish(self) -> Flow {
        let Self { events, joiner, .. } = self;
        let last_events = match joiner.finish(|name, thread| deliver(&events, name, thread)) {
            Err(Stop::Broken(problem)) => vec![Event::Failed(Error::input("joining replies to threads", problem))],
            other => other?,
        };
        last_events.into_iter().try_for_each(|event| events.send(event)).map_err(|_| Stop::Unwanted)
    }
}

fn is_blank(thread: &Thread) -> bool {
    thread.title.trim().is_empty() && thread.posts.iter().all(|post| post.text.trim().is_empty())
}

fn deliver(events: &SyncSender<Event>, name: &str, thread: Thread) -> Flow {
    let thread = tidy(thread);
    for warning in &thread.warnings {
        events.send(Event::Note(format!("{name}: thread {}: {warning}", thread.id))).map_err(|_| Stop::Unwanted)?;
    }
    events.send(Event::Thread(thread)).map_err(|_| Stop::Unwanted)
}

/// Gives a thread the form that every reader promises: a post at least, distinct post numbers, `\n` between lines,
/// and no site marks in the text.
pub(super) fn tidy(mut thread: Thread) -> Thread {
    if thread.posts.is_empty() {
        thread = thread.with_post(None, "");
    }
    let mut numbers = HashSet::new();
    let distinct = (0..thread.posts.len()).all(|index| numbers.insert(thread.post_number(index)));
    for (post, place) in thread.posts.iter_mut().zip(1..) {
        if post.number == 0 || !distinct {
            post.number = place;
        }
        if post.text.contains("\r\n") {
            post.text = post.text.replace("\r\n", "\n");
        }
        if let Some(solution) = remove_solved_banner(&mut post.text) {
            thread.accepted_post.get_or_insert(solution);
        }
    }
    if !distinct {
        thread.warnings.push("post numbers repeat, so the posts were numbered in their order".to_owned());
    }
    thread
}

/// Discourse ends a solved question with a banner and an excerpt of the solution. Returns the post that it names.
fn remove_solved_banner(text: &mut String) -> Option<u32> {
    static BANNER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^[ \t]*Solved by [^\n]{1,80}? in post #([0-9]{1,9})\b").unwrap());
    if !text.contains(" in post #") {
        return None;
    }
    let found = BANNER.captures(text)?;
    let (banner, solution) = (found.get(0)?.range(), found[1].parse().ok());
    let question = text[..banner.start].trim_end();
    // Some scrapers store the banner as a post of its own, and then the excerpt is all there is.
    *text = if question.is_empty() { text[banner.end..].trim() } else { question }.to_owned();
    solution
}
