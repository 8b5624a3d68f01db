//! The simulated product owner, who decides what each turn means.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use flow_bench_agents::stream::{Ending, TurnOutput};
use flow_bench_protocol::job::Config;
use flow_bench_protocol::limits::STREAM_LINE_BYTES;
use flow_bench_protocol::record::{ConversationTurn, OwnerAction, OwnerDecision};
use flow_bench_protocol::text::{clip, json_document};
use serde_json::{Value, json};

use crate::agent::{OWNER_AGENT, agent, owner_command};
use crate::environment::ReadyEnvironment;
use crate::gateway::{CredentialKind, Meter, Serving};
use crate::sandbox::Sandbox;

const RULES: &str = include_str!("owner_rules.md");
const TRIES: u32 = 3;
/// The gateway may be waiting out a rate limit for hours; it gives up by itself.
const PATIENCE: Duration = Duration::from_secs(24 * 3600);
const EARLIER_MESSAGE_CHARS: usize = 3_000;
const LATEST_MESSAGE_CHARS: usize = 40_000;

const CANNED_REPLY: &str = "Decide that yourself, as you think best, and carry on until the task is done.";
const CANNED_REPLIES: u32 = 3;

/// What the owner is shown.
pub struct Situation<'a> {
    pub step: String,
    pub steps_left: usize,
    /// Ends with the turn to be answered.
    pub conversation: &'a [ConversationTurn],
    pub documents: &'a BTreeMap<String, String>,
}

/// The real CLI with no tools, in a sandbox of its own. The brief never enters the agent's.
pub struct ModelOwner {
    pub sandbox: Sandbox,
    pub gateway: Serving,
    pub credential: CredentialKind,
}

impl ModelOwner {
    /// A bad reply is asked for again. If none is usable, the failure is the harness's and not the agent's.
    pub async fn verdict(
        &self,
        config: &Config,
        brief: &str,
        situation: &Situation<'_>,
        meter: &Meter,
    ) -> Result<OwnerDecision> {
        let command = owner_command(config, self.credential, RULES, &schema(), prompt(brief, situation));
        let mut complaint = String::new();
        for _ in 0..TRIES {
            let (exit, stream) = tokio::select! {
                ran = self.sandbox.run(&command, STREAM_LINE_BYTES, PATIENCE) => ran.context("the owner failed")?,
                () = meter.stopped() => bail!("the run was stopped"),
            };
            let mut output = TurnOutput::default();
            let events =
                stream.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
            events.for_each(|event: Value| agent(OWNER_AGENT).read_event(&mut output, &event));
            match (usable(output.structured, brief), output.ending) {
                (Some(verdict), _) => return Ok(verdict),
                (None, Some(Ending::Failed(said))) => complaint = said,
                (None, Some(_)) => complaint = format!("it said: {}", clip(&output.message, 200)),
                (None, None) => complaint = format!("its CLI {exit}"),
            }
        }
        bail!("the owner gave no usable reply in {TRIES} tries; {complaint}")
    }

    pub async fn dismiss(self, environment: &ReadyEnvironment) {
        self.gateway.finish().await;
        environment.discard(self.sandbox);
    }
}

/// A fixed reply to whatever looks like a question, three times at most.
pub fn canned_verdict(message: &str, replies_so_far: u32) -> OwnerDecision {
    // A question is often followed by its options or by a recommendation.
    let mut closing = message.lines().rev().filter(|line| !line.trim().is_empty()).take(12);
    let asks =
        closing.any(|line| line.trim_end_matches(['*', '_', ')', ' ']).ends_with('?') || line.contains("? "));
    if asks && replies_so_far < CANNED_REPLIES {
        OwnerDecision { action: OwnerAction::Answer, reply: CANNED_REPLY.into(), told: Vec::new() }
    } else {
        OwnerDecision { action: OwnerAction::Done, reply: String::new(), told: Vec::new() }
    }
}

/// The requirements that a brief lists: words such as `R1`.
pub fn requirement_ids(brief: &str) -> BTreeSet<String> {
    let is_id = |word: &&str| word.strip_prefix('R').is_some_and(|number| number.parse::<u32>().is_ok());
    brief.split(|c: char| !c.is_alphanumeric()).filter(is_id).map(Into::into).collect()
}

fn usable(structured: Option<Value>, brief: &str) -> Option<OwnerDecision> {
    let mut verdict: OwnerDecision = serde_json::from_value(structured?).ok()?;
    let listed = requirement_ids(brief);
    verdict.told.retain(|id| listed.contains(id));
    verdict.reply = verdict.reply.trim().into();
    match verdict.action {
        // Nothing is sent, so nothing is told.
        OwnerAction::Done => Some(OwnerDecision { reply: String::new(), told: Vec::new(), ..verdict }),
        _ => (!verdict.reply.is_empty()).then_some(verdict),
    }
}

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "action": { "type": "string", "enum": ["answer", "choose", "approve", "continue", "done"] },
            "reply": { "type": "string" },
            "told": { "type": "array", "items": { "type": "string" } },
        },
        "required": ["action", "reply", "told"],
        "additionalProperties": false,
    })
}

/// JSON keeps the agent's words apart from the harness's, and keeps the CLI from reading them as commands.
fn prompt(brief: &str, situation: &Situation<'_>) -> String {
    let mut conversation = Vec::new();
    for turn in situation.conversation {
        conversation.push(json!({ "you": clip(&turn.prompt, EARLIER_MESSAGE_CHARS) }));
        conversation.push(json!({ "agent": clip(&turn.message, EARLIER_MESSAGE_CHARS) }));
    }
    conversation.pop();
    json_document(&json!({
        "brief": brief,
        "conversation": conversation,
        "current_step": situation.step,
        "steps_after_this_one": situation.steps_left,
        "documents": situation.documents,
        "latest_message": situation.conversation.last().map(|turn| clip(&turn.message, LATEST_MESSAGE_CHARS)),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_canned_owner_sees_a_question_before_its_options_and_tires_after_three() {
        let menu = "**Which store?**\n\n1. Files\n2. SQLite\n\nI recommend files.";
        assert_eq!(canned_verdict(menu, 2).action, OwnerAction::Answer);
        assert_eq!(canned_verdict(menu, 3).action, OwnerAction::Done);
        assert_eq!(canned_verdict("Done: it uses a?.b now.", 0).action, OwnerAction::Done);
    }

    #[test]
    fn an_empty_answer_is_unusable_and_an_invented_requirement_is_not_told() {
        let reply = |reply: &str| {
            usable(Some(json!({"action": "answer", "reply": reply, "told": ["R1", "R9"]})), "- R1: x")
        };
        assert_eq!(reply(" "), None);
        assert_eq!(reply("Cents.").unwrap().told, ["R1"]);
    }
}
