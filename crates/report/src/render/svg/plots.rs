//! Draws each kind of plot.

use flow_bench_protocol::text::clip;

use super::canvas::{Canvas, Ink, Phrase, escaped, open_marker, solid_marker};
use super::grids::{draw_heat, draw_intervals};
use crate::view::chart::{Bar, Plot, Scatter, Segment};
use crate::view::table::Link;

const BAR_HEADING: f64 = 28.0;
const BAR_HEIGHT: f64 = 50.0;
const BAR_GAP: f64 = 14.0;
const LABEL_INSET: f64 = 6.0;

const SCATTER_TOP: f64 = 52.0;
const SCATTER_HEIGHT: f64 = 320.0;
const SCATTER_FOOT: f64 = 76.0;
/// How far configs are set apart vertically, in all, so that equal scores do not hide each other.
const DODGE: f64 = 12.0;

/// Where a link leads, if anywhere.
pub type Resolve<'a> = &'a dyn Fn(Link) -> Option<String>;

/// Returns the height that it took.
pub fn draw(canvas: &mut Canvas, plot: &Plot, resolve: Resolve<'_>) -> f64 {
    match plot {
        Plot::Bars(bars) => draw_bars(canvas, bars),
        Plot::Scatter(scatter) => draw_scatter(canvas, scatter, resolve),
        Plot::Intervals(intervals) => draw_intervals(canvas, intervals),
        Plot::Heat(heat) => draw_heat(canvas, heat),
    }
}

fn draw_bars(canvas: &mut Canvas, bars: &[Bar]) -> f64 {
    let mut y = 0.0;
    for bar in bars {
        let heading = |label, note| {
            let total = Phrase::new(&bar.total, 18, Ink::Strong);
            [Phrase::new(label, 18, Ink::Strong).bold(), total, Phrase::new(note, 14, Ink::Soft)]
        };
        let short_label = clip(&bar.label, 7);
        let whole = heading(&bar.label, &bar.note);
        let shortest = heading(&short_label, "");
        canvas.label(0.0, 1.0, 0.0, y + 19.0, &[&whole, &whole[..2], &shortest[..2]]);
        y += BAR_HEADING;
        bar.segments.iter().for_each(|segment| draw_segment(canvas, segment, y));
        y += BAR_HEIGHT + BAR_GAP;
    }
    y - BAR_GAP + 2.0
}

fn draw_segment(canvas: &mut Canvas, segment: &Segment, y: f64) {
    let title = format!("{}: {}", segment.label, segment.value);
    canvas.block(segment.start, segment.length, y, BAR_HEIGHT, segment.fill.hue, &title);
    let names = shortenings(&segment.label);
    let names = names.iter().chain([&segment.fill.mark]).map(|name| Phrase::new(name, 14, Ink::OnFill));
    let values = [16, 12].map(|size| Phrase::new(&segment.value, size, Ink::OnFill).bold());
    for (choices, baseline) in [(names.collect(), 20.0), (Vec::from(values), 40.0)] {
        let choices: Vec<_> = choices.chunks(1).collect();
        canvas.label(segment.start, segment.length, LABEL_INSET, y + baseline, &choices);
    }
}

/// The name, and then ever shorter beginnings of it that still say something.
fn shortenings(name: &str) -> Vec<String> {
    let length = name.chars().count();
    let cuts = [20, 14, 10, 7, 5].into_iter().filter(|&cut| cut + 1 < length);
    let cut = |chars| name.chars().take(chars).collect::<String>().trim_end_matches('-').to_owned() + "…";
    [name.to_owned()].into_iter().chain(cuts.map(cut)).collect()
}

fn draw_scatter(canvas: &mut Canvas, scatter: &Scatter, resolve: Resolve<'_>) -> f64 {
    let left = 0.1;
    let length = 0.84;
    let x = |share: f64| left + share * length;
    let y = |share: f64| SCATTER_TOP + (1.0 - share) * SCATTER_HEIGHT;
    canvas.text(0.0, 0.0, 16.0, "start", &[Phrase::new(&scatter.y.title, 15, Ink::Soft)]);
    for (share, label) in &scatter.y.ticks {
        canvas.rule_across(left, length, y(*share));
        canvas.text(left, -10.0, y(*share) + 5.0, "end", &[Phrase::new(label, 14, Ink::Soft)]);
    }
    for (share, label) in &scatter.x.ticks {
        canvas.rule_down(x(*share), SCATTER_TOP, SCATTER_HEIGHT);
        canvas.text(x(*share), 0.0, y(0.0) + 38.0, "middle", &[Phrase::new(label, 14, Ink::Soft)]);
    }
    canvas.text(x(0.5), 0.0, y(0.0) + 66.0, "middle", &[Phrase::new(&scatter.x.title, 15, Ink::Soft)]);

    let last = scatter.series.len().saturating_sub(1);
    let dodge = |place: usize| if last == 0 { 0.0 } else { DODGE * (place as f64 / last as f64 - 0.5) };
    for (place, series) in scatter.series.iter().enumerate() {
        let Some(mean) = &series.mean else { continue };
        let centre = (x(mean.x), y(mean.y) + dodge(place));
        if let Some([low, high]) = series.x_interval {
            canvas.whisker((x(low), centre.1), (x(high), centre.1), series.marker, 2);
        }
        if let Some([low, high]) = series.y_interval {
            canvas.whisker((centre.0, y(low)), (centre.0, y(high)), series.marker, 2);
        }
    }
    for (place, series) in scatter.series.iter().enumerate() {
        // A crowd of dots fades, so that its density and its mean still show.
        let marker = solid_marker(series.marker, (3.0 / (series.dots.len() as f64).sqrt()).clamp(0.04, 0.85));
        for dot in &series.dots {
            // The tables of runs have the same links, in an order that suits a keyboard.
            let href = dot.link.and_then(resolve);
            if let Some(href) = &href {
                canvas.svg += &format!(r#"<a href="{}" tabindex="-1">"#, escaped(href));
            }
            canvas.place(x(dot.x), y(dot.y) + dodge(place), &marker, &dot.title);
            if href.is_some() {
                canvas.svg += "</a>";
            }
        }
    }
    for (place, series) in scatter.series.iter().enumerate() {
        if let Some(mean) = &series.mean {
            canvas.place(x(mean.x), y(mean.y) + dodge(place), &open_marker(series.marker), &mean.title);
        }
    }
    y(0.0) + SCATTER_FOOT
}
