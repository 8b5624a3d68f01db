//! Each condition with hints beside its twin without them.

use std::cmp::Ordering;

use super::conditions::{self, GRADES};
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::Section;
use crate::view::table::{Cell, Link, Table};
use crate::view::{comparisons, figures};

pub fn section(analysis: &Analysis) -> Section {
    let intro = "A hint is a sentence after the prompt that suggests a way of working and names no skill.";
    Section::new(
        "hints",
        "The hint's effect",
        intro,
        vec![side_by_side(analysis), effect(analysis), comparisons::two_claims(analysis)],
    )
}

fn side_by_side(analysis: &Analysis) -> Table {
    let rows = analysis.pairs().flat_map(|(hinted, plain)| {
        [("baseline", plain), ("triggered", hinted)].map(|(variant, config)| {
            let variant = Cell::new(variant).link(Link::Config(config.place));
            let means = GRADES.map(|metric| figures::mean_cell(config, metric));
            [Cell::new(format::name(&plain.id)), variant, conditions::runs(config)]
                .into_iter()
                .chain(means)
                .collect()
        })
    });
    let columns = ["Condition", "Variant", "Runs"].into_iter().chain(GRADES.map(Metric::label));
    Table::new("Baseline vs triggered", columns).rows(rows)
}

fn effect(analysis: &Analysis) -> Table {
    let compared = analysis.metrics().compared;
    let row = |(hinted, plain): (&ConfigFigures, &ConfigFigures)| {
        let changes = compared.iter().map(|&metric| match hinted.comparison(metric) {
            Some(comparison) => comparisons::conclusion_cell(metric, &comparison.these_tasks),
            None => Cell::known(None),
        });
        let tasks = Cell::new(tasks_up_same_down(hinted, plain, analysis).map(|n| n.to_string()).join(" / "));
        [Cell::config(hinted.place, &hinted.id)].into_iter().chain(changes).chain([tasks]).collect()
    };
    let label = |metric: &Metric| if *metric == Metric::F1 { "F1, in points" } else { metric.label() };
    let columns =
        ["Condition"].into_iter().chain(compared.iter().map(label)).chain(["Tasks up / same / down"]);
    let note = format!(
        "Against the same condition without hints, on the tasks that both have. {}",
        comparisons::about_intervals(analysis)
    );
    Table::new("Paired by task", columns).note(&note).rows(analysis.pairs().map(row))
}

fn tasks_up_same_down(hinted: &ConfigFigures, plain: &ConfigFigures, analysis: &Analysis) -> [usize; 3] {
    // Means of the same grades in another order can differ in their last bit.
    let f1 = |config: &ConfigFigures, task| {
        Some((config.sample(Metric::F1).on_task(task)?.1 * 1e9).round() as i64)
    };
    let tasks = analysis.data.scored_tasks();
    let changes: Vec<_> =
        tasks.into_iter().filter_map(|task| Some(f1(hinted, task)?.cmp(&f1(plain, task)?))).collect();
    [Ordering::Greater, Ordering::Equal, Ordering::Less]
        .map(|way| changes.iter().filter(|found| **found == way).count())
}
