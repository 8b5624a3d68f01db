//! What each of a session's conversations held, request by request, for the bill.

use std::collections::{HashMap, HashSet};

use flow_bench_agents::bill::{Addition, Bill, Charge, EARLIER_HISTORY, LoggedContext};
use flow_bench_agents::cli::log::Metering;
use flow_bench_agents::cli::source::{Author, Part};
use flow_bench_protocol::stored::prices::PriceTable;

use crate::names::{Name, NameTable};
use crate::request::{ContextGrowth, LoggedRequest};

/// A subagent's name, or `None` for the main thread.
type Thread = Option<Name>;

#[derive(Default)]
pub struct Contexts {
    waiting: HashMap<Thread, Waiting>,
    /// The conversations that have made a request.
    begun: HashSet<Thread>,
    sized: HashMap<Thread, LoggedContext>,
    /// The transcript shows that the main thread had a history before its first record.
    pub begins_midway: bool,
}

/// How a conversation has changed since its last request.
#[derive(Default)]
struct Waiting {
    parts: Vec<Part>,
    is_cleared: bool,
    is_pruned: bool,
}

impl Contexts {
    pub fn add(&mut self, thread: Thread, part: Part) {
        self.waiting.entry(thread).or_default().parts.push(part);
    }

    pub fn clear(&mut self, thread: Thread) {
        self.waiting.insert(thread, Waiting { is_cleared: true, ..Waiting::default() });
    }

    pub fn prune(&mut self, thread: Thread) {
        self.waiting.entry(thread).or_default().is_pruned = true;
    }

    /// For what a later copy of a log repeats. Its requests have carried that already.
    pub fn forget_what_waits(&mut self, thread: Thread) {
        self.waiting.remove(&thread);
    }

    /// What a new request, of this stage, carries for the first time.
    pub fn growth(&mut self, thread: Thread, stage: &str, bill: &mut Bill) -> ContextGrowth {
        let Waiting { parts, is_cleared, is_pruned } = self.waiting.entry(thread).or_default();
        let is_at_the_start = self.begun.insert(thread);
        let addition = |mut part: Part| {
            if thread.is_some() {
                part.source = part.source.in_a_subagent(stage, is_at_the_start);
            }
            Addition { item: bill.item(&part.source) as u32, bytes: part.bytes as u32 }
        };
        ContextGrowth {
            thread,
            is_cleared: std::mem::take(is_cleared),
            is_pruned: std::mem::take(is_pruned),
            additions: parts.drain(..).map(addition).collect(),
        }
    }

    /// Takes each request once, in order, when all its records have been read.
    pub fn charge(
        &mut self,
        request: &LoggedRequest,
        names: &NameTable,
        prices: &PriceTable,
        bill: &mut Bill,
    ) {
        let model = request.model.map_or("", |model| &names[model]);
        let billed = request.billed().filter(|billed| billed.tokens.prompt() > 0);
        let charge =
            billed.map(|billed| Charge::of(model, &billed, &request.iterations, request.usd, prices));
        let Some(ContextGrowth { thread, is_cleared, additions, .. }) = &request.growth else {
            let source = if request.is_summary { Author::COMPACTION } else { Author::SIDE };
            if let Some(charge) = charge.filter(|_| !request.is_paid_elsewhere) {
                LoggedContext::charge_whole(&source, &charge, bill);
            }
            return;
        };
        let mut start =
            if thread.is_some() { Author::subagent(&names[request.place.stage]) } else { Author::CLI };
        if thread.is_some() && !self.sized.contains_key(thread) && !request.is_paid_elsewhere {
            bill.count(&start);
        }
        let context = self.sized.entry(*thread).or_default();
        if *is_cleared {
            context.clear();
        }
        context.add(additions, bill);
        let Some(charge) = charge else { return };
        if request.is_summary {
            context.clear();
            if !request.is_paid_elsewhere {
                LoggedContext::charge_whole(&Author::COMPACTION, &charge, bill);
            }
            return;
        }
        if thread.is_none() && context.starts_with_history(&charge, self.begins_midway) {
            start = EARLIER_HISTORY;
        }
        context.size(&charge, bill.item(&start), bill);
        // A copy was paid for in another session, but what it carried is still carried here.
        if !request.is_paid_elsewhere {
            context.charge(&charge, bill);
        }
        let is_uncounted = request.has_reasoning && matches!(request.metering, Metering::Early(_));
        context.answered(if is_uncounted { None } else { Some(charge.tokens.output) });
    }
}
