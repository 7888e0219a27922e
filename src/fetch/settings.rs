//! What the environment says: where the APIs are, and which key belongs to which host.

use url::Url;

use super::target::{self, Service, Site, https, tenant};
use crate::http::variable;
use crate::{Error, Result};

pub(super) struct Settings {
    github_api: Url,
    pub github_enterprise: Option<Url>,
    pub stack_exchange_api: Url,
    keys: Vec<Key>,
    /// A Discourse key is set, but not the host that it is for.
    pub has_homeless_key: bool,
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
        }
    }
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        Self::read(variable)
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        // A host, which means HTTPS, or a whole URL.
        let place = |name| {
            let wrong = || Error::input(name, "must be a host name or an http(s) URL");
            variable(name).map(|value| target::web_address(&value).ok_or_else(wrong)).transpose()
        };
        let default = Self::default();
        let github_api = place("THREADCAUSE_GITHUB_API")?.unwrap_or(default.github_api);
        let github_enterprise = place("GH_HOST")?.filter(|host| host.host_str() != Some("github.com"));
        let stack_exchange_api = place("THREADCAUSE_STACK_EXCHANGE_API")?.unwrap_or(default.stack_exchange_api);
        let forum = place("DISCOURSE_HOST")?;
        let admin = Carrier::DiscourseAdmin { username: variable("DISCOURSE_API_USERNAME") };
        let enterprise = github_enterprise.as_ref().map(enterprise_api);
        // As with `gh`, Enterprise Cloud also takes the usual token.
        let cloud = enterprise.as_ref().filter(|api| tenant(api).is_some());
        let candidates = [
            ("GH_TOKEN", Service::GitHub, Some(&github_api), Carrier::Bearer),
            ("GITHUB_TOKEN", Service::GitHub, Some(&github_api), Carrier::Bearer),
            ("GH_ENTERPRISE_TOKEN", Service::GitHub, enterprise.as_ref(), Carrier::Bearer),
            ("GITHUB_ENTERPRISE_TOKEN", Service::GitHub, enterprise.as_ref(), Carrier::Bearer),
            ("GH_TOKEN", Service::GitHub, cloud, Carrier::Bearer),
            ("GITHUB_TOKEN", Service::GitHub, cloud, Carrier::Bearer),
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
        Ok(Self { github_api, github_enterprise, stack_exchange_api, keys, has_homeless_key })
    }

    pub fn is_github_enterprise(&self, url: &Url) -> bool {
        target::is_github_enterprise(url, self.github_enterprise.as_ref())
    }

    pub fn github_api(&self, repository: &Site) -> Url {
        match &self.github_enterprise {
            _ if tenant(&repository.home).is_some() => enterprise_api(&repository.home),
            Some(host) if self.is_github_enterprise(&repository.home) => enterprise_api(host),
            _ => self.github_api.clone(),
        }
    }

    /// Enterprise Server has it at `/api/graphql`, beside `/api/v3`.
    pub fn github_graphql(&self, repository: &Site) -> Url {
        let mut api = self.github_api(repository);
        api.set_path(&format!("{}/graphql", api.path().trim_end_matches('/').trim_end_matches("/v3")));
        api
    }

    pub fn github_token_variable(&self, api: &Url) -> &'static str {
        if self.is_github_enterprise(api) { "GH_ENTERPRISE_TOKEN, with GH_HOST" } else { "GITHUB_TOKEN" }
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
}

fn enterprise_api(host: &Url) -> Url {
    let cloud = tenant(host).and_then(|name| target::web_address(&format!("api.{name}.ghe.com")));
    cloud.unwrap_or_else(|| target::below(host, "api/v3"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where the issue at `link` is asked for, and with which variable's token.
    fn route(link: &str, set: &[(&str, &str)]) -> (String, Option<&'static str>) {
        let settings = Settings::read(|name| Some(set.iter().find(|(key, _)| *key == name)?.1.to_owned())).unwrap();
        let api = settings.github_api(&target::thread_address(link, settings.github_enterprise.as_ref()).unwrap().site);
        (api.to_string(), settings.key_for(Service::GitHub, &api).map(|key| key.variable))
    }

    #[test]
    fn an_enterprise_cloud_host_has_its_own_api_and_gets_a_token_only_when_named() {
        let (api, named) = ("https://api.acme.ghe.com/".to_owned(), ("GH_HOST", "acme.ghe.com"));
        let (public, own) = (("GH_TOKEN", "a"), ("GITHUB_ENTERPRISE_TOKEN", "b"));
        for link in ["acme.ghe.com/o/r/issues/1", "api.acme.ghe.com/repos/o/r/issues/1"] {
            assert_eq!(route(link, &[public, own]), (api.clone(), None));
            assert_eq!(route(link, &[named, public]), (api.clone(), Some(public.0)));
            assert_eq!(route(link, &[named, public, own]), (api.clone(), Some(own.0)));
        }
        assert_eq!(route("other.ghe.com/o/r/issues/1", &[named, public, own]).1, None);
        let server = route("git.example/o/r/issues/1", &[("GH_HOST", "git.example"), public]);
        assert_eq!(server, ("https://git.example/api/v3".to_owned(), None));
    }
}
