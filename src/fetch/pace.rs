//! Keeps requests to a host within its published limits, so that it seldom has to refuse one.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::settings::Carrier;
use super::target::Service;

/// At most so many requests in so many seconds.
type Allowance = (usize, u64);

/// A little under each service's default limits.
fn allowances(service: Service, key: Option<&Carrier>) -> &'static [Allowance] {
    match (service, key) {
        (Service::Discourse, Some(Carrier::DiscourseUser)) => &[(19, 60)],
        (Service::Discourse, Some(_)) => &[(45, 10), (57, 60)],
        (Service::Discourse, None) => &[(45, 10), (190, 60)],
        (Service::GitHub | Service::Discussions, _) => &[(850, 60)],
        (Service::StackExchange, _) => &[(25, 1)],
    }
}

pub(super) struct Pace {
    allowances: &'static [Allowance],
    /// Newest first.
    sent: VecDeque<Instant>,
    scale: f64,
}

impl Pace {
    pub fn new(service: Service, key: Option<&Carrier>, scale: f64) -> Self {
        Self { allowances: allowances(service, key), sent: VecDeque::new(), scale }
    }

    /// Books the next request, and returns when it may go.
    pub fn book(&mut self, now: Instant) -> Instant {
        let free_at = |&(requests, seconds): &Allowance| {
            Some(*self.sent.get(requests - 1)? + Duration::from_secs(seconds).mul_f64(self.scale))
        };
        let turn = self.allowances.iter().filter_map(free_at).fold(now, Instant::max);
        self.sent.push_front(turn);
        self.sent.truncate(self.allowances.iter().map(|(requests, _)| *requests).max().unwrap_or(0));
        turn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_a_long_run_keeps_to_the_forums_limits() {
        let (start, mut pace) = (Instant::now(), Pace::new(Service::Discourse, None, 1.0));
        let turns: Vec<Instant> = std::iter::successors(Some(start), |&now| Some(pace.book(now))).take(1000).collect();
        assert_eq!(turns[40], start);
        for (requests, seconds) in [(50, 10), (200, 60)] {
            assert!(turns.windows(requests + 1).all(|run| run[requests] - run[0] >= Duration::from_secs(seconds)));
        }
        assert!(turns[999] - start < Duration::from_secs(330));
    }
}
