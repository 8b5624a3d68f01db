//! The bill of a conversation that only its transcript shows: what was added to it, and not what was sent.

use std::borrow::Cow;

use flow_bench_protocol::stored::bill::ItemKind;
use indexmap::IndexMap;

use super::charge::Charge;
use super::sizing::{self, BYTES_PER_TOKEN, Segment, tokens_of};
use super::sums::Bill;
use crate::cli::source::Author;

/// Beyond this many segments the older half is merged by item, so that a long session takes linear time.
const MOST_SEGMENTS: usize = 48;
/// Growth beyond this multiple of what the transcript shows, and this many tokens, is something else.
const MOST_USUAL: f64 = 3.0;
const SLACK_TOKENS: f64 = 500.0;
/// No CLI's own prompt and tools come near this size.
const MOST_CLI_TOKENS: f64 = 100_000.0;

/// What a session held before its transcript begins. The CLI's own prompt cannot be told from the rest of it.
pub const EARLIER_HISTORY: Author =
    Author { kind: ItemKind::Unattributed, name: Cow::Borrowed("earlier history") };

/// What a transcript shows between two requests. A long log has very many.
#[derive(Clone, Copy, Debug)]
pub struct Addition {
    /// From [`Bill::item`].
    pub item: u32,
    pub bytes: u32,
}

#[derive(Default)]
pub struct LoggedContext {
    segments: Vec<Segment>,
    /// How many were left by the last merge.
    merged: usize,
    last_output: f64,
    /// Whether it has been sized or cleared, after which no history can be hidden at its start.
    has_begun: bool,
}

impl LoggedContext {
    /// The history has given way to a summary.
    pub fn clear(&mut self) {
        *self = Self { has_begun: true, ..Self::default() };
    }

    pub fn add(&mut self, additions: &[Addition], bill: &Bill) {
        let segment = |added: &Addition| bill.segment(added.item as usize, added.bytes.into());
        self.segments.extend(additions.iter().map(segment));
    }

    /// Whether this is the first request, and carries history that the transcript lacks.
    pub fn starts_with_history(&self, charge: &Charge, begins_midway: bool) -> bool {
        let unseen = || charge.tokens.prompt() as f64 - tokens_of(&self.segments, |_| true);
        !self.has_begun && (begins_midway || unseen() > MOST_CLI_TOKENS)
    }

    /// Sizes the context by a request. `start` gets what a first request has beyond the transcript.
    pub fn size(&mut self, charge: &Charge, start: usize, bill: &mut Bill) {
        self.has_begun = true;
        let prompt = charge.tokens.prompt() as f64;
        let known = tokens_of(&self.segments, |segment| !segment.is_new);
        let suggested = tokens_of(&self.segments, |segment| segment.is_new);
        let unseen = prompt - known - suggested;
        if known == 0.0 {
            self.segments.insert(0, bill.segment(start, unseen.max(0.0) * BYTES_PER_TOKEN));
        } else if unseen > suggested * MOST_USUAL + self.last_output + SLACK_TOKENS {
            let item = bill.item(&Author::UNATTRIBUTED);
            self.segments.push(bill.segment(item, (unseen - self.last_output) * BYTES_PER_TOKEN));
        }
        sizing::size(&mut self.segments, prompt, self.last_output);
    }

    /// Charges the request that it was sized by.
    pub fn charge(&self, charge: &Charge, bill: &mut Bill) {
        bill.charge_prompt(&self.segments, charge);
        bill.charge_output(&Author::GENERATED, charge);
    }

    /// Charges the whole of a request to one item, as when it only summarised the history.
    pub fn charge_whole(source: &Author, charge: &Charge, bill: &mut Bill) {
        let item = bill.item(source);
        bill.charge_prompt(&[bill.segment(item, charge.tokens.prompt() as f64 * BYTES_PER_TOKEN)], charge);
        bill.charge_output(source, charge);
    }

    /// The request is over. With no count of its output, its reasoning may explain any growth.
    pub fn answered(&mut self, output: Option<u64>) {
        self.last_output = output.map_or(f64::INFINITY, |tokens| tokens as f64);
        self.segments.iter_mut().for_each(|segment| segment.is_new = false);
        if self.segments.len() > self.merged + MOST_SEGMENTS {
            self.merge_oldest();
        }
    }

    fn merge_oldest(&mut self) {
        let mut by_item: IndexMap<usize, Segment> = IndexMap::new();
        for segment in self.segments.drain(..self.merged + MOST_SEGMENTS / 2) {
            let sum =
                by_item.entry(segment.item).or_insert(Segment { tokens: 0.0, reasoning: 0.0, ..segment });
            sum.tokens += segment.tokens;
            sum.reasoning += segment.reasoning;
        }
        self.merged = by_item.len();
        self.segments.splice(0..0, by_item.into_values());
    }
}
