//! Puts a patch on a verifier's work copy, and takes parts of it off again.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use flow_bench_base::limits::DIFF_BYTES;
use flow_bench_protocol::job::Fault;

use super::test_files::tests_among;
use crate::failure::blame;
use crate::sandbox::{Command, Sandbox};
use flow_bench_source::change::Change;

pub const PATCH: &str = "/harness/run.patch";
/// The upstream, untouched.
pub const BASE: &str = "/env/repo";
const APPLY_PATIENCE: Duration = Duration::from_secs(300);

/// What a patch did to the work copy.
#[derive(Default)]
pub struct Applied {
    pub changes: Vec<Change>,
    /// The upstream's files that it changes, deletes or moves away.
    pub altered: BTreeSet<String>,
    /// Those of its paths that are tests, or support them.
    pub tests: BTreeSet<String>,
    /// False if the disk filled first.
    pub fits: bool,
}

impl Applied {
    pub fn paths(&self) -> BTreeSet<&str> {
        let patched = self.changes.iter().map(|change| change.path.as_str());
        patched.chain(self.altered.iter().map(String::as_str)).collect()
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
    let apply = Command::script(script).args([PATCH]).stdin(patch);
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
    let mut applied = Applied { changes, altered, tests: earlier.tests.clone(), fits: true };
    if !earlier.fits {
        applied.tests = tests_among(sandbox, &applied.paths(), &applied.altered).await?;
    }
    Ok(applied)
}

fn for_each<'a, const N: usize>(command: [&str; N], paths: impl Iterator<Item = &'a str>) -> Command {
    let list: String = paths.flat_map(|path| [path, "\0"]).collect();
    Command::new(["xargs", "-0", "-r"]).args(command).stdin(list)
}
