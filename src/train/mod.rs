//! Learning a model from labelled threads. See [`Training`].

// `data` and a `recipe` make a `job`, and `run` takes it through its epochs to a calibrated model.

mod acts;
mod ahead;
mod calibrate;
mod checkpoint;
pub(crate) mod cues;
mod data;
mod events;
mod examples;
pub(crate) mod hold_out;
mod hub;
mod init;
mod job;
mod pretrained;
mod recipe;
mod rehearsal;
mod run;
mod scoring;
mod sources;
mod start;
mod starter;
pub(crate) mod task;
mod tasks;
mod training;
mod vocabulary;
mod work;

pub use self::events::Event;
pub use self::recipe::{Augment, Recipe, Scratch};
pub use self::tasks::NewLabels;
pub use self::training::Training;
pub use crate::text::prepare::Budget;
