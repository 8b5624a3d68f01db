//! Starts a run's sandboxes and gateways, has it driven, and collects its work.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use flow_bench_agents::attribution::Attributor;
use flow_bench_agents::loads::{KnownSkill, LoadDetector};
use flow_bench_agents::registry::cli;
use flow_bench_agents::stream::Inventory;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{ModelSource, OwnerKind, Run, RunReport, Step};
use flow_bench_protocol::ledger::Actor;
use flow_bench_protocol::limits::TEXT_FILE_BYTES;
use flow_bench_protocol::pack::split_front_matter;
use tokio::sync::Mutex;

use super::context::RunContext;
use super::driver::Driver;
use super::finish::EndedRun;
use super::gate::RunGate;
use super::log::RunLog;
use super::model_source::Source;
use super::output::OutputReader;
use super::owner::ModelOwner;
use super::recording;
use super::score::Grader;
use super::treatment::{self, Proof};
use super::turn::AgentSession;
use super::work::WorkTracker;
use super::workspace::Workspace;
use crate::agent::{Agent, LoadedPack, OWNER_AGENT, Setting, agent, provider_of};
use crate::environment::ReadyEnvironment;
use crate::gateway::{Credentials, Gateway};
use crate::link::Link;
use crate::sandbox::{REPO, Sandbox};

/// Where the sandbox's `gh` keeps a pull request's text.
const PULL_REQUEST: &str = "/harness/pr.md";

pub struct Runner {
    credentials: Credentials,
    /// What each CLI has by itself, by the command that found it out.
    inventories: Mutex<HashMap<Digest, Arc<Inventory>>>,
}

impl Runner {
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials, inventories: Mutex::default() }
    }

    /// An error means that nothing was spent. From the first request on, whatever happens is in the report.
    pub async fn run(
        &self,
        run: &Run,
        environment: &ReadyEnvironment,
        link: &Link,
        artefacts: &mut Bundle,
    ) -> Result<RunReport> {
        let agent = agent(run.config.agent);
        let provider = provider_of(run.config.agent);
        let source = Source::start(run, &self.credentials, link).await?;
        let account = source.account(provider)?;
        let packs = load_packs(run, link).await?;
        let playback = recording::load(run, link).await?;
        let context = Arc::new(RunContext::new(run, Attributor::new(detector(&packs)), playback, link));
        let setting = Setting { config: &run.config, packs: &packs, credential: account.kind };
        let (own, owner, sandbox, grader) = tokio::try_join!(
            self.own_inventory(agent, setting, environment),
            start_owner(run, &source, environment, &context),
            install(agent, setting, environment),
            start_grader(run, environment, link),
        )?;
        let workspace =
            Workspace::open(&sandbox, packs.iter().flat_map(|loaded| loaded.added_files.paths())).await?;
        let gate = RunGate::new(context.clone(), account.clone(), Actor::Agent, &run.config);
        let gateway = Gateway::new(provider, account, Arc::new(gate))?.serve(&sandbox);

        let mut session = AgentSession {
            run,
            setting,
            sandbox: &sandbox,
            context: &context,
            work: WorkTracker::new(workspace),
            proof: Proof::new(&packs, &own),
            log: RunLog::default(),
        };
        Driver { session: &mut session, own: &own, owner: owner.as_ref() }
            .drive(&steps(run, &packs, &own))
            .await;

        // Nothing may spend, or change the work, while it is collected.
        let _ = sandbox.reap().await;
        gateway.finish().await;
        let AgentSession { work, proof, mut log, .. } = session;
        let mut treatment = proof.treatment;
        let deliverable = work.workspace.deliverable().await;
        let pull_request = sandbox.read(PULL_REQUEST, TEXT_FILE_BYTES).await.unwrap_or_default();
        let document_words = work.document_words();
        let WorkTracker { touches, snapshot, .. } = work;
        log.timeline.touches = touches;
        environment.discard(sandbox);
        if let Some(owner) = owner {
            owner.close(environment).await;
        }

        treatment.collisions = treatment::collisions(&packs, &own, &context.meter.ledger());
        treatment.shared_hook_events = treatment::shared_hook_events(&packs);
        let ended =
            EndedRun { run, context: &context, log, treatment, snapshot, document_words, pull_request };
        let (report, files) = ended.finish(deliverable, grader).await;
        *artefacts = files;
        Ok(report)
    }

    /// Asks the CLI itself, since its own skills vary with its version, the model and the kind of credential.
    async fn own_inventory(
        &self,
        agent: &dyn Agent,
        setting: Setting<'_>,
        environment: &ReadyEnvironment,
    ) -> Result<Arc<Inventory>> {
        let Some(command) = agent.inventory_command(setting) else { return Ok(Arc::default()) };
        let key = Digest::of_json(&(&environment.platform, &command));
        let mut known = self.inventories.lock().await;
        if let Some(inventory) = known.get(&key) {
            return Ok(inventory.clone());
        }
        let sandbox = environment.empty().await?;
        let stream = sandbox.text(&command).await.context("the CLI does not start")?;
        environment.discard(sandbox);
        let output = OutputReader::read_all(cli(setting.config.agent), stream.as_bytes());
        let inventory = Arc::new(output.inventory.context("the CLI did not list its skills")?);
        known.insert(key, inventory.clone());
        Ok(inventory)
    }
}

async fn load_packs(run: &Run, link: &Link) -> Result<Vec<LoadedPack>> {
    let mut packs = Vec::new();
    for pack in &run.packs {
        let added_files = match &pack.added_files {
            Some(digest) => link.bundle(digest).await?,
            None => Bundle::default(),
        };
        packs.push(LoadedPack { pack: pack.clone(), files: link.bundle(&pack.files).await?, added_files });
    }
    Ok(packs)
}

fn detector(packs: &[LoadedPack]) -> LoadDetector {
    let mut known = Vec::new();
    for loaded in packs {
        for skill in &loaded.pack.skills {
            let body = split_front_matter(&loaded.files.text(&skill.file).unwrap_or_default()).1.to_owned();
            known.push(KnownSkill { name: skill.name.clone(), pack: loaded.pack.name.clone(), body });
        }
    }
    LoadDetector::new(known)
}

/// The agent's sandbox, with the packs installed.
async fn install(agent: &dyn Agent, setting: Setting<'_>, environment: &ReadyEnvironment) -> Result<Sandbox> {
    let sandbox = environment.work_copy().await?;
    for loaded in setting.packs {
        sandbox.upload(&loaded.root(), &loaded.files).await?;
        if !loaded.added_files.is_empty() {
            sandbox.upload(REPO, &loaded.added_files).await?;
        }
    }
    agent.install(&sandbox, setting).await?;
    Ok(sandbox)
}

async fn start_owner(
    run: &Run,
    source: &Source<'_>,
    environment: &ReadyEnvironment,
    context: &Arc<RunContext>,
) -> Result<Option<ModelOwner>> {
    if run.config.owner != OwnerKind::Model {
        return Ok(None);
    }
    let provider = provider_of(OWNER_AGENT);
    let account = source.account(provider)?;
    let credential = account.kind;
    let sandbox = environment.empty().await?;
    let gate = RunGate::new(context.clone(), account.clone(), Actor::Owner, &run.config);
    let gateway = Gateway::new(provider, account, Arc::new(gate))?.serve(&sandbox);
    Ok(Some(ModelOwner { sandbox, gateway, credential }))
}

async fn start_grader<'a>(
    run: &'a Run,
    environment: &'a ReadyEnvironment,
    link: &Link,
) -> Result<Option<Grader<'a>>> {
    let Some(grading) = &run.grading else { return Ok(None) };
    let hidden = link.bundle(&grading.hidden_files).await?;
    Ok(Some(Grader::start(environment, grading, hidden).await?))
}

/// A check of the treatment also types each contested name that the steps leave out, to show who gets it.
fn steps(run: &Run, packs: &[LoadedPack], own: &Inventory) -> Vec<Step> {
    let mut steps = run.config.steps.clone();
    if run.model_source == ModelSource::TreatmentCheck {
        for collision in treatment::collisions(packs, own, &[]) {
            let is_typed = steps.iter().any(|step| step.command.as_ref() == Some(&collision.name));
            // The CLI's other commands, such as /clear, do things to the session.
            if !is_typed && (own.skills.contains(&collision.name) || !own.commands.contains(&collision.name))
            {
                steps.push(Step { text: format!("/{}", collision.name), ..Step::default() });
            }
        }
    }
    steps
}
