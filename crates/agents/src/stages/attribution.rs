//! Follows a metered run: what each request adds, and its stage by the rule of [`crate::stages`].

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use flow_bench_base::text::clip;
use flow_bench_protocol::stored::ledger::{Block, SkillLoad, Thread, ToolResult};

use crate::cli::Cli;
use crate::cli::conversation::{ModelRequest, Piece, SkillMark, call_of};
use crate::cli::deed::Delegation;
use crate::cli::registry;
use crate::cli::source::Part;
use crate::stages::loaded_texts::SkillText;
use crate::stages::loads::{KnownSkill, LoadDetector};
use crate::stages::outline::outline;
use crate::stages::{Library, StageRule};

const DESCRIPTION_CHARS: usize = 80;

/// Follows one run's requests and responses.
pub struct Attributor {
    pub rule: StageRule,
    /// The CLI that sent the latest request.
    cli: Option<&'static Cli>,
    detector: LoadDetector,
    hasher: RandomState,
    seen: HashSet<u64>,
    /// Whether the main thread has yet to send the step's command.
    just_typed: bool,
    /// By name, so that a compaction that retells a load does not repeat it.
    loaded: HashSet<String>,
    /// By the id of each subagent that has made a request.
    subagents: HashMap<String, Origin>,
    /// The prompt of each subagent that a response has asked for, and that has made no request yet.
    awaited: Vec<(String, Origin)>,
    /// The id and first texts of each subagent that no response has asked for yet. A CLI may start one while
    /// the response is still streaming.
    early: Vec<(String, Vec<String>)>,
}

/// How a subagent came to be.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub description: String,
    pub stage: String,
    /// The subagent's stage is not that of the request that started it.
    pub has_own_stage: bool,
}

/// What one request adds to the run.
#[derive(Debug, Default)]
pub struct Attribution {
    /// The response may still show that it is an earlier stage's.
    pub stage: String,
    pub loads: Vec<SkillLoad>,
    pub failed_skill_calls: Vec<String>,
    pub results: Vec<ToolResult>,
    /// The whole of its prompt.
    pub parts: Vec<Part>,
}

impl Attributor {
    /// `library` has the suite's phases and the skills' other files.
    pub fn new(known: Vec<KnownSkill>, mut library: Library) -> Self {
        for skill in &known {
            library.add_skill(&skill.name, &skill.body);
            library.add_folder(&skill.name, &skill.folder_name);
        }
        Self {
            rule: StageRule::new(library),
            cli: None,
            detector: LoadDetector::new(known),
            hasher: RandomState::new(),
            seen: HashSet::new(),
            just_typed: false,
            loaded: HashSet::new(),
            subagents: HashMap::new(),
            awaited: Vec::new(),
            early: Vec::new(),
        }
    }

    pub fn begin_step(&mut self, command: Option<&str>) {
        self.rule.begin_step(command);
        self.just_typed = command.is_some();
    }

    /// By their ids.
    pub fn subagents(&self) -> &HashMap<String, Origin> {
        &self.subagents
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
                    call_of(result, &request.pieces).and_then(|call| (cli.requested_skill)(call))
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
        for piece in &fresh {
            self.learn_from(piece, cli, request);
        }
        found.stage = match &request.thread {
            Thread::Subagent(id) => self.stage_of_subagent(id, &fresh),
            Thread::Main | Thread::Compaction | Thread::Side => {
                found.loads.iter().for_each(|load| self.rule.loaded(&load.name));
                self.rule.current().into()
            }
        };
        found.parts = outline(request, &found.stage, &mut self.detector);
        found
    }

    /// `stage` is the one that the request got. Returns the stage that it has in the light of its response.
    pub fn response(&mut self, thread: &Thread, stage: &str, blocks: &[Block]) -> String {
        let mut stage = stage.to_owned();
        let Some(cli) = self.cli else { return stage };
        for block in blocks {
            let Block::ToolCall(call) = block else { continue };
            let deed = (cli.deed)(call);
            if *thread == Thread::Main {
                self.rule.acted(&deed);
                self.rule.current().clone_into(&mut stage);
            }
            if let Some(delegation) = &deed.delegation {
                self.delegated(&stage, delegation);
            }
        }
        stage
    }

    /// Keeps the text of a skill or template that no pack has given, and bills a skill for its other files.
    fn learn_from(&mut self, piece: &Piece, cli: &Cli, request: &ModelRequest) {
        let library = &mut self.rule.library;
        match (piece, self.detector.loaded_texts.skills_in(piece)) {
            (Piece::User(text) | Piece::Result(ToolResult { text, .. }), [carried])
                if !self.detector.knows(&carried.skill) =>
            {
                library.add_skill(&carried.skill, text);
            }
            (Piece::Result(result), []) if !result.is_error => {
                let Some(call) = call_of(result, &request.pieces) else { return };
                let skills = library.add_output(&(cli.deed)(call).paths, &result.text);
                let carried = skills.into_iter().map(|skill| SkillText { skill, bytes: None });
                self.detector.loaded_texts.note(piece, carried.collect());
            }
            _ => {}
        }
    }

    fn delegated(&mut self, starter: &str, delegation: &Delegation) {
        let stage = self.rule.delegated(starter, delegation);
        let prompt = delegation.prompt.trim();
        let description = match delegation.description.trim() {
            "" => prompt.lines().next().unwrap_or_default(),
            description => description,
        };
        let origin = Origin {
            description: clip(description, DESCRIPTION_CHARS),
            has_own_stage: stage != starter,
            stage,
        };
        match self.early.iter().position(|(_, texts)| texts.iter().any(|text| text == prompt)) {
            Some(place) => {
                self.subagents.insert(self.early.remove(place).0, origin);
            }
            None => self.awaited.push((prompt.into(), origin)),
        }
    }

    fn stage_of_subagent(&mut self, id: &str, fresh: &[&Piece]) -> String {
        if let Some(origin) = self.subagents.get(id) {
            return origin.stage.clone();
        }
        let mut texts = Vec::new();
        for piece in fresh {
            if let Piece::User(text) = piece {
                texts.push(text.trim().to_owned());
            }
        }
        let origin = match self.awaited.iter().rposition(|(prompt, _)| texts.contains(prompt)) {
            Some(place) => self.awaited.remove(place).1,
            None => {
                self.early.push((id.into(), texts));
                Origin { stage: self.rule.current().into(), ..Origin::default() }
            }
        };
        self.subagents.entry(id.into()).or_insert(origin).stage.clone()
    }

    /// Each request repeats the history; this is what it adds. A compaction or side call adds nothing:
    /// whatever it holds is, or will be, in a conversation's own request. The exception is the latest tool
    /// results, which some CLIs send only to be summarised.
    fn fresh_pieces<'a>(&mut self, cli: &Cli, request: &'a ModelRequest) -> Vec<&'a Piece> {
        let only_results = request.thread == Thread::Compaction && cli.profile().compacts_unsent_results;
        if matches!(request.thread, Thread::Compaction | Thread::Side) && !only_results {
            return Vec::new();
        }
        // A compaction may have dropped an earlier copy, so that the count does not tell.
        let just_typed = request.thread == Thread::Main && std::mem::take(&mut self.just_typed);
        let latest = request.pieces.iter().rfind(|piece| matches!(piece, Piece::User(_)));
        let is_just_injected = |piece: &Piece, text: &str| {
            just_typed
                && latest.is_some_and(|latest| std::ptr::eq(latest, piece))
                && matches!((cli.skill_mark)(text), Some(SkillMark::Injected(_)))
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

#[cfg(test)]
mod tests {
    use flow_bench_protocol::stored::ledger::ToolCall;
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
        let mut run = Attributor::new(Vec::new(), Library::default());
        let mut history = vec![Piece::User("task".into())];
        assert_eq!(stage(&mut run, Thread::Main, &history), "direct");

        history.extend(skill_call("1", "typo", true));
        assert_eq!(stage(&mut run, Thread::Main, &history), "direct");

        history.extend(skill_call("2", "p:plan", false));
        assert_eq!(stage(&mut run, Thread::Main, &history), "plan");
        let delegate = ToolCall { id: "3".into(), name: "Agent".into(), input: json!({"prompt": "look"}) };
        run.response(&Thread::Main, "plan", &[Block::ToolCall(delegate)]);

        history.extend(skill_call("4", "build", false));
        assert_eq!(stage(&mut run, Thread::Main, &history), "build");
        let mut late_subagent = vec![Piece::User("look".into())];
        late_subagent.extend(skill_call("5", "other", false));
        assert_eq!(stage(&mut run, Thread::Subagent("s".into()), &late_subagent), "plan");
        assert_eq!(stage(&mut run, Thread::Main, &history), "build");

        run.begin_step(Some("p:review"));
        history.extend(skill_call("6", "tdd", false));
        assert_eq!(stage(&mut run, Thread::Main, &history), "review");
        run.begin_step(None);
        assert_eq!(stage(&mut run, Thread::Main, &history), "tdd");
    }
}
