//! Puts names beside their points, so that none covers another. A page's width is not known, so they are
//! laid out for several widths, of which its stylesheet shows one.

use super::canvas::{Canvas, Ink, Phrase, escaped, marker_colour};
use crate::format::short_names;

/// Among the canvas's breakpoints.
const WIDTHS: [u32; 5] = [260, 400, 600, 900, 1100];
const LINE: f64 = 17.0;
/// From a point's centre to its label.
const GAP: f64 = 12.0;
const POINT_RADIUS: f64 = 8.0;
/// How many lines up or down a name may move, with a leader to its point.
const FURTHEST: i32 = 12;

pub struct Label<'a> {
    /// A share of the width, and pixels down.
    pub at: (f64, f64),
    pub text: &'a str,
    pub marker: usize,
}

/// In pixels.
#[derive(Clone, Copy)]
struct Area {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

struct Layout {
    width: f64,
    bounds: Area,
    taken: Vec<Area>,
}

/// `minor` labels are shown only where there is room right beside them. The bounds are a share of the width
/// on the left, and pixels at the top and the bottom.
pub fn draw(canvas: &mut Canvas, names: &[Label<'_>], minor: &[Label<'_>], bounds: [f64; 3]) {
    if let Some(width) = canvas.width {
        return draw_at(canvas, width, names, minor, bounds);
    }
    for (place, width) in WIDTHS.into_iter().enumerate() {
        let until = WIDTHS.get(place + 1).map(|next| format!(" until-{next}")).unwrap_or_default();
        canvas.svg += &format!(r#"<g class="from-{width}{until}">"#);
        draw_at(canvas, width.into(), names, minor, bounds);
        canvas.svg += "</g>";
    }
}

fn draw_at(
    canvas: &mut Canvas,
    width: f64,
    names: &[Label<'_>],
    minor: &[Label<'_>],
    [left, top, bottom]: [f64; 3],
) {
    let around = |label: &Label<'_>, radius: f64| {
        let (x, y) = (label.at.0 * width, label.at.1);
        Area { left: x - radius, right: x + radius, top: y - radius, bottom: y + radius }
    };
    let points = names.iter().map(|name| around(name, POINT_RADIUS));
    let taken = points.chain(minor.iter().map(|label| around(label, POINT_RADIUS / 2.0))).collect();
    let mut layout = Layout { width, bounds: Area { left: left * width, right: width, top, bottom }, taken };

    // Half the width is free on one side of any point.
    let most_chars =
        ((width * (1.0 - left) / 2.0 - GAP) / Phrase::new("n", 13, Ink::Strong).width()) as usize;
    let texts = short_names(&names.iter().map(|name| name.text).collect::<Vec<_>>(), most_chars);
    for (name, text) in names.iter().zip(&texts) {
        let phrase = Phrase::new(text, 13, Ink::Strong);
        if let Some(offset) = layout.place(name, phrase.width(), FURTHEST) {
            canvas.place(name.at.0, name.at.1, &markup(&phrase, offset, name.marker), "");
        }
    }
    for label in minor {
        let phrase = Phrase::new(label.text, 11, Ink::Soft);
        if let Some(offset) = layout.place(label, phrase.width(), 1) {
            canvas.place(label.at.0, label.at.1, &markup(&phrase, offset, label.marker), "");
        }
    }
}

impl Layout {
    /// The nearest free place, as the offset from its point of the label's nearer end.
    fn place(&mut self, label: &Label<'_>, length: f64, furthest: i32) -> Option<(f64, f64)> {
        let (x, y) = (label.at.0 * self.width, label.at.1);
        // A name on its point's own line would lie on that point's interval.
        let steps =
            (0..furthest).flat_map(|line| [-1.0, 1.0].map(|way| way * (f64::from(line) + 0.7) * LINE));
        for (dx, dy) in steps.flat_map(|dy| [(GAP, dy), (-GAP, dy)]) {
            let left = if dx > 0.0 { x + dx } else { x + dx - length };
            let area =
                Area { left, right: left + length, top: y + dy - LINE / 2.0, bottom: y + dy + LINE / 2.0 };
            if self.bounds.contains(area) && !self.taken.iter().any(|other| other.overlaps(area)) {
                self.taken.push(area);
                return Some((dx, dy));
            }
        }
        None
    }
}

impl Area {
    fn contains(self, other: Self) -> bool {
        self.left <= other.left
            && other.right <= self.right
            && self.top <= other.top
            && other.bottom <= self.bottom
    }

    fn overlaps(self, other: Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }
}

fn markup(phrase: &Phrase<'_>, (dx, dy): (f64, f64), marker: usize) -> String {
    let anchor = if dx > 0.0 { "start" } else { "end" };
    format!(
        r#"<line x2="{:.1}" y2="{dy:.1}" stroke="{}"/><text {} x="{dx}" y="{:.1}" text-anchor="{anchor}" font-size="{}">{}</text>"#,
        dx * 0.8,
        marker_colour(marker),
        phrase.ink.attributes(),
        dy + 4.0,
        phrase.size,
        escaped(phrase.text),
    )
}
