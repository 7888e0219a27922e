//! A loaded model: predicting and scoring.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use threadcause::{Error, Prediction, Result, Thread};

use crate::sources::Input;
use crate::worker::{self, Caller, Message, OnInterrupt};

#[pyclass(frozen, module = "threadcause._native")]
pub struct Classifier(Arc<threadcause::Classifier>);

/// What to add to each prediction.
#[derive(FromPyObject)]
struct Extras {
    explain: bool,
    duplicates_in: Option<Input>,
}

/// The rows that a thread came from, and the cells of its prediction.
type Cells = (Vec<usize>, Vec<String>);

#[pymethods]
impl Classifier {
    #[new]
    fn new(model: Option<PathBuf>, device: String, listener: &Bound<PyAny>) -> PyResult<Self> {
        let open = move |_: &Caller| threadcause::Classifier::open(model.as_deref(), device.parse()?);
        Ok(Self(worker::run(listener, OnInterrupt::Leave, open)?.into()))
    }

    /// Each prediction as JSON.
    fn predict(&self, input: Input, extras: Extras, listener: &Bound<PyAny>) -> PyResult<Vec<String>> {
        let total = input.expected();
        self.each(input, extras, listener, total, |_, prediction| {
            (1, serde_json::to_string(prediction).expect("its keys are strings"))
        })
    }

    fn cells(&self, input: Input, rows: usize, extras: Extras, listener: &Bound<PyAny>) -> PyResult<Vec<Cells>> {
        self.each(input, extras, listener, Some(rows), |thread, prediction| {
            (thread.rows().len(), (thread.rows(), prediction.cells().map(|(_, cell)| cell).collect()))
        })
    }

    #[staticmethod]
    fn columns() -> Vec<&'static str> {
        Prediction::default().cells().map(|(column, _)| column).collect()
    }

    /// What the command prints for a log, under a heading.
    fn diagnose(&self, heading: String, log: String, listener: &Bound<PyAny>) -> PyResult<String> {
        let classifier = Arc::clone(&self.0);
        worker::run(listener, OnInterrupt::Leave, move |_| {
            let mut thread = threadcause::read_text(&log);
            thread.id = heading;
            Ok(classifier.predict(&thread)?.text(&thread))
        })
    }

    /// The figures as JSON.
    fn evaluate(&self, input: Input, listener: &Bound<PyAny>) -> PyResult<String> {
        let classifier = Arc::clone(&self.0);
        worker::run(listener, OnInterrupt::Leave, move |caller| {
            let (threads, failures) = input.collect(caller)?;
            failures.iter().for_each(|failure| caller.warn(failure));
            let total = threads.len();
            let report = classifier.evaluate_with("the data", threads, |scored| {
                caller.tell(Message::threads(scored, Some(total)));
                caller.flow()
            })?;
            report.overlap_warning().into_iter().for_each(|warning| caller.warn(warning));
            Ok(serde_json::to_string(&report).expect("its keys are strings or booleans"))
        })
    }
}

impl Classifier {
    /// `form` gives what to return of a prediction, and its share of `total`. What cannot be read is a warning, unless
    /// nothing can.
    fn each<T: Send + 'static>(
        &self,
        input: Input,
        extras: Extras,
        listener: &Bound<PyAny>,
        total: Option<usize>,
        form: fn(&Thread, &Prediction) -> (usize, T),
    ) -> PyResult<Vec<T>> {
        let classifier = Arc::clone(&self.0);
        worker::run(listener, OnInterrupt::Leave, move |caller| {
            let (mut results, mut failures, mut done) = (Vec::new(), Vec::new(), 0);
            let archive = extras.duplicates_in.map(|input| input.archive(caller)).transpose()?;
            for result in predictions(&classifier, input, extras.explain, caller)? {
                caller.go_on()?;
                match result {
                    Ok((thread, mut prediction)) => {
                        if let Some(archive) = archive.as_ref().filter(|_| !prediction.no_error) {
                            prediction.duplicates = archive.duplicates(&thread, &classifier)?;
                        }
                        let (share, result) = form(&thread, &prediction);
                        results.push(result);
                        done += share;
                        caller.tell(Message::threads(done, total));
                    }
                    Err(failure @ (Error::Input { .. } | Error::Io { .. })) => failures.push(failure),
                    Err(error) => return Err(error),
                }
            }
            let fatal = (results.is_empty() && !failures.is_empty()).then(|| failures.remove(0));
            failures.iter().for_each(|failure| caller.warn(failure));
            classifier.gpu_problem().into_iter().for_each(|problem| caller.warn(problem));
            fatal.map_or(Ok(results), Err)
        })
    }
}

type Predictions<'a> = Box<dyn Iterator<Item = Result<(Thread, Prediction)>> + 'a>;

fn predictions<'a>(
    classifier: &'a Arc<threadcause::Classifier>,
    input: Input,
    explain: bool,
    caller: &Caller,
) -> Result<Predictions<'a>> {
    let is_streamed = !explain && input.expected() != Some(1) && !worker::is_forked();
    let threads = input.stream(caller)?;
    if is_streamed {
        return Ok(Box::new(classifier.predict_stream(threads)));
    }
    let predict = if explain { threadcause::Classifier::explain } else { threadcause::Classifier::predict };
    Ok(Box::new(threads.map(move |thread| {
        let thread = thread?;
        predict(classifier, &thread).map(|prediction| (thread, prediction))
    })))
}
