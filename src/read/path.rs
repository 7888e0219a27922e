//! Dotted paths into a row's cells, such as `fields.reporter.name`.

use serde_json::Value;

use super::fields;
use super::roles::key;

pub(super) struct Path {
    pub column: usize,
    steps: Vec<String>,
    only_if: Option<Condition>,
    /// A path to the text of replies gives those replies whole.
    pub keeps_items: bool,
}

impl Path {
    /// `keys` are the columns' names as [`key`] gives them.
    pub fn new(path: &str, keys: &[String]) -> Option<Self> {
        let (path, only_if) = match path.split_once('?').filter(|(_, condition)| condition.contains('=')) {
            Some((path, condition)) => (path, Some(Condition::new(condition, keys)?)),
            None => (path, None),
        };
        let mut steps = steps(path).into_iter();
        let first = steps.next()?;
        let column = keys.iter().position(|own| *own == first)?;
        Some(Self { column, steps: steps.collect(), only_if, keeps_items: false })
    }

    /// A path as the user typed it, which may start at the envelope or the wrapper that the record came out of.
    pub fn typed(path: &str, keys: &[String]) -> Option<Self> {
        let starts = [0].into_iter().chain(path.match_indices('.').map(|(dot, _)| dot + 1));
        starts.into_iter().find_map(|start| Self::new(&path[start..], keys))
    }

    pub fn to(column: usize) -> Self {
        Self { column, steps: Vec::new(), only_if: None, keeps_items: false }
    }

    pub fn is_whole_cell(&self) -> bool {
        self.steps.is_empty() && self.only_if.is_none()
    }

    /// Null where there is nothing.
    pub fn value(&self, cells: &[&Value]) -> Value {
        let counts = self.only_if.as_ref().is_none_or(|condition| condition.holds(cells));
        if counts { self.follow(cells[self.column], &self.steps) } else { Value::Null }
    }

    /// In a list, a number picks one item and a name goes into each.
    fn follow(&self, value: &Value, steps: &[String]) -> Value {
        let Some((step, rest)) = steps.split_first() else { return value.clone() };
        match value {
            Value::Object(object) => match object.iter().find(|(name, _)| *name == step || key(name) == *step) {
                Some((_, Value::String(_))) if self.keeps_items && rest.is_empty() => value.clone(),
                Some((_, member)) => self.follow(member, rest),
                None => Value::Null,
            },
            Value::Array(items) if step.bytes().all(|byte| byte.is_ascii_digit()) => step
                .parse()
                .ok()
                .and_then(|at: usize| items.get(at))
                .map_or(Value::Null, |item| self.follow(item, rest)),
            // Label Studio names the question that each result answers.
            Value::Array(items) if items.iter().any(|item| item["from_name"] == **step) => items
                .iter()
                .find(|item| item["from_name"] == **step)
                .map_or(Value::Null, |item| self.follow(item, rest)),
            Value::Array(items) => {
                // It also keeps what an annotator skipped.
                let wanted = items.iter().filter(|item| item["was_cancelled"] != true);
                let mut found = Vec::new();
                for value in wanted.map(|item| self.follow(item, steps)) {
                    match value {
                        Value::Array(more) => found.extend(more),
                        Value::Null => {}
                        value => found.push(value),
                    }
                }
                if found.len() > 1 { found.into() } else { found.pop().unwrap_or_default() }
            }
            _ => fields::embedded(value).map_or(Value::Null, |value| self.follow(&value, steps)),
        }
    }
}

/// `a[0].b` and `a[].b` are also `a.0.b` and `a.b`.
pub(super) fn steps(path: &str) -> Vec<String> {
    path.split(['.', '[', ']']).map(key).filter(|step| !step.is_empty()).collect()
}

/// A test of one cell, written as `name=a,b*`.
pub(super) struct Condition {
    path: Box<Path>,
    values: String,
}

impl Condition {
    pub fn new(condition: &str, keys: &[String]) -> Option<Self> {
        let (name, values) = condition.split_once('=')?;
        Some(Self { path: Path::new(name, keys)?.into(), values: values.to_owned() })
    }

    pub fn holds(&self, cells: &[&Value]) -> bool {
        let Some(cell) = fields::id(&self.path.value(cells)).map(|cell| cell.to_lowercase()) else { return false };
        self.values
            .split(',')
            .any(|value| value.strip_suffix('*').map_or(cell == value, |start| cell.starts_with(start)))
    }
}
