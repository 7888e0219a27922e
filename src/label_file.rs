//! Label files: labels without text, one JSON object a line, to be joined to threads by link or id.

use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, Labels, Result, Thread};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub version: u32,
    pub id: String,
    pub site: Option<String>,
    pub url: Option<String>,
    pub split: Option<String>,
    /// Whether the labeller saw the whole thread.
    #[serde(default)]
    pub complete: bool,
    /// How many posts the labeller saw.
    pub posts: usize,
    /// The total length of their text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<usize>,
    pub labels: Labels,
}

impl Entry {
    /// The labels that hold for `thread` as it is now. A reply can change the status and the fix, so those carry over
    /// only to as many posts as were labelled: of a thread that was and is complete, or with text of the same length.
    pub(crate) fn labels_for(&self, thread: &Thread) -> Labels {
        let bytes: usize = thread.posts.iter().map(|post| post.text.len()).sum();
        let is_same_text = bytes > 0 && self.bytes == Some(bytes);
        if self.posts == thread.posts.len() && (is_same_text || self.complete && thread.complete != Some(false)) {
            self.labels.clone()
        } else {
            Labels { status: None, fix: None, acts: None, ..self.labels.clone() }
        }
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<Entry>> {
    let unreadable = |cause| Error::io(path, cause);
    let mut file = BufReader::new(std::fs::File::open(path).map_err(unreadable)?);
    let lines: Box<dyn BufRead> = if file.fill_buf().map_err(unreadable)?.starts_with(&[0x1f, 0x8b]) {
        Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(file)))
    } else {
        Box::new(file)
    };
    let mut entries = Vec::new();
    for (index, line) in lines.lines().enumerate() {
        let line = line.map_err(unreadable)?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            let wrong = |problem| Error::input(path.display(), format!("line {}: {problem}", index + 1));
            entries.push(parse(line).map_err(wrong)?);
        }
    }
    if entries.is_empty() {
        return Err(Error::input(path.display(), "holds no labels; give a label file with one JSON object a line"));
    }
    Ok(entries)
}

fn parse(line: &str) -> Result<Entry, String> {
    let not_an_entry =
        |error| format!("not a label entry ({error}); each line needs \"version\", \"id\", \"posts\" and \"labels\"");
    let value: serde_json::Value = serde_json::from_str(line).map_err(not_an_entry)?;
    match value["version"].as_u64() {
        Some(version) if version > VERSION.into() => {
            Err(format!("format {version} is newer than this program's {VERSION}; upgrade threadcause"))
        }
        _ => serde_json::from_value(value).map_err(not_an_entry),
    }
}
