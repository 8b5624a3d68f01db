//! The simulated owner.

use flow_bench_protocol::stored::usage::Tokens;
use serde_json::{Value, json};

use crate::support::*;

fn with_owner(changes: Value) -> World {
    World::new().configure(json!({"owner": "model"})).configure(changes)
}

fn owner_prompts(model: &ScriptedModel) -> Vec<String> {
    model
        .served()
        .iter()
        .filter(|served| is_the_owners(&served.request))
        .map(|served| text_of(&served.request))
        .collect()
}

fn prompts(world: &World) -> Vec<String> {
    world
        .lines("out/runs/bare-r1/conversation.jsonl")
        .iter()
        .map(|turn| turn["prompt"].as_str().unwrap().into())
        .collect()
}

/// Of R1 and R2.
fn told(world: &World) -> [Value; 2] {
    let score = world.json("out/runs/bare-r1/score.json");
    [0, 1].map(|index| score["requirements"][index]["told"].clone())
}

#[tokio::test]
async fn the_owner_reads_the_documents_and_what_it_told_stands_beside_what_passed() {
    let script = steps([
        Reply::say("Say what half does."),
        bash("git worktree add -q /tmp/x; echo 'The design has six words here' > /tmp/x/design.md"),
        Reply::say("Approve design.md."),
        bash("echo 'exports.double = (n) => 2 * n;' >> src/math.js"),
        Reply::say("Anything else?"),
    ])
    .owner([verdict("answer", "/it halves", &["R2"]), verdict("approve", "Fine.", &["R1"])]);
    let (world, ran, model) = with_owner(json!({})).play("bare", script).await;
    ran.exits(0);

    assert_eq!(prompts(&world), ["Add `double` and `half`.", "About that: /it halves", "Fine."]);
    let asked = owner_prompts(&model);
    assert!(
        asked.len() == 3
            && asked
                .iter()
                .all(|prompt| prompt.contains("BRIEF-MARKER") && !prompt.contains("HIDDEN-MARKER"))
    );
    assert_eq!(
        asked.iter().map(|prompt| prompt.contains("six words here")).collect::<Vec<_>>(),
        [false, true, false]
    );
    let score = world.json("out/runs/bare-r1/score.json");
    let told_and_passed = |index: usize| {
        (score["requirements"][index]["told"].clone(), score["requirements"][index]["status"].clone())
    };
    assert_eq!(
        [told_and_passed(0), told_and_passed(1)],
        [(json!(false), json!("passed")), (json!(true), json!("failed"))]
    );
    assert_eq!(score["owner"], json!({"replies": 2, "words_read": 4 + 2 + 2 + 6}));

    let served = |owners: bool| {
        model
            .served()
            .iter()
            .filter(|served| is_the_owners(&served.request) == owners)
            .map(|served| served.tokens.output)
            .sum::<u64>()
    };
    let stages = world.json("out/runs/bare-r1/stages.json");
    assert_eq!(
        (&stages["total"]["output"], &stages["owner"]["output"]),
        (&json!(served(false)), &json!(served(true)))
    );
}

#[tokio::test]
async fn an_interview_is_wrapped_up_in_time_for_the_remaining_steps() {
    let world =
        with_owner(json!({"caps": {"driver_turns": 7}, "configs": {"bare": {"steps": ["{task}", "build"]}}}));
    let script = steps([Reply::say("One?"), Reply::say("Two?")])
        .owner([verdict("answer", "A.", &[]), verdict("answer", "B.", &[])]);
    let (world, ran, _) = world.play("bare", script).await;
    ran.exits(0);
    let prompts = prompts(&world);
    assert!(
        prompts[1] == "A." && prompts[2].starts_with("B.\n\nNo more questions") && prompts[3] == "build",
        "{prompts:?}"
    );
}

#[tokio::test]
async fn an_owner_who_has_spent_its_allowance_wraps_the_interview_up_and_the_run_goes_on() {
    // $0.60 each, of an allowance of $1.
    let answer = verdict("answer", "A.", &[]).billed(Tokens { output: 60_000, ..Tokens::default() });
    let script = steps([Reply::say("One?"), Reply::say("Two?"), Reply::say("Three?"), bash(SOLVE)])
        .owner(std::iter::repeat_n(answer, 9));
    let (world, ran, model) = with_owner(json!({"caps": {"usd": 4}})).play("bare", script).await;
    ran.exits(0);
    let prompts = prompts(&world);
    assert_eq!((prompts.len(), owner_prompts(&model).len()), (4, 2));
    assert!(
        prompts[2].starts_with("A.\n\nNo more questions") && prompts[3].starts_with("No more"),
        "{prompts:?}"
    );
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!((&score["outcome"], &score["hidden"]["passed"]), (&json!("completed"), &json!(2)));
    assert_eq!(score["flags"][0]["kind"], "owner_allowance_spent");
}

#[tokio::test]
async fn an_owner_whose_context_is_small_is_shown_less() {
    let script = |request: &flow_bench_agents::cli::request::ModelRequest| match text_of(request) {
        text if is_the_owners(request) && text.len() > 60_000 => Reply::error(400, "prompt is too long"),
        _ if is_the_owners(request) => verdict("done", "", &[]),
        text if text.contains("has-written") => Reply::say("Read them."),
        _ => bash("for n in $(seq 20); do seq 30000 > plan-$n.md; done; echo has-written"),
    };
    let (world, ran, model) = with_owner(json!({})).play("bare", script).await;
    ran.exits(0);
    assert_eq!(world.json("out/runs/bare-r1/score.json")["outcome"], "completed");
    assert!(
        owner_prompts(&model).iter().all(|prompt| prompt.len() < 250_000 && prompt.contains("plan-20.md"))
    );
}

#[tokio::test]
async fn go_on_is_not_said_for_ever() {
    let script = steps([]).owner(std::iter::repeat_n(verdict("continue", "go on", &[]), 12));
    let (world, ran, _) = with_owner(json!({})).play("bare", script).await;
    ran.exits(0);
    assert_eq!(
        (prompts(&world).len(), &world.json("out/runs/bare-r1/score.json")["outcome"]),
        (2, &json!("completed"))
    );
}

#[tokio::test]
async fn a_bad_reply_is_asked_for_again_and_is_never_the_agents_failure() {
    let script =
        steps([Reply::say("Which?")]).owner([verdict("answer", "", &[]), verdict("answer", "This.", &[])]);
    let (world, ran, _) = with_owner(json!({})).play("bare", script).await;
    ran.exits(0);
    assert_eq!(prompts(&world)[1..], ["This."]);

    let script = steps([]).owner(std::iter::repeat_n(verdict("answer", "", &[]), 6));
    let (world, ran, _) = with_owner(json!({})).play("bare", script).await;
    ran.exits(3).says("the owner gave no usable reply");
    assert_eq!(world.json("out/runs/bare-r1/score.json")["outcome"], "infrastructure");
}

#[tokio::test]
async fn the_canned_owner_answers_three_questions_and_a_prompt_arrives_as_typed() {
    let task = "- Use `$(date)`, $HOME and \"quotes\".\n\n\tKeep {brief} \\n as it is.";
    let world = World::new()
        .configure(json!({"owner": "canned", "configs": {"bare": {"steps": ["{task}", "build"]}}}));
    world.write("suite/tasks/T.md", &format!("\u{feff}{}\r\n", task.replace('\n', "\r\n")));
    let messages = ["Shall I?", "Planned.", "Shall I?", "Shall I?", "Shall I?", "Shall I?"];
    let (world, ran, model) = world.play("bare", steps(messages.map(Reply::say))).await;
    ran.exits(0);
    assert_eq!((prompts(&world).len(), owner_prompts(&model).len()), (5, 0));
    assert!(text_of(&model.served()[0].request).contains(task));
    assert_eq!(told(&world), [Value::Null, Value::Null]);
    assert!(prompts(&world)[1].contains("Do only what I have asked for so far"));
    assert!(prompts(&world)[3].contains("until the task is done"));
}

#[tokio::test]
async fn a_step_that_quotes_the_brief_has_told_everything() {
    let (world, ran, _) = World::new()
        .configure(json!({"configs": {"bare": {"steps": ["{task} {brief}"]}}}))
        .play("bare", steps([]))
        .await;
    ran.exits(0);
    assert_eq!(told(&world), [true, true]);
}

#[tokio::test]
async fn the_owner_knows_the_later_steps_and_what_the_request_states_is_never_untold() {
    let absent = json!({"say": "/celebrate", "optional": true});
    let world = with_owner(json!({
        "packs": {"mine": {"source": "pack"}},
        "configs": {"bare": {"packs": ["mine"], "steps": ["Ask me about: {task}", absent, "/forge it"]}},
    }));
    let file = "---\nname: forge\ndescription: >\n  Writes the code.\n---\nBuild what was agreed.\n";
    world.write("suite/pack/skills/forge/SKILL.md", file);
    let correction = json!({"action": "correct", "reply": "No, halve.", "told": ["R2"], "stated": ["R1"]});
    let script = steps([Reply::say("I propose that half triples."), Reply::say("Shall I build it?")])
        .owner([Reply::call("StructuredOutput", correction)]);
    let (world, ran, model) = world.play("bare", script).await;
    ran.exits(0);

    assert_eq!(prompts(&world)[1..], ["No, halve.", "/forge it"]);
    assert_eq!(told(&world), [Value::Null, json!(true)]);
    let shown = |index: usize| {
        let prompt = &owner_prompts(&model)[index];
        let document = &prompt[prompt.find("{\n  \"brief\"").unwrap()..];
        serde_json::Deserializer::from_str(document).into_iter::<Value>().next().unwrap().unwrap()
    };
    let forge = json!({"typed": "/forge it", "the_commands_file_begins": file});
    assert_eq!(shown(0)["request"], "Add `double` and `half`.");
    assert_eq!(shown(0)["current_step"], json!({"typed": "Ask me about: [the request]"}));
    assert_eq!(shown(0)["later_steps"], json!([forge]));
    assert_eq!((&shown(2)["current_step"], &shown(2)["later_steps"]), (&forge, &json!([])));
}

/// The manual states these of the pinned Claude Code, so a new version that differs must change it.
#[tokio::test]
async fn a_native_worktree_starts_from_origin_and_outlasts_a_turn_and_the_end_of_a_cd_is_announced() {
    let world = World::new().configure(json!({"configs": {"bare": {"steps": ["{task}", "two", "three"]}}}));
    let script = steps([
        bash(
            "touch plan.md && git add . && git commit -qm plan && git worktree add -q by-hand && cd by-hand",
        ),
        Reply::say("Moved."),
        bash("pwd"),
        Reply::call("EnterWorktree", json!({"name": "native"})),
        Reply::say("Entered."),
        bash("pwd; ls"),
    ]);
    let (world, ran, model) = world.play("bare", script).await;
    ran.exits(0);
    let results = tool_results(&model);
    assert_eq!([&results[1], &results[3]], ["/repo", "/repo/.claude/worktrees/native\nsrc\ntest"]);
    assert!(text_of(&model.served()[2].request).contains("/repo (was /repo/by-hand)"));
    assert_eq!(told(&world), [Value::Null, Value::Null]);
}
