//! What a label's cell holds, however a tool wrote it: a name, a list, or a score for each class.

use serde_json::{Map, Value};

use super::fields;
use crate::Thread;
use crate::spelling::{self, Several};

/// The distinct labels in a cell.
pub(crate) fn labels(cell: &Value) -> Vec<String> {
    let mut labels = match cell {
        Value::Array(items) => in_list(items),
        // Label Studio's choices, and GraphQL's labels.
        Value::Object(_) if cell["choices"].is_array() => labels(&cell["choices"]),
        Value::Object(_) if fields::nodes(cell).is_some() => fields::tags(cell),
        Value::Object(object) => name_in(cell).map_or_else(|| best(scores(object)), |name| vec![name]),
        _ => match fields::embedded(cell) {
            Some(value) => labels(&value),
            None => fields::known(cell).map_or_else(Vec::new, |text| spelling::split(&text)),
        },
    };
    if labels.len() > 1 {
        let mut seen = std::collections::HashSet::new();
        labels.retain(|label| !spelling::is_placeholder(label) && seen.insert(spelling::key(label)));
    }
    labels
}

/// One label becomes the thread's cause. Several never do, and are kept for `train` and `eval` to refuse.
pub(super) fn set_cause(thread: &mut Thread, mut labels: Vec<String>) {
    if labels.len() > 1 {
        thread.labels.iter_mut().for_each(|own| own.cause = None);
        Several { labels, place: String::new() }.keep_in(thread);
    } else if let Some(cause) = labels.pop() {
        thread.labels.get_or_insert_default().cause = Some(cause);
    }
}

fn in_list(items: &[Value]) -> Vec<String> {
    let scored = |item: &Value| Some((name_in(item)?, item["score"].as_f64()?));
    match items.iter().map(scored).collect() {
        Some(scores) => best(scores),
        None => items.iter().filter_map(|item| fields::known(item).or_else(|| name_in(item))).collect(),
    }
}

fn name_in(object: &Value) -> Option<String> {
    ["label", "name"].iter().map(|key| &object[*key]).find(|name| name.is_string()).and_then(fields::known)
}

/// None, unless every value is a score.
fn scores(object: &Map<String, Value>) -> Vec<(String, f64)> {
    let score = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
    let given = object.iter().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| Some((name.clone(), score(value)?))).collect::<Option<_>>().unwrap_or_default()
}

/// The classes that share the top score. A lone class with a low score is one that the text does not have.
fn best(scores: Vec<(String, f64)>) -> Vec<String> {
    let top = scores.iter().map(|(_, score)| *score).fold(f64::MIN, f64::max);
    let is_none = scores.iter().all(|(_, score)| *score == 0.0) || scores.len() == 1 && top < 0.5;
    scores.into_iter().filter(|(_, score)| *score == top && !is_none).map(|(name, _)| name).collect()
}
