//! The ways to install a pack that more than one CLI shares.

use anyhow::{Context, Result};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::pack::{Install, split_front_matter};

use super::LoadedPack;
use crate::sandbox::{Command, REPO, Sandbox};

pub const ROOT_VARIABLE: &str = "CLAUDE_PLUGIN_ROOT";
/// Where Codex and OpenCode both look for a project's skills.
pub const SHARED_SKILLS: &str = ".agents/skills";

/// Installs, for Codex or OpenCode, every pack that is no plugin. `cli` is the installer's name for it.
pub async fn shared_skills(sandbox: &Sandbox, packs: &[LoadedPack], cli: &str) -> Result<()> {
    // Last to first, so that where two packs have the same name the first one's skill is what remains.
    for loaded in packs.iter().rev() {
        let mut files = Bundle::default();
        for (name, text) in added_skills(loaded) {
            add_skill(
                &mut files,
                name,
                &text,
                &loaded.added_files.subtree(&format!(".claude/skills/{name}")),
            )?;
        }
        match loaded.pack.install {
            Install::Plugin => {}
            Install::SkillsCli => run_skills_cli(sandbox, loaded, cli).await?,
            Install::Project => {
                for skill in &loaded.pack.skills {
                    let text = with_root(&loaded.files.text(&skill.file).unwrap_or_default(), loaded);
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

pub async fn run_skills_cli(sandbox: &Sandbox, loaded: &LoadedPack, cli: &str) -> Result<()> {
    let skills = loaded.pack.skills.iter().filter(|skill| skill.folder().is_some());
    let add = Command::new(["skills", "add", &loaded.root(), "--agent", cli, "--yes", "--skill"])
        .args(skills.map(|skill| &skill.name))
        .envs([("DISABLE_TELEMETRY", "1"), ("INSTALL_INTERNAL_SKILLS", "1")]);
    let added = sandbox.text(&add).await;
    added.map(drop).with_context(|| format!("the skills installer failed on `{}`", loaded.pack.name))
}

/// The name and text of each skill and command that the suite adds, in Claude Code's folders, with a pack.
pub fn added_skills(loaded: &LoadedPack) -> impl Iterator<Item = (&str, String)> {
    loaded.added_files.paths().filter_map(|path| {
        let skill = path.strip_prefix(".claude/skills/").and_then(|rest| rest.strip_suffix("/SKILL.md"));
        let name = skill.or_else(|| path.strip_prefix(".claude/commands/")?.strip_suffix(".md"))?;
        Some((name, loaded.added_files.text(path)?))
    })
}

pub fn with_root(text: &str, loaded: &LoadedPack) -> String {
    text.replace(&format!("${{{ROOT_VARIABLE}}}"), &loaded.root())
}

fn add_skill(files: &mut Bundle, name: &str, text: &str, folder: &Bundle) -> Result<()> {
    files.add_tree(&format!("{SHARED_SKILLS}/{name}"), &folder.filter(|path| path != "SKILL.md"))?;
    Ok(files.add(format!("{SHARED_SKILLS}/{name}/SKILL.md"), as_skill(name, text))?)
}

/// Both CLIs pass over a file without a name and a description, which a plain command need not have.
fn as_skill(name: &str, text: &str) -> String {
    let (front_matter, body) = split_front_matter(text);
    let lacks = |key: &&str| !front_matter.lines().any(|line| line.starts_with(&format!("{key}:")));
    let missing: String =
        ["name", "description"].into_iter().filter(lacks).map(|key| format!("\n{key}: \"{name}\"")).collect();
    if missing.is_empty() { text.into() } else { format!("---{front_matter}{missing}\n---\n{body}") }
}
