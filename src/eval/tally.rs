//! Collecting predictions, with a few numbers kept of each thread and none of its posts.

use std::collections::{BTreeMap, BTreeSet};

use super::fix::FixTally;
use super::overlap::Overlap;
use super::own_task::OwnTaskTally;
use super::report::{Report, Slice, TaskReport};
use super::sample::Selection;
use super::task_tally::TaskTally;
use super::{Case, Intervals};
use crate::model::Met;
use crate::model::task::Task;
use crate::{Prediction, Thread};

const NAMES_SHOWN: usize = 8;

/// Takes labelled threads with their predictions, and gives a [`Report`].
#[derive(Default)]
pub(crate) struct Tally {
    threads: usize,
    overlap: Overlap,
    selection: Selection,
    cause: TaskTally,
    status: TaskTally,
    question_alone: TaskTally,
    fix: FixTally,
    own_tasks: BTreeMap<String, OwnTaskTally>,
    /// Tasks that threads have labels for, and the model lacks.
    unknown_tasks: BTreeSet<String>,
}

impl Tally {
    pub(crate) fn new(selection: Selection) -> Self {
        Self { selection, ..Self::default() }
    }

    pub(crate) fn add(&mut self, thread: &Thread, prediction: &Prediction) {
        self.threads += 1;
        self.cause.add(thread, thread.cause(), prediction.cause.as_ref());
        self.status.add(thread, thread.status(), prediction.status.as_ref());
        self.fix.add(thread, prediction);
    }

    /// `tasks` are the model's.
    pub(crate) fn add_own_tasks(&mut self, thread: &Thread, prediction: &Prediction, tasks: &[Task]) {
        for Task { config, trained_on, .. } in tasks {
            let tally = self.own_tasks.entry(config.name.clone()).or_default();
            let Some(truth) = thread.task(&config.name) else { continue };
            tally.add(truth, &prediction.tasks[&config.name]);
            tally.keep_errors(thread, truth, &prediction.tasks[&config.name]);
            tally.trained_on += usize::from(trained_on.binary_search(&thread.content_hash()).is_ok());
        }
        let stated = thread.labels.iter().flat_map(|labels| labels.tasks.keys());
        self.unknown_tasks.extend(stated.filter(|name| !prediction.tasks.contains_key(*name)).cloned());
    }

    /// Takes the prediction for [`Thread::question_alone`].
    pub(crate) fn add_question_alone(&mut self, thread: &Thread, prediction: &Prediction) {
        self.question_alone.add(thread, thread.cause(), prediction.cause.as_ref());
    }

    /// Counts a thread that the model had met before.
    pub(crate) fn add_overlap(&mut self, met: Met) {
        self.overlap.add(met);
    }

    pub(crate) fn report(&self, intervals: Intervals) -> Report {
        let mut notes = self.selection.notes();
        let mut cause = self.cause.report("cause", self.threads, intervals, &mut notes);
        if let Some(cause) = &mut cause {
            let TaskTally { cases, labels, .. } = &self.question_alone;
            cause.question_alone = Slice::of(cases, &labels.names, intervals);
            let basis = |case: &Case| Some(self.cause.bases.names[case.basis?].clone());
            cause.by_basis = Some(Slice::by(&self.cause, intervals, basis));
        }
        let status = self.status.report("status", self.threads, intervals, &mut notes);
        let fix = self.fix.report(intervals).map_err(|why| notes.push(format!("The fix is not scored: {why}."))).ok();
        let own_task = |(name, tally): (&String, &OwnTaskTally)| {
            let report = tally.report(intervals);
            notes.extend(match &report {
                Some(report) => lacking(name, &report.unknown_labels, tally.threads_with_unknown),
                None => Some(format!("The task {name} is not scored: no thread has a label for it.")),
            });
            Some((name.clone(), report?))
        };
        let tasks = self.own_tasks.iter().filter_map(own_task).collect();
        let unknown = self.unknown_tasks.iter().take(NAMES_SHOWN).map(|name| crate::secrets::quoted(name, 60));
        notes.extend(unknown.map(|name| format!("The model has no task {name}.")));
        Report {
            threads: self.threads,
            trained_on: self.overlap.trained_on(),
            overlap: self.overlap,
            duplicates: self.selection.duplicates,
            cause,
            status,
            fix,
            tasks,
            notes,
        }
    }
}

impl TaskTally {
    fn report(&self, task: &str, threads: usize, intervals: Intervals, notes: &mut Vec<String>) -> Option<TaskReport> {
        if self.cases.is_empty() {
            let why = if self.labelled == 0 { "no thread has a label for it" } else { "the model does not predict it" };
            notes.push(format!("The {task} is not scored: {why}."));
            return None;
        }
        if self.cases.len() < threads {
            notes.push(format!("The {task} is scored on the {} of {threads} threads that have one.", self.cases.len()));
        }
        let count = self.cases.iter().filter(|case| case.truth_score.is_none()).count();
        let report = TaskReport::of(self, intervals);
        notes.extend(lacking(task, &report.unknown_labels, count));
        Some(report)
    }
}

fn lacking(task: &str, labels: &[String], threads: usize) -> Option<String> {
    let mut names: Vec<&str> = labels.iter().map(String::as_str).take(NAMES_SHOWN).collect();
    names.extend((labels.len() > names.len()).then_some("…"));
    (!labels.is_empty()).then(|| {
        format!(
            "The model lacks the {task} label of {threads} of the threads ({}). They count as wrong; \
             `threadcause train` makes a model with your own labels.",
            names.join(", ")
        )
    })
}
