//! OpenCode's `run --format json`, and its messages as `opencode export` or its server lists them.

use flow_bench_protocol::ledger::ToolCall;
use flow_bench_protocol::prices::Billed;
use flow_bench_protocol::usage::{Tokens, Usd};
use serde_json::Value;

use super::{Call, Fact, Metering, Millis, Reader, Response, Unread, loaded, skill_file};
use crate::loads::{injected_skill, requested_skill};
use crate::stream::{self, Ending, TurnOutput};
use crate::wire::{items, text_of};

#[derive(Default)]
pub struct Events {
    turn: TurnOutput,
    step: Step,
    has_begun: bool,
}

impl Reader for Events {
    fn read(&mut self, line: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let event: Value = serde_json::from_str(line)?;
        let (kind, at) = (event["type"].as_str().ok_or(Unread::Malformed)?, event["timestamp"].as_i64());
        if kind == "step_start"
            && (!std::mem::replace(&mut self.has_begun, true) || self.turn.ending.is_some())
        {
            facts.push(Fact::Woken { at });
        }
        stream::opencode::read_event(&mut self.turn, &event);
        match kind {
            "tool_use" => self.step.tool(&event["part"]),
            "step_finish" => self.step.close(&event["part"], None, at, facts),
            "step_start" | "text" | "reasoning" | "error" => {}
            _ => return Err(Unread::Unknown(kind.into())),
        }
        Ok(())
    }

    fn finish(&mut self, facts: &mut Vec<Fact>) {
        facts.append(&mut self.step.after_usage);
        match self.turn.ending {
            None => facts.push(Fact::Unfinished),
            Some(Ending::Failed(_)) => facts.push(Fact::Failed),
            Some(Ending::Finished | Ending::MaxTurns) => {}
        }
    }
}

#[derive(Default)]
pub struct Messages {
    step: Step,
}

impl Reader for Messages {
    fn read(&mut self, record: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let message: Value = serde_json::from_str(record)?;
        let (info, parts) = (&message["info"], &message["parts"]);
        match text_of(info, "role") {
            "user" => {
                facts.push(Fact::Prompt { command: None, at: info["time"]["created"].as_i64() });
                facts.extend(
                    items(parts).filter_map(|part| injected_skill(text_of(part, "text"))).map(loaded),
                );
            }
            "assistant" => {
                let (model, at) = (info["modelID"].as_str(), info["time"]["completed"].as_i64());
                for part in items(parts) {
                    match text_of(part, "type") {
                        "tool" => self.step.tool(part),
                        "step-finish" => self.step.close(part, model, at, facts),
                        _ => {}
                    }
                }
                // The message repeats its last step's usage.
                if items(parts).all(|part| part["type"] != "step-finish") {
                    self.step.close(info, model, at, facts);
                }
            }
            // An export begins with a description of its session.
            "" if info["id"].is_string() => {}
            "" => return Err(Unread::Malformed),
            role => return Err(Unread::Unknown(role.into())),
        }
        Ok(())
    }

    fn finish(&mut self, facts: &mut Vec<Fact>) {
        facts.append(&mut self.step.after_usage);
    }
}

/// One request. Its usage comes after its calls and their results.
#[derive(Default)]
struct Step {
    calls: Vec<Call>,
    after_usage: Vec<Fact>,
}

impl Step {
    fn tool(&mut self, part: &Value) {
        let state = &part["state"];
        let (id, name) = (text_of(part, "callID").into(), text_of(part, "tool").into());
        let call = ToolCall { id, name, input: state["input"].clone() };
        let (input, has_succeeded) = (call.input.to_string(), state["status"] == "completed");
        if has_succeeded {
            self.after_usage.extend(requested_skill(&call).map(loaded));
        }
        if has_succeeded && skill_file::may_read(&call.name, &input) {
            let skills = skill_file::skills_read(&input, text_of(state, "output"));
            self.after_usage.extend(skills.into_iter().map(loaded));
        }
        let delegates = call.name == "task";
        if let Some(subagent) = state["metadata"]["sessionId"].as_str().filter(|_| delegates) {
            self.after_usage.push(Fact::Delegated { call: call.id.clone(), subagent: subagent.into() });
        }
        self.calls.push(Call { id: call.id, delegates, at: state["time"]["start"].as_i64() });
    }

    fn close(&mut self, finish: &Value, model: Option<&str>, at: Option<Millis>, facts: &mut Vec<Fact>) {
        // OpenCode writes a cost of zero where list prices do not apply, as under a subscription.
        let special_tier = finish["cost"].as_f64() == Some(0.0);
        let billed =
            tokens(&finish["tokens"]).map(|tokens| Billed { tokens, special_tier, ..Billed::default() });
        facts.push(Fact::Response(Response {
            id: finish["id"].as_str().map(Into::into),
            subagent: None,
            model: model.map(Into::into),
            metering: billed.map_or(Metering::Missing, Metering::Final),
            usd: finish["cost"].as_f64().filter(|cost| *cost > 0.0).map(Usd::from),
            calls: std::mem::take(&mut self.calls),
            at,
        }));
        facts.append(&mut self.after_usage);
    }
}

/// OpenCode leaves reasoning out of the output, and writes zeros when the provider stated nothing.
fn tokens(stated: &Value) -> Option<Tokens> {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let tokens = Tokens {
        input: count(&stated["input"]),
        output: count(&stated["output"]).saturating_add(count(&stated["reasoning"])),
        cache_read: count(&stated["cache"]["read"]),
        cache_write: count(&stated["cache"]["write"]),
    };
    (tokens.total() > 0).then_some(tokens)
}
