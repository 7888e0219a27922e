//! All that a report keeps of one thread. It holds no secrets.

use std::collections::BTreeMap;

use super::error_messages;
use super::moment::{Moment, Wait};
use super::recurring::Member;
use super::ticket::Ticket;
use crate::classifier::excerpt;
use crate::prediction::{RESOLVED, UNRESOLVED};
use crate::similar::{Match, Question};
use crate::text::lines::shortened;
use crate::{Classifier, Prediction, Result, Similar, Thread, Verdict, html, secrets, terminal};

const TITLE_BYTES: usize = 200;
/// Smaller probabilities are not kept.
const LEAST_SCORE: f32 = 0.001;

pub(crate) struct Row {
    pub(super) id: String,
    pub(super) site: Option<String>,
    /// The opening words, where the thread has no title.
    pub(super) title: String,
    /// Only ever a web address.
    pub(super) url: Option<String>,
    pub(super) content_hash: u64,
    /// What tells the same thread in another file.
    pub(super) identities: Vec<u64>,
    pub(super) was_trained_on: bool,
    pub(super) warnings: Vec<String>,
    pub(super) posts: usize,
    pub(super) lacks_posts: bool,
    pub(super) asked: Option<Moment>,
    pub(super) cause: Option<Guess>,
    pub(super) status: Option<Guess>,
    pub(super) gpu: Option<bool>,
    /// The labels of the user's own tasks.
    pub(super) tasks: BTreeMap<String, Vec<String>>,
    pub(super) ticket: Ticket,
    pub(super) resolved: bool,
    pub(super) accepted_post: Option<u32>,
    /// Whether its site lets an answer be accepted. A tracker's issues are closed instead.
    pub(super) is_markable: bool,
    /// The accepted post, or else the model's choice: its number and opening lines.
    pub(super) fix: Option<(u32, String)>,
    pub(super) time_to_fix: Option<Wait>,
    pub(super) errors: Vec<String>,
    /// For the search: the whole lines that state an error, in any post.
    pub(super) error_lines: Vec<String>,
    pub(super) question: Question,
    /// Its part in a recurring problem.
    pub(super) member: Option<Member>,
    /// For an unanswered thread, the closest solved one, by its place among the rows.
    pub(super) look_alike: Option<Match>,
    /// Another thread about the same problem, by its place among the rows. The backlog lists the open ones that have one.
    pub(super) duplicate_of: Option<Match>,
    /// For an unanswered thread, the closest one of the built-in index.
    pub(super) elsewhere: Option<Similar>,
    /// For a solved thread, its labeller's one line on it.
    pub(super) note: Option<String>,
}

pub(super) struct Guess {
    pub label: String,
    pub confidence: f32,
    pub confident: bool,
    scores: Vec<(String, f32)>,
}

impl Guess {
    fn new(Verdict { label, confidence, confident, mut scores }: Verdict) -> Self {
        scores.retain(|&(_, score)| score >= LEAST_SCORE);
        scores.shrink_to_fit();
        Self { label, confidence, confident, scores }
    }

    pub(super) fn probability(&self, label: &str) -> f32 {
        self.scores.iter().find(|(scored, _)| scored == label).map_or(0.0, |&(_, score)| score)
    }
}

impl Row {
    /// `None` stands for a log that shows no error.
    pub(crate) fn predict_all(classifier: &Classifier, threads: &[Thread]) -> Result<Vec<Option<Self>>> {
        let row = |(thread, prediction): (&Thread, Prediction)| {
            (!prediction.no_error).then(|| Self::new(thread, prediction, classifier.model().was_trained_on(thread)))
        };
        Ok(threads.iter().zip(classifier.predict_all(threads)?).map(row).collect())
    }

    fn new(thread: &Thread, prediction: Prediction, was_trained_on: bool) -> Self {
        let (content_hash, identities) = (thread.content_hash(), thread.identities().collect());
        let thread = &secrets::mask_thread(thread.clone());
        let moment = |text: &Option<String>| Moment::parse(text.as_deref()?);
        let asked = moment(&thread.created_at).or_else(|| moment(&thread.posts.first()?.created_at));
        let accepted = thread.accepted_post.and_then(|number| thread.post_index(number));
        let fix = accepted.or_else(|| thread.post_index(prediction.fix.as_ref()?.post));
        // A fix in the question itself is an edit, whose time is not known.
        let wait = fix.filter(|&index| prediction.resolved && index > 0).and_then(|index| {
            moment(&thread.posts[0].created_at).or(asked)?.until(moment(&thread.posts[index].created_at)?)
        });
        let mut row = Self {
            id: terminal::plain(&thread.id),
            site: thread.site.as_deref().map(terminal::plain),
            title: title(thread),
            url: thread.url.as_deref().and_then(html::web_address).map(String::from),
            content_hash,
            identities,
            was_trained_on,
            ticket: Ticket::new(thread, &prediction, asked),
            warnings: prediction.warnings,
            posts: thread.posts.len(),
            lacks_posts: thread.complete == Some(false),
            asked,
            cause: prediction.cause.map(Guess::new),
            status: prediction.status.map(Guess::new),
            gpu: prediction.gpu,
            tasks: prediction.tasks.into_iter().map(|(task, verdict)| (task, verdict.labels)).collect(),
            resolved: prediction.resolved,
            accepted_post: thread.accepted_post,
            is_markable: !is_issue(thread),
            fix: fix.map(|index| (thread.post_number(index), terminal::plain(&excerpt(&thread.posts[index].text)))),
            time_to_fix: wait,
            errors: error_messages::in_thread(thread),
            error_lines: error_messages::whole_lines(thread),
            question: Question::new(thread, prediction.meaning),
            member: None,
            look_alike: None,
            duplicate_of: None,
            elsewhere: None,
            note: None,
        };
        if row.resolved {
            let note = thread.labels.as_ref().and_then(|labels| labels.note.as_deref());
            row.note = note.map(|note| terminal::plain(&shortened(note, TITLE_BYTES)));
        } else if row.is_unanswered() {
            row.elsewhere = prediction.similar.into_iter().next();
        }
        row
    }

    pub(super) fn cause_label(&self) -> Option<&str> {
        Some(&self.cause.as_ref()?.label)
    }

    pub(super) fn sure_cause(&self) -> Option<&str> {
        Some(&self.cause.as_ref().filter(|cause| cause.confident)?.label)
    }

    pub(super) fn status_label(&self) -> Option<&str> {
        Some(&self.status.as_ref()?.label)
    }

    /// No answer stands, as the model reads it, or nobody has replied.
    pub(super) fn is_unanswered(&self) -> bool {
        let is_alone = self.posts <= 1 && self.fix.is_none();
        !self.resolved && (self.status_label() == Some(UNRESOLVED) || is_alone)
    }

    pub(super) fn is_solved_unmarked(&self) -> bool {
        self.status_label() == Some(RESOLVED) && self.accepted_post.is_none() && self.is_markable
    }
}

/// GitHub's discussions do have accepted answers.
fn is_issue(thread: &Thread) -> bool {
    let links_to = |part: &str| thread.url.as_deref().is_some_and(|url| url.contains(part));
    let is_on_github = thread.site.as_deref().is_some_and(|site| site.starts_with("github.com"));
    links_to("/issues/") || links_to("/pull/") || is_on_github && !links_to("/discussions/")
}

fn title(thread: &Thread) -> String {
    let texts = std::iter::once(&thread.title).chain(thread.posts.iter().map(|post| &post.text));
    let line = texts.flat_map(|text| text.lines()).find(|line| line.chars().any(char::is_alphanumeric));
    terminal::plain(&shortened(line.unwrap_or(&thread.id).trim(), TITLE_BYTES))
}
