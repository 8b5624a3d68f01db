//! Says, before any spend, what a config does with the repo's own instructions for agents.

use flow_bench_protocol::stored::treatment::Instructions;

use super::finding::{Finding, Status, some_of};

pub fn findings(config: &str, instructions: &Instructions) -> Vec<Finding> {
    let Instructions { reached, removed, replaced, offered, failed_hooks } = instructions;
    let mut findings = Vec::new();
    for (status, what, names) in [
        (Status::Note, "these instruction files reach the model", reached),
        (Status::Note, "the repo itself gives the CLI", offered),
        (Status::Note, "`repo_instructions: false` takes out", removed),
        (Status::Warn, "its packs replace or change the repo's own", replaced),
        (Status::Warn, "a hook of the repo's own fails in the sandbox", failed_hooks),
    ] {
        if !names.is_empty() {
            findings.push(Finding::new(status, config, format!("{what}: {}", some_of(names))));
        }
    }
    findings
}
