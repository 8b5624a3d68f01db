//! What `inspect` found, for the terminal and as a page.

use std::cmp::Reverse;

use askama::Template;
use flow_bench_base::text::count;
use flow_bench_protocol::REHEARSAL_NOTICE;
use flow_bench_protocol::stored::inspection::{By, Finding, Part, bare_model};
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::usage::Usd;

use crate::format::{self, one_line};
use crate::render::html::Stylesheet;
use crate::render::terminal::{table_above_its_note, unmetered_stage_table, wrap};
use crate::view::bill;
use crate::view::table::{Cell, Table};

/// Of each table in the terminal, but for days.
const MOST_ROWS: usize = 12;
const CLIS_PROMPT: &str = "A transcript does not show the CLI's own prompt, so that item is whatever a first request had beyond it.";
const PACK: &str =
    "In a command, PACK is a pack's folder or URL. Run it in your repo; it asks before it spends.";

pub struct Inspected<'a> {
    /// What was read.
    pub sources: String,
    pub findings: &'a [Finding],
    pub stages: &'a Stages,
    pub split: Option<(By, &'a [Part])>,
    pub never_loaded: &'a [String],
    pub is_lower_bound: bool,
}

/// It names no session, project or file, and has nothing that anybody typed but the names of commands.
#[derive(Template)]
#[template(path = "inspected.html")]
struct Page<'a> {
    logs: &'a Inspected<'a>,
    notice: Option<&'static str>,
    tables: Vec<Table>,
    stylesheet: Stylesheet,
}

impl Inspected<'_> {
    pub fn text(&self) -> String {
        let mut blocks = Vec::from_iter(self.stages.rehearsal.then(|| REHEARSAL_NOTICE.to_owned()));
        blocks.push(wrap(&self.heading(), ""));
        if let Some((by, parts)) = self.split {
            let most = if by == By::Day { usize::MAX } else { 4 * MOST_ROWS };
            let table = self.split_table(by, parts, |_, name| name.into());
            blocks.push(table_above_its_note(&shortened(table, most)));
            blocks.extend(
                self.bound().map(|bound| wrap(&format!("{bound} Without --by, the notes say why."), "")),
            );
            return blocks.join("\n\n");
        }
        blocks.extend((1..).zip(self.findings).map(|(number, finding)| describe(number, finding)));
        blocks.extend(self.about_commands().map(|note| wrap(note, "")));
        let stages = Stages { rehearsal: false, ..dearest_stages(self.stages) };
        blocks.push(unmetered_stage_table(&stages, self.is_lower_bound).trim_end().into());
        if !self.stages.items.is_empty() {
            blocks.push(table_above_its_note(&shortened(self.bill(), MOST_ROWS)));
        }
        blocks.join("\n\n")
    }

    pub fn page(&self) -> std::io::Result<String> {
        let split = self.split.map(|(by, parts)| {
            self.split_table(by, parts, |number, name| match by {
                By::Session | By::Project => format!("{by:?} {number}"),
                By::Model => bare_model(name).into(),
                By::Day => name.into(),
            })
        });
        let tables = split.into_iter().chain([self.stage_costs(), self.bill()]).collect();
        let notice = self.stages.rehearsal.then_some(REHEARSAL_NOTICE);
        Page { logs: self, notice, tables, stylesheet: Stylesheet }
            .render()
            .map_err(askama::Error::into_io_error)
    }

    fn heading(&self) -> String {
        let at_least = if self.is_lower_bound { "at least " } else { "" };
        match self.stages.total.usd {
            Some(usd) => format!("{} cost {at_least}{usd}.", self.sources),
            None => format!("{}, of unknown cost.", self.sources),
        }
    }

    fn bound(&self) -> Option<&'static str> {
        self.is_lower_bound.then_some("The logs leave out some usage, so the costs are lower bounds.")
    }

    fn about_commands(&self) -> Option<&'static str> {
        self.findings
            .iter()
            .any(|finding| finding.command.is_some_and(|it| it.contains("PACK")))
            .then_some(PACK)
    }

    fn bill(&self) -> Table {
        bill::table(self.stages, self.never_loaded).note(CLIS_PROMPT)
    }

    fn cost(&self, usd: Option<Usd>) -> [Cell; 2] {
        let total = self.stages.total.usd.unwrap_or_default().dollars();
        let share = usd.map_or(Cell::default(), |usd| bill::share(usd.dollars(), total));
        [Cell::known(usd.map(|usd| usd.to_string())), share]
    }

    fn stage_costs(&self) -> Table {
        let mut stages = Vec::from_iter(&self.stages.stages);
        stages.sort_by_key(|stage| Reverse(stage.usage.usd));
        Table::new("By stage", ["Stage", "Cost", "Share", "Requests"]).rows(stages.into_iter().map(|stage| {
            let [cost, share] = self.cost(stage.usage.usd);
            vec![
                Cell::new(&stage.name),
                cost,
                share,
                Cell::new(format::whole(stage.activity.requests.into())),
            ]
        }))
    }

    fn split_table(&self, by: By, parts: &[Part], name: impl Fn(usize, &str) -> String) -> Table {
        let heading = format!("{by:?}");
        let columns = [&heading, "Cost", "Share", "Lost caches", "Requests", "Largest prompt"];
        let row = |(number, part): (usize, &Part)| {
            let [cost, share] = self.cost(part.usd);
            let lost = Cell::known(part.usd.map(|_| part.lost_cache_usd.to_string()));
            let [requests, largest] = [part.requests, part.largest_prompt]
                .map(|n| Cell::known((part.requests > 0).then(|| format::whole(n as f64))));
            vec![Cell::new(name(number, &part.name)), cost, share, lost, requests, largest]
        };
        Table::new(&format!("By {}", heading.to_lowercase()), columns).rows((1..).zip(parts).map(row))
    }
}

fn describe(number: usize, finding: &Finding) -> String {
    let mut lines = vec![wrap(&one_line(&finding.title), &format!("{number}. "))];
    lines.push(wrap(&one_line(&finding.evidence), "   "));
    lines.extend(finding.sessions.iter().map(|id| format!("     {}", format::name(id))));
    lines.push(wrap(&finding.action, "   "));
    lines.extend(finding.command.map(|command| format!("     {command}")));
    lines.join("\n")
}

fn shortened(mut table: Table, most: usize) -> Table {
    let others = table.rows.len().saturating_sub(most);
    table.rows.truncate(most);
    if others == 0 {
        table
    } else {
        table.note(&format!("--json has {} more.", count(others, "cheaper row")))
    }
}

/// Where there are too many, the cheaper ones become one row.
fn dearest_stages(all: &Stages) -> Stages {
    let mut kept = all.clone();
    if kept.stages.len() > MOST_ROWS {
        kept.stages.sort_by_key(|stage| Reverse(stage.usage.usd));
        let others = kept.stages.split_off(MOST_ROWS - 1);
        let mut rest = others[0].clone();
        rest.name = count(others.len(), "other");
        rest.usage = others.iter().map(|stage| stage.usage).sum();
        rest.usage.usd = others.iter().filter_map(|stage| stage.usage.usd).reduce(|sum, usd| sum + usd);
        rest.activity.requests = others.iter().fold(0, |sum, it| sum.saturating_add(it.activity.requests));
        kept.stages.push(rest);
    }
    kept
}
