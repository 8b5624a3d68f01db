//! What the owner is shown.

use std::collections::BTreeMap;

use flow_bench_base::text::json_document;
use flow_bench_protocol::stored::config::Step;
use flow_bench_protocol::stored::record::ConversationTurn;
use serde::Serialize;
use serde_json::{Value, json};

use crate::agent::{LoadedPack, skill_of_command};

/// Of all that the agent wrote. At two bytes a token it leaves room for the brief in a context of 200,000.
pub const SHOWN_BYTES: usize = 240_000;
const EARLIER_MESSAGE_BYTES: usize = 3_000;
/// Enough for a step's prompt, or for the description at the top of a skill's file.
const STEP_BYTES: usize = 1_000;
/// What JSON puts around one message or document.
const ENTRY_BYTES: usize = 32;

/// A step as the owner is shown it. The owner knows no pack, so a command's name alone would not do.
#[derive(Serialize)]
pub struct ShownStep {
    typed: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    the_commands_file_begins: Option<String>,
}

impl ShownStep {
    pub fn of(step: &Step, packs: &[LoadedPack]) -> Self {
        let text = step.text.replace("{task}", "[the request]").replace("{brief}", "[your brief]");
        let text = shorten(&text, STEP_BYTES);
        let Some(command) = &step.command else {
            return Self { typed: text, the_commands_file_begins: None };
        };
        let beginning = skill_of_command(command, packs).map(|(pack, skill)| {
            let file = pack.text(&skill.file);
            file[..fitting_length(file.chars(), STEP_BYTES)].into()
        });
        Self { typed: format!("/{command} {text}").trim_end().into(), the_commands_file_begins: beginning }
    }
}

pub struct Situation<'a> {
    pub brief: &'a str,
    pub request: &'a str,
    pub step: ShownStep,
    pub later_steps: Vec<ShownStep>,
    /// Ends with the turn to be answered.
    pub conversation: &'a [ConversationTurn],
    pub documents: &'a BTreeMap<String, String>,
}

impl Situation<'_> {
    /// JSON keeps the agent's words apart from the harness's, and keeps the CLI from reading them as commands.
    /// Beside the brief and the steps it has about `bytes`: a sixth for the latest message, a third for the
    /// conversation, and half for the request and the documents.
    pub fn prompt(&self, bytes: usize) -> String {
        let request = shorten(self.request, bytes / 6);
        json_document(&json!({
            "brief": self.brief,
            "request": request,
            "current_step": self.step,
            "later_steps": self.later_steps,
            "conversation": self.earlier_messages(bytes / 3),
            "documents": self.shown_documents((bytes / 2).saturating_sub(json_bytes(&request))),
            "latest_message": self.conversation.last().map(|turn| shorten(&turn.message, bytes / 6)),
        }))
    }

    /// The first, which is the task, and as many of the latest as fit.
    fn earlier_messages(&self, mut room: usize) -> Vec<Value> {
        let mut messages: Vec<(&str, &str)> = Vec::new();
        for turn in self.conversation {
            messages.push(("you", &turn.prompt));
            messages.push(("agent", &turn.message));
        }
        messages.pop();
        let Some(((_, task), later)) = messages.split_first() else { return Vec::new() };
        let mut shown = Vec::new();
        for (speaker, text) in later.iter().rev() {
            let text = shorten(text, EARLIER_MESSAGE_BYTES);
            let Some(left) = room.checked_sub(json_bytes(&text) + ENTRY_BYTES) else {
                shown.push(json!({ "messages_left_out": later.len() - shown.len() }));
                break;
            };
            room = left;
            shown.push(json!({ *speaker: text }));
        }
        shown.push(json!({ "you": shorten(task, EARLIER_MESSAGE_BYTES) }));
        shown.reverse();
        shown
    }

    /// The short ones are whole, and the others share what is left.
    fn shown_documents(&self, mut room: usize) -> BTreeMap<&str, String> {
        let mut documents: Vec<_> = self.documents.iter().collect();
        documents.sort_by_key(|(_, text)| text.len());
        let mut shown = BTreeMap::new();
        for (index, (path, text)) in documents.iter().enumerate() {
            let Some(left) = room.checked_sub(json_bytes(path) + ENTRY_BYTES) else { break };
            let text = shorten(text, left / (documents.len() - index));
            room = left.saturating_sub(json_bytes(&text));
            shown.insert(path.as_str(), text);
        }
        shown
    }
}

/// Leaves out the middle, since a message's question is at its end.
fn shorten(text: &str, bytes: usize) -> String {
    if json_bytes(text) <= bytes {
        return text.into();
    }
    let head = fitting_length(text.chars(), bytes / 2);
    let tail = fitting_length(text.chars().rev(), bytes / 2);
    format!("{}[…]{}", &text[..head], &text[text.len() - tail..])
}

/// The length of as many characters as JSON writes in `bytes`.
fn fitting_length(characters: impl Iterator<Item = char>, bytes: usize) -> usize {
    let mut written = 0;
    let fitting = characters.take_while(|character| {
        written += escaped_length(*character);
        written <= bytes
    });
    fitting.map(char::len_utf8).sum()
}

fn json_bytes(text: &str) -> usize {
    text.chars().map(escaped_length).sum()
}

fn escaped_length(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        '\0'..' ' => 6,
        other => other.len_utf8(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_the_agent_writes_the_owner_is_shown_its_share_and_the_question() {
        for filler in ["word ", "\u{1}", "語"] {
            let long = filler.repeat(50_000);
            let turn = |turn: u32| ConversationTurn {
                version: 1,
                turn,
                step: 1,
                prompt: format!("Prompt {turn}."),
                message: format!("{long}Question {turn}?"),
                documents: Vec::new(),
                verdict: None,
            };
            let conversation: Vec<_> = (1..=60).map(turn).collect();
            let mut documents: BTreeMap<_, _> = (0..20).map(|n| (format!("{n}.md"), long.clone())).collect();
            documents.insert("short.md".into(), "All of it.".into());
            let situation = Situation {
                brief: "BRIEF",
                request: &long,
                step: ShownStep { typed: String::new(), the_commands_file_begins: None },
                later_steps: Vec::new(),
                conversation: &conversation,
                documents: &documents,
            };
            let prompt = situation.prompt(SHOWN_BYTES);
            assert!((200_000..245_000).contains(&prompt.len()), "{}", prompt.len());
            for text in [
                "BRIEF",
                "Prompt 1.",
                "Prompt 60.",
                "Question 60?",
                "All of it.",
                "19.md",
                "messages_left_out",
            ] {
                assert!(prompt.contains(text), "{text}");
            }
        }
    }
}
