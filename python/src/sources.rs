//! From what the user gave to threads.

use std::path::PathBuf;

use pyo3::prelude::*;
use threadcause::{Archive, Error, ReadOptions, Result, Thread, Threads};

use crate::worker::Caller;

/// The classes of `_sources.py`.
#[derive(FromPyObject)]
pub enum Source {
    Text { text: String },
    Record { name: String, json: String },
    Files { paths: Vec<PathBuf> },
    Table { columns: Vec<String>, rows: String },
}

#[derive(FromPyObject)]
pub struct Input {
    sources: Vec<Source>,
    /// [`ReadOptions`], as JSON.
    options: String,
}

enum Opened {
    /// Nothing of it may fail, since each item of a list has its place in the result.
    Whole(Vec<Thread>),
    Reading(Threads),
}

impl Input {
    /// How many threads are to come, where that can be told beforehand.
    pub fn expected(&self) -> Option<usize> {
        let is_one = |source: &Source| matches!(source, Source::Text { .. } | Source::Record { .. });
        self.sources.iter().all(is_one).then_some(self.sources.len())
    }

    fn open(self, caller: &Caller) -> Result<Vec<Opened>> {
        let options: ReadOptions = parse("the options", &self.options)?;
        let heard = |threads: Threads| {
            let caller = caller.clone();
            threads.on_warning(move |warning| caller.warn(warning))
        };
        let open = |source| {
            caller.go_on()?;
            Ok(match source {
                Source::Text { text } => Opened::Whole(vec![threadcause::read_text(&text)]),
                Source::Record { name, json } => {
                    Opened::Whole(heard(options.read_bytes(&name, json)).collect::<Result<_>>()?)
                }
                Source::Files { paths } => Opened::Reading(heard(options.read(paths))),
                Source::Table { columns, rows } => {
                    Opened::Reading(heard(options.read_rows("the DataFrame", columns, parse("the DataFrame", &rows)?)))
                }
            })
        };
        self.sources.into_iter().map(open).collect()
    }

    /// An error among the threads is that of a file or a row, and reading goes on.
    pub fn stream(self, caller: &Caller) -> Result<impl Iterator<Item = Result<Thread>> + Send + use<>> {
        Ok(self.open(caller)?.into_iter().flat_map(|opened| -> Box<dyn Iterator<Item = _> + Send> {
            match opened {
                Opened::Whole(threads) => Box::new(threads.into_iter().map(Ok)),
                Opened::Reading(threads) => Box::new(threads),
            }
        }))
    }

    /// Files alone are cached.
    pub fn archive(self, caller: &Caller) -> Result<Archive> {
        let archive = match &self.sources[..] {
            [Source::Files { paths }] => {
                Archive::open(paths, &parse("the options", &self.options)?, |warning| caller.warn(warning))
            }
            _ => Archive::of_threads(self.stream(caller)?),
        }?;
        if archive.is_empty() && !archive.failures().is_empty() {
            return Err(Error::Input { name: "duplicates_in".into(), problem: archive.failures().join("; ") });
        }
        archive.failures().iter().for_each(|failure| caller.warn(failure));
        Ok(archive)
    }

    /// All threads, and the errors of broken records. An input that fails as a whole is an error.
    pub fn collect(self, caller: &Caller) -> Result<(Vec<Thread>, Vec<Error>)> {
        let (mut all, mut failures) = (Vec::new(), Vec::new());
        for opened in self.open(caller)? {
            match opened {
                Opened::Whole(threads) => all.extend(threads),
                Opened::Reading(mut threads) => loop {
                    caller.go_on()?;
                    match threads.next() {
                        Some(Err(error @ Error::Io { .. })) => return Err(error),
                        // This shows only after the input's own errors.
                        _ if threads.has_unopened() && !failures.is_empty() => {
                            return Err(failures.remove(failures.len() - 1));
                        }
                        Some(Ok(thread)) => all.push(thread),
                        Some(Err(error)) => failures.push(error),
                        None => break,
                    }
                },
            }
        }
        Ok((all, failures))
    }
}

fn parse<T: serde::de::DeserializeOwned>(name: &str, json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::Input { name: name.into(), problem: error.to_string() })
}
