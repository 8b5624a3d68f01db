//! The range of Node that a project, its test runner and its dependencies can all run on.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use flow_bench_source::versions::{ANY, OLDEST_NODE, common, earliest, narrow_node};
use regex::Regex;
use serde_json::Value;

use super::pins;
use crate::suite::tree::{Tree, folders_above};

const MANIFEST: &str = "package.json";
const PIN_FILES: [&str; 2] = [".nvmrc", ".node-version"];
/// The lines with long-term support, the latest first.
const LONG_TERM: [(&str, &str); 6] = [
    ("lithium", "26"),
    ("krypton", "24"),
    ("jod", "22"),
    ("iron", "20"),
    ("hydrogen", "18"),
    ("gallium", "16"),
];
/// The first Node that each runner works on from this major version of its own, the latest first. Only npm's and
/// pnpm's lockfiles tell that themselves.
const RUNNERS: [(&str, u32, &str); 10] = [
    ("vitest", 5, ">=22.12"),
    ("vitest", 4, ">=20"),
    ("vitest", 1, ">=18"),
    ("jest", 30, ">=18.14"),
    ("mocha", 12, ">=20.19"),
    ("mocha", 11, ">=18.18"),
    ("ava", 8, ">=22.20"),
    ("ava", 7, ">=20.19"),
    ("ava", 6, ">=18.18"),
    ("ava", 5, ">=16.15"),
];
/// An upper bound in `engines` is often just out of date, so a project's own leads to no Node older than this.
const OLDEST_FOR_ENGINES: u64 = 18;
/// And a dependency's to none older than the sandbox's own.
const OLDEST_FOR_DEPENDENCIES: u64 = 20;

/// A package in a lockfile.
struct Locked {
    name: String,
    node: String,
}

pub fn is_used(tree: &Tree) -> bool {
    tree.has(MANIFEST) || pin(tree, "", &[]).is_some()
}

/// Each source narrows the range, unless it contradicts those before it. The test runner comes first, since one that
/// crashes gives a wrong score. `chosen` is in place of the repo's pin.
pub fn range(tree: &Tree, folder: &str, chosen: Option<String>) -> String {
    let read = |folder| serde_json::from_str(&tree.text(&format!("{folder}{MANIFEST}"))).ok();
    let manifests: Vec<Value> = folders_above(folder).filter_map(read).collect();
    let locked = folders_above(folder).find_map(|folder| lockfile(tree, folder)).unwrap_or_default();

    let mut limits: Vec<(String, u64)> = Vec::new();
    let runners = BTreeSet::from_iter(RUNNERS.map(|(name, ..)| name));
    let floors = runners.into_iter().filter_map(|runner| runners_floor(runner, &manifests, &locked));
    limits.extend(floors.map(|floor| (floor, OLDEST_NODE)));
    limits.extend(chosen.or_else(|| pin(tree, folder, &manifests)).map(|pin| (pin, OLDEST_NODE)));
    limits.extend(manifests.iter().flat_map(engines).map(|range| (range.into(), OLDEST_FOR_ENGINES)));
    let mut needed = Vec::from_iter(BTreeSet::from_iter(locked.into_iter().map(|package| package.node)));
    needed.sort_by_cached_key(|range| std::cmp::Reverse(earliest(range)));
    limits.extend(needed.into_iter().map(|range| (range, OLDEST_FOR_DEPENDENCIES)));

    let narrow =
        |range: String, (limit, oldest): (String, u64)| narrow_node(&range, &limit, oldest).unwrap_or(range);
    limits.into_iter().fold(ANY.into(), narrow)
}

fn runners_floor(runner: &str, manifests: &[Value], locked: &[Locked]) -> Option<String> {
    let mut lists = manifests.iter().flat_map(|it| [&it["devDependencies"], &it["dependencies"]]);
    let wanted = lists.find_map(|list| list[runner].as_str())?;
    let of_lockfile = locked.iter().filter(|package| package.name == runner);
    if let Some((major, minor, patch)) = of_lockfile.filter_map(|package| earliest(&package.node)).max() {
        return Some(format!(">={major}.{minor}.{patch}"));
    }
    let wanted = if wanted == "latest" { ANY } else { wanted };
    let may_be_installed = |(name, major, _): &(&str, u32, &str)| {
        *name == runner && common(wanted, &format!(">={major}")).is_some()
    };
    RUNNERS.into_iter().find(may_be_installed).map(|(_, _, floor)| floor.into())
}

fn pin(tree: &Tree, folder: &str, manifests: &[Value]) -> Option<String> {
    let of_volta = || manifests.iter().find_map(|it| it["volta"]["node"].as_str()).map(String::from);
    let pin = pins::nearest(tree, folder, &PIN_FILES, &["node", "nodejs"]).or_else(of_volta)?.to_lowercase();
    let line = match pin.strip_prefix("lts").map(|name| name.trim_start_matches(['/', '-'])) {
        Some("" | "*" | "latest") => LONG_TERM.first(),
        Some(name) => match name.parse::<usize>() {
            Ok(back) => LONG_TERM.get(back),
            Err(_) => LONG_TERM.iter().find(|(known, _)| *known == name),
        },
        None if ["node", "latest", "current", "stable"].contains(&pin.as_str()) => LONG_TERM.first(),
        None => return pins::numbers(&pin, 3),
    };
    line.map(|(_, major)| (*major).into())
}

/// What its developers must have, and then what its users must.
fn engines(manifest: &Value) -> impl Iterator<Item = &str> {
    let runtime = &manifest["devEngines"]["runtime"];
    let runtimes = runtime.as_array().into_iter().flatten().chain([runtime]);
    let for_developers = runtimes.filter(|it| it["name"] == "node").map(|it| &it["version"]);
    for_developers.chain([&manifest["engines"]["node"]]).filter_map(Value::as_str)
}

/// The packages that name a range of Node; `None` if the folder has no lockfile.
fn lockfile(tree: &Tree, folder: &str) -> Option<Vec<Locked>> {
    let text = |name: &str| Some(tree.text(&format!("{folder}{name}"))).filter(|text| !text.is_empty());
    if let Some(text) = text("pnpm-lock.yaml") {
        return Some(of_pnpm(&text));
    }
    if tree.has(&format!("{folder}yarn.lock")) {
        return Some(Vec::new());
    }
    text("package-lock.json").or_else(|| text("npm-shrinkwrap.json")).map(|text| of_npm(&text))
}

/// An optional package that does not fit is left out of an install.
fn of_npm(text: &str) -> Vec<Locked> {
    let lockfile: Value = serde_json::from_str(text).unwrap_or_default();
    let packages = lockfile["packages"].as_object().into_iter().flatten();
    let locked = |(path, package): (&String, &Value)| {
        let name = path.split_once("node_modules/")?.1.into();
        Some(Locked { name, node: package["engines"]["node"].as_str()?.into() })
    };
    packages.filter(|(_, package)| package["optional"] != true).filter_map(locked).collect()
}

/// By lines, as pnpm writes it: a YAML parser takes seconds over a large one.
fn of_pnpm(text: &str) -> Vec<Locked> {
    static ENGINES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^    engines: \{(?:.*, )?node: ['"]?([^'",}]+)"#).expect("the pattern is a constant")
    });
    let mut name = "";
    let mut locked = Vec::new();
    for line in text.lines() {
        if line.starts_with("    engines:") {
            locked.extend(ENGINES.captures(line).map(|it| Locked { name: name.into(), node: it[1].into() }));
        } else if !line.starts_with("   ") {
            let key = line.trim_start_matches([' ', '\'', '/']);
            name = key.split(['@', '/']).next().unwrap_or_default();
        }
    }
    locked
}
