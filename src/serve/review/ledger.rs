//! The file of decisions: one labelled thread record a line, and one line a thread.
//!
//! A new decision is appended, and a changed one rewrites the file atomically. Either is synced before it counts.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::option_names::{LABEL_SET, LABELS_OUT, TASK};
use crate::{Error, Labels, Result, Thread, files};

/// How every line that this file writes begins.
const OPENING: &[u8] = b"{\"id\":\"";

pub(super) struct Ledger {
    path: PathBuf,
    /// The path from the working folder, since pages hold no absolute paths.
    pub name: PathBuf,
    /// Under each of a thread's identities.
    decisions: HashMap<u64, Labels>,
    /// How often each thread was set since the start, by its content hash.
    writes: HashMap<u64, u32>,
    /// The task of the user's own that the decisions are on, if they are not on the cause, the status and the fix.
    task: Option<String>,
    /// Keeps a second server from the same file.
    _lock: File,
}

struct Line<'a> {
    bytes: &'a [u8],
    thread: Thread,
}

impl Ledger {
    /// Also gives the threads that the file holds.
    pub fn open(path: &Path, task: Option<&str>, warn: &dyn Fn(String)) -> Result<(Self, Vec<Thread>)> {
        let failed = |cause| Error::io(path, cause);
        path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(failed)?;
        let file = lock(path).map_err(failed)?;
        // A rewrite must replace the file, not a link to it.
        let real = path.canonicalize().map_err(failed)?;
        let bytes = std::fs::read(&real).map_err(failed)?;
        let last = bytes.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let whole = bytes.len() - if is_cut_off(last) { last.len() } else { 0 };
        let lines = parse(path, &bytes[..whole], task)?;
        let (decisions, task) = (index(&lines), task.map(String::from));
        if whole < bytes.len() {
            file.set_len(whole as u64).map_err(failed)?;
            let name = path.display();
            warn(format!("{name}: removed the last line, a decision that was cut off as it was saved"));
        } else if !last.is_empty() {
            (&file).write_all(b"\n").map_err(failed)?;
        }
        sync_folder(&real).map_err(failed)?;
        let from_here = pathdiff::diff_paths(path, std::env::current_dir().map_err(failed)?);
        let name = from_here.unwrap_or_else(|| path.to_owned());
        let ledger = Self { path: real, name, decisions, writes: HashMap::new(), task, _lock: file };
        Ok((ledger, lines.into_iter().map(|line| line.thread).collect()))
    }

    pub fn find(&self, thread: &Thread) -> Option<&Labels> {
        thread.identities().find_map(|identity| self.decisions.get(&identity))
    }

    /// Changes whenever the thread's decision is set, even to the same labels.
    pub fn version(&self, thread: &Thread) -> String {
        let state = format!("{:?} {:?}", self.find(thread), self.writes.get(&thread.content_hash()));
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(state.as_bytes()))
    }

    pub fn writes(&self) -> u32 {
        self.writes.values().sum()
    }

    pub fn all(&self) -> impl Iterator<Item = &Labels> {
        self.decisions.values()
    }

    /// Stores the thread with these labels, or with `None` takes it out.
    pub fn set(&mut self, thread: &Thread, labels: Option<Labels>) -> Result<()> {
        self.write(Thread { labels, ..thread.clone() }).map_err(|error| match error {
            Error::Io { cause, .. } => Error::io(&self.name, cause),
            other => other,
        })?;
        *self.writes.entry(thread.content_hash()).or_default() += 1;
        Ok(())
    }

    fn write(&mut self, record: Thread) -> Result<()> {
        let mut line = Vec::new();
        if record.labels.is_some() {
            serde_json::to_writer(&mut line, &record).map_err(|cause| Error::io(&self.path, cause.into()))?;
            line.push(b'\n');
        }
        if self.find(&record).is_some() {
            return self.rewrite(record, &line);
        }
        self.append(&line).map_err(|cause| Error::io(&self.path, cause))?;
        self.decisions.extend(index(&[Line { bytes: &line, thread: record }]));
        Ok(())
    }

    fn append(&self, line: &[u8]) -> io::Result<()> {
        // Opened anew each time, since a kept handle would go on writing to a file that was moved or deleted.
        let mut file = File::options().append(true).open(&self.path)?;
        let length = file.metadata()?.len();
        file.write_all(line).and_then(|()| file.sync_data()).inspect_err(|_| drop(file.set_len(length)))
    }

    fn rewrite(&mut self, record: Thread, line: &[u8]) -> Result<()> {
        let failed = |cause| Error::io(&self.path, cause);
        let bytes = std::fs::read(&self.path).map_err(failed)?;
        let permissions = self.path.metadata().map_err(failed)?.permissions();
        let (mut lines, own) = (parse(&self.name, &bytes, self.task.as_deref())?, Vec::from_iter(record.identities()));
        lines.retain(|line| !line.thread.identities().any(|identity| own.contains(&identity)));
        lines.extend(line.strip_suffix(b"\n").map(|bytes| Line { bytes, thread: record }));
        files::write_atomically_with(&self.path, |file| {
            lines.iter().try_for_each(|line| file.write_all(line.bytes).and_then(|()| file.write_all(b"\n")))
        })?;
        self.decisions = index(&lines);
        self._lock = lock(&self.path).map_err(failed)?;
        std::fs::set_permissions(&self.path, permissions).and_then(|()| sync_folder(&self.path)).map_err(failed)
    }
}

fn parse<'a>(path: &Path, bytes: &'a [u8], task: Option<&str>) -> Result<Vec<Line<'a>>> {
    let lines = bytes.split(|&byte| byte == b'\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty());
    let parse = |(bytes, number): (&'a [u8], u64)| {
        let thread = serde_json::from_slice::<Thread>(bytes).ok().filter(|thread| !thread.posts.is_empty());
        let is_decision = |thread: &Thread| task.map_or(thread.has_labels(), |task| thread.task(task).is_some());
        let other_task = thread.iter().flat_map(|thread| &thread.labels).find_map(|labels| labels.tasks.keys().next());
        let problem = match (&thread, other_task, task) {
            (Some(thread), ..) if is_decision(thread) => return Ok(Line { bytes, thread: thread.clone() }),
            (_, Some(other), _) => {
                format!("is a decision on the task {other:?}; name it with {TASK} and give {LABEL_SET}")
            }
            (Some(thread), _, Some(_)) if thread.has_labels() => {
                format!("is a decision on the cause; leave out {LABEL_SET}")
            }
            _ => "is not a labelled thread record; mend it".into(),
        };
        Err(Error::input(path.display(), format!("line {number} {problem}, or give {LABELS_OUT} another file")))
    };
    lines.map(parse).collect()
}

fn index(lines: &[Line]) -> HashMap<u64, Labels> {
    let labelled = lines.iter().filter_map(|line| Some((line.thread.identities(), line.thread.labels.as_ref()?)));
    labelled.flat_map(|(identities, labels)| identities.map(|identity| (identity, labels.clone()))).collect()
}

/// Whether a crash left this much of a line, which then was never acknowledged.
fn is_cut_off(line: &[u8]) -> bool {
    let is_ours = !line.is_empty() && line.iter().zip(OPENING).all(|(a, b)| a == b);
    is_ours && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err_and(|error| error.is_eof())
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    // Elsewhere a lock would shut out this program's own writes, and a file system may have no locks at all.
    if cfg!(unix) && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        return Err(io::Error::other(format!(
            "another program is writing to it; stop that, or give {LABELS_OUT} another file"
        )));
    }
    Ok(file)
}

/// A new or renamed file lasts only once its folder is on disk.
fn sync_folder(path: &Path) -> io::Result<()> {
    path.parent().filter(|_| cfg!(unix)).map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
