//! A run's output folder, and the checkpoint in it: the job, written once, and the state, replaced as training goes.

use std::fs::File;
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use serde::{Deserialize, Serialize};

use super::data::Data;
use super::job::Job;
use super::recipe::Recipe;
use crate::files::{PARTIAL_PREFIX, keep_private, write_atomically, write_atomically_with};
use crate::model::Model;
use crate::model::config::TrainingHeads;
use crate::model::store::{CONFIG, NEXT, TOKENIZER, WEIGHTS};
use crate::model::tensor_file::{Reader, Writer};
use crate::nn::layout::{Layout, Slot};
use crate::nn::matrix::Matrix;
use crate::nn::optimiser::State;
use crate::option_names::{OUT, OVERWRITE, RESUME};
use crate::{Error, Result, Thread};

const FORMAT: u64 = 1;
const STATE: &str = "state.safetensors";
const METRICS: &str = "metrics.jsonl";
const LOCK: &str = "lock";
const THREAD_FILES: [&str; 4] = ["train.jsonl", "dev.jsonl", "held-out.jsonl", "rehearsal.jsonl"];

/// How far a run has come.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    pub(super) step: usize,
    /// Summed over the steps of the present epoch.
    pub(super) epoch_loss: f32,
    pub(super) best_loss: Option<f32>,
    pub(super) best_epoch: usize,
    /// The lines of the metrics file.
    pub(super) metrics: Vec<serde_json::Value>,
    pub(super) heads: TrainingHeads,
    #[serde(default)]
    pub(super) has_average: bool,
}

pub(super) struct Saved {
    pub(super) position: Position,
    pub(super) state: State,
    /// The best epoch's weights, or none.
    pub(super) best: Vec<Matrix>,
}

pub(super) struct Checkpoint {
    pub(super) out: PathBuf,
    folder: PathBuf,
    has_job: bool,
    /// Whether a run has written here, so that files with a checkpoint's names are ours.
    was_used: bool,
    /// The folders that were made for this run, the innermost first.
    made: Vec<PathBuf>,
    _lock: File,
}

impl Checkpoint {
    /// Takes the folder for this run, so that no other can start there while the data is read.
    pub(super) fn lock(out: &Path) -> Result<Self> {
        if out.exists() && !out.is_dir() {
            return Err(Error::model(out.display(), format!("is a file; give {OUT} a folder")));
        }
        let folder = out.join("checkpoint");
        let made = folder.ancestors().take_while(|folder| !folder.exists()).map(PathBuf::from).collect();
        let (path, failed) = (folder.join(LOCK), |cause| Error::io(&folder, cause));
        let was_used = path.exists();
        std::fs::create_dir_all(&folder).map_err(failed)?;
        let lock = File::options().create(true).append(true).open(&path).map_err(failed)?;
        // A run that ends removes the file, and a lock on a removed file would keep nobody out.
        if matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock)) || !path.exists() {
            let problem = format!("another run is training here; wait for it, or choose another {OUT}");
            return Err(Error::model(out.display(), problem));
        }
        move_in_next(out)?;
        Ok(Self { out: out.into(), folder, has_job: false, was_used, made, _lock: lock })
    }

    fn holds_model(&self) -> bool {
        [CONFIG, TOKENIZER, WEIGHTS].iter().any(|name| self.out.join(name).exists())
    }

    /// Whether a new run would replace a model, finished or not.
    pub(super) fn is_taken(&self) -> bool {
        self.exists() || self.holds_model()
    }

    pub(super) fn exists(&self) -> bool {
        self.folder.join(STATE).is_file()
    }

    /// Refuses to start over a model or a checkpoint, unless asked to.
    pub(super) fn make_way(&self, overwrite: bool) -> Result<()> {
        let problem = if self.exists() {
            format!("holds an unfinished run; go on with {RESUME}, or start anew with {OVERWRITE}")
        } else if self.holds_model() {
            format!("already holds a model; choose another folder with {OUT}, or replace it with {OVERWRITE}")
        } else {
            String::new()
        };
        if !overwrite && !problem.is_empty() {
            return Err(Error::model(self.out.display(), problem));
        }
        match self.foreign_file() {
            Some(file) => Err(Error::model(
                file.display(),
                format!(
                    "a run would replace this file, which threadcause did not write; choose another folder with {OUT}"
                ),
            )),
            None => Ok(()),
        }
    }

    /// Other programs name their files as we do. Not even `overwrite` replaces those.
    fn foreign_file(&self) -> Option<PathBuf> {
        let has = |name: &str, words: &[&str]| {
            let text = std::fs::read_to_string(self.out.join(name)).unwrap_or_default();
            words.iter().any(|word| text.contains(word))
        };
        let model = [CONFIG, TOKENIZER, WEIGHTS].into_iter().filter(|_| !has(CONFIG, &["\"architecture\":"]));
        let metrics = [METRICS]
            .into_iter()
            .filter(|_| !has(METRICS, &["\"kept_epoch\"", "\"tokens_per_second\"", "\"added_task\""]));
        let threads = THREAD_FILES.into_iter().filter(|_| !self.was_used && !self.exists());
        let in_out = model.chain(metrics).map(|name| self.out.join(name));
        in_out.chain(threads.map(|name| self.folder.join(name))).find(|path| path.exists())
    }

    /// A new job is written at once, so that it can be resumed however soon it is killed.
    pub(super) fn begin(&mut self, job: &Job) -> Result<()> {
        self.was_used = true;
        keep_private(&self.folder)?;
        let entries = [&self.out, &self.folder].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        let partial = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX));
        let stale = (!self.has_job && self.exists()).then(|| self.folder.join(STATE));
        partial.map(|entry| entry.path()).chain(stale).try_for_each(|path| {
            let removed = if path.is_dir() { std::fs::remove_dir_all(&path) } else { std::fs::remove_file(&path) };
            removed.map_err(|cause| Error::io(path, cause))
        })?;
        if self.has_job {
            return Ok(());
        }
        let start = self.folder.join("start");
        job.start.save(&start)?;
        [CONFIG, TOKENIZER, WEIGHTS, ""].iter().try_for_each(|name| keep_private(&start.join(name)))?;
        let Data { train, dev, held_out, rehearsal } = &job.data;
        for (name, threads) in THREAD_FILES.into_iter().zip([train, dev, held_out, rehearsal]) {
            write_atomically_with(&self.folder.join(name), |file| write_lines(file, threads))?;
            keep_private(&self.folder.join(name))?;
        }
        self.write_state(job, &Position::default(), &[], [&[]; 5])
    }

    pub(super) fn save(
        &self,
        job: &Job,
        layout: &Layout,
        position: &Position,
        state: &State,
        best: &[Matrix],
    ) -> Result<()> {
        let average = if position.has_average { &state.average[..] } else { &[] };
        self.write_state(job, position, &layout.slots, [&state.weights, &state.first, &state.second, best, average])
    }

    fn write_state(&self, job: &Job, position: &Position, slots: &[Slot], parts: [&[Matrix]; 5]) -> Result<()> {
        let run = serde_json::json!({"format": FORMAT, "recipe": job.recipe, "position": position}).to_string();
        let mut writer = Writer::default();
        writer.values("run", Dtype::U8, &[run.len()], run.as_bytes());
        for (part, matrices) in ["weights", "first", "second", "best", "average"].into_iter().zip(parts) {
            slots
                .iter()
                .zip(matrices)
                .for_each(|(slot, matrix)| writer.matrix(&format!("{part}/{}", slot.name), matrix));
        }
        writer.save(&self.folder.join(STATE))?;
        keep_private(&self.folder.join(STATE))
    }

    /// Nothing is saved of a run that ended before its first step was.
    pub(super) fn load(&mut self) -> Result<(Job, Option<Saved>)> {
        self.has_job = true;
        let damaged = |name: &str, problem: String| {
            Error::model(self.folder.join(name).display(), format!("damaged: {problem}; start anew with {OVERWRITE}"))
        };
        let read = |name: &str| std::fs::read(self.folder.join(name)).map_err(|error| damaged(name, error.to_string()));
        let in_state = |problem: String| damaged(STATE, problem);
        let unparsed = |error: serde_json::Error| damaged(STATE, error.to_string());
        let bytes = read(STATE)?;
        let file = Reader::new(&bytes).map_err(in_state)?;
        let mut run: serde_json::Value =
            serde_json::from_slice(&file.values("run", Dtype::U8).map_err(in_state)?).map_err(unparsed)?;
        if run["format"].as_u64().ok_or_else(|| in_state("it names no format".into()))? > FORMAT {
            return Err(Error::model(
                self.folder.display(),
                "was written by a newer release; upgrade threadcause to resume it",
            ));
        }
        let recipe: Recipe = serde_json::from_value(run["recipe"].take()).map_err(unparsed)?;
        recipe.check().map_err(in_state)?;
        let position: Position = serde_json::from_value(run["position"].take()).map_err(unparsed)?;
        let start = Model::load(&self.folder.join("start"))?;
        let slots = start.config.layout_with(position.heads).slots;
        let part = |part: &str, count: usize| {
            let matrix = |slot: &Slot| file.matrix(&format!("{part}/{}", slot.name), slot.rows, slot.columns);
            slots
                .iter()
                .take(count)
                .map(|slot| matrix(slot).map(Matrix::widened).map_err(in_state))
                .collect::<Result<Vec<_>>>()
        };
        let [weights, first, second] = ["weights", "first", "second"].map(|name| part(name, slots.len()));
        let best = part("best", if position.best_epoch > 0 { start.weights.len() } else { 0 })?;
        let average = part("average", if position.has_average { start.weights.len() } else { 0 })?;
        let [train, dev, held_out, rehearsal] = THREAD_FILES.map(|name| {
            let bytes = read(name)?;
            let threads = serde_json::Deserializer::from_slice(&bytes).into_iter::<Thread>();
            threads.collect::<Result<Vec<_>, _>>().map_err(|error| damaged(name, error.to_string()))
        });
        let data = Data { train: train?, dev: dev?, held_out: held_out?, rehearsal: rehearsal? };
        let saved = match position.step {
            0 => None,
            _ => Some(Saved {
                position,
                state: State { weights: weights?, first: first?, second: second?, average },
                best,
            }),
        };
        Ok((Job { recipe, data, start }, saved))
    }

    /// While the folder holds an earlier model, its metrics stay, and this run's wait in the checkpoint.
    pub(super) fn write_metrics(&self, lines: &[serde_json::Value]) -> Result<()> {
        write_metrics(if self.holds_model() { &self.folder } else { &self.out }, lines)
    }

    /// One rename makes the whole new model the folder's. `out` itself is not renamed: it may be a mount point or the
    /// working directory, and may hold other things.
    pub(super) fn publish(&self, model: &Model, metrics: &[serde_json::Value]) -> Result<()> {
        let partial = self.out.join(format!("{PARTIAL_PREFIX}model"));
        model.save(&partial)?;
        write_metrics(&partial, metrics)?;
        std::fs::rename(&partial, self.out.join(NEXT)).map_err(|cause| Error::io(&partial, cause))?;
        move_in_next(&self.out)
    }

    /// Removes only what a run writes, in case the folder holds other things too.
    pub(super) fn remove(mut self) {
        let start = self.folder.join("start");
        let files = [STATE, METRICS].into_iter().chain(THREAD_FILES).map(|name| self.folder.join(name));
        // What is absent was never written, and what cannot be removed does no harm to the finished model.
        files
            .chain([CONFIG, TOKENIZER, WEIGHTS].map(|name| start.join(name)))
            .for_each(|file| drop(std::fs::remove_file(file)));
        (self.was_used, self.made) = (false, vec![start, self.folder.clone()]);
    }
}

/// A run that wrote nothing leaves nothing.
impl Drop for Checkpoint {
    fn drop(&mut self) {
        if !self.was_used {
            drop(std::fs::remove_file(self.folder.join(LOCK)));
            self.made.iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
        }
    }
}

/// Also finishes what a killed run left undone.
fn move_in_next(out: &Path) -> Result<()> {
    let next = out.join(NEXT);
    if !next.exists() {
        return Ok(());
    }
    let names = [METRICS, WEIGHTS, TOKENIZER, CONFIG].into_iter().filter(|name| next.join(name).exists());
    let moved = names.into_iter().try_for_each(|name| std::fs::rename(next.join(name), out.join(name)));
    moved.and_then(|()| std::fs::remove_dir(&next)).map_err(|cause| Error::io(&next, cause))
}

fn write_metrics(folder: &Path, lines: &[serde_json::Value]) -> Result<()> {
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    write_atomically(&folder.join(METRICS), text.as_bytes())
}

fn write_lines(file: &mut dyn std::io::Write, threads: &[Thread]) -> std::io::Result<()> {
    threads.iter().try_for_each(|thread| writeln!(file, "{}", serde_json::to_string(thread)?))
}
