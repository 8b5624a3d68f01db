//! Each condition beside its twin, which has no hints or has another pack.

use std::cmp::Ordering;

use super::conditions::{self, GRADES};
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::Section;
use crate::view::table::{Cell, Link, Table};
use crate::view::{comparisons, figures};

pub const TRIGGERED: &str = "A “triggered” condition adds a hint after each prompt: a sentence that suggests a way of \
                             working and names no skill.";

/// A condition, and the twin that it is compared with.
pub type Pair<'a> = (&'a ConfigFigures, &'a ConfigFigures);

pub fn hint_pairs(analysis: &Analysis) -> Vec<Pair<'_>> {
    analysis.pairs().filter(|pair| differ_by_a_hint(analysis, *pair)).collect()
}

pub fn pack_pairs(analysis: &Analysis) -> Vec<Pair<'_>> {
    analysis.pairs().filter(|pair| !differ_by_a_hint(analysis, *pair)).collect()
}

pub fn differ_by_a_hint(analysis: &Analysis, (ours, twin): Pair<'_>) -> bool {
    let is_hinted = |id: &String| Some(analysis.data.selection()?.conditions.get(id)?.triggered);
    is_hinted(&ours.id) != is_hinted(&twin.id)
}

pub fn section(analysis: &Analysis) -> Section {
    let pairs = hint_pairs(analysis);
    let mut tables = vec![side_by_side(analysis), effect(analysis, pairs.clone(), "without hints")];
    if !pairs.is_empty() {
        tables.push(comparisons::two_claims(analysis));
    }
    Section::new("hints", "The hint's effect", TRIGGERED, tables)
}

pub fn of_packs(analysis: &Analysis) -> Section {
    let intro = "Conditions that differ only by their pack are compared with the first of them.";
    let table = effect(analysis, pack_pairs(analysis), "with the first pack");
    Section::new("packs", "The pack's effect", intro, vec![table])
}

fn side_by_side(analysis: &Analysis) -> Table {
    let rows = hint_pairs(analysis).into_iter().flat_map(|(hinted, plain)| {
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

fn effect(analysis: &Analysis, pairs: Vec<Pair<'_>>, twin: &str) -> Table {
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
        "Against the same condition {twin}, on the tasks that both have. {}",
        comparisons::about_intervals(analysis)
    );
    Table::new("Paired by task", columns).note(&note).rows(pairs.into_iter().map(row))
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
