//! What every network call shares: certificates, the user's proxy, and how long a server wants to be left alone.

mod proxy;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use ureq::config::ConfigBuilder;
use ureq::http::HeaderMap;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::{AgentScope, WithoutBody};
use ureq::{Agent, Proxy, RequestBuilder};
use url::{Host, Url};

const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
pub(crate) const MAX_REDIRECTS: usize = 8;

/// Makes requests, each through the proxy that its address calls for. So it follows no redirect: the caller does,
/// and gives each step its own host's key or none.
pub(crate) struct Connections {
    set_timeouts: Box<dyn Fn(ConfigBuilder<AgentScope>) -> ConfigBuilder<AgentScope> + Send>,
    agents: HashMap<Option<Proxy>, Agent>,
}

impl Connections {
    pub(crate) fn new(
        set_timeouts: impl Fn(ConfigBuilder<AgentScope>) -> ConfigBuilder<AgentScope> + Send + 'static,
    ) -> Self {
        Self { set_timeouts: Box::new(set_timeouts), agents: HashMap::new() }
    }

    /// Fails where the proxy's address is not understood, since going without it would not be what the user chose.
    pub(crate) fn get(&mut self, url: &Url) -> Result<RequestBuilder<WithoutBody>, String> {
        Ok(self.agent(url)?.get(url.as_str()))
    }

    pub(crate) fn agent(&mut self, url: &Url) -> Result<&Agent, String> {
        let proxy = proxy::for_address(url, variable).map(proxy::Setting::parse).transpose()?;
        let agent = |proxy: &Option<Proxy>| (self.set_timeouts)(config()).proxy(proxy.clone()).build().new_agent();
        Ok(self.agents.entry(proxy).or_insert_with_key(agent))
    }
}

/// Trusts the system's certificates, so that it works behind a proxy with its own.
#[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and is the lighter provider to build")]
fn config() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::PlatformVerifier)
        .build();
    Agent::config_builder()
        .tls_config(tls)
        .user_agent(USER_AGENT)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
}

/// False for a connection that was made and then broke, which is worth more tries.
pub(crate) fn is_unreachable(error: &ureq::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error {
        ureq::Error::Io(error) => {
            !matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
        }
        ureq::Error::Protocol(_) | ureq::Error::Decompress(..) => false,
        _ => true,
    }
}

/// What to check where `url` cannot be reached.
pub(crate) fn connection_advice(url: &Url) -> String {
    match proxy::for_address(url, variable) {
        Some(proxy) => format!("check the address, and the proxy in {}", proxy.variable),
        None => "check the address, the network and HTTPS_PROXY".into(),
    }
}

/// Where a redirect or a paging link leads, unless that is away from HTTPS.
pub(crate) fn follow(from: &Url, link: &str) -> Option<Url> {
    from.join(link).ok().filter(|to| to.scheme() == "https" || to.scheme() == from.scheme())
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// The seconds in `Retry-After`, which may be given as a date.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<f64> {
    let value = header(headers, "retry-after")?;
    let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok();
    value.parse().ok().or_else(|| Some(seconds_until(date()?.as_second())))
}

pub(crate) fn seconds_until(epoch_second: i64) -> f64 {
    epoch_second.saturating_sub(Timestamp::now().as_second()).max(0) as f64 + 1.0
}

/// Multiplies every wait for a server on this machine, so that tests need not sit through them.
pub(crate) fn wait_scale(url: &Url) -> f64 {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let scale = variable("THREADCAUSE_WAIT_SCALE").and_then(|scale| scale.parse().ok());
    scale.filter(|scale| is_loopback && (0.0..=1.0).contains(scale)).unwrap_or(1.0)
}

/// A setting from the environment. A blank one counts as not set.
pub(crate) fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}
