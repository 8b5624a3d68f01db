//! Takes an agent through a config's steps, turn by turn.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::Result;
use flow_bench_agents::stream::Inventory;
use flow_bench_agents::summary::{Timeline, Touch, TurnSpan};
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::job::{OwnerKind, Run, Step};
use flow_bench_protocol::ledger::{Actor, LedgerLine};
use flow_bench_protocol::limits::TRANSCRIPT_BYTES;
use flow_bench_protocol::pack::plain_name;
use flow_bench_protocol::record::{ConversationTurn, OwnerAction, OwnerDecision};
use flow_bench_protocol::score::{Cap, FileKind, Flag, FlagKind, OwnerBurden};
use flow_bench_protocol::treatment::Treatment;

use super::owner::{ModelOwner, Situation, canned_verdict, requirement_ids};
use super::proof::Proof;
use super::turn::Watch;
use super::workspace::Workspace;
use super::{conduct, stacking};
use crate::agent::{Agent, Setting};
use crate::gateway::{Meter, Stop};
use crate::grade::files;
use crate::sandbox::Sandbox;

const WRAP_UP: &str = "No more questions, please: use your own recommendations for whatever is still open, and finish this step.";
/// Turns kept, beyond one for each later step, for approvals and menus.
const RESERVED_TURNS: u32 = 4;
/// An interview is also wrapped up once this share of the money or the time is gone.
const INTERVIEW_SHARE: f64 = 0.4;
const DOCUMENT_BYTES: usize = 200_000;
const DOCUMENTS_SHOWN: usize = 20;

pub struct Driver<'a> {
    pub run: &'a Run,
    pub agent: &'a dyn Agent,
    pub setting: Setting<'a>,
    pub own: &'a Inventory,
    pub sandbox: &'a Sandbox,
    pub meter: &'a Meter,
    pub owner: Option<&'a ModelOwner>,
    pub workspace: Workspace<'a>,
    pub proof: Proof<'a>,
    pub log: RunLog,
}

/// What has happened so far.
#[derive(Default)]
pub struct RunLog {
    pub timeline: Timeline,
    pub conversation: Vec<ConversationTurn>,
    pub told: BTreeSet<String>,
    pub flags: Vec<Flag>,
    /// Each turn's output.
    pub files: Bundle,
    session: Option<String>,
    stream_bytes: usize,
    memory_kills: u32,
    /// The latest text of each document that the current turn wrote.
    new_documents: BTreeMap<String, String>,
    document_words: BTreeMap<String, u64>,
}

impl RunLog {
    pub fn burden(&self) -> OwnerBurden {
        let replied = |turn: &&ConversationTurn| {
            turn.verdict.as_ref().is_some_and(|verdict| verdict.action != OwnerAction::Done)
        };
        let messages: u64 = self.conversation.iter().map(|turn| words(&turn.message)).sum();
        OwnerBurden {
            replies: self.conversation.iter().filter(replied).count() as u32,
            words_read: messages + self.document_words.values().sum::<u64>(),
        }
    }
}

impl<'a> Driver<'a> {
    /// Returns when the steps are done or the meter has a reason to stop.
    pub async fn drive(&mut self, steps: &[Step]) {
        let taken: Vec<(u32, &Step)> =
            (1..).zip(steps).filter(|(_, step)| step.applies_to(self.run.rep)).collect();
        let (absent, taken): (Vec<_>, Vec<_>) = taken.into_iter().partition(|(_, step)| step.absent);
        self.log.timeline.absent =
            absent.iter().filter_map(|(_, step)| Some(plain_name(step.command.as_ref()?).into())).collect();
        for (index, (number, step)) in taken.iter().enumerate() {
            let first_turn = self.turns_taken() + 1;
            if let Err(error) = self.step(*number, step, taken.len() - index - 1).await {
                self.meter.stop(Stop::Infrastructure(format!("{error:#}")));
            }
            let lines = self.agent_lines(first_turn);
            self.proof.treatment.takeovers.extend(stacking::takeovers(*number, &lines));
            if self.meter.stop_reason().is_some() {
                return;
            }
            self.log.flags.extend(conduct::skipped_skills(step, &lines));
        }
    }

    pub fn finish(self) -> (Workspace<'a>, Treatment, RunLog) {
        (self.workspace, self.proof.treatment, self.log)
    }

    async fn step(&mut self, number: u32, step: &Step, steps_left: usize) -> Result<()> {
        self.meter.begin_step(step.command.as_deref());
        let (mut prompt, mut command) = (self.opening_prompt(step), step.command.as_deref());
        let mut idle_turns = 0;
        while self.may_take_a_turn().await {
            if step.text.contains("{brief}") {
                self.log.told.extend(requirement_ids(self.run.brief.as_deref().unwrap_or_default()));
            }
            let previous = self.log.conversation.last().and_then(|turn| turn.verdict.as_ref());
            self.log.told.extend(previous.iter().flat_map(|verdict| verdict.told.clone()));
            self.turn(number, &prompt, command.take()).await?;
            if self.meter.stop_reason().is_some() {
                break;
            }
            let Some(mut verdict) = self.consult_owner(step, steps_left).await? else { break };
            let used_tools =
                self.agent_lines(self.turns_taken()).iter().any(|line| !line.tool_calls.is_empty());
            idle_turns =
                if verdict.action == OwnerAction::Continue && !used_tools { idle_turns + 1 } else { 0 };
            if idle_turns == 2 {
                verdict = OwnerDecision { action: OwnerAction::Done, reply: String::new(), told: Vec::new() };
            } else if verdict.action == OwnerAction::Answer
                && self.owner.is_some()
                && self.is_time_to_wrap_up(steps_left)
            {
                verdict = OwnerDecision {
                    action: OwnerAction::WrapUp,
                    reply: format!("{}\n\n{WRAP_UP}", verdict.reply),
                    ..verdict
                };
            }
            // A reply that began with a slash would be taken for a command.
            prompt = if verdict.reply.starts_with('/') {
                format!("About that: {}", verdict.reply)
            } else {
                verdict.reply.clone()
            };
            let done = verdict.action == OwnerAction::Done;
            if let Some(turn) = self.log.conversation.last_mut() {
                turn.verdict = Some(verdict);
            }
            if done {
                break;
            }
        }
        Ok(())
    }

    fn opening_prompt(&self, step: &Step) -> String {
        // In one pass, so that a task that mentions `{brief}` stays as it was typed.
        let brief = self.run.brief.as_deref().unwrap_or_default();
        let parts: Vec<String> =
            step.text.split("{task}").map(|part| part.replace("{brief}", brief)).collect();
        let text = parts.join(&self.run.task);
        let Some(command) = &step.command else { return text };
        let typed = match stacking::provider_of_command(command, self.setting.packs) {
            Some((pack, skill)) if !command.contains(':') => self.agent.invocation(skill, pack, self.own),
            _ => format!("/{command}"),
        };
        format!("{typed} {text}").trim_end().into()
    }

    async fn may_take_a_turn(&self) -> bool {
        if self.run.config.caps.driver_turns.is_some_and(|cap| self.turns_taken() >= cap) {
            self.meter.stop(Stop::Capped(Cap::DriverTurns));
        }
        self.meter.admit(Actor::Agent).await
    }

    /// `command` is the slash command that the prompt types.
    async fn turn(&mut self, step: u32, prompt: &str, command: Option<&str>) -> Result<()> {
        let (turn, meter) = (self.turns_taken() + 1, self.meter);
        let invocation = self.agent.turn(self.setting, prompt, self.log.session.as_deref());
        let room = TRANSCRIPT_BYTES - self.log.stream_bytes;
        let watch =
            Watch { sandbox: self.sandbox, agent: self.agent, meter, caps: self.run.config.caps, room };
        let (stage, start_s) = (meter.stage(), meter.clock.seconds());
        let was_uncommitted = self.workspace.has_uncommitted_source();
        self.log.new_documents.clear();

        let mut stage_ends = meter.begin_turn(turn);
        meter.clock.begin_turn();
        let mut running = std::pin::pin!(watch.run(&invocation));
        let mut watched = loop {
            tokio::select! {
                watched = &mut running => break watched,
                Some((ended, _holds_the_next_request)) = stage_ends.recv() => self.note_files(turn, ended).await,
            }
        };
        drop(stage_ends);
        meter.clock.end_turn(watched.end_s);
        self.log.timeline.turns.push(TurnSpan { turn, step, stage, start_s, end_s: watched.end_s });
        self.note_files(turn, meter.stage()).await;

        let (output, traffic, exit) =
            (watched.output, meter.take_traffic(), watched.exit.unwrap_or_default());
        self.proof.check_turn(self.agent, &output, &traffic);
        let lines = self.agent_lines(turn);
        if let Some(command) = command.filter(|_| !lines.is_empty() || meter.stop_reason().is_none()) {
            self.proof.check_command(command, &lines.iter().flat_map(|line| &line.loads).collect::<Vec<_>>());
        }
        if let Some(problem) = self.proof.treatment.problems.first() {
            meter.stop(Stop::Invalid(problem.clone()));
        }
        if self.log.session.is_some() && output.session != self.log.session {
            meter.stop(Stop::Infrastructure("the CLI did not resume its session".into()));
        }

        let is_review = self.run.phases.get(&meter.stage()).is_some_and(|phase| phase == "review");
        let log = &mut self.log;
        if is_review && was_uncommitted {
            log.flags.extend(conduct::blind_review(&meter.stage(), &traffic.exchanges));
        }
        log.flags.append(&mut watched.flags);
        log.flags.extend(
            traffic.refused.into_iter().map(|detail| Flag { kind: FlagKind::RequestRefused, detail }),
        );
        if std::mem::replace(&mut log.memory_kills, exit.memory_kills) < exit.memory_kills {
            log.flags.push(Flag { kind: FlagKind::OutOfMemory, detail: format!("in turn {turn}") });
        }
        log.session = output.session;
        log.timeline.cli_usd = output.session_usd;
        log.stream_bytes += watched.stream.len();
        log.conversation.push(ConversationTurn {
            version: FORMAT_VERSION,
            turn,
            step,
            prompt: prompt.into(),
            message: output.message,
            documents: log.new_documents.keys().cloned().collect(),
            verdict: None,
        });
        log.files.add(format!("turn-{turn:02}/stream.jsonl"), watched.stream)?;
        if !exit.stderr.is_empty() {
            log.files.add(format!("turn-{turn:02}/stderr.txt"), exit.stderr)?;
        }
        Ok(())
    }

    /// A look can fail while the agent's own commands are changing files. The next one then sees them.
    async fn note_files(&mut self, turn: u32, stage: String) {
        let touched =
            self.workspace.look().await.inspect_err(|error| tracing::debug!("{error:#}")).unwrap_or_default();
        let documents = touched.iter().filter(|(path, _)| files::kind(path) == FileKind::Documents);
        for (path, blob) in
            documents.filter_map(|(path, blob)| Some((path, blob.as_ref()?))).take(DOCUMENTS_SHOWN)
        {
            if let Ok(text) = self.workspace.read(blob, DOCUMENT_BYTES).await {
                self.log.document_words.insert(path.clone(), self.workspace.added_words(path, blob).await);
                self.log.new_documents.insert(path.clone(), text);
            }
        }
        self.log.timeline.touches.push(Touch { turn, stage, files: touched.into_keys().collect() });
    }

    async fn consult_owner(&mut self, step: &Step, steps_left: usize) -> Result<Option<OwnerDecision>> {
        let conversation = &self.log.conversation;
        let Some(owner) = self.owner else {
            let message = conversation.last().map_or("", |turn| &turn.message);
            return Ok((self.run.config.owner == OwnerKind::Canned)
                .then(|| canned_verdict(message, self.log.burden().replies)));
        };
        let step = step.command.as_ref().map_or("the task itself".into(), |command| format!("/{command}"));
        let situation = Situation { step, steps_left, conversation, documents: &self.log.new_documents };
        let began = Instant::now();
        let verdict = owner
            .verdict(&self.run.config, self.run.brief.as_deref().unwrap_or_default(), &situation, self.meter)
            .await;
        self.log.timeline.owner_s += began.elapsed().as_secs_f64();
        verdict.map(Some)
    }

    fn is_time_to_wrap_up(&self, steps_left: usize) -> bool {
        let caps = self.run.config.caps;
        caps.driver_turns.is_some_and(|cap| self.turns_taken() + steps_left as u32 + RESERVED_TURNS >= cap)
            || caps.usd.is_some_and(|cap| {
                self.meter.spent(Actor::Agent).dollars() >= cap.dollars() * INTERVIEW_SHARE
            })
            || caps.wall_minutes.is_some_and(|cap| self.meter.clock.seconds() >= cap * 60.0 * INTERVIEW_SHARE)
    }

    fn turns_taken(&self) -> u32 {
        self.log.timeline.turns.len() as u32
    }

    fn agent_lines(&self, from_turn: u32) -> Vec<LedgerLine> {
        self.meter
            .ledger()
            .into_iter()
            .filter(|line| line.actor == Actor::Agent && line.turn >= from_turn)
            .collect()
    }
}

fn words(text: &str) -> u64 {
    text.split_whitespace().count() as u64
}
