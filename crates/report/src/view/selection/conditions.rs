//! Each condition's figures, averaged and pooled, and its settings.

use flow_bench_agents::cli::registry;
use flow_bench_protocol::stored::selection::{Detection, Selection};

use crate::analysis::dataset::Dataset;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::Section;
use crate::view::table::{Cell, Link, Table};
use crate::view::{figures, provenance};

pub const F1: &str = "F1 is 100% when an agent loads all the skills that a task calls for and no others. It is the \
                      harmonic mean of precision (the share of its loads that were right) and recall (the share of \
                      the right skills that it loaded).";
pub const GRADES: [Metric; 4] = [Metric::Pass, Metric::Precision, Metric::Recall, Metric::F1];

pub fn summary(analysis: &Analysis) -> Table {
    let row = |(place, config): (usize, &ConfigFigures)| {
        let model =
            analysis.data.batch.lock.configs.get(&config.id).map(|config| format::name(&config.model));
        let figures = GRADES.map(|metric| figures::interval_cell(config, metric).link(Link::Config(place)));
        [Cell::config(place, &config.id), Cell::known(model), runs(config)]
            .into_iter()
            .chain(figures)
            .collect()
    };
    let columns = ["Condition", "Model", "Runs"].into_iter().chain(GRADES.map(Metric::label));
    Table::new("Summary by condition", columns)
        .note(
            "Means of the runs' grades, with 95% intervals. A run passes when no skill is missing or extra.",
        )
        .note(F1)
        .rows(analysis.configs.iter().enumerate().map(row))
}

/// How many runs were graded, and what became of the others.
pub fn runs(config: &ConfigFigures) -> Cell {
    let graded = Cell::new(config.estimate(Metric::F1).n.to_string());
    figures::setbacks(&config.counts).into_iter().fold(graded, Cell::detail)
}

pub fn pooled(analysis: &Analysis) -> Section {
    let columns = ["Condition", "Correct", "Missing", "Extra", "Precision", "Recall", "F1", "Averaged F1"];
    let table = figures::per_config(analysis, Table::new("Pooled over runs", columns), |config| {
        let pooled = config.skills.pooled;
        let counts = [pooled.correct, pooled.missing, pooled.extra].map(|count| Cell::new(count.to_string()));
        let shares = [pooled.precision, pooled.recall, pooled.f1, config.estimate(Metric::F1).mean];
        let shares =
            shares.map(|share| share.map_or(Cell::muted("undefined"), |s| Cell::new(format::percent(s))));
        counts.into_iter().chain(shares).collect()
    });
    let intro = "Here every load counts once, and a run that loads nothing earns no precision. Where the pooled and \
                 the averaged F1 order two conditions differently, the order depends on the arithmetic.";
    Section::new("pooled", "Pooled and averaged", intro, vec![table])
}

pub fn provenance(data: &Dataset, selection: &Selection) -> Section {
    let yes_or_no = |holds: bool| Cell::new(if holds { "yes" } else { "no" });
    let row = |(place, id): (usize, &String)| {
        let config = data.batch.lock.configs.get(id)?;
        let condition = selection.conditions.get(id)?;
        let profile = registry::cli(config.agent).profile();
        let descriptions = if profile.always_describes_skills {
            yes_or_no(true)
        } else if selection.imported {
            Cell::known(None)
        } else {
            yes_or_no(config.skill_descriptions)
        };
        let detected_by = match (selection.detection, profile.skill_calls) {
            (Detection::Evidence, _) => "the skill's body in a request",
            (Detection::Fingerprints, Some(_)) => "calls of the skill tool",
            (Detection::Fingerprints, None) => "phrases in the output",
        };
        Some(vec![
            Cell::config(place, id),
            Cell::new(config.agent.to_string()),
            yes_or_no(condition.triggered),
            yes_or_no(condition.hook),
            descriptions,
            Cell::new(detected_by),
        ])
    };
    let columns = ["Condition", "Agent", "Hint", "Start-up hook", "Sees skill descriptions", "Detected by"];
    let conditions = Table::new("Conditions", columns).rows(data.configs.iter().enumerate().filter_map(row));
    let mut section = provenance::section(data);
    if selection.imported {
        section.intro =
            "superpowers-bench made these runs. It records no version of the pack, the repo or a CLI.".into();
        section.tables.clear();
    }
    section.tables.insert(0, conditions);
    section
}
