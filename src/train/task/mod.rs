//! Adds a task of the user's own to a model. The network stays as it is, and so do the cause, the status and the fix.

mod calibrate;
mod carry;
mod data;
pub(crate) mod fit;

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub(super) use self::carry::carry;
pub(super) use self::data::Wanted;
use self::fit::{Example, Lessons};
use super::calibrate::LEAST_TO_JUDGE;
use super::checkpoint::Checkpoint;
use super::data::{Data, counts, listed};
use super::events::{Event, Listener};
use super::recipe::Recipe;
use super::sources::Sources;
use super::start::Start;
use super::tasks::MOST_LABELS;
use crate::definitions::Definition;
use crate::device::auto::Work;
use crate::eval::{Intervals, OwnTaskReport, OwnTaskTally};
use crate::model::Model;
use crate::model::task::Task;
use crate::option_names::{INIT, LABEL_COLUMN, LABEL_SET, TASK};
use crate::{Classifier, Device, Error, Result, Thread};

/// Threads between two looks at whether the caller wants to stop.
const CHUNK: usize = 256;

/// Learns the task, and saves the model. Gives its figures.
pub(super) fn run(
    wanted: &Wanted,
    recipe: &Recipe,
    sources: Sources,
    device: Device,
    checkpoint: Checkpoint,
    listener: &Listener,
) -> Result<Value> {
    let name = &wanted.name;
    let model = starting_model(recipe, listener)?;
    let data = wanted.data(sources, &model, listener)?;
    let labels = labels(wanted, &data, listener)?;
    let sets = [&data.train, &data.dev, &data.held_out];
    let work = Work::PREDICTION.times(sets.iter().map(|threads| threads.len()).sum());
    let classifier = Classifier::new(model, &device.open_for(work, |warning| listener.warn(warning))?)?;
    let defined = Vec::from_iter(wanted.definitions.iter().map(Definition::as_question));
    let [train, dev, held_out, definitions] =
        [&data.train, &data.dev, &data.held_out, &defined].map(|threads| questions(&classifier, threads, listener));
    let (train, dev, held_out, definitions) = (train?, dev?, held_out?, definitions?);
    let examples = |threads, vectors| examples(name, &labels, threads, vectors);
    let lessons = Lessons {
        name,
        labels: &labels,
        definitions: Example::of_definitions(&defined, &definitions),
        examples: examples(&data.train, &train),
        dev: examples(&data.dev, &dev),
    };
    let (task, cases) = lessons.fit(recipe.confident_accuracy);

    let mut validated = OwnTaskTally::default();
    for case in cases {
        let truth = Vec::from_iter(case.truth.iter().map(|&label| labels[label].clone()));
        validated.add(&truth, &task.config.verdict(&case.scores));
    }
    let reports = [
        ("cross_validated", "Cross-validated", validated.report(Intervals::Skip)),
        ("dev", "Dev", scored(&task, &data.dev, &dev)),
        ("held_out", "Held out", scored(&task, &data.held_out, &held_out)),
    ];
    let mut figures = json!({"added_task": name, "labels": labels, "threads": data.train.len()});
    for (key, title, report) in reports {
        let Some(OwnTaskReport { threads, macro_f1, micro_f1, accuracy, classes, .. }) = report else { continue };
        listener.note(format!("{title}: macro-F1 {macro_f1:.3}, accuracy {accuracy:.3}, on {threads} threads."));
        let f1 = BTreeMap::from_iter(classes.into_iter().map(|(label, class)| (label, class.f1)));
        figures[key] =
            json!({"threads": threads, "macro_f1": macro_f1, "micro_f1": micro_f1, "accuracy": accuracy, "f1": f1});
    }
    if task.config.calibration.threshold.is_none() {
        listener.note(format!("With fewer than {LEAST_TO_JUDGE} labelled threads, no answer is marked confident."));
    }
    listener.go_on()?;
    checkpoint.publish(&with_task(classifier.into_model(), task, listener), std::slice::from_ref(&figures))?;
    checkpoint.remove();
    Ok(figures)
}

fn starting_model(recipe: &Recipe, listener: &Listener) -> Result<Model> {
    let Recipe { init, seed, confident_accuracy, .. } = recipe.clone();
    let model = Start::trained(recipe)?.ok_or_else(|| {
        let problem = "is neither builtin nor a folder that `threadcause train` wrote";
        Error::model(&init, format!("{problem}, and {TASK} adds to a trained model; change {INIT}, or leave it out"))
    })?;
    if *recipe != (Recipe { init, seed, confident_accuracy, ..Recipe::default() }) {
        listener.warn(format!("{TASK} leaves the network as it is, so only init and confident_accuracy apply"));
    }
    Ok(model)
}

/// Those of the label set in its order, or else those of the training threads.
fn labels(Wanted { name, definitions, .. }: &Wanted, data: &Data, listener: &Listener) -> Result<Vec<String>> {
    let lists = || data.train.iter().filter_map(|thread| thread.task(name));
    let counts = counts(lists().flatten().map(String::as_str));
    let labels: Vec<String> = match definitions.is_empty() {
        true => counts.keys().map(|label| label.to_string()).collect(),
        false => definitions.iter().map(|definition| definition.name.clone()).collect(),
    };
    if labels.len() > MOST_LABELS {
        return Err(Error::Training(format!(
            "the task has {} different labels, and at most {MOST_LABELS} can be learnt; check that {LABEL_COLUMN} names \
             the right column, or choose among them with {LABEL_SET}",
            labels.len()
        )));
    }
    if labels.is_empty() || labels.len() == 1 && !lists().any(<[_]>::is_empty) {
        return Err(Error::Training("there is nothing to learn: a task needs at least two different labels".into()));
    }
    let count = |label: &String| counts.get(label.as_str()).copied().unwrap_or_default();
    let mut counts = BTreeMap::from_iter(labels.iter().map(|label| (label.as_str(), count(label))));
    data.describe_sizes(listener);
    listener.note(format!("Labels: {}.", listed(&counts)));
    counts.retain(|_, count| *count < 3);
    if definitions.is_empty() && !counts.is_empty() {
        let rare = listed(&counts);
        listener
            .warn(format!("some labels have too few threads to be learnt well: {rare}; {LABEL_SET} can define them"));
    }
    Ok(labels)
}

/// The encoder's vector of each thread's question.
fn questions(classifier: &Classifier, threads: &[Thread], listener: &Listener) -> Result<Vec<Vec<f32>>> {
    let mut vectors = Vec::new();
    for chunk in threads.chunks(CHUNK) {
        listener.go_on()?;
        vectors.extend(classifier.question_vectors(chunk)?);
        listener.tell(Event::Encoded { threads: vectors.len(), total: threads.len() });
    }
    Ok(vectors)
}

fn examples<'a>(task: &str, labels: &[String], threads: &'a [Thread], vectors: &'a [Vec<f32>]) -> Vec<Example<'a>> {
    let pairs = threads.iter().zip(vectors);
    pairs.filter_map(|(thread, question)| Example::new(thread, question, thread.task(task)?, labels)).collect()
}

fn scored(task: &Task, threads: &[Thread], vectors: &[Vec<f32>]) -> Option<OwnTaskReport> {
    let mut tally = OwnTaskTally::default();
    for (thread, question) in threads.iter().zip(vectors) {
        tally.add(thread.task(&task.config.name).unwrap_or_default(), &task.verdict(thread, question));
    }
    tally.report(Intervals::Skip)
}

fn with_task(mut model: Model, task: Task, listener: &Listener) -> Model {
    let name = &task.config.name;
    if model.tasks.extract_if(.., |earlier| earlier.config.name == *name).count() > 0 {
        listener.warn(format!("the starting model's task {name:?} is replaced by what this run's data alone teaches"));
    }
    model.config.network = Some(model.weights_hash().into());
    model.tasks.push(task);
    model
}
