//! Whole predictions: the model's verdicts, the error with its known fix, and look-alikes.

use std::sync::Arc;

use rayon::prelude::*;

use crate::known::Finding;
use crate::similar::builtin;
use crate::{Archive, Classifier, Prediction, Result, Thread};

impl Classifier {
    /// The prediction for one thread. It fails only if the device does.
    pub fn predict(&self, thread: &Thread) -> Result<Prediction> {
        Ok(self.predict_all(std::slice::from_ref(thread))?.remove(0))
    }

    /// The predictions for several threads, in their order, using all cores or the GPU.
    pub fn predict_all(&self, threads: &[Thread]) -> Result<Vec<Prediction>> {
        self.diagnose_with(threads, |thread, prediction| prediction.similar = builtin::look_alikes(thread, prediction))
    }

    /// Each thread with its prediction, in order, for an input of any length. Reading, the model and the caller's own
    /// work overlap, in bounded memory. An error in the input is passed on in its place.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use threadcause::{Classifier, read_threads};
    ///
    /// let classifier = Arc::new(Classifier::builtin()?);
    /// let mut causes = Vec::new();
    /// for result in classifier.predict_stream(read_threads("examples/thread.json")) {
    ///     let (_thread, prediction) = result?;
    ///     causes.extend(prediction.cause.map(|cause| cause.label));
    /// }
    /// assert_eq!(causes, ["memory_retention"]);
    /// # Ok::<(), threadcause::Error>(())
    /// ```
    pub fn predict_stream<I>(
        self: &Arc<Self>,
        threads: I,
    ) -> impl Iterator<Item = Result<(Thread, Prediction)>> + Send + use<I>
    where
        I: Iterator<Item = Result<Thread>> + Send + 'static,
    {
        let batches = self.stream(threads, |classifier, batch| {
            let mut threads = Vec::new();
            let places = Vec::from_iter(batch.into_iter().map(|read| read.map(|thread| threads.push(thread))));
            let predictions = classifier.predict_all(&threads)?;
            let mut pairs = threads.into_iter().zip(predictions);
            Ok(Vec::from_iter(places.into_iter().filter_map(|place| place.map(|()| pairs.next()).transpose())))
        });
        batches.flat_map(|batch| batch.unwrap_or_else(|error| vec![Err(error)]))
    }

    fn diagnose_with(
        &self,
        threads: &[Thread],
        finish: impl Fn(&Thread, &mut Prediction) + Sync,
    ) -> Result<Vec<Prediction>> {
        let mut findings = Vec::new();
        // Unlike `join`, this keeps a wait for the GPU on the caller's thread, where it holds up no core of the pool.
        let scores = rayon::in_place_scope(|scope| {
            scope.spawn(|_| findings = threads.par_iter().map(Finding::of).collect());
            self.score_all(threads)
        })?;
        let predictions = threads.par_iter().zip(scores).zip(findings).map(|((thread, scores), finding)| {
            let meaning = builtin::meaning(&scores.question, self);
            let mut prediction = Prediction { meaning, ..self.prediction(thread, scores) };
            finding.add_to(&mut prediction);
            finish(thread, &mut prediction);
            prediction
        });
        Ok(predictions.collect())
    }
}

/// The user's own threads to search. One archive may serve for both.
#[derive(Default)]
pub(crate) struct Archives {
    /// In place of the built-in look-alikes.
    pub(crate) similar_in: Option<Arc<Archive>>,
    pub(crate) duplicates_in: Option<Arc<Archive>>,
}

impl Archives {
    pub(crate) fn predict(
        &self,
        classifier: &Classifier,
        threads: &[Thread],
        explain: bool,
    ) -> Result<Vec<Prediction>> {
        let mut predictions = match (explain, &self.similar_in) {
            (true, _) => threads.iter().map(|thread| classifier.explain(thread)).collect(),
            (false, Some(_)) => classifier.diagnose_with(threads, |_, _| ()),
            (false, None) => classifier.predict_all(threads),
        }?;
        for (thread, prediction) in threads.iter().zip(&mut predictions).filter(|(_, found)| !found.no_error) {
            if let Some(archive) = &self.similar_in {
                prediction.similar = archive.look_alikes(thread, classifier)?;
            }
            if let Some(archive) = &self.duplicates_in {
                prediction.duplicates = archive.duplicates(thread, classifier)?;
            }
        }
        Ok(predictions)
    }
}
