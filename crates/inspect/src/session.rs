//! Follows one session through its files, and gives each request its stage and turn.

use std::collections::{HashMap, HashSet};

use flow_bench_agents::attribution::StageRule;
use flow_bench_agents::log::{Fact, Head, Millis, Response, Scope, Spend, Totals};
use flow_bench_protocol::pack::plain_name;
use flow_bench_protocol::prices::PriceTable;
use flow_bench_protocol::usage::Usage;

use crate::caveats::Gap;
use crate::counts::Counts;
use crate::delegations::Delegations;
use crate::discover::Transcript;
use crate::request::Request;
use crate::run_folder::{self, RunTurn};
use crate::running_total::{RunningTotal, beyond};
use crate::settlement::{self, Statement};
use crate::tally::{Name, Place, Tally};

pub struct Session<'a> {
    tally: &'a mut Tally,
    prices: &'a PriceTable,
    file: Option<&'a Head>,
    /// Only for a stream in a run's folder.
    run_turn: Option<RunTurn>,
    rule: StageRule,
    /// The command in force, and whether it has yet to reach the model.
    command: Option<(Name, bool)>,
    /// `None` until a turn has something in it.
    turn: Option<usize>,
    last_turn: Option<usize>,
    /// The last turn that a stream stated a total for.
    closed_turn: Option<usize>,
    /// When the main thread was last seen at work.
    clock: Option<Millis>,
    requests: Vec<Request>,
    /// How many of `requests` are in the tally.
    booked: usize,
    by_id: HashMap<u64, usize>,
    calls_and_totals: HashSet<u64>,
    /// Each skill as it loaded, and the first request that carried it.
    loads: Vec<(Name, Option<usize>)>,
    /// The loads that wait for a request, and whether for a subagent's.
    uncarried: Vec<(usize, bool)>,
    delegations: Delegations,
    running: RunningTotal,
    logged_total: Option<Spend>,
    compactions: usize,
}

impl<'a> Session<'a> {
    pub fn new(tally: &'a mut Tally, prices: &'a PriceTable) -> Self {
        Self {
            tally,
            prices,
            file: None,
            run_turn: None,
            rule: StageRule::default(),
            command: None,
            turn: None,
            last_turn: None,
            closed_turn: None,
            clock: None,
            requests: Vec::new(),
            booked: 0,
            by_id: HashMap::new(),
            calls_and_totals: HashSet::new(),
            loads: Vec::new(),
            uncarried: Vec::new(),
            delegations: Delegations::default(),
            running: RunningTotal::default(),
            logged_total: None,
            compactions: 0,
        }
    }

    pub fn counts(&mut self) -> &mut Counts {
        &mut self.tally.counts
    }

    pub fn begin_file(&mut self, transcript: &'a Transcript) {
        self.file = Some(&transcript.head);
        self.run_turn = run_folder::turn_of(&transcript.path);
        match &self.run_turn {
            Some(RunTurn { command, opens_step, rehearsal, .. }) => {
                self.tally.rehearsal |= rehearsal;
                self.tally.gaps.add(Gap::MeteredRun, 1);
                let (command, is_typed) = (command.clone(), *opens_step);
                self.begin_turn(command.as_deref(), is_typed, None);
            }
            None => {
                self.tally.gaps.add(Gap::HiddenCommands, usize::from(self.is_stream()));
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
            Fact::Woken { at } => self.clock = at,
            Fact::Response(response) => self.response(response),
            Fact::Loaded { skill, by_subagent } => self.loaded(&skill, by_subagent || is_subagents_file),
            Fact::Delegated { call, subagent } => self.delegations.started(&call, subagent),
            Fact::Totals(totals) if totals.scope == Scope::Log => self.logged_total = Some(totals.running),
            Fact::Totals(totals) => self.totals(&totals),
            Fact::Compacted => self.compactions += 1,
            Fact::Failed => self.tally.gaps.add(Gap::Failed, 1),
            Fact::Unfinished => self.tally.gaps.add(Gap::Unfinished, 1),
        }
    }

    /// A log's requests wait, since another of the session's files may have more of them.
    pub fn end_file(&mut self) {
        if self.is_stream() {
            let usage = settlement::book_alone(&self.requests[self.booked..], self.tally, self.prices);
            self.running.counted_ahead(Usage { wall_s: 0.0, ..usage });
            self.booked = self.requests.len();
        }
    }

    pub fn finish(mut self) {
        let requests = &mut self.requests[self.booked..];
        let seen = requests.iter().map(|request| Usage { tokens: request.tokens(), ..Usage::default() });
        let seen = seen.sum::<Usage>().tokens;
        // A total is stored as a process exits, so one that lacks some request is out of date. A fork's may
        // include its origin's.
        let is_current = |total: &Spend| total.tokens.is_some_and(|tokens| beyond(seen, tokens).total() == 0);
        let total =
            self.logged_total.filter(|total| is_current(total) && requests.iter().all(|it| !it.is_copy));
        let is_covered = total.is_some() || self.file.is_some_and(|file| file.format.covers_subagents);
        match total.zip(self.last_turn) {
            Some((spend, turn)) => {
                let stage = self.tally.name(self.rule.current());
                let stated =
                    Statement { spend, main_thread: None, seconds: None, stage, is_commanded: false, turn };
                settlement::book_stated(requests, &stated, self.tally, self.prices);
            }
            None => drop(settlement::book_alone(requests, self.tally, self.prices)),
        }
        if !is_covered {
            self.tally.gaps.add(Gap::Compaction, self.compactions);
            self.tally.gaps.add(Gap::MissingSubagent, self.delegations.unheard());
        }
        for (skill, carrier) in self.loads {
            let carrier = carrier.map(|index| &self.requests[index]).filter(|request| !request.is_copy);
            self.tally.book_skill(skill, carrier.map(|request| request.place));
        }
    }

    fn is_stream(&self) -> bool {
        self.file.is_some_and(|file| file.format.is_stream)
    }

    fn subagent_of_file(&self) -> Option<&'a str> {
        self.file.filter(|file| file.parent.is_some())?.session.as_deref()
    }

    fn begin_turn(&mut self, command: Option<&str>, is_typed: bool, at: Option<Millis>) {
        self.rule.begin_step(command);
        self.command = command.map(|command| (self.tally.name(plain_name(command)), is_typed));
        (self.turn, self.clock) = (None, at);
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
        self.loads.push((self.tally.name(skill), None));
    }

    fn response(&mut self, response: Response) {
        let subagent = self.subagent_of_file().or(response.subagent.as_deref());
        let id = response.id.as_ref().map(|id| self.tally.fingerprint(id));
        let index = match id.and_then(|id| self.by_id.get(&id)) {
            Some(&index) => {
                self.tally.counts.repeated_records += 1;
                self.requests[index].merge(response.metering);
                index
            }
            None => self.new_request(&response, id, subagent),
        };
        let request = &mut self.requests[index];
        if let Some(now) = response.at.filter(|_| request.is_main) {
            let since = self.clock.unwrap_or(now).min(now);
            request.wall_s += now.saturating_sub(since) as f64 / 1000.0;
            self.clock = self.clock.max(Some(now));
        }
        for call in response.calls {
            if id.is_none()
                || call.id.is_empty()
                || self.calls_and_totals.insert(self.tally.fingerprint((id, &call.id)))
            {
                request.tool_calls = request.tool_calls.saturating_add(1);
                if call.delegates && !request.is_copy {
                    self.delegations.called(call, request.place);
                }
            }
        }
    }

    fn new_request(&mut self, response: &Response, id: Option<u64>, subagent: Option<&str>) -> usize {
        let place = match subagent {
            Some(subagent) => {
                let began = self.file.filter(|file| file.parent.is_some()).and_then(|file| file.started);
                let origin = self.delegations.origin(subagent, began.or(response.at));
                origin.unwrap_or_else(|| self.place_of_orphan())
            }
            None => {
                // Only now is it clear that the command was not one of the CLI's own, such as `/model`.
                if let Some((_, is_new @ true)) = &mut self.command {
                    *is_new = false;
                    let command = self.rule.current().to_owned();
                    self.loaded(&command, false);
                }
                Place { stage: self.tally.name(self.rule.current()), turn: self.current_turn() }
            }
        };
        let index = self.requests.len();
        for (load, _) in self.uncarried.extract_if(.., |(_, by_subagent)| *by_subagent == subagent.is_some())
        {
            self.loads[load].1 = Some(index);
        }
        // Only a log repeats another session's history.
        let is_copy = !self.is_stream() && id.is_some_and(|id| !self.tally.logged.insert(id));
        self.tally.counts.repeated_records += usize::from(is_copy);
        self.by_id.extend(id.map(|id| (id, index)));
        self.requests.push(Request {
            place,
            model: response.model.as_deref().map(|model| self.tally.name(model)),
            metering: response.metering,
            usd: response.usd,
            tool_calls: 0,
            wall_s: 0.0,
            is_main: subagent.is_none(),
            is_copy,
        });
        index
    }

    /// A subagent that no call started was started by a typed command, or else its parent is not here.
    fn place_of_orphan(&mut self) -> Place {
        let stage = self.command.map_or_else(|| self.tally.unattributed(), |(command, _)| command);
        let turn = self.last_turn.filter(|_| !self.is_stream()).unwrap_or_else(|| self.current_turn());
        Place { stage, turn }
    }

    fn totals(&mut self, totals: &Totals) {
        if totals.id.as_ref().is_some_and(|id| !self.calls_and_totals.insert(self.tally.fingerprint(id))) {
            self.tally.counts.repeated_records += 1;
            return;
        }
        let closed = self.closed_turn.filter(|_| totals.continues_turn);
        let stated = Statement {
            spend: self.running.added(totals, &mut self.tally.gaps),
            main_thread: totals.main_thread,
            seconds: totals.seconds,
            stage: self.tally.name(self.rule.current()),
            is_commanded: self.command.is_some(),
            turn: closed.unwrap_or_else(|| self.current_turn()),
        };
        let requests = &mut self.requests[self.booked..];
        requests.iter_mut().for_each(|request| request.place.turn = stated.turn);
        let tokens = settlement::book_stated(requests, &stated, self.tally, self.prices);
        self.running.counted_ahead(Usage { tokens, ..Usage::default() });
        (self.booked, self.closed_turn) = (self.requests.len(), Some(stated.turn));
        if self.run_turn.is_none() {
            self.begin_turn(None, false, None);
        }
    }
}
