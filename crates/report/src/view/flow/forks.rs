//! What each fork shared with its parent, and how many of its runs reached its change.

use flow_bench_base::text::count;
use flow_bench_protocol::stored::stages::Fork;
use flow_bench_verdict::contest::Contest;
use flow_bench_verdict::forks::Exposure;
use flow_bench_verdict::metric::sample_of;

use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::runs::runs_by;
use crate::view::table::{Cell, Table, Tone};

const MOST_STAGES: usize = 3;

/// Such as `5 of 12 runs`.
fn met_in(exposure: Exposure) -> String {
    let met = if exposure.met == 0 { "none".into() } else { exposure.met.to_string() };
    let text = format!("{met} of {}", count(exposure.met + exposure.not_met, "run"));
    match exposure.whole {
        0 => text,
        whole => format!("{text} ({whole} more ran whole, with no parent's run to follow)"),
    }
}

/// A clause that starts in lower case. `None` unless a scored run of either config is a fork.
pub fn exposure(analysis: &Analysis, contest: &Contest) -> Option<String> {
    let exposure = contest.exposure.filter(|exposure| exposure.met + exposure.not_met > 0)?;
    let data = &analysis.data;
    let parent = data.ancestors(contest.config).first().copied();
    let is_own_change = exposure.is_untested() && !data.ancestors(contest.against).contains(&contest.config);
    let from = parent.filter(|_| is_own_change).unwrap_or(contest.against);
    let [ours, theirs] = [contest.config, from].map(|place| format::name(&data.configs[place]));
    let met_in = met_in(exposure);
    Some(if exposure.is_untested() {
        format!("the change from {theirs} to {ours} went untested, since {met_in} reached it")
    } else {
        format!("the change from {theirs} to {ours} was reached in {met_in}")
    })
}

/// For each fork that was tested in part, the edited files that none of its runs met.
pub fn untested_files(analysis: &Analysis) -> Vec<String> {
    let sentence = |config: &ConfigFigures| {
        let runs = analysis.data.scored_runs_of(&config.id);
        let forks: Vec<&Fork> = runs.iter().filter_map(|run| run.record.stages.fork.as_ref()).collect();
        let unmet = forks.iter().find(|fork| fork.met_change)?.unmet_files.iter();
        let unmet = unmet.filter(|path| forks.iter().all(|fork| fork.unmet_files.contains(path)));
        let paths: Vec<String> = unmet.map(|path| format::name(path)).collect();
        let config = format::name(&config.id);
        (!paths.is_empty()).then(|| {
            format!(
                "No run of {config} reached its change to {}, which went untested.",
                format::list(&paths, 6)
            )
        })
    };
    analysis.configs.iter().filter_map(sentence).collect()
}

pub fn table(analysis: &Analysis) -> Table {
    let data = &analysis.data;
    let row = |config: &ConfigFigures| {
        let parent = data.batch.lock.configs.get(&config.id)?.fork.as_ref()?;
        let runs = data.scored_runs_of(&config.id);
        let exposure = Exposure::of(runs.iter().copied());
        let mut met = Cell::new(met_in(exposure));
        if exposure.is_untested() {
            met = met.tone(Tone::Bad).detail("untested");
        }
        let mut stages = runs_by(runs.iter().copied(), |run| {
            Some(&run.record.stages.fork.as_ref()?.left_parent.as_ref()?.stage)
        });
        stages.sort_by(|_, ours, _, theirs| theirs.len().cmp(&ours.len()));
        let stages: Vec<_> = stages
            .iter()
            .map(|(stage, runs)| format!("{} ({})", format::name(stage), count(runs.len(), "run")))
            .collect();
        let shared = sample_of(&runs, |record| {
            Some(record.stages.fork.as_ref().map_or(0.0, |fork| fork.shared_usd.dollars()))
        });
        let parents_price = analysis.configs.iter().find(|it| it.id == *parent).and_then(|it| it.price);
        let whole = parents_price.map(|usd| format!("parent: {}", format::dollars(usd)));
        Some(vec![
            Cell::config(config.place, &config.id),
            Cell::new(format::name(parent)),
            met,
            if stages.is_empty() {
                Cell::muted("never")
            } else {
                Cell::new(format::list(&stages, MOST_STAGES))
            },
            Cell::known(shared.mean().filter(|_| config.price.is_some()).map(format::dollars)),
            whole.into_iter().fold(Cell::known(config.price.map(format::dollars)), Cell::detail),
        ])
    };
    Table::new("Forks", ["Config", "Parent", "Reached the change in", "Left its parent in", "Shared", "Bought"])
        .note(
            "Dollars are means per run. A fork's other figures are those of a whole run. What it bought includes the \
             owner and caching the shared history again, so a short run saves little.",
        )
        .rows(analysis.configs.iter().filter(|config| config.counts.scored() > 0).filter_map(row))
}

/// For a run's page.
pub fn of_run(fork: &Fork) -> String {
    let mut text = format!(
        "It is a fork of {}, and shared {} ({}).",
        format::name(&fork.from),
        count(fork.shared_requests as usize, "request"),
        format::dollars(fork.shared_usd.dollars())
    );
    text += &match &fork.left_parent {
        Some(left) => format!(
            " It left its parent at request {}, in turn {} and the stage {}. What differed: {}.",
            left.seq,
            left.turn,
            format::name(&left.stage),
            format::name(&left.difference)
        ),
        None => " It never left its parent.".into(),
    };
    if !fork.met_change {
        text += " It never reached the change.";
    }
    text
}
