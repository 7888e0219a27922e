//! `threadcause train`: learns a model from labelled threads.

use std::path::PathBuf;

use anyhow::bail;

use super::device::DeviceArgs;
use super::input::InputArgs;
use super::train_progress::Progress;
use super::{Outcome, WrongCall, terminal};
use crate::train::hold_out::Rule;
use crate::train::{NewLabels, Recipe, Training};
use crate::{Error, Thread};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadcause train
  threadcause train --data tickets.csv --out tickets-model
  threadcause train --task area --data issues.json --out triage-model
  threadcause train --task area --label-set areas.csv --out triage-model
  threadcause train --data forum.jsonl --init sentence-transformers/all-MiniLM-L6-v2 --device cuda
  threadcause train --out tickets-model --resume")]
pub(super) struct Args {
    /// Labelled threads to learn from [default: the starter corpus]
    #[arg(long, num_args = 1.., value_name = "PATH")]
    data: Vec<PathBuf>,
    /// Labelled threads for choosing the epoch and for calibration [default: a tenth of the data]
    #[arg(long, num_args = 1.., value_name = "PATH")]
    dev: Vec<PathBuf>,
    /// Label files or predictions (jsonl), joined to the threads by id or link; a thread's own labels come first
    #[arg(long, num_args = 1.., value_name = "FILE")]
    labels: Vec<PathBuf>,
    /// Learn the label column, or a tracker's labels, as a further task beside the cause, the status and the fix
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// The names and definitions of the task's labels; they help where examples are few, and do without --data
    #[arg(long, value_name = "FILE")]
    label_set: Option<PathBuf>,
    /// The folder for the model, its metrics and its checkpoint
    #[arg(long, value_name = "DIR", default_value = "threadcause-model")]
    out: PathBuf,
    /// What to start from: builtin, scratch, a model folder, or a BERT-style model on the Hugging Face hub [default: builtin]
    #[arg(long, value_name = "builtin|scratch|DIR|HUB_ID")]
    init: Option<String>,
    /// What to do with labels that the starting model lacks [default: replace, but stop if they are only a few]
    #[arg(long, value_enum, value_name = "HOW")]
    new_labels: Option<NewLabels>,
    /// Keep threads out of training, and score them: site=NAME, after=DATE, tag=NAME, or any COLUMN=VALUE
    #[arg(long, value_name = "KEY=VALUE", value_parser = hold_out)]
    hold_out: Vec<String>,
    /// A TOML file of settings; flags override it
    #[arg(long, value_name = "FILE")]
    recipe: Option<PathBuf>,
    /// Passes over the data [default: scaled to its size]
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Sets the initial weights, the order and the dropout [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Go on from the checkpoint in --out, with the data and settings stored there
    #[arg(long)]
    resume: bool,
    /// Replace a model or checkpoint in --out
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    input: InputArgs,
}

fn hold_out(rule: &str) -> Result<String, &'static str> {
    rule.parse::<Rule>().map(|_| rule.into())
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let (out, mut outcome) = (args.out.display(), Outcome::Done);
    let mut training = Training {
        labels: args.labels.clone(),
        hold_out: args.hold_out.clone(),
        task: args.task.clone(),
        label_set: args.label_set.clone(),
        names_label_column: args.input.options().label_column.is_some(),
        device: args.device.choose()?,
        resume: args.resume,
        overwrite: args.overwrite,
        ..Training::new(&args.out)
    };
    training.check_task().map_err(WrongCall)?;
    let folder = training.take_folder(!args.data.is_empty() || args.recipe.is_some())?;
    training.recipe = Some(args.recipe(folder.stored_recipe().cloned().unwrap_or_default())?);
    if let Some(stored) = folder.stored_recipe().filter(|stored| args.contradict(stored)) {
        bail!(WrongCall(folder.has_other_recipe(stored).to_string()));
    }
    (training.data, training.dev) = (args.read(&args.data, &mut outcome)?, args.read(&args.dev, &mut outcome)?);
    if outcome != Outcome::Done && folder.would_lose_a_model() {
        bail!("{out}: not replaced, since some of the data could not be read; mend that, or choose another --out");
    }
    let mut progress = Progress::default();
    let result = training.run_in(folder, |event| progress.show(event));
    drop(progress);
    match result {
        Ok(_) => terminal::note(format_args!("Saved the model. Use it with: threadcause predict --model {out}")),
        Err(error @ Error::Stopped { .. }) => bail!("{error}; go on with: threadcause train --out {out} --resume"),
        Err(Error::OtherRun(problem)) => bail!(WrongCall(problem)),
        Err(error) => bail!(error),
    }
    Ok(outcome)
}

impl Args {
    /// The recipe file, or else `without_file`, under the flags.
    fn recipe(&self, without_file: Recipe) -> crate::Result<Recipe> {
        let mut recipe = self.recipe.as_deref().map(Recipe::read).transpose()?.unwrap_or(without_file);
        recipe.init = self.init.clone().unwrap_or(recipe.init);
        recipe.epochs = self.epochs.or(recipe.epochs);
        recipe.seed = self.seed.unwrap_or(recipe.seed);
        recipe.new_labels = self.new_labels.or(recipe.new_labels);
        Ok(recipe)
    }

    /// In a recipe, the default seed or start reads as left out. A flag that gives it is meant.
    fn contradict(&self, stored: &Recipe) -> bool {
        self.seed.is_some_and(|seed| seed != stored.seed) || self.init.as_ref().is_some_and(|init| *init != stored.init)
    }

    fn read(&self, paths: &[PathBuf], outcome: &mut Outcome) -> anyhow::Result<Option<Vec<Thread>>> {
        if paths.is_empty() {
            return Ok(None);
        }
        let mut input = self.input.open(paths);
        let threads = input.by_ref().collect();
        anyhow::ensure!(!input.has_unopened(), "nothing was trained, since an input could not be opened");
        if input.outcome() != Outcome::Done {
            *outcome = input.outcome();
        }
        Ok(Some(threads))
    }
}
