//! What a reader should know before trusting a selection batch.

use std::collections::{BTreeSet, HashSet};

use flow_bench_agents::cli::registry;
use flow_bench_base::text::count;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::selection::{Detection, Selection};

use super::hints::differ_by_a_hint;
use crate::analysis::metric::Metric;

use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::{caveats, comparisons};

/// What the figures rest on. It stands under the headline and on every chart.
pub fn scope(analysis: &Analysis, selection: &Selection) -> String {
    let (by_calls, by_phrases) = agents_by_detection(analysis);
    if selection.detection == Detection::Evidence || by_calls.is_empty() || by_phrases.is_empty() {
        return comparisons::scope(analysis);
    }
    let names: Vec<_> = by_calls.iter().map(AgentKind::to_string).collect();
    format!(
        "{}. Loads were detected differently for {}, so do not rank it against the other agents.",
        comparisons::runs_and_tasks(analysis),
        format::list(&names, 3),
    )
}

/// The batch's agents whose loads superpowers-bench finds by calls of a skill tool, and the others.
fn agents_by_detection(analysis: &Analysis) -> (BTreeSet<AgentKind>, BTreeSet<AgentKind>) {
    let configs = analysis.data.configs.iter().filter_map(|id| analysis.data.batch.lock.configs.get(id));
    configs
        .map(|config| config.agent)
        .partition(|&agent| registry::cli(agent).profile().skill_calls.is_some())
}

/// The gravest first.
pub fn all(analysis: &Analysis, selection: &Selection) -> Vec<String> {
    let data = &analysis.data;
    let mut all = Vec::new();
    if selection.detection == Detection::Fingerprints {
        let profiles = registry::ALL.iter().map(|cli| cli.profile());
        let by_calls: Vec<_> =
            profiles.filter(|profile| profile.skill_calls.is_some()).map(|profile| profile.title).collect();
        all.push(format!(
            "Loads were detected as superpowers-bench does: by tool calls for {}, and by phrases anywhere in the output \
             for the others. Neither shows that a skill reached the model.",
            format::list(&by_calls, 3)
        ));
    }
    if selection.imported {
        all.push(
            "Imported runs do not say whether they crashed; one that did counts as choosing no skill.".into(),
        );
    }
    all.extend(caveats::all(analysis));

    let named = |what: &str, applies: &dyn Fn(&ConfigFigures) -> bool| {
        let ids: Vec<_> =
            analysis.configs.iter().filter(|c| applies(c)).map(|c| format::name(&c.id)).collect();
        (!ids.is_empty()).then(|| format!("{what}: {}.", format::list(&ids, 3)))
    };
    all.extend(named("These conditions differ from their baselines in more than the hint", &|config| {
        let plain = analysis.baseline_of(config).filter(|plain| differ_by_a_hint(analysis, (config, plain)));
        plain.is_some_and(|plain| !data.are_alike(&config.id, &plain.id))
    }));
    let tasks = data.scored_tasks();
    let repeats = |config: &ConfigFigures| -> HashSet<usize> {
        tasks.iter().filter_map(|&task| Some(config.sample(Metric::F1).on_task(task)?.0)).collect()
    };
    all.extend(named(
        "Some tasks have more runs than others, and every task still weighs the same",
        &|config| repeats(config).len() > 1,
    ));
    if tasks.is_empty() || analysis.rehearsal {
        return all;
    }
    if analysis.configs.iter().flat_map(repeats).all(|runs| runs == 1) {
        all.push("Each task ran once in each condition, and one run's choice can be chance.".into());
    }
    let grades = data.runs.iter().filter_map(|run| run.record.skill_grade());
    let idle = grades
        .filter(|grade| !grade.expected.is_empty() && grade.correct.is_empty() && grade.extra.is_empty());
    let idle = idle.count();
    if idle > 0 {
        all.push(format!(
            "Averaged precision gives 100% to {} that missed every skill and loaded no extra; pooled precision does \
             not.",
            count(idle, "run")
        ));
    }
    all.push(match data.batch.suite.as_str() {
        "selection" => "The expected skills are model-labelled.".into(),
        _ => "The expected skills are the suite's own labels.".into(),
    });
    all
}
