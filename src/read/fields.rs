//! Reads a value however a scraper or a spreadsheet typed it: `2`, `2.0` and `"2"` are one number.

use serde_json::Value;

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

pub(super) fn number(value: &Value) -> Option<u32> {
    let word = word(value)?;
    let (whole, fraction) = word.split_once(['.', ',']).unwrap_or((&word, ""));
    whole.trim_start_matches('#').parse().ok().filter(|_| matches!(fraction, "" | "0" | "00"))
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
    word(value).or_else(|| first(value, &["login", "username", "display_name", "name"]))
}

/// The first of `keys` that has a value.
pub(super) fn first(object: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| word(&object[*key]))
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn host(url: &str) -> Option<String> {
    Some(url::Url::parse(url).ok()?.host_str()?.to_owned())
}

/// Names for a message, which stays short however many and long they are.
pub(super) fn listed(names: &[String]) -> String {
    let shown: Vec<String> = names.iter().take(20).map(|name| name.chars().take(40).collect()).collect();
    shown.join(", ") + if names.len() > shown.len() { ", …" } else { "" }
}
