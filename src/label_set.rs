//! The built-in labels in plain words, with what to try first for each cause.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct LabelSet {
    pub cause: Vec<Label>,
    pub status: Vec<Label>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Label {
    pub name: String,
    pub summary: String,
    pub definition: String,
    #[serde(default, rename = "try")]
    pub things_to_try: Vec<String>,
}

pub(crate) static BUILTIN: LazyLock<LabelSet> =
    LazyLock::new(|| toml::from_str(include_str!("../train/labels.toml")).expect("a valid label set"));

/// `None` for a user's own label.
pub(crate) fn find(name: &str) -> Option<&'static Label> {
    BUILTIN.cause.iter().chain(&BUILTIN.status).find(|label| label.name == name)
}
