//! Selection suites, from superpowers-bench's files to its fields and tables.

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_scripted_model::Script;
use flow_bench_scripted_model::selection::Picker;
use flow_bench_scripted_model::tools::user_texts;
use serde_json::json;

use crate::agents::cast::{acting, load, say, serve, shell};
use crate::support::*;

const CONDITIONS: &str = "conditions:
  claude: { name: Claude, agent: claude, model: claude-opus-4-6, triggered: false }
  claude-triggered: { name: Hinted, agent: claude, model: claude-opus-4-6, triggered: true }
  codex: { name: Codex, agent: codex, model: gpt-5.4, triggered: false }
  opencode: { name: OpenCode, agent: opencode, model: openai/gpt-5.4, triggered: false }
budget_usd: 100
";
const TASKS: &str = "tasks:
  mend:
    category: debugging
    expected_skills: [debug, verify]
    allowed_skills: [plan]
    prompt: |
      Mend `add` in \"$HOME\".
      Then stop.
    trigger_hint: >
      Find the cause first.
";

/// Has the suite `sel/`, laid out as superpowers-bench's checkout is: with neither a pack nor a repo.
fn world() -> World {
    let world = World::new().with_pack("mine", &["debug", "verify", "plan", "ship"], json!(["{task}"]));
    world.write("sel/config/conditions.yaml", CONDITIONS);
    world.write("sel/config/tasks.yaml", TASKS);
    world
}

fn line(command: &str) -> String {
    let places = "--suite sel --pack superpowers=suite/packs/mine --repo suite/upstream";
    format!("{command} {places} --out out --sandbox {}", quick_sandbox())
}

#[tokio::test]
async fn every_agent_is_graded_by_the_same_evidence_and_metered_as_served() {
    // Each run has picked as many as it has had results.
    let script = |request: &ModelRequest| {
        let done = request.pieces.iter().filter(|piece| matches!(piece, Piece::Result(_))).count();
        let picks = ["debug", "plan", "ship"].into_iter().skip(done).map(Into::into).collect();
        Picker::new(picks, false).reply(request)
    };
    let (world, model) = serve(world(), script).await;
    world.run(&line("matrix --condition claude,codex,opencode")).await.exits(0);

    let results = world.lines("out/results.jsonl");
    assert_eq!(results.len(), 3);
    for result in &results {
        let grade = world.json(&format!("out/runs/{}/grade.json", result["name"].as_str().unwrap()));
        let nine = json!({
            "expected": ["debug", "verify"], "detected": ["debug", "plan", "ship"],
            "correct": ["debug"], "missing": ["verify"], "extra": ["ship"],
            "precision": 0.5, "recall": 0.5, "f1": 0.5, "pass": false,
        });
        for (field, value) in nine.as_object().unwrap() {
            assert_eq!((&grade[field], &result["grade"][field]), (value, value), "{field}");
        }
        assert!(grade["evidence"]["debug"].as_str().unwrap().starts_with("request "));
        assert_eq!((&result["condition"], &result["run"]), (&result["agent"], &json!(1)));

        let name = result["model"].as_str().unwrap().trim_start_matches("openai/");
        let is_codex = |tools: &[String]| tools.iter().any(|tool| tool == "exec_command");
        let its_own = model.served().into_iter().filter(|served| {
            served.request.model == name && is_codex(&served.request.tools) == (result["agent"] == "codex")
        });
        let served: u64 = its_own.map(|served| served.tokens.output).sum();
        assert!(served > 0);
        assert_eq!(result["stages"]["total"]["output"], served, "{}", result["name"]);
    }
    assert_eq!(world.json("out/results.json")["configs"]["codex"]["f1"]["mean"], 0.5);
}

#[tokio::test]
async fn a_hint_follows_the_prompt_and_three_questions_get_a_reply() {
    let question = || say("Which of these two ways would you like me to take?");
    let (world, model) = serve(world(), acting([(); 5].map(|()| question()), [])).await;
    world.run(&line("run --condition claude-triggered --task mend")).await.exits(0);
    let prompts = user_texts(&model.served().pop().unwrap().request).join("|");
    assert!(
        prompts.starts_with("Mend `add` in \"$HOME\".\nThen stop.\n\nFind the cause first.|"),
        "{prompts}"
    );
    assert_eq!(model.served().len(), 4);
    assert_eq!(world.lines("out/results.jsonl")[0]["usage"]["auto_responses"], 3);
}

#[tokio::test]
async fn a_crash_is_not_a_choice_of_no_skill() {
    let (world, _model) = serve(world(), |_: &_| Reply::status(400, &[])).await;
    world.run(&line("run --condition claude")).await.exits(3);
    let result = world.lines("out/results.jsonl").pop().unwrap();
    assert_eq!((&result["outcome"], &result["grade"]), (&json!("infrastructure"), &json!(null)));
    assert_eq!(world.json("out/results.json")["configs"]["claude"]["precision"]["n"], 0);
}

#[tokio::test]
async fn fingerprints_count_a_search_hit_and_are_named_when_they_rot_or_collide() {
    let script = acting([shell("grep -r 'does debug' .agents/skills"), load("missing")], []);
    let (world, _model) = serve(world(), script).await;
    world.write(
        "sel/config/fingerprints.yaml",
        "fingerprints:\n  debug: [mine does debug, a phrase that is gone]\n  verify: [mine does verify]\n  ship: [This is how]\n",
    );
    world
        .run(&line("run --condition codex --detect fingerprints"))
        .await
        .exits(0)
        .says("\"a phrase that is gone\" has rotted")
        .says("\"This is how\" collides: it is also in plan");
    assert_eq!(world.json("out/runs/codex-r1/grade.json")["detected"], json!(["debug", "ship"]));
}

#[tokio::test]
async fn an_expected_skill_that_cannot_load_is_refused() {
    let world = world();
    world.write("sel/config/tasks.yaml", &TASKS.replace("[debug, verify]", "[debgu, ship]"));
    world.write(
        "suite/packs/mine/skills/ship/SKILL.md",
        "---\nname: ship\ndescription: Ships.\ndisable-model-invocation: true\n---\nShip it.\n",
    );
    world
        .run(&line("validate --offline"))
        .await
        .exits(1)
        .says("tasks.yaml:4")
        .says("no skill `debgu`; did you mean `debug`?")
        .says("cannot invoke `ship`");
}

#[tokio::test]
async fn a_mistake_in_a_file_names_its_line() {
    let no_prompt = "  idle:\n    expected_skills: []\n";
    for (file, text, place, cause) in [
        ("conditions", CONDITIONS.replace("agent: codex", "agent: cursor"), ":4", "cursor"),
        ("conditions", CONDITIONS.replace("  opencode:", "  codex:"), ":5", "codex"),
        ("tasks", TASKS.replace("trigger_hint", "triger_hint"), ":9", "trigger_hint"),
        ("tasks", format!("{TASKS}{no_prompt}"), ":11", "no prompt"),
        ("conditions", CONDITIONS.replace("conditions:\n", "conditions:\u{a0}\n"), ":", "no-break space"),
    ] {
        let world = world();
        world.write(&format!("sel/config/{file}.yaml"), &text);
        world.run(&line("matrix --rehearse")).await.exits(2).says(&format!("{file}.yaml{place}")).says(cause);
        assert!(!world.path("out").exists());
    }
}

#[tokio::test]
async fn a_trigger_run_ends_once_the_answer_is_known_and_two_packs_are_compared() {
    // The model loads `plan` only if it is told what that is for, and would otherwise work for ever.
    let script = |request: &ModelRequest| {
        let is_clear = request.context().any(|text| text.contains("Use it for trips"));
        let is_first = !request.pieces.iter().any(|piece| matches!(piece, Piece::Result(_)));
        let is_a_trip = user_texts(request).join("").contains("Rome");
        let action = if is_clear && is_a_trip && is_first { load("plan") } else { shell("true") };
        acting([action], []).reply(request)
    };
    let (world, model) = serve(world(), script).await;
    for (pack, description) in [("vague", "Helps."), ("clear", "Use it for trips.")] {
        let skill =
            format!("---\nname: plan\ndescription: {description}\n---\nList the days of the journey.\n");
        world.write(&format!("sel/{pack}/skills/plan/SKILL.md"), &skill);
    }
    world.write(
        "sel/config/conditions.yaml",
        "budget_usd: 100\ntrigger_within: 2\npacks: { vague: { source: vague }, clear: { source: clear } }\nconditions:
  old: { agent: claude, model: claude-opus-4-6, pack: vague }
  new: { agent: claude, model: claude-opus-4-6, pack: clear }\n",
    );
    world.write(
        "sel/config/tasks.yaml",
        "tasks:\n  trip: { prompt: Go to Rome., skill: plan, should_trigger: true }
  sum: { prompt: Add 2 and 2., skill: plan, should_trigger: false }\n",
    );
    let sandbox = quick_sandbox();
    world
        .run(&format!("matrix --suite sel --repo suite/upstream --out out --sandbox {sandbox}"))
        .await
        .exits(0);

    // The request that would have brought the skill's body is not bought.
    assert_eq!(model.served().len(), 1 + 2 + 2 + 2);
    assert!(world.lines("out/results.jsonl").iter().all(|result| result["outcome"] == "completed"));
    let report = world.read("out/results.md");
    assert!(report.contains("old fired on 0 of 1, misfired on 0 of 1."), "{report}");
    assert!(report.contains("new fired on 1 of 1, misfired on 0 of 1."), "{report}");

    world.run(&format!("replay out --repo suite/upstream --out again --sandbox {sandbox}")).await.exits(0);
    assert_eq!(world.json("again/runs/new-trip-r1/grade.json")["pass"], true);
}
