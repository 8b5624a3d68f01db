use flow_bench_agents::registry::cli;
use flow_bench_agents::request::{ModelRequest, Piece};
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::ledger::{Block, LedgerLine, Thread, ToolCall, ToolResult};
use flow_bench_wire::Provider;
use futures::FutureExt;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::run::recording::call::document_of;

const TASK: &str = "Do it.";

fn result(text: &str) -> ToolResult {
    ToolResult { call_id: "call".into(), text: text.into(), is_error: false }
}

/// A subagent's prompt is its recorded id. The response runs `command`.
fn recorded(subagent: Option<&str>, span: (f64, f64), results: &[&str], command: &str) -> RecordedCall {
    let thread = subagent.map_or(Thread::Main, |id| Thread::Subagent(id.into()));
    let line = LedgerLine { turn: 1, thread: thread.clone(), at_s: span.0, ..LedgerLine::default() };
    let call = ToolCall { id: "call".into(), name: "Bash".into(), input: json!({ "command": command }) };
    let body = document_of(Provider::Anthropic, &line, vec![Block::ToolCall(call)]);
    let question = Question {
        thread,
        prompt: Some(Digest::of(subagent.unwrap_or(TASK))),
        results: results.iter().map(|text| result(text)).collect(),
        work_tree: Some("tree".into()),
    };
    RecordedCall::new(question, line, span.1, body)
}

fn playback(purpose: Purpose, calls: Vec<RecordedCall>) -> Playback {
    let playback =
        Playback::new(purpose, cli(AgentKind::Claude), Recording { calls, ..Recording::default() });
    playback.begin_turn(1, TASK);
    playback
}

/// Returns the command in the recorded response.
async fn ask(playback: &Playback, told: Option<&str>, results: &[ToolResult], tree: &str) -> Option<String> {
    let thread = told.map_or(Thread::Main, |told| Thread::Subagent(format!("new-{told}")));
    let mut pieces = vec![Piece::User(told.unwrap_or(TASK).into())];
    pieces.extend(results.iter().cloned().map(Piece::Result));
    let request = ModelRequest { thread: thread.clone(), pieces, ..ModelRequest::default() };
    let line = LedgerLine { turn: 1, thread, ..LedgerLine::default() };
    let call = playback
        .answer(&Asked {
            request: &request,
            line: &line,
            results,
            work_tree: Some(tree.into()),
            hung_up: &CancellationToken::new(),
        })
        .await?;
    Some(match Provider::Anthropic.read_response(&call.body).blocks.remove(0) {
        Block::ToolCall(call) => call.input["command"].as_str().unwrap().into(),
        other => format!("{other:?}"),
    })
}

fn two_calls() -> Vec<RecordedCall> {
    vec![
        recorded(None, (0.0, 1.0), &[], "mktemp"),
        recorded(None, (2.0, 3.0), &["/tmp/tmp.Ab3dEf9"], "rm /tmp/tmp.Ab3dEf9"),
    ]
}

#[tokio::test(start_paused = true)]
async fn a_run_goes_live_where_its_recording_ends_and_writes_on_in_the_recorded_names() {
    let playback = playback(Purpose::Resume, two_calls());
    assert_eq!(ask(&playback, None, &[], "tree").await.unwrap(), "mktemp");
    assert_eq!(
        ask(&playback, None, &[result("/tmp/tmp.Zy8xWv1")], "tree").await.unwrap(),
        "rm /tmp/tmp.Zy8xWv1"
    );
    assert_eq!((ask(&playback, None, &[], "tree").await, playback.misfits().len()), (None, 0));

    let mut live = recorded(None, (4.0, 5.0), &[], "ls /tmp/tmp.Zy8xWv1");
    playback.note_answered(&mut live);
    assert!(live.body.to_text().contains("ls /tmp/tmp.Ab3dEf9"));
}

#[tokio::test(start_paused = true)]
async fn another_result_status_or_work_tree_ends_a_resume_and_not_a_replay() {
    let same = || result("/tmp/tmp.Ab3dEf9");
    for (now, tree, why) in [
        (result("no space left"), "tree", "a tool gave another result"),
        (ToolResult { is_error: true, ..same() }, "tree", "a tool gave another result"),
        (same(), "another", "the work tree was not the same"),
    ] {
        let resume = playback(Purpose::Resume, two_calls());
        ask(&resume, None, &[], "tree").await.unwrap();
        assert_eq!(ask(&resume, None, std::slice::from_ref(&now), tree).await, None);
        assert_eq!(resume.misfits(), [format!("in turn 1, {why}, so 1 of 2 recorded responses went unused")]);
        assert_eq!((resume.kept().len(), resume.is_under_way()), (1, false));

        let replay = playback(Purpose::Replay, two_calls());
        ask(&replay, None, &[], "tree").await.unwrap();
        assert_eq!(ask(&replay, None, &[now], tree).await.unwrap(), "rm /tmp/tmp.Ab3dEf9");
    }
}

#[tokio::test(start_paused = true)]
async fn another_prompt_or_a_turn_that_ends_sooner_is_a_misfit() {
    let other_prompt = playback(Purpose::Resume, two_calls());
    other_prompt.begin_turn(1, "Do something else.");
    assert_eq!((ask(&other_prompt, None, &[], "tree").await, other_prompt.misfits().len()), (None, 1));

    let sooner = playback(Purpose::Resume, two_calls());
    sooner.end_turn();
    assert!(sooner.misfits()[0].contains("ended its turn sooner"));
}

#[tokio::test(start_paused = true)]
async fn subagents_are_known_by_their_prompts_and_answered_in_the_recorded_order() {
    let calls = vec![
        recorded(Some("quick"), (1.0, 2.0), &[], "first"),
        recorded(Some("slow"), (0.5, 9.0), &[], "second"),
    ];
    let playback = playback(Purpose::Resume, calls);
    let mut slow = std::pin::pin!(ask(&playback, Some("slow"), &[], "tree"));
    let mut unrecorded = std::pin::pin!(ask(&playback, None, &[], "tree"));
    assert_eq!((slow.as_mut().now_or_never(), unrecorded.as_mut().now_or_never()), (None, None));
    assert_eq!(ask(&playback, Some("quick"), &[], "tree").await.unwrap(), "first");
    assert_eq!(slow.await.unwrap(), "second");
    assert_eq!((unrecorded.await, playback.misfits().len()), (None, 0));
}

#[tokio::test(start_paused = true)]
async fn a_recorded_request_that_never_comes_holds_nothing_up_for_good() {
    let calls = vec![recorded(Some("gone"), (10.0, 11.0), &[], ""), recorded(None, (0.0, 12.0), &[], "late")];
    let playback = playback(Purpose::Resume, calls);
    let began = Instant::now();
    assert_eq!(ask(&playback, None, &[], "tree").await.unwrap(), "late");
    assert_eq!(began.elapsed().as_secs(), 30 + 2 * 10);
    assert_eq!(ask(&playback, None, &[], "tree").await, None);
    assert!(playback.misfits()[0].contains("did not come again"));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_the_cli_drops_again_costs_the_later_turns_nothing() {
    let mut later = recorded(None, (5.0, 6.0), &[], "later");
    later.line.turn = 2;
    let playback = playback(Purpose::Resume, vec![later]);
    let thread = Thread::Subagent("stopped".into());
    let request = ModelRequest { thread: thread.clone(), ..ModelRequest::default() };
    let line = LedgerLine { turn: 1, thread, ..LedgerLine::default() };
    let hung_up = CancellationToken::new();
    let asked = Asked { request: &request, line: &line, results: &[], work_tree: None, hung_up: &hung_up };
    let mut dropped = std::pin::pin!(playback.answer(&asked));
    assert!(dropped.as_mut().now_or_never().is_none());
    hung_up.cancel();
    assert!(dropped.await.is_none());
    playback.end_turn();
    assert_eq!((playback.is_under_way(), playback.misfits().len()), (true, 0));
}
