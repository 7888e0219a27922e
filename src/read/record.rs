//! This program's own thread records, read generously: only `posts[].text` is required.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::path::Path;
use super::roles::key;
use super::{Options, dates, fields, html, label_cell};
use crate::site_facts::{CATEGORY, STATE, TAGS};
use crate::spelling::Several;
use crate::{Labels, Post, Thread};

/// The record's own fields, which nothing in `Thread::extra` may shadow.
const FIELDS: &[&str] =
    &["id", "site", "url", "title", "created_at", "complete", "accepted_post", "posts", "labels", "warnings"];

pub(super) fn thread(value: Value, options: &Options) -> Result<Thread, String> {
    let Value::Object(mut record) = value else { return Err("a thread record must be an object".to_owned()) };
    let mut take = |key: &str| record.shift_remove(key).unwrap_or_default();
    let posts = match take("posts") {
        Value::Array(posts) if posts.is_empty() => return Err("`posts` is empty; a thread needs a post".to_owned()),
        Value::Array(posts) => posts,
        _ => return Err("`posts` must be a list, as in {\"posts\": [{\"text\": \"…\"}]}".to_owned()),
    };
    let mut read = Vec::new();
    posts.into_iter().zip(1..).try_for_each(|(value, place)| post(value, Some(place), &mut read))?;
    let mut thread = Thread {
        id: fields::word(&take("id")).unwrap_or_default(),
        site: fields::word(&take("site")),
        url: fields::word(&take("url")),
        title: fields::word(&take("title")).unwrap_or_default(),
        created_at: date(&take("created_at")),
        complete: fields::flag(&take("complete")),
        accepted_post: post_number(&take("accepted_post"), "accepted_post")?,
        warnings: fields::list(&take("warnings")).iter().filter_map(fields::word).collect(),
        ..Thread::default()
    };
    if record.get("labels").is_some_and(|labels| is_labels(labels) || labels.is_null())
        && let Some(given) = record.shift_remove("labels").filter(Value::is_object)
    {
        read_labels(given, &mut thread)?;
    }
    thread.posts = numbered(read, thread.accepted_post.or(thread.fix()).is_some());
    let causes = causes_beside_labels(&record, options);
    record.into_iter().for_each(|(key, value)| keep_extra(&mut thread, key, value));
    if options.label_column.is_some() || thread.cause().is_none() {
        label_cell::set_cause(&mut thread, causes);
    }
    Ok(thread)
}

/// Keeps a field that this program has no use for.
pub(super) fn keep_extra(thread: &mut Thread, key: String, value: Value) {
    let key = if FIELDS.contains(&key.as_str()) { format!("source_{key}") } else { key };
    thread.extra.entry(key).or_insert(value);
}

/// Adds a post with its place in `posts`, and then the replies inside it, which have none.
fn post(mut value: Value, place: Option<u32>, read: &mut Vec<(Post, Option<u32>)>) -> Result<(), String> {
    if let Value::String(text) = value {
        read.push((Post { text, ..Post::default() }, place));
        return Ok(());
    }
    let text =
        match ["text", "body", "content", "cooked", "raw", "message"].into_iter().find(|key| value[*key].is_string()) {
            Some("cooked") => html::to_text(value["cooked"].as_str().unwrap_or_default()),
            Some(key) => serde_json::from_value(value[key].take()).unwrap_or_default(),
            None if value.get("text").is_some_and(Value::is_null) => String::new(),
            None => return place.map_or(Ok(()), |place| Err(format!("post {place} needs a `text` that is a string"))),
        };
    let own = Post {
        number: fields::number(&value["number"]).or_else(|| fields::number(&value["post_number"])).unwrap_or(0),
        author: ["author", "username", "user"].iter().find_map(|key| fields::person(&value[*key])),
        created_at: date(&value["created_at"]),
        maintainer: fields::flag(&value["maintainer"]) == Some(true),
        text,
    };
    read.push((own, place));
    for key in ["replies", "comments", "children"] {
        let inside = value.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten();
        inside.filter(|reply| reply.is_object()).try_for_each(|reply| post(reply.take(), None, read))?;
    }
    Ok(())
}

/// Replies from inside a post must not shift the numbers that the record gives or refers to.
fn numbered(read: Vec<(Post, Option<u32>)>, refers_to_posts: bool) -> Vec<Post> {
    let number = |(post, place): &(Post, Option<u32>)| if post.number > 0 { Some(post.number) } else { *place };
    let is_fixed = refers_to_posts || read.iter().any(|(post, _)| post.number > 0);
    let mut last = read.iter().filter_map(number).max().unwrap_or_default();
    let mut next = || {
        last = last.saturating_add(1);
        last
    };
    let own_number = |post| if is_fixed { number(post).unwrap_or_else(&mut next) } else { 0 };
    let numbers = Vec::from_iter(read.iter().map(own_number));
    read.into_iter().zip(numbers).map(|((post, _), number)| Post { number, ..post }).collect()
}

/// A record's own dates stay as they are written, unless they are counts of seconds.
fn date(value: &Value) -> Option<String> {
    if value.is_number() { dates::from_value(value) } else { fields::word(value) }
}

fn post_number(value: &Value, name: &str) -> Result<Option<u32>, String> {
    match fields::number(value) {
        None if value.is_array() || value.is_object() || fields::known(value).is_some() => {
            Err(format!("`{name}` must be a post's number, or null"))
        }
        number => Ok(number),
    }
}

/// Whether `value` is a record's `labels`, rather than a score for each class.
pub(super) fn is_labels(value: &Value) -> bool {
    let has_task = ["cause", "status", "fix", "gpu"].iter().any(|task| value.get(task).is_some());
    value.is_object() && (has_task || label_cell::labels(value).is_empty())
}

pub(super) fn read_labels(given: Value, thread: &mut Thread) -> Result<(), String> {
    // A name stays as it is written, whatever it holds.
    let names = |task: &str| match &given[task] {
        name @ Value::String(_) => Vec::from_iter(fields::known(name)),
        other => label_cell::labels(other),
    };
    let mut statuses = names("status");
    if statuses.len() > 1 {
        return Err("`labels.status` must be one label, or null".to_owned());
    }
    let scores = Option::deserialize(&given["scores"]).map_err(|_| {
        "`labels.scores` must give each task's probabilities, as in {\"cause\": {\"numerics\": 0.9}}".to_owned()
    })?;
    let tasks = given["tasks"].as_object().into_iter().flatten().filter(|(_, cell)| !cell.is_null());
    thread.labels = Some(Labels {
        scores: scores.unwrap_or_default(),
        acts: given["acts"].as_str().map(String::from),
        cause: None,
        status: statuses.pop().map(fields::status),
        fix: post_number(&given["fix"], "labels.fix")?,
        basis: fields::word(&given["basis"]),
        gpu: fields::flag(&given["gpu"]),
        note: fields::word(&given["note"]),
        tasks: tasks.map(|(task, cell)| (task.clone(), label_cell::labels(cell))).collect(),
    });
    label_cell::set_cause(thread, names("cause"));
    Ok(())
}

/// Where the option names something that a site says, such as its labels, that is the cause.
pub(super) fn label_by_fact(thread: &mut Thread, options: &Options) {
    let Some(wanted) = options.label_column.as_deref().map(key) else { return };
    let fact = if wanted == "labels" { TAGS } else { &wanted };
    if [TAGS, CATEGORY, STATE].contains(&fact) && thread.cause().is_none() && Several::of(thread).is_none() {
        label_cell::set_cause(thread, thread.values_of(fact));
    }
}

pub(super) fn causes_beside_labels(record: &Map<String, Value>, options: &Options) -> Vec<String> {
    let named = |name: &str| record.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, cell)| cell);
    let at_path = |path: &str| {
        let path = Path::typed(path, &Vec::from_iter(record.keys().map(|name| key(name))))?;
        Some(path.value(&Vec::from_iter(record.values())))
    };
    let nested = options.label_column.as_deref().filter(|name| named(name).is_none()).and_then(at_path);
    let cell = match &options.label_column {
        Some(name) => named(name).or(nested.as_ref()),
        None => named("cause").or(named("label")).or(named("labels").filter(|scores| scores.is_object())),
    };
    let name = named("label_text").or(named("label_name")).filter(|_| cell.is_some_and(Value::is_number));
    name.or(cell).map(label_cell::labels).unwrap_or_default()
}
