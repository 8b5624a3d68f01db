//! Parses files on several threads, and hands over their facts in order.
//!
//! Parsing is nearly all the work, and each file's is independent. What follows it is not: a session may
//! repeat an earlier one's responses.

use std::num::NonZero;
use std::ops::ControlFlow;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, Scope};

use flow_bench_agents::cli::log::{Fact, Unread};

use crate::counts::SkippedRecord;
use crate::error::InspectError;
use crate::identify::Transcript;
use crate::records;

const MOST_THREADS: usize = 4;
/// Together these bound the memory: a thread gets only so far ahead.
const RECORDS_IN_A_CHUNK: usize = 512;
const CHUNKS_AHEAD: usize = 16;

/// Some of a file.
#[derive(Default)]
pub struct Chunk {
    pub records: usize,
    pub faults: Vec<SkippedRecord>,
    pub facts: Vec<Fact>,
    is_last: bool,
}

type Parsed = Result<Chunk, InspectError>;

/// The threads take the files in turns.
pub struct Readers {
    outputs: Vec<Receiver<Parsed>>,
    files_read: usize,
}

impl Readers {
    /// The threads end when this is dropped.
    pub fn start<'scope>(scope: &'scope Scope<'scope, '_>, files: &'scope [&Transcript]) -> Self {
        let threads =
            thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS).min(files.len());
        let start = |first: usize| {
            let (sender, receiver) = sync_channel(CHUNKS_AHEAD);
            scope.spawn(move || {
                for file in files.iter().skip(first).step_by(threads) {
                    let Some(last) = parse(file, &sender).transpose() else { return };
                    if sender.send(last).is_err() {
                        return;
                    }
                }
            });
            receiver
        };
        Self { outputs: (0..threads).map(start).collect(), files_read: 0 }
    }

    pub fn next_file(&mut self, mut take: impl FnMut(Chunk)) -> Result<(), InspectError> {
        let output = &self.outputs[self.files_read % self.outputs.len()];
        self.files_read += 1;
        for chunk in output {
            let chunk = chunk?;
            let is_last = chunk.is_last;
            take(chunk);
            if is_last {
                break;
            }
        }
        Ok(())
    }
}

/// Sends every chunk but the last, which it returns. `None` when nobody listens any more.
fn parse(file: &Transcript, sender: &SyncSender<Parsed>) -> Result<Option<Chunk>, InspectError> {
    let mut reader = (file.head.format.reader)();
    let mut chunk = Chunk::default();
    let mut is_heard = true;
    records::read(&file.path, file.stored.as_ref(), |record| {
        let read =
            record.text().ok_or(Unread::Malformed).and_then(|text| reader.read(text, &mut chunk.facts));
        if let Err(unread) = read {
            chunk.faults.push(SkippedRecord::of(&record, unread));
        }
        chunk.records += 1;
        if chunk.records == RECORDS_IN_A_CHUNK {
            is_heard = sender.send(Ok(std::mem::take(&mut chunk))).is_ok();
        }
        if is_heard { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    if !is_heard {
        return Ok(None);
    }
    reader.finish(&mut chunk.facts);
    Ok(Some(Chunk { is_last: true, ..chunk }))
}
