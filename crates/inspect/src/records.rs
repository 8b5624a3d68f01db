//! A transcript as a series of JSON records, in bounded memory: a file's lines, the items of its one
//! document, or a session's rows in a database.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flow_bench_agents::cli::log::Export;
use flow_bench_agents::cli::registry;
use flow_bench_base::limits::{MESSAGE_BYTES, STREAM_LINE_BYTES, describe};
use serde_json::value::RawValue;

use crate::database::{self, StoredSession};
use crate::error::InspectError;

const BUFFER_BYTES: usize = 1 << 16;
const START_BYTES: u64 = 1 << 12;
const DOCUMENT_BYTES: usize = MESSAGE_BYTES;
const ZSTD_FIRST_BYTES: &[u8] = b"\x28\xb5\x2f\xfd";

pub enum RawRecord<'a> {
    Whole(&'a [u8]),
    /// The file ends without a newline, or cannot be read further, so this may have been cut short.
    Unterminated(&'a [u8]),
    Oversized,
}

impl RawRecord<'_> {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Whole(bytes) | Self::Unterminated(bytes) => str::from_utf8(bytes).ok(),
            Self::Oversized => None,
        }
    }
}

/// What is wrong with a file as a whole. Its records are still read as far as they go.
pub type Flaw = Option<String>;

/// Hands over the records of a file, or of one session in it, until `take` has had enough.
pub fn read(
    path: &Path,
    stored: Option<&StoredSession>,
    mut take: impl FnMut(RawRecord<'_>) -> ControlFlow<()>,
) -> Result<Flaw, InspectError> {
    let Some(session) = stored else {
        return read_file(path, take).map_err(|error| InspectError::unreadable(path, &error));
    };
    let rows = database::DatabaseReader::open(path)
        .and_then(|it| it.records(session, |row| take(RawRecord::Whole(row))));
    Ok(rows.err().map(|error| {
        let _ = take(RawRecord::Unterminated(b""));
        error.to_string()
    }))
}

fn read_file(path: &Path, mut take: impl FnMut(RawRecord<'_>) -> ControlFlow<()>) -> io::Result<Flaw> {
    let mut text = open_text(path)?;
    let mut flaw = None;
    if text.fill_buf().is_ok_and(begins_a_document) {
        match items(text) {
            Ok(items) => {
                let _ = items.iter().try_for_each(|item| take(RawRecord::Whole(item.as_bytes())));
                return Ok(None);
            }
            // A stream may have a line such as `[warn] …` before it.
            Err(why) => flaw = Some(why),
        }
        text = open_text(path)?;
    }
    let mut line = Vec::new();
    loop {
        match next_line(&mut text, &mut line) {
            Ok(Some(record)) => {
                if take(record).is_break() {
                    return Ok(flaw);
                }
            }
            Ok(None) => return Ok(flaw),
            // A compressed file that is cut short or damaged keeps the records before that place.
            Err(error) => {
                let _ = take(RawRecord::Unterminated(b""));
                return Ok(Some(damaged(error)));
            }
        }
    }
}

fn damaged(error: io::Error) -> String {
    format!("it is damaged: {error}")
}

/// The file as UTF-8, whether it is compressed, as Codex's older logs are, or UTF-16, as PowerShell saves a
/// command's output.
fn open_text(path: &Path) -> io::Result<impl BufRead + use<>> {
    let mut file = BufReader::new(File::open(path)?);
    let bytes: Box<dyn Read> = if file.fill_buf()?.starts_with(ZSTD_FIRST_BYTES) {
        Box::new(zstd::Decoder::with_buffer(file)?)
    } else {
        Box::new(file)
    };
    let mut rest = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    // The decoder's first read may give as few as three bytes, which are too few to tell a document by.
    // An error comes again when the rest is read.
    let mut start = Vec::new();
    let _ = rest.by_ref().take(START_BYTES).read_to_end(&mut start);
    Ok(BufReader::with_capacity(BUFFER_BYTES, io::Cursor::new(start).chain(rest)))
}

fn next_line<'a>(file: &mut impl BufRead, line: &'a mut Vec<u8>) -> io::Result<Option<RawRecord<'a>>> {
    line.clear();
    loop {
        let buffer = file.fill_buf()?;
        if buffer.is_empty() {
            return Ok(Some(line.trim_ascii()).filter(|rest| !rest.is_empty()).map(RawRecord::Unterminated));
        }
        let end = memchr::memchr(b'\n', buffer);
        let taken = end.unwrap_or(buffer.len());
        if line.len() + taken > STREAM_LINE_BYTES {
            file.skip_until(b'\n')?;
            return Ok(Some(RawRecord::Oversized));
        }
        line.extend_from_slice(&buffer[..taken]);
        file.consume(taken + usize::from(end.is_some()));
        match end {
            Some(_) if line.trim_ascii().is_empty() => line.clear(),
            Some(_) => return Ok(Some(RawRecord::Whole(line.trim_ascii()))),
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

fn items(text: impl Read) -> Result<Vec<String>, String> {
    let mut bytes = Vec::new();
    text.take(DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(damaged)?;
    let document = &bytes[..];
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
