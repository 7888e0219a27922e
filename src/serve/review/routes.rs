//! `/v1/review`: the list of threads, one thread with its prediction, and the decision on it.

use axum::Json;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Review, Tutor};
use crate::option_names::{LABEL_SET, REVIEW};
use crate::prediction::UNRESOLVED;
use crate::serve::refusal::Refusal;
use crate::serve::threads::Shown;
use crate::serve::work::Ask;
use crate::serve::{App, aside};
use crate::{Labels, Thread};

#[derive(Deserialize)]
pub(in crate::serve) struct Options {
    #[serde(default)]
    explain: bool,
}

#[derive(Deserialize)]
pub(in crate::serve) struct Condition {
    /// The version of the decision that the client last saw. Another one is not replaced.
    version: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::serve) struct Decision {
    cause: Option<String>,
    status: Option<String>,
    fix: Option<u32>,
    /// In a review of a task of the user's own, in place of those.
    labels: Option<Vec<String>>,
}

pub(in crate::serve) async fn list(State(app): State<App>) -> Result<Json<Value>, Refusal> {
    aside(move || {
        let review = review(&app)?;
        let ledger = review.ledger.lock().unwrap();
        let entry = |(key, thread)| json!({"key": format!("{key:016x}"), "decided": ledger.find(thread).is_some()});
        let threads: Value = review.keys.iter().zip(&review.threads).map(entry).collect();
        let file = ledger.name.to_string_lossy();
        Ok(Json(json!({"file": file, "train": train_command(&file, review)?, "threads": threads})))
    })
    .await
}

/// For a shell in the server's working folder.
fn train_command(file: &str, review: &Review) -> Result<String, Refusal> {
    let own = review.tutor.iter().flat_map(|tutor| [("task", &*tutor.own.task), ("label-set", &*tutor.own.file)]);
    let option = |(name, value): (&str, &str)| {
        let value = if value.starts_with('-') { format!("./{value}") } else { value.to_owned() };
        Ok(format!("--{name} {} ", shlex::try_quote(&value).map_err(Refusal::failed)?))
    };
    let options = own.chain([("data", file)]).map(option).collect::<Result<String, Refusal>>()?;
    Ok(format!("threadcause train {options}--out my-model"))
}

pub(in crate::serve) async fn show(
    State(app): State<App>,
    Path(key): Path<String>,
    options: Result<Query<Options>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let ask = Ask::Prediction { explain: options?.explain };
    let (thread, mut answer) = app.queue.ask(ask, vec![review(&app)?.thread(&key)?.clone()]).await?.remove(0);
    aside(move || {
        let review = review(&app)?;
        if let Some(tutor) = &review.tutor {
            let suggestion = tutor.suggestion(&tutor.task(&review.threads, &review.ledger), &thread);
            answer.prediction.tasks.insert(tutor.own.task.clone(), suggestion);
        }
        let ledger = review.ledger.lock().unwrap();
        let (decision, version) = (ledger.find(&thread), ledger.version(&thread));
        let prediction = Shown::new(answer.prediction, Some(thread));
        Ok(Json(json!({"prediction": prediction, "decision": decision, "version": version})))
    })
    .await
}

pub(in crate::serve) async fn decide(
    State(app): State<App>,
    Path(key): Path<String>,
    condition: Result<Query<Condition>, QueryRejection>,
    decision: Result<Json<Decision>, JsonRejection>,
) -> Result<Json<Value>, Refusal> {
    store(app, key, condition?.0, Some(decision?.0)).await
}

pub(in crate::serve) async fn withdraw(
    State(app): State<App>,
    Path(key): Path<String>,
    condition: Result<Query<Condition>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    store(app, key, condition?.0, None).await
}

async fn store(app: App, key: String, seen: Condition, decision: Option<Decision>) -> Result<Json<Value>, Refusal> {
    aside(move || {
        let review = review(&app)?;
        let thread = review.thread(&key)?;
        let mut ledger = review.ledger.lock().unwrap();
        let known = ledger.find(thread).or(thread.labels.as_ref()).cloned().unwrap_or_default();
        let labels = decision.map(|decision| match &review.tutor {
            Some(tutor) => own_labels_from(decision, tutor, known),
            None => review.labels_from(decision, thread).map(|labels| Labels { tasks: known.tasks, ..labels }),
        });
        let labels = labels.transpose()?;
        if seen.version.is_some_and(|seen| seen != ledger.version(thread)) {
            let message = "the decision on this thread was changed elsewhere, as in another tab, and stays as it is";
            return Err(Refusal::new(StatusCode::CONFLICT, "Conflict", message));
        }
        ledger.set(thread, labels.clone()).map_err(Refusal::failed)?;
        Ok(Json(json!({"decision": labels, "version": ledger.version(thread)})))
    })
    .await
}

fn review(app: &App) -> Result<&Review, Refusal> {
    app.review.as_ref().ok_or_else(|| Refusal::not_found(format!("no review is open; start the server with {REVIEW}")))
}

fn own_labels_from(decision: Decision, tutor: &Tutor, mut known: Labels) -> Result<Labels, Refusal> {
    let Decision { labels: Some(chosen), cause: None, status: None, fix: None } = decision else {
        return Err(Refusal::invalid("this review is of a label set; send only `labels`, as a list of its names"));
    };
    if chosen.iter().any(|label| !tutor.labels.contains(label)) {
        return Err(Refusal::invalid(format!("`labels` must be among: {}", tutor.labels.join(", "))));
    }
    let labels = tutor.labels.iter().filter(|label| chosen.contains(label)).cloned().collect();
    known.tasks.insert(tutor.own.task.clone(), labels);
    Ok(known)
}

impl Review {
    fn thread(&self, key: &str) -> Result<&Thread, Refusal> {
        let place = u64::from_str_radix(key, 16).ok().and_then(|key| self.places.get(&key));
        Ok(&self.threads[*place.ok_or_else(|| Refusal::not_found("no such thread in this review; reload the page"))?])
    }

    fn labels_from(&self, decision: Decision, thread: &Thread) -> Result<Labels, Refusal> {
        let Decision { cause, status, fix, labels: None } = decision else {
            return Err(Refusal::invalid(format!("`labels` is for a review with {LABEL_SET}; send `cause`")));
        };
        for (task, names, name) in [("cause", &self.labels.cause, &cause), ("status", &self.labels.status, &status)] {
            if name.as_ref().is_some_and(|name| !names.contains(name)) {
                return Err(Refusal::invalid(format!("`{task}` must be null or one of: {}", names.join(", "))));
            }
        }
        match fix {
            None if cause.is_none() && status.is_none() => Err("choose a label, or skip this thread"),
            Some(post) if thread.post_index(post).is_none() => Err("`fix` must be null or the number of a post"),
            Some(_) if status.as_deref() == Some(UNRESOLVED) => Err("an unresolved thread has no fix"),
            _ => Ok(()),
        }
        .map_err(Refusal::invalid)?;
        let mut labels = thread.labels.clone().unwrap_or_default();
        if labels.cause != cause {
            // They argued for the old cause.
            (labels.basis, labels.note) = (None, None);
        }
        Ok(Labels { cause, status, fix, ..labels })
    }
}
