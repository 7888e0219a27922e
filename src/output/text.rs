//! A prediction for a person to read.

use crate::classifier::excerpt;
use crate::prediction::RESOLVED;
use crate::similar::LIKELY_DUPLICATE;
use crate::text::lines::prefix;
use crate::{
    Duplicate, EvidenceLine, Party, Prediction, ReportedError, Similar, TaskVerdict, Thread, Verdict, label_set,
    terminal,
};

const MARGIN: usize = 10;
const ERROR_LINES: usize = 3;
const EVIDENCE_BYTES: usize = 200;

#[derive(Default)]
struct Page(String);

impl Page {
    /// Further lines are indented, so that no text can pose as a heading or as another thread.
    fn entry(&mut self, heading: &str, text: &str) {
        for (index, line) in text.lines().enumerate() {
            self.0 += &format!("  {:MARGIN$}{line}\n", if index == 0 { heading } else { "" });
        }
    }

    fn quote(&mut self, text: &str) {
        text.lines().for_each(|line| self.entry("", &format!("│ {line}")));
    }

    fn verdict(&mut self, heading: &str, verdict: &Verdict) {
        let (label, sure) = (&verdict.label, percent(verdict.confidence));
        let guess = match label_set::find(label) {
            Some(known) => format!("{} ({label}, {sure})", known.summary),
            None => format!("{label} ({sure})"),
        };
        if verdict.confident {
            return self.entry(heading, &guess);
        }
        self.unsure(heading, &guess, verdict.scores.iter().skip(1));
    }

    fn task(&mut self, name: &str, verdict: &TaskVerdict) {
        let (given, others): (Vec<_>, Vec<_>) =
            verdict.scores.iter().partition(|(label, _)| verdict.labels.contains(label));
        let shown = given.iter().map(|(label, share)| format!("{} ({})", one_line(label), percent(*share)));
        let guess = shown.reduce(|first, second| format!("{first}, {second}")).unwrap_or("none of its labels".into());
        let heading = format!("{} ", one_line(name));
        if verdict.confident {
            return self.entry(&heading, &guess);
        }
        self.unsure(&heading, &guess, others.into_iter());
    }

    fn unsure<'a>(&mut self, heading: &str, guess: &str, others: impl Iterator<Item = &'a (String, f32)>) {
        self.entry(heading, &format!("Unsure. Best guess: {guess}"));
        let others = Vec::from_iter(others.take(2).map(|(label, share)| format!("{label} {}", percent(*share))));
        if !others.is_empty() {
            self.entry("", &format!("Runners-up: {}", others.join(", ")));
        }
    }

    fn evidence(&mut self, lines: &[EvidenceLine]) {
        if lines.is_empty() {
            return self.entry("  because", "No single line stands out");
        }
        let shown = |line: &EvidenceLine| {
            let place = if line.post == 0 { "title".into() } else { format!("post {}", line.post) };
            let text = prefix(&line.text, EVIDENCE_BYTES);
            let more = if text.len() < line.text.len() { " …" } else { "" };
            format!("{:+.2} {place:7} │ {}{more}\n", line.weight, one_line(text))
        };
        self.entry("  because", &lines.iter().map(shown).collect::<String>());
    }

    fn other_thread(&mut self, heading: &str, score: f32, title: &str, address: &str) {
        let (title, address) = (one_line(title), one_line(address));
        let name = if title.is_empty() { address } else { format!("{title} ({address})") };
        self.entry(heading, &format!("{score:.2} {name}"));
    }

    fn look_alike(&mut self, heading: &str, other: &Similar) {
        let title = other.title.as_deref().unwrap_or_default();
        self.other_thread(heading, other.score, title, other.url.as_deref().unwrap_or(&other.id));
        let about = Vec::from_iter(other.cause.iter().chain(&other.note).map(|text| one_line(text))).join(": ");
        if !about.is_empty() {
            self.entry("", &format!("     {about}"));
        }
        if let Some(fix) = &other.fix {
            self.quote(&format!("Post {}: {}", fix.post, fix.excerpt));
        }
    }
}

pub(crate) fn render(thread: &Thread, prediction: &Prediction) -> String {
    let bottom_line = bottom_line(prediction);
    let name = if prediction.title.trim().is_empty() { &prediction.id } else { &prediction.title };
    let mut page = Page(format!("{bottom_line}{}\n", one_line(name)));
    if prediction.no_error {
        page.entry("", "Found no error in this log. If the run did fail, include its standard error: 2>&1");
        return terminal::plain(&page.0);
    }
    page.entry("Link", &one_line(prediction.url.as_deref().unwrap_or_default()));
    if let Some(ReportedError { message, file, line }) = &prediction.error {
        page.entry("Error", &Vec::from_iter(message.lines().take(ERROR_LINES)).join("\n"));
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        file.iter().for_each(|file| page.entry("At", &format!("{}{line}", one_line(file))));
    }
    prediction.known.iter().for_each(|known| page.entry("Means", &known.summary));
    if let Some(cause) = &prediction.cause {
        page.verdict("Cause", cause);
        prediction.evidence.iter().for_each(|evidence| page.evidence(&evidence.cause));
    }
    if let Some(status) = prediction.status.as_ref().filter(|_| !prediction.log) {
        page.verdict("Status", status);
        prediction.evidence.iter().for_each(|evidence| page.evidence(&evidence.status));
    }
    // Of a lone question it goes without saying.
    if let Some(party) = prediction.waiting_on.filter(|_| prediction.posts > 1) {
        let why = if prediction.came_back { ", since the fault came back" } else { "" };
        page.entry("Waits on", &format!("{}{why}", if party == Party::Asker { "The asker" } else { "A maintainer" }));
    }
    prediction.tasks.iter().for_each(|(name, verdict)| page.task(name, verdict));
    let is_accepted = |post| prediction.accepted_post == Some(post);
    if let Some(fix) = prediction.fix.as_ref().filter(|_| !prediction.log) {
        let mark = if is_accepted(fix.post) { ", accepted on the site" } else { "" };
        page.entry("Fix", &format!("Post {} ({}){mark}", fix.post, percent(fix.confidence)));
        page.quote(&fix.excerpt);
    }
    if let Some(post) =
        prediction.accepted_post.filter(|_| !prediction.fix.as_ref().is_some_and(|fix| is_accepted(fix.post)))
    {
        page.entry("Accepted", &format!("Post {post}, by the site's own mark"));
        page.quote(&thread.post_index(post).map(|index| excerpt(&thread.posts[index].text)).unwrap_or_default());
    }
    let of_cause = prediction.cause.as_ref().and_then(|cause| Some(&label_set::find(&cause.label)?.things_to_try));
    let steps = prediction.known.as_ref().map(|known| &known.fix).or(of_cause);
    page.entry("Try", &steps.into_iter().flatten().map(|step| format!("- {step}\n")).collect::<String>());
    page.entry("Docs", prediction.known.as_ref().and_then(|known| known.url.as_deref()).unwrap_or_default());
    for (index, other) in prediction.duplicates.iter().enumerate() {
        let kind = |other: &Duplicate| if other.score >= LIKELY_DUPLICATE { "Duplicate" } else { "Related" };
        let is_new_kind = index == 0 || kind(&prediction.duplicates[index - 1]) != kind(other);
        let heading = if is_new_kind { kind(other) } else { "" };
        page.other_thread(heading, other.score, &other.title, other.url.as_deref().unwrap_or(&other.id));
    }
    for (index, other) in prediction.similar.iter().enumerate() {
        page.look_alike(if index == 0 { "Similar" } else { "" }, other);
    }
    for warning in &prediction.warnings {
        page.entry("Warning", warning);
    }
    terminal::plain(&page.0)
}

/// It is never surer than the status below it.
fn bottom_line(prediction: &Prediction) -> &'static str {
    let share = |status: &Verdict| status.scores.iter().find(|(label, _)| label == RESOLVED).map(|(_, share)| *share);
    let status = prediction.status.as_ref().and_then(|status| Some((status.confident, share(status)?)));
    match (prediction.resolved, status) {
        _ if prediction.no_error => "NO ERROR  ",
        _ if prediction.log => "",
        (true, None | Some((true, _))) => "RESOLVED  ",
        (true, _) if prediction.accepted_post.is_some() => "ANSWER ACCEPTED  ",
        (true, _) => "PROBABLY SOLVED  ",
        (false, Some((false, 0.1..))) => "PROBABLY OPEN  ",
        (false, Some(_)) => "NOT RESOLVED  ",
        (false, None) => "",
    }
}

fn one_line(text: &str) -> String {
    prefix(text, 400).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Never 100%, which no model can promise.
fn percent(share: f32) -> String {
    format!("{:.0}%", (100.0 * share).min(99.0))
}
