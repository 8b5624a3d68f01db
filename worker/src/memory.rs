//! Shares a machine's memory among its jobs. A machine that runs out kills some process, and a config that
//! runs more tests or subagents would be hit more often.

use std::sync::Once;

use anyhow::Result;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::stored::environment::Resources;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::failure::blame;

/// What a run needs beside its agent's sandbox: the owner's CLI, and a verifier that waits.
const BESIDE_THE_SANDBOX_MB: u32 = 512;

pub struct Memory {
    total_mb: u32,
    /// A permit for each megabyte.
    unreserved: Semaphore,
}

impl Memory {
    pub fn new(total_mb: u32) -> Self {
        Self { total_mb, unreserved: Semaphore::new(total_mb as usize) }
    }

    pub fn runs_that_fit(&self, resources: Resources) -> u32 {
        self.total_mb / need_mb(resources)
    }

    /// Fails if even a single run with these bounds could exhaust the machine.
    pub fn require(&self, resources: Resources) -> Result<()> {
        if need_mb(resources) <= self.total_mb {
            return Ok(());
        }
        let problem = format!(
            "a run may take {} MB of memory, and the machine of its sandboxes has {} MB; give that machine \
             more, or lower `resources.memory_mb` from {} to at most {}",
            need_mb(resources),
            self.total_mb,
            resources.memory_mb,
            self.total_mb.saturating_sub(BESIDE_THE_SANDBOX_MB),
        );
        Err(blame(Fault::Refused, problem))
    }

    /// Waits until the jobs under way leave room for one with these bounds, or for all there is.
    pub async fn reserve(&self, resources: Resources) -> Result<SemaphorePermit<'_>> {
        let mb = need_mb(resources).min(self.total_mb);
        if let Ok(reserved) = self.unreserved.try_acquire_many(mb) {
            return Ok(reserved);
        }
        static NOTICE: Once = Once::new();
        NOTICE.call_once(|| {
            tracing::warn!(
                "{} MB of memory hold only {} such runs at a time, so the others wait; a lower \
                 `resources.memory_mb` lets more of them run",
                self.total_mb,
                self.total_mb / mb
            )
        });
        Ok(self.unreserved.acquire_many(mb).await?)
    }
}

fn need_mb(resources: Resources) -> u32 {
    resources.memory_mb.saturating_add(BESIDE_THE_SANDBOX_MB)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn of(memory_mb: u32) -> Resources {
        Resources { memory_mb, ..Resources::default() }
    }

    #[test]
    fn a_run_that_could_exhaust_the_machine_is_refused_with_a_bound_that_fits() {
        let machine = Memory::new(2048);
        assert!(machine.require(of(4096)).unwrap_err().to_string().ends_with("from 4096 to at most 1536"));
        assert!(machine.require(of(1536)).is_ok());
    }

    #[tokio::test]
    async fn a_second_run_waits_where_two_do_not_fit() {
        let machine = Memory::new(8000);
        let first = machine.reserve(of(4096)).await.unwrap();
        assert!(machine.reserve(of(4096)).now_or_never().is_none());
        assert!(machine.reserve(of(2048)).now_or_never().is_some());
        drop(first);
        assert!(machine.reserve(of(4096)).now_or_never().is_some());
    }
}
