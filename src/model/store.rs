//! Model folders, and the model that is built into the program.

use std::path::Path;
use std::sync::Arc;

use safetensors::Dtype;
use xxhash_rust::xxh3::xxh3_64;

use super::config::{Config, FORMAT};
use super::task::Task;
use super::tensor_file::{Reader, Writer};
use super::{LastRun, Model, Tasks};
use crate::files::{write_atomically, write_atomically_with};
use crate::lexical::Ngrams;
use crate::nn::heads::TASK_NAMES;
use crate::nn::layout::Slot;
use crate::nn::matrix::Matrix;
use crate::option_names::INIT;
use crate::text::tokenizer::Tokenizer;
use crate::{Error, Result, text};

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
/// Holds a whole new model while its files are moved into the model folder. A file that is still there counts.
pub(crate) const NEXT: &str = ".next-model";

static BUILTIN_WEIGHTS: &[u8] = include_bytes!("../../models/builtin/model.safetensors");

impl Model {
    pub(crate) fn builtin() -> Result<Self> {
        let name = Path::new("the built-in model");
        let config = parse_config(name, include_bytes!("../../models/builtin/config.json"))?;
        let tokenizer = include_str!("../../models/builtin/tokenizer.json").into();
        Self::assemble(name, config, tokenizer, Reader::in_place(BUILTIN_WEIGHTS))
    }

    pub(crate) fn load(folder: &Path) -> Result<Self> {
        let path = |name| Some(folder.join(NEXT).join(name)).filter(|next| next.exists()).unwrap_or(folder.join(name));
        if !path(CONFIG).is_file() {
            let problem = if folder.exists() {
                format!("is no model folder: it has no {CONFIG}")
            } else {
                "no such folder".into()
            };
            return Err(Error::model(
                folder.display(),
                format!("{problem}; give a folder that `threadcause train` wrote"),
            ));
        }
        let read = |name| std::fs::read(path(name)).map_err(|error| damaged(folder, name, error));
        let config = parse_config(folder, &read(CONFIG)?)?;
        let checked = |name| match (read(name)?, config.files.get(name)) {
            (bytes, Some(hash)) if *hash != hex(xxh3_64(&bytes)) => Err(damaged(
                folder,
                name,
                format!("it is cut off, changed, or not the one that {CONFIG} was written with"),
            )),
            (bytes, _) => Ok(bytes),
        };
        let (tokenizer, weights) = (String::from_utf8_lossy(&checked(TOKENIZER)?).into_owned(), checked(WEIGHTS)?);
        Self::assemble(folder, config, tokenizer, Reader::new(&weights))
    }

    fn assemble(folder: &Path, config: Config, tokenizer: String, file: Result<Reader, String>) -> Result<Self> {
        let tokenizer = Tokenizer::from_json(tokenizer).map_err(|problem| damaged(folder, TOKENIZER, problem))?;
        if tokenizer.size() > config.architecture.vocabulary {
            return Err(damaged(folder, TOKENIZER, "it has more tokens than the network"));
        }
        let read = |file: Reader| {
            let slots = config.layout().slots;
            let weights = slots.iter().map(|slot| {
                let matrix = file.matrix(&slot.name, slot.rows, slot.columns)?;
                Ok(if slot.may_be_int8() { matrix } else { matrix.widened() })
            });
            let outputs = Tasks { cause: config.labels.cause.len(), status: config.labels.status.len(), fix: 1 };
            let lexical = |(task, outputs)| {
                let name = format!("lexical.{task}");
                file.has(&format!("{name}.keys")).then(|| read_ngrams(&file, &name, outputs)).transpose()
            };
            let tasks = config.tasks.iter().map(|task| Task::read(&file, task, config.architecture.width));
            Ok(Self {
                weights: weights.collect::<Result<_, String>>()?,
                lexical: TASK_NAMES.zip(outputs).try_map(lexical)?,
                tasks: tasks.collect::<Result<_, _>>()?,
                trained_on: file.values("trained_on", Dtype::U64)?,
                last_run: read_last_run(&file)?,
                tokenizer: Arc::new(tokenizer),
                config,
            })
        };
        file.and_then(read).map_err(|problem: String| damaged(folder, WEIGHTS, problem))
    }

    /// The configuration is written last, so a folder that has a new one is whole.
    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        let mut writer = Writer::default();
        for (slot, matrix) in self.config.layout().slots.iter().zip(&self.weights) {
            writer.matrix(&slot.name, matrix);
        }
        for (task, ngrams) in TASK_NAMES.zip(self.lexical.as_ref()) {
            let Some(ngrams) = ngrams else { continue };
            write_ngrams(&mut writer, &format!("lexical.{task}"), ngrams);
        }
        self.tasks.iter().for_each(|task| task.write(&mut writer));
        writer.values("trained_on", Dtype::U64, &[self.trained_on.len()], &self.trained_on);
        if let Some(LastRun { trained_on, dev }) = &self.last_run {
            writer.values("last_run.trained_on", Dtype::U64, &[trained_on.len()], trained_on);
            writer.values("last_run.dev", Dtype::U64, &[dev.len()], dev);
        }
        let weights = writer.save(&folder.join(WEIGHTS))?;
        let tokenizer = self.tokenizer.json().as_bytes();
        write_atomically(&folder.join(TOKENIZER), tokenizer)?;
        let files = [(WEIGHTS.into(), hex(xxh3_64(&weights))), (TOKENIZER.into(), hex(xxh3_64(tokenizer)))].into();
        let tasks = self.tasks.iter().map(|task| task.config.clone()).collect();
        let config = Config { files, tasks, ..self.config.clone() };
        write_atomically_with(&folder.join(CONFIG), |file| {
            serde_json::to_writer_pretty(&mut *file, &config)?;
            writeln!(file)
        })
    }

    /// A quarter of the size: the large matrices as int8.
    pub(crate) fn compacted(mut self) -> Self {
        let slots = self.config.layout().slots;
        let narrow = |(matrix, slot): (Matrix, &Slot)| {
            if slot.may_be_int8() { matrix.narrowed() } else { matrix }
        };
        self.weights = self.weights.into_iter().zip(&slots).map(narrow).collect();
        for task in self.lexical.as_mut() {
            *task = task.take().map(|Ngrams { keys, rarity, weights }| {
                // A scale for each row saves nothing on short rows.
                let weights = if weights.columns > 2 { weights.narrowed() } else { weights };
                Ngrams { keys, rarity: rarity.narrowed(), weights }
            });
        }
        self
    }
}

pub(crate) fn write_ngrams<'a>(writer: &mut Writer<'a>, name: &str, ngrams: &'a Ngrams) {
    writer.values(&format!("{name}.keys"), Dtype::U32, &[ngrams.keys.len()], &ngrams.keys);
    writer.matrix(&format!("{name}.rarity"), &ngrams.rarity);
    writer.matrix(&format!("{name}.weights"), &ngrams.weights);
}

pub(crate) fn read_ngrams(file: &Reader, name: &str, outputs: usize) -> Result<Ngrams, String> {
    let keys: Vec<u32> = file.values(&format!("{name}.keys"), Dtype::U32)?;
    let rarity = file.matrix(&format!("{name}.rarity"), 1, keys.len())?;
    Ok(Ngrams { weights: file.matrix(&format!("{name}.weights"), keys.len(), outputs)?, rarity, keys })
}

fn read_last_run(file: &Reader) -> Result<Option<LastRun>, String> {
    if !file.has("last_run.trained_on") {
        return Ok(None);
    }
    let hashes = |name| file.values(name, Dtype::U64);
    Ok(Some(LastRun { trained_on: hashes("last_run.trained_on")?, dev: hashes("last_run.dev")? }))
}

fn parse_config(folder: &Path, bytes: &[u8]) -> Result<Config> {
    let refuse = |problem: &str| Err(Error::model(folder.display(), problem));
    let value: serde_json::Value = serde_json::from_slice(bytes).map_err(|error| damaged(folder, CONFIG, error))?;
    let Some(format) = value["format"].as_u64() else {
        return refuse(&format!(
            "is no threadcause model; to start from a pretrained encoder, train with it as {INIT}"
        ));
    };
    if format > FORMAT.into() || value["text"]["version"].as_u64().is_some_and(|version| version > text::VERSION.into())
    {
        return refuse(&format!("was written by a newer release (format {format}); upgrade threadcause to use it"));
    }
    let config: Config = serde_json::from_value(value).map_err(|error| damaged(folder, CONFIG, error))?;
    if config.text.version < text::VERSION {
        return refuse(&format!(
            "names text version {}, which no release wrote or reads; train the model anew",
            config.text.version
        ));
    }
    config.check().map_err(|problem| damaged(folder, CONFIG, problem))?;
    Ok(config)
}

fn damaged(folder: &Path, file: &str, problem: impl std::fmt::Display) -> Error {
    Error::model(
        folder.join(file).display(),
        format!("damaged: {problem}; copy the model folder again, or train it anew"),
    )
}

fn hex(hash: u64) -> String {
    format!("{hash:016x}")
}
