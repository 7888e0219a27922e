//! The threads and labels that a run is given, as they were read.

use super::data::Data;
use super::events::Listener;
use super::hold_out::{HeldOut, Rule};
use super::starter::starter_corpus;
use crate::label_file::{self, Entry};
use crate::model::config::LabelSets;
use crate::spelling::Spellings;
use crate::{Error, Labels, Result, Thread};

pub(super) struct Sources {
    /// None for the starter corpus.
    pub data: Option<Vec<Thread>>,
    /// None for a share of the data.
    pub dev: Option<Vec<Thread>>,
    pub entries: Vec<Entry>,
    pub hold_out: Vec<Rule>,
}

impl Sources {
    /// The spelling of the `known` labels wins over the data's.
    pub(super) fn into_data(mut self, known: &LabelSets, listener: &Listener) -> Result<Data> {
        self.data.get_or_insert_with(starter_corpus);
        self.label(known, listener)?;
        let held = HeldOut::by(&self.hold_out, &Vec::from_iter(self.data.iter().chain(&self.dev).flatten()), listener)?;
        self.drop_further_fields();
        Data::split(self.data.unwrap_or_default(), self.dev, &held, listener)
    }

    /// Whether what is given is what is `stored`. What is not given is taken to be the same.
    pub(super) fn agree_with(mut self, stored: &Data, known: &LabelSets, listener: &Listener) -> Result<bool> {
        if !self.entries.is_empty() {
            self.data.get_or_insert_with(starter_corpus);
        }
        self.label(known, listener)?;
        let held = HeldOut::of(&stored.held_out);
        let all = match &self.data {
            Some(data) => Vec::from_iter(data.iter().chain(self.dev.iter().flatten()).chain(&stored.held_out)),
            None => Vec::from_iter(stored.train.iter().chain(&stored.dev).chain(&stored.held_out)),
        };
        if !self.hold_out.is_empty() && !HeldOut::by(&self.hold_out, &all, listener).is_ok_and(|given| given == held) {
            return Ok(false);
        }
        self.drop_further_fields();
        let Some(threads) = self.data else {
            return Ok(self.dev.is_none_or(|dev| dev.iter().filter(|thread| !held.has(thread)).eq(&stored.dev)));
        };
        let has_dev = self.dev.is_some();
        let Ok(given) = Data::split(threads.clone(), self.dev, &held, listener) else { return Ok(false) };
        if has_dev || given.train == stored.train {
            return Ok(given.train == stored.train && given.dev == stored.dev && given.held_out == stored.held_out);
        }
        // The run may have had a dev set of its own.
        Ok(Data::split(threads, Some(stored.dev.clone()), &held, listener)
            .is_ok_and(|given| given.train == stored.train))
    }

    pub(super) fn join_label_files(&mut self) -> Result<()> {
        let threads: usize = self.sets().map(|threads| threads.len()).sum();
        let entries = std::mem::take(&mut self.entries);
        let used: usize = self.sets().map(|threads| label_file::join(threads, &entries)).sum();
        if used == 0
            && threads > 0
            && let Some(entry) = entries.first()
        {
            return Err(Error::Training(format!(
                "none of the {} entries of the label files has the id or the link of a thread (the first is {:?}); \
                 `threadcause convert` shows the threads' ids",
                entries.len(),
                entry.id
            )));
        }
        Ok(())
    }

    /// Leaves only the threads that have a label.
    fn label(&mut self, known: &LabelSets, listener: &Listener) -> Result<()> {
        self.join_label_files()?;
        let labels = self.sets().flatten().filter_map(|thread| thread.labels.as_mut());
        labels.for_each(Labels::fill_with_likeliest);
        let mut spellings = Spellings::new(&known.cause, &known.status);
        spellings.unify_all(self.sets().flatten())?;
        spellings.summary().into_iter().for_each(|note| listener.note(note));
        self.sets().for_each(|threads| keep_labelled(threads, listener));
        Ok(())
    }

    /// A checkpoint has no need of them.
    fn drop_further_fields(&mut self) {
        self.sets().flatten().for_each(|thread| thread.extra.clear());
    }

    pub(super) fn sets(&mut self) -> impl Iterator<Item = &mut Vec<Thread>> {
        self.data.iter_mut().chain(&mut self.dev)
    }
}

fn keep_labelled(threads: &mut Vec<Thread>, listener: &Listener) {
    let (read, mut lost_fixes) = (threads.len(), 0);
    threads.retain_mut(|thread| {
        if thread.fix().is_some_and(|fix| thread.post_index(fix).is_none()) {
            thread.labels.iter_mut().for_each(|labels| labels.fix = None);
            lost_fixes += 1;
        }
        thread.has_labels()
    });
    if threads.len() < read {
        listener.note(format!("Skipped {} threads without labels.", read - threads.len()));
    }
    if lost_fixes > 0 {
        listener.warn(format!("{lost_fixes} threads name a fix post that they do not have; that label is ignored"));
    }
}
