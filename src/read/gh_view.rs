//! What `gh issue view` prints, into a pipe or onto a terminal.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::json::Shapes;
use super::screen;
use super::sink::{Flow, Sink, broken};

/// The fields above an issue or a comment in a pipe.
static FIELDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:title:[ \t].*\nstate:[ \t]+[A-Z]+|author:.*\nassociation:.*)\n(?:[a-z-]+:.*\n)*--$").unwrap()
});
/// The lines above an issue or a comment on a terminal.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    let issue = r"(?<title>.+?)(?: (?:[\w.-]+/[\w.-]+)?#(?<number>[0-9]+))?\n(?:.+ · )?(?<state>Open|Closed) • (?<asker>\S+)(?: \(.*\))? opened .+ • (?<comments>[0-9]+) comments?";
    let comment = r"(?<author>\S+)(?: commented)?(?: \((?<association>.*)\))? • (?:(?:now|just now|[0-9]+[a-z]+(?: ago)?|[A-Z][a-z]{2} +[0-9]+, [0-9]{4})(?: • Edited)?(?: • Newest comment)?|(?<hidden>This comment has been marked as .*))";
    Regex::new(&format!("(?m)^(?:{issue}|{comment})$")).unwrap()
});
static FURNITURE: LazyLock<Regex> = LazyLock::new(|| {
    let facts = "(?:Assignees|Labels|Type|Parent|Blocked by|Blocking|Projects|Milestone): .*";
    let notices = "—+ Not showing .*|Use --comments .*| +No (?:description|body) provided";
    Regex::new(&format!(r"^(?:{facts}|{notices}|[0-9]+ [^\x00-\x7f]+(?: • .*)?)$")).unwrap()
});
const FOOTER: &str = "View this issue on GitHub:";
/// A prompt and the command may have been copied too.
const MAX_LINES_ABOVE: usize = 3;

pub(super) fn opens(head: &str) -> bool {
    if !head.contains(" opened ") && !head.contains("author:") {
        return false;
    }
    let head = plain(head);
    let issue = || HEADING.captures(&head).filter(|found| found.name("title").is_some()).map(|found| found.get_match());
    FIELDS.find(&head).or_else(issue).is_some_and(|first| {
        let above = &head[..first.start()];
        above.is_empty() || above.contains("gh ") && above.lines().count() <= MAX_LINES_ABOVE
    })
}

fn plain(text: &str) -> String {
    screen::clean(text).replace('\u{a0}', " ")
}

pub(super) fn read(text: &str, sink: &mut Sink) -> Flow {
    let text = &plain(text);
    let is_piped = FIELDS.is_match(text);
    let mut headings = if is_piped { &FIELDS } else { &HEADING }.captures_iter(text).peekable();
    let (mut shapes, mut open) = (Shapes::new(sink), None::<Value>);
    while let Some(heading) = headings.next() {
        let body =
            &text[heading.get_match().end()..headings.peek().map_or(text.len(), |next| next.get_match().start())];
        let post = if is_piped { piped(&heading[0], body) } else { drawn(&heading, body) };
        match &mut open {
            _ if !post["title"].is_null() => {
                open.replace(post).map_or(Ok(()), |issue| shapes.read(issue, "", sink))?;
            }
            Some(issue) => {
                if !post["url"].is_null() {
                    issue["url"] = post["url"].clone();
                }
                issue["comments"]["nodes"].as_array_mut().into_iter().for_each(|comments| comments.push(post.clone()));
            }
            None => {
                return broken(
                    "holds an issue's comments without the issue, as `gh issue view --comments` prints them into a \
                     pipe; use `gh issue view NUMBER --json number,title,author,body,comments`",
                );
            }
        }
    }
    open.map_or(Ok(()), |issue| shapes.read(issue, "", sink))?;
    shapes.finish(sink)
}

/// An issue or a comment as the API would give it.
fn post<'a>(field: impl Fn(&str) -> Option<&'a str>, body: &str, url: Option<&str>) -> Value {
    let labels = field("labels").unwrap_or_default().split(", ").filter(|name| !name.is_empty());
    json!({
        "title": field("title"),
        "number": field("number"),
        "state": field("state").map(str::to_uppercase),
        "url": url,
        "author": {"login": field("author").and_then(|name| name.split(' ').next())},
        "authorAssociation": field("association").map(str::to_uppercase),
        "labels": Vec::from_iter(labels.map(|name| json!({"name": name}))),
        // A hidden comment is counted, and its text is not shown.
    "minimizedReason": field("hidden").map(|_| "spam"),
    "body": body.trim_matches('\n'),
        "comments": {"totalCount": field("comments"), "nodes": []},
    })
}

fn piped(fields: &str, body: &str) -> Value {
    let field = |name: &str| fields.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()));
    post(field, body.trim_end().trim_end_matches("\n--"), None)
}

fn drawn(heading: &regex::Captures, body: &str) -> Value {
    let (body, footer) = body.split_once(FOOTER).unwrap_or((body, ""));
    let field = |name: &str| match name {
        "labels" => body.lines().find_map(|line| line.strip_prefix("Labels: ")),
        "author" => heading.name("asker").or(heading.name(name)).map(|found| found.as_str()),
        _ => heading.name(name).map(|found| found.as_str()),
    };
    let lines =
        body.lines().filter(|line| !FURNITURE.is_match(line)).map(|line| line.strip_prefix("  ").unwrap_or(line));
    post(field, &Vec::from_iter(lines).join("\n"), footer.split_whitespace().next())
}
