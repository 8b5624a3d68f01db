//! Where Claude Code keeps skills, commands and a plugin's description.

pub const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";
/// Stands for a pack's folder in its hooks and skills.
pub const PLUGIN_ROOT_VARIABLE: &str = "CLAUDE_PLUGIN_ROOT";

const SKILLS: &str = ".claude/skills/";
const COMMANDS: &str = ".claude/commands/";

/// The name of the skill or command whose file this is, among those that a suite adds to a repo.
pub fn added_skill(path: &str) -> Option<&str> {
    match path.strip_prefix(SKILLS) {
        Some(rest) => rest.strip_suffix("/SKILL.md"),
        None => path.strip_prefix(COMMANDS)?.strip_suffix(".md"),
    }
}

pub fn added_skill_folder(name: &str) -> String {
    format!("{SKILLS}{name}")
}

pub fn is_rule(path: &str) -> bool {
    path.contains(".claude/rules/")
}
