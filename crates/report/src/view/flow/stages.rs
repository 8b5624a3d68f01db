//! Cost, tokens and time by stage and by phase.

use std::collections::BTreeSet;

use flow_bench_base::text::count;

use crate::analysis::metric::Metric;
use crate::analysis::stages::{MeanUsage, Phase, SubagentGroup};
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::figures;
use crate::view::page::Section;
use crate::view::table::{Cell, Link, Table};

/// A batch of many tasks has a description for nearly every subagent.
const MOST_SUBAGENTS: usize = 12;

pub const ABOUT_START_UP: &str = "Start-up is the first sending of the CLI's own prompt and tools. Every config pays it, \
                                  whichever stage comes first.";

pub fn by_stage(analysis: &Analysis) -> Section {
    let all_stages = || analysis.configs.iter().flat_map(|config| config.stages.rows());
    let largest = MeanUsage::METRICS
        .map(|metric| all_stages().filter_map(|(_, _, part)| part.mean.get(metric)).fold(0.0, f64::max));
    let configs = analysis.configs.iter().enumerate().filter(|(_, config)| config.counts.scored() > 0);
    let tables = configs.map(|(place, config)| stage_table(analysis, place, config, largest)).collect();
    let intro = "Means per run. A run that skipped a stage counts as zero in it, so the stages sum to the total. \
                 A late stage also pays to read again what earlier stages wrote; the bill charges that to its source.";
    let has_start_up =
        analysis.configs.iter().any(|config| config.stages.phases.contains_key(&Phase::StartUp));
    let intro = if has_start_up { format!("{intro} {ABOUT_START_UP}") } else { intro.into() };
    Section::new("stages", "Cost, tokens and time by stage", intro, tables)
}

fn stage_table(analysis: &Analysis, place: usize, config: &ConfigFigures, largest: [f64; 3]) -> Table {
    let batch = &analysis.data.batch;
    let entered =
        |runs: usize| Cell::new(format!("{runs} of {}", config.counts.scored())).link(Link::Config(place));
    let stages = config.stages.rows().map(|(name, phase, part)| {
        let amounts = MeanUsage::METRICS.into_iter().zip(largest).map(|(metric, largest)| {
            let value = part.mean.get(metric);
            amount(config, metric, value).bar(value, largest)
        });
        [Cell { link: typical_calls(analysis, config, name), ..Cell::new(name) }]
            .into_iter()
            .chain(amounts)
            .chain([Cell::muted(phase.label(batch)), entered(part.runs)])
            .collect()
    });
    let absent = config.stages.absent.iter().map(|name| {
        let phase = Cell::muted(Phase::of(name, batch).label(batch));
        [vec![Cell::new(name)], vec![Cell::muted("absent"); 3], vec![phase, entered(0)]].concat()
    });
    let totals = MeanUsage::METRICS.map(|metric| figures::mean_cell(config, metric));
    let total = [Cell::new("Total")]
        .into_iter()
        .chain(totals)
        .chain([Cell::default(), entered(config.counts.scored())]);
    let table = Table::new(&figures::titled(config), ["Stage", "Cost", "Tokens", "Time", "Phase", "Runs"])
        .rows(stages.chain(absent))
        .total(total.collect());
    if config.stages.absent.is_empty() {
        table
    } else {
        table.note("An absent step is optional and not in this release of the pack. It did not run.")
    }
}

pub fn subagents(analysis: &Analysis) -> Section {
    let with_some = analysis.configs.iter().filter(|config| !config.stages.subagents.is_empty());
    let intro = "Means per run, the dearest first. A subagent's cost is part of its stage's. Each run's page lists \
                 all of its own.";
    Section::new("subagents", "Subagents", intro, with_some.map(subagent_table).collect())
}

fn subagent_table(config: &ConfigFigures) -> Table {
    let groups = &config.stages.subagents;
    let (listed, others) = groups.split_at(groups.len().min(MOST_SUBAGENTS));
    let row = |group: &SubagentGroup| {
        vec![
            described(&group.description),
            amount(config, Metric::Usd, group.part.mean.usd),
            Cell::new(format::name(&group.model)),
            Cell::new(format::name(&group.stage)),
            Cell::new(format!("{} of {}", group.part.runs, config.counts.scored())),
        ]
    };
    let mut rows: Vec<Vec<Cell>> = listed.iter().map(row).collect();
    if !others.is_empty() {
        let usd = others.iter().map(|group| group.part.mean.usd).sum();
        let cells = vec![Cell::muted(count(others.len(), "other")), amount(config, Metric::Usd, usd)];
        rows.push([cells, vec![Cell::default(); 3]].concat());
    }
    Table::new(&figures::titled(config), ["Subagent", "Cost", "Model", "Stage", "Runs"]).rows(rows)
}

/// A subagent that a CLI starts by itself has no description.
pub fn described(description: &str) -> Cell {
    if description.is_empty() { Cell::muted("no description") } else { Cell::new(format::name(description)) }
}

pub fn by_phase(analysis: &Analysis) -> Section {
    let batch = &analysis.data.batch;
    let phases: BTreeSet<_> =
        analysis.configs.iter().flat_map(|config| config.stages.phases.keys()).collect();
    let table = |metric: Metric| {
        let columns = ["Config"].into_iter().chain(phases.iter().map(|phase| phase.label(batch)));
        let table = Table::new(&format!("{} by phase", metric.label()), columns.chain(["Total"]));
        figures::per_config(analysis, table, |config| {
            let is_absent = |phase| config.stages.absent.iter().any(|name| Phase::of(name, batch) == phase);
            let cells = phases.iter().map(|&&phase| match config.stages.phases.get(&phase) {
                Some(part) => amount(config, metric, part.mean.get(metric)),
                None => Cell::muted(if is_absent(phase) { "absent" } else { "not run" }),
            });
            cells.chain([figures::mean_cell(config, metric)]).collect()
        })
    };
    let intro = "Phases group each pack's stages so that packs can be compared. “No skill” is the stage direct: \
                 work of any kind before a skill loaded. “Unmapped” is any stage that the suite puts in no phase.";
    Section::new("phases", "Cost, tokens and time by phase", intro, MeanUsage::METRICS.map(table).into())
}

/// The stage's calls in the run where it cost the median.
pub fn typical_calls(analysis: &Analysis, config: &ConfigFigures, name: &str) -> Option<Link> {
    let median = analysis.configs[config.place].stages.median_runs.get(name)?;
    Some(Link::Stage { run: median.run, stage: median.stage })
}

pub fn amount(config: &ConfigFigures, metric: Metric, value: Option<f64>) -> Cell {
    Cell::known(value.map(|value| figures::write_bounded(metric, value, config.counts.lower_bound > 0)))
}
