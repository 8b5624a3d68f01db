//! A request's admission and booking, with no sandbox: the tests play the CLI and the provider.

use std::sync::Arc;
use std::time::Duration;

use flow_bench_protocol::job::{ModelSource, Run};
use flow_bench_protocol::stored::config::Caps;
use flow_bench_protocol::stored::ledger::{Actor, Block, LedgerLine};
use flow_bench_protocol::stored::prices::{Billed, PriceTable};
use flow_bench_protocol::stored::score::Cap;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_wire::{Endpoint, Provider};
use http::StatusCode;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Calls, RunGate, Stop};
use crate::gateway::{Account, Admission, Delivery, Gate, Relayed, Request};
use crate::link::{Link, OVER_BUDGET};
use crate::recording::{Earlier, document_of};

const MODEL: &str = "claude-sonnet-5-5";

pub fn a_run(change_caps: impl FnOnce(&mut Caps)) -> Run {
    let config = json!({
        "agent": "claude", "model": MODEL, "packs": [], "steps": [], "owner": "model", "owner_model": MODEL,
        "caps": {"stall_minutes": 1.0}, "cache_ttl": "5m", "web_tools": false, "skill_descriptions": false,
    });
    let mut run = json!({
        "config": config, "packs": [], "rep": 1, "task": "Add it.", "brief": "- R1: It rounds.", "phases": {},
        "prices": PriceTable::built_in(), "graders": {"measures": false},
    });
    run["model_source"] = json!(ModelSource::Live);
    let mut run: Run = serde_json::from_value(run).unwrap();
    change_caps(&mut run.config.caps);
    run
}

/// A CLI and its provider.
pub struct FakeCli(RunGate);

impl FakeCli {
    pub fn new(calls: &Arc<Calls>, run: &Run, actor: Actor) -> Self {
        let account = Arc::new(Account::scripted("http://127.0.0.1").unwrap());
        Self(RunGate::new(calls.clone(), account, actor, &run.config))
    }

    async fn send(&self, endpoint: Endpoint, mut body: Value) -> Admission {
        body["model"] = MODEL.into();
        body["messages"] = json!([{"role": "user", "content": "Add it."}]);
        let body = body.to_string().into();
        let request = Request { endpoint, target: String::new(), headers: Default::default(), body };
        self.0.admit(&request, &CancellationToken::new()).await
    }

    /// Asks once, and has the provider answer for a dollar. False if the request was not let through.
    pub async fn spends_a_dollar(&self) -> bool {
        let Admission::Forward { observer, .. } = self.send(Endpoint::Generate, json!({})).await else {
            return false;
        };
        observer.ended(a_dollars_response(Delivery::Whole), None);
        true
    }
}

fn a_dollars_response(delivery: fn(flow_bench_wire::ModelResponse) -> Delivery) -> Relayed {
    // $10 a million tokens.
    let billed = Billed { tokens: Tokens { output: 100_000, ..Tokens::default() }, ..Billed::default() };
    let line = LedgerLine { model: MODEL.into(), billed, ..LedgerLine::default() };
    let body = document_of(Provider::Anthropic, &line, vec![Block::Text { text: "Done.".into() }]);
    let delivery = delivery(Provider::Anthropic.read_response(&body));
    Relayed { status: Some(StatusCode::OK), duration: Duration::ZERO, waited: Duration::ZERO, delivery }
}

async fn in_a_turn(run: &Run, budget: Option<f64>, earlier: Earlier) -> (Arc<Calls>, FakeCli) {
    let calls = Arc::new(Calls::new(run, &[], earlier, &Link::in_memory(budget.map(Into::into)).await));
    calls.begin_turn(1, "Add it.");
    let agent = FakeCli::new(&calls, run, Actor::Agent);
    (calls, agent)
}

async fn dollars_spent(cli: &FakeCli) -> usize {
    let mut dollars = 0;
    while dollars < 10 && cli.spends_a_dollar().await {
        dollars += 1;
    }
    dollars
}

#[tokio::test(start_paused = true)]
async fn requests_are_admitted_until_a_cap_or_the_budget_is_reached() {
    for (run, budget, dollars, stop) in [
        (a_run(|caps| caps.usd = Some(2.5.into())), None, 3, Stop::Capped(Cap::Usd)),
        (a_run(|caps| caps.requests = Some(2)), None, 2, Stop::Capped(Cap::Requests)),
        (a_run(|_| {}), Some(3.5), 4, Stop::Cancelled(OVER_BUDGET.into())),
    ] {
        let (calls, agent) = in_a_turn(&run, budget, Earlier::default()).await;
        assert_eq!((dollars_spent(&agent).await, calls.stop_reason()), (dollars, Some(stop)));
    }
}

#[tokio::test(start_paused = true)]
async fn the_owner_and_a_broken_try_are_spend_and_in_no_figure_or_cap_of_the_agents() {
    let run = a_run(|caps| caps.usd = Some(2.0.into()));
    let (calls, agent) = in_a_turn(&run, None, Earlier::default()).await;
    assert!(FakeCli::new(&calls, &run, Actor::Owner).spends_a_dollar().await);
    let Admission::Forward { mut observer, .. } = agent.send(Endpoint::Generate, json!({})).await else {
        panic!()
    };
    observer.will_retry(a_dollars_response(Delivery::Broken));
    observer.ended(a_dollars_response(Delivery::Whole), None);
    assert_eq!(dollars_spent(&agent).await, 1);

    let booked = calls.finish(Default::default());
    let owners = booked.stages.owner.usd.unwrap().dollars();
    assert_eq!(
        (calls.agents_usd().dollars(), owners, booked.stages.provider.broken_usd.dollars()),
        (2.0, 1.0, 1.0)
    );
    assert_eq!((booked.ledger.len(), booked.recording.unwrap().lines().count()), (4, 3));
}

#[tokio::test(start_paused = true)]
async fn a_recorded_response_needs_no_budget_and_counts_against_the_caps() {
    let run = a_run(|caps| caps.usd = Some(2.0.into()));
    let (first, agent) = in_a_turn(&run, None, Earlier::default()).await;
    assert_eq!(dollars_spent(&agent).await, 2);
    let recording = first.finish(Default::default()).recording.unwrap();
    let recorded = recording.lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    let (second, agent) = in_a_turn(&run, Some(0.0), Earlier { calls: recorded, ..Earlier::default() }).await;
    for _ in 0..2 {
        assert!(matches!(agent.send(Endpoint::Generate, json!({})).await, Admission::Answer(_)));
    }
    assert_eq!((dollars_spent(&agent).await, second.stop_reason()), (0, Some(Stop::Capped(Cap::Usd))));
    assert_eq!(second.finish(Default::default()).recording.unwrap(), recording);
}

#[tokio::test(start_paused = true)]
async fn a_web_tool_is_refused_and_a_count_of_tokens_is_not_booked() {
    let (calls, agent) = in_a_turn(&a_run(|_| {}), None, Earlier::default()).await;
    let searches = json!({"tools": [{"type": "web_search_20250305", "name": "web_search"}]});
    let refused = agent.send(Endpoint::Generate, searches).await;
    assert!(matches!(refused, Admission::Deny { status: StatusCode::FORBIDDEN, .. }));
    assert!(matches!(agent.send(Endpoint::Free, json!({})).await, Admission::ForwardUnobserved));
    assert_eq!(
        (calls.end_turn().flags.len(), calls.agents_lines(0).len(), calls.is_stopped()),
        (1, 0, false)
    );
}
