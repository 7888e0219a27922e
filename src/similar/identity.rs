//! Tells that two threads are one, though they came from different files or days.

use xxhash_rust::xxh3::xxh3_64;

use crate::Thread;

/// Short hashes of the content and of the link. They are only compared between threads that already look alike.
#[derive(Clone, Copy)]
pub(super) struct Identity(pub(super) [u32; 2]);

const NO_LINK: u32 = 0;

impl Identity {
    pub(super) fn of(thread: &Thread) -> Self {
        let link = thread.url.as_deref().map_or(NO_LINK, |url| xxh3_64(short_link(url).as_bytes()) as u32);
        Self([thread.content_hash() as u32, link])
    }

    pub(super) fn is(self, other: Self) -> bool {
        let (Self([content, link]), Self([other_content, other_link])) = (self, other);
        content == other_content || link == other_link && link != NO_LINK
    }
}

/// A Discourse or Stack Exchange link without the title in it. Other links stay as they are.
pub(super) fn short_link(url: &str) -> String {
    let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let short = [("/t/", "t"), ("/questions/", "q"), ("/q/", "q")].into_iter().find_map(|(route, short_route)| {
        let (site, rest) = url.split_once(route)?;
        Some(format!("{site}/{short_route}/{}", rest.split(['/', '?', '#']).take(2).find(is_number)?))
    });
    short.unwrap_or_else(|| url.to_owned())
}
