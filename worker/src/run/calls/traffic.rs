//! What a run's requests show: their stages, their context and how they ended.

use std::collections::HashMap;

use flow_bench_agents::bill::Prompts;
use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_agents::cli::stream::Inventory;
use flow_bench_agents::stages::Library;
use flow_bench_agents::stages::attribution::{Attributor, Origin};
use flow_bench_agents::stages::loads::KnownSkill;
use flow_bench_base::front_matter::split_front_matter;
use flow_bench_base::limits::{self, TRANSCRIPT_BYTES};
use flow_bench_base::text::json_line;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::Run;
use flow_bench_protocol::stored::ledger::{Actor, Block, Exchange, LedgerLine, Thread, ToolResult};
use flow_bench_protocol::stored::score::{Flag, FlagKind};
use flow_bench_protocol::stored::treatment::AskedFor;
use parking_lot::Mutex;

use super::request_end::RequestEnd;
use crate::agent::LoadedPack;

const FLAGS_IN_A_TURN: usize = 10;

pub struct Traffic(Mutex<State>);

struct State {
    attributor: Attributor,
    turn: u32,
    /// The stage that the main thread's last request in this turn began in.
    main_stage: Option<String>,
    /// The stage that the work has been in since it was last looked at, in this turn.
    working_stage: Option<String>,
    /// The stage of each request whose response showed a return to an earlier skill, by its `seq`.
    returns: HashMap<u32, String>,
    this_turn: TurnTraffic,
    /// `exchanges.jsonl`.
    exchanges: String,
    exchanges_are_cut: bool,
    prompts: Prompts,
    agent_has_acted: bool,
    owners_last: Option<RequestEnd>,
}

/// What a turn's requests showed, beside their ledger lines.
#[derive(Debug, Default)]
pub struct TurnTraffic {
    /// What the CLI and its hooks put into the turn's first main request, and into its last.
    pub first_context: Option<Vec<String>>,
    pub last_context: Vec<String>,
    /// The skills that its first main request listed for the model.
    pub offered: Option<Inventory>,
    /// In that request.
    pub asked_for: Option<AskedFor>,
    pub failed_skill_calls: Vec<String>,
    pub exchanges: Vec<Exchange>,
    pub flags: Vec<Flag>,
    /// How the last request of the main conversation ended, and that of each subagent.
    pub main_end: Option<RequestEnd>,
    pub subagent_ends: HashMap<String, RequestEnd>,
}

/// A request that has come.
pub struct Opened {
    /// Says what was asked, and nothing yet of the response.
    pub line: LedgerLine,
    /// The tool results that no earlier request brought.
    pub results: Vec<ToolResult>,
    /// The stage that has ended with it, or that its response may yet end.
    pub ended_stage: Option<String>,
    /// The main thread is in another stage than at its last request.
    pub is_in_a_new_stage: bool,
}

pub fn attributor(run: &Run, packs: &[LoadedPack]) -> Attributor {
    let mut known = Vec::new();
    let mut library = Library::new(run.phases.clone());
    for loaded in packs {
        for skill in &loaded.pack.skills {
            known.push(KnownSkill {
                name: skill.name.clone(),
                folder_name: skill.folder_name().into(),
                pack: loaded.pack.name.clone(),
                body: split_front_matter(&loaded.text(&skill.file)).1.into(),
            });
            let Some(folder) = skill.folder() else { continue };
            let files = loaded.files.subtree(folder);
            for path in files.paths().filter(|path| path.ends_with(".md") && !path.ends_with("SKILL.md")) {
                library.add_file(&skill.name, path, &files.text(path).unwrap_or_default());
            }
        }
    }
    Attributor::new(known, library)
}

impl Traffic {
    pub fn new(attributor: Attributor) -> Self {
        Self(Mutex::new(State {
            attributor,
            turn: 0,
            main_stage: None,
            working_stage: None,
            returns: HashMap::new(),
            this_turn: TurnTraffic::default(),
            exchanges: String::new(),
            exchanges_are_cut: false,
            prompts: Prompts::default(),
            agent_has_acted: false,
            owners_last: None,
        }))
    }

    pub fn begin_step(&self, command: Option<&str>) {
        self.0.lock().attributor.begin_step(command);
    }

    pub fn begin_turn(&self, turn: u32) {
        let mut state = self.0.lock();
        state.turn = turn;
        state.main_stage = None;
        state.working_stage = None;
        state.attributor.rule.begin_turn();
        state.this_turn.main_end = None;
        state.this_turn.subagent_ends.clear();
    }

    pub fn end_turn(&self) -> TurnTraffic {
        std::mem::take(&mut self.0.lock().this_turn)
    }

    pub fn stage(&self) -> String {
        self.0.lock().attributor.rule.current().into()
    }

    pub fn agent_has_acted(&self) -> bool {
        self.0.lock().agent_has_acted
    }

    pub fn owners_last(&self) -> Option<RequestEnd> {
        self.0.lock().owners_last.clone()
    }

    /// `exchanges.jsonl`, and a flag if it lacks some.
    pub fn take_exchanges(&self) -> (String, Option<Flag>) {
        let mut state = self.0.lock();
        let detail = format!("exchanges.jsonl ends at {}", limits::describe(TRANSCRIPT_BYTES));
        let flag = state.exchanges_are_cut.then_some(Flag { kind: FlagKind::OutputCut, detail });
        (std::mem::take(&mut state.exchanges), flag)
    }

    pub fn take_prompts(&self) -> Prompts {
        std::mem::take(&mut self.0.lock().prompts)
    }

    /// By their ids.
    pub fn subagents(&self) -> HashMap<String, Origin> {
        self.0.lock().attributor.subagents().clone()
    }

    /// A line is written before its response has been read, which may change its stage or a subagent's.
    pub fn with_final_stages(&self, mut ledger: Vec<LedgerLine>) -> Vec<LedgerLine> {
        let state = self.0.lock();
        for line in ledger.iter_mut().filter(|line| line.actor == Actor::Agent) {
            let stage = match &line.thread {
                Thread::Subagent(id) => state.attributor.subagents().get(id).map(|origin| &origin.stage),
                Thread::Main | Thread::Compaction | Thread::Side => state.returns.get(&line.seq),
            };
            if let Some(stage) = stage {
                line.stage.clone_from(stage);
            }
        }
        ledger
    }

    /// A request is tried again under a new number.
    pub fn reopen(&self, seq: u32, new_seq: u32) {
        self.0.lock().prompts.repeat(seq, new_seq);
    }

    pub fn flag(&self, kind: FlagKind, detail: &str) {
        let flags = &mut self.0.lock().this_turn.flags;
        let flag = Flag { kind, detail: detail.into() };
        if flags.len() < FLAGS_IN_A_TURN && !flags.contains(&flag) {
            flags.push(flag);
        }
    }

    pub fn open(&self, actor: Actor, seq: u32, request: &ModelRequest) -> Opened {
        let mut state = self.0.lock();
        let mut line = LedgerLine {
            version: FORMAT_VERSION,
            seq,
            actor,
            turn: state.turn,
            thread: request.thread.clone(),
            stage: state.attributor.rule.current().into(),
            model: request.model.clone(),
            effort: request.effort.clone(),
            ..LedgerLine::default()
        };
        if actor != Actor::Agent {
            return Opened { line, results: Vec::new(), ended_stage: None, is_in_a_new_stage: false };
        }
        let found = state.attributor.request(request);
        state.this_turn.failed_skill_calls.extend(found.failed_skill_calls);
        state.prompts.note(seq, found.parts);
        line.stage = found.stage;
        line.loads = found.loads;
        if let Thread::Subagent(id) = &request.thread {
            state.this_turn.subagent_ends.remove(id);
        }
        let mut is_in_a_new_stage = false;
        if request.thread == Thread::Main {
            state.this_turn.note_context(request);
            is_in_a_new_stage =
                state.main_stage.replace(line.stage.clone()).is_some_and(|last| last != line.stage);
        }
        let ended_stage = state.hand_the_work_to(&line);
        Opened { line, results: found.results, ended_stage, is_in_a_new_stage }
    }

    pub fn close(&self, line: &LedgerLine, results: Vec<ToolResult>, response: Vec<Block>, end: RequestEnd) {
        if let RequestEnd::ModelRefused(detail) = &end {
            self.flag(FlagKind::ProviderRefused, detail);
        }
        let mut state = self.0.lock();
        let exchange = Exchange { version: FORMAT_VERSION, seq: line.seq, results, response };
        let is_kept = state.keep(&exchange);
        if line.actor == Actor::Owner {
            state.owners_last = Some(end);
            return;
        }
        if matches!(end, RequestEnd::Answered | RequestEnd::CutShort(_)) {
            state.agent_has_acted = true;
            let stage = state.attributor.response(&line.thread, &line.stage, &exchange.response);
            if stage != line.stage {
                state.working_stage = Some(stage.clone());
                state.returns.insert(line.seq, stage);
            }
        }
        if is_kept {
            state.this_turn.exchanges.push(exchange);
        }
        match &line.thread {
            Thread::Main | Thread::Compaction => state.this_turn.main_end = Some(end),
            Thread::Subagent(id) => {
                state.this_turn.subagent_ends.insert(id.clone(), end);
            }
            Thread::Side => {}
        }
    }
}

impl State {
    /// Returns the stage whose work must be looked at before this request goes on. A response's tools may run
    /// before it has been read, so that is also done wherever the response may return to an earlier skill.
    fn hand_the_work_to(&mut self, line: &LedgerLine) -> Option<String> {
        let rule = &self.attributor.rule;
        let may_return = match &line.thread {
            Thread::Main => rule.may_return(),
            // A reviewer only reads, and may do so while another subagent writes.
            Thread::Subagent(id)
                if self.attributor.subagents().get(id).is_some_and(|origin| origin.has_own_stage)
                    && !rule.library.is_review(&line.stage) =>
            {
                false
            }
            Thread::Subagent(_) | Thread::Compaction | Thread::Side => return None,
        };
        self.working_stage.replace(line.stage.clone()).filter(|stage| may_return || *stage != line.stage)
    }

    fn keep(&mut self, exchange: &Exchange) -> bool {
        let text = json_line(exchange);
        self.exchanges_are_cut |= self.exchanges.len() + text.len() > TRANSCRIPT_BYTES;
        if !self.exchanges_are_cut {
            self.exchanges += &text;
        }
        !self.exchanges_are_cut
    }
}

impl TurnTraffic {
    fn note_context(&mut self, request: &ModelRequest) {
        self.last_context = request.context().map(Into::into).collect();
        if self.first_context.is_none() {
            self.first_context = Some(self.last_context.clone());
            self.asked_for = Some(AskedFor { model: request.model.clone(), effort: request.effort.clone() });
            self.offered = Some(Inventory::offered_in(request));
        }
    }
}
