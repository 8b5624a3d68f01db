//! One request, merged from all the records that state it.

use flow_bench_agents::bill::Addition;
use flow_bench_agents::cli::log::{Metering, Millis};
use flow_bench_protocol::stored::prices::{Billed, Iteration, PriceTable};
use flow_bench_protocol::stored::usage::{Tokens, Usd};

use crate::names::{Name, NameTable};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StageTurn {
    pub stage: Name,
    pub turn: usize,
}

pub struct LoggedRequest {
    pub place: StageTurn,
    pub model: Option<Name>,
    pub metering: Metering,
    pub iterations: Box<[Iteration]>,
    /// What the CLI said it cost.
    pub usd: Option<Usd>,
    pub tool_calls: u32,
    pub wall_s: f64,
    pub is_main: bool,
    /// It is no part of this bill: another session's log has it too, as after a fork, or it came before the first day.
    pub is_paid_elsewhere: bool,
    pub at: Option<Millis>,
    pub is_summary: bool,
    pub has_reasoning: bool,
    /// `None` for a request that the CLI made outside every conversation.
    pub growth: Option<ContextGrowth>,
}

/// How a conversation changed between its last request and this one.
pub struct ContextGrowth {
    /// The subagent, if it is one's.
    pub thread: Option<Name>,
    pub is_cleared: bool,
    pub is_pruned: bool,
    pub additions: Box<[Addition]>,
}

impl LoggedRequest {
    /// A later record can have a higher output, or leave out a count that an earlier one had.
    pub fn merge(&mut self, other: Metering, iterations: Vec<Iteration>) {
        if iterations.len() > self.iterations.len() {
            self.iterations = iterations.into();
        }
        self.metering = match (self.metering, other) {
            (Metering::Early(ours), Metering::Early(theirs)) => Metering::Early(highest(ours, theirs)),
            (
                Metering::Early(ours) | Metering::Final(ours),
                Metering::Early(theirs) | Metering::Final(theirs),
            ) => Metering::Final(highest(ours, theirs)),
            (Metering::Missing | Metering::ByTurn, only) | (only, Metering::Missing | Metering::ByTurn) => {
                only
            }
        };
    }

    pub fn tokens(&self) -> Tokens {
        self.billed().map(|billed| billed.tokens).unwrap_or_default()
    }

    /// `None` if it has no price.
    pub fn cost(&self, names: &NameTable, prices: &PriceTable) -> Option<Usd> {
        self.usd.or_else(|| prices.cost_with(&names[self.model?], &self.billed()?, &self.iterations))
    }

    /// What the model read before it began to answer.
    pub fn first_prompt(&self) -> u64 {
        self.iterations.first().map_or(self.tokens(), |first| first.billed.tokens).prompt()
    }

    pub fn billed(&self) -> Option<Billed> {
        match self.metering {
            Metering::Final(billed) | Metering::Early(billed) => Some(billed),
            Metering::Missing | Metering::ByTurn => None,
        }
    }
}

fn highest(ours: Billed, theirs: Billed) -> Billed {
    Billed {
        tokens: Tokens {
            input: ours.tokens.input.max(theirs.tokens.input),
            output: ours.tokens.output.max(theirs.tokens.output),
            cache_read: ours.tokens.cache_read.max(theirs.tokens.cache_read),
            cache_write: ours.tokens.cache_write.max(theirs.tokens.cache_write),
        },
        cache_write_1h: ours.cache_write_1h.max(theirs.cache_write_1h),
        web_searches: ours.web_searches.max(theirs.web_searches),
        us_only: ours.us_only || theirs.us_only,
        special_tier: ours.special_tier || theirs.special_tier,
        waived: ours.waived || theirs.waived,
    }
}
