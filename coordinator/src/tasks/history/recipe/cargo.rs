//! Rust crates, with tests in `tests/` and inside their source files.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::environment::Language;
use flow_bench_source::test_files::{TestFiles, TestRole};
use flow_bench_source::versions::rust_image;

use super::model::{Recipe, Unit};
use super::paths::{arguments, below, enter, nearest_with};
use crate::suite::settings::entries::InstallEntry;
use crate::suite::toolchain;
use crate::suite::tree::{Tree, folders_above};
use crate::tasks::history::change::Change;

const MANIFEST: &str = "Cargo.toml";

pub fn recipe(change: &Change) -> Option<Recipe> {
    let tree = &change.before;
    let files = change.tests.paths().chain(change.inline_tests.paths());
    let files: Vec<&str> = files.filter(|path| path.ends_with(".rs")).collect();
    let crate_of = |path| nearest_with(tree, &[path], &[MANIFEST]);
    let is_workspace = |folder: &&str| manifest(tree, folder).contains_key("workspace");
    let first = crate_of(files.first()?)?;
    let root = folders_above(first).find(is_workspace).unwrap_or(first);

    // A target of its own for each, so that one which does not compile leaves the others to run.
    let changed: BTreeSet<String> = files
        .iter()
        .filter_map(|path| target(&change.after, &change.tests_after, crate_of(path)?, path))
        .collect();
    if changed.is_empty() {
        return None;
    }
    let runs: String = changed.iter().map(|target| format!("cargo test --no-fail-fast {target}; ")).collect();
    let graft = if change.inline_tests.is_empty() { "" } else { "node /hidden/inline-tests.cjs && " };
    let hidden = format!("{graft}{{ {runs}}} 2>&1 | node /hidden/to-junit.cjs cargo");

    let mut all = BTreeSet::new();
    for folder in files.iter().filter_map(|path| crate_of(path)).collect::<BTreeSet<_>>() {
        let own = tree.paths().filter(|path| path.ends_with(".rs") && crate_of(path) == Some(folder));
        all.extend(own.filter_map(|path| target(tree, &change.tests_before, folder, path)));
    }
    let unit = |target: &String| {
        let shown_as = format!("{}`", target.rfind("--").map_or(target.as_str(), |flag| &target[flag..]));
        Unit { id: target.clone(), shown_as }
    };
    let units = all.iter().map(unit).collect();
    let check = format!("{}cargo check --quiet", enter(first));
    let no_tests = check.clone();
    let own_tests = move |left_out: &[&str]| {
        let others = all.iter().filter(|target| !left_out.contains(&target.as_str()));
        let runs: Vec<String> = others.map(|target| format!("cargo test --quiet {target}")).collect();
        if runs.is_empty() { no_tests.clone() } else { runs.join(" && ") }
    };
    let rewritten = change.tests.paths().chain(change.deleted_tests.iter().map(String::as_str));
    let ranges = toolchain::ranges(Language::Rust, tree, first);
    Some(Recipe {
        image: Some(rust_image(&ranges)),
        toolchain: [(Language::Rust, ranges)].into(),
        install: Some(install(tree, root)),
        typecheck: Some(check),
        outdated: rewritten
            .filter_map(|path| target(tree, &change.tests_before, crate_of(path)?, path))
            .collect(),
        units,
        ..Recipe::new(hidden, own_tests)
    })
}

/// Cargo's arguments for the tests in this file of the crate in `folder`; `None` for a helper or a bench.
fn target(tree: &Tree, tests: &TestFiles, folder: &str, path: &str) -> Option<String> {
    let declared =
        if tests.role(path) == Some(TestRole::Configured) { declared_name(tree, folder, path) } else { None };
    let flags = match below(folder, path).split('/').collect::<Vec<_>>()[..] {
        _ if declared.is_some() => format!("--test{}", arguments("", declared.as_slice())),
        ["tests", file] => format!("--test{}", arguments("", &[file.strip_suffix(".rs")?])),
        ["tests", name, ..] if tree.has(&format!("{folder}tests/{name}/main.rs")) => {
            format!("--test{}", arguments("", &[name]))
        }
        ["src", "main.rs"] | ["src", "bin", ..] => "--bins".into(),
        ["src", ..] if tree.has(&format!("{folder}src/lib.rs")) => "--lib".into(),
        ["src", ..] => "--bins".into(),
        _ => return None,
    };
    if folder.is_empty() {
        return Some(flags);
    }
    Some(format!("--manifest-path{} {flags}", arguments("", &[&format!("{folder}{MANIFEST}")])))
}

/// The name of the manifest's `[[test]]` that has this path.
fn declared_name(tree: &Tree, folder: &str, path: &str) -> Option<String> {
    let manifest = manifest(tree, folder);
    let is_it = |target: &&toml::Value| {
        target
            .get("path")
            .and_then(toml::Value::as_str)
            .is_some_and(|own| below("./", own) == below(folder, path))
    };
    Some(manifest.get("test")?.as_array()?.iter().find(is_it)?.get("name")?.as_str()?.into())
}

/// Compiles the dependencies too, and then removes what it made of the repo's own, empty crates.
fn install(tree: &Tree, root: &str) -> InstallEntry {
    let is_workspace = manifest(tree, root).contains_key("workspace");
    let is_member = |path: &&str| {
        let inside = path.strip_prefix(root).and_then(|path| path.strip_suffix(MANIFEST));
        inside.is_some_and(|folder| {
            folder.is_empty()
                || is_workspace
                || manifest_text(tree, root).contains(folder.trim_end_matches('/'))
        })
    };
    let manifests: Vec<&str> = tree.paths().filter(is_member).collect();
    let name = |folder: &str| Some(manifest(tree, folder).get("package")?.get("name")?.as_str()?.to_owned());
    let names: Vec<String> = manifests.iter().filter_map(|path| name(path.strip_suffix(MANIFEST)?)).collect();
    // Cargo knows where in `target` a crate is, and refuses one that is no part of the build.
    let mut run = format!(
        "{}cargo fetch --quiet && cargo test --quiet --no-run && rm -rf target/debug/incremental && \
         for name in{}; do cargo clean --quiet --offline --package \"$name\" || true",
        enter(root),
        arguments("", &names)
    );
    // Without a lockfile, a dependency may have brought a later release of the repo itself.
    if !tree.has(&format!("{root}Cargo.lock")) {
        run += r#"; rm -rf "${CARGO_HOME:-$HOME/.cargo}"/registry/{src,cache}/*/"$name"-[0-9]*"#;
    }
    let mut files: Vec<String> = manifests.into_iter().map(globset::escape).collect();
    let others = ["Cargo.lock", "rust-toolchain", "rust-toolchain.toml", ".cargo/config.toml"];
    files.extend(others.map(|name| format!("{root}{name}")).into_iter().filter(|path| tree.has(path)));
    InstallEntry { run: run + "; done", files }
}

fn manifest(tree: &Tree, folder: &str) -> toml::Table {
    manifest_text(tree, folder).parse().unwrap_or_default()
}

fn manifest_text(tree: &Tree, folder: &str) -> String {
    tree.text(&format!("{folder}{MANIFEST}"))
}
