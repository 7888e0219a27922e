//! The `Posts.xml` and `Comments.xml` of a Stack Exchange data dump.

use std::collections::HashMap;
use std::io::BufRead;

use memchr::memchr_iter;
use quick_xml::XmlVersion;
use quick_xml::events::attributes::Attributes;

use super::join::{Part, Question, Reply};
use super::links::{Links, Tie};
use super::sink::{Flow, Sink, broken};
use super::source::Source;
use super::{dates, html, stack_exchange};
use crate::{Post, Thread};

pub(super) fn opens(head: &str) -> bool {
    let head = head.trim_start();
    ["<?xml", "<posts", "<comments", "<row", "<!--"].iter().any(|opening| head.starts_with(opening))
        && (head.contains("PostTypeId")
            || head.contains("<posts")
            || head.contains("<comments") && head.contains("PostId"))
}

/// XML allows no `<` inside an attribute, so each one starts a tag, and a broken row cannot harm the next.
pub(super) fn read(mut source: Source, sink: &mut Sink) -> Flow {
    let (mut tag, mut line, mut is_open) = (Vec::new(), 1, false);
    loop {
        tag.clear();
        source.start_record();
        match source.read_until(b'<', &mut tag) {
            Ok(0) if is_open => {
                return broken(format!("line {line}: the XML is cut off here; the posts before it were read"));
            }
            Ok(0) => return Ok(()),
            Ok(_) => {}
            Err(error) => return broken(format!("line {line}: {error}")),
        }
        is_open = tag.starts_with(b"posts")
            || tag.starts_with(b"comments")
            || is_open && !tag.starts_with(b"/posts") && !tag.starts_with(b"/comments");
        if let Some(rest) = tag.strip_prefix(b"row").filter(|rest| rest.first().is_some_and(u8::is_ascii_whitespace)) {
            match attributes(&String::from_utf8_lossy(rest)) {
                Ok(row) => read_row(row, sink)?,
                // The row that the input ends in is reported as the place where it is cut off.
                Err(_) if is_open && !tag.ends_with(b"<") => {}
                Err(problem) => {
                    sink.fail(format_args!("line {line}"), format_args!("the row is not valid XML ({problem})"))?
                }
            }
        }
        line += memchr_iter(b'\n', &tag).count();
    }
}

fn attributes(rest_of_tag: &str) -> Result<HashMap<String, String>, String> {
    let (inside, _) = rest_of_tag.rsplit_once('>').ok_or("it has no end")?;
    let mut attributes = Attributes::new(inside.trim_end_matches('/'), 0);
    let decoded = attributes.with_checks(false).map(|attribute| {
        let attribute = attribute?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned();
        Ok((attribute.key.as_ref().to_owned(), value))
    });
    decoded.collect::<quick_xml::Result<_>>().map_err(|error| error.to_string())
}

fn read_row(mut row: HashMap<String, String>, sink: &mut Sink) -> Flow {
    let mut take = |name: &str| row.remove(name);
    let (id, kind) = (take("Id").unwrap_or_default(), take("PostTypeId").unwrap_or_default());
    if let (Some(parent), Some(text)) = (take("PostId"), take("Text")) {
        let created_at = take("CreationDate").and_then(|date| dates::from_text(&date));
        let post =
            Post { author: take("UserId").or_else(|| take("UserDisplayName")), created_at, text, ..Post::default() };
        let comment =
            Reply { id: Some(format!("comment {id}")), post: Some(post), accepted: false, is_uncounted: true };
        return sink.part(&sink.key_within_folder(&parent), Part::Reply(comment));
    }
    if kind != "1" && kind != "2" {
        return Ok(());
    }
    let post = Post {
        maintainer: false,
        number: 0,
        author: take("OwnerUserId").or_else(|| take("OwnerDisplayName")),
        created_at: take("CreationDate").and_then(|date| dates::from_text(&date)),
        text: html::to_text(&take("Body").unwrap_or_default()),
    };
    if kind == "2" {
        let parent = sink.key_within_folder(&take("ParentId").unwrap_or_default());
        let links =
            Links { own: vec![sink.key_within_folder(&id)], parent: Some((parent, Tie::Owner)), ..Links::default() };
        return sink.linked(&links, Part::Reply(Reply { id: Some(id), post: Some(post), ..Reply::default() }));
    }
    let key = sink.key_within_folder(&id);
    let title = take("Title").unwrap_or_default();
    let mut thread = Thread { id, title, created_at: post.created_at.clone(), posts: vec![post], ..Thread::default() };
    stack_exchange::set_facts(&mut thread, &take("Tags").into(), &take("ClosedDate").into());
    let replies = take("AnswerCount").and_then(|count| count.parse().ok());
    sink.part(&key, Part::Question(Question { thread, replies, accepted_reply: take("AcceptedAnswerId") }))
}
