//! What flow-bench itself costs, each figure beside its baseline. Arguments name the parts to run.
#![allow(clippy::unwrap_used, reason = "a benchmark that cannot go on should stop")]
#![allow(dead_code, unused_imports, reason = "it borrows the tests' rig")]

mod gateway;
mod harbor;
mod one_run;
#[path = "../../tests/cluster/rig/mod.rs"]
mod rig;
mod start_up;
#[path = "../../tests/cli/support/mod.rs"]
mod support;
mod timing;
mod worker;

#[tokio::main]
async fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|word| word == part);
    for sandbox in support::sandboxes() {
        if wants("run") {
            one_run::measure(&sandbox).await;
        }
        if wants("gateway") {
            gateway::measure(&sandbox).await;
        }
    }
    if wants("worker") {
        worker::memory().await;
        worker::takeover().await;
    }
    if wants("start-up") {
        start_up::measure().await;
    }
}
