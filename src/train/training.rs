//! A run as its caller asks for it, and whether it begins anew or goes on from a checkpoint.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::path::PathBuf;

use super::checkpoint::{Checkpoint, Saved};
use super::events::{Event, Listener};
use super::hold_out::Rule;
use super::job::Job;
use super::recipe::Recipe;
use super::run::run;
use super::sources::Sources;
use super::task::{self, Wanted};
use crate::option_names::{EPOCHS, INIT, LABEL_SET, OUT, OVERWRITE, RESUME, SEED, TASK};
use crate::{Device, Error, Result, Thread, definitions, label_file, task_labels};

/// A training run: set its fields, then [`run`](Self::run) it.
///
/// ```
/// use std::ops::ControlFlow;
/// use threadcause::train::{Event, Training};
/// use threadcause::{Classifier, Error, ReadOptions};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let out = folder.path().join("model");
/// let files = ["eval/starter/numerics.jsonl", "eval/starter/autograd.jsonl"];
/// let mut training = Training::new(&out);
/// training.data = Some(ReadOptions::default().read(files).collect::<Result<_, _>>()?);
/// training.recipe = Some("init = 'scratch'\nepochs = 3\nscratch = { width = 32, layers = 1 }".parse()?);
/// let stopped = training.run(|event| match event {
///     Event::Epoch { epoch: 2, .. } => ControlFlow::Break(()),
///     _ => ControlFlow::Continue(()),
/// });
/// assert!(matches!(stopped, Err(Error::Stopped { step: Some(_) })));
///
/// let mut rest = Training::new(&out);
/// rest.resume = true;
/// let figures = rest.run(|_| ControlFlow::Continue(()))?;
/// assert_eq!(figures["kept_epoch"], 3);
/// let classifier = Classifier::load(&out)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Training {
    /// The folder for the model, its metrics and its checkpoint.
    pub out: PathBuf,
    /// Labelled threads to learn from. `None` is the starter corpus.
    pub data: Option<Vec<Thread>>,
    /// Labelled threads that choose the epoch and calibrate the model. `None` is a tenth of the data.
    pub dev: Option<Vec<Thread>>,
    /// Label files, joined to the threads by id or link.
    pub labels: Vec<PathBuf>,
    /// What is kept out of training and scored at the end: a site's name, `after=DATE`, `tag=NAME` or `COLUMN=VALUE`.
    pub hold_out: Vec<String>,
    /// Learn the labels as a further task of this name, and leave the cause, the status and the fix as they are.
    pub task: Option<String>,
    /// A file with the name and the definition of each of the task's labels. With it, `data` may be `None`.
    pub label_set: Option<PathBuf>,
    /// Whether the threads were read with a `label_column`. That then holds the task's labels, even where another
    /// column has the task's name.
    pub names_label_column: bool,
    /// `None` is the default recipe.
    pub recipe: Option<Recipe>,
    pub device: Device,
    /// Go on from the checkpoint in `out`. It has the data and the recipe; any that are given must be the same.
    pub resume: bool,
    /// Replace a model or a checkpoint in `out`.
    pub overwrite: bool,
}

impl Training {
    pub fn new(out: impl Into<PathBuf>) -> Self {
        Self { out: out.into(), ..Self::default() }
    }

    /// Trains, calibrates and saves the model. Gives its figures, which are the last line of `metrics.jsonl`.
    ///
    /// Where `on_event` breaks, the run ends with [`Error::Stopped`]: after the step that is under way, with a
    /// checkpoint, or else before the first. A run that is past its last step is finished.
    pub fn run(self, on_event: impl FnMut(Event) -> ControlFlow<()>) -> Result<serde_json::Value> {
        let folder = self.take_folder(self.data.is_some() || self.recipe.is_some())?;
        self.run_in(folder, on_event)
    }

    /// Needs no data yet, so a wrong folder can be refused before that is read.
    pub(crate) fn take_folder(&self, names_data_or_recipe: bool) -> Result<Folder> {
        self.check_task().map_err(Error::Training)?;
        let mut checkpoint = Checkpoint::lock(&self.out)?;
        if self.resume && checkpoint.exists() {
            return Ok(Folder { unfinished: Some(checkpoint.load()?), checkpoint });
        }
        checkpoint.make_way(self.overwrite)?;
        if self.resume && !names_data_or_recipe {
            let problem = format!("there is no checkpoint to resume; check {OUT}, or leave out {RESUME}");
            return Err(Error::model(self.out.display(), problem));
        }
        Ok(Folder { checkpoint, unfinished: None })
    }

    pub(crate) fn check_task(&self) -> Result<(), String> {
        match &self.task {
            None if self.label_set.is_some() => {
                Err(format!("{LABEL_SET} defines a task's labels; name it with {TASK}"))
            }
            None => Ok(()),
            Some(_) if self.resume => Err(format!("a run with {TASK} has no checkpoint; leave out {RESUME}")),
            Some(name) => task_labels::check_name(name).map(drop).map_err(|remedy| format!("{TASK}: {remedy}")),
        }
    }

    pub(crate) fn run_in(
        self,
        folder: Folder,
        on_event: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<serde_json::Value> {
        let on_event = RefCell::new(on_event);
        let callback = |event| on_event.borrow_mut()(event);
        let listener = Listener::new(&callback);
        self.recipe.iter().try_for_each(Recipe::check).map_err(Error::Training)?;
        let hold_out = self.hold_out.iter().map(|rule| Rule::parse(rule)).collect::<Result<_>>()?;
        let entries = self.labels.iter().map(|path| label_file::read(path)).collect::<Result<Vec<_>>>()?.concat();
        let sources = Sources { data: self.data, dev: self.dev, entries, hold_out };
        if let Some(name) = self.task {
            let definitions = self.label_set.as_deref().map(definitions::read).transpose()?.unwrap_or_default();
            let wanted = Wanted { name, definitions, names_label_column: self.names_label_column };
            let recipe = self.recipe.unwrap_or_default();
            return task::run(&wanted, &recipe, sources, self.device, folder.checkpoint, &listener);
        }
        let (job, saved) = match folder.unfinished {
            Some((ref job, _)) if self.recipe.as_ref().is_some_and(|recipe| !job.has_recipe(recipe)) => {
                return Err(folder.has_other_recipe(&job.recipe));
            }
            Some((job, saved)) => match sources.agree_with(&job.data, &job.start.config.labels, &listener)? {
                true => (job, saved),
                false => return Err(other_run(&folder.checkpoint, "other data")),
            },
            None => {
                if self.resume {
                    listener.note("There is no checkpoint yet, so training starts from the beginning.".into());
                }
                (Job::plan(self.recipe.unwrap_or_default(), sources, &listener)?, None)
            }
        };
        let device = self.device.open_for(job.work(), |warning| listener.warn(warning))?;
        run(job, saved, folder.checkpoint, &device, &listener)
    }
}

/// An output folder that no other run can take.
pub(crate) struct Folder {
    checkpoint: Checkpoint,
    /// The run that is resumed.
    unfinished: Option<(Job, Option<Saved>)>,
}

impl Folder {
    pub(crate) fn stored_recipe(&self) -> Option<&Recipe> {
        self.unfinished.as_ref().map(|(job, _)| &job.recipe)
    }

    /// Whether the run would replace a model, finished or not.
    pub(crate) fn would_lose_a_model(&self) -> bool {
        self.unfinished.is_none() && self.checkpoint.is_taken()
    }

    pub(crate) fn has_other_recipe(&self, Recipe { epochs, seed, init, .. }: &Recipe) -> Error {
        let settings = format!("{EPOCHS} {} {SEED} {seed} {INIT} {init}", epochs.unwrap_or_default());
        other_run(&self.checkpoint, &format!("another recipe (it has {settings})"))
    }
}

fn other_run(checkpoint: &Checkpoint, difference: &str) -> Error {
    Error::OtherRun(format!(
        "{}: the checkpoint is of a run with {difference}; give only {OUT} and {RESUME} to go on with that run, or \
         start anew with {OVERWRITE} in place of {RESUME}",
        checkpoint.out.display()
    ))
}
