//! What a tracker's maintainers have to do, for the threads whose site says whether they are open.

use std::cmp::Reverse;
use std::collections::HashSet;

use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

use super::Row;
use super::moment::Moment;
use crate::{Party, State};

#[derive(Serialize)]
pub(super) struct Backlog {
    /// The latest day in the input. Waits count to it, since nothing is known of what was written later.
    as_of: Option<String>,
    open: usize,
    closed: usize,
    solved_open: Vec<Item>,
    came_back: Vec<Item>,
    waiting_on_maintainer: Vec<Item>,
    waiting_on_asker: Vec<Item>,
    duplicates: Vec<Item>,
}

#[derive(Serialize)]
struct Item {
    /// Its place among the rows.
    row: usize,
    id: String,
    site: Option<String>,
    title: String,
    url: Option<String>,
    /// The day on which its wait began, or else that of its last post.
    since: Option<String>,
    days: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix_post: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after_closing: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    duplicate_of: Option<Original>,
}

#[derive(Serialize)]
struct Original {
    id: String,
    title: String,
    url: Option<String>,
    score: f32,
}

impl Backlog {
    pub(super) fn new(rows: &[Row]) -> Option<Self> {
        let count = |state| rows.iter().filter(|row| row.ticket.state == Some(state)).count();
        let (open, closed, as_of) = (count(State::Open), count(State::Closed), latest(rows));
        let staffed: HashSet<_> = rows.iter().filter(|row| row.ticket.has_maintainer).map(|row| &row.site).collect();
        let item = |(place, row): (usize, &Row)| {
            let ticket = &row.ticket;
            let since = match ticket.waiting_on {
                Some(_) => ticket.waiting_since(staffed.contains(&row.site)),
                None => ticket.last_post,
            };
            Item {
                row: place,
                id: row.id.clone(),
                site: row.site.clone(),
                title: row.title.clone(),
                url: row.url.clone(),
                since: since.map(Moment::day),
                days: since.zip(as_of).and_then(|(since, as_of)| since.days_until(as_of)),
                fix_post: row.fix.as_ref().filter(|_| row.resolved).map(|(post, _)| *post),
                after_closing: ticket.has_post_after_closing().filter(|_| ticket.state == Some(State::Closed)),
                duplicate_of: row.duplicate_of.map(|found| {
                    let Row { id, title, url, .. } = &rows[found.place];
                    Original { id: id.clone(), title: title.clone(), url: url.clone(), score: found.score }
                }),
            }
        };
        // The longest wait first. Those of unknown length follow, the oldest thread first.
        let list = |state, keeps: &dyn Fn(&Row) -> bool| {
            let listed = rows.iter().enumerate().filter(|(_, row)| row.ticket.state == Some(state) && keeps(row));
            let mut items = Vec::from_iter(listed.map(item));
            items.sort_by_key(|item| (Reverse(item.days), rows[item.row].asked.map(|asked| asked.at)));
            items
        };
        let waiting_on = |party| list(State::Open, &|row| row.ticket.waiting_on == Some(party));
        let mut backlog = Self {
            as_of: as_of.map(Moment::day),
            open,
            closed,
            solved_open: list(State::Open, &|row| row.resolved && row.ticket.waiting_on.is_none()),
            came_back: list(State::Closed, &|row| row.ticket.came_back),
            waiting_on_maintainer: waiting_on(Party::Maintainer),
            waiting_on_asker: waiting_on(Party::Asker),
            duplicates: list(State::Open, &|row| row.duplicate_of.is_some()),
        };
        // Whoever closed a thread after its last post had seen the fault come back.
        backlog.came_back.sort_by_key(|item| item.after_closing == Some(false));
        let score = |item: &Item| item.duplicate_of.as_ref().map_or(0.0, |original| original.score);
        backlog.duplicates.sort_by(|a, b| score(b).total_cmp(&score(a)));
        (open + closed > 0).then_some(backlog)
    }
}

/// A mistyped date in the future would lengthen every wait.
fn latest(rows: &[Row]) -> Option<Moment> {
    let tomorrow = Offset::UTC.to_datetime(Timestamp::now()).saturating_add(1.day());
    let moments = rows.iter().flat_map(|row| [row.asked, row.ticket.last_post, row.ticket.closed]).flatten();
    moments.filter(|moment| moment.at < tomorrow).max_by_key(|moment| moment.at)
}
