//! The Python that a project pins, and the range that it requires.

use std::sync::LazyLock;

use flow_bench_source::versions::{ANY, common};
use regex::Regex;

use super::pins::{self, numbers, table, text_at};
use crate::suite::tree::{Tree, folders_above};

/// Only the minor version, since images and distributions offer one patch of each.
pub fn pinned(tree: &Tree, folder: &str) -> Option<String> {
    let of_pipenv =
        || text_at(&table(tree, folder, "Pipfile"), &["requires", "python_version"]).map(String::from);
    let pin = pins::nearest(tree, folder, &[".python-version"], &["python"]).or_else(of_pipenv)?;
    numbers(pin.trim_start_matches("cpython").trim_start_matches(['-', '@']), 2)
}

pub fn required(tree: &Tree, folder: &str) -> Option<String> {
    static SETUPTOOLS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[^#\n]*\bpython_requires\s*=\s*["']?([<>=!~][^"'#\n]*)"#)
            .expect("the pattern is a constant")
    });
    let written = folders_above(folder).find_map(|folder| {
        let project = table(tree, folder, "pyproject.toml");
        let declared = text_at(&project, &["project", "requires-python"])
            .or(text_at(&project, &["tool", "poetry", "dependencies", "python"]));
        let of_setuptools =
            |name| Some(SETUPTOOLS.captures(&tree.text(&format!("{folder}{name}")))?[1].into());
        declared.map(String::from).or_else(|| ["setup.cfg", "setup.py"].into_iter().find_map(of_setuptools))
    })?;
    let alternatives = written.split('|').filter(|part| !part.trim().is_empty()).map(range);
    Some(alternatives.collect::<Option<Vec<_>>>()?.join(" || ")).filter(|range| !range.is_empty())
}

/// From PEP 440's specifiers, or Poetry's, all of which must hold.
fn range(specifiers: &str) -> Option<String> {
    static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([<>=!~^]*)\s*([0-9]+(?:\.[0-9]+)*)(\.\*)?[a-z0-9.]*")
            .expect("the pattern is a constant")
    });
    let mut bounds = Vec::new();
    let mut gaps = Vec::new();
    for found in SPECIFIER.captures_iter(specifiers) {
        let written = numbers(&found[2], 3)?;
        // To npm `<=3.11` has all of 3.11, and to pip only 3.11.0.
        let whole = numbers(&format!("{written}.0.0"), 3)?;
        let version = if found.get(3).is_some() { &written } else { &whole };
        match &found[1] {
            "!=" => gaps.push(format!("<{version} || >{version}")),
            "==" | "===" => bounds.push(version.clone()),
            "~=" if written == whole => bounds.push(format!("~{written}")),
            "~=" => bounds.push(format!("^{written}")),
            sign @ (">" | "<=") => bounds.push(format!("{sign}{version}")),
            sign => bounds.push(format!("{sign}{written}")),
        }
    }
    let bounds = if bounds.is_empty() { ANY.into() } else { bounds.join(" ") };
    gaps.iter().try_fold(bounds, |range, gap| common(&range, gap))
}
