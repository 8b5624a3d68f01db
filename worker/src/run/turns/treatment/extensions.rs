//! Watches a pack's subagents, servers, programs and silent hooks through a run.

use flow_bench_agents::cli::hook_end::{HookEnd, missing_programs};
use flow_bench_agents::cli::stream::{HookRun, Inventory};
use flow_bench_base::text::clip;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::{Block, Exchange};
use flow_bench_protocol::stored::score::{Flag, FlagKind};
use flow_bench_protocol::stored::treatment::PackProof;

use super::programs;
use crate::agent::LoadedPack;

const MOST_FLAGS: usize = 10;

pub struct Extensions<'a> {
    loaded: &'a [LoadedPack],
    /// One for each of `loaded`.
    pub packs: Vec<PackProof>,
    /// The CLI does not say whose a hook is, so one of these events may be the repo's.
    pub repos_events: Vec<String>,
    /// The inputs of the agent's tool calls.
    agents_words: String,
    flags: Vec<Flag>,
    flags_taken: usize,
}

impl<'a> Extensions<'a> {
    pub fn new(loaded: &'a [LoadedPack]) -> Self {
        let proof = |loaded: &LoadedPack| PackProof {
            name: loaded.pack.name.clone(),
            servers: loaded.pack.servers.keys().cloned().collect(),
            ..PackProof::default()
        };
        let packs = loaded.iter().map(proof).collect();
        Self {
            loaded,
            packs,
            repos_events: Vec::new(),
            agents_words: String::new(),
            flags: Vec::new(),
            flags_taken: 0,
        }
    }

    /// What the packs should have given the CLI, and it lacks.
    pub fn missing(&mut self, found: &Inventory) -> Vec<String> {
        let mut missing = Vec::new();
        for (LoadedPack { pack, .. }, proof) in self.loaded.iter().zip(&mut self.packs) {
            for subagent in &pack.subagents {
                match found.subagents.iter().find(|name| plain_name(name) == subagent.name) {
                    Some(name) if !proof.subagents.contains(name) => proof.subagents.push(name.clone()),
                    Some(_) => {}
                    None => missing.push(format!(
                        "the subagent {} of the pack `{}` was not on offer",
                        subagent.name, pack.name
                    )),
                }
            }
            for server in pack.servers.keys() {
                let is_it =
                    |name: &String| name == server || *name == format!("plugin:{}:{server}", pack.plugin);
                if !found.extensions.iter().any(is_it) || found.failed_servers.iter().any(is_it) {
                    missing
                        .push(format!("the MCP server {server} of the pack `{}` did not connect", pack.name));
                }
            }
        }
        if !self.loaded.is_empty() {
            missing.extend(
                found
                    .plugin_errors
                    .iter()
                    .map(|error| format!("the CLI could not load all of a plugin: {}", clip(error, 300))),
            );
        }
        missing
    }

    /// A server, or something else that the CLI lists under a pack's name, such as a workflow.
    pub fn is_a_packs(&self, name: &str) -> bool {
        self.loaded.iter().any(|LoadedPack { pack, .. }| {
            let is_prefixed = name.trim_start_matches("plugin:").split(':').next() == Some(&pack.plugin);
            let is_a_servers_prompt = name.starts_with("mcp__") && !pack.servers.is_empty();
            is_prefixed || is_a_servers_prompt || pack.servers.contains_key(name)
        })
    }

    /// Flags the packs' hooks that failed, and returns those that could not even start.
    pub fn dead_hooks(&mut self, hooks: &[HookRun]) -> Vec<String> {
        let mut dead = Vec::new();
        for HookRun { event, text, end } in hooks {
            let Err(said) = text else { continue };
            // A hook may run the repo's own scripts, into which the agent has written a program that is not there.
            let is_the_agents = missing_programs(said).any(|program| self.agents_words.contains(program));
            let said = clip(said, 300);
            match end {
                HookEnd::CannotStart if !self.repos_events.contains(event) && !is_the_agents => {
                    dead.push(format!("the {event} hook failed to start: {said}"))
                }
                HookEnd::CannotStart | HookEnd::Failed => {
                    self.flag(FlagKind::HookFailed, format!("{event}: {said}"))
                }
                HookEnd::Succeeded | HookEnd::Blocked => {}
            }
        }
        dead
    }

    pub fn note_tool_calls(&mut self, exchanges: &[Exchange]) {
        for block in exchanges.iter().flat_map(|exchange| &exchange.response) {
            if let Block::ToolCall(call) = block {
                self.agents_words += &call.input.to_string();
            }
        }
        for result in exchanges.iter().flat_map(|exchange| &exchange.results) {
            for program in missing_programs(&result.text).take(MOST_FLAGS) {
                if let Some(loaded) = self.loaded.iter().find(|loaded| programs::is_named(loaded, program)) {
                    self.flag(
                        FlagKind::ProgramMissing,
                        format!("{program}, which the pack `{}` names", loaded.pack.name),
                    );
                }
            }
        }
    }

    pub fn new_flags(&mut self) -> Vec<Flag> {
        let taken = std::mem::replace(&mut self.flags_taken, self.flags.len());
        self.flags[taken..].to_vec()
    }

    fn flag(&mut self, kind: FlagKind, detail: String) {
        let flag = Flag { kind, detail };
        if self.flags.len() < MOST_FLAGS && !self.flags.contains(&flag) {
            self.flags.push(flag);
        }
    }
}
