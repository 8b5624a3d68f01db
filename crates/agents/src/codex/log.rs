//! Codex's `exec --json` and its rollout files.

use std::collections::HashMap;

use flow_bench_protocol::prices::Billed;
use flow_bench_protocol::usage::Tokens;
use flow_bench_wire::json::{items, joined_text, text_of};
use flow_bench_wire::openai::tool_call;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::dialect::injected_skill;
use super::{stream, tools};
use crate::log::{
    Call, Fact, Format, Head, Metering, Millis, Process, Reader, Response, Scope, Spend, Totals, Unread,
    loaded, millis,
};
use crate::skill_file;
use crate::stream::{Ending, TurnOutput};

static STREAM: Format = Format {
    name: "codex-stream",
    writer: "Codex",
    is_stream: true,
    covers_subagents: false,
    caveat: Some(
        "Codex's stream names no model, time or request, and a resumed turn that is read alone includes the earlier ones",
    ),
    reader: || Box::<Exec>::default(),
};
static LOG: Format = Format {
    name: "codex-log",
    writer: "Codex",
    is_stream: false,
    covers_subagents: false,
    caveat: None,
    reader: || Box::<Rollout>::default(),
};

const SPAWN_TOOL: &str = "spawn_agent";

pub fn head(record: &Value) -> Option<Head> {
    let payload = &record["payload"];
    Some(match text_of(record, "type") {
        "thread.started" | "turn.started" | "turn.completed" | "turn.failed" | "item.completed" => {
            Head::new(&STREAM, &record["thread_id"], record)
        }
        "session_meta" if payload.is_object() => {
            let parent = &payload["source"]["subagent"]["thread_spawn"]["parent_thread_id"];
            Head::new(&LOG, &payload["id"], record).child_of(parent)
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
            facts.push(Fact::Response(Response { metering: Metering::ByTurn, ..Response::default() }));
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
            _ => vec![Call { id: id.clone(), delegates, at: None }],
        };
        facts.push(Fact::Response(Response { metering: Metering::ByTurn, calls, ..Response::default() }));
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
            scope: Scope::Session,
            process: Process::Unsure,
            // Codex writes zeros when the provider stated nothing.
            running: Spend { tokens: tokens(usage).filter(|tokens| tokens.total() > 0), ..Spend::default() },
            added: None,
            main_thread: None,
            seconds: None,
            continues_turn: false,
        }
    }
}

/// A response's usage can be logged after the results of its calls, so those wait for it.
#[derive(Default)]
struct Rollout {
    session: String,
    model: Option<String>,
    total: Option<Tokens>,
    calls: Vec<Call>,
    after_usage: Vec<Fact>,
    /// The input of each call that may read a skill's file.
    reads: HashMap<String, String>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<&'a str>,
    payload: Option<&'a RawValue>,
}

impl Reader for Rollout {
    fn read(&mut self, line: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let envelope: Envelope<'_> = serde_json::from_str(line)?;
        let payload = || serde_json::from_str::<Value>(envelope.payload.map_or("", RawValue::get));
        let at = envelope.timestamp.and_then(millis);
        match envelope.kind.as_str() {
            "session_meta" => self.session = text_of(&payload()?, "id").into(),
            "turn_context" => self.model = payload()?["model"].as_str().map(Into::into),
            "event_msg" => self.event(&payload()?, at, facts),
            "response_item" => self.item(&payload()?, at, facts),
            "compacted" | "world_state" => {}
            _ => return Err(Unread::Unknown(envelope.kind)),
        }
        Ok(())
    }

    fn finish(&mut self, facts: &mut Vec<Fact>) {
        if !self.calls.is_empty() {
            facts.push(Fact::Unfinished);
        }
        facts.append(&mut self.after_usage);
    }
}

impl Rollout {
    fn event(&mut self, event: &Value, at: Option<Millis>, facts: &mut Vec<Fact>) {
        match text_of(event, "type") {
            "user_message" => facts.push(Fact::Prompt { command: None, at }),
            "task_started" => facts.push(Fact::Woken { at }),
            "token_count" => {
                // The event is repeated whenever a rate limit changes.
                let total = tokens(&event["info"]["total_token_usage"]);
                let Some(total) = total.filter(|total| self.total.replace(*total) != Some(*total)) else {
                    return;
                };
                let last = tokens(&event["info"]["last_token_usage"]);
                facts.push(Fact::Response(Response {
                    id: Some(format!("{}#{}", self.session, total.total())),
                    model: self.model.clone(),
                    metering: last.map_or(Metering::Missing, |tokens| {
                        Metering::Final(Billed { tokens, ..Billed::default() })
                    }),
                    calls: std::mem::take(&mut self.calls),
                    at,
                    ..Response::default()
                }));
                facts.append(&mut self.after_usage);
            }
            _ => {}
        }
    }

    fn item(&mut self, item: &Value, at: Option<Millis>, facts: &mut Vec<Fact>) {
        let kind = text_of(item, "type");
        if kind.ends_with("_call") {
            let call = tool_call(item);
            let input = call.input.to_string();
            if skill_file::may_read(&tools::READERS, text_of(item, "name"), &input) {
                self.reads.insert(call.id.clone(), input);
            }
            let delegates = item["name"] == SPAWN_TOOL;
            // Whether it started is known only from the subagent's own file.
            if delegates {
                self.after_usage.push(Fact::Delegated { call: call.id.clone(), subagent: call.id.clone() });
            }
            self.calls.push(Call { id: call.id, delegates, at });
        } else if let Some(input) = self.reads.remove(text_of(item, "call_id")) {
            let output = joined_text(&item["output"]);
            let loads = skill_file::skills_read(&input, &output).into_iter().map(loaded);
            if self.calls.is_empty() { facts.extend(loads) } else { self.after_usage.extend(loads) }
        } else if item["role"] == "user" {
            facts.extend(
                items(&item["content"]).filter_map(|part| injected_skill(text_of(part, "text"))).map(loaded),
            );
        }
    }
}

/// Codex counts cached tokens as input too.
fn tokens(usage: &Value) -> Option<Tokens> {
    let cached = |key: &str| usage[key].as_u64().unwrap_or(0);
    let (cache_read, cache_write) = (cached("cached_input_tokens"), cached("cache_write_input_tokens"));
    let input = usage["input_tokens"].as_u64()?.checked_sub(cache_read)?.checked_sub(cache_write)?;
    Some(Tokens { input, output: usage["output_tokens"].as_u64()?, cache_read, cache_write })
}
