//! Tells whether a table's `status` column holds status labels or a help desk's ticket states. One cell cannot tell:
//! `Resolved` is both.

use super::columns::Columns;
use crate::spelling;
use crate::text::lines::has_word;

/// The states of common help desks and trackers, by [`spelling::key`].
const STATES: &str = "open opened closed new hold onhold inprogress todo backlog reopened assigned unassigned \
    escalated active inactive cancelled canceled archived deleted spam snoozed merged draft triage triaged inreview \
    underreview workinprogress submitted approved rejected discarded validated offen geschlossen neu inbearbeitung \
    ouvert fermé nouveau encours abierto cerrado nuevo pendiente aberto fechado novo pendente aperto chiuso gesloten";
/// These go on: `Pending customer`, `Waiting for support`, `Closed - duplicate`.
const STATE_OPENINGS: &str = "pending awaiting waitingfor waitingon closed";
/// By this many rows one reading must lead before the rest of the table is not waited for.
const LEAD: usize = 20;

/// Takes a [`spelling::key`].
pub(crate) fn is_ticket_state(key: &str) -> bool {
    has_word(STATES, key) || STATE_OPENINGS.split(' ').any(|opening| key.starts_with(opening))
}

#[derive(Default)]
pub(super) struct StatusColumn {
    states: usize,
    /// A help desk calls no ticket `unresolved`, so this many rows speak for labels.
    unresolved: usize,
    is_from_help_desk: Option<bool>,
}

impl StatusColumn {
    pub fn count(&mut self, cell: &str, columns: &Columns) {
        if self.is_settled() {
            return;
        }
        let key = spelling::key(cell);
        // Freshdesk numbers its states from 2.
        let is_state = is_ticket_state(&key) || key.parse::<u32>().is_ok_and(|code| code > 1);
        self.states += usize::from(is_state);
        self.is_from_help_desk.get_or_insert_with(|| columns.is_from_help_desk());
        self.unresolved += usize::from(key == "unresolved");
    }

    pub fn is_settled(&self) -> bool {
        self.states.abs_diff(self.unresolved) >= LEAD
    }

    pub fn holds_states(&self) -> bool {
        (self.states > 0 || self.is_from_help_desk == Some(true)) && self.states >= self.unresolved
    }
}
