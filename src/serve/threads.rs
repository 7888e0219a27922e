//! `POST /v1/threads`: any input that `predict` takes, and the array that it prints.

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::intake::{Share, too_large};
use super::refusal::Refusal;
use super::work::Ask;
use super::{App, aside, unpacked};
use crate::read::{self, Event};
use crate::text::lines::prefix;
use crate::{Prediction, Thread, secrets};

/// Clients and proxies refuse long headers.
const MOST_REMARKS: usize = 5;
const REMARK_BYTES: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Options {
    explain: bool,
    /// Adds each thread as it was read, with its secrets masked.
    thread: bool,
    /// Refuses the whole body if any of it cannot be read.
    strict: bool,
    /// Stands for the file's name in ids and messages.
    name: Option<String>,
    text_column: Option<String>,
    title_column: Option<String>,
    thread_column: Option<String>,
    author_column: Option<String>,
    replies_column: Option<String>,
    rows: Option<read::Rows>,
}

#[derive(Serialize)]
pub(super) struct Shown {
    #[serde(flatten)]
    prediction: Prediction,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread: Option<Thread>,
}

impl Shown {
    pub(super) fn new(prediction: Prediction, thread: Option<Thread>) -> Self {
        Self { prediction, thread: thread.map(secrets::mask_thread) }
    }
}

#[derive(Default)]
struct Read {
    threads: Vec<Thread>,
    notes: Vec<String>,
    errors: Vec<String>,
    share: Share,
}

pub(super) async fn predict(
    State(app): State<App>,
    options: Result<Query<Options>, QueryRejection>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let Query(mut options) = options?;
    if body.trim_ascii().is_empty() {
        return Err(Refusal::empty("the body is empty; send a thread, as with curl --data-binary @FILE"));
    }
    options.name.get_or_insert_with(|| default_name(&headers).to_owned());
    let Options { explain, thread, strict, .. } = options;
    let reader = app.clone();
    let Read { threads, notes, errors, share: _share } = aside(move || read(&reader, body.into(), options)).await?;
    if threads.is_empty() || strict && !errors.is_empty() {
        return Err(Refusal::invalid(errors.join("\n")));
    }
    let answers = app.queue.ask(Ask::Prediction { explain }, threads).await?.into_iter();
    let shown = answers.map(move |(read, answer)| Shown::new(answer.prediction, thread.then_some(read)));
    let mut response = aside(|| Ok(Json(Vec::from_iter(shown)).into_response())).await?;
    for (name, remarks) in [("threadcause-error", errors), ("threadcause-warning", notes)] {
        for remark in remarks.iter().take(MOST_REMARKS) {
            response.headers_mut().append(name, header_value(remark));
        }
    }
    Ok(response)
}

/// The readers take a file's ending as a hint, where the content alone is in doubt.
fn default_name(headers: &HeaderMap) -> &'static str {
    match headers.get(header::CONTENT_TYPE).map(HeaderValue::as_bytes) {
        Some(kind) if kind.starts_with(b"text/csv") => "request.csv",
        Some(kind) if kind.starts_with(b"text/tab-separated-values") => "request.tsv",
        _ => "request",
    }
}

fn read(app: &App, body: Vec<u8>, options: Options) -> Result<Read, Refusal> {
    let (limits, mut read) = (app.limits, Read::default());
    let size = unpacked::size(&body, limits.body_bytes);
    if size > limits.body_bytes {
        return Err(too_large(limits.body_bytes));
    }
    app.intake.reserve(&mut read.share, size - body.len())?;
    if is_link(&body) {
        read.notes.push("the server fetches no links; run `threadcause fetch URL` and send what it prints".to_owned());
    }
    let Options { name, text_column, title_column, thread_column, author_column, replies_column, rows, .. } = options;
    let columns = read::Options {
        text_column,
        title_column,
        thread_column,
        author_column,
        replies_column,
        rows,
        label_column: None,
    };
    let mut text_bytes = 0;
    for event in read::bytes(prefix(&secrets::mask(&name.unwrap_or_default()), 200), body, &columns) {
        match event {
            Event::Thread(_) if read.threads.len() == limits.queue => {
                let most = limits.queue;
                return Err(Refusal::too_large(format!("the body holds over {most} threads; send it in parts")));
            }
            Event::Thread(thread) => {
                // Parquet may store a repeated text once. Other text grows at most threefold, from Windows-1252.
                text_bytes += thread.title.len() + thread.posts.iter().map(|post| post.text.len()).sum::<usize>();
                if text_bytes / 3 > limits.body_bytes {
                    return Err(too_large(limits.body_bytes));
                }
                read.threads.push(thread);
            }
            Event::Note(note) => read.notes.push(note),
            Event::Unopened => {}
            Event::Failed(error) => read.errors.push(error.to_string()),
        }
    }
    Ok(read)
}

fn is_link(body: &[u8]) -> bool {
    let text = body.trim_ascii();
    (text.starts_with(b"http://") || text.starts_with(b"https://")) && !text.iter().any(u8::is_ascii_whitespace)
}

fn header_value(text: &str) -> HeaderValue {
    let ascii = prefix(&secrets::mask(text), REMARK_BYTES).replace(|c: char| !matches!(c, ' '..='~'), "?");
    HeaderValue::from_str(&ascii).expect("printable ASCII")
}
