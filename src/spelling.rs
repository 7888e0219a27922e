//! Labels as people type them: one name for each class, none for a placeholder, and never one for several classes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::option_names::TASK;
use crate::text::lines::has_word;
use crate::{Error, Result, Thread};

/// What people type for "no label", by [`key`]. `none`, `unknown` and `other` are left out: they are often classes.
const PLACEHOLDERS: &str = "n/a n.a <na> null (null) \\n tbd todo (none) (blank) (empty) unlabelled unlabeled nolabel \
    #n/a #ref! #value! #name? #div/0!";
/// How many names the summary shows of each kind.
const MAX_SHOWN: usize = 8;

/// Brings the labels of all of a command's inputs to one spelling each.
pub(crate) struct Spellings {
    causes: Names,
    statuses: Names,
}

impl Spellings {
    /// The known labels are the model's. Their spelling wins, and none of them is taken for a placeholder.
    pub fn new(known_causes: &[String], known_statuses: &[String]) -> Self {
        Self { causes: Names::new(known_causes), statuses: Names::new(known_statuses) }
    }

    /// As [`Self::unify`], for threads that are all at hand: of a new class's spellings, the commonest wins.
    pub fn unify_all<'a>(&mut self, threads: impl IntoIterator<Item = &'a mut Thread>) -> Result<()> {
        let threads = Vec::from_iter(threads);
        self.causes.survey(threads.iter().filter_map(|thread| thread.cause()));
        self.statuses.survey(threads.iter().filter_map(|thread| thread.status()));
        threads.into_iter().try_for_each(|thread| self.unify(thread))
    }

    /// Respells a thread's labels, and removes placeholders. Fails where it has several causes. Such a thread looks
    /// unlabelled, so this comes before unlabelled threads are dropped.
    pub fn unify(&mut self, thread: &mut Thread) -> Result<()> {
        if let Some(several) = Several::of(thread).filter(|_| thread.cause().is_none()) {
            let whole = self.causes.by_key.get(&key(&several.labels.join(","))).ok_or_else(|| several.refusal())?;
            thread.labels.get_or_insert_default().cause = Some(whole.clone());
        }
        let Some(labels) = &mut thread.labels else { return Ok(()) };
        if let Some(labels) = labels.cause.as_deref().and_then(|cause| self.causes.several_in(cause)) {
            return Err(Several { labels, place: format!("thread {}", thread.id) }.refusal());
        }
        labels.cause = labels.cause.take().and_then(|typed| self.causes.name(typed));
        labels.status = labels.status.take().and_then(|typed| self.statuses.name(typed));
        Ok(())
    }

    /// For a task whose threads each have a list of labels. `typed` are all of those.
    pub fn for_lists<'a>(known: &[String], typed: impl Iterator<Item = &'a String>) -> Self {
        let mut spellings = Self::new(known, &[]);
        spellings.causes.survey(typed.map(String::as_str));
        spellings
    }

    /// Each label once, without placeholders. Where the list `is_from_cell`, one entry may still join several.
    pub fn unify_list(&mut self, typed: Vec<String>, is_from_cell: bool) -> Vec<String> {
        let parts = |typed: String| self.causes.several_in(&typed).filter(|_| is_from_cell).unwrap_or(vec![typed]);
        let (typed, mut seen) = (Vec::from_iter(typed.into_iter().flat_map(parts)), BTreeSet::new());
        typed.into_iter().filter_map(|typed| self.causes.name(typed)).filter(|name| seen.insert(name.clone())).collect()
    }

    /// One line on what was changed, if anything was.
    pub fn summary(&self) -> Option<String> {
        let tasks = [&self.causes, &self.statuses];
        let merged = tasks.iter().flat_map(|names| &names.merged).map(|(name, spellings)| {
            format!("{} into {}", listed(spellings.iter().map(|typed| quoted(typed)), ", "), quoted(name))
        });
        let dropped = tasks.iter().flat_map(|names| &names.dropped);
        let dropped = dropped.map(|(typed, count)| format!("{} ({count})", quoted(typed)));
        let sentence = |opening, list: String| (!list.is_empty()).then(|| format!("{opening} {list}."));
        let sentences =
            [sentence("Merged labels:", listed(merged, "; ")), sentence("Read as no label:", listed(dropped, ", "))];
        sentences.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
    }
}

/// The names of one task's classes.
#[derive(Default)]
struct Names {
    /// A model may have two labels that differ only in spelling, and each of those stays itself.
    known: BTreeSet<String>,
    by_key: HashMap<String, String>,
    merged: BTreeMap<String, BTreeSet<String>>,
    dropped: BTreeMap<String, usize>,
}

impl Names {
    fn new(known: &[String]) -> Self {
        let by_key = known.iter().rev().map(|name| (key(name), name.clone())).collect();
        Self { known: known.iter().cloned().collect(), by_key, ..Self::default() }
    }

    fn survey<'a>(&mut self, labels: impl Iterator<Item = &'a str>) {
        let mut counts = BTreeMap::<&str, usize>::new();
        labels.for_each(|typed| *counts.entry(typed).or_default() += 1);
        let has_signs = counts.contains_key("+");
        let mut counts = Vec::from_iter(counts);
        // Of equally common spellings, the one in lower case.
        counts.sort_by_key(|&(typed, count)| std::cmp::Reverse((count, typed)));
        for (typed, _) in counts {
            if !is_placeholder(typed) && split(typed).len() < 2 || has_signs && typed == "-" {
                self.by_key.entry(key(typed)).or_insert_with(|| plain(typed).to_owned());
            }
        }
    }

    fn name(&mut self, typed: String) -> Option<String> {
        if self.known.contains(&typed) {
            return Some(typed);
        }
        let key = key(&typed);
        if !self.by_key.contains_key(&key) && is_placeholder(&typed) {
            *self.dropped.entry(typed).or_default() += 1;
            return None;
        }
        let name = self.by_key.entry(key).or_insert_with(|| plain(&typed).to_owned()).clone();
        if name != typed {
            self.merged.entry(name.clone()).or_default().insert(typed);
        }
        Some(name)
    }

    /// `I/O` is one label, but `crash/login` is two where each is a class of its own.
    fn several_in(&self, typed: &str) -> Option<Vec<String>> {
        let whole = key(typed);
        if self.by_key.get(&whole).is_some_and(|name| self.known.contains(name)) {
            return None;
        }
        let joined = typed.split(['/', '+', '&', '#']).flat_map(|part| part.split(" and "));
        let joined: Vec<String> = joined.map(|part| part.trim().to_owned()).collect();
        let are_classes = joined.len() > 1 && joined.iter().all(|part| self.by_key.contains_key(&key(part)));
        Some(if are_classes { joined } else { split(typed) }).filter(|parts| parts.len() > 1)
    }
}

/// The labels of a cell that holds more than one. Readers keep them in the record, in place of a cause.
#[derive(Serialize, Deserialize)]
pub(crate) struct Several {
    pub labels: Vec<String>,
    pub place: String,
}

impl Several {
    pub const FIELD: &str = "several_labels";

    pub fn keep_in(self, thread: &mut Thread) {
        thread.extra.entry(Self::FIELD).or_insert_with(|| serde_json::json!(self));
    }

    /// Says where the thread's several labels were found, unless that is known.
    pub fn locate(thread: &mut Thread, place: impl FnOnce() -> String) {
        let own = thread.extra.get_mut(Self::FIELD).and_then(|several| several.get_mut("place"));
        if let Some(own) = own.filter(|own| *own == "") {
            *own = place().into();
        }
    }

    pub fn of(thread: &Thread) -> Option<Self> {
        Self::deserialize(thread.extra.get(Self::FIELD)?).ok()
    }

    fn refusal(&self) -> Error {
        let labels = listed(self.labels.iter().map(|label| quoted(label)), ", ");
        let problem = format!(
            "has several labels ({labels}), and a thread can have only one cause; train with {TASK} and a name to \
             learn them beside the cause, keep one a row, or, if this is one class's name, join its words with _"
        );
        Error::input(&self.place, problem)
    }
}

/// The labels in a cell. `Billing, plans and refunds` and `Errors (CUDA, ROCm)` are one each.
pub(crate) fn split(cell: &str) -> Vec<String> {
    let mut depth = 0;
    let separates = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth <= 0 && matches!(c, ',' | ';' | '|' | '\n' | '，' | '、')
    };
    let parts: Vec<&str> = cell.split(separates).map(str::trim).filter(|part| !part.is_empty()).collect();
    let ends_phrase = |last: &&str| last.split(' ').any(|word| matches!(word, "and" | "or" | "&" | "etc" | "etc."));
    if parts.len() > 1 && !cell.contains([';', '|', '\n']) && parts.last().is_some_and(ends_phrase) {
        return vec![cell.to_owned()];
    }
    parts.into_iter().map(str::to_owned).collect()
}

/// What all spellings of a label share. Signs count, so `C`, `C++`, `C#` and `-1`, `1` stay apart.
pub(crate) fn key(label: &str) -> String {
    let mut label = tokenizers::NormalizedString::from(&*narrow(label));
    // An accent may be typed as part of its letter or apart from it.
    let label = plain(label.nfc().get());
    let is_gap = |c: char| c.is_whitespace() || matches!(c, '_' | '-');
    let start = label.find(|c| !is_gap(c)).unwrap_or(label.len());
    let end = label.trim_end_matches(is_gap).len().max(start);
    let mut key = label[..start].to_owned();
    for word in label[start..end].split(is_gap) {
        // `1-2` is not `12`.
        if key.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
            key.push(' ');
        }
        key.extend(word.chars().flat_map(char::to_lowercase));
    }
    key + &label[end..]
}

/// With ASCII for the full-width letters and digits that East Asian keyboards type.
pub(crate) fn narrow(text: &str) -> String {
    text.chars()
        .map(|c| if ('！'..='～').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c })
        .collect()
}

/// Without what is invisible around it, a closing full stop, or the `.0` of a whole number.
fn plain(label: &str) -> &str {
    let label = label.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{feff}'));
    match label.rsplit_once('.') {
        Some((whole, zeros)) if zeros.bytes().all(|digit| digit == b'0') && whole.parse::<i64>().is_ok() => whole,
        Some((word, "")) if word.ends_with(char::is_alphabetic) => word,
        _ => label,
    }
}

pub(crate) fn is_placeholder(typed: &str) -> bool {
    let key = key(typed);
    // Python writes a gap as `None`, in just that spelling.
    typed == "None" || key.chars().all(|c| "-–—?_.…/".contains(c)) || has_word(PLACEHOLDERS, &key)
}

fn quoted(label: &str) -> String {
    format!("{:?}", crate::secrets::quoted(label, 60))
}

fn listed(items: impl Iterator<Item = String>, separator: &str) -> String {
    let items = Vec::from_iter(items);
    let shown = items[..items.len().min(MAX_SHOWN)].join(separator);
    if items.len() > MAX_SHOWN { format!("{shown} and {} more", items.len() - MAX_SHOWN) } else { shown }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Labels;

    /// The causes after unifying, with `·` for none, and the summary.
    fn unified(known: &[&str], typed: &[&str]) -> Result<(String, Option<String>)> {
        let thread = |cause: &&str| Thread {
            id: "7".into(),
            labels: Some(Labels { cause: Some(cause.to_string()), ..Labels::default() }),
            ..Thread::default()
        };
        let mut threads = Vec::from_iter(typed.iter().map(thread));
        let mut spellings = Spellings::new(&Vec::from_iter(known.iter().map(|name| name.to_string())), &[]);
        spellings.unify_all(&mut threads)?;
        let causes = Vec::from_iter(threads.iter().map(|thread| thread.cause().unwrap_or("·")));
        Ok((causes.join(" "), spellings.summary()))
    }

    #[test]
    fn the_models_spelling_wins_and_then_the_commonest() {
        let typed = ["Shape Mismatch", "CRASH", "Crash", "Crash", "1.0", "1", "-", "None", "-"];
        let (causes, summary) = unified(&["shape_mismatch"], &typed).unwrap();
        assert_eq!(causes, "shape_mismatch Crash Crash Crash 1 1 · · ·");
        let merged = r#"Merged labels: "1.0" into "1"; "CRASH" into "Crash"; "Shape Mismatch" into "shape_mismatch"."#;
        assert_eq!(summary.unwrap(), format!(r#"{merged} Read as no label: "-" (2), "None" (1)."#));
    }

    #[test]
    fn classes_that_look_alike_or_like_placeholders_stay() {
        for (known, typed) in [
            (&[][..], &["C", "C++", "C#", "A", "A-", "A+", "I/O", "unknown", "none"][..]),
            (&[], &["-1", "0", "1", "1.1", "1.10", "1-2", "12", "+", "-"]),
            (&[], &["Billing, plans and refunds", "Errors (CUDA, ROCm)"]),
            (&["Crash", "crash", "None", "a, b"], &["Crash", "crash", "None", "a, b"]),
        ] {
            assert_eq!(unified(known, typed).unwrap(), (typed.join(" "), None));
        }
        assert_eq!(unified(&[], &["None", "None", "none"]).unwrap().0, "none none none");
    }

    #[test]
    fn several_labels_are_refused() {
        for cell in ["crash, login", "crash|login", "crash;login", "crash/login", "crash and login"] {
            let message = unified(&[], &["crash", "login", cell]).unwrap_err().to_string();
            assert!(message.starts_with(r#"thread 7: has several labels ("crash", "login")"#), "{message}");
        }
    }
}
