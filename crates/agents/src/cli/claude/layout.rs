//! Where Claude Code keeps skills, commands and a plugin's description.

pub const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";
/// Stands for a pack's folder in its hooks and skills.
pub const PLUGIN_ROOT_VARIABLE: &str = "CLAUDE_PLUGIN_ROOT";
/// Stands for a folder in which a pack may keep its state.
pub const PLUGIN_DATA_VARIABLE: &str = "CLAUDE_PLUGIN_DATA";
pub const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";
pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
/// In a plugin.
pub const PLUGIN_HOOKS: &str = "hooks/hooks.json";
/// In a plugin, or at the top of a repo.
pub const SERVERS_FILE: &str = ".mcp.json";
/// What a repo or a person keeps for the CLI.
pub const PROJECT_FOLDER: &str = ".claude";
/// In that folder.
pub const SETTINGS_FILE: &str = "settings.json";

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

/// Where the CLI keeps the state of a plugin that it was given by its folder, below the home folder.
pub fn plugin_data(plugin: &str) -> String {
    let id = plugin.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    format!(".claude/plugins/data/{id}-inline")
}
