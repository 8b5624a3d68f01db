//! A skill is loaded when its body reaches the model, whichever CLI brings it.

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_scripted_model::selection::Picker;
use flow_bench_scripted_model::tools::{offered_skills, user_texts};
use serde_json::json;

use super::cast::*;
use crate::support::*;

const AWKWARD: &str = "Run `ls` in \"$HOME\", for $$5 or $& $' $`.\n\nNow!`echo no` it's 100% \\n $1 é";

fn with_long_skills(world: World, names: &[&str]) -> World {
    let world = world.with_pack("mine", names, json!(["{task}"]));
    for name in names {
        let body: String = (0..12).map(|n| format!("Step {n} of \"{name}\", spelt out in full.\n")).collect();
        let text = format!("---\nname: {name}\ndescription: Does {name}.\n---\n{body}");
        world.write(&format!("suite/packs/mine/skills/{name}/SKILL.md"), &text);
    }
    world
}

async fn only_a_body_is_a_load(player: Player) {
    let (folder, route) = match player.0 {
        "claude" => (".claude/skills", "skill_tool"),
        "codex" => (".agents/skills", "file_read"),
        _ => (".agents/skills", "skill_tool"),
    };
    let actions = [
        shell(&format!(
            "ls {folder}/*/SKILL.md; grep -rn 'Step [13579] ' {folder}; head -4 {folder}/unused/SKILL.md"
        )),
        load("missing"),
        load("other"),
        load("target"),
        shell(&format!("cat {folder}/read/SKILL.md")),
    ];
    let world = with_long_skills(world(player), &["other", "target", "read", "unused"]);
    let (world, ran, model) = play(world, "mine", acting(actions, [])).await;
    ran.exits(0);
    assert!(tool_results(&model)[0].contains("Step 3 of \"unused\""));
    let expected = [
        format!("other mine {route} main"),
        format!("target mine {route} main"),
        "read mine file_read main".into(),
    ];
    assert_eq!(loads(&world, "mine"), expected);
    let failed = world.json("out/runs/mine-r1/treatment.json")["failed_skill_calls"].take();
    assert_eq!(failed, if route == "skill_tool" { json!(["missing"]) } else { json!([]) });
}

#[tokio::test]
async fn on_claude_listings_hits_and_failed_calls_are_no_loads_and_later_skills_are() {
    only_a_body_is_a_load(CLAUDE).await;
}

#[tokio::test]
async fn on_codex_listings_hits_and_failed_calls_are_no_loads_and_later_skills_are() {
    only_a_body_is_a_load(CODEX).await;
}

#[tokio::test]
async fn on_opencode_listings_hits_and_failed_calls_are_no_loads_and_later_skills_are() {
    only_a_body_is_a_load(OPENCODE).await;
}

#[tokio::test]
async fn on_copilot_listings_hits_and_failed_calls_are_no_loads_and_later_skills_are() {
    only_a_body_is_a_load(COPILOT_ON_CHAT).await;
}

#[tokio::test]
async fn what_a_codex_script_reads_is_a_load_only_if_it_prints_it() {
    let read =
        |name: &str| format!("await tools.exec_command({{cmd: 'cat .agents/skills/{name}/SKILL.md'}})");
    let script = format!("{}; text({});", read("discarded"), read("printed"));
    let world = with_long_skills(world(CODEX_IN_CODE_MODE), &["discarded", "printed"]);
    let (world, ran, _) = play(world, "mine", steps([Reply::call("exec", script.into())])).await;
    ran.exits(0);
    assert_eq!(loads(&world, "mine"), ["printed mine file_read main"]);
}

#[tokio::test]
async fn the_picker_loads_what_is_on_offer_and_a_skill_of_the_clis_own_has_no_pack() {
    let picker = Picker::new(["absent", "plan", "skill-creator"].map(Into::into).into(), true);
    let world =
        world(CODEX).with_pack("mine", &["plan"], json!(["{task}"])).configure(json!({"owner": "canned"}));
    let (world, ran, _) = play(world, "mine", picker).await;
    ran.exits(0);
    assert_eq!(loads(&world, "mine"), ["plan mine file_read main", "skill-creator cli file_read main"]);
    assert_eq!(world.lines("out/runs/mine-r1/conversation.jsonl").len(), 2);
}

#[tokio::test]
async fn parallel_runs_each_list_only_their_own_skills() {
    for player in [CLAUDE, CODEX, OPENCODE] {
        let world = world(player).with_pack("left", &["only-left"], json!(["only-left"])).with_pack(
            "right",
            &["only-right"],
            json!(["only-right"]),
        );
        // Neither is answered before both have asked, so the runs overlap.
        let mut asked = std::collections::BTreeSet::new();
        let script = move |request: &ModelRequest| {
            asked.insert(user_texts(request).concat());
            if asked.len() < 2 { Reply::status(429, &[("retry-after", "5")]) } else { Reply::say("Done.") }
        };
        let (world, model) = serve(world, script).await;
        let configs = "--config left --config right --repeat 1 --parallel 2";
        world
            .run(&format!("matrix --suite suite {configs} --out out --sandbox {}", quick_sandbox()))
            .await
            .exits(0);
        assert!(model.served().len() >= 3);
        for served in model.served() {
            let mut offered = offered_skills(&served.request);
            offered.retain(|name| name.starts_with("only-"));
            assert_eq!(offered, user_texts(&served.request), "{player:?}");
        }
    }
}

#[tokio::test]
async fn a_prompt_arrives_as_typed_with_and_without_a_command() {
    for player in [CODEX, OPENCODE, COPILOT] {
        let world = world(player).with_pack("mine", &["build"], json!(["{task}", "/build {task}"]));
        world.write("suite/tasks/T.md", AWKWARD);
        world.write(
            "suite/packs/mine/skills/build/SKILL.md",
            "---\nname: build\ndescription: Builds.\n---\nBuild what is asked for, with great care.\n\n$ARGUMENTS\n",
        );
        let (_, ran, model) = play(world, "mine", steps([])).await;
        ran.exits(0);
        let last = model.served().pop().unwrap().request;
        let texts = user_texts(&last);
        assert_eq!(texts[0], AWKWARD);
        assert!(texts[1].contains(AWKWARD), "{}", texts[1]);
    }
}

#[tokio::test]
async fn codex_describes_skills_only_when_the_config_says_so() {
    for described in [false, true] {
        let world = world(CODEX)
            .with_pack("mine", &["plan"], json!(["{task}"]))
            .configure(json!({"configs": {"mine": {"skill_descriptions": described}}}));
        let (_, ran, model) = play(world, "mine", steps([])).await;
        ran.exits(0);
        assert_eq!(text_of(&model.served()[0].request).contains("Does plan."), described);
    }
}
