//! The two pages. They hold no data: their scripts ask the API for it, with the key where one is needed.

use axum::Json;
use axum::extract::State;
use axum::response::Html;
use serde_json::{Value, json};

use super::App;
use crate::html::Page;
use crate::label_set::{self, Label};

pub(super) async fn home(State(app): State<App>) -> Html<String> {
    match app.review {
        Some(_) => page("threadcause: review", include_str!("review.html"), include_str!("review.js")),
        None => paste().await,
    }
}

pub(super) async fn paste() -> Html<String> {
    page("threadcause", include_str!("paste.html"), include_str!("paste.js"))
}

fn page(title: &str, body: &str, script: &str) -> Html<String> {
    let body = [body, include_str!("key.html")].concat();
    let script = [include_str!("common.js"), script].concat();
    Html(Page { title, style: include_str!("pages.css"), body: &body, script: &script }.render())
}

/// `GET /v1/labels`: the labels in use, in plain words where they are built-in ones.
pub(super) async fn labels(State(app): State<App>) -> Json<Value> {
    let sets = app.review.as_ref().map_or(app.predictor.classifier.labels(), |review| &review.labels);
    let describe =
        |name: &String| label_set::find(name).cloned().unwrap_or(Label { name: name.clone(), ..Label::default() });
    let all = |names: &[String]| Vec::from_iter(names.iter().map(describe));
    let mut labels = json!({"cause": all(&sets.cause), "status": all(&sets.status), "fix": sets.fix});
    if let Some(tutor) = app.review.as_ref().and_then(|review| review.tutor.as_ref()) {
        let defined = tutor.own.definitions.iter().map(|own| json!({"name": own.name, "definition": own.text}));
        labels["task"] = json!({"name": tutor.own.task, "labels": Value::from_iter(defined)});
    }
    Json(labels)
}
