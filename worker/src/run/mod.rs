//! One run, from an empty sandbox to its score.

mod conduct;
mod driver;
mod model_source;
mod owner;
mod proof;
mod stacking;
mod turn;
mod verdict;
mod workspace;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use flow_bench_agents::attribution::Attributor;
use flow_bench_agents::loads::{KnownSkill, LoadDetector};
use flow_bench_agents::stream::{Inventory, TurnOutput};
use flow_bench_agents::summary::summarise;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{ModelSource, OwnerKind, Run, RunReport, Step};
use flow_bench_protocol::ledger::Actor;
use flow_bench_protocol::limits::TEXT_FILE_BYTES;
use flow_bench_protocol::pack::split_front_matter;
use flow_bench_protocol::text::json_line;
use futures::future::OptionFuture;
use tokio::sync::Mutex;

use crate::agent::{Agent, LoadedPack, OWNER_AGENT, Setting, agent};
use crate::environment::ReadyEnvironment;
use crate::gateway::{Credentials, Gateway, Meter, Stop};
use crate::link::Link;
use crate::sandbox::{REPO, Sandbox};
use driver::{Driver, RunLog};
use model_source::Source;
use owner::ModelOwner;
use proof::Proof;
use workspace::Workspace;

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
        let source = Source::start(run, &self.credentials, link).await?;
        let account = source.account(agent.provider())?;
        let packs = load_packs(run, link).await?;
        let hidden = match &run.grading {
            Some(grading) => link.bundle(&grading.hidden_files).await?,
            None => Bundle::default(),
        };
        let setting = Setting { config: &run.config, packs: &packs, credential: account.kind };
        let meter = Arc::new(Meter::new(run, Attributor::new(detector(&packs)), link.clone()));
        // The verifier starts with the others, so that one that cannot start costs nothing.
        let (own, owner, sandbox, mut verifier) = tokio::try_join!(
            self.own_inventory(agent, setting, environment),
            seat_owner(run, &source, environment, &meter),
            furnish(agent, setting, environment),
            async {
                OptionFuture::from(run.grading.as_ref().map(|_| environment.verifier(&hidden)))
                    .await
                    .transpose()
            },
        )?;
        let workspace =
            Workspace::open(&sandbox, packs.iter().flat_map(|loaded| loaded.added_files.paths())).await?;
        let gateway =
            Gateway::new(agent.provider(), account, Actor::Agent, run.config.web_tools, meter.clone())?
                .serve(&sandbox);

        let proof = Proof::new(&packs, &own);
        let mut driver = Driver {
            run,
            agent,
            setting,
            own: &own,
            sandbox: &sandbox,
            meter: &meter,
            owner: owner.as_ref(),
            workspace,
            proof,
            log: RunLog::default(),
        };
        driver.drive(&steps(run, &packs, &own)).await;
        let (workspace, mut treatment, mut log) = driver.finish();

        // Nothing may spend, or change the work, while it is collected.
        let _ = sandbox.reap().await;
        gateway.finish().await;
        let work = workspace.deliverable().await;
        let pull_request = sandbox.read(PULL_REQUEST, TEXT_FILE_BYTES).await.unwrap_or_default();
        environment.discard(sandbox);
        OptionFuture::from(owner.map(|owner| owner.dismiss(environment))).await;
        let mut files = std::mem::take(&mut log.files);
        let stop = match (meter.stop_reason(), treatment.problems.first()) {
            // A cap must not get a run scored that lacked its treatment.
            (Some(Stop::Capped(_)), Some(problem)) => Some(Stop::Invalid(problem.clone())),
            (stop, _) => stop,
        };
        let ended = verdict::Ended {
            run,
            environment,
            hidden: &hidden,
            verifier: &mut verifier,
            link,
            stop: stop.clone(),
            work,
            log: &log,
        };
        let score = verdict::judge(ended, &mut files).await;
        if let Some(unused) = verifier {
            environment.discard(unused);
        }

        let ledger = meter.ledger();
        log.timeline.rehearsal = score.rehearsal;
        log.timeline.waited_s = ledger.iter().map(|line| line.waited_s).sum();
        treatment.collisions = stacking::collisions(&packs, &own, &ledger);
        treatment.shared_hook_events = stacking::shared_hook_events(&packs);
        let logs = [
            ("ledger.jsonl", Some(ledger.iter().map(json_line).collect::<String>().into_bytes())),
            (
                "conversation.jsonl",
                Some(log.conversation.iter().map(json_line).collect::<String>().into_bytes()),
            ),
            ("exchanges.jsonl", Some(meter.take_exchanges().into_bytes())),
            ("pr.md", pull_request.or_else(|| closing_text(run, &log))),
        ];
        *artefacts = files;
        for (name, content) in logs.into_iter().filter_map(|(name, content)| Some((name, content?))) {
            if let Err(error) = artefacts.add(name, content) {
                tracing::warn!("{name} is left out of the run's artefacts: {error}");
            }
        }
        let halt = if let Some(Stop::Halt(reason)) = stop { Some(reason) } else { None };
        Ok(RunReport { score, stages: summarise(&ledger, &log.timeline, &run.prices), treatment, halt })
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
        let mut output = TurnOutput::default();
        stream
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .for_each(|event| agent.read_event(&mut output, &event));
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
async fn furnish(agent: &dyn Agent, setting: Setting<'_>, environment: &ReadyEnvironment) -> Result<Sandbox> {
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

async fn seat_owner(
    run: &Run,
    source: &Source<'_>,
    environment: &ReadyEnvironment,
    meter: &Arc<Meter>,
) -> Result<Option<ModelOwner>> {
    if run.config.owner != OwnerKind::Model {
        return Ok(None);
    }
    let account = source.account(agent(OWNER_AGENT).provider())?;
    let (credential, sandbox) = (account.kind, environment.empty().await?);
    let gateway = Gateway::new(agent(OWNER_AGENT).provider(), account, Actor::Owner, false, meter.clone())?
        .serve(&sandbox);
    Ok(Some(ModelOwner { sandbox, gateway, credential }))
}

/// A probe also types each contested name that the steps leave out, to show who gets it.
fn steps(run: &Run, packs: &[LoadedPack], own: &Inventory) -> Vec<Step> {
    let mut steps = run.config.steps.clone();
    if run.model_source == ModelSource::TreatmentCheck {
        for collision in stacking::collisions(packs, own, &[]) {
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

/// A finishing command may only print its pull request's text.
fn closing_text(run: &Run, log: &RunLog) -> Option<Vec<u8>> {
    let finishes = |step: u32| {
        let command = run.config.steps.get(step as usize - 1).and_then(|step| step.command.as_ref());
        command.and_then(|command| run.phases.get(command)).is_some_and(|phase| phase == "finish")
    };
    log.conversation.iter().find(|turn| finishes(turn.step)).map(|turn| turn.message.clone().into_bytes())
}
