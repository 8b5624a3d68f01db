//! Starts a run's sandboxes and gateways, has it driven, and collects its work.

use std::sync::Arc;

use anyhow::Result;
use flow_bench_agents::cli::registry::cli;
use flow_bench_agents::cli::stream::Inventory;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::{ModelSource, Run, RunReport};
use flow_bench_protocol::stored::config::{OwnerKind, Step};
use flow_bench_protocol::stored::ledger::Actor;
use futures::future::OptionFuture;

use super::calls::{Calls, RunGate};
use super::finish::finish;
use super::installed::{self, Installed};
use super::model_source::Source;
use super::turns::treatment::{self, Inventories, Proof};
use super::turns::{AgentSession, Driver, ModelOwner};
use super::work::{WorkTracker, Workspace};
use crate::agent::{LoadedPack, Setting, owners_cli, skill_of_command};
use crate::environment::ReadyEnvironment;
use crate::gateway::{Account, Credentials, Gateway};
use crate::grade::Panel;
use crate::grade::judge::Judging;
use crate::link::Link;
use crate::recording;
use crate::sandbox::Sandbox;

pub struct Runner {
    credentials: Credentials,
    pub judging: Judging,
    inventories: Inventories,
}

impl Runner {
    pub fn new(credentials: Credentials) -> Self {
        Self { judging: Judging::new(credentials.clone()), credentials, inventories: Inventories::default() }
    }

    /// An error means that nothing was spent. From the first request on, whatever happens is in the report.
    pub async fn run(
        &self,
        run: &Run,
        environment: &ReadyEnvironment,
        link: &Link,
        artefacts: &mut Bundle,
    ) -> Result<RunReport> {
        let provider = run.config.api().into();
        let source = Source::start(run, &self.credentials, link).await?;
        let account = source.account(provider)?;
        let earlier = recording::load(run, link).await?;
        let owners_account = match run.config.owner {
            OwnerKind::Model => Some(source.account(run.config.owners_api().into())?),
            OwnerKind::Canned | OwnerKind::None => None,
        };
        let (own, owners_sandbox, Installed { sandbox, packs, instructions }, graders) = tokio::try_join!(
            self.inventories.own(Setting::new(&run.config, &[], account.kind), environment),
            async {
                let cli = owners_account.as_ref().and(owners_cli(&run.config));
                OptionFuture::from(cli.map(|_| environment.empty())).await.transpose()
            },
            installed::start(run, account.kind, environment, link),
            Panel::start(environment, &run.graders, &self.judging, link),
        )?;
        let calls = Arc::new(Calls::new(run, &packs, earlier, link));
        if let Source::Scripted(model) = &source {
            calls.tell_of_recorded_requests(model.listener());
        }
        let setting = Setting::new(&run.config, &packs, account.kind);
        let owner =
            owners_account.map(|account| start_owner(run, account, owners_sandbox, &calls)).transpose()?;

        let mut proof = Proof::new(&packs, &own);
        if instructions.has_extensions() {
            proof.allow(self.inventories.of_repo(&own, setting, environment).await?);
        }
        let sought = instructions.sought_files(&sandbox, &packs).await?;
        let added = packs.iter().flat_map(LoadedPack::paths_in_the_repo);
        let workspace =
            Workspace::open(&sandbox, added.chain(instructions.removed.iter().map(String::as_str))).await?;
        proof.note_repo(instructions, sought, &workspace.replaced);
        let work = WorkTracker::new(workspace, graders.tests.is_some());

        let gate = RunGate::new(calls.clone(), account.clone(), Actor::Agent, &run.config);
        let announces = cli(run.config.agent).profile().waits_within_a_stream;
        let gateway = Gateway::new(provider, account, Arc::new(gate))?.announcing(announces).serve(&sandbox);
        let mut session =
            AgentSession { run, setting, own: &own, sandbox: &sandbox, calls: &calls, work, proof };
        let log = Driver::drive(run, &steps(run, &packs, &own), &calls, &mut session, owner.as_ref()).await;
        if run.model_source == ModelSource::TreatmentCheck {
            session.try_the_packs().await;
        }

        // Nothing may spend, or change the work, while it is collected.
        let _ = sandbox.reap().await;
        gateway.finish().await;
        let left = session.collect().await;
        environment.discard(sandbox);
        if let Some(owner) = owner {
            owner.close(environment).await;
        }
        let (report, files) = finish(run, &calls, link, log, left, &graders).await;
        *artefacts = files;
        Ok(report)
    }
}

fn start_owner(
    run: &Run,
    account: Arc<Account>,
    sandbox: Option<Sandbox>,
    calls: &Arc<Calls>,
) -> Result<ModelOwner> {
    let credential = account.kind;
    let gate = RunGate::new(calls.clone(), account.clone(), Actor::Owner, &run.config);
    let gateway = Gateway::new(run.config.owners_api().into(), account, Arc::new(gate))?;
    Ok(match sandbox {
        Some(sandbox) => {
            ModelOwner::Cli { gateway: gateway.serve(&sandbox), sandbox: Box::new(sandbox), credential }
        }
        None => ModelOwner::Plain(gateway),
    })
}

/// A check of the treatment also types each contested name that the steps leave out, to show who gets it.
fn steps(run: &Run, packs: &[LoadedPack], own: &Inventory) -> Vec<Step> {
    let mut steps = run.config.steps.clone();
    for step in &mut steps {
        step.settle(|command| skill_of_command(command, packs).is_some());
    }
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
