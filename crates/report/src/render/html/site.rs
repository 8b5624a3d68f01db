//! What every page knows: where its links lead, and how cells and charts are marked up.

use std::collections::HashSet;

use super::assets::svg_address;
use crate::analysis::Analysis;
use crate::format;
use crate::render::svg;
use crate::view::chart::{Chart, Plot, Symbol};
use crate::view::page::View;
use crate::view::table::{Cell, Link, Table, Tone};

pub const PAGES_FOLDER: &str = "run-pages";
/// No run's page has a `+` at the start of its name.
pub const COMPARE_PAGE: &str = "+compare.html";
const LONGEST_FILE_NAME: usize = 200;
/// A table with longer lines or more columns than these takes the page's whole width.
const HALF_PAGE_CHARS: usize = 70;
const HALF_PAGE_COLUMNS: usize = 6;
/// A cell up to this many characters long stays on one line.
const SHORT_CELL: usize = 18;
/// A table with more rows says how many it has.
const MANY_ROWS: usize = 12;
/// On a phone, a point's name is shortened beyond this length, and may find no room among more points than these.
const SHORT_POINT_NAME: usize = 13;
const FEW_POINTS: usize = 4;

pub struct Site<'a> {
    pub analysis: &'a Analysis,
    pub view: &'a View,
    /// The name of each run's page.
    pub pages: Vec<String>,
}

/// The site, as one page sees it.
#[derive(Clone, Copy)]
pub struct SiteAtPage<'a> {
    pub site: &'a Site<'a>,
    pub is_overview: bool,
}

impl<'a> Site<'a> {
    pub fn new(analysis: &'a Analysis, view: &'a View) -> Self {
        let mut taken = HashSet::new();
        let mut pages = Vec::new();
        for run in &analysis.data.runs {
            let name = &run.record.name;
            let is_plain = name.len() <= LONGEST_FILE_NAME
                && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            // Some file systems ignore case.
            let has_its_name = is_plain && taken.insert(name.to_lowercase());
            pages.push(if has_its_name {
                format!("{name}.html")
            } else {
                format!("run+{}.html", run.index + 1)
            });
        }
        Self { analysis, view, pages }
    }
}

impl SiteAtPage<'_> {
    pub fn href(&self, link: &Link) -> String {
        let (to_overview, to_pages) = if self.is_overview {
            ("", format!("{PAGES_FOLDER}/"))
        } else {
            ("../report.html", String::new())
        };
        match *link {
            Link::Config(place) => format!("{to_overview}#config-{place}"),
            Link::Run(run) => format!("{to_pages}{}", self.site.pages[run]),
            Link::Stage { run, stage } => format!("{to_pages}{}#stage-{stage}", self.site.pages[run]),
        }
    }

    /// Only a config's runs are a table that is linked to.
    pub fn anchor(&self, table: &Table) -> Option<String> {
        match table.target? {
            Link::Config(place) => Some(format!("config-{place}")),
            Link::Run(_) | Link::Stage { .. } => None,
        }
    }

    /// The address and the name of each.
    pub fn run_links(&self, runs: &[usize]) -> Vec<(String, String)> {
        let name = |run: usize| format::name(&self.site.analysis.data.runs[run].record.name);
        runs.iter().map(|&run| (self.href(&Link::Run(run)), name(run))).collect()
    }

    pub fn plot(&self, chart: &Chart) -> String {
        svg::inline(chart, &|link| Some(self.href(&link)))
    }

    /// The chart's file, within the link itself, so that it works wherever the page is.
    pub fn download(&self, chart: &Chart) -> String {
        svg_address(&svg::file(chart, self.site.view))
    }

    /// Empty for points whose whole names stand beside them at any width.
    pub fn legend<'c>(&self, chart: &'c Chart) -> &'c [(Symbol, String)] {
        let Plot::Scatter(scatter) = &chart.plot else { return &chart.legend };
        let are_short = scatter.series.iter().all(|series| series.label.chars().count() <= SHORT_POINT_NAME);
        if are_short && scatter.series.len() <= FEW_POINTS { &[] } else { &chart.legend }
    }

    pub fn symbol(&self, symbol: &Symbol) -> String {
        svg::inline_symbol(symbol)
    }

    pub fn tone(&self, tone: &Tone) -> &'static str {
        match tone {
            Tone::Plain => "",
            Tone::Good => "good",
            Tone::Bad => "bad",
            Tone::Muted => "muted",
        }
    }

    /// The attributes of its `td` or `th`.
    pub fn attributes(&self, cell: &Cell) -> String {
        let mut classes = vec![self.tone(&cell.tone)];
        if cell.text.chars().count() > SHORT_CELL || cell.runs.len() > 1 {
            classes.push("long");
        }
        let shade = match (cell.heat, cell.shift) {
            (Some(heat), _) => Some(("heat", heat)),
            (None, Some(shift)) if shift.abs() > 1e-9 => {
                Some((if shift > 0.0 { "up" } else { "down" }, shift.abs()))
            }
            (None, _) => None,
        };
        classes.extend(shade.map(|(class, _)| class));
        let style = shade.map(|(_, depth)| format!(r#" style="--heat:{depth:.2}""#)).unwrap_or_default();
        match classes.join(" ").trim() {
            "" => String::new(),
            classes => format!(r#" class="{classes}"{style}"#),
        }
    }

    pub fn is_wide(&self, table: &Table) -> bool {
        let longest = |column: usize| {
            let cells = table.rows.iter().filter_map(|row| row.get(column));
            // Details are set in smaller type.
            let width = |cell: &Cell| {
                let details = cell.details.iter().map(|detail| detail.chars().count() * 7 / 8);
                details.fold(cell.text.chars().count(), usize::max)
            };
            cells.map(width).fold(6, usize::max)
        };
        let columns = table.columns.len();
        columns > HALF_PAGE_COLUMNS
            || (0..columns).map(|column| longest(column) + 3).sum::<usize>() > HALF_PAGE_CHARS
    }

    pub fn is_tall(&self, table: &Table) -> bool {
        table.rows.len() > MANY_ROWS
    }

    pub fn is_heat_map(&self, table: &Table) -> bool {
        table.rows.iter().flatten().any(|cell| cell.heat.is_some() || cell.shift.is_some())
    }

    /// The rows that can be sorted, and the total if there is one.
    pub fn body_and_foot<'t>(&self, table: &'t Table) -> (&'t [Vec<Cell>], &'t [Vec<Cell>]) {
        table.rows.split_at(table.rows.len().saturating_sub(usize::from(table.has_total)))
    }
}
