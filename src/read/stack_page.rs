//! A Stack Exchange question selected and copied in a browser. There the author stands below each post, not above it.

use std::sync::LazyLock;

use regex::Regex;

use super::dates;
use super::join::{Question, Reply};
use crate::{Post, Thread};

const DATE: &str =
    r"(?:[A-Z][a-z]{2} [0-9]{1,2}(?:,? '?[0-9]{2,4})? at [0-9:]+|[0-9]+ [a-z]+ ago|yesterday|just now|Over a year ago)";
const BADGES: &str = r"(?:[0-9][0-9,.k ]*(?:(?:gold|silver|bronze) badges?[0-9 ]*)*|New contributor|.* is a new contributor to this site.*)";

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?m){}", text.replace("DATE", DATE).replace("BADGES", BADGES))).unwrap()
}

/// From the links below a post to the end of its author's card.
static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^ *(?:(?i:share\b.*)\n+(?:(?:Improve this .*|Edit|Cite|Follow.*|Flag|Close|Delete|Copy link.*|CC BY-SA.*|Share a link.*)\n+)*)?",
        r"(?:edited DATE\n+(?:.*\n+){0,3}?)?(?:(?<verb>asked|answered) (?<date>DATE)|community wiki)\n+(?:.*'s user avatar\n+)?(?<name>.+)$",
        r"(?:\n+BADGES$){0,4}",
    ))
});
/// A comment is one line, under its score, and the dash may be all that tells it from the next answer.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\A\s*(?:[0-9]+\n *)?(?<text>.+?)\s+–\s+(?<name>.+?)\s*(?:♦\s*)?(?:Mod\s+)?(?:Commented\s*)?(?<date>DATE)$",
    )
});
/// The lines from one post's comments to the next post's text.
static BETWEEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\s*(?:[-+]?[0-9]+|(?i:add a comment).*|\|? *Show [0-9]+ more comments?|(?:[0-9]+ )?Comments?|(?<answers>[0-9]+) Answers?(?: [0-9]+)?",
        r"|Sorted by:.*|Reset to default|Highest score.*|Trending \(.*|Date (?:modified|created).*|Active|Oldest|Votes|Report this ad",
        r"|This (?:answer|question) (?:is|shows|does not show) .*(?:useful|clear)|Save this .*|Show activity on this post\.|Sign up to request .*",
        r"|(?:Asked|Modified|Active|Viewed) .{1,40}(?:ago|times|today|yesterday)|(?:Asked|Modified) (?:today|yesterday)|Ask Question|Part of .* Collective",
        r"|(?<accepted>[✓✔✅☑]\u{fe0f}?|(?:[✓✔✅] *)?(?i:accepted(?: answer)?)|The question owner accepted .*|Loading when this answer was accepted.*))?$",
    ))
});
static FOOTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:Your Answer|Know someone who can answer.*|Not the answer you.re looking for.*|Start asking to get answers|Highly active question.*|The Overflow Blog|Hot Network Questions)$",
    )
});
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"Show ([0-9]{1,4}) more comments?$"));
static ASKED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?<title>.+)\n+(?:Ask Question\n+)?Asked\s.*$"));

/// The conversation, if `text` is such a page.
pub(super) fn thread(text: &str) -> Option<Thread> {
    let text = &text.contains("\nasked").then(|| text.replace('\u{a0}', " "))?;
    let mut signatures = SIGNATURE.captures_iter(text).peekable();
    let first = signatures.peek().filter(|first| first.name("verb").is_some_and(|verb| verb.as_str() == "asked"))?;
    if !first[0].trim_start().to_lowercase().starts_with("share")
        && !ASKED.is_match(text)
        && !first["date"].contains(':')
    {
        return None;
    }
    let heading = ASKED.captures(&text[..first.get_match().start()]);
    let mut from = heading.as_ref().map_or(0, |heading| heading.get_match().end());
    let (mut replies, mut answers, mut counted) = (Vec::new(), 0, None);
    loop {
        let signature = signatures.next();
        let above = &text[from..signature.as_ref().map_or(text.len(), |signature| signature.get_match().start())];
        let (mut rest, mut accepted) = (above, false);
        while !rest.is_empty() {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            if let Some(comment) = COMMENT.captures(rest).filter(|_| !replies.is_empty()) {
                replies.push(reply(&comment["text"], Some(&comment), false));
                rest = &rest[comment.get_match().end()..];
            } else if let Some(furniture) = BETWEEN.captures(line) {
                accepted |= furniture.name("accepted").is_some();
                counted = counted.or(furniture.name("answers").and_then(|count| count.as_str().parse().ok()));
                rest = after;
            } else {
                break;
            }
        }
        // Below the last author stands the site's footer, or an answer whose end was not copied.
        let is_last = signature.is_none();
        let body = FOOTER.find(rest).filter(|_| is_last).map_or(rest, |footer| &rest[..footer.start()]);
        if !is_last || !body.trim().is_empty() {
            answers += usize::from(!replies.is_empty());
            replies.push(reply(body, signature.as_ref(), accepted));
        }
        let Some(signature) = signature else { break };
        from = signature.get_match().end();
    }
    // Some copies bring the hidden mark of every answer along.
    if replies.iter().filter(|reply| reply.accepted).count() > 1 {
        replies.iter_mut().for_each(|reply| reply.accepted = false);
    }
    let first = replies.remove(0).post?;
    let title = heading.map(|heading| heading["title"].trim().to_owned()).unwrap_or_default();
    let thread = Thread { title, created_at: first.created_at.clone(), posts: vec![first], ..Thread::default() };

    let hidden: usize = HIDDEN.captures_iter(text).filter_map(|found| found[1].parse::<usize>().ok()).sum();
    let expected = counted.map(|counted: usize| (replies.len() - answers + hidden).saturating_add(counted));
    Some(Question { thread, replies: expected, ..Question::default() }.with_replies(replies))
}

fn reply(text: &str, signed: Option<&regex::Captures>, accepted: bool) -> Reply {
    let part = |name| Some(signed?.name(name)?.as_str());
    let post = Post {
        author: part("name").map(|name| name.trim_end_matches(['♦', ' ']).to_owned()),
        created_at: part("date").and_then(|date| dates::from_text(&date.replace(" at ", " ").replace('\'', "20"))),
        text: text.trim().to_owned(),
        ..Post::default()
    };
    Reply { post: Some(post), accepted, ..Reply::default() }
}
