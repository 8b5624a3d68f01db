//! A table that every renderer can draw.

use flow_bench_base::text::clip;

use crate::analysis::dataset::Run;
use crate::format::{self, UNKNOWN, one_line};

const LONGEST_CELL: usize = 400;
/// Only a hostile batch reaches this.
const MOST_ROWS: usize = 100_000;

/// The first cell of a row is its heading.
#[derive(Default)]
pub struct Table {
    pub title: String,
    pub note: String,
    /// What links to it, if anything does.
    pub target: Option<Link>,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// The table's last row sums the others up, and stays last.
    pub has_total: bool,
}

impl Table {
    pub fn new<S: AsRef<str>>(title: &str, columns: impl IntoIterator<Item = S>) -> Self {
        let columns = columns.into_iter().map(|column| format::name(column.as_ref())).collect();
        Self { title: one_line(title), columns, ..Self::default() }
    }

    /// Adds to what is said under the table.
    pub fn note(mut self, note: &str) -> Self {
        self.note = format!("{} {}", self.note, one_line(note)).trim().into();
        self
    }

    pub fn rows(mut self, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let mut rows = rows.into_iter();
        self.rows.extend(rows.by_ref().take(MOST_ROWS));
        match rows.count() {
            0 => self,
            more => self.note(&format!("{} more rows are not shown.", format::whole(more as f64))),
        }
    }

    pub fn total(mut self, row: Vec<Cell>) -> Self {
        self.rows.push(row);
        Self { has_total: true, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The list of a config's runs, by the config's place in the report.
    Config(usize),
    /// By its place among the runs.
    Run(usize),
    /// The calls of one stage of a run, by the stage's place among the run's.
    Stage { run: usize, stage: usize },
}

/// Colour only ever repeats what the text says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Bad,
    Muted,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// Lesser lines under the text, such as an interval.
    pub details: Vec<String>,
    pub chip: Option<Chip>,
    pub link: Option<Link>,
    /// The length of a bar beside the text, from 0 to 1.
    pub bar: Option<f64>,
    /// How deeply it is shaded, from 0 to 1.
    pub heat: Option<f64>,
    /// How far it is below or above what it is compared with, from -1 to 1.
    pub shift: Option<f64>,
    /// Each run that the text sums up, for a renderer that can link to them.
    pub runs: Vec<usize>,
}

/// A verdict, as it stands beside a figure.
#[derive(Clone)]
pub struct Chip {
    /// `None` in a rehearsal, which says so once for the whole table.
    pub label: Option<&'static str>,
    pub tone: Tone,
    /// The ratio or difference that was judged, and its interval.
    pub contrast: Option<String>,
}

impl Cell {
    pub fn new(text: impl AsRef<str>) -> Self {
        Self { text: one_line(&clip(text.as_ref(), LONGEST_CELL)), ..Self::default() }
    }

    pub fn muted(text: impl AsRef<str>) -> Self {
        Self::new(text).tone(Tone::Muted)
    }

    pub fn known(text: Option<String>) -> Self {
        text.map_or_else(|| Self::muted(UNKNOWN), Self::new)
    }

    pub fn config(place: usize, id: &str) -> Self {
        Self::new(format::name(id)).link(Link::Config(place))
    }

    pub fn run(run: &Run) -> Self {
        Self::new(format::name(&run.record.name)).link(Link::Run(run.index))
    }

    /// The text names the first few.
    pub fn runs(runs: &[&Run]) -> Self {
        let names: Vec<_> = runs.iter().map(|run| run.record.name.as_str()).collect();
        Self { runs: runs.iter().map(|run| run.index).collect(), ..Self::new(format::list(&names, 3)) }
    }

    pub fn tone(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    /// With a bar that is whole at `largest`.
    pub fn bar(self, value: Option<f64>, largest: f64) -> Self {
        match value {
            Some(value) if largest > 0.0 => Self { bar: Some(value / largest), ..self },
            _ => self,
        }
    }

    pub fn link(self, link: Link) -> Self {
        Self { link: Some(link), ..self }
    }

    pub fn detail(mut self, detail: impl AsRef<str>) -> Self {
        self.details.push(one_line(&clip(detail.as_ref(), LONGEST_CELL)));
        self
    }

    /// Everything that the cell says, for a renderer that has only text.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.text.clone()];
        lines.extend(self.details.first().cloned());
        if let Some(chip) = &self.chip {
            lines.extend(chip.label.map(|label| format!("→ {label}")));
            lines.extend(chip.contrast.clone());
        }
        lines.extend(self.details.iter().skip(1).cloned());
        lines
    }
}
