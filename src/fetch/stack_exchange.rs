//! Questions and lists of questions from the Stack Exchange API, which has a small daily quota and takes ids in bulk.

use std::collections::HashMap;

use serde_json::Value;
use url::Url;

use super::client::{Client, Failure};
use super::found::{self, Depth, Fetched, Headway, Page, Wanted};
use super::settings::Settings;
use super::target::{self, Address, List, Service, Site, below, with_query};
use crate::read;

pub(super) const IDS_PER_REQUEST: usize = 100;
/// Later pages are refused without a key.
const LAST_OPEN_PAGE: u32 = 25;
const EXPECTED: &str = "from the Stack Exchange API";

fn route(settings: &Settings, site: &Site, path: &str) -> Url {
    let host = site.home.host_str().unwrap_or_default();
    let name = host.strip_suffix(".stackexchange.com").or(host.strip_suffix(".com")).unwrap_or(host);
    let query = [("site", name), ("filter", "withbody"), ("pagesize", "100"), ("sort", "creation"), ("order", "desc")];
    with_query(below(&settings.stack_exchange_api, path), &query)
}

pub(super) fn first_page(settings: &Settings, site: &Site, list: List) -> Url {
    let (path, filters) = match list {
        List::AnyTag(any, none) => ("search", vec![("tagged", any), ("nottagged", none)]),
        List::Filtered(filters) => ("questions", filters),
        _ => ("questions", Vec::new()),
    };
    let mut url = with_query(route(settings, site, path), &[("page", "1")]);
    url.query_pairs_mut().extend_pairs(filters.iter().filter(|(_, tags)| !tags.is_empty()));
    url
}

pub(super) fn page(client: &mut Client, site: &Site, url: Url) -> Result<Page, Failure> {
    let mut reply = client.get(Service::StackExchange, url.clone())?;
    let items = found::take_items(&mut reply.json, "/items", EXPECTED)?;
    let next = next_page(url, &reply.json, &items);
    let ids = found::ids(&items, "question_id");
    let threads = items.into_iter().filter_map(|item| Wanted::listed(site, &item["question_id"].clone(), item));
    Ok(Page { threads: threads.collect(), ids, next, ..Page::default() })
}

fn next_page(url: Url, wrapper: &Value, items: &[Value]) -> Option<Url> {
    let oldest = items.last().filter(|_| wrapper["has_more"] == true)?;
    let number = target::parameter(&url, "page").and_then(|number| number.parse().ok()).unwrap_or(1);
    let rest = target::without_parameters(url, |name, _| name == "page");
    Some(match oldest["creation_date"].as_u64() {
        // Newest first, so the list can start afresh from where it has got to.
        Some(date) if number >= LAST_OPEN_PAGE => with_query(
            target::without_parameters(rest, |name, _| name == "todate"),
            &[("page", "1"), ("todate", &date.saturating_add(1).to_string())],
        ),
        _ => with_query(rest, &[("page", &(number + 1).to_string())]),
    })
}

pub(super) fn question_of(client: &mut Client, answer: &Address) -> Result<Wanted, Failure> {
    let answers = all_items(client, &answer.site, &format!("answers/{}", answer.id), "answer_id")?;
    answers.first().and_then(|item| Wanted::listed(&answer.site, &item["question_id"], Value::Null)).ok_or_else(gone)
}

/// Up to [`IDS_PER_REQUEST`] questions of one site, by their ids. Those that are gone are left out.
pub(super) fn questions(
    client: &mut Client,
    site: &Site,
    wanted: &[&Wanted],
    depth: Depth,
) -> Result<HashMap<String, Fetched>, Failure> {
    let (unknown, listed): (Vec<&Wanted>, Vec<&Wanted>) = wanted.iter().partition(|wanted| wanted.opening.is_null());
    let mut questions: Vec<Value> = listed.iter().map(|wanted| wanted.opening.clone()).collect();
    // The API refuses a whole batch for one id that is too large.
    let ids = Vec::from_iter(unknown.iter().map(|wanted| &*wanted.address.id).filter(|id| id.parse::<i32>().is_ok()));
    if !ids.is_empty() {
        questions.extend(all_items(client, site, &format!("questions/{}", ids.join(";")), "question_id")?);
    }
    let answered = questions.iter().filter(|item| item["answer_count"] != 0 && depth > Depth::Question);
    let answered = Vec::from_iter(answered.filter_map(|item| item["question_id"].as_u64()));
    let mut answers = children(client, site, "questions/{ids}/answers", &answered, "answer_id", "question_id")?;
    if depth == Depth::Comments {
        // The built-in filters give no count of a post's comments, so all posts are asked about.
        let posts = Vec::from_iter(questions.iter_mut().chain(answers.values_mut().flatten()));
        let post_id = |post: &Value| post["answer_id"].as_u64().or(post["question_id"].as_u64());
        let mut ids = Vec::from_iter(posts.iter().filter_map(|post| post_id(post)));
        ids.sort_unstable();
        let mut comments = children(client, site, "posts/{ids}/comments", &ids, "comment_id", "post_id")?;
        for post in posts {
            if let Some(own) = post_id(post).and_then(|id| comments.remove(&id)) {
                post["comments"] = own.into_iter().rev().collect();
            }
        }
    }
    let fetched = questions.iter().filter_map(|question| {
        let id = question["question_id"].as_u64()?;
        let thread = read::stack_exchange::question(question, answers.get(&id).map_or(&[], Vec::as_slice));
        let places = thread.posts.iter().map(|post| Some(post.number)).collect();
        Some((id.to_string(), Fetched::new(thread, places)))
    });
    Ok(fetched.collect())
}

/// What `path` lists for each of `parents`, newest first.
fn children(
    client: &mut Client,
    site: &Site,
    path: &str,
    parents: &[u64],
    id_field: &str,
    parent_field: &str,
) -> Result<HashMap<u64, Vec<Value>>, Failure> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for batch in parents.chunks(IDS_PER_REQUEST) {
        let ids = Vec::from_iter(batch.iter().map(u64::to_string)).join(";");
        for child in all_items(client, site, &path.replace("{ids}", &ids), id_field)? {
            let parent = child[parent_field].as_u64().ok_or_else(|| found::unexpected(EXPECTED))?;
            children.entry(parent).or_default().push(child);
        }
    }
    Ok(children)
}

pub(super) fn gone() -> Failure {
    Failure::Gone("deleted or never there: the site has no such post".to_owned())
}

fn all_items(client: &mut Client, site: &Site, path: &str, id_field: &str) -> Result<Vec<Value>, Failure> {
    let (mut items, mut headway) = (Vec::new(), Headway::default());
    let mut next = Some(with_query(route(&client.settings, site, path), &[("page", "1")]));
    while let Some(url) = next {
        let mut reply = match client.get(Service::StackExchange, url.clone()) {
            // Posts that are gone are left out of a good reply, so a 404 says nothing about them.
            Err(Failure::Gone(_)) => return Err(found::unexpected(EXPECTED)),
            reply => reply?,
        };
        let page = found::take_items(&mut reply.json, "/items", EXPECTED)?;
        next = next_page(url, &reply.json, &page).filter(|_| headway.continues_after(found::ids(&page, id_field)));
        items.extend(page);
    }
    found::drop_repeats(&mut items, id_field);
    Ok(items)
}
