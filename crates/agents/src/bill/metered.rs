//! The bill of a run whose requests a gateway saw whole.

use std::collections::{HashMap, HashSet};

use flow_bench_protocol::stored::bill::ItemKind;
use flow_bench_protocol::stored::ledger::{LedgerLine, Thread};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::usage::{Tokens, Usage, Usd};
use indexmap::IndexSet;

use super::charge::Charge;
use super::sizing::{self, Segment};
use super::sums::Bill;
use crate::cli::source::{Author, Part};

/// A part's source, by its place among the run's, and its bytes. Every request repeats the history, so
/// this must stay small.
type Stretch = (u32, u32);

/// What each request of a run was made of.
#[derive(Clone, Debug, Default)]
pub struct Prompts {
    sources: IndexSet<Author>,
    by_seq: HashMap<u32, Box<[Stretch]>>,
}

/// What a conversation's last request left known.
#[derive(Default)]
struct Known {
    /// By the stretch, and by how many like it came before it.
    segments: HashMap<(Stretch, u32), Segment>,
    last_output: f64,
}

impl Prompts {
    pub fn note(&mut self, seq: u32, parts: Vec<Part>) {
        let stretch = |part: Part| (self.sources.insert_full(part.source).0 as u32, part.bytes as u32);
        let stretches = parts.into_iter().map(stretch).collect();
        self.by_seq.insert(seq, stretches);
    }

    /// The request is tried again under a new number.
    pub fn repeat(&mut self, seq: u32, new_seq: u32) {
        if let Some(stretches) = self.by_seq.get(&seq).cloned() {
            self.by_seq.insert(new_seq, stretches);
        }
    }

    /// `lines` are the agent's, in order of `seq`.
    pub fn itemise(&self, lines: &[&LedgerLine], prices: &PriceTable) -> Bill {
        let mut bill = Bill::default();
        let mut items: Vec<usize> = self.sources.iter().map(|source| bill.item(source)).collect();
        let mut conversations: HashMap<(&Thread, &str), Known> = HashMap::new();
        let mut subagents = HashSet::new();
        for line in lines {
            for load in &line.loads {
                bill.count(&Author::skill(&load.name));
            }
            if matches!(&line.thread, Thread::Subagent(id) if subagents.insert(id)) {
                bill.count(&Author::subagent(&line.stage));
            }
            let charge = Charge::of(&line.model, &line.billed, &line.iterations, line.usd, prices);
            let (thread, output) = match &line.thread {
                Thread::Compaction => (&Thread::Main, Author::COMPACTION),
                Thread::Side => (&Thread::Side, Author::SIDE),
                thread => (thread, Author::GENERATED),
            };
            bill.charge_output(&output, &charge);
            let Some(stretches) = self.by_seq.get(&line.seq).filter(|_| charge.tokens.prompt() > 0) else {
                continue;
            };

            let known = conversations.entry((thread, &line.model)).or_default();
            if line.thread == Thread::Side {
                *known = Known::default();
            }
            if matches!(line.thread, Thread::Subagent(_)) {
                // A subagent's stage may have been settled only after its first request.
                let start = bill.item(&Author::subagent(&line.stage));
                let sources = self.sources.iter().zip(&mut items);
                sources
                    .filter(|(source, _)| source.kind == ItemKind::Subagent)
                    .for_each(|(_, it)| *it = start);
            }
            let keys = numbered(stretches);
            let segment = |key: &(Stretch, u32)| {
                let ((source, bytes), _) = *key;
                match known.segments.get(key) {
                    Some(earlier) => Segment { is_new: false, ..*earlier },
                    None => bill.segment(items[source as usize], bytes.into()),
                }
            };
            let mut context: Vec<Segment> = keys.iter().map(segment).collect();
            sizing::size(&mut context, charge.tokens.prompt() as f64, known.last_output);
            bill.charge_prompt(&context, &charge);
            if line.thread == Thread::Main && bill.start_up.is_none() {
                bill.start_up = Some((line.stage.clone(), start_up(&context, &charge, line.usd.is_some())));
            }

            // A summariser may be sent less than the conversation goes on with.
            if line.thread != Thread::Compaction {
                known.segments.clear();
            }
            known.segments.extend(keys.into_iter().zip(context));
            known.last_output = charge.tokens.output as f64;
        }
        bill
    }
}

/// What a first request paid for the CLI's own prompt and tools.
fn start_up(context: &[Segment], charge: &Charge, is_priced: bool) -> Usage {
    let mut tokens = Tokens::default();
    let mut cost = 0.0;
    let mut start = 0.0;
    for segment in context {
        let end = start + segment.tokens;
        if segment.kind == ItemKind::Cli {
            tokens += charge.first_tokens(end).beyond(charge.first_tokens(start));
            cost += charge.of_first(end) - charge.of_first(start);
        }
        start = end;
    }
    Usage { tokens, usd: if is_priced { Some(Usd::from_pico(cost as i64)) } else { None }, wall_s: 0.0 }
}

fn numbered(stretches: &[Stretch]) -> Vec<(Stretch, u32)> {
    let mut seen: HashMap<Stretch, u32> = HashMap::new();
    let number =
        |stretch: &Stretch| (*stretch, *seen.entry(*stretch).and_modify(|nth| *nth += 1).or_default());
    stretches.iter().map(number).collect()
}
