//! From a path to the inputs under it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::sink::{Flow, Sink};
use super::{Event, detect, partition};
use crate::Error;

/// What lies beside threads in a folder, above all beside a saved page, and never holds one.
const ASSET_EXTENSIONS: &[&str] =
    &["png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "ico", "css", "js", "woff", "woff2", "ttf", "mp4"];

/// What file managers and mail servers keep beside the files.
const CLUTTER: &[&str] = &["__MACOSX", "Thumbs.db", "desktop.ini", "maildirfolder", "subscriptions"];
const CLUTTER_OPENINGS: &[&str] = &["~$", "dovecot-uid", "dovecot-keywords", "dovecot.", "courierimap"];

pub(super) fn read(path: &Path, sink: &mut Sink) -> Flow {
    if path == Path::new("-") {
        sink.input("standard input", "stdin", |sink| detect::read(Box::new(io::stdin()), sink))?;
        // After a refusal too: a program whose output is no longer read is killed.
        if !io::stdin().is_terminal() {
            drop(io::copy(&mut io::stdin(), &mut io::sink()));
        }
        return Ok(());
    }
    if partition::is_marker(path) && path.exists() {
        return sink.send(Event::Note(format!("{}: skipped, as it holds no data", path.display())));
    }
    if !path.is_dir() {
        return read_file(path, path.file_name().map_or(path, Path::new), sink);
    }
    let mut walk = Walk { root: path, visited: HashSet::new(), files: 0, chooser: Chooser::default() };
    walk.folder(path, sink)?;
    if let Some(skipped) = walk.chooser.skipped() {
        sink.send(Event::Note(format!("{}: {skipped}", path.display())))?;
    }
    if walk.files == 0 {
        sink.send(Event::Failed(Error::input(path.display(), "the folder holds no files to read")))?;
    }
    Ok(())
}

fn read_file(path: &Path, short_name: &Path, sink: &mut Sink) -> Flow {
    match File::open(path) {
        Ok(file) => sink.input(&path.to_string_lossy(), &short_name.to_string_lossy(), |sink| {
            sink.set_partition(partition::columns(path));
            detect::read_file(file, sink)
        }),
        Err(cause) => sink.send(Event::Failed(Error::io(path, cause))),
    }
}

struct Walk<'a> {
    root: &'a Path,
    /// Links may lead in a circle.
    visited: HashSet<PathBuf>,
    files: usize,
    chooser: Chooser,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, sink: &mut Sink) -> Flow {
        let entries = match visible_entries(folder, &mut self.visited) {
            Ok(entries) => entries,
            Err(cause) => return sink.send(Event::Failed(Error::io(folder, cause))),
        };
        for path in entries.into_iter().filter(|path| !partition::is_marker(path)) {
            if is_clutter(&path.file_name().unwrap_or_default().to_string_lossy()) {
                continue;
            } else if path.is_dir() {
                self.folder(&path, sink)?;
            } else if !self.chooser.is_asset(&path) && (path.is_file() || !path.exists()) {
                // A dead link is reported; a pipe or a socket, which could block for ever, is passed over.
                self.files += 1;
                read_file(&path, path.strip_prefix(self.root).unwrap_or(&path), sink)?;
            }
        }
        Ok(())
    }
}

/// Tells the files of a folder or an archive that may hold threads.
#[derive(Default)]
pub(super) struct Chooser {
    assets: usize,
}

impl Chooser {
    /// Whether a file of this name would be read if its archive were a folder.
    pub fn wants_member(&mut self, name: &str, size: u64) -> bool {
        let is_mail = name.contains("/cur/") || name.contains("/new/");
        let is_hidden = |part: &str| part.starts_with('.') && (!is_mail || name.ends_with(part));
        let is_passed_over =
            name.split('/').any(|part| is_hidden(part) || is_clutter(part) || partition::is_marker_name(part));
        !(is_passed_over || size == 0 && partition::is_part(Path::new(name)) || self.is_asset(Path::new(name)))
    }

    fn is_asset(&mut self, path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        let is_asset = ASSET_EXTENSIONS.iter().any(|asset| extension.eq_ignore_ascii_case(asset));
        self.assets += usize::from(is_asset);
        is_asset
    }

    /// What to say of the files that were passed over.
    pub fn skipped(&self) -> Option<String> {
        (self.assets > 0).then(|| format!("skipped {} images, styles and scripts", self.assets))
    }
}

fn is_clutter(name: &str) -> bool {
    CLUTTER.contains(&name) || CLUTTER_OPENINGS.iter().any(|opening| name.starts_with(opening))
}

/// A folder's visible entries by name, or none on a second visit.
pub(crate) fn visible_entries(folder: &Path, visited: &mut HashSet<PathBuf>) -> io::Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    if visited.insert(folder.canonicalize()?) {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            // A maildir keeps the replies that were sent in `.Sent`.
            if !entry.file_name().as_encoded_bytes().starts_with(b".") || entry.path().join("cur").is_dir() {
                entries.push(entry.path());
            }
        }
    }
    entries.sort();
    Ok(entries)
}
