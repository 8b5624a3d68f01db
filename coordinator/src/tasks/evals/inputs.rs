//! Reads a case's input files. Whoever wrote the case chose their paths, and every run is given them.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flow_bench_base::bundle::{Bundle, File, is_plain_path};
use flow_bench_base::limits::BUNDLE_BYTES;

use super::find;
use crate::files::{self, Ignored};

/// Where the inputs of one eval file or case may come from.
pub struct Sources<'a> {
    /// The file or folder with the checks.
    pub evals: &'a Path,
    /// Paths are tried from each of these, and never lead out of them.
    pub folders: Vec<PathBuf>,
}

impl Sources<'_> {
    /// Adds a file or a folder under the path that it is named by, and returns that path.
    pub fn add(&self, written: &str, inputs: &mut Bundle) -> Result<String, String> {
        let written = written.trim().replace('\\', "/");
        let refuse = |cause: &str| format!("its input `{written}` {cause}");
        let real = self.find(&written).map_err(refuse)?;
        if self.evals.starts_with(&real) {
            return Err(refuse("holds the checks, which no run may read"));
        }
        let mut skills = self.folders.iter().filter_map(|folder| find::skill_file(folder));
        if skills.any(|skill| real == skill || real.starts_with(skill.with_file_name("references"))) {
            return Err(refuse("is the skill's own text, so no run would be without it"));
        }
        let parts: Vec<&str> = written.split('/').filter(|part| !["", ".", ".."].contains(part)).collect();
        let place = parts.join("/");
        let added = if real.is_dir() {
            inputs
                .add_tree(&place, &files::read_tree(&real, Ignored::Keep).map_err(|failure| failure.message)?)
        } else {
            let content = files::read_bytes(&real, BUNDLE_BYTES).map_err(|failure| failure.message)?.into();
            let executable = real.metadata().is_ok_and(|meta| meta.permissions().mode() & 0o100 != 0);
            inputs.add_file(&place, File { content, executable })
        };
        added.map_err(|error| refuse(&format!("cannot be added: {error}")))?;
        Ok(place)
    }

    fn find(&self, written: &str) -> Result<PathBuf, &'static str> {
        // A path may begin with the name that the skill's folder had for its author.
        let from_evals = written.find("/evals/").map(|slash| &written[slash + 1..]);
        let spellings = [written].into_iter().chain(from_evals);
        let mut tried = spellings.flat_map(|path| self.folders.iter().map(move |folder| folder.join(path)));
        let real = tried.find_map(|path| path.canonicalize().ok()).ok_or("is missing")?;
        match self.folders.iter().find_map(|folder| real.strip_prefix(folder).ok()) {
            Some(inside) if !inside.iter().any(|part| part == ".git") => Ok(real),
            _ => Err("lies outside the pack's files"),
        }
    }
}

/// Adds a file whose text the case spells out.
pub fn add_text(path: &str, text: &str, inputs: &mut Bundle) -> Result<String, String> {
    let place = path.trim().trim_start_matches("./");
    if !is_plain_path(place) || place.split('/').any(|part| part == ".git") {
        return Err(format!("its input `{path}` lies outside the work copy"));
    }
    inputs.add(place, text.to_owned()).map_err(|error| error.to_string())?;
    Ok(place.into())
}

/// The prompt, followed by those of the inputs that it does not name. An agent could not know of them otherwise.
pub fn announce(prompt: &str, places: &[String]) -> String {
    let unnamed: Vec<&str> =
        places.iter().map(String::as_str).filter(|path| !prompt.contains(path)).collect();
    if unnamed.is_empty() {
        return prompt.trim().into();
    }
    format!("{}\n\nInput files, in the current folder:\n- {}", prompt.trim(), unnamed.join("\n- "))
}
