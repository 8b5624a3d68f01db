use serde_json::{Value, json};

use super::*;
use crate::suite::packs::testing::{config, pack};

const REVIEW: &str = "skills/review/SKILL.md";
const HOOKS: &str =
    r#"{"hooks": {"SessionStart": [{"hooks": [{"command": "${CLAUDE_PLUGIN_ROOT}/hooks/go"}]}]}}"#;
const FILES: [(&str, &str); 6] = [
    (REVIEW, "---\ndescription: Reviews\n---\nRead.\nThink.\nWrite.\n"),
    ("skills/review/list.md", "One\n"),
    ("skills/intro/SKILL.md", "---\ndescription: Begins\n---\nUse skills.\n"),
    ("agents/critic.md", "---\ndescription: Finds fault\n---\nBe harsh.\n"),
    ("hooks/hooks.json", HOOKS),
    ("hooks/go", "cat $ROOT/skills/intro/SKILL.md\n"),
];

fn of_packs(edits: &[(&str, &str)], entry: Value) -> Difference {
    let config = config(&["{task}"]);
    let (old, new) = (pack(&FILES, json!({})), pack(&[&FILES, edits].concat(), entry));
    between(&Setup { config: &config, packs: vec![&old] }, &Setup { config: &config, packs: vec![&new] })
}

fn of_configs(edit: impl Fn(&mut Config)) -> Difference {
    let old = config(&["{task}", "/review"]);
    let mut new = old.clone();
    edit(&mut new);
    between(&Setup { config: &old, packs: Vec::new() }, &Setup { config: &new, packs: Vec::new() })
}

#[test]
fn an_edited_body_matters_once_it_loads() {
    let edited = "---\ndescription: Reviews\n---\nRead.\n  Think hard.\nWrite.\n";
    let found = of_packs(&[(REVIEW, edited)], json!({}));
    let expected = Changes {
        skills: [("review".into(), REVIEW.into())].into(),
        files: [(REVIEW.into(), ["Think.".into(), "Think hard.".into()].into())].into(),
        ..Changes::default()
    };
    assert_eq!(found.changes, expected);
    assert_eq!(
        found.items[0].to_string(),
        "the skill review (about 4 tokens added, 2 removed) matters from the request after it loads"
    );
}

#[test]
fn a_line_that_only_moved_is_a_change() {
    let found = of_packs(&[(REVIEW, "---\ndescription: Reviews\n---\nWrite.\nRead.\nThink.\n")], json!({}));
    assert_eq!(found.changes.files[REVIEW], ["Write.".into()].into());
}

#[test]
fn each_part_of_a_pack_has_its_moment() {
    let edits = [
        (REVIEW, "---\ndescription: Judges\n---\nRead.\n", Moment::FirstRequest),
        (REVIEW, "---\ndescription: Reviews\nversion: 2\n---\nRead.\n", Moment::Load),
        ("skills/review/list.md", "Two\n", Moment::Use),
        ("skills/new/SKILL.md", "New.", Moment::FirstRequest),
        ("skills/intro/SKILL.md", "---\ndescription: Begins\n---\nUse more.\n", Moment::FirstRequest),
        ("hooks/go", "echo hello\n", Moment::FirstRequest),
        ("agents/critic.md", "---\ndescription: Finds fault\n---\nBe kind.\n", Moment::SubagentsStart),
        ("agents/critic.md", "---\ndescription: Praises\n---\nBe harsh.\n", Moment::FirstRequest),
    ];
    for (path, text, expected) in edits {
        let found = of_packs(&[(path, text)], json!({}));
        assert_eq!(found.items[0].from, expected, "{path}: {text}");
        assert_eq!(found.changes.from_the_start, expected == Moment::FirstRequest);
    }
    for (entry, expected) in [
        (json!({"mute": ["review"]}), Moment::Load),
        (json!({"mute": ["intro"]}), Moment::FirstRequest),
        (json!({"without": ["review"]}), Moment::FirstRequest),
        (json!({"without": ["SessionStart"]}), Moment::FirstRequest),
        (json!({"install": "plugin"}), Moment::FirstRequest),
    ] {
        assert_eq!(of_packs(&[], entry.clone()).items[0].from, expected, "{entry}");
    }
}

#[test]
fn steps_and_settings_have_their_moments() {
    let later_model = of_configs(|config| config.steps[1].model = Some("other".into()));
    assert_eq!(later_model.changes, Changes { from_step: Some(2), ..Changes::default() });
    assert_eq!(of_configs(|config| config.steps.truncate(1)).changes.from_step, Some(2));
    assert!(of_configs(|config| config.steps[0].text.push('!')).changes.from_the_start);
    let other_model = of_configs(|config| config.model = "other".into());
    assert!(other_model.summary("old").starts_with("it shares nothing with old"));
    let same = of_configs(|config| config.steps[1].expects.push("review".into()));
    assert!(same.summary("old").starts_with("nothing differs"));
}
