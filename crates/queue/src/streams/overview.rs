//! What is in the queue now, for people to look at.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use flow_bench_protocol::stored::usage::Usd;

use super::link::Lane;
use super::survey::Survey;
use super::{RedisQueue, scripts};
use crate::{Queue, Result, WorkerInfo};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overview {
    /// By name.
    pub workers: Vec<WorkerInfo>,
    /// Oldest first.
    pub batches: Vec<BatchOverview>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BatchOverview {
    pub id: String,
    pub budget: Option<Usd>,
    pub spent: Usd,
    pub cancelled: bool,
    /// When it was first opened, by Redis's clock.
    pub opened: SystemTime,
    pub waiting: u64,
    pub notice: Option<Notice>,
    /// By job. It includes a job whose lease has run out, until that passes to another worker.
    pub leased: Vec<LeasedJob>,
}

/// The latest that was given to [`Queue::post_notice`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub content: Bytes,
    pub age: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeasedJob {
    pub job: String,
    pub worker: String,
    pub leased_for: Duration,
    /// This lease's report with the highest `seq`.
    pub progress: Option<Bytes>,
}

type StateRow = (Option<i64>, i64, bool, u64);
type NoticeRow = (Bytes, u64);
type LeaseRow = (String, String, u64, Option<Bytes>);
type BatchRow = (StateRow, Option<NoticeRow>, u64, Vec<LeaseRow>);

impl RedisQueue {
    /// Changes nothing in Redis.
    pub async fn overview(&self) -> Result<Overview> {
        let mut batches = Vec::new();
        for id in Survey::take(&self.link).await?.batches {
            let row: Option<BatchRow> = self.link.script(Lane::Control, &scripts::OVERVIEW.on(&id)).await?;
            batches.extend(row.map(|row| batch_overview(id, row)));
        }
        batches.sort_by(|left, right| (left.opened, &left.id).cmp(&(right.opened, &right.id)));
        Ok(Overview { workers: self.workers().await?, batches })
    }
}

fn batch_overview(id: String, (state, notice, waiting, leases): BatchRow) -> BatchOverview {
    let (budget, spent, cancelled, opened_ms) = state;
    let mut leased: Vec<_> = leases.into_iter().map(leased_job).collect();
    leased.sort_by(|left, right| left.job.cmp(&right.job));
    BatchOverview {
        id,
        budget: budget.map(Usd::from_pico),
        spent: Usd::from_pico(spent),
        cancelled,
        opened: SystemTime::UNIX_EPOCH + Duration::from_millis(opened_ms),
        waiting,
        notice: notice.map(|(content, age_ms)| Notice { content, age: Duration::from_millis(age_ms) }),
        leased,
    }
}

fn leased_job((job, worker, leased_ms, progress): LeaseRow) -> LeasedJob {
    LeasedJob { job, worker, leased_for: Duration::from_millis(leased_ms), progress }
}
