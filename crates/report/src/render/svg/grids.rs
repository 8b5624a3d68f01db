//! Draws the plots that have a row for each thing: intervals and heat maps.

use flow_bench_base::text::clip;

use super::canvas::{Canvas, HEADING_HEIGHT, Heading, Ink, Phrase, Strip, marker};
use crate::format::short_names;
use crate::view::chart::{Heat, Intervals};

/// Rows share this height, so that two plots side by side end level, unless they would be too close or far.
const INTERVALS_HEIGHT: f64 = 392.0;
const HEAT_ROW: f64 = 32.0;
const HEADING_LINE: f64 = 17.0;
/// The share of a heat map's width that its rows' names take.
const NAMES_WIDTH: f64 = 0.22;

pub fn interval_strips(plot: &Intervals, width: Option<f64>) -> Vec<Strip<'_>> {
    let x = |share: f64| 0.06 + share * 0.88;
    let height = (INTERVALS_HEIGHT / plot.rows.len() as f64).clamp(49.0, 98.0) - HEADING_HEIGHT;
    let y = 11.0;
    let mut strips = Vec::new();
    for row in &plot.rows {
        let heading = Heading { name: &row.label, value: &row.value, note: &row.note };
        strips.push(Strip::new(width, Some(heading), |canvas| {
            canvas.rule_across(x(0.0), x(1.0) - x(0.0), y - 0.5);
            plot.axis.ticks.iter().for_each(|(share, _)| canvas.rule_down(x(*share), y - 4.0, 8.0));
            if let Some(reference) = plot.reference {
                canvas.place(
                    x(reference),
                    y,
                    r##"<rect class="soft" fill="#535d6e" x="-1" y="-9" width="2" height="18"/>"##,
                    "",
                );
            }
            if let Some([low, high]) = row.ends {
                canvas.whisker((x(low), y), (x(high), y), row.marker, 7);
            }
            canvas.place(
                x(row.at),
                y,
                &marker(row.marker, 1.0, 1.0),
                &format!("{}: {}", row.label, row.value),
            );
            height
        }));
    }
    strips.push(Strip::new(width, None, |canvas| {
        for (share, label) in &plot.axis.ticks {
            canvas.text(x(*share), 0.0, 14.0, "middle", &[Phrase::new(label, 14, Ink::Soft)]);
        }
        canvas.text(x(0.5), 0.0, 36.0, "middle", &[Phrase::new(&plot.axis.title, 15, Ink::Soft)]);
        42.0
    }));
    strips
}

pub fn draw_heat(canvas: &mut Canvas, heat: &Heat) -> f64 {
    // Beyond this many columns a cell has room for its percentage only.
    const ROOMY_COLUMNS: usize = 10;
    let width = (1.0 - NAMES_WIDTH) / heat.columns.len().max(1) as f64;
    let left = |column: usize| NAMES_WIDTH + column as f64 * width;
    let headings: Vec<_> =
        heat.columns.iter().map(|name| broken_at_hyphens(name, (width * 160.0) as usize)).collect();
    let mut top = headings.iter().map(Vec::len).max().unwrap_or(0) as f64 * HEADING_LINE;
    for (column, lines) in headings.iter().enumerate() {
        for (above, line) in lines.iter().rev().enumerate() {
            let y = top - 8.0 - above as f64 * HEADING_LINE;
            canvas.text(left(column) + width / 2.0, 0.0, y, "middle", &[Phrase::new(line, 13, Ink::Soft)]);
        }
    }
    let names: Vec<_> = heat.rows.iter().map(|(name, _)| name).collect();
    for (name, (_, cells)) in short_names(&names, 32).iter().zip(&heat.rows) {
        canvas.text(0.0, 0.0, top + 21.0, "start", &[Phrase::new(name, 15, Ink::Strong)]);
        for (column, (share, text)) in cells.iter().enumerate() {
            if let Some(share) = share {
                canvas.shade(left(column), width, top, HEAT_ROW, *share);
            }
            let text =
                if cells.len() > ROOMY_COLUMNS { text.split(' ').next().unwrap_or(text) } else { text };
            canvas.text(
                left(column) + width / 2.0,
                0.0,
                top + 21.0,
                "middle",
                &[Phrase::new(text, 14, Ink::OnFill)],
            );
        }
        top += HEAT_ROW;
    }
    top
}

fn broken_at_hyphens(name: &str, most_chars: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for part in name.split_inclusive('-') {
        match lines.last_mut().filter(|line| line.len() + part.len() <= most_chars) {
            Some(line) => *line += part,
            None => lines.push(clip(part, most_chars)),
        }
    }
    lines
}
