//! Who answers a run's requests. A rehearsal changes this and nothing else.

use std::sync::Arc;

use anyhow::Result;
use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::job::{Fault, ModelSource, Run};
use flow_bench_protocol::stored::config::OwnerKind;
use flow_bench_scripted_model::rehearsal::{Rehearsal, Scenario};
use flow_bench_scripted_model::selection::Picker;
use flow_bench_scripted_model::{Reply, ScriptedModel};
use flow_bench_wire::Provider;

use crate::failure::blame;
use crate::gateway::{Account, Credentials};
use crate::link::Link;

/// The phase in which a rehearsal does the work.
const BUILD: &str = "build";

pub enum Source<'a> {
    Live(&'a Credentials),
    Scripted(ScriptedModel),
}

impl<'a> Source<'a> {
    pub async fn start(run: &Run, credentials: &'a Credentials, link: &Link) -> Result<Self> {
        Ok(match &run.model_source {
            ModelSource::Live => Self::Live(credentials),
            // A replay asks it only for what is free, such as a count of tokens.
            ModelSource::TreatmentCheck | ModelSource::Replay { .. } => {
                Self::Scripted(ScriptedModel::start(|_: &ModelRequest| Reply::say("Noted.")).await?)
            }
            ModelSource::Picks { skills, asks_first } => {
                Self::Scripted(ScriptedModel::start(Picker::new(skills.clone(), *asks_first)).await?)
            }
            ModelSource::Rehearsal { questions, patch } => {
                let patch = match patch {
                    Some(digest) => Some(String::from_utf8_lossy(&link.blob(digest).await?).into_owned()),
                    None => None,
                };
                let commands =
                    run.config.steps.iter().filter(|step| !step.absent && step.applies_to(run.rep));
                let mut phases =
                    commands.filter_map(|step| run.phases.get(plain_name(step.command.as_ref()?)));
                let scenario = Scenario {
                    questions: if run.config.owner == OwnerKind::Model {
                        questions.clone()
                    } else {
                        Vec::new()
                    },
                    patch,
                    test_command: run
                        .graders
                        .tests
                        .as_ref()
                        .and_then(|grading| grading.commands.own_tests().map(Into::into)),
                    phases: run.phases.clone(),
                    has_build_step: phases.any(|phase| phase == BUILD),
                };
                Self::Scripted(ScriptedModel::start(Rehearsal::new(scenario)).await?)
            }
        })
    }

    pub fn account(&self, provider: Provider) -> Result<Arc<Account>> {
        match self {
            Self::Live(credentials) => credentials
                .account(provider)
                .map_err(|missing| blame(Fault::Refused, format!("on the worker, {missing}"))),
            Self::Scripted(model) => Ok(Arc::new(Account::scripted(model.url())?)),
        }
    }
}
