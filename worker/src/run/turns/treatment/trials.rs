//! Starts each of a pack's hooks and servers once, since a few scripted turns would reach only some of them.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Result;
use flow_bench_agents::cli::hook_end::HookEnd;
use flow_bench_base::limits::LOG_BYTES;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::treatment::{PackProof, Trial};

use super::programs;
use crate::agent::{LoadedPack, Setting, agent, servers};
use crate::sandbox::{Command, Sandbox, TOOLS};

const TRY_SERVER: &str = include_str!("../../../../scripts/try-server.cjs");
const LIST_MISSING: &str =
    r#"for program; do command -v "${program/#\~/$HOME}" >/dev/null || echo "$program"; done"#;
/// A hook that is still at work after this long has started.
const HOOK_PATIENCE: Duration = Duration::from_secs(20);
const SERVER_PATIENCE: Duration = Duration::from_secs(60);
/// In a larger pack, what a single skill calls is mostly an example.
const FEW_SKILLS: usize = 5;
const SAID_CHARS: usize = 400;

/// Returns what cannot start. The rest goes into `proof`.
pub async fn try_pack(
    sandbox: &Sandbox,
    setting: Setting<'_>,
    loaded: &LoadedPack,
    proof: &mut PackProof,
) -> Result<Vec<String>> {
    let pack = &loaded.pack;
    let mut dead = Vec::new();
    for (event, command) in agent(setting.config.agent).hook_trials(setting, loaded) {
        let what = format!("{event} hook");
        let exit = sandbox.run(&command, LOG_BYTES, HOOK_PATIENCE).await.map(|(exit, _)| exit).ok();
        let end = exit.as_ref().map(|exit| HookEnd::in_a_clean_repo(exit.code.map(Into::into), &exit.stderr));
        let said = exit.map(|exit| clip(&exit.to_string(), SAID_CHARS)).unwrap_or_default();
        match end {
            Some(HookEnd::CannotStart) => {
                dead.push(format!("the {what} of the pack `{}` cannot start: it {said}", pack.name))
            }
            Some(HookEnd::Failed) => proof.trials.push(Trial { what, error: Some(said) }),
            Some(HookEnd::Succeeded | HookEnd::Blocked) | None => {
                proof.trials.push(Trial { what, error: None })
            }
        }
    }
    // Only the CLI can fill in a plugin's options, and it says for itself whether such a server connects.
    for server in
        servers(loaded).filter(|server| !server.argv.iter().any(|word| word.contains("${user_config")))
    {
        let what = format!("MCP server {}", server.name);
        let command = Command::new([format!("{TOOLS}/bin/node")]).args(["--eval", TRY_SERVER, "--"]);
        let command = setting.in_the_agents_shell(command.args(server.argv).envs(server.env));
        let (exit, _) = sandbox.run(&command, LOG_BYTES, SERVER_PATIENCE).await?;
        if exit.success() {
            proof.trials.push(Trial { what, error: None });
        } else {
            let said = clip(exit.stderr.trim(), SAID_CHARS);
            dead.push(format!("the {what} of the pack `{}` did not connect: {said}", pack.name));
        }
    }
    for program in missing(sandbox, setting, pack.language_servers.clone()).await? {
        dead.push(format!("the language server {program} of the pack `{}` is not installed", pack.name));
    }
    let callers = programs::called(loaded);
    let mut lacking = missing(sandbox, setting, callers.keys().cloned()).await?;
    lacking.sort_by_key(|program| Reverse(callers.get(program)));
    let is_relied_on = |program: &String| callers.get(program) > Some(&1) || pack.skills.len() <= FEW_SKILLS;
    (proof.missing_programs, proof.missing_for_one_skill) = lacking.into_iter().partition(is_relied_on);
    Ok(dead)
}

async fn missing(
    sandbox: &Sandbox,
    setting: Setting<'_>,
    programs: impl IntoIterator<Item = String>,
) -> Result<Vec<String>> {
    let list = setting.in_the_agents_shell(Command::script(LIST_MISSING).args(programs));
    Ok(sandbox.text(&list).await?.lines().map(Into::into).collect())
}
