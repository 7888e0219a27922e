//! Discourse topics as `/t/ID.json` gives them.

use std::collections::HashSet;

use serde_json::Value;

use super::fields::{self, list};
use super::tidy::tidy;
use super::{dates, html, join, markdown};
use crate::site_facts::{CATEGORY, CLOSED_AT, STATE, TAGS};
use crate::{Post, Thread};

const ORDINARY_POST: u32 = 1;
const MODERATOR_POST: u32 = 2;

pub(super) fn is_topic(value: &Value) -> bool {
    value.get("post_stream").is_some()
}

/// A list of topics or of search hits, which has no whole posts.
pub(super) fn is_listing(value: &Value) -> bool {
    ["topic_list", "grouped_search_result", "category_list"].iter().any(|key| value.get(key).is_some())
        || !is_topic(value) && value.get("fancy_title").is_some() && value.get("posts").is_none()
}

/// The conversation in a topic, whose `post_stream.posts` may have been gathered from several pages.
///
/// `forum` is the forum's address with any subfolder. Without it, the topic's own links may tell.
pub(crate) fn topic(topic: &Value, forum: Option<&str>) -> Result<Thread, String> {
    let mut seen = HashSet::new();
    let mut given: Vec<&Value> = list(&topic["post_stream"]["posts"]).iter().collect();
    given.retain(|post| fields::word(&post["id"]).is_none_or(|id| seen.insert(id)));
    given.sort_by_key(|post| fields::number(&post["post_number"]));
    let id = fields::word(&topic["id"]).or_else(|| fields::word(&given.first()?["topic_id"])).unwrap_or_default();
    let posts: Vec<Post> = given.iter().filter(|post| is_conversation(post)).filter_map(|given| post(given)).collect();
    if posts.is_empty() {
        return Err(format!("topic {id} has no visible post with `cooked` or `raw` text"));
    }
    let stream = topic["post_stream"]["stream"].as_array().map(Vec::len);
    let all = stream.or_else(|| Some(fields::number(&topic["posts_count"])? as usize));
    let forum = forum.map(|forum| forum.trim_end_matches('/').to_owned()).or_else(|| linked_forum(topic));
    let slug = fields::word(&topic["slug"]).map(|slug| slug + "/").unwrap_or_default();
    let title = fields::word(&topic["title"]).or_else(|| topic["fancy_title"].as_str().map(html::unescape));
    let mut thread = Thread {
        site: forum.as_deref().and_then(fields::host),
        url: forum.filter(|_| !id.is_empty()).map(|forum| format!("{forum}/t/{slug}{id}")),
        id,
        title: title.unwrap_or_default(),
        created_at: dates::from_value(&topic["created_at"]).or_else(|| posts[0].created_at.clone()),
        complete: all.map(|all| given.len() >= all),
        accepted_post: accepted_post(topic, &given),
        posts,
        warnings: all
            .filter(|&all| given.len() < all)
            .map(|all| join::missing_posts(given.len(), all))
            .into_iter()
            .collect(),
        ..Thread::default()
    };
    // Most forums close no topic, so one that is not closed has no state.
    if topic["closed"] == true {
        let is_closing =
            |post: &&&Value| matches!(post["action_code"].as_str(), Some("closed.enabled" | "autoclosed.enabled"));
        thread.set_fact(STATE, "closed");
        thread.set_fact(
            CLOSED_AT,
            given.iter().rfind(is_closing).and_then(|post| dates::from_value(&post["created_at"])),
        );
    }
    thread.set_fact(TAGS, fields::tags(&topic["tags"]));
    thread.set_fact(CATEGORY, fields::first(topic, &["category_name", "category_slug", "category_id"]));
    Ok(tidy(thread))
}

/// False for small actions, whispers, notices by the system, and hidden and deleted posts.
pub(super) fn is_conversation(post: &Value) -> bool {
    let kind = fields::number(&post["post_type"]).unwrap_or(ORDINARY_POST);
    let is_notice =
        fields::word(&post["action_code"]).is_some() || kind == MODERATOR_POST && post["username"] == "system";
    matches!(kind, ORDINARY_POST | MODERATOR_POST)
        && !is_notice
        && fields::word(&post["deleted_at"]).is_none()
        && !["hidden", "cooked_hidden", "user_deleted"].iter().any(|key| fields::flag(&post[*key]) == Some(true))
}

fn post(post: &Value) -> Option<Post> {
    let cooked = post["cooked"].as_str().filter(|cooked| !cooked.is_empty() || post["raw"].is_null());
    Some(Post {
        maintainer: ["staff", "moderator", "admin", "group_moderator"].iter().any(|key| post[*key] == true),
        number: fields::number(&post["post_number"]).unwrap_or(0),
        author: fields::word(&post["username"]),
        created_at: dates::from_value(&post["created_at"]),
        text: cooked.map(html::to_text).or_else(|| post["raw"].as_str().map(markdown::to_text))?,
    })
}

fn accepted_post(topic: &Value, posts: &[&Value]) -> Option<u32> {
    let marked = posts.iter().copied().filter(|post| post["accepted_answer"] == true);
    let mut accepted = [&topic["accepted_answer"], &topic["accepted_answers"][0]].into_iter().chain(marked);
    accepted.find_map(|post| fields::number(&post["post_number"]))
}

/// The topic does not name its forum, but links to other topics there do.
fn linked_forum(topic: &Value) -> Option<String> {
    let in_posts = list(&topic["post_stream"]["posts"]).iter().flat_map(|post| list(&post["link_counts"]));
    let internal = list(&topic["details"]["links"]).iter().chain(in_posts).filter(|link| link["internal"] == true);
    let mut urls = [topic].into_iter().chain(internal).filter_map(|link| link["url"].as_str());
    urls.find_map(|url| Some(url.split_once("/t/").filter(|(forum, _)| forum.starts_with("http"))?.0.to_owned()))
}

/// A thread from a form of a topic that does not mark its notices, so that only their words give them away.
pub(super) fn without_notices(title: &str, mut posts: Vec<Post>) -> Thread {
    const NOTICES: &[&str] = &[
        "(post deleted by author",
        "(post withdrawn by author",
        "This post was flagged by the community",
        "This topic was automatically ",
    ];
    let mut is_first = true;
    posts.retain(|post| {
        let is_notice = post.text.is_empty() || NOTICES.iter().any(|notice| post.text.starts_with(notice));
        std::mem::take(&mut is_first) || !is_notice && post.author.as_deref() != Some("system")
    });
    let created_at = posts.first().and_then(|post| post.created_at.clone());
    Thread { title: title.to_owned(), created_at, posts, ..Thread::default() }
}
