//! The driver, with a fake agent and a fake owner, whose requests pass the real admission.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::ledger::Actor;
use flow_bench_protocol::stored::record::ConversationTurn;

use super::*;
use crate::agent::LoadedPack;
use crate::link::Link;
use crate::recording::Earlier;
use crate::run::calls::tests::{FakeCli, a_run};
use crate::run::turns::owner::OwnerReply;

/// Spends a dollar in each turn, uses no tool, and ends with a question.
struct FakeAgent {
    calls: Arc<Calls>,
    cli: FakeCli,
    documents: BTreeMap<String, String>,
}

impl Session for FakeAgent {
    fn invocation(&self, command: &str) -> String {
        format!("${command}")
    }

    fn packs(&self) -> &[LoadedPack] {
        &[]
    }

    async fn take_turn(&mut self, next: NextTurn<'_>, log: &mut RunLog) {
        let turn = log.turns() + 1;
        self.calls.begin_turn(turn, next.prompt);
        self.cli.spends_a_dollar().await;
        self.calls.end_turn();
        log.conversation.push(ConversationTurn {
            version: FORMAT_VERSION,
            turn,
            step: next.step,
            prompt: next.prompt.into(),
            message: "Which way?".into(),
            documents: Vec::new(),
            verdict: None,
        });
    }

    fn new_documents(&self) -> &BTreeMap<String, String> {
        &self.documents
    }

    fn changed_code_in(&self, _: u32) -> bool {
        false
    }
}

/// Gives these replies, and then takes every step as done.
struct FakeOwner(RefCell<VecDeque<(OwnerAction, &'static str)>>);

impl Owner for FakeOwner {
    async fn decide(&self, _: &Config, _: &Situation<'_>, _: &Calls) -> Option<OwnerReply> {
        let (action, reply) = self.0.borrow_mut().pop_front().unwrap_or((OwnerAction::Done, ""));
        let decision = OwnerDecision { action, reply: reply.into(), told: Vec::new() };
        Some(OwnerReply { decision, stated: Vec::new() })
    }
}

fn step(command: Option<&str>, text: &str) -> Step {
    Step { command: command.map(Into::into), text: text.into(), ..Step::default() }
}

async fn drive(run: &Run, steps: &[Step], replies: &[(OwnerAction, &'static str)]) -> (RunLog, Option<Stop>) {
    let calls = Arc::new(Calls::new(run, &[], Earlier::default(), &Link::in_memory(None).await));
    let cli = FakeCli::new(&calls, run, Actor::Agent);
    let mut agent = FakeAgent { calls: calls.clone(), cli, documents: BTreeMap::new() };
    let owner = FakeOwner(RefCell::new(replies.iter().copied().collect()));
    let owner = (run.config.owner == OwnerKind::Model).then_some(&owner);
    (Driver::drive(run, steps, &calls, &mut agent, owner).await, calls.stop_reason())
}

fn typed(log: &RunLog) -> Vec<(u32, &str)> {
    log.conversation.iter().map(|turn| (turn.step, turn.prompt.as_str())).collect()
}

#[tokio::test(start_paused = true)]
async fn each_step_that_applies_is_typed_and_lasts_until_the_owner_is_done() {
    let steps = [
        step(Some("sketch"), "{task}"),
        Step { absent: true, ..step(Some("pack:plan"), "") },
        Step { only_rep: Some(2), ..step(None, "Only later.") },
        step(None, "Build: {brief}"),
    ];
    let (log, stop) = drive(&a_run(|_| {}), &steps, &[(OwnerAction::Answer, "/tmp is fine.")]).await;
    let expected = [(1, "$sketch Add it."), (1, "About that: /tmp is fine."), (4, "Build: - R1: It rounds.")];
    assert_eq!((typed(&log), stop), (expected.to_vec(), None));
    assert_eq!(log.timeline.absent, ["plan"]);
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_does_nothing_is_told_to_go_on_only_once() {
    let (log, stop) =
        drive(&a_run(|_| {}), &[step(None, "{task}")], &[(OwnerAction::Continue, "Go on."); 9]).await;
    assert_eq!((log.turns(), stop), (2, None));
}

#[tokio::test(start_paused = true)]
async fn an_interview_is_wrapped_up_in_time_and_a_cap_ends_one_that_goes_on() {
    let answers = [(OwnerAction::Answer, "So."); 20];
    // The sixth turn leaves the four that are kept for approvals, and the fourth has spent 40% of $10.
    for (run, first_wrap_up, cap) in [
        (a_run(|caps| caps.driver_turns = Some(10)), 6, Cap::DriverTurns),
        (a_run(|caps| caps.usd = Some(10.0.into())), 4, Cap::Usd),
    ] {
        let (log, stop) = drive(&run, &[step(None, "{task}")], &answers).await;
        let wraps_up =
            |turn: &&ConversationTurn| turn.verdict.as_ref().unwrap().action == OwnerAction::WrapUp;
        assert_eq!(log.conversation.iter().find(wraps_up).unwrap().turn, first_wrap_up);
        assert_eq!((log.turns(), stop), (10, Some(Stop::Capped(cap))));
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_gets_three_canned_replies_and_none_without_an_owner() {
    for (owner, turns) in [(OwnerKind::Canned, 4), (OwnerKind::None, 1)] {
        let mut run = a_run(|_| {});
        run.config.owner = owner;
        assert_eq!(drive(&run, &[step(None, "{task}")], &[]).await.0.turns(), turns);
    }
}
