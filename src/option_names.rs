//! The options that messages name. Each is written as Rust and Python call it, unless the command has set its own way.

use std::fmt;
use std::sync::OnceLock;

static SPELLING: OnceLock<fn(&str) -> String> = OnceLock::new();

/// It holds for the whole process, so this is for the command to call.
pub(crate) fn spell_with(spelling: fn(&str) -> String) {
    SPELLING.get_or_init(|| spelling);
}

#[derive(Clone, Copy)]
pub(crate) struct OptionName(&'static str);

impl fmt::Display for OptionName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match SPELLING.get() {
            Some(spelling) => out.write_str(&spelling(self.0)),
            None => write!(out, "`{}`", self.0),
        }
    }
}

pub(crate) const API_KEY: OptionName = OptionName("api_key");
pub(crate) const AUTHOR_COLUMN: OptionName = OptionName("author_column");
pub(crate) const DEV: OptionName = OptionName("dev");
pub(crate) const EPOCHS: OptionName = OptionName("epochs");
pub(crate) const HOLD_OUT: OptionName = OptionName("hold_out");
pub(crate) const INIT: OptionName = OptionName("init");
pub(crate) const LABEL_COLUMN: OptionName = OptionName("label_column");
pub(crate) const LABEL_SET: OptionName = OptionName("label_set");
pub(crate) const LABELS_OUT: OptionName = OptionName("labels_out");
pub(crate) const NEW_LABELS: OptionName = OptionName("new_labels");
pub(crate) const OUT: OptionName = OptionName("out");
pub(crate) const OVERWRITE: OptionName = OptionName("overwrite");
pub(crate) const REPLIES_COLUMN: OptionName = OptionName("replies_column");
pub(crate) const RESUME: OptionName = OptionName("resume");
pub(crate) const REVIEW: OptionName = OptionName("review");
pub(crate) const ROWS: OptionName = OptionName("rows");
pub(crate) const SEED: OptionName = OptionName("seed");
pub(crate) const TASK: OptionName = OptionName("task");
pub(crate) const TEXT_COLUMN: OptionName = OptionName("text_column");
pub(crate) const THREAD_COLUMN: OptionName = OptionName("thread_column");
pub(crate) const TIMEOUT: OptionName = OptionName("timeout");
pub(crate) const TITLE_COLUMN: OptionName = OptionName("title_column");
