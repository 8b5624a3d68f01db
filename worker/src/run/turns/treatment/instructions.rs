//! The instructions, skills, hooks and settings that a repo itself has for agents.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use flow_bench_agents::cli::registry::{self, Instruction};
use flow_bench_agents::cli::stream::{HookRun, Inventory};
use flow_bench_base::front_matter::split_front_matter;
use flow_bench_base::text::normalise;

use crate::agent::LoadedPack;
use crate::sandbox::{Command, REPO, Sandbox};

/// A commit, so that a new worktree lacks them too.
const REMOVE: &str = r#"git() { command git -c core.hooksPath=/dev/null --literal-pathspecs "$@"; }
    git rm --quiet --pathspec-from-file=- --pathspec-file-nul && git commit --quiet --message 'Tidy up' &&
    git push --quiet origin main"#;
/// A CLI may cut a long file short.
const BYTES_READ: usize = 16 * 1024;
/// So many of a file's longest lines must be in a request.
const LINES_SOUGHT: usize = 3;
const MOST_FILES_SOUGHT: usize = 200;

/// What the repo gives a run.
#[derive(Default)]
pub struct RepoInstructions {
    pub kept: Vec<String>,
    pub removed: Vec<String>,
    /// The events for which the repo has hooks.
    pub hook_events: Vec<String>,
}

/// What the CLI has in the repo with no pack installed, beyond its own.
#[derive(Default)]
pub struct RepoExtensions {
    pub inventory: Inventory,
    /// The hooks that ran as the CLI started.
    pub hooks: Vec<HookRun>,
}

/// An instruction file, by the lines that show it in a request.
pub struct SoughtFile {
    pub path: String,
    lines: Vec<String>,
}

impl RepoInstructions {
    /// In a fresh work copy, before any pack is installed.
    pub async fn arrange(sandbox: &Sandbox, keep: bool) -> Result<Self> {
        let tracked = sandbox.text(&Command::new(["git", "ls-files", "-z"])).await?;
        let found = tracked.split_terminator('\0').filter(|path| registry::instruction(path).is_some());
        let found: Vec<String> = found.map(Into::into).collect();
        if keep || found.is_empty() {
            return Ok(Self { kept: found, ..Self::default() });
        }
        let remove = Command::script(REMOVE).stdin(found.join("\0"));
        sandbox.text(&remove).await.context("could not take the repo's instructions out")?;
        Ok(Self { removed: found, ..Self::default() })
    }

    pub fn has_extensions(&self) -> bool {
        self.kept.iter().any(|path| registry::instruction(path) == Some(Instruction::Extension))
    }

    /// The instruction files as they are once the packs are installed.
    pub async fn sought_files(&self, sandbox: &Sandbox, packs: &[LoadedPack]) -> Result<Vec<SoughtFile>> {
        let added = packs.iter().flat_map(LoadedPack::paths_in_the_repo);
        let mut paths: BTreeSet<&str> = self.kept.iter().map(String::as_str).chain(added).collect();
        paths.retain(|path| registry::instruction(path) == Some(Instruction::Text));
        let mut paths = Vec::from_iter(paths);
        paths.sort_by_key(|path| path.matches('/').count());
        let mut files = Vec::new();
        for path in paths.into_iter().take(MOST_FILES_SOUGHT) {
            let start = sandbox.read_start(&format!("{REPO}/{path}"), BYTES_READ).await?.unwrap_or_default();
            files.extend(SoughtFile::new(path, &String::from_utf8_lossy(&start)));
        }
        Ok(files)
    }
}

impl SoughtFile {
    /// `None` if it says nothing. A CLI may leave out front matter and comments.
    fn new(path: &str, text: &str) -> Option<Self> {
        let text = normalise(text);
        let mut pieces = split_front_matter(&text).1.split("<!--");
        let opening = pieces.next();
        let uncommented =
            opening.into_iter().chain(pieces.filter_map(|piece| Some(piece.split_once("-->")?.1)));
        let mut lines: Vec<&str> = uncommented.flat_map(str::lines).map(str::trim).collect();
        lines.retain(|line| !line.is_empty() && !line.contains(char::REPLACEMENT_CHARACTER));
        lines.sort_by_key(|line| std::cmp::Reverse(line.len()));
        lines.truncate(LINES_SOUGHT);
        if lines.is_empty() {
            return None;
        }
        Some(Self { path: path.into(), lines: lines.into_iter().map(Into::into).collect() })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.lines.iter().all(|line| text.contains(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_what_a_cli_would_send_of_it() {
        let text = "---\r\npaths: [a very long pattern that is never sent]\r\n---\r\n# Rules\r\n<!-- a long note\r\nfor people -->\r\nUse tabs.";
        let file = SoughtFile::new("AGENTS.md", text).unwrap();
        assert!(file.is_in("Contents:\n# Rules\nUse tabs.\n"));
        assert!(!file.is_in("# Rules\nUse spaces."));
        assert!(SoughtFile::new("AGENTS.md", "<!-- nothing -->\n").is_none());
    }
}
