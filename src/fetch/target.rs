//! What a URL stands for: one thread, or a list of them, on one of the services.

use url::Url;

const STACK_EXCHANGE_DOMAINS: &[&str] = &[
    "stackoverflow.com",
    "stackexchange.com",
    "serverfault.com",
    "superuser.com",
    "askubuntu.com",
    "mathoverflow.net",
    "stackapps.com",
];
const DISCOURSE_LISTS: &[&str] = &["c", "tag", "tags", "latest", "top", "hot", "new", "unread"];
/// Routes that hold no topics, and so are not taken for a subfolder.
const DISCOURSE_PAGES: &[&str] = &["u", "g", "my", "about", "admin", "badges", "chat", "faq", "login"];
const GITHUB_FILTERS: &[&str] =
    &["labels", "state", "milestone", "assignee", "creator", "mentioned", "type", "since", "sort", "direction"];
pub(super) const UNKNOWN_ADDRESS: &str = "not the address of a Discourse forum, topic, category, tag or search, a \
    GitHub issue, discussion or repository, or a Stack Exchange question or tag. For GitHub Enterprise, name its host in GH_HOST";
/// Query parameters that hold a key. Keys come from the environment only.
const KEY_PARAMETERS: &[&str] = &["api_key", "user_api_key", "key", "token", "access_token"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Service {
    Discourse,
    /// GitHub's issues. Every request to GitHub goes under this name, since it has one key and one pace.
    GitHub,
    Discussions,
    StackExchange,
}

/// A forum with its subfolder, a repository, or a Stack Exchange site.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Site {
    pub service: Service,
    /// The address of its home page, with no query.
    pub home: Url,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Address {
    pub site: Site,
    pub id: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Target {
    Thread(Address),
    /// A Stack Exchange answer or a Discourse post, which stands for its thread.
    Post(Address),
    List(Site, List),
}

#[derive(Debug, PartialEq)]
pub(super) enum List {
    /// Whatever passes these filters, which are named as the service's API names them.
    Filtered(Vec<(&'static str, String)>),
    /// On Stack Exchange, the questions with any of the first tags and none of the second.
    AnyTag(String, String),
    Search(String),
    /// The latest topics of what may be a forum in a subfolder, or any other page.
    Guessed,
    /// A Discourse list, by the address of its JSON.
    Route(Url),
}

impl Address {
    /// The same for every form of the thread's URL.
    pub fn key(&self) -> String {
        let place = &self.site.home[url::Position::BeforeHost..url::Position::AfterPath];
        format!("{} {}", place.trim_end_matches('/'), self.id).to_lowercase()
    }

    pub fn link(&self) -> String {
        let route = match self.site.service {
            Service::Discourse => "t",
            Service::GitHub => "issues",
            Service::Discussions => "discussions",
            Service::StackExchange => "q",
        };
        below(&self.site.home, &format!("{route}/{}", self.id)).into()
    }
}

/// `path` under `base`, which keeps its own path.
pub(super) fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

pub(super) fn with_query(mut url: Url, pairs: &[(&str, &str)]) -> Url {
    url.query_pairs_mut().extend_pairs(pairs);
    url
}

pub(super) fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, value)| key == name && !value.trim().is_empty()).map(|(_, value)| value.into_owned())
}

pub(super) fn without_parameters(mut url: Url, unwanted: impl Fn(&str, &str) -> bool) -> Url {
    let (dropped, kept): (Vec<_>, Vec<_>) =
        url.query_pairs().into_owned().partition(|(name, value)| unwanted(name, value));
    if !dropped.is_empty() {
        url.set_query(None);
        if !kept.is_empty() {
            url.query_pairs_mut().extend_pairs(kept);
        }
    }
    url
}

/// The web address in `text`, without any password or key that came with it.
pub(super) fn web_address(text: &str) -> Option<Url> {
    let text = text.trim();
    let mut url =
        crate::html::web_address(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") })?;
    url.set_username("").and(url.set_password(None)).ok()?;
    url.set_fragment(None);
    Some(without_parameters(url, |name, _| KEY_PARAMETERS.contains(&name)))
}

pub(super) fn https(place: &'static str) -> Url {
    Url::parse(&format!("https://{place}")).expect("a valid host")
}

/// For GitHub Enterprise Cloud, the `NAME` of `NAME.ghe.com` and of `api.NAME.ghe.com`.
pub(super) fn tenant(url: &Url) -> Option<&str> {
    url.host_str()?.strip_suffix(".ghe.com")?.rsplit('.').next()
}

/// `enterprise` is the GitHub Enterprise host that the user has named.
pub(super) fn is_github_enterprise(url: &Url, enterprise: Option<&Url>) -> bool {
    tenant(url).is_some() || enterprise.is_some_and(|host| host.origin() == url.origin())
}

pub(super) fn thread_address(text: &str, enterprise: Option<&Url>) -> Option<Address> {
    match parse(&web_address(text)?, enterprise) {
        Ok(Target::Thread(address)) => Some(address),
        _ => None,
    }
}

pub(super) fn parse(url: &Url, enterprise: Option<&Url>) -> Result<Target, &'static str> {
    let host = url.host_str().unwrap_or_default().trim_start_matches("www.");
    let path: Vec<&str> = url.path().trim_end_matches(".json").split('/').filter(|part| !part.is_empty()).collect();
    let is_within = |domain: &&str| host.strip_suffix(*domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
    if STACK_EXCHANGE_DOMAINS.iter().any(is_within) {
        let home = web_address(host).ok_or("the host name is not valid")?;
        stack_exchange(Site { service: Service::StackExchange, home }, &path)
    } else if matches!(host, "github.com" | "api.github.com") {
        let path = path.strip_prefix(&["repos"]).filter(|_| host != "github.com").unwrap_or(&path);
        github(&https("github.com"), path, url)
    } else if is_github_enterprise(url, enterprise) {
        let cloud = tenant(url).and_then(|name| web_address(&format!("{name}.ghe.com")));
        let api_prefix: &[&str] = if host.starts_with("api.") { &["repos"] } else { &["api", "v3", "repos"] };
        github(cloud.as_ref().unwrap_or(url), path.strip_prefix(api_prefix).unwrap_or(&path), url)
    } else {
        discourse(url, &path)
    }
}

pub(super) fn site(service: Service, origin: &Url, path: &[&str]) -> Site {
    let mut home = origin.clone();
    home.set_path(&path.join("/"));
    home.set_query(None);
    Site { service, home }
}

fn is_id(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit()) && text.parse::<u64>().is_ok()
}

fn address(site: Site, id: &str) -> Address {
    Address { site, id: id.parse::<u64>().map_or_else(|_| id.to_owned(), |id| id.to_string()) }
}

/// Reads `+` as a space, as Stack Exchange does between tags.
fn decoded(part: &str) -> String {
    let query = part.replace('&', "%26").replace('=', "%3D");
    url::form_urlencoded::parse(query.as_bytes()).map(|(text, _)| text).collect()
}

fn stack_exchange(site: Site, path: &[&str]) -> Result<Target, &'static str> {
    match path {
        ["q" | "questions", id, ..] if is_id(id) => Ok(Target::Thread(address(site, id))),
        ["a", id, ..] if is_id(id) => Ok(Target::Post(address(site, id))),
        ["questions", "tagged", tags] | ["tags", tags, ..] => Ok(Target::List(site, tagged(&decoded(tags))?)),
        _ => Err("give the address of a question (/questions/N) or of a tag (/questions/tagged/NAME)"),
    }
}

/// Reads `a b`, `a or b` and `a -b`. The API has one route for all of some tags, and one for any and none.
fn tagged(expression: &str) -> Result<List, &'static str> {
    let words = expression.split_whitespace().filter(|word| !word.eq_ignore_ascii_case("and"));
    let (unwanted, wanted): (Vec<&str>, Vec<&str>) = words.partition(|word| word.starts_with('-'));
    let choices: Vec<&[&str]> = wanted.split(|word| word.eq_ignore_ascii_case("or")).collect();
    let unwanted: Vec<&str> = unwanted.iter().map(|tag| &tag[1..]).collect();
    match choices[..] {
        _ if expression.contains('*') => Err("the API takes no * in a tag; name the tags, joined by +or+"),
        [all] if !all.is_empty() && unwanted.is_empty() => Ok(List::Filtered(vec![("tagged", all.join(";"))])),
        _ if choices.iter().all(|tags| tags.len() == 1) && (choices.len() == 1 || unwanted.is_empty()) => {
            Ok(List::AnyTag(choices.concat().join(";"), unwanted.join(";")))
        }
        _ => Err("the API takes ONE+TWO, ONE+or+TWO or ONE+-TWO, and no mixture; give several addresses"),
    }
}

fn github(origin: &Url, path: &[&str], url: &Url) -> Result<Target, &'static str> {
    const EXPECTED: &str =
        "give the address of an issue (/OWNER/REPOSITORY/issues/N), of a discussion or of a repository";
    let [owner, repository, rest @ ..] = path else { return Err(EXPECTED) };
    let site = site(Service::GitHub, origin, &[owner, repository.trim_end_matches(".git")]);
    match rest {
        ["issues", number, ..] if is_id(number) => Ok(Target::Thread(address(site, number))),
        [] | ["issues"] => Ok(Target::List(site, github_list(url, None))),
        ["labels", label] => Ok(Target::List(site, github_list(url, Some(decoded(&label.replace('+', "%2B")))))),
        ["pull" | "pulls", ..] => Err("pull requests are not support threads; give the address of an issue"),
        ["discussions", route @ ..] => discussions(Site { service: Service::Discussions, ..site }, route, url),
        _ => Err(EXPECTED),
    }
}

fn discussions(site: Site, route: &[&str], url: &Url) -> Result<Target, &'static str> {
    let category = match route {
        [number, ..] if is_id(number) => return Ok(Target::Thread(address(site, number))),
        [] => None,
        ["categories", slug] => Some(("category", decoded(slug))),
        _ => return Err("give the address of a discussion (/discussions/N), of a category or of all (/discussions)"),
    };
    let words = parameter(url, "discussions_q").or_else(|| parameter(url, "q")).map(|words| ("words", words));
    Ok(Target::List(site, List::Filtered(category.into_iter().chain(words).collect())))
}

fn github_list(url: &Url, label: Option<String>) -> List {
    let given = GITHUB_FILTERS.iter().filter_map(|&name| Some((name, parameter(url, name)?)));
    let mut filters: Vec<_> = given.filter(|(name, _)| *name != "labels" || label.is_none()).collect();
    filters.extend(label.map(|label| ("labels", label)));
    let Some(words) = parameter(url, "q") else { return List::Filtered(filters) };
    // Without the brackets, an OR would reach past the words.
    let mut query = format!("( {words} )");
    for (name, value) in filters {
        match name {
            "labels" => value.split(',').for_each(|label| query += &format!(" label:\"{}\"", label.trim())),
            "state" if value != "all" => query += &format!(" state:{value}"),
            _ => {}
        }
    }
    List::Search(query)
}

fn discourse(url: &Url, path: &[&str]) -> Result<Target, &'static str> {
    let starts_route = |start: &usize| match path[*start..] {
        ["t" | "raw" | "search", ..] | ["categories"] => true,
        ["p", id, ..] => is_id(id),
        ["n", slug, id, ..] => slug != "t" && is_id(id),
        ref route => DISCOURSE_LISTS.contains(&route[0]),
    };
    let (subfolder, route) = path.split_at((0..path.len()).find(starts_route).unwrap_or(path.len()));
    let site = site(Service::Discourse, url, subfolder);
    let list = |site: Site, route: &str| {
        let mut json = below(&site.home, &format!("{route}.json"));
        json.set_query(url.query());
        Ok(Target::List(site, List::Route(json)))
    };
    match route {
        ["t" | "raw", id, ..] if is_id(id) => Ok(Target::Thread(address(site, id))),
        ["t" | "n", _, id, ..] if is_id(id) => Ok(Target::Thread(address(site, id))),
        ["p", id, ..] => Ok(Target::Post(address(site, id))),
        // The forum redirects a slug to its topic.
        ["t", slug] => Ok(Target::Thread(address(site, slug))),
        ["search"] => match parameter(url, "q") {
            Some(words) => Ok(Target::List(site, List::Search(words))),
            None => Err("the search has no words; add ?q=WORDS"),
        },
        [] if subfolder.iter().any(|part| part.contains('.') || DISCOURSE_PAGES.contains(part)) => Err(UNKNOWN_ADDRESS),
        [] if !subfolder.is_empty() => Ok(Target::List(site, List::Guessed)),
        [] | ["categories"] => list(site, "latest"),
        ["c" | "tag" | "tags"] => Err(UNKNOWN_ADDRESS),
        [first, ..] if DISCOURSE_LISTS.contains(first) => list(site, &route.join("/")),
        _ => Err(UNKNOWN_ADDRESS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Option<String> {
        thread_address(text, None).map(|address| address.key())
    }

    #[test]
    fn every_form_of_a_threads_url_gives_one_key() {
        let forms = [
            ("forum.example/sub 7", "https://forum.example/sub/t/7 http://forum.example/sub/t/slug/7/3?u=x#reply"),
            ("forum.example 7", "forum.example/t/7/12 https://forum.example/t/slug/7.json forum.example/raw/7"),
            ("forum.example 7", "forum.example/n/slug/7 forum.example/n/top/7/3"),
            ("forum.example/n 7", "forum.example/n/t/7 forum.example/n/t/slug/7"),
            ("github.com/o/r 7", "https://www.github.com/O/R/issues/7/ https://api.github.com/repos/o/r/issues/7"),
            (
                "github.com/o/r 7",
                "github.com/O/R/discussions/7#discussioncomment-9 github.com/o/r/discussions/7?sort=new",
            ),
            ("stackoverflow.com 7", "stackoverflow.com/q/7/99 http://www.stackoverflow.com/questions/7/slug/8#8"),
        ];
        for (expected, urls) in forms {
            urls.split(' ').for_each(|url| assert_eq!(key(url).as_deref(), Some(expected), "{url}"));
        }
        assert_eq!(key("https://notstackoverflow.com/q/7"), None);
        assert_eq!(key("ftp://forum.example/t/7"), None);
    }

    #[test]
    fn a_threads_link_leads_back_to_it_whatever_the_url_was() {
        let hosts = ["github.com", "ai.stackexchange.com", "forum.example:8", "u:p@[::1]"];
        let parts = [
            "t",
            "7",
            "007",
            "q",
            "issues",
            "discussions",
            "c",
            "raw",
            "é",
            "%2F",
            "..",
            "",
            "x?q=1",
            "#",
            "search",
            "o/r",
            "n",
            "p",
        ];
        let (mut random, mut threads) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..5000 {
            let path: Vec<&str> = (0..random.usize(..5)).filter_map(|_| random.choice(parts)).collect();
            let url = format!("https://{}/{}", hosts[random.usize(..hosts.len())], path.join("/"));
            if let Some(address) = thread_address(&url, None) {
                assert_eq!(key(&address.link()), Some(address.key()), "{url}");
                threads += 1;
            }
        }
        assert!(threads > 50, "{threads}");
    }
}
