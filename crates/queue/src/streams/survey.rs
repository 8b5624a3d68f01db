//! The look at Redis that comes before anything that may take a lease away.

use std::time::Duration;

use super::link::{Lane, RedisLink};
use super::{millis, scripts};
use crate::Result;

pub struct Survey {
    pub batches: Vec<String>,
    /// The id of the bell's entry. A newer one means new work.
    pub last_ring: String,
    /// Leases last renewed before this millisecond have run out.
    cutoff: Option<u64>,
}

impl Survey {
    pub async fn take(link: &RedisLink) -> Result<Self> {
        let (now, last_ring, batches) = link.script(Lane::Control, &scripts::SURVEY.on_shared_keys()).await?;
        Ok(Self { batches, last_ring, cutoff: link.cutoff(Duration::from_millis(now)).map(millis) })
    }

    pub fn cutoff_argument(&self) -> String {
        super::or_empty(self.cutoff)
    }
}
