//! One request that ends in JSON: with the host's key, in the host's time, through redirects and passing faults.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indicatif::HumanDuration;
use serde_json::Value;
use ureq::{Agent, RequestBuilder, Timeout};
use url::{Origin, Url};

use super::pace::Pace;
use super::reply::{Meaning, Reply};
use super::settings::{Carrier, Settings};
use super::target::{self, Service};
use crate::http;

/// After so many requests in a row that got no proper reply, a host is left alone for the rest of the run.
const MAX_STRIKES: u32 = 3;
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
/// GitHub asks for a minute or more where it names no time.
const FIRST_LIMIT_WAIT: Duration = Duration::from_secs(60);

/// How long to keep trying.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub timeout: Duration,
    pub retries: u32,
    pub max_wait: Duration,
}

/// What the user should hear of while a request is still under way.
pub(crate) enum Notice {
    Waiting(String),
    Warning(String),
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    /// Deleted, private, or never there.
    #[error("{0}")]
    Gone(String),
    #[error("{0}")]
    Failed(String),
    /// Nothing more is asked of this host.
    #[error("{0}")]
    Abandoned(String),
}

struct Host {
    pace: Pace,
    /// When the host last asked for a pause, and for how long.
    pause: Option<(Instant, Duration)>,
    has_replied: bool,
    /// Whether any reply had what was asked for.
    has_answered: bool,
    strikes: u32,
    abandoned: Option<String>,
}

pub(super) struct Client {
    pub settings: Settings,
    connections: http::Connections,
    patience: Patience,
    hosts: HashMap<Origin, Host>,
    tell: Box<dyn Fn(Notice)>,
}

impl Client {
    pub fn new(settings: Settings, patience: Patience, tell: Box<dyn Fn(Notice)>) -> Self {
        let connections = http::Connections::new(move |config| config.timeout_global(Some(patience.timeout)));
        Self { settings, connections, patience, hosts: HashMap::new(), tell }
    }

    pub fn get(&mut self, service: Service, url: Url) -> Result<Reply, Failure> {
        self.request(service, url, None)
    }

    /// For queries, which change nothing and so may be repeated.
    pub fn post(&mut self, service: Service, url: Url, body: &Value) -> Result<Reply, Failure> {
        self.request(service, url, Some(body))
    }

    fn request(&mut self, service: Service, mut url: Url, body: Option<&Value>) -> Result<Reply, Failure> {
        if service == Service::Discourse && std::mem::take(&mut self.settings.has_homeless_key) {
            (self.tell)(Notice::Warning("the Discourse key is not used; name its forum in DISCOURSE_HOST".into()));
        }
        for _ in 0..=http::MAX_REDIRECTS {
            let reply = self.with_retries(service, &url, body)?;
            match reply.meaning(service) {
                Meaning::Moved(to) => url = self.follow(&reply, &to)?,
                _ => return Ok(reply),
            }
        }
        Err(Failure::Failed("the site redirects in a circle; open the address in a browser to see why".to_owned()))
    }

    /// Where a redirect or a paging link leads. A key that the server echoed into it is taken out.
    pub fn follow(&self, from: &Reply, link: &str) -> Result<Url, Failure> {
        let to = http::follow(&from.url, link).ok_or_else(|| {
            let link = self.settings.without_keys(link);
            Failure::Failed(format!(
                "the site points to {link}, which is no HTTPS address; give that one if you trust it"
            ))
        })?;
        Ok(target::without_parameters(to, |_, value| self.settings.holds_key(value)))
    }

    fn with_retries(&mut self, service: Service, url: &Url, body: Option<&Value>) -> Result<Reply, Failure> {
        if let Some(problem) = &self.host(service, url).abandoned {
            return Err(Failure::Abandoned(problem.clone()));
        }
        let mut tries = 0;
        loop {
            self.await_turn(service, url)?;
            let doubling = 1 << tries.min(6);
            tries += 1;
            let agent = self.connections.agent(url).cloned().map_err(|problem| self.abandon(service, url, &problem))?;
            let (problem, wait) = match self.send(&agent, service, url, body) {
                Ok(reply) => {
                    let summary = reply.summary(|words| self.settings.without_keys(words));
                    self.host(service, url).has_replied = true;
                    match reply.meaning(service) {
                        Meaning::Limited(wait) => (
                            format!("rate limit ({summary}){}", self.key_advice(service, url)),
                            wait.unwrap_or(FIRST_LIMIT_WAIT * doubling).max(FIRST_BACK_OFF),
                        ),
                        Meaning::Faulty => (summary, reply.wait().unwrap_or(FIRST_BACK_OFF * doubling)),
                        meaning => return self.settle(service, reply, &meaning, &summary),
                    }
                }
                Err(ureq::Error::BodyExceedsLimit(bytes)) => {
                    return Err(Failure::Failed(format!("the reply is over the limit of {} MB", bytes >> 20)));
                }
                Err(ureq::Error::Timeout(stage)) if !matches!(stage, Timeout::Resolve | Timeout::Connect) => {
                    (format!("timed out after {:?}", self.patience.timeout), FIRST_BACK_OFF * doubling)
                }
                Err(error) => {
                    let problem = self.settings.without_keys(&error.to_string());
                    if tries > self.patience.retries.min(1)
                        && http::is_unreachable(&error)
                        && !self.host(service, url).has_replied
                    {
                        let problem = format!("cannot connect ({problem}); {}", http::connection_advice(url));
                        return Err(self.abandon(service, url, &problem));
                    }
                    (problem, FIRST_BACK_OFF * doubling)
                }
            };
            if tries > self.patience.retries {
                let mut problem = format!("{problem}; gave up after {tries} tries, so try later");
                // A proxy that hangs up looks like a site that does.
                if !self.host(service, url).has_replied {
                    problem += &format!(", or {}", http::connection_advice(url));
                }
                return Err(self.strike(service, url, problem));
            }
            self.sit_out(service, url, wait, &problem)?;
        }
    }

    /// Deals with a reply that asking again would not change.
    fn settle(&mut self, service: Service, reply: Reply, meaning: &Meaning, summary: &str) -> Result<Reply, Failure> {
        let url = &reply.url.clone();
        let advice = self.key_advice(service, url);
        if let Some(variable) = self.settings.key_for(service, url).map(|key| key.variable) {
            let refusal = |verb| format!("the key {verb} refused ({summary}); renew or unset {variable}");
            if reply.refuses_key() {
                return Err(self.abandon(service, url, &refusal("was")));
            }
            // A wrong user key, or any on a forum in another language, looks like a private topic.
            if service == Service::Discourse && reply.is_forbidden() && !self.host(service, url).has_answered {
                return Err(self.strike(service, url, refusal("may have been")));
            }
        }
        if let Meaning::Foreign = meaning {
            let problem = format!("the reply is not JSON ({summary}); check the address, and that no login is needed");
            return Err(self.strike(service, url, problem));
        }
        let host = self.host(service, url);
        (host.strikes, host.pause) = (0, reply.wait().map(|wait| (Instant::now(), wait)));
        host.has_answered |= matches!(meaning, Meaning::Answer);
        match meaning {
            Meaning::Gone => Err(Failure::Gone(format!("deleted, private or never there ({summary}){advice}"))),
            Meaning::Refused => Err(Failure::Failed(format!("refused ({summary}){advice}"))),
            _ => Ok(reply),
        }
    }

    fn send(&self, agent: &Agent, service: Service, url: &Url, body: Option<&Value>) -> Result<Reply, ureq::Error> {
        let response = match body {
            Some(body) => self
                .signed(agent.post(url.as_str()), service, url)
                .content_type("application/json")
                .send(body.to_string()),
            None => self.signed(agent.get(url.as_str()), service, url).call(),
        };
        Reply::read(url.clone(), response?)
    }

    fn signed<Body>(&self, request: RequestBuilder<Body>, service: Service, url: &Url) -> RequestBuilder<Body> {
        let mut request = request.header("Accept", "application/json");
        if let Some(key) = self.settings.key_for(service, url) {
            request = match &key.carrier {
                Carrier::Bearer => request.header("Authorization", format!("Bearer {}", key.secret)),
                Carrier::Query => request.query("key", &key.secret),
                Carrier::DiscourseUser => request.header("User-Api-Key", &key.secret),
                Carrier::DiscourseAdmin { username: None } => request.header("Api-Key", &key.secret),
                Carrier::DiscourseAdmin { username: Some(username) } => {
                    request.header("Api-Key", &key.secret).header("Api-Username", username)
                }
            };
        }
        request
    }

    fn await_turn(&mut self, service: Service, url: &Url) -> Result<(), Failure> {
        let pause = self.host(service, url).pause.take();
        if let Some(rest) = pause.and_then(|(since, wait)| wait.checked_sub(since.elapsed())) {
            self.sit_out(service, url, rest, &format!("rate limit reached{}", self.key_advice(service, url)))?;
        }
        let turn = self.host(service, url).pace.book(Instant::now());
        std::thread::sleep(turn.saturating_duration_since(Instant::now()));
        Ok(())
    }

    fn sit_out(&mut self, service: Service, url: &Url, wait: Duration, problem: &str) -> Result<(), Failure> {
        let length = HumanDuration(wait);
        if wait > self.patience.max_wait {
            return Err(self.abandon(service, url, &format!("{problem}; try again in {length}")));
        }
        (self.tell)(Notice::Waiting(format!("{}: {problem}; waiting {length}", url.authority())));
        std::thread::sleep(wait.mul_f64(http::wait_scale(url)));
        Ok(())
    }

    fn strike(&mut self, service: Service, url: &Url, problem: String) -> Failure {
        let host = self.host(service, url);
        host.strikes += 1;
        if host.strikes < MAX_STRIKES { Failure::Failed(problem) } else { self.abandon(service, url, &problem) }
    }

    fn abandon(&mut self, service: Service, url: &Url, problem: &str) -> Failure {
        let problem = format!("{problem}. Nothing more is asked of {} in this run", url.authority());
        self.host(service, url).abandoned = Some(problem.clone());
        Failure::Abandoned(problem)
    }

    fn key_advice(&self, service: Service, url: &Url) -> String {
        match service {
            _ if self.settings.key_for(service, url).is_some() => String::new(),
            Service::Discourse => "; a key in DISCOURSE_API_KEY, with DISCOURSE_HOST, may help".into(),
            Service::GitHub | Service::Discussions => {
                format!("; a token in {} may help", self.settings.github_token_variable(url))
            }
            Service::StackExchange => "; a key in STACK_EXCHANGE_KEY may help".into(),
        }
    }

    fn host(&mut self, service: Service, url: &Url) -> &mut Host {
        self.hosts.entry(url.origin()).or_insert_with(|| {
            let key = self.settings.key_for(service, url).map(|key| &key.carrier);
            let pace = Pace::new(service, key, http::wait_scale(url));
            Host { pace, pause: None, has_replied: false, has_answered: false, strikes: 0, abandoned: None }
        })
    }
}
