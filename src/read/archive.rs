//! Zip and tar, read as the folder that they would unpack to. A member's name is only ever a name: nothing is written.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};

use zip::ZipArchive;
use zip::result::ZipError;

use super::allowance::Allowance;
use super::decode::damaged;
use super::sink::{Flow, Sink, Stop, broken};
use super::source::{CHUNK, Source};
use super::walk::Chooser;
use super::{detect, partition, workbook};

/// What opening a member costs, as so many bytes.
const MEMBER_BYTES: usize = 4 << 10;
const MAX_NAME_CHARACTERS: usize = 300;

/// Other files that are zips inside, by the end of a member's name.
const DISGUISED: &[(&str, &str)] = &[
    ("/data.pkl", "is a PyTorch checkpoint, which holds no threads"),
    ("[Content_Types].xml", DOCUMENT),
    ("META-INF/manifest.xml", DOCUMENT),
];
const DOCUMENT: &str = "is an Office document; save it as plain text, or a sheet as .xlsx or CSV";

pub(super) fn opens_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

pub(super) fn opens_tar(source: &mut Source) -> bool {
    // It starts with a name, padded with zeros. Lines and JSON on a slow pipe are not waited for.
    let is_text = |byte: &u8| b"\n\"".contains(byte);
    !source.peek_until(100, |byte| is_text(&byte)).iter().take(100).any(is_text)
        && source.peek(263).get(257..263).is_some_and(|magic| magic == b"ustar\0" || magic == b"ustar ")
}

pub(super) fn read_zip(file: impl Read + Seek, allowance: &Allowance, sink: &mut Sink) -> Flow {
    let mut zip = ZipArchive::new(BufReader::new(file)).map_err(|error| damaged("zip", error.into()))?;
    let name = |index| zip.name_for_index(index).and_then(Result::ok).unwrap_or_default().replace('\\', "/");
    let mut names: Vec<(String, usize)> = (0..zip.len()).map(|index| (name(index), index)).collect();
    if let Some(kind) = workbook::kind(&mut zip) {
        return workbook::read(kind, zip, allowance, sink);
    }
    if let Some((_, problem)) = DISGUISED.iter().find(|(end, _)| names.iter().any(|(name, _)| name.ends_with(end))) {
        return broken(problem);
    }
    names.sort_by(|a, b| Path::new(&a.0).cmp(Path::new(&b.0)));
    let has_namesakes = zip.has_duplicate_names();
    read_members(allowance, sink, |members| {
        for (name, index) in names.iter().filter(|(name, _)| !name.ends_with('/')) {
            match zip.by_index(*index) {
                Ok(member) if member.is_symlink() => {}
                Ok(member) => members.offer(name, member.size(), allowance.spending(member), "zip")?,
                Err(ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)) => members.refuse(name, "encrypted"),
                Err(ZipError::CompressionMethodNotSupported(_) | ZipError::UnsupportedArchive(_)) => {
                    members.refuse(name, "packed by another method than Deflate")
                }
                Err(_) => members.refuse(name, "damaged"),
            }
        }
        if has_namesakes { broken("several members have one name, and only one of them was read") } else { Ok(()) }
    })
}

pub(super) fn read_tar(source: Source, allowance: &Allowance, sink: &mut Sink) -> Flow {
    let mut tar = tar::Archive::new(allowance.spending(source));
    // Archives joined with `cat` have an end in their middle.
    tar.set_ignore_zeros(true);
    read_members(allowance, sink, |members| {
        for member in tar.entries()? {
            let member = member.map_err(|error| damaged("tar", error))?;
            let (name, kind) =
                (String::from_utf8_lossy(&member.path_bytes()).into_owned(), member.header().entry_type());
            if kind.is_gnu_sparse() {
                members.refuse(&name, "sparse");
            } else if kind.is_file() {
                members.offer(&name, member.size(), member, "tar")?;
            }
        }
        Ok(())
    })
}

/// A member borrows its archive, and the readers own their input. So they run on a second thread, beside `unpack`.
fn read_members(allowance: &Allowance, sink: &mut Sink, unpack: impl FnOnce(&mut Members) -> Flow) -> Flow {
    // Ids are those that the folder would give.
    let folder = if allowance.is_in_archive() { format!("{}/", sink.short_name()) } else { String::new() };
    let (allowance, (queue, arriving)) = (allowance.deeper()?, mpsc::sync_channel::<(String, Chunks)>(1));
    let (chooser, refused, unpacked) = std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            arriving.into_iter().try_for_each(|(name, chunks)| {
                sink.within(&name, &format!("{folder}{name}"), |sink| {
                    sink.set_partition(partition::columns(Path::new(&name)));
                    detect::read_member(Box::new(chunks), &allowance, sink)
                })
            })
        });
        let mut members =
            Members { queue, allowance: &allowance, chooser: Chooser::default(), refused: BTreeMap::new() };
        let unpacked = unpack(&mut members);
        let Members { chooser, refused, queue, .. } = members;
        drop(queue);
        reader.join().unwrap_or(Err(Stop::Unwanted)).map(|()| (chooser, refused, unpacked))
    })?;
    if let Some(skipped) = chooser.skipped() {
        sink.note(&skipped)?;
    }
    for (reason, (first, count)) in refused {
        let others = if count > 1 { format!(", like {} more", count - 1) } else { String::new() };
        sink.fail(first, format_args!("is {reason}{others}; unpack the archive, and give its folder"))?;
    }
    unpacked
}

struct Members<'a> {
    queue: SyncSender<(String, Chunks)>,
    allowance: &'a Allowance,
    chooser: Chooser,
    /// For each reason, the first member that could not be opened, and how many there are.
    refused: BTreeMap<&'static str, (String, usize)>,
}

impl Members<'_> {
    fn offer(&mut self, name: &str, size: u64, mut content: impl Read, format: &str) -> Flow {
        let name = plain(name);
        if !self.chooser.wants_member(&name, size) {
            return Ok(());
        }
        self.allowance.spend(MEMBER_BYTES)?;
        let (sender, receiver) = mpsc::sync_channel(4);
        self.queue.send((name, Chunks { receiver, chunk: Cursor::default() })).map_err(|_| Stop::Unwanted)?;
        let mut length = 0;
        loop {
            let mut chunk = Vec::with_capacity(CHUNK.min(size as usize));
            let read = (&mut content).take(CHUNK as u64).read_to_end(&mut chunk);
            length += chunk.len() as u64;
            let is_wanted = chunk.is_empty() || sender.send(Ok(chunk)).is_ok();
            let error = match read {
                Ok(1..) if is_wanted => continue,
                Ok(0) if length < size => io::Error::other("it ends inside this file"),
                Ok(_) => return Ok(()),
                Err(error) => error,
            };
            drop(sender.send(Err(damaged(format, error))));
            return Ok(());
        }
    }

    fn refuse(&mut self, name: &str, reason: &'static str) {
        let name = plain(name);
        if self.chooser.wants_member(&name, 1) {
            self.refused.entry(reason).or_insert((name, 0)).1 += 1;
        }
    }
}

/// A member's name as it stands in ids and messages.
fn plain(name: &str) -> String {
    let parts: Vec<&str> = name.split('/').filter(|part| !["", ".", ".."].contains(part)).collect();
    let name: Vec<char> = parts.join("/").chars().rev().filter(|c| !c.is_control()).take(MAX_NAME_CHARACTERS).collect();
    name.into_iter().rev().collect()
}

/// One member's bytes as they are unpacked.
struct Chunks {
    receiver: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Chunks {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            self.chunk = Cursor::new(self.receiver.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.chunk.read(out)
    }
}
