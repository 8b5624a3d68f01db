//! A file as a series of JSON records, in bounded memory: its lines, or the items of its one document.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flow_bench_agents::log::Export;
use flow_bench_agents::registry;
use flow_bench_protocol::limits::{MESSAGE_BYTES, STREAM_LINE_BYTES, describe};
use serde_json::value::RawValue;

use crate::error::InspectError;

const BUFFER_BYTES: usize = 1 << 16;
const DOCUMENT_BYTES: usize = MESSAGE_BYTES;
const UTF8_MARK: &[u8] = "\u{feff}".as_bytes();
const UTF16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

pub enum Record<'a> {
    Whole(&'a [u8]),
    /// The file ends without a newline, so this may have been cut short.
    Unterminated(&'a [u8]),
    Oversized,
}

impl Record<'_> {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Whole(bytes) | Self::Unterminated(bytes) => str::from_utf8(bytes).ok(),
            Self::Oversized => None,
        }
    }
}

pub struct Records<'a> {
    path: &'a Path,
    source: Source,
    current: Vec<u8>,
    /// Why a file that begins like a document is read line by line.
    pub flaw: Option<String>,
}

enum Source {
    Lines(BufReader<File>),
    Items(std::vec::IntoIter<String>),
}

impl<'a> Records<'a> {
    pub fn open(path: &'a Path) -> Result<Self, InspectError> {
        let unreadable = |error| InspectError::unreadable(path, &error);
        let mut file = past_mark(path).map_err(unreadable)?;
        let start = file.fill_buf().map_err(unreadable)?;
        let mut flaw = None;
        if UTF16_MARKS.iter().any(|mark| start.starts_with(mark)) {
            flaw = Some("it is UTF-16, not UTF-8".into());
        }
        let source = if begins_a_document(start) {
            let mut bytes = Vec::new();
            file.take(DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
            match items(&bytes) {
                Ok(items) => Source::Items(items.into_iter()),
                // A stream may have a line such as `[warn] …` before it.
                Err(why) => {
                    flaw = Some(why);
                    Source::Lines(past_mark(path).map_err(unreadable)?)
                }
            }
        } else {
            Source::Lines(file)
        };
        Ok(Self { path, source, current: Vec::new(), flaw })
    }

    pub fn next(&mut self) -> Result<Option<Record<'_>>, InspectError> {
        match &mut self.source {
            Source::Lines(file) => next_line(file, &mut self.current)
                .map_err(|error| InspectError::unreadable(self.path, &error)),
            Source::Items(items) => Ok(items.next().map(|item| {
                self.current = item.into_bytes();
                Record::Whole(&self.current)
            })),
        }
    }
}

fn past_mark(path: &Path) -> io::Result<BufReader<File>> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    if file.fill_buf()?.starts_with(UTF8_MARK) {
        file.consume(UTF8_MARK.len());
    }
    Ok(file)
}

fn next_line<'a>(file: &mut impl BufRead, line: &'a mut Vec<u8>) -> io::Result<Option<Record<'a>>> {
    line.clear();
    loop {
        let buffer = file.fill_buf()?;
        if buffer.is_empty() {
            return Ok(Some(line.trim_ascii()).filter(|rest| !rest.is_empty()).map(Record::Unterminated));
        }
        let end = memchr::memchr(b'\n', buffer);
        let taken = end.unwrap_or(buffer.len());
        if line.len() + taken > STREAM_LINE_BYTES {
            file.skip_until(b'\n')?;
            return Ok(Some(Record::Oversized));
        }
        line.extend_from_slice(&buffer[..taken]);
        file.consume(taken + usize::from(end.is_some()));
        match end {
            Some(_) if line.trim_ascii().is_empty() => line.clear(),
            Some(_) => return Ok(Some(Record::Whole(line.trim_ascii()))),
            None => {}
        }
    }
}

/// A list, an indented object, or a session's export on one line.
fn begins_a_document(start: &[u8]) -> bool {
    let line = start.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
    line.starts_with(b"[") || line == b"{" || exports().any(|export| line.starts_with(export.first_bytes))
}

fn exports() -> impl Iterator<Item = &'static Export> {
    registry::ALL.iter().filter_map(|cli| cli.profile().transcripts.export.as_ref())
}

fn items(document: &[u8]) -> Result<Vec<String>, String> {
    if document.len() > DOCUMENT_BYTES {
        return Err(format!("it is one JSON document of more than {}", describe(DOCUMENT_BYTES)));
    }
    let owned = |item: &RawValue| item.get().to_owned();
    let broken = |error: serde_json::Error| format!("its JSON is broken at line {}", error.line());
    if document.trim_ascii_start().starts_with(b"[") {
        let items: Vec<&RawValue> = serde_json::from_slice(document).map_err(broken)?;
        Ok(items.into_iter().map(owned).collect())
    } else if let Some(records) = exports().find_map(|export| (export.split)(document)) {
        Ok(records)
    } else {
        Ok(vec![owned(serde_json::from_slice(document).map_err(broken)?)])
    }
}
