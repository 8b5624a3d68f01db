//! Finds the suite that `--suite` names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_bench_base::bundle::Bundle;
use tempfile::TempDir;

use crate::failure::{Failure, Result};

const BUNDLED_FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));
/// Each bundled suite's name and its main file.
const BUNDLED: [(&str, &str); 4] = [
    ("flow", "flow/configs.json"),
    ("flow-extended", "flow/configs.extended.json"),
    ("flow-wide", "flow-wide/configs.json"),
    ("selection", "selection/config/conditions.yaml"),
];
/// What makes a folder a suite. The last is for naming a selection suite's `config/` itself.
const MAIN_FILES: [&str; 3] = ["configs.json", "config/conditions.yaml", "conditions.yaml"];

#[derive(Clone)]
pub struct Location {
    /// As it was named.
    pub name: String,
    pub folder: PathBuf,
    pub main_file: PathBuf,
    /// Holds a bundled suite for as long as it is in use.
    unpacked: Option<Arc<TempDir>>,
}

impl Location {
    /// Without a name: the suite in the current folder, or else `flow`.
    pub fn name_or_default(name: Option<&str>) -> &str {
        name.unwrap_or(if main_file_in(Path::new(".")).exists() { "." } else { "flow" })
    }

    pub fn is_bundled(&self) -> bool {
        self.unpacked.is_some()
    }

    pub fn find(name: Option<&str>) -> Result<Self> {
        let name = Self::name_or_default(name);
        let (main_file, unpacked) = match BUNDLED.iter().find(|(bundled, _)| *bundled == name) {
            Some((_, main_file)) => {
                let unpacked = unpack()
                    .map_err(|error| Failure::input(format!("cannot unpack the bundled suites: {error}")))?;
                (unpacked.path().join(main_file), Some(unpacked))
            }
            None if Path::new(name).is_dir() => (main_file_in(Path::new(name)), None),
            None => (PathBuf::from(name), None),
        };
        if !main_file.exists() {
            let bundled = BUNDLED.map(|(bundled, _)| bundled).join(", ");
            return Err(Failure::at(&main_file, "there is no such suite").hint(format!(
                "--suite takes a folder with a {} or a {}, such a file, or one of {bundled}",
                MAIN_FILES[0], MAIN_FILES[1]
            )));
        }
        let beside = main_file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let mut location =
            Self { name: name.into(), folder: beside.into(), main_file, unpacked: unpacked.map(Arc::new) };
        if location.is_selection()
            && location.folder.canonicalize().is_ok_and(|path| path.ends_with("config"))
        {
            location.folder = match location.folder.parent() {
                Some(above) if location.folder.ends_with("config") && above != Path::new("") => above.into(),
                _ => location.folder.join(".."),
            };
        }
        Ok(location)
    }

    pub fn is_selection(&self) -> bool {
        self.main_file.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
    }
}

/// The one that the folder has, or else the one that it most likely lacks.
fn main_file_in(folder: &Path) -> PathBuf {
    folder.join(MAIN_FILES.into_iter().find(|file| folder.join(file).exists()).unwrap_or(MAIN_FILES[0]))
}

fn unpack() -> std::io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("flow-bench-").tempdir()?;
    // `flow-wide` holds only what it adds to `flow`, and is written over a copy of that.
    bundled_files("flow").write_to(&folder.path().join("flow-wide"))?;
    bundled_files("").write_to(folder.path())?;
    Ok(folder)
}

/// What the binary holds of this folder of `bench/`.
pub fn bundled_files(folder: &str) -> Bundle {
    let mut files = Bundle::default();
    for (path, content) in BUNDLED_FILES {
        files.add(*path, *content).expect("the bundled suites are small, and their paths plain");
    }
    files.subtree(folder)
}

#[cfg(test)]
mod tests {
    use crate::suite::load;

    #[test]
    fn every_bundled_suite_has_a_budget() {
        for (name, _) in super::BUNDLED {
            assert!(load(Some(name)).unwrap().budget.is_some(), "{name}");
        }
    }

    #[test]
    fn flow_wide_adds_eleven_tasks_to_flow_and_flow_gains_none() {
        let (flow, wide) = (load(Some("flow")).unwrap(), load(Some("flow-wide")).unwrap());
        assert_eq!((flow.tasks.len(), wide.tasks.len()), (1, 12));
        assert_eq!(wide.tasks["F1"].reference, flow.tasks["F1"].reference);
        assert!(flow.tasks["F1"].hidden.get("client.ts").is_none());
        for (id, task) in &wide.tasks {
            for file in [format!("{id}.alt.patch"), format!("{id}.careless.patch")] {
                assert!(task.variants.iter().any(|variant| variant.file == file), "{file} is missing");
            }
        }
    }
}
