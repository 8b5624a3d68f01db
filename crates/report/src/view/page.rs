//! The parts of a report, as renderers get them.

use std::collections::BTreeMap;

use super::chart::Chart;
use super::table::{Cell, Table};
use crate::evidence::Evidence;

pub struct View {
    pub suite: String,
    /// The rehearsal notice, when it applies.
    pub notice: Option<&'static str>,
    /// The answer, in a sentence or two.
    pub headline: Vec<String>,
    /// What was observed, the rule, and why a config was stopped.
    pub details: Vec<String>,
    /// What the answer rests on: runs, tasks and models.
    pub scope: String,
    pub findings: Vec<Finding>,
    /// A row for each config.
    pub summary: Table,
    pub summary_layout: SummaryLayout,
    /// Whether each config is worth it, and the two claims side by side, as far as they apply.
    pub answers: Vec<Table>,
    /// For each comparison that cannot tell, what it would take.
    pub to_tell: Table,
    /// What a reader should know before trusting the figures, the gravest first.
    pub caveats: Vec<String>,
    pub spend: String,
    /// The charts that stand with the answer.
    pub lead_charts: Vec<Chart>,
    /// Written as files only, since the page has the same as tables.
    pub slides: Vec<Chart>,
    /// The chart that shows every run.
    pub runs_chart: Option<Chart>,
    pub sections: Vec<Section>,
}

impl View {
    pub fn charts(&self) -> impl Iterator<Item = &Chart> {
        let in_sections = self.sections.iter().flat_map(|section| &section.charts);
        self.lead_charts.iter().chain(&self.runs_chart).chain(&self.slides).chain(in_sections)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SummaryLayout {
    /// Each row is a config's name, its runs, and figures with verdicts.
    Cards,
    /// Each row is a config's name, its model, its runs, and figures.
    Table,
}

/// Paragraphs in the order of reading. When they do not all fit, the lower `priority` stays.
pub struct Finding {
    pub priority: u8,
    pub text: String,
}

pub struct Section {
    /// One word: its anchor in the page, and its name in the page's menu.
    pub id: &'static str,
    pub title: &'static str,
    pub intro: String,
    pub charts: Vec<Chart>,
    pub tables: Vec<Table>,
}

impl Section {
    /// Tables without rows are left out.
    pub fn new(
        id: &'static str,
        title: &'static str,
        intro: impl Into<String>,
        mut tables: Vec<Table>,
    ) -> Self {
        tables.retain(|table| !table.rows.is_empty());
        Self { id, title, intro: intro.into(), charts: Vec::new(), tables }
    }
}

/// The way from a figure to the runs behind it.
pub struct RunPages {
    /// By the run's place among the runs. A large batch has pages for only some runs.
    pub pages: BTreeMap<usize, RunPage>,
    /// For every run, its folder under `runs/` if that is safe to link to.
    pub folders: Vec<Option<String>>,
    /// The bytes of text that a page may embed.
    pub allowance: usize,
}

pub struct RunPage {
    /// Its place among the runs.
    pub run: usize,
    /// Its config's place in the report.
    pub config: usize,
    pub name: String,
    pub about: String,
    pub figures: Vec<(&'static str, Cell)>,
    pub timeline: Option<Chart>,
    pub tables: Vec<Table>,
    pub conversation: Vec<Message>,
    pub evidence: Evidence,
}

pub struct Message {
    pub from_agent: bool,
    pub heading: String,
    pub text: String,
    pub note: String,
}
