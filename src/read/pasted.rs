//! A page selected and copied in a browser, split into its posts and rid of the site's furniture.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{dates, discourse, github};
use crate::{Post, Thread};

/// `Jan 5, 2021`, `Jan '21`, `5 Jan`, `3d` or `2 days ago`.
const DATE: &str = r"(?:(?:[0-9]{1,2} )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*(?: [0-9]{1,2},?)?(?: ['’][0-9]{2}| [0-9]{4})?|[0-9]{1,2}[mhd]|(?:[0-9]+|an?) [a-z]+ ago|last [a-z]+|yesterday)";
const NAME: &str = r"(?<name>[A-Za-z0-9_][A-Za-z0-9_.-]*(?:\[bot\])?)";

/// The lines that head a post on each kind of page, with how many it takes to be sure of the kind.
static HEADINGS: LazyLock<[(Regex, usize); 4]> = LazyLock::new(|| {
    [
        // Discourse without JavaScript.
        (
            format!(
                r"^{NAME}(?: \(.*\))?\s+(?<date>{DATE}, +[0-9]{{1,2}}:[0-9]{{2}} ?[ap]m)\s+#?(?<number>[0-9]{{1,5}})$"
            ),
            1,
        ),
        // Discourse's headings for screen readers.
        (format!(r"^post by {NAME} (?:on )?(?<date>{DATE})$"), 1),
        // GitHub.
        (format!(r"^{NAME}(?: bot)?\s(?:commented|opened) (?:on )?(?<date>{DATE})(?: (?:•|·).*)?$"), 2),
        // Discourse: the name, perhaps a full name or a title, and the date.
        (format!(r"(?:\n\n|\A){NAME}\n(?:[^\n]{{1,40}}\n){{0,2}}?(?<date>{DATE})$"), 2),
    ]
    .map(|(pattern, needed)| (Regex::new(&format!("(?m){pattern}")).unwrap(), needed))
});

/// Lines between a post's heading and its text.
static ABOVE_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let roles = "Author|Member|Contributor|Collaborator|Owner|Regular|Leader|Copy link|Issue body actions|More actions";
    Regex::new(&format!(r"^(?:{roles}|(?:on )?{DATE}|•|(?:Last )?edited(?: by .*)?|Edits|@[^ ]+)?$")).unwrap()
});
/// Lines between a post's text and the next heading.
static BELOW_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let counts = "[0-9]+ (?:Likes?|Reply|Replies|(?:days?|months?|years?) later)";
    Regex::new(&format!(r"^(?:{counts}|Reply|(?:✅ )?Solution|All reactions|Activity|@[^ ]+)?$")).unwrap()
});
/// Starts what the site adds after the first or the last post.
static FOOTER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^(?:(?:Related|Suggested|New & Unread) [Tt]opics$|Powered by Discourse|Home\s+Categories|Sign up for free|created\n.*\n+last reply|[0-9.]+k?\s+views$|(?:Closed on .*\s+)?This topic was automatically closed)",
    )
    .unwrap()
});

struct Heading {
    span: Range<usize>,
    /// Without its text.
    post: Post,
}

/// The conversation, if `text` is a copied page.
pub(super) fn thread(text: &str) -> Option<Thread> {
    let headings = HEADINGS.iter().find_map(|(pattern, needed)| named_headings(text, pattern, *needed));
    let headings = headings.or_else(|| numbered_headings(text))?;
    let above = &text[..headings[0].span.start];
    let ends: Vec<usize> = headings.iter().skip(1).map(|next| next.span.start).chain([text.len()]).collect();
    // A selection that starts inside the first post has no heading for it.
    let is_prose = above.lines().any(|line| line.len() > 200 || line.starts_with("Traceback"));
    let mut posts = Vec::from_iter(is_prose.then(|| Post { text: body(above, None).0, ..Post::default() }));
    let mut accepted_place = None;
    for (Heading { span, post }, end) in headings.into_iter().zip(ends) {
        let (text, is_solution) = body(&text[span.end..end], post.author.as_deref());
        if posts.is_empty() || !post.author.as_deref().is_some_and(github::is_bot_name) {
            let number = if post.number == 0 { posts.len() as u32 + 1 } else { post.number };
            accepted_place = accepted_place.or(is_solution.then_some(number));
            posts.push(Post { number, text, ..post });
        }
    }
    let title = if is_prose { "" } else { title(above) };
    Some(Thread { accepted_post: accepted_place, ..discourse::without_notices(title, posts) })
}

fn named_headings(text: &str, pattern: &Regex, needed: usize) -> Option<Vec<Heading>> {
    let heading = |found: regex::Captures| Heading {
        span: found.get_match().range(),
        post: Post {
            maintainer: false,
            number: found.name("number").and_then(|number| number.as_str().parse().ok()).unwrap_or(0),
            author: Some(found["name"].to_owned()),
            created_at: dates::from_text(&found["date"]),
            text: String::new(),
        },
    };
    Some(pattern.captures_iter(text).map(heading).collect::<Vec<_>>()).filter(|found| found.len() >= needed)
}

/// Where only each post's number was copied: on a line of its own, above an empty one, and counting up from 1.
fn numbered_headings(text: &str) -> Option<Vec<Heading>> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^#?([0-9]{1,5})\n\n").unwrap());
    /// Deleted posts leave holes.
    const MAX_STEP: u32 = 4;
    let mut found =
        NUMBER.captures_iter(text).filter_map(|line| Some((line.get_match().range(), line[1].parse().ok()?)));
    let first = found.next().filter(|(_, number)| *number == 1)?;
    let above: Vec<&str> = text[..first.0.start].lines().filter(|line| !line.is_empty()).take(13).collect();
    if above.is_empty() || above.len() > 12 || above.iter().any(|line| line.len() > 200) {
        return None;
    }
    let follows_post = |span: &Range<usize>| {
        let line_above = text[..span.start - 1].rsplit('\n').next().unwrap_or_default();
        BELOW_TEXT.is_match(line_above)
    };
    let later: Vec<(Range<usize>, u32)> = found.filter(|(span, _)| follows_post(span)).collect();
    let mut chosen = vec![first];
    for (index, (span, number)) in later.iter().enumerate() {
        let last = chosen[chosen.len() - 1].1;
        // A number in a post's text is given away by the true next number coming after it.
        let is_early = later[index + 1..].iter().take(3).any(|(_, after)| (last + 1..*number).contains(after));
        if (last + 1..=last + MAX_STEP).contains(number) && !is_early {
            chosen.push((span.clone(), *number));
        }
    }
    // With no second post, only a title set off from a category line tells a page from a post that shows a 1.
    let is_page = chosen.len() > 1
        || above.len() == 2
            && text[..chosen[0].0.start].trim().contains("\n\n")
            && !text[..chosen[0].0.start].ends_with("\n\n");
    let heading = |(span, number)| Heading { span, post: Post { number, ..Post::default() } };
    is_page.then(|| chosen.into_iter().map(heading).collect())
}

/// Menus, categories and tags stand round the title, and are shorter.
fn title(above: &str) -> &str {
    const FURNITURE: &[&str] = &["Skip to", "You have selected", "Sign ", "Log ", "cancel selecting", "Powered by"];
    let is_furniture =
        |line: &&str| FURNITURE.iter().any(|start| line.starts_with(start)) || line.contains(" opened this issue ");
    let lines = above.lines().map(str::trim).filter(|line| !line.is_empty() && !is_furniture(line));
    let lines: Vec<&str> = lines.collect();
    let title = match lines[..] {
        [title, _category] if !title.ends_with("Forums") => title,
        _ => lines.iter().rev().take(20).max_by_key(|line| line.len()).copied().unwrap_or_default(),
    };
    title.rsplit_once(" #").filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(title, |(title, _)| title)
}

/// A post's own words, and whether the site marks it as the solution.
fn body(text: &str, author: Option<&str>) -> (String, bool) {
    let text = FOOTER.find(text).map_or(text, |footer| &text[..footer.start()]);
    let mut lines: Vec<&str> = text.lines().collect();
    if author.is_some() {
        // Where the heading is repeated for the eye, it ends with the date.
        let repeats_name = lines.iter().find(|line| !line.is_empty()).copied() == author;
        let date = lines.iter().take(6).rposition(|line| !line.is_empty() && ABOVE_TEXT.is_match(line));
        let heading = date.filter(|_| repeats_name).unwrap_or(0);
        let is_furniture = |line: &&&str| ABOVE_TEXT.is_match(line) || Some(**line) == author;
        lines.drain(..heading + lines[heading..].iter().take_while(is_furniture).count());
    }
    let mut is_solution = false;
    while let Some(line) = lines.pop_if(|line| BELOW_TEXT.is_match(line)) {
        is_solution |= line.ends_with("Solution");
    }
    (lines.join("\n").trim_start_matches('\n').to_owned(), is_solution)
}
