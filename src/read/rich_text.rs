//! A post's text from a cell, which may be a string in some markup, or a document made of parts.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::roles::is_among;
use super::{fields, html};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Markup {
    /// Markdown, plain text or HTML.
    Plain,
    /// With `&lt;` and the like, and no tags.
    Escaped,
    /// Jira's.
    Wiki,
}

/// The forms in which an object may give one text, best first.
const FORMS: [&str; 8] = ["raw", "markdown", "text", "content", "value", "parts", "rendered", "html"];

/// Whether a cell holds one text or none, rather than records.
pub(super) fn is_text(cell: &Value) -> bool {
    match cell {
        Value::Array(parts) => {
            let is_part =
                |part: &Value| part["type"].is_string() && part.as_object().is_some_and(|part| part.len() < 4);
            parts.iter().any(is_part) && parts.iter().all(|part| part.is_string() || is_part(part))
        }
        Value::Object(object) => {
            let is_form = |name: &String| FORMS.contains(&name.as_str());
            let is_detail = |name: &String| is_among(name, "type contenttype format markup protected");
            cell["type"] == "doc"
                || object.keys().any(is_form) && object.keys().all(|name| is_form(name) || is_detail(name))
        }
        _ => true,
    }
}

pub(super) fn read(cell: &Value, markup: Markup) -> Option<String> {
    static CODE_MARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\s*\{(code(:[^}\n]{0,80})?|noformat)\}(\r?\n)?").unwrap());
    let text = match cell {
        Value::Array(_) | Value::Object(_) if is_text(cell) => {
            let mut text = String::new();
            write(cell, &mut text);
            fields::word(&text.into())?
        }
        _ => fields::without_formula_guard(fields::word(cell)?),
    };
    Some(match markup {
        _ if html::is_fragment(&text) => html::to_text(&text),
        Markup::Escaped if text.contains('&') => text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"),
        Markup::Wiki if text.contains('{') => {
            CODE_MARK.replace_all(&text, "\n```\n").replace("```\n\n", "```\n").trim().to_owned()
        }
        _ => text,
    })
}

/// Atlassian's documents, and the lists of parts that chats have.
fn write(node: &Value, out: &mut String) {
    let end_block = |out: &mut String, mark: &str| {
        out.truncate(out.trim_end().len());
        out.push_str(mark);
    };
    let inside = || FORMS.iter().find_map(|form| node.get(form)).unwrap_or(&Value::Null);
    match (node, node["type"].as_str().unwrap_or_default()) {
        (Value::String(text), _) => out.push_str(text),
        (Value::Array(parts), _) => parts.iter().for_each(|part| write(part, out)),
        (Value::Object(_), "hardBreak") => out.push('\n'),
        (Value::Object(_), "mention" | "emoji" | "status" | "inlineCard" | "blockCard") => {
            out.extend(fields::first(&node["attrs"], &["text", "shortName", "url"]))
        }
        (Value::Object(_), "codeBlock") => {
            out.push_str("```\n");
            write(inside(), out);
            end_block(out, "\n```\n\n");
        }
        (Value::Object(_), "listItem") => {
            out.push_str("- ");
            write(inside(), out);
            end_block(out, "\n");
        }
        (Value::Object(_), "paragraph" | "heading" | "bulletList" | "orderedList" | "taskItem") => {
            write(inside(), out);
            end_block(out, "\n\n");
        }
        (Value::Object(_), _) if fields::list(&node["marks"]).iter().any(|mark| mark["type"] == "code") => {
            out.push('`');
            write(inside(), out);
            out.push('`');
        }
        (Value::Object(_), _) => write(inside(), out),
        _ => {}
    }
}
