//! A table whose first row is data. Its columns go by their numbers, and what they hold tells the text and the label.

use std::collections::HashSet;

use super::sink::{Flow, Sink, broken};
use super::{Options, columns, dates};
use crate::option_names::{LABEL_COLUMN, TEXT_COLUMN, THREAD_COLUMN};
use crate::text::lines::has_word;

pub(super) const ROWS_JUDGED: usize = 200;
const LOG_LEVELS: &str = "trace debug info notice warn warning error err critical fatal stdout stderr";

/// Whether `rows` are a table with no header. `is_expected` says that they are meant as a table, and `has_header` that
/// a row could pass for its header.
pub(super) fn are_rows(rows: &[Vec<String>], is_expected: bool, has_header: bool, options: &Options) -> bool {
    let Some(first) = rows.first() else { return false };
    let columns = Column::all(rows);
    let is_regular = rows.iter().filter(|row| row.len() == first.len()).count() * 10 >= rows.len() * 8;
    // A sentence has a space after its commas and semicolons.
    let is_sentence = rows.iter().all(|row| row.get(1).is_none_or(|cell| cell.starts_with(' '))) && first.len() > 1;
    if columns.iter().any(|column| columns::is_usual_name(column.0[0]) && !column.recurs(column.0[0])) {
        return false;
    }
    if let Some(flag) = &options.text_column {
        let is_numbered = flag.parse().is_ok_and(|number| (1..=first.len()).contains(&number));
        return is_numbered && is_regular && !first.contains(flag);
    }
    let (texts, others): (Vec<&Column>, Vec<&Column>) = columns.iter().partition(|column| column.is_prose());
    let is_data = |column: &&Column| column.recurs(column.0[0]) || column.is_figures();
    let others = Vec::from_iter(others.into_iter().filter(|column| column.filled().next().is_some()));
    let opens_with_data =
        others.iter().any(is_data) && texts.iter().all(|column| column.0[0].contains(' ') || !column.0[0].is_ascii());
    // Where nothing recurs, only its length tells a row from a header.
    let is_unique = |column: &&Column| column.distinct() == rows.len() && !Column(column.0[1..].to_vec()).is_figures();
    let opens_with_prose =
        others.iter().all(is_unique) && texts.iter().all(|column| Column(vec![column.0[0]]).is_prose());
    let is_examples = || {
        let is_label = |column: &&Column| column.is_label() && column.distinct() > 1 && !column.is_levels();
        let is_count = |column: &&Column| column.0.iter().all(|cell| cell.parse::<u32>().is_ok());
        texts.len() == 1
            && others.len() <= 2
            && others.iter().any(is_label)
            && others.iter().all(|c| is_label(c) || is_count(c))
    };
    let is_table = if is_expected {
        opens_with_data || opens_with_prose || !has_header
    } else {
        opens_with_data && rows.len() > 3 && is_examples()
    };
    is_table && is_regular && !is_sentence && rows.len() > 1 && !texts.is_empty()
}

/// Names for the columns: `text` and `label` for those that plainly are, and numbers for the rest.
pub(super) fn names(rows: &[Vec<String>], sink: &mut Sink) -> Flow<Vec<String>> {
    let (columns, options) = (Column::all(rows), &sink.options);
    let mut names = Vec::from_iter((1..=columns.len()).map(|number| number.to_string()));
    let flags = [
        &options.text_column,
        &options.title_column,
        &options.thread_column,
        &options.author_column,
        &options.label_column,
    ];
    let flagged = Vec::from_iter(names.iter().map(|name| flags.iter().any(|flag| flag.as_ref() == Some(name))));
    let free = |test: &dyn Fn(&Column) -> bool| {
        Vec::from_iter((0..columns.len()).filter(|&at| !flagged[at] && test(&columns[at])))
    };
    let ask =
        |question: String| broken(format!("has no header, and {question}; or add a first line that names the columns"));
    let mut guesses = Vec::new();
    if options.text_column.is_none() {
        match free(&|column| column.is_prose())[..] {
            [text] => guesses.push((text, "text")),
            [.., last] => {
                return ask(format!(
                    "several columns hold prose: give the text's number, as in {TEXT_COLUMN} {}",
                    last + 1
                ));
            }
            [] => return ask(format!("no column is left for the text: give its number with {TEXT_COLUMN}")),
        }
    }
    if options.label_column.is_none() && options.thread_column.is_none() {
        match free(&|column| column.is_label())[..] {
            [] => {}
            [label] if !columns[label].may_be_threads() => guesses.push((label, "label")),
            [first, ..] => {
                let number = first + 1;
                return ask(format!(
                    "it is unclear what column {number} holds: give {LABEL_COLUMN} {number} if labels, or \
                     {THREAD_COLUMN} {number} if the rows' threads"
                ));
            }
        }
    }
    let said = Vec::from_iter(guesses.iter().map(|(at, name)| format!("column {} as the {name}", at + 1)));
    if !said.is_empty() {
        sink.note(&format!("has no header, so each row is read with {}", said.join(" and ")))?;
    }
    guesses.into_iter().for_each(|(at, name)| names[at] = name.to_owned());
    Ok(names)
}

struct Column<'a>(Vec<&'a str>);

impl<'a> Column<'a> {
    fn all(rows: &'a [Vec<String>]) -> Vec<Self> {
        let column = |at: usize| Self(rows.iter().filter_map(|row| Some(row.get(at)?.trim())).collect());
        (0..rows[0].len()).map(column).collect()
    }

    fn filled(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().copied().filter(|cell| !cell.is_empty())
    }

    fn distinct(&self) -> usize {
        self.filled().collect::<HashSet<_>>().len()
    }

    fn recurs(&self, cell: &str) -> bool {
        self.filled().filter(|own| *own == cell).count() > 1
    }

    fn is_prose(&self) -> bool {
        // Chinese and Japanese have no spaces.
        let is_long = |cell: &&str| {
            cell.split_whitespace().nth(3).is_some() || cell.chars().filter(|c| *c > '\u{2e80}').count() > 8
        };
        self.filled().filter(is_long).count() * 2 >= self.0.len() && !self.is_figures()
    }

    fn is_figures(&self) -> bool {
        self.0.iter().all(|cell| cell.parse::<f64>().is_ok() || dates::from_text(cell).is_some())
    }

    /// Names, or numbers that recur. Ids have digits and never do.
    fn is_label(&self) -> bool {
        let recurs = self.distinct() < self.filled().count();
        let is_name = |cell: &str| cell.contains(char::is_alphabetic) && dates::from_text(cell).is_none();
        let are_words = self.filled().all(|cell| !cell.contains(|c: char| c.is_ascii_digit()));
        !self.is_prose()
            && self.distinct() > 0
            && self.filled().all(|cell| cell.len() <= 80 && (is_name(cell) || cell.parse::<i64>().is_ok()))
            && (recurs || are_words)
    }

    /// Whether these are what a log's lines start with: levels, or the names of ranks and workers.
    fn is_levels(&self) -> bool {
        let is_tag = |cell: &str| {
            cell.contains(['[', ':', '/']) || cell.contains(char::is_alphabetic) && cell.ends_with(char::is_numeric)
        };
        self.filled().any(|cell| is_tag(cell) || cell.eq_ignore_ascii_case("info"))
            || self.filled().all(|cell| has_word(LOG_LEVELS, &cell.to_lowercase()))
    }

    /// Whether it holds numbers, and each one's rows stand together.
    fn may_be_threads(&self) -> bool {
        self.filled().all(|cell| cell.ends_with(char::is_numeric))
            && self.0.chunk_by(|a, b| a == b).count() == self.distinct()
    }
}
