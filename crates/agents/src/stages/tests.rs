//! Each test is an invented pack and the calls of one run.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Library, StageRule};
use crate::cli::deed::{Deed, WorkKind};

const SANDBOX: &str =
    "Branch off into a second checkout, install what it needs, and test it. If that fails, fix it.";
const CODER: &str = "You are to implement one card of the board, and then commit it with a clear message.";
const CRITIC: &str = "You are the reviewer of one card. Compare the commit with it and list what is missing.";

struct Run(StageRule);

impl Run {
    fn of(skills: &[(&str, &str)]) -> Self {
        let mut library = Library::default();
        skills.iter().for_each(|(name, text)| library.add_skill(name, text));
        Self(StageRule::new(library))
    }

    fn load(&mut self, skill: &str) -> &mut Self {
        self.0.loaded(skill);
        self
    }

    fn reply(&mut self) -> &mut Self {
        self.0.begin_turn();
        self
    }

    /// The stage of the response that makes this call.
    fn act(&mut self, deed: Deed) -> &str {
        self.0.acted(&deed);
        self.0.current()
    }

    fn shell(&mut self, command: &str) -> &str {
        self.act(Deed::shell(command))
    }

    fn edit(&mut self) -> &str {
        self.act(Deed::write("src/a.js"))
    }

    /// The subagent's stage.
    fn delegate(&mut self, description: &str, prompt: &str) -> String {
        let deed = Deed::delegate(description, "general-purpose", prompt);
        let starter = self.act(deed.clone()).to_owned();
        self.0.delegated(&starter, &deed.delegation.unwrap())
    }
}

#[test]
fn the_callers_script_ends_the_set_up_whatever_the_texts_say() {
    for command in [
        "sh /repo/.claude/skills/kit:drive/scripts/next 1",
        "cd .agents/skills/drive && ./next",
        "cat /packs/kit/skills/core/sandbox/../drive/notes.txt",
    ] {
        let mut run = Run::of(&[("drive", "..."), ("sandbox", "...")]);
        run.load("drive").load("sandbox");
        assert_eq!(run.shell("ls .claude/skills/drive && cat src/drive/a.js"), "sandbox");
        assert_eq!(run.reply().shell(command), "drive", "{command}");
    }
}

#[test]
fn a_script_outside_the_skills_belongs_to_the_skill_that_names_it() {
    let mut run = Run::of(&[("drive", "Run .kit/scripts/next.sh"), ("sandbox", "Run .kit/scripts/copy.sh")]);
    run.load("drive").load("sandbox");
    assert_eq!(run.shell("sh .kit/scripts/copy.sh"), "sandbox");
    assert_eq!(run.shell("sh .kit/scripts/next.sh"), "drive");
}

#[test]
fn a_caller_with_no_files_gets_back_the_work_that_the_set_up_does_not_ask_for() {
    for text in [
        "1. Use `sandbox`.\n2. Go down the board.\n3. Use `ship`.",
        "Use the sandbox skill, then implement each card.",
        "Implement each card. Before you begin, load `sandbox`.",
        "Implement each card.",
        "Go down the board, one card after another, until none is left. But `sandbox` comes first.",
        "Primero usa `sandbox`. Luego resuelve cada tarjeta del tablero, una por una, hasta el final.",
    ] {
        let mut run = Run::of(&[("drive", text), ("sandbox", SANDBOX)]);
        run.load("drive").load("sandbox");
        assert_eq!(run.shell("echo .trees >> .gitignore && git commit -am x && npm ci"), "sandbox", "{text}");
        assert_eq!(run.edit(), "drive", "{text}");
    }
}

#[test]
fn a_subagent_or_a_to_do_list_ends_a_set_up_that_speaks_of_neither() {
    for deed in [Deed::of(WorkKind::Track), Deed::delegate("Card 1", "", "Do card 1.")] {
        let mut run = Run::of(&[("drive", "1. Use `sandbox`.\n2. Go down the board."), ("sandbox", SANDBOX)]);
        assert_eq!(run.load("drive").load("sandbox").act(Deed::of(WorkKind::Track)), "sandbox");
        assert_eq!(run.reply().act(deed), "drive");
    }
}

#[test]
fn a_called_skill_keeps_the_work_that_it_asks_for() {
    let drive = "1. Use `sandbox`.\n2. Use `red-green` for each card.\n3. Tick it off with scripts/tick.";
    let mut run =
        Run::of(&[("drive", drive), ("sandbox", SANDBOX), ("red-green", "Write a failing test first.")]);
    assert_eq!(run.load("drive").load("sandbox").load("red-green").edit(), "red-green");
    assert_eq!(run.shell("git commit -am x"), "red-green");
    assert_eq!(run.delegate("Find the tests", "List them."), "red-green");
    assert_eq!(run.shell(".claude/skills/drive/scripts/tick"), "drive");
}

#[test]
fn a_skill_that_hands_over_does_not_return_though_it_is_cleared_up_after() {
    let interview = "Ask until all is clear. Fix any gap in the notes. When the owner agrees, use `drive`.";
    let mut run = Run::of(&[("interview", interview), ("drive", "Go down the board.")]);
    run.load("interview").reply().load("drive");
    assert!(!run.0.may_return());
    assert_eq!(run.edit(), "drive");
    assert_eq!(run.shell(".claude/skills/interview/scripts/stop-server"), "drive");
    assert_eq!(run.edit(), "drive");
}

#[test]
fn a_hand_over_that_is_said_outright_is_one_wherever_it_stands() {
    let skills = [("think", "1. Hand over to `drive`.\n2. Say no more."), ("drive", "Go down the board.")];
    assert_eq!(Run::of(&skills).load("think").load("drive").edit(), "drive");
}

#[test]
fn a_skill_that_nothing_has_listed_is_known_only_in_a_clis_own_folder() {
    let used = |path: &str| Library::default().add_output(&[path.into()], "");
    assert_eq!(used("/repo/.claude/skills/kit:audit/prompt.md"), ["audit"]);
    assert_eq!([used("src/skills/audit/a.js"), used("./skills/audit/a.js")].concat(), [""; 0]);
}

#[test]
fn neither_a_router_nor_an_old_skill_takes_the_work_of_the_skill_that_the_user_is_in() {
    let router =
        "For a new idea there is `interview`. The other skills of this kit are listed on its home page.";
    let skills =
        [("router", router), ("interview", "Ask."), ("mend", "Fix the fault."), ("paint", "Be bold.")];
    assert_eq!(Run::of(&skills).load("router").load("interview").reply().reply().edit(), "interview");
    assert_eq!(
        Run::of(&skills).load("router").load("interview").delegate("Routes", "List them."),
        "interview"
    );
    assert_eq!(Run::of(&skills).load("mend").reply().load("paint").edit(), "paint");
}

#[test]
fn a_subagent_has_the_stage_of_its_template_and_a_reviewer_is_a_review() {
    let mut run =
        Run::of(&[("drive", "Each card gets a review."), ("sandbox", SANDBOX), ("last-review", "")]);
    run.0.library.add_file("drive", "coder.md", CODER);
    run.0.library.add_file("drive", "critic.md", CRITIC);
    run.load("drive").load("sandbox");
    assert_eq!(run.delegate("Review page", &format!("Card 1.\n{}", CODER.replace(", ", ",\n  "))), "drive");
    assert_eq!(run.delegate("Card 1", CRITIC), "drive/review");
    assert_eq!(run.delegate("Review card 2", "In other words."), "drive/review");
    assert_eq!(run.delegate("Fix the review's findings", "In other words."), "drive");

    let template = ".claude/skills/drive/../last-review/reviewer.md";
    assert_eq!(run.delegate("All of it", &format!("Do as {template} says.")), "last-review");
    assert_eq!(run.act(Deed::read(template)), "drive");
    assert_eq!(run.delegate("review_all", "gAAAAABencrypted"), "last-review");
}

#[test]
fn a_word_in_a_description_makes_no_review_where_no_skill_speaks_of_one() {
    assert_eq!(Run::of(&[("drive", "Go.")]).load("drive").delegate("Review", "Review it."), "drive");
}

#[test]
fn within_a_typed_step_only_a_review_is_a_stage_and_it_ends_with_the_next_change() {
    for change in ["git commit -am x", "sed -i s/a/b/ a.js"] {
        let mut run = Run::of(&[("make", "Go."), ("red-green", "Write a test."), ("two-reviews", "x")]);
        run.0.library = Library::new([("two-reviews".into(), "review".into())].into());
        run.0.library.add_skill("two-reviews", "Report, and change nothing.");
        run.0.begin_step(Some("/make"));
        assert_eq!(run.load("make").load("red-green").edit(), "make");
        assert_eq!(run.load("two-reviews").shell("git diff main"), "two-reviews");
        assert_eq!(run.delegate("Style", "Read the diff."), "two-reviews");
        assert_eq!(run.shell(change), "make");
    }
}

#[test]
fn a_review_that_the_agent_chose_keeps_its_own_fixes_and_ends_with_their_commit() {
    let mut run =
        Run::of(&[("drive", "Implement each card."), ("review", "Read it, and fix what you find.")]);
    assert_eq!(run.load("drive").load("review").edit(), "review");
    assert_eq!(run.shell("git commit -am x"), "drive");
}

#[test]
fn a_review_of_the_last_step_is_over_when_a_command_is_typed() {
    let mut run = Run::of(&[]);
    run.load("code-review").0.begin_step(Some("ship"));
    assert_eq!(run.0.current(), "ship");
    assert_eq!(run.load("ship").edit(), "ship");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

    /// The worker looks at the work only where a return was announced.
    #[test]
    fn a_call_changes_the_stage_only_where_that_was_announced_and_only_to_a_loaded_skill(
        texts in proptest::collection::vec("((1\\. |2\\. |\n|`a` |`b` |`review` |Fix it\\. |é|```|skills/a/x )){0,8}", 3),
        events in proptest::collection::vec((0..7_usize, 0..3_usize), 0..40),
    ) {
        let names = ["a", "b", "review"];
        let mut run = Run::of(&names.into_iter().zip(texts.iter().map(String::as_str)).collect::<Vec<_>>());
        let mut loaded = vec!["direct"];
        for (event, skill) in events {
            let skill = names[skill];
            let deed = match event {
                0 | 1 => {
                    if event == 1 {
                        run.0.begin_step(Some(skill));
                    }
                    run.load(skill);
                    loaded.push(skill);
                    continue;
                }
                2 => {
                    run.reply().0.begin_step(None);
                    continue;
                }
                3 => Deed::read(&format!("skills/{skill}/x")),
                4 => Deed::write("a.js"),
                5 => Deed::of(WorkKind::Commit),
                _ => Deed::delegate("Fix", "", ""),
            };
            let (before, may_return) = (run.0.current().to_owned(), run.0.may_return());
            let after = run.act(deed);
            prop_assert!(loaded.contains(&after) && (may_return || after == before), "{before} to {after}");
        }
    }
}
