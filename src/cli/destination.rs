//! The one rule for output files: an output replaces only an earlier output of its own kind, and never an input.
//!
//! Commands check their destination before any work, since a large dump takes minutes.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::bail;

use super::WrongCall;
use crate::{Error, files};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    EvalPage,
    ReportPage,
    ReportFigures,
    Index,
    Cues,
    /// This and `Decisions` are added to. Their writers refuse a file with any line that is no record of theirs.
    FetchedThreads,
    Decisions,
}

/// How to tell an output of any release.
struct Signature {
    name: &'static str,
    opening: &'static str,
    /// Comes later in the file. A thread's text cannot imitate it, as that is escaped.
    mark: &'static str,
}

impl Kind {
    fn flag(self) -> &'static str {
        match self {
            Self::EvalPage => "--html",
            Self::Decisions => "--labels-out",
            _ => "--out",
        }
    }

    fn is_binary(self) -> bool {
        matches!(self, Self::Index | Self::Cues)
    }

    fn signature(self) -> Option<Signature> {
        const PAGE: &str = "<!doctype html>\n";
        let (name, opening, mark) = match self {
            Self::EvalPage => ("page of `eval`", PAGE, r#"<script type="application/json" id="report">"#),
            Self::ReportPage => ("page of `report`", PAGE, r#"<script type="application/json" id="figures">"#),
            Self::ReportFigures => ("JSON file of `report`", "{\n  \"format\": ", "\n  \"threads_with_errors\": "),
            Self::Index => ("index", "!\0\0\0threadcause look-alikes", ", format "),
            Self::Cues => ("file of cues", "", r#""turns.network":{"dtype""#),
            Self::FetchedThreads | Self::Decisions => return None,
        };
        Some(Signature { name, opening, mark })
    }
}

impl Signature {
    fn is_in(&self, path: &Path) -> io::Result<bool> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(self.opening.len() as u64).read_to_end(&mut bytes)?;
        if bytes != self.opening.as_bytes() {
            return Ok(false);
        }
        file.read_to_end(&mut bytes)?;
        Ok(memchr::memmem::find(&bytes, self.mark.as_bytes()).is_some())
    }
}

/// A place that an output may go to.
pub(super) enum Destination {
    /// With its links followed, so that they stay.
    File(PathBuf),
    /// A pipe or a device, which is written to and never replaced.
    Stream(PathBuf),
    StandardOutput,
}

impl Destination {
    pub(super) fn check(out: &Path, kind: Kind, inputs: &[PathBuf]) -> anyhow::Result<Self> {
        let (name, flag, failed) = (out.display(), kind.flag(), |cause| Error::io(out, cause));
        let present = match out.metadata() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            found => Some(found.map_err(failed)?),
        };
        let is_stream = present.as_ref().is_some_and(|present| !present.is_file());
        let is_folder = out.is_dir() || out.to_string_lossy().ends_with(std::path::is_separator);
        if out == Path::new("-") || is_folder || is_stream && (kind.is_binary() || kind == Kind::Decisions) {
            bail!(WrongCall(format!("{flag} {name} is no file; give a file's name")));
        }
        if is_stream {
            return Ok(if is_standard_output(out) { Self::StandardOutput } else { Self::Stream(out.into()) });
        }
        let file = without_links(out);
        // A later run goes on from a file of decisions, and would then find it among its inputs.
        if (present.is_some() || kind == Kind::Decisions) && inputs.iter().any(|input| holds(input, &file)) {
            bail!(WrongCall(format!(
                "{name} would be read as one of the inputs; give {flag} another file, outside them"
            )));
        }
        let Some(signature) = kind.signature() else { return Ok(Self::File(file)) };
        if present.is_some_and(|present| present.len() > 0) && !signature.is_in(&file).map_err(failed)? {
            bail!(WrongCall(format!(
                "{name} is no earlier {}, so it is not replaced; give {flag} another name, or delete the file",
                signature.name
            )));
        }
        let folder = file.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(folder).map_err(failed)?;
        Ok(if is_standard_output(out) && !kind.is_binary() { Self::StandardOutput } else { Self::File(file) })
    }

    pub(super) fn write(&self, content: &str) -> anyhow::Result<()> {
        match self {
            Self::File(path) => {
                let earlier = path.metadata().as_ref().map(Metadata::permissions).ok();
                files::write_atomically(path, content.as_bytes())?;
                // A page that its owner made private stays so.
                let restored = earlier.map_or(Ok(()), |earlier| fs::set_permissions(path, earlier));
                restored.map_err(|cause| Error::io(path, cause))?;
            }
            Self::Stream(path) => fs::write(path, content).map_err(|cause| Error::io(path, cause))?,
            Self::StandardOutput => io::stdout().write_all(content.as_bytes())?,
        }
        Ok(())
    }
}

/// Follows links even to a file that is not there yet. A circle of them has been refused by then.
fn without_links(path: &Path) -> PathBuf {
    match fs::read_link(path) {
        Ok(target) => without_links(&path.with_file_name(target)),
        Err(_) => path.to_owned(),
    }
}

/// Whether reading `input` reads `file`, or will once that is written.
fn holds(input: &Path, file: &Path) -> bool {
    let input = if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
    let real = file.ancestors().chain([Path::new(".")]).find_map(|part| part.canonicalize().ok());
    input == file || real.is_some_and(|real| real.ancestors().any(|part| is_same(part, input)))
}

fn is_standard_output(path: &Path) -> bool {
    is_same(path, Path::new("/dev/stdout"))
}

fn is_same(first: &Path, second: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path: &Path| {
        use std::os::unix::fs::MetadataExt;
        path.metadata().ok().map(|file| (file.dev(), file.ino()))
    };
    #[cfg(not(unix))]
    let identity = |path: &Path| path.canonicalize().ok();
    identity(first).is_some_and(|first| identity(second) == Some(first))
}
