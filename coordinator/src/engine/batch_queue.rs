//! The coordinator's calls to the queue for one batch, in its own types.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_queue::{Budget, Event, Queue, Result};
use futures::future;

use super::job_id::JobId;
use super::job_result::JobResult;
use super::notice::Notice;
use super::scheduler::State;
use crate::plan::Submission;

pub struct BatchQueue {
    pub rehearsal: bool,
    queue: Arc<dyn Queue>,
    id: String,
    pub budget: Option<Usd>,
    /// The inputs that its jobs share.
    blobs: HashMap<Digest, Bytes>,
}

impl BatchQueue {
    pub fn new(queue: Arc<dyn Queue>, batch: &Batch, blobs: HashMap<Digest, Bytes>) -> Self {
        Self { rehearsal: batch.rehearsal, queue, id: batch.name_in_queue(), budget: batch.budget_usd, blobs }
    }

    /// Opening may be repeated: the queue ignores what it has.
    pub async fn open(&self, spent: Usd) -> Result<()> {
        self.queue.open(&self.id, Budget { limit: self.budget, spent }).await?;
        for (digest, content) in &self.blobs {
            self.queue.put_blob(&self.id, digest, content.clone()).await?;
        }
        Ok(())
    }

    pub async fn is_open(&self) -> Result<bool> {
        self.queue.is_open(&self.id).await
    }

    pub async fn enqueue(&self, jobs: Vec<(JobId, Submission)>) -> Result<()> {
        let mut payloads = Vec::new();
        for (id, Submission { job, blobs }) in jobs {
            for blob in blobs {
                self.queue.put_blob(&self.id, &Digest::of(&blob), blob).await?;
            }
            payloads.push((id.to_string(), Bytes::from(json_line(&job))));
        }
        let sending = payloads.iter().map(|(id, job)| self.queue.enqueue(&self.id, id, job.clone()));
        // All are awaited, even after a failure, so that none can overtake its job's acknowledgement.
        future::join_all(sending).await.into_iter().collect()
    }

    pub async fn events(&self) -> Result<Vec<Event>> {
        self.queue.events(&self.id).await
    }

    /// `None` when the queue has lost the whole batch, whose jobs will then be sent again.
    pub async fn result(&self, event: &Event) -> Result<Option<JobResult>> {
        match self.queue.result(&self.id, event).await {
            Ok(packed) => Ok(Some(JobResult::unpack(&packed))),
            Err(error) if !error.is_lasting() => Err(error),
            Err(error) if self.is_open().await? => Ok(Some(JobResult::lost(error.to_string()))),
            Err(_) => Ok(None),
        }
    }

    pub async fn acknowledge(&self, events: &[Event]) -> Result<()> {
        self.queue.acknowledge(&self.id, events).await
    }

    pub async fn post(&self, notice: &Notice) -> Result<()> {
        self.queue.post_notice(&self.id, json_line(notice).into()).await
    }

    /// Returns the jobs that are still to end.
    pub async fn stop(&self, state: State) -> Result<Vec<JobId>> {
        let left = match state {
            State::Cancelling => self.queue.cancel(&self.id).await?,
            State::Running | State::Draining => self.queue.withdraw(&self.id).await?,
        };
        Ok(left.iter().filter_map(|id| JobId::parse(id)).collect())
    }

    pub async fn close(&self) -> Result<()> {
        self.queue.close(&self.id).await
    }
}
