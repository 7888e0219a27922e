//! `threadcause serve`: predictions over HTTP, a page to try them, and a page to review them.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::value_parser;
use tokio::sync::oneshot;

use super::archives::{ArchiveArgs, has_standard_input};
use super::destination::{Destination, Kind};
use super::input::InputArgs;
use super::model::ModelArgs;
use super::signals::on_first_signal;
use super::{Outcome, WrongCall, terminal};
use crate::serve::{Key, Limits, OwnLabels, Predictor, Review, Server};
use crate::task_labels::check_name;
use crate::{Classifier, definitions};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadcause serve
  curl --data-binary @topic.json http://127.0.0.1:8080/v1/threads
  THREADCAUSE_API_KEY=$(cat key.txt) threadcause serve --host 0.0.0.0 --port 9000
  threadcause serve --duplicates-in issues.jsonl --similar-in issues.jsonl
  threadcause serve --review forum.jsonl --labels-out reviewed.jsonl
  threadcause serve --review issues.json --label-set areas.csv --task area --labels-out reviewed.jsonl")]
pub(super) struct Args {
    /// The address to listen on; any but loopback needs an API key
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = address)]
    host: IpAddr,
    /// The port to listen on, or 0 for any free one
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// The key that clients must send as `Authorization: Bearer KEY`
    #[arg(long, value_name = "KEY", env = "THREADCAUSE_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// Threads to accept or correct on the page, least sure first
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "labels_out")]
    review: Vec<PathBuf>,
    /// Where the reviewed threads go, ready for `train --data`; a review goes on from what is in it
    #[arg(long, value_name = "FILE", requires = "review")]
    labels_out: Option<PathBuf>,
    /// Review with your own labels: a file of their names and definitions
    #[arg(long, value_name = "FILE", requires = "review")]
    label_set: Option<PathBuf>,
    /// The name under which those labels are saved, for `train --task`
    #[arg(long, value_name = "NAME", requires = "label_set", default_value = "topic", value_parser = check_name)]
    task: String,
    #[command(flatten)]
    archives: ArchiveArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct LimitArgs {
    /// The largest body, as sent or unpacked; a larger one gets 413
    #[arg(long, value_name = "BYTES", default_value_t = 16_000_000, value_parser = value_parser!(u32).range(1..))]
    max_body: u32,
    /// The most requests under way; a further one gets 429
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = value_parser!(u16).range(1..))]
    max_requests: u16,
    /// The most threads that wait for the model; further ones get 429
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    max_queue: u32,
    /// How long a client may take over its headers, its body or the reply
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u16).range(1..))]
    timeout: u16,
}

pub(super) fn run(args: Args) -> anyhow::Result<Outcome> {
    let key = args.key()?;
    args.archives.check_standard_input(has_standard_input(&args.review))?;
    args.labels_out.as_ref().map(|out| Destination::check(out, Kind::Decisions, &args.review)).transpose()?;
    let wanted = SocketAddr::new(args.host, args.port);
    let listener = TcpListener::bind(wanted)
        .with_context(|| format!("cannot listen on {wanted} (choose another --port or --host)"))?;
    let classifier = Arc::new(args.model.load()?);
    let (review, outcome) = args.review(&classifier)?;
    let (archives, of_archives) = args.archives.open(&args.input)?;
    let limits = Limits {
        body_bytes: args.limits.max_body as usize,
        requests: args.limits.max_requests.into(),
        queue: args.limits.max_queue as usize,
        patience: Duration::from_secs(args.limits.timeout.into()),
    };
    let address = listener.local_addr()?;
    let predictor = Predictor { classifier, archives, name: args.model.name() };
    let (server, stopped) = (Server::new(predictor, limits, key, review, terminal::error), catch_signals()?);
    // The server is of use even where nobody reads its output.
    drop(writeln!(std::io::stdout(), "Listening on http://{address}"));
    server.run(listener, stopped)?;
    Ok(if outcome == Outcome::Done { of_archives } else { outcome })
}

fn catch_signals() -> anyhow::Result<oneshot::Receiver<()>> {
    let (stop, stopped) = oneshot::channel();
    on_first_signal(move || {
        let _ = stop.send(());
        terminal::note("Stopping once the requests under way are answered. Another signal stops at once.");
    })?;
    Ok(stopped)
}

impl Args {
    fn key(&self) -> Result<Option<Key>, WrongCall> {
        match &self.api_key {
            Some(key) => Key::new(key).map(Some).ok_or_else(|| {
                WrongCall("the API key must be printable ASCII, not empty and without spaces; choose another".into())
            }),
            None if self.host.to_canonical().is_loopback() => Ok(None),
            None => Err(WrongCall(format!(
                "other machines can reach {}, so it needs an API key; set THREADCAUSE_API_KEY or pass --api-key",
                self.host
            ))),
        }
    }

    fn own_labels(&self, file: &Path) -> anyhow::Result<OwnLabels> {
        // Pages hold no absolute paths.
        let from_here = pathdiff::diff_paths(file, std::env::current_dir()?).unwrap_or_else(|| file.into());
        Ok(OwnLabels {
            task: self.task.clone(),
            definitions: definitions::read(file)?,
            file: from_here.to_string_lossy().into(),
            names_label_column: self.input.options().label_column.is_some(),
        })
    }

    fn review(&self, classifier: &Arc<Classifier>) -> anyhow::Result<(Option<Review>, Outcome)> {
        let Some(out) = &self.labels_out else { return Ok((None, Outcome::Done)) };
        let own = self.label_set.as_deref().map(|file| self.own_labels(file)).transpose()?;
        let bar = indicatif::ProgressBar::new_spinner();
        let on_ranked = |count| bar.set_message(format!("Ranking threads: {count}"));
        let warn = |warning| bar.suspend(|| terminal::warn(warning));
        let (review, input) = Review::open(classifier, self.input.open(&self.review), out, own, on_ranked, warn)?;
        bar.finish_and_clear();
        match review.progress() {
            (_, 0) => bail!("there is no thread to review; give --review a file, folder or link with threads"),
            (done, all) => {
                terminal::note(format_args!("Reviewing {all} threads, {done} already in {}.", out.display()))
            }
        }
        Ok((Some(review), input.outcome()))
    }
}

fn address(host: &str) -> Result<IpAddr, &'static str> {
    match host {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        "[::1]" => Ok(Ipv6Addr::LOCALHOST.into()),
        _ => host.parse().map_err(|_| "give an IP address, such as 127.0.0.1 or 0.0.0.0"),
    }
}
