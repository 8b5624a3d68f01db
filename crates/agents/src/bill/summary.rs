//! A run's ledger and timeline, summed into `stages.json`.

use std::collections::HashMap;

use flow_bench_base::text::count;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine, Thread};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::stages::{Stages, Subagent};
use flow_bench_protocol::stored::usage::{Usage, Usd};
use indexmap::IndexMap;

use crate::bill::Prompts;
use crate::bill::accumulator::{Accumulator, NamedStageTurn, PartlyPriced};
use crate::bill::cache;
use crate::stages::attribution::Origin;

/// The CLI adds floats; a difference beyond this share is a real one.
const CLI_TOLERANCE: f64 = 0.001;

/// What the driver knows of a run, beside its ledger.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub turns: Vec<TurnSpan>,
    pub touches: Vec<Touch>,
    pub prompts: Prompts,
    /// By their ids.
    pub subagents: HashMap<String, Origin>,
    pub owner_s: f64,
    pub waited_s: f64,
    pub absent: Vec<String>,
    pub cli_usd: Option<Usd>,
    pub rehearsal: bool,
}

/// Times are on the run's clock.
#[derive(Clone, Debug)]
pub struct TurnSpan {
    pub turn: u32,
    pub step: u32,
    /// The stage in force as it began, which gets the time of a turn without requests.
    pub stage: String,
    pub start_s: f64,
    pub end_s: f64,
}

/// Files that changed during one stage of one turn.
#[derive(Clone, Debug)]
pub struct Touch {
    pub turn: u32,
    pub stage: String,
    pub files: Vec<String>,
}

/// `ledger` is in order of `seq`.
pub fn summarise(ledger: &[LedgerLine], timeline: &Timeline, prices: &PriceTable) -> Stages {
    let (agent, owner): (Vec<&LedgerLine>, Vec<_>) =
        ledger.iter().partition(|line| line.actor == Actor::Agent);
    let mut sums = Accumulator::default();
    for span in &timeline.turns {
        let turn = sums.new_turn(span.turn, span.step);
        let lines: Vec<&LedgerLine> = agent.iter().copied().filter(|line| line.turn == span.turn).collect();
        for line in &lines {
            add_request(&mut sums, turn, line);
        }
        for (stage, wall_s) in time_by_stage(span, &lines, timeline) {
            sums.add_usage(NamedStageTurn { stage, turn }, Usage { wall_s, ..Usage::default() });
        }
        for touch in timeline.touches.iter().filter(|touch| touch.turn == span.turn) {
            sums.add_files(NamedStageTurn { stage: &touch.stage, turn }, &touch.files);
        }
    }
    for line in &agent {
        add_models(&mut sums, line, prices);
    }

    let mut summary = Stages {
        rehearsal: timeline.rehearsal,
        owner: Usage { wall_s: timeline.owner_s, ..owner.iter().map(|line| line.usage()).sum() },
        absent: timeline.absent.clone(),
        usd_cold: cache::cold_start_cost(&agent, prices),
        cli_usd: timeline.cli_usd,
        first_prompt_tokens: agent
            .iter()
            .find(|line| line.thread == Thread::Main && line.complete && line.billed.tokens.prompt() > 0)
            .map(|line| line.iterations.first().map_or(line.billed, |first| first.billed).tokens.prompt()),
        cache_collapses: cache::collapses(&agent, prices),
        incomplete_requests: agent.iter().filter(|line| !line.complete).count() as u32,
        waited_s: timeline.waited_s,
        ..sums.finish(PartlyPriced::Unknown)
    };
    let mut bill = timeline.prompts.itemise(&agent, prices);
    summary.start_up.extend(bill.start_up.take());
    summary.items = bill.finish(summary.total.usd);
    summary.subagents = subagents(&agent, timeline);
    summary.caveats = caveats(&summary);
    summary
}

fn add_request(sums: &mut Accumulator, turn: usize, line: &LedgerLine) {
    let place = NamedStageTurn { stage: &line.stage, turn };
    sums.add_usage(place, line.usage());
    sums.add_activity(place, 1, line.tool_calls.len() as u32);
    for load in &line.loads {
        sums.add_skill(Some(place), &load.name);
    }
}

fn add_models(sums: &mut Accumulator, line: &LedgerLine, prices: &PriceTable) {
    sums.add_model(&line.model, Usage { wall_s: line.duration_s, ..Usage::default() });
    if line.iterations.is_empty() {
        sums.add_model(&line.model, line.usage());
    }
    for iteration in &line.iterations {
        let model = iteration.model.as_deref().unwrap_or(&line.model);
        let usd = prices.cost(model, &iteration.billed);
        sums.add_model(model, Usage { tokens: iteration.billed.tokens, usd, wall_s: 0.0 });
    }
}

fn subagents(lines: &[&LedgerLine], timeline: &Timeline) -> Vec<Subagent> {
    let mut subagents: IndexMap<&str, Subagent> = IndexMap::new();
    for line in lines {
        let Thread::Subagent(id) = &line.thread else { continue };
        let subagent = subagents.entry(id).or_insert_with(|| Subagent {
            description: timeline.subagents.get(id).map(|it| it.description.clone()).unwrap_or_default(),
            model: line.model.clone(),
            stage: line.stage.clone(),
            ..Subagent::default()
        });
        subagent.requests += 1;
        subagent.usage += Usage { wall_s: line.duration_s, ..line.usage() };
    }
    subagents.into_values().collect()
}

/// Cuts a turn's time at each request of the main thread, or of a subagent with a stage of its own. Other
/// subagents run inside that time, so they add none.
fn time_by_stage<'a>(
    span: &'a TurnSpan,
    lines: &[&'a LedgerLine],
    timeline: &Timeline,
) -> Vec<(&'a str, f64)> {
    let holds_the_clock = |line: &&&LedgerLine| match &line.thread {
        Thread::Main => true,
        Thread::Subagent(id) => timeline.subagents.get(id).is_some_and(|origin| origin.has_own_stage),
        Thread::Compaction | Thread::Side => false,
    };
    let mut stage: &str = lines.first().map_or(&span.stage, |line| &line.stage);
    let mut since = millis(span.start_s);
    let end = millis(span.end_s.max(span.start_s));
    let mut parts = Vec::new();
    for line in lines.iter().filter(holds_the_clock) {
        if line.stage != stage {
            let at = millis(line.at_s).clamp(since, end);
            parts.push((stage, (at - since) / 1000.0));
            stage = &line.stage;
            since = at;
        }
    }
    parts.push((stage, (end - since) / 1000.0));
    parts
}

fn millis(seconds: f64) -> f64 {
    (seconds * 1000.0).round()
}

fn caveats(summary: &Stages) -> Vec<String> {
    let mut caveats = Vec::new();
    for (model, _) in summary.models.iter().filter(|(_, usage)| usage.usd.is_none()) {
        caveats.push(format!(
            "{model} has no price, or did not state its usage, so the cost is unknown; \
             caps counted it at the dearest known rates"
        ));
    }
    if summary.incomplete_requests > 0 {
        let responses = count(summary.incomplete_requests as usize, "response");
        caveats.push(format!(
            "{responses} broke off before the final usage, so tokens and cost are a lower bound"
        ));
    }
    if let Some((ours, theirs)) = summary.total.usd.zip(summary.cli_usd)
        && (ours - theirs).dollars().abs() > ours.dollars() * CLI_TOLERANCE + 1e-9
    {
        caveats.push(format!("the gateway metered {ours}, but the CLI's own total is {theirs}"));
    }
    caveats
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::stored::prices::{Billed, Iteration};
    use flow_bench_protocol::stored::usage::Tokens;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn line(turn: u32, stage: &str, at_s: f64, output: u64) -> LedgerLine {
        LedgerLine {
            turn,
            stage: stage.into(),
            at_s,
            billed: Billed { tokens: Tokens { output, ..Tokens::default() }, ..Billed::default() },
            usd: Some(Usd::from_pico(output as i64 * 1_000_000)),
            complete: true,
            ..LedgerLine::default()
        }
    }

    fn timeline(turns: u32) -> Timeline {
        let span = |turn: u32| {
            let start_s = f64::from(turn - 1) * 10.0;
            TurnSpan { turn, step: 1, stage: "direct".into(), start_s, end_s: start_s + 10.0 }
        };
        Timeline { turns: (1..=turns).map(span).collect(), ..Timeline::default() }
    }

    #[test]
    fn time_is_cut_where_the_main_thread_changes_stage_and_the_owner_stays_out() {
        let ledger = [
            line(1, "direct", 1.0, 1),
            line(1, "plan", 4.0, 10),
            LedgerLine { actor: Actor::Owner, ..line(1, "plan", 10.0, 5_000) },
            line(2, "plan", 11.0, 100),
            line(2, "build", 12.5, 1_000),
            LedgerLine { thread: Thread::Subagent("s".into()), ..line(2, "plan", 15.0, 10_000) },
        ];
        let summary = summarise(&ledger, &timeline(2), &PriceTable::built_in());
        let rows: Vec<_> =
            summary.stages.iter().map(|s| (s.name.as_str(), s.usage.tokens.output, s.usage.wall_s)).collect();
        assert_eq!(rows, [("direct", 1, 4.0), ("plan", 10_110, 8.5), ("build", 1_000, 7.5)]);
        assert_eq!((summary.total.tokens.output, summary.owner.tokens.output), (11_111, 5_000));
    }

    #[test]
    fn an_advisors_usage_is_under_its_own_model() {
        let part = |model: Option<&str>, output| Iteration {
            model: model.map(Into::into),
            billed: line(1, "", 0.0, output).billed,
        };
        let iterations = vec![part(None, 1_000), part(Some("claude-opus-4-7"), 2_000)];
        let advised =
            LedgerLine { model: "claude-sonnet-4-6".into(), iterations, ..line(1, "direct", 0.0, 3_000) };
        let models = summarise(&[advised], &timeline(1), &PriceTable::built_in()).models;
        // At $25 and $15 a million.
        assert_eq!(
            models.values().map(|usage| usage.usd).collect::<Vec<_>>(),
            [Some(0.05.into()), Some(0.015.into())]
        );
    }

    #[test]
    fn a_mismatch_with_the_cli_is_shown() {
        let said = |usd: f64| {
            let timeline = Timeline { cli_usd: Some(usd.into()), ..timeline(1) };
            summarise(&[line(1, "direct", 0.0, 500_000)], &timeline, &PriceTable::built_in()).caveats
        };
        assert_eq!(said(0.5), [""; 0]);
        assert_eq!(said(0.4), ["the gateway metered $0.5000, but the CLI's own total is $0.4000"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn stages_and_turns_both_sum_to_the_total(
            requests in proptest::collection::vec((1..=3_u32, "[abc]", 0.0..40.0_f64, 0..9_999_u64), 0..30)
        ) {
            let ledger: Vec<_> = requests.iter().map(|(turn, stage, at, n)| line(*turn, stage, *at, *n)).collect();
            let summary = summarise(&ledger, &timeline(3), &PriceTable::built_in());
            let output: u64 = requests.iter().map(|request| request.3).sum();
            let by_stage: Usage = summary.stages.iter().map(|stage| stage.usage).sum();
            let by_turn: Usage = summary.turns.iter().map(|turn| turn.usage).sum();
            for sum in [summary.total, by_stage, by_turn] {
                prop_assert_eq!((sum.tokens.output, sum.usd), (output, Some(Usd::from_pico(output as i64 * 1_000_000))));
                prop_assert!((sum.wall_s - 30.0).abs() < 1e-9);
            }
        }
    }
}
