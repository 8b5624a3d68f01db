//! The CLIs, and what is true of them together.

use flow_bench_protocol::stored::config::AgentKind;

use super::{claude, codex, copilot, opencode};
use crate::cli::seam::Cli;

/// One list gives both the match, which must be complete, and `ALL`.
macro_rules! register {
    ($($kind:pat => $cli:expr,)*) => {
        pub const ALL: &[&Cli] = &[$(&$cli),*];

        pub fn cli(kind: AgentKind) -> &'static Cli {
            match kind {
                $($kind => &$cli),*
            }
        }
    };
}

register! {
    AgentKind::Claude => claude::CLI,
    AgentKind::Codex => codex::CLI,
    AgentKind::OpenCode => opencode::CLI,
    AgentKind::Copilot => copilot::CLI,
}

/// The CLI that plays the owner on Anthropic's API, where a subscription serves no other client.
pub const OWNER: AgentKind = AgentKind::Claude;
pub use claude::{DEFAULT_MODEL, is_anthropic_model, is_short_name};

// Packs, and the files that a suite adds with them, have one layout whichever CLI runs them.
pub use claude::layout::{
    MARKETPLACE, PLUGIN_DATA_VARIABLE, PLUGIN_HOOKS, PLUGIN_MANIFEST, PLUGIN_ROOT_VARIABLE, PROJECT_FOLDER,
    PROJECT_VARIABLE, SERVERS_FILE, SETTINGS_FILE, added_skill, added_skill_folder, plugin_data,
};

/// What the `skills` installer leaves in a repo, beside the skills.
const INSTALLER_FILES: [&str; 1] = ["skills-lock.json"];

/// The folders that any CLI keeps at the top of a repo.
pub fn folders() -> Vec<&'static str> {
    distinct(ALL.iter().flat_map(|cli| cli.profile().folders))
}

/// The paths in a repo that a CLI or an installer writes, and that are no part of an agent's work.
pub fn tool_paths() -> Vec<&'static str> {
    [&folders()[..], &INSTALLER_FILES].concat()
}

/// What a file of a repo is to any CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// Text that a CLI puts into its requests unasked.
    Text,
    /// Part of a skill, command, subagent, hook or server, or settings.
    Extension,
}

pub fn instruction(path: &str) -> Option<Instruction> {
    let name = path.rsplit('/').next()?;
    let is_named = ALL.iter().any(|cli| cli.profile().instruction_files.contains(&name));
    let is_own_folder = |part: &str| ALL.iter().any(|cli| cli.profile().folders.contains(&part));
    let shared_folders = || ALL.iter().flat_map(|cli| cli.profile().instruction_folders);
    let is_in_a_shared_folder = shared_folders().any(|folder| path.starts_with(folder));
    if !is_named && !is_in_a_shared_folder && !path.split('/').any(is_own_folder) {
        return None;
    }
    let is_a_rule = claude::layout::is_rule(path) || name.ends_with(".instructions.md");
    if name.ends_with(".md") && (is_named || is_a_rule) {
        Some(Instruction::Text)
    } else {
        Some(Instruction::Extension)
    }
}

fn distinct(paths: impl Iterator<Item = &'static &'static str>) -> Vec<&'static str> {
    paths.copied().collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cli_is_registered_under_its_own_kind() {
        for registered in ALL {
            assert_eq!(cli(registered.profile().kind).profile().title, registered.profile().title);
        }
        assert_eq!(tool_paths(), [".claude", ".agents", ".codex", ".opencode", "skills-lock.json"]);
    }

    #[test]
    fn instructions_are_known_at_any_depth() {
        for (path, expected) in [
            ("CLAUDE.md", Some(Instruction::Text)),
            ("packages/a/AGENTS.md", Some(Instruction::Text)),
            (".claude/rules/api/style.md", Some(Instruction::Text)),
            ("web/.claude/skills/a/SKILL.md", Some(Instruction::Extension)),
            (".mcp.json", Some(Instruction::Extension)),
            (".github/instructions/api.instructions.md", Some(Instruction::Text)),
            (".github/skills/a/SKILL.md", Some(Instruction::Extension)),
            (".github/workflows/ci.yml", None),
            ("docs/rules/NOT-CLAUDE.md", None),
        ] {
            assert_eq!(instruction(path), expected, "{path}");
        }
    }

    #[test]
    fn each_cli_has_its_words_for_a_command_that_printed_nothing() {
        for (kind, silent, spoke) in [
            (AgentKind::Claude, "(Bash completed with no output)", "diff --git"),
            (
                AgentKind::Codex,
                "Script completed\nWall time 0.1 seconds\nOutput:\n\n",
                "Wall time: 0\nOutput:\n+x\n",
            ),
            (AgentKind::OpenCode, "(no output)", "diff --git"),
            (
                AgentKind::Copilot,
                "\n<shellId: 0 completed with exit code 0>",
                "+x\n<shellId: 0 completed with exit code 0>",
            ),
        ] {
            assert!((cli(kind).printed_nothing)(silent), "{kind}");
            assert!(!(cli(kind).printed_nothing)(spoke), "{kind}");
        }
    }
}
