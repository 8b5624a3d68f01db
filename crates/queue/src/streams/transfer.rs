//! Blobs and results, in chunks small enough that none of them stalls Redis.

use bytes::Bytes;
use flow_bench_base::digest::Digest;
use serde::{Deserialize, Serialize};

use super::keys;
use super::link::{Lane, RedisLink};
use super::scripts::{self, Script};
use crate::content::{self, MAX_BLOB_BYTES};
use crate::{Event, Lease, QueueError, Result};

const CHUNK_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Manifest {
    size: usize,
    digest: Digest,
}

pub async fn put_blob(link: &RedisLink, batch: &str, digest: &Digest, content: Bytes) -> Result<()> {
    let name = blob_name(digest);
    if link.command(Lane::Control, redis::cmd("HEXISTS").arg(keys::contents(batch)).arg(&name)).await? {
        return Ok(());
    }
    content::check_blob(digest, &content).await?;
    let stored = upload(link, &scripts::PUT_BLOB, batch, &name, digest.clone(), &content).await?;
    if stored { Ok(()) } else { Err(QueueError::not_open(batch)) }
}

pub async fn commit(link: &RedisLink, lease: &Lease, result: Bytes) -> Result<bool> {
    content::check_result(&result)?;
    let digest = content::digest(&result).await?;
    upload(link, &scripts::COMMIT, &lease.batch, &lease.token, digest, &result).await
}

pub async fn blob(link: &RedisLink, batch: &str, digest: &Digest) -> Result<Bytes> {
    download(link, batch, &blob_name(digest)).await?.ok_or_else(|| QueueError::no_blob(digest))
}

pub async fn result(link: &RedisLink, batch: &str, event: &Event) -> Result<Bytes> {
    let name = format!("result:{}", event.token);
    download(link, batch, &name).await?.ok_or_else(|| QueueError::no_result(event))
}

fn blob_name(digest: &Digest) -> String {
    format!("blob:{digest}")
}

/// Empty content is one empty chunk.
fn last_index(size: usize) -> usize {
    size.saturating_sub(1) / CHUNK_BYTES
}

/// False if the script refuses it. The manifest goes with the last chunk, so a small upload is one request.
async fn upload(
    link: &RedisLink,
    script: &Script,
    batch: &str,
    subject: &str,
    digest: Digest,
    content: &[u8],
) -> Result<bool> {
    let manifest = super::to_json(&Manifest { size: content.len(), digest })?;
    let (last, mut chunks) = (last_index(content.len()), content.chunks(CHUNK_BYTES));
    for index in 0..=last {
        let mut call = script.on(batch);
        call.arg(subject).arg(index).arg(chunks.next().unwrap_or_default());
        call.arg(if index == last { manifest.as_str() } else { "" });
        match link.script::<String>(Lane::Transfer, &call).await?.as_str() {
            "more" => {}
            "done" => return Ok(true),
            "refused" => return Ok(false),
            _ => break,
        }
    }
    Err(QueueError::passing(format!("Redis at {} lost part of an upload; send it again", link.redacted_url)))
}

async fn download(link: &RedisLink, batch: &str, name: &str) -> Result<Option<Bytes>> {
    let key = keys::contents(batch);
    let mut head = redis::cmd("HMGET");
    head.arg(&key).arg(name).arg(format!("{name}:0"));
    let (manifest, first): (Option<String>, Option<Bytes>) = link.command(Lane::Transfer, &head).await?;
    let Some(manifest) = manifest else { return Ok(None) };

    let damaged =
        || QueueError::lasting(format!("Redis at {} holds a damaged copy of {name}", link.redacted_url));
    let manifest = serde_json::from_str::<Manifest>(&manifest).ok();
    let Manifest { size, digest } =
        manifest.filter(|read| read.size <= MAX_BLOB_BYTES).ok_or_else(damaged)?;
    let mut content = Vec::with_capacity(size);
    content.extend_from_slice(&first.ok_or_else(damaged)?);
    for index in 1..=last_index(size) {
        let mut next = redis::cmd("HMGET");
        next.arg(&key).arg(name).arg(format!("{name}:{index}"));
        let (manifest, chunk): (Option<String>, Option<Bytes>) = link.command(Lane::Transfer, &next).await?;
        // The batch was closed meanwhile.
        if manifest.is_none() {
            return Ok(None);
        }
        content.extend_from_slice(&chunk.ok_or_else(damaged)?);
    }
    let content = Bytes::from(content);
    if content::digest(&content).await? == digest { Ok(Some(content)) } else { Err(damaged()) }
}
