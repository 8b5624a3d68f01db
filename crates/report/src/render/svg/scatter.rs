//! Draws points and lines on two axes.

use super::canvas::{Canvas, Ink, Phrase, Resolve, marker};
use super::labels::{self, Label};
use crate::view::chart::{Dot, Scatter, Series};

const LEFT: f64 = 0.13;
const LENGTH: f64 = 0.81;
const TOP: f64 = 52.0;
const HEIGHT: f64 = 300.0;
const FOOT: f64 = 72.0;
/// How far configs are set apart vertically, in all, so that equal scores do not hide each other.
const DODGE: f64 = 8.0;
/// With more lines than this, the names of their stages would be taken for each other's.
const MOST_LINES_WITH_STAGES: usize = 4;

fn x(share: f64) -> f64 {
    LEFT + share * LENGTH
}

fn y(share: f64) -> f64 {
    TOP + (1.0 - share) * HEIGHT
}

/// Returns the height that it took.
pub fn draw(canvas: &mut Canvas, scatter: &Scatter, resolve: Resolve<'_>) -> f64 {
    draw_axes(canvas, scatter);
    let last = scatter.series.len().saturating_sub(1);
    // Means alone stand exactly where they are, so that close ones keep their order.
    let has_only_means = scatter.series.iter().all(|series| series.dots.is_empty() && series.path.is_empty());
    let at = |place: usize, dot: &Dot| {
        let dodge =
            if last == 0 || has_only_means { 0.0 } else { DODGE * (place as f64 / last as f64 - 0.5) };
        (x(dot.x), y(dot.y) + dodge)
    };
    for (place, series) in scatter.series.iter().enumerate() {
        draw_lines(canvas, series, |dot| at(place, dot));
    }

    let mut draw_dot = |place: usize, dot: &Dot, shape: &str| {
        let (x, y) = at(place, dot);
        canvas.linked(dot.link.and_then(resolve), |canvas| canvas.place(x, y, shape, &dot.title));
    };
    let mut names = Vec::new();
    let mut stages = Vec::new();
    for (place, series) in scatter.series.iter().enumerate() {
        series.dots.iter().for_each(|dot| draw_dot(place, dot, &marker(series.marker, 0.7, 0.5)));
        for (dot, stage) in series.path.iter().skip(1) {
            draw_dot(place, dot, &marker(series.marker, 0.7, 1.0));
            stages.push(Label { at: at(place, dot), text: stage, marker: series.marker });
        }
    }
    for (place, series) in scatter.series.iter().enumerate() {
        draw_dot(place, &series.mean, &marker(series.marker, 1.4, 1.0));
        names.push(Label { at: at(place, &series.mean), text: &series.label, marker: series.marker });
    }
    if scatter.series.len() > MOST_LINES_WITH_STAGES {
        stages.clear();
    }
    labels::draw(canvas, &names, &stages, [x(0.0), TOP - 26.0, y(0.0) + 26.0]);
    y(0.0) + FOOT
}

fn draw_axes(canvas: &mut Canvas, scatter: &Scatter) {
    canvas.text(0.0, 0.0, 16.0, "start", &[Phrase::new(&scatter.y.title, 14, Ink::Soft)]);
    for (share, label) in &scatter.y.ticks {
        canvas.rule_across(LEFT, LENGTH, y(*share));
        canvas.text(LEFT, -6.0, y(*share) + 4.0, "end", &[Phrase::new(label, 12, Ink::Soft)]);
    }
    for (share, label) in &scatter.x.ticks {
        canvas.rule_down(x(*share), TOP, HEIGHT);
        canvas.text(x(*share), 0.0, y(0.0) + 36.0, "middle", &[Phrase::new(label, 12, Ink::Soft)]);
    }
    canvas.text(x(0.5), 0.0, y(0.0) + 62.0, "middle", &[Phrase::new(&scatter.x.title, 14, Ink::Soft)]);
}

fn draw_lines(canvas: &mut Canvas, series: &Series, at: impl Fn(&Dot) -> (f64, f64)) {
    let centre = at(&series.mean);
    if let Some([low, high]) = series.x_interval {
        canvas.whisker((x(low), centre.1), (x(high), centre.1), series.marker, 2);
    }
    if let Some([low, high]) = series.y_interval {
        canvas.whisker((centre.0, y(low)), (centre.0, y(high)), series.marker, 2);
    }
    for ((from, _), (to, _)) in series.path.iter().zip(series.path.iter().skip(1)) {
        canvas.whisker(at(from), at(to), series.marker, 3);
    }
}
