//! As much of a run's files as a page can hold. Any of them may be absent, damaged or huge.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flow_bench_protocol::batch::RUNS_FOLDER;
use flow_bench_protocol::ledger::{Actor, LedgerLine};
use flow_bench_protocol::record::ConversationTurn;
use flow_bench_protocol::selection::GRADE_FILE;
use serde::de::DeserializeOwned;

use flow_bench_store::folder;

mod calls;
mod excerpt;

use self::calls::Call;
use self::excerpt::{Budget, Excerpt, clean};

/// The text that a page embeds, over all runs and for any one.
pub const PAGE_BYTES: usize = 6 << 20;
const RUN_BYTES: usize = 512 << 10;
/// A log is read up to this many times what may be kept of it, since most of a line is dropped or clipped.
const READ_AHEAD: usize = 32;
const MOST_TURN_FOLDERS: usize = 50;

pub const CONVERSATION: &str = "conversation.jsonl";
pub const EXCHANGES: &str = "exchanges.jsonl";
pub const DIFF: &str = "diff.patch";
const LEDGER: &str = "ledger.jsonl";
const OTHER_FILES: [&str; 7] =
    [GRADE_FILE, "score.json", "stages.json", "treatment.json", LEDGER, CONVERSATION, EXCHANGES];

/// Each text file: its title, its name, its share of a run's bytes in percent, and the end that is kept.
const DOCUMENTS: [(&str, &str, usize, Keep); 5] = [
    ("Diff", DIFF, 25, Keep::Start),
    ("Test output", "test.log", 4, Keep::End),
    ("The original tests' output", "original-tests.log", 3, Keep::End),
    ("Type check output", "typecheck.log", 3, Keep::End),
    ("PR text", "pr.md", 5, Keep::Start),
];
const CONVERSATION_PERCENT: usize = 25;
const CALLS_PERCENT: usize = 35;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keep {
    Start,
    End,
}

pub struct Document {
    pub title: &'static str,
    pub file: &'static str,
    pub excerpt: Excerpt<String>,
}

#[derive(Default)]
pub struct Evidence {
    /// The agent's requests.
    pub ledger: Excerpt<Vec<LedgerLine>>,
    pub conversation: Excerpt<Vec<ConversationTurn>>,
    pub calls: Excerpt<Vec<Call>>,
    pub documents: Vec<Document>,
    /// The files that are safe to link to, within the run's folder.
    pub files: Vec<String>,
    /// What could not be read, and why.
    pub problems: Vec<String>,
}

/// The bytes of text that each of so many runs may embed.
pub fn allowance(runs: usize) -> usize {
    (PAGE_BYTES / runs.max(1)).min(RUN_BYTES)
}

/// Whether the run has a folder inside the batch.
pub fn has_folder(dir: &Path, run: &str) -> bool {
    matches!(folder::locate(dir, &[RUNS_FOLDER, run]), Ok(Some((_, metadata))) if metadata.is_dir())
}

impl Evidence {
    pub fn load(dir: &Path, run: &str, allowance: usize) -> Self {
        if !has_folder(dir, run) {
            let problem = "The run has no folder inside this batch, so its files are not shown.";
            return Self { problems: vec![problem.into()], ..Self::default() };
        }
        let mut files = RunFiles { dir, run, problems: Vec::new() };
        let share = |percent: usize| allowance * percent / 100;

        let mut ledger = files.lines::<LedgerLine>(LEDGER, allowance * READ_AHEAD / 4);
        let by_seq: HashMap<_, _> = ledger.content.iter().map(|line| (line.seq, line)).collect();
        let exchanges = files.lines(EXCHANGES, share(CALLS_PERCENT) * READ_AHEAD);
        let calls = calls::gather(exchanges, &by_seq, share(CALLS_PERCENT));
        ledger.content.retain(|line| line.actor == Actor::Agent);

        let turns = files.lines(CONVERSATION, share(CONVERSATION_PERCENT) * READ_AHEAD);
        let documents = DOCUMENTS.into_iter().filter_map(|(title, file, percent, keep)| {
            Some(Document { title, file, excerpt: files.text(file, share(percent), keep)? })
        });
        Self {
            ledger,
            conversation: fit_conversation(turns, share(CONVERSATION_PERCENT)),
            calls,
            documents: documents.collect(),
            files: files.linkable(),
            problems: files.problems,
        }
    }
}

struct RunFiles<'a> {
    dir: &'a Path,
    run: &'a str,
    problems: Vec<String>,
}

impl RunFiles<'_> {
    fn read<T>(&mut self, name: &str, read: impl FnOnce(File, u64) -> io::Result<T>) -> Option<T> {
        let cause = match folder::open(self.dir, &[RUNS_FOLDER, self.run, name]) {
            Ok(file) => {
                let file = file?;
                match file.metadata().and_then(|metadata| read(file, metadata.len())) {
                    Ok(content) => return Some(content),
                    Err(error) => format!("cannot be read: {error}"),
                }
            }
            Err(error) => error.cause,
        };
        self.problems.push(format!("{name} {cause}."));
        None
    }

    fn text(&mut self, name: &str, most_bytes: usize, keep: Keep) -> Option<Excerpt<String>> {
        self.read(name, |mut file, size| {
            let surplus = size.saturating_sub(most_bytes as u64);
            file.seek(SeekFrom::Start(if keep == Keep::End { surplus } else { 0 }))?;
            let mut bytes = Vec::new();
            file.take(most_bytes as u64).read_to_end(&mut bytes)?;
            Ok(Excerpt { content: clean(&String::from_utf8_lossy(&bytes)), is_partial: surplus > 0 })
        })
    }

    /// The lines that parse, within the first `most_bytes`.
    fn lines<T: DeserializeOwned>(&mut self, name: &str, most_bytes: usize) -> Excerpt<Vec<T>> {
        let excerpt = self.read(name, |file, size| {
            let mut excerpt = Excerpt { content: Vec::new(), is_partial: size > most_bytes as u64 };
            for line in BufReader::new(file.take(most_bytes as u64)).split(b'\n') {
                match serde_json::from_slice(&line?) {
                    Ok(item) => excerpt.content.push(item),
                    Err(_) => excerpt.is_partial = true,
                }
            }
            Ok(excerpt)
        });
        excerpt.unwrap_or(Excerpt { content: Vec::new(), is_partial: false })
    }

    fn linkable(&self) -> Vec<String> {
        let kind = |path: &str| {
            let parts: Vec<_> = [RUNS_FOLDER, self.run].into_iter().chain(path.split('/')).collect();
            folder::locate(self.dir, &parts).ok().flatten().map(|(_, metadata)| metadata)
        };
        let turns = (1..=MOST_TURN_FOLDERS).map(|turn| format!("turn-{turn:02}"));
        let turns = turns.take_while(|turn| kind(turn).is_some());
        let of_turns =
            turns.flat_map(|turn| ["stream.jsonl", "stderr.txt"].map(|name| format!("{turn}/{name}")));
        let named = OTHER_FILES.into_iter().chain(DOCUMENTS.map(|(_, file, _, _)| file)).map(String::from);
        let has_content = |metadata: fs::Metadata| metadata.is_file() && metadata.len() > 0;
        named.chain(of_turns).filter(|path| kind(path).is_some_and(has_content)).collect()
    }
}

fn fit_conversation(turns: Excerpt<Vec<ConversationTurn>>, bytes: usize) -> Excerpt<Vec<ConversationTurn>> {
    let mut budget = Budget { left: bytes, ran_short: turns.is_partial };
    let longest = bytes / 8;
    let fit = |mut turn: ConversationTurn| {
        budget.admit_item().then(|| {
            turn.prompt = budget.take(&turn.prompt, longest);
            turn.message = budget.take(&turn.message, longest);
            turn
        })
    };
    let content = turns.content.into_iter().map_while(fit).collect();
    Excerpt { content, is_partial: budget.ran_short }
}
