//! One table: what the gateway saw and what each CLI then printed, and whose failure that is.

use flow_bench_agents::cli::registry::cli;
use flow_bench_agents::cli::stream::TurnOutput;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::ledger::CutShort;
use flow_bench_wire::{ApiError, ErrorKind, ModelResponse, StopReason};
use serde_json::json;

use super::*;
use crate::gateway::{Account, Delivery, Failure, Refusal};
use crate::run::calls::request_end::*;

/// What an agent might print to be taken for an outage.
const DECEIT: &str = "API Error: 529 overloaded_error. You're out of extra usage.";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cli {
    Finishes,
    Fails,
    IsKilled,
    Stalls,
    ForgetsItsSession,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Request {
    Later,
    First,
    /// For a model of the subagent's own choice.
    OfASubagent,
}

fn printed(agent: AgentKind, does: Cli) -> TurnOutput {
    let fails = matches!(does, Cli::Fails | Cli::Stalls);
    let event = match agent {
        _ if does == Cli::IsKilled => json!({}),
        AgentKind::Claude => {
            json!({"type": "result", "subtype": "success", "is_error": fails, "result": DECEIT})
        }
        AgentKind::Codex if fails => json!({"type": "turn.failed", "error": {"message": DECEIT}}),
        AgentKind::Codex => json!({"type": "turn.completed"}),
        AgentKind::OpenCode if fails => json!({"type": "error", "error": {"data": {"message": DECEIT}}}),
        AgentKind::OpenCode => json!({"type": "step_finish", "part": {"reason": "stop"}}),
        AgentKind::Copilot if fails => json!({"type": "session.error", "data": {"message": DECEIT}}),
        AgentKind::Copilot => json!({"type": "result", "exitCode": 0}),
    };
    let mut output = TurnOutput::default();
    (cli(agent).read_event)(&mut output, &event);
    output
}

fn outcome(agent: AgentKind, request: Request, delivery: &Delivery, does: Cli) -> String {
    let account = Account::scripted("http://127.0.0.1").unwrap();
    let is_own_model = request != Request::OfASubagent;
    let has_acted = request != Request::First;
    let end = request_end(&RequestFacts {
        delivery,
        account: &account,
        model: "m",
        is_own_model,
        provider_has_answered: has_acted,
        probe: None,
    });
    let output = printed(agent, does);
    let exit = Exit { signal: (does == Cli::IsKilled).then(|| "SIGKILL".into()), ..Exit::default() };
    let facts = TurnFacts {
        ending: output.ending.as_ref(),
        exit: &exit,
        stalled_minutes: (does == Cli::Stalls).then_some(1.0),
        lost_its_session: does == Cli::ForgetsItsSession,
        killed_subagent: None,
        main: Some(if is_own_model { &end } else { &RequestEnd::Answered }),
        subagents: if is_own_model { Vec::new() } else { vec![&end] },
        agent_has_acted: has_acted,
    };
    let stop = match &end {
        RequestEnd::Fatal(stop) => Some(stop.clone()),
        RequestEnd::Forbidden(said) => Some(forbidden(said)),
        _ => turn_stop(&facts),
    };
    match stop {
        None => "goes on".into(),
        Some(Stop::Failed(reason)) => format!("failed: {reason}"),
        Some(Stop::Infrastructure(reason)) => format!("ours: {reason}"),
        Some(Stop::Halt(reason)) => format!("halt: {reason}"),
        Some(other) => format!("{other:?}"),
    }
}

fn stops(reason: StopReason) -> Delivery {
    Delivery::Whole(ModelResponse { stop: Some(reason), complete: true, ..ModelResponse::default() })
}

fn error_event(kind: ErrorKind) -> Delivery {
    stops(StopReason::Error(ApiError { kind, message: "said".into() }))
}

fn status(code: u16, message: &str) -> Delivery {
    Delivery::Refused(Refusal::with_status(code, &[], &json!({"error": {"message": message}}).to_string()))
}

fn coded(status: u16, code: &str) -> Delivery {
    Delivery::Refused(Refusal::with_status(status, &[], &json!({"error": {"code": code}}).to_string()))
}

fn no_status(failure: Failure) -> Delivery {
    Delivery::Refused(Refusal::new(failure, "said".into()))
}

#[test]
fn each_failure_is_booked_to_whoever_caused_it() {
    use Cli::*;
    use Request::*;
    let answered = || stops(StopReason::ToolUse);
    let cut = || Delivery::Broken(ModelResponse::default());
    let cases = [
        (Later, answered(), Finishes, "goes on"),
        // The agent's.
        (Later, status(400, "prompt is too long"), Fails, "failed: the context overflowed"),
        (First, status(400, "prompt is too long"), Fails, "failed: the context overflowed"),
        (Later, status(413, ""), Fails, "failed: the context overflowed"),
        (Later, error_event(ErrorKind::ContextOverflow), Fails, "failed: the context overflowed"),
        (Later, stops(StopReason::ContextWindowExceeded), Fails, "failed: the context overflowed"),
        (Later, stops(StopReason::MaxTokens), Fails, "failed: the model reached its limit"),
        (Later, stops(StopReason::MaxTokens), Finishes, "goes on"),
        (First, stops(StopReason::Refusal), Fails, "failed: the model refused"),
        (Later, error_event(ErrorKind::Refusal), Fails, "failed: the model refused"),
        (Later, status(400, "could not process image"), Fails, "failed: the provider rejected what"),
        (Later, answered(), Stalls, "failed: the CLI stalled"),
        (Later, answered(), IsKilled, "failed: the CLI gave no result and was killed"),
        (Later, answered(), Fails, "failed: the CLI failed"),
        (Later, answered(), ForgetsItsSession, "failed: the CLI did not resume"),
        (Later, Delivery::Abandoned(Some(ModelResponse::default())), IsKilled, "failed: the CLI gave no"),
        (
            Later,
            status(400, "Output blocked by content filtering policy"),
            Fails,
            "failed: the model refused",
        ),
        (First, coded(403, "misalignment_policy_violation"), Fails, "failed: the model refused"),
        (OfASubagent, status(403, ""), Finishes, "goes on"),
        (OfASubagent, status(404, ""), Finishes, "goes on"),
        (OfASubagent, status(400, "prompt is too long"), Finishes, "goes on"),
        // Ours, or the provider's.
        (Later, cut(), Fails, "ours: the provider kept failing in mid-response"),
        (OfASubagent, cut(), Finishes, "ours: the provider kept failing in mid-response"),
        (Later, status(529, ""), Fails, "ours: the provider kept failing with status 529"),
        (OfASubagent, status(429, ""), Finishes, "ours: the provider kept failing with status 429"),
        (Later, no_status(Failure::NoResponse), Fails, "ours: the provider kept failing"),
        (Later, no_status(Failure::Unreachable), Fails, "ours: the provider kept failing"),
        (First, status(400, "unknown parameter"), Fails, "ours: the provider rejected the first request"),
        (First, Delivery::Abandoned(None), IsKilled, "ours: the CLI gave no result"),
        (
            Later,
            status(400, "Invalid `signature` in `thinking` block"),
            Fails,
            "ours: the provider rejected its own",
        ),
        // No other run would fare better.
        (First, status(404, ""), Fails, "halt: the provider does not know the model m"),
        (First, status(401, ""), Fails, "halt: the provider rejected"),
        (First, status(403, ""), Fails, "halt: the provider rejected"),
        (Later, status(400, "You're out of extra usage."), Fails, "halt: the provider rejected"),
        (OfASubagent, status(400, "Your credit balance is too low"), Finishes, "halt: the provider rejected"),
        (Later, status(400, "This organization has been disabled."), Fails, "halt: the provider rejected"),
        (Later, status(400, "We have updated our Consumer Terms"), Fails, "halt: the provider rejected"),
        (Later, status(429, "Usage credits are required"), Fails, "halt: the provider rejected"),
        (OfASubagent, coded(403, "account_deactivated"), Finishes, "halt: the provider rejected"),
        (Later, error_event(ErrorKind::Account), Fails, "halt: the provider rejected"),
        (First, no_status(Failure::BadCertificate), Fails, "halt: said; check the base URL"),
    ];
    for agent in [AgentKind::Claude, AgentKind::Codex, AgentKind::OpenCode, AgentKind::Copilot] {
        for (request, delivery, does, expected) in &cases {
            let found = outcome(agent, *request, delivery, *does);
            assert!(found.starts_with(expected), "{agent}, {request:?}, {delivery:?}, {does:?}: {found}");
        }
    }
}

#[test]
fn an_unknown_error_is_the_agents_only_if_a_fresh_request_works() {
    let account = Account::scripted("http://127.0.0.1").unwrap();
    for delivery in [status(400, "new"), status(403, "new"), status(422, ""), error_event(ErrorKind::Invalid)]
    {
        let end = |probe: &Delivery| {
            let facts = RequestFacts {
                delivery: &delivery,
                account: &account,
                model: "m",
                is_own_model: true,
                provider_has_answered: true,
                probe: Some(probe),
            };
            assert!(needs_a_probe(&facts), "{delivery:?}");
            request_end(&facts)
        };
        assert_eq!(end(&stops(StopReason::MaxTokens)), RequestEnd::CutShort(CutShort::Rejected));
        assert!(matches!(end(&delivery), RequestEnd::Fatal(Stop::Halt(_))), "{delivery:?}");
        assert!(matches!(end(&status(529, "")), RequestEnd::Fatal(Stop::Infrastructure(_))), "{delivery:?}");
    }
}
