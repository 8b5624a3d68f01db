//! Draws stacked bars.

use super::canvas::{Canvas, Heading, Ink, Phrase, Resolve, Strip};
use crate::view::chart::{Bar, BarSegment};

const BAR_HEIGHT: f64 = 44.0;
const BAR_GAP: f64 = 10.0;
const LABEL_INSET: f64 = 6.0;

pub fn strip<'a>(bar: &'a Bar, width: Option<f64>, resolve: Resolve<'_>) -> Strip<'a> {
    let heading = Heading { name: &bar.label, value: &bar.total, note: &bar.note };
    Strip::new(width, Some(heading), |canvas| {
        for segment in &bar.segments {
            canvas.linked(segment.link.and_then(resolve), |canvas| draw_segment(canvas, segment, bar));
        }
        BAR_HEIGHT + BAR_GAP
    })
}

fn draw_segment(canvas: &mut Canvas, segment: &BarSegment, bar: &Bar) {
    let title = format!("{}: {}", segment.label, segment.value);
    canvas.block(segment.start, segment.length, 0.0, BAR_HEIGHT, segment.fill.hue, &title);
    let names = shortenings(&segment.label, bar);
    let names = names.iter().chain([&segment.fill.mark]).map(|name| Phrase::new(name, 13, Ink::OnFill));
    let values = [14, 11].map(|size| Phrase::new(&segment.value, size, Ink::OnFill).bold());
    for (choices, baseline) in [(names.collect(), 18.0), (Vec::from(values), 35.0)] {
        let choices: Vec<_> = choices.chunks(1).collect();
        canvas.label(segment.start, segment.length, LABEL_INSET, baseline, &choices);
    }
}

/// The name, and then ever shorter beginnings of it that no other segment's name has.
fn shortenings(name: &str, bar: &Bar) -> Vec<String> {
    let mut names = vec![name.to_owned()];
    for chars in [20, 14, 10, 7, 5].into_iter().filter(|&chars| chars + 1 < name.chars().count()) {
        let start: String = name.chars().take(chars).collect();
        let start = start.trim_end_matches(['-', ' ']);
        if !bar.segments.iter().any(|other| other.label != name && other.label.starts_with(start)) {
            names.push(format!("{start}…"));
        }
    }
    names
}
