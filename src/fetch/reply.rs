//! A server's reply, and what it means: an answer, a reason to wait and ask again, or a refusal.

use std::io::Read;
use std::time::Duration;

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use serde_json::Value;
use ureq::http::{HeaderMap, Response, StatusCode};
use url::Url;

use super::target::Service;
use crate::http;

const MAX_REPLY_BYTES: u64 = 64 << 20;
const MAX_QUOTED_CHARS: usize = 200;

pub(super) struct Reply {
    /// Where the reply came from, after redirects.
    pub url: Url,
    /// Null where the body is no JSON.
    pub json: Value,
    status: StatusCode,
    headers: HeaderMap,
    is_cut_off: bool,
}

pub(super) enum Meaning {
    Answer,
    Moved(String),
    /// A rate limit, and how long it lasts if the server says so.
    Limited(Option<Duration>),
    /// A fault that may pass.
    Faulty,
    Gone,
    Refused,
    /// Whoever replied does not speak the service's protocol.
    Foreign,
}

impl Reply {
    pub fn read(url: Url, response: Response<ureq::Body>) -> Result<Self, ureq::Error> {
        let (head, body) = response.into_parts();
        let bytes = bounded(body.into_reader())?;
        let is_deflated = head.headers.get("content-encoding").is_some_and(|encoding| encoding == "deflate");
        // Stack Exchange, and proxies before it, do not always say truly how a body is packed.
        let unpacked = match bytes[..] {
            [0x1f, 0x8b, ..] => Some(bounded(MultiGzDecoder::new(&bytes[..]))?),
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Some(bounded(ZlibDecoder::new(&bytes[..]))?),
            _ if is_deflated => bounded(DeflateDecoder::new(&bytes[..])).ok(),
            _ => None,
        };
        let json = serde_json::from_slice(&unpacked.unwrap_or(bytes));
        let is_cut_off = json.as_ref().is_err_and(serde_json::Error::is_eof);
        Ok(Self { url, json: json.unwrap_or_default(), status: head.status, headers: head.headers, is_cut_off })
    }

    pub fn meaning(&self, service: Service) -> Meaning {
        // Stack Exchange sends every error as HTTP 400, with its own numbers.
        let status = match self.json["error_id"].as_u64().filter(|_| service == Service::StackExchange) {
            Some(502) => 429,
            Some(404) => 400,
            Some(id) => id,
            None => self.status.as_u16().into(),
        };
        let is_limit_message = || self.message().is_some_and(|words| words.to_lowercase().contains("rate limit"));
        let error = &self.json["errors"][0];
        match status {
            301..=303 | 307 | 308 => self.header("location").map_or(Meaning::Foreign, |to| Meaning::Moved(to.into())),
            429 => Meaning::Limited(self.wait()),
            403 if self.wait().is_some() || is_limit_message() => Meaning::Limited(self.wait()),
            404 | 410 | 451 => Meaning::Gone,
            408 | 500..=599 => Meaning::Faulty,
            200 if self.json["grouped_search_result"]["error"].is_string() => Meaning::Limited(None),
            // GraphQL's errors come with 200, and with a part of the data that must not pass for the whole.
            200 if service == Service::GitHub && error.is_object() => match error["type"].as_str() {
                Some("NOT_FOUND") => Meaning::Gone,
                Some("RATE_LIMIT" | "RATE_LIMITED") => Meaning::Limited(self.wait()),
                _ if is_limit_message() => Meaning::Limited(self.wait()),
                Some("SERVICE_UNAVAILABLE" | "INTERNAL") => Meaning::Faulty,
                // A time-out has no type. Nor has a query that the server's schema refuses, but that has a code.
                None if error["extensions"]["code"].is_null() => Meaning::Faulty,
                _ => Meaning::Refused,
            },
            200 if self.is_cut_off => Meaning::Faulty,
            _ if self.json.is_null() => Meaning::Foreign,
            200 => Meaning::Answer,
            _ => Meaning::Refused,
        }
    }

    /// How long the server wants to be left alone. A good answer may say so too.
    pub fn wait(&self) -> Option<Duration> {
        let reset = || {
            self.header("x-ratelimit-remaining").filter(|remaining| *remaining == "0")?;
            Some(http::seconds_until(self.header("x-ratelimit-reset")?.parse().ok()?))
        };
        let in_words = || self.json["error_message"].as_str()?.split_once("available in ")?.1.split(' ').next();
        let seconds = http::retry_after(&self.headers)
            .or_else(reset)
            .or_else(|| self.json["extras"]["wait_seconds"].as_f64())
            .or_else(|| self.json["backoff"].as_f64())
            .or_else(|| in_words()?.parse().ok())?;
        Duration::try_from_secs_f64(seconds.min(u32::MAX.into())).ok()
    }

    /// Whether it says that the key is wrong. Only GitHub has a status for that.
    pub fn refuses_key(&self) -> bool {
        let words = ["invalid_api_credentials", "API username or key is invalid", "`key` doesn't match"];
        self.status == StatusCode::UNAUTHORIZED
            || self.status.is_client_error() && words.iter().any(|words| self.json.to_string().contains(words))
    }

    pub fn is_forbidden(&self) -> bool {
        self.status == StatusCode::FORBIDDEN
    }

    /// The status, with the server's own words. `censor` sees them before they are shortened.
    pub fn summary(&self, censor: impl Fn(&str) -> String) -> String {
        let words = match self.message() {
            Some(words) => crate::secrets::quoted(&censor(&words).replace('\n', " "), MAX_QUOTED_CHARS),
            None if self.is_cut_off && self.status.is_success() => "the reply was cut off".to_owned(),
            None => self.status.canonical_reason().unwrap_or("no reason given").to_owned(),
        };
        format!("HTTP {}, {}", self.status.as_u16(), words.trim_end_matches('.'))
    }

    /// The `rel="next"` address of the `Link` header.
    pub fn next_link(&self) -> Option<&str> {
        let links = self.headers.get_all("link").into_iter().filter_map(|links| links.to_str().ok());
        let mut links = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
        links.find(|(_, about)| about.replace('"', "").contains("rel=next")).map(|(url, _)| url)
    }

    fn message(&self) -> Option<String> {
        let (json, first) = (&self.json, &self.json["errors"][0]);
        // GitHub's message is only "Validation Failed". Its first error has the reason, or else a field and a code.
        let reason = first["message"]
            .as_str()
            .map(String::from)
            .or_else(|| Some(format!("{} is {}", first["field"].as_str()?, first["code"].as_str()?)));
        let parts = [&json["error_message"], &json["message"], first, &json["grouped_search_result"]["error"]];
        let parts: Vec<&str> = parts.into_iter().filter_map(Value::as_str).chain(reason.as_deref()).collect();
        (!parts.is_empty()).then(|| parts.join(": "))
    }

    fn header(&self, name: &str) -> Option<&str> {
        http::header(&self.headers, name)
    }
}

fn bounded(reader: impl Read) -> Result<Vec<u8>, ureq::Error> {
    let mut bytes = Vec::new();
    match reader.take(MAX_REPLY_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_REPLY_BYTES => Ok(bytes),
        _ => Err(ureq::Error::BodyExceedsLimit(MAX_REPLY_BYTES)),
    }
}
