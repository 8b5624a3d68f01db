//! The parts of a report, as renderers get them.

use super::chart::Chart;
use super::table::{Cell, Table};

pub struct View {
    pub suite: String,
    /// The rehearsal notice, when it applies.
    pub notice: Option<&'static str>,
    /// Which config to choose, and why. `None` where nothing is compared.
    pub choice: Option<String>,
    /// What must be read with the choice: what broke, what was passed over, and what an earlier release said.
    pub alerts: Vec<String>,
    /// What to do next, unless the choice says it.
    pub advice: Option<NextStep>,
    /// What the words of the answer mean.
    pub terms: Vec<String>,
    /// What was asked of the agent, and how its work was scored.
    pub tasks: Option<String>,
    /// Each config's verdicts in a sentence or two. They are the answer where there is no choice.
    pub headline: Vec<String>,
    /// The verdicts that hold only on the batch's own tasks. They are among the details too.
    pub narrower: Vec<String>,
    /// What was observed, the rule, and why a config was stopped.
    pub details: Vec<String>,
    /// What the answer rests on: runs, tasks and models.
    pub scope: String,
    pub findings: Vec<Finding>,
    /// A row for each config.
    pub summary: Table,
    /// One for each row of `summary`, if that is a config's name, its runs, and figures with verdicts.
    pub cards: Vec<Card>,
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
    pub sections: Vec<Section>,
}

impl View {
    pub fn heading(&self) -> String {
        self.choice.clone().unwrap_or_else(|| self.headline.join(" "))
    }

    pub fn charts(&self) -> impl Iterator<Item = &Chart> {
        let in_sections = self.sections.iter().flat_map(|section| &section.charts);
        self.lead_charts.iter().chain(&self.slides).chain(in_sections)
    }

    /// The details that the top of the page does not give.
    pub fn further_details(&self) -> Vec<&str> {
        let is_given = |detail: &String| self.terms.contains(detail) || self.narrower.contains(detail);
        self.details.iter().filter(|detail| !is_given(detail)).map(String::as_str).collect()
    }
}

pub struct NextStep {
    pub text: String,
    pub command: Option<NextCommand>,
}

impl NextStep {
    /// For where the command follows.
    pub fn text_and_intro(&self) -> String {
        match &self.command {
            Some(command) => format!("{} {}", self.text, command.intro),
            None => self.text.clone(),
        }
    }
}

pub struct NextCommand {
    /// The words that lead up to it.
    pub intro: &'static str,
    /// For the terminal, with the folders as they were given.
    pub exact: String,
    /// For files, which may be published and so hold no path of this machine.
    pub shareable: String,
}

pub struct Card {
    pub marker: usize,
    /// What the config is: its packs, its steps and its model.
    pub about: String,
    pub answer: Cell,
}

/// Paragraphs in the order of reading. When they do not all fit, the lower `priority` stays.
pub struct Finding {
    pub priority: u8,
    pub text: String,
}

pub struct Section {
    /// The section's anchor in the page.
    pub id: &'static str,
    /// The section's name in the page's menu, if it is one of the few that lie open.
    pub menu: Option<&'static str>,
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
        Self { id, menu: None, title, intro: intro.into(), charts: Vec::new(), tables }
    }

    pub fn leading(self, menu: &'static str) -> Self {
        Self { menu: Some(menu), ..self }
    }
}
