//! What every queue asks of blobs and results.

use bytes::Bytes;
use flow_bench_base::digest::Digest;

use crate::{QueueError, Result};

pub const MAX_BLOB_BYTES: usize = 1 << 30;
pub const MAX_RESULT_BYTES: usize = 256 << 20;

/// Hashing more than this on the runtime's own threads could hold up a heartbeat.
const MAX_INLINE_HASH_BYTES: usize = 64 << 10;

pub async fn digest(content: &Bytes) -> Result<Digest> {
    if content.len() <= MAX_INLINE_HASH_BYTES {
        return Ok(Digest::of(content));
    }
    let content = content.clone();
    let hashed = tokio::task::spawn_blocking(|| Digest::of(content)).await;
    hashed.map_err(|error| QueueError::passing(format!("hashing was interrupted: {error}")))
}

pub async fn check_blob(expected: &Digest, content: &Bytes) -> Result<()> {
    check_size("an input", content, MAX_BLOB_BYTES)?;
    let actual = digest(content).await?;
    if actual != *expected {
        return Err(QueueError::lasting(format!("the input offered as {expected} has the digest {actual}")));
    }
    Ok(())
}

pub fn check_result(content: &Bytes) -> Result<()> {
    check_size("a result", content, MAX_RESULT_BYTES)
}

fn check_size(what: &str, content: &Bytes, limit: usize) -> Result<()> {
    if content.len() > limit {
        let (size, limit) = (content.len(), limit >> 20);
        return Err(QueueError::lasting(format!(
            "{what} of {size} bytes is over the queue's limit of {limit} MiB"
        )));
    }
    Ok(())
}
