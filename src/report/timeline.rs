//! Causes over time.

use std::collections::BTreeMap;

use jiff::civil::{Date, date};
use jiff::{Span, ToSpan};
use serde::Serialize;

use super::share::Share;
use super::{Counts, Row};

/// The finest unit that gives no more periods than this is used.
const MOST_PERIODS: usize = 60;

#[derive(Serialize)]
pub(super) struct Timeline {
    /// Those with a date.
    pub threads: usize,
    first: String,
    last: String,
    unit: Unit,
    /// Without gaps.
    periods: Vec<Period>,
}

#[derive(Serialize)]
struct Period {
    start: String,
    threads: usize,
    causes: Counts,
    /// Of each cause's share of the period.
    share_intervals: BTreeMap<String, [f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Timeline {
    pub(super) fn new(rows: &[&Row]) -> Option<Self> {
        let mut dated: Vec<(Date, &Row)> = rows.iter().filter_map(|&row| Some((row.asked?.at.date(), row))).collect();
        dated.sort_by_key(|&(day, _)| day);
        let (first, last) = (dated.first()?.0, dated.last()?.0);
        let unit = Unit::to_cover(first, last);
        let before = |day| dated.partition_point(|&(asked, _)| asked < day);
        let period = |start: Date| {
            let members = &dated[before(start)..before(start.saturating_add(unit.span()))];
            let causes: Counts = members.iter().filter_map(|(_, row)| row.cause_label()).collect();
            let interval =
                |(cause, threads): &(String, usize)| (cause.clone(), Share::counted(*threads, members.len()).interval);
            let share_intervals = causes.0.iter().map(interval).collect();
            Period { start: start.to_string(), threads: members.len(), causes, share_intervals }
        };
        let periods = unit.starts(first, last).map(period).collect();
        Some(Self { threads: dated.len(), first: first.to_string(), last: last.to_string(), unit, periods })
    }
}

impl Unit {
    fn to_cover(first: Date, last: Date) -> Self {
        let fits = |unit: &Self| unit.starts(first, last).nth(MOST_PERIODS).is_none();
        [Self::Day, Self::Week, Self::Month, Self::Quarter].into_iter().find(fits).unwrap_or(Self::Year)
    }

    fn span(self) -> Span {
        match self {
            Self::Day => 1.day(),
            Self::Week => 1.week(),
            Self::Month => 1.month(),
            Self::Quarter => 3.months(),
            Self::Year => 1.year(),
        }
    }

    fn starts(self, first: Date, last: Date) -> impl Iterator<Item = Date> {
        let start = match self {
            Self::Day => first,
            Self::Week => first.saturating_sub(first.weekday().to_monday_zero_offset().days()),
            Self::Month => first.first_of_month(),
            Self::Quarter => date(first.year(), (first.month() - 1) / 3 * 3 + 1, 1),
            Self::Year => first.first_of_year(),
        };
        start.series(self.span()).take_while(move |&start| start <= last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_suits_the_span_and_periods_follow_the_calendar() {
        let first = date(2020, 5, 21);
        for (last, unit, start, periods) in [
            (first, Unit::Day, first, 1),
            (date(2020, 8, 3), Unit::Week, date(2020, 5, 18), 12),
            (date(2023, 1, 1), Unit::Month, date(2020, 5, 1), 33),
            (date(2026, 3, 31), Unit::Quarter, date(2020, 4, 1), 24),
            (date(2099, 1, 1), Unit::Year, date(2020, 1, 1), 80),
        ] {
            assert_eq!(Unit::to_cover(first, last), unit);
            let starts = Vec::from_iter(unit.starts(first, last));
            assert_eq!((starts[0], starts.len()), (start, periods));
        }
    }
}
