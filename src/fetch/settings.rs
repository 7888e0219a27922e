//! What the environment says: where the APIs are, and which key belongs to which host.

use url::{Host, Url};

use super::target::{self, Service, Site};
use crate::{Error, Result};

pub(super) struct Settings {
    github_api: Url,
    github_enterprise: Option<Url>,
    pub stack_exchange_api: Url,
    keys: Vec<Key>,
    /// A Discourse key is set, but not the host that it is for.
    pub has_homeless_key: bool,
    /// Multiplies every wait for a server on this machine, so that tests need not sit through them.
    wait_scale: f64,
}

/// Has no `Debug`, so that it cannot be printed by accident.
pub(super) struct Key {
    /// Its scheme, host and port are the only ones that get the key.
    home: Url,
    pub service: Service,
    pub variable: &'static str,
    pub secret: String,
    pub carrier: Carrier,
}

pub(super) enum Carrier {
    Bearer,
    Query,
    DiscourseAdmin { username: Option<String> },
    DiscourseUser,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            github_api: https("api.github.com"),
            github_enterprise: None,
            stack_exchange_api: https("api.stackexchange.com/2.3"),
            keys: Vec::new(),
            has_homeless_key: false,
            wait_scale: 1.0,
        }
    }
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let default = Self::default();
        let github_api = place("THREADCAUSE_GITHUB_API")?.unwrap_or(default.github_api);
        let github_enterprise = place("GH_HOST")?.filter(|host| host.host_str() != Some("github.com"));
        let stack_exchange_api = place("THREADCAUSE_STACK_EXCHANGE_API")?.unwrap_or(default.stack_exchange_api);
        let forum = place("DISCOURSE_HOST")?;
        let admin = Carrier::DiscourseAdmin { username: variable("DISCOURSE_API_USERNAME") };
        let candidates = [
            ("GH_TOKEN", Service::GitHub, Some(&github_api), Carrier::Bearer),
            ("GITHUB_TOKEN", Service::GitHub, Some(&github_api), Carrier::Bearer),
            ("GH_ENTERPRISE_TOKEN", Service::GitHub, github_enterprise.as_ref(), Carrier::Bearer),
            ("STACK_EXCHANGE_KEY", Service::StackExchange, Some(&stack_exchange_api), Carrier::Query),
            ("DISCOURSE_API_KEY", Service::Discourse, forum.as_ref(), admin),
            ("DISCOURSE_USER_API_KEY", Service::Discourse, forum.as_ref(), Carrier::DiscourseUser),
        ];
        let (mut keys, mut has_homeless_key) = (Vec::new(), false);
        for (name, service, home, carrier) in candidates {
            let Some(secret) = variable(name) else { continue };
            match home {
                Some(home) => keys.push(Key { home: home.clone(), service, variable: name, secret, carrier }),
                None => has_homeless_key |= service == Service::Discourse,
            }
        }
        let scale = variable("THREADCAUSE_WAIT_SCALE").and_then(|scale| scale.parse().ok());
        let wait_scale = scale.filter(|scale| (0.0..=1.0).contains(scale)).unwrap_or(default.wait_scale);
        Ok(Self { github_api, github_enterprise, stack_exchange_api, keys, has_homeless_key, wait_scale })
    }

    pub fn is_github_enterprise(&self, url: &Url) -> bool {
        self.github_enterprise.as_ref().is_some_and(|host| host.origin() == url.origin())
    }

    pub fn github_api(&self, repository: &Site) -> Url {
        match &self.github_enterprise {
            Some(host) if self.is_github_enterprise(&repository.home) => target::below(host, "api/v3"),
            _ => self.github_api.clone(),
        }
    }

    pub fn key_for(&self, service: Service, url: &Url) -> Option<&Key> {
        self.keys.iter().find(|key| key.service == service && key.home.origin() == url.origin())
    }

    pub fn holds_key(&self, text: &str) -> bool {
        self.keys.iter().any(|key| text.contains(&key.secret))
    }

    /// A server may repeat a key in its error message.
    pub fn without_keys(&self, text: &str) -> String {
        self.keys.iter().fold(text.to_owned(), |text, key| {
            let encoded: String = url::form_urlencoded::byte_serialize(key.secret.as_bytes()).collect();
            text.replace(&key.secret, "[key]").replace(&encoded, "[key]")
        })
    }

    pub fn wait_scale(&self, url: &Url) -> f64 {
        if is_loopback(url) { self.wait_scale } else { 1.0 }
    }
}

pub(super) fn https(place: &'static str) -> Url {
    Url::parse(&format!("https://{place}")).expect("a valid host")
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A host, which means HTTPS, or a whole URL.
fn place(name: &str) -> Result<Option<Url>> {
    let wrong = || Error::input(name, "must be a host name or an http(s) URL");
    variable(name).map(|value| target::web_address(&value).ok_or_else(wrong)).transpose()
}
