//! A forum post's Markdown and BBCode, as the text that its HTML gives.

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub(super) fn to_text(markdown: &str) -> String {
    static CODE_TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)\[/?code(=[a-z+#]*)?\]").unwrap());
    let markdown = without_quoted_replies(&markdown.replace("\r\n", "\n"));
    let markdown = CODE_TAG.replace_all(&markdown, "\n```\n");
    let (mut blocks, mut links) = (Vec::new(), Vec::new());
    let mut lines = markdown.lines().peekable();
    let mut in_list = false;
    while let Some(line) = lines.next() {
        if let Some(fence) = fence(line) {
            let code: Vec<&str> = lines.by_ref().take_while(|line| !line.trim().starts_with(fence)).collect();
            blocks.push(fenced(&code));
        } else if line.trim().is_empty() {
            continue;
        } else if let Some(first) = indented(line).filter(|_| !in_list) {
            let mut code = vec![first];
            while let Some(line) = lines.next_if(|line| indented(line).is_some() || line.trim().is_empty()) {
                code.push(indented(line).unwrap_or_default());
            }
            blocks.push(fenced(&code));
        } else {
            let mut paragraph = vec![prose(line)];
            while let Some(line) = lines.next_if(|line| !line.trim().is_empty() && fence(line).is_none()) {
                paragraph.push(prose(line));
            }
            in_list = paragraph.iter().any(|line| is_list_item(line));
            // A link on a line of its own is shown as a preview.
            links.extend(paragraph.extract_if(.., |line| is_bare_link(line)));
            paragraph.retain(|line| !line.is_empty());
            blocks.push(paragraph.join("\n"));
        }
    }
    blocks.retain(|block| !block.is_empty());
    if blocks.is_empty() { links } else { blocks }.join("\n\n")
}

fn without_quoted_replies(markdown: &str) -> String {
    static QUOTE_TAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\[quote(=[^\]\n]{0,200})?\]|\[/quote\]").unwrap());
    let (mut kept, mut from, mut depth) = (String::new(), 0, 0);
    for tag in QUOTE_TAG.find_iter(markdown) {
        if depth == 0 {
            kept.push_str(&markdown[from..tag.start()]);
            from = tag.start();
        }
        depth = if tag.as_str().starts_with("[/") { 0.max(depth - 1) } else { depth + 1 };
        if depth == 0 {
            from = tag.end();
        }
    }
    // A quote that is never closed stays.
    kept + &markdown[from..]
}

/// The marks that open a code block on this line.
pub(super) fn fence(line: &str) -> Option<&str> {
    let line = line.trim();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let language = line.trim_start_matches(mark);
    let fence = &line[..line.len() - language.len()];
    (fence.len() >= 3 && !language.contains([mark, '^'])).then_some(fence)
}

fn indented(line: &str) -> Option<&str> {
    line.strip_prefix("    ").or_else(|| line.strip_prefix('\t'))
}

fn fenced(lines: &[&str]) -> String {
    match lines.join("\n").trim_start_matches('\n').trim_end() {
        "" => String::new(),
        code => format!("```\n{code}\n```"),
    }
}

fn is_list_item(line: &str) -> bool {
    line.starts_with("- ") || line.split_once(". ").is_some_and(|(number, _)| number.parse::<u8>().is_ok())
}

fn is_bare_link(line: &str) -> bool {
    (line.starts_with("https://") || line.starts_with("http://")) && !line.contains(' ')
}

/// A line without its images, link targets and emphasis.
fn prose(line: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?x)
              (`[^`]+`)
            | !\[[^\[\]]*\]\([^()]*\) | <img\ [^<>]*> | \[img\][^\[]*\[/img\]
            | \[([^\[\]]+)\]\((?:https?://|upload://|/)[^()]*\)
            | (?-u:\B)\*\*([^*\s](?:[^*]*[^*\s])?)\*\*(?-u:\B)
            | (?-u:\B)\*([^*\s](?:[^*]*[^*\s])?)\*(?-u:\B)
            | \[/?(?:b|i|u|s|url|size|color|details|spoiler)=[^\[\]]*\]
            | \[(?:b|i|u|s|url)\]([^\[]*)\[/(?:b|i|u|s|url)\] | \[/(?:url|size|color|details|spoiler)\]
            | ^\#{1,6}\ | ^(?:-{3,}|\*{3,})$",
        )
        .unwrap()
    });
    let line = line.trim();
    let (bullet, line) =
        line.strip_prefix("* ").or_else(|| line.strip_prefix("+ ")).map_or(("", line), |item| ("- ", item));
    let kept = |markup: &Captures| markup.iter().skip(1).flatten().map(|text| text.as_str()).collect::<String>();
    let words = MARKUP.replace_all(line, kept);
    bullet.to_owned() + &words.split_whitespace().collect::<Vec<_>>().join(" ")
}
