//! Tells whether the labelled threads are a random sample of the dump. A correction by any others would be wrong.

use std::collections::BTreeSet;

use super::FEWEST;
use super::member::Member;
use crate::report::Row;

/// The G statistic that chance passes once in 30,000 comparisons. A sample is compared in about thirty ways.
const BEYOND_CHANCE: f64 = 17.2;
const DRAW: &str = "draw 100 or more of the dump's threads at random, as with `shuf -n`, and label all of them";

/// Sets aside the labelled threads that are known to be no random draw, and fails unless the rest pass for one.
pub(super) fn keep_fair(members: &mut Vec<Member>) -> Result<(), String> {
    let mut reasons = Vec::new();
    // Where the dump holds as many such threads, as when it is the training data, the sample is right to hold them too.
    if contrast(members, |row| row.was_trained_on).is_some_and(|(sample, dump)| sample > dump) {
        members.retain(|member| member.is_in_dump || !member.row.was_trained_on);
        members
            .iter_mut()
            .for_each(|member| member.is_set_aside = member.labels.is_some() && member.row.was_trained_on);
        reasons.push("the model was trained on its threads, so they hide its errors");
    }
    if difference(members).is_some() && set_aside_least_sure(members) >= FEWEST / 2 {
        reasons.push("it holds the least sure threads, which the review page shows first");
    }
    if !reasons.is_empty() && members.iter().filter(|member| member.is_sampled()).count() < FEWEST {
        return Err(format!("{}; {DRAW}", reasons.join(", and ")));
    }
    match difference(members) {
        Some(difference) => Err(format!("it is no random sample of these threads: {difference}; {DRAW}")),
        None => Ok(()),
    }
}

/// The review page's order.
pub(super) fn sureness(row: &Row) -> f32 {
    row.cause.as_ref().or(row.status.as_ref()).map_or(0.0, |guess| guess.confidence)
}

/// A review that is left unfinished has labelled the least sure threads, but for a few that were skipped.
fn set_aside_least_sure(members: &mut [Member]) -> usize {
    let mut ranked = Vec::from_iter(members.iter_mut().filter(|member| member.is_in_dump));
    ranked.sort_by(|a, b| sureness(a.row).total_cmp(&sureness(b.row)));
    let (mut lead, mut best, mut reviewed) = (0_isize, 0, 0);
    for (rank, member) in ranked.iter().enumerate() {
        lead += if member.labels.is_some() { 1 } else { -2 };
        if lead > best {
            (best, reviewed) = (lead, rank + 1);
        }
    }
    ranked[..reviewed].iter_mut().filter(|member| member.is_sampled()).map(|member| member.is_set_aside = true).count()
}

/// A way in which the model reads the sample otherwise than the dump.
fn difference(members: &[Member]) -> Option<String> {
    let describe = |what: String, keeps: &dyn Fn(&Row) -> bool| {
        let (sample, dump) = contrast(members, keeps)?;
        Some(format!("{what} in {:.0}% of it, and in {:.0}% of the dump", 100.0 * sample, 100.0 * dump))
    };
    let mut levels = Vec::from_iter(members.iter().map(|member| sureness(member.row)));
    levels.sort_by(f32::total_cmp);
    let mut by_sureness = [5, 3, 7, 1, 9].into_iter().map(|tenths| levels[levels.len() * tenths / 10]);
    let by_label = |label_of: fn(&Row) -> Option<&str>| {
        let mut labels = BTreeSet::from_iter(members.iter().filter_map(|member| label_of(member.row))).into_iter();
        labels.find_map(|label| describe(format!("the model finds {label}"), &|row| label_of(row) == Some(label)))
    };
    by_sureness
        .find_map(|level| {
            describe(format!("the model is under {:.0}% sure", 100.0 * level), &|row| sureness(row) < level)
        })
        .or_else(|| by_label(Row::cause_label))
        .or_else(|| by_label(Row::status_label))
}

/// The shares of the sample and of the dump that `keeps` holds for, if they differ beyond chance.
fn contrast(members: &[Member], keeps: impl Fn(&Row) -> bool) -> Option<(f64, f64)> {
    let count = |belongs: fn(&Member) -> bool| {
        let side = members.iter().filter(|member| belongs(member));
        side.fold((0.0, 0.0), |(kept, all), member| (kept + f64::from(keeps(member.row)), all + 1.0))
    };
    let (sample, dump) =
        (count(|member| member.is_sampled()), count(|member| member.is_in_dump && !member.is_set_aside));
    let pooled = (sample.0 + dump.0) / (sample.1 + dump.1);
    let term = |seen: f64, expected: f64| if seen > 0.0 { 2.0 * seen * (seen / expected).ln() } else { 0.0 };
    let surprise = |(kept, all): (f64, f64)| term(kept, all * pooled) + term(all - kept, all * (1.0 - pooled));
    (surprise(sample) + surprise(dump) > BEYOND_CHANCE).then(|| (sample.0 / sample.1, dump.0 / dump.1))
}
