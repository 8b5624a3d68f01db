//! What lies behind the cost: the cache, the kinds of token, the models and each pack's standing overhead.

use flow_bench_protocol::stored::usage::{Tokens, Usd};
use flow_bench_verdict::stats::{Paired, Sample};

use super::delivery::mean_of;
use super::stages;
use crate::analysis::metric::{Metric, sample_of};
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::figures;
use crate::view::page::Section;
use crate::view::table::{Cell, Table};

pub fn section(analysis: &Analysis) -> Section {
    let intro = format!(
        "Costs are metered requests at the list prices of {}, which need not be what a subscription bills.",
        format::name(&analysis.data.batch.lock.prices.dated),
    );
    let tables = vec![cache(analysis), token_kinds(analysis), overhead(analysis), models(analysis)];
    Section::new("costs", "The cache, the kinds of token and the models", intro, tables)
}

fn cache(analysis: &Analysis) -> Table {
    let columns = ["Config", "As billed", "From a cold cache", "By the CLI's own count", "Cache collapses"];
    let note = "A run may find its first prompt cached by another run; the cold figure takes that luck out. In a \
                collapse a request had to cache its conversation again, and that cost is in the figures.";
    figures::per_config(analysis, Table::new("Mean cost and the cache", columns).note(note), |config| {
        let runs = analysis.data.scored_runs_of(&config.id);
        let by_cli = mean_of(analysis, config, |record| record.stages.cli_usd.map(Usd::dollars));
        let collapses: Vec<_> = runs.iter().flat_map(|run| &run.record.stages.cache_collapses).collect();
        let extra: Option<Usd> = collapses.iter().map(|collapse| collapse.extra_usd).sum();
        let collapses = match (collapses.len(), extra) {
            (0, _) => Cell::muted("none"),
            (n, Some(usd)) => Cell::new(format!("{n}, costing {} in all", format::dollars(usd.dollars()))),
            (n, None) => Cell::new(format!("{n}, of unknown cost")),
        };
        let [billed, cold] = [Metric::Usd, Metric::UsdCold].map(|metric| figures::mean_cell(config, metric));
        vec![billed, cold, Cell::known(by_cli.map(format::dollars)), collapses]
    })
}

fn token_kinds(analysis: &Analysis) -> Table {
    let kinds: [fn(Tokens) -> u64; 4] = [|t| t.input, |t| t.cache_write, |t| t.cache_read, |t| t.output];
    let columns = ["Config", "Uncached input", "Cache writes", "Cache reads", "Output"];
    figures::per_config(analysis, Table::new("Mean tokens by kind", columns), |config| {
        let mean =
            |kind: fn(Tokens) -> u64| mean_of(analysis, config, |r| Some(kind(r.stages.total.tokens) as f64));
        kinds.map(|kind| stages::amount(config, Metric::Tokens, mean(kind))).into()
    })
}

fn overhead(analysis: &Analysis) -> Table {
    let first_prompts = |config: &ConfigFigures| -> Sample {
        let runs = analysis.data.scored_runs_of(&config.id);
        sample_of(&runs, |record| record.stages.first_prompt_tokens.map(|tokens| tokens as f64))
    };
    let baseline = analysis.baseline().map(|baseline| (&baseline.id, first_prompts(baseline)));
    let table = Table::new(
        "What a config adds to every request",
        ["Config", "First prompt", "Over the baseline"],
    )
    .note(
        "In tokens: skill listings, hook text and the first step's own text. Later requests carry them too.",
    );
    figures::per_config(analysis, table, |config| {
        let ours = first_prompts(config);
        let added = match &baseline {
            Some((id, _)) if **id == config.id => Cell::muted("baseline"),
            Some((_, theirs)) => {
                Cell::known(Paired::of(&ours, theirs).map(|p| format::signed(p.difference())))
            }
            None => Cell::muted("no baseline"),
        };
        vec![Cell::known(ours.mean().map(format::whole)), added]
    })
}

fn models(analysis: &Analysis) -> Table {
    let rows = analysis.configs.iter().enumerate().flat_map(|(place, config)| {
        config.stages.models.iter().map(move |(model, part)| {
            vec![
                Cell::config(place, &config.id),
                Cell::new(model),
                Cell::new(format!("{} of {}", part.runs, config.counts.scored())),
                stages::amount(config, Metric::Usd, part.mean.usd),
                stages::amount(config, Metric::Tokens, Some(part.mean.tokens)),
            ]
        })
    });
    Table::new("Mean cost by model", ["Config", "Model", "Runs", "Cost", "Tokens"]).rows(rows)
}
