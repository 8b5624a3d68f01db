//! Reading and acknowledging a batch's events.

use redis::streams::{StreamId, StreamReadReply};

use super::link::{Lane, RedisLink};
use super::survey::Survey;
use super::{blocking_read, keys, scripts};
use crate::{Event, EventKind, MAX_EVENTS, Result, Timing};

pub async fn oldest(link: &RedisLink, batch: &str, timing: Timing) -> Result<Vec<Event>> {
    let cutoff = Survey::take(link).await?.cutoff_argument();
    let () = link.script(Lane::Control, scripts::BURY.on(batch).arg(cutoff).arg(timing.deliveries)).await?;
    // Acknowledged events are deleted, so the stream's start is always the place to read from.
    let read: Option<StreamReadReply> = blocking_read(link, &keys::events(batch), "0-0", timing.poll).await?;
    let entries = read.into_iter().flat_map(|read| read.keys).flat_map(|stream| stream.ids);
    entries.map(|entry| parse(entry).ok_or_else(|| link.unreadable("an event"))).collect()
}

pub async fn acknowledge(link: &RedisLink, batch: &str, events: &[Event]) -> Result<()> {
    for events in events.chunks(MAX_EVENTS) {
        let mut call = scripts::ACKNOWLEDGE.on(batch);
        for event in events {
            call.arg(&event.id).arg(&event.token);
        }
        let () = link.script(Lane::Control, &call).await?;
    }
    Ok(())
}

fn parse(entry: StreamId) -> Option<Event> {
    let worker: String = entry.get("worker")?;
    let kind = match entry.get::<String>("kind")?.as_str() {
        "progress" => EventKind::Progress(entry.get("detail")?),
        "committed" => EventKind::Committed,
        "dead" => EventKind::dead(entry.get("detail")?, &worker),
        _ => return None,
    };
    Some(Event { job: entry.get("job")?, token: entry.get("token")?, id: entry.id, worker, kind })
}
