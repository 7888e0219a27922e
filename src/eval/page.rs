//! The report as one self-contained HTML page, with no script.

use super::report::{Report, TaskReport};
use super::tables::{self, Figure, Table};
use super::{charts, ratio};
use crate::html::{self, Page, escape};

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
        body += &html::embed_json("report", self)?;
        let title = format!("Evaluation on {subject}");
        Ok(Page { title: &title, style: include_str!("page.css"), body: &body, ..Page::default() }.render())
    }
}

fn task_section(name: &str, task: &TaskReport) -> String {
    let bars: Vec<String> = task.classes.values().map(charts::f1_bar).collect();
    let reliability = "On the dashed line a confidence means what it says. Larger dots hold more threads.";
    let coverage = "Accuracy where only the surest are taken. The dot is the threads marked confident.";
    [
        heading(name, &format!("{} threads; the baseline always says {}", task.threads, task.baseline.label)),
        figures(tables::task_figures(task)),
        card("F1 by label", "", &table(&tables::classes(task), &bars)),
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
        card("Worst confusions", "", &table(&tables::worst_confusions(task), &[])),
        card("Slices", "", &table(&tables::slices(task), &[])),
        card("Most confident errors", "", &errors(task)),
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

/// `drawings` has one for the end of each row, or none.
fn table(table: &Table, drawings: &[String]) -> String {
    let cells = |tag: &str, row: &[String]| -> String {
        let class = |column| if column < table.word_columns { "" } else { " class=\"number\"" };
        row.iter()
            .enumerate()
            .map(|(column, cell)| format!("<{tag}{}>{}</{tag}>", class(column), escape(cell)))
            .collect()
    };
    let rows = table.rows.iter().enumerate().map(|(index, row)| match drawings.get(index) {
        Some(drawing) => format!("{}<td class=\"drawing\">{drawing}</td>", cells("td", row)),
        None => cells("td", row),
    });
    grid("", &(cells("th", &table.head) + if drawings.is_empty() { "" } else { "<th></th>" }), rows)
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

fn errors(task: &TaskReport) -> String {
    let rows = task.confident_errors.iter().map(|error| {
        format!(
            "<td class=\"thread\">{} <span class=\"muted\">{}</span></td><td>{}</td><td>{}</td><td class=\"number\">{:.3}</td>",
            html::link(&error.title, error.url.as_deref()),
            escape(&error.id),
            escape(&error.label),
            escape(&error.predicted),
            error.confidence
        )
    });
    grid("", "<th>thread</th><th>label</th><th>taken for</th><th class=\"number\">confidence</th>", rows)
}

/// A table from the markup of its cells, or nothing where it has no rows.
fn grid(class: &str, head: &str, rows: impl Iterator<Item = String>) -> String {
    let rows: String = rows.map(|cells| format!("<tr>{cells}</tr>\n")).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("<table class=\"{class}\">\n<thead><tr>{head}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table>\n")
}
