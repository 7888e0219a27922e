//! Topics and lists of topics from a Discourse forum.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use url::Url;

use super::client::{Client, Failure};
use super::found::{self, Depth, Fetched, Page, Wanted};
use super::target::{self, Address, List, Service, Site, Target, below, with_query};
use crate::read;

const POSTS_PER_REQUEST: usize = 100;
const LAST_SEARCH_PAGE: u32 = 10;

/// A topic's posts by their ids.
type Posts = BTreeMap<u64, Value>;

pub(super) fn first_page(forum: &Site, list: List) -> Url {
    match list {
        List::Route(url) => url,
        List::Search(words) => with_query(below(&forum.home, "search.json"), &[("q", &words), ("page", "1")]),
        _ => below(&forum.home, "latest.json"),
    }
}

pub(super) fn page(client: &mut Client, forum: &Site, url: Url) -> Result<Page, Failure> {
    let mut reply = client.get(Service::Discourse, url.clone())?;
    // If the forum has moved, these are the ids of its new home.
    let forum = &match target::parse(&reply.url, client.settings.github_enterprise.as_ref()) {
        Ok(Target::List(present, _)) if present.service == Service::Discourse => present,
        _ => forum.clone(),
    };
    let mut page = Page::default();
    if let Some(search) = reply.json.get("grouped_search_result") {
        let number = target::parameter(&url, "page").and_then(|number| number.parse().ok()).unwrap_or(1);
        let hits = |key: &str, id| reply.json[key].as_array().map(|hits| found::ids(hits, id)).unwrap_or_default();
        page.ids = [hits("posts", "topic_id"), hits("topics", "id")].concat();
        match search["more_full_page_results"] == true {
            true if number < LAST_SEARCH_PAGE => {
                let rest = target::without_parameters(url, |name, _| name == "page");
                page.next = Some(with_query(rest, &[("page", &(number + 1).to_string())]));
            }
            true => page.cut_short = Some("a search ends after 10 pages; narrow it with after:DATE or before:DATE"),
            false => {}
        }
    } else {
        let topics = found::take_items(&mut reply.json, "/topic_list/topics", "a Discourse list of topics")?;
        page.ids = found::ids(&topics, "id");
        if let Some(more) = reply.json["topic_list"]["more_topics_url"].as_str().filter(|_| !topics.is_empty()) {
            let mut next = client.follow(&reply, more)?;
            let subfolder = forum.home.path().trim_end_matches('/');
            let lacks_subfolder = more.starts_with('/') && !next.path().starts_with(&format!("{subfolder}/"));
            let path = next.path().trim_end_matches(".json");
            next.set_path(&format!("{}{path}.json", if lacks_subfolder { subfolder } else { "" }));
            page.next = Some(next);
        }
    }
    page.threads = page.ids.iter().filter_map(|&id| Wanted::listed(forum, &id.into(), Value::Null)).collect();
    Ok(page)
}

pub(super) fn topic_of(client: &mut Client, post: &Address) -> Result<Wanted, Failure> {
    let reply = client.get(Service::Discourse, below(&post.site.home, &format!("posts/{}.json", post.id)))?;
    Wanted::listed(&post.site, &reply.json["topic_id"], Value::Null)
        .ok_or_else(|| found::unexpected("a Discourse post"))
}

pub(super) fn topic(client: &mut Client, address: &Address, depth: Depth) -> Result<Fetched, Failure> {
    let reply = client.get(Service::Discourse, below(&address.site.home, &format!("t/{}.json", address.id)))?;
    // The forum may have moved, and a slug leads to an id.
    let Address { site, id } = target::thread_address(reply.url.as_str(), client.settings.github_enterprise.as_ref())
        .unwrap_or(address.clone());
    let (mut topic, mut posts) = (reply.json, Posts::new());
    let id = topic["id"].as_u64().map_or(id, |id| id.to_string());
    add_posts(&mut posts, &mut topic)?;
    match topic["post_stream"]["stream"].as_array() {
        _ if depth == Depth::Question => {}
        Some(stream) => add_by_ids(client, &below(&site.home, &format!("t/{id}/posts.json")), stream, &mut posts)?,
        None => add_by_pages(client, &below(&site.home, &format!("t/{id}.json")), &mut posts)?,
    }
    let mut numbers: Vec<Option<u64>> = posts.values().map(|post| post["post_number"].as_u64()).collect();
    numbers.sort_unstable();
    topic["post_stream"]["posts"] = posts.into_values().collect();
    let thread = read::discourse::topic(&topic, Some(site.home.as_str())).map_err(Failure::Gone)?;
    let kept: HashSet<u32> = thread.posts.iter().map(|post| post.number).collect();
    let place = |number: Option<u64>| u32::try_from(number?).ok().filter(|number| kept.contains(number));
    let places = numbers.into_iter().map(place).collect();
    Ok(Fetched::new(thread, places))
}

fn add_by_ids(client: &mut Client, route: &Url, stream: &[Value], posts: &mut Posts) -> Result<(), Failure> {
    let stream: Vec<u64> = stream.iter().filter_map(Value::as_u64).filter(|id| !posts.contains_key(id)).collect();
    for batch in stream.chunks(POSTS_PER_REQUEST) {
        // A forum leaves out posts that it cannot show, and may cap a reply: ask again while that brings more.
        let mut missing = batch.to_vec();
        while !missing.is_empty() {
            let mut url = route.clone();
            url.query_pairs_mut().extend_pairs(missing.iter().map(|id| ("post_ids[]", id.to_string())));
            add_posts(posts, &mut client.get(Service::Discourse, url)?.json)?;
            if missing.extract_if(.., |id| posts.contains_key(id)).count() == 0 {
                break;
            }
        }
    }
    Ok(())
}

/// The longest topics do not list their posts. Past the last page comes that page again, or a 404.
fn add_by_pages(client: &mut Client, route: &Url, posts: &mut Posts) -> Result<(), Failure> {
    for page in 2.. {
        let known = posts.len();
        match client.get(Service::Discourse, with_query(route.clone(), &[("page", &u32::to_string(&page))])) {
            Err(Failure::Gone(_)) => {}
            reply => add_posts(posts, &mut reply?.json)?,
        }
        if posts.len() == known {
            break;
        }
    }
    Ok(())
}

fn add_posts(posts: &mut Posts, reply: &mut Value) -> Result<(), Failure> {
    let given = found::take_items(reply, "/post_stream/posts", "a Discourse topic")?;
    posts.extend(given.into_iter().filter_map(|post| Some((post["id"].as_u64()?, post))));
    Ok(())
}
