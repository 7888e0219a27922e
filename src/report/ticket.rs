//! A thread as its maintainers see it: open or closed, who should write next, and since when.

use super::moment::Moment;
use crate::prediction::RESOLVED;
use crate::site_facts::CLOSED_AT;
use crate::text::prepare::{Speaker, speakers};
use crate::{Party, Prediction, State, Thread, terminal};

pub(super) struct Ticket {
    pub state: Option<State>,
    pub closed: Option<Moment>,
    pub tags: Vec<String>,
    /// A closed thread waits on nobody.
    pub waiting_on: Option<Party>,
    pub came_back: bool,
    pub last_post: Option<Moment>,
    /// Whether the site marks any of its authors as a maintainer.
    pub has_maintainer: bool,
    /// When the wait began, where any helper counts as a maintainer, and where only those do that the site marks.
    waits: [Option<Moment>; 2],
}

impl Ticket {
    pub(super) fn new(thread: &Thread, prediction: &Prediction, asked: Option<Moment>) -> Self {
        let posts = &thread.posts;
        let came_back =
            prediction.came_back && prediction.status.as_ref().is_none_or(|status| status.label != RESOLVED);
        let written = |index: usize| {
            posts.get(index)?.created_at.as_deref().and_then(Moment::parse).or(asked.filter(|_| index == 0))
        };
        let last = posts.len().saturating_sub(1);
        let speakers = speakers(thread);
        let is_askers = |index: usize| speakers[index] == Speaker::Asker;
        // A wait begins with the first post that its party has not answered, so that a reminder does not restart it.
        // If that party wrote last, it began with their promise.
        let unanswered_by = |is_theirs: &dyn Fn(usize) -> bool| {
            let first = (0..posts.len()).rfind(|&index| is_theirs(index)).map_or(0, |index| last.min(index + 1));
            written(if came_back { last } else { first })
        };
        // An answer that was accepted before the fault came back leaves the thread `resolved`, and waiting all the same.
        let waiting_on = prediction.waiting_on.or(came_back.then_some(Party::Maintainer));
        let waiting_on = waiting_on.filter(|_| prediction.state != Some(State::Closed));
        let waits = match waiting_on {
            Some(Party::Asker) => [unanswered_by(&is_askers); 2],
            Some(Party::Maintainer) => {
                [unanswered_by(&|index| !is_askers(index)), unanswered_by(&|index| posts[index].maintainer)]
            }
            None => [None; 2],
        };
        Self {
            state: prediction.state,
            closed: thread.field(CLOSED_AT).and_then(|closed| Moment::parse(closed.as_str()?)),
            tags: thread.tags().iter().map(|tag| terminal::plain(tag)).collect(),
            waiting_on,
            came_back,
            last_post: written(last),
            has_maintainer: posts.iter().any(|post| post.maintainer),
            waits,
        }
    }

    pub(super) fn waiting_since(&self, site_marks_maintainers: bool) -> Option<Moment> {
        self.waits[usize::from(site_marks_maintainers)]
    }

    /// Whether someone wrote after it was closed, where both dates are known.
    pub(super) fn has_post_after_closing(&self) -> Option<bool> {
        Some(self.closed?.until(self.last_post?).is_some_and(|wait| wait.hours > 0.0))
    }
}
