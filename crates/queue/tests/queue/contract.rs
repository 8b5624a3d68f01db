//! The promises of [`Queue`], each checked against every implementation.

use std::time::{Duration, Instant};

use bytes::Bytes;
use flow_bench_base::digest::Digest;
use flow_bench_queue::{
    Budget, EventKind, LeaseState, MAX_BLOB_BYTES, MAX_EVENTS, MAX_RESULT_BYTES, Queue, Timing, WorkerInfo,
};
use futures::future::join_all;
use tokio::time::sleep;

use crate::support::*;

macro_rules! contract {
    ($($timing:expr => [$($case:ident),+ $(,)?]),+ $(,)?) => {
        mod memory {
            use super::*;
            $($(#[tokio::test]
            async fn $case() {
                finishes(super::$case(&flow_bench_queue::MemoryQueue::new($timing))).await;
            })+)+
        }

        mod redis {
            use super::*;
            $($(#[tokio::test]
            async fn $case() {
                let server = server::Server::start().await;
                finishes(super::$case(&server.queue($timing).await)).await;
            })+)+
        }
    };
}

contract! {
    LASTING => [
        a_batch_that_is_not_open_takes_nothing,
        jobs_are_leased_once_each_in_order,
        a_job_is_enqueued_once_until_its_end_is_acknowledged,
        a_stale_event_cannot_touch_the_jobs_next_round,
        events_come_in_order_until_acknowledged,
        events_come_in_bounded_batches,
        a_commit_can_be_repeated,
        content_of_any_size_arrives_intact,
        wrong_or_oversized_content_is_refused,
        each_report_counts_once_against_the_budget,
        large_sums_are_exact_and_saturate,
        reopening_replaces_the_budget_and_keeps_the_larger_spend,
        withdrawing_drops_waiting_jobs_and_spares_holders,
        cancelling_drops_waiting_jobs_and_stops_holders,
        reopening_lifts_a_cancellation,
        closing_forgets_the_batch_and_no_other,
        batches_take_turns,
        workers_are_listed_until_they_retire,
        many_slots_end_each_job_once,
    ],
    BRIEF => [
        a_lease_that_runs_out_passes_on_and_is_fenced,
        heartbeats_keep_a_lease,
        a_late_lease_that_nobody_took_still_commits,
        a_lost_lease_still_reports_its_spend,
        a_job_dies_when_its_deliveries_are_used_up,
        a_job_dies_with_no_worker_left,
        cancelling_again_drops_a_dead_workers_job,
        a_silent_worker_is_unlisted,
    ],
    PATIENT => [
        idle_slots_wake_for_a_batch_opened_later,
        an_idle_slot_wakes_when_a_cancellation_is_lifted,
        a_waiting_coordinator_wakes_for_an_event,
    ],
    Timing { poll: WAIT, ..LASTING } => [calls_wait_when_there_is_nothing_to_return],
}

/// Long enough, most times, for a concurrent call to have begun waiting.
const WAIT: Duration = Duration::from_millis(100);

async fn a_batch_that_is_not_open_takes_nothing(queue: &dyn Queue) {
    assert!(!queue.is_open(BATCH).await.unwrap());
    let refused = queue.enqueue(BATCH, "job", "payload".into()).await.unwrap_err();
    assert_eq!(refused.to_string(), "the queue has no batch batch");
    assert!(queue.put_blob(BATCH, &Digest::of("blob"), "blob".into()).await.is_err());
    assert_eq!(queue.events(BATCH).await.unwrap(), []);
    assert!(queue.cancel(BATCH).await.unwrap().is_empty());
    assert!(!queue.is_open(BATCH).await.unwrap());

    fill(queue, BATCH, &[]).await;
    assert!(queue.is_open(BATCH).await.unwrap());
    assert_eq!(queue.claim("worker").await.unwrap(), None);
}

async fn jobs_are_leased_once_each_in_order(queue: &dyn Queue) {
    let jobs = [("z", noise(300)), ("a:b é", Bytes::new()), ("m", "[]".into())];
    fill(queue, BATCH, &[]).await;
    for (job, payload) in &jobs {
        queue.enqueue(BATCH, job, payload.clone()).await.unwrap();
    }
    for (job, payload) in jobs {
        let lease = queue.claim("worker").await.unwrap().unwrap();
        assert_eq!((&*lease.batch, &*lease.job, &*lease.worker), (BATCH, job, "worker"));
        assert_eq!(lease.payload, payload);
        assert_eq!(queue.heartbeat(&lease).await.unwrap(), LeaseState::Held);
    }
    assert_eq!(queue.claim("other").await.unwrap(), None);
}

async fn a_job_is_enqueued_once_until_its_end_is_acknowledged(queue: &dyn Queue) {
    let enqueue_again = async || {
        queue.enqueue(BATCH, "job", "again".into()).await.unwrap();
        queue.claim("worker").await.unwrap()
    };
    fill(queue, BATCH, &["job"]).await;
    let lease = enqueue_again().await.unwrap();
    assert_eq!(lease.payload, "job");

    spend(queue, &lease, 0, 0).await;
    queue.acknowledge(BATCH, &[only_event(queue).await]).await.unwrap();
    assert_eq!(enqueue_again().await, None);

    assert!(queue.commit(&lease, "result".into()).await.unwrap());
    assert_eq!(enqueue_again().await, None);

    queue.acknowledge(BATCH, &[only_event(queue).await]).await.unwrap();
    assert_eq!(enqueue_again().await.unwrap().payload, "again");
}

async fn a_stale_event_cannot_touch_the_jobs_next_round(queue: &dyn Queue) {
    queue.commit(&leased(queue).await, "first".into()).await.unwrap();
    let stale = [only_event(queue).await];
    queue.acknowledge(BATCH, &stale).await.unwrap();
    queue.commit(&leased(queue).await, "second".into()).await.unwrap();

    assert!(queue.result(BATCH, &stale[0]).await.is_err());
    queue.acknowledge(BATCH, &stale).await.unwrap();
    fill(queue, BATCH, &["job"]).await;
    assert_eq!(queue.claim("worker").await.unwrap(), None);
    assert_eq!(queue.result(BATCH, &only_event(queue).await).await.unwrap(), "second");
}

async fn events_come_in_order_until_acknowledged(queue: &dyn Queue) {
    let lease = leased(queue).await;
    queue.report(&lease, 7, noise(50), Default::default()).await.unwrap();
    spend(queue, &lease, 3, 0).await;
    queue.commit(&lease, "result".into()).await.unwrap();

    let events = queue.events(BATCH).await.unwrap();
    let kinds: Vec<_> = events.iter().map(|event| event.kind.clone()).collect();
    assert_eq!(
        kinds,
        [EventKind::Progress(noise(50)), EventKind::Progress("3".into()), EventKind::Committed]
    );
    for event in &events {
        assert_eq!((&event.job, &event.worker, &event.token), (&lease.job, &lease.worker, &lease.token));
    }
    assert_eq!(queue.events(BATCH).await.unwrap(), events);

    queue.acknowledge(BATCH, &events[1..2]).await.unwrap();
    assert_eq!(queue.events(BATCH).await.unwrap(), [events[0].clone(), events[2].clone()]);
    assert_eq!(queue.result(BATCH, &events[2]).await.unwrap(), "result");

    queue.acknowledge(BATCH, &events).await.unwrap();
    assert_eq!(queue.events(BATCH).await.unwrap(), []);
    assert!(queue.result(BATCH, &events[2]).await.is_err());
}

async fn events_come_in_bounded_batches(queue: &dyn Queue) {
    let lease = leased(queue).await;
    for seq in 0..=MAX_EVENTS as u64 {
        spend(queue, &lease, seq, 0).await;
    }
    let oldest = queue.events(BATCH).await.unwrap();
    assert_eq!(oldest.len(), MAX_EVENTS);
    queue.acknowledge(BATCH, &oldest).await.unwrap();
    assert_eq!(only_event(queue).await.kind, EventKind::Progress(MAX_EVENTS.to_string().into()));
}

async fn a_commit_can_be_repeated(queue: &dyn Queue) {
    let lease = leased(queue).await;
    assert!(queue.commit(&lease, "result".into()).await.unwrap());
    assert_eq!(queue.heartbeat(&lease).await.unwrap(), LeaseState::Lost);
    assert!(queue.commit(&lease, "another".into()).await.unwrap());
    let event = only_event(queue).await;
    assert_eq!(queue.result(BATCH, &event).await.unwrap(), "result");

    queue.acknowledge(BATCH, &[event]).await.unwrap();
    assert!(queue.commit(&lease, "result".into()).await.unwrap());
    assert_eq!(queue.events(BATCH).await.unwrap(), []);
}

async fn content_of_any_size_arrives_intact(queue: &dyn Queue) {
    for size in [0, 1, MIB, MIB + 1, 3 * MIB] {
        let (lease, content) = (leased(queue).await, noise(size));
        let digest = Digest::of(&content);
        assert!(queue.blob(BATCH, &digest).await.is_err());
        queue.put_blob(BATCH, &digest, content.clone()).await.unwrap();
        assert!(queue.blob(BATCH, &digest).await.unwrap() == content, "a blob of {size} bytes");

        assert!(queue.commit(&lease, content.clone()).await.unwrap());
        let event = only_event(queue).await;
        assert!(queue.result(BATCH, &event).await.unwrap() == content, "a result of {size} bytes");
        queue.acknowledge(BATCH, &[event]).await.unwrap();
    }
}

async fn wrong_or_oversized_content_is_refused(queue: &dyn Queue) {
    let (lease, digest) = (leased(queue).await, Digest::of("right"));
    assert!(queue.put_blob(BATCH, &digest, "wrong".into()).await.is_err());
    assert!(queue.blob(BATCH, &digest).await.is_err());

    // The blob's pages are never touched, so it takes no memory.
    let huge = Bytes::from(vec![0; MAX_BLOB_BYTES + 1]);
    let refused = queue.put_blob(BATCH, &digest, huge.clone()).await.unwrap_err();
    assert!(refused.to_string().contains("limit of 1024 MiB"), "{refused}");
    let refused = queue.commit(&lease, huge.slice(..=MAX_RESULT_BYTES)).await.unwrap_err();
    assert!(refused.to_string().contains("limit of 256 MiB"), "{refused}");
    assert!(queue.commit(&lease, "smaller".into()).await.unwrap());
}

async fn each_report_counts_once_against_the_budget(queue: &dyn Queue) {
    fill(queue, BATCH, &["one", "two"]).await;
    queue.open(BATCH, budget(10, 1)).await.unwrap();
    let (one, two) = (claim(queue, "worker").await, claim(queue, "worker").await);
    spend(queue, &one, 0, 4).await;
    spend(queue, &one, 0, 4).await;
    spend(queue, &two, 0, 4).await;
    assert_eq!(queue.events(BATCH).await.unwrap().len(), 2);
    assert_eq!(queue.heartbeat(&two).await.unwrap(), LeaseState::Held);

    spend(queue, &one, 1, 1).await;
    assert_eq!(queue.heartbeat(&two).await.unwrap(), LeaseState::OverBudget);
    assert!(queue.commit(&two, "result".into()).await.unwrap());
}

async fn large_sums_are_exact_and_saturate(queue: &dyn Queue) {
    let lease = leased(queue).await;
    queue.open(BATCH, budget(i64::MAX, i64::MAX - 2)).await.unwrap();
    spend(queue, &lease, 0, 1).await;
    assert_eq!(queue.heartbeat(&lease).await.unwrap(), LeaseState::Held);
    spend(queue, &lease, 1, 5).await;
    assert_eq!(queue.heartbeat(&lease).await.unwrap(), LeaseState::OverBudget);
}

async fn reopening_replaces_the_budget_and_keeps_the_larger_spend(queue: &dyn Queue) {
    let lease = leased(queue).await;
    spend(queue, &lease, 0, 10).await;
    for (budget, lease_state) in [
        (budget(10, 9), LeaseState::OverBudget),
        (budget(11, 0), LeaseState::Held),
        (budget(100, 100), LeaseState::OverBudget),
        (Budget::default(), LeaseState::Held),
        (budget(0, 0), LeaseState::OverBudget),
    ] {
        queue.open(BATCH, budget).await.unwrap();
        assert_eq!(queue.heartbeat(&lease).await.unwrap(), lease_state, "{budget:?}");
    }
}

async fn withdrawing_drops_waiting_jobs_and_spares_holders(queue: &dyn Queue) {
    fill(queue, BATCH, &["held", "waiting"]).await;
    let held = claim(queue, "worker").await;

    assert_eq!(queue.withdraw(BATCH).await.unwrap(), ["held"]);
    assert_eq!(queue.heartbeat(&held).await.unwrap(), LeaseState::Held);
    assert_eq!(queue.claim("worker").await.unwrap(), None);
    assert!(queue.commit(&held, "whole".into()).await.unwrap());
}

async fn cancelling_drops_waiting_jobs_and_stops_holders(queue: &dyn Queue) {
    fill(queue, BATCH, &["ended", "held", "waiting"]).await;
    queue.open(BATCH, budget(0, 0)).await.unwrap();
    queue.commit(&claim(queue, "worker").await, "result".into()).await.unwrap();
    let held = claim(queue, "worker").await;

    assert_eq!(queue.cancel(BATCH).await.unwrap(), ["ended", "held"]);
    assert_eq!(queue.heartbeat(&held).await.unwrap(), LeaseState::Cancelled);
    assert_eq!(queue.claim("worker").await.unwrap(), None);
    assert!(queue.commit(&held, "partial".into()).await.unwrap());

    queue.acknowledge(BATCH, &queue.events(BATCH).await.unwrap()).await.unwrap();
    assert!(queue.cancel(BATCH).await.unwrap().is_empty());
}

async fn reopening_lifts_a_cancellation(queue: &dyn Queue) {
    fill(queue, BATCH, &["held", "dropped", "restored"]).await;
    let held = claim(queue, "worker").await;
    queue.cancel(BATCH).await.unwrap();

    fill(queue, BATCH, &["restored"]).await;
    assert_eq!(queue.heartbeat(&held).await.unwrap(), LeaseState::Held);
    assert_eq!(claim(queue, "worker").await.job, "restored");
    assert_eq!(queue.claim("worker").await.unwrap(), None);
}

async fn closing_forgets_the_batch_and_no_other(queue: &dyn Queue) {
    let (lease, digest) = (leased(queue).await, Digest::of("blob"));
    for batch in [BATCH, "other"] {
        fill(queue, batch, &["waiting"]).await;
        queue.put_blob(batch, &digest, "blob".into()).await.unwrap();
    }
    spend(queue, &lease, 0, 5).await;

    queue.close(BATCH).await.unwrap();
    queue.close(BATCH).await.unwrap();
    spend(queue, &lease, 1, 5).await;
    assert!(!queue.is_open(BATCH).await.unwrap());
    assert_eq!(queue.blob("other", &digest).await.unwrap(), "blob");
    assert_eq!(claim(queue, "worker").await.batch, "other");

    queue.open(BATCH, budget(5, 0)).await.unwrap();
    assert!(queue.blob(BATCH, &digest).await.is_err());
    assert_eq!(queue.events(BATCH).await.unwrap(), []);
    assert_eq!(queue.claim("worker").await.unwrap(), None);
    queue.enqueue(BATCH, "job", "again".into()).await.unwrap();
    assert_eq!(queue.heartbeat(&claim(queue, "worker").await).await.unwrap(), LeaseState::Held);
    assert_eq!(queue.heartbeat(&lease).await.unwrap(), LeaseState::Lost);
    assert!(!queue.commit(&lease, "late".into()).await.unwrap());
}

async fn batches_take_turns(queue: &dyn Queue) {
    fill(queue, "a-empty", &[]).await;
    for batch in ["b", "c", "d"] {
        fill(queue, batch, &["1", "2", "3"]).await;
    }
    for job in ["1", "2", "3"] {
        let round = join_all([(); 3].map(|()| claim(queue, "worker"))).await;
        let mut taken: Vec<_> = round.iter().map(|lease| (&*lease.batch, &*lease.job)).collect();
        taken.sort();
        assert_eq!(taken, [("b", job), ("c", job), ("d", job)]);
    }
}

async fn workers_are_listed_until_they_retire(queue: &dyn Queue) {
    let draining = WorkerInfo { draining: true, ..worker("b") };
    for info in [&worker("b"), &worker("a"), &draining] {
        queue.announce(info).await.unwrap();
    }
    assert_eq!(queue.workers().await.unwrap(), [worker("a"), draining.clone()]);
    queue.retire("a").await.unwrap();
    queue.retire("a").await.unwrap();
    assert_eq!(queue.workers().await.unwrap(), [draining]);
}

async fn many_slots_end_each_job_once(queue: &dyn Queue) {
    let jobs: Vec<_> = (0..500).map(|job| format!("{job:05}")).collect();
    let slot = async || {
        loop {
            let lease = claim(queue, "worker").await;
            spend(queue, &lease, 0, 1).await;
            assert!(queue.commit(&lease, lease.payload.clone()).await.unwrap());
        }
    };
    let coordinator = async {
        fill(queue, BATCH, &jobs.iter().map(String::as_str).collect::<Vec<_>>()).await;
        let mut ended = Vec::new();
        while ended.len() < jobs.len() {
            let events = queue.events(BATCH).await.unwrap();
            for event in events.iter().filter(|event| event.kind == EventKind::Committed) {
                assert_eq!(queue.result(BATCH, event).await.unwrap(), event.job);
                ended.push(event.job.clone());
            }
            queue.acknowledge(BATCH, &events).await.unwrap();
        }
        ended.sort();
        ended
    };
    tokio::select! {
        ended = coordinator => assert_eq!(ended, jobs),
        _ = join_all((0..64).map(|_| slot())) => unreachable!(),
    }
}

async fn a_lease_that_runs_out_passes_on_and_is_fenced(queue: &dyn Queue) {
    let started = Instant::now();
    let first = leased(queue).await;
    // The same name, as when one slot of a worker takes over from another.
    let second = claim(queue, &first.worker).await;
    assert!(started.elapsed() >= BRIEF.lease);
    assert_eq!((&second.job, &second.payload), (&first.job, &first.payload));
    assert_ne!(second.token, first.token);
    assert_eq!((first.is_takeover, second.is_takeover), (false, true));

    assert_eq!(queue.heartbeat(&first).await.unwrap(), LeaseState::Lost);
    assert!(!queue.commit(&first, "late".into()).await.unwrap());
    assert!(queue.commit(&second, "current".into()).await.unwrap());
    assert!(!queue.commit(&first, "late".into()).await.unwrap());
    assert_eq!(queue.result(BATCH, &only_event(queue).await).await.unwrap(), "current");
}

async fn heartbeats_keep_a_lease(queue: &dyn Queue) {
    let (lease, started) = (leased(queue).await, Instant::now());
    let renewed = loop {
        let renewed = Instant::now();
        assert_eq!(queue.heartbeat(&lease).await.unwrap(), LeaseState::Held);
        if queue.claim("second").await.unwrap().is_some() {
            break renewed;
        }
        if started.elapsed() > 2 * BRIEF.lease {
            // Had heartbeats counted as deliveries, the job would die instead.
            claim(queue, "second").await;
            break renewed;
        }
    };
    assert!(renewed.elapsed() >= BRIEF.lease);
}

async fn a_late_lease_that_nobody_took_still_commits(queue: &dyn Queue) {
    let lease = leased(queue).await;
    sleep(2 * BRIEF.lease).await;
    assert_eq!(queue.events(BATCH).await.unwrap(), []);
    assert!(queue.commit(&lease, "result".into()).await.unwrap());
}

async fn a_lost_lease_still_reports_its_spend(queue: &dyn Queue) {
    let (lost, current) = (leased(queue).await, claim(queue, "second").await);
    queue.open(BATCH, budget(5, 0)).await.unwrap();
    spend(queue, &lost, 0, 5).await;
    assert_eq!(queue.heartbeat(&current).await.unwrap(), LeaseState::OverBudget);
    assert_eq!(queue.events(BATCH).await.unwrap()[0].token, lost.token);
}

async fn a_job_dies_when_its_deliveries_are_used_up(queue: &dyn Queue) {
    leased(queue).await;
    let last = claim(queue, "second").await;
    // Only `claim` looks at the lease here; a heartbeat that finds it held starts the wait again.
    eventually(async || {
        sleep(BRIEF.lease + WAIT).await;
        assert_eq!(queue.claim("third").await.unwrap(), None);
        (queue.heartbeat(&last).await.unwrap() == LeaseState::Lost).then_some(())
    })
    .await;
    assert!(!queue.commit(&last, "late".into()).await.unwrap());

    let dead = only_event(queue).await;
    assert!(matches!(dead.kind, EventKind::Dead { .. }));
    assert!(queue.result(BATCH, &dead).await.is_err());
    assert_eq!(queue.cancel(BATCH).await.unwrap(), ["job"]);
    queue.acknowledge(BATCH, &[dead]).await.unwrap();
    assert_eq!(leased(queue).await.job, "job");
}

async fn a_job_dies_with_no_worker_left(queue: &dyn Queue) {
    leased(queue).await;
    let last = claim(queue, "second").await;
    let dead = only_event(queue).await;
    let reason = "its worker stopped answering 2 times; the last was second".into();
    assert_eq!((dead.job, dead.token, dead.kind), (last.job, last.token, EventKind::Dead { reason }));
}

async fn cancelling_again_drops_a_dead_workers_job(queue: &dyn Queue) {
    let lease = leased(queue).await;
    eventually(async || queue.cancel(BATCH).await.unwrap().is_empty().then_some(())).await;
    assert!(!queue.commit(&lease, "late".into()).await.unwrap());
    assert_eq!(queue.events(BATCH).await.unwrap(), []);
    assert_eq!(leased(queue).await.job, "job");
}

async fn a_silent_worker_is_unlisted(queue: &dyn Queue) {
    queue.announce(&worker("silent")).await.unwrap();
    eventually(async || {
        queue.announce(&worker("alive")).await.unwrap();
        (queue.workers().await.unwrap() == [worker("alive")]).then_some(())
    })
    .await;
}

async fn idle_slots_wake_for_a_batch_opened_later(queue: &dyn Queue) {
    for batch in ["first", "second"] {
        let (leases, ()) = tokio::join!(join_all([(); 3].map(|()| queue.claim("worker"))), async {
            sleep(WAIT).await;
            fill(queue, batch, &["1", "2", "3"]).await;
        });
        assert!(leases.into_iter().all(|lease| lease.unwrap().unwrap().batch == batch));
        queue.close(batch).await.unwrap();
    }
}

async fn an_idle_slot_wakes_when_a_cancellation_is_lifted(queue: &dyn Queue) {
    fill(queue, BATCH, &[]).await;
    queue.cancel(BATCH).await.unwrap();
    queue.enqueue(BATCH, "job", "job".into()).await.unwrap();
    let (lease, ()) = tokio::join!(queue.claim("worker"), async {
        sleep(WAIT).await;
        fill(queue, BATCH, &[]).await;
    });
    assert_eq!(lease.unwrap().unwrap().job, "job");
}

async fn a_waiting_coordinator_wakes_for_an_event(queue: &dyn Queue) {
    let lease = leased(queue).await;
    tokio::select! {
        _ = queue.claim("idle") => panic!("there is no job to claim"),
        (events, ()) = futures::future::join(queue.events(BATCH), async {
            sleep(WAIT).await;
            assert_eq!(queue.heartbeat(&lease).await.unwrap(), LeaseState::Held);
            spend(queue, &lease, 0, 0).await;
        }) => assert_eq!(events.unwrap().len(), 1),
    }
}

async fn calls_wait_when_there_is_nothing_to_return(queue: &dyn Queue) {
    fill(queue, BATCH, &[]).await;
    let started = Instant::now();
    assert_eq!(queue.claim("worker").await.unwrap(), None);
    assert!(started.elapsed() >= WAIT);
    let started = Instant::now();
    assert_eq!(queue.events(BATCH).await.unwrap(), []);
    assert!(started.elapsed() >= WAIT);
}
