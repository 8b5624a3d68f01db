//! The queue on Redis Streams. [`keys`] has the layout, and [`contact`] the rule for outages.

mod claim;
mod contact;
mod events;
mod explain;
mod keys;
mod link;
mod overview;
mod preflight;
mod redact;
mod scripts;
mod survey;
mod transfer;

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::usage::Usd;
use redis::{FromRedisValue, ScriptInvocation};

use self::claim::Claims;
use self::link::{Lane, RedisLink};
pub use self::overview::{BatchOverview, LeasedJob, Notice, Overview};
pub use self::redact::redact;
use self::survey::Survey;
use crate::{Budget, Event, Lease, LeaseState, MAX_EVENTS, Queue, QueueError, Result, Timing, WorkerInfo};

/// One is shared by all of a process's tasks.
///
/// A call fails while Redis is away, and may then be repeated. For a lease's time after connecting, and
/// after any failure, it treats every lease as live: the holders may have been cut off too.
pub struct RedisQueue {
    link: RedisLink,
    timing: Timing,
    claims: Claims,
}

impl RedisQueue {
    /// Fails if Redis is unreachable, refuses the password, is older than 7.0 or may evict keys.
    pub async fn connect(url: &str, timing: Timing) -> Result<Self> {
        let link = RedisLink::new(url, timing.lease)?;
        preflight::check(&link).await?;
        Ok(Self { link, timing, claims: Claims::default() })
    }

    async fn drop_unheld_jobs(&self, batch: &str, cancel: bool) -> Result<Vec<String>> {
        let cutoff = Survey::take(&self.link).await?.cutoff_argument();
        let mut left: Vec<String> = self.run(scripts::WITHDRAW.on(batch).arg(cutoff).arg(cancel)).await?;
        left.sort();
        Ok(left)
    }

    async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        self.link.script(Lane::Control, script).await
    }
}

impl fmt::Debug for RedisQueue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("RedisQueue").field("url", &self.link.redacted_url).finish_non_exhaustive()
    }
}

#[async_trait]
impl Queue for RedisQueue {
    async fn open(&self, batch: &str, budget: Budget) -> Result<()> {
        let (budget, spent) = (or_empty(budget.limit.map(Usd::pico)), budget.spent.max(Usd::ZERO).pico());
        self.run(scripts::OPEN.on(batch).arg(batch).arg(budget).arg(spent)).await
    }

    async fn is_open(&self, batch: &str) -> Result<bool> {
        self.link.command(Lane::Control, redis::cmd("EXISTS").arg(keys::state(batch))).await
    }

    async fn put_blob(&self, batch: &str, digest: &Digest, content: Bytes) -> Result<()> {
        transfer::put_blob(&self.link, batch, digest, content).await
    }

    async fn enqueue(&self, batch: &str, job: &str, payload: Bytes) -> Result<()> {
        let is_open: bool = self.run(scripts::ENQUEUE.on(batch).arg(job).arg(&payload[..])).await?;
        if is_open { Ok(()) } else { Err(QueueError::not_open(batch)) }
    }

    async fn events(&self, batch: &str) -> Result<Vec<Event>> {
        events::oldest(&self.link, batch, self.timing).await
    }

    async fn result(&self, batch: &str, event: &Event) -> Result<Bytes> {
        transfer::result(&self.link, batch, event).await
    }

    async fn acknowledge(&self, batch: &str, events: &[Event]) -> Result<()> {
        events::acknowledge(&self.link, batch, events).await
    }

    async fn withdraw(&self, batch: &str) -> Result<Vec<String>> {
        self.drop_unheld_jobs(batch, false).await
    }

    async fn cancel(&self, batch: &str) -> Result<Vec<String>> {
        self.drop_unheld_jobs(batch, true).await
    }

    async fn post_notice(&self, batch: &str, notice: Bytes) -> Result<()> {
        self.run(scripts::POST_NOTICE.on(batch).arg(&notice[..])).await
    }

    async fn close(&self, batch: &str) -> Result<()> {
        self.run(scripts::CLOSE.on(batch).arg(batch)).await
    }

    async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let announced: Vec<String> = self.run(&scripts::WORKERS.on_shared_keys()).await?;
        let parse = |json: &String| serde_json::from_str(json).map_err(|_| self.link.unreadable("a worker"));
        let mut workers = announced.iter().map(parse).collect::<Result<Vec<WorkerInfo>>>()?;
        workers.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(workers)
    }

    async fn announce(&self, worker: &WorkerInfo) -> Result<()> {
        let (info, lifetime) = (to_json(worker)?, millis(self.timing.lease));
        self.run(scripts::ANNOUNCE.on_shared_keys().arg(&worker.name).arg(info).arg(lifetime)).await
    }

    async fn retire(&self, worker: &str) -> Result<()> {
        self.run(scripts::RETIRE.on_shared_keys().arg(worker)).await
    }

    async fn claim(&self, worker: &str) -> Result<Option<Lease>> {
        self.claims.claim(&self.link, worker, self.timing).await
    }

    async fn blob(&self, batch: &str, digest: &Digest) -> Result<Bytes> {
        transfer::blob(&self.link, batch, digest).await
    }

    async fn heartbeat(&self, lease: &Lease) -> Result<LeaseState> {
        let state: Option<(Option<i64>, i64, bool)> =
            self.run(scripts::HEARTBEAT.on(&lease.batch).arg(&lease.token)).await?;
        Ok(state.map_or(LeaseState::Lost, |(budget, spent, cancelled)| {
            let budget = Budget { limit: budget.map(Usd::from_pico), spent: Usd::from_pico(spent) };
            LeaseState::of_holder(budget, cancelled)
        }))
    }

    async fn report(&self, lease: &Lease, seq: u64, progress: Bytes, cost: Usd) -> Result<()> {
        let mut call = scripts::REPORT.on(&lease.batch);
        call.arg(&lease.token).arg(&lease.job).arg(&lease.worker);
        self.run(call.arg(seq).arg(&progress[..]).arg(cost.pico())).await
    }

    async fn commit(&self, lease: &Lease, result: Bytes) -> Result<bool> {
        transfer::commit(&self.link, lease, result).await
    }
}

/// The stream's entries after `id`, waiting up to `wait` for the first.
async fn blocking_read<T: FromRedisValue>(
    link: &RedisLink,
    stream: &str,
    id: &str,
    wait: Duration,
) -> Result<T> {
    let mut read = redis::cmd("XREAD");
    // Rounded up, since `BLOCK 0` would wait for ever.
    read.arg("COUNT").arg(MAX_EVENTS).arg("BLOCK").arg(millis(wait) + 1).arg("STREAMS").arg(stream).arg(id);
    link.command(Lane::Wait(wait), &read).await
}

/// Capped where Lua's numbers are still exact.
fn millis(duration: Duration) -> u64 {
    duration.as_millis().min(1 << 52) as u64
}

/// A script's arguments are positional, so an absent one is passed as empty.
fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| QueueError::passing(format!("cannot write JSON: {error}")))
}
