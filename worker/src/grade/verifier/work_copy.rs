//! Puts a patch on a verifier's work copy, and takes parts of it off again.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use flow_bench_base::limits::DIFF_BYTES;
use flow_bench_protocol::job::Fault;

use super::test_files::tests_among;
use crate::failure::blame;
use crate::sandbox::{Command, REPO, Sandbox};
use flow_bench_protocol::stored::score::{DiffStat, FileKind, LineCounts};
use flow_bench_source::change::{Change, diff_stat};
use flow_bench_source::diff;
use flow_bench_syntax::{Code, MOST_BYTES};

pub const PATCH: &str = "/harness/run.patch";
/// The upstream, untouched.
pub const BASE: &str = "/env/repo";
const APPLY_PATIENCE: Duration = Duration::from_secs(300);
/// More Rust files in one patch are a vendored package.
const MOST_PARSED: usize = 500;

/// What a patch did to the work copy.
#[derive(Default)]
pub struct Applied {
    pub changes: Vec<Change>,
    /// The upstream's files that it changes, deletes or moves away.
    pub altered: BTreeSet<String>,
    /// The patch's paths that are tests, or support them.
    pub tests: BTreeSet<String>,
    /// The patch's changed lines that are tests inside source files.
    pub inline_tests: LineCounts,
    /// False if the disk filled first.
    pub fits: bool,
}

impl Applied {
    pub fn paths(&self) -> BTreeSet<&str> {
        let patched = self.changes.iter().map(|change| change.path.as_str());
        patched.chain(self.altered.iter().map(String::as_str)).collect()
    }

    pub fn diff_stat(&self) -> DiffStat {
        let mut stat = diff_stat(&self.changes, &self.tests);
        let LineCounts { added, removed, .. } = self.inline_tests;
        if let Some(source) = stat.by_kind.get_mut(&FileKind::Source).filter(|_| added + removed > 0) {
            (source.added, source.removed) =
                (source.added.saturating_sub(added), source.removed.saturating_sub(removed));
            let tests = stat.by_kind.entry(FileKind::Tests).or_default();
            (tests.added, tests.removed) = (tests.added + added, tests.removed + removed);
        }
        stat
    }

    /// Makes these of its paths what they are in the upstream.
    pub async fn revert(&self, sandbox: &Sandbox, paths: &[&str]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let (altered, added): (Vec<&str>, Vec<&str>) =
            paths.iter().partition(|path| self.altered.contains(**path));
        sandbox.text(&for_each(["rm", "-rf", "--"], added.into_iter())).await?;
        let check_out =
            ["git", "-c", "core.hooksPath=/dev/null", "--literal-pathspecs", "checkout", "HEAD", "--"];
        sandbox.text(&for_each(check_out, altered.into_iter())).await?;
        Ok(())
    }

    /// Takes off all of it, and what has been written since. Its paths are named, since git may ignore them.
    pub async fn reset(&self, sandbox: &Sandbox) -> Result<()> {
        sandbox.text(&for_each(["rm", "-rf", "--"], self.paths().into_iter())).await?;
        let reset = "git -c core.hooksPath=/dev/null reset --quiet --hard && git clean --quiet -fd";
        sandbox.text(&Command::script(reset)).await?;
        Ok(())
    }
}

/// `earlier` is what the same patch did before, if it has been applied.
pub async fn apply(sandbox: &Sandbox, patch: Bytes, earlier: &Applied) -> Result<Applied> {
    // The second try is for a checkout whose line endings git has converted.
    let script = r#"cat >"$1" || exit; grep -q . "$1" || exit 0
        apply() { git apply --whitespace=nowarn "$@"; }
        apply --numstat -z "$1" && { apply "$1" || apply --ignore-whitespace "$1"; }"#;
    let apply = Command::script(script).args([PATCH]).stdin(patch.clone());
    let (exit, numstat) = sandbox.run(&apply, DIFF_BYTES, APPLY_PATIENCE).await?;
    let changes = Change::parse_all(&String::from_utf8_lossy(&numstat));
    if exit.ran_out_of_disk() {
        return Ok(Applied { changes, ..Applied::default() });
    }
    if !exit.success() {
        return Err(blame(Fault::Input, format!("the patch does not apply to the upstream: git {exit}")));
    }
    let altered =
        sandbox.text(&Command::new(["git", "diff", "--name-only", "--no-renames", "-z", "HEAD"])).await?;
    let altered = altered.split_terminator('\0').map(Into::into).collect();
    let mut applied = Applied { changes, altered, tests: earlier.tests.clone(), fits: true, ..*earlier };
    if !earlier.fits {
        applied.tests = tests_among(sandbox, &applied.paths(), &applied.altered).await?;
        applied.inline_tests =
            inline_tests(sandbox, &String::from_utf8_lossy(&patch), &applied.tests).await?;
    }
    Ok(applied)
}

/// A removed line is a test's if the line that now follows it is.
async fn inline_tests(sandbox: &Sandbox, patch: &str, tests: &BTreeSet<String>) -> Result<LineCounts> {
    let mut counts = LineCounts::default();
    let source = diff::files(patch)
        .into_iter()
        .filter(|file| file.path.ends_with(".rs") && !tests.contains(&file.path));
    for file in source.take(MOST_PARSED) {
        let lines = read_code(sandbox, REPO, &file.path)
            .await?
            .map(|code| code.inline_test_lines())
            .unwrap_or_default();
        for line in file.lines().iter().filter(|line| lines.contains(&line.number)) {
            counts.added += u64::from(line.sign == '+');
            counts.removed += u64::from(line.sign == '-');
        }
    }
    Ok(counts)
}

/// `None` if there is no such file under `root`, or it cannot be parsed.
pub async fn read_code(sandbox: &Sandbox, root: &str, path: &str) -> Result<Option<Code>> {
    let Some(bytes) = sandbox.read_start(&format!("{root}/{path}"), MOST_BYTES + 1).await? else {
        return Ok(None);
    };
    let path = path.to_owned();
    Ok(tokio::task::spawn_blocking(move || Code::parse(&path, bytes)).await.unwrap_or_default())
}

fn for_each<'a, const N: usize>(command: [&str; N], paths: impl Iterator<Item = &'a str>) -> Command {
    let list: String = paths.flat_map(|path| [path, "\0"]).collect();
    Command::new(["xargs", "-0", "-r"]).args(command).stdin(list)
}
