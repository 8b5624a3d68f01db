//! The agents under test, and scripts that suit any of them.

use std::collections::VecDeque;

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_scripted_model::Script;
use flow_bench_scripted_model::tools::{Action, wait_for_last_action};
use serde_json::{Value, json};

use crate::support::*;

/// An agent and a model.
pub type Player = (&'static str, &'static str);

pub const CLAUDE: Player = ("claude", "claude-sonnet-5-5");
pub const CODEX: Player = ("codex", "gpt-5.5");
/// With this model, Codex's tools are called from JavaScript and its subagents inherit the history.
pub const CODEX_IN_CODE_MODE: Player = ("codex", "gpt-6-sol");
pub const OPENCODE: Player = ("opencode", "openai/gpt-5.4");
pub const OPENCODE_ON_CLAUDE: Player = ("opencode", "claude-sonnet-5-5");
/// No maker's model, so it is reached through Chat Completions.
pub const OPENCODE_ON_CHAT: Player = ("opencode", LOCAL_MODEL);
pub const COPILOT: Player = ("copilot", "gpt-5.4");
pub const COPILOT_ON_CLAUDE: Player = ("copilot", "claude-sonnet-5-5");
pub const COPILOT_ON_CHAT: Player = ("copilot", LOCAL_MODEL);

const LOCAL_MODEL: &str = "org/local:8b";

/// How many sealed blocks the scripted model makes of one thought: Anthropic's API has two kinds, and Chat
/// Completions none.
pub fn seals_of_a_thought((_, model): Player) -> usize {
    match model {
        LOCAL_MODEL => 0,
        _ if model.contains("claude") => 2,
        _ => 1,
    }
}

pub fn world((agent, model): Player) -> World {
    let world = World::new().configure(json!({ "agent": agent, "model": model }));
    if model != LOCAL_MODEL {
        return world;
    }
    let price = json!({ "input": 1, "output": 20, "cache_read": 0.1, "cache_write": 1 });
    world.configure(json!({ "prices": { model: price } }))
}

pub async fn serve(world: World, script: impl Script) -> (World, ScriptedModel) {
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let base = format!("{}/v1", model.url());
    (
        world.with_model(&model).with_variable("OPENAI_BASE_URL", &base).with_variable("OPENAI_API_KEY", KEY),
        model,
    )
}

/// Runs one config against a script, through the live path.
pub async fn play(world: World, config: &str, script: impl Script) -> (World, Ran, ScriptedModel) {
    let (world, model) = serve(world, script).await;
    let ran = world.run_config(config).await;
    (world, ran, model)
}

/// Actions in order, for the main thread and for subagents. When they run out it says "Done."
pub fn acting<const M: usize, const S: usize>(main: [Action; M], subagent: [Action; S]) -> impl Script {
    let (mut main, mut subagent) = (VecDeque::from(main), VecDeque::from(subagent));
    move |request: &ModelRequest| {
        wait_for_last_action(request).unwrap_or_else(|| {
            let next = match request.thread {
                Thread::Main => main.pop_front(),
                Thread::Subagent(_) => subagent.pop_front(),
                Thread::Compaction | Thread::Side => None,
            };
            next.unwrap_or(say("Done.")).reply(request)
        })
    }
}

pub fn say(text: &str) -> Action {
    Action::Say(text.into())
}

pub fn shell(command: &str) -> Action {
    Action::Shell(command.into())
}

pub fn load(name: &str) -> Action {
    Action::LoadSkill(name.into())
}

pub fn delegate(prompt: &str) -> Action {
    Action::Delegate(prompt.into())
}

pub fn tokens(usage: &Value) -> Tokens {
    serde_json::from_value(usage.clone()).unwrap()
}

/// Each load in a config's first run, as `name pack route thread`.
pub fn loads(world: &World, config: &str) -> Vec<String> {
    let mut found = Vec::new();
    for line in world.lines(&format!("out/runs/{config}-r1/ledger.jsonl")) {
        let thread = line["thread"].as_str().unwrap_or("subagent");
        for load in line["loads"].as_array().unwrap() {
            let [name, pack, via] = ["name", "pack", "via"].map(|key| load[key].as_str().unwrap_or("cli"));
            found.push(format!("{name} {pack} {via} {thread}"));
        }
    }
    found
}

/// A config's outcome in its first run, and the cap or reason that goes with it.
pub fn outcome(world: &World, config: &str) -> String {
    let score = world.json(&format!("out/runs/{config}-r1/score.json"));
    let parts = ["outcome", "cap", "reason"].into_iter().filter_map(|key| score[key].as_str());
    parts.collect::<Vec<_>>().join(": ")
}
