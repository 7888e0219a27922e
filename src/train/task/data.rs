//! The labelled threads of a task's run.

use crate::definitions::Definition;
use crate::model::Model;
use crate::option_names::{LABEL_COLUMN, LABEL_SET, TASK};
use crate::task_labels::{Gathered, Source, gather};
use crate::train::data::{Data, listed};
use crate::train::events::Listener;
use crate::train::hold_out::HeldOut;
use crate::train::sources::Sources;
use crate::{Error, Result};

/// The task that a run is asked for.
pub(in crate::train) struct Wanted {
    pub name: String,
    /// Empty without a label set.
    pub definitions: Vec<Definition>,
    pub names_label_column: bool,
}

impl Wanted {
    /// Every thread of it has the task's labels. None is set aside for dev, as cross-validation serves in its place.
    pub(super) fn data(&self, mut sources: Sources, model: &Model, listener: &Listener) -> Result<Data> {
        if sources.data.is_none() && self.definitions.is_empty() {
            return Err(Error::Training(format!("{TASK} needs labelled threads as data, or {LABEL_SET}, or both")));
        }
        sources.join_label_files()?;
        self.label(&mut sources, model, listener);
        for threads in sources.sets() {
            let skipped = threads.extract_if(.., |thread| thread.task(&self.name).is_none()).count();
            if skipped > 0 {
                listener.note(format!("Skipped {skipped} threads without labels."));
            }
        }
        if sources.data.as_ref().is_some_and(Vec::is_empty) {
            let of_set = if self.definitions.is_empty() { "" } else { " of the label set" };
            return Err(Error::Training(format!(
                "no thread has a label{of_set}; give a table with a label column or issues with labels, or name the \
                 column with {LABEL_COLUMN}"
            )));
        }
        let Sources { data, dev, hold_out, .. } = sources;
        let held = HeldOut::by(&hold_out, &Vec::from_iter(data.iter().chain(&dev).flatten()), listener)?;
        let has_dev = dev.is_some();
        let Some(threads) = data else {
            let (held_out, dev) = dev.into_iter().flatten().partition(|thread| held.has(thread));
            return Ok(Data { dev, held_out, ..Data::default() });
        };
        let mut data = Data::split(threads, dev, &held, listener)?;
        if !has_dev {
            data.train.append(&mut data.dev);
        }
        Ok(data)
    }

    fn label(&self, sources: &mut Sources, model: &Model, listener: &Listener) {
        let mut threads = Vec::from_iter(sources.sets().flatten());
        let source =
            Source::named(self.names_label_column, &threads).or_else(|| Source::to_learn(&self.name, &threads, model));
        source.iter().for_each(|source| listener.note(format!("The labels are read from {}.", source.describe())));
        let defined = Vec::from_iter(self.definitions.iter().map(|definition| definition.name.clone()));
        let Gathered { respelled, left_out } = gather(&self.name, source.as_ref(), &mut threads, &defined, true);
        respelled.into_iter().for_each(|note| listener.note(note));
        if !left_out.is_empty() {
            let left_out = listed(&left_out.iter().map(|(label, count)| (label.as_str(), *count)).collect());
            listener.warn(format!("labels that the label set lacks are not learnt: {left_out}"));
        }
    }
}
