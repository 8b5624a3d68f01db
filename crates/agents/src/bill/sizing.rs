//! How many tokens each piece of a prompt has.
//!
//! A piece keeps the size that it got when it came. What the provider counts beyond the known pieces is
//! the size of the new ones, which share it by their bytes.

use flow_bench_protocol::stored::bill::ItemKind;

pub const BYTES_PER_TOKEN: f64 = 4.0;
/// With less growth than this share of what the new bytes suggest, earlier reasoning has been dropped.
const LEAST_USUAL: f64 = 0.7;
/// No tokeniser gets below this share, so other pieces must have gone too.
const LEAST_POSSIBLE: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    /// The place of the segment's item in the bill.
    pub item: usize,
    pub kind: ItemKind,
    pub tokens: f64,
    /// The part of `tokens` that is reasoning, which a request carries sealed or not at all.
    pub reasoning: f64,
    /// No earlier request had it, so `tokens` is only what its bytes suggest.
    pub is_new: bool,
}

impl Segment {
    pub fn new(item: usize, kind: ItemKind, bytes: f64) -> Self {
        Self { item, kind, tokens: bytes / BYTES_PER_TOKEN, reasoning: 0.0, is_new: true }
    }

    fn scale(&mut self, factor: f64) {
        self.tokens *= factor;
        self.reasoning *= factor;
    }
}

pub fn tokens_of(context: &[Segment], counts: impl Fn(&Segment) -> bool) -> f64 {
    context.iter().filter(|segment| counts(segment)).map(|segment| segment.tokens).sum()
}

/// Makes the segments sum to `prompt`. `last_output` is what the conversation's last response generated.
pub fn size(context: &mut [Segment], prompt: f64, last_output: f64) {
    let suggested = tokens_of(context, |segment| segment.is_new);
    let mut growth = prompt - tokens_of(context, |segment| !segment.is_new);
    if growth < suggested * LEAST_USUAL {
        growth += drop_reasoning(context, suggested - growth);
    }
    if growth < suggested * LEAST_POSSIBLE {
        growth += drop_results(context, suggested - growth);
    }
    if suggested == 0.0 || growth < suggested * LEAST_POSSIBLE {
        let all = tokens_of(context, |_| true);
        if all > 0.0 {
            context.iter_mut().for_each(|segment| segment.scale(prompt / all));
        }
        return;
    }

    let is_new_output = |segment: &Segment| segment.is_new && segment.kind == ItemKind::Output;
    let visible = tokens_of(context, is_new_output);
    let output = context.iter().position(is_new_output);
    let reasoning = match output {
        Some(_) => (growth - suggested).min(last_output - visible).max(0.0),
        None => 0.0,
    };
    for segment in context.iter_mut().filter(|segment| segment.is_new) {
        segment.scale((growth - reasoning) / suggested);
    }
    if let Some(output) = output {
        context[output].tokens += reasoning;
        context[output].reasoning = reasoning;
    }
}

/// Takes up to `wanted` tokens, and says how many that was.
fn drop_reasoning(context: &mut [Segment], wanted: f64) -> f64 {
    let mut left = wanted;
    for segment in context {
        let taken = segment.reasoning.min(segment.tokens).min(left);
        segment.reasoning -= taken;
        segment.tokens -= taken;
        left -= taken;
    }
    wanted - left
}

/// The same of tools' results, of which the oldest are cleared first.
fn drop_results(context: &mut [Segment], wanted: f64) -> f64 {
    let mut left = wanted;
    for segment in context.iter_mut().filter(|segment| !segment.is_new && segment.kind == ItemKind::Tool) {
        let taken = segment.tokens.min(left);
        segment.tokens -= taken;
        left -= taken;
    }
    wanted - left
}
