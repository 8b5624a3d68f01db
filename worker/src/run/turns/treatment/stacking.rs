//! How a config's packs get in each other's way, and in the CLI's.

use std::collections::BTreeMap;

use flow_bench_agents::cli::stream::Inventory;
use flow_bench_protocol::stored::ledger::{LedgerLine, SkillLoad, Thread};
use flow_bench_protocol::stored::treatment::{Collision, SharedHookEvent, Takeover};

use crate::agent::LoadedPack;

const CLI: &str = "cli";

pub fn collisions(packs: &[LoadedPack], own: &Inventory, ledger: &[LedgerLine]) -> Vec<Collision> {
    let mut sources: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for loaded in packs {
        // One in a subfolder has no name without it.
        for skill in loaded.pack.skills.iter().filter(|skill| skill.group.is_empty()) {
            sources.entry(&skill.name).or_default().push(loaded.pack.name.clone());
        }
    }
    let collision = |(name, mut sources): (&str, Vec<String>)| {
        if own.skills.contains(name) || own.commands.contains(name) {
            sources.push(CLI.into());
        }
        let load = ledger.iter().flat_map(|line| &line.loads).find(|load| load.name == name);
        let winner = load.map(|load| load.pack.clone().unwrap_or_else(|| CLI.into()));
        (sources.len() > 1).then(|| Collision { name: name.into(), sources, winner })
    };
    sources.into_iter().filter_map(collision).collect()
}

pub fn shared_hook_events(packs: &[LoadedPack]) -> Vec<SharedHookEvent> {
    let mut by_event: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for loaded in packs {
        for event in loaded.pack.hooks.keys() {
            by_event.entry(event).or_default().push(loaded.pack.name.clone());
        }
    }
    let shared = by_event.into_iter().filter(|(_, packs)| packs.len() > 1);
    shared.map(|(event, packs)| SharedHookEvent { event: event.into(), packs }).collect()
}

/// `lines` are one step's. The first of a pack's skills to load, which a command's is, leads the step.
pub fn takeovers(step: u32, lines: &[LedgerLine]) -> Vec<Takeover> {
    let is_of_a_pack = |load: &'_ SkillLoad| Some((load.name.clone(), load.pack.clone()?));
    let conversations = lines.iter().filter(|line| matches!(line.thread, Thread::Main | Thread::Subagent(_)));
    let mut loads = conversations.flat_map(|line| &line.loads).filter_map(is_of_a_pack);
    let Some((led_by, led_by_pack)) = loads.next() else { return Vec::new() };
    let mut found = Vec::new();
    for (skill, pack) in loads.filter(|(_, pack)| *pack != led_by_pack) {
        let takeover =
            Takeover { step, led_by: led_by.clone(), led_by_pack: led_by_pack.clone(), skill, pack };
        if !found.contains(&takeover) {
            found.push(takeover);
        }
    }
    found
}
