//! What each config's money paid for.

use flow_bench_base::text::count;
use flow_bench_protocol::stored::bill::ItemKind;

use super::progress;
use crate::analysis::bill::MeanItem;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::bill::{ESTIMATE, HOW, amount, label, share};
use crate::view::chart::{Bar, BarSegment, Chart, Fill, Hue, Plot, Symbol};
use crate::view::page::Section;
use crate::view::table::{Cell, Link, Table};
use crate::view::{comparisons, figures};

/// Kinds as the chart shows them: a name, a mark for where the name does not fit, and a colour.
const GROUPS: [(&str, &str, Hue, &[ItemKind]); 10] = [
    ("CLI prompt", "C", Hue::Neutral, &[ItemKind::Cli]),
    ("instruction files", "I", Hue::Numbered(7), &[ItemKind::Instructions]),
    ("list of skills", "L", Hue::Numbered(6), &[ItemKind::SkillList]),
    ("hook text", "H", Hue::Numbered(4), &[ItemKind::Hook]),
    ("skills", "S", Hue::Numbered(3), &[ItemKind::Skill]),
    ("subagents' start", "A", Hue::Numbered(5), &[ItemKind::Subagent]),
    ("typed prompts", "P", Hue::Numbered(2), &[ItemKind::Prompt]),
    ("tool results", "T", Hue::Numbered(1), &[ItemKind::Tool]),
    ("model output", "M", Hue::Numbered(0), &[ItemKind::Output]),
    ("other", "O", Hue::Leftover, &[ItemKind::Compaction, ItemKind::Side, ItemKind::Unattributed]),
];

pub fn section(analysis: &Analysis) -> Section {
    let configs = billed(analysis);
    let intro = format!("{HOW} So a late stage is not charged here for rereading what came before it.");
    let section = Section::new(
        "bill",
        "What the money paid for",
        intro,
        vec![skills(&configs), never_loaded(&configs)],
    );
    Section { charts: Vec::from_iter(chart(analysis, &configs)), ..section }.leading("Bill")
}

pub fn items(analysis: &Analysis) -> Section {
    let intro = format!("Means per run{}. {ESTIMATE}", comparisons::on_common_tasks(analysis));
    Section::new(
        "items",
        "Every item of the bill",
        intro,
        billed(analysis).into_iter().map(of_config).collect(),
    )
}

fn billed(analysis: &Analysis) -> Vec<&ConfigFigures> {
    analysis.comparable().iter().filter(|config| config.bill.runs > 0).collect()
}

/// Empty when every run is.
fn how_many_are_itemised(config: &ConfigFigures) -> Option<String> {
    (config.bill.runs < config.runs()).then(|| format!("{} of {} itemised", config.bill.runs, config.runs()))
}

fn total(config: &ConfigFigures) -> String {
    figures::write_bounded(Metric::Usd, config.bill.total(), config.counts.lower_bound > 0)
}

fn of_config(config: &ConfigFigures) -> Table {
    let row = |item: &MeanItem| {
        vec![
            Cell::new(label(item.kind, &item.name)),
            Cell::new(amount(item.usd, item.estimated)),
            share(item.usd, config.bill.total()),
            Cell::new(amount(item.reread_usd, item.estimated)),
            Cell::new(format::whole(item.tokens)),
        ]
    };
    Table::new(&figures::titled(config), ["Item", "Cost", "Share", "Of that, rereading", "Size in tokens"])
        .note(&how_many_are_itemised(config).unwrap_or_default())
        .rows(config.bill.items.iter().map(row))
        .total([vec![Cell::new("Total"), Cell::new(total(config))], vec![Cell::default(); 3]].concat())
}

fn skills(configs: &[&ConfigFigures]) -> Table {
    let mut rows = Vec::new();
    for config in configs {
        for item in config.bill.items.iter().filter(|item| item.kind == ItemKind::Skill) {
            let loads = item.times.filter(|&loads| loads > 0.0);
            let stage = config.progress.stages.iter().find(|gain| gain.stage == item.name);
            let cost = Cell::new(amount(item.usd, item.estimated));
            rows.push(vec![
                Cell::new(format::name(&item.name)).detail(format!("in {}", format::name(&config.id))),
                cost.detail(format!("{} of the bill", share(item.usd, config.bill.total()).text)),
                stage.map_or(Cell::muted("no graded stage"), |gain| progress::cost_cell(config, gain)),
                stage.map_or(Cell::muted("unknown"), progress::gain_cell),
                Cell::new(format!("{} of {}", item.runs, config.bill.runs)).link(Link::Config(config.place)),
                loads.map_or(Cell::muted("none"), |loads| Cell::new(format::number(loads))),
                Cell::new(format::whole(item.tokens)),
            ]);
        }
    }
    let columns = ["Skill", "Its text", "Its stage", "Points gained", "Runs that used it", "Loads", "Tokens"];
    Table::new("What each skill cost and gained", columns)
        .note(
            "The figures are means per run. A skill's text is its body, its other files and what its scripts printed, \
             whether a load or a hook brought them. Its stage is all the work done while it was in force, so the two \
             costs overlap.",
        )
        .note(ESTIMATE)
        .rows(rows)
}

fn never_loaded(configs: &[&ConfigFigures]) -> Table {
    let row = |config: &&ConfigFigures| {
        let names: Vec<_> = config.bill.never_loaded.iter().map(|name| format::name(name)).collect();
        // Each line is short enough for a cell.
        let lines = names.chunks(8).map(|names| names.join(", "));
        vec![
            Cell::config(config.place, &config.id),
            lines.fold(Cell::new(count(names.len(), "skill")), Cell::detail),
            Cell::new(amount(config.bill.of_kinds(&[ItemKind::SkillList]), true)),
        ]
    };
    let with_some = configs.iter().filter(|config| !config.bill.never_loaded.is_empty());
    Table::new("Skills that never loaded", ["Config", "Never loaded", "The whole list of skills, per run"])
        .rows(with_some.map(row))
}

fn chart(analysis: &Analysis, configs: &[&ConfigFigures]) -> Option<Chart> {
    let longest =
        configs.iter().map(|config| config.bill.total()).reduce(f64::max).filter(|&usd| usd > 0.0)?;
    let fill = |mark: &str, hue: Hue| Fill { hue, mark: mark.into() };
    let bar = |config: &&ConfigFigures| {
        let mut segments = Vec::new();
        let mut start = 0.0;
        for (label, mark, hue, kinds) in GROUPS {
            let usd = config.bill.of_kinds(kinds);
            if usd > 0.0 {
                let length = usd / longest;
                let value = format::dollars(usd);
                segments.push(BarSegment {
                    start,
                    length,
                    fill: fill(mark, hue),
                    label: label.into(),
                    value,
                    link: None,
                });
                start += length;
            }
        }
        let notes: Vec<_> = [figures::runs_in_brief(&config.counts)]
            .into_iter()
            .chain(how_many_are_itemised(config))
            .collect();
        Bar { label: format::name(&config.id), total: total(config), note: notes.join("; "), segments }
    };
    let in_use = GROUPS
        .into_iter()
        .filter(|(.., kinds)| configs.iter().any(|config| config.bill.of_kinds(kinds) > 0.0));
    Some(Chart {
        name: "cost-by-item".into(),
        title: "The bill".into(),
        subtitle: format!("Mean per run{}; the split is an estimate", comparisons::on_common_tasks(analysis)),
        description: "Each config's cost by what it paid for. The tables of items have each part.".into(),
        legend: in_use.map(|(label, mark, hue, _)| (Symbol::Fill(fill(mark, hue)), label.into())).collect(),
        plot: Plot::Bars(configs.iter().map(bar).collect()),
    })
}
