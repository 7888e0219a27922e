//! Finds the error messages in threads, and groups those that differ only in numbers, paths and addresses.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::share::Share;
use super::{Counts, Row, grouped};
use crate::text::lines::{Kind, Line, lines, prefix, shortened, states_error};
use crate::{Thread, terminal};

/// A failed build prints hundreds, of which the first matter.
const PER_THREAD: usize = 5;
const LINE_BYTES: usize = 600;
const MESSAGE_BYTES: usize = 160;
const LISTED: usize = 100;
/// How many whole lines of a thread can be searched for, and how much of each.
const SEARCHED_LINES: usize = 40;
const SEARCHED_BYTES: usize = 300;

/// Where a message starts, most telling first. What precedes it is a log's prefix or the asker's own words.
static STARTS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"\b[A-Za-z]\w*(?:Error|Exception)\]? ?:",
        r"\b(?:(?:CUDA|HIP|NCCL|cuDNN|cuBLAS|[Ff]atal|FATAL) )?(?:[Ee]rror|ERROR|Exception|fatal|FATAL)(?: [A-Z]+[0-9]+)?\]?(?: ?:|\])",
        r"Assertion(?u:.)*failed|Check failed|Segmentation fault|(?:(?:CUDA|HIP) )?out of memory",
    ]
    .map(pattern)
});

/// Code that raises or prints an error, and errors that only wrap the real one.
static NO_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:except |raise |print|def |class |logg)|<< *std::endl|Error: (?:in user code|Traceback \(most recent call last\)):?$",
    )
});

/// Emoji, also by their names between colons, and the marks that terminals draw with.
static PICTURES: LazyLock<Regex> = LazyLock::new(|| {
    let source = r"[\p{So}\p{Emoji_Modifier}\p{Variation_Selector}\u{200d}]|(?:^|\s)(?::[a-z][a-z_]*:)+(?:\s|$)";
    Regex::new(source).expect("a valid pattern")
});

/// Applied in order. Digits inside a name, as in `float16`, stay. The page applies them to what is searched for, so they
/// must mean the same in JavaScript.
pub(super) static MASKS: LazyLock<[(Regex, &str); 7]> = LazyLock::new(|| {
    [
        (r"[a-z]+://[\w./?=&%#:~+@-]*[\w/]", "<url>"),
        (
            r"(^|[ '`(\[=:,\x22])(?:(?:[A-Za-z]:|~|\.{1,2})?[/\\]|[\w.-]+[/\\][\w.+@-]+[/\\])[\w./\\+@~-]*[\w/]",
            "$1<path>",
        ),
        (r"\b[\w.-]+[/\\][\w-]+\.[A-Za-z]\w*", "<path>"),
        (
            r"\b0x[0-9A-Fa-f]{6,}\b|\b[0-9]*[a-f][0-9a-f]{11,}\b|\b[0-9]{1,3}(?:\.[0-9]{1,3}){3}\b(?::[0-9]+)?",
            "<address>",
        ),
        (r"(?:([ (\[=])-|\b)(?:0x[0-9A-Fa-f]+\b|[0-9]+)(?:[.x][0-9]+)*(?:e[-+]?[0-9]+)?(?: ?[KMGT]i?B\b)?", "$1<n>"),
        (r"_[0-9]+\b", "_<n>"),
        (r"([(\[])(?:<n>|None|\?)(?:(?:, ?| x )(?:<n>|None|\?))*,?([)\]])", "$1<n>$2"),
    ]
    .map(|(source, mask)| (pattern(source), mask))
});

fn pattern(source: &str) -> Regex {
    regex::RegexBuilder::new(source).unicode(false).build().expect("a valid pattern")
}

/// The distinct messages that the asker met: those in the asker's posts, or else the one in the title.
pub(super) fn in_thread(thread: &Thread) -> Vec<String> {
    let asker = thread.posts.first().and_then(|post| post.author.as_ref());
    let posts = thread.posts.iter().enumerate();
    let own = posts.filter(|(index, post)| *index == 0 || asker.is_some() && post.author.as_ref() == asker);
    let mut found: Vec<String> = Vec::new();
    for message in own.flat_map(|(_, post)| in_text(&post.text)) {
        if !found.iter().any(|earlier| key(earlier) == key(&message)) {
            found.push(message);
        }
        if found.len() == PER_THREAD {
            break;
        }
    }
    if found.is_empty() { in_text(&thread.title).take(1).collect() } else { found }
}

/// The lines that state an error, and then the logs' other lines of trouble. They are masked like messages: the page
/// does not show them, so it must not hold their paths.
pub(super) fn whole_lines(thread: &Thread) -> Vec<String> {
    let texts = || thread.posts.iter().map(|post| post.text.as_str());
    // A paragraph is read in pieces, and a line that looks like an earlier one is skipped, but either may be pasted.
    let as_written = texts().flat_map(str::lines).filter(|line| states_error(line));
    let mut pieces =
        Vec::from_iter(texts().flat_map(lines).filter(|line| is_error(line) || line.kind == Kind::Warning));
    pieces.sort_by_key(|line| line.kind == Kind::Warning);
    let found = as_written.chain(pieces.iter().map(|line| line.text)).take(10 * SEARCHED_LINES);
    let masked = found.map(|line| prefix(&without_details(prefix(line, LINE_BYTES)), SEARCHED_BYTES).to_owned());
    let mut seen = HashSet::new();
    masked.filter(|line| seen.insert(key(line))).take(SEARCHED_LINES).collect()
}

fn in_text(text: &str) -> impl Iterator<Item = String> {
    lines(text).into_iter().filter(is_error).filter_map(|line| masked(prefix(line.text, LINE_BYTES)))
}

/// An error quoted late in a sentence leaves its line as prose.
fn is_error(line: &Line) -> bool {
    line.kind == Kind::Error || line.kind == Kind::Prose && STARTS[0].is_match(line.text)
}

/// `None` for a line that only announces an error, or is code that handles one.
fn masked(line: &str) -> Option<String> {
    if NO_MESSAGE.is_match(line) {
        return None;
    }
    let line = &*PICTURES.replace_all(line, " ");
    let (rank, start) = STARTS.iter().enumerate().find_map(|(rank, start)| Some((rank, start.find(line)?)))?;
    let rest = first_sentence(&line[start.end()..]);
    let words = match rank {
        2 => format!("{}{rest}", start.as_str()),
        _ if rest.starts_with(':') || !rest.chars().any(char::is_alphanumeric) => return None,
        _ => format!("{}: {rest}", start.as_str().trim_end_matches([' ', ':', ']'])),
    };
    Some(shortened(without_stray_end(&without_details(&words)), MESSAGE_BYTES))
}

fn without_details(text: &str) -> String {
    let mut message = terminal::plain(text).split_whitespace().collect::<Vec<_>>().join(" ");
    for (pattern, mask) in MASKS.iter() {
        message = pattern.replace_all(&message, *mask).into_owned();
    }
    message
}

/// Later sentences give advice and details, which change from one release to the next.
fn first_sentence(text: &str) -> &str {
    let is_end = |&at: &usize| at >= 12 && ![" vs", "e.g", "i.e"].iter().any(|short| text[..at].ends_with(short));
    let ends =
        [". ", "! ", "? ", "\\n"].iter().filter_map(|end| text.match_indices(end).map(|(at, _)| at).find(is_end));
    &text[..ends.min().unwrap_or(text.len())]
}

/// Drops the full stop, and the closing mark of a quotation that began before the message.
fn without_stray_end(mut message: &str) -> &str {
    loop {
        message = message.trim_end_matches([' ', '.', '!', '?', ',', ':', '*', '”']);
        match message.chars().next_back() {
            Some(quote @ ('`' | '"' | '\'')) if message.matches(quote).count() % 2 == 1 || message.ends_with("``") => {
                message = message.trim_end_matches(quote);
            }
            _ => return message,
        }
    }
}

/// Forums change quotation marks, and people change case and spacing.
fn key(message: &str) -> String {
    message.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Every distinct message with the rows that have it, most frequent first.
pub(super) struct Errors(pub Vec<(String, Vec<usize>)>);

#[derive(Serialize)]
pub(super) struct FrequentError {
    message: String,
    threads: usize,
    resolved: Option<usize>,
    rate: Option<f64>,
    rate_interval: Option<[f64; 2]>,
    causes: Counts,
}

impl Errors {
    pub(super) fn new(rows: &[Row]) -> Self {
        let sightings = rows
            .iter()
            .enumerate()
            .flat_map(|(index, row)| row.errors.iter().map(move |message| (key(message), (index, message.as_str()))));
        let group = |(_, sightings): (String, Vec<(usize, &str)>)| {
            let Counts(mut wordings) = sightings.iter().map(|&(_, message)| message).collect();
            (wordings.swap_remove(0).0, sightings.iter().map(|&(index, _)| index).collect())
        };
        Self(grouped(sightings).into_iter().map(group).collect())
    }

    /// Among the rows that `keeps` holds for. A message that one thread alone has is not frequent.
    pub(super) fn most_frequent(
        &self,
        rows: &[Row],
        keeps: impl Fn(&Row) -> bool,
        knows_resolution: bool,
    ) -> Vec<FrequentError> {
        let kept =
            self.0.iter().flat_map(|(message, members)| members.iter().map(move |&index| (message, &rows[index])));
        let describe = |(message, members): (&String, Vec<&Row>)| {
            let resolved = knows_resolution.then(|| members.iter().filter(|row| row.resolved).count());
            let rate = resolved.map(|resolved| Share::counted(resolved, members.len()));
            FrequentError {
                message: message.clone(),
                threads: members.len(),
                resolved,
                rate: rate.map(|rate| rate.value),
                rate_interval: rate.map(|rate| rate.interval),
                causes: members.iter().filter_map(|row| row.cause_label()).collect(),
            }
        };
        let frequent = grouped(kept.filter(|(_, row)| keeps(row))).into_iter().filter(|(_, members)| members.len() > 1);
        frequent.take(LISTED).map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_is_masked() {
        for (line, message) in [
            (
                "[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried 2 GiB",
                "OutOfMemoryError: CUDA out of memory",
            ),
            ("I see `ValueError: got (8, 3, None), not 64x10 float16`", "ValueError: got (<n>), not <n> float16"),
            ("OSError: no file '/srv/run7/a.pt' or C:\\runs\\b.pt.", "OSError: no file '<path>' or <path>"),
            ("k.cu(12): fatal error: gpu/k.h: missing and/or empty", "fatal error: <path>: missing and/or empty"),
            ("12:01 [ERROR] lost 10.0.0.2:80 at 0x7f3a00c0", "ERROR: lost <address> at <address>"),
            ("HTTPError: -1 from https://example.org/a?b=1 in dense_12", "HTTPError: <n> from <url> in dense_<n>"),
            ("KeyError: shapes 0x400 and 0.123456789012345", "KeyError: shapes <n> and <n>"),
            ("F01 a.cc:9] Check failed: x[0] == ok (2 vs. 0) full", "Check failed: x[<n>] == ok (<n> vs. <n>) full"),
            ("❌ Error: 🚫 no device :sob: found ⚠️", "Error: no device found"),
            ("[RunError] : 1 : bad graph", "RunError: <n> : bad graph"),
            ("line 4: 812 Segmentation fault (core dumped)", "Segmentation fault (core dumped)"),
        ] {
            assert_eq!(masked(line).as_deref(), Some(message));
        }
    }

    #[test]
    fn announcements_and_handlers_are_no_messages() {
        let wrappers =
            ["ValueError: in user code:", "c10::Error::Error(int) + 0x42", "the same error: :cry:", "Error: 😭"];
        for line in ["It stops with this error:", "except KeyError: pass", "**Error:**", "print('Error: bad input')"]
            .iter()
            .chain(&wrappers)
        {
            assert_eq!(masked(line), None, "{line}");
        }
    }

    #[test]
    fn only_the_askers_errors_count_and_each_once() {
        let thread = Thread::from_text("KeyError: 'a'\nKeyError: “a”")
            .with_post(Some("helper1"), "TypeError: mine was different")
            .with_post(Some("asker"), "IndexError: now 3 is too large");
        assert_eq!(in_thread(&thread), ["KeyError: 'a'", "IndexError: now <n> is too large"]);
        let titled = Thread { title: "KeyError: 7".into(), ..Thread::from_text("See the title.") };
        assert_eq!(in_thread(&titled), ["KeyError: <n>"]);
    }

    #[test]
    fn any_text_gives_short_plain_messages() {
        let parts = ["KeyError:", " error: ", "é", "語", ". ", "/a/", "0x1", "-1", "`", "'", "(", "\u{1b}", "\n", " "];
        let mut rng = fastrand::Rng::with_seed(3);
        let texts =
            (0..300).map(|_| (0..rng.usize(..300)).map(|_| parts[rng.usize(..parts.len())]).collect::<String>());
        let messages: Vec<String> = texts.flat_map(|text| in_thread(&Thread::from_text(text))).collect();
        assert!(messages.len() > 300);
        assert!(messages.iter().all(|text| text.len() <= MESSAGE_BYTES + 4 && !text.contains(char::is_control)));
    }
}
