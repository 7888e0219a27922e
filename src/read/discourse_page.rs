//! A Discourse topic page saved as HTML: as the server sent it, as a crawler sees it, or as a browser drew it.

use html5gum::Token;
use serde_json::Value;

use super::html::{self, Tag, attribute, has_class};
use super::sink::{Flow, Sink, Stop, broken};
use super::{dates, discourse, fields, join};
use crate::{Post, Thread};

/// Whether the input is a whole web page.
pub(super) fn opens(head: &str) -> bool {
    let is_preamble = |token: &Token| match token {
        Token::String(text) => text.trim_ascii().is_empty(),
        Token::Comment(_) | Token::Error(_) | Token::ProcessingInstruction(_) => true,
        _ => false,
    };
    head.trim_start().starts_with('<')
        && match html::tokens(head).find(|token| !is_preamble(token)) {
            Some(Token::Doctype(doctype)) => html::name(&doctype.name) == "html",
            Some(Token::StartTag(tag)) => ["html", "head", "body", "meta"].contains(&html::name(&tag.name)),
            _ => false,
        }
}

pub(super) fn read(text: &str, sink: &mut Sink) -> Flow {
    let (mut page, mut tokens) = (Page::default(), html::tokens(text));
    while let Some(token) = tokens.next() {
        if let Token::StartTag(tag) = token {
            page.visit(&tag, &mut tokens);
        }
    }
    let address = page.url.as_deref().and_then(|url| url.split('?').next()?.split_once("/t/"));
    let preloaded = page.topic.as_ref().map(|topic| discourse::topic(topic, address.map(|(forum, _)| forum)));
    // A page that was scrolled before it was saved shows more posts than it came with.
    let preloaded = preloaded
        .transpose()
        .map_err(Stop::Broken)?
        .filter(|thread| thread.posts.len() >= page.posts.len() || thread.complete == Some(true));
    if let Some(thread) = preloaded {
        return sink.only_thread(thread);
    }
    if page.posts.is_empty() {
        return broken("is a web page, but shows no Discourse topic; use `threadcause fetch URL`, or paste its text");
    }
    let all = page.topic.as_ref().and_then(|topic| fields::number(&topic["posts_count"])).map(|all| all as usize);
    let warning = match all {
        Some(all) if all > page.posts.len() => Some(join::missing_posts(page.posts.len(), all)),
        _ if page.has_next => {
            Some("posts are missing: this is one page of several; `threadcause fetch URL` gets them all".to_owned())
        }
        _ => None,
    };
    let id = address.and_then(|(_, path)| path.split('/').take(2).filter(|part| part.parse::<u64>().is_ok()).last());
    let is_cut_off = !text.contains("</html>") && !text.contains("</body>");
    sink.only_thread(Thread {
        id: id.unwrap_or_default().to_owned(),
        site: page.url.as_deref().and_then(fields::host),
        url: page.url.clone(),
        complete: (warning.is_some() || is_cut_off).then_some(false),
        accepted_post: page.accepted_post,
        warnings: warning.into_iter().collect(),
        ..discourse::without_notices(&page.title, page.posts)
    })?;
    if is_cut_off {
        broken(format!("line {}: the page is cut off here; save it again", text.lines().count()))
    } else {
        Ok(())
    }
}

#[derive(Default)]
struct Page {
    /// The topic's JSON, which the server embeds for the browser.
    topic: Option<Value>,
    url: Option<String>,
    title: String,
    has_next: bool,
    posts: Vec<Post>,
    accepted_post: Option<u32>,
    /// The post whose heading has begun, and whose text is still to come.
    open: Option<Post>,
    in_hidden_post: bool,
}

impl Page {
    fn visit(&mut self, tag: &Tag, tokens: &mut dyn Iterator<Item = Token>) {
        let get = |key| attribute(tag, key);
        let mut text = || html::text_of(html::inside(tag, tokens)).trim().to_owned();
        if has_class(tag, "topic-post") || has_class(tag, "small-action") {
            self.in_hidden_post =
                ["whisper", "deleted", "post-hidden", "small-action"].iter().any(|class| has_class(tag, class));
        }
        if let Some(number) = get("id").and_then(|id| id.strip_prefix("post_")?.parse().ok()) {
            self.open = (!self.in_hidden_post).then(|| Post { number, ..Post::default() });
        }
        if get("itemprop") == Some("acceptedAnswer") {
            self.accepted_post = self.open.as_ref().map(|post| post.number);
        } else if has_class(tag, "accepted-text") {
            self.accepted_post = self.posts.last().map(|post| post.number);
        }
        match (html::name(&tag.name), &mut self.open) {
            _ if get("id") == Some("data-preloaded") => {
                self.topic = preloaded_topic(&get("data-preloaded").map_or_else(text, str::to_owned));
            }
            ("link", _) if get("rel") == Some("canonical") => self.url = get("href").map(str::to_owned),
            ("link" | "a", _) if get("rel") == Some("next") => self.has_next = true,
            ("meta", _) if get("property") == Some("og:title") => {
                self.title = get("content").unwrap_or_default().to_owned()
            }
            ("h1", None) if self.title.is_empty() => self.title = text(),
            ("time", Some(post)) => post.created_at = get("datetime").and_then(dates::from_text),
            (_, Some(post)) if get("data-time").is_some() => {
                post.created_at = get("data-time").and_then(dates::from_text)
            }
            (_, Some(post)) if post.author.is_none() && get("data-user-card").is_some() => {
                post.author = get("data-user-card").map(str::to_owned);
            }
            ("span", Some(post)) if post.author.is_none() && get("itemprop") == Some("name") => {
                post.author = Some(text())
            }
            (_, Some(_)) if has_class(tag, "cooked") || has_class(tag, "post") => {
                let text = html::render(&mut html::inside(tag, tokens));
                self.posts.extend(self.open.take().map(|post| Post { text, ..post }));
            }
            _ => {}
        }
    }
}

/// The embedded object holds each reply of the API as a string of JSON.
fn preloaded_topic(json: &str) -> Option<Value> {
    let Value::Object(replies) = serde_json::from_str(json).ok()? else { return None };
    let topics = replies.iter().filter(|(key, _)| key.starts_with("topic_"));
    topics.filter_map(|(_, reply)| serde_json::from_str(reply.as_str()?).ok()).find(discourse::is_topic)
}
