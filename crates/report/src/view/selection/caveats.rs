//! What a reader should know before trusting a selection batch.

use std::collections::HashSet;

use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::selection::{Detection, Selection};
use flow_bench_protocol::text::count;

use crate::analysis::metric::Metric;
use crate::analysis::skills::are_alike;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::{caveats, verdict};

/// What the figures rest on. It stands under the headline and on every chart.
pub fn scope(analysis: &Analysis, selection: &Selection) -> String {
    let data = &analysis.data;
    let configs = data.configs.iter().filter_map(|id| data.batch.lock.configs.get(id));
    let instruments: HashSet<bool> = configs.map(|config| config.agent == AgentKind::Claude).collect();
    if selection.detection == Detection::Evidence || instruments.len() < 2 {
        return verdict::scope(analysis);
    }
    format!(
        "{}. Loads were detected differently for claude, so do not rank it against the other agents.",
        verdict::runs_and_tasks(analysis)
    )
}

/// The gravest first.
pub fn all(analysis: &Analysis, selection: &Selection) -> Vec<String> {
    let data = &analysis.data;
    let mut all = Vec::new();
    if selection.detection == Detection::Fingerprints {
        let caveat = "Loads were detected as superpowers-bench does: by tool calls for Claude Code, and by phrases \
                      anywhere in the output for the others. Neither shows that a skill reached the model.";
        all.push(caveat.into());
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
    all.extend(named("Differs from its baseline in more than the hint", &|config| {
        analysis.baseline_of(config).is_some_and(|plain| !are_alike(&config.id, &plain.id, data))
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
    all.extend((idle > 0).then(|| {
        format!("Averaged precision gives 100% to {} that missed every skill and loaded no extra; pooled precision does not.", count(idle, "run"))
    }));
    all.push(match data.batch.suite.as_str() {
        "selection" => "The expected skills are model-labelled.".into(),
        _ => "The expected skills are the suite's own labels.".into(),
    });
    all
}
