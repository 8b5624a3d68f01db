//! The measures that stand beside the score.

use flow_bench_protocol::stored::measure::Measure;
use flow_bench_verdict::comparison::{Comparison, Verdict};
use flow_bench_verdict::contest::Contest;
use flow_bench_verdict::stats::Claim;

use crate::analysis::dataset::Run;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::Section;
use crate::view::table::{Cell, Chip, Link, Table, Tone};
use crate::view::{comparisons, figures};

const MOST_SENTENCES: usize = 3;

fn differs(comparison: &Comparison) -> bool {
    matches!(comparison.leading().verdict, Ok(Verdict::Better | Verdict::Worse))
}

/// For the top of the page: the measures that differ, for each config that has any.
pub fn sentences(analysis: &Analysis) -> Vec<String> {
    let sentence = |(contest, claim): (&Contest, Claim)| {
        let found = contest.measures.iter().filter(|found| differs(found) && found.leading_claim() == claim);
        let gap = |found: &Comparison| {
            let [ours, theirs] = found.means?.map(|mean| figures::write(found.metric, mean));
            Some(format!("{}, {ours} against {theirs}", found.metric.label().to_lowercase()))
        };
        let gaps: Vec<_> = found.filter_map(gap).collect();
        let [ours, theirs] =
            [contest.config, contest.against].map(|place| format::name(&analysis.data.configs[place]));
        let claim = comparisons::claim_words(claim);
        (!gaps.is_empty())
            .then(|| format!("{claim}, {ours} measurably differs from {theirs}: {}.", gaps.join("; ")))
    };
    let mut contests: Vec<_> = analysis.decision.contests.iter().flatten().collect();
    contests.sort_by_key(|contest| Some(contest.config) != analysis.decision.choice.config());
    let claims = contests
        .into_iter()
        .flat_map(|contest| [Claim::TasksLikeThese, Claim::TheseTasks].map(|claim| (contest, claim)));
    claims.filter_map(sentence).take(MOST_SENTENCES).collect()
}

pub fn section(analysis: &Analysis) -> Section {
    let configs: Vec<_> = analysis.comparable().iter().filter(|config| config.counts.scored() > 0).collect();
    let mut metrics: Vec<_> = analysis.data.measures().into_iter().map(Metric::Measure).collect();
    metrics
        .sort_by_key(|&metric| !configs.iter().any(|config| config.comparison(metric).is_some_and(differs)));
    let row = |&metric: &Metric| {
        [Cell::new(metric.label())]
            .into_iter()
            .chain(configs.iter().map(|config| cell(config, metric)))
            .collect()
    };
    let columns = ["Measure"].into_iter().chain(configs.iter().map(|config| config.id.as_str()));
    let note = format!(
        "Means per run{}, with 95% intervals. The intervals of the gaps are widened to hold for all the measures at \
         once, and a verdict holds whatever an unknown value was. Footprint is the changed source lines, as a \
         multiple of the reference's.",
        comparisons::on_common_tasks(analysis)
    );
    let table = Table::new("Measures, with those that differ first", columns)
        .note(&note)
        .rows(metrics.iter().map(row));
    let intro = "These measures show how a config worked. They take fewer tasks to settle than the score does, but \
                 they are not quality, and no part of the score.";
    Section::new("measures", "Tests, footprint and conduct", intro, vec![table]).leading("Measures")
}

fn cell(config: &ConfigFigures, metric: Metric) -> Cell {
    let cell = figures::interval_cell(config, metric).link(Link::Config(config.place));
    let Some(conclusion) = config.comparison(metric).map(Comparison::leading) else { return cell };
    let Some(contrast) = conclusion.contrast else { return cell };
    let mut chip = comparisons::chip(metric, conclusion);
    // Less code, or a review that finds more, may as well be the sign of worse work.
    if matches!(metric, Metric::Measure(Measure::Footprint | Measure::ReviewChanged))
        && chip.tone != Tone::Muted
    {
        chip.tone = Tone::Plain;
    }
    let gap =
        chip.contrast.as_ref().map(|_| format!("gap {}", comparisons::contrast_with_unit(metric, contrast)));
    gap.into_iter().fold(Cell { chip: Some(Chip { contrast: None, ..chip }), ..cell }, Cell::detail)
}

/// For a run's page.
pub fn of_run(run: &Run) -> Table {
    let taken = Measure::ALL
        .into_iter()
        .filter(|measure| run.record.score.grade.measures.contains_key(measure.name()));
    let row = |measure: Measure| {
        let metric = Metric::Measure(measure);
        let write = |value: f64| match measure {
            Measure::MutantsKilled | Measure::Footprint => figures::write(metric, value),
            _ if value > 0.0 => "yes".into(),
            _ => "no".into(),
        };
        vec![Cell::new(metric.label()), Cell::known(metric.of(run).map(write))]
    };
    Table::new("Measures", ["Measure", "Value"]).rows(taken.map(row))
}
