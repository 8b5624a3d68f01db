//! Public transcripts, which hold personal paths and so are not in this repository.
//!
//! Save each file of `PUBLIC` under its name in one folder, and run
//! `FLOW_BENCH_PUBLIC_TRANSCRIPTS=FOLDER cargo test -p flow-bench-inspect -- --ignored`.

use std::path::PathBuf;

use flow_bench_inspect::Options;
use flow_bench_inspect::inspect;

use crate::support::*;

const VARIABLE: &str = "FLOW_BENCH_PUBLIC_TRANSCRIPTS";

struct Public {
    name: &'static str,
    /// The transcript's repository on GitHub, commit and path.
    source: &'static str,
    tokens: [u64; 4],
    /// As the file states it.
    usd: Option<f64>,
    skills: &'static [&'static str],
    lower_bound: bool,
}

const PLAIN: Public =
    Public { name: "", source: "", tokens: [0; 4], usd: None, skills: &[], lower_bound: false };

const PUBLIC: [Public; 10] = [
    Public {
        name: "claude-subagent.jsonl",
        source: "meawoppl/rust-code-agent-sdks 6cc25688fd57 claude-codes/test_cases/subagent_sessions/general_purpose_compute.jsonl",
        tokens: [555, 644, 65_110, 18_481],
        usd: Some(0.11752375),
        ..PLAIN
    },
    Public {
        name: "claude-baseline.jsonl",
        source: "sjh9714/skill-receipts 95f96f7c6f59 bench/results/opus-4-8/logs/repro-first--03-cache-key-leak-off-t1.ndjson",
        tokens: [10, 1_272, 100_760, 7_884],
        usd: Some(0.16107),
        ..PLAIN
    },
    Public {
        name: "claude-injected.jsonl",
        source: "sjh9714/skill-receipts 95f96f7c6f59 bench/results/opus-4-8/logs/repro-first--03-cache-key-leak-vs-superpowers-debugging-t1.ndjson",
        tokens: [16, 2_655, 201_160, 13_973],
        usd: Some(0.306765),
        ..PLAIN
    },
    Public {
        name: "claude-denial.jsonl",
        source: "sjh9714/skill-receipts 95f96f7c6f59 bench/results/opus-4-8/logs/repro-first--01-discount-drift-on-t2.ndjson",
        tokens: [24, 5_284, 296_091, 14_189],
        usd: Some(0.4221555),
        ..PLAIN
    },
    Public {
        name: "claude-log.jsonl",
        source: "entireio/cli 394f81fab87f e4/65290d9661/2/full.jsonl",
        // The main thread and its subagent.
        tokens: [173 + 1_470, 1_801 + 87, 2_005_411 + 1_069_276, 184_935 + 95_199],
        skills: &["brainstorming", "writing-plans"],
        lower_bound: true,
        ..PLAIN
    },
    Public {
        name: "claude-old-log.jsonl",
        source: "obra/episodic-memory 4bd25d181428 test/fixtures/tiny-conversation.jsonl",
        tokens: [14, 3, 76_406, 483],
        lower_bound: true,
        ..PLAIN
    },
    Public {
        name: "codex-rollout.jsonl",
        source: "EntityProcess/agentv 47dca0eea369 1f/4427577930/2/full.jsonl",
        tokens: [1_330_891 - 1_118_336, 8_837, 1_118_336, 0],
        skills: &["github", "ce-work", "ce-worktree"],
        ..PLAIN
    },
    Public {
        name: "codex-exec.jsonl",
        source: "meawoppl/rust-code-agent-sdks 6cc25688fd57 codex-codes/test_cases/captures/multi_command.jsonl",
        tokens: [30_669 - 28_288, 205, 28_288, 0],
        ..PLAIN
    },
    Public {
        name: "opencode-run.jsonl",
        source: "littlebearapps/untether 4285dad5a12e tests/fixtures/opencode_stream_success.jsonl",
        tokens: [22_443, 118, 21_415, 0],
        // One of its two steps states no cost.
        lower_bound: true,
        ..PLAIN
    },
    Public {
        name: "opencode-messages.json",
        source: "rivet-dev/sandbox-agent 03e06e956d71 research/opencode-compat/snapshots/native/messages-after-2.json",
        tokens: [9, 123, 40_665, 238],
        ..PLAIN
    },
];

#[test]
#[ignore = "needs public transcripts in the folder that FLOW_BENCH_PUBLIC_TRANSCRIPTS names"]
fn public_transcripts_give_their_known_totals() {
    let folder = std::env::var_os(VARIABLE).map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| panic!("nothing was checked: {VARIABLE} is not set"));
    for Public { name, source, tokens: known, usd, skills, lower_bound } in PUBLIC {
        let run = inspect(&[folder.join(name)], &Options::default())
            .unwrap_or_else(|error| panic!("{error}\nit comes from {source}"));
        assert_sums(&run);
        assert_eq!((tokens(&run.stages.total), run.lower_bound), (known, lower_bound), "{name}");
        assert_eq!(run.stages.cli_usd, usd.map(Into::into), "{name}");
        assert!(usd.is_none() || run.stages.total.usd == run.stages.cli_usd, "{name}");
        assert!(!name.starts_with("claude") || run.stages.total.usd.is_some(), "{name} has no cost");
        assert_eq!(run.stages.skills, skills, "{name}");
    }
}
