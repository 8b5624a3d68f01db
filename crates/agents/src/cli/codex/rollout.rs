//! Codex's rollout files.

use std::collections::HashMap;

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::prices::Billed;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_wire::json::{items, joined_text, text_of};
use flow_bench_wire::openai::tool_call;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::dialect::{injected_skill, offers, user_piece};
use super::{sources, tools};
use crate::cli::conversation::Piece;
use crate::cli::log::{
    Fact, LoggedCall, LoggedResponse, Metering, Millis, Reader, ResponseIdentity, Unread, added, loaded,
    millis, skill_text,
};
use crate::cli::skill_file;
use crate::cli::source::{Author, FRAME_BYTES};

pub const SPAWN_TOOL: &str = "spawn_agent";
/// Types that bear on neither stages nor cost.
const IDLE_TYPES: [&str; 2] = ["inter_agent_communication_metadata", "world_state"];
/// The service tiers to which list prices apply.
const LISTED_TIERS: [&str; 4] = ["", "auto", "default", "standard"];

/// The session whose usage a fork's file repeats. Newer releases refer to that history, or mark its end.
pub fn copied_from(session_meta: &Value) -> Option<&str> {
    if session_meta["history_base"].is_object() || session_meta["subagent_history_start_ordinal"].is_u64() {
        return None;
    }
    session_meta["forked_from_id"].as_str()
}

/// A response's usage can be logged after the results of its calls, so those wait for it.
///
/// Every release states usage in a `token_count`, and newer ones first in a `token_usage_record`. A compaction
/// at the provider has only the record, and a fork's copy of a response may have only the count.
#[derive(Default)]
pub struct Rollout {
    session: Option<String>,
    origin: Option<String>,
    /// Records before this one are a history that a subagent inherits.
    first_own_ordinal: u64,
    turn_id: String,
    model: Option<String>,
    is_in_other_tier: bool,
    total: Option<Tokens>,
    /// A record has stated the usage that the next count states again.
    has_uncounted_record: bool,
    /// The last response and its id at the provider. It waits, since a later record may tell more about it.
    last: Option<(LoggedResponse, String)>,
    calls: Vec<LoggedCall>,
    after_usage: Vec<Fact>,
    /// The input of each call that may read a skill's file.
    reads: HashMap<String, String>,
    /// The tool of each call that has no result yet.
    tools: HashMap<String, Author>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<&'a str>,
    ordinal: Option<u64>,
    payload: Option<&'a RawValue>,
}

/// Most events only repeat a message or a tool's output, so their kind is read before the rest.
#[derive(Deserialize)]
struct EventKind<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    #[serde(borrow)]
    item: Option<Box<EventKind<'a>>>,
}

impl<'a> EventKind<'a> {
    fn item_kind(&self) -> &'a str {
        self.item.as_ref().map_or("", |item| item.kind)
    }
}

impl Reader for Rollout {
    fn read(&mut self, line: &str, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        let envelope: Envelope<'_> = serde_json::from_str(line)?;
        let payload = || serde_json::from_str::<Value>(envelope.payload.map_or("", RawValue::get));
        let at = || envelope.timestamp.and_then(millis);
        let is_inherited = envelope.ordinal.is_some_and(|ordinal| ordinal < self.first_own_ordinal);
        match envelope.kind.as_str() {
            "session_meta" => self.begin(&payload()?, facts),
            "turn_context" => {
                let context = payload()?;
                self.model = context["model"].as_str().map(Into::into);
                self.turn_id = text_of(&context, "turn_id").into();
                self.note_tier(&context);
            }
            "token_usage_record" => {
                let record = payload()?;
                // Codex's migration of a subagent's older log marks its own work as inherited too.
                if !is_inherited || record["thread_id"].as_str() == self.session.as_deref() {
                    self.usage_record(&record, at(), facts)?;
                }
            }
            "event_msg" => {
                let event: EventKind<'_> = serde_json::from_str(envelope.payload.map_or("", RawValue::get))?;
                match (event.kind, event.item_kind()) {
                    ("thread_settings_applied", _) => {
                        self.is_in_other_tier = false;
                        self.note_tier(&payload()?["thread_settings"]);
                    }
                    _ if is_inherited => {}
                    ("user_message", _) | ("item_completed", "UserMessage") => {
                        self.start(Fact::Prompt { command: None, at: at() }, facts)
                    }
                    ("task_started", _) => self.start(Fact::Woken { at: at() }, facts),
                    ("token_count", _) => self.token_count(&payload()?["info"], at(), facts)?,
                    // Codex stores no usage for a response that was cut off.
                    ("turn_aborted", _) => facts.push(Fact::Interrupted),
                    _ => {}
                }
            }
            _ if is_inherited => {}
            "response_item" => self.item(&payload()?, at(), facts),
            "compacted" => self.compacted(&payload()?, facts),
            kind if IDLE_TYPES.contains(&kind) => {}
            _ => return Err(Unread::Unknown(envelope.kind)),
        }
        Ok(())
    }

    fn finish(&mut self, facts: &mut Vec<Fact>) {
        self.flush(facts);
        if !self.calls.is_empty() {
            facts.push(Fact::Unfinished);
        }
        facts.append(&mut self.after_usage);
    }
}

impl Rollout {
    fn begin(&mut self, session_meta: &Value, facts: &mut Vec<Fact>) {
        // A fork's own description is followed by a copy of its origin's.
        if self.session.is_none() {
            self.session = Some(text_of(session_meta, "id").into());
            self.origin = copied_from(session_meta).map(Into::into);
            self.first_own_ordinal = session_meta["subagent_history_start_ordinal"].as_u64().unwrap_or(0);
            self.note_tier(session_meta);
            if session_meta["history_base"].is_object() {
                facts.push(Fact::Midway);
            }
        }
    }

    /// A tier holds until another record names one.
    fn note_tier(&mut self, settings: &Value) {
        if let Some(tier) = settings.get("service_tier") {
            self.is_in_other_tier = !LISTED_TIERS.contains(&tier.as_str().unwrap_or_default());
        }
    }

    fn start(&mut self, start: Fact, facts: &mut Vec<Fact>) {
        self.flush(facts);
        self.has_uncounted_record = false;
        facts.push(start);
    }

    fn usage_record(
        &mut self,
        record: &Value,
        at: Option<Millis>,
        facts: &mut Vec<Fact>,
    ) -> Result<(), Unread> {
        let used = tokens(&record["usage"]).ok_or(Unread::Malformed)?;
        if used.total() == 0 {
            return Ok(());
        }
        self.note_tier(record);
        self.flush(facts);
        self.has_uncounted_record = true;
        let [thread, turn, id] = ["thread_id", "turn_id", "response_id"].map(|key| text_of(record, key));
        let mut response = self.response(Some(used), at);
        // A proxy's ids may repeat, and then the thread's running total tells its responses apart.
        response.id =
            Some(format!("{thread} {turn} {id} {used:?} {:?}", tokens(&record["thread_token_usage"])));
        if let Some(model) = record["model"].as_str() {
            response.model = Some(model.into());
        }
        self.last = Some((response, id.into()));
        Ok(())
    }

    fn token_count(&mut self, info: &Value, at: Option<Millis>, facts: &mut Vec<Fact>) -> Result<(), Unread> {
        // Before the first response, the event has only rate limits.
        if info.is_null() {
            return Ok(());
        }
        let total = tokens(&info["total_token_usage"]).ok_or(Unread::Malformed)?;
        let is_first = self.total.is_none();
        let before = self.total.replace(total).unwrap_or_default();
        // The event is repeated whenever a rate limit changes.
        if total == before && total.total() > 0 {
            return Ok(());
        }
        // Some logs have only the running total, which starts afresh if it falls.
        let growth = if total.total() < before.total() { total } else { total.beyond(before) };
        let used = tokens(&info["last_token_usage"]).filter(|last| last.total() > 0).unwrap_or(growth);
        if is_first && total.total() > used.total() {
            facts.push(Fact::Midway);
        }
        let name_in = |session: &str| {
            format!("{session} {} {} {} {}", self.turn_id, total.prompt(), total.output, used.total())
        };
        let own = self.session.as_deref().map(name_in);
        let original = self.origin.as_deref().map(name_in);
        if !std::mem::take(&mut self.has_uncounted_record) {
            if used.total() == 0 && self.calls.is_empty() {
                return Ok(());
            }
            self.note_tier(info);
            self.flush(facts);
            let mut response = self.response(Some(used).filter(|used| used.total() > 0), at);
            response.id = own.as_ref().map(|own| format!("{own} {at:?}"));
            self.last = Some((response, String::new()));
        }
        if let Some((response, _)) = &mut self.last {
            response.identity = own.map(|own| Box::new(ResponseIdentity { own, original }));
            // The count follows the results of the response's calls, whose time is the response's too.
            response.at = at;
        }
        Ok(())
    }

    fn response(&mut self, used: Option<Tokens>, at: Option<Millis>) -> LoggedResponse {
        let billed =
            used.map(|tokens| Billed { tokens, special_tier: self.is_in_other_tier, ..Billed::default() });
        LoggedResponse {
            model: self.model.clone(),
            metering: billed.map_or(Metering::Missing, Metering::Final),
            calls: std::mem::take(&mut self.calls),
            at,
            ..LoggedResponse::default()
        }
    }

    /// Hands over the last response, and what waited for it.
    fn flush(&mut self, facts: &mut Vec<Fact>) {
        if let Some((response, _)) = self.last.take() {
            facts.push(Fact::Response(response));
            facts.append(&mut self.after_usage);
        }
    }

    fn compacted(&mut self, compaction: &Value, facts: &mut Vec<Fact>) {
        let summary = text_of(compaction, "message");
        match &mut self.last {
            Some((response, id)) if compaction["compaction_response_id"] == **id => {
                response.is_summary = true
            }
            // Only a summary that Codex itself asked for is in a count.
            _ if summary.is_empty() && !self.has_uncounted_record => facts.push(Fact::Compacted),
            _ => {}
        }
        self.flush(facts);
        facts.append(&mut self.after_usage);
        facts.push(Fact::Cleared { subagent: None });
        facts.push(added(Author::COMPACTION.part(summary.len())));
    }

    fn item(&mut self, item: &Value, at: Option<Millis>, facts: &mut Vec<Fact>) {
        let kind = text_of(item, "type");
        facts.extend(at.map(Fact::Busy));
        if !kind.ends_with("_output") {
            self.flush(facts);
        }
        if kind.ends_with("_call") {
            let call = tool_call(item);
            let input = call.input.to_string();
            let input_bytes = input.len();
            if skill_file::may_read(&tools::READERS, text_of(item, "name"), &input) {
                self.reads.insert(call.id.clone(), input);
            }
            let delegates = item["name"] == SPAWN_TOOL;
            // Whether it started is known only from the subagent's own file.
            if delegates {
                self.after_usage.push(Fact::Delegated { call: call.id.clone(), subagent: call.id.clone() });
            }
            self.after_usage.push(added(Author::READ_BACK.part(input_bytes + FRAME_BYTES)));
            self.tools.insert(call.id.clone(), Author::tool(&call.name));
            let deed = tools::deed(&call.name, &call.input);
            self.calls.push(LoggedCall { id: call.id, delegates, deed, at });
        } else if let Some(tool) = self.tools.remove(text_of(item, "call_id")) {
            let output = joined_text(&item["output"]);
            let input = self.reads.remove(text_of(item, "call_id")).unwrap_or_default();
            let skills = skill_file::skills_read(&input, &output);
            let facts =
                if self.calls.is_empty() && self.last.is_none() { facts } else { &mut self.after_usage };
            let part = tool.part(output.len() + FRAME_BYTES);
            facts.extend(skill_file::result_facts(part, &skills, (&input, &output), None));
            facts.extend(skills.into_iter().map(loaded));
        } else {
            for text in items(&item["content"]).map(|part| text_of(part, "text")) {
                match text_of(item, "role") {
                    "assistant" => self.after_usage.push(added(Author::READ_BACK.part(text.len()))),
                    "user" => user_text(text, facts),
                    "developer" | "system" => context(text, facts),
                    _ => {}
                }
            }
        }
    }
}

fn user_text(text: &str, facts: &mut Vec<Fact>) {
    if let Some(skill) = injected_skill(text) {
        facts.push(added(Author::skill(skill).part(text.len())));
        facts.extend([skill_text(skill, text), loaded(skill)]);
    } else if matches!(user_piece(text.into()), Piece::Context(_)) {
        context(text, facts);
    } else {
        facts.push(added(sources::author_of(text).part(text.len())));
    }
}

fn context(text: &str, facts: &mut Vec<Fact>) {
    facts.extend(sources::context_parts(text).into_iter().map(added));
    facts.push(Fact::Offered(offers(text).iter().map(|offer| plain_name(&offer.name).into()).collect()));
}

/// Codex counts cached tokens as input too.
pub fn tokens(usage: &Value) -> Option<Tokens> {
    let cached = |key: &str| usage[key].as_u64().unwrap_or(0);
    let (cache_read, cache_write) = (cached("cached_input_tokens"), cached("cache_write_input_tokens"));
    let input = usage["input_tokens"].as_u64()?.checked_sub(cache_read)?.checked_sub(cache_write)?;
    Some(Tokens { input, output: usage["output_tokens"].as_u64()?, cache_read, cache_write })
}
