//! Puts a config's packs into a work copy, and finds out what their own commands have added to it.

use anyhow::{Context, Result};
use bytes::Bytes;
use flow_bench_agents::cli::registry::{self, cli};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::limits::{BUNDLE_BYTES, LOG_BYTES};
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::job::pack::{Skill, Subagent};
use flow_bench_protocol::stored::config::Config;

use super::pack::LoadedPack;
use super::seam::{Agent, Wiring};
use super::setting::Setting;
use crate::failure::blame;
use crate::gateway::CredentialKind;
use crate::sandbox::{Command, HOME, PATIENCE, REPO, Sandbox};

const FIND_SCRIPT: &str = include_str!("../../scripts/installed.sh");
/// Stands for the home folder in the paths of what was found there.
const IN_HOME: &str = "~";

pub struct Installer<'a> {
    pub agent: &'a dyn Agent,
    pub config: &'a Config,
    pub credential: CredentialKind,
    pub sandbox: &'a Sandbox,
}

/// What a pack's added files, `setup` and `command` gave the CLI.
#[derive(Default)]
struct Additions {
    texts: Bundle,
    wiring: Wiring,
    written: Vec<String>,
}

impl Installer<'_> {
    /// Returns the packs with all that they turned out to have. `programs` has each one's archive, if any.
    pub async fn install(
        &self,
        mut packs: Vec<LoadedPack>,
        programs: Vec<Option<Bytes>>,
    ) -> Result<Vec<LoadedPack>> {
        let setting = Setting::new(self.config, &packs, self.credential);
        let mut additions = Vec::new();
        for (loaded, programs) in packs.iter().zip(programs) {
            additions.push(self.add(setting, loaded, programs).await?);
        }
        self.refuse_lost_wiring(&packs, &additions).await?;
        self.agent.install(self.sandbox, setting).await?;
        for (loaded, additions) in packs.iter_mut().zip(additions) {
            additions.join(loaded)?;
            let pack = &loaded.pack;
            let has_nothing = pack.skills.is_empty() && pack.subagents.is_empty() && pack.hooks.is_empty();
            if pack.command.is_some()
                && has_nothing
                && pack.servers.is_empty()
                && !has_instructions(loaded, self.sandbox).await?
            {
                let problem =
                    format!("the `command` of the pack `{}` gave {} nothing", pack.name, self.config.agent);
                return Err(blame(
                    Fault::Input,
                    format!("{problem}; have it install for that CLI, with no questions"),
                ));
            }
        }
        Ok(packs)
    }

    async fn add(
        &self,
        setting: Setting<'_>,
        loaded: &LoadedPack,
        programs: Option<Bytes>,
    ) -> Result<Additions> {
        let sandbox = self.sandbox;
        sandbox.upload(&loaded.root(), &loaded.files).await?;
        if loaded.added_files.is_empty() && !loaded.pack.runs_commands() {
            return Ok(Additions::default());
        }
        let before = self.agent.wiring(sandbox).await?;
        sandbox.upload(REPO, &loaded.added_files).await?;
        let mut additions = Additions::default();
        if loaded.pack.runs_commands() {
            self.find("mark").await?;
            if let Some(programs) = programs {
                let unpack = Command::new(["tar", "-xz", "-C", HOME]).stdin(programs);
                sandbox.text(&unpack).await.context("could not unpack a pack's programs")?;
            }
            self.run_command(setting, loaded).await?;
            additions.texts = Bundle::from_tar(&self.find("repo").await?[..])?;
            additions.texts.add_tree(IN_HOME, &Bundle::from_tar(&self.find("home").await?[..])?)?;
            let written = String::from_utf8_lossy(&self.find("written").await?).into_owned();
            additions.written = written.split_terminator('\0').map(Into::into).collect();
        }
        additions.wiring = beyond(self.agent.wiring(sandbox).await?, &before);
        Ok(additions)
    }

    /// A later pack may have written its settings over an earlier one's.
    async fn refuse_lost_wiring(&self, packs: &[LoadedPack], additions: &[Additions]) -> Result<()> {
        for (loaded, added) in packs.iter().zip(additions).filter(|(_, added)| !added.wiring.is_empty()) {
            if !beyond(added.wiring.clone(), &self.agent.wiring(self.sandbox).await?).is_empty() {
                let problem =
                    format!("a later pack replaces hooks or servers of the pack `{}`", loaded.pack.name);
                return Err(blame(Fault::Input, format!("{problem}; try them in the other order")));
            }
        }
        Ok(())
    }

    async fn run_command(&self, setting: Setting<'_>, loaded: &LoadedPack) -> Result<()> {
        let Some(command) = &loaded.pack.command else { return Ok(()) };
        let variables = [("PACK", loaded.root()), ("AGENT", self.config.agent.to_string())];
        let script = Command::script(r#"bash -c "$1" >&2 </dev/null"#).args([command]).envs(variables);
        let which = format!("the `command` of the pack `{}`", loaded.pack.name);
        let ran = self.sandbox.run(&setting.in_the_agents_shell(script), LOG_BYTES, PATIENCE).await;
        let (exit, _) = ran.with_context(|| format!("{which} failed"))?;
        if !exit.success() {
            let hint = "it has no terminal and no network; download what it needs in `setup`";
            return Err(blame(Fault::Input, format!("{which} {exit}\n{hint}")));
        }
        Ok(())
    }

    async fn find(&self, what: &str) -> Result<Vec<u8>> {
        let script = Command::script(FIND_SCRIPT)
            .args([what])
            .args(cli(self.config.agent).profile().folders.iter().copied());
        self.sandbox.output(&script, BUNDLE_BYTES).await.context("could not see what a pack installed")
    }
}

impl Additions {
    fn join(self, loaded: &mut LoadedPack) -> Result<()> {
        let pack = &mut loaded.pack;
        for path in self.texts.paths() {
            let text = self.texts.text(path).unwrap_or_default();
            let in_its_place = path.strip_prefix(IN_HOME).unwrap_or(path).trim_start_matches('/');
            let mut parts = in_its_place.splitn(3, '/').skip(1);
            let (Some(kind), Some(below)) = (parts.next(), parts.next()) else { continue };
            if kind.starts_with("agent") {
                pack.subagents.extend(Subagent::read(path, &text));
                continue;
            }
            let skill = Skill::read(path, &path[..path.len() - below.len()], &text);
            let skill = skill.map(|skill| Skill { is_in_place: true, ..skill });
            pack.skills.extend(
                skill.filter(|new| pack.skills.iter().all(|known| known.full_name() != new.full_name())),
            );
        }
        for (event, groups) in self.wiring.hooks {
            pack.hooks.entry(event).or_default().extend(groups);
        }
        pack.servers.extend(self.wiring.servers);
        loaded.written = self.written;
        Ok(loaded.files.add_tree("", &self.texts)?)
    }
}

fn beyond(mut now: Wiring, before: &Wiring) -> Wiring {
    for (event, groups) in &mut now.hooks {
        groups.retain(|group| before.hooks.get(event).is_none_or(|earlier| !earlier.contains(group)));
    }
    now.hooks.retain(|_, groups| !groups.is_empty());
    now.servers.retain(|name, _| !before.servers.contains_key(name));
    now
}

/// An installer may do no more than write instructions, or add to the repo's.
async fn has_instructions(loaded: &LoadedPack, sandbox: &Sandbox) -> Result<bool> {
    let changed = sandbox.text(&Command::new(["git", "diff", "--name-only", "-z"])).await?;
    let mut paths = loaded.paths_in_the_repo().chain(changed.split_terminator('\0'));
    Ok(paths.any(|path| registry::instruction(path).is_some()))
}
