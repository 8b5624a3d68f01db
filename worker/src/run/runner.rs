//! Starts a run's sandboxes and gateways, has it driven, and collects its work.

use std::sync::Arc;

use anyhow::Result;
use flow_bench_agents::attribution::Attributor;
use flow_bench_agents::loads::{KnownSkill, LoadDetector};
use flow_bench_agents::stream::Inventory;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::job::{ModelSource, OwnerKind, Run, RunReport, Step};
use flow_bench_protocol::ledger::Actor;
use flow_bench_protocol::limits::TEXT_FILE_BYTES;
use flow_bench_protocol::pack::split_front_matter;

use super::context::RunContext;
use super::driver::Driver;
use super::finish::EndedRun;
use super::gate::RunGate;
use super::log::RunLog;
use super::model_source::Source;
use super::owner::ModelOwner;
use super::recording;
use super::score::Grader;
use super::treatment::{self, Inventories, Proof, RepoInstructions};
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
    inventories: Inventories,
}

impl Runner {
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials, inventories: Inventories::default() }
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
        let (own, owner, (sandbox, instructions), grader) = tokio::try_join!(
            self.inventories.own(setting, environment),
            start_owner(run, &source, environment, &context),
            install(agent, setting, environment),
            start_grader(run, environment, link),
        )?;
        let mut proof = Proof::new(&packs, &own);
        if instructions.has_extensions() {
            proof.allow(self.inventories.of_repo(&own, setting, environment).await?);
        }
        proof.seek(instructions.sought_files(&sandbox, &packs).await?);
        let added = packs.iter().flat_map(|loaded| loaded.added_files.paths());
        let workspace =
            Workspace::open(&sandbox, added.chain(instructions.removed.iter().map(String::as_str))).await?;
        proof.instructions.removed = instructions.removed;
        proof.instructions.replaced.clone_from(&workspace.replaced);
        let gate = RunGate::new(context.clone(), account.clone(), Actor::Agent, &run.config);
        let gateway = Gateway::new(provider, account, Arc::new(gate))?.serve(&sandbox);

        let mut session = AgentSession {
            run,
            setting,
            sandbox: &sandbox,
            context: &context,
            work: WorkTracker::new(workspace),
            proof,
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
        treatment.instructions = Some(proof.instructions);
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
async fn install(
    agent: &dyn Agent,
    setting: Setting<'_>,
    environment: &ReadyEnvironment,
) -> Result<(Sandbox, RepoInstructions)> {
    let sandbox = environment.work_copy().await?;
    let instructions = RepoInstructions::arrange(&sandbox, setting.config.repo_instructions).await?;
    for loaded in setting.packs {
        sandbox.upload(&loaded.root(), &loaded.files).await?;
        if !loaded.added_files.is_empty() {
            sandbox.upload(REPO, &loaded.added_files).await?;
        }
    }
    agent.install(&sandbox, setting).await?;
    Ok((sandbox, instructions))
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
