//! Reads threads in whatever form users have them. The format is told from the content.
//!
//! Bytes flow `walk` → `decode` → `detect` → one file per format → `sink`. Readers run on a thread of their own and
//! push what they find through a short queue, so memory stays bounded and reading overlaps the caller's work.

mod allowance;
mod archive;
mod by_columns;
mod columns;
mod csv_habits;
mod csv_rows;
mod csv_split;
mod dates;
mod decode;
mod delimited;
mod detect;
pub(crate) mod discourse;
mod discourse_page;
mod discourse_raw;
mod fasttext;
mod fields;
mod flow;
mod gather;
mod gh_view;
pub(crate) mod github;
mod headerless;
mod html;
mod join;
mod joiner;
mod json;
mod json_numbered;
mod json_scan;
mod json_split;
mod label_cell;
mod layouts;
mod links;
mod log;
mod loose_rows;
mod mail;
mod mail_text;
mod mail_threads;
mod markdown;
mod markdown_table;
mod merge;
mod notebook;
mod order;
mod parquet;
mod partition;
mod pasted;
mod path;
mod record;
mod replies;
mod reply_columns;
mod rich_text;
mod roles;
mod row;
mod rows;
mod screen;
mod shape;
mod shapes;
mod sheet;
mod sink;
mod source;
mod stack_dump;
pub(crate) mod stack_exchange;
mod stack_page;
mod table;
mod ticket_state;
mod tidy;
mod unread;
mod walk;
mod workbook;

use std::path::PathBuf;

pub(crate) use self::dates::from_text as date;
pub(crate) use self::decode::compression;
use self::gather::Scratch;
pub(crate) use self::label_cell::labels as names_in;
pub(crate) use self::log::printed;
pub use self::parquet::hush_parquet_panics;
use self::sink::Sink;
pub(crate) use self::ticket_state::is_ticket_state;
pub(crate) use self::walk::visible_entries;
use crate::{Error, Thread};

/// The most bytes in a JSON record, a row, a joined thread, or a text or HTML file.
const MAX_RECORD_BYTES: usize = 64 << 20;
/// The deepest nesting of a JSON record.
const MAX_DEPTH: usize = 100;
/// The most values in a JSON record: each costs far more in memory than in the file.
const MAX_VALUES: usize = 2_000_000;
/// How many events may wait for the caller.
const QUEUE_LENGTH: usize = 16;

/// How to read tables and JSON. Columns that are not named here are recognised by their usual names. A name may be a
/// dotted path into nested fields, such as `fields.summary`.
///
/// ```
/// let mut options = threadcause::ReadOptions::default();
/// options.text_column = Some("Complaint".into());
/// options.thread_column = Some("Case".into());
///
/// let table = "Case,Complaint\n7,The loss is NaN\n7,Lower the learning rate\n";
/// let threads = options.read_bytes("cases.csv", table).collect::<Result<Vec<_>, _>>()?;
/// assert_eq!((threads.len(), threads[0].id.as_str(), threads[0].posts.len()), (1, "7", 2));
/// # Ok::<(), threadcause::Error>(())
/// ```
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    pub text_column: Option<String>,
    pub title_column: Option<String>,
    /// Groups rows into threads, where each row is a post.
    pub thread_column: Option<String>,
    pub author_column: Option<String>,
    /// Holds the known cause or class.
    pub label_column: Option<String>,
    /// Holds replies, beside the columns with usual names. Several are separated by commas, and `none` reads no replies.
    pub replies_column: Option<String>,
    /// What the rows are, where no column groups them. `None` takes them for posts only where their text makes it plain.
    pub rows: Option<Rows>,
}

/// What the rows of a table are.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Rows {
    /// Each is a thread of its own
    Threads,
    /// Each is a post, and a thread's posts follow each other
    Posts,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every event is a thread")]
pub(crate) enum Event {
    /// Has an id, at least one post, and a number on each post.
    Thread(Thread),
    /// Something that the user should know; the input still counts as read.
    Note(String),
    /// An input, or a part of one, could not be read. Reading goes on.
    Failed(Error),
    /// Follows the failures of an input that gave no thread at all.
    Unopened,
}

/// Reads files, folders and `-` in order.
pub(crate) fn paths(paths: &[PathBuf], options: &Options) -> impl Iterator<Item = Event> + Send + use<> {
    let paths = paths.to_vec();
    in_background(options, Scratch::Disk, move |sink| {
        if paths.len() > 1 || paths.iter().any(|path| path.is_dir()) {
            sink.expect_more();
        }
        paths.iter().try_for_each(|path| walk::read(path, sink))
    })
}

/// Reads one input that is already in memory. Never touches the file system.
pub(crate) fn bytes(name: &str, bytes: Vec<u8>, options: &Options) -> impl Iterator<Item = Event> + Send + use<> {
    let name = name.to_owned();
    in_background(options, Scratch::Memory, move |sink| {
        sink.input(&name, &name, |sink| detect::read(Box::new(std::io::Cursor::new(bytes)), sink))
    })
}

/// Reads a table that is already in memory.
pub(crate) fn rows(
    name: &str,
    columns: Vec<String>,
    rows: Vec<Vec<serde_json::Value>>,
    options: &Options,
) -> impl Iterator<Item = Event> + Send + use<> {
    let name = name.to_owned();
    in_background(options, Scratch::Disk, move |sink| sink.input(&name, &name, |sink| rows::read(columns, rows, sink)))
}

/// A problem as someone typed it, which is never taken for a table or for JSON.
pub(crate) fn typed(text: &str) -> Thread {
    tidy::tidy(Thread { id: "text".into(), ..Thread::from_text(screen::clean(text)) })
}

fn in_background<F>(options: &Options, scratch: Scratch, read: F) -> std::sync::mpsc::IntoIter<Event>
where
    F: FnOnce(&mut Sink) -> sink::Flow + Send + 'static,
{
    let (sender, receiver) = std::sync::mpsc::sync_channel(QUEUE_LENGTH);
    let mut sink = Sink::new(sender, options.clone(), scratch);
    std::thread::spawn(move || read(&mut sink).and_then(|()| sink.finish()));
    receiver.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_read_like_a_file() {
        let table = b"thread,text\n5,question\n5,reply\n,alone\n".to_vec();
        let read: Vec<_> = bytes("request", table, &Options::default())
            .map(|event| match event {
                Event::Thread(thread) => (thread.id, thread.posts.len()),
                other => panic!("{other:?}"),
            })
            .collect();
        assert_eq!(read, [("request#1".to_owned(), 1), ("5".to_owned(), 2)]);
    }
}
