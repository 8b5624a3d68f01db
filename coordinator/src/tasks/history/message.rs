//! What a change's authors said of it.

use flow_bench_base::text::clip;

use super::change::Change;
use super::source::Source;
use crate::failure::Result;
use flow_bench_source::diff;

const MOST_COMMITS: &str = "--max-count=20";
const MOST_NOTE_CHARS: usize = 2_000;
/// These lines name people and places, and say nothing of the change.
const LEFT_OUT: [&str; 6] = [
    "merge pull request #",
    "merge branch ",
    "merge remote-tracking ",
    "co-authored-by:",
    "signed-off-by:",
    "reviewed-by:",
];
const CHANGELOGS: [&str; 5] = ["changes", "changelog", "history", "news", ".changeset/"];

/// The messages of its commits, a merge's own first, and what it adds to the changelog.
pub fn of(source: &Source, change: &Change) -> Result<String> {
    let range = format!("{}..{}", change.span.base, change.span.tip);
    let log = source.ask(&["log", "-z", "--no-show-signature", "--format=%B", MOST_COMMITS, &range, "--"])?;
    let mut parts: Vec<String> = Vec::new();
    for message in log.split('\0') {
        let is_kept = |line: &&str| !LEFT_OUT.iter().any(|start| line.to_lowercase().starts_with(start));
        let message = message.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
        let message = message.trim();
        if !message.is_empty() && !parts.iter().any(|part| part.contains(message)) {
            parts.push(message.into());
        }
    }
    let patch = String::from_utf8_lossy(&change.patch);
    let is_changelog = |path: &str| {
        let path = path.to_lowercase();
        CHANGELOGS.iter().any(|name| path.starts_with(name))
            && (path.ends_with(".md") || path.ends_with(".rst"))
    };
    let changelogs = diff::files(&patch).into_iter().filter(|file| is_changelog(&file.path));
    let note = changelogs.flat_map(|file| file.marked('+')).collect::<Vec<_>>().join("\n");
    if !note.trim().is_empty() {
        parts.push(format!("For the changelog:\n\n{}", clip(note.trim(), MOST_NOTE_CHARS)));
    }
    if parts.is_empty() {
        parts.push(source.ask(&[
            "log",
            "--max-count=1",
            "--no-show-signature",
            "--format=%s",
            &change.span.tip,
        ])?);
    }
    Ok(parts.join("\n\n"))
}
