//! The page's drawings, as inline SVG. They hold numbers only, never users' text.

use super::report::{Class, TaskReport};
use super::tables::percent;

const LEFT: f64 = 52.0;
const RIGHT: f64 = 468.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 250.0;

/// A class's F1 as a bar, with its interval as a line.
pub(super) fn f1_bar(class: &Class) -> String {
    let Some(f1) = class.f1 else { return String::new() };
    let interval = class.f1_interval.map_or(String::new(), |[low, high]| {
        format!("<line class=\"interval\" x1=\"{}\" x2=\"{}\" y1=\"7\" y2=\"7\"/>", percent(low), percent(high))
    });
    format!(
        "<svg class=\"bar\" aria-hidden=\"true\"><rect class=\"track\" width=\"100%\" height=\"14\"/>\
         <rect class=\"fill\" width=\"{}\" height=\"14\"/>{interval}</svg>",
        percent(f1)
    )
}

pub(super) fn reliability(task: &TaskReport) -> String {
    let mut marks = line("guide", [(0.0, 0.0), (1.0, 1.0)]);
    marks += &line("curve", task.reliability.iter().map(|bin| (bin.confidence, bin.accuracy)));
    for bin in &task.reliability {
        let radius = 2.5 + 10.0 * (bin.threads as f64 / task.threads as f64).sqrt();
        let tip = format!("{} threads, {} right", bin.threads, percent(bin.accuracy));
        marks += &dot((bin.confidence, bin.accuracy), radius, &tip);
    }
    plot("confidence", &marks)
}

pub(super) fn coverage(task: &TaskReport) -> String {
    let mut marks = line("guide", [(0.0, 0.9), (1.0, 0.9)]);
    marks += &line("curve", task.coverage.iter().map(|cut| (cut.share, cut.accuracy)));
    if let Some(accuracy) = task.confident.accuracy {
        marks += &dot((task.confident.share, accuracy), 5.0, &format!("marked confident: {} right", percent(accuracy)));
    }
    plot("share of threads, surest first", &marks)
}

/// Accuracy against another figure, both from 0 to 1.
fn plot(across: &str, marks: &str) -> String {
    let mut axes = String::new();
    for tick in (0..=5).map(|step| f64::from(step) / 5.0) {
        let (x, y) = place((tick, tick));
        axes += &line("grid", [(tick, 0.0), (tick, 1.0)]);
        axes += &line("grid", [(0.0, tick), (1.0, tick)]);
        axes += &format!(
            "<text x=\"{x:.1}\" y=\"268\">{tick:.1}</text><text x=\"36\" y=\"{:.1}\">{tick:.1}</text>",
            y + 4.0
        );
    }
    let (x, y) = place((0.5, 0.5));
    format!(
        "<svg class=\"plot\" viewBox=\"0 0 484 292\" role=\"img\" aria-label=\"accuracy against {across}\">{axes}\
         <text x=\"{x}\" y=\"288\">{across}</text><text transform=\"translate(12 {y}) rotate(-90)\">accuracy</text>\
         {marks}</svg>\n"
    )
}

fn place((x, y): (f64, f64)) -> (f64, f64) {
    (LEFT + x * (RIGHT - LEFT), BOTTOM - y * (BOTTOM - TOP))
}

fn line(class: &str, points: impl IntoIterator<Item = (f64, f64)>) -> String {
    let points: Vec<String> = points.into_iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    format!("<polyline class=\"{class}\" points=\"{}\"/>", points.join(" "))
}

fn dot(point: (f64, f64), radius: f64, tip: &str) -> String {
    let (x, y) = place(point);
    format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\"><title>{tip}</title></circle>")
}
