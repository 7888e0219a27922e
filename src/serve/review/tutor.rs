//! Suggests the labels of a user's own task: at first from their definitions, and then from every decision too.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use super::ledger::Ledger;
use crate::definitions::Definition;
use crate::model::task::Task;
use crate::task_labels::{Source, gather};
use crate::train::Recipe;
use crate::train::task::fit::{Example, Lessons};
use crate::{Classifier, Result, TaskVerdict, Thread};

/// Of the labels that came with the threads. More would hold up the page, since each decision refits the task.
const MOST_GIVEN: usize = 600;

/// The task that a review is for.
pub(crate) struct OwnLabels {
    pub task: String,
    pub definitions: Vec<Definition>,
    /// As the user named it, for the `train` command.
    pub file: String,
    pub names_label_column: bool,
}

impl OwnLabels {
    pub(super) fn check_decisions(&self, decided: &[Thread], warn: impl Fn(String)) {
        let labels = decided.iter().filter_map(|thread| thread.task(&self.task)).flatten();
        let lacking =
            BTreeSet::from_iter(labels.filter(|label| self.definitions.iter().all(|own| own.name != **label)));
        if !lacking.is_empty() {
            warn(format!(
                "{}: lacks labels of earlier decisions, which are kept but teach nothing: {lacking:?}",
                self.file
            ));
        }
    }
}

pub(in crate::serve) struct Tutor {
    pub(in crate::serve) own: OwnLabels,
    pub(super) labels: Vec<String>,
    defined: Vec<Thread>,
    defined_vectors: Vec<Vec<f32>>,
    /// Earlier decisions on threads that this review lacks.
    others: Vec<Thread>,
    /// The encoder's vector of each question, by content hash.
    vectors: HashMap<u64, Vec<f32>>,
    /// The task, with the number of decisions that had been written when it was fitted.
    fitted: Mutex<Option<(u32, Arc<Task>)>>,
}

impl Tutor {
    pub(super) fn new(
        own: OwnLabels,
        classifier: &Classifier,
        mut vectors: HashMap<u64, Vec<f32>>,
        others: Vec<Thread>,
    ) -> Result<Self> {
        vectors.extend(others.iter().map(Thread::content_hash).zip(classifier.question_vectors(&others)?));
        let defined = Vec::from_iter(own.definitions.iter().map(Definition::as_question));
        let labels = own.definitions.iter().map(|definition| definition.name.clone()).collect();
        let defined_vectors = classifier.question_vectors(&defined)?;
        Ok(Self { own, labels, defined, defined_vectors, others, vectors, fitted: Mutex::new(None) })
    }

    /// Puts the set's labels that came with the threads under the task's name. A thread with none of them is open.
    pub(super) fn find_given(&self, threads: &mut [Thread], classifier: &Classifier) {
        let task = &self.own.task;
        let mut outlines = Vec::from_iter(threads.iter().map(|thread| thread.outline(&[task])));
        let mut labelled = Vec::from_iter(&mut outlines);
        let source = Source::named(self.own.names_label_column, &labelled)
            .or_else(|| Source::holding(task, &self.labels, &labelled, classifier.model()));
        gather(task, source.as_ref(), &mut labelled, &self.labels, true);
        for (thread, outline) in threads.iter_mut().zip(&outlines) {
            if let Some(given) = outline.task(task).filter(|given| !given.is_empty()) {
                let labels = thread.labels.get_or_insert_default();
                labels.tasks.insert(task.clone(), given.into());
                labels.cause = outline.cause().map(String::from);
            }
        }
    }

    /// The task as the decisions so far teach it. Saving a decision does not wait for the fitting.
    pub(super) fn task(&self, threads: &[Thread], ledger: &Mutex<Ledger>) -> Arc<Task> {
        let (name, mut fitted) = (&self.own.task, self.fitted.lock().unwrap());
        let ledger = ledger.lock().unwrap();
        let writes = ledger.writes();
        if let Some((_, task)) = fitted.as_ref().filter(|(then, _)| *then == writes) {
            return Arc::clone(task);
        }
        let decisions = Vec::from_iter(threads.iter().map(|thread| ledger.find(thread)?.tasks.get(name).cloned()));
        drop(ledger);
        let pairs = || threads.iter().zip(&decisions);
        let decided = pairs().filter_map(|(thread, decision)| Some((thread, decision.as_deref()?)));
        let open = pairs().filter(|(_, decision)| decision.is_none()).map(|(thread, _)| thread);
        let given = Vec::from_iter(open.filter(|thread| thread.task(name).is_some()));
        let given = given.iter().copied().step_by(given.len().div_ceil(MOST_GIVEN).max(1));
        let stated = self.others.iter().chain(given).filter_map(|thread| Some((thread, thread.task(name)?)));
        let examples = decided.chain(stated);
        let examples =
            examples.filter_map(|(thread, given)| Example::new(thread, self.vector(thread), given, &self.labels));
        let lessons = Lessons {
            name,
            labels: &self.labels,
            definitions: Example::of_definitions(&self.defined, &self.defined_vectors),
            examples: examples.collect(),
            dev: Vec::new(),
        };
        let task = Arc::new(lessons.fit(Recipe::default().confident_accuracy).0);
        *fitted = Some((writes, Arc::clone(&task)));
        task
    }

    pub(super) fn suggestion(&self, task: &Task, thread: &Thread) -> TaskVerdict {
        task.verdict(thread, self.vector(thread))
    }

    pub(super) fn sureness(&self, task: &Task, thread: &Thread) -> f32 {
        let shares = Vec::from_iter(self.suggestion(task, thread).scores.into_iter().map(|(_, share)| share));
        task.config.calibration.answer(&shares).1
    }

    fn vector(&self, thread: &Thread) -> &[f32] {
        &self.vectors[&thread.content_hash()]
    }
}
