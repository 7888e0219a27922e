//! Issues and lists of issues from GitHub's REST API.

use serde_json::Value;
use url::Url;

use super::client::{Client, Failure};
use super::found::{self, Depth, Fetched, Headway, Page, Wanted};
use super::reply::Reply;
use super::settings::Settings;
use super::target::{self, List, Service, Site, below, with_query};
use crate::read;

const PER_PAGE: (&str, &str) = ("per_page", "100");
pub(super) const MAX_SEARCH_HITS: u64 = 1000;
/// How often a page of a search that timed out is asked for again.
const SEARCH_RETRIES: usize = 2;

fn route(settings: &Settings, repository: &Site, path: &str) -> Url {
    below(&settings.github_api(repository), &format!("repos{}/{path}", repository.home.path()))
}

pub(super) fn first_page(settings: &Settings, repository: &Site, list: List) -> Url {
    let filters = match list {
        List::Search(words) => {
            let query = format!("{words} repo:{} is:issue", repository.home.path().trim_start_matches('/'));
            let search = below(&settings.github_api(repository), "search/issues");
            return with_query(search, &[("q", &query), ("advanced_search", "true"), PER_PAGE]);
        }
        List::Filtered(filters) => filters,
        _ => Vec::new(),
    };
    let mut url = with_query(route(settings, repository, "issues"), &[PER_PAGE]);
    url.query_pairs_mut().extend_pairs(filters);
    if target::parameter(&url, "state").is_some() { url } else { with_query(url, &[("state", "all")]) }
}

pub(super) fn page(client: &mut Client, repository: &Site, url: Url) -> Result<Page, Failure> {
    let is_search = url.path().ends_with("/search/issues");
    let timed_out = |reply: &Reply| reply.json["incomplete_results"] == true;
    let mut reply = client.get(Service::GitHub, url.clone())?;
    for _ in 0..SEARCH_RETRIES {
        if timed_out(&reply) {
            reply = client.get(Service::GitHub, url.clone())?;
        }
    }
    let next = reply.next_link().map(|link| client.follow(&reply, link)).transpose()?;
    let is_cut_short = next.is_none() && reply.json["total_count"].as_u64() > Some(MAX_SEARCH_HITS);
    let items = found::take_items(&mut reply.json, if is_search { "/items" } else { "" }, "a list of GitHub issues")?;
    let ids = found::ids(&items, "number");
    let issues = items.into_iter().filter(|item| !read::github::is_pull_request(item));
    let wanted =
        |issue: Value| Wanted::listed(&present_home(client, &issue, repository), &issue["number"].clone(), issue);
    // A stray bracket in the words still lets a search reach other repositories.
    let is_own = |wanted: &Wanted| wanted.address.site.home.path().eq_ignore_ascii_case(repository.home.path());
    Ok(Page {
        threads: issues.filter_map(wanted).filter(|wanted| !is_search || is_own(wanted)).collect(),
        ids,
        next,
        cut_short: is_cut_short.then_some("a search ends after 1,000 issues; narrow it with created:FROM..TO"),
        fault: timed_out(&reply).then_some(
            "GitHub's search timed out, so issues may be missing; run it again, or narrow it with created:FROM..TO",
        ),
    })
}

pub(super) fn issue(client: &mut Client, wanted: &Wanted, depth: Depth) -> Result<Fetched, Failure> {
    let Wanted { address, opening } = wanted;
    let issue = match opening {
        Value::Null => {
            &client
                .get(Service::GitHub, route(&client.settings, &address.site, &format!("issues/{}", address.id)))?
                .json
        }
        listed => listed,
    };
    if read::github::is_pull_request(issue) {
        return Err(Failure::Failed("this is a pull request, not a support thread; give an issue".to_owned()));
    }
    let number = issue["number"].as_u64().ok_or_else(|| found::unexpected("a GitHub issue"))?;
    let url =
        route(&client.settings, &present_home(client, issue, &address.site), &format!("issues/{number}/comments"));
    let has_none = issue["comments"] == 0 || depth == Depth::Question;
    Ok(conversation(issue, if has_none { Vec::new() } else { comments(client, url)? }))
}

pub(super) fn conversation(issue: &Value, mut comments: Vec<Value>) -> Fetched {
    // The reader numbers them in this order.
    comments.sort_by(|a, b| a["created_at"].as_str().cmp(&b["created_at"].as_str()));
    let is_kept = |comment| read::github::issue(&Value::Null, std::slice::from_ref(comment)).posts.len() > 1;
    let mut numbers = 1..;
    let places = [true].into_iter().chain(comments.iter().map(is_kept)).map(|kept| kept.then(|| numbers.next())?);
    Fetched::new(read::github::issue(issue, &comments), places.collect())
}

/// The issue may have been transferred, or its repository renamed.
fn present_home(client: &Client, issue: &Value, asked: &Site) -> Site {
    let own = issue["html_url"]
        .as_str()
        .and_then(|url| target::thread_address(url, client.settings.github_enterprise.as_ref()));
    own.map(|own| own.site).filter(|own| own.home.origin() == asked.home.origin()).unwrap_or_else(|| asked.clone())
}

fn comments(client: &mut Client, route: Url) -> Result<Vec<Value>, Failure> {
    let (mut next, mut headway) = (Some(with_query(route, &[PER_PAGE])), Headway::default());
    let mut comments = Vec::new();
    while let Some(url) = next {
        let mut reply = client.get(Service::GitHub, url)?;
        let page = found::take_items(&mut reply.json, "", "a list of GitHub comments")?;
        let link = reply.next_link().filter(|_| headway.continues_after(found::ids(&page, "id")));
        next = link.map(|link| client.follow(&reply, link)).transpose()?;
        comments.extend(page);
    }
    found::drop_repeats(&mut comments, "id");
    Ok(comments)
}
