//! Learns what a test is from the work copy of a verifier.

use std::collections::BTreeSet;

use anyhow::Result;
use flow_bench_base::limits::BUNDLE_BYTES;

use crate::sandbox::{Command, Sandbox};
use flow_bench_source::files::is_test_configuration;
use flow_bench_source::test_files::TestFiles;

/// Prints the upstream's paths, an empty line, and what each search finds. A search is its number of arguments,
/// and those. `git grep` fails when it finds nothing.
const SEARCH: &str = r#"git ls-tree -r -z --name-only HEAD || exit; printf '\0\n'
    while [ $# -gt 0 ]; do git grep "${@:2:$1}"; [ $? -le 1 ] || exit; shift $(($1 + 1)); done"#;
/// So many files in a patch are a vendored package, and would not fit a command line.
const MOST_FILES: usize = 2_000;

/// The `paths` of a patch that are tests or support them. The patch has been applied, and `altered` are the
/// upstream's files among them. These are judged as the upstream has them, so that no patch can make an old test
/// look like source. A new file is judged with the patch, whose program may import it.
pub async fn tests_among(
    sandbox: &Sandbox,
    paths: &BTreeSet<&str>,
    altered: &BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    if paths.is_empty() {
        return Ok(BTreeSet::new());
    }
    let added: Vec<&str> = paths.iter().copied().filter(|path| !altered.contains(*path)).collect();
    let mut command = Command::script(SEARCH);
    let [settings, code] = TestFiles::searches();
    let in_patch: Vec<String> =
        paths.iter().take(MOST_FILES).map(|path| format!(":(literal){path}")).collect();
    for (options, place, pathspecs) in
        [(&settings.0, "HEAD", &settings.1), (&code.0, "HEAD", &code.1), (&code.0, "--no-index", &in_patch)]
    {
        let arguments =
            options.iter().copied().chain([place, "--"]).chain(pathspecs.iter().map(String::as_str));
        command = command.args([arguments.clone().count().to_string()]).args(arguments);
    }
    let output = sandbox.output(&command, BUNDLE_BYTES).await?;
    let output = String::from_utf8_lossy(&output);
    let (listing, found) = output.split_once("\0\n").unwrap_or_default();
    let upstreams_paths = || listing.split_terminator('\0');

    let is_upstreams = |line: &&str| line.starts_with("HEAD:");
    let in_upstream: String = found.split_inclusive('\n').filter(is_upstreams).collect();
    let upstream = TestFiles::learn(upstreams_paths(), &in_upstream, "HEAD:");
    let mut tests: BTreeSet<String> = altered.iter().filter(|path| upstream.has(path)).cloned().collect();
    if !added.is_empty() {
        // The patch may change the runner's settings, but those are put back before any test runs.
        let is_current = |line: &&str| {
            let path = line.split('\0').next().unwrap_or_default();
            match path.strip_prefix("HEAD:") {
                Some(path) => !altered.contains(path) || is_test_configuration(path),
                None => !is_test_configuration(path),
            }
        };
        let with_patch: String = found.split_inclusive('\n').filter(is_current).collect();
        let patched = TestFiles::learn(upstreams_paths().chain(added.iter().copied()), &with_patch, "HEAD:");
        tests.extend(added.into_iter().filter(|path| patched.has(path)).map(String::from));
    }
    Ok(tests)
}
