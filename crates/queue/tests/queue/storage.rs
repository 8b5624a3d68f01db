//! What is in Redis: what is shown of it, and that nothing stays longer than it must.

use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_queue::{Lease, Queue, RedisQueue};

use crate::support::proxy::{Fault, Proxy};
use crate::support::server::Server;
use crate::support::*;

const CONTENTS: &str = "flow-bench:contents:batch";

/// Leaves the first chunk of a result in Redis.
async fn upload_half(server: &Server, lease: &Lease) {
    let proxy = Proxy::to(server).await;
    proxy.set(Some(Fault::Stall("second chunk")));
    let queue = RedisQueue::connect(&proxy.url, LASTING).await.unwrap();
    tokio::select! {
        ended = queue.commit(lease, [&noise(MIB)[..], b"second chunk"].concat().into()) => panic!("{ended:?}"),
        () = proxy.has_stalled() => assert_eq!(server.ask::<u32>(&["HLEN", CONTENTS]).await, 1),
    }
}

#[tokio::test]
async fn closing_leaves_no_key_even_with_a_late_worker() {
    let server = Server::start().await;
    let queue = server.queue(LASTING).await;
    fill(&queue, BATCH, &["ended", "held", "waiting"]).await;
    let (ended, held) = (claim(&queue, "worker").await, claim(&queue, "worker").await);
    upload_half(&server, &held).await;
    queue.announce(&worker("worker")).await.unwrap();
    queue.put_blob(BATCH, &Digest::of("blob"), "blob".into()).await.unwrap();
    queue.commit(&ended, "result".into()).await.unwrap();
    spend(&queue, &held, 0, 1).await;
    let events = queue.events(BATCH).await.unwrap();

    queue.close(BATCH).await.unwrap();
    spend(&queue, &held, 1, 1).await;
    queue.heartbeat(&held).await.unwrap();
    assert!(!queue.commit(&held, noise(2 * MIB)).await.unwrap());
    assert!(queue.put_blob(BATCH, &Digest::of("late"), "late".into()).await.is_err());
    assert!(queue.enqueue(BATCH, "late", Bytes::new()).await.is_err());
    queue.acknowledge(BATCH, &events).await.unwrap();
    queue.events(BATCH).await.unwrap();
    queue.cancel(BATCH).await.unwrap();
    queue.claim("worker").await.unwrap();
    assert_eq!(server.keys().await, ["flow-bench:workers"]);

    queue.retire("worker").await.unwrap();
    assert_eq!(server.keys().await, [""; 0]);
}

#[tokio::test]
async fn a_worker_that_dies_leaves_no_key() {
    let server = Server::start().await;
    let (lasting, brief) = (server.queue(LASTING).await, server.queue(BRIEF).await);
    lasting.announce(&worker("retires")).await.unwrap();
    brief.announce(&worker("dies")).await.unwrap();
    lasting.retire("retires").await.unwrap();
    eventually(async || server.keys().await.is_empty().then_some(())).await;
}

#[tokio::test]
async fn an_open_batch_keeps_nothing_of_lost_and_acknowledged_results() {
    let server = Server::start().await;
    let queue = server.queue(BRIEF).await;
    upload_half(&server, &leased(&queue).await).await;
    assert!(queue.commit(&claim(&queue, "second").await, noise(2 * MIB)).await.unwrap());
    queue.acknowledge(BATCH, &[only_event(&queue).await]).await.unwrap();
    assert_eq!(queue.claim("second").await.unwrap(), None);

    let jobs = "flow-bench:queue:batch";
    assert_eq!(server.ask::<u32>(&["HLEN", CONTENTS]).await, 0);
    assert_eq!(server.ask::<u32>(&["XLEN", jobs]).await, 0);
    assert_eq!(server.ask::<Vec<redis::Value>>(&["XINFO", "CONSUMERS", jobs, "workers"]).await, []);
}

#[tokio::test]
async fn a_blob_that_is_there_is_not_sent_again() {
    let server = Server::start().await;
    let proxy = Proxy::to(&server).await;
    let queue = RedisQueue::connect(&proxy.url, LASTING).await.unwrap();
    fill(&queue, BATCH, &[]).await;
    queue.put_blob(BATCH, &Digest::of("a pack"), "a pack".into()).await.unwrap();
    proxy.set(Some(Fault::LoseReply("a pack")));
    queue.put_blob(BATCH, &Digest::of("a pack"), "a pack".into()).await.unwrap();
}

#[tokio::test]
async fn a_damaged_chunk_is_an_error() {
    let server = Server::start().await;
    let (queue, content) = (server.queue(LASTING).await, noise(MIB + 3));
    let (lease, digest) = (leased(&queue).await, Digest::of(&content));
    queue.put_blob(BATCH, &digest, content.clone()).await.unwrap();
    queue.commit(&lease, content).await.unwrap();
    for chunk in [format!("blob:{digest}:1"), format!("result:{}:1", lease.token)] {
        assert_eq!(server.ask::<u32>(&["HSET", CONTENTS, &chunk, "bad"]).await, 0);
    }
    for fetched in [queue.blob(BATCH, &digest).await, queue.result(BATCH, &only_event(&queue).await).await] {
        assert!(fetched.is_err_and(|error| error.is_lasting() && error.to_string().contains("damaged")));
    }
}

#[tokio::test]
async fn the_overview_shows_each_batch_and_changes_nothing() {
    let server = Server::start().await;
    let queue = server.queue(LASTING).await;
    let (before, started) = (SystemTime::now() - Duration::from_millis(1), Instant::now());
    queue.announce(&worker("worker")).await.unwrap();
    fill(&queue, BATCH, &["ended", "quiet", "talking", "waiting"]).await;
    queue.open(BATCH, budget(100, 2)).await.unwrap();
    let (ended, _quiet) = (claim(&queue, "worker").await, claim(&queue, "worker").await);
    let talking = claim(&queue, "worker").await;
    queue.post_notice(BATCH, "notice".into()).await.unwrap();
    let held_for = Duration::from_millis(30);
    tokio::time::sleep(held_for).await;
    queue.commit(&ended, "result".into()).await.unwrap();
    queue.acknowledge(BATCH, &[only_event(&queue).await]).await.unwrap();
    for seq in [2, 10, 9] {
        spend(&queue, &talking, seq, 1).await;
    }
    fill(&queue, "later", &["dropped"]).await;
    queue.cancel("later").await.unwrap();

    // Redis now refuses every write.
    let () = server.ask(&["CONFIG", "SET", "min-replicas-to-write", "1"]).await;
    let overview = queue.overview().await.unwrap();
    let plausible = held_for..=started.elapsed() + Duration::from_millis(1);

    assert_eq!(overview.workers, [worker("worker")]);
    let [busy, later] = &overview.batches[..] else { panic!("{overview:?}") };
    assert_eq!((&*busy.id, busy.cancelled, busy.waiting), (BATCH, false, 1));
    assert_eq!((busy.budget, busy.spent), (Some(Usd::from_pico(100)), Usd::from_pico(5)));
    assert!((before..=SystemTime::now()).contains(&busy.opened));
    let notice = busy.notice.as_ref().unwrap();
    assert!(notice.content == "notice" && plausible.contains(&notice.age), "{notice:?}");
    assert!(busy.leased.iter().all(|job| job.worker == "worker" && plausible.contains(&job.leased_for)));
    let progress: Vec<_> = busy.leased.iter().map(|job| (&*job.job, job.progress.clone())).collect();
    assert_eq!(progress, [("quiet", None), ("talking", Some("10".into()))]);
    assert_eq!((later.cancelled, later.waiting, later.budget, &later.notice), (true, 0, None, &None));
}
