//! A training run.

use std::path::PathBuf;

use pyo3::prelude::*;
use threadcause::train::{Event, Training};
use threadcause::{Error, Result, Thread};

use crate::errors::TrainingError;
use crate::sources::Input;
use crate::worker::{self, Caller, Message, OnInterrupt};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Run {
    data: Option<Input>,
    dev: Option<Input>,
    out: PathBuf,
    labels: Vec<PathBuf>,
    hold_out: Vec<String>,
    task: Option<String>,
    label_set: Option<PathBuf>,
    names_label_column: bool,
    /// TOML.
    recipe: Option<String>,
    device: String,
    resume: bool,
    overwrite: bool,
}

/// Gives the model's figures as JSON.
#[pyfunction]
pub fn train(run: Run, listener: &Bound<PyAny>) -> PyResult<String> {
    if worker::is_forked() {
        let problem =
            "cannot train in a fork of a process that has used threadcause; start it with the method \"spawn\"";
        return Err(TrainingError::new_err(problem));
    }
    worker::run(listener, OnInterrupt::Wait, move |caller| {
        let result = run.into_training(caller)?.run(|event| {
            message(event).into_iter().for_each(|message| caller.tell(message));
            caller.flow()
        });
        if let Err(stopped @ Error::Stopped { step: Some(_) }) = &result {
            caller.tell(Message::Note(format!("Training was {stopped}. Go on with resume=True.")));
        }
        Ok(result?.to_string())
    })
}

impl Run {
    fn into_training(self, caller: &Caller) -> Result<Training> {
        let mut training = Training::new(&self.out);
        training.recipe = self.recipe.as_deref().map(str::parse).transpose()?;
        training.device = self.device.parse()?;
        (training.labels, training.hold_out) = (self.labels, self.hold_out);
        (training.task, training.label_set) = (self.task, self.label_set);
        training.names_label_column = self.names_label_column;
        (training.resume, training.overwrite) = (self.resume, self.overwrite);
        let read = |input: Input| -> Result<Vec<Thread>> {
            let (threads, failures) = input.collect(caller)?;
            if let Some(failure) = failures.first().filter(|_| self.overwrite) {
                let problem =
                    format!("{failure}. Mend that, or leave out `overwrite`: only whole data may replace a model");
                return Err(Error::Training(problem));
            }
            failures.iter().for_each(|failure| caller.warn(failure));
            Ok(threads)
        };
        (training.data, training.dev) = (self.data.map(read).transpose()?, self.dev.map(read).transpose()?);
        Ok(training)
    }
}

fn message(event: Event) -> Option<Message> {
    Some(match event {
        Event::Note(note) => Message::Note(note),
        Event::Warning(warning) => Message::Warning(warning),
        Event::Download { bytes, total } => Message::Progress { unit: "B", done: bytes, total, remark: String::new() },
        Event::Encoded { threads, total } => {
            Message::Progress { unit: "thread", done: threads as u64, total: Some(total as u64), remark: String::new() }
        }
        Event::Step { epoch, step, steps, loss, .. } => {
            let loss = loss.map(|loss| format!(", loss {loss:.3}")).unwrap_or_default();
            let remark = format!("epoch {epoch}{loss}");
            Message::Progress { unit: "step", done: step as u64, total: Some(steps as u64), remark }
        }
        _ => return None,
    })
}
