//! Time and peak memory of inspecting 1 GB of Claude Code logs: `cargo bench -p flow-bench-inspect`.
//!
//! `CCUSAGE` names a ccusage to run on the same logs; otherwise one on `PATH` is used, if there is one.
//! Each tool runs in a process of its own, under GNU time, with the logs in the page cache.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, iter};

use flow_bench_base::text::count;
use flow_bench_inspect::Options;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LOGS_VARIABLE: &str = "GIGABYTE_LOGS";
const BYTES: usize = 1_000_000_000;
const ROUNDS: usize = 3;
const OUTPUT_PER_REQUEST: u64 = 300;
/// Lines of code in successive tool results. They bring the mean record to about 3.3 KB, as in a public log.
const RESULT_LINES: [usize; 8] = [2, 10, 40, 4, 120, 20, 220, 6];

fn main() -> Result<()> {
    if let Some(logs) = env::var_os(LOGS_VARIABLE) {
        let inspection = flow_bench_inspect::inspect(&[logs.into()], &Options::default())?;
        println!("{}", json!({"totals": {"outputTokens": inspection.stages.total.tokens.output}}));
        return Ok(());
    }
    println!("| Tool | Logs | Seconds | CPU seconds | MB/s | Peak MB |\n|---|---|---:|---:|---:|---:|");
    for sessions in [500, 1] {
        let home = tempfile::tempdir()?;
        let logs = home.path().join(".claude/projects/-repo");
        let requests = write_logs(&logs, sessions)?;
        let tools = iter::once(("flow-bench inspect", env::current_exe()?, ""))
            .chain(ccusage().map(|program| ("ccusage", program, "daily --offline --json")));
        for (tool, program, arguments) in tools {
            let round = |_| measure(&program, arguments, home.path(), requests * OUTPUT_PER_REQUEST);
            let mut rounds = (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
            rounds.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
            let Round { seconds, cpu_seconds, peak_mb } = rounds[ROUNDS / 2];
            let speed = BYTES as f64 / 1e6 / seconds;
            println!(
                "| {tool} | 1 GB, {} | {seconds:.2} | {cpu_seconds:.2} | {speed:.0} | {peak_mb:.0} |",
                count(sessions, "file")
            );
        }
    }
    Ok(())
}

fn ccusage() -> Option<PathBuf> {
    let on_path =
        || env::split_paths(&env::var_os("PATH")?).map(|it| it.join("ccusage")).find(|it| it.is_file());
    env::var_os("CCUSAGE").map(PathBuf::from).or_else(on_path)
}

#[derive(Clone, Copy)]
struct Round {
    seconds: f64,
    cpu_seconds: f64,
    peak_mb: f64,
}

fn measure(program: &Path, arguments: &str, home: &Path, output_tokens: u64) -> Result<Round> {
    let report = home.join("time.txt");
    let mut command = Command::new("time");
    command
        .args(["--format", "%U %S %M", "--output"])
        .args([&report, program])
        .args(arguments.split_whitespace());
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).current_dir(home);
    command.env("HOME", home).env(LOGS_VARIABLE, home.join(".claude"));
    let began = Instant::now();
    let ran = command.output().map_err(|error| format!("GNU time is needed: {error}"))?;
    let seconds = began.elapsed().as_secs_f64();
    let answer: Value = serde_json::from_slice(&ran.stdout).unwrap_or_default();
    if answer["totals"]["outputTokens"] != output_tokens {
        let (found, said) = (&answer["totals"], String::from_utf8_lossy(&ran.stderr));
        return Err(
            format!("{} gave {found}, not an output of {output_tokens}\n{said}", program.display()).into()
        );
    }
    let figures: Vec<f64> = fs::read_to_string(report)?.split_whitespace().flat_map(str::parse).collect();
    let [user, system, peak_kib] = figures[..] else { return Err("time is not GNU time".into()) };
    Ok(Round { seconds, cpu_seconds: user + system, peak_mb: peak_kib * 1024.0 / 1e6 })
}

/// Returns the number of requests.
fn write_logs(folder: &Path, sessions: usize) -> Result<u64> {
    fs::create_dir_all(folder)?;
    let (mut requests, mut bytes) = (0, 0);
    for number in 1..=sessions {
        let session = format!("{number:08x}-0000-4000-8000-000000000000");
        let mut file = BufWriter::new(File::create(folder.join(format!("{session}.jsonl")))?);
        while bytes < BYTES / sessions * number {
            for record in exchange(&session, requests) {
                let line = record.to_string();
                bytes += line.len() + 1;
                writeln!(file, "{line}")?;
            }
            requests += 1;
        }
        file.into_inner()?.sync_all()?;
    }
    Ok(requests)
}

/// One request as a log has it: a record for each block, then the tool's result, which is stored twice.
fn exchange(session: &str, n: u64) -> Vec<Value> {
    let seconds = n as i64 * 5;
    let timestamp = (jiff::Timestamp::constant(1_780_000_000, 0) + jiff::SignedDuration::from_secs(seconds))
        .strftime("%Y-%m-%dT%H:%M:%S.000Z")
        .to_string();
    let record = |kind: &str, part: u64, message: Value| {
        json!({
            "parentUuid": format!("{n:08x}-0000-4000-8000-{:012x}", part + 8), "isSidechain": false,
            "userType": "external", "cwd": "/repo", "sessionId": session, "version": "2.1.358",
            "gitBranch": "main", "message": message, "requestId": format!("req_{n:024}"), "type": kind,
            "uuid": format!("{n:08x}-0000-4000-8000-{part:012x}"), "timestamp": timestamp,
        })
    };
    let assistant = |part: u64, block: Value| {
        let usage = json!({
            "input_tokens": 3, "cache_creation_input_tokens": 900, "cache_read_input_tokens": 40_000,
            "cache_creation": {"ephemeral_5m_input_tokens": 900, "ephemeral_1h_input_tokens": 0},
            "output_tokens": OUTPUT_PER_REQUEST, "service_tier": "standard",
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
        });
        let message = json!({
            "model": "claude-sonnet-4-6", "id": format!("msg_{n:024}"), "type": "message", "role": "assistant",
            "content": [block], "stop_reason": "tool_use", "stop_sequence": null, "usage": usage,
        });
        record("assistant", part, message)
    };
    let call = format!("toolu_{n:024}");
    let (tool, input) = match n % 25 {
        7 => ("Skill", json!({"skill": format!("pack:skill-{}", n % 13)})),
        _ => ("Read", json!({"file_path": "/repo/src/cart.ts"})),
    };
    let code =
        "\tconst total = items.reduce(sum, 0); // \"cents\"\n".repeat(RESULT_LINES[n as usize % 8] * 7 / 5);
    let block = json!({"tool_use_id": call, "type": "tool_result", "content": code});
    let mut result = record("user", 3, json!({"role": "user", "content": [block]}));
    result["toolUseResult"] =
        json!({"type": "text", "file": {"filePath": "/repo/src/cart.ts", "content": code}});
    let prompt =
        n.is_multiple_of(10).then(|| record("user", 0, json!({"role": "user", "content": "Go on."})));
    let thinking = json!({"type": "thinking", "thinking": "The total is in cents. ".repeat(12), "signature": "c2ln".repeat(120)});
    let call = json!({"type": "tool_use", "id": call, "name": tool, "input": input});
    prompt.into_iter().chain([assistant(1, thinking), assistant(2, call), result]).collect()
}
