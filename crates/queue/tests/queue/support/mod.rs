pub mod proxy;
pub mod server;

use std::time::Duration;

use bytes::Bytes;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_queue::{Budget, Event, Lease, Queue, Timing, WorkerInfo};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

pub const BATCH: &str = "batch";
pub const MIB: usize = 1 << 20;
const HOUR: Duration = Duration::from_secs(3600);

/// Leases outlast the test.
pub const LASTING: Timing = Timing { lease: HOUR, poll: Duration::from_millis(10), deliveries: 2 };
pub const BRIEF: Timing = Timing { lease: Duration::from_millis(200), ..LASTING };
/// A call that waits returns only if it is woken.
pub const PATIENT: Timing = Timing { poll: HOUR, ..LASTING };

/// Turns a hang into a failure.
pub async fn finishes<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), work).await.expect("it never finished")
}

pub async fn eventually<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    finishes(async {
        loop {
            if let Some(found) = look().await {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await
}

/// Opens the batch with jobs whose payload is their name.
pub async fn fill(queue: &dyn Queue, batch: &str, jobs: &[&str]) {
    queue.open(batch, Budget::default()).await.unwrap();
    for job in jobs {
        queue.enqueue(batch, job, job.to_string().into()).await.unwrap();
    }
}

pub async fn claim(queue: &dyn Queue, worker: &str) -> Lease {
    eventually(async || queue.claim(worker).await.unwrap()).await
}

/// The lease of the only job of a new batch.
pub async fn leased(queue: &dyn Queue) -> Lease {
    fill(queue, BATCH, &["job"]).await;
    claim(queue, "first").await
}

pub async fn only_event(queue: &dyn Queue) -> Event {
    let mut events =
        eventually(async || Some(queue.events(BATCH).await.unwrap()).filter(|e| !e.is_empty())).await;
    assert_eq!(events.len(), 1, "{events:?}");
    events.remove(0)
}

pub fn budget(budget: i64, spent: i64) -> Budget {
    Budget { limit: Some(Usd::from_pico(budget)), spent: Usd::from_pico(spent) }
}

pub async fn spend(queue: &dyn Queue, lease: &Lease, seq: u64, pico: i64) {
    queue.report(lease, seq, seq.to_string().into(), Usd::from_pico(pico)).await.unwrap();
}

pub fn worker(name: &str) -> WorkerInfo {
    WorkerInfo {
        name: name.into(),
        version: "1.0".into(),
        slots: 4,
        sandbox: "docker".into(),
        draining: false,
    }
}

pub fn noise(size: usize) -> Bytes {
    // A period that no chunk size is a multiple of, so that no two chunks are alike.
    let mut period = vec![0; 4099];
    ChaCha8Rng::seed_from_u64(size as u64).fill_bytes(&mut period);
    Bytes::from(period.repeat(size / period.len() + 1)).slice(..size)
}
