//! What ties a row to others: its thread, its parent, and the keys by which they may point to it.

use super::{Cells, Row};
use crate::read::fields;
use crate::read::gather::key;
use crate::read::links::{Links, Tie};
use crate::read::roles::{LOOSE_PARENT_NAMES, Role};

impl Cells<'_> {
    /// Gives the row its id and its links. Says whether a column names its thread.
    pub(super) fn tie(&mut self, row: &mut Row) -> bool {
        let columns = self.columns;
        let named_thread = self.take(Role::Thread, fields::id);
        let role = if columns.has(Role::Owner) { Role::Owner } else { Role::Parent };
        let is_loose = columns.index(role).is_some_and(|index| columns.is(index, LOOSE_PARENT_NAMES));
        let parent = if columns.has(Role::Thread) || is_loose {
            fields::id(self.get(role))
        } else {
            self.take(role, fields::id)
        };
        let is_linked = !columns.has(Role::Thread)
            && (role == Role::Owner || columns.has(Role::Id) && (columns.has(role) || columns.layout.has(role)));
        // Without ids to point to, `parent_id` is one more name for the thread.
        let named_thread =
            named_thread.or(parent.clone().filter(|_| !is_linked && !is_loose && !columns.has(Role::Thread)));
        let is_second_id = columns.layout.has(Role::Number);
        let numbers_posts = columns.has(Role::Id) && columns.has(Role::Number) && !is_linked && !is_second_id;
        row.post_id = fields::id(self.get(Role::Id));
        let is_named = named_thread.is_some();
        let id =
            named_thread.or_else(|| self.take(Role::Id, fields::id)).or_else(|| self.take(Role::Number, fields::id));
        let is_grouped = (is_named || numbers_posts) && id.is_some();
        if is_grouped || is_linked || row.has_one_reply {
            row.is_accepted = self.take(Role::IsAccepted, fields::flag) == Some(true);
        }
        if is_grouped || is_linked {
            row.number = self.take(Role::Number, fields::number);
        }
        let is_titled = !row.thread.title.is_empty();
        let is_none = |parent: &String| ["0", "-1", "None", "false"].contains(&parent.as_str());
        let parent = parent.filter(|parent| role == Role::Owner || !is_titled || row.post_id.as_ref() != Some(parent));
        row.is_reply =
            !is_loose && parent.as_ref().is_some_and(|parent| !is_none(parent) && row.post_id.as_ref() != Some(parent));
        let by_number =
            |role| columns.source(role).is_some_and(|index| columns.is(index, "noteableiid issuenumber self"));
        row.links = Links { is_titled, is_in_tree: is_linked, ..Links::default() };
        if role != Role::Owner {
            let number = fields::id(self.get(Role::Number)).or(row.number.map(|number| number.to_string()));
            let number = number.or(id.clone().filter(|_| !columns.has(Role::Id) || by_number(Role::Thread)));
            row.links.own.extend(id.iter().map(|id| link_key(id, false)));
            row.links.own.extend(number.filter(|_| is_titled).map(|number| link_key(&number, true)));
        }
        // A help desk's list of comments may name no ticket, but it starts with the ticket's description.
        let opening = row.thread.posts.first().or(row.replies.first().and_then(|first| first.post.as_ref()));
        let by_text = || opening.map(|opening| format!("text {:x?}", key(&opening.text)));
        if is_titled && columns.is_from_help_desk() {
            row.links.own.extend(by_text());
        }
        row.links.parent = match (&parent, &id) {
            (None, None) if row.thread.posts.is_empty() && !is_titled => by_text().map(|text| (text, Tie::Echo)),
            (Some(parent), _) if is_linked => {
                let tie = match role {
                    Role::Owner => Tie::Owner,
                    _ if is_none(parent) => Tie::Faint,
                    _ if is_loose => Tie::Maybe,
                    _ => Tie::Parent,
                };
                Some((link_key(parent, by_number(role)), tie))
            }
            (_, Some(id)) if is_named && columns.may_be_replies => {
                Some((link_key(id, by_number(Role::Thread)), Tie::Maybe))
            }
            _ => None,
        };
        (row.thread.id, row.parent_id) = (id.unwrap_or_default(), parent);
        is_grouped
    }
}

/// An issue has an id and a number, and a reply may give either. Reddit puts the kind of post before a
/// parent's id, and Jira has it only in the comment's address.
fn link_key(id: &str, is_number: bool) -> String {
    let id = id.split_once("/issue/").and_then(|(_, rest)| rest.split('/').next()).unwrap_or(id);
    let id = id.strip_prefix("t1_").or(id.strip_prefix("t3_")).unwrap_or(id);
    format!("{} {id}", if is_number { "number" } else { "id" })
}
