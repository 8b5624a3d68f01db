//! Taking jobs, and waiting for them.
//!
//! A job is only ever taken by a script that does not block and can be repeated. What blocks is a plain
//! read of the bell, which takes nothing and so is safe to abandon.

use std::time::Instant;

use bytes::Bytes;
use parking_lot::Mutex;
use redis::{ScriptInvocation, Value};
use uuid::Uuid;

use super::link::{Lane, RedisLink};
use super::survey::Survey;
use super::{blocking_read, keys, scripts};
use crate::{Lease, Result, Timing};

#[derive(Default)]
pub struct Claims {
    /// Claims that got no reply. Each may have taken a job, which the worker's next claim picks up.
    unanswered: Mutex<Vec<Claimant>>,
    /// Held by the one idle slot that listens for the bell, so that a new job does not wake them all.
    listener: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Claimant {
    worker: String,
    token: String,
}

/// Files its claim as unanswered if the call fails or is dropped.
struct InFlight<'a> {
    claims: &'a Claims,
    claimant: Option<Claimant>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(claimant) = self.claimant.take() {
            self.claims.unanswered.lock().push(claimant);
        }
    }
}

impl Claims {
    pub async fn claim(&self, link: &RedisLink, worker: &str, timing: Timing) -> Result<Option<Lease>> {
        let started = Instant::now();
        let time_left = || timing.poll.saturating_sub(started.elapsed());
        if let Some(lease) = self.take(link, &Survey::take(link).await?, worker, timing).await? {
            return Ok(Some(lease));
        }
        let Ok(_listening) = tokio::time::timeout(time_left(), self.listener.lock()).await else {
            return Ok(None);
        };
        while !time_left().is_zero() {
            let survey = Survey::take(link).await?;
            if let Some(lease) = self.take(link, &survey, worker, timing).await? {
                return Ok(Some(lease));
            }
            let _: Value = blocking_read(link, keys::BELL, &survey.last_ring, time_left()).await?;
        }
        Ok(None)
    }

    async fn take(
        &self,
        link: &RedisLink,
        survey: &Survey,
        worker: &str,
        timing: Timing,
    ) -> Result<Option<Lease>> {
        while let Some(claimant) = self.next_unanswered(worker) {
            let mut resume = scripts::RESUME.on_batches(&survey.batches);
            resume.arg(&claimant.token);
            if let Some(lease) = self.ask(link, &resume, claimant).await? {
                return Ok(Some(lease));
            }
        }
        if survey.batches.is_empty() {
            return Ok(None);
        }
        let claimant = Claimant { worker: worker.into(), token: Uuid::new_v4().to_string() };
        let mut claim = scripts::CLAIM.on_batches(&survey.batches);
        claim.arg(&claimant.token).arg(worker).arg(survey.cutoff_argument()).arg(timing.deliveries);
        self.ask(link, &claim, claimant).await
    }

    async fn ask(
        &self,
        link: &RedisLink,
        script: &ScriptInvocation<'_>,
        claimant: Claimant,
    ) -> Result<Option<Lease>> {
        let mut in_flight = InFlight { claims: self, claimant: Some(claimant.clone()) };
        let granted: Option<(String, String, Bytes, bool)> = link.script(Lane::Control, script).await?;
        in_flight.claimant = None;
        let Claimant { worker, token } = claimant;
        Ok(granted.map(|(batch, job, payload, is_takeover)| Lease {
            batch,
            job,
            worker,
            token,
            payload,
            is_takeover,
        }))
    }

    fn next_unanswered(&self, worker: &str) -> Option<Claimant> {
        let mut unanswered = self.unanswered.lock();
        let index = unanswered.iter().position(|claimant| claimant.worker == worker)?;
        Some(unanswered.remove(index))
    }
}
