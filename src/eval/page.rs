//! The report as one self-contained HTML page, with no script.

use std::collections::BTreeMap;

use super::report::{Class, Report, TaskReport};
use super::tables::{self, Figure, Table};
use super::{Mistake, charts, ratio};
use crate::html::{self, Page, escape};

/// How many of the labels that one is confused with are named beside it.
const MIX_UPS_NAMED: usize = 3;

impl Report {
    /// `subject` says in a few words what was scored.
    pub(crate) fn html(&self, subject: &str) -> serde_json::Result<String> {
        let mut body = format!(
            "<h1>Evaluation</h1>\n<p class=\"muted\">{} threads from {}. Ranges are 95% bootstrap intervals.</p>\n",
            self.threads,
            escape(subject)
        );
        for note in self.overlap_warning().map(|warning| format!("Warning: {warning}.")).iter().chain(&self.notes) {
            body += &format!("<p class=\"notice\">{}</p>\n", escape(note));
        }
        for (name, task) in self.tasks() {
            body += &task_section(name, task);
        }
        if let Some(fix) = &self.fix {
            body +=
                &heading("Fix post", &format!("{} threads with a labelled fix and two or more replies", fix.threads));
            body += &figures(tables::fix_figures(fix));
        }
        for (name, task) in &self.tasks {
            body += &heading(&escape(&format!("Task {name}")), &format!("{} threads", task.threads));
            body += &(figures(tables::own_task_figures(task)) + &classes(&task.classes, |_, class| miscounts(class)));
        }
        body += &html::embed_json("report", self)?;
        let title = format!("Evaluation on {subject}");
        Ok(Page { title: &title, style: include_str!("page.css"), body: &body, ..Page::default() }.render())
    }
}

fn task_section(name: &str, task: &TaskReport) -> String {
    let reliability = "On the dashed line a confidence means what it says. Larger dots hold more threads.";
    let coverage = "Accuracy where only the surest are taken. The dot is the threads marked confident.";
    [
        heading(name, &format!("{} threads; the baseline always says {}", task.threads, task.baseline.label)),
        figures(tables::task_figures(task)),
        classes(&task.classes, |label, _| mix_ups(task, label)),
        format!(
            "<div class=\"columns\">\n{}{}</div>\n",
            card("Reliability", reliability, &charts::reliability(task)),
            card("Coverage", coverage, &charts::coverage(task))
        ),
        card(
            "Confusion matrix",
            "Rows are labels and columns guesses; shading is the share of the row.",
            &matrix(task),
        ),
        card("Worst confusions", "", &table(&tables::worst_confusions(task))),
        card("Slices", "", &table(&tables::slices(task))),
        card("Most confident errors", "", &errors(&task.confident_errors)),
    ]
    .concat()
}

fn heading(name: &str, remark: &str) -> String {
    format!("<h2>{name} <span class=\"muted\">{}</span></h2>\n", escape(remark))
}

fn figures(figures: Vec<Figure>) -> String {
    let figure = |(name, value, remark): Figure| {
        format!("<div class=\"card\">{name}<strong>{value}</strong><span class=\"muted\">{remark}</span></div>\n")
    };
    format!("<div class=\"figures\">\n{}</div>\n", figures.into_iter().map(figure).collect::<String>())
}

/// Nothing where there is no content.
fn card(title: &str, remark: &str, content: &str) -> String {
    if content.is_empty() {
        return String::new();
    }
    let remark = if remark.is_empty() { String::new() } else { format!("<p class=\"muted\">{remark}</p>\n") };
    format!("<section class=\"card\">\n<h3>{title}</h3>\n{remark}{content}</section>\n")
}

fn table(table: &Table) -> String {
    grid("stacks", &head(table), table.rows.iter().map(|row| cells(table, row)))
}

fn head(table: &Table) -> String {
    let cell = |(column, name): (usize, &String)| format!("<th{}>{}</th>", alignment(table, column), escape(name));
    table.head.iter().enumerate().map(cell).collect()
}

/// Each cell has its column's name, which a narrow window shows in place of the head.
fn cells(table: &Table, row: &[String]) -> String {
    let cell = |(column, (name, text)): (usize, (&String, &String))| {
        format!("<td{} data-name=\"{}\">{}</td>", alignment(table, column), escape(name), escape(text))
    };
    table.head.iter().zip(row).enumerate().map(cell).collect()
}

fn alignment(table: &Table, column: usize) -> &'static str {
    if column < table.word_columns { "" } else { " class=\"number\"" }
}

/// Each label is a group of rows: its figures, and its errors where it has any, under their `summary` in markup.
fn classes(classes: &BTreeMap<String, Class>, summary: impl Fn(&str, &Class) -> String) -> String {
    let table = tables::classes(classes);
    let group = |(place, (row, (label, class))): (usize, (&Vec<String>, (&String, &Class)))| {
        let errors =
            Some(summary(label, class)).filter(|summary| !summary.is_empty()).map_or(String::new(), |summary| {
                let surest = errors(class.missed.iter().chain(&class.wrongly_given));
                let errors = format!("<summary class=\"muted\">{summary}</summary>\n{surest}");
                let (columns, open) = (row.len() + 1, if place == 0 { " open" } else { "" });
                format!(
                    "<tr><td class=\"own-errors\" colspan=\"{columns}\"><details{open}>{errors}</details></td></tr>\n"
                )
            });
        let (cells, bar) = (cells(&table, row), charts::f1_bar(class));
        format!("<tbody>\n<tr>{cells}<td class=\"drawing\">{bar}</td></tr>\n{errors}</tbody>\n")
    };
    let groups: String = table.rows.iter().zip(tables::worst_first(classes)).enumerate().map(group).collect();
    let head = head(&table);
    let table =
        format!("<table class=\"stacks classes\">\n<thead><tr>{head}<th></th></tr></thead>\n{groups}</table>\n");
    card("F1 by label", "The worst come first. Open a label's errors to see the surest of them.", &table)
}

fn miscounts(class: &Class) -> String {
    let counts = [(class.support - class.hits, "missed"), (class.guessed - class.hits, "wrongly given")];
    let sentences = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, verb)| format!("{count} {verb}."));
    Vec::from_iter(sentences).join(" ")
}

fn mix_ups(task: &TaskReport, label: &str) -> String {
    let sentence = |verb: &str, joint: &str, cells: Vec<(&String, usize)>| {
        let threads: usize = cells.iter().map(|(_, threads)| threads).sum();
        let named = cells.iter().take(MIX_UPS_NAMED).map(|(other, threads)| format!("{} ({threads})", escape(other)));
        let rest = if cells.len() > MIX_UPS_NAMED { " and others" } else { "" };
        (threads > 0).then(|| format!("{threads} {verb}, {joint} {}{rest}.", Vec::from_iter(named).join(", ")))
    };
    let sentences = [
        sentence("missed", "taken for", task.confusion.taken_for(label)),
        sentence("wrongly given", "truly", task.confusion.given_to(label)),
    ];
    Vec::from_iter(sentences.into_iter().flatten()).join(" ")
}

fn matrix(task: &TaskReport) -> String {
    let columns = tables::matrix_columns(task);
    let head: String = columns.iter().map(|label| format!("<th><span>{}</span></th>", escape(label))).collect();
    let rows = task.classes.iter().map(|(label, class)| {
        let cells = columns.iter().map(|&predicted| match task.confusion.count(label, predicted) {
            0 => "<td></td>".into(),
            count => format!(
                "<td class=\"{}\" style=\"--share:{:.2}\" title=\"{} taken for {}\">{count}</td>",
                if predicted == label { "right" } else { "wrong" },
                ratio(count, class.support),
                escape(label),
                escape(predicted)
            ),
        });
        format!("<th>{}</th>{}", escape(label), cells.collect::<String>())
    });
    grid("matrix", &format!("<th></th>{head}"), rows)
}

fn errors<'a>(errors: impl IntoIterator<Item = &'a Mistake>) -> String {
    let rows = errors.into_iter().map(|error| {
        format!(
            "<td class=\"thread\">{} <span class=\"muted\">{}</span></td><td data-name=\"label\">{}</td>\
             <td data-name=\"taken for\">{}</td><td class=\"number\" data-name=\"confidence\">{:.3}</td>",
            html::link(&error.title, error.url.as_deref()),
            escape(&error.id),
            escape(&error.label),
            escape(&error.predicted),
            error.confidence
        )
    });
    grid("stacks", "<th>thread</th><th>label</th><th>taken for</th><th class=\"number\">confidence</th>", rows)
}

/// A table from the markup of its cells, or nothing where it has no rows.
fn grid(class: &str, head: &str, rows: impl Iterator<Item = String>) -> String {
    let rows: String = rows.map(|cells| format!("<tr>{cells}</tr>\n")).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("<table class=\"{class}\">\n<thead><tr>{head}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table>\n")
}
