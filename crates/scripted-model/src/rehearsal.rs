//! The script of a rehearsal: an agent that follows whatever flow the request shows it.
//!
//! The script knows no pack. A typed command does the work of its phase; a start-up hook's text sends it through
//! one offered skill for each phase; with neither, it goes straight to work. A skill that builds is followed as
//! its own text allows: through the building skills that it names, its scripts, and subagents from its
//! templates. The work is a given patch, the same for every config, so a rehearsal ranks nothing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_agents::stages::loads::invoked_skill;
use flow_bench_agents::stages::{REVIEW, SkillRole, Wording, role};
use flow_bench_base::text::clip;
use flow_bench_protocol::job::Question;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::Thread;

use crate::owner;
use crate::reply::Reply;
use crate::script::Script;
use crate::tools::{Action, has_hook_text, offered_skills, user_texts, wait_for_last_action};

const PHASES: [&str; 6] = ["clarify", "specify", "plan", "build", "review", "finish"];
const BUILD: &str = "build";
/// What comes before a skill's folder where a CLI gives the model its text.
const FOLDER_NOTE: &str = "Base directory for this skill: ";
/// A skill is followed into so many others at most.
const MOST_CALLEES: usize = 2;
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
    agenda: VecDeque<Step>,
    /// The work, once it has been given to a subagent.
    subagents_work: VecDeque<Action>,
    followed: BTreeSet<String>,
    mid_turn: bool,
    user_texts_seen: usize,
    built: bool,
}

enum Step {
    Act(Action),
    /// Loads one of a phase's skills.
    OneOf(Vec<String>),
    /// Loads a skill that builds, unless it has been followed already.
    Enter(String),
    /// Plans from the text of the skill that has just loaded.
    Follow,
    /// Starts a subagent with the template that has just been printed.
    Dispatch(SkillRole),
    /// Does the work, unless that has been done.
    Build,
}

impl Script for Rehearsal {
    fn reply(&mut self, request: &ModelRequest) -> Reply {
        if let Some(wait) = wait_for_last_action(request) {
            return wait;
        }
        match &request.thread {
            _ if owner::is_asked(request) => owner::reply(request, &self.scenario.questions),
            Thread::Main => self.next_action(request).reply(request),
            Thread::Subagent(_) if !self.subagents_work.is_empty() => {
                self.subagents_work.pop_front().map_or(Reply::say("Done."), |action| action.reply(request))
            }
            Thread::Subagent(_) if !request.pieces.iter().any(|piece| matches!(piece, Piece::Result(_))) => {
                Action::Shell("git log --oneline -3".into()).reply(request)
            }
            Thread::Subagent(_) | Thread::Compaction | Thread::Side => Reply::say("Nothing to add."),
        }
    }
}

impl Rehearsal {
    pub fn new(scenario: Scenario) -> Self {
        Self {
            scenario,
            agenda: VecDeque::new(),
            subagents_work: VecDeque::new(),
            followed: BTreeSet::new(),
            mid_turn: false,
            user_texts_seen: 0,
            built: false,
        }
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
        let action = self.take_action(request).unwrap_or_else(|| Action::Say("This step is done.".into()));
        self.mid_turn = !matches!(action, Action::Say(_));
        match action {
            Action::Say(text) => Action::Say(preface + &text),
            action => action,
        }
    }

    fn take_action(&mut self, request: &ModelRequest) -> Option<Action> {
        loop {
            let steps = match self.agenda.pop_front()? {
                Step::Act(action) => return Some(action),
                Step::OneOf(skills) => match named_last(skills, request) {
                    Some(skill) if self.is_in(BUILD, &skill) => vec![Step::Enter(skill)],
                    Some(skill) => return Some(Action::LoadSkill(skill)),
                    None => Vec::new(),
                },
                Step::Enter(skill) if self.followed.insert(skill.clone()) => {
                    vec![Step::Act(Action::LoadSkill(skill)), Step::Follow]
                }
                Step::Enter(_) => Vec::new(),
                Step::Follow => self.steps_of_the_latest_skill(request),
                Step::Dispatch(role) => {
                    if role == SkillRole::Builder {
                        self.subagents_work = self.work().into();
                    }
                    let template = latest_texts(request).next().unwrap_or_default();
                    return Some(Action::Delegate(template.into()));
                }
                Step::Build => self.work().into_iter().map(Step::Act).collect(),
            };
            steps.into_iter().rev().for_each(|step| self.agenda.push_front(step));
        }
    }

    /// A script is only read: to run one might change the work of one config and not of another.
    fn steps_of_the_latest_skill(&self, request: &ModelRequest) -> Vec<Step> {
        let Some((text, folder)) = latest_texts(request).take(2).find_map(|text| {
            Some((text, text.split_once(FOLDER_NOTE)?.1.lines().next()?.trim_start_matches("file://")))
        }) else {
            return Vec::new();
        };
        let wording = Wording::of(text);
        let is_named = |skill: &String| {
            self.is_in(BUILD, skill)
                && !self.followed.contains(skill)
                && wording.mention_of(plain_name(skill)).is_some()
        };
        let mut callees: Vec<String> = offered_skills(request).into_iter().filter(is_named).collect();
        callees.sort_by_key(|skill| text.find(plain_name(skill)));
        let mut steps: Vec<Step> = callees.into_iter().take(MOST_CALLEES).map(Step::Enter).collect();

        let paths = || text.split(|c: char| !(c.is_alphanumeric() || "-_./".contains(c)));
        let paths = || paths().map(|path| path.trim_end_matches('.'));
        let print = |path: &str| Step::Act(Action::Shell(format!("cat '{folder}/{path}'")));
        let template = |wanted| paths().find(|path| path.ends_with(".md") && role(path) == Some(wanted));
        let Some(builder) = template(SkillRole::Builder) else {
            steps.push(Step::Act(Action::Shell("git status --short".into())));
            return steps;
        };
        steps.extend(paths().find(|path| path.starts_with("scripts/")).map(print));
        steps.extend([print(builder), Step::Dispatch(SkillRole::Builder)]);
        if let Some(reviewer) = template(SkillRole::Reviewer) {
            steps.extend([print(reviewer), Step::Dispatch(SkillRole::Reviewer)]);
        }
        steps
    }

    fn is_in(&self, phase: &str, skill: &str) -> bool {
        self.scenario.phases.get(plain_name(skill)).is_some_and(|of| of == phase)
    }

    /// The skills that the command names load first, but one that reviews waits for the work.
    fn follow_command(&mut self, command: &str, body: &str, request: &ModelRequest) {
        let is_named = |skill: &String| plain_name(skill) != command && mentions(body, plain_name(skill));
        let named = offered_skills(request).into_iter().filter(is_named).take(MOST_CALLEES);
        let (reviews, others): (Vec<String>, _) =
            named.partition(|skill| self.is_in(REVIEW, skill) && self.is_in(BUILD, command));
        self.agenda = others.into_iter().map(|skill| Step::Act(Action::LoadSkill(skill))).collect();
        let phase = self.scenario.phases.get(command).cloned().unwrap_or_default();
        self.plan(&phase);
        if !self.scenario.has_build_step {
            self.plan(BUILD);
        }
        for skill in reviews {
            self.agenda.push_back(Step::Act(Action::LoadSkill(skill)));
            self.plan(REVIEW);
        }
    }

    fn begin(&mut self, prompt: &str, request: &ModelRequest) {
        let offered = if has_hook_text(request) { offered_skills(request) } else { Vec::new() };
        // A start-up hook speaks for its own pack, whose skills share a prefix.
        let prefixed: Vec<String> = offered.iter().filter(|skill| skill.contains(':')).cloned().collect();
        let offered = if prefixed.is_empty() { offered } else { prefixed };
        for phase in PHASES {
            let skills: Vec<String> =
                offered.iter().filter(|skill| self.is_in(phase, skill)).cloned().collect();
            let has_a_skill = !skills.is_empty();
            self.agenda.push_back(Step::OneOf(skills));
            let asked_for = match phase {
                "clarify" => prompt.to_lowercase().contains("ask me"),
                BUILD => !self.scenario.has_build_step,
                _ => false,
            };
            if has_a_skill || asked_for {
                self.plan(phase);
            }
        }
    }

    fn plan(&mut self, phase: &str) {
        let questions = &self.scenario.questions;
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
            BUILD => self.agenda.push_back(Step::Build),
            REVIEW => actions.push(Action::Delegate("Look over the latest commits and report.".into())),
            "finish" => actions.push(Action::Shell(
                "gh pr create --title 'Do the task' --body 'A rehearsed change.'".into(),
            )),
            _ => {}
        }
        self.agenda.extend(actions.into_iter().map(Step::Act));
    }

    /// Empty after the first time.
    fn work(&mut self) -> Vec<Action> {
        if std::mem::replace(&mut self.built, true) {
            return Vec::new();
        }
        let mut actions = vec![Action::Shell("git status --short".into())];
        if let Some(patch) = &self.scenario.patch {
            actions.push(Action::Write { path: PATCH_FILE.into(), content: patch.clone() });
            // By way of node, because a list of allowed tools seldom has `git apply`.
            let apply = format!("require('child_process').execSync('git apply {PATCH_FILE}')");
            actions.push(Action::Shell(format!("node -e \"{apply}\"")));
            actions.extend(self.scenario.test_command.clone().map(Action::Shell));
            actions.push(Action::Shell("git add -A && git commit -m 'Do the task'".into()));
        }
        actions
    }
}

/// The one that the loaded skills' texts name last, as a skill names the one after it; or else the first.
fn named_last(skills: Vec<String>, request: &ModelRequest) -> Option<String> {
    for text in latest_texts(request).filter(|text| text.contains(FOLDER_NOTE)) {
        let places = skills.iter().filter_map(|skill| Some((text.rfind(plain_name(skill))?, skill)));
        if let Some((_, skill)) = places.max() {
            return Some(skill.clone());
        }
    }
    skills.into_iter().next()
}

/// What tools and the user have said, the latest first.
fn latest_texts(request: &ModelRequest) -> impl Iterator<Item = &str> {
    request.pieces.iter().rev().filter_map(|piece| match piece {
        Piece::User(text) => Some(text.as_str()),
        Piece::Result(result) => Some(result.text.as_str()),
        _ => None,
    })
}

/// Whether `body` has `/name` as a word of its own.
fn mentions(body: &str, name: &str) -> bool {
    let words = body.split(|c: char| !(c.is_alphanumeric() || "-_/".contains(c)));
    words.filter_map(|word| word.strip_prefix('/')).any(|word| word == name)
}
