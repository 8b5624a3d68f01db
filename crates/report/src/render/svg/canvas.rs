//! SVG elements, for a file of fixed width or for a page of any width.
//!
//! In a page, horizontal positions are percentages and text keeps its size, so a chart is as legible on a
//! phone as on a wall. Colours are attributes, which slide software reads; the page's dark theme overrides
//! them by class.

use askama::filters::{Html, escape};

use crate::view::chart::Hue;
use crate::view::table::Link;

/// Where a link leads, if anywhere.
pub type Resolve<'a> = &'a dyn Fn(Link) -> Option<String>;

/// The widths in pixels at which the page's stylesheet shows or hides a label.
pub const BREAKPOINTS: [u32; 10] = [260, 320, 400, 490, 600, 740, 900, 1100, 1350, 1600];
/// A generous mean width of a character, as a share of the font's size.
const CHARACTER_WIDTH: f64 = 0.57;

const PHRASE_GAP: f64 = 10.0;
/// What the heading of a strip takes on one line.
pub const HEADING_HEIGHT: f64 = 25.0;

const FILLS: [&str; 13] = [
    "#8ec9f5", "#7fdcc3", "#cbe376", "#ffc05c", "#f99d92", "#cfaef7", "#f7b1d9", "#aebcff", "#f7ec8a",
    "#d9ab84", "#b5f0f5", "#8fcf86", "#ffdcc7",
];
/// Circle, square, triangle, diamond, inverted triangle and cross, of about equal area.
const SHAPES: [&str; 6] = [
    "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0z",
    "M-5.3-5.3h10.6v10.6h-10.6z",
    "M0-7.5l7 12.5h-14z",
    "M0-7.5l7 7.5l-7 7.5l-7-7.5z",
    "M0 7.5l7-12.5h-14z",
    "M-2.3-7h4.6v4.7h4.7v4.6h-4.7v4.7h-4.6v-4.7h-4.7v-4.6h4.7z",
];
const BASELINE_COLOUR: &str = "#758195";
/// Mid-tones that stand out from both themes. They and the shapes pair up anew for 66 configs.
const MARKER_COLOURS: [&str; 11] = [
    "#2b83e2", "#dd6b12", "#1a9e72", "#b562dd", "#dd4d79", "#9a8a00", "#a8683d", "#0f9fb5", "#6f6ff0",
    "#5c9e1e", "#d63fc0",
];

#[derive(Clone, Copy)]
pub enum Ink {
    Strong,
    Soft,
    Rule,
    /// On a fill, which is pale in both themes.
    OnFill,
}

impl Ink {
    pub fn attributes(self) -> &'static str {
        match self {
            Self::Strong => r##"class="strong" fill="#151a23""##,
            Self::Soft => r##"class="soft" fill="#535d6e""##,
            Self::Rule => r##"class="rule" fill="#dde1e8""##,
            Self::OnFill => r##"fill="#151a23""##,
        }
    }
}

pub struct Phrase<'a> {
    pub text: &'a str,
    pub size: u32,
    pub bold: bool,
    pub ink: Ink,
}

impl<'a> Phrase<'a> {
    pub fn new(text: &'a str, size: u32, ink: Ink) -> Self {
        Self { text, size, bold: false, ink }
    }

    pub fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    pub fn width(&self) -> f64 {
        let ems: f64 = self.text.chars().map(|c| if c < '\u{1100}' { CHARACTER_WIDTH } else { 1.0 }).sum();
        ems * f64::from(self.size) * if self.bold { 1.2 } else { 1.0 }
    }
}

/// A part of a plot, as wide as the plot. A page sets its heading as text, so that a long name can wrap.
pub struct Strip<'a> {
    pub heading: Option<Heading<'a>>,
    pub svg: String,
    pub height: f64,
}

pub struct Heading<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub note: &'a str,
}

impl<'a> Strip<'a> {
    /// `draw` returns the height that it took.
    pub fn new(
        width: Option<f64>,
        heading: Option<Heading<'a>>,
        draw: impl FnOnce(&mut Canvas) -> f64,
    ) -> Self {
        let mut canvas = Canvas::new(width);
        let height = draw(&mut canvas);
        Self { heading, svg: canvas.svg, height }
    }
}

pub struct Canvas {
    /// In pixels; `None` takes the width of the page.
    pub width: Option<f64>,
    pub svg: String,
}

impl Canvas {
    pub fn new(width: Option<f64>) -> Self {
        Self { width, svg: String::new() }
    }

    /// A position or a length, from its share of the width.
    pub fn across(&self, share: f64) -> String {
        self.width.map_or_else(|| format!("{:.2}%", share * 100.0), |width| format!("{:.1}", share * width))
    }

    /// Text on one line, each phrase a little apart from the one before.
    pub fn text(&mut self, x: f64, dx: f64, y: f64, anchor: &str, phrases: &[Phrase<'_>]) {
        self.svg += &format!(r#"<text x="{}" dx="{dx}" y="{y:.1}" text-anchor="{anchor}">"#, self.across(x));
        for (place, phrase) in phrases.iter().enumerate() {
            let gap = if place > 0 { format!(r#" dx="{PHRASE_GAP}""#) } else { String::new() };
            let weight = if phrase.bold { r#" font-weight="700""# } else { "" };
            let ink = phrase.ink.attributes();
            let size = phrase.size;
            let text = escaped(phrase.text);
            self.svg += &format!(r#"<tspan {ink} font-size="{size}"{weight}{gap}>{text}</tspan>"#);
        }
        self.svg += "</text>";
    }

    /// In a box that is `length` wide, `inset` pixels from its left: the first of `choices` that fits, if any.
    pub fn label(&mut self, x: f64, length: f64, inset: f64, y: f64, choices: &[&[Phrase<'_>]]) {
        let mut shown_from = None;
        for &choice in choices {
            let text: f64 = choice.iter().map(|phrase| phrase.width() + PHRASE_GAP).sum();
            let needed = (text - PHRASE_GAP + 1.5 * inset) / length;
            match self.width {
                Some(width) if needed <= width => return self.text(x, inset, y, "start", choice),
                Some(_) => continue,
                None => {}
            }
            let fitting = BREAKPOINTS.into_iter().find(|&width| needed <= width.into());
            let Some(from) = fitting.filter(|&from| shown_from.is_none_or(|taken| from < taken)) else {
                continue;
            };
            let until = shown_from.replace(from).map(|taken| format!(" until-{taken}")).unwrap_or_default();
            self.svg += &format!(r#"<g class="from-{from}{until}">"#);
            self.text(x, inset, y, "start", choice);
            self.svg += "</g>";
        }
    }

    pub fn block(&mut self, x: f64, length: f64, y: f64, height: f64, hue: Hue, title: &str) {
        self.svg += &format!(
            r##"<rect class="block" x="{}" y="{y}" width="{}" height="{height}" rx="4" fill="{}" stroke="#fff" stroke-width="1.5"><title>{}</title></rect>"##,
            self.across(x),
            self.across(length),
            colour(hue),
            escaped(title),
        );
    }

    /// A cell of a heat map, from pale at 0 to deep at 1.
    pub fn shade(&mut self, x: f64, length: f64, y: f64, height: f64, share: f64) {
        let x = self.across(x);
        let length = self.across(length);
        let opacity = 0.06 + 0.74 * share;
        self.svg += &format!(
            r##"<rect x="{x}" y="{y}" width="{length}" height="{height}" fill="#5b9be6" fill-opacity="{opacity:.2}" stroke="#fff" stroke-width="2"/>"##
        );
    }

    pub fn rule_across(&mut self, x: f64, length: f64, y: f64) {
        let x = self.across(x);
        let length = self.across(length);
        let ink = Ink::Rule.attributes();
        self.svg += &format!(r#"<rect {ink} x="{x}" y="{y:.1}" width="{length}" height="1"/>"#);
    }

    pub fn rule_down(&mut self, x: f64, y: f64, height: f64) {
        let x = self.across(x);
        let ink = Ink::Rule.attributes();
        self.svg += &format!(r#"<rect {ink} x="{x}" y="{y}" width="1" height="{height}"/>"#);
    }

    pub fn whisker(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), marker: usize, thickness: u32) {
        let x1 = self.across(x1);
        let x2 = self.across(x2);
        let colour = marker_colour(marker);
        self.svg += &format!(
            r#"<line x1="{x1}" y1="{y1:.1}" x2="{x2}" y2="{y2:.1}" stroke="{colour}" stroke-width="{thickness}" opacity=".55"/>"#
        );
    }

    /// The page's tables have the same links, in an order that suits a keyboard.
    pub fn linked(&mut self, href: Option<String>, draw: impl FnOnce(&mut Self)) {
        let Some(href) = href else { return draw(self) };
        self.svg += &format!(r#"<a href="{}" tabindex="-1">"#, escaped(&href));
        draw(self);
        self.svg += "</a>";
    }

    /// `shape` is drawn around the origin.
    pub fn place(&mut self, x: f64, y: f64, shape: &str, title: &str) {
        let title =
            if title.is_empty() { String::new() } else { format!("<title>{}</title>", escaped(title)) };
        let x = self.across(x);
        self.svg += &match self.width {
            Some(_) => format!(r#"<g transform="translate({x} {y:.1})">{title}{shape}</g>"#),
            None => format!(r#"<svg x="{x}" y="{y:.1}" overflow="visible">{title}{shape}</svg>"#),
        };
    }
}

pub fn colour(hue: Hue) -> &'static str {
    match hue {
        Hue::Numbered(place) => FILLS[place % FILLS.len()],
        Hue::Neutral => "#c3cad6",
        Hue::Leftover => "#e3d9c3",
    }
}

/// Only the first has the baseline's.
pub fn marker_colour(marker: usize) -> &'static str {
    marker.checked_sub(1).map_or(BASELINE_COLOUR, |place| MARKER_COLOURS[place % MARKER_COLOURS.len()])
}

pub fn marker(marker: usize, scale: f64, opacity: f64) -> String {
    let shape = SHAPES[marker % SHAPES.len()];
    let colour = marker_colour(marker);
    format!(r#"<path d="{shape}" transform="scale({scale})" fill="{colour}" opacity="{opacity}"/>"#)
}

pub fn escaped(text: &str) -> String {
    let Ok(escaped) = escape(text, Html);
    escaped.to_string()
}
