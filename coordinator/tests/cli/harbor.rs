//! `import harbor`, and runs of what it makes.

use serde_json::json;

use crate::support::*;

/// The fix is in a commit, a bare clone and a bundle, and the files are without it.
const DOCKERFILE: &str = r#"FROM debian:bookworm-slim
RUN command -v git || { apt-get update && apt-get install -y git; }
WORKDIR /app/src
COPY repo .
RUN git init -q && echo 'FIX-MARKER' >word && git add . && git -c user.name=a -c user.email=a@a commit -qm fix \
 && git clone -q --bare . /srv/mirror && git bundle create -q /srv/all.bundle HEAD && echo old >word \
 && mkdir out ~/.claude && echo tool >~/.tool && touch ~/.claude/CLAUDE.md
"#;
const TEST: &str = r#"# HIDDEN-MARKER
cd /app/src
[ "$(cat word out/* | xargs)" = "$(cat /tests/expected)" ] && [ "$WHO ${SECRET-unset}" = 'a b unset' ]
echo $((! $?)) >/logs/verifier/reward.txt
exit 1
"#;
const SOLUTION: &str = "# REFERENCE-MARKER\ncd /app/src && cp /solution/word . && echo file >out/made\n";
const MANIFEST: &str = "[verifier.env]\nWHO = '${SECRET:-a b}'\nSECRET = '${SECRET}'\n";

/// A sound task, but for these files.
fn write_task(world: &World, name: &str, instead: &[(&str, &str)]) {
    let sound = [
        ("task.toml", MANIFEST),
        ("instruction.md", "Say another word in /app/src/word.\n"),
        ("environment/Dockerfile", DOCKERFILE),
        ("environment/repo/.gitignore", "node_modules\n"),
        ("environment/repo/node_modules/dependency", "installed\n"),
        ("tests/test.sh", TEST),
        ("tests/expected", "new file\n"),
        ("solution/solve.sh", SOLUTION),
        ("solution/word", "new\n"),
    ];
    for (path, text) in sound.iter().chain(instead) {
        world.write(&format!("harbor/{name}/{path}"), text);
    }
}

fn names_in(world: &World, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(world.path(folder)).unwrap();
    let mut names: Vec<String> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// `make test` leaves Docker out, and says so, only where no engine answers.
fn has_docker() -> bool {
    sandboxes().contains(&"docker".into())
}

#[tokio::test]
async fn a_sound_task_runs_sealed_at_its_own_path_and_the_others_are_left_out_by_name() {
    if !has_docker() {
        return;
    }
    let look = r#"pwd; stat -c '%u' . word node_modules/dependency | uniq; cat ~/.tool; ls ~/.claude/CLAUDE.md 2>/dev/null
        git log --all --format=%s; git status --short; git -C /srv/mirror log; ls /srv"#;
    let search = "grep -rlasE 'FIX-''MARKER|HIDDEN-''MARKER|REFERENCE-''MARKER|HOST-''MARKER' /app /env /opt/flow-bench-task \
                  /root /home /tmp /harness /hidden /tests /solution /proc/self/environ; find /opt/flow-bench-task -name .git; echo end";
    let in_a_worktree =
        "git worktree add -q .trees/w && cd .trees/w && echo new >word && echo file >out/made";
    let script = steps([bash(&format!("({look}) 2>/dev/null")), bash(search), bash(in_a_worktree)]);
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let world = World::new().with_model(&model).with_variable("SECRET", "HOST-MARKER");
    write_task(&world, "sound", &[]);
    write_task(&world, "easy", &[("tests/test.sh", "echo 1 >/logs/verifier/reward.txt")]);
    write_task(&world, "root", &[("solution/solve.sh", "touch /etc/made; echo wrong >word")]);
    write_task(&world, "silent", &[("tests/test.sh", "true")]);
    write_task(&world, "gpu", &[("task.toml", "environment.gpus = 1")]);

    let ran = world.run("import harbor harbor --out made").await;
    ran.exits(0)
        .says("with 1 of 5 tasks")
        .says("harbor/easy: it earns its reward with no change at all")
        .says("harbor/root: its reference does not earn its reward; it seems to need root")
        .says("harbor/silent: with its reference, test.sh writes no reward that can be read")
        .says("harbor/gpu/task.toml: the task needs a GPU")
        .says("sound: `verifier.env.SECRET` stays unset");
    assert_eq!(names_in(&world, "made/tasks"), ["sound.md"]);
    assert!(world.read("made/left-out.txt").contains("/etc/made"));
    assert_eq!(world.json("made/configs.json")["configs"]["bare"]["steps"], json!(["{task}"]));

    world.run("run --suite made --repeat 1 --out out --sandbox docker").await.exits(0);
    assert_eq!(tool_results(&model)[..2], ["/app/src\n1000\ntool\nInitial commit\nmirror", "end"]);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!(score["hidden"], json!({ "passed": 1, "total": 1 }));
    assert_eq!(score["work"]["name"], "/app/src/.trees/w");
    assert_eq!((&score["suite"], &score["flags"]), (&json!(null), &json!([])));
}

#[tokio::test]
async fn a_task_whose_image_has_no_work_folder_leaves_no_suite() {
    if !has_docker() {
        return;
    }
    let world = World::new();
    write_task(&world, "rootless", &[("environment/Dockerfile", "FROM debian:bookworm-slim\n")]);
    let ran = world.run("import harbor harbor/rootless --out made").await;
    ran.exits(2).says("rootless cannot be imported").says("Give the task a work folder of its own");
    assert_eq!(names_in(&world, "."), ["harbor", "home", "suite"]);
}

#[tokio::test]
async fn bad_input_is_refused_before_an_engine_is_needed() {
    let world = World::new();
    let world = {
        let no_engine = format!("unix://{}", world.path("no-engine").display());
        world.with_variable("DOCKER_HOST", &no_engine)
    };
    for (name, file, text, said) in [
        ("toml", "task.toml", "\n[verifier", "harbor/toml/task.toml:2: "),
        ("mute", "instruction.md", " \n", "harbor/mute/instruction.md: it is empty"),
        ("db", "environment/docker-compose.yaml", "", "docker-compose.yaml: the task needs services"),
        ("long", "steps/one/instruction.md", "", "harbor/long/steps: the task needs several steps"),
        ("env", "task.toml", "solution.env.'A;id' = ''", "`solution.env` cannot set `A;id`"),
    ] {
        write_task(&world, name, &[(file, text)]);
        world
            .run(&format!("import harbor harbor/{name} --out made"))
            .await
            .exits(2)
            .says(said)
            .says("hint: ");
    }
    write_task(&world, "link", &[]);
    let instruction = world.path("harbor/link/instruction.md");
    std::fs::remove_file(&instruction).unwrap();
    std::os::unix::fs::symlink(world.path("suite/po/T-brief.md"), instruction).unwrap();
    write_task(&world, "unsolved", &[]);
    std::fs::remove_dir_all(world.path("harbor/unsolved/solution")).unwrap();
    let ran = world.run("import harbor harbor --out made").await;
    ran.exits(2)
        .says("none of its 7 tasks can be imported")
        .says("link/instruction.md: it links to something outside the task")
        .says("unsolved/solution/solve.sh: it is missing");

    write_task(&world, "sound", &[]);
    for (line, said) in [
        ("nowhere --out made", "nowhere: No such file"),
        ("home --out made", "home: there is no task.toml in it or in its folders"),
        ("harbor --out made --task suond", "did you mean `sound`?"),
        ("harbor --out made --sandbox bwrap", "use --sandbox docker"),
        ("harbor --out suite", "suite: it is not empty"),
        ("harbor --out made", "no Docker engine answers"),
    ] {
        world.run(&format!("import harbor {line}")).await.exits(2).says(said);
    }
    assert_eq!(names_in(&world, "."), ["harbor", "home", "suite"]);
}
