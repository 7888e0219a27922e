//! Which columns of a row hold replies: `answers`, `Comment` twice, `reply_1`, or `comment_body` with `comment_author`.

use super::roles::{Role, is_among};
use crate::text::lines::has_word;

/// One reply. With a number or a word for text after it, it still is.
const STEMS: [&str; 5] = ["comment", "answer", "reply", "response", "solution"];
const TEXT_ENDINGS: &str = " body text content";
const OTHER_REPLY_NAMES: &str = "acceptedanswerbody bestanswer topanswer agentreply agentresponse";
/// Replies to a question that stands beside them. A number under such a name is their count.
const REPLY_LISTS: &str = "comments answers replies responses commentsdata commentslist";
/// These hold posts only if they hold a list, which may start with the question.
const POST_LISTS: &str = "posts messages notes discussions discussion conversation conversations conversationparts thread \
    children turns dialog dialogue followups journals";

/// The accepted reply, or a flag that says whether the row is that.
pub(super) const ACCEPTED: &str = "acceptedanswer";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holds {
    Reply,
    Replies,
    Posts,
}

pub(super) struct ReplyColumn {
    pub index: usize,
    pub holds: Holds,
    /// The columns that tell more of a lone reply, each with its usual name.
    pub details: Vec<(String, usize)>,
}

/// What a column of this name holds, if replies.
pub(super) fn holds(key: &str) -> Option<Holds> {
    match split(key) {
        _ if has_word(REPLY_LISTS, key) => Some(Holds::Replies),
        _ if has_word(POST_LISTS, key) || key == ACCEPTED => Some(Holds::Posts),
        _ if has_word(OTHER_REPLY_NAMES, key) => Some(Holds::Reply),
        Some((_, ending)) if has_word(TEXT_ENDINGS, &ending) => Some(Holds::Reply),
        Some((_, ending)) if has_word("list data thread", &ending) => Some(Holds::Posts),
        _ if ["comments", "answers", "replies"].iter().any(|plural| key.ends_with(plural)) => Some(Holds::Posts),
        _ => None,
    }
}

/// Whether the name says that a file or a column has to do with replies.
pub(super) fn mentions_replies(name: &str) -> bool {
    let name = name.to_lowercase();
    STEMS.iter().chain(&["replies"]).any(|stem| name.contains(stem))
}

/// `comment2author` and `commentauthor2` give `comment2` and `author`.
fn split(key: &str) -> Option<(String, String)> {
    let stem = STEMS.iter().find(|stem| key.starts_with(**stem))?;
    let rest = &key[stem.len()..];
    let (number, ending): (String, String) =
        rest.strip_prefix('s').unwrap_or(rest).chars().partition(char::is_ascii_digit);
    Some((format!("{stem}{number}"), if ending == "er" { "author".to_owned() } else { ending }))
}

/// The columns that tell more of the reply in the column named `key`.
pub(super) fn details(key: &str, keys: &[String]) -> impl Iterator<Item = (Role, String, usize)> {
    let own = split(key).map(|(reply, _)| reply);
    keys.iter().enumerate().filter_map(move |(index, other)| {
        let own = own.as_ref()?;
        let (_, ending) = split(other).filter(|(reply, _)| reply == own)?;
        let roles = [Role::Author, Role::Date, Role::Id, Role::IsAccepted, Role::Maintainer];
        let role = roles.into_iter().find(|role| role.usual_names().any(|name| name == ending))?;
        Some((role, ending, index))
    })
}

/// Beside a label, one plain `comment` is as likely the labeller's remark as a reply.
pub(super) fn remark<'a>(found: &'a mut [ReplyColumn], keys: &[String]) -> Option<&'a mut ReplyColumn> {
    let mut plain = found.iter_mut().filter(|column| column.holds != Holds::Posts);
    let only = plain.next().filter(|_| plain.next().is_none());
    only.filter(|only| only.details.is_empty() && is_among(&keys[only.index], "comment comments"))
}
