//! Masks tokens, keys and passwords in whatever quotes a thread for people.
//!
//! A secret is known by its shape (`shaped`) or by the name that it is given (`named`). Mask a text before cutting it,
//! as a part of a secret has neither.

mod named;
mod shaped;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::OnceLock;

use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};

use crate::{Prediction, Thread};

/// What stands in a secret's place.
const MASK: &str = "[masked]";

/// `text` with [`MASK`] for each secret. Masking it again changes nothing.
pub(crate) fn mask(text: &str) -> Cow<'_, str> {
    let lower = text.to_ascii_lowercase();
    let mut secrets = Vec::from_iter(shaped::find(text, &lower).chain(named::find(text, &lower)));
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut masked, mut end) = (String::new(), 0);
    for secret in secrets {
        if secret.start > end || masked.is_empty() {
            masked.extend([&text[end..secret.start], MASK]);
        }
        end = end.max(secret.end);
    }
    (masked + &text[end..]).into()
}

/// The start of `text` for a message. Masking comes first, since half a secret would not be recognised.
pub(crate) fn quoted(text: &str, characters: usize) -> String {
    mask(text).chars().take(characters).collect()
}

pub(crate) fn mask_in_place(text: &mut String) {
    if let Cow::Owned(masked) = mask(text) {
        *text = masked;
    }
}

/// Masks what a prediction takes whole from its thread. Excerpts and evidence are masked as they are cut.
pub(crate) fn mask_prediction(mut prediction: Prediction) -> Prediction {
    let Prediction { id, site, title, url, created_at, warnings, .. } = &mut prediction;
    [id, title].into_iter().chain(site).chain(url).chain(created_at).chain(warnings).for_each(mask_in_place);
    prediction
}

/// The thread as people may see it, with its secrets masked. A field that this program does not know is left out if it
/// holds one.
pub(crate) fn mask_thread(mut thread: Thread) -> Thread {
    let Thread { id, site, url, title, posts, labels, warnings, extra, .. } = &mut thread;
    extra.retain(|name, value| matches!(mask(&format!("{name}: {value}")), Cow::Borrowed(_)));
    let in_posts = posts.iter_mut().flat_map(|post| post.author.iter_mut().chain([&mut post.text]));
    let note = labels.iter_mut().flat_map(|labels| &mut labels.note);
    [id, title].into_iter().chain(site).chain(url).chain(warnings).chain(in_posts).chain(note).for_each(mask_in_place);
    thread
}

/// `text` with gaps for its secrets, and for every other random string, which may be one. Words are learnt from this.
pub(crate) fn left_out(text: &str) -> String {
    let text = mask(text).replace(MASK, " ");
    let runs = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    runs.map(
        |run| if looks_random(run, 20) { run.trim_start_matches(|c: char| c.is_ascii_alphanumeric()) } else { run },
    )
    .collect()
}

/// A pattern that is compiled only once a text holds one of its cues, which keeps a short run short.
struct Pattern {
    /// In lower case. Every match holds one.
    cues: &'static [&'static str],
    source: &'static str,
    finders: OnceLock<Vec<Finder<'static>>>,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    const fn new(cues: &'static [&'static str], source: &'static str) -> Self {
        Self { cues, source, finders: OnceLock::new(), compiled: OnceLock::new() }
    }

    /// `None` where the text, given in lower case, cannot match.
    fn for_text(&self, lower: &str) -> Option<&Regex> {
        let compile = || RegexBuilder::new(self.source).unicode(false).build().expect("a valid pattern");
        let finders = self.finders.get_or_init(|| self.cues.iter().map(Finder::new).collect());
        finders.iter().any(|cue| cue.find(lower.as_bytes()).is_some()).then(|| self.compiled.get_or_init(compile))
    }
}

/// Whether a stretch of at least `least` letters and digits changes between digits, capitals and small letters more
/// often than a name does.
fn looks_random(value: &str, least: usize) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| run.len() >= least).any(|run| {
        let changes = |kind: fn(&u8) -> bool| run.as_bytes().windows(2).filter(|p| kind(&p[0]) != kind(&p[1])).count();
        changes(u8::is_ascii_digit) >= 3 || run.len() >= 16 && 5 * changes(u8::is_ascii_uppercase) >= 2 * run.len()
    })
}

/// Whether the value only stands for a secret, as `$TOKEN`, `<your key>` and `****` do.
fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_within = |open, close| value.starts_with(open) && value.ends_with(close) && !has_digit;
    let is_variable = |name: &str| {
        [u8::is_ascii_uppercase, u8::is_ascii_lowercase]
            .iter()
            .any(|is_case| name.bytes().all(|c| is_case(&c) || c == b'_'))
    };
    lower.chars().all(|c| !c.is_alphanumeric() || c == 'x')
        || value == MASK
        || [('<', '>'), ('[', ']'), ('{', '}'), ('%', '%')].into_iter().any(|(open, close)| is_within(open, close))
        || value.strip_prefix('$').is_some_and(|rest| rest.starts_with(['{', '(']) || is_variable(rest))
        || ["none", "null", "nil", "true", "false", "empty", "undefined", "%s"].contains(&lower.as_str())
        || ["your_", "your-", "your "].iter().any(|start| lower.starts_with(start)) && !looks_random(value, 8)
}
