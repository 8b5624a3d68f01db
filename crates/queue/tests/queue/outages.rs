//! Redis restarts, stalls, fills up, is emptied or loses replies.

use std::time::{Duration, Instant};

use flow_bench_queue::{Lease, LeaseState, Queue, RedisQueue, Timing};
use tokio::time::sleep;

use crate::support::proxy::{Fault, Proxy};
use crate::support::server::Server;
use crate::support::*;

const DURABLE: [&str; 4] = ["--appendonly", "yes", "--appendfsync", "always"];

/// A lease rightly runs out once Redis has been back for a whole period, so a try that a busy machine has slowed
/// shows nothing. `outage` then returns `None`, and is tried again with a longer lease.
async fn assert_survives(outage: impl AsyncFn(Timing) -> Option<bool>) {
    for seconds in [1, 2, 3, 3] {
        if let Some(survived) = outage(Timing { lease: Duration::from_secs(seconds), ..LASTING }).await {
            return assert!(survived, "a lease of {seconds} s was taken away");
        }
    }
    panic!("this machine was too slow for any try to show whether the lease survives");
}

/// Tries each way of taking the lease, and then commits it. `None` if it was lost after `deadline`.
async fn survives(
    holder: &RedisQueue,
    lease: &Lease,
    rivals: &[&RedisQueue],
    deadline: Instant,
) -> Option<bool> {
    for rival in rivals {
        rival.claim("rival").await.unwrap();
        rival.events(BATCH).await.unwrap();
        rival.cancel(BATCH).await.unwrap();
    }
    let committed = holder.commit(lease, "result".into()).await.unwrap();
    (committed || Instant::now() < deadline).then_some(committed)
}

#[tokio::test]
async fn a_lease_outlives_a_restart_longer_than_itself() {
    assert_survives(async |timing| {
        let mut server = Server::with(&DURABLE).await;
        let (holder, rival) = (server.queue(timing).await, server.queue(timing).await);
        let lease = leased(&holder).await;

        server.kill();
        assert!(holder.heartbeat(&lease).await.is_err());
        assert!(holder.claim("first").await.is_err());
        assert!(holder.commit(&lease, "result".into()).await.is_err());
        sleep(timing.lease.mul_f32(1.1)).await;
        let deadline = Instant::now() + timing.lease;
        server.run().await;

        // One rival slept through the outage, and the other is new.
        survives(&holder, &lease, &[&rival, &server.queue(timing).await], deadline).await
    })
    .await;
}

#[tokio::test]
async fn a_lease_outlives_a_stall_longer_than_itself() {
    assert_survives(async |timing| {
        let server = Server::start().await;
        let (holder, rival) = (server.queue(timing).await, server.queue(timing).await);
        let lease = leased(&holder).await;

        let stall = timing.lease.mul_f32(1.2);
        let back = Instant::now() + stall;
        let () = server.ask(&["CLIENT", "PAUSE", &stall.as_millis().to_string(), "ALL"]).await;
        // A rival that asks only as the stall ends cannot notice it.
        if Instant::now() + timing.lease.mul_f32(0.6) > back {
            return None;
        }
        survives(&holder, &lease, &[&rival], back + timing.lease).await
    })
    .await;
}

#[tokio::test]
async fn a_restart_keeps_jobs_spend_and_results() {
    let mut server = Server::with(&DURABLE).await;
    let queue = server.queue(LASTING).await;
    fill(&queue, BATCH, &["ended", "held", "waiting"]).await;
    queue.open(BATCH, budget(10, 0)).await.unwrap();
    let (ended, held) = (claim(&queue, "worker").await, claim(&queue, "worker").await);
    queue.commit(&ended, "result".into()).await.unwrap();
    spend(&queue, &held, 0, 9).await;
    let events = queue.events(BATCH).await.unwrap();

    server.kill();
    server.run().await;

    assert!(queue.commit(&ended, "result".into()).await.unwrap());
    spend(&queue, &held, 0, 9).await;
    assert_eq!(queue.events(BATCH).await.unwrap(), events);
    assert_eq!(queue.result(BATCH, &events[0]).await.unwrap(), "result");
    assert_eq!(queue.heartbeat(&held).await.unwrap(), LeaseState::Held);
    spend(&queue, &held, 1, 1).await;
    assert_eq!(queue.heartbeat(&held).await.unwrap(), LeaseState::OverBudget);
    assert!(queue.commit(&held, "result".into()).await.unwrap());
    assert_eq!(claim(&queue, "worker").await.job, "waiting");
    assert_eq!(queue.claim("worker").await.unwrap(), None);
}

#[tokio::test]
async fn a_dead_workers_deliveries_are_counted_across_restarts() {
    let mut server = Server::with(&DURABLE).await;
    let queue = server.queue(BRIEF).await;
    let first = leased(&queue).await;
    queue.heartbeat(&first).await.unwrap();
    server.kill();
    server.run().await;
    let second = claim(&queue, "second").await;
    server.kill();
    server.run().await;
    assert_eq!(only_event(&queue).await.token, second.token);
}

#[tokio::test]
async fn an_emptied_redis_loses_the_batch_and_serves_it_again() {
    let server = Server::start().await;
    let queue = server.queue(PATIENT).await;
    let lost = leased(&queue).await;
    let (claimed, ()) = finishes(futures::future::join(queue.claim("idle"), async {
        let () = server.ask(&["FLUSHALL"]).await;
        assert!(!queue.is_open(BATCH).await.unwrap());
        assert_eq!(queue.heartbeat(&lost).await.unwrap(), LeaseState::Lost);
        assert!(!queue.commit(&lost, "late".into()).await.unwrap());
        assert_eq!(server.queue(LASTING).await.claim("other").await.unwrap(), None);
        assert_eq!(server.keys().await, [""; 0]);
        fill(&queue, BATCH, &["job"]).await;
    }))
    .await;
    assert!(!queue.commit(&lost, "late".into()).await.unwrap());
    assert!(queue.commit(&claimed.unwrap().unwrap(), "result".into()).await.unwrap());
}

#[tokio::test]
async fn a_full_redis_keeps_leases_and_can_be_drained() {
    let server = Server::start().await;
    let queue = server.queue(LASTING).await;
    fill(&queue, BATCH, &["ended", "held"]).await;
    let (ended, held) = (claim(&queue, "worker").await, claim(&queue, "worker").await);
    queue.commit(&ended, "result".into()).await.unwrap();

    let () = server.ask(&["CONFIG", "SET", "maxmemory", "1"]).await;
    fill(&queue, BATCH, &[]).await;
    let refused = queue.commit(&held, "result".into()).await.unwrap_err();
    assert!(refused.to_string().contains("raise its maxmemory"), "{refused}");
    assert_eq!(queue.heartbeat(&held).await.unwrap(), LeaseState::Held);
    let event = only_event(&queue).await;
    assert_eq!(queue.result(BATCH, &event).await.unwrap(), "result");
    queue.acknowledge(BATCH, &[event]).await.unwrap();

    let () = server.ask(&["CONFIG", "SET", "maxmemory", "0"]).await;
    assert!(queue.commit(&held, "result".into()).await.unwrap());
    assert_eq!(only_event(&queue).await.job, "held");
}

async fn behind_proxy() -> (Server, Proxy, RedisQueue) {
    let server = Server::start().await;
    let proxy = Proxy::to(&server).await;
    let queue = RedisQueue::connect(&proxy.url, LASTING).await.unwrap();
    (server, proxy, queue)
}

#[tokio::test]
async fn a_claim_whose_reply_was_lost_is_picked_up_by_the_next() {
    let (_server, proxy, queue) = behind_proxy().await;
    fill(&queue, BATCH, &["1", "2"]).await;
    proxy.set(Some(Fault::LoseReply("unlucky")));
    assert!(queue.claim("unlucky").await.is_err());
    proxy.set(None);
    assert_eq!(queue.overview().await.unwrap().batches[0].leased.len(), 1);

    for job in ["1", "2"] {
        assert_eq!(queue.claim("unlucky").await.unwrap().unwrap().job, job);
    }
    assert_eq!(queue.claim("unlucky").await.unwrap(), None);
}

#[tokio::test]
async fn a_commit_whose_reply_was_lost_is_one_result() {
    let (_server, proxy, queue) = behind_proxy().await;
    let lease = leased(&queue).await;
    proxy.set(Some(Fault::LoseReply("unlucky")));
    assert!(queue.commit(&lease, "unlucky".into()).await.is_err());
    proxy.set(None);
    let event = only_event(&queue).await;
    assert!(queue.commit(&lease, "unlucky".into()).await.unwrap());
    assert_eq!(only_event(&queue).await, event);
}

#[tokio::test]
async fn a_silent_connection_is_given_up() {
    let (_server, proxy, queue) = behind_proxy().await;
    proxy.set(Some(Fault::Stall("EXISTS")));
    let error = finishes(queue.is_open(BATCH)).await.unwrap_err();
    assert!(error.to_string().contains("no answer"), "{error}");
    proxy.set(None);
    assert!(!queue.is_open(BATCH).await.unwrap());
}

#[tokio::test]
async fn a_heartbeat_passes_a_stuck_upload() {
    let (_server, proxy, queue) = behind_proxy().await;
    let lease = leased(&queue).await;
    proxy.set(Some(Fault::Stall("stuck")));
    let heartbeat = async {
        proxy.has_stalled().await;
        queue.heartbeat(&lease).await.unwrap()
    };
    tokio::select! {
        ended = queue.commit(&lease, "stuck".into()) => panic!("the upload ended first: {ended:?}"),
        lease_state = heartbeat => assert_eq!(lease_state, LeaseState::Held),
    }
}
