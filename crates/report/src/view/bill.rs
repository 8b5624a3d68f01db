//! The words of the itemised bill, and the bill of one run or one inspection.

use flow_bench_base::text::count;
use flow_bench_protocol::stored::bill::{Item, ItemKind};
use flow_bench_protocol::stored::stages::Stages;

use super::table::{Cell, Table};
use crate::format;

pub const HOW: &str =
    "Each piece of context pays for its first sending, and for every later request that carries it.";
pub const ESTIMATE: &str = "The total and the generated output are the provider's own counts. An amount with ≈ is an \
                            estimate: what a prompt gained since the last request is split among its new pieces by \
                            their size.";

pub fn label(kind: ItemKind, name: &str) -> String {
    let name = format::name(name);
    match kind {
        ItemKind::Cli => "The CLI's prompt and tools".into(),
        ItemKind::SkillList => "The list of skills".into(),
        ItemKind::Instructions => "Instruction files".into(),
        ItemKind::Hook => "Hook text".into(),
        ItemKind::Skill => format!("Skill: {name}"),
        ItemKind::Prompt => "Typed prompts".into(),
        ItemKind::Tool => format!("Tool results: {name}"),
        ItemKind::Output => format!("Model output, {name}"),
        ItemKind::Subagent => format!("Subagents' start, in {name}"),
        ItemKind::Compaction => "Compaction".into(),
        ItemKind::Side => "The CLI's side calls".into(),
        ItemKind::Unattributed if name == "earlier history" => {
            "Earlier history, with the CLI's prompt".into()
        }
        ItemKind::Unattributed => "Unattributed".into(),
    }
}

pub fn amount(usd: f64, is_estimated: bool) -> String {
    let amount = format::dollars(usd);
    if is_estimated && usd > 0.0 && amount.starts_with('$') { format!("≈{amount}") } else { amount }
}

pub fn share(usd: f64, total: f64) -> Cell {
    Cell::known((total > 0.0).then(|| format::percent(usd / total))).bar(Some(usd), total)
}

pub fn table(stages: &Stages, never_loaded: &[String]) -> Table {
    let total = stages.total.usd.map(|usd| usd.dollars());
    let row = |item: &Item| {
        let mut name = label(item.kind, &item.name);
        if item.kind == ItemKind::Skill && item.times == Some(0) {
            name += " (used without a load)";
        } else if let Some(times) = item.times {
            name += &format!(
                " ({})",
                count(times as usize, if item.kind == ItemKind::Skill { "load" } else { "start" })
            );
        }
        vec![
            Cell::new(name),
            Cell::known(item.usd.map(|usd| amount(usd.dollars(), item.estimated))),
            item.usd
                .map_or(Cell::known(None::<String>), |usd| share(usd.dollars(), total.unwrap_or_default())),
            Cell::known(item.reread_usd.map(|usd| amount(usd.dollars(), item.estimated))),
            if item.tokens > 0 { Cell::new(format::whole(item.tokens as f64)) } else { Cell::default() },
        ]
    };
    let mut table = Table::new("The bill", ["Item", "Cost", "Share", "Of that, rereading", "Size in tokens"])
        .note(HOW)
        .note(ESTIMATE)
        .rows(stages.items.iter().map(row));
    if !never_loaded.is_empty() {
        let names: Vec<_> = never_loaded.iter().map(|name| format::name(name)).collect();
        table = table.note(&format!("Skills that never loaded: {}.", format::list(&names, 100)));
    }
    table
}
