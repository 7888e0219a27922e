//! Recurring problems: beneath each cause, the groups of threads that are about the same one.

use serde::Serialize;

use super::moment::Moment;
use super::share::Share;
use super::{Row, grouped};
use crate::similar::Collection;

/// A trend compares this last part of all threads with the time before.
const RECENT: f64 = 1.0 / 3.0;

/// A thread's part in a recurring problem.
#[derive(Clone, Copy)]
pub(super) struct Member {
    /// The place among the rows of the thread that names the problem.
    pub problem: usize,
    /// 0 for its most typical thread.
    rank: usize,
}

#[derive(Serialize)]
pub(super) struct Problem {
    /// The same with and without the GPU filter.
    key: usize,
    name: String,
    threads: usize,
    resolution: Option<Resolution>,
    trend: Option<Trend>,
    fix: Option<BestFix>,
    /// The most typical first.
    ids: Vec<String>,
}

#[derive(Serialize)]
struct Resolution {
    resolved: usize,
    rate: f64,
    rate_interval: [f64; 2],
}

#[derive(Serialize)]
struct Trend {
    direction: Direction,
    first: String,
    last: String,
    /// Its threads from the day `since` on.
    recent: usize,
    since: String,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Rising,
    Falling,
    /// Chance would explain its dates.
    Unclear,
}

#[derive(Serialize)]
struct BestFix {
    id: String,
    title: String,
    url: Option<String>,
    post: u32,
    excerpt: String,
    /// Otherwise it is an answer that nobody confirmed.
    resolved: bool,
}

/// For each row that is part of one. `order` gives the row of each of the collection's threads.
pub(super) fn find(rows: &[Row], order: &[usize], collection: &Collection) -> Vec<(usize, Member)> {
    let causes = order.iter().enumerate().filter_map(|(place, &row)| Some((rows[row].cause_label()?, place)));
    let groups = grouped(causes).into_iter().flat_map(|(_, places)| collection.groups(&places));
    let members = groups.flat_map(|group| {
        // A title such as "Help" or "[Issue]:" would name nothing.
        let named = group.iter().find(|member| name(&rows[order[member.place]]).split_whitespace().count() > 2);
        let problem = order[named.unwrap_or(&group[0]).place];
        group.into_iter().enumerate().map(move |(rank, member)| (order[member.place], Member { problem, rank }))
    });
    members.collect()
}

/// The title, without what a template puts before it, such as `[Bug]:`.
fn name(row: &Row) -> &str {
    let rest = row.title.strip_prefix('[').and_then(|title| Some(title.split_once("]:")?.1.trim()));
    rest.filter(|rest| !rest.is_empty()).unwrap_or(&row.title)
}

/// What the problems of one summary are measured against.
pub(super) struct Setting<'a> {
    all: &'a [Row],
    knows_resolution: bool,
    /// When the recent threads begin, and their share of those with a date.
    recent: Option<(Moment, f64)>,
    /// When the later half of those begins. A burst that ended before then is not rising.
    lately: Option<Moment>,
}

impl<'a> Setting<'a> {
    pub(super) fn new(all: &'a [Row], in_summary: &[&Row], knows_resolution: bool) -> Self {
        let dates = dates(in_summary);
        let recent = dates.get((dates.len() as f64 * (1.0 - RECENT)) as usize).and_then(|&since| {
            let share = count_since(&dates, since) as f64 / dates.len() as f64;
            (share < 1.0).then_some((since, share))
        });
        let lately = dates.get((dates.len() as f64 * (1.0 - RECENT / 2.0)) as usize).copied();
        Self { all, knows_resolution, recent, lately }
    }

    /// Those of a cause's `rows`, the largest first.
    pub(super) fn problems(&self, rows: &[&Row]) -> Vec<Problem> {
        let members = grouped(rows.iter().filter_map(|&row| Some((row.member?.problem, row))));
        let describe = |(key, mut members): (usize, Vec<&Row>)| {
            members.sort_by_key(|row| row.member.map(|member| member.rank));
            let resolved = members.iter().filter(|row| row.resolved).count();
            let Share { value: rate, interval: rate_interval } = Share::counted(resolved, members.len());
            Problem {
                key,
                name: name(&self.all[key]).to_owned(),
                threads: members.len(),
                resolution: self.knows_resolution.then_some(Resolution { resolved, rate, rate_interval }),
                trend: self.trend(&dates(&members)),
                fix: best_fix(&members),
                ids: members.iter().map(|row| row.id.clone()).collect(),
            }
        };
        members.into_iter().filter(|(_, members)| members.len() > 1).map(describe).collect()
    }

    /// Against all threads, so that a growing site does not make every problem rise.
    fn trend(&self, dates: &[Moment]) -> Option<Trend> {
        let ((since, usual), first, last) = (self.recent?, dates.first()?, dates.last()?);
        let recent = count_since(dates, since);
        let direction = match Share::counted(recent, dates.len()).interval {
            [low, _] if low > usual && count_since(dates, self.lately?) > 0 => Direction::Rising,
            [_, high] if high < usual => Direction::Falling,
            _ => Direction::Unclear,
        };
        Some(Trend { direction, first: first.day(), last: last.day(), recent, since: since.day() })
    }
}

/// Ascending.
fn dates(rows: &[&Row]) -> Vec<Moment> {
    let mut dates = Vec::from_iter(rows.iter().filter_map(|row| row.asked));
    dates.sort_by_key(|date| date.at);
    dates
}

fn count_since(dates: &[Moment], since: Moment) -> usize {
    dates.len() - dates.partition_point(|date| date.at.date() < since.at.date())
}

/// Of the threads with the best ground for their fix, the most typical. `members` are in that order.
fn best_fix(members: &[&Row]) -> Option<BestFix> {
    let doubts = |row: &&&Row| {
        let is_sure = row.accepted_post.is_some() || row.status.as_ref().is_some_and(|status| status.confident);
        // The opening lines of a question that was edited are not its fix.
        let is_question = row.fix.as_ref().is_some_and(|(post, _)| *post == 1);
        (!row.resolved, is_question, !is_sure)
    };
    let row = members.iter().filter(|row| row.fix.is_some()).min_by_key(doubts)?;
    let (Row { id, title, url, resolved, .. }, (post, excerpt)) = (row, row.fix.clone()?);
    Some(BestFix { id: id.clone(), title: title.clone(), url: url.clone(), post, excerpt, resolved: *resolved })
}
