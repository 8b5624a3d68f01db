//! Follows one session through its files, and gives each request its stage and turn.

use std::collections::{HashMap, HashSet};

use flow_bench_agents::cli::log::{
    Fact, Head, LoggedResponse, Millis, ResponseIdentity, StatedSpend, TotalScope, Totals,
};
use flow_bench_agents::cli::skill_file;
use flow_bench_agents::stages::StageRule;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::bill::ItemKind;
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::usage::Usage;

use crate::clock::WorkingTime;
use crate::contexts::Contexts;
use crate::counts::Counts;
use crate::delegations::Delegations;
use crate::gaps::{Gap, Gaps};
use crate::identify::Transcript;
use crate::lost_caches::Caches;
use crate::names::{Name, UNATTRIBUTED};
use crate::reconcile::{self, StatedTotal};
use crate::request::{LoggedRequest, StageTurn};
use crate::run_folder::{self, RunTurn};
use crate::running_total::RunningTotal;
use crate::tally::SessionSums;

pub struct SessionReader<'a> {
    tally: &'a mut SessionSums,
    prices: &'a PriceTable,
    file: Option<&'a Head>,
    origin_is_missing: bool,
    /// Only for a stream in a run's folder.
    run_turn: Option<RunTurn>,
    rule: StageRule,
    command: Option<Command>,
    /// Where a command reached the model, and the log has no request of it.
    unlogged_commands: Vec<StageTurn>,
    /// `None` until a turn has something in it.
    turn: Option<usize>,
    last_turn: Option<usize>,
    /// The last turn that a stream stated a total for.
    closed_turn: Option<usize>,
    clock: WorkingTime,
    requests: Vec<LoggedRequest>,
    /// The time and index of each of the main thread's requests.
    main_requests: Vec<(Millis, usize)>,
    /// How many of `requests` are in the tally.
    tallied: usize,
    /// How many came from earlier files. A copy of such a file adds no time to them.
    from_earlier_files: usize,
    by_id: HashMap<u64, usize>,
    calls_and_totals: HashSet<u64>,
    /// Each skill as it loaded, and the first request that carried it.
    loads: Vec<(Name, Option<usize>)>,
    /// The loads that wait for a request, and whether for a subagent's.
    uncarried: Vec<(usize, bool)>,
    delegations: Delegations,
    contexts: Contexts,
    caches: Caches,
    began: Option<Millis>,
    /// Those of the sessions before this one.
    earlier_gaps: Gaps,
    running: RunningTotal,
    logged_total: Option<StatedSpend>,
    compactions: usize,
    logged_compactions: usize,
    /// How many loads, compactions and unlogged commands there were at the last new request or file.
    counted: [usize; 3],
}

/// The typed command in force.
struct Command {
    name: Name,
    /// No request has carried it yet.
    is_new: bool,
    /// The CLI put its text into the conversation, so it is not one that the CLI answers itself, such as `/model`.
    is_expanded: bool,
}

impl<'a> SessionReader<'a> {
    pub fn new(tally: &'a mut SessionSums, prices: &'a PriceTable, first: &Transcript) -> Self {
        let began = first.began();
        tally.splits.begin_session(&first.head, first.session_name(), began);
        Self {
            caches: Caches::default(),
            began,
            earlier_gaps: tally.gaps.clone(),
            tally,
            prices,
            file: None,
            origin_is_missing: false,
            run_turn: None,
            rule: StageRule::default(),
            command: None,
            unlogged_commands: Vec::new(),
            turn: None,
            last_turn: None,
            closed_turn: None,
            clock: WorkingTime::default(),
            requests: Vec::new(),
            main_requests: Vec::new(),
            tallied: 0,
            from_earlier_files: 0,
            by_id: HashMap::new(),
            calls_and_totals: HashSet::new(),
            loads: Vec::new(),
            uncarried: Vec::new(),
            delegations: Delegations::default(),
            contexts: Contexts::default(),
            running: RunningTotal::default(),
            logged_total: None,
            compactions: 0,
            logged_compactions: 0,
            counted: [0; 3],
        }
    }

    pub fn counts(&mut self) -> &mut Counts {
        &mut self.tally.counts
    }

    pub fn begin_file(&mut self, transcript: &'a Transcript) {
        self.file = Some(&transcript.head);
        self.from_earlier_files = self.requests.len();
        self.keep_counts();
        self.origin_is_missing = transcript.origin_is_missing;
        self.run_turn = run_folder::turn_of(&transcript.path, transcript.head.format.writer);
        match self.run_turn.clone() {
            Some(RunTurn { command, opens_step, rehearsal, .. }) => {
                self.tally.rehearsal |= rehearsal;
                self.tally.gaps.note(Gap::MeteredRun);
                self.begin_turn(command.as_deref(), opens_step, None);
            }
            None => {
                if self.is_stream() {
                    self.tally.gaps.note(Gap::HiddenCommands);
                }
                self.begin_turn(None, false, None);
            }
        }
    }

    pub fn take(&mut self, fact: Fact) {
        let is_subagents_file = self.subagent_of_file().is_some();
        match fact {
            Fact::Prompt { .. } | Fact::Woken { .. } if is_subagents_file => {}
            // A stream's turns end at its totals. Its prompts matter only where they show a command.
            Fact::Prompt { command, .. }
                if self.is_stream() && (command.is_none() || self.run_turn.is_some()) => {}
            Fact::Prompt { command, at } => self.begin_turn(command.as_deref(), true, at),
            Fact::Woken { at } => self.clock.start(at),
            Fact::CommandDelegated { at } => self.command_delegated(at),
            Fact::Busy(at) => self.clock.saw_work(at),
            Fact::Midway => self.contexts.begins_midway |= self.requests.is_empty() && !is_subagents_file,
            Fact::SideCall(response) => self.side_call(response),
            Fact::Response(response) => self.response(response),
            Fact::Loaded { skill, by_subagent } => self.loaded(&skill, by_subagent || is_subagents_file),
            Fact::SkillText { skill, text } => self.rule.library.add_skill(&skill, &text),
            Fact::Printed { subagent, part, paths, text } => {
                for part in skill_file::shared(part, &self.rule.library.add_output(&paths, &text)) {
                    self.take(Fact::Added { subagent: subagent.clone(), part });
                }
            }
            Fact::Delegated { call, subagent } => self.delegations.started(&call, subagent),
            Fact::Added { subagent, part } => {
                let thread = self.thread(subagent.as_deref());
                if let Some(command) = &mut self.command {
                    command.is_expanded |= thread.is_none() && part.source.kind == ItemKind::Skill;
                }
                self.contexts.add(thread, part);
            }
            Fact::Cleared { subagent } => {
                let thread = self.thread(subagent.as_deref());
                self.contexts.clear(thread);
            }
            Fact::Pruned { subagent } => {
                let thread = self.thread(subagent.as_deref());
                self.contexts.prune(thread);
            }
            Fact::Offered(skills) => {
                skills.iter().for_each(|skill| self.rule.library.add_skill(skill, ""));
                self.tally.offered.extend(skills);
            }
            Fact::Totals(totals) if totals.scope == TotalScope::Log => {
                self.logged_total = Some(totals.running)
            }
            Fact::Totals(totals) => self.totals(&totals),
            Fact::Compacted => self.compactions += 1,
            Fact::Interrupted => self.tally.gaps.note(Gap::Interrupted),
            Fact::Failed => self.tally.gaps.note(Gap::Failed),
            Fact::Unfinished => self.tally.gaps.note(Gap::Unfinished),
        }
    }

    /// A log's requests wait, since another of the session's files may have more of them.
    pub fn end_file(&mut self) {
        self.end_command();
        if self.is_stream() {
            self.settle_time();
            let usage = reconcile::without_total(&self.requests[self.tallied..], self.tally, self.prices);
            self.running.counted_ahead(usage);
            self.itemise();
        }
    }

    pub fn finish(mut self) {
        let last = self.requests.iter().filter_map(|request| request.at).max().or(self.began);
        if !self.is_stream() && self.tally.is_too_early(last) {
            self.tally.gaps = self.earlier_gaps;
            self.tally.counts.sessions -= 1;
            return;
        }
        self.settle_time();
        let requests = &mut self.requests[self.tallied..];
        let seen = requests.iter().map(|request| Usage { tokens: request.tokens(), ..Usage::default() });
        let seen = seen.sum::<Usage>().tokens;
        // A total is stored as a process exits, so one that lacks some request is out of date. A fork's may
        // include its origin's.
        let is_current =
            |total: &StatedSpend| total.tokens.is_some_and(|tokens| seen.beyond(tokens).total() == 0);
        let total = self
            .logged_total
            .take()
            .filter(|total| is_current(total) && requests.iter().all(|it| !it.is_paid_elsewhere));
        let is_covered = total.is_some() || self.file.is_some_and(|file| file.format.covers_subagents);
        match total.zip(self.last_turn) {
            Some((spend, turn)) => {
                let stage = self.tally.names.intern(self.rule.current());
                let stated =
                    StatedTotal { spend, main_thread: None, seconds: None, stage, is_commanded: false, turn };
                reconcile::with_total(requests, &stated, self.tally, self.prices);
            }
            None => {
                reconcile::without_total(requests, self.tally, self.prices);
            }
        }
        self.itemise();
        let unlogged = self.unlogged_commands.len();
        for place in self.unlogged_commands.into_iter().chain(self.delegations.unheard_commands()) {
            self.tally.add_usage(place, Usage { usd: None, ..Usage::default() });
        }
        if !is_covered {
            self.tally.gaps.add(Gap::UnloggedCommand, unlogged);
            self.tally.gaps.add(Gap::Compaction, self.compactions.saturating_sub(self.logged_compactions));
            self.tally.gaps.add(Gap::MissingSubagent, self.delegations.unheard());
        }
        let mut first_turns = HashSet::new();
        for (skill, carrier) in self.loads {
            let carrier =
                carrier.map(|index| &self.requests[index]).filter(|request| !request.is_paid_elsewhere);
            self.tally.add_skill(skill, carrier.map(|request| request.place));
            first_turns.extend(carrier.map(|request| StageTurn { stage: skill, ..request.place }));
        }
        for request in
            self.requests.iter().filter(|it| !it.is_paid_elsewhere && first_turns.contains(&it.place))
        {
            self.tally.add_to_first_turns(request, self.prices);
        }
    }

    /// Bills the requests that have just been reconciled.
    fn itemise(&mut self) {
        for request in &self.requests[self.tallied..] {
            self.contexts.charge(request, &self.tally.names, self.prices, &mut self.tally.bill);
            let lost = self.caches.follow(request, &self.tally.names, self.prices, &mut self.tally.lost);
            self.tally.split_request(request, lost.unwrap_or_default());
        }
        self.tallied = self.requests.len();
    }

    /// Completes the requests' times, and returns the seconds of the pauses that they leave out.
    fn settle_time(&mut self) -> f64 {
        let pauses = self.clock.settle(&mut self.requests);
        self.tally.gaps.add(Gap::Pause, pauses.count);
        pauses.seconds
    }

    fn thread(&mut self, subagent: Option<&str>) -> Option<Name> {
        self.subagent_of_file().or(subagent).map(|subagent| self.tally.names.intern(subagent))
    }

    fn is_stream(&self) -> bool {
        self.file.is_some_and(|file| file.format.is_stream)
    }

    fn subagent_of_file(&self) -> Option<&'a str> {
        self.file.filter(|file| file.parent.is_some())?.session.as_deref()
    }

    fn begin_turn(&mut self, command: Option<&str>, is_typed: bool, at: Option<Millis>) {
        self.end_command();
        self.rule.begin_step(command);
        // A stream's turn begins at its total, and again with the next file.
        if self.turn.is_some() {
            self.rule.begin_turn();
        }
        let name = command.map(|command| self.tally.names.intern(plain_name(command)));
        self.command = name.map(|name| Command { name, is_new: is_typed, is_expanded: false });
        self.turn = None;
        self.clock.start(at);
    }

    fn end_command(&mut self) {
        let unanswered = self.command.take_if(|command| command.is_new && command.is_expanded);
        if let Some(command) = unanswered
            && !self.is_stream()
        {
            let place = StageTurn { stage: command.name, turn: self.current_turn() };
            self.unlogged_commands.push(place);
        }
    }

    fn command_delegated(&mut self, at: Option<Millis>) {
        let Some(command) = &mut self.command else { return };
        command.is_new = false;
        let stage = command.name;
        let place = StageTurn { stage, turn: self.current_turn() };
        self.delegations.commanded(at, place);
        let skill = self.tally.names[stage].to_owned();
        self.loaded(&skill, true);
    }

    fn current_turn(&mut self) -> usize {
        let step = self.run_turn.as_ref().map_or(1, |turn| turn.step);
        let turn = *self.turn.get_or_insert_with(|| self.tally.new_turn(step));
        self.last_turn = Some(turn);
        turn
    }

    fn loaded(&mut self, skill: &str, by_subagent: bool) {
        if !by_subagent {
            self.rule.loaded(skill);
        }
        self.uncarried.push((self.loads.len(), by_subagent));
        self.loads.push((self.tally.names.intern(skill), None));
    }

    fn response(&mut self, mut response: LoggedResponse) {
        let iterations = std::mem::take(&mut response.iterations);
        let subagent = self.subagent_of_file().or(response.subagent.as_deref());
        let id = response.id.as_ref().map(|id| self.tally.fingerprint(id));
        let index = match id.and_then(|id| self.by_id.get(&id)) {
            Some(&index) => {
                self.tally.counts.repeated_records += 1;
                if index < self.from_earlier_files {
                    self.forget_repeats(subagent);
                }
                index
            }
            None => self.new_request(&response, id, subagent),
        };
        let request = &mut self.requests[index];
        request.merge(response.metering, iterations);
        request.has_reasoning |= response.has_reasoning;
        match response.at {
            Some(now) if index < self.from_earlier_files => self.clock.start(Some(now)),
            Some(now) if request.is_main => request.wall_s += self.clock.answered(index, now),
            Some(now) => self.clock.saw_work(now),
            None => {}
        }
        for call in response.calls {
            if id.is_none()
                || call.id.is_empty()
                || self.calls_and_totals.insert(self.tally.fingerprint((id, &call.id)))
            {
                request.tool_calls = request.tool_calls.saturating_add(1);
                let names = &mut self.tally.names;
                if request.is_main {
                    // An earlier call of this response may already have loaded a skill.
                    let before = names.intern(self.rule.current());
                    self.rule.acted(&call.deed);
                    if self.rule.current() != &names[before] {
                        request.place.stage = names.intern(self.rule.current());
                    }
                }
                if call.delegates && !request.is_paid_elsewhere {
                    let mut place = request.place;
                    if let Some(delegation) = &call.deed.delegation {
                        place.stage = names.intern(&self.rule.delegated(&names[place.stage], delegation));
                    }
                    self.delegations.called(call, place);
                }
            }
        }
    }

    fn keep_counts(&mut self) {
        self.counted = [self.loads.len(), self.compactions, self.unlogged_commands.len()];
    }

    /// An earlier file had this response, and so all that led up to it.
    fn forget_repeats(&mut self, subagent: Option<&str>) {
        let thread = self.thread(subagent);
        self.contexts.forget_what_waits(thread);
        if thread.is_none() {
            self.carry_command();
        }
        let [loads, compactions, commands] = self.counted;
        self.loads.truncate(loads);
        self.uncarried.retain(|(load, _)| *load < loads);
        self.compactions = compactions;
        self.unlogged_commands.truncate(commands);
    }

    /// Only a request shows that the command was not one of the CLI's own, such as `/model`.
    fn carry_command(&mut self) {
        if let Some(Command { is_new: is_new @ true, .. }) = &mut self.command {
            *is_new = false;
            let command = self.rule.current().to_owned();
            self.loaded(&command, false);
        }
    }

    fn new_request(&mut self, response: &LoggedResponse, id: Option<u64>, subagent: Option<&str>) -> usize {
        let place = match subagent {
            Some(subagent) => {
                let began = self.file.filter(|file| file.parent.is_some()).and_then(|file| file.started);
                let origin = self.delegations.origin(subagent, began.or(response.at));
                origin.unwrap_or_else(|| self.place_of_orphan())
            }
            None => {
                self.carry_command();
                StageTurn { stage: self.tally.names.intern(self.rule.current()), turn: self.current_turn() }
            }
        };
        let index = self.requests.len();
        for (load, _) in self.uncarried.extract_if(.., |(_, by_subagent)| *by_subagent == subagent.is_some())
        {
            self.loads[load].1 = Some(index);
        }
        self.keep_counts();
        // Only a log repeats another session's history.
        let is_copy = !self.is_stream() && self.is_copy(response, id);
        if is_copy {
            self.tally.counts.repeated_records += 1;
        }
        if let Some(id) = id {
            self.by_id.insert(id, index);
        }
        let thread = self.thread(subagent);
        let growth = self.contexts.growth(thread, &self.tally.names[place.stage], &mut self.tally.bill);
        self.requests.push(LoggedRequest {
            place,
            model: response.model.as_deref().map(|model| self.tally.names.intern(model)),
            metering: response.metering,
            iterations: Box::default(),
            usd: response.usd,
            tool_calls: 0,
            wall_s: 0.0,
            is_main: subagent.is_none(),
            is_paid_elsewhere: is_copy || self.is_too_early(response),
            at: response.at,
            is_summary: response.is_summary,
            has_reasoning: false,
            growth: Some(growth),
        });
        if subagent.is_none() {
            self.main_requests.extend(response.at.map(|at| (at, index)));
        }
        index
    }

    /// Such a request belongs where the main thread was at the time.
    fn side_call(&mut self, response: LoggedResponse) {
        let id = response.id.as_ref().map(|id| self.tally.fingerprint(id));
        let is_paid_elsewhere = self.is_copy(&response, id) || self.is_too_early(&response);
        let before = self.main_requests.partition_point(|(at, _)| Some(*at) <= response.at);
        let place = match self.main_requests.get(before.saturating_sub(1)) {
            Some(&(_, index)) => self.requests[index].place,
            None => self.place_of_orphan(),
        };
        self.logged_compactions += usize::from(response.is_summary);
        self.requests.push(LoggedRequest {
            place,
            model: response.model.as_deref().map(|model| self.tally.names.intern(model)),
            metering: response.metering,
            iterations: response.iterations.into(),
            usd: response.usd,
            tool_calls: 0,
            wall_s: 0.0,
            is_main: false,
            is_paid_elsewhere,
            at: response.at,
            is_summary: response.is_summary,
            has_reasoning: false,
            growth: None,
        });
    }

    fn is_too_early(&self, response: &LoggedResponse) -> bool {
        !self.is_stream() && self.tally.is_too_early(response.at.or(self.began))
    }

    /// Whether another session's log had this response, under the same id or a new one.
    fn is_copy(&mut self, response: &LoggedResponse, id: Option<u64>) -> bool {
        let has_known_id = id.is_some_and(|id| !self.tally.logged.insert(id));
        let Some(ResponseIdentity { own, original }) = response.identity.as_deref() else {
            return has_known_id;
        };
        let original = original.as_ref().map(|original| self.tally.fingerprint(original));
        let forked = self.file.and_then(|file| file.fork.as_ref()?.at);
        // The origin may have gone on after the fork, by chance with the same counts.
        let came_after_the_fork = |at: Option<Millis>| forked.is_some() && at > forked && at != response.at;
        let found = original.and_then(|original| self.tally.identities.get(&original));
        let has_original = found.is_some_and(|at| !came_after_the_fork(*at));
        self.tally.identities.insert(self.tally.fingerprint(own), response.at);
        // The first fork of a session that is not here stands in for it.
        if self.origin_is_missing
            && let Some(original) = original
        {
            self.tally.identities.insert(original, None);
        }
        has_known_id || has_original
    }

    /// A subagent that no call started was started by a typed command, or else its parent is not here.
    fn place_of_orphan(&mut self) -> StageTurn {
        let stage = self
            .command
            .as_ref()
            .map_or_else(|| self.tally.names.intern(UNATTRIBUTED), |command| command.name);
        let turn = match self.last_turn {
            Some(turn) if !self.is_stream() => turn,
            _ => self.current_turn(),
        };
        StageTurn { stage, turn }
    }

    fn totals(&mut self, totals: &Totals) {
        if totals.id.as_ref().is_some_and(|id| !self.calls_and_totals.insert(self.tally.fingerprint(id))) {
            self.tally.counts.repeated_records += 1;
            return;
        }
        let Some(file) = self.file else { return };
        let turn = match self.closed_turn {
            Some(turn) if totals.continues_turn => turn,
            _ => self.current_turn(),
        };
        let paused_s = self.settle_time();
        self.contexts.begins_midway |= self.tallied == 0 && totals.includes_earlier_turns();
        let stated = StatedTotal {
            spend: self.running.added(totals, file.format.writer, &mut self.tally.gaps),
            main_thread: totals.main_thread,
            seconds: totals.seconds.map(|seconds| seconds - paused_s),
            stage: self.tally.names.intern(self.rule.current()),
            is_commanded: self.command.is_some(),
            turn,
        };
        let requests = &mut self.requests[self.tallied..];
        for request in &mut *requests {
            request.place.turn = turn;
        }
        let tokens = reconcile::with_total(requests, &stated, self.tally, self.prices);
        self.running.counted_ahead(Usage { tokens, ..Usage::default() });
        self.itemise();
        self.closed_turn = Some(stated.turn);
        if self.run_turn.is_none() {
            self.begin_turn(None, false, None);
        }
    }
}
