//! The report for a terminal.

use super::report::{Report, TaskReport};
use super::tables::{self, Figure, Table};
use crate::terminal;

const ERRORS_SHOWN: usize = 5;

impl Report {
    /// The figures as tables, for a person to read.
    pub fn text(&self) -> String {
        let mut blocks = Vec::new();
        for (name, task) in self.tasks() {
            blocks.push(format!(
                "{name}, on {} threads (baseline: always {})\n",
                task.threads,
                one_line(&task.baseline.label)
            ));
            blocks.push(figures(tables::task_figures(task)));
            let tables = [
                tables::classes(&task.classes),
                tables::slices(task),
                matrix(task),
                tables::worst_confusions(task),
                errors(task),
            ];
            blocks.extend(tables.iter().filter(|table| !table.rows.is_empty()).map(aligned));
        }
        if let Some(fix) = &self.fix {
            blocks.push(format!("Fix post, on {} threads with a labelled fix and two or more replies\n", fix.threads));
            blocks.push(figures(tables::fix_figures(fix)));
        }
        for (name, task) in &self.tasks {
            blocks.push(format!("Task {}, on {} threads\n", one_line(name), task.threads));
            blocks.extend([figures(tables::own_task_figures(task)), aligned(&tables::classes(&task.classes))]);
        }
        let notes = self.notes.iter().map(|note| one_line(note) + "\n");
        blocks.push(notes.collect::<String>() + "Ranges are 95% bootstrap intervals.\n");
        blocks.join("\n")
    }
}

fn figures(figures: Vec<Figure>) -> String {
    let line = |(name, value, remark): Figure| format!("  {name:<18}{value:>6}  {remark}").trim_end().to_owned() + "\n";
    figures.into_iter().map(line).collect()
}

/// Columns go by the numbers of their rows, since their names would not fit a line.
fn matrix(task: &TaskReport) -> Table {
    let columns = tables::matrix_columns(task);
    let row = |label: &String| {
        let number = columns.binary_search(&label).map_or(String::new(), |column| (column + 1).to_string());
        let cells = columns.iter().map(|predicted| match task.confusion.count(label, predicted) {
            0 => ".".into(),
            count => count.to_string(),
        });
        std::iter::once(format!("{number:>2} {label}")).chain(cells).collect()
    };
    let numbers = (1..=columns.len()).map(|number| number.to_string());
    let head = std::iter::once("label \\ predicted".into()).chain(numbers).collect();
    Table { head, rows: task.classes.keys().map(row).collect(), word_columns: 1 }
}

fn errors(task: &TaskReport) -> Table {
    let rows = task.confident_errors.iter().take(ERRORS_SHOWN).map(|error| {
        let thread = format!("{} {}", error.id, error.title).trim().chars().take(60).collect();
        vec![thread, error.label.clone(), error.predicted.clone(), tables::score(error.confidence.into())]
    });
    let head = ["most confident errors", "label", "taken for", "confidence"].map(String::from).into();
    Table { head, rows: rows.collect(), word_columns: 3 }
}

fn aligned(table: &Table) -> String {
    let rows = std::iter::once(&table.head).chain(&table.rows);
    let rows: Vec<Vec<String>> = rows.map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
    // The formatter panics on a huge width, so a very long label overflows its column instead.
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count().min(80)).max().unwrap_or(0);
    let widths: Vec<usize> = (0..table.head.len()).map(width).collect();
    let mut text = String::new();
    for row in &rows {
        for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
            text +=
                &if column < table.word_columns { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") };
        }
        text.push('\n');
    }
    text
}

fn one_line(text: &str) -> String {
    terminal::plain(text).replace(['\n', '\t'], " ")
}
