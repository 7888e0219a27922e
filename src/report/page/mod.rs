//! The report as one self-contained page. Its scripts draw it from the figures and the rows, which it holds as JSON.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::error_messages::MASKS;
use super::moment::Moment;
use super::row::Guess;
use super::{Report, Row};
use crate::html::{Page, embed_json, escape};
use crate::{Party, Similar, State};

const SCRIPT: &str = concat!(
    "'use strict';\n",
    include_str!("parts.js"),
    include_str!("tables.js"),
    include_str!("csv.js"),
    include_str!("search.js"),
    include_str!("table.js"),
    include_str!("time.js"),
    include_str!("backlog.js"),
    include_str!("recurring.js"),
    include_str!("headline.js"),
    include_str!("sections.js"),
);

/// A label, its confidence, and whether it is confident.
type Label<'a> = Option<(&'a str, f32, bool)>;

/// An array, since field names would take a third of a large page. `parts.js` unpacks it in this order.
#[derive(Serialize)]
struct Packed<'a>(
    /// The id, the site, the title and the link.
    (&'a str, Option<&'a str>, &'a str, Option<&'a str>),
    /// The day it was asked, and the posts.
    (Option<String>, usize),
    /// The cause and the status.
    (Label<'a>, Label<'a>),
    /// Whether it is resolved, and whether it is unanswered.
    (bool, bool),
    /// The accepted post, the fix with its opening lines, and the hours to it.
    (Option<u32>, &'a Option<(u32, String)>, Option<f64>),
    /// Places in the list of messages, and in that of whole lines.
    (Vec<usize>, Vec<usize>),
    /// The look-alike's row and score.
    Option<(usize, f32)>,
    /// Its note, and its look-alike from the built-in index.
    (Option<&'a str>, Option<&'a Similar>),
    Sparse<'a>,
);

/// What many dumps lack. The page's threads get these fields as they stand.
#[derive(Serialize)]
struct Sparse<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<State>,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<Party>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tags: &'a [String],
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tasks: &'a BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unmarked: bool,
}

impl Report {
    pub(crate) fn html(&self, title: &str) -> serde_json::Result<String> {
        let mut errors = vec![Vec::new(); self.rows.len()];
        for (place, (_, members)) in self.errors.0.iter().enumerate() {
            members.iter().for_each(|&row| errors[row].push(place));
        }
        let (mut lines, mut places) = (Vec::new(), HashMap::new());
        let packed = Vec::from_iter(self.rows.iter().zip(errors).map(|(row, errors)| {
            let own = row.error_lines.iter().map(|line| {
                *places.entry(line).or_insert_with(|| {
                    lines.push(line);
                    lines.len() - 1
                })
            });
            pack(row, (errors, own.collect()))
        }));
        let body = [
            format!("<h1>{}</h1>\n", escape(title)),
            include_str!("body.html").to_owned(),
            embed_json("figures", &self.figures)?,
            embed_json("messages", &Vec::from_iter(self.errors.0.iter().map(|(message, _)| message)))?,
            embed_json("lines", &lines)?,
            embed_json("masks", &MASKS.each_ref().map(|(pattern, mask)| (pattern.as_str(), mask)))?,
            embed_json("rows", &packed)?,
        ];
        Ok(Page { title, style: include_str!("style.css"), body: &body.concat(), script: SCRIPT }.render())
    }
}

fn pack(row: &Row, errors: (Vec<usize>, Vec<usize>)) -> Packed<'_> {
    fn label(guess: &Option<Guess>) -> Label<'_> {
        guess.as_ref().map(|guess| (guess.label.as_str(), guess.confidence, guess.confident))
    }
    Packed(
        (&row.id, row.site.as_deref(), &row.title, row.url.as_deref()),
        (row.asked.map(Moment::day), row.posts),
        (label(&row.cause), label(&row.status)),
        (row.resolved, row.is_unanswered()),
        (row.accepted_post, &row.fix, row.time_to_fix.map(|wait| (wait.hours * 100.0).floor() / 100.0)),
        errors,
        row.look_alike.map(|found| (found.place, found.score)),
        (row.note.as_deref(), row.elsewhere.as_ref()),
        Sparse {
            gpu: row.gpu,
            problem: row.member.map(|member| member.problem),
            state: row.ticket.state,
            closed: row.ticket.closed.map(Moment::day),
            waiting: row.ticket.waiting_on,
            tags: &row.ticket.tags,
            tasks: &row.tasks,
            unmarked: row.is_solved_unmarked(),
        },
    )
}
