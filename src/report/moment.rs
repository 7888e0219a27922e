//! When a post was written.

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::Offset;

/// Dates outside these years are placeholders, such as the first second of 1970.
const YEARS: std::ops::Range<i16> = 1980..2100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Moment {
    /// In UTC. A time without a zone is taken as it stands.
    pub at: DateTime,
    /// False where only the day is known.
    pub has_time: bool,
}

impl Moment {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let at =
            text.parse::<Timestamp>().map(|stamp| Offset::UTC.to_datetime(stamp)).or_else(|_| text.parse()).ok()?;
        YEARS.contains(&at.year()).then_some(Self { at, has_time: text.contains(':') })
    }

    pub(super) fn day(self) -> String {
        self.at.date().to_string()
    }

    /// The midnights between the two.
    pub(super) fn days_until(self, later: Self) -> Option<u32> {
        Some((Self { has_time: false, ..self }.until(later)?.hours / 24.0) as u32)
    }

    /// In whole days where either lacks its time. `None` if `later` is earlier.
    pub(super) fn until(self, later: Self) -> Option<Wait> {
        let in_days = !(self.has_time && later.has_time);
        let at = |moment: Self| if in_days { moment.at.date().to_datetime(Time::midnight()) } else { moment.at };
        let hours = at(later).duration_since(at(self)).as_secs_f64() / 3600.0;
        (hours >= 0.0).then_some(Wait { hours, in_days })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Wait {
    pub hours: f64,
    /// Whether `hours` only counts the midnights that passed.
    pub in_days: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(from: &str, to: &str) -> Option<(f64, bool)> {
        Moment::parse(from).unwrap().until(Moment::parse(to).unwrap()).map(|wait| (wait.hours, wait.in_days))
    }

    #[test]
    fn waits_are_measured_across_zones_and_forms() {
        assert_eq!(wait("2024-03-01T23:00:00-02:00", "2024-03-02T02:30:00.000Z"), Some((1.5, false)));
        assert_eq!(wait("2024-03-01 10:00:00", "2024-03-01T12:00:00+00:00"), Some((2.0, false)));
        assert_eq!(wait("2024-03-01T23:00:00Z", "2024-03-01"), Some((0.0, true)));
        assert_eq!(wait("2024-02-28", "2024-03-01T09:00:00Z"), Some((48.0, true)));
        assert_eq!(wait("2024-03-02", "2024-03-01"), None);
    }

    #[test]
    fn placeholders_are_no_dates() {
        for text in ["", "soon", "1970-01-01T00:00:00Z", "9999-12-31", "2024-13-01"] {
            assert_eq!(Moment::parse(text), None, "{text}");
        }
    }
}
