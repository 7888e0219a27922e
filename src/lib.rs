//! Reads support threads about CUDA, GPU and deep-learning errors, and says what the root cause was, whether it was
//! resolved, and which post holds the fix.

#[doc(hidden)]
pub mod cli;
mod device;
mod error;
mod eval;
mod fetch;
mod files;
mod html;
mod http;
mod label_file;
mod ops;
mod prediction;
mod read;
mod terminal;
mod thread;

pub use device::Device;
pub use error::{Error, Result};
pub use prediction::{Evidence, EvidenceLine, Fix, Prediction, Similar, Verdict};
pub use read::read_threads;
pub use thread::{Labels, Post, Thread};
