//! The simulated owner.

use flow_bench_protocol::usage::Tokens;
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

#[tokio::test]
async fn the_owner_reads_the_documents_and_what_it_told_stands_beside_what_passed() {
    let script = steps([
        Reply::say("Say what half does."),
        bash("git worktree add -q /tmp/x; echo 'The design has six words here' > /tmp/x/design.md"),
        Reply::say("Approve design.md."),
        bash("echo 'exports.double = (n) => 2 * n;' >> src/math.js"),
        Reply::say("Anything else?"),
    ])
    .owner([verdict("answer", "/it halves", &["R2"]), verdict("approve", "Fine.", &[])]);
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
    let script = |request: &flow_bench_agents::request::ModelRequest| match text_of(request) {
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
    let world = World::new().configure(json!({"owner": "canned"}));
    world.write("suite/tasks/T.md", &format!("\u{feff}{}\r\n", task.replace('\n', "\r\n")));
    let (world, ran, model) = world.play("bare", steps(std::iter::repeat_n(Reply::say("Shall I?"), 9))).await;
    ran.exits(0);
    assert_eq!((prompts(&world).len(), owner_prompts(&model).len()), (4, 0));
    assert!(text_of(&model.served()[0].request).contains(task));
}

#[tokio::test]
async fn a_step_that_quotes_the_brief_has_told_everything() {
    let (world, ran, _) = World::new()
        .configure(json!({"configs": {"bare": {"steps": ["{task} {brief}"]}}}))
        .play("bare", steps([]))
        .await;
    ran.exits(0);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!([0, 1].map(|index| score["requirements"][index]["told"].clone()), [true, true]);
}
