//! `doctor`.

use std::process::Command;

use flow_bench_base::text::json_document;
use flow_bench_protocol::stored::environment::Resources;
use flow_bench_queue::Queue;
use flow_bench_wire::Provider;
use flow_bench_worker::{Backend, Memory};
use serde::Serialize;

use super::args::{DoctorArgs, Sandbox};
use super::terminal;
use crate::cache;
use crate::engine::pool;
use crate::failure::{Failure, Result};

const OLDEST_NODE: u32 = 18;
const INSTALL_GIT: &str =
    if cfg!(target_os = "macos") { "xcode-select --install" } else { "sudo apt-get install git" };

#[derive(Serialize)]
struct Item {
    name: &'static str,
    ok: bool,
    /// Whether nothing can run without it.
    required: bool,
    detail: String,
}

pub async fn run(args: DoctorArgs) -> Result<()> {
    let sandbox = async |kind: Sandbox| pool::backend(kind.into(), None).await;
    let (docker, bubblewrap) = (sandbox(Sandbox::Docker).await, sandbox(Sandbox::Bwrap).await);
    let (needs_docker, needs_bubblewrap) = match args.sandbox {
        Sandbox::Docker => (true, false),
        Sandbox::Bwrap => (false, true),
        Sandbox::Auto if !cfg!(target_os = "linux") => (true, false),
        Sandbox::Auto => (docker.is_err() && bubblewrap.is_err(), docker.is_err()),
    };
    let chosen = if needs_bubblewrap { &bubblewrap } else { &docker };
    let machine = chosen.as_ref().ok().map(|backend| item("machine", false, machine(&**backend)));
    let [docker, bubblewrap] = [docker, bubblewrap].map(|found| found.map(|backend| backend.describe()));
    let credential = |provider| {
        let described = pool::credentials(flow_bench_worker::Login::Ignore)?.describe(provider);
        described.map_err(|missing| Failure::input(missing).hint("rehearsals need none"))
    };
    let mut items = vec![
        item("docker", needs_docker, docker),
        item("bubblewrap", needs_bubblewrap, bubblewrap),
        item("node", needs_bubblewrap, node()),
        item(
            "git",
            false,
            version("git").ok_or_else(|| {
                Failure::input(format!(
                    "it is not installed, and packs are fetched with it; run `{INSTALL_GIT}`"
                ))
            }),
        ),
        item("cache", true, writable_cache()),
        item("anthropic", false, credential(Provider::Anthropic)),
        item("openai", false, credential(Provider::OpenAi)),
    ];
    if !cfg!(target_os = "linux") {
        // Both serve only bubblewrap.
        items.retain(|item| item.required || !["bubblewrap", "node"].contains(&item.name));
    }
    items.extend(machine);
    if let Some(url) = &args.redis {
        let workers = async { pool::redis(url).await?.workers().await.map_err(Failure::input) };
        items.push(item(
            "redis",
            true,
            workers.await.map(|workers| {
                format!("it answers, and has {}", flow_bench_base::text::count(workers.len(), "worker"))
            }),
        ));
    }

    let ready = items.iter().all(|item| item.ok || !item.required);
    if args.json {
        terminal::print(&json_document(&serde_json::json!({ "ready": ready, "checks": items })))?;
    } else {
        for Item { name, ok, required, detail } in &items {
            let status = if *ok {
                "ok"
            } else if *required {
                "FAIL"
            } else {
                "no"
            };
            terminal::print(&format!("{status:<5} {name:<11} {detail}"))?;
        }
    }
    if ready {
        Ok(())
    } else {
        Err(Failure::check("this machine cannot run flow-bench yet; each FAIL above says what to do"))
    }
}

fn item(name: &'static str, required: bool, found: Result<String>) -> Item {
    let ok = found.is_ok();
    Item {
        name,
        ok,
        required,
        detail: found.unwrap_or_else(|failure| [vec![failure.message], failure.hints].concat().join("; ")),
    }
}

/// The machine that sandboxes run on, which may be a VM.
fn machine(backend: &dyn Backend) -> Result<String> {
    let memory = Memory::new(backend.memory_mb());
    memory.require(Resources::default()).map_err(Failure::input)?;
    let runs = flow_bench_base::text::count(memory.runs_that_fit(Resources::default()) as usize, "run");
    Ok(format!(
        "{}, with {} MB of memory: room for {runs} of the default size",
        backend.architecture(),
        backend.memory_mb()
    ))
}

fn version(program: &str) -> Option<String> {
    let output =
        Command::new(program).arg("--version").output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn node() -> Result<String> {
    let major = |version: &str| version.trim_start_matches('v').split('.').next()?.parse::<u32>().ok();
    match (version("node"), version("npm")) {
        (Some(node), Some(npm)) if major(&node) >= Some(OLDEST_NODE) => Ok(format!("{node}, with npm {npm}")),
        _ => Err(Failure::input(
            "bubblewrap sandboxes use this machine's Node; install Node 20 or later, with npm",
        )),
    }
}

fn writable_cache() -> Result<String> {
    let folder = cache::folder("")?;
    tempfile::tempfile_in(&folder).map_err(|error| {
        Failure::at(&folder, error).hint("set FLOW_BENCH_CACHE to a folder that you can write to")
    })?;
    Ok(folder.display().to_string())
}
