//! How often the report's 95% intervals hold the true share, with and without `--calibrate-with`.
//!
//!     THREADS=dev.jsonl.gz cargo test --release --lib share_coverage -- --ignored --nocapture
//!
//! The labelled `THREADS` are predicted once, and stand for a whole site. Each trial draws a dump and a sample from
//! them, and runs the report's own checks and estimator, which are private: hence a test, compiled into the library.

use super::member::Member;
use super::{Calibration, Kind};
use crate::model::config::LabelSets;
use crate::prediction::RESOLVED;
use crate::report::share::Share;
use crate::report::{Labelled, Row};
use crate::{Classifier, read_threads};

const TRIALS: usize = 500;

#[derive(Clone, Copy, Debug)]
enum Draw {
    FromTheDump,
    Apart,
    /// As many of the least sure again, as an unfinished review leaves them.
    AfterAReview,
    OnlyTheLeastSure,
}

struct Figure<'a> {
    family: &'static str,
    part: Kind<'a>,
    whole: Kind<'a>,
}

/// Of one figure's intervals: corrected, uncorrected, and from the sample alone.
#[derive(Clone, Copy, Default)]
struct Tally {
    covered: [f64; 3],
    width: [f64; 3],
}

fn figures(labels: &LabelSets, has_gpu: bool) -> Vec<Figure<'_>> {
    let (all, gpu) = (Kind::default(), Kind { gpu: Some(true), ..Kind::default() });
    let share = |family, part, whole| Figure { family, part, whole };
    let rate = |family, whole| Figure { family, part: Kind { resolved: true, ..whole }, whole };
    let causes = || labels.cause.iter().map(|cause| Kind { cause: Some(cause), ..all });
    let mut figures = Vec::from_iter(causes().map(|cause| share("causes", cause, all)));
    figures.extend(labels.status.iter().map(|status| share("statuses", Kind { status: Some(status), ..all }, all)));
    figures.push(rate("resolved", all));
    figures.extend(causes().map(|cause| rate("resolved, by cause", cause)));
    if has_gpu {
        figures.extend([share("GPU", gpu, all), rate("resolved, with a GPU", gpu)]);
        figures.extend(causes().map(|cause| share("causes, with a GPU", Kind { gpu: Some(true), ..cause }, gpu)));
    }
    figures
}

/// By the threads' labels, or by the model's best guesses.
fn count<'a>(threads: impl Iterator<Item = &'a Labelled> + Clone, figure: &Figure, by_labels: bool) -> Share {
    let is = |kind: Kind, Labelled { row, labels }: &Labelled| {
        let (cause, status, gpu) = match by_labels {
            true => (labels.cause.as_deref(), labels.status.as_deref(), labels.gpu),
            false => (row.cause_label(), row.status_label(), row.gpu),
        };
        (kind.cause.is_none() || kind.cause == cause)
            && (kind.status.is_none() || kind.status == status)
            && (kind.gpu.is_none() || kind.gpu == gpu)
            && (!kind.resolved || status == Some(RESOLVED) || row.accepted_post.is_some())
    };
    let [part, whole] = [figure.part, figure.whole].map(|kind| threads.clone().filter(|one| is(kind, one)).count());
    Share::counted(part, whole)
}

fn measure(site: &[Labelled], model: &LabelSets, draw: Draw, dump_size: usize, sample_size: usize) {
    let figures = figures(model, site[0].row.gpu.is_some());
    let truths = Vec::from_iter(figures.iter().map(|figure| count(site.iter(), figure, true).value));
    let (mut tallies, mut refused) = (vec![Tally::default(); figures.len()], 0);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..TRIALS {
        let mut random = |size| Vec::from_iter((0..size).map(|_| &site[rng.usize(..site.len())]));
        let (sample, is_apart) = (random(sample_size), matches!(draw, Draw::Apart));
        let mut others = random(if is_apart { dump_size } else { dump_size - sample_size });
        others.sort_by(|a, b| super::fairness::sureness(&a.row).total_cmp(&super::fairness::sureness(&b.row)));
        let reviewed = if matches!(draw, Draw::AfterAReview | Draw::OnlyTheLeastSure) { sample_size } else { 0 };
        let mut members = Vec::from_iter(others.iter().map(|one| Member::in_dump(&one.row)));
        members
            .iter_mut()
            .zip(&others)
            .take(reviewed)
            .for_each(|(member, one)| member.label(&one.labels, one.row.posts));
        if !matches!(draw, Draw::OnlyTheLeastSure) {
            members.extend(
                sample.iter().map(|one| Member { is_in_dump: !is_apart, ..Member::apart(&one.row, &one.labels) }),
            );
        }
        let Ok(calibration) = Calibration::of(members, model) else {
            refused += 1;
            continue;
        };
        let dump = others.iter().chain(sample.iter().filter(|_| !is_apart)).copied();
        for ((figure, truth), tally) in figures.iter().zip(&truths).zip(&mut tallies) {
            let corrected = calibration.share(figure.part, figure.whole).expect("every task is labelled");
            let shares = [corrected, count(dump.clone(), figure, false), count(sample.iter().copied(), figure, true)];
            for (way, Share { interval: [low, high], .. }) in shares.into_iter().enumerate() {
                tally.covered[way] += f64::from((low..=high).contains(truth));
                tally.width[way] += high - low;
            }
        }
    }
    println!("\n{draw:?}: {sample_size} labelled, {dump_size} in the dump; refused in {refused} of {TRIALS} trials");
    let tallied = Vec::from_iter(figures.iter().map(|figure| figure.family).zip(tallies));
    for family in tallied.chunk_by(|a, b| a.0 == b.0).filter(|_| refused < TRIALS) {
        let per_trial = 100.0 / (TRIALS - refused) as f64;
        let mean = |of: &dyn Fn(&Tally) -> f64| {
            per_trial * family.iter().map(|(_, tally)| of(tally)).sum::<f64>() / family.len() as f64
        };
        let worst = per_trial * family.iter().map(|(_, tally)| tally.covered[0]).fold(f64::MAX, f64::min);
        let [corrected, uncorrected, alone] = [0, 1, 2].map(|way| {
            format!("{:5.1}% {:4.1} wide", mean(&|tally| tally.covered[way]), mean(&|tally| tally.width[way]))
        });
        let name = family[0].0;
        println!("  {name:21} corrected {corrected} (worst {worst:5.1}%) | uncorrected {uncorrected} | alone {alone}");
    }
}

#[test]
#[ignore = "a measurement, on the labelled threads that THREADS names"]
fn share_coverage() {
    let threads = read_threads(std::env::var("THREADS").expect("THREADS names a file")).map(Result::unwrap);
    let threads = Vec::from_iter(threads.filter(|thread| thread.cause().is_some() && thread.status().is_some()));
    let classifier = Classifier::builtin().unwrap();
    let rows = Row::predict_all(&classifier, &threads).unwrap().into_iter().zip(threads);
    let site = Vec::from_iter(rows.filter_map(|(row, thread)| Some(Labelled { row: row?, labels: thread.labels? })));
    println!("{} threads. Each line: how often the interval holds the truth, and its width in points.", site.len());
    for (draw, dump_size, sample_size) in [
        (Draw::FromTheDump, 3000, 300),
        (Draw::FromTheDump, 3000, 100),
        (Draw::FromTheDump, 3000, 30),
        (Draw::FromTheDump, 500, 200),
        (Draw::Apart, 3000, 300),
        (Draw::AfterAReview, 3000, 100),
        (Draw::OnlyTheLeastSure, 3000, 100),
    ] {
        measure(&site, classifier.labels(), draw, dump_size, sample_size);
    }
}
