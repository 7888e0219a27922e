//! GitHub's Discussions, which only its GraphQL API has. The queries are in `discussions.graphql`.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use url::Url;

use super::client::{Client, Failure};
use super::found::{self, Depth, Fetched, Page, Wanted};
use super::github;
use super::target::{self, Address, List, Service, Site, with_query};

const QUERIES: &str = include_str!("discussions.graphql");
const EXPECTED: &str = "from GitHub's GraphQL API";

/// A page is named by the repository's address, with the variables of its query as parameters.
pub(super) fn first_page(client: &mut Client, site: &Site, list: List) -> Result<Url, Failure> {
    let repository = repository(client, site)?;
    let mut page = repository.home.clone();
    let List::Filtered(filters) = list else { return Ok(page) };
    let filter = |wanted| filters.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value);
    if let Some(slug) = filter("category") {
        let data = ask(client, &repository, "Category", json!({"slug": slug}))?;
        let id = data["repository"]["discussionCategory"]["id"].as_str().ok_or_else(|| {
            Failure::Gone("the repository has no such category; copy its address from the browser".to_owned())
        })?;
        page = with_query(page, &[("category", id), ("slug", slug)]);
    }
    if let Some(words) = filter("words") {
        page = with_query(page, &[("words", &format!("{words} repo:{}", name_with_owner(&repository)))]);
    }
    Ok(page)
}

pub(super) fn page(client: &mut Client, site: &Site, url: Url) -> Result<Page, Failure> {
    let repository = at(site, url.path());
    let variables: Map<_, _> = url.query_pairs().map(|(name, value)| (name.into(), value.into())).collect();
    let is_search = variables.contains_key("words");
    let (query, pointer) = if is_search { ("Search", "/search") } else { ("List", "/repository/discussions") };
    let mut list = take(ask(client, &repository, query, variables.into())?, pointer)?;
    let nodes = found::take_items(&mut list, "/nodes", EXPECTED)?;
    let ids = found::ids(&nodes, "number");
    let slug = target::parameter(&url, "slug");
    let wanted = |discussion: Value| {
        let home = present_home(&repository, &discussion);
        // The words may name another repository or category.
        let is_own = home.home.path().eq_ignore_ascii_case(repository.home.path())
            && slug.as_ref().is_none_or(|slug| discussion["category"]["slug"] == slug.to_lowercase());
        Wanted::listed(&home, &discussion["number"].clone(), discussion).filter(|_| !is_search || is_own)
    };
    let threads = nodes.into_iter().filter_map(wanted).collect();
    let rest = target::without_parameters(url, |name, _| name == "after");
    let next = next_cursor(&list).map(|after| with_query(rest, &[("after", &after)]));
    let is_cut_short = next.is_none() && list["discussionCount"].as_u64() > Some(github::MAX_SEARCH_HITS);
    let cut_short = is_cut_short.then_some("a search ends after 1,000 discussions; narrow it with created:FROM..TO");
    Ok(Page { threads, ids, next, cut_short, fault: None })
}

pub(super) fn discussion(client: &mut Client, wanted: &Wanted, depth: Depth) -> Result<Fetched, Failure> {
    let Wanted { address: Address { site, id }, opening } = wanted;
    let mut discussion = match opening {
        Value::Null => {
            let number: i32 = id.parse().map_err(|_| Failure::Gone("no discussion has so high a number".to_owned()))?;
            let repository = repository(client, site)?;
            take(ask(client, &repository, "One", json!({"number": number}))?, "/repository/discussion")?
        }
        listed => listed.clone(),
    };
    // An organisation's address does not name the repository, by which a later run knows the thread.
    discussion["url"] = Address { site: present_home(site, &discussion), id: id.clone() }.link().into();
    let mut posts = Vec::new();
    if depth > Depth::Question {
        for mut comment in take_whole(client, site, &mut discussion, "Comments", "comments")? {
            let replies = take_whole(client, site, &mut comment, "Replies", "replies")?;
            // A deleted comment stays as an empty place for its replies.
            posts.extend([comment].into_iter().chain(replies).filter(|post| post["deletedAt"].is_null()));
        }
        discussion["comments"] = posts.len().into();
    } else {
        discussion["comments"] = discussion["comments"]["totalCount"].clone();
    }
    Ok(github::conversation(&discussion, posts))
}

/// The nodes of one of `parent`'s lists, with those of its further pages.
fn take_whole(
    client: &mut Client,
    site: &Site,
    parent: &mut Value,
    query: &str,
    list: &str,
) -> Result<Vec<Value>, Failure> {
    let mut nodes = found::take_items(parent, &format!("/{list}/nodes"), EXPECTED)?;
    let (mut next, mut cursors) = (next_cursor(&parent[list]), HashSet::new());
    while let Some(after) = next {
        if !cursors.insert(after.clone()) {
            return Err(Failure::Failed(format!("the site's pages of {list} repeat; try later")));
        }
        let data = ask(client, site, query, json!({"id": parent["id"], "after": after}))?;
        let mut page = take(data, &format!("/node/{list}"))?;
        nodes.extend(found::take_items(&mut page, "/nodes", EXPECTED)?);
        next = next_cursor(&page);
    }
    if nodes.iter().all(Value::is_object) { Ok(nodes) } else { Err(found::unexpected(EXPECTED)) }
}

fn next_cursor(list: &Value) -> Option<String> {
    list["pageInfo"]["endCursor"].as_str().filter(|_| list["pageInfo"]["hasNextPage"] == true).map(String::from)
}

/// An organisation keeps its discussions in one of its repositories. Only their own addresses tell in which.
fn repository(client: &mut Client, site: &Site) -> Result<Site, Failure> {
    let Some(organisation) = site.home.path().strip_prefix("/orgs/") else { return Ok(site.clone()) };
    let mut data = ask(client, site, "Sources", json!({"words": format!("org:{organisation}")}))?;
    let is_own = |discussion: &&Value| {
        let address = discussion["url"].as_str().and_then(target::web_address);
        address.is_some_and(|address| address.path().starts_with("/orgs/"))
    };
    let latest = found::take_items(&mut data, "/search/nodes", EXPECTED)?;
    latest.iter().find(is_own).map(|discussion| present_home(site, discussion)).ok_or_else(|| {
        Failure::Failed(format!(
            "cannot tell which repository holds the organisation's discussions; in the address, put \
             {organisation}/REPOSITORY in place of orgs/{organisation}"
        ))
    })
}

/// The repository may have been renamed.
fn present_home(asked: &Site, discussion: &Value) -> Site {
    discussion["repository"]["nameWithOwner"].as_str().map_or_else(|| asked.clone(), |name| at(asked, name))
}

/// Another repository on the same host.
fn at(site: &Site, name_with_owner: &str) -> Site {
    target::site(Service::Discussions, &site.home, &[name_with_owner])
}

fn name_with_owner(repository: &Site) -> &str {
    repository.home.path().trim_start_matches('/')
}

/// The `data` of a query. GraphQL ignores the variables that a query does not declare.
fn ask(client: &mut Client, repository: &Site, query: &str, mut variables: Value) -> Result<Value, Failure> {
    let (owner, name) = name_with_owner(repository).split_once('/').unwrap_or_default();
    (variables["owner"], variables["name"]) = (owner.into(), name.into());
    let api = client.settings.github_graphql(repository);
    if client.settings.key_for(Service::GitHub, &api).is_none() {
        let variable = client.settings.github_token_variable(&api);
        let problem = format!("GitHub gives Discussions only with a token, even public ones; put one in {variable}");
        return Err(Failure::Abandoned(problem));
    }
    let request = json!({"query": QUERIES, "operationName": query, "variables": variables});
    take(client.post(Service::GitHub, api, &request)?.json, "/data")
}

fn take(mut json: Value, pointer: &str) -> Result<Value, Failure> {
    json.pointer_mut(pointer).map(Value::take).filter(Value::is_object).ok_or_else(|| found::unexpected(EXPECTED))
}
