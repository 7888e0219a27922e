//! What the network sees of a thread: each post's tokens, who wrote it, and where it stands.

use super::prepare::{Prepared, PreparedPost, Speaker};
use super::tokenizer::Tokenizer;

/// Question, asker's reply, another's reply, reply by someone unknown.
pub(crate) const ROLES: usize = 4;
/// How many values each trait of a post has: role, place from the start and from the end, speaker, size, code, and
/// the role of the next post.
const TRAIT_VALUES: [usize; TRAITS] = [ROLES, 8, 8, 8, 8, 2, ROLES];
pub(crate) const TRAITS: usize = 7;
pub(crate) const TRAIT_ROWS: usize = 42;

#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) posts: Vec<PostInput>,
}

#[derive(Clone)]
pub(crate) struct PostInput {
    pub(crate) tokens: Vec<u32>,
    pub(crate) role: u32,
    /// Rows of one table.
    pub(crate) traits: [u32; TRAITS],
    /// Picks the dropout masks in training.
    pub(crate) noise: u32,
}

impl Input {
    pub(crate) fn new(thread: &Prepared, tokenizer: &Tokenizer) -> Self {
        let last = thread.posts.last().map_or(0, |post| post.index);
        let posts = thread.posts.iter().enumerate().map(|(place, post)| {
            let mut tokens = vec![tokenizer.start];
            if place == 0 && !thread.title.is_empty() {
                tokens.extend(thread.title.iter().chain([&tokenizer.separator]));
            }
            tokens.extend(post.tokens.iter().chain([&tokenizer.separator]));
            let spoke_before = thread.posts[..place].iter().any(|earlier| earlier.speaker == post.speaker);
            let speaker = match post.speaker {
                Speaker::Other(number) => 2 + 2 * number.min(2) + usize::from(spoke_before),
                speaker => usize::from(speaker == Speaker::Unknown),
            };
            let size = (post.bytes / 24 + 1).ilog2() as usize;
            let next = thread.posts.get(place + 1).map_or(0, role);
            let values = [role(post), post.index, last - post.index, speaker, size, post.has_code.into(), next];
            let mut first_row = 0;
            let traits = std::array::from_fn(|index| {
                let row = first_row + values[index].min(TRAIT_VALUES[index] - 1);
                first_row += TRAIT_VALUES[index];
                row as u32
            });
            debug_assert_eq!(first_row, TRAIT_ROWS);
            PostInput { tokens, role: role(post) as u32, traits, noise: 0 }
        });
        Self { posts: posts.collect() }
    }

    pub(crate) fn tokens(&self) -> usize {
        self.posts.iter().map(|post| post.tokens.len()).sum()
    }
}

fn role(post: &PreparedPost) -> usize {
    match post.speaker {
        _ if post.index == 0 => 0,
        Speaker::Asker => 1,
        Speaker::Other(_) => 2,
        Speaker::Unknown => 3,
    }
}
