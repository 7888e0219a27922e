//! The HTTP server: predictions for programs, and pages to try and to review them.
//!
//! A request passes `connection` (slow clients) → `guard` (host, origin, key) → `intake` (size, load) → its route,
//! which hands threads to `queue`.

mod connection;
mod guard;
mod intake;
mod pages;
mod queue;
mod refusal;
mod review;
mod tei;
mod threads;
mod unpacked;
mod work;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use tokio::sync::oneshot;

use self::connection::{Clock, Connections};
pub(crate) use self::guard::Key;
use self::intake::Intake;
use self::queue::Queue;
use self::refusal::Refusal;
pub(crate) use self::review::{OwnLabels, Review};
pub(crate) use self::work::Predictor;

/// Room for connections that are idle, or that are being told to come back later.
const SPARE_CONNECTIONS: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// For one body, packed or unpacked.
    pub body_bytes: usize,
    /// Requests under way at once.
    pub requests: usize,
    /// Threads that wait for the model.
    pub queue: usize,
    /// For a client to send its headers, to send its body, or to take the reply.
    pub patience: Duration,
}

pub(crate) struct Server {
    predictor: Arc<Predictor>,
    queue: Queue<work::Ask, work::Answer>,
    intake: Intake,
    limits: Limits,
    key: Option<Key>,
    review: Option<Review>,
    /// Tells whoever runs the server of a request that failed through no fault of the client's.
    on_fault: fn(String),
}

type App = Arc<Server>;

impl Server {
    pub(crate) fn new(
        predictor: Predictor,
        limits: Limits,
        key: Option<Key>,
        review: Option<Review>,
        on_fault: fn(String),
    ) -> Self {
        let predictor = Arc::new(predictor);
        Self {
            queue: predictor.start(limits.queue),
            predictor,
            intake: Intake::new(limits),
            limits,
            key,
            review,
            on_fault,
        }
    }

    /// Serves until `stopped` hears something, and then until the requests under way are answered.
    pub(crate) fn run(self, listener: std::net::TcpListener, stopped: oneshot::Receiver<()>) -> std::io::Result<()> {
        let Limits { requests, patience, .. } = self.limits;
        // One thread moves the bytes; reading and the model have threads of their own.
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let connections = Connections::new(listener, requests + SPARE_CONNECTIONS, patience)?;
            let routes = routes(Arc::new(self)).into_make_service_with_connect_info::<Clock>();
            axum::serve(connections, routes).with_graceful_shutdown(async { drop(stopped.await) }).await
        })
    }
}

fn routes(app: App) -> Router {
    Router::new()
        .route("/", get(pages::home).post(tei::predict))
        .route("/paste", get(pages::paste))
        .route("/v1/threads", post(threads::predict))
        .route("/v1/labels", get(pages::labels))
        .route("/v1/review", get(review::list))
        .route("/v1/review/{key}", get(review::show).put(review::decide).delete(review::withdraw))
        .route("/predict", post(tei::predict))
        .route("/invocations", post(tei::predict))
        .route("/info", get(tei::info))
        .route("/health", get(()))
        .route("/ping", get(()))
        .fallback(Refusal::not_found("no such route; POST threads to /v1/threads, or open / in a browser"))
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn_with_state(Arc::clone(&app), intake::admit))
        .with_state(app)
}

/// Runs work that would hold up every other connection.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T, Refusal> + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(Refusal::failed)?
}
