//! A run's files, for its page. Any of them may be absent, damaged or huge.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flow_bench_base::limits::{LOG_BYTES, TEXT_FILE_BYTES, TRANSCRIPT_BYTES};
use flow_bench_base::text::{normalise, printable};
use flow_bench_protocol::job::grading::HIDDEN_LOG;
use flow_bench_protocol::stored::batch::RUNS_FOLDER;
use flow_bench_protocol::stored::ledger::{Exchange, LedgerLine};
use flow_bench_protocol::stored::record::ConversationTurn;
use flow_bench_protocol::stored::run_files::{CONVERSATION_FILE, EXCHANGES_FILE, LEDGER_FILE, PATCH_FILE};
use flow_bench_store::folder;
use serde::de::DeserializeOwned;

use crate::secrets;

/// Each text file: its title, its name, and how much of which end a page takes.
const DOCUMENTS: [(&str, &str, Keep); 6] = [
    ("Diff", PATCH_FILE, Keep::Start(TEXT_FILE_BYTES)),
    ("The hidden tests' output", HIDDEN_LOG, Keep::End(LOG_BYTES)),
    ("Test output", "test.log", Keep::End(LOG_BYTES)),
    ("The original tests' output", "original-tests.log", Keep::End(LOG_BYTES)),
    ("Type check output", "typecheck.log", Keep::End(LOG_BYTES)),
    ("PR text", "pr.md", Keep::Start(LOG_BYTES)),
];

#[derive(Clone, Copy)]
enum Keep {
    Start(usize),
    End(usize),
}

pub struct RunDocument {
    pub title: &'static str,
    pub file: &'static str,
    pub text: String,
    /// The file has more.
    pub is_partial: bool,
}

/// What was said and done.
#[derive(Default)]
pub struct Dialogue {
    pub ledger: Vec<LedgerLine>,
    pub exchanges: Vec<Exchange>,
    pub conversation: Vec<ConversationTurn>,
}

impl Dialogue {
    pub fn masked(
        ledger: Vec<LedgerLine>,
        mut exchanges: Vec<Exchange>,
        mut conversation: Vec<ConversationTurn>,
    ) -> Self {
        exchanges.iter_mut().for_each(secrets::mask_exchange);
        conversation.iter_mut().for_each(secrets::mask_turn);
        // The agent never saw a try that the provider broke, and the run's figures do not count it.
        let ledger = ledger.iter().filter_map(LedgerLine::own).collect();
        Self { ledger, exchanges, conversation }
    }
}

#[derive(Default)]
pub struct RunContents {
    pub dialogue: Dialogue,
    pub documents: Vec<RunDocument>,
    /// The files that are safe to link to, within the run's folder.
    pub files: Vec<String>,
    /// What could not be read, and why.
    pub problems: Vec<String>,
}

impl RunContents {
    pub fn load(dir: &Path, run: &str) -> Self {
        let Some(mut files) = RunFiles::open(dir, run) else {
            let problem = "The run has no folder inside this batch, so its files are not shown.";
            return Self { problems: vec![problem.into()], ..Self::default() };
        };
        let dialogue = Dialogue::masked(
            files.lines(LEDGER_FILE),
            files.lines(EXCHANGES_FILE),
            files.lines(CONVERSATION_FILE),
        );
        let documents = DOCUMENTS
            .into_iter()
            .filter_map(|(title, file, keep)| files.document(title, file, keep))
            .collect();
        Self { dialogue, documents, files: files.linkable(), problems: files.problems }
    }
}

/// What was first typed to the agent.
pub fn first_prompt(dir: &Path, run: &str) -> Option<String> {
    let turns: Vec<ConversationTurn> = RunFiles::open(dir, run)?.lines(CONVERSATION_FILE);
    let mut prompt = turns.into_iter().next()?.prompt;
    secrets::mask(&mut prompt);
    Some(prompt)
}

pub fn clean(text: &str) -> String {
    printable(&normalise(text))
}

struct RunFiles<'a> {
    dir: &'a Path,
    run: &'a str,
    names: Vec<String>,
    problems: Vec<String>,
}

impl<'a> RunFiles<'a> {
    fn open(dir: &'a Path, run: &'a str) -> Option<Self> {
        let (path, _) = folder::locate(dir, &[RUNS_FOLDER, run]).ok()??;
        Some(Self { dir, run, names: folder::entries(&path).ok()?, problems: Vec::new() })
    }

    fn read<T>(&mut self, name: &str, read: impl FnOnce(File, u64) -> io::Result<T>) -> Option<T> {
        if !self.names.iter().any(|found| found == name) {
            return None;
        }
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

    fn document(&mut self, title: &'static str, name: &'static str, keep: Keep) -> Option<RunDocument> {
        self.read(name, |mut file, size| {
            let (Keep::Start(most) | Keep::End(most)) = keep;
            let surplus = size.saturating_sub(most as u64);
            if matches!(keep, Keep::End(_)) {
                file.seek(SeekFrom::Start(surplus))?;
            }
            let mut bytes = Vec::new();
            file.take(most as u64).read_to_end(&mut bytes)?;
            let mut text = String::from_utf8_lossy(&bytes).into_owned();
            secrets::mask(&mut text);
            Ok(RunDocument { title, file: name, text: clean(&text), is_partial: surplus > 0 })
        })
    }

    /// The lines of a file that parse.
    fn lines<T: DeserializeOwned>(&mut self, name: &str) -> Vec<T> {
        let mut items = Vec::new();
        let is_whole = self.read(name, |file, size| {
            let mut is_whole = size <= TRANSCRIPT_BYTES as u64;
            for line in BufReader::new(file.take(TRANSCRIPT_BYTES as u64)).split(b'\n') {
                match serde_json::from_slice(&line?) {
                    Ok(item) => items.push(item),
                    Err(_) => is_whole = false,
                }
            }
            Ok(is_whole)
        });
        if is_whole == Some(false) {
            self.problems.push(format!("Part of {name} cannot be read, and is left out."));
        }
        items
    }

    /// A run's files have plain names, which need no encoding in a link.
    fn linkable(&self) -> Vec<String> {
        let is_plain = |name: &&String| {
            !name.starts_with('.')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        };
        let (turns, others): (Vec<_>, Vec<_>) =
            self.names.iter().filter(is_plain).partition(|name| name.starts_with("turn-"));
        let of_turns =
            turns.iter().flat_map(|turn| ["stream.jsonl", "stderr.txt"].map(|name| format!("{turn}/{name}")));
        let has_content = |path: &String| {
            let parts: Vec<_> = [RUNS_FOLDER, self.run].into_iter().chain(path.split('/')).collect();
            matches!(folder::locate(self.dir, &parts), Ok(Some((_, metadata))) if metadata.is_file() && metadata.len() > 0)
        };
        others.into_iter().cloned().chain(of_turns).filter(has_content).collect()
    }
}
