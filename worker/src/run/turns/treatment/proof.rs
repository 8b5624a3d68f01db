//! Proves, turn by turn and on the wire, that a run has its packs and nothing else.

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_bench_agents::cli::Cli;
use flow_bench_agents::cli::hook_end::HookEnd;
use flow_bench_agents::cli::registry::added_skill;
use flow_bench_agents::cli::stream::{HookRun, Inventory, TurnOutput};
use flow_bench_base::text::clip;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::pack::{Skill, plain_name};
use flow_bench_protocol::stored::config::Install;
use flow_bench_protocol::stored::ledger::{Block, LedgerLine};
use flow_bench_protocol::stored::score::{Flag, FlagKind};
use flow_bench_protocol::stored::treatment::{CommandProof, HookProof, Instructions, Treatment};

use super::extensions::Extensions;
use super::instructions::{RepoExtensions, RepoInstructions, SoughtFile};
use super::{models, stacking};
use crate::agent::{LoadedPack, Setting, skill_of_command};
use crate::run::calls::TurnTraffic;

const SESSION_START: &str = "SessionStart";
/// The events whose hooks speak to the model by printing.
const SPEAKING_EVENTS: [&str; 2] = [SESSION_START, "UserPromptSubmit"];
/// The CLI shortens a longer text to a preview of its beginning.
const WHOLE_TEXT_CHARS: usize = 9_000;
const PREVIEW_CHARS: usize = 1_000;
/// A shorter text may occur in a prompt by chance.
const DISTINCTIVE_CHARS: usize = 20;

pub struct Proof<'a> {
    packs: &'a [LoadedPack],
    /// What the CLI has with no pack installed.
    own: &'a Inventory,
    /// `None` if the repo gives the CLI nothing but text.
    repo: Option<Arc<RepoExtensions>>,
    /// The instruction files that have been in no request yet.
    sought: Vec<SoughtFile>,
    instructions: Instructions,
    pub extensions: Extensions<'a>,
    /// Whether the agent has deleted any of the packs' files.
    pub packs_are_damaged: bool,
    start_up_texts: Vec<String>,
    compacted: bool,
    turns: u32,
    /// Whether the agent has used a tool, and so may have changed its own skills and hooks.
    agent_used_tools: bool,
    changes: BTreeSet<String>,
    pub new_flags: Vec<Flag>,
    pub treatment: Treatment,
}

impl<'a> Proof<'a> {
    pub fn new(packs: &'a [LoadedPack], own: &'a Inventory) -> Self {
        let treatment = Treatment { version: FORMAT_VERSION, ..Treatment::default() };
        Self {
            packs,
            own,
            repo: None,
            sought: Vec::new(),
            instructions: Instructions::default(),
            extensions: Extensions::new(packs),
            packs_are_damaged: false,
            start_up_texts: Vec::new(),
            compacted: false,
            turns: 0,
            agent_used_tools: false,
            changes: BTreeSet::new(),
            new_flags: Vec::new(),
            treatment,
        }
    }

    /// `replaced` are the repo's files that a pack has overwritten.
    pub fn note_repo(
        &mut self,
        instructions: RepoInstructions,
        sought: Vec<SoughtFile>,
        replaced: &[String],
    ) {
        self.extensions.repos_events = instructions.hook_events;
        self.instructions.removed = instructions.removed;
        self.instructions.replaced = replaced.to_vec();
        self.sought = sought;
    }

    /// What the repo itself gives the CLI is no stranger in the run.
    pub fn allow(&mut self, repo: Arc<RepoExtensions>) {
        let Inventory { skills, commands, extensions, .. } = &repo.inventory;
        let offered: BTreeSet<&String> = skills.iter().chain(commands).chain(extensions).collect();
        self.instructions.offered = offered.into_iter().cloned().collect();
        self.repo = Some(repo);
    }

    pub fn finish(self, ledger: &[LedgerLine]) -> Treatment {
        Treatment {
            packs: self.extensions.packs,
            instructions: Some(self.instructions),
            collisions: stacking::collisions(self.packs, self.own, ledger),
            shared_hook_events: stacking::shared_hook_events(self.packs),
            ..self.treatment
        }
    }

    pub fn check_turn(&mut self, cli: &Cli, output: &TurnOutput, traffic: &TurnTraffic) {
        self.turns += 1;
        self.note_instructions(traffic);
        let hooks = self.without_the_repos(&output.hooks);
        self.compacted |= output.compacted;
        self.treatment.permission_denials += output.denied.len() as u32;
        self.treatment.failed_skill_calls.extend(traffic.failed_skill_calls.iter().cloned());
        if output.changed_model {
            self.problem("the model refused, and the CLI went on with another".into());
        }
        // A CLI that does not list its skills still shows the model those that it may load.
        match (&output.inventory, &traffic.offered) {
            (Some(listed), _) => {
                self.check_inventory(listed, |skill| skill.user_invocable);
                for what in self.extensions.missing(listed) {
                    if self.turns == 1 { self.problem(what) } else { self.broken(what) }
                }
            }
            (None, Some(shown)) => {
                self.check_inventory(shown, |skill| skill.model_invocable && skill.folder().is_some())
            }
            (None, None) => {}
        }
        match &traffic.first_context {
            Some(context) if cli.profile().runs_hooks => {
                self.check_hooks(&hooks, context, &traffic.last_context)
            }
            Some(context) => self.check_a_plugins_hooks(&hooks, context, &traffic.last_context),
            None => {}
        }
        if !self.packs.is_empty() {
            self.extensions.note_tool_calls(&traffic.exchanges);
            self.extensions.dead_hooks(&hooks).into_iter().for_each(|what| self.broken(what));
            self.new_flags.extend(self.extensions.new_flags());
        }
        let mut blocks = traffic.exchanges.iter().flat_map(|exchange| &exchange.response);
        self.agent_used_tools |= blocks.any(|block| matches!(block, Block::ToolCall(_)));
        // Hooks of other events may have been added in this very turn.
        if self.packs.is_empty()
            && let Some(hook) = hooks.iter().find(|hook| !SPEAKING_EVENTS.contains(&hook.event.as_str()))
        {
            self.deviation(format!("a {} hook ran, though the config has no pack", hook.event));
        }
    }

    pub fn check_model(&mut self, setting: Setting<'_>, traffic: &TurnTraffic, types_a_command: bool) {
        let Some(asked) = &traffic.asked_for else { return };
        if !self.treatment.asked_for.contains(asked) {
            self.treatment.asked_for.push(asked.clone());
        }
        if let Some(problem) = models::problem(setting, asked, types_a_command) {
            self.problem(problem);
        }
    }

    /// `lines` are those of the turn in which the command was typed.
    pub fn check_command(&mut self, command: &str, lines: &[LedgerLine]) {
        let found = skill_of_command(command, self.packs);
        let name = found.map_or(plain_name(command), |(_, skill)| &skill.name);
        let loads = lines.iter().flat_map(|line| &line.loads);
        let came_from: Vec<&str> =
            loads.filter(|load| load.name == name).filter_map(|load| load.pack.as_deref()).collect();
        let (pack, file) = match found {
            Some((loaded, skill)) if came_from.contains(&loaded.pack.name.as_str()) => {
                (Some(loaded.pack.name.clone()), Some(skill.file.clone()))
            }
            Some((loaded, skill)) => {
                let what =
                    format!("/{command} did not load {} of the pack `{}`", skill.file, loaded.pack.name);
                return if self.changes.is_empty() { self.problem(what) } else { self.deviation(what) };
            }
            None if self.added_names().contains(name) || self.is_the_repos(name) => (None, None),
            // A pack that lacks its command must not fall back, unnoticed, on the CLI's namesake.
            None if self.packs.is_empty() && self.own.commands.contains(name) => (None, None),
            None if self.own.commands.contains(name) => {
                self.treatment.unknown_commands.push(command.into());
                return self.problem(format!(
                    "/{command} is in none of the config's packs, so the CLI's own would run"
                ));
            }
            None => {
                self.treatment.unknown_commands.push(command.into());
                return self.problem(format!("/{command} is no command of the CLI or of the config's packs"));
            }
        };
        self.treatment.commands.push(CommandProof { command: name.into(), pack, file });
    }

    /// A file may also reach the model because the agent reads it, or a file in its folder.
    fn note_instructions(&mut self, traffic: &TurnTraffic) {
        let contexts = traffic.first_context.iter().flatten().chain(&traffic.last_context);
        let results = traffic.exchanges.iter().flat_map(|exchange| &exchange.results);
        let texts: Vec<&String> = contexts.chain(results.map(|result| &result.text)).collect();
        let reached = self.sought.extract_if(.., |file| texts.iter().any(|text| file.is_in(text)));
        self.instructions.reached.extend(reached.map(|file| file.path));
    }

    /// The CLI does not say whose a hook is. One is the repo's if no pack has its event, or if it said the same
    /// with no pack installed.
    fn without_the_repos(&mut self, hooks: &[HookRun]) -> Vec<HookRun> {
        let Some(repo) = self.repo.clone() else { return hooks.to_vec() };
        let mut seen_alone = repo.hooks.clone();
        let mut others = Vec::new();
        for hook in hooks {
            let same = seen_alone.iter().position(|seen| seen == hook);
            let is_a_packs_event =
                self.packs.iter().any(|loaded| loaded.pack.hooks.contains_key(&hook.event));
            if is_a_packs_event && same.is_none() {
                others.push(hook.clone());
                continue;
            }
            if let Some(place) = same {
                seen_alone.remove(place);
            }
            if let Err(said) = &hook.text {
                let failure = format!("{}: {}", hook.event, clip(said, 300));
                if !self.instructions.failed_hooks.contains(&failure) {
                    self.instructions.failed_hooks.push(failure);
                }
            }
        }
        others
    }

    fn is_the_repos(&self, name: &str) -> bool {
        self.instructions.offered.iter().any(|offered| offered == name || plain_name(offered) == name)
    }

    fn check_inventory(&mut self, found: &Inventory, belongs: fn(&Skill) -> bool) {
        let names = |inventory: &Inventory| -> BTreeSet<String> {
            inventory.skills.union(&inventory.commands).cloned().collect()
        };
        let listed = names(found);
        let plain: BTreeSet<&str> = listed.iter().map(|name| plain_name(name)).collect();
        let mut expected = self.added_names();
        for (loaded, skill) in
            self.packs.iter().flat_map(|loaded| loaded.pack.skills.iter().map(move |skill| (loaded, skill)))
        {
            // A plugin's skill may be listed under its folder's name.
            let spellings = [skill.name.as_str(), skill.folder_name()];
            expected.extend(spellings);
            if belongs(skill) && !spellings.into_iter().any(|name| plain.contains(name)) {
                self.deviation(format!(
                    "the skill {} of the pack `{}` was not on offer",
                    skill.name, loaded.pack.name
                ));
            }
        }
        let own = names(self.own);
        let mut extras: Vec<&str> = listed
            .difference(&own)
            .filter(|name| !self.extensions.is_a_packs(name))
            .map(|name| plain_name(name))
            .filter(|name| !expected.contains(name))
            .collect();
        let has_plugins = self.packs.iter().any(|loaded| loaded.pack.install == Install::Plugin);
        if !has_plugins {
            let extensions = found.extensions.difference(&self.own.extensions).map(String::as_str);
            extras.extend(extensions.filter(|name| !self.extensions.is_a_packs(name)));
        }
        extras.retain(|name| !self.is_the_repos(name));
        if !extras.is_empty() {
            self.deviation(format!(
                "the CLI had {}, which no pack of the config provides",
                extras.join(", ")
            ));
        }
        if self.turns == 1 {
            self.treatment.offered =
                plain.into_iter().filter(|name| expected.contains(name)).map(Into::into).collect();
        }
    }

    fn check_hooks(&mut self, hooks: &[HookRun], first: &[String], last: &[String]) {
        let speaking: Vec<&HookRun> =
            hooks.iter().filter(|hook| SPEAKING_EVENTS.contains(&hook.event.as_str())).collect();
        if self.turns == 1 {
            let ran = speaking.iter().filter(|hook| hook.event == SESSION_START).count();
            let declared = self.start_up_hooks();
            if ran < declared {
                self.problem(format!("{ran} of the packs' {declared} {SESSION_START} hooks ran"));
            }
        }
        if self.packs.is_empty()
            && let Some(hook) = speaking.first()
        {
            self.deviation(format!("a {} hook ran, though the config has no pack", hook.event));
        }
        for HookRun { event, text, end } in speaking {
            match text {
                // A session's start cannot be blocked.
                Err(_) if *end == HookEnd::Blocked && event != SESSION_START => {}
                Err(_) if *end == HookEnd::CannotStart && !self.packs.is_empty() => {}
                Err(said) => self.deviation(format!("the {event} hook failed: {}", clip(said, 300))),
                Ok(text) if text.is_empty() => {}
                Ok(text) => self.check_hook_text(event, text, first, last),
            }
        }
        // Compaction drops the text, and the hook runs again if it asked to.
        let in_history = if self.compacted { &[][..] } else { &self.start_up_texts[..] };
        let miscounted = in_history
            .iter()
            .map(|text| (text, occurrences(text, first)))
            .find(|(text, times)| *times == 0 || (*times > 1 && text.len() >= DISTINCTIVE_CHARS));
        if let Some((text, times)) = miscounted {
            self.problem(format!(
                "the start-up text \"{}\" was in the request {times} times, not once",
                excerpt(text)
            ));
        }
    }

    /// For a CLI that reports only what all the hooks of an event said together.
    fn check_a_plugins_hooks(&mut self, hooks: &[HookRun], first: &[String], last: &[String]) {
        for hook in hooks.iter().filter(|hook| hook.event == SESSION_START) {
            match &hook.text {
                Ok(text) if !text.is_empty() => self.check_hook_text(SESSION_START, text, first, last),
                Err(said) if hook.end != HookEnd::CannotStart => {
                    self.deviation(format!("the {SESSION_START} hook failed: {}", clip(said, 300)));
                }
                Ok(_) | Err(_) => {}
            }
        }
    }

    fn check_hook_text(&mut self, event: &str, text: &str, first: &[String], last: &[String]) {
        let chars = text.chars().count();
        let sought: String =
            text.chars().take(if chars > WHOLE_TEXT_CHARS { PREVIEW_CHARS } else { chars }).collect();
        let delivered = occurrences(&sought, first) + occurrences(&sought, last) > 0;
        if !delivered && !self.compacted {
            self.deviation(format!(
                "the text of the {event} hook (\"{}\") never reached the model; \
                 a hook must print plain text or `hookSpecificOutput.additionalContext`",
                excerpt(text)
            ));
        } else if event == SESSION_START && self.turns == 1 && !self.start_up_texts.contains(&sought) {
            self.start_up_texts.push(sought);
        }
        let proof = HookProof { event: event.into(), excerpt: excerpt(text), chars: chars as u64, delivered };
        if !self.treatment.hooks.contains(&proof) {
            self.treatment.hooks.push(proof);
        }
    }

    /// How many commands the packs run, and wait for, when a session starts.
    fn start_up_hooks(&self) -> usize {
        let mut commands = BTreeSet::new();
        for loaded in self.packs {
            let on_start_up = |group: &&serde_json::Value| {
                group["matcher"]
                    .as_str()
                    .is_none_or(|matcher| matches!(matcher, "" | "*" | ".*") || matcher.contains("startup"))
            };
            let groups = loaded.pack.hooks.get(SESSION_START).into_iter().flatten().filter(on_start_up);
            let hooks = groups
                .filter_map(|group| group["hooks"].as_array())
                .flatten()
                .filter(|hook| hook["async"] != true);
            commands.extend(hooks.filter_map(|hook| Some((&loaded.pack.name, hook["command"].as_str()?))));
        }
        commands.len()
    }

    /// Skills and commands among the files that the suite adds with a pack.
    fn added_names(&self) -> BTreeSet<&'a str> {
        self.packs.iter().flat_map(|loaded| loaded.added_files.paths()).filter_map(added_skill).collect()
    }

    /// A part of a pack that does not work takes the run out of the figures, unless the agent broke it.
    fn broken(&mut self, what: String) {
        if self.packs_are_damaged { self.deviation_by_the_agent(what) } else { self.problem(what) }
    }

    /// What the agent may have done itself must not take its run out of the figures.
    fn deviation(&mut self, what: String) {
        if self.agent_used_tools { self.deviation_by_the_agent(what) } else { self.problem(what) }
    }

    fn deviation_by_the_agent(&mut self, what: String) {
        if self.changes.insert(what.clone()) {
            let detail = format!("turn {}: {what}", self.turns);
            self.new_flags.push(Flag { kind: FlagKind::TreatmentChanged, detail });
        }
    }

    pub fn problem(&mut self, problem: String) {
        if self.treatment.problem_texts.contains(&problem) {
            return;
        }
        self.treatment.problems.push(format!("turn {}: {problem}", self.turns));
        self.treatment.problem_texts.push(problem);
    }
}

fn occurrences(text: &str, context: &[String]) -> usize {
    context.iter().map(|piece| piece.matches(text).count()).sum()
}

fn excerpt(text: &str) -> String {
    clip(&text.split_whitespace().take(20).collect::<Vec<_>>().join(" "), 60)
}

#[cfg(test)]
mod tests {
    use flow_bench_agents::cli::registry::cli;
    use flow_bench_protocol::stored::config::AgentKind;
    use flow_bench_protocol::stored::ledger::{Exchange, ToolCall};

    use super::*;

    /// The problems and flags of a bare run, in each of whose turns the CLI has a stray skill or not.
    fn findings(has_stray_skill: &[bool], uses_tools: bool) -> (usize, usize) {
        let own = Inventory::default();
        let mut proof = Proof::new(&[], &own);
        let mut traffic = TurnTraffic::default();
        if uses_tools {
            let call = ToolCall { id: String::new(), name: "Bash".into(), input: Default::default() };
            traffic.exchanges.push(Exchange {
                version: 1,
                seq: 1,
                results: Vec::new(),
                response: vec![Block::ToolCall(call)],
            });
        }
        for has_it in has_stray_skill {
            let mut inventory = Inventory::default();
            if *has_it {
                inventory.skills.insert("stray".into());
            }
            let output = TurnOutput { inventory: Some(inventory), ..TurnOutput::default() };
            proof.check_turn(cli(AgentKind::Claude), &output, &traffic);
        }
        (proof.treatment.problems.len(), proof.new_flags.len())
    }

    #[test]
    fn only_a_change_that_the_agent_may_have_made_is_a_flag_and_no_problem() {
        assert_eq!(findings(&[true], true), (1, 0));
        assert_eq!(findings(&[false, true], false), (1, 0));
        assert_eq!(findings(&[false, true, true], true), (0, 1));
    }
}
