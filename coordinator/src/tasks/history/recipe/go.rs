//! Go modules, whose unit of testing is the package.

use std::collections::BTreeSet;

use super::model::{Recipe, Unit};
use super::paths::{arguments, below, enter, nearest_with, pinned_version};
use crate::suite::settings::entries::InstallEntry;
use crate::suite::tree::folders_above;
use crate::tasks::history::change::Change;

/// The oldest that has an image on Debian 12.
const OLDEST_IMAGE: u32 = 21;

pub fn recipe(change: &Change) -> Option<Recipe> {
    let is_test = |path: &&str| path.ends_with("_test.go") && !path.contains("testdata/");
    let tests: Vec<&str> = change.tests.paths().filter(is_test).collect();
    let module = nearest_with(&change.before, &tests, &["go.mod"])?;
    let packages = |paths: &mut dyn Iterator<Item = &str>| -> BTreeSet<String> {
        let inside = paths.filter(is_test).filter(|path| path.starts_with(module));
        inside
            .filter_map(|path| folders_above(below(module, path)).next())
            .map(|folder| format!("./{folder}"))
            .collect()
    };
    let changed = Vec::from_iter(packages(&mut tests.iter().copied()));
    let all = packages(&mut change.before.paths());
    let cd = enter(module);
    // A test of the agent's own with the name of a hidden one would stop its package from compiling.
    let hidden = format!(
        "git clean --quiet --force -- '*_test.go' && cp -R /hidden/test_$TASK/. . && \
         {cd}go test -json -vet=off{} 2>&1 | node /hidden/to-junit.cjs go",
        arguments("", &changed)
    );
    let manifest = change.before.text(&format!("{module}go.mod"));
    let directive =
        |name: &str| manifest.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()));
    let name = directive("module ").unwrap_or_default();
    let unit = |package: &String| Unit {
        id: package.clone(),
        shown_as: format!("\t{}\t", format!("{name}{}", &package[1..]).trim_end_matches('/')),
    };
    let units = all.iter().map(unit).collect();
    let own_tests = {
        let cd = cd.clone();
        move |left_out: &[&str]| {
            let others: Vec<&String> =
                all.iter().filter(|package| !left_out.contains(&package.as_str())).collect();
            if others.is_empty() {
                format!("{cd}go build ./...")
            } else {
                format!("{cd}go test{}", arguments("", &others))
            }
        }
    };
    let minor =
        directive("go ").and_then(|version| pinned_version(&version, 2)?.strip_prefix("1.")?.parse().ok());
    Some(Recipe {
        image: Some(format!("golang:1.{}-bookworm", minor.unwrap_or(0).max(OLDEST_IMAGE))),
        install: Some(InstallEntry {
            run: format!("{cd}go mod download && go build testing"),
            files: vec![format!("{module}**/go.mod"), format!("{module}go.sum")],
        }),
        typecheck: Some(format!("{cd}go build ./...")),
        outdated: packages(&mut tests.iter().copied().chain(change.deleted_tests.iter().map(String::as_str)))
            .into_iter()
            .collect(),
        units,
        ..Recipe::new(hidden, own_tests)
    })
}
