//! The script of a rehearsal: an agent that follows whatever flow the request shows it.
//!
//! It knows no pack. A typed command does the work of its phase; a start-up hook's text sends it through
//! one offered skill for each phase; with neither, it goes straight to work. The work is a given patch,
//! the same for every config, so a rehearsal ranks nothing.

use std::collections::{BTreeMap, VecDeque};

use flow_bench_agents::loads::invoked_skill;
use flow_bench_agents::request::{ModelRequest, Piece};
use flow_bench_protocol::job::Question;
use flow_bench_protocol::ledger::Thread;
use flow_bench_protocol::pack::plain_name;
use flow_bench_protocol::text::clip;

use crate::owner;
use crate::reply::Reply;
use crate::script::Script;
use crate::tools::{Action, has_hook_text, offered_skills, user_texts, wait_for_last_action};

const PHASES: [&str; 6] = ["clarify", "specify", "plan", "build", "review", "finish"];
const PATCH_FILE: &str = "/tmp/rehearsal.patch";

#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// Empty when nobody is there to answer.
    pub questions: Vec<Question>,
    pub patch: Option<String>,
    pub test_command: Option<String>,
    /// The phase of each skill and command.
    pub phases: BTreeMap<String, String>,
    /// Whether a step's command is in the build phase. If none is, the first turn does the work.
    pub has_build_step: bool,
}

pub struct Rehearsal {
    scenario: Scenario,
    /// What is left to do. Each `Say` ends a turn.
    agenda: VecDeque<Action>,
    mid_turn: bool,
    user_texts_seen: usize,
    built: bool,
}

impl Script for Rehearsal {
    fn reply(&mut self, request: &ModelRequest) -> Reply {
        if let Some(wait) = wait_for_last_action(request) {
            return wait;
        }
        match &request.thread {
            _ if owner::is_asked(request) => owner::reply(request, &self.scenario.questions),
            Thread::Main => self.next_action(request).reply(request),
            Thread::Subagent(_) if !request.pieces.iter().any(|piece| matches!(piece, Piece::Result(_))) => {
                Action::Shell("git log --oneline -3".into()).reply(request)
            }
            Thread::Subagent(_) | Thread::Compaction | Thread::Side => Reply::say("Nothing to add."),
        }
    }
}

impl Rehearsal {
    pub fn new(scenario: Scenario) -> Self {
        Self { scenario, agenda: VecDeque::new(), mid_turn: false, user_texts_seen: 0, built: false }
    }

    fn next_action(&mut self, request: &ModelRequest) -> Action {
        let texts = user_texts(request);
        let fresh = &texts[self.user_texts_seen.min(texts.len())..];
        self.user_texts_seen = texts.len();
        let mut preface = String::new();
        if !self.mid_turn {
            match fresh.iter().find_map(|text| invoked_skill(request, text)) {
                Some(command) => self.follow_command(command, &fresh.concat(), request),
                None if fresh.len() == texts.len() => self.begin(&fresh.concat(), request),
                None => preface = format!("Noted: {}\n\n", clip(fresh.concat().trim(), 80)),
            }
        }
        let action = self.agenda.pop_front().unwrap_or_else(|| Action::Say("This step is done.".into()));
        self.mid_turn = !matches!(action, Action::Say(_));
        match action {
            Action::Say(text) => Action::Say(preface + &text),
            action => action,
        }
    }

    fn follow_command(&mut self, command: &str, body: &str, request: &ModelRequest) {
        let is_delegated_to =
            |skill: &String| plain_name(skill) != command && mentions(body, plain_name(skill));
        self.agenda = offered_skills(request)
            .into_iter()
            .filter(is_delegated_to)
            .take(2)
            .map(Action::LoadSkill)
            .collect();
        let phase = self.scenario.phases.get(command).cloned().unwrap_or_default();
        self.plan(&phase);
        if !self.scenario.has_build_step {
            self.plan("build");
        }
    }

    fn begin(&mut self, prompt: &str, request: &ModelRequest) {
        let offered = if has_hook_text(request) { offered_skills(request) } else { Vec::new() };
        // A start-up hook speaks for its own pack, whose skills share a prefix.
        let prefixed: Vec<String> = offered.iter().filter(|skill| skill.contains(':')).cloned().collect();
        let offered = if prefixed.is_empty() { offered } else { prefixed };
        for phase in PHASES {
            let in_phase =
                |skill: &&String| self.scenario.phases.get(plain_name(skill)).is_some_and(|of| of == phase);
            let skill = offered.iter().find(in_phase);
            self.agenda.extend(skill.cloned().map(Action::LoadSkill));
            let asked_for = match phase {
                "clarify" => prompt.to_lowercase().contains("ask me"),
                "build" => !self.scenario.has_build_step,
                _ => false,
            };
            if skill.is_some() || asked_for {
                self.plan(phase);
            }
        }
    }

    fn plan(&mut self, phase: &str) {
        let Scenario { questions, patch, test_command, .. } = &self.scenario;
        let note = |name: &str| Action::Write {
            path: format!("/repo/docs/rehearsal/{name}.md"),
            content: format!(
                "# The {name}\n\nWritten by the scripted model, to stand where a real {name} would.\n"
            ),
        };
        let mut actions = Vec::new();
        match phase {
            "clarify" => actions.extend(questions.iter().map(|question| Action::Say(question.ask.clone()))),
            "specify" => actions.push(note("spec")),
            "plan" => {
                actions.push(note("plan"));
                let approval = format!("The plan is in docs/rehearsal/plan.md. {}", owner::APPROVAL_REQUEST);
                if !questions.is_empty() {
                    actions.push(Action::Say(approval));
                }
            }
            "build" if !self.built => {
                self.built = true;
                actions.push(Action::Shell("git status --short".into()));
                if let Some(patch) = patch {
                    actions.push(Action::Write { path: PATCH_FILE.into(), content: patch.clone() });
                    // By way of node, because a list of allowed tools seldom has `git apply`.
                    let apply = format!("require('child_process').execSync('git apply {PATCH_FILE}')");
                    actions.push(Action::Shell(format!("node -e \"{apply}\"")));
                    actions.extend(test_command.clone().map(Action::Shell));
                    actions.push(Action::Shell("git add -A && git commit -m 'Do the task'".into()));
                }
            }
            "review" => actions.push(Action::Delegate("Look over the latest commits and report.".into())),
            "finish" => actions.push(Action::Shell(
                "gh pr create --title 'Do the task' --body 'A rehearsed change.'".into(),
            )),
            _ => {}
        }
        self.agenda.extend(actions);
    }
}

/// Whether `body` has `/name` as a word of its own.
fn mentions(body: &str, name: &str) -> bool {
    let words = body.split(|c: char| !(c.is_alphanumeric() || "-_/".contains(c)));
    words.filter_map(|word| word.strip_prefix('/')).any(|word| word == name)
}
