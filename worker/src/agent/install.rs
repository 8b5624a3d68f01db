//! The ways to install a pack that more than one CLI shares.

use std::collections::HashMap;

use anyhow::{Context, Result};
use flow_bench_agents::cli::registry::{added_skill_folder, cli};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::front_matter::split_front_matter;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::config::Install;

use super::pack::LoadedPack;
use crate::failure::blame;
use crate::sandbox::{Command, REPO, Sandbox};

/// Where most CLIs look for a project's skills.
pub const SHARED_SKILLS: &str = ".agents/skills";

/// Installs every pack that is no plugin into [`SHARED_SKILLS`].
pub async fn shared_skills(sandbox: &Sandbox, packs: &[LoadedPack], agent: AgentKind) -> Result<()> {
    // Last to first, so that where two packs have the same name the first one's skill is what remains.
    for loaded in packs.iter().rev() {
        let mut files = Bundle::default();
        for (name, path) in loaded.added_skills() {
            let Some(text) = loaded.added_files.text(path) else { continue };
            add_skill(&mut files, name, &text, &loaded.added_files.subtree(&added_skill_folder(name)))?;
        }
        match loaded.pack.install {
            Install::Plugin | Install::Command => {}
            Install::SkillsCli => run_skills_cli(sandbox, loaded, agent).await?,
            Install::Project => {
                refuse_namesakes(loaded, agent)?;
                for skill in &loaded.pack.skills {
                    let text = loaded.filled(&loaded.text(&skill.file));
                    let folder = skill.folder().map(|folder| loaded.files.subtree(folder));
                    add_skill(&mut files, &skill.name, &text, &folder.unwrap_or_default())?;
                }
            }
        }
        if !files.is_empty() {
            sandbox.upload(REPO, &files).await?;
        }
    }
    Ok(())
}

/// These CLIs have no names for a pack's subfolders of commands.
fn refuse_namesakes(loaded: &LoadedPack, agent: AgentKind) -> Result<()> {
    let mut seen = HashMap::new();
    for skill in &loaded.pack.skills {
        if let Some(other) = seen.insert(&skill.name, skill).filter(|other| other.group != skill.group) {
            let (one, other) = (other.full_name(), skill.full_name());
            let problem =
                format!("{agent} cannot tell {one} from {other} of the pack `{}`", loaded.pack.name);
            return Err(blame(Fault::Input, format!("{problem}; leave one out with `without`")));
        }
    }
    Ok(())
}

pub async fn run_skills_cli(sandbox: &Sandbox, loaded: &LoadedPack, agent: AgentKind) -> Result<()> {
    let skills = loaded.pack.skills.iter().filter(|skill| skill.folder().is_some());
    let add = Command::new([
        "skills",
        "add",
        &loaded.root(),
        "--agent",
        cli(agent).profile().slug,
        "--yes",
        "--skill",
    ])
    .args(skills.map(|skill| &skill.name))
    .envs([("DISABLE_TELEMETRY", "1"), ("INSTALL_INTERNAL_SKILLS", "1")]);
    sandbox
        .text(&add)
        .await
        .with_context(|| format!("the skills installer failed on `{}`", loaded.pack.name))?;
    Ok(())
}

fn add_skill(files: &mut Bundle, name: &str, text: &str, folder: &Bundle) -> Result<()> {
    files.add_tree(&format!("{SHARED_SKILLS}/{name}"), &folder.filter(|path| path != "SKILL.md"))?;
    Ok(files.add(format!("{SHARED_SKILLS}/{name}/SKILL.md"), as_skill(name, text))?)
}

/// These CLIs pass over a file without a name and a description, which a plain command need not have.
fn as_skill(name: &str, text: &str) -> String {
    let (front_matter, body) = split_front_matter(text);
    let lacks = |key: &&str| !front_matter.lines().any(|line| line.starts_with(&format!("{key}:")));
    let missing: String =
        ["name", "description"].into_iter().filter(lacks).map(|key| format!("\n{key}: \"{name}\"")).collect();
    if missing.is_empty() { text.into() } else { format!("---{front_matter}{missing}\n---\n{body}") }
}
