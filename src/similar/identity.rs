//! Tells that two threads are one, though they came from different files or days.

use xxhash_rust::xxh3::xxh3_64;

use crate::Thread;

/// Short hashes of the content and of the link. They are only compared between threads that already look alike.
#[derive(Clone, Copy)]
pub(super) struct Identity(pub(super) [u32; 2]);

const NO_LINK: u32 = 0;

impl Identity {
    pub(super) fn of(thread: &Thread) -> Self {
        Self::new(thread, thread.content_hash())
    }

    pub(super) fn new(thread: &Thread, content: u64) -> Self {
        let link = thread.url.as_deref().map_or(NO_LINK, |url| xxh3_64(short_link(url).as_bytes()) as u32);
        Self([content as u32, link])
    }

    pub(super) fn is(self, other: Self) -> bool {
        let (Self([content, link]), Self([other_content, other_link])) = (self, other);
        content == other_content || link == other_link && link != NO_LINK
    }
}

/// Whether two records are of one thread. Unlike [`Identity`], it takes the same text under another id or link for a
/// second thread.
pub(crate) fn is_same_thread(a: Name, b: Name) -> bool {
    if let Some(links) = a.url.zip(b.url) {
        let [own, other] = <[_; 2]>::from(links).map(|url| short_link(url.trim_end_matches('/')));
        // A link that ends in no number may be to a page that many tickets point to.
        if own != other || own.ends_with(|c: char| c.is_ascii_digit()) {
            return own == other;
        }
    }
    match (file_and_row(a.id), file_and_row(b.id)) {
        (Some((own, Some(_))), Some((other, Some(_)))) if own != other => a.content == b.content,
        (Some(own), Some(other)) => own == other && a.content == b.content,
        _ => a.id == b.id && a.site.zip(b.site).is_none_or(|(own, other)| own == other),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    pub(crate) id: &'a str,
    pub(crate) site: Option<&'a str>,
    pub(crate) url: Option<&'a str>,
    pub(crate) content: u64,
}

impl<'a> Name<'a> {
    pub(super) fn new(thread: &'a Thread, content: u64) -> Self {
        let (site, url) = (thread.site.as_deref(), thread.url.as_deref());
        Self { id: &thread.id, site, url, content }
    }
}

/// A thread without an id is named after its input, as in `error.log`, `tickets.csv#3` or `stdin#3`. Such a name says
/// only where it was read.
fn file_and_row(id: &str) -> Option<(&str, Option<&str>)> {
    let (input, row) = id.rsplit_once('#').map_or((id, None), |(input, row)| (input, Some(row)));
    let file = input.rsplit(['/', '\\']).next()?;
    let is_extension = |end: &str| end.starts_with(char::is_alphabetic) && end.chars().all(char::is_alphanumeric);
    let has_extension = file.rsplit_once('.').is_some_and(|(_, end)| is_extension(end));
    (id.is_empty() || has_extension || ["stdin", "request", "pasted"].contains(&file) && row.is_some())
        .then_some((file, row))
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
