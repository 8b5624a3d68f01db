//! Which files of this machine a pack's folder may bring into a run, through its links too.

use std::path::{Path, PathBuf};

use flow_bench_agents::cli::registry::PROJECT_FOLDER;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::batch::{BATCH_FILE, SPEND_LOG, TRY_FILE};

use crate::failure::{Failure, Result};
use crate::files::{self, Admission, Gap, Ignored};

/// The folders of a suite that give its tasks away.
const ANSWERS: [&str; 9] =
    ["hidden", "checks", "reference", "po", "rehearsal", "drafts", "audit", "set-aside", "upstream"];
/// What a CLI's hidden folder holds for sharing. The rest may be logins, settings and sessions.
pub const SHAREABLE: [&str; 5] = ["skills", "commands", "agents", "hooks", "rules"];
/// The `skills` installer keeps each skill here, and links to it from each CLI's folder.
const COMMON_FOLDER: &str = ".agents";

#[derive(Clone)]
pub struct Reach {
    /// The pack's own folder. Like the others, its path has no link.
    folder: PathBuf,
    /// Links may lead into these.
    roots: Vec<PathBuf>,
    /// Whether a path in `folder` is part of the pack.
    shares: fn(&Path) -> bool,
}

impl Reach {
    /// `source` is the folder that holds all of the pack's source.
    pub fn new(folder: &Path, source: &Path, shares: fn(&Path) -> bool) -> Result<Self> {
        let real = |path: &Path| path.canonicalize().map_err(|error| Failure::at(path, error));
        let source = real(source)?;
        let clis_folder = source.ancestors().take(2).find(|folder| folder.ends_with(PROJECT_FOLDER));
        let common = clis_folder.map(|folder| folder.with_file_name(COMMON_FOLDER));
        Ok(Self { folder: real(folder)?, roots: [source].into_iter().chain(common).collect(), shares })
    }

    pub fn read(&self) -> Result<(Bundle, Vec<Gap>)> {
        let reach = self.clone();
        let admit = move |path: &Path, target: Option<&Path>| reach.admit(path, target);
        let (files, mut gaps) = files::read_admitted(&self.folder, Ignored::Keep, admit)?;
        gaps.retain(|gap| (self.shares)(Path::new(&gap.path)));
        Ok((files, gaps))
    }

    /// Whether a file of settings is there to be read. A link that leaves the source is an error.
    pub fn has_settings(&self, path: &Path) -> Result<bool> {
        if !path.is_symlink() {
            return Ok(path.is_file());
        }
        match path.canonicalize() {
            Ok(target) if self.root_of(&target).is_some() && !self.lies_among_answers(&target) => Ok(true),
            _ => Err(Failure::at(path, "it is a link to no file of the pack's source")
                .hint("put a copy of the file in its place")),
        }
    }

    fn admit(&self, path: &Path, target: Option<&Path>) -> Admission {
        if !(self.shares)(path) {
            return Admission::Skip;
        }
        let Some(target) = target else {
            return if holds_answers(&self.folder.join(path)) { Admission::Skip } else { Admission::Read };
        };
        let Some(root) = self.root_of(target) else {
            return Admission::Gap("is a link that leads out of the pack's source");
        };
        if self.lies_among_answers(target) {
            return Admission::Gap("is a link to the answers of a suite or a batch");
        }
        if self.folder.starts_with(target) {
            return Admission::Gap("is a link that leads in a circle, to a folder that holds the pack");
        }
        let is_shared = match target.strip_prefix(&self.folder) {
            Ok(inside) => (self.shares)(inside) && !inside.iter().any(|part| part == ".git"),
            Err(_) => !is_private(target.strip_prefix(root).unwrap_or(target)),
        };
        if is_shared { Admission::Read } else { Admission::Gap("is a link to a private file or folder") }
    }

    fn root_of(&self, target: &Path) -> Option<&Path> {
        self.roots.iter().map(PathBuf::as_path).find(|root| target.starts_with(root))
    }

    fn lies_among_answers(&self, target: &Path) -> bool {
        target.ancestors().take_while(|folder| !self.folder.starts_with(folder)).any(holds_answers)
    }
}

/// Whether a path of the source is hidden, as `.env` and `.git` are, and is not there for agents.
fn is_private(path: &Path) -> bool {
    let parts: Vec<&str> = path.iter().filter_map(|part| part.to_str()).collect();
    parts.iter().enumerate().any(|(index, part)| {
        let is_shared = parts.get(index + 1).is_some_and(|next| SHAREABLE.contains(next));
        *part == ".git" || (part.starts_with('.') && *part != COMMON_FOLDER && !is_shared)
    })
}

/// A pack's repo may hold the suite that measures it, and batches with other runs' solutions.
fn holds_answers(folder: &Path) -> bool {
    let is_a_suite = |suite: &Path| {
        let is_configs = |name: &str| name.starts_with("configs") && name.ends_with(".json");
        let mut entries = std::fs::read_dir(suite).into_iter().flatten().flatten();
        suite.join("tasks").is_dir()
            && (suite.join("reference").is_dir() || suite.join("checks").is_dir())
            && entries.any(|entry| is_configs(&entry.file_name().to_string_lossy()))
    };
    let is_a_batch = folder.join(BATCH_FILE).is_file() && folder.join(SPEND_LOG).is_file();
    is_a_batch
        || folder.join(TRY_FILE).is_file()
        || (ANSWERS.iter().any(|name| folder.ends_with(name)) && folder.parent().is_some_and(is_a_suite))
}
