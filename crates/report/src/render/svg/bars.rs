//! Draws stacked bars.

use super::canvas::{Canvas, Ink, Phrase, Resolve};
use crate::format::short_names;
use crate::view::chart::{Bar, BarSegment};

const BAR_HEADING: f64 = 25.0;
const BAR_HEIGHT: f64 = 44.0;
const BAR_GAP: f64 = 12.0;
const LABEL_INSET: f64 = 6.0;

/// Returns the height that it took.
pub fn draw(canvas: &mut Canvas, bars: &[Bar], resolve: Resolve<'_>) -> f64 {
    let labels: Vec<_> = bars.iter().map(|bar| &bar.label).collect();
    let shorter = [40, 26, 17].map(|chars| short_names(&labels, chars));
    let mut y = 0.0;
    for (place, bar) in bars.iter().enumerate() {
        let heading = |label| {
            [
                Phrase::new(label, 15, Ink::Strong).bold(),
                Phrase::new(&bar.total, 15, Ink::Strong),
                Phrase::new(&bar.note, 13, Ink::Soft),
            ]
        };
        let whole = heading(&bar.label);
        let short = shorter.each_ref().map(|labels| heading(&labels[place]));
        canvas.label(
            0.0,
            1.0,
            0.0,
            y + 17.0,
            &[&whole, &whole[..2], &short[0][..2], &short[1][..2], &short[2][..2]],
        );
        y += BAR_HEADING;
        for segment in &bar.segments {
            canvas.linked(segment.link.and_then(resolve), |canvas| draw_segment(canvas, segment, bar, y));
        }
        y += BAR_HEIGHT + BAR_GAP;
    }
    y - BAR_GAP + 2.0
}

fn draw_segment(canvas: &mut Canvas, segment: &BarSegment, bar: &Bar, y: f64) {
    let title = format!("{}: {}", segment.label, segment.value);
    canvas.block(segment.start, segment.length, y, BAR_HEIGHT, segment.fill.hue, &title);
    let names = shortenings(&segment.label, bar);
    let names = names.iter().chain([&segment.fill.mark]).map(|name| Phrase::new(name, 13, Ink::OnFill));
    let values = [14, 11].map(|size| Phrase::new(&segment.value, size, Ink::OnFill).bold());
    for (choices, baseline) in [(names.collect(), 18.0), (Vec::from(values), 35.0)] {
        let choices: Vec<_> = choices.chunks(1).collect();
        canvas.label(segment.start, segment.length, LABEL_INSET, y + baseline, &choices);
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
