//! Reads support threads about CUDA, GPU and deep-learning errors, and says what the root cause was, whether it was
//! resolved, and which post holds the fix.
//!
//! ```
//! use threadcause::{Classifier, Thread};
//!
//! let classifier = Classifier::builtin()?;
//! let thread = Thread::from_text("RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x400 and 256x120)")
//!     .with_post(Some("helper"), "Your first linear layer needs in_features=400.")
//!     .with_post(Some("asker"), "Thanks, that fixed it!");
//!
//! let prediction = classifier.predict(&thread)?;
//! assert_eq!(prediction.cause.unwrap().label, "shape_mismatch");
//! assert_eq!(prediction.fix.unwrap().post, 2);
//! assert!(prediction.resolved);
//! # Ok::<(), threadcause::Error>(())
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | read files of any supported format | [`read_threads`], or [`ReadOptions`] to name a table's columns |
//! | predict on all cores | [`Classifier::predict_all`], or [`Classifier::predict_stream`] for an input of any length |
//! | find a thread's duplicates among your own | [`Archive`] |
//! | learn your own labels | [`train::Training`] |
//! | score a model | [`Classifier::evaluate`] |
//!
//! The library prints nothing, catches no signal and never exits. Leave out the default feature `cli`, which is the
//! command.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "some parts serve only the command"))]

mod classifier;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod cues;
mod definitions;
mod device;
mod duplicates;
mod error;
pub mod eval;
mod explain;
mod fetch;
mod files;
mod html;
mod http;
mod known;
mod label_file;
mod label_set;
mod lexical;
mod log;
mod model;
mod nn;
mod option_names;
mod output;
mod predict;
mod prediction;
mod read;
mod report;
mod secrets;
#[cfg(feature = "cli")]
mod serve;
mod similar;
mod site_facts;
mod soft_labels;
mod spelling;
mod task_labels;
mod terminal;
mod text;
mod thread;
mod threads;
pub mod train;

pub use classifier::Classifier;
pub use device::Device;
pub use error::{Error, Result};
pub use prediction::{
    Duplicate, Evidence, EvidenceLine, Fix, Known, Party, Prediction, ReportedError, Similar, TaskVerdict, Verdict,
};
pub use read::{Options as ReadOptions, Rows, hush_parquet_panics};
pub use similar::Archive;
pub use site_facts::State;
pub use thread::{Labels, Post, Thread};
pub use threads::{Threads, read_text, read_threads};
