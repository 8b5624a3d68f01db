//! One task's folder, read and checked. Nothing of it is run here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flow_bench_base::bundle::Bundle;

use super::manifest::{MANIFEST, TaskManifest, unsupported};
use super::variables::Variables;
use super::{context, dockerfile};
use crate::failure::{Failure, Result};
use crate::files::{self, Ignored};

/// Harbor's default for the verifier. The solution gets at least as long.
const DEFAULT_TIMEOUT_S: f64 = 600.0;
const NEEDS: [(&str, &str); 7] = [
    ("steps", "several steps"),
    ("environment/docker-compose.yaml", "services"),
    ("environment/docker-compose.yml", "services"),
    ("environment/compose.yaml", "services"),
    ("environment/compose.yml", "services"),
    ("tests/Dockerfile", "a second image"),
    ("trajectory.json", "a conversation to begin from"),
];

pub struct HarborTask {
    pub id: String,
    pub folder: PathBuf,
    pub instruction: String,
    /// With the steps that make its image a sandbox's.
    pub dockerfile: String,
    pub verifier_variables: Variables,
    pub solution_variables: Variables,
    pub verifier_minutes: f64,
    pub solution_minutes: f64,
    pub memory_mb: u32,
    /// What it has that its runs will not.
    pub notes: Vec<String>,
}

impl HarborTask {
    pub fn read(id: &str, folder: &Path) -> Result<Self> {
        let path = part(folder, MANIFEST, "every Harbor task has one; it may be empty")?;
        let TaskManifest { environment, agent, verifier, solution, .. } =
            &TaskManifest::parse(&path, &files::read_text(&path)?)?;
        if let Some((name, need)) = NEEDS.iter().find(|(name, _)| folder.join(name).exists()) {
            return Err(unsupported(&folder.join(name), need));
        }
        part(folder, "tests/test.sh", "add the script that writes the reward")?;
        part(
            folder,
            "solution/solve.sh",
            "add one: only a solution can show that the task works in a sandbox",
        )?;

        let mut notes = Vec::new();
        let mut variables = |table: &str, env: &BTreeMap<String, String>| {
            let variables = Variables::read(env).map_err(|name| {
                Failure::at(&path, format!("`{table}.env` cannot set `{name}`"))
                    .hint("a name is letters, digits and `_`, and a value is one line")
            })?;
            for name in &variables.unset {
                notes.push(format!(
                    "`{table}.env.{name}` stays unset, since this machine's variables are never read"
                ));
            }
            Ok::<_, Failure>(variables)
        };
        let image_variables = variables("environment", &environment.env)?;
        let verifier_variables = variables("verifier", &verifier.env)?;
        let solution_variables = variables("solution", &solution.env)?;
        if environment.skills_dir.is_some() {
            notes
                .push("the skills of `environment.skills_dir` are not installed; make a pack of them".into());
        }
        let own_dockerfile = own_dockerfile(folder, environment.docker_image.as_deref())?;
        Ok(Self {
            id: id.into(),
            folder: folder.into(),
            instruction: instruction(folder)?,
            dockerfile: dockerfile::extended(
                &own_dockerfile,
                environment.workdir.as_deref(),
                &image_variables,
            ),
            verifier_variables,
            solution_variables,
            verifier_minutes: verifier.timeout_sec.unwrap_or(DEFAULT_TIMEOUT_S) / 60.0,
            solution_minutes: agent.timeout_sec.unwrap_or_default().max(DEFAULT_TIMEOUT_S) / 60.0,
            memory_mb: environment.memory_mb,
            notes,
        })
    }

    /// `tests` or `solution`.
    pub fn files(&self, name: &str) -> Result<Bundle> {
        files::read_tree(&part(&self.folder, name, "add it")?, Ignored::Keep)
    }

    pub fn context(&self) -> Result<Option<Vec<u8>>> {
        if !self.folder.join("environment").is_dir() {
            return Ok(None);
        }
        let path = part(&self.folder, "environment", "add it")?;
        if path.is_symlink() {
            let problem = "it is a link, and may lead to the task's tests or its solution";
            return Err(Failure::at(&path, problem).hint("make it a folder of its own"));
        }
        context::archive(&path)
    }
}

fn instruction(folder: &Path) -> Result<String> {
    let hint = "write what the agent is asked to do there";
    let path = part(folder, "instruction.md", hint)?;
    let text = files::read_text(&path)?;
    if text.trim().is_empty() {
        return Err(Failure::at(&path, "it is empty").hint(hint));
    }
    Ok(text)
}

fn own_dockerfile(folder: &Path, image: Option<&str>) -> Result<String> {
    let name = "environment/Dockerfile";
    if let Some(image) = image
        && !folder.join(name).exists()
    {
        return Ok(format!("FROM {image}"));
    }
    let path = part(folder, name, "add it, or name an image as `environment.docker_image` in task.toml")?;
    let text = files::read_text(&path)?;
    match dockerfile::need(&text) {
        Some(need) => Err(unsupported(&path, need).hint("if it works without, delete that line")),
        None => Ok(text),
    }
}

/// A file or folder that the task must have. It goes into a suite, so it must be the task's own.
fn part(folder: &Path, name: &str, hint: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    if !path.exists() {
        return Err(Failure::at(&path, "it is missing").hint(hint));
    }
    files::inside(folder, name).map_err(|_| {
        Failure::at(&path, "it links to something outside the task").hint("copy that into the task's folder")
    })
}
