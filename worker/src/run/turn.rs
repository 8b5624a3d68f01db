//! One turn: runs the CLI, proves the treatment, says whose failure it was, and logs it.

use flow_bench_agents::registry::cli;
use flow_bench_agents::stream::TaskState;
use flow_bench_agents::summary::TurnSpan;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::Run;
use flow_bench_protocol::ledger::{Actor, LedgerLine};
use flow_bench_protocol::limits::{self, STREAM_LINE_BYTES, TRANSCRIPT_BYTES};
use flow_bench_protocol::record::ConversationTurn;
use flow_bench_protocol::score::{Flag, FlagKind};

use super::blame::{self, RequestEnd, TurnFacts};
use super::context::RunContext;
use super::log::RunLog;
use super::progress::Moment;
use super::stop::Stop;
use super::traffic::TurnTraffic;
use super::treatment::{self, Proof};
use super::watch::{Watch, Watched};
use super::work::WorkTracker;
use crate::agent::{Setting, agent};
use crate::sandbox::{STARVED, Sandbox};

/// The phase whose steps are checked for having seen the work.
const REVIEW: &str = "review";

/// The agent in its sandbox, from turn to turn.
pub struct AgentSession<'a> {
    pub run: &'a Run,
    pub setting: Setting<'a>,
    pub sandbox: &'a Sandbox,
    pub context: &'a RunContext,
    pub work: WorkTracker<'a>,
    pub proof: Proof<'a>,
    pub log: RunLog,
}

impl AgentSession<'_> {
    /// `command` is the slash command that the prompt types.
    pub async fn take_turn(&mut self, step: u32, prompt: &str, command: Option<&str>) {
        let context = self.context;
        let turn = self.log.turns() + 1;
        let stage = context.traffic.stage();
        let start_s = context.clock.seconds();
        let was_uncommitted = self.work.workspace.has_uncommitted_source();
        self.work.keep_stage_patch().await;
        self.work.new_documents.clear();
        context.traffic.begin_turn(turn);
        context.caps.begin_turn();
        context.playback.begin_turn(turn, prompt);
        // The first word of a run also tells the coordinator that money may be in flight.
        context.link.doing(&stage);

        let watched = self.invoke(turn, prompt).await;
        self.log.timeline.turns.push(TurnSpan { turn, step, stage, start_s, end_s: context.clock.seconds() });
        let last_stage = context.traffic.stage();
        self.work.end_stage(Moment::end_of(turn), last_stage.clone()).await;
        let traffic = context.traffic.end_turn();
        if self.sandbox.was_starved(&watched.exit).await {
            context.stop.raise(Stop::Infrastructure(STARVED.into()));
        }
        if !context.stop.is_raised() {
            context.playback.end_turn();
            self.assign_blame(&watched, &traffic);
        }
        if !self.setting.packs.is_empty() {
            self.proof.packs_are_damaged = treatment::pack_files::are_damaged(self.sandbox).await;
        }
        self.prove_treatment(turn, command, &watched, &traffic);

        if was_uncommitted
            && self.run.phases.get(&last_stage).is_some_and(|phase| phase == REVIEW)
            && let Some(flag) =
                treatment::blind_review(cli(self.run.config.agent), &last_stage, &traffic.exchanges)
        {
            self.log.flags.push(flag);
        }
        self.log.flags.extend(traffic.flags);
        self.log_turn(turn, step, prompt, watched);
    }

    /// For a free check, once its turns are over: a hook may leave things behind.
    pub async fn try_the_packs(&mut self) {
        for (index, loaded) in self.setting.packs.iter().enumerate() {
            let proof = &mut self.proof.extensions.packs[index];
            match treatment::try_pack(self.sandbox, self.setting, loaded, proof).await {
                Ok(dead) => dead.into_iter().for_each(|what| self.proof.problem(what)),
                Err(error) => self.context.stop.raise(Stop::Infrastructure(format!("{error:#}"))),
            }
        }
        self.stop_if_invalid();
    }

    pub fn agent_lines(&self, from_turn: u32) -> Vec<LedgerLine> {
        let mut ledger = self.context.meter.ledger();
        ledger.retain(|line| line.actor == Actor::Agent && line.turn >= from_turn);
        ledger
    }

    /// Runs the CLI, and meanwhile looks at the work whenever a request waits for that.
    async fn invoke(&mut self, turn: u32, prompt: &str) -> Watched {
        let config = &self.run.config;
        let command = agent(config.agent).turn(self.setting, prompt, self.log.session.as_deref());
        let watch =
            Watch { sandbox: self.sandbox, cli: cli(config.agent), context: self.context, caps: config.caps };
        let mut checkpoints = self.context.checkpoints.listen();
        let mut running =
            std::pin::pin!(watch.run(&command, TRANSCRIPT_BYTES.saturating_sub(self.log.output_bytes())));
        loop {
            let (checkpoint, reply) = tokio::select! {
                watched = &mut running => return watched,
                Some(waiting) = checkpoints.recv() => waiting,
            };
            let mut visit = std::pin::pin!(self.work.visit(turn, checkpoint));
            tokio::select! {
                fingerprint = &mut visit => drop(reply.send(fingerprint)),
                watched = &mut running => {
                    visit.await;
                    return watched;
                }
            }
        }
    }

    fn assign_blame(&self, watched: &Watched, traffic: &TurnTraffic) {
        let output = &watched.output;
        let killed_subagent =
            output.tasks.values().find(|task| task.is_subagent && task.state == TaskState::Killed);
        let facts = TurnFacts {
            ending: output.ending.as_ref(),
            exit: &watched.exit,
            stalled_minutes: watched.has_stalled.then_some(self.run.config.caps.stall_minutes),
            lost_its_session: self.log.session.is_some() && output.session != self.log.session,
            killed_subagent: killed_subagent.map(|task| task.description.as_str()),
            main: traffic.main_end.as_ref(),
            subagents: traffic.subagent_ends.values().collect(),
            agent_has_acted: self.context.traffic.agent_has_acted(),
        };
        let Some(stop) = blame::turn_stop(&facts) else { return };
        self.context.stop.raise(stop);
        if let Some(journal) = &self.context.journal
            && matches!(facts.main, Some(RequestEnd::HistoryRejected(_)))
        {
            journal.start_over(&self.context.playback);
        }
    }

    fn prove_treatment(
        &mut self,
        turn: u32,
        command: Option<&str>,
        watched: &Watched,
        traffic: &TurnTraffic,
    ) {
        self.proof.check_turn(cli(self.run.config.agent), &watched.output, traffic);
        self.proof.check_model(self.setting, traffic, command.is_some());
        let lines = self.agent_lines(turn);
        // A turn that was stopped before its first request shows nothing of its command.
        if let Some(command) = command
            && (!lines.is_empty() || !self.context.stop.is_raised())
        {
            self.proof.check_command(command, &lines);
        }
        self.log.flags.append(&mut self.proof.new_flags);
        self.stop_if_invalid();
    }

    fn stop_if_invalid(&self) {
        if let Some(problem) = self.proof.treatment.problems.first() {
            self.context.stop.raise(Stop::Invalid(problem.clone()));
        }
    }

    fn log_turn(&mut self, turn: u32, step: u32, prompt: &str, watched: Watched) {
        let Watched { output, reader, exit, flags, .. } = watched;
        let log = &mut self.log;
        log.flags.extend(flags);
        if reader.is_cut {
            let detail = format!(
                "in turn {turn}, the CLI printed more than {} in a line or {} in all",
                limits::describe(STREAM_LINE_BYTES),
                limits::describe(TRANSCRIPT_BYTES)
            );
            log.flags.push(Flag { kind: FlagKind::OutputCut, detail });
        }
        if exit.memory_kills > log.memory_kills {
            log.memory_kills = exit.memory_kills;
            log.flags.push(Flag { kind: FlagKind::OutOfMemory, detail: format!("in turn {turn}") });
        }
        log.session = output.session;
        log.timeline.cli_usd = output.session_usd;
        log.conversation.push(ConversationTurn {
            version: FORMAT_VERSION,
            turn,
            step,
            prompt: prompt.into(),
            message: output.message,
            documents: self.work.new_documents.keys().cloned().collect(),
            verdict: None,
        });
        log.outputs.push((format!("turn-{turn:02}/stream.jsonl"), reader.kept));
        if !exit.stderr.is_empty() {
            log.outputs.push((format!("turn-{turn:02}/stderr.txt"), exit.stderr.into_bytes()));
        }
    }
}
