//! What `trim` dropped, and what it found of each part.

use flow_bench_base::text::count;

use crate::analysis::Analysis;
use crate::analysis::trim::{Part, Trial, Trim};
use crate::format;
use crate::view::page::Section;
use crate::view::table::{Cell, Table, Tone};

const MOST_PARTS: usize = 8;
const MOST_WARNINGS: usize = 2;

fn trim(analysis: &Analysis) -> Option<&Trim> {
    analysis.trim.as_ref()?.as_ref().ok()
}

fn name(part: &Part) -> String {
    match part {
        Part::Skill { name, .. } => format::name(name),
        Part::Step { number } => format!("step {number}"),
        Part::Hook { event, .. } => format!("the {} hook", format::name(event)),
    }
}

fn names(parts: &[Part]) -> String {
    format::list(&parts.iter().map(name).collect::<Vec<_>>(), MOST_PARTS)
}

/// For the top of the page: what the lighter config lacks, and where its pack is.
pub fn sentences(analysis: &Analysis) -> Vec<String> {
    let Some(trim) = trim(analysis) else { return Vec::new() };
    let config = format::name(&trim.config);
    let Some(confirmation) = &trim.confirmation else {
        return vec![if trim.finished {
            format!("trim found no part of {config} that could go, so there is no lighter pack.")
        } else {
            format!("trim has not finished with {config}. Give the same command again to go on.")
        }];
    };
    let lighter = format::name(&confirmation.configs[0]);
    let mut text = format!(
        "{lighter} is {config} without {}. That lighter pack is in the batch's folder “trimmed”.",
        names(&trim.dropped)
    );
    for warning in trim.warnings.iter().take(MOST_WARNINGS) {
        text += &format!(" Note that {}", format::name(warning));
    }
    if trim.warnings.len() > MOST_WARNINGS {
        text += " trim.md has more such warnings.";
    }
    if !trim.warnings.is_empty() {
        text += " The pack was tested like that.";
    }
    vec![text]
}

pub fn section(analysis: &Analysis) -> Section {
    let intro = "trim ran the config without each part in turn. The intervals are for these tasks, and hold for all \
                 rows at once. These trials chose what to drop, so only fresh runs can confirm the choice.";
    let tables = Vec::from_iter(trim(analysis).map(table));
    Section::new("trim", "What the pack can do without", intro, tables).leading("Trim")
}

fn table(trim: &Trim) -> Table {
    let result =
        |is_dropped| if is_dropped { Cell::new("dropped").tone(Tone::Good) } else { Cell::new("kept") };
    let mut rows = Vec::new();
    for used in &trim.parts {
        let [saving, gain] = effects(used.trial.as_ref());
        let cost = Cell::new(format::dollars(used.usd)).detail(format!(
            "used in {} of {}",
            used.runs,
            count(trim.runs, "run")
        ));
        rows.push(vec![
            Cell::new(name(&used.part)),
            result(trim.dropped.contains(&used.part)),
            saving,
            gain,
            cost,
        ]);
    }
    for trial in &trim.combinations {
        let [saving, gain] = effects(Some(trial));
        let name = Cell::new(names(&trial.without)).detail("together");
        let result = if trial.without == trim.dropped { result(true) } else { Cell::muted("not chosen") };
        rows.push(vec![name, result, saving, gain, Cell::default()]);
    }
    let columns = ["Part", "Result", "Saved without it", "Points without it", "Cost per run"];
    Table::new(&format!("The parts of {}", format::name(&trim.config)), columns).rows(rows)
}

/// What going without saves, and what it does to the score.
fn effects(trial: Option<&Trial>) -> [Cell; 2] {
    let Some(trial) = trial else { return [Cell::muted("not tried"), Cell::muted("not tried")] };
    // Adding zero turns a negative zero into a plain one.
    let percent = |share: f64| format!("{}%", (100.0 * share).round() + 0.0);
    let cell = |value: Option<f64>, ends: Option<[f64; 2]>, write: &dyn Fn(f64) -> String| match value {
        Some(value) => Cell::new(write(value))
            .detail(ends.map_or("no interval".into(), |ends| format::range(ends, write))),
        None => Cell::known(None),
    };
    let saving_interval = trial.saving_interval.and_then(|[low, high]| Some([low?, high?]));
    let saving_interval = saving_interval.filter(format::is_a_telling_saving);
    let pairs = format!("{} of runs", count(trial.pairs, "pair"));
    [
        cell(trial.saving, saving_interval, &percent),
        cell(trial.gain, trial.gain_interval, &format::points).detail(pairs),
    ]
}
