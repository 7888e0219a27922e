//! How long resolved threads waited for the post that holds their fix.

use serde::Serialize;

use super::Row;
use super::moment::Wait;
use super::share::Share;

const DAY: f64 = 24.0;
/// In hours.
const BIN_STARTS: [f64; 8] = [0.0, 1.0, 6.0, DAY, 3.0 * DAY, 7.0 * DAY, 30.0 * DAY, 365.0 * DAY];

#[derive(Serialize)]
pub(super) struct TimeToFix {
    threads: usize,
    /// Those whose dates have no time of day, and which count whole days.
    threads_in_whole_days: usize,
    median_hours: f64,
    quartile_hours: [f64; 2],
    bins: Vec<Bin>,
}

#[derive(Serialize)]
struct Bin {
    from_hours: f64,
    threads: usize,
    /// Of the share that this bin and those before it hold.
    so_far_interval: [f64; 2],
}

impl TimeToFix {
    pub(super) fn new<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<Self> {
        Self::from_waits(rows.filter_map(|row| row.time_to_fix).collect())
    }

    fn from_waits(mut waits: Vec<Wait>) -> Option<Self> {
        waits.sort_by(|a, b| a.hours.total_cmp(&b.hours));
        let last = waits.len().checked_sub(1)? as f64;
        let quantile = |share: f64| {
            let place = share * last;
            let (below, above) = (waits[place.floor() as usize].hours, waits[place.ceil() as usize].hours);
            below + (above - below) * place.fract()
        };
        // "The same day" cannot be placed within the day.
        let is_coarse = waits.iter().any(|wait| wait.in_days && wait.hours < DAY);
        let starts = Vec::from_iter(BIN_STARTS.into_iter().filter(|&start| !is_coarse || start % DAY == 0.0));
        let under = |hours: f64| waits.partition_point(|wait| wait.hours < hours);
        let ends = starts[1..].iter().chain([&f64::INFINITY]);
        let bins = starts.iter().zip(ends).map(|(&from, &to)| Bin {
            from_hours: from,
            threads: under(to) - under(from),
            so_far_interval: Share::counted(under(to), waits.len()).interval,
        });
        Some(Self {
            threads: waits.len(),
            threads_in_whole_days: waits.iter().filter(|wait| wait.in_days).count(),
            median_hours: quantile(0.5),
            quartile_hours: [quantile(0.25), quantile(0.75)],
            bins: bins.collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(hours: &[f64], in_days: bool) -> Option<TimeToFix> {
        TimeToFix::from_waits(hours.iter().map(|&hours| Wait { hours, in_days }).collect())
    }

    fn bins(times: &TimeToFix) -> Vec<usize> {
        times.bins.iter().map(|bin| bin.threads).collect()
    }

    #[test]
    fn quantiles_are_interpolated_and_every_wait_is_in_one_bin() {
        let times = of(&[24.0, 0.5, 10_000.0, 2.0], false).unwrap();
        assert_eq!((times.median_hours, times.quartile_hours), (13.0, [1.625, 2518.0]));
        assert_eq!(bins(&times), [1, 1, 0, 1, 0, 0, 0, 1]);
        assert!(of(&[], false).is_none());
    }

    #[test]
    fn whole_days_are_not_split_into_hours() {
        assert_eq!(bins(&of(&[0.0, 0.0, 48.0], true).unwrap()), [2, 1, 0, 0, 0, 0]);
    }
}
