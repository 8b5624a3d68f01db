//! One turn: runs the CLI, proves the treatment, says whose failure it was, and logs it.

use std::collections::BTreeMap;

use flow_bench_agents::bill::summary::TurnSpan;
use flow_bench_agents::cli::registry::cli;
use flow_bench_agents::cli::stream::{Inventory, TaskState};
use flow_bench_base::limits::{TEXT_FILE_BYTES, TRANSCRIPT_BYTES};
use flow_bench_protocol::job::Run;
use flow_bench_protocol::stored::treatment::Treatment;

use super::blame::{self, TurnFacts};
use super::log::RunLog;
use super::treatment::{self, Proof};
use super::watch::{Watch, Watched};
use crate::agent::{LoadedPack, Setting, agent, skill_of_command};
use crate::run::calls::request_end::RequestEnd;
use crate::run::calls::{Calls, Stop, TurnTraffic};
use crate::run::work::{CollectedWork, Moment, WorkTracker};
use crate::sandbox::{STARVED, Sandbox};

/// The phase whose steps are checked for having seen the work.
const REVIEW: &str = "review";

/// Where the sandbox's `gh` keeps a pull request's text.
const PULL_REQUEST: &str = "/harness/pr.md";

/// What the driver needs of an agent.
pub trait Session {
    /// A slash command as this CLI must be given it.
    fn invocation(&self, command: &str) -> String;

    fn packs(&self) -> &[LoadedPack];

    /// Runs the CLI once, and adds the turn to `log`.
    async fn take_turn(&mut self, turn: NextTurn<'_>, log: &mut RunLog);

    /// The latest text of each document that the last turn wrote.
    fn new_documents(&self) -> &BTreeMap<String, String>;

    fn changed_code_in(&self, turn: u32) -> bool;
}

pub struct NextTurn<'a> {
    /// From 1.
    pub step: u32,
    pub prompt: &'a str,
    /// The slash command that the prompt types.
    pub command: Option<&'a str>,
    /// The step's own, in place of the config's.
    pub model: Option<&'a str>,
}

/// The agent in its sandbox, from turn to turn.
pub struct AgentSession<'a> {
    pub run: &'a Run,
    pub setting: Setting<'a>,
    /// What the CLI has with no pack installed.
    pub own: &'a Inventory,
    pub sandbox: &'a Sandbox,
    pub calls: &'a Calls,
    pub work: WorkTracker<'a>,
    pub proof: Proof<'a>,
}

/// What an agent leaves in its sandbox.
pub struct Left {
    pub work: CollectedWork,
    pub treatment: Treatment,
    pub pull_request: Option<Vec<u8>>,
}

impl Session for AgentSession<'_> {
    fn invocation(&self, command: &str) -> String {
        match skill_of_command(command, self.setting.packs) {
            Some((pack, skill)) => {
                agent(self.run.config.agent).invocation(skill, pack, self.own, command.contains(':'))
            }
            None => format!("/{command}"),
        }
    }

    fn packs(&self) -> &[LoadedPack] {
        self.setting.packs
    }

    fn new_documents(&self) -> &BTreeMap<String, String> {
        &self.work.new_documents
    }

    fn changed_code_in(&self, turn: u32) -> bool {
        self.work.changed_code_in(turn)
    }

    async fn take_turn(&mut self, next: NextTurn<'_>, log: &mut RunLog) {
        let NextTurn { step, prompt, command, model } = next;
        let (calls, config) = (self.calls, &self.run.config);
        self.setting.model =
            config.agents_models().into_iter().find(|own| model == Some(own)).unwrap_or(&config.model);
        let turn = log.turns() + 1;
        let (stage, start_s) = (calls.stage(), calls.clock().seconds());
        let was_uncommitted = self.work.workspace.has_uncommitted_source();
        self.work.keep_stage_patch().await;
        self.work.new_documents.clear();

        let watched = self.invoke(turn, prompt, log).await;
        log.timeline.turns.push(TurnSpan { turn, step, stage, start_s, end_s: calls.clock().seconds() });
        let last_stage = calls.stage();
        self.work.end_stage(Moment::end_of(turn), last_stage.clone()).await;
        if self.sandbox.was_starved(&watched.exit).await {
            calls.stop(Stop::Infrastructure(STARVED.into()));
        }
        let traffic = calls.end_turn();
        if !calls.is_stopped() {
            self.assign_blame(&watched, &traffic, log);
        }
        if !self.setting.packs.is_empty() {
            self.proof.packs_are_damaged = treatment::pack_files::are_damaged(self.sandbox).await;
        }
        self.prove_treatment(turn, command, &watched, &traffic);
        log.flags.append(&mut self.proof.new_flags);

        if was_uncommitted
            && self.run.phases.get(&last_stage).is_some_and(|phase| phase == REVIEW)
            && let Some(flag) =
                treatment::blind_review(cli(self.run.config.agent), &last_stage, &traffic.exchanges)
        {
            log.flags.push(flag);
        }
        log.flags.extend(traffic.flags);
        log.add_turn(step, prompt, self.work.new_documents.keys().cloned().collect(), watched);
    }
}

impl AgentSession<'_> {
    /// Nothing may be running in the sandbox any more.
    pub async fn collect(self) -> Left {
        Left {
            work: self.work.collect().await,
            treatment: self.proof.finish(&self.calls.agents_lines(0)),
            pull_request: self.sandbox.read(PULL_REQUEST, TEXT_FILE_BYTES).await.unwrap_or_default(),
        }
    }

    /// For a free check, once its turns are over: a hook may leave things behind.
    pub async fn try_the_packs(&mut self) {
        for (index, loaded) in self.setting.packs.iter().enumerate() {
            let proof = &mut self.proof.extensions.packs[index];
            match treatment::try_pack(self.sandbox, self.setting, loaded, proof).await {
                Ok(dead) => dead.into_iter().for_each(|what| self.proof.problem(what)),
                Err(error) => self.calls.stop(Stop::Infrastructure(format!("{error:#}"))),
            }
        }
        self.stop_if_invalid();
    }

    /// Runs the CLI, and meanwhile looks at the work whenever a request waits for that.
    async fn invoke(&mut self, turn: u32, prompt: &str, log: &RunLog) -> Watched {
        let config = &self.run.config;
        let command = agent(config.agent).turn(self.setting, prompt, log.session.as_deref());
        let watch =
            Watch { sandbox: self.sandbox, cli: cli(config.agent), calls: self.calls, caps: config.caps };
        let mut checkpoints = self.calls.begin_turn(turn, prompt);
        let mut running =
            std::pin::pin!(watch.run(&command, TRANSCRIPT_BYTES.saturating_sub(log.output_bytes())));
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

    fn assign_blame(&self, watched: &Watched, traffic: &TurnTraffic, log: &RunLog) {
        let output = &watched.output;
        let killed_subagent =
            output.tasks.values().find(|task| task.is_subagent && task.state == TaskState::Killed);
        let facts = TurnFacts {
            ending: output.ending.as_ref(),
            exit: &watched.exit,
            stalled_minutes: watched.has_stalled.then_some(self.run.config.caps.stall_minutes),
            lost_its_session: log.session.is_some() && output.session != log.session,
            killed_subagent: killed_subagent.map(|task| task.description.as_str()),
            main: traffic.main_end.as_ref(),
            subagents: traffic.subagent_ends.values().collect(),
            agent_has_acted: self.calls.agent_has_acted(),
        };
        let Some(stop) = blame::turn_stop(&facts) else { return };
        self.calls.stop(stop);
        if matches!(facts.main, Some(RequestEnd::HistoryRejected(_))) {
            self.calls.note_history_rejected();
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
        let lines = self.calls.agents_lines(turn);
        // A turn that was stopped before its first request shows nothing of its command.
        if let Some(command) = command
            && (!lines.is_empty() || !self.calls.is_stopped())
        {
            self.proof.check_command(command, &lines);
        }
        self.stop_if_invalid();
    }

    fn stop_if_invalid(&self) {
        if let Some(problem) = self.proof.treatment.problems.first() {
            self.calls.stop(Stop::Invalid(problem.clone()));
        }
    }
}
