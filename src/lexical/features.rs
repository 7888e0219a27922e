//! The n-grams that each task looks at. They are part of the text preparation's version.

use std::ops::Range;

use super::standing::standings;
use super::words::{hash, own_words, stems, text, words};
use crate::Thread;
use crate::text::lines::prefix;
use crate::text::prepare::{Speaker, speakers};

/// So many replies are read from each end of a thread.
const REPLIES: usize = 20;

#[derive(Default)]
pub(crate) struct Features {
    pub(crate) fields: Vec<Field>,
}

pub(crate) struct Field {
    pub(crate) weight: f32,
    /// Hashes, ascending, each with how often it occurs.
    pub(crate) counts: Vec<(u32, u32)>,
}

impl Features {
    /// The words and word pairs of `texts`, told apart from those of other fields by `name`.
    pub(crate) fn with<'a>(
        mut self,
        name: &str,
        weight: f32,
        pairs: bool,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let (salt, mut keys) = (hash(0, name), Vec::new());
        for text in texts {
            let mut previous = None;
            for word in words(text) {
                let key = hash(salt, word);
                keys.push(finish(key));
                if pairs && let Some(previous) = previous.replace(key) {
                    keys.push(finish(key ^ u64::rotate_left(previous, 21)));
                }
            }
        }
        keys.sort_unstable();
        let counts = keys.chunk_by(u32::eq).map(|run| (run[0], run.len() as u32)).collect();
        self.fields.push(Field { weight, counts });
        self
    }
}

fn finish(key: u64) -> u32 {
    ((key ^ (key >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// The first `head` and the last `tail` bytes.
pub(crate) fn ends(text: &str, head: usize, tail: usize) -> [&str; 2] {
    let (start, rest) = text.split_at(prefix(text, head).len());
    [start, &rest[rest.ceil_char_boundary(rest.len().saturating_sub(tail))..]]
}

/// A post's first few words say what kind of post it is. The mark makes a pair with the very first.
pub(crate) fn opening(own_words: &str) -> String {
    format!("_start {}", prefix(own_words.trim_start(), 80))
}

fn replies(thread: &Thread) -> impl Iterator<Item = usize> + Clone {
    (1..thread.posts.len()).filter(|index| *index <= REPLIES || thread.posts.len() - index <= REPLIES)
}

pub(crate) fn role(speaker: Option<&Speaker>) -> &'static str {
    match speaker {
        Some(Speaker::Asker) => "asker",
        Some(Speaker::Other(_)) => "other",
        Some(Speaker::Unknown) => "unknown",
        None => "nobody",
    }
}

pub(crate) fn for_cause(thread: &Thread) -> Features {
    let (title, question) = (prefix(&thread.title, 400), ends(text(thread, 0), 3000, 2000));
    let answers = replies(thread).map(|index| prefix(text(thread, index), 1500));
    Features::default()
        .with("constant", 0.5, false, ["one"])
        .with("title", 0.6, true, [title])
        .with("question", 0.5, false, question)
        .with("replies", 0.6, false, answers.clone())
        .with("all", 1.2, true, [title].into_iter().chain(question).chain(answers))
}

/// For a task of the user's own. A question without a title has its first words in that place.
pub(crate) fn for_task(thread: &Thread) -> Features {
    let (title, question) = (prefix(thread.title.trim(), 400), ends(text(thread, 0), 3000, 2000));
    let all = [title, question[0], question[1]];
    let opening = if title.is_empty() { prefix(question[0].trim_start(), 90) } else { title };
    Features::default().with("all", 0.6, true, all).with("stems", 0.5, false, all.into_iter().flat_map(stems)).with(
        "opening",
        0.4,
        false,
        stems(opening),
    )
}

pub(crate) fn for_status(thread: &Thread) -> Features {
    let (speakers, count) = (speakers(thread), thread.posts.len());
    let short = |index| ends(text(thread, index), 300, 150);
    let by_asker = replies(thread).filter(|&index| speakers[index] == Speaker::Asker);
    let last_roles = [1, 2].map(|back| role(count.checked_sub(back).filter(|&index| index > 0).map(|i| &speakers[i])));
    let shape = format!("{} {} posts{}", last_roles[0], last_roles[1], count.min(8));
    let features = Features::default()
        .with("shape", 0.6, true, [shape.as_str()])
        .with("question", 0.3, false, [prefix(&thread.title, 400)].into_iter().chain(short(0)))
        .with("replies", 0.9, true, replies(thread).flat_map(short))
        .with("last", 0.7, true, replies(thread).last().into_iter().flat_map(short))
        .with("asker", 0.5, true, by_asker.clone().flat_map(short))
        .with("asker last", 0.5, true, by_asker.last().into_iter().flat_map(short));
    let own: Vec<String> = replies(thread).map(|index| own_words(thread, index)).collect();
    let openings: Vec<String> = own.iter().map(|post| opening(post)).collect();
    let last_few = own.iter().rev().take(3).map(|post| prefix(post, 250));
    features.with("openings", 0.6, true, openings.iter().map(String::as_str)).with("last few", 0.8, true, last_few)
}

/// One set for each of the posts at `indices`, which start with the question, as a candidate for the fix.
pub(crate) fn for_fix(thread: &Thread, indices: &[usize]) -> Vec<Features> {
    let speakers = speakers(thread);
    let alone = indices.iter().map(|&index| for_candidate(thread, index, &speakers));
    if indices.len() < 2 {
        return alone.collect();
    }
    let own: Vec<String> = indices.iter().map(|&index| own_words(thread, index)).collect();
    let starts = |places: Range<usize>| own[places].iter().map(|post| prefix(post, 150));
    let among_others = |(place, (features, standing)): (usize, (Features, Vec<String>))| {
        if place == 0 {
            return features;
        }
        // A standing means something else in a longer thread, and when the asker has it.
        let setting = format!("_{}{}", indices.len().min(4), role(speakers.get(indices[place])));
        let standing: Vec<String> = standing.into_iter().flat_map(|word| [word.clone() + &setting, word]).collect();
        features
            .with("standing", 0.8, false, standing.iter().map(String::as_str))
            .with("opening", 0.5, true, [opening(&own[place]).as_str()])
            .with("earlier", 0.5, true, starts(1..place))
            .with("later", 0.5, true, starts(place + 1..own.len()))
    };
    alone.zip(standings(thread, indices, &own, &speakers)).enumerate().map(among_others).collect()
}

fn for_candidate(thread: &Thread, index: usize, speakers: &[Speaker]) -> Features {
    let (own, next) = (role(speakers.get(index)), role(speakers.get(index + 1)));
    let (size, from_end) = ((text(thread, index).len() / 40 + 1).ilog2().min(6), thread.posts.len().max(1) - index);
    let shape = format!("size{size} by{own} then{next} last{} first{}", from_end.min(5), index.min(5));
    let reply = if index == 0 { ["", ""] } else { ends(text(thread, index), 600, 200) };
    let features = Features::default().with("shape", 0.8, true, [shape.as_str()]).with("post", 1.0, true, reply);
    features.with(next, 0.7, true, [prefix(text(thread, index + 1), 200)])
}
