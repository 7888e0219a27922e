//! Reads a value however a scraper or a spreadsheet typed it: `2`, `2.0` and `"2"` are one number.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::spelling;
use crate::text::lines::has_word;

/// A short value as trimmed text, or `None` where it is empty.
pub(super) fn word(value: &Value) -> Option<String> {
    let word = match value {
        Value::String(text) => text.trim().to_owned(),
        // pandas turns a column of integers with a gap into floats.
        Value::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
        Value::Bool(flag) => flag.to_string(),
        _ => return None,
    };
    (!word.is_empty()).then_some(word)
}

/// A [`word`], unless it is one of those that programs write for a gap.
pub(super) fn known(value: &Value) -> Option<String> {
    word(value).filter(|word| {
        !["n/a", "#n/a", "<na>", "nan", "null"].iter().any(|gap| word.eq_ignore_ascii_case(gap)) && word != "NA"
    })
}

/// An id, without the `.0` that a spreadsheet may have added.
pub(super) fn id(value: &Value) -> Option<String> {
    let id = known(value)?;
    Some(id.strip_suffix(".0").filter(|digits| digits.parse::<u64>().is_ok()).map(str::to_owned).unwrap_or(id))
}

/// The built-in status labels may be typed as `Resolved.`; any others are the user's own.
pub(super) fn status(typed: String) -> String {
    let plain = spelling::key(&typed);
    if matches!(plain.as_str(), "resolved" | "answered" | "unresolved") { plain } else { typed }
}

pub(super) fn number(value: &Value) -> Option<u32> {
    let word = spelling::narrow(&word(value)?);
    let number: f64 = word.trim_start_matches('#').trim_end_matches(",0").parse().ok()?;
    Some(number as u32).filter(|&whole| f64::from(whole) == number)
}

pub(super) fn flag(value: &Value) -> Option<bool> {
    match word(value)?.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "1" | "1.0" => Some(true),
        "false" | "no" | "n" | "0" | "0.0" => Some(false),
        _ => None,
    }
}

/// A person's name, given as it is or inside a user object.
pub(super) fn person(value: &Value) -> Option<String> {
    known(value)
        .or_else(|| first(value, &["login", "username", "display_name", "displayName", "name", "accountId", "id"]))
}

/// The first of `keys` that has a value.
pub(super) fn first(object: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| word(&object[*key]))
}

pub(super) fn is_nested(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

/// The list or the object in a cell of text, written as JSON or as Python prints it.
pub(super) fn embedded(cell: &Value) -> Option<Value> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s)'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|True|False|None|nan"#).unwrap());
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?s)\\.|""#).unwrap());
    let text = cell.as_str()?.trim();
    if !text.starts_with(['[', '{']) || !text.ends_with([']', '}']) {
        return None;
    }
    let escape = |escape: &Captures| match &escape[0] {
        "\\'" => "'".to_owned(),
        "\"" => "\\\"".to_owned(),
        "\\x" => "\\u00".to_owned(),
        other => other.to_owned(),
    };
    let token = |token: &Captures| match token.get(1).or(token.get(2)) {
        Some(inside) => format!("\"{}\"", ESCAPE.replace_all(inside.as_str(), escape)),
        None if token[0].ends_with("ne") || token[0].ends_with('n') => "null".to_owned(),
        None => token[0].to_lowercase(),
    };
    // NumPy puts no commas between the items of a list.
    let from_python = || TOKEN.replace_all(text, token).replace("\" \"", "\", \"").replace("}\n {", "}, {");
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&from_python())).ok()
}

/// Programs that write CSV put a quote before what a spreadsheet would run as a formula.
pub(super) fn without_formula_guard(mut text: String) -> String {
    if text.strip_prefix('\'').is_some_and(|rest| rest.starts_with(['=', '+', '-', '@'])) {
        text.remove(0);
    }
    text
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The items of a list, or of a GraphQL connection.
pub(super) fn nodes(value: &Value) -> Option<Vec<&Value>> {
    let items = [value, &value["nodes"], &value["edges"]].into_iter().find_map(Value::as_array)?;
    Some(items.iter().map(|item| item.get("node").unwrap_or(item)).filter(|item| !item.is_null()).collect())
}

/// Tags as names or objects in a list, between commas, or as Stack Exchange writes them: `<a><b>`.
pub(super) fn tags(value: &Value) -> Vec<String> {
    let name = |tag: &Value| known(tag).or_else(|| first(tag, &["name", "title"]));
    match (nodes(value), value.as_str().and_then(|text| text.strip_prefix('<')?.strip_suffix('>'))) {
        (Some(tags), _) => tags.into_iter().filter_map(name).collect(),
        (_, Some(inside)) => inside.split("><").map(str::to_owned).collect(),
        _ => super::label_cell::labels(value),
    }
}

/// Whether a flag or a role marks someone who runs the site or the project.
pub(super) fn is_maintainer(role: &Value) -> bool {
    const ROLES: &str = "owner collaborator maintainer moderator mod staff admin administrator agent support employee";
    // In capitals it is GitHub's member of the organisation; on a forum anyone is a member.
    let is_role = |word: String| word == "MEMBER" || has_word(ROLES, &word.to_lowercase());
    flag(role) == Some(true) || word(role).is_some_and(is_role)
}

pub(super) fn host(url: &str) -> Option<String> {
    Some(url::Url::parse(url).ok()?.host_str()?.to_owned())
}

/// Names for a message, which stays short however many and long they are.
pub(super) fn listed(names: &[String]) -> String {
    let shown: Vec<String> = names.iter().take(20).map(|name| crate::secrets::quoted(name, 40)).collect();
    shown.join(", ") + if names.len() > shown.len() { ", …" } else { "" }
}
