//! Every expected amount is worked out by hand, at $2.50 a million for a cache write, $0.10 for a read and
//! $10 for output.

use flow_bench_protocol::stored::bill::Item;
use flow_bench_protocol::stored::ledger::{LedgerLine, Thread};
use flow_bench_protocol::stored::prices::{Billed, PriceTable};
use flow_bench_protocol::stored::usage::{Tokens, Usd};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Prompts;
use crate::cli::source::{Author, Part};

const MODEL: &str = "claude-sonnet-5-5";

#[derive(Default)]
struct Run {
    prompts: Prompts,
    lines: Vec<LedgerLine>,
}

impl Run {
    fn request(&mut self, thread: Thread, parts: &[Part], [cache_read, cache_write, output]: [u64; 3]) {
        let seq = self.lines.len() as u32;
        let billed =
            Billed { tokens: Tokens { input: 0, cache_read, cache_write, output }, ..Billed::default() };
        let usd = PriceTable::built_in().cost(MODEL, &billed);
        self.prompts.note(seq, parts.to_vec());
        self.lines.push(LedgerLine {
            seq,
            thread,
            model: MODEL.into(),
            billed,
            usd,
            ..LedgerLine::default()
        });
    }

    fn total(&self) -> Option<Usd> {
        self.lines.iter().map(|line| line.usd).sum()
    }

    fn items(&self, total: Option<Usd>) -> Vec<Item> {
        let lines: Vec<_> = self.lines.iter().collect();
        self.prompts.itemise(&lines, &PriceTable::built_in()).finish(total)
    }

    /// An item's tokens, and its cost in millionths of a dollar.
    fn item(&self, name: &str) -> (u64, f64) {
        let item = self.items(self.total()).into_iter().find(|item| item.name == name).unwrap();
        (item.tokens, (item.usd.unwrap().dollars() * 1e6).round())
    }
}

#[test]
fn a_skill_pays_one_write_and_each_read_until_a_compaction_drops_it() {
    let mut run = Run::default();
    let mut parts = vec![Author::CLI.part(40_000)];
    run.request(Thread::Main, &parts, [0, 10_000, 0]);
    // The provider counts 3,000 tokens where the bytes suggest 2,000.
    parts.push(Author::skill("plan").part(8_000));
    run.request(Thread::Main, &parts, [10_000, 3_000, 0]);
    parts.push(Author::tool("Bash").part(4_000));
    run.request(Thread::Main, &parts, [13_000, 1_000, 0]);
    parts.push(Author::COMPACTION.part(400));
    run.request(Thread::Compaction, &parts, [14_000, 100, 200]);
    run.request(Thread::Main, &[Author::CLI.part(40_000), Author::COMPACTION.part(800)], [10_000, 200, 0]);

    assert_eq!(run.item("plan"), (3_000, 7_500.0 + 2.0 * 300.0));
    assert_eq!(run.item("Bash"), (1_000, 2_500.0 + 100.0));
    assert_eq!(run.item("prompt and tools"), (10_000, 25_000.0 + 4.0 * 1_000.0));
    assert_eq!(run.item("summaries").1, 250.0 + 2_000.0 + 500.0);
}

#[test]
fn a_lost_cache_is_paid_by_what_had_to_be_written_again() {
    let mut run = Run::default();
    let parts = [Author::CLI.part(40_000), Author::tool("Read").part(80_000)];
    run.request(Thread::Main, &parts, [0, 30_000, 0]);
    run.request(Thread::Main, &parts, [10_000, 20_000, 0]);
    assert_eq!(run.item("Read"), (20_000, 2.0 * 50_000.0));
    assert_eq!(run.item("prompt and tools").1, 25_000.0 + 1_000.0);
}

#[test]
fn sealed_reasoning_is_the_models_while_it_is_carried_and_nobodys_once_it_is_dropped() {
    let mut run = Run::default();
    let mut parts = vec![Author::CLI.part(40_000)];
    run.request(Thread::Main, &parts, [0, 10_000, 5_100]);
    parts.extend([Author::READ_BACK.part(400), Author::tool("Bash").part(4_000)]);
    run.request(Thread::Main, &parts, [10_000, 6_100, 0]);
    parts.push(Author::skill("review").part(8_000));
    run.request(Thread::Main, &parts, [10_000, 3_100, 0]);

    assert_eq!(run.item("Bash").0, 1_000);
    assert_eq!(run.item("review"), (2_000, 5_000.0));
    assert_eq!(run.item("read back"), (5_100, 12_750.0 + 250.0));
    assert_eq!(run.item("generated"), (5_100, 51_000.0));
}

#[test]
fn only_a_share_of_a_prompt_is_an_estimate_and_an_unknown_total_prices_nothing() {
    let mut run = Run::default();
    run.request(Thread::Main, &[Author::CLI.part(400), Author::HOOK.part(40)], [0, 110, 7]);
    let items = run.items(None);
    let found: Vec<_> = items.iter().map(|item| (item.tokens, item.usd, item.estimated)).collect();
    assert_eq!(found, [(100, None, true), (10, None, true), (7, None, false)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), ..ProptestConfig::default() })]

    #[test]
    fn whatever_the_provider_counts_the_items_sum_to_the_total_and_none_is_negative(
        requests in proptest::collection::vec((0..4_usize, 1..90_000_usize, any::<bool>(), [0..50_000_u64, 1..50_000, 0..9_000]), 1..20)
    ) {
        let mut run = Run::default();
        let mut parts = Vec::new();
        for (source, bytes, is_cleared, tokens) in requests {
            if is_cleared {
                parts.truncate(1);
            }
            let sources = [Author::CLI, Author::READ_BACK, Author::tool("Bash"), Author::skill("plan")];
            parts.push(sources[source].clone().part(bytes));
            run.request(Thread::Main, &parts, tokens);
        }
        let items = run.items(run.total());
        prop_assert_eq!(items.iter().map(|item| item.usd).sum::<Option<Usd>>(), run.total());
        for item in items {
            prop_assert!(item.name != "unattributed" && item.usd >= Some(Usd::ZERO), "{item:?}");
        }
    }
}
