//! Fetches threads from Discourse forums, GitHub and Stack Exchange.
//!
//! A URL becomes a `target`; one file per service knows its routes; `client` makes each request; `fetcher` walks
//! the lists and skips what is there already; `archive` is the file that the threads go to.

mod archive;
mod client;
mod discourse;
mod discussions;
mod fetcher;
mod found;
mod github;
mod labelled;
mod pace;
mod reply;
mod settings;
mod stack_exchange;
mod target;

use std::io;
use std::path::Path;
use std::time::Duration;

pub(crate) use self::archive::{Archive, Held};
pub(crate) use self::client::{Notice, Patience};
pub(crate) use self::fetcher::Fetcher;
pub(crate) use self::found::Depth;
use crate::read::Event;

pub(crate) const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
pub(crate) const DEFAULT_RETRIES: u32 = 5;

/// Whether a command's PATH argument is a URL.
pub(crate) fn is_url(path: &Path) -> bool {
    let scheme = path.to_str().and_then(|path| path.split_once("://")).map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https"))
}

/// The threads at `urls`, in order, fetched while the caller works on those before.
pub(crate) fn in_background(urls: Vec<String>) -> impl Iterator<Item = Event> + Send {
    // Somebody is waiting for an answer, so a limit that lasts long is an error here.
    let max_wait = Duration::from_secs(120);
    let patience =
        Patience { timeout: Duration::from_secs(DEFAULT_TIMEOUT_SECONDS), retries: DEFAULT_RETRIES, max_wait };
    let (sender, receiver) = std::sync::mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let notices = sender.clone();
        let tell = move |(Notice::Waiting(note) | Notice::Warning(note))| drop(notices.send(Event::Note(note)));
        let mut deliver = |event| sender.send(event).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe));
        let mut fetcher = match Fetcher::new(patience, tell, &mut deliver) {
            Ok(fetcher) => fetcher,
            Err(error) => return deliver(Event::Failed(error)),
        };
        fetcher.urls(&urls, Depth::Comments, usize::MAX)
    });
    receiver.into_iter()
}
