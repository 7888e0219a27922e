//! The training loop.

use std::time::Instant;

use candle_core::Device;
use serde_json::{Value, json};

use super::ahead::ahead;
use super::checkpoint::{Checkpoint, Position, Saved};
use super::events::{Event, Listener};
use super::examples::Examples;
use super::job::Job;
use super::{scoring, task};
use crate::model::{LastRun, Model};
use crate::nn::heads::Example;
use crate::nn::layout::Layout;
use crate::nn::learner::{Learner, Settings};
use crate::nn::matrix::Matrix;
use crate::nn::optimiser::{Rules, State};
use crate::option_names::OVERWRITE;
use crate::{Error, Result, Thread, device};

/// Steps between two looks at the loss, each of which makes a GPU wait.
const LOOK_EVERY: usize = 10;
/// With fewer dev threads their loss is too noisy to choose by, and the last epoch is kept.
const LEAST_TO_CHOOSE: usize = 50;

struct Run<'a> {
    job: &'a Job,
    device: &'a Device,
    layout: Layout,
    learner: Learner,
    position: Position,
    best: Vec<Matrix>,
    checkpoint: &'a Checkpoint,
    saved_at: Instant,
    listener: &'a Listener<'a>,
}

/// Trains, calibrates and saves the model. Gives the last line of its metrics.
pub(super) fn run(
    job: Job,
    saved: Option<Saved>,
    mut checkpoint: Checkpoint,
    device: &Device,
    listener: &Listener,
) -> Result<Value> {
    listener.go_on()?;
    listener.tell(Event::Planned);
    checkpoint.begin(&job)?;
    let examples = Examples::new(&job);
    let mut run = Run::new(&job, &examples, saved, &checkpoint, device, listener)?;
    let (epochs, each) = (job.recipe.epochs.unwrap_or_default(), examples.steps_per_epoch());
    for epoch in run.position.step / each.max(1)..epochs {
        let batches = examples.batches(epoch, run.position.step % each.max(1));
        std::thread::scope(|scope| run.epoch(ahead(scope, batches), epoch, each, epochs.saturating_mul(each)))?;
    }
    let (model, position) = run.into_best();
    let figures = finish(&job, model, position, &checkpoint, device, listener)?;
    checkpoint.remove();
    Ok(figures)
}

impl<'a> Run<'a> {
    fn new(
        job: &'a Job,
        examples: &Examples,
        saved: Option<Saved>,
        checkpoint: &'a Checkpoint,
        device: &'a Device,
        listener: &'a Listener<'a>,
    ) -> Result<Self> {
        let (config, recipe, heads) = (&job.start.config, &job.recipe, examples.heads);
        let layout = config.layout_with(heads);
        let Saved { position, state, best } = saved.unwrap_or_else(|| {
            let extra = layout.slots[job.start.weights.len()..].iter().map(|slot| slot.initial(recipe.seed));
            let state = State::fresh(job.start.weights.iter().cloned().chain(extra).collect());
            Saved { position: Position { heads, ..Position::default() }, state, best: Vec::new() }
        });
        if position.heads != heads {
            return Err(Error::model(
                checkpoint.out.display(),
                format!("the checkpoint's threads were changed; start anew with {OVERWRITE}"),
            ));
        }
        let (epochs, each) = (recipe.epochs.unwrap_or_default(), examples.steps_per_epoch());
        listener.note(format!("Training {epochs} epochs of {each} steps on {}.", device::describe(device)));
        if position.step > 0 {
            listener.note(format!("Resuming after step {}, with the checkpoint's data and settings.", position.step));
        }
        let settings = Settings {
            rules: Rules {
                fast_factor: recipe.fast_factor,
                new_heads: recipe.pace.new_heads(),
                weight_decay: recipe.weight_decay,
                clip: recipe.clip,
            },
            dropout: recipe.dropout,
            seed: recipe.seed,
            batch: recipe.batch(),
            average_steps: recipe.average_epochs * each as f32,
        };
        let learner = Learner::new(&layout, state, &settings, device)?;
        Ok(Self { job, device, layout, learner, position, best, checkpoint, saved_at: Instant::now(), listener })
    }

    fn epoch(
        &mut self,
        batches: impl Iterator<Item = Vec<Example>>,
        epoch: usize,
        each: usize,
        steps: usize,
    ) -> Result<()> {
        let recipe = &self.job.recipe;
        let (started, mut tokens, mut loss) = (Instant::now(), 0, None);
        for batch in batches {
            self.position.step += 1;
            let step = self.position.step;
            self.learner.step(&batch, step, recipe.rate_at(step, steps))?;
            self.position.has_average = self.learner.has_average();
            for notice in self.learner.take_notices() {
                self.listener.warn(notice.to_string());
            }
            tokens += batch.iter().map(|example| example.input.tokens()).sum::<usize>();
            let (done, speed) = (step - epoch * each, tokens as f32 / started.elapsed().as_secs_f32());
            if done == 1 || done == each || step.is_multiple_of(LOOK_EVERY) {
                self.collect_loss()?;
                loss = Some(self.position.epoch_loss / done as f32);
            }
            self.listener.tell(Event::Step { epoch: epoch + 1, step, steps, loss, tokens_per_second: speed });
            if done == each {
                self.score(epoch + 1, each, speed)?;
            }
            let is_stopped = self.listener.go_on().is_err();
            if is_stopped || self.saved_at.elapsed().as_secs_f32() >= recipe.checkpoint_seconds {
                self.save()?;
            }
            if is_stopped {
                return Err(Error::Stopped { step: Some(step) });
            }
        }
        Ok(())
    }

    fn collect_loss(&mut self) -> Result<()> {
        self.position.epoch_loss += self.learner.take_loss()?;
        if self.position.epoch_loss.is_finite() { Ok(()) } else { Err(self.diverged()) }
    }

    fn diverged(&self) -> Error {
        let step = self.position.step;
        Error::Training(format!(
            "the loss became NaN by step {step}. The last good checkpoint is kept. Lower learning_rate in the recipe, and start anew with {OVERWRITE}"
        ))
    }

    fn save(&mut self) -> Result<()> {
        self.collect_loss()?;
        let state = self.learner.state()?;
        if !state.weights.iter().all(Matrix::is_finite) {
            return Err(self.diverged());
        }
        self.checkpoint.save(self.job, &self.layout, &self.position, state, &self.best)?;
        self.saved_at = Instant::now();
        Ok(())
    }

    fn score(&mut self, epoch: usize, steps: usize, speed: f32) -> Result<()> {
        let weights = self.learner.result(&self.layout)?;
        let scored = scoring::on_dev(self.job, with_weights(&self.job.start, weights), self.device)?;
        let weights = scored.classifier.into_model().weights;
        if scored.loss.is_some_and(f32::is_nan) || !weights.iter().all(Matrix::is_finite) {
            return Err(self.diverged());
        }
        let position = &mut self.position;
        let loss = std::mem::take(&mut position.epoch_loss) / steps as f32;
        let is_worse = scored.loss.zip(position.best_loss).is_some_and(|(new, best)| new > best);
        if !is_worse || self.job.data.dev.len() < LEAST_TO_CHOOSE {
            (position.best_loss, position.best_epoch, self.best) = (scored.loss, epoch, weights);
        }
        let summary = scoring::summary(&scored.figures);
        self.listener.note(format!("Epoch {epoch}: loss {loss:.3}, {speed:.0} tokens/s. Dev: {summary}."));
        self.listener.tell(Event::Epoch { epoch, loss, dev: scored.figures.clone() });
        position.metrics.push(json!({"epoch": epoch, "step": position.step, "loss": loss, "tokens_per_second": speed.round(), "dev": scored.figures}));
        self.checkpoint.write_metrics(&position.metrics)
    }

    fn into_best(self) -> (Model, Position) {
        let start = &self.job.start;
        (if self.best.is_empty() { start.clone() } else { with_weights(start, self.best) }, self.position)
    }
}

fn with_weights(model: &Model, weights: Vec<Matrix>) -> Model {
    let Model { config, tokenizer, lexical, trained_on, .. } = model;
    Model {
        config: config.clone(),
        tokenizer: tokenizer.clone(),
        lexical: lexical.clone(),
        trained_on: trained_on.clone(),
        last_run: None,
        tasks: Vec::new(),
        weights,
    }
}

/// Calibrates the model in the form in which it is stored, scores it and saves it.
fn finish(
    job: &Job,
    mut model: Model,
    mut position: Position,
    checkpoint: &Checkpoint,
    device: &Device,
    listener: &Listener,
) -> Result<Value> {
    model.trained_on.extend(job.data.train.iter().map(Thread::content_hash));
    model.trained_on.sort_unstable();
    model.trained_on.dedup();
    model.last_run = Some(LastRun::new(&job.data.train, &job.data.dev));
    let scored = scoring::on_dev(job, if job.recipe.compact { model.compacted() } else { model }, device)?;
    listener.note(format!("Kept epoch {}. Dev: {}.", position.best_epoch, scoring::summary(&scored.figures)));
    let mut last = json!({"kept_epoch": position.best_epoch, "dev": scored.figures});
    if !job.data.held_out.is_empty() {
        last["held_out"] = scoring::on_held_out(&scored.classifier, &job.data.held_out)?;
        listener.note(format!("Held out: {}.", scoring::summary(&last["held_out"])));
    }
    position.metrics.push(last.clone());
    let mut model = scored.classifier.into_model();
    let (lexical, blend) = (&mut model.lexical, &model.config.calibration);
    lexical.cause.take_if(|_| blend.cause.lexical == 0.0);
    lexical.status.take_if(|_| blend.status.lexical == 0.0 && blend.status_of(1).lexical == 0.0);
    lexical.fix.take_if(|_| blend.fix.lexical == 0.0);
    model.tasks = task::carry(&job.start, &model, &job.data.train, device, listener)?;
    checkpoint.publish(&model, &position.metrics).map(|()| last)
}
