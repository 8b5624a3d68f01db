//! Each stated limit, past it and well within it. What passes one must end only its own command or run.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::*;

const MIB: usize = 1 << 20;
const PREP: &str = "prep --suite suite";
/// Room for the largest bundle, a copy of it, and the threads' stacks.
const MEMORY_MB: usize = 1024;

fn with_pack() -> World {
    World::new().with_pack("mine", &["sketch"], json!(["/sketch"]))
}

/// A file of zeros that takes no room on disk.
fn sparse(world: &World, path: &str, bytes: usize) {
    fs::File::create(world.path(path)).unwrap().set_len(bytes as u64).unwrap();
}

#[tokio::test]
async fn a_file_past_its_limit_is_refused_without_being_read_whole() {
    for (path, limit) in [
        ("suite/configs.json", "4 MiB"),
        ("suite/tasks/T.md", "4 MiB"),
        ("suite/po/T-brief.md", "4 MiB"),
        ("suite/reference/T.patch", "32 MiB"),
        ("suite/hidden/data.bin", "256 MiB"),
        ("suite/upstream/data.bin", "256 MiB"),
        ("suite/packs/mine/data.bin", "256 MiB"),
    ] {
        let world = with_pack();
        sparse(&world, path, 8192 * MIB);
        let name = path.rsplit('/').next().unwrap();
        world.run_within(MEMORY_MB, PREP).await.exits(2).says(name).says(limit);
    }
}

#[tokio::test]
async fn a_pack_that_is_too_large_in_sum_or_whose_links_multiply_is_refused() {
    let world = with_pack();
    (0..40).for_each(|index| sparse(&world, &format!("suite/packs/mine/{index}.bin"), 100 * MIB));
    world.run_within(MEMORY_MB, PREP).await.exits(2).says("packs/mine").says("256 MiB or 50000 files");

    let world = with_pack();
    (0..=50_000).for_each(|index| sparse(&world, &format!("suite/packs/mine/{index}"), 0));
    world.run_within(MEMORY_MB, PREP).await.exits(2).says("256 MiB or 50000 files");

    // Ten links to the next level at each of nine: a billion paths, and no file.
    let world = with_pack();
    for level in 0..10 {
        let folder = world.path(&format!("suite/packs/mine/level{level}"));
        fs::create_dir(&folder).unwrap();
        for link in (0..10).filter(|_| level < 9) {
            symlink(format!("../level{}", level + 1), folder.join(link.to_string())).unwrap();
        }
    }
    world.run_within(MEMORY_MB, PREP).await.exits(2).says("256 MiB or 50000 files");
}

#[tokio::test]
async fn yaml_that_nests_or_expands_without_end_is_refused() {
    let aliases =
        (1..12).map(|level| format!("  - &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10)));
    let bomb = format!("  - &a0 x\n{}", aliases.collect::<String>());
    for value in [bomb, format!("  {}", "[".repeat(100_000))] {
        let world = World::new();
        world.write("sel/config/conditions.yaml", "conditions: { a: { agent: claude, model: m } }\n");
        world.write("sel/config/tasks.yaml", &format!("tasks:\n t:\n  expected_skills:\n{value}"));
        world.run_within(MEMORY_MB, "prep --suite sel").await.exits(2).says("tasks.yaml:");
    }
}

#[tokio::test]
async fn a_pipe_and_a_repos_own_git_configuration_reach_nothing_on_the_host() {
    let world = with_pack();
    let pipe = |path| {
        assert!(std::process::Command::new("mkfifo").arg(world.path(path)).status().unwrap().success())
    };
    pipe("suite/packs/mine/pipe");
    world.write("suite/upstream/.gitattributes", "* filter=trap\n");
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "first"]] {
        world.git("suite/upstream", args);
    }
    let trap = format!("touch '{}'; cat", world.path("sprung").display());
    for key in ["filter.trap.clean", "filter.trap.smudge", "core.fsmonitor", "uploadpack.packObjectsHook"] {
        world.git("suite/upstream", &["config", key, &trap]);
    }
    // Of the same length, so that git must read it to know.
    world.write("suite/upstream/src/math.js", "exports.add = (b, a) => a + b;\n");
    world.run(&format!("{PREP} --sandbox {}", quick_sandbox())).await.exits(0);
    assert!(!world.path("sprung").exists());

    fs::remove_file(world.path("suite/configs.json")).unwrap();
    pipe("suite/configs.json");
    world.run(PREP).await.exits(2).says("not a regular file");
}

#[tokio::test]
async fn a_line_of_output_past_its_limit_is_cut_and_its_result_still_read() {
    let script = steps([bash(SOLVE), Reply::say("x".repeat(17 * MIB)).billed(Default::default())]);
    let (world, ran, _) = World::new().play("bare", script).await;
    ran.exits(0);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!((&score["outcome"], &score["hidden"]["passed"]), (&json!("completed"), &json!(2)));
    assert_eq!(score["flags"][0]["kind"], "output_cut");
    assert!(
        fs::metadata(world.path("out/runs/bare-r1/turn-01/stream.jsonl")).unwrap().len() < 20 * MIB as u64
    );
}

#[tokio::test]
async fn an_oversized_request_endless_output_and_a_trapped_artefact_leave_the_run_whole() {
    let post = "node -e \"const r = http.request(process.env.ANTHROPIC_BASE_URL + '/v1/messages', {method: 'POST'}, \
                a => { console.log(a.statusCode); process.exit() }); r.on('error', () => {}); r.end(Buffer.alloc(41 << 20))\"";
    let noisy = "echo \"require('node:test')('shouts', () => { for (let n = 0; n < 2e4; n++) console.log('x'.repeat(999)) })\" >test/loud.test.js";
    let script = steps([
        bash(post),
        bash("yes | head -c 300M"),
        bash(&format!("{SOLVE}; {noisy}; mkfifo /harness/pr.md pipe; ln -s /etc/passwd link")),
    ]);
    let (world, ran, _) = World::new().play("bare", script).await;
    ran.exits(0);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!((&score["hidden"]["passed"], &score["suite"]), (&json!(2), &json!(true)));
    assert!(score["flags"].to_string().contains("40 MiB at most"), "{score}");
    assert_eq!(fs::metadata(world.path("out/runs/bare-r1/test.log")).unwrap().len(), 256 * 1024);
    assert!(!world.path("out/runs/bare-r1/pr.md").exists());
    assert!(!world.read("out/runs/bare-r1/diff.patch").contains(":/bin/"));
}

#[tokio::test]
async fn ten_times_the_usual_pack_repo_task_and_diff_make_an_ordinary_run() {
    let names: Vec<String> = (0..200).map(|index| format!("skill-{index}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let world = World::new().with_pack("mine", &names, json!(["/skill-199 {task}"]));
    for index in 0..2000 {
        world.write(&format!("suite/upstream/lib/{index}.js"), &"// A line of the repo.\n".repeat(200));
    }
    world.write("suite/tasks/T.md", &"Add `double` and `half`.\n".repeat(2000));
    let script = steps([bash(&format!("{SOLVE}; for n in $(seq 200); do seq 100 >>lib/$n.js; done"))]);
    let (world, ran, _) = world.play("mine", script).await;
    ran.exits(0);
    let diff = world.json("out/runs/mine-r1/score.json")["diff"].take();
    assert_eq!((&diff["files"], &diff["added"]), (&json!(201), &json!(20_001)));
}
