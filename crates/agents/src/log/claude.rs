//! Claude Code's stream-json and its session logs, which share their messages.

use std::collections::HashMap;

use flow_bench_protocol::ledger::ToolCall;
use serde_json::Value;
use serde_json::value::RawValue;

use super::claude_record::{Block, Kind, Message, Record};
use super::{Call, Fact, Metering, Millis, Process, Reader, Response, Scope, Unread};
use super::{claude_totals, millis, skill_file};
use crate::loads::{requested_skill, typed_command};
use crate::stream::{self, Ending, TurnOutput};
use crate::wire::anthropic::update_usage;
use crate::wire::{joined_text, text_of};

/// Types that are known to bear on neither stages nor cost.
const IDLE_TYPES: [&str; 23] = [
    "agent-name",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attachment",
    "call-started",
    "control_request",
    "control_response",
    "custom-title",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "rate_limit_event",
    "summary",
    "tool_progress",
    "tools-used",
    "worktree-state",
];
/// The model of a message that the CLI wrote itself, such as an error.
const NO_MODEL: &str = "<synthetic>";

pub struct Events {
    is_stream: bool,
    scope: Scope,
    /// Of the next result.
    process: Process,
    is_mid_turn: bool,
    awaited: HashMap<String, Awaited>,
    /// The message that each thread is streaming, under `--include-partial-messages`.
    streaming: HashMap<Option<String>, String>,
}

/// A call whose result matters.
enum Awaited {
    Skill(String),
    SkillFile { input: String },
    Subagent,
}

impl Reader for Events {
    fn read(&mut self, line: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let record = match serde_json::from_str::<Record<'_>>(line) {
            Ok(record) => record,
            Err(_) => return self.other(&serde_json::from_str::<Kind>(line)?.kind, line, facts),
        };
        match &*record.kind {
            "user" | "assistant" => {
                let unnamed = record.is_sidechain.and_then(|is_sidechain| is_sidechain.then_some(""));
                let subagent = record.agent_id.or(record.parent_call).or(unnamed);
                self.message(record, subagent, facts)
            }
            "progress" => {
                let Some(data) = record.data else { return Ok(()) };
                let inner =
                    data.message.and_then(|inner| serde_json::from_str::<Record<'_>>(inner.get()).ok());
                let Some(inner) = inner.filter(|inner| inner.message.is_some()) else { return Ok(()) };
                let subagent = record.parent_call.or(data.agent_id).unwrap_or_default();
                self.message(inner, Some(subagent), facts)
            }
            "system" if record.subtype != Some("init") => {
                facts.extend((record.subtype == Some("compact_boundary")).then_some(Fact::Compacted));
                Ok(())
            }
            kind => self.other(kind, line, facts),
        }
    }

    fn finish(&mut self, facts: &mut Vec<Fact>) {
        facts.extend((self.is_stream && self.is_mid_turn).then_some(Fact::Unfinished));
    }
}

impl Events {
    pub fn new(is_stream: bool) -> Self {
        let (awaited, streaming) = Default::default();
        Self {
            is_stream,
            scope: Scope::Unknown,
            process: Process::New,
            is_mid_turn: false,
            awaited,
            streaming,
        }
    }

    /// The rare records, which can afford to be parsed whole.
    fn other(&mut self, kind: &str, line: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let event = || serde_json::from_str::<Value>(line);
        match kind {
            "system" => self.system(&event()?),
            "result" => self.result(&event()?, facts),
            "stream_event" => facts.extend(self.partial_message(&event()?).map(Fact::Response)),
            "cost-state" => facts.push(Fact::Totals(claude_totals::of_cost_state(&event()?).into())),
            "user" | "assistant" | "progress" => return Err(Unread::Malformed),
            _ if IDLE_TYPES.contains(&kind) => {}
            _ => return Err(Unread::Unknown(kind.into())),
        }
        Ok(())
    }

    fn system(&mut self, event: &Value) {
        if event["subtype"] == "init" {
            (self.scope, self.is_mid_turn) = (claude_totals::scope(event), true);
            // A process that serves several prompts says `init` for each.
            if self.process == Process::Same {
                self.process = Process::Unsure;
            }
        }
    }

    fn result(&mut self, event: &Value, facts: &mut Vec<Fact>) {
        let mut turn = TurnOutput::default();
        stream::claude::read_event(&mut turn, event);
        facts.push(Fact::Totals(claude_totals::of_result(event, self.scope, self.process).into()));
        facts.extend((turn.ending != Some(Ending::Finished)).then_some(Fact::Failed));
        (self.process, self.is_mid_turn) = (Process::Same, false);
    }

    fn partial_message(&mut self, wrapper: &Value) -> Option<Response> {
        let (event, subagent) = (&wrapper["event"], wrapper["parent_tool_use_id"].as_str().map(String::from));
        match text_of(event, "type") {
            "message_start" => {
                self.streaming.insert(subagent, event["message"]["id"].as_str()?.into());
                None
            }
            "message_delta" => {
                let mut billed = None;
                update_usage(&mut billed, &event["usage"]);
                let id = Some(self.streaming.remove(&subagent)?);
                Some(Response { id, subagent, metering: Metering::Final(billed?), ..Response::default() })
            }
            _ => None,
        }
    }

    fn message(
        &mut self,
        record: Record<'_>,
        subagent: Option<&str>,
        facts: &mut Vec<Fact>,
    ) -> Result<(), Unread> {
        let (message, at) = (record.message.ok_or(Unread::Malformed)?, record.timestamp.and_then(millis));
        if record.kind == "assistant" {
            facts.extend(self.response(message, subagent, at).map(Fact::Response));
            return Ok(());
        }
        let blocks = &message.content.0;
        if blocks.iter().any(|block| block.kind == "tool_result") {
            for block in blocks {
                self.tool_result(block, record.tool_use_result, subagent.is_some(), facts);
            }
        } else if subagent.is_none() {
            let from_cli = [record.is_meta, record.is_synthetic, record.is_compact_summary]
                .contains(&Some(true))
                || blocks.iter().any(|block| block.text.starts_with("<task-notification>"));
            let command = blocks.iter().find_map(|block| typed_command(&block.text)).map(Into::into);
            facts.push(if from_cli { Fact::Woken { at } } else { Fact::Prompt { command, at } });
        }
        Ok(())
    }

    fn response(
        &mut self,
        message: Message<'_>,
        subagent: Option<&str>,
        at: Option<Millis>,
    ) -> Option<Response> {
        if message.model.as_deref() == Some(NO_MODEL) {
            return None;
        }
        self.is_mid_turn = true;
        let mut billed = None;
        update_usage(&mut billed, &message.usage);
        let metering = match (billed, message.stop_reason) {
            (Some(billed), Some(_)) => Metering::Final(billed),
            (Some(billed), None) => Metering::Early(billed),
            (None, _) => Metering::Missing,
        };
        let calls = message.content.0.iter().filter(|block| block.kind == "tool_use");
        Some(Response {
            id: message.id,
            subagent: subagent.map(Into::into),
            model: message.model,
            metering,
            usd: None,
            calls: calls.map(|block| self.call(block, at)).collect(),
            at,
        })
    }

    fn call(&mut self, block: &Block<'_>, at: Option<Millis>) -> Call {
        let (id, input) = (block.id.unwrap_or_default(), block.input.map_or("", RawValue::get));
        let awaited = match &*block.name {
            "Agent" | "Task" => Some(Awaited::Subagent),
            "Skill" => {
                let input = serde_json::from_str(input).unwrap_or_default();
                let call = ToolCall { id: id.into(), name: block.name.to_string(), input };
                requested_skill(&call).map(|skill| Awaited::Skill(skill.into()))
            }
            tool => skill_file::may_read(tool, input).then(|| Awaited::SkillFile { input: input.into() }),
        };
        // A skill may be set to run in a subagent.
        let delegates = matches!(awaited, Some(Awaited::Subagent | Awaited::Skill(_)));
        self.awaited.extend(awaited.map(|awaited| (id.into(), awaited)));
        Call { id: id.into(), delegates, at }
    }

    fn tool_result(
        &mut self,
        block: &Block<'_>,
        details: Option<&RawValue>,
        by_subagent: bool,
        facts: &mut Vec<Fact>,
    ) {
        let Some((call, awaited)) = block.tool_use_id.and_then(|id| self.awaited.remove_entry(id)) else {
            return;
        };
        let parsed = |raw: Option<&RawValue>| -> Value {
            raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
        };
        match awaited {
            _ if block.is_error == Some(true) => {}
            Awaited::Skill(skill) => facts.push(Fact::Loaded { skill, by_subagent }),
            Awaited::SkillFile { input } => {
                let output = joined_text(&parsed(block.content));
                let skills = skill_file::skills_read(&input, &output).into_iter();
                facts.extend(skills.map(|skill| Fact::Loaded { skill: skill.into(), by_subagent }));
            }
            Awaited::Subagent => {
                let subagent = parsed(details)["agentId"].as_str().unwrap_or(&call).into();
                facts.push(Fact::Delegated { call, subagent });
            }
        }
    }
}
