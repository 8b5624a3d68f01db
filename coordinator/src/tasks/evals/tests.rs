use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

const SKILL: &str = "---\nname: trip\ndescription: Plans trips.\n---\nPlan the trip.\n";

/// A folder with the skill `trip/`.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (path, text) in [("trip/SKILL.md", SKILL)].iter().chain(files) {
            fs::create_dir_all(folder.path(path).parent().unwrap()).unwrap();
            fs::write(folder.path(path), text).unwrap();
        }
        folder
    }

    fn with_cases(cases: Value, files: &[(&str, &str)]) -> Self {
        let document = json!({ "skill_name": "trip", "evals": cases }).to_string();
        Self::with(&[files, &[("trip/evals/evals.json", &document)]].concat())
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn import(&self, path: &str) -> Result<Imported> {
        import(&self.path(path), None, &self.path("suite"))
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path("suite").join(path)).unwrap()
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap()
    }
}

#[test]
fn every_spelling_of_a_check_becomes_a_requirement() {
    let folder = Folder::with_cases(
        json!([
            { "id": 0, "prompt": "Rome", "expected_output": "A plan", "assertions": [
                "Has dates",
                { "name": "Has a budget", "description": "In euros" },
                { "id": "days", "type": "contains", "description": "Lists the days" },
                { "type": "not_contains", "value": "a.m.", "weight": 2 },
                { "text": "Is short", "max_words": 90 },
            ] },
            { "id": "oslo", "prompt": "/trip Oslo", "expectations": [], "expected_output": "A ferry", "mood": 1 },
            { "question": "Lima", "ground_truth": "A hike", "expected_behavior": ["Warns of altitude"] },
        ]),
        &[],
    );
    let imported = folder.import("trip/evals/evals.json").unwrap();
    let rule = json!({ "type": "regex", "pattern": r"a\.m\.", "on": "output", "min": 0, "max": 0 });
    let checks = json!([
        { "id": "C1", "text": "Has dates", "on": "steps" },
        { "id": "C2", "text": "Has a budget\nIn euros", "on": "steps" },
        { "id": "days", "text": "Lists the days", "on": "steps" },
        { "id": "C4", "rule": rule, "weight": 2.0 },
        { "id": "C5", "text": "Is short\nDetails: {\"max_words\":90}", "on": "steps" },
    ]);
    assert_eq!(folder.json("checks/trip-0.json"), json!({ "checks": checks, "expected": "A plan" }));
    assert_eq!(folder.text("tasks/trip-oslo.md"), "Request: /trip Oslo\n");
    assert!(folder.text("checks/trip-oslo.json").contains("described here: A ferry"));
    assert_eq!(folder.json("checks/trip-3.json")["checks"][0]["text"], "Warns of altitude");
    assert!(imported.notes[0].contains("not honoured: `mood`."), "{:?}", imported.notes);

    let configs = folder.json("configs.json");
    assert_eq!(configs["packs"], json!({ "trip": { "source": "../trip" } }));
    assert_eq!(configs["configs"]["pack"]["packs"], json!(["trip"]));
    assert_eq!(configs["configs"]["bare"]["packs"], Value::Null);
}

#[test]
fn inputs_come_from_the_pack_alone_and_never_hold_the_checks() {
    let case =
        |id: &str, file: Value| json!({ "id": id, "prompt": "Go", "files": [file], "checks": ["Went"] });
    let folder = Folder::with_cases(
        json!([
            case("good", json!("evals\\maps")),
            case("inline", json!({ "path": "notes/a.txt", "content": "Hello" })),
            case("up", json!("../secret")),
            case("link", json!("evals/link")),
            case("own", json!("evals/")),
            case("skill", json!("SKILL.md")),
            case("gone", json!("evals/gone.csv")),
            case("escape", json!({ "path": "../a", "content": "" })),
            { "id": "talk", "prompt": "Go", "turns": ["And back"], "checks": ["Went"] },
            { "id": "run", "prompt": "Go", "checks": [{ "text": "Builds", "command": "make" }] },
        ]),
        &[("trip/evals/maps/rome.txt", "Forum"), ("secret", "key")],
    );
    std::os::unix::fs::symlink("../../secret", folder.path("trip/evals/link")).unwrap();
    let imported = folder.import("trip").unwrap();
    assert_eq!(folder.text("inputs/trip-good/evals/maps/rome.txt"), "Forum");
    assert!(folder.text("tasks/trip-good.md").ends_with("- evals/maps\n"));
    assert_eq!(folder.text("inputs/trip-inline/notes/a.txt"), "Hello");
    let causes = [
        "up: its input `../secret` lies outside",
        "link: its input `evals/link` lies outside",
        "own: its input `evals/` holds the checks",
        "skill: its input `SKILL.md` is the skill's own text",
        "gone: its input `evals/gone.csv` is missing",
        "escape: its input `../a` lies outside",
        "talk: `turns` cannot be honoured",
        "run: check 1 of `checks`: its `command`",
    ];
    assert_eq!(imported.refused.len(), causes.len(), "{:?}", imported.refused);
    for (refusal, cause) in imported.refused.iter().zip(causes) {
        assert!(refusal.contains("evals.json:1:") && refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn triggers_make_a_selection_suite_whichever_way_they_are_listed() {
    for document in [
        json!([{ "query": "Plan: \"Rome\"\n#1", "should_trigger": true }, { "query": "no", "should_trigger": "false" }]),
        json!({ "should_trigger": ["Plan: \"Rome\"\n#1"], "should_not_trigger": [{ "prompt": "no" }] }),
    ] {
        let folder = Folder::with(&[("trip/evals/picks.json", &document.to_string())]);
        folder.import("trip").unwrap();
        let suite = suite::load(folder.path("suite").to_str()).unwrap();
        let prompts: Vec<&str> = suite.tasks.values().map(|task| task.prompt.as_str()).collect();
        assert_eq!(prompts, ["Plan: \"Rome\"\n#1", "no"]);
        let expected = suite.selection.unwrap().tasks.into_values().map(|task| task.expected_skills.join(""));
        assert_eq!(expected.collect::<Vec<_>>(), ["trip", ""]);
        assert_eq!(suite.configs["pack"].config.packs, ["trip"]);
    }
}

#[test]
fn a_plugins_case_keeps_its_graders_but_for_those_that_need_the_pack() {
    let case = "schema_version: \"1.1\"\nname: rome\nruns: 2\nexecution: { prompt: Old, max_turns: 4 }\n\
                graders:\n  - { name: order, type: tool_order, before: Read, after: { tool: Write, input_match: md } }\n";
    let folder = Folder::with(&[
        ("trip/evals/a/case.yaml", case),
        ("trip/evals/a/prompt.md", "\u{feff}---\r\ntags: [x]\r\n---\r\nPlan Rome.\r\n"),
        ("trip/evals/a/graders/days.md", "---\ntype: regex\nmatch: count:3\nweight: 0.5\n---\n\nDay \\d\n"),
        ("trip/evals/a/graders/fired.md", "---\ntype: tool_used\ntool: Skill\n---\n"),
        ("trip/evals/a/graders/kind.md", "---\ntype: llm\n---\nPASS if kind.\n"),
        ("trip/evals/b/prompt.md", "---\nenv: { EVAL_A: b }\n---\nGo"),
        ("trip/evals/b/graders/kind.md", "---\ntype: llm\n---\nKind."),
        ("trip/evals/c/prompt.md", "Go"),
        ("trip/evals/c/graders/like.md", "---\ntype: baseline\nbaseline_file: a.jsonl\n---\nAs good."),
        ("trip/evals/d/prompt.md", "Go"),
        ("trip/evals/d/graders/open.md", "---\ntype: regex\n---\n(a"),
        ("trip/evals/e/prompt.md", "Go"),
        ("trip/evals/e/graders/fired.md", "---\ntype: tool_used\ntool: Skill\n---\n"),
    ]);
    let imported = folder.import("trip").unwrap();
    let order = json!({ "type": "tool_order", "before": { "tool": "Read" }, "after": { "tool": "Write", "input_match": "md" } });
    let days = json!({ "type": "regex", "pattern": r"Day \d", "on": "reply", "min": 3, "max": 3 });
    let checks = json!([
        { "id": "order", "rule": order },
        { "id": "days", "rule": days, "weight": 0.5 },
        { "id": "kind", "text": "PASS if kind.", "on": "reply" },
    ]);
    assert_eq!(folder.json("checks/rome.json")["checks"], checks);
    assert_eq!(folder.text("tasks/rome.md"), "Plan Rome.\n");
    assert_eq!(folder.json("configs.json")["configs"]["pack"]["reps"], 2);
    assert!(imported.notes[0].contains("`max_turns`") && imported.notes[1].contains("rome/fired"));
    let causes = ["`env` cannot", "the type `baseline`", "`(a` is no regular expression", "with and without"];
    assert_eq!(imported.refused.len(), causes.len(), "{:?}", imported.refused);
    assert!(imported.refused.iter().zip(causes).all(|(refusal, cause)| refusal.contains(cause)));
}

#[test]
fn checks_that_a_run_could_read_or_that_have_no_pack_are_refused() {
    let cases = r#"[{"prompt": "Go", "checks": ["Went"]}]"#;
    let folder =
        Folder::with(&[("trip/mine.json", cases), ("a/b/evals/evals.json", cases), ("a/.git/HEAD", "")]);
    for (path, cause) in
        [("trip/mine.json", "could read its checks"), ("a", "no skill or plugin"), ("trip", "no evals")]
    {
        let message = folder.import(path).err().unwrap().message;
        assert!(message.contains(cause), "{message}");
        assert!(!folder.path("suite").exists());
    }
}

#[test]
fn a_file_that_quotes_a_check_is_hidden_unless_the_skill_uses_it() {
    let check = "Names the opening hours of every museum in the plan";
    let skill = format!("{SKILL}Read tips.md.");
    let files = [("trip/README.md", check), ("trip/tips.md", check), ("trip/SKILL.md", &skill)];
    let folder = Folder::with_cases(json!([{ "prompt": "Go", "checks": [check] }]), &files);
    assert!(folder.import("trip").unwrap().notes[0].ends_with("quote a check, in tips.md."));
    let suite = folder.path("suite");
    let entry = &suite::load(suite.to_str()).unwrap().packs["trip"];
    let installed = packs::resolve("trip", entry, &suite, Origin::Entry, Refresh::Always).unwrap().files;
    assert_eq!(installed.paths().collect::<Vec<_>>(), ["SKILL.md", "tips.md"]);
}
