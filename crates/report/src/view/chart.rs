//! Charts as data. Positions are shares of the plot, from 0 to 1.

use super::table::Link;
use crate::format;

pub struct Chart {
    /// The chart's file is `charts/<name>.svg`.
    pub name: String,
    pub title: String,
    pub subtitle: String,
    /// For a reader who cannot see it.
    pub description: String,
    pub legend: Vec<(Symbol, String)>,
    pub plot: Plot,
}

pub enum Plot {
    Bars(Vec<Bar>),
    Scatter(Scatter),
    Intervals(Intervals),
    Heat(Heat),
}

pub struct Intervals {
    pub axis: Axis,
    /// Where no effect lies.
    pub reference: Option<f64>,
    pub rows: Vec<Interval>,
}

pub struct Interval {
    pub label: String,
    pub value: String,
    pub note: String,
    pub marker: usize,
    pub at: f64,
    pub ends: Option<[f64; 2]>,
}

pub struct Heat {
    pub columns: Vec<String>,
    /// Each row's name and cells.
    pub rows: Vec<(String, Vec<HeatCell>)>,
}

/// A share, if there was anything to count, and its text.
pub type HeatCell = (Option<f64>, String);

pub enum Symbol {
    Fill(Fill),
    /// A shape and a colour, by the config's place in the report.
    Marker(usize),
}

/// A colour, with a letter or two that say the same without colour.
pub struct Fill {
    pub hue: Hue,
    pub mark: String,
}

#[derive(Clone, Copy)]
pub enum Hue {
    /// By its place in the palette.
    Numbered(usize),
    Neutral,
    Leftover,
}

pub struct Bar {
    pub label: String,
    pub total: String,
    pub note: String,
    pub segments: Vec<BarSegment>,
}

pub struct BarSegment {
    pub start: f64,
    pub length: f64,
    pub fill: Fill,
    pub label: String,
    pub value: String,
    pub link: Option<Link>,
}

pub struct Scatter {
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

pub struct Axis {
    pub title: String,
    pub ticks: Vec<(f64, String)>,
}

pub struct Series {
    pub marker: usize,
    /// Stands beside its mean.
    pub label: String,
    pub dots: Vec<Dot>,
    /// The way to its mean, with a label for each point that ends a stretch.
    pub path: Vec<(Dot, String)>,
    pub mean: Dot,
    /// Of the mean, cut off at the edge of the plot.
    pub x_interval: Option<[f64; 2]>,
    pub y_interval: Option<[f64; 2]>,
}

pub struct Dot {
    pub x: f64,
    pub y: f64,
    pub title: String,
    pub link: Option<Link>,
}

impl Axis {
    pub fn percent(title: &str) -> Self {
        Self {
            title: title.into(),
            ticks: [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| (share, format::percent(share))).into(),
        }
    }

    /// With the amount at its end, which is round and at least `largest`.
    pub fn dollars(title: &str, largest: f64) -> (Self, f64) {
        let steps = round_steps(largest, 0.0001);
        let end = steps[steps.len() - 1];
        (
            Self {
                title: title.into(),
                ticks: steps.iter().map(|&usd| (usd / end, round_dollars(usd))).collect(),
            },
            end,
        )
    }
}

fn round_dollars(usd: f64) -> String {
    let exact = format!("${usd:.4}");
    let cents = exact.strip_suffix("00").or(exact.strip_suffix('0')).unwrap_or(&exact);
    cents.strip_suffix(".00").unwrap_or(cents).into()
}

/// Round values from zero up to the first that reaches `largest`, in six steps at most.
fn round_steps(largest: f64, smallest_step: f64) -> Vec<f64> {
    let rough = (largest / 6.0).max(smallest_step);
    let unit = 10_f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0].map(|times| times * unit).into_iter().find(|&step| step >= rough);
    let step = step.unwrap_or(10.0 * unit);
    let steps = (largest / step).ceil().clamp(1.0, 10.0) as u32;
    (0..=steps).map(|place| f64::from(place) * step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_reaches_its_largest_value_in_round_steps() {
        assert_eq!(round_steps(5.0, 1.0), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(round_steps(7.3, 0.01), [0.0, 2.0, 4.0, 6.0, 8.0]);
        assert_eq!(round_steps(0.0, 1.0), [0.0, 1.0]);
    }
}
