//! The owner as a model that has read the brief.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use flow_bench_agents::cli::registry::cli;
use flow_bench_agents::cli::stream::Ending;
use flow_bench_base::limits::STREAM_LINE_BYTES;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::ledger::CutShort;

use super::prompt::{SHOWN_BYTES, Situation};
use super::reply::{OwnerReply, schema};
use crate::agent::{OWNER_AGENT, owner_command};
use crate::environment::ReadyEnvironment;
use crate::gateway::{CredentialKind, Serving};
use crate::run::calls::request_end::RequestEnd;
use crate::run::calls::{Calls, Stop};
use crate::run::turns::output::OutputReader;
use crate::sandbox::Sandbox;

const RULES: &str = include_str!("rules.md");
const TRIES: u32 = 3;
/// The gateway may be waiting out a rate limit for hours; it gives up by itself.
const TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// The real CLI with no tools, in a sandbox of its own. The brief never enters the agent's.
pub struct ModelOwner {
    pub sandbox: Sandbox,
    pub gateway: Serving,
    pub credential: CredentialKind,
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
        self.gateway.finish().await;
        environment.discard(self.sandbox);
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
            let command =
                owner_command(config, self.credential, RULES, &schema(), situation.prompt(shown_bytes));
            let (exit, stream) =
                self.sandbox.run(&command, STREAM_LINE_BYTES, TIMEOUT).await.context("the owner failed")?;
            let output = OutputReader::read_all(cli(OWNER_AGENT), &stream);
            if let Some(reply) = OwnerReply::read(output.structured, situation.brief) {
                return Ok(Some(reply));
            }
            complaint = match output.ending {
                Some(Ending::Failed(said)) => clip(&said, 300),
                // The owner's words may quote the brief.
                Some(_) => "it decided nothing".into(),
                None => format!("its CLI {exit}"),
            };
            if calls.owners_last_request() == Some(RequestEnd::CutShort(CutShort::ContextOverflow)) {
                shown_bytes /= 5;
            }
        }
        bail!("the owner gave no usable reply in {TRIES} tries; {complaint}")
    }
}
