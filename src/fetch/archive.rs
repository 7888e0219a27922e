//! The file that fetched threads go to: a record a line, added as each arrives, so that a later run can go on from it.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::option_names::OUT;
use crate::{Error, Result, Thread};

/// How every record that is written here begins.
const RECORD_START: &[u8] = b"{\"id\":";

pub(crate) struct Archive {
    path: PathBuf,
    file: File,
    /// Each record is then a gzip member of its own, so that the file is whole after every one.
    is_gzip: bool,
    /// Whether a last record that was cut off has been dropped.
    pub was_mended: bool,
}

/// What a later run needs to know of a record.
#[derive(Deserialize)]
pub(crate) struct Held {
    pub url: Option<String>,
    pub labels: Option<IgnoredAny>,
    #[serde(default)]
    warnings: serde_json::Value,
    #[serde(rename = "posts")]
    _posts: Vec<IgnoredAny>,
}

impl Held {
    pub fn is_question_only(&self) -> bool {
        self.warnings[0] == super::found::REPLIES_LEFT_OUT
    }
}

/// How a file's last record ends.
#[derive(PartialEq)]
enum End {
    Whole,
    WithoutNewline,
    /// A killed run left part of a record, from this offset on.
    CutOff(u64),
}

impl Archive {
    /// Opens or creates the file, and returns the records that it has. Any other kind of file is left as it is.
    pub fn open(path: &Path) -> Result<(Self, Vec<Held>)> {
        Self::open_and_mend(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidData => {
                Error::input(path.display(), format!("{cause}; name another file with {OUT}"))
            }
            _ => Error::io(path, cause),
        })
    }

    fn open_and_mend(path: &Path) -> io::Result<(Self, Vec<Held>)> {
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        let is_stream = path.metadata().is_ok_and(|metadata| !metadata.is_file());
        let file = File::options().read(!is_stream).append(true).create(true).open(path)?;
        let is_gzip = path.extension().is_some_and(|extension| extension == "gz");
        let (mut archive, mut held) = (Self { path: path.to_owned(), file, is_gzip, was_mended: false }, Vec::new());
        if is_stream {
            return Ok((archive, held));
        }
        // Some file systems have no locks, and that is no reason to refuse them.
        if let Err(TryLockError::WouldBlock) = archive.file.try_lock() {
            return Err(invalid("another fetch is writing to it".to_owned()));
        }
        let mut reader = BufReader::new(&archive.file);
        archive.is_gzip = reader.fill_buf()?.first().map_or(is_gzip, |&first| first == 0x1f);
        match if archive.is_gzip { read_members(&mut reader, &mut held) } else { read_lines(reader, &mut held) }? {
            End::Whole => {}
            End::WithoutNewline => archive.append(b"\n")?,
            End::CutOff(offset) => {
                archive.file.set_len(offset)?;
                archive.was_mended = true;
            }
        }
        Ok((archive, held))
    }

    pub fn add(&mut self, thread: &Thread) -> io::Result<()> {
        let mut line = serde_json::to_vec(thread)?;
        line.push(b'\n');
        self.append(&line).map_err(|cause| io::Error::new(cause.kind(), Error::io(&self.path, cause)))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.is_gzip {
            return self.file.write_all(bytes);
        }
        let mut member = GzEncoder::new(Vec::new(), Compression::default());
        member.write_all(bytes)?;
        self.file.write_all(&member.finish()?)
    }
}

fn read_lines(mut reader: impl BufRead, held: &mut Vec<Held>) -> io::Result<End> {
    let (mut line, mut offset, mut end) = (Vec::new(), 0, End::Whole);
    for number in 1_u64.. {
        line.clear();
        if reader.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        end = if line.ends_with(b"\n") { End::Whole } else { End::WithoutNewline };
        let is_ours = line.starts_with(RECORD_START) || RECORD_START.starts_with(&line);
        match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
            Ok(record) => held.push(record),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(error) if error.is_eof() && is_ours && end == End::WithoutNewline => return Ok(End::CutOff(offset)),
            Err(_) => return Err(invalid(format!("line {number} is no thread record, so nothing is added to it"))),
        }
        offset += line.len() as u64;
    }
    Ok(end)
}

fn read_members(reader: &mut BufReader<&File>, held: &mut Vec<Held>) -> io::Result<End> {
    let mut end = End::Whole;
    while !reader.fill_buf()?.is_empty() {
        let (offset, known) = (reader.stream_position()?, held.len());
        end = match read_lines(BufReader::new(GzDecoder::new(&mut *reader)), held) {
            // A member with more records than one was not written here, and dropping it would lose them.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && held.len() <= known + 1 => {
                held.truncate(known);
                return Ok(End::CutOff(offset));
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidData => return Err(error),
            Ok(End::CutOff(_)) | Err(_) => return Err(invalid("the gzip file is damaged or cut off".to_owned())),
            Ok(end) => end,
        };
    }
    Ok(end)
}

fn invalid(problem: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}
