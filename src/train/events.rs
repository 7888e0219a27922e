//! What a run tells its caller, who may answer that it should stop.

use std::cell::Cell;
use std::ops::ControlFlow;

use crate::{Error, Result, terminal};

/// What happens in a run. Texts are for a person, and their secrets are masked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    Note(String),
    /// The run goes on, though not quite as it was asked to.
    Warning(String),
    /// So much of a file has come from the hub.
    Download {
        bytes: u64,
        total: Option<u64>,
    },
    /// So many of a set of threads have been through the network, for a task of the user's own.
    Encoded {
        threads: usize,
        total: usize,
    },
    /// The data and the recipe are accepted. From here on, stopping leaves a checkpoint.
    Planned,
    /// Epochs and steps count from 1. `loss` is the mean of the epoch so far, renewed every few steps.
    #[non_exhaustive]
    Step {
        epoch: usize,
        step: usize,
        steps: usize,
        loss: Option<f32>,
        tokens_per_second: f32,
    },
    /// `dev` has the figures of the epoch's line in `metrics.jsonl`.
    #[non_exhaustive]
    Epoch {
        epoch: usize,
        loss: f32,
        dev: serde_json::Value,
    },
}

pub(super) struct Listener<'a> {
    callback: &'a dyn Fn(Event) -> ControlFlow<()>,
    has_asked_to_stop: Cell<bool>,
}

impl<'a> Listener<'a> {
    pub(super) fn new(callback: &'a dyn Fn(Event) -> ControlFlow<()>) -> Self {
        Self { callback, has_asked_to_stop: Cell::new(false) }
    }

    pub(super) fn tell(&self, event: Event) {
        if (self.callback)(event).is_break() {
            self.has_asked_to_stop.set(true);
        }
    }

    pub(super) fn note(&self, note: String) {
        self.tell(Event::Note(terminal::fit_to_show(&note)));
    }

    pub(super) fn warn(&self, warning: String) {
        self.tell(Event::Warning(terminal::fit_to_show(&warning)));
    }

    /// Fails once any event has been answered with a break.
    pub(super) fn go_on(&self) -> Result<()> {
        if self.has_asked_to_stop.get() { Err(Error::Stopped { step: None }) } else { Ok(()) }
    }
}
