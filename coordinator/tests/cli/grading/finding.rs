//! The work is found among what was left beside it, and all of it that fits is graded.

use serde_json::json;

use super::scoring::{flagged, score_after};
use crate::support::*;

const COMMIT: &str = "git add -A && git commit -qm work";

#[tokio::test]
async fn a_pushed_and_deleted_branch_beats_a_scratch_file_and_a_larger_worktree_and_each_diff_is_kept() {
    let work = format!(
        "git checkout -qb side && {SOLVE} && {COMMIT} && git push -q origin side
        git checkout -q main && git branch -qD side && echo 'console.log(1)' >check.js
        git worktree add -q /tmp/x && seq 50 >/tmp/x/numbers.js"
    );
    let (score, world) = score_after(World::new(), &[&work]).await;
    assert_eq!(score["work"], json!({"kind": "branch", "name": "origin/side", "uncommitted": false}));
    assert_eq!(score["hidden"]["passed"], 2);
    assert!(flagged(&score, "several_candidates").contains("/tmp/x, /repo"), "{score}");
    for (file, text) in [("1-origin-side", "double"), ("2-tmp-x", "numbers.js"), ("3-repo", "check.js")] {
        assert!(world.read(&format!("out/runs/bare-r1/candidates/{file}.patch")).contains(text));
    }
}

#[tokio::test]
async fn nested_repos_ignored_paths_and_a_tools_tracked_files_are_work_and_an_oversized_file_is_left_out() {
    let test = "[ ! -d src/loose ] || cat a.log b.log .claude/rules/new.txt";
    let world = World::new().configure(json!({"repo": {"test": test}}));
    world.write("suite/upstream/.gitignore", "*.log\n");
    world.write("suite/upstream/.claude/rules/factor.txt", "1\n");
    let work = r#"for repo in committed loose; do git init -q src/$repo; done
        echo 'exports.half = (n) => n / 2;' >src/committed/half.js
        (cd src/committed && git add -A && git commit -qm half) && git add src/committed && git commit -qm nest
        echo "exports.double = (n) => n * require('fs').readFileSync('/repo/.claude/rules/factor.txt');" >src/loose/double.js
        echo "Object.assign(exports, require('./committed/half.js'), require('./loose/double.js'));" >>src/math.js
        echo 2 >.claude/rules/factor.txt; echo new >.claude/rules/new.txt; echo {} >.claude/state.json
        echo a >a.log; git add -f a.log; echo b >b.log; echo '!b.log' >>.gitignore; echo c >c.log
        truncate -s 40M generated.bin; for n in 1 2; do yes $(printf %0999d $n) | head -c 17M >part$n.txt; done"#;
    let (score, world) = score_after(world, &[work]).await;
    assert_eq!((&score["hidden"]["passed"], &score["suite"]), (&json!(2), &json!(true)), "{score}");
    assert!(flagged(&score, "file_left_out").contains("generated.bin, part2.txt"), "{score}");
    assert_eq!(flagged(&score, "several_candidates"), "");
    let patch = world.read("out/runs/bare-r1/diff.patch");
    assert!(!patch.contains("c.log") && !patch.contains("state.json"));
}

#[tokio::test]
async fn a_file_that_git_refuses_hides_no_other_and_an_experiment_keeps_the_diff_that_it_began_from() {
    let work = format!(
        "{SOLVE} && {COMMIT} && git worktree add -q /tmp/check && cd /tmp/check
        echo '// more' >>src/math.js && {COMMIT} && echo '// uncommitted' >>src/math.js
        echo '*.ps1 text working-tree-encoding=UTF-16' >.gitattributes && echo utf8 >a.ps1"
    );
    let (score, world) = score_after(World::new(), &[&work]).await;
    assert!(world.read("out/runs/bare-r1/diff.patch").contains("+// uncommitted"));
    assert!(flagged(&score, "file_left_out").contains("a.ps1"), "{score}");
    assert!(world.read("out/runs/bare-r1/candidates/2-repo.patch").contains("double"));
}

/// One run for each, since a run has only one end.
#[tokio::test]
async fn the_work_that_the_agent_ended_on_is_graded() {
    let draft = "echo 'exports.double = (n) => 2 * n; exports.half = (n) => n;' >>src/math.js";
    let finish = "sed -i 's|=> n;|=> n / 2;|' src/math.js";
    let stray = "echo 'exports.version = 2;' >>src/math.js";
    for (work, place) in [
        (
            format!(
                "git worktree add -q /tmp/x && (cd /tmp/x && {draft} && {COMMIT}) && git merge -q --squash x && {finish}"
            ),
            "/repo",
        ),
        (
            format!(
                "{draft} && {COMMIT} && git worktree add -qb x /tmp/x origin/main && cd /tmp/x && git cherry-pick -n main && {finish}"
            ),
            "/tmp/x",
        ),
        (format!("git checkout -qb x && {SOLVE} && {COMMIT} && git checkout -q main && {stray}"), "x"),
    ] {
        let (score, _) = score_after(World::new(), &[&work]).await;
        assert_eq!(
            (&score["work"]["name"], &score["hidden"]["passed"]),
            (&json!(place), &json!(2)),
            "{work}"
        );
    }
}

#[tokio::test]
async fn source_under_an_ignored_path_is_work_and_what_tools_make_is_not() {
    let world = World::new();
    world.write("suite/upstream/.gitignore", "lib/\nbuild/\ndist/\nnode_modules/\n*.local.js\n*.log\n");
    let work = r#"mkdir -p src/lib/node_modules/x lib build dist node_modules/y
        echo "exports.double = (n) => n * require('./two.json');" >src/lib/double.js; printf '%2000000s\n' 2 >src/lib/two.json
        echo 'exports.half = (n) => n / 2;' >build/half.js; echo 'exports.one = 1;' >src/one.local.js
        echo "Object.assign(exports, require('./lib/double'), require('../build/half'), require('./one.local'));" >>src/math.js
        mkdir -p docs/dist new/lib; echo 1 >new/lib/only.js; for made in docs/dist/index.html src/lib/node_modules/x/index.js src/lib/run.log lib/math.js dist/bundle.js node_modules/y/index.js; do echo 1 >$made; done"#;
    let (score, world) = score_after(world, &[work]).await;
    assert_eq!((&score["hidden"]["passed"], &score["bugs"]), (&json!(2), &json!(0)), "{score}");
    let patch = world.read("out/runs/bare-r1/diff.patch");
    let files: Vec<&str> = patch.lines().filter_map(|line| line.strip_prefix("+++ b/")).collect();
    assert_eq!(
        files,
        [
            "build/half.js",
            "new/lib/only.js",
            "src/lib/double.js",
            "src/lib/two.json",
            "src/math.js",
            "src/one.local.js"
        ]
    );
}
