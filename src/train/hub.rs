//! Downloads a model from the Hugging Face hub, once.

use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::model::store::{CONFIG, TOKENIZER, WEIGHTS};
use crate::{Error, Result, files, http, terminal};

/// Whether `name` has the form `owner/model`, and does not point into a folder here.
pub(super) fn is_model_id(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/')
        .is_some_and(|(owner, model)| is_part(owner) && is_part(model) && !std::path::Path::new(owner).exists())
}

/// The folder that holds the model's files.
pub(super) fn download(id: &str) -> Result<PathBuf> {
    let folder = files::cache_folder().join("hub").join(id);
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let config = http::agent_config().timeout_recv_response(Some(Duration::from_secs(120)));
    let agent = config.timeout_recv_body(Some(Duration::from_secs(3600))).build().new_agent();
    for name in [CONFIG, TOKENIZER, WEIGHTS].into_iter().filter(|name| !folder.join(name).is_file()) {
        let url = format!("{}/{id}/resolve/main/{name}", endpoint.trim_end_matches('/'));
        let failed = |problem: String| Error::Network { url: url.clone(), problem };
        let mut request = agent.get(&url);
        // The client does not pass this header on to where it is redirected.
        if let Ok(token) = std::env::var("HF_TOKEN") {
            request = request.header("Authorization", format!("Bearer {}", token.trim()));
        }
        terminal::note(format_args!("Downloading {name} of {id}"));
        let body = request.call().map_err(|error| match error {
            ureq::Error::StatusCode(code @ (401 | 403 | 404)) => failed(format!(
                "the hub answered {code}; check the model's name, that it has {name}, and HF_TOKEN if it is private"
            )),
            other => {
                failed(format!("{other}; check the connection, or download the model and give its folder to --init"))
            }
        })?;
        let body = body.into_body();
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta} left");
        let bar = body
            .content_length()
            .map_or_else(ProgressBar::no_length, ProgressBar::new)
            .with_style(style.expect("a valid template"));
        let mut reader = bar.wrap_read(body.into_reader());
        let copied =
            files::write_atomically_with(&folder.join(name), |file| std::io::copy(&mut reader, file).map(drop));
        bar.finish_and_clear();
        copied.map_err(|error| failed(format!("the download broke off ({error}); run the command again")))?;
    }
    Ok(folder)
}
