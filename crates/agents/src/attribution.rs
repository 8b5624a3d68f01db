//! The stage of each request.
//!
//! A request's stage is its step's slash command; in a step without one, the skill that loaded last;
//! before any skill, `direct`. The request that asks for a skill still belongs to the stage before, and a
//! subagent's requests belong to the stage that started it.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use flow_bench_protocol::ledger::{Block, SkillLoad, Thread, ToolResult};
use flow_bench_protocol::pack::plain_name;
use flow_bench_protocol::stages::DIRECT;

use crate::cli::Cli;
use crate::conversation::{ModelRequest, Piece, SkillMark, call_of};
use crate::loads::LoadDetector;
use crate::outline::outline;
use crate::registry;
use crate::source::Part;

/// The stage rule alone, for whatever knows the threads and loads.
#[derive(Default)]
pub struct StageRule {
    command: Option<String>,
    /// Whether the main thread has yet to send the command.
    just_typed: bool,
    in_force: Option<String>,
    subagents: HashMap<String, String>,
}

impl StageRule {
    pub fn begin_step(&mut self, command: Option<&str>) {
        self.command = command.map(|command| plain_name(command).to_owned());
        self.just_typed = command.is_some();
    }

    pub fn loaded(&mut self, skill: &str) {
        self.in_force = Some(skill.into());
    }

    /// The stage of the main thread's next request.
    pub fn current(&self) -> &str {
        self.command.as_deref().or(self.in_force.as_deref()).unwrap_or(DIRECT)
    }

    /// `started_in` is asked only the first time that a subagent is seen.
    pub fn of_subagent(&mut self, id: &str, started_in: impl FnOnce() -> Option<String>) -> String {
        let current = self.current().to_owned();
        self.subagents.entry(id.into()).or_insert_with(|| started_in().unwrap_or(current)).clone()
    }
}

/// Follows one run's requests and responses.
pub struct Attributor {
    pub rule: StageRule,
    /// That of the latest request.
    cli: Option<&'static dyn Cli>,
    detector: LoadDetector,
    hasher: RandomState,
    seen: HashSet<u64>,
    /// By name, so that a compaction that retells a load does not repeat it.
    loaded: HashSet<String>,
    /// The prompt of each subagent that a response asked for, and that response's stage.
    delegations: Vec<(String, String)>,
}

/// What one request adds to the run.
#[derive(Debug, Default)]
pub struct Attribution {
    pub stage: String,
    pub loads: Vec<SkillLoad>,
    pub failed_skill_calls: Vec<String>,
    pub results: Vec<ToolResult>,
    /// The whole of its prompt.
    pub parts: Vec<Part>,
}

impl Attributor {
    pub fn new(detector: LoadDetector) -> Self {
        Self {
            rule: StageRule::default(),
            cli: None,
            detector,
            hasher: RandomState::new(),
            seen: HashSet::new(),
            loaded: HashSet::new(),
            delegations: Vec::new(),
        }
    }

    pub fn request(&mut self, request: &ModelRequest) -> Attribution {
        let cli = registry::cli(request.agent);
        self.cli = Some(cli);
        let fresh = self.fresh_pieces(cli, request);
        let mut found = Attribution::default();
        for piece in &fresh {
            let Piece::Result(result) = piece else { continue };
            if result.is_error
                && let Some(skill) =
                    call_of(result, &request.pieces).and_then(|call| cli.requested_skill(call))
            {
                found.failed_skill_calls.push(skill.into());
            }
            found.results.push(result.clone());
        }
        for load in self.detector.detect(request, &fresh) {
            let is_new = self.loaded.insert(load.name.clone());
            if is_new || request.thread != Thread::Compaction {
                found.loads.push(load);
            }
        }
        found.stage = match &request.thread {
            Thread::Subagent(id) => self.rule.of_subagent(id, || delegating_stage(&self.delegations, &fresh)),
            Thread::Main | Thread::Compaction | Thread::Side => {
                if let Some(load) = found.loads.last() {
                    self.rule.loaded(&load.name);
                }
                self.rule.current().into()
            }
        };
        found.parts = outline(request, &found.stage, &self.detector.carriers);
        found
    }

    pub fn response(&mut self, stage: &str, blocks: &[Block]) {
        let Some(cli) = self.cli else { return };
        for block in blocks {
            let Block::ToolCall(call) = block else { continue };
            let prompt = cli.delegated_prompt(call).unwrap_or_default().trim();
            if !prompt.is_empty() {
                self.delegations.push((prompt.into(), stage.into()));
            }
        }
    }

    /// Each request repeats the history; this is what it adds. A compaction or side call adds nothing:
    /// whatever it holds is, or will be, in a conversation's own request. The exception is the latest tool
    /// results, which some CLIs send only to be summarised.
    fn fresh_pieces<'a>(&mut self, cli: &dyn Cli, request: &'a ModelRequest) -> Vec<&'a Piece> {
        let only_results = request.thread == Thread::Compaction && cli.profile().compacts_unsent_results;
        if matches!(request.thread, Thread::Compaction | Thread::Side) && !only_results {
            return Vec::new();
        }
        // A compaction may have dropped an earlier copy, so that the count does not tell.
        let just_typed = request.thread == Thread::Main && std::mem::take(&mut self.rule.just_typed);
        let latest = request.pieces.iter().rfind(|piece| matches!(piece, Piece::User(_)));
        let is_just_injected = |piece: &Piece, text: &str| {
            just_typed
                && latest.is_some_and(|latest| std::ptr::eq(latest, piece))
                && matches!(cli.skill_mark(text), Some(SkillMark::Injected(_)))
        };
        let mut repeats: HashMap<&str, u32> = HashMap::new();
        let mut is_fresh = |piece: &'a Piece| match piece {
            Piece::Result(result) => self.seen.insert(self.hasher.hash_one(&result.call_id)),
            Piece::User(text) if !only_results => {
                // The CLI adds or drops a final newline when it merges messages.
                let text = text.trim_end();
                let nth = *repeats.entry(text).and_modify(|nth| *nth += 1).or_default();
                self.seen.insert(self.hasher.hash_one((&request.thread, text, nth)))
                    || is_just_injected(piece, text)
            }
            _ => false,
        };
        request.pieces.iter().filter(|piece| is_fresh(piece)).collect()
    }
}

fn delegating_stage(delegations: &[(String, String)], fresh: &[&Piece]) -> Option<String> {
    let was_given =
        |prompt: &str| fresh.iter().any(|piece| matches!(piece, Piece::User(text) if text.trim() == prompt));
    delegations.iter().rev().find(|(prompt, _)| was_given(prompt)).map(|(_, stage)| stage.clone())
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::ledger::ToolCall;
    use serde_json::json;

    use super::*;

    fn skill_call(id: &str, name: &str, is_error: bool) -> [Piece; 2] {
        [
            Piece::Call(ToolCall { id: id.into(), name: "Skill".into(), input: json!({"skill": name}) }),
            Piece::Result(ToolResult { call_id: id.into(), text: String::new(), is_error }),
        ]
    }

    fn stage(attributor: &mut Attributor, thread: Thread, pieces: &[Piece]) -> String {
        attributor.request(&ModelRequest { thread, pieces: pieces.to_vec(), ..Default::default() }).stage
    }

    #[test]
    fn stages_follow_commands_then_skills_and_subagents_keep_their_origin() {
        let mut run = Attributor::new(LoadDetector::new(Vec::new()));
        let mut history = vec![Piece::User("task".into())];
        assert_eq!(stage(&mut run, Thread::Main, &history), "direct");

        history.extend(skill_call("1", "typo", true));
        assert_eq!(stage(&mut run, Thread::Main, &history), "direct");

        history.extend(skill_call("2", "p:plan", false));
        assert_eq!(stage(&mut run, Thread::Main, &history), "plan");
        let delegate = ToolCall { id: "3".into(), name: "Agent".into(), input: json!({"prompt": "look"}) };
        run.response("plan", &[Block::ToolCall(delegate)]);

        history.extend(skill_call("4", "build", false));
        assert_eq!(stage(&mut run, Thread::Main, &history), "build");
        let mut late_subagent = vec![Piece::User("look".into())];
        late_subagent.extend(skill_call("5", "other", false));
        assert_eq!(stage(&mut run, Thread::Subagent("s".into()), &late_subagent), "plan");
        assert_eq!(stage(&mut run, Thread::Main, &history), "build");

        run.rule.begin_step(Some("p:review"));
        history.extend(skill_call("6", "tdd", false));
        assert_eq!(stage(&mut run, Thread::Main, &history), "review");
        run.rule.begin_step(None);
        assert_eq!(stage(&mut run, Thread::Main, &history), "tdd");
    }
}
