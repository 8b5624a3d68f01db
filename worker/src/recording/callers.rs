//! Who makes a run's calls, and through which API.

use flow_bench_agents::cli::Cli;
use flow_bench_agents::cli::registry::cli;
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::ledger::Actor;
use flow_bench_wire::Provider;

#[derive(Clone, Copy)]
pub struct Callers {
    pub cli: &'static Cli,
    pub agents: Provider,
    pub owners: Provider,
}

impl Callers {
    pub fn of(config: &Config) -> Self {
        Self { cli: cli(config.agent), agents: config.api().into(), owners: config.owners_api().into() }
    }

    pub fn provider(self, actor: Actor) -> Provider {
        match actor {
            Actor::Agent => self.agents,
            Actor::Owner => self.owners,
        }
    }
}
