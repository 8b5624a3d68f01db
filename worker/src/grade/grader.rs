//! Grades a run's work, and its state at the end of each stage.

use anyhow::Result;
use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::grading::Grading;
use flow_bench_protocol::stored::score::{CheckStatus, Grade, Graded};

use super::{HiddenLog, grade, grade_stage};
use crate::environment::ReadyEnvironment;
use crate::sandbox::Sandbox;

/// Grading is free and the run was not, so a verifier that fails is replaced.
const GRADING_TRIES: u32 = 3;

pub struct Grader<'a> {
    environment: &'a ReadyEnvironment,
    grading: &'a Grading,
    hidden: Bundle,
    /// It starts with the agent's sandbox, so that one that cannot start costs nothing.
    waiting: Option<Sandbox>,
}

impl<'a> Grader<'a> {
    pub async fn start(
        environment: &'a ReadyEnvironment,
        grading: &'a Grading,
        hidden: Bundle,
    ) -> Result<Self> {
        let waiting = Some(environment.verifier(&hidden).await?);
        Ok(Self { environment, grading, hidden, waiting })
    }

    pub async fn grade(&mut self, patch: &Bytes, logs: &mut Bundle) -> Result<Graded> {
        for _ in 1..GRADING_TRIES {
            match self.try_once(patch, logs).await {
                Ok(graded) => return Ok(graded),
                Err(error) => tracing::warn!("grading again: {error:#}"),
            }
        }
        self.try_once(patch, logs).await
    }

    async fn try_once(&mut self, patch: &Bytes, logs: &mut Bundle) -> Result<Graded> {
        let verifier = match self.waiting.take() {
            Some(waiting) => waiting,
            None => self.environment.verifier(&self.hidden).await?,
        };
        let hidden_log = if self.grading.keep_hidden_output { HiddenLog::Keep } else { HiddenLog::Drop };
        grade(self.environment, verifier, self.grading, patch.clone(), hidden_log, logs).await
    }

    /// The requirements that pass with no patch at all.
    pub fn passed_untouched(&self) -> Option<u32> {
        let requirements = self.grading.oracle.as_ref()?.requirements.iter();
        Some(requirements.filter(|check| check.status == CheckStatus::Passed).count() as u32)
    }

    /// Grades a patch that is not the run's own. No score depends on it, so it gets one try.
    pub async fn grade_stage(&self, patch: &Bytes) -> Option<Grade> {
        let graded = grade_stage(self.environment, &self.hidden, self.grading, patch.clone()).await;
        graded.inspect_err(|error| tracing::warn!("a stage was not graded: {error:#}")).ok()
    }
}

impl Drop for Grader<'_> {
    fn drop(&mut self) {
        if let Some(unused) = self.waiting.take() {
            self.environment.discard(unused);
        }
    }
}
