//! OpenAI's Responses API, as Codex and OpenCode speak it.

use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::ledger::{Block, Thread, ToolCall, ToolResult};
use flow_bench_protocol::prices::Billed;
use flow_bench_protocol::usage::Tokens;
use serde_json::{Value, json};

use super::{Assembler, ModelRequest, ModelResponse, Piece, items, joined_text, text_of};
use crate::loads::{call_of, injected_skill, requested_skill};

/// The kinds of tool that the CLI runs. Any other runs at the provider, which has the web.
const CLIENT_TOOLS: [&str; 6] =
    ["function", "custom", "namespace", "tool_search", "local_shell", "apply_patch"];
/// How the texts begin that Codex sends in the user's name.
const CODEX_NOTES: [&str; 4] =
    ["<environment_context>", "# AGENTS.md instructions", "<subagent_notification>", "<turn_aborted>"];
/// What Codex puts after the history that a subagent inherits.
const END_OF_INHERITANCE: &str = "You are now a newly spawned child agent.";
const OPENCODE_SUMMARISER: &str = "You are a context summarization agent.";
const OPENCODE_SKILL_OUTPUT: &str = "<skill_content";

pub fn read_request(header: &dyn Fn(&str) -> Option<String>, body: &Value) -> ModelRequest {
    let agent =
        if header("x-opencode-session-id").is_some() { AgentKind::OpenCode } else { AgentKind::Codex };
    let tools: Vec<String> = declared_tools(body).into_iter().map(|(name, _)| name).collect();
    let mut pieces = pieces(agent, body);
    let thread = match agent {
        AgentKind::OpenCode => opencode_thread(header, &tools, &pieces),
        AgentKind::Codex | AgentKind::Claude => codex_thread(header),
    };
    if agent == AgentKind::OpenCode && thread == Thread::Compaction {
        pieces.extend(retold_skill_calls(&pieces));
    }
    ModelRequest {
        agent,
        model: text_of(body, "model").into(),
        thread,
        streaming: body["stream"] == true,
        tools,
        pieces,
        web_access: web_access(body),
    }
}

fn codex_thread(header: &dyn Fn(&str) -> Option<String>) -> Thread {
    let metadata: Value =
        header("x-codex-turn-metadata").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    match (header("x-codex-parent-thread-id").and(header("thread-id")), text_of(&metadata, "request_kind")) {
        (Some(id), _) => Thread::Subagent(id),
        (None, "compaction") => Thread::Compaction,
        (None, "turn") if header("x-openai-subagent").is_none() => Thread::Main,
        (None, _) => Thread::Side,
    }
}

fn opencode_thread(header: &dyn Fn(&str) -> Option<String>, tools: &[String], pieces: &[Piece]) -> Thread {
    match (header("x-opencode-parent-session-id").and(header("x-opencode-session-id")), pieces.first()) {
        (_, Some(Piece::Context(rules))) if rules.starts_with(OPENCODE_SUMMARISER) => Thread::Compaction,
        (Some(id), _) => Thread::Subagent(id),
        (None, _) if tools.is_empty() => Thread::Side,
        (None, _) => Thread::Main,
    }
}

/// OpenCode retells the history to its summariser as one text, with results that no other request may have.
fn retold_skill_calls(pieces: &[Piece]) -> Vec<Piece> {
    let Some(Piece::User(history)) = pieces.last() else { return Vec::new() };
    let as_call = |retold: &str| {
        let name = retold.split_once('"')?.0;
        let text = retold.split("</skill_content>").next()?.into();
        let call =
            ToolCall { id: format!("retold:{name}"), name: "skill".into(), input: json!({ "name": name }) };
        Some([
            Piece::Result(ToolResult { call_id: call.id.clone(), text, is_error: false }),
            Piece::Call(call),
        ])
    };
    history.split("[Tool result]: <skill_content name=\"").skip(1).filter_map(as_call).flatten().collect()
}

/// Each tool by its qualified name. Newer models get theirs in the input, and in namespaces.
fn declared_tools(body: &Value) -> Vec<(String, &Value)> {
    let mut declared = Vec::new();
    for tool in items(&body["input"]).chain([body]).flat_map(|holder| items(&holder["tools"])) {
        let name = tool["name"].as_str().unwrap_or(text_of(tool, "type"));
        match tool["tools"].as_array() {
            Some(members) if tool["type"] == "namespace" => declared
                .extend(members.iter().map(|member| (qualified(name, text_of(member, "name")), member))),
            _ => declared.push((name.into(), tool)),
        }
    }
    declared
}

fn qualified(namespace: &str, name: &str) -> String {
    if matches!(namespace, "" | "functions") { name.into() } else { format!("{namespace}.{name}") }
}

fn pieces(agent: AgentKind, body: &Value) -> Vec<Piece> {
    let mut pieces = Vec::new();
    pieces.extend(body["instructions"].as_str().map(|text| Piece::Context(text.into())));
    pieces.extend(body["input"].as_str().map(|text| Piece::User(text.into())));
    for item in items(&body["input"]) {
        let texts = texts(&item["content"]);
        match (text_of(item, "type"), text_of(item, "role")) {
            ("function_call" | "custom_tool_call", _) => pieces.push(Piece::Call(tool_call(item))),
            ("function_call_output" | "custom_tool_call_output", _) => {
                pieces.push(Piece::Result(tool_result(item, &pieces)));
            }
            ("agent_message", _) => {
                pieces.extend(texts.iter().map(|text| Piece::Context((*text).into())));
                // The same opaque string as in the call that sent it, which ties a subagent to its stage.
                let sent = items(&item["content"]).filter_map(|part| part["encrypted_content"].as_str());
                pieces.extend(
                    sent.filter(|_| item["recipient"] != "/root").map(|text| Piece::User(text.into())),
                );
            }
            (_, "user") => pieces.extend(user_pieces(agent, &texts)),
            (_, "developer" | "system") => {
                if texts.iter().any(|text| text.starts_with(END_OF_INHERITANCE)) {
                    pieces.retain(|piece| matches!(piece, Piece::Context(_)));
                }
                pieces.extend(texts.iter().map(|text| Piece::Context((*text).into())));
            }
            _ => {}
        }
    }
    pieces
}

fn texts(content: &Value) -> Vec<&str> {
    content.as_str().into_iter().chain(items(content).filter_map(|part| part["text"].as_str())).collect()
}

/// An OpenCode plugin adds its start-up text to the user's message, as a part before the user's own.
fn user_pieces(agent: AgentKind, texts: &[&str]) -> Vec<Piece> {
    let typed = texts.iter().position(|text| injected_skill(text).is_some()).or(texts.len().checked_sub(1));
    let piece = |(index, text): (usize, &&str)| {
        let is_the_users = match agent {
            AgentKind::OpenCode => Some(index) == typed,
            AgentKind::Codex | AgentKind::Claude => !CODEX_NOTES.iter().any(|note| text.starts_with(note)),
        };
        if is_the_users { Piece::User((*text).into()) } else { Piece::Context((*text).into()) }
    };
    texts.iter().enumerate().map(piece).collect()
}

/// A free-form tool's input is a string.
pub fn tool_call(item: &Value) -> ToolCall {
    let input = match item["arguments"].as_str() {
        Some(arguments) => serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into()),
        None => item["input"].clone(),
    };
    let name = qualified(text_of(item, "namespace"), text_of(item, "name"));
    ToolCall { id: text_of(item, "call_id").into(), name, input }
}

/// This API has no mark for a failed call, so a skill call has failed unless a skill came back.
fn tool_result(item: &Value, history: &[Piece]) -> ToolResult {
    let (call_id, text) = (text_of(item, "call_id").into(), joined_text(&item["output"]));
    let result = ToolResult { call_id, text, is_error: false };
    let asked_for_a_skill = call_of(&result, history).and_then(requested_skill).is_some();
    ToolResult { is_error: asked_for_a_skill && !result.text.contains(OPENCODE_SKILL_OUTPUT), ..result }
}

fn web_access(body: &Value) -> Option<String> {
    let mut kinds = declared_tools(body).into_iter().map(|(_, tool)| text_of(tool, "type"));
    if let Some(kind) = kinds.find(|kind| !CLIENT_TOOLS.contains(kind)) {
        return Some(format!("the server-side tool {kind}"));
    }
    if !body["prompt"].is_null() {
        return Some("a stored prompt, which may have server-side tools".into());
    }
    items(&body["input"]).any(has_url).then(|| "a file or image given by URL".into())
}

fn has_url(value: &Value) -> bool {
    let is_remote = |url: &Value| !url.is_null() && !url.as_str().is_some_and(|url| url.starts_with("data:"));
    let nested = [&value["content"], &value["output"]].into_iter().filter(|nested| !nested.is_null());
    is_remote(&value["image_url"]) || is_remote(&value["file_url"]) || nested.chain(items(value)).any(has_url)
}

#[derive(Default)]
pub struct Response {
    response: ModelResponse,
    web_searches: u64,
    ended: bool,
}

impl Response {
    fn add(&mut self, item: &Value) {
        self.response.blocks.extend(match text_of(item, "type") {
            "message" => Some(Block::Text { text: joined_text(&item["content"]) }),
            "reasoning" => Some(Block::Thinking { text: joined_text(&item["summary"]) }),
            "function_call" | "custom_tool_call" => Some(Block::ToolCall(tool_call(item))),
            _ => None,
        });
        // Opening a page that a search found is free.
        let is_search = matches!(text_of(&item["action"], "type"), "search" | "");
        self.web_searches += u64::from(item["type"] == "web_search_call" && is_search);
    }
}

impl Assembler for Response {
    fn event(&mut self, event: &Value) {
        match text_of(event, "type") {
            "response.created" => self.response.model = event["response"]["model"].as_str().map(Into::into),
            "response.output_item.done" => self.add(&event["item"]),
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.document(&event["response"]);
            }
            _ => {}
        }
    }

    fn document(&mut self, response: &Value) {
        self.ended = true;
        // A stream's last event repeats the items that it has sent, or leaves them out.
        if self.response.blocks.is_empty() && self.web_searches == 0 {
            items(&response["output"]).for_each(|item| self.add(item));
        }
        self.response.model = response["model"].as_str().map(Into::into).or(self.response.model.take());
        self.response.billed = tokens(&response["usage"]).map(|tokens| Billed {
            tokens,
            web_searches: self.web_searches,
            special_tier: !matches!(text_of(response, "service_tier"), "" | "default" | "auto"),
            ..Billed::default()
        });
        self.response.complete = self.response.billed.is_some();
    }

    fn has_ended(&self) -> bool {
        self.ended
    }

    fn finish(self: Box<Self>) -> ModelResponse {
        self.response
    }
}

/// Cached tokens are part of `input_tokens`, and reasoning is part of `output_tokens`. Counts that
/// contradict that are unknown.
fn tokens(usage: &Value) -> Option<Tokens> {
    let cached = |key: &str| usage["input_tokens_details"][key].as_u64().unwrap_or(0);
    let (cache_read, cache_write) = (cached("cached_tokens"), cached("cache_write_tokens"));
    let input = usage["input_tokens"].as_u64()?.checked_sub(cache_read)?.checked_sub(cache_write)?;
    Some(Tokens { input, output: usage["output_tokens"].as_u64()?, cache_read, cache_write })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::super::{Provider, ResponseReader};
    use super::*;

    fn streamed(events: &[Value], chunk_size: usize) -> ModelResponse {
        let stream: String = events.iter().map(|event| format!("event: x\ndata: {event}\n\n")).collect();
        let mut reader = ResponseReader::new(Provider::OpenAi, true);
        stream.as_bytes().chunks(chunk_size).for_each(|chunk| assert!(reader.feed(chunk)));
        reader.finish()
    }

    fn ending(kind: &str, response: Value) -> ModelResponse {
        streamed(&[json!({"type": kind, "response": response})], 99)
    }

    fn request(headers: &[(&str, &str)], body: Value) -> ModelRequest {
        let header =
            |name: &str| headers.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        read_request(&header, &body)
    }

    #[test]
    fn a_response_that_ran_out_of_tokens_is_still_billed() {
        let response =
            ending("response.incomplete", json!({"usage": {"input_tokens": 3, "output_tokens": 4}}));
        assert_eq!((response.billed.unwrap().tokens.total(), response.complete), (7, true));
    }

    #[test]
    fn missing_or_contradictory_usage_is_unknown() {
        let too_cached =
            json!({"input_tokens": 3, "output_tokens": 4, "input_tokens_details": {"cached_tokens": 5}});
        for usage in [Value::Null, json!({"input_tokens": 3}), too_cached] {
            let response = ending("response.completed", json!({"usage": usage}));
            assert_eq!((response.billed, response.complete), (None, false));
        }
    }

    #[test]
    fn tiers_and_searches_are_noted_in_a_plain_json_response() {
        let search = |action| json!({"type": "web_search_call", "action": {"type": action}});
        for (tier, is_special) in [("default", false), ("priority", true), ("flex", true)] {
            let usage = json!({"input_tokens": 1, "output_tokens": 1});
            let document = json!({"service_tier": tier, "usage": usage, "output": [search("search"), search("open_page")]});
            let mut reader = ResponseReader::new(Provider::OpenAi, false);
            reader.feed(document.to_string().as_bytes());
            let billed = reader.finish().billed.unwrap();
            assert_eq!((billed.special_tier, billed.web_searches), (is_special, 1));
        }
    }

    #[test]
    fn every_way_to_the_web_is_seen() {
        let image =
            |url| json!({"input": [{"type": "function_call_output", "output": [{"image_url": url}]}]});
        let namespace = |kind| json!({"type": "namespace", "name": "n", "tools": [{"type": kind}]});
        for body in [
            json!({"tools": [{"type": "web_search"}]}),
            json!({"tools": [{"type": "not_invented_yet"}]}),
            json!({"input": [{"type": "additional_tools", "tools": [namespace("mcp")]}]}),
            json!({"input": [{"role": "user", "content": [{"file_url": "https://example.com"}]}]}),
            json!({"prompt": {"id": "p"}}),
            image("https://example.com"),
        ] {
            assert!(web_access(&body).is_some(), "{body}");
        }
        for body in [image("data:image/png;base64,AA"), json!({"tools": [namespace("function")]})] {
            assert_eq!(web_access(&body), None);
        }
    }

    #[test]
    fn calls_that_a_cli_makes_for_itself_are_not_the_main_thread() {
        let title = json!({"input": [{"role": "developer", "content": "You are a title generator."}]});
        assert_eq!(request(&[("x-opencode-session-id", "s")], title).thread, Thread::Side);
        let memory = [("x-codex-turn-metadata", r#"{"request_kind":"memory"}"#)];
        assert_eq!(request(&memory, json!({})).thread, Thread::Side);
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let words =
            ["user", "developer", "namespace", "function_call", "function_call_output", "agent_message", "é"];
        let keys = ["input", "tools", "type", "role", "content", "output", "text", "arguments", "usage"];
        let leaf = prop_oneof![
            proptest::sample::select(words.to_vec()).prop_map(Value::from),
            any::<i64>().prop_map(Value::from)
        ];
        leaf.prop_recursive(5, 60, 6, move |inner| {
            let fields =
                proptest::collection::vec((proptest::sample::select(keys.to_vec()), inner.clone()), 0..6);
            prop_oneof![
                proptest::collection::vec(inner, 0..4).prop_map(Value::from),
                fields.prop_map(Value::from_iter)
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn each_token_and_call_counts_once_wherever_the_stream_is_split(
            [input, cache_read, cache_write, visible, reasoning] in proptest::array::uniform5(0..1_000_000_u64),
            command in "\\PC{0,20}",
            chunk_size in 1..50_usize,
        ) {
            let arguments = json!({"cmd": command});
            let item = json!({"type": "function_call", "call_id": "c", "name": "run", "arguments": arguments.to_string()});
            let usage = json!({
                "input_tokens": input + cache_read + cache_write,
                "input_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
                "output_tokens": visible + reasoning,
                "output_tokens_details": {"reasoning_tokens": reasoning},
            });
            let events = [
                json!({"type": "response.output_item.done", "item": item}),
                json!({"type": "response.completed", "response": {"output": [item], "usage": usage}}),
            ];
            let response = streamed(&events, chunk_size);
            let expected = Tokens { input, output: visible + reasoning, cache_read, cache_write };
            prop_assert_eq!(response.billed.unwrap().tokens, expected);
            let call = ToolCall { id: "c".into(), name: "run".into(), input: arguments };
            prop_assert_eq!(response.blocks, [Block::ToolCall(call)]);
        }

        #[test]
        fn a_document_of_any_shape_is_read_and_bills_nothing_that_it_does_not_state(document in any_json()) {
            request(&[], document.clone());
            request(&[("x-opencode-session-id", "s")], document.clone());
            prop_assert_eq!(ending("response.completed", document).billed, None);
        }
    }
}
