//! Whether a GPU is involved. Naming one is not enough, since issue templates and lists of versions do that too.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::BUILTIN;
use crate::Thread;
use crate::lexical::features::{Features, ends};
use crate::text::lines::prefix;

const REPLIES: usize = 6;
/// So many bytes are read on each side of a mention.
const AROUND: usize = 30;
const MOST_MENTIONS: usize = 12;

pub(crate) fn is_involved(thread: &Thread) -> bool {
    BUILTIN.gpu.scores(&features(thread))[0] > 0.0
}

#[derive(Clone, Copy)]
enum Place {
    Title,
    Prose,
    Code,
    /// A line such as `CUDA version: 12.1`.
    Form,
    Reply,
}

pub(crate) fn features(thread: &Thread) -> Features {
    let title = prefix(&thread.title, 400);
    let question = ends(thread.posts.first().map_or("", |post| &post.text), 4000, 2000);
    let replies = thread.posts.iter().skip(1).take(REPLIES).map(|post| prefix(&post.text, 1000));
    let mut is_in_code = false;
    let lines = question.into_iter().flat_map(str::lines).map(|line| {
        is_in_code ^= line.trim_start().starts_with("```");
        let is_form =
            || prefix(line, 50).split('.').next().is_some_and(|key| key.contains(':')) && !line.contains("rror");
        (
            if is_in_code {
                Place::Code
            } else if is_form() {
                Place::Form
            } else {
                Place::Prose
            },
            line,
        )
    });
    let (mut counts, mut contexts) = ([0; 5], Vec::new());
    for (place, text) in lines.chain([(Place::Title, title)]).chain(replies.clone().map(|text| (Place::Reply, text))) {
        let count = &mut counts[place as usize];
        for context in mentions(text).take(MOST_MENTIONS - *count) {
            *count += 1;
            contexts.extend((!matches!(place, Place::Reply)).then_some(context));
        }
    }
    let levels = |(place, &count): (usize, &usize)| {
        let reached = [1, 2, 4, 8].into_iter().filter(move |&least| least <= count).chain((count == 0).then_some(0));
        reached.map(move |least| format!("place{place}has{least} "))
    };
    let counts: String = counts.iter().enumerate().flat_map(levels).collect();
    Features::default()
        .with("counts", 0.8, true, [counts.as_str()])
        .with("title", 0.6, false, [title])
        .with("question", 0.8, false, question)
        .with("replies", 0.5, false, replies)
        .with("mentions", 0.7, true, contexts)
}

/// The text around each word for a GPU or its software.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?ix-u) gpu | cuda | nvidia | rocm | \bhip | vram | nccl | cudnn | cublas | tensorrt | radeon | geforce
              | [gr]tx | \b[avhp]100 | gfx[0-9] | directml | vulkan | opencl | \bmps\b | \bmetal | nvcc | graphics | triton",
        )
        .unwrap()
    });
    WORDS.find_iter(text.as_bytes()).map(|word| {
        &text[text.floor_char_boundary(word.start().saturating_sub(AROUND))
            ..text.floor_char_boundary(word.end() + AROUND)]
    })
}
