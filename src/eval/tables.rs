//! The figures and tables that the text and the page both show, as words.

use std::collections::BTreeMap;

use super::bootstrap::Interval;
use super::coverage::Confident;
use super::fix::FixReport;
use super::own_task::OwnTaskReport;
use super::report::{Class, Slice, TaskReport};

/// A headline figure: its name, its value and a remark.
pub(super) type Figure = (&'static str, String, String);

pub(super) struct Table {
    pub head: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many columns, from the left, hold words. The rest hold numbers.
    pub word_columns: usize,
}

impl Table {
    fn new<const N: usize>(head: [&str; N], word_columns: usize, rows: impl Iterator<Item = [String; N]>) -> Self {
        Self { head: head.map(String::from).into(), rows: rows.map(Vec::from).collect(), word_columns }
    }
}

pub(super) fn score(value: f64) -> String {
    format!("{value:.3}")
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn range(interval: Option<Interval>) -> String {
    interval.map_or("-".into(), |[low, high]| format!("{low:.3} to {high:.3}"))
}

pub(super) fn task_figures(task: &TaskReport) -> Vec<Figure> {
    let beside = |interval, baseline: f64| format!("{}; baseline {baseline:.3}", range(interval));
    let mut figures = vec![
        ("macro-F1", score(task.macro_f1), beside(task.macro_f1_interval, task.baseline.macro_f1)),
        ("accuracy", score(task.accuracy), beside(task.accuracy_interval, task.baseline.accuracy)),
        ("log-loss", score(task.log_loss), String::new()),
        ("calibration error", score(task.calibration_error), String::new()),
        confident(&task.confident),
        ("90% right on", percent(task.share_90_right), "of the threads, surest first".into()),
    ];
    if task.classes.len() > 3 {
        figures[2].2 = format!("top-3 accuracy {}", score(task.top3_accuracy));
    }
    figures
}

pub(super) fn own_task_figures(task: &OwnTaskReport) -> Vec<Figure> {
    vec![
        ("macro-F1", score(task.macro_f1), range(task.macro_f1_interval)),
        ("micro-F1", score(task.micro_f1), String::new()),
        ("accuracy", score(task.accuracy), "threads that get just their labels".into()),
        confident(&task.confident),
    ]
}

fn confident(confident: &Confident) -> Figure {
    let right = confident.accuracy.map_or(String::new(), |accuracy| format!("{} of them right", percent(accuracy)));
    ("marked confident", percent(confident.share), right)
}

pub(super) fn fix_figures(fix: &FixReport) -> Vec<Figure> {
    vec![
        ("accuracy", score(fix.accuracy), range(fix.accuracy_interval)),
        ("baseline", score(fix.first_reply_baseline), "always the first reply".into()),
        ("no post named", fix.no_post_named.to_string(), "counted as misses".into()),
    ]
}

/// Of two labels with the same F1, the commoner does more harm. Those that no thread has come last.
pub(super) fn worst_first(classes: &BTreeMap<String, Class>) -> Vec<(&String, &Class)> {
    let mut classes = Vec::from_iter(classes);
    let f1 = |class: &Class| class.f1.unwrap_or(f64::INFINITY);
    classes.sort_by(|(_, a), (_, b)| f1(a).total_cmp(&f1(b)).then(b.support.cmp(&a.support)));
    classes
}

pub(super) fn classes(classes: &BTreeMap<String, Class>) -> Table {
    let row = |(label, class): (&String, &Class)| {
        let Class { precision, recall, f1, support, f1_interval, .. } = *class;
        let [f1, recall] = [f1, recall].map(|figure| figure.map_or("-".into(), score));
        [label.clone(), f1, range(f1_interval), support.to_string(), score(precision), recall]
    };
    let head = ["label", "F1", "interval", "support", "precision", "recall"];
    Table::new(head, 1, worst_first(classes).into_iter().map(row))
}

pub(super) fn slices(task: &TaskReport) -> Table {
    let basis = |name: &str| task.by_basis.as_ref()?.get(name);
    let named = [
        ("complete, with replies", task.complete_with_replies.as_ref()),
        ("question alone", task.question_alone.as_ref()),
        ("where the thread shows it", basis("shown")),
        ("where it is inferred", basis("inferred")),
        ("GPU involved", task.by_gpu.get(&true)),
        ("no GPU involved", task.by_gpu.get(&false)),
    ];
    let mut sites: Vec<_> = task.by_site.iter().map(|(site, slice)| (site.as_str(), slice)).collect();
    sites.sort_by_key(|(_, slice)| std::cmp::Reverse(slice.threads));
    let row = |(name, slice): (&str, &Slice)| {
        [
            name.into(),
            slice.threads.to_string(),
            score(slice.macro_f1),
            range(slice.macro_f1_interval),
            score(slice.baseline.macro_f1),
            score(slice.accuracy),
            percent(slice.confident.share),
            slice.confident.accuracy.map_or("-".into(), percent),
        ]
    };
    let rows = named.into_iter().filter_map(|(name, slice)| Some((name, slice?))).chain(sites).map(row);
    let head = ["slice", "threads", "macro-F1", "interval", "baseline", "accuracy", "confident", "of them right"];
    Table::new(head, 1, rows)
}

pub(super) fn worst_confusions(task: &TaskReport) -> Table {
    let rows = task.worst_confusions.iter().map(|mix_up| {
        [mix_up.label.clone(), mix_up.predicted.clone(), mix_up.threads.to_string(), percent(mix_up.share)]
    });
    Table::new(["label", "taken for", "threads", "of the label"], 2, rows)
}

/// The labels that head the confusion matrix's columns: those that the model can guess.
pub(super) fn matrix_columns(task: &TaskReport) -> Vec<&String> {
    task.classes.keys().filter(|label| task.unknown_labels.binary_search(label).is_err()).collect()
}
