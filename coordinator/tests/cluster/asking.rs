//! Who is asked before money is spent, and what happens when their terminal goes away.

use std::process::Stdio;

use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::rig::*;
use crate::support::{BINARY, Ran, finish};

/// Runs `matrix` and what `rest` adds to it in a shell on a terminal, at which a person types `answer`.
async fn at_a_terminal(cluster: &Cluster, rest: &str, answer: &str) -> Ran {
    let line = format!("'{BINARY}' matrix --suite suite --out out --redis {} {rest}", cluster.redis.url());
    let mut script = Command::new("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
    let mut child = cluster.world.prepare(script).stdin(Stdio::piped()).spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    keyboard.write_all(answer.as_bytes()).await.unwrap();
    finish(child).await
}

#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
#[tokio::test]
async fn a_person_is_asked_wherever_the_output_goes() {
    let cluster = Cluster::new().await;
    cluster.books.let_all_finish();
    let _worker = cluster.worker("a", 1);
    for rest in ["2>log", "2>&1 | cat >log", "</dev/null >log 2>&1"] {
        at_a_terminal(&cluster, rest, "n\n").await.says("Plan: 1 run").says("Spend it?");
        assert!(cluster.world.read("log").contains("nothing was spent"), "{rest}");
    }
    assert_eq!(cluster.books.cents(), 0);

    at_a_terminal(&cluster, "2>log", "y\n").await.exits(0);
    assert!(cluster.world.read("log").contains("Plan: 1 run"));
    cluster.is_complete_and_paid_once(1).await;
}

#[tokio::test]
async fn sighup_is_sigterm_unless_nohup_has_it_ignored() {
    let cluster = Cluster::new().await;
    let (_worker, coordinator) = (cluster.worker("a", 1), cluster.matrix(2));
    cluster.has_started(1).await;
    coordinator.stop(Signal::HUP).await.exits(130).says("the workers go on").says("resume with:");

    let mut nohup = Command::new("nohup");
    nohup.args([BINARY, "matrix", "--out", "out", "--repeat", "2", "--redis", &cluster.redis.url()]);
    let mut coordinator = Process::watch(cluster.world.prepare(nohup).spawn().unwrap());
    coordinator.has_said("Checking the suite").await;
    coordinator.signal(Signal::HUP);
    cluster.books.let_all_finish();
    coordinator.exits(0).await;
    cluster.is_complete_and_paid_once(2).await;

    // No other system has a device that is always full.
    if !cfg!(target_os = "linux") {
        return;
    }
    let mut report = Command::new(BINARY);
    report.args(["report", "out", "--json"]);
    let full = std::fs::File::create("/dev/full").unwrap();
    let ran = finish(cluster.world.prepare(report).stdout(full).spawn().unwrap()).await;
    ran.exits(2).says("cannot write to standard output");
}
