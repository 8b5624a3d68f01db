//! What each config's runs broke, and the bugs that they shipped.

use flow_bench_base::text::count;
use flow_bench_protocol::stored::score::Breakage;

use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::runs::what_broke;

const MOST_CONFIGS: usize = 3;
const MOST_TESTS: usize = 2;

pub fn sentences(analysis: &Analysis) -> Vec<String> {
    let mut sentences = Vec::new();
    let mut broke: Vec<_> =
        analysis.configs.iter().map(|config| (config, breakages(analysis, config))).collect();
    broke.retain(|(_, breakages)| !breakages.is_empty());
    broke.sort_by_key(|(_, breakages)| std::cmp::Reverse(breakages.len()));
    if !broke.is_empty() {
        let (first, others) = broke.split_at(broke.len().min(MOST_CONFIGS));
        let mut clauses: Vec<_> = first.iter().map(|(config, breakages)| clause(config, breakages)).collect();
        if !others.is_empty() {
            let names: Vec<_> = others.iter().map(|(config, _)| format::name(&config.id)).collect();
            clauses.push(format!("So did {}.", format::list(&names, 10)));
        }
        sentences.push(format!("{} Such a run scores 0.", clauses.join(" ")));
    }

    let with_bugs = |config: &ConfigFigures| {
        let runs = analysis.data.scored_runs_of(&config.id);
        let buggy =
            runs.iter().filter(|run| run.record.score.grade.bugs.is_some_and(|bugs| bugs > 0)).count();
        (buggy > 0).then(|| format!("{} ({buggy} of {})", format::name(&config.id), count(runs.len(), "run")))
    };
    let configs: Vec<_> = analysis.configs.iter().filter_map(with_bugs).collect();
    if !configs.is_empty() {
        sentences.push(format!("A bug was shipped by {}.", format::list(&configs, 6)));
    }
    sentences
}

fn breakages(analysis: &Analysis, config: &ConfigFigures) -> Vec<Breakage> {
    analysis.data.scored_runs_of(&config.id).iter().filter_map(|run| run.record.score.breakage()).collect()
}

fn clause(config: &ConfigFigures, breakages: &[Breakage]) -> String {
    format!(
        "{} broke what worked in {} of {}: {}.",
        format::name(&config.id),
        breakages.len(),
        count(config.runs(), "run"),
        what_broke(breakages, MOST_TESTS)
    )
}
