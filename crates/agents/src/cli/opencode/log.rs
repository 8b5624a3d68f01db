//! OpenCode's `run --format json`, and its messages as `opencode export` or its server lists them.

use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::ledger::ToolCall;
use flow_bench_protocol::stored::prices::Billed;
use flow_bench_protocol::stored::usage::{Tokens, Usd};
use flow_bench_wire::json::{items, text_of};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::database::DATABASE;
use super::dialect::injected_skill;
use super::{stream, tools};
use crate::cli::log::{
    Export, Fact, Files, Format, Head, LoggedCall, LoggedFork, LoggedResponse, Metering, Millis, Reader,
    ResponseIdentity, Stored, Unread, added, loaded, skill_text,
};
use crate::cli::skill_file;
use crate::cli::source::{Author, FRAME_BYTES};
use crate::cli::stream::{Ending, TurnOutput};

pub const FILES: Files = Files {
    commands: &["opencode run --format json", "opencode export"],
    stored: Stored {
        variable: "XDG_DATA_HOME",
        usual_folder: ".local/share",
        paths: &["opencode/opencode.db"],
    },
    sidecars: &[],
    subagent_folder: None,
    export: Some(Export { first_bytes: b"{\"info\":", split: split_export }),
    database: Some(DATABASE),
};

static STREAM: Format = Format {
    name: "opencode-stream",
    writer: AgentKind::OpenCode,
    is_stream: true,
    covers_subagents: false,
    caveat: Some("OpenCode's stream names no model, and leaves out the request for a title"),
    reader: || Box::<Events>::default(),
};
static LOG: Format = Format {
    name: "opencode-log",
    writer: AgentKind::OpenCode,
    is_stream: false,
    covers_subagents: false,
    caveat: Some("OpenCode does not record the request for a session's title"),
    reader: || Box::<Messages>::default(),
};

pub fn head(record: &Value) -> Option<Head> {
    let info = &record["info"];
    Some(match text_of(record, "type") {
        "step_start" | "step_finish" | "text" | "tool_use" | "error" if record["sessionID"].is_string() => {
            Head::new(&STREAM, &record["sessionID"], record)
        }
        "" if info["role"].is_string() && record["parts"].is_array() => {
            Head::new(&LOG, &info["sessionID"], record)
        }
        "" if info["id"].is_string() && info["time"]["created"].is_i64() => {
            let mut head = Head::new(&LOG, &info["id"], record).child_of(&info["parentID"]);
            head.started = info["time"]["created"].as_i64();
            if predates(&record["first"]["info"], head.started) {
                head.fork = Some(LoggedFork { origin: None, at: head.started });
            }
            head
        }
        _ => return None,
    })
}

/// A heading with the session's description and its first message, and then each message.
fn split_export(document: &[u8]) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct Session<'a> {
        #[serde(borrow)]
        info: &'a RawValue,
        messages: Vec<&'a RawValue>,
    }
    let Session { info, messages } = serde_json::from_slice(document).ok()?;
    let first = messages.first().map_or("null", |message| message.get());
    let mut records = vec![format!(r#"{{"info":{info},"first":{first}}}"#)];
    records.extend(messages.iter().map(|message| message.get().to_owned()));
    Some(records)
}

/// A fork's copies have new ids and their old times.
fn predates(message: &Value, session_created: Option<Millis>) -> bool {
    message["time"]["created"]
        .as_i64()
        .zip(session_created)
        .is_some_and(|(message, session)| message < session)
}

#[derive(Default)]
struct Events {
    turn: TurnOutput,
    step: Step,
    has_begun: bool,
}

impl Reader for Events {
    fn read(&mut self, line: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let event: Value = serde_json::from_str(line)?;
        let kind = event["type"].as_str().ok_or(Unread::Malformed)?;
        let at = event["timestamp"].as_i64();
        if kind == "step_start" {
            if !self.has_begun || self.turn.ending.is_some() {
                facts.push(Fact::Woken { at });
            }
            self.has_begun = true;
        }
        stream::read_event(&mut self.turn, &event);
        match kind {
            "tool_use" => self.step.tool(&event["part"]),
            "step_finish" => {
                self.step.close(&event["part"], LoggedResponse { at, ..LoggedResponse::default() }, facts)
            }
            "text" => self.step.text(&event["part"]),
            "step_start" | "reasoning" | "error" => {}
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
struct Messages {
    /// A list of messages does not say.
    session_created: Option<Millis>,
    has_prompt: bool,
    step: Step,
}

impl Reader for Messages {
    fn read(&mut self, record: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let message: Value = serde_json::from_str(record)?;
        let (info, parts) = (&message["info"], &message["parts"]);
        match text_of(info, "role") {
            "user" => {
                self.has_prompt = true;
                facts.push(Fact::Prompt { command: None, at: info["time"]["created"].as_i64() });
                for text in items(parts).map(|part| text_of(part, "text")) {
                    let skill = injected_skill(text);
                    facts.push(added(skill.map_or(Author::PROMPT, Author::skill).part(text.len())));
                    facts.extend(skill.map(|skill| skill_text(skill, text)));
                    facts.extend(skill.map(loaded));
                }
            }
            "assistant" => self.assistant(info, parts, facts),
            // An export begins with a description of its session.
            "" if info["id"].is_string() => self.session_created = info["time"]["created"].as_i64(),
            "" => return Err(Unread::Malformed),
            role => return Err(Unread::Unknown(role.into())),
        }
        Ok(())
    }

    fn finish(&mut self, facts: &mut Vec<Fact>) {
        facts.append(&mut self.step.after_usage);
    }
}

impl Messages {
    fn assistant(&mut self, info: &Value, parts: &Value, facts: &mut Vec<Fact>) {
        if !self.has_prompt && info["parentID"].is_string() {
            facts.push(Fact::Midway);
        }
        facts.extend(info["time"]["created"].as_i64().map(Fact::Busy));
        let may_be_a_copy = self.session_created.is_none() || predates(info, self.session_created);
        let response = |index: usize, finish: &Value| {
            let model = info["modelID"].as_str();
            let identity = info["time"]["created"].as_i64().map(|created| {
                let own = format!("{created} {model:?} {index} {:?}", tokens(&finish["tokens"]));
                let original = if may_be_a_copy { Some(own.clone()) } else { None };
                Box::new(ResponseIdentity { own, original })
            });
            LoggedResponse {
                model: model.map(Into::into),
                identity,
                is_summary: info["summary"] == true,
                at: info["time"]["completed"].as_i64(),
                ..LoggedResponse::default()
            }
        };
        let mut steps = 0;
        for part in items(parts) {
            match text_of(part, "type") {
                "tool" => self.step.tool(part),
                "text" => self.step.text(part),
                "step-finish" => {
                    self.step.close(part, response(steps, part), facts);
                    steps += 1;
                }
                _ => {}
            }
        }
        // The message repeats its last step's usage.
        if steps == 0 {
            self.step.close(info, response(0, info), facts);
        }
    }
}

/// One request. Its usage comes after its calls and their results.
#[derive(Default)]
struct Step {
    calls: Vec<LoggedCall>,
    after_usage: Vec<Fact>,
}

impl Step {
    fn text(&mut self, part: &Value) {
        self.after_usage.push(added(Author::READ_BACK.part(text_of(part, "text").len())));
    }

    fn tool(&mut self, part: &Value) {
        let state = &part["state"];
        let call = ToolCall {
            id: text_of(part, "callID").into(),
            name: text_of(part, "tool").into(),
            input: state["input"].clone(),
        };
        let input = call.input.to_string();
        let has_succeeded = state["status"] == "completed";
        let output = text_of(state, if has_succeeded { "output" } else { "error" });
        let mut skills = Vec::new();
        if has_succeeded {
            skills.extend(tools::requested_skill(&call));
        }
        let may_read = has_succeeded && skill_file::may_read(&tools::READERS, &call.name, &input);
        let read = if may_read { input.as_str() } else { "" };
        skills.extend(skill_file::skills_read(read, output));
        self.after_usage.push(added(Author::READ_BACK.part(input.len() + FRAME_BYTES)));
        let result = Author::tool(&call.name).part(output.len() + FRAME_BYTES);
        self.after_usage.extend(skill_file::result_facts(result, &skills, (read, output), None));
        self.after_usage.extend(skills.into_iter().map(loaded));
        for moment in ["start", "end"] {
            self.after_usage.extend(state["time"][moment].as_i64().map(Fact::Busy));
        }
        let delegates = call.name == tools::SUBAGENT;
        if delegates && let Some(subagent) = state["metadata"]["sessionId"].as_str() {
            self.after_usage.push(Fact::Delegated { call: call.id.clone(), subagent: subagent.into() });
        }
        let deed = tools::deed(&call.name, &call.input);
        self.calls.push(LoggedCall { id: call.id, delegates, deed, at: state["time"]["start"].as_i64() });
    }

    /// `response` has what `finish` does not state.
    fn close(&mut self, finish: &Value, response: LoggedResponse, facts: &mut Vec<Fact>) {
        // OpenCode writes a cost of zero where list prices do not apply, as under a subscription.
        let special_tier = finish["cost"].as_f64() == Some(0.0);
        let billed =
            tokens(&finish["tokens"]).map(|tokens| Billed { tokens, special_tier, ..Billed::default() });
        facts.push(Fact::Response(LoggedResponse {
            id: finish["id"].as_str().map(Into::into),
            metering: billed.map_or(Metering::Missing, Metering::Final),
            usd: finish["cost"].as_f64().filter(|cost| *cost > 0.0).map(Usd::from),
            calls: std::mem::take(&mut self.calls),
            ..response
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
    if tokens.total() > 0 { Some(tokens) } else { None }
}
