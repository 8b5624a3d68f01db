//! The items' sums so far.

use std::cmp::Reverse;

use flow_bench_protocol::stored::bill::{Item, ItemKind};
use flow_bench_protocol::stored::usage::{Usage, Usd};
use indexmap::IndexMap;

use super::charge::Charge;
use super::sizing::Segment;
use crate::cli::source::Author;

/// A remainder below a millionth of the total is rounding.
const ROUNDING: f64 = 1e-6;

#[derive(Default)]
pub struct Bill {
    items: IndexMap<Author, Sum>,
    /// What a run's first request paid for the CLI's own text, and that request's stage.
    pub start_up: Option<(String, Usage)>,
}

/// Amounts are in picodollars.
#[derive(Default)]
struct Sum {
    cost: f64,
    reread: f64,
    tokens: f64,
    times: u32,
    is_estimated: bool,
}

impl Bill {
    /// Notes that a skill loaded, or that a subagent started.
    pub fn count(&mut self, source: &Author) {
        let item = self.item(source);
        self.items[item].times = self.items[item].times.saturating_add(1);
    }

    /// The place of a source's item in the bill.
    pub fn item(&mut self, source: &Author) -> usize {
        self.items
            .get_index_of(source)
            .unwrap_or_else(|| self.items.insert_full(source.clone(), Sum::default()).0)
    }

    pub(super) fn segment(&self, item: usize, bytes: f64) -> Segment {
        let kind = self.items.get_index(item).map_or(ItemKind::Unattributed, |(source, _)| source.kind);
        Segment::new(item, kind, bytes)
    }

    /// `context` sums to the request's prompt.
    pub(super) fn charge_prompt(&mut self, context: &[Segment], charge: &Charge) {
        let mut position = 0.0;
        let mut paid = 0.0;
        for segment in context {
            position += segment.tokens;
            let cost = charge.of_first(position) - paid;
            paid += cost;
            let sum = &mut self.items[segment.item];
            sum.cost += cost;
            sum.is_estimated |= context.len() > 1;
            if segment.is_new {
                sum.tokens += segment.tokens;
            } else {
                sum.reread += cost;
            }
        }
    }

    pub(super) fn charge_output(&mut self, source: &Author, charge: &Charge) {
        let item = self.item(source);
        self.items[item].cost += charge.output;
        self.items[item].tokens += charge.tokens.output as f64;
    }

    /// The items, the dearest first. They sum to `total` exactly.
    pub fn finish(mut self, total: Option<Usd>) -> Vec<Item> {
        let whole = total.unwrap_or_default().pico() as f64;
        let mut charged: f64 = self.items.values().map(|sum| sum.cost).sum();
        if whole - charged > whole * ROUNDING {
            let remainder = self.item(&Author::UNATTRIBUTED);
            self.items[remainder].cost += whole - charged;
            charged = whole;
        }
        // A CLI's own total may be below list prices.
        let factor = if charged > 0.0 { whole / charged } else { 0.0 };
        let amount = |pico: f64| total.map(|_| Usd::from_pico((pico * factor).round() as i64));
        let item = |(source, sum): (Author, Sum)| Item {
            kind: source.kind,
            name: source.name.into(),
            usd: amount(sum.cost),
            reread_usd: amount(sum.reread),
            tokens: sum.tokens.round() as u64,
            times: matches!(source.kind, ItemKind::Skill | ItemKind::Subagent).then_some(sum.times),
            estimated: sum.is_estimated,
        };
        let mut items: Vec<Item> = self.items.into_iter().map(item).collect();
        // A skill's item also says that it was used.
        items.retain(|item| {
            item.kind == ItemKind::Skill
                || item.tokens > 0
                || item.usd > Some(Usd::ZERO)
                || item.times > Some(0)
        });
        items.sort_by_key(|item| Reverse((item.usd, item.tokens)));

        let rounded: Usd = items.iter().filter_map(|item| item.usd).sum();
        if let Some((dearest, total)) = items.first_mut().and_then(|item| item.usd.as_mut()).zip(total) {
            *dearest += total - rounded;
        }
        items
    }
}
