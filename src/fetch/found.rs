//! What the services hand back: pages of a list, and whole threads.

use std::collections::HashSet;

use serde_json::Value;
use url::Url;

use super::client::Failure;
use super::target::{Address, Site};
use crate::Thread;

/// A list whose pages bring nothing new this many times in a row is going round in a circle.
const MAX_STALE_PAGES: u32 = 3;

/// The warning of a thread that was fetched to [`Depth::Question`].
pub(super) const REPLIES_LEFT_OUT: &str = "only the question was fetched, without any replies";

/// How much of a thread is fetched.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Depth {
    Question,
    /// Everything but Stack Exchange's comments.
    Answers,
    Comments,
}

pub(super) struct Wanted {
    pub address: Address,
    /// The opening post, where a list came with it. Otherwise null.
    pub opening: Value,
}

impl From<Address> for Wanted {
    fn from(address: Address) -> Self {
        Self { address, opening: Value::Null }
    }
}

impl Wanted {
    pub fn listed(site: &Site, id: &Value, opening: Value) -> Option<Self> {
        Some(Self { address: Address { site: site.clone(), id: id.as_u64()?.to_string() }, opening })
    }
}

#[derive(Default)]
pub(super) struct Page {
    pub threads: Vec<Wanted>,
    /// The ids of everything on the page, threads or not.
    pub ids: Vec<u64>,
    pub next: Option<Url>,
    /// Set where the site has more than it lets anyone page through.
    pub cut_short: Option<&'static str>,
    /// Set where the site says that it left threads out of this page.
    pub fault: Option<&'static str>,
}

pub(super) struct Fetched {
    pub thread: Thread,
    /// Every post that the site shows, in order: its number in `thread`, or `None` for a bot's post or a notice.
    pub places: Vec<Option<u32>>,
}

impl Fetched {
    pub fn new(mut thread: Thread, places: Vec<Option<u32>>) -> Self {
        // The readers' advice is to fetch the thread.
        if thread.complete == Some(false) {
            thread.warnings = vec!["posts are missing: the site counts more than it shows".to_owned()];
        }
        Self { thread, places }
    }

    pub fn drop_replies(&mut self) {
        let thread = &mut self.thread;
        if thread.posts.len() > 1 || thread.complete == Some(false) {
            thread.posts.truncate(1);
            (thread.complete, thread.accepted_post) = (Some(false), None);
        }
        // Also where none is known of: Stack Exchange does not count its comments.
        thread.warnings = vec![REPLIES_LEFT_OUT.to_owned()];
    }
}

/// Ends paging that no longer gets anywhere.
#[derive(Default)]
pub(super) struct Headway {
    ids: HashSet<u64>,
    stale_pages: u32,
}

impl Headway {
    pub fn continues_after(&mut self, page: impl IntoIterator<Item = u64>) -> bool {
        let known = self.ids.len();
        self.ids.extend(page);
        self.stale_pages = if self.ids.len() > known { 0 } else { self.stale_pages + 1 };
        self.stale_pages < MAX_STALE_PAGES
    }
}

pub(super) fn ids(items: &[Value], field: &str) -> Vec<u64> {
    items.iter().filter_map(|item| item[field].as_u64()).collect()
}

/// Pages overlap where something is posted between two requests.
pub(super) fn drop_repeats(items: &mut Vec<Value>, id_field: &str) {
    let mut seen = HashSet::new();
    items.retain(|item| item[id_field].as_u64().is_none_or(|id| seen.insert(id)));
}

/// Takes the array that a reply must have.
pub(super) fn take_items(json: &mut Value, pointer: &str, expected: &str) -> Result<Vec<Value>, Failure> {
    match json.pointer_mut(pointer).map(Value::take) {
        Some(Value::Array(items)) => Ok(items),
        _ => Err(unexpected(expected)),
    }
}

pub(super) fn unexpected(expected: &str) -> Failure {
    Failure::Failed(format!("the reply is not {expected}; check the address"))
}
