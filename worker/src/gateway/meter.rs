//! Prices requests, keeps their ledger and reports their spend.

use std::sync::atomic::{AtomicU32, Ordering};

use flow_bench_protocol::stored::ledger::{Block, LedgerLine};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::usage::Usd;
use parking_lot::Mutex;

use super::gate::Relayed;
use crate::link::Link;

pub struct Meter {
    pub prices: PriceTable,
    /// Without it, requests count against no budget.
    link: Option<Link>,
    requests: AtomicU32,
    ledger: Mutex<Vec<LedgerLine>>,
}

impl Meter {
    pub fn new(prices: PriceTable, link: Option<Link>) -> Self {
        Self { prices, link, requests: AtomicU32::new(0), ledger: Mutex::default() }
    }

    pub fn next_seq(&self) -> u32 {
        self.requests.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Completes a line that says only what was asked.
    pub fn price(&self, mut line: LedgerLine, relayed: &Relayed) -> LedgerLine {
        line.status = relayed.status.map(|status| status.as_u16());
        line.duration_s = relayed.duration.as_secs_f64();
        line.waited_s = relayed.waited.as_secs_f64();
        let Some(response) = relayed.delivery.response() else {
            line.usd = Some(Usd::ZERO);
            line.complete = !relayed.delivery.may_cost();
            return line;
        };
        // A proxy may answer under a name of its own, which no price table knows.
        if let Some(model) = &response.model
            && self.prices.price(model).is_some()
        {
            line.model.clone_from(model);
        }
        line.billed = response.billed.unwrap_or_default();
        line.iterations.clone_from(&response.iterations);
        line.complete = response.complete;
        line.usd = response.cost(&line.model, &self.prices);
        for block in &response.blocks {
            if let Block::ToolCall(call) = block {
                line.tool_calls.push(call.name.clone());
            }
        }
        line
    }

    /// A rebuilt or shared request was reported when it was paid for.
    pub fn record(&self, line: &LedgerLine) {
        if let Some(link) = &self.link
            && !(line.rebuilt || line.shared)
        {
            link.spent(line.clone(), self.prices.charge(line));
        }
        self.ledger.lock().push(line.clone());
    }

    /// In order of `seq`.
    pub fn ledger(&self) -> Vec<LedgerLine> {
        let mut ledger = self.ledger.lock().clone();
        ledger.sort_by_key(|line| line.seq);
        ledger
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use flow_bench_protocol::stored::prices::Billed;
    use flow_bench_protocol::stored::usage::Tokens;
    use flow_bench_queue::LeaseState;
    use flow_bench_wire::ModelResponse;

    use super::super::gate::Delivery;
    use super::super::refusal::{Failure, Refusal};
    use super::*;

    /// Of a request of 400 kB to a model at $2 and $10 a million tokens.
    fn priced(meter: &Meter, delivery: Delivery) -> LedgerLine {
        let asked =
            LedgerLine { model: "claude-sonnet-5-5".into(), request_bytes: 400_000, ..LedgerLine::default() };
        meter.price(
            asked,
            &Relayed { status: None, duration: Duration::ZERO, waited: Duration::ZERO, delivery },
        )
    }

    fn response(model: &str, complete: bool) -> ModelResponse {
        let billed =
            Billed { tokens: Tokens { input: 1_000, output: 100, ..Tokens::default() }, ..Billed::default() };
        ModelResponse {
            model: Some(model.into()),
            billed: Some(billed),
            complete,
            ..ModelResponse::default()
        }
    }

    fn refused(failure: Failure) -> Delivery {
        Delivery::Refused(Refusal::new(failure, String::new()))
    }

    #[test]
    fn a_cost_is_exact_a_lower_bound_or_unknown() {
        let meter = Meter::new(PriceTable::built_in(), None);
        for (delivery, usd, complete) in [
            (Delivery::Whole(response("a-proxys-name", true)), Some(0.003), true),
            (Delivery::Whole(response("claude-haiku-4-5", true)), Some(0.0015), true),
            (Delivery::Whole(ModelResponse::default()), None, false),
            (Delivery::Broken(response("", false)), Some(0.003), false),
            (Delivery::Abandoned(None), Some(0.0), true),
            (refused(Failure::Unreachable), Some(0.0), true),
            (refused(Failure::NoResponse), Some(0.0), false),
            (Delivery::Refused(Refusal::with_status(529, &[], "")), Some(0.0), true),
            (Delivery::Refused(Refusal::with_status(504, &[], "")), Some(0.0), false),
        ] {
            let case = format!("{delivery:?}");
            let line = priced(&meter, delivery);
            assert_eq!((line.usd, line.complete), (usd.map(Usd::from), complete), "{case}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_lost_request_counts_against_the_budget_by_its_size_and_a_rebuilt_one_not_at_all() {
        let link = Link::in_memory(Some(0.3.into())).await;
        let meter = Meter::new(PriceTable::built_in(), Some(link.clone()));
        // 100,000 tokens at $2 a million.
        let lost = priced(&meter, refused(Failure::NoResponse));
        meter.record(&lost);
        meter.record(&LedgerLine { rebuilt: true, ..lost.clone() });
        assert_eq!(link.lease_state().await, LeaseState::Held);
        meter.record(&lost);
        assert_eq!((link.lease_state().await, meter.ledger().len()), (LeaseState::OverBudget, 3));
    }
}
