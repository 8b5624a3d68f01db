//! Finds the suite that `--suite` names.

use std::path::{Path, PathBuf};

use flow_bench_protocol::bundle::Bundle;
use tempfile::TempDir;

use crate::failure::{Failure, Result};

const BUNDLED_FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));
/// Each bundled suite's name and its main file.
const BUNDLED: [(&str, &str); 2] =
    [("flow", "flow/configs.json"), ("flow-extended", "flow/configs.extended.json")];
const MAIN_FILE: &str = "configs.json";

pub struct Location {
    /// As it was named.
    pub name: String,
    pub folder: PathBuf,
    pub main_file: PathBuf,
    /// Holds a bundled suite for as long as it is in use.
    _unpacked: Option<TempDir>,
}

impl Location {
    /// Without a name: the suite in the current folder, or else `flow`.
    pub fn find(name: Option<&str>) -> Result<Self> {
        let name = name.unwrap_or(if Path::new(MAIN_FILE).exists() { "." } else { "flow" });
        let (main_file, unpacked) = match BUNDLED.iter().find(|(bundled, _)| *bundled == name) {
            Some((_, main_file)) => {
                let unpacked = unpack()
                    .map_err(|error| Failure::input(format!("cannot unpack the bundled suites: {error}")))?;
                (unpacked.path().join(main_file), Some(unpacked))
            }
            None if Path::new(name).is_dir() => (Path::new(name).join(MAIN_FILE), None),
            None => (PathBuf::from(name), None),
        };
        if !main_file.exists() {
            let bundled = BUNDLED.map(|(bundled, _)| bundled).join(", ");
            return Err(Failure::at(&main_file, "there is no such suite").hint(format!(
                "--suite takes a folder with a {MAIN_FILE}, such a file, or one of {bundled}"
            )));
        }
        let folder =
            main_file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")).into();
        Ok(Self { name: name.into(), folder, main_file, _unpacked: unpacked })
    }
}

fn unpack() -> std::io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("flow-bench-").tempdir()?;
    let mut files = Bundle::default();
    for (path, content) in BUNDLED_FILES {
        files.add(*path, *content).map_err(std::io::Error::other)?;
    }
    files.write_to(folder.path())?;
    Ok(folder)
}
