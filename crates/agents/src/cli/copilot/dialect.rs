//! What Copilot CLI means by its requests.

use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_wire::{Item, Request, Role};

use super::tools::requested_skill;
use crate::cli::conversation::{Headers, Offer, Piece, SkillMark, call_of};

/// flow-bench has Copilot send it, since no header of Copilot's own is in every request.
pub const OWN_HEADER: &str = "x-copilot-cli";
/// Copilot puts the time before every prompt.
pub const TIME: &str = "<current_datetime>";
const END_OF_TIME: &str = "</current_datetime>\n\n";
pub const NOTIFICATION: &str = "<system_notification>";
pub const SUMMARY: &str = "The conversation history has been summarized";
const SUMMARY_REQUEST: &str = "Please create a detailed summary of the conversation";
const SKILL_BODY: &str = "<skill-context name=\"";
const TYPED_SKILL: &str = "The user explicitly invoked the \"";

pub fn read_request(headers: Headers<'_>, request: Request) -> (Thread, Vec<Piece>) {
    let mut pieces = Vec::new();
    let mut opening = None;
    let mut ids = CallIds::default();
    for item in request.items {
        match item {
            // Each API has the system prompt in as many parts as suit its cache.
            Item::Message { role: Role::System, texts } => pieces.push(Piece::Context(texts.join("\n"))),
            Item::Message { role: Role::User, texts } => {
                for text in texts {
                    if text.starts_with(TIME) || text.starts_with(SUMMARY) {
                        opening.get_or_insert_with(|| Digest::of(&text));
                    }
                    ids.is_notified = text.starts_with(NOTIFICATION);
                    pieces.extend(user_pieces(text));
                }
            }
            Item::Message { role: Role::Assistant, texts } => pieces.push(Piece::said(&texts)),
            Item::Call(mut call) => {
                call.id = ids.of_call(call.id);
                pieces.push(Piece::Call(call));
            }
            Item::Result(mut result) => {
                result.call_id = ids.of_result(result.call_id);
                // OpenAI's APIs have no mark for a failed call.
                let asked_for_a_skill = call_of(&result, &pieces).and_then(requested_skill).is_some();
                result.is_error |= asked_for_a_skill && !result.text.contains("\" loaded successfully");
                pieces.push(Piece::Result(result));
            }
            Item::AgentMessage { .. } => {}
        }
    }
    let thread = match headers("x-interaction-type").as_deref() {
        Some("conversation-compaction") => Thread::Compaction,
        // No request names its subagent. Its first prompt does, which has the time to the millisecond.
        Some("conversation-subagent") => {
            Thread::Subagent(opening.map(|it| it.short().to_owned()).unwrap_or_default())
        }
        None | Some("conversation-user" | "conversation-agent") if !request.tools.is_empty() => Thread::Main,
        _ => Thread::Side,
    };
    (thread, pieces)
}

/// Any text in the user's name that is no prompt, skill or summary is a notification or a hook's.
fn user_pieces(text: String) -> Vec<Piece> {
    if text.starts_with(TIME)
        && let Some((time, prompt)) = text.split_once(END_OF_TIME)
    {
        return vec![Piece::Context(format!("{time}{END_OF_TIME}")), Piece::User(prompt.into())];
    }
    if [SKILL_BODY, SUMMARY, SUMMARY_REQUEST].iter().any(|opening| text.starts_with(opening)) {
        vec![Piece::User(text)]
    } else {
        vec![Piece::Context(text)]
    }
}

/// After a notification, Copilot reads the finished work with a call of its own, under a random id. Such a call is
/// named after the one before it, so that a run that is resumed finds it again.
#[derive(Default)]
struct CallIds {
    is_notified: bool,
    latest: String,
    renamed: Vec<(String, String)>,
}

impl CallIds {
    fn of_call(&mut self, id: String) -> String {
        let is_a_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        if self.is_notified && is_a_uuid {
            self.latest.push('+');
            self.renamed.push((id, self.latest.clone()));
        } else {
            self.is_notified = false;
            self.latest = id;
        }
        self.latest.clone()
    }

    fn of_result(&self, id: String) -> String {
        self.renamed.iter().find(|(random, _)| *random == id).map_or(id, |(_, name)| name.clone())
    }
}

pub fn offers(text: &str) -> Vec<Offer> {
    // The list comes before a repo's own instructions, which may hold one of the same shape.
    let own = text.split("\n<custom_instruction>").next().unwrap_or_default();
    let listing = own.split_once("\n<available_skills>\n").map_or("", |(_, rest)| rest);
    let names = listing.lines().filter_map(|line| line.strip_prefix("  <name>")?.strip_suffix("</name>"));
    names.map(|name| Offer { name: name.into(), file: None }).collect()
}

pub fn skill_mark(text: &str) -> Option<SkillMark<'_>> {
    let (before, rest) = text.split_once(SKILL_BODY)?;
    let name = plain_name(rest.split_once('"')?.0);
    match before {
        "" => Some(SkillMark::Body(name)),
        _ if before.starts_with(TYPED_SKILL) => Some(SkillMark::Injected(name)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use flow_bench_wire::Provider;
    use serde_json::{Value, json};

    use super::*;

    fn read(kind: &str, messages: Value) -> (Thread, Vec<Piece>) {
        let request = Provider::Chat.read_request(&json!({"tools": [{}], "messages": messages}));
        read_request(&|_| Some(kind.into()), request)
    }

    fn prompt(millisecond: u32) -> Value {
        json!({"role": "user", "content": format!("{TIME}06:12:45.{millisecond}{END_OF_TIME}Look.")})
    }

    #[test]
    fn a_subagent_is_known_by_its_first_prompt_and_that_prompts_time() {
        let thread = |messages| read("conversation-subagent", messages).0;
        assert_eq!(thread(json!([prompt(1)])), thread(json!([prompt(1), prompt(2)])));
        assert_ne!(thread(json!([prompt(1)])), thread(json!([prompt(2)])));
    }

    #[test]
    fn a_call_that_copilot_makes_by_itself_has_the_same_id_in_every_attempt() {
        let call = |id: &str| json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "read_bash"}}]});
        let pieces = |id: &str| {
            let notified = json!({"role": "user", "content": NOTIFICATION});
            let result = json!({"role": "tool", "tool_call_id": id, "content": "ok"});
            read("conversation-agent", json!([prompt(1), call("a"), notified, call(id), result])).1
        };
        let first = pieces("8a7e519c-69a8-44f2-85f6-b124c8245c80");
        assert_eq!(first, pieces("35c6ea30-a79c-4902-961d-f98ee70b4687"));
        assert!(
            matches!(&first[4..], [Piece::Call(call), Piece::Result(it)] if call.id == "a+" && it.call_id == "a+")
        );
    }
}
