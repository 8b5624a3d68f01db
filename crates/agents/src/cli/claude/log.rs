//! Claude Code's stream-json and its session logs, which share their messages.

use std::collections::{BTreeMap, HashMap};

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::bill::ItemKind;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::prices::{Billed, Iteration};
use flow_bench_wire::anthropic::StatedUsage;
use flow_bench_wire::json::{joined_text, text_of};
use serde_json::Value;
use serde_json::value::RawValue;

use super::dialect::typed_command;
use super::record::{Block, Message, Record, RecordKind};
use super::{additions, stream, tools, totals};
use crate::cli::log::{
    CliProcess, Fact, Files, Format, Head, LoggedCall, LoggedFork, LoggedResponse, Metering, Millis, Reader,
    Stored, TotalScope, Totals, Unread, millis, skill_text,
};
use crate::cli::skill_file;
use crate::cli::source::{Author, Part};
use crate::cli::stream::{Ending, TurnOutput};

pub const FILES: Files = Files {
    commands: &["claude -p --output-format stream-json --verbose"],
    stored: Stored { variable: "CLAUDE_CONFIG_DIR", usual_folder: ".claude", paths: &["projects"] },
    sidecars: &[".meta.json"],
    subagent_folder: Some("subagents"),
    export: None,
    database: None,
};

static STREAM: Format = Format {
    name: "claude-stream",
    writer: AgentKind::Claude,
    is_stream: true,
    covers_subagents: true,
    caveat: None,
    reader: || Box::new(Events::new(true)),
};
static LOG: Format = Format {
    name: "claude-log",
    writer: AgentKind::Claude,
    is_stream: false,
    covers_subagents: false,
    caveat: None,
    reader: || Box::new(Events::new(false)),
};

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
/// What it logs in the user's name when a response is cut short.
const INTERRUPTION: &str = "[Request interrupted by user]";
/// What it logs before a command that the main thread's model does not get.
const LOCAL_COMMAND_NOTE: &str = "<local-command-caveat>";
/// In a stream, how the parent of a subagent that a typed command started is named, before the command's name.
const COMMAND_AS_PARENT: &str = "forked-command-";
const CONTENT_FIELDS: [&str; 5] = ["content", "edits", "new_string", "old_string", "todos"];

pub fn head(record: &Value) -> Option<Head> {
    let origin = record["forkedFrom"]["sessionId"].as_str();
    let fork = origin.map(|origin| LoggedFork { origin: Some(origin.into()), at: None });
    let log = |session| Head { fork, ..Head::new(&LOG, session, record) };
    let stream = || Head::new(&STREAM, &record["session_id"], record);
    let is_message = record["message"]["role"].is_string() || record["message"]["usage"].is_object();
    let is_logged = record["sessionId"].is_string();
    Some(match text_of(record, "type") {
        "user" | "assistant" if !is_message => return None,
        "user" | "assistant" if is_logged && record["agentId"].is_string() => {
            log(&record["agentId"]).child_of(&record["sessionId"])
        }
        "user" | "assistant" if is_logged || record["session_id"].is_null() => log(&record["sessionId"]),
        "user" | "assistant" => stream(),
        "system" if record["subtype"] == "init" => stream(),
        "result" if record["total_cost_usd"].is_number() => stream(),
        // All that is left of a session that was opened and never used.
        "summary" | "file-history-snapshot" | "queue-operation" => log(&Value::Null),
        _ => return None,
    })
}

struct Events {
    is_stream: bool,
    scope: TotalScope,
    /// Of the next result.
    process: CliProcess,
    is_mid_turn: bool,
    /// Whether a record has shown where the log's chain of messages begins.
    has_begun: bool,
    /// The last text was [`LOCAL_COMMAND_NOTE`].
    is_local_command_next: bool,
    /// A response ran in another service tier. The CLI prices those as standard, so its totals are wrong.
    has_other_tier: bool,
    /// By the call's id, with the tool's name.
    awaited: HashMap<String, (Author, Awaited)>,
    /// The command whose body the next text is, if the CLI wrote that text.
    command: Option<String>,
    /// Each record of a response repeats its usage, so the last one is kept with what it says.
    last_usage: (String, (Option<Billed>, Vec<Iteration>)),
    /// The message that each thread is streaming, under `--include-partial-messages`.
    streaming: HashMap<Option<String>, String>,
    /// The model of the CLI's last own request for each purpose.
    side_models: HashMap<String, String>,
}

/// What a call's result may bring.
enum Awaited {
    Skill(String),
    SkillFile { input: String },
    Subagent,
    Output,
}

impl Reader for Events {
    fn read(&mut self, line: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let record = match serde_json::from_str::<Record<'_>>(line) {
            Ok(record) => record,
            Err(_) => return self.other(&serde_json::from_str::<RecordKind>(line)?.kind, line, facts),
        };
        let unnamed = if record.is_sidechain == Some(true) { Some("") } else { None };
        let subagent = record.agent_id.or(record.parent_call).or(unnamed);
        // A hook's progress names a call too, and is often a session's first record.
        let is_main = subagent.is_none() || (record.kind == "progress" && unnamed.is_none());
        if !self.has_begun && is_main && (record.uuid.is_some() || record.parent_uuid.is_some()) {
            self.has_begun = true;
            // A summary stands for all that came before it.
            if record.parent_uuid.is_some() && record.is_compact_summary != Some(true) {
                facts.push(Fact::Midway);
            }
        }
        match &*record.kind {
            "user" | "assistant" => self.message(record, subagent, facts),
            "attachment" => {
                let attachment = parsed(record.attachment);
                if attachment["type"] == "model_call" {
                    facts.extend(self.side_call(&attachment, record.timestamp.and_then(millis)));
                }
                add(additions::attachment(&attachment, record.rendered), subagent, facts);
                facts.push(Fact::Offered(additions::offered(&attachment)));
                Ok(())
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
                if record.subtype == Some("compact_boundary") {
                    facts.push(Fact::Compacted);
                    facts.push(Fact::Cleared { subagent: subagent.map(Into::into) });
                } else if record.subtype == Some("microcompact_boundary") {
                    facts.push(Fact::Pruned { subagent: subagent.map(Into::into) });
                }
                Ok(())
            }
            kind => self.other(kind, line, facts),
        }
    }

    fn finish(&mut self, facts: &mut Vec<Fact>) {
        if self.is_stream && self.is_mid_turn {
            facts.push(Fact::Unfinished);
        }
    }
}

impl Events {
    fn new(is_stream: bool) -> Self {
        Self {
            is_stream,
            scope: TotalScope::Unknown,
            process: CliProcess::New,
            is_mid_turn: false,
            has_begun: false,
            is_local_command_next: false,
            has_other_tier: false,
            awaited: HashMap::new(),
            command: None,
            last_usage: Default::default(),
            streaming: HashMap::new(),
            side_models: HashMap::new(),
        }
    }

    /// The rare records, which can afford to be parsed whole.
    fn other(&mut self, kind: &str, line: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let event = || serde_json::from_str::<Value>(line);
        match kind {
            "system" => self.system(&event()?),
            "result" => self.result(&event()?, facts),
            "stream_event" => facts.extend(self.partial_message(&event()?).map(Fact::Response)),
            "cost-state" => facts.push(self.totals(totals::of_cost_state(&event()?))),
            "user" | "assistant" | "progress" => return Err(Unread::Malformed),
            _ if IDLE_TYPES.contains(&kind) => {}
            _ => return Err(Unread::Unknown(kind.into())),
        }
        Ok(())
    }

    fn system(&mut self, event: &Value) {
        if event["subtype"] == "init" {
            self.scope = totals::scope(event);
            self.is_mid_turn = true;
            // A process that serves several prompts says `init` for each.
            if self.process == CliProcess::Same {
                self.process = CliProcess::Unsure;
            }
        }
    }

    fn result(&mut self, event: &Value, facts: &mut Vec<Fact>) {
        let mut turn = TurnOutput::default();
        stream::read_event(&mut turn, event);
        self.has_other_tier |= is_other_tier(&event["usage"]);
        facts.push(self.totals(totals::of_result(event, self.scope, self.process)));
        if totals::has_guessed_output(event) {
            facts.push(Fact::Interrupted);
        }
        if turn.ending != Some(Ending::Finished) {
            facts.push(Fact::Failed);
        }
        self.process = CliProcess::Same;
        self.is_mid_turn = false;
    }

    fn totals(&self, mut totals: Totals) -> Fact {
        if self.has_other_tier {
            for spend in [&mut totals.running].into_iter().chain(&mut totals.added) {
                spend.usd = None;
                spend.models.values_mut().for_each(|usage| usage.usd = None);
            }
        }
        Fact::Totals(totals.into())
    }

    fn usage(&mut self, usage: &Value) -> (Option<Billed>, Vec<Iteration>) {
        let (mut billed, mut iterations) = StatedUsage::of(usage).total();
        if is_other_tier(usage) {
            self.has_other_tier = true;
            let parts = iterations.iter_mut().map(|iteration| &mut iteration.billed);
            parts.chain(&mut billed).for_each(|billed| billed.special_tier = true);
        }
        (billed, iterations)
    }

    /// Newer releases log the CLI's own requests beside the subagents': one record as each is sent, and one
    /// for what came back.
    fn side_call(&mut self, call: &Value, at: Option<Millis>) -> Option<Fact> {
        let source = text_of(call, "source");
        if let Some(model) = call["sent"]["model"].as_str() {
            self.side_models.insert(source.into(), model.into());
        }
        let came = call.get("came")?;
        let (billed, iterations) = self.usage(&came["usage"]);
        Some(Fact::SideCall(LoggedResponse {
            id: came["requestId"].as_str().map(Into::into),
            model: self.side_models.get(source).cloned(),
            metering: billed.map_or(Metering::Missing, Metering::Final),
            iterations,
            is_summary: source == "compact",
            at,
            ..LoggedResponse::default()
        }))
    }

    fn partial_message(&mut self, wrapper: &Value) -> Option<LoggedResponse> {
        let event = &wrapper["event"];
        let subagent = wrapper["parent_tool_use_id"].as_str().map(String::from);
        match text_of(event, "type") {
            "message_start" => {
                self.streaming.insert(subagent, event["message"]["id"].as_str()?.into());
                None
            }
            "message_delta" => {
                let (billed, iterations) = self.usage(&event["usage"]);
                let id = Some(self.streaming.remove(&subagent)?);
                Some(LoggedResponse {
                    id,
                    subagent,
                    metering: Metering::Final(billed?),
                    iterations,
                    ..LoggedResponse::default()
                })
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
        let message = record.message.ok_or(Unread::Malformed)?;
        let at = record.timestamp.and_then(millis);
        if record.kind == "assistant" {
            let output = additions::output(&message.content.0);
            if let Some(response) = self.response(message, subagent, at) {
                facts.push(Fact::Response(response));
                add([output], subagent, facts);
            }
            return Ok(());
        }
        let blocks = &message.content.0;
        if record.is_meta != Some(true) {
            self.command = None;
        }
        for block in blocks {
            if block.kind == "tool_result" {
                self.tool_result(block, record.tool_use_result, subagent, facts);
                facts.extend(at.map(Fact::Busy));
            } else {
                let parts = additions::user_block(block, &mut self.command);
                if let [Part { source: Author { kind: ItemKind::Skill, name }, .. }] = &parts[..] {
                    facts.push(skill_text(name, &block.text));
                }
                add(parts, subagent, facts);
            }
        }
        if blocks.iter().any(|block| block.kind == "tool_result") {
            return Ok(());
        }
        if let Some(command) = record.parent_call.and_then(|call| call.strip_prefix(COMMAND_AS_PARENT)) {
            facts.push(Fact::Prompt { command: Some(command.into()), at });
        } else if subagent.is_none() {
            let text = blocks.first().map_or("", |block| &block.text);
            // The CLI's own commands are logged with tags, and one that runs in a subagent as it was typed.
            let is_local =
                std::mem::replace(&mut self.is_local_command_next, text.starts_with(LOCAL_COMMAND_NOTE));
            if is_local
                && let Some(command) = text.strip_prefix('/').and_then(|rest| rest.split_whitespace().next())
            {
                facts.push(Fact::Prompt { command: Some(command.into()), at });
                facts.push(Fact::CommandDelegated { at });
                return Ok(());
            }
            // A stream says it in its result.
            if !self.is_stream && blocks.iter().any(|block| block.text == INTERRUPTION) {
                facts.push(Fact::Interrupted);
            }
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
    ) -> Option<LoggedResponse> {
        if message.model.as_deref() == Some(NO_MODEL) {
            return None;
        }
        self.is_mid_turn = true;
        let usage = message.usage.map_or("", RawValue::get);
        if usage != self.last_usage.0 {
            self.last_usage = (usage.into(), self.usage(&parsed(message.usage)));
        }
        let (billed, iterations) = self.last_usage.1.clone();
        let metering = match billed {
            Some(billed) if message.stop_reason.is_some() || !iterations.is_empty() => {
                Metering::Final(billed)
            }
            Some(billed) => Metering::Early(billed),
            None => Metering::Missing,
        };
        let calls = message.content.0.iter().filter(|block| block.kind == "tool_use");
        Some(LoggedResponse {
            id: message.id,
            subagent: subagent.map(Into::into),
            model: message.model,
            metering,
            iterations,
            identity: None,
            usd: None,
            has_reasoning: message.content.0.iter().any(|block| block.kind.ends_with("thinking")),
            is_summary: false,
            calls: calls.map(|block| self.call(block, at)).collect(),
            at,
        })
    }

    fn call(&mut self, block: &Block<'_>, at: Option<Millis>) -> LoggedCall {
        let id = block.id.unwrap_or_default();
        let input = block.input.map_or("", RawValue::get);
        let awaited = match &*block.name {
            tool if tools::SUBAGENT_TOOLS.contains(&tool) => Awaited::Subagent,
            tools::SKILL => match tools::skill_in(&parsed(block.input)) {
                Some(skill) => Awaited::Skill(plain_name(skill).into()),
                None => Awaited::Output,
            },
            tool if skill_file::may_read(&tools::READERS, tool, input) => {
                Awaited::SkillFile { input: input.into() }
            }
            _ => Awaited::Output,
        };
        // A skill may be set to run in a subagent.
        let delegates = matches!(awaited, Awaited::Subagent | Awaited::Skill(_));
        self.awaited.insert(id.into(), (Author::tool(&block.name), awaited));
        LoggedCall { id: id.into(), delegates, deed: tools::deed(&block.name, &without_contents(input)), at }
    }

    fn tool_result(
        &mut self,
        block: &Block<'_>,
        details: Option<&RawValue>,
        subagent: Option<&str>,
        facts: &mut Vec<Fact>,
    ) {
        let call = block.tool_use_id.unwrap_or_default();
        let (tool, awaited) = self.awaited.remove(call).unwrap_or((Author::UNKNOWN_TOOL, Awaited::Output));
        let mut skills = Vec::new();
        let mut read = (String::new(), String::new());
        match awaited {
            _ if block.is_error == Some(true) => {}
            Awaited::Skill(skill) => skills.push(skill),
            Awaited::SkillFile { input } => {
                let output = joined_text(&parsed(block.content));
                skills.extend(skill_file::skills_read(&input, &output).into_iter().map(String::from));
                read = (input, output);
            }
            Awaited::Subagent => {
                let subagent = parsed(details)["agentId"].as_str().unwrap_or(call).into();
                facts.push(Fact::Delegated { call: call.into(), subagent });
            }
            Awaited::Output => {}
        }
        let part = tool.part(additions::result_bytes(block));
        facts.extend(skill_file::result_facts(part, &skills, (&read.0, &read.1), subagent));
        facts.extend(skills.into_iter().map(|skill| Fact::Loaded { skill, by_subagent: subagent.is_some() }));
    }
}

fn is_other_tier(usage: &Value) -> bool {
    !matches!(text_of(usage, "service_tier"), "" | "standard")
}

/// A call's input without what it writes, which is most of its size and bears on no stage.
fn without_contents(input: &str) -> Value {
    let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(input).unwrap_or_default();
    let others = fields.into_iter().filter(|(key, _)| !CONTENT_FIELDS.contains(key));
    others.map(|(key, value)| (key, parsed(Some(value)))).collect()
}

fn parsed(raw: Option<&RawValue>) -> Value {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

fn add(parts: impl IntoIterator<Item = Part>, subagent: Option<&str>, facts: &mut Vec<Fact>) {
    for part in parts.into_iter().filter(|part| part.bytes > 0) {
        facts.push(Fact::Added { subagent: subagent.map(Into::into), part });
    }
}
