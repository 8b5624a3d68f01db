//! A run from start to finish: what was typed, and each request with its cost, its words and its calls.

use std::collections::HashMap;

use flow_bench_base::text::{clip, count};
use flow_bench_protocol::stored::ledger::{Actor, Block, Exchange, LedgerLine, Thread, ToolCall, ToolResult};
use flow_bench_protocol::stored::record::{ConversationTurn, OwnerAction};
use flow_bench_protocol::stored::stages::Fork;
use flow_bench_protocol::stored::usage::Usd;
use serde_json::Value;

use crate::evidence::{Dialogue, clean};
use crate::format;

/// Of one message, input or result. The CLIs cut their tools' output well below this.
const LONGEST_TEXT: usize = 200_000;
const GIST_CHARS: usize = 100;
/// The inputs that say most about a call, in the tools of the supported CLIs.
const TELLING_INPUTS: [&str; 9] =
    ["skill", "command", "cmd", "file_path", "filePath", "pattern", "description", "path", "name"];

/// Requests in a row that belong to one stage.
pub struct Stretch {
    pub stage: String,
    /// The number of requests, and their cost.
    pub summary: String,
    pub entries: Vec<TranscriptEntry>,
}

pub enum TranscriptEntry {
    Typed {
        turn: u32,
        text: String,
    },
    Request(ShownRequest),
    /// A turn's closing message, where no request shows it.
    Said(String),
    /// What the owner made of a turn.
    Note(String),
    /// Stands before the first request that a fork's parent had not made.
    Departure(String),
}

pub struct ShownRequest {
    pub seq: u32,
    pub cost: String,
    /// The request's thread, its tokens, and the skills that it brought.
    pub about: String,
    pub words: Vec<String>,
    pub calls: Vec<ShownCall>,
}

pub struct ShownCall {
    pub tool: String,
    /// The heart of its input, on one line.
    pub gist: String,
    pub input: String,
    pub result: Option<String>,
    pub failed: bool,
}

pub fn stretches(dialogue: &Dialogue, fork: Option<&Fork>) -> Vec<Stretch> {
    let departure = fork.and_then(|fork| fork.left_parent.as_ref());
    let mut lines: Vec<&LedgerLine> =
        dialogue.ledger.iter().filter(|line| line.actor == Actor::Agent).collect();
    lines.sort_by_key(|line| line.seq);
    let exchanges: HashMap<u32, &Exchange> =
        dialogue.exchanges.iter().map(|exchange| (exchange.seq, exchange)).collect();
    let results = dialogue.exchanges.iter().flat_map(|exchange| &exchange.results);
    let results: HashMap<&str, &ToolResult> =
        results.map(|result| (result.call_id.as_str(), result)).collect();
    let last_of_turn: HashMap<u32, u32> = lines.iter().map(|line| (line.turn, line.seq)).collect();

    let mut turns = dialogue.conversation.iter().peekable();
    let mut open_turn = None;
    let mut stretches = Vec::new();
    for lines in lines.chunk_by(|one, next| one.stage == next.stage) {
        let mut entries = Vec::new();
        for line in lines {
            while let Some(turn) = turns.next_if(|turn| turn.turn <= line.turn) {
                entries.push(typed(turn));
                open_turn = Some(turn);
                if turn.turn < line.turn {
                    close(turn, &mut entries);
                }
            }
            if let Some(left) = departure.filter(|left| left.seq == line.seq) {
                let text = format!(
                    "Here the fork left its parent. What differed: {}.",
                    format::name(&left.difference)
                );
                entries.push(TranscriptEntry::Departure(text));
            }
            entries.push(TranscriptEntry::Request(request(
                line,
                exchanges.get(&line.seq).copied(),
                &results,
            )));
            if let Some(turn) = open_turn.filter(|turn| last_of_turn.get(&turn.turn) == Some(&line.seq)) {
                close(turn, &mut entries);
            }
        }
        let usd: Option<Usd> = lines.iter().map(|line| line.usd).sum();
        let summary = format!("{}, {}", count(lines.len(), "request"), cost(usd));
        stretches.push(Stretch { stage: lines[0].stage.clone(), summary, entries });
    }
    let mut entries = Vec::new();
    for turn in turns {
        entries.push(typed(turn));
        close(turn, &mut entries);
    }
    if !entries.is_empty() {
        stretches.push(Stretch {
            stage: String::new(),
            summary: "Turns with no recorded request".into(),
            entries,
        });
    }
    stretches
}

fn text(text: &str) -> String {
    clean(&clip(text.trim_end(), LONGEST_TEXT))
}

fn cost(usd: Option<Usd>) -> String {
    usd.map_or("unpriced".into(), |usd| format::dollars(usd.dollars()))
}

fn typed(turn: &ConversationTurn) -> TranscriptEntry {
    TranscriptEntry::Typed { turn: turn.turn, text: text(&turn.prompt) }
}

/// The owner's reply is the next turn's prompt, so it is not repeated with its decision.
fn close(turn: &ConversationTurn, entries: &mut Vec<TranscriptEntry>) {
    let was_said =
        matches!(entries.last(), Some(TranscriptEntry::Request(request)) if !request.words.is_empty());
    if !was_said && !turn.message.trim().is_empty() {
        entries.push(TranscriptEntry::Said(text(&turn.message)));
    }
    let names =
        |names: &[String]| format::list(&names.iter().map(|name| format::name(name)).collect::<Vec<_>>(), 10);
    if !turn.documents.is_empty() {
        entries.push(TranscriptEntry::Note(format!(
            "Documents shown to the owner: {}.",
            names(&turn.documents)
        )));
    }
    let Some(decision) = &turn.verdict else { return };
    let action = match decision.action {
        OwnerAction::Answer => "answered",
        OwnerAction::Choose => "chose from a menu",
        OwnerAction::Approve => "approved",
        OwnerAction::Continue => "said to go on",
        OwnerAction::WrapUp => "wrapped the interview up",
        OwnerAction::Done => "took the step as done",
    };
    let told =
        if decision.told.is_empty() { String::new() } else { format!(", telling {}", names(&decision.told)) };
    entries.push(TranscriptEntry::Note(format!("The owner {action}{told}.")));
}

fn request(
    line: &LedgerLine,
    exchange: Option<&Exchange>,
    results: &HashMap<&str, &ToolResult>,
) -> ShownRequest {
    let mut about = Vec::new();
    match line.thread {
        Thread::Main => {}
        Thread::Subagent(_) => about.push("subagent".into()),
        Thread::Compaction => about.push("compaction".into()),
        Thread::Side => about.push("side call".into()),
    }
    let tokens = line.billed.tokens;
    about.push(format!(
        "{} in, {} out",
        format::tokens(tokens.prompt() as f64),
        format::tokens(tokens.output as f64)
    ));
    about.extend(line.loads.iter().map(|load| format!("loads {}", format::name(&load.name))));
    if line.shared {
        about.push("shared with its parent".into());
    }
    if !line.complete {
        about.push("broke off".into());
    }
    let mut request = ShownRequest {
        seq: line.seq,
        cost: cost(line.usd),
        about: about.join(", "),
        words: Vec::new(),
        calls: Vec::new(),
    };
    let Some(exchange) = exchange else {
        let by_name = |name: &String| ToolCall { id: String::new(), name: name.clone(), input: "".into() };
        request.calls = line.tool_calls.iter().map(|name| call(&by_name(name), None)).collect();
        return request;
    };
    for block in &exchange.response {
        match block {
            Block::Text { text: said } if !said.trim().is_empty() => request.words.push(text(said)),
            Block::ToolCall(made) => request.calls.push(call(made, results.get(made.id.as_str()).copied())),
            Block::Text { .. } | Block::Thinking { .. } => {}
        }
    }
    request
}

fn call(call: &ToolCall, result: Option<&ToolResult>) -> ShownCall {
    let telling = TELLING_INPUTS.iter().find_map(|key| call.input.get(key)?.as_str()).or(call.input.as_str());
    ShownCall {
        tool: format::name(&call.name),
        gist: format::one_line(&clip(telling.unwrap_or_default(), GIST_CHARS)),
        input: text(&readable(&call.input)),
        result: result.map(|result| text(&result.text)),
        failed: result.is_some_and(|result| result.is_error),
    }
}

/// A line for each field, with text as it was written and not as JSON.
fn readable(input: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let Some(fields) = input.as_object() else { return plain(input) };
    fields.iter().map(|(key, value)| format!("{key}: {}", plain(value))).collect::<Vec<_>>().join("\n")
}
