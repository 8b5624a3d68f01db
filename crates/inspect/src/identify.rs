//! What a file holds, by its content.

use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use flow_bench_agents::cli::log::{Files, Head, LoggedFork, Millis};
use flow_bench_agents::cli::registry;
use flow_bench_base::limits::{STREAM_LINE_BYTES, describe};
use flow_bench_base::text::count;
use jiff::Timestamp;

use crate::database::{self, StoredSession};
use crate::error::InspectError;
use crate::records::{self, RawRecord};

/// Hooks and bookkeeping can come before the first record that gives a transcript away.
const RECORDS_TO_TELL: usize = 200;

pub struct Transcript {
    pub path: PathBuf,
    /// Only where the file is a database.
    pub stored: Option<StoredSession>,
    pub head: Head,
    /// The session is a fork of one whose log is not among the files.
    pub origin_is_missing: bool,
}

impl Transcript {
    /// A transcript with no times has that of its file.
    pub fn began(&self) -> Option<Millis> {
        let modified = || Timestamp::try_from(self.path.metadata().ok()?.modified().ok()?).ok();
        self.head.started.or_else(|| Some(modified()?.as_millisecond()))
    }

    pub fn session_name(&self) -> String {
        let id = self.head.parent.as_ref().or(self.head.session.as_ref());
        id.cloned().unwrap_or_else(|| self.path.display().to_string())
    }
}

#[derive(Default)]
pub struct FileContents {
    pub transcripts: Vec<Transcript>,
    /// Why the file, or a part of it, gives no transcript.
    pub refusal: Option<NoTranscript>,
}

#[derive(Clone)]
pub enum NoTranscript {
    /// The file is sound, and holds something else or nothing.
    OtherKind(String),
    /// Nobody can tell what the file holds.
    Unreadable(String),
}

pub fn contents(path: &Path) -> Result<FileContents, InspectError> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(database::FIRST_BYTES.len() as u64).read_to_end(&mut start))
        .map_err(|error| InspectError::unreadable(path, &error))?;
    if start == database::FIRST_BYTES {
        let unreadable = |error| NoTranscript::Unreadable(format!("SQLite cannot read it: {error}")).into();
        return Ok(of_database(path).unwrap_or_else(unreadable));
    }
    let mut guess = Guess::default();
    let flaw = records::read(path, None, |record| guess.take(&record))?;
    Ok(match guess.head {
        Some(head) => FileContents { transcripts: vec![transcript(path, None, head)], refusal: None },
        None => flaw.map_or(guess.refusal, NoTranscript::Unreadable).into(),
    })
}

impl From<NoTranscript> for FileContents {
    fn from(refusal: NoTranscript) -> Self {
        Self { transcripts: Vec::new(), refusal: Some(refusal) }
    }
}

fn transcript(path: &Path, stored: Option<StoredSession>, head: Head) -> Transcript {
    Transcript { path: path.into(), stored, head, origin_is_missing: false }
}

fn of_database(path: &Path) -> rusqlite::Result<FileContents> {
    let reader = database::DatabaseReader::open(path)?;
    let tables = reader.ids("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
    let has = |table: &&str| tables.iter().any(|name| name == table);
    let mut schemas = layouts().filter_map(|files| files.database.as_ref());
    let Some(schema) = schemas.find(|schema| schema.tables.iter().all(has)) else {
        return Ok(NoTranscript::OtherKind(format!("its tables are not those of {}", cli_titles())).into());
    };
    let mut contents = FileContents::default();
    let mut unread = 0;
    for id in reader.ids(schema.sessions)? {
        let session = StoredSession { schema, id };
        let mut guess = Guess::default();
        reader.records(&session, |row| guess.take(&RawRecord::Whole(row)))?;
        match guess.head {
            Some(head) => contents.transcripts.push(transcript(path, Some(session), head)),
            None => unread += 1,
        }
    }
    let (table, query) = schema.unread_sessions;
    if has(&table) {
        unread += reader.ids(query)?.len();
    }
    if unread > 0 {
        let sessions = count(unread, "session");
        contents.refusal = Some(NoTranscript::Unreadable(format!("it has {sessions} in an unknown form")));
    } else if contents.transcripts.is_empty() {
        contents.refusal = Some(NoTranscript::OtherKind("it has no session".into()));
    }
    Ok(contents)
}

/// What the records so far suggest.
struct Guess {
    head: Option<Head>,
    /// Applies while there is no `head`.
    refusal: NoTranscript,
    has_json: bool,
    records: usize,
}

impl Default for Guess {
    fn default() -> Self {
        Self {
            head: None,
            refusal: NoTranscript::OtherKind("it is empty".into()),
            has_json: false,
            records: 0,
        }
    }
}

impl Guess {
    fn take(&mut self, record: &RawRecord<'_>) -> ControlFlow<()> {
        let json = record.text().and_then(|text| serde_json::from_str(text).ok());
        self.has_json |= json.is_some();
        match json.as_ref().and_then(|json| registry::ALL.iter().find_map(|cli| (cli.head)(json))) {
            Some(mut head) if head.session.is_some() => {
                // A log that was opened after its first message has copied that message.
                let opened = self.head.as_ref().and_then(|guess| guess.started);
                if !head.format.is_stream && head.started.is_some() && opened > head.started {
                    head.fork.get_or_insert_with(LoggedFork::default).at = opened;
                }
                self.head = Some(head);
                return ControlFlow::Break(());
            }
            Some(head) => {
                let says_little = |guess: &Head| !guess.format.is_stream && guess.started.is_none();
                if head.format.is_stream || self.head.as_ref().is_none_or(says_little) {
                    self.head = Some(head);
                }
            }
            None if self.has_json => {
                self.refusal = NoTranscript::OtherKind(format!("its JSON is not that of {}", cli_titles()));
            }
            None if matches!(record, RawRecord::Oversized) => {
                let limit = describe(STREAM_LINE_BYTES);
                self.refusal = NoTranscript::Unreadable(format!("a line is longer than {limit}"));
            }
            None => self.refusal = NoTranscript::Unreadable("it is not JSON".into()),
        }
        self.records += 1;
        if self.records < RECORDS_TO_TELL { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

pub fn layouts() -> impl Iterator<Item = &'static Files> {
    registry::ALL.iter().map(|cli| &cli.profile().transcripts)
}

fn cli_titles() -> String {
    either(registry::ALL.iter().map(|cli| cli.profile().title.into()))
}

/// As in `a, b or c`.
pub fn either(choices: impl Iterator<Item = String>) -> String {
    let mut choices: Vec<String> = choices.collect();
    let last = choices.pop().unwrap_or_default();
    format!("{} or {last}", choices.join(", "))
}
