//! Threads that a moderator can act on: those to mark as solved, and those that another thread may answer or repeat.

use std::collections::HashSet;

use serde::Serialize;

use super::{Row, recurring};
use crate::State;
use crate::similar::{Collection, LEAST_LOOK_ALIKE, LIKELY_DUPLICATE, Match, Name, is_same_thread};

#[derive(Serialize)]
struct Mention {
    id: String,
    site: Option<String>,
    title: String,
    url: Option<String>,
    fix_post: Option<u32>,
}

impl From<&Row> for Mention {
    fn from(row: &Row) -> Self {
        let (id, site, title, url) = (row.id.clone(), row.site.clone(), row.title.clone(), row.url.clone());
        Self { id, site, title, url, fix_post: row.fix.as_ref().map(|(post, _)| *post) }
    }
}

#[derive(Serialize)]
pub(super) struct SolvedUnmarked {
    #[serde(flatten)]
    thread: Mention,
    confidence: f32,
    confident: bool,
    /// Whether any thread of its site bears a mark. GitHub has none to give.
    site_has_marks: bool,
}

#[derive(Serialize)]
pub(super) struct Unanswered {
    #[serde(flatten)]
    thread: Mention,
    score: f32,
    solved: Solved,
}

#[derive(Serialize)]
struct Solved {
    #[serde(flatten)]
    thread: Mention,
    cause: Option<String>,
    note: Option<String>,
}

/// Those on sites that use marks first, then the surest.
pub(super) fn solved_unmarked(rows: &[Row]) -> Vec<SolvedUnmarked> {
    let marking: HashSet<_> = rows.iter().filter(|row| row.accepted_post.is_some()).map(|row| &row.site).collect();
    let describe = |row: &Row| {
        let status = row.status.as_ref()?;
        let (confidence, confident) = (status.confidence, status.confident);
        Some(SolvedUnmarked { thread: row.into(), confidence, confident, site_has_marks: marking.contains(&row.site) })
    };
    let mut found = Vec::from_iter(rows.iter().filter(|row| row.is_solved_unmarked()).filter_map(describe));
    found.sort_by(|a, b| b.site_has_marks.cmp(&a.site_has_marks).then(b.confidence.total_cmp(&a.confidence)));
    found
}

/// Sets `look_alike`, `duplicate_of` and `member` on the rows that have one.
pub(super) fn relate(rows: &mut [Row]) {
    // Exports often start with the newest. Without dates, a tracker's numbers tell the order.
    let mut order = Vec::from_iter(0..rows.len());
    order.sort_by_cached_key(|&row| (rows[row].asked.map(|asked| asked.at), rows[row].id.parse::<u64>().ok()));
    let collection = Collection::new(order.iter().map(|&row| &rows[row].question).collect());
    let row = |place: usize| &rows[order[place]];
    let places = |keeps: fn(&Row) -> bool| Vec::from_iter((0..order.len()).filter(|&place| keeps(row(place))));
    let are_two = |own: usize, other: usize| !is_same_thread(name(row(own)), name(row(other)));
    let may_answer = |own: usize, other: usize| {
        row(own).sure_cause().zip(row(other).sure_cause()).is_none_or(|(own, other)| own == other)
            && are_two(own, other)
    };
    let by_row = |queries: &[usize], found: Vec<Option<Match>>, least: f32| {
        let pairs = queries.iter().zip(found).filter_map(|(&own, found)| Some((order[own], found?)));
        let close = pairs.filter(|(_, found)| found.score >= least);
        Vec::from_iter(close.map(|(own, found)| (own, Match { place: order[found.place], ..found })))
    };
    let (unanswered, open) = (places(Row::is_unanswered), places(|row| row.ticket.state == Some(State::Open)));
    let look_alikes = collection.look_alikes(&unanswered, &places(|row| row.resolved), may_answer);
    let look_alikes = by_row(&unanswered, look_alikes, LEAST_LOOK_ALIKE);
    let originals = by_row(&open, collection.originals(&open, are_two), LIKELY_DUPLICATE);
    let members = recurring::find(rows, &order, &collection);

    look_alikes.into_iter().for_each(|(row, found)| rows[row].look_alike = Some(found));
    originals.into_iter().for_each(|(row, found)| rows[row].duplicate_of = Some(found));
    members.into_iter().for_each(|(row, member)| rows[row].member = Some(member));
}

fn name(row: &Row) -> Name<'_> {
    Name { id: &row.id, site: row.site.as_deref(), url: row.url.as_deref(), content: row.content_hash }
}

/// The closest pairs first.
pub(super) fn with_look_alike(rows: &[Row]) -> Vec<Unanswered> {
    let describe = |row: &Row| {
        let Match { place, score } = row.look_alike?;
        let other = &rows[place];
        let solved =
            Solved { thread: other.into(), cause: other.sure_cause().map(Into::into), note: other.note.clone() };
        Some(Unanswered { thread: row.into(), score, solved })
    };
    let mut found = Vec::from_iter(rows.iter().filter_map(describe));
    found.sort_by(|a, b| b.score.total_cmp(&a.score));
    found
}
