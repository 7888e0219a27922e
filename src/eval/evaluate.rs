//! Runs a model over labelled threads.

use std::ops::ControlFlow;

use super::bootstrap::Intervals;
use super::report::Report;
use super::sample::Sample;
use super::tally::Tally;
use crate::option_names::LABEL_COLUMN;
use crate::{Classifier, Error, Result, Thread};

/// Threads held in memory at a time.
const CHUNK: usize = 256;

impl Classifier {
    /// Scores the model on those of `threads` that have labels, counting each thread once.
    ///
    /// ```
    /// use threadcause::{Classifier, read_threads};
    ///
    /// let threads = read_threads("eval/starter/shape_mismatch.jsonl").collect::<Result<Vec<_>, _>>()?;
    /// let report = Classifier::builtin()?.evaluate(threads)?;
    /// assert_eq!(report.threads, 5);
    /// assert!(report.cause.unwrap().accuracy >= 0.8);
    /// # Ok::<(), threadcause::Error>(())
    /// ```
    pub fn evaluate(&self, threads: impl IntoIterator<Item = Thread>) -> Result<Report> {
        self.evaluate_with("the data", threads, |_| ControlFlow::Continue(()))
    }

    /// The same, with a `name` for the threads in errors, and a callback that hears how many have been scored. If it
    /// breaks, the result is [`Error::Stopped`].
    pub fn evaluate_with(
        &self,
        name: &str,
        threads: impl IntoIterator<Item = Thread>,
        mut on_progress: impl FnMut(usize) -> ControlFlow<()>,
    ) -> Result<Report> {
        let mut sample = Sample::gather(threads.into_iter(), self.model())?;
        let (mut tally, mut scored) = (Tally::new(sample.selection.clone()), 0);
        while let chunk = sample.by_ref().take(CHUNK).collect::<Result<Vec<Thread>>>()?
            && !chunk.is_empty()
        {
            score(self, &chunk, &mut tally)?;
            scored += chunk.len();
            if on_progress(scored).is_break() {
                return Err(Error::Stopped { step: None });
            }
        }
        let report = tally.report(Intervals::Bootstrap);
        if report.threads == 0 {
            let remedy = format!("give records a \"labels\" object, or name a table's column with {LABEL_COLUMN}");
            return Err(Error::input(name, format!("no thread has labels; {remedy}")));
        }
        if report.cause.is_none() && report.status.is_none() && report.fix.is_none() && report.tasks.is_empty() {
            return Err(Error::input(name, format!("nothing can be scored. {}", report.notes.join(" "))));
        }
        Ok(report)
    }
}

fn score(classifier: &Classifier, threads: &[Thread], tally: &mut Tally) -> Result<()> {
    let model = classifier.model();
    let labelled = threads.iter().filter(|thread| thread.has_labels());
    labelled.filter_map(|thread| model.met(thread)).for_each(|met| tally.add_overlap(met));
    let mut questions = Vec::new();
    for (thread, prediction) in threads.iter().zip(classifier.label_all(threads)?) {
        tally.add(thread, &prediction);
        tally.add_own_tasks(thread, &prediction, &model.tasks);
        if thread.posts.len() <= 1 {
            tally.add_question_alone(thread, &prediction);
        } else if thread.cause().is_some() {
            questions.push(thread.question_alone());
        }
    }
    for (question, prediction) in questions.iter().zip(classifier.label_all(&questions)?) {
        tally.add_question_alone(question, &prediction);
    }
    Ok(())
}
