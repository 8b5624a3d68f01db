//! The owner as a model that has read the brief.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use flow_bench_agents::cli::registry::{OWNER, cli};
use flow_bench_agents::cli::stream::Ending;
use flow_bench_base::limits::STREAM_LINE_BYTES;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::ledger::{Block, CutShort};
use flow_bench_wire::PlainRequest;
use serde_json::Value;

use super::prompt::{SHOWN_BYTES, Situation};
use super::reply::{OwnerReply, schema};
use crate::agent::owner_command;
use crate::environment::ReadyEnvironment;
use crate::gateway::{CredentialKind, Gateway, PLAIN_OUTPUT_TOKENS, Serving};
use crate::run::calls::request_end::RequestEnd;
use crate::run::calls::{Calls, Stop};
use crate::run::turns::output::OutputReader;
use crate::sandbox::Sandbox;

const RULES: &str = include_str!("rules.md");
/// The tool that a plain question is answered by. Claude Code's has the same name.
const ANSWER_TOOL: &str = "StructuredOutput";
const NO_DECISION: &str = "it decided nothing";
const TRIES: u32 = 3;
/// The gateway may be waiting out a rate limit for hours; it gives up by itself.
const TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// The brief never enters the agent's sandbox.
pub enum ModelOwner {
    /// The real CLI with no tools, in a sandbox of its own.
    Cli {
        sandbox: Box<Sandbox>,
        gateway: Serving,
        credential: CredentialKind,
    },
    Plain(Gateway),
}

/// What one try brought.
struct Tried {
    decision: Option<Value>,
    /// What to say if the decision is of no use. The owner's own words may quote the brief.
    complaint: String,
}

/// Whoever says what a turn means.
pub trait Owner {
    /// `None` when the owner has spent its allowance, or the run is stopped. Its failure is never the agent's.
    async fn decide(&self, config: &Config, situation: &Situation<'_>, calls: &Calls) -> Option<OwnerReply>;
}

impl Owner for ModelOwner {
    async fn decide(&self, config: &Config, situation: &Situation<'_>, calls: &Calls) -> Option<OwnerReply> {
        let asked = tokio::select! {
            biased;
            () = calls.stopped() => return None,
            asked = self.ask(config, situation, calls) => asked,
        };
        asked.unwrap_or_else(|error| {
            calls.stop(Stop::Infrastructure(format!("{error:#}")));
            calls.note_owner_failed(situation.conversation.len() as u32);
            None
        })
    }
}

impl ModelOwner {
    pub async fn close(self, environment: &ReadyEnvironment) {
        match self {
            Self::Cli { sandbox, gateway, .. } => {
                gateway.finish().await;
                environment.discard(*sandbox);
            }
            Self::Plain(gateway) => gateway.finish().await,
        }
    }

    /// A bad reply is asked for again.
    async fn ask(
        &self,
        config: &Config,
        situation: &Situation<'_>,
        calls: &Calls,
    ) -> Result<Option<OwnerReply>> {
        let mut shown_bytes = SHOWN_BYTES;
        let mut complaint = String::new();
        for _ in 0..TRIES {
            if calls.owner_has_spent_its_allowance() {
                return Ok(None);
            }
            let prompt = situation.prompt(shown_bytes);
            let tried = match self {
                Self::Cli { sandbox, credential, .. } => {
                    ask_the_cli(sandbox, *credential, config, prompt).await?
                }
                Self::Plain(gateway) => ask_plainly(gateway, config, &prompt).await,
            };
            if let Some(reply) = OwnerReply::read(tried.decision, situation.brief) {
                return Ok(Some(reply));
            }
            complaint = tried.complaint;
            if calls.owners_last_request() == Some(RequestEnd::CutShort(CutShort::ContextOverflow)) {
                shown_bytes /= 5;
            }
        }
        bail!("the owner gave no usable reply in {TRIES} tries; {complaint}")
    }
}

async fn ask_the_cli(
    sandbox: &Sandbox,
    credential: CredentialKind,
    config: &Config,
    prompt: String,
) -> Result<Tried> {
    let command = owner_command(config, credential, RULES, &schema(), prompt);
    let (exit, stream) =
        sandbox.run(&command, STREAM_LINE_BYTES, TIMEOUT).await.context("the owner failed")?;
    let output = OutputReader::read_all(cli(OWNER), &stream);
    let complaint = match output.ending {
        Some(Ending::Failed(said)) => clip(&said, 300),
        Some(_) => NO_DECISION.into(),
        None => format!("its CLI {exit}"),
    };
    Ok(Tried { decision: output.structured, complaint })
}

async fn ask_plainly(gateway: &Gateway, config: &Config, question: &str) -> Tried {
    // Some servers ignore a request's demand for a call.
    let system = format!("{RULES}\nYour one tool is {ANSWER_TOOL}. Give your decision by calling it.");
    let plain = PlainRequest {
        model: &config.owner_model,
        system: &system,
        question,
        most_tokens: PLAIN_OUTPUT_TOKENS,
        answer_tool: Some((ANSWER_TOOL, &schema())),
    };
    match gateway.ask(plain).await {
        Ok(response) => {
            let decision = response.blocks.into_iter().find_map(|block| match block {
                Block::ToolCall(call) => Some(call.input),
                Block::Text { .. } | Block::Thinking { .. } => None,
            });
            Tried { decision, complaint: NO_DECISION.into() }
        }
        Err(error) => Tried { decision: None, complaint: error.to_string() },
    }
}
