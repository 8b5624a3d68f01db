//! Notices where a step did not do what its name promises. None of it changes a run's outcome.

use flow_bench_agents::cli::Cli;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::config::Step;
use flow_bench_protocol::stored::ledger::{Block, Exchange, LedgerLine};
use flow_bench_protocol::stored::score::{Flag, FlagKind};

/// `lines` are the step's.
pub fn skipped_skills(step: &Step, lines: &[LedgerLine]) -> Option<Flag> {
    let loaded =
        |name: &&String| lines.iter().flat_map(|line| &line.loads).any(|load| load.name == plain_name(name));
    let missing: Vec<&str> = step.expects.iter().filter(|name| !loaded(name)).map(String::as_str).collect();
    let which = step.command.as_ref().map_or("the step".into(), |command| format!("/{command}"));
    let detail = format!("{which} did not load {}", missing.join(", "));
    (!missing.is_empty()).then_some(Flag { kind: FlagKind::FlowNotFollowed, detail })
}

/// For a review of uncommitted work: whether every `git diff` that it ran came back empty.
pub fn blind_review(cli: &Cli, stage: &str, exchanges: &[Exchange]) -> Option<Flag> {
    let diffs = exchanges.iter().flat_map(|exchange| &exchange.response).filter_map(|block| match block {
        Block::ToolCall(call) if call.input.to_string().contains("git diff") => Some(&call.id),
        _ => None,
    });
    let results = || exchanges.iter().flat_map(|exchange| &exchange.results);
    let outputs: Vec<&str> = diffs
        .filter_map(|id| results().find(|result| result.call_id == *id))
        .map(|result| result.text.as_str())
        .collect();
    let saw_nothing = !outputs.is_empty() && outputs.iter().all(|output| (cli.printed_nothing)(output));
    let detail = format!("{stage} saw only an empty diff, because the work was not committed");
    saw_nothing.then_some(Flag { kind: FlagKind::ReviewDidNotRun, detail })
}
