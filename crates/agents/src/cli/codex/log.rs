//! Codex's transcripts, and the reader of its `exec --json`.

use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_wire::json::{items, text_of};
use serde_json::Value;

use super::rollout::{Rollout, SPAWN_TOOL, copied_from, tokens};
use super::stream;
use crate::cli::deed::Deed;
use crate::cli::log::{
    CliProcess, Fact, Files, Format, Head, LoggedCall, LoggedFork, LoggedResponse, Metering, Reader,
    StatedSpend, Stored, TotalScope, Totals, Unread, loaded,
};
use crate::cli::skill_file;
use crate::cli::stream::{Ending, TurnOutput};

pub const FILES: Files = Files {
    commands: &["codex exec --json"],
    stored: Stored {
        variable: "CODEX_HOME",
        usual_folder: ".codex",
        paths: &["sessions", "archived_sessions"],
    },
    sidecars: &[],
    subagent_folder: None,
    export: None,
    database: None,
};

static STREAM: Format = Format {
    name: "codex-stream",
    writer: AgentKind::Codex,
    is_stream: true,
    covers_subagents: false,
    caveat: Some(
        "Codex's stream names no model, time or request, and a resumed or forked turn that is read alone includes the earlier ones",
    ),
    reader: || Box::<Exec>::default(),
};
static LOG: Format = Format {
    name: "codex-log",
    writer: AgentKind::Codex,
    is_stream: false,
    covers_subagents: false,
    caveat: None,
    reader: || Box::<Rollout>::default(),
};

pub fn head(record: &Value) -> Option<Head> {
    let payload = &record["payload"];
    Some(match text_of(record, "type") {
        "thread.started" | "turn.started" | "turn.completed" | "turn.failed" | "item.completed" => {
            Head::new(&STREAM, &record["thread_id"], record)
        }
        "session_meta" if payload.is_object() => {
            let parent = &payload["source"]["subagent"]["thread_spawn"]["parent_thread_id"];
            let mut head = Head::new(&LOG, &payload["id"], record).child_of(parent);
            head.fork = copied_from(payload)
                .map(|origin| LoggedFork { origin: Some(origin.into()), at: head.started });
            head
        }
        "response_item" | "event_msg" if payload.is_object() => Head::new(&LOG, &Value::Null, record),
        _ => return None,
    })
}

#[derive(Default)]
struct Exec {
    turn: TurnOutput,
}

impl Reader for Exec {
    fn read(&mut self, line: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let event: Value = serde_json::from_str(line)?;
        let kind = event["type"].as_str().ok_or(Unread::Malformed)?;
        stream::read_event(&mut self.turn, &event);
        match kind {
            "item.completed" => self.item(&event["item"], facts),
            "turn.completed" => facts.push(Fact::Totals(self.totals(&event["usage"]).into())),
            "thread.started" | "turn.started" | "turn.failed" | "item.started" | "item.updated" | "error" => {
            }
            _ => return Err(Unread::Unknown(kind.into())),
        }
        Ok(())
    }

    fn finish(&mut self, facts: &mut Vec<Fact>) {
        if self.turn.ending != Some(Ending::Finished) {
            // Such a turn states no usage, and may have had some before its first item.
            facts.push(Fact::Response(LoggedResponse {
                metering: Metering::ByTurn,
                ..LoggedResponse::default()
            }));
            facts.push(if self.turn.ending.is_some() { Fact::Failed } else { Fact::Unfinished });
        }
    }
}

impl Exec {
    fn item(&self, item: &Value, facts: &mut Vec<Fact>) {
        let id = text_of(item, "id").to_owned();
        let delegates = item["tool"] == SPAWN_TOOL;
        let calls = match text_of(item, "type") {
            "error" => return,
            "agent_message" | "reasoning" => Vec::new(),
            _ => vec![LoggedCall { id: id.clone(), delegates, deed: Deed::default(), at: None }],
        };
        facts.push(Fact::Response(LoggedResponse {
            metering: Metering::ByTurn,
            calls,
            ..LoggedResponse::default()
        }));
        let skills = skill_file::skills_read(text_of(item, "command"), text_of(item, "aggregated_output"));
        facts.extend(skills.into_iter().map(loaded));
        if delegates {
            for subagent in items(&item["receiver_thread_ids"]).filter_map(Value::as_str) {
                facts.push(Fact::Delegated { call: id.clone(), subagent: subagent.into() });
            }
        }
    }

    fn totals(&self, usage: &Value) -> Totals {
        Totals {
            id: None,
            session: self.turn.session.clone().unwrap_or_default(),
            scope: TotalScope::Session,
            process: CliProcess::Unsure,
            // Codex writes zeros when the provider stated nothing.
            running: StatedSpend {
                tokens: tokens(usage).filter(|tokens| tokens.total() > 0),
                ..StatedSpend::default()
            },
            added: None,
            main_thread: None,
            seconds: None,
            continues_turn: false,
        }
    }
}
