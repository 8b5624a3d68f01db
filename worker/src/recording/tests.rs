use flow_bench_agents::cli::registry::cli;
use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::ledger::{Block, LedgerLine, Thread, ToolCall, ToolResult};
use flow_bench_protocol::stored::recording::JournalLine;
use flow_bench_wire::Provider;
use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::*;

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
    let key = CallKey {
        thread,
        prompt: Some(Digest::of(subagent.unwrap_or(TASK))),
        results: results.iter().map(|text| result(text)).collect(),
        work_tree: Some("tree".into()),
    };
    RecordedCall::new(key, line, span.1, body)
}

fn rebuilt_from(on_miss: OnMiss, earlier: Earlier, journal: Option<Journal>) -> Recording {
    let callers =
        Callers { cli: cli(AgentKind::Claude), agents: Provider::Anthropic, owners: Provider::Anthropic };
    let recording = Recording::new(callers, None, earlier, on_miss, journal);
    recording.begin_turn(1, TASK);
    recording
}

fn playback(on_miss: OnMiss, calls: Vec<RecordedCall>) -> Recording {
    rebuilt_from(on_miss, Earlier { calls, ..Earlier::default() }, None)
}

/// A request of a conversation that has had these results, of which the last is new.
struct Asking {
    body: Arc<Value>,
    request: ModelRequest,
    line: LedgerLine,
    results: Vec<ToolResult>,
    hung_up: CancellationToken,
}

impl Asking {
    fn new(told: Option<&str>, results: &[ToolResult]) -> Self {
        let thread = told.map_or(Thread::Main, |told| Thread::Subagent(format!("new-{told}")));
        let mut pieces = vec![Piece::User(told.unwrap_or(TASK).into())];
        pieces.extend(results.iter().cloned().map(Piece::Result));
        let message = |result: &ToolResult| json!({"content": [{"tool_use_id": result.call_id, "content": result.text}]});
        Self {
            body: Arc::new(json!({"messages": Vec::from_iter(results.iter().map(message))})),
            request: ModelRequest { thread: thread.clone(), pieces, ..ModelRequest::default() },
            line: LedgerLine { turn: 1, thread, ..LedgerLine::default() },
            results: results.last().into_iter().cloned().collect(),
            hung_up: CancellationToken::new(),
        }
    }

    fn in_tree(&self, tree: &str) -> Incoming<'_> {
        let Self { body, request, line, results, hung_up } = self;
        Incoming { body, request, line, results, work_tree: Some(tree.into()), hung_up }
    }
}

fn command_in(body: &ResponseBody) -> String {
    match Provider::Anthropic.read_response(body).blocks.remove(0) {
        Block::ToolCall(call) => call.input["command"].as_str().unwrap().into(),
        other => format!("{other:?}"),
    }
}

/// Returns the command in the recorded response.
async fn ask(
    recording: &Recording,
    told: Option<&str>,
    results: &[ToolResult],
    tree: &str,
) -> Option<String> {
    Some(command_in(&recording.answer(&Asking::new(told, results).in_tree(tree)).await?.body))
}

fn two_calls() -> Vec<RecordedCall> {
    vec![
        recorded(None, (0.0, 1.0), &[], "mktemp"),
        recorded(None, (2.0, 3.0), &["/tmp/tmp.Ab3dEf9"], "rm /tmp/tmp.Ab3dEf9"),
    ]
}

/// One attempt at a run whose tools give these results, and whose model lists the first of them each time.
/// Returns what the provider was shown in each live request, and the commands that the CLI got.
async fn attempt(
    journal: &Arc<Mutex<String>>,
    lease: &'static str,
    texts: &[&str],
) -> (Vec<String>, Vec<String>) {
    let earlier = Earlier::of_journal(journal.lock().as_bytes());
    let lines = journal.clone();
    let write = move |entry| *lines.lock() += &json_line(&JournalLine { lease: lease.into(), entry });
    let recording = rebuilt_from(OnMiss::GoLive, earlier, Some(Journal::new(write)));
    let (mut results, mut shown, mut commands) = (Vec::new(), Vec::new(), Vec::new());
    for (index, text) in texts.iter().enumerate() {
        results.push(ToolResult { call_id: index.to_string(), ..result(text) });
        let asking = Asking::new(None, &results);
        if let Some(call) = recording.answer(&asking.in_tree("tree")).await {
            commands.push(command_in(&call.body));
            continue;
        }
        let outgoing = recording.outgoing(&asking.in_tree("tree"));
        let messages = outgoing.reworded().unwrap_or(&asking.body)["messages"].as_array().unwrap();
        let seen: Vec<&str> =
            messages.iter().map(|message| message["content"][0]["content"].as_str().unwrap()).collect();
        shown.push(seen.join(" | "));
        let RecordedCall { line, body, .. } = recorded(None, (0.0, 0.0), &[], &format!("ls {}", seen[0]));
        commands.push(command_in(&recording.renamed(&body).unwrap_or(body.clone())));
        recording.add(outgoing, line, 0.0, body);
    }
    assert_eq!(
        (recording.went_live_early(), recording.text().unwrap().lines().count()),
        (vec![], texts.len())
    );
    (shown, commands)
}

#[tokio::test(start_paused = true)]
async fn after_each_break_the_model_sees_one_unbroken_run_and_the_sandbox_its_own_names() {
    let journal = Arc::default();
    attempt(&journal, "first", &["/tmp/tmp.Ab3dEf9", "a, b in 3 ms"]).await;

    let (shown, commands) =
        attempt(&journal, "second", &["/tmp/tmp.Zy8xWv1", "b, a in 41 ms", "in /tmp/tmp.Zy8xWv1"]).await;
    assert_eq!(shown, ["/tmp/tmp.Ab3dEf9 | a, b in 3 ms | in /tmp/tmp.Ab3dEf9"]);
    assert_eq!(commands, ["ls /tmp/tmp.Zy8xWv1"; 3]);

    let (shown, commands) =
        attempt(&journal, "third", &["/tmp/tmp.Qq1wEe2", "a in 5 ms, b", "there", "ok"]).await;
    assert_eq!(shown, ["/tmp/tmp.Ab3dEf9 | a, b in 3 ms | in /tmp/tmp.Ab3dEf9 | ok"]);
    assert_eq!(commands, ["ls /tmp/tmp.Qq1wEe2"; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_journal_without_requests_still_gives_the_model_its_recorded_results() {
    let calls = vec![recorded(None, (0.0, 1.0), &["2 passed in 3 ms"], "ls")];
    let resume = playback(OnMiss::GoLive, calls);
    let mut results = vec![result("2 passed in 41 ms")];
    ask(&resume, None, &results, "tree").await.unwrap();
    results.push(ToolResult { call_id: "next".into(), ..result("2 passed in 41 ms") });
    let outgoing = resume.outgoing(&Asking::new(None, &results).in_tree("tree"));
    let shown =
        |index: usize| outgoing.reworded().unwrap()["messages"][index]["content"][0]["content"].clone();
    assert_eq!([shown(0), shown(1)], ["2 passed in 3 ms", "2 passed in 41 ms"]);
}

#[tokio::test(start_paused = true)]
async fn another_status_or_work_tree_ends_a_resume_and_not_a_replay() {
    let same = || result("/tmp/tmp.Ab3dEf9");
    for (now, tree, why) in [
        (result("Process exited with code 1"), "tree", "a tool ended in another way"),
        (ToolResult { is_error: true, ..same() }, "tree", "a tool ended in another way"),
        (same(), "another", "the work tree was not the same"),
    ] {
        let resume = playback(OnMiss::GoLive, two_calls());
        ask(&resume, None, &[], "tree").await.unwrap();
        assert_eq!(ask(&resume, None, std::slice::from_ref(&now), tree).await, None);
        assert_eq!(
            resume.went_live_early(),
            [format!("in turn 1, {why}, so 1 of 2 recorded responses went unused")]
        );
        assert_eq!((resume.text().unwrap().lines().count(), resume.has_responses_left()), (1, false));

        let replay = playback(OnMiss::MakeDo, two_calls());
        ask(&replay, None, &[], "tree").await.unwrap();
        assert_eq!(ask(&replay, None, &[now], tree).await.unwrap(), "rm /tmp/tmp.Ab3dEf9");
    }
}

#[tokio::test(start_paused = true)]
async fn another_prompt_or_a_turn_that_ends_sooner_ends_a_resume() {
    let other_prompt = playback(OnMiss::GoLive, two_calls());
    other_prompt.begin_turn(1, "Do something else.");
    assert_eq!(
        (ask(&other_prompt, None, &[], "tree").await, other_prompt.went_live_early().len()),
        (None, 1)
    );

    let sooner = playback(OnMiss::GoLive, two_calls());
    sooner.end_turn();
    assert!(sooner.went_live_early()[0].contains("ended its turn sooner"));
}

#[tokio::test(start_paused = true)]
async fn subagents_are_known_by_their_prompts_and_answered_in_the_recorded_order() {
    let calls = vec![
        recorded(Some("quick"), (1.0, 2.0), &[], "first"),
        recorded(Some("slow"), (0.5, 9.0), &[], "second"),
    ];
    let playback = playback(OnMiss::GoLive, calls);
    let mut slow = std::pin::pin!(ask(&playback, Some("slow"), &[], "tree"));
    let mut unrecorded = std::pin::pin!(ask(&playback, None, &[], "tree"));
    assert_eq!((slow.as_mut().now_or_never(), unrecorded.as_mut().now_or_never()), (None, None));
    assert_eq!(ask(&playback, Some("quick"), &[], "tree").await.unwrap(), "first");
    assert_eq!(slow.await.unwrap(), "second");
    assert_eq!((unrecorded.await, playback.went_live_early().len()), (None, 0));
}

#[tokio::test(start_paused = true)]
async fn a_recorded_request_that_never_comes_holds_nothing_up_for_good() {
    let calls = vec![recorded(Some("gone"), (10.0, 11.0), &[], ""), recorded(None, (0.0, 12.0), &[], "late")];
    let playback = playback(OnMiss::GoLive, calls);
    let began = Instant::now();
    assert_eq!(ask(&playback, None, &[], "tree").await.unwrap(), "late");
    assert_eq!(began.elapsed().as_secs(), 30 + 2 * 10);
    assert_eq!(ask(&playback, None, &[], "tree").await, None);
    assert!(playback.went_live_early()[0].contains("did not come again"));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_the_cli_drops_again_costs_the_later_turns_nothing() {
    let mut later = recorded(None, (5.0, 6.0), &[], "later");
    later.line.turn = 2;
    let playback = playback(OnMiss::GoLive, vec![later]);
    let asking = Asking::new(Some("stopped"), &[]);
    let incoming = asking.in_tree("tree");
    let mut dropped = std::pin::pin!(playback.answer(&incoming));
    assert!(dropped.as_mut().now_or_never().is_none());
    asking.hung_up.cancel();
    assert!(dropped.await.is_none());
    playback.end_turn();
    assert_eq!((playback.has_responses_left(), playback.went_live_early().len()), (true, 0));
}
