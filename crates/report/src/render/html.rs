//! `report.html`: one file, with no script and no request. The address's fragment picks a run's page.

use askama::Template;
use askama::filters::urlencode_strict;
use flow_bench_protocol::batch::RUNS_FOLDER;
use flow_bench_protocol::limits::describe;

use super::svg;
use crate::evidence::{self, CONVERSATION, DIFF, EXCHANGES};
use crate::view::chart::{Chart, Symbol};
use crate::view::page::{RunPages, SummaryLayout, View};
use crate::view::table::{Cell, Link, Table, Tone};

/// A table with longer lines or more columns than these takes the page's whole width.
const HALF_PAGE_CHARS: usize = 90;
const HALF_PAGE_COLUMNS: usize = 7;
/// A cell up to this many bytes long stays on one line.
const SHORT_CELL: usize = 24;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    view: &'a View,
    runs: &'a RunPages,
}

pub fn report(view: &View, runs: &RunPages) -> askama::Result<String> {
    Page { view, runs }.render()
}

impl Page<'_> {
    fn href(&self, link: &Option<Link>) -> Option<String> {
        match (*link)? {
            Link::Run(run) if !self.runs.pages.contains_key(&run) => self.file_href(&run, ""),
            link => Some(format!("#{}", self.anchor(&link))),
        }
    }

    fn anchor(&self, link: &Link) -> String {
        match link {
            Link::Config(place) => format!("config-{place}"),
            Link::Run(run) => format!("run-{run}"),
        }
    }

    /// `file` is one of flow-bench's own names, and needs no encoding.
    fn file_href(&self, run: &usize, file: &str) -> Option<String> {
        let Ok(folder) = urlencode_strict(self.runs.folders.get(*run)?.as_ref()?);
        Some(format!("{RUNS_FOLDER}/{folder}/{file}"))
    }

    fn plot(&self, chart: &Chart) -> String {
        svg::inline(chart, &|link| self.href(&Some(link)))
    }

    fn symbol(&self, symbol: &Symbol) -> String {
        svg::inline_symbol(symbol)
    }

    fn tone(&self, tone: &Tone) -> &'static str {
        match tone {
            Tone::Plain => "plain",
            Tone::Good => "good",
            Tone::Bad => "bad",
            Tone::Muted => "muted",
        }
    }

    fn is_wide(&self, table: &Table) -> bool {
        let longest = |column: usize| {
            let cells = table.rows.iter().filter_map(|row| row.get(column));
            cells.flat_map(Cell::lines).map(|line| line.chars().count()).max().unwrap_or(0).max(6)
        };
        let columns = table.columns.len();
        columns > HALF_PAGE_COLUMNS
            || (0..columns).map(|column| longest(column) + 3).sum::<usize>() > HALF_PAGE_CHARS
    }

    fn has_cards(&self) -> bool {
        self.view.summary_layout == SummaryLayout::Cards
    }

    fn is_heat_map(&self, table: &Table) -> bool {
        table.rows.iter().flatten().any(|cell| cell.heat.is_some())
    }

    fn is_short(&self, cell: &Cell) -> bool {
        cell.text.len() <= SHORT_CELL
    }

    fn limits(&self) -> String {
        let each = describe(self.runs.allowance);
        let all = describe(evidence::PAGE_BYTES);
        format!("This page embeds up to {each} of text for each run that it lists, and {all} in all.")
    }

    /// Runs of lines of one kind, with the class of each.
    fn hunks(&self, file: &str, text: &str) -> Vec<(&'static str, String)> {
        let class = |line: &&str| match line.as_bytes() {
            _ if file != DIFF => "same",
            [b'd', ..] | [b'@', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => "header",
            [b'+', ..] => "added",
            [b'-', ..] => "removed",
            _ => "same",
        };
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        lines.chunk_by(|a, b| class(a) == class(b)).map(|lines| (class(&lines[0]), lines.concat())).collect()
    }
}
