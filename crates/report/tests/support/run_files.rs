//! The files in a made-up run's folder.

use std::fs;
use std::path::Path;

use flow_bench_base::text::{json_document, json_line};
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::batch::RUNS_FOLDER;
use flow_bench_protocol::stored::ledger::{Actor, Block, Exchange, LedgerLine, ToolCall, ToolResult};
use flow_bench_protocol::stored::record::{ConversationTurn, OwnerAction, OwnerDecision, RunRecord};
use flow_bench_protocol::stored::usage::{Usage, Usd};

/// Each stage's cost and time, spread evenly over its requests, and one request for the owner.
pub fn ledger(record: &RunRecord) -> Vec<LedgerLine> {
    let (mut lines, mut at_s) = (Vec::new(), 0.0);
    for (turn, stage) in (1..).zip(&record.stages.stages) {
        let requests = stage.activity.requests;
        for _ in 0..requests {
            let duration_s = stage.usage.wall_s / f64::from(requests);
            lines.push(LedgerLine {
                version: FORMAT_VERSION,
                seq: lines.len() as u32 + 1,
                turn,
                stage: stage.name.clone(),
                model: super::MODEL.into(),
                status: Some(200),
                usd: stage.usage.usd.map(|usd| Usd::from_pico(usd.pico() / i64::from(requests))),
                complete: true,
                shared: record
                    .stages
                    .fork
                    .as_ref()
                    .is_some_and(|fork| lines.len() < fork.shared_requests as usize),
                at_s,
                duration_s,
                tool_calls: vec!["Bash".into()],
                rehearsal: record.rehearsal,
                ..LedgerLine::default()
            });
            at_s += duration_s;
        }
    }
    if record.stages.owner != Usage::default() {
        let (seq, usd) = (lines.len() as u32 + 1, record.stages.owner.usd);
        lines.extend(lines.last().cloned().map(|last| LedgerLine { seq, actor: Actor::Owner, usd, ..last }));
    }
    lines
}

/// `said` stands wherever an agent, a tool or the owner could have written something.
pub fn write_run_files(dir: &Path, record: &RunRecord, said: &str) {
    let folder = dir.join(RUNS_FOLDER).join(&record.name);
    fs::create_dir_all(folder.join("turn-01")).unwrap();
    let ledger = ledger(record);
    let exchange = |line: &LedgerLine| Exchange {
        version: FORMAT_VERSION,
        seq: line.seq,
        results: vec![ToolResult {
            call_id: (line.seq - 1).to_string(),
            text: said.into(),
            is_error: line.seq == 3,
        }],
        response: vec![
            Block::Text { text: format!("Now request {}.", line.seq) },
            Block::ToolCall(ToolCall {
                id: line.seq.to_string(),
                name: "Bash".into(),
                input: serde_json::json!({ "command": format!("echo {said}") }),
            }),
        ],
    };
    let turn = |turn: u32| ConversationTurn {
        version: FORMAT_VERSION,
        turn,
        step: 1,
        prompt: format!("Let customers pay in parts. {said}"),
        message: format!("May a payment exceed the balance? {said}"),
        documents: vec!["docs/design.md".into()],
        verdict: Some(OwnerDecision {
            action: OwnerAction::Answer,
            reply: said.into(),
            told: vec!["R1".into()],
        }),
    };
    let files = [
        ("score.json", json_document(&record.score)),
        ("ledger.jsonl", ledger.iter().map(json_line).collect()),
        ("exchanges.jsonl", ledger.iter().map(|line| json_line(&exchange(line))).collect()),
        ("conversation.jsonl", (1..=3).map(|number| json_line(&turn(number))).collect()),
        ("turn-01/stream.jsonl", json_line(&said)),
        (
            "diff.patch",
            format!("diff --git a/pay.ts b/pay.ts\n@@ -1,2 +1,2 @@\n let due;\n-pay();\n+// {said}\n"),
        ),
        ("test.log", format!("{said}\n31 passed\n")),
        ("pr.md", format!("# Pay in parts\n\n{said}\n")),
    ];
    for (name, text) in files {
        fs::write(folder.join(name), text).unwrap();
    }
}
