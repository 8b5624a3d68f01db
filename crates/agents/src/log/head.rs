//! What the first records of a file say it is.

use serde_json::Value;

use super::{Millis, millis};
use crate::wire::text_of;

/// A stream is what a CLI prints; a log is what it stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    ClaudeStream,
    ClaudeLog,
    CodexStream,
    CodexLog,
    OpenCodeStream,
    OpenCodeLog,
}

impl Format {
    pub fn is_stream(self) -> bool {
        matches!(self, Self::ClaudeStream | Self::CodexStream | Self::OpenCodeStream)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeStream => "claude-stream",
            Self::ClaudeLog => "claude-log",
            Self::CodexStream => "codex-stream",
            Self::CodexLog => "codex-log",
            Self::OpenCodeStream => "opencode-stream",
            Self::OpenCodeLog => "opencode-log",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub format: Format,
    /// Without it, a later record may tell more.
    pub session: Option<String>,
    /// The session that started this one as a subagent.
    pub parent: Option<String>,
    pub started: Option<Millis>,
}

impl Head {
    /// `None` if no transcript is known by such a record.
    pub fn of(record: &Value) -> Option<Self> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let stamp = &record["timestamp"];
        let started = stamp.as_i64().or_else(|| millis(stamp.as_str()?));
        let head = |format, session| Self { format, session: text(session), parent: None, started };
        let (payload, info) = (&record["payload"], &record["info"]);
        let is_message = record["message"]["role"].is_string() || record["message"]["usage"].is_object();
        Some(match text_of(record, "type") {
            "thread.started" | "turn.started" | "turn.completed" | "turn.failed" | "item.completed" => {
                head(Format::CodexStream, &record["thread_id"])
            }
            "session_meta" if payload.is_object() => Self {
                parent: text(&payload["source"]["subagent"]["thread_spawn"]["parent_thread_id"]),
                ..head(Format::CodexLog, &payload["id"])
            },
            "response_item" | "event_msg" if payload.is_object() => head(Format::CodexLog, &Value::Null),
            "step_start" | "step_finish" | "text" | "tool_use" | "error"
                if record["sessionID"].is_string() =>
            {
                head(Format::OpenCodeStream, &record["sessionID"])
            }
            "" if info["role"].is_string() && record["parts"].is_array() => {
                head(Format::OpenCodeLog, &info["sessionID"])
            }
            "" if info["id"].is_string() && info["time"]["created"].is_i64() => Self {
                parent: text(&info["parentID"]),
                started: info["time"]["created"].as_i64(),
                ..head(Format::OpenCodeLog, &info["id"])
            },
            "user" | "assistant" if is_message && record["sessionId"].is_string() => {
                match record["agentId"].is_string() {
                    true => Self {
                        parent: text(&record["sessionId"]),
                        ..head(Format::ClaudeLog, &record["agentId"])
                    },
                    false => head(Format::ClaudeLog, &record["sessionId"]),
                }
            }
            "user" | "assistant" if is_message && record["session_id"].is_null() => {
                head(Format::ClaudeLog, &Value::Null)
            }
            "user" | "assistant" if is_message => head(Format::ClaudeStream, &record["session_id"]),
            "system" if record["subtype"] == "init" => head(Format::ClaudeStream, &record["session_id"]),
            "result" if record["total_cost_usd"].is_number() => {
                head(Format::ClaudeStream, &record["session_id"])
            }
            // All that is left of a session that was opened and never used.
            "summary" | "file-history-snapshot" | "queue-operation" => head(Format::ClaudeLog, &Value::Null),
            _ => return None,
        })
    }
}
