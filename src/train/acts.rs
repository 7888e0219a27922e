//! What each reply does in its conversation. Guessing that is a task in training only: it tells the network post by
//! post what the status and the fix tell it only once a thread.

use crate::Thread;
use crate::prediction::{RESOLVED, UNRESOLVED};

/// Merged, self-solved, confirms, offers a fix, not working, question, promise, closes, information.
pub(super) const ACTS: &[u8] = b"MSCFNQPXI";

/// `labels.acts`, which has a letter for each post, or nothing.
pub(super) fn of(thread: &Thread) -> &[u8] {
    let acts = thread.labels.as_ref().and_then(|labels| labels.acts.as_deref());
    acts.filter(|acts| acts.len() == thread.posts.len()).unwrap_or_default().as_bytes()
}

/// The status that a thread had when its fix, the last of `acts`, had just been posted, where the acts settle it.
pub(super) fn status_at_fix(acts: &[u8]) -> Option<&'static str> {
    match acts.split_last()? {
        (b'M' | b'S', _) => Some(RESOLVED),
        (b'F', earlier) if !earlier.iter().any(|act| b"MSC".contains(act)) => Some("answered"),
        _ => None,
    }
}

/// The same just before the fix, after `acts`.
pub(super) fn status_before_fix(acts: &[u8]) -> Option<&'static str> {
    (acts.len() > 1 && acts[1..].iter().all(|act| b"NQPXI".contains(act))).then_some(UNRESOLVED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_thread_has_a_status_only_where_the_acts_settle_it() {
        assert_eq!(
            [b"-QIF", b"-FNS", b"-FCF"].map(|acts| status_at_fix(acts)),
            [Some("answered"), Some(RESOLVED), None]
        );
        assert_eq!([b"-QI", b"-FN"].map(|acts| status_before_fix(acts)), [Some(UNRESOLVED), None]);
    }
}
