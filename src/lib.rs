//! Reads support threads about CUDA, GPU and deep-learning errors, and says what the root cause was, whether it was
//! resolved, and which post holds the fix.

mod classifier;
#[doc(hidden)]
pub mod cli;
mod device;
mod error;
mod eval;
mod explain;
mod fetch;
mod files;
mod html;
mod http;
mod label_file;
mod label_set;
mod lexical;
mod model;
mod ops;
mod output;
mod prediction;
mod read;
mod report;
mod serve;
mod similar;
mod terminal;
mod text;
mod thread;
mod train;

pub use classifier::Classifier;
pub use device::Device;
pub use error::{Error, Result};
pub use prediction::{Evidence, EvidenceLine, Fix, Prediction, Similar, Verdict};
pub use read::read_threads;
pub use thread::{Labels, Post, Thread};
