//! Transcripts of work that no gateway saw, read into one shape.
//!
//! A reader reports what a record states, once for each time that it is stated. Merging repeats and
//! weighing one figure against another is for whoever has the whole session.

use std::collections::BTreeMap;

use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::prices::{Billed, Iteration};
use flow_bench_protocol::stored::usage::{Tokens, Usage, Usd};
use jiff::Timestamp;
use serde_json::Value;

use crate::cli::deed::Deed;
use crate::cli::source::Part;

/// Milliseconds since 1970.
pub type Millis = i64;

/// How a CLI's transcripts lie on disk.
pub struct Files {
    /// The commands whose output is a transcript.
    pub commands: &'static [&'static str],
    pub stored: Stored,
    /// How the names end of JSON files that it keeps among its logs, and that are no logs.
    pub sidecars: &'static [&'static str],
    /// Where the subagents of `NAME.jsonl` have their logs, under `NAME/`.
    pub subagent_folder: Option<&'static str>,
    pub export: Option<Export>,
    pub database: Option<Database>,
}

/// Where a CLI keeps its logs on a person's machine.
pub struct Stored {
    /// Names the folder, in place of `usual_folder`.
    pub variable: &'static str,
    /// Under the home folder.
    pub usual_folder: &'static str,
    /// Under that folder.
    pub paths: &'static [&'static str],
}

/// How to read the sessions of a SQLite database.
pub struct Database {
    /// The tables by which the database is known.
    pub tables: &'static [&'static str],
    /// A query for the id of each session.
    pub sessions: &'static str,
    /// Queries that take a session's id, and give its records in order.
    pub records: &'static [&'static str],
    /// A table that some releases have, and a query for the sessions in it that `records` cannot read.
    pub unread_sessions: (&'static str, &'static str),
}

/// A session as one JSON object, which may be on one line.
pub struct Export {
    pub first_bytes: &'static [u8],
    /// An export's records; `None` for any other document.
    pub split: fn(&[u8]) -> Option<Vec<String>>,
}

/// A kind of transcript.
#[derive(Debug)]
pub struct Format {
    pub name: &'static str,
    pub writer: AgentKind,
    /// A stream is what a CLI prints; a log is what it stores.
    pub is_stream: bool,
    /// Whether its totals count the work of subagents and compactions.
    pub covers_subagents: bool,
    /// What every such transcript leaves out.
    pub caveat: Option<&'static str>,
    pub reader: fn() -> Box<dyn Reader>,
}

/// What the first records of a file say it is.
#[derive(Clone, Debug)]
pub struct Head {
    pub format: &'static Format,
    /// Without it, a later record may tell more.
    pub session: Option<String>,
    /// The session that started this one as a subagent.
    pub parent: Option<String>,
    pub started: Option<Millis>,
    pub fork: Option<LoggedFork>,
    /// The folder that the session worked in.
    pub project: Option<String>,
}

/// A session whose log begins with a copy of another's history.
#[derive(Clone, Debug, Default)]
pub struct LoggedFork {
    /// The other session, if the log names it.
    pub origin: Option<String>,
    pub at: Option<Millis>,
}

impl Head {
    pub(crate) fn new(format: &'static Format, session: &Value, record: &Value) -> Self {
        let stamp = &record["timestamp"];
        let started = stamp.as_i64().or_else(|| millis(stamp.as_str()?));
        let places = ["/cwd", "/payload/cwd", "/info/directory", "/info/path/cwd"];
        let project = places.iter().find_map(|place| record.pointer(place)?.as_str()).map(Into::into);
        Self { format, session: session.as_str().map(Into::into), parent: None, started, fork: None, project }
    }

    pub(crate) fn child_of(self, parent: &Value) -> Self {
        Self { parent: parent.as_str().map(Into::into), ..self }
    }
}

#[derive(Debug)]
pub enum Fact {
    /// Someone typed to the agent.
    Prompt {
        command: Option<String>,
        at: Option<Millis>,
    },
    /// The CLI set the agent going, perhaps after a long rest.
    Woken {
        at: Option<Millis>,
    },
    /// The command that was just typed runs in a subagent, and the main thread makes no request for it.
    CommandDelegated {
        at: Option<Millis>,
    },
    /// The session was at work at this time, as when a tool began or ended.
    Busy(Millis),
    /// The session had a history before the transcript's first record.
    Midway,
    Response(LoggedResponse),
    /// A request that the CLI made for itself, outside every conversation, such as for a summary.
    SideCall(LoggedResponse),
    /// This fact follows the response that asked for the skill.
    Loaded {
        skill: String,
        by_subagent: bool,
    },
    /// A skill's text, as the model got it.
    SkillText {
        skill: String,
        text: String,
    },
    /// The same as [`Fact::Added`], for the result of a call whose `paths` may be a skill's files.
    Printed {
        subagent: Option<String>,
        part: Part,
        paths: Vec<String>,
        text: String,
    },
    /// The name under which the subagent of a call keeps its own log.
    Delegated {
        call: String,
        subagent: String,
    },
    /// Something joined a conversation, and its next request carries it.
    Added {
        /// As in [`LoggedResponse::subagent`].
        subagent: Option<String>,
        part: Part,
    },
    /// A conversation's history gave way to a summary.
    Cleared {
        subagent: Option<String>,
    },
    /// The CLI took old tool results out of a conversation.
    Pruned {
        subagent: Option<String>,
    },
    /// The plain names of the skills that the model was offered.
    Offered(Vec<String>),
    Totals(Box<Totals>),
    /// The CLI had the history summarised, in a request that has no record.
    Compacted,
    /// A response broke off, and the CLI's total has only a guess at its output.
    Interrupted,
    /// A turn ended in an error or at a limit.
    Failed,
    /// The transcript stops in the middle of a turn.
    Unfinished,
}

/// All or part of what a model answered to one request.
#[derive(Debug, Default)]
pub struct LoggedResponse {
    /// The same in every record of one response; `None` if the transcript gives it none.
    pub id: Option<String>,
    /// The subagent's name, or the id of the call that started it; empty if it has neither.
    pub subagent: Option<String>,
    pub model: Option<String>,
    pub metering: Metering,
    /// The parts of its usage, if it has several.
    pub iterations: Vec<Iteration>,
    pub identity: Option<Box<ResponseIdentity>>,
    /// What the CLI said it cost.
    pub usd: Option<Usd>,
    pub calls: Vec<LoggedCall>,
    /// The model thought first, and the transcript may not show at what length.
    pub has_reasoning: bool,
    /// The model was asked for a summary of the history, and for nothing else.
    pub is_summary: bool,
    pub at: Option<Millis>,
}

/// Tells a response from its copy where a fork gives the copy a new id.
#[derive(Debug)]
pub struct ResponseIdentity {
    pub own: String,
    /// What `own` was in the session that it may have been copied from.
    pub original: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Metering {
    Final(Billed),
    /// Stated as the response began, so the output is too low.
    Early(Billed),
    #[default]
    Missing,
    /// The format has usage only for a whole turn, and does not show where a request ends.
    ByTurn,
}

#[derive(Debug)]
pub struct LoggedCall {
    pub id: String,
    /// Whether it can start a subagent.
    pub delegates: bool,
    pub deed: Deed,
    pub at: Option<Millis>,
}

/// A CLI's own running total.
#[derive(Debug)]
pub struct Totals {
    /// The same if the record is repeated.
    pub id: Option<String>,
    pub session: String,
    pub scope: TotalScope,
    pub process: CliProcess,
    pub running: StatedSpend,
    /// What is new in `running`, where the CLI says so.
    pub added: Option<StatedSpend>,
    /// The main thread's share of this turn.
    pub main_thread: Option<Tokens>,
    pub seconds: Option<f64>,
    /// The total closes work that a background task set off, and no new prompt.
    pub continues_turn: bool,
}

impl Totals {
    /// Whether the CLI says that only a part of the total is new.
    pub fn includes_earlier_turns(&self) -> bool {
        let all_and_new = self.running.tokens.zip(self.added.as_ref());
        all_and_new.is_some_and(|(all, new)| new.tokens != Some(all))
    }
}

/// How far back a running total reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TotalScope {
    Process,
    /// Across resumes.
    Session,
    /// The same, but stored in a log, where it marks no end of a turn.
    Log,
    /// The scope depends on a version that the transcript does not state.
    Unknown,
}

/// Whether a total comes from the same process as the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CliProcess {
    New,
    Same,
    Unsure,
}

#[derive(Clone, Debug, Default)]
pub struct StatedSpend {
    pub tokens: Option<Tokens>,
    pub usd: Option<Usd>,
    /// Empty if the CLI names no model.
    pub models: BTreeMap<String, Usage>,
}

/// Why a record gave no facts.
#[derive(Debug, PartialEq, Eq)]
pub enum Unread {
    /// The record has this type, which is new or foreign.
    Unknown(String),
    Malformed,
}

/// Reads one file's records in order.
pub trait Reader {
    fn read(&mut self, record: &str, facts: &mut Vec<Fact>) -> Result<(), Unread>;
    fn finish(&mut self, facts: &mut Vec<Fact>);
}

impl From<serde_json::Error> for Unread {
    fn from(_: serde_json::Error) -> Self {
        Self::Malformed
    }
}

pub(crate) fn millis(timestamp: &str) -> Option<Millis> {
    timestamp.parse().ok().map(Timestamp::as_millisecond)
}

pub(crate) fn skill_text(skill: &str, text: &str) -> Fact {
    Fact::SkillText { skill: skill.into(), text: text.into() }
}

pub(crate) fn loaded(skill: &str) -> Fact {
    Fact::Loaded { skill: skill.into(), by_subagent: false }
}

/// For a transcript that has one conversation.
pub(crate) fn added(part: Part) -> Fact {
    Fact::Added { subagent: None, part }
}
