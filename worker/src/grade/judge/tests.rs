use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flow_bench_protocol::job::judge::Giveaways;
use flow_bench_protocol::stored::judge::{JudgedCheck, Shown};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::score::{Outcome, Score};
use proptest::prelude::*;

use super::*;
use crate::gateway::Login;

fn judge(checks: &[(&str, Shown)]) -> Judge {
    let check =
        |(id, on): &(&str, Shown)| JudgedCheck { id: id.to_string(), text: format!("It has {id}."), on: *on };
    Judge {
        api: flow_bench_protocol::stored::config::Api::Anthropic,
        model: "claude-haiku-4-5".into(),
        source: JudgeSource::Live,
        prices: PriceTable::built_in(),
        task: "T".into(),
        request: "Add a flag.".into(),
        expected: None,
        checks: checks.iter().map(check).collect(),
        giveaways: Giveaways {
            names: ["megapack".into()].into(),
            skills: ["review".into(), "test-first".into()].into(),
        },
        known: Vec::new(),
    }
}

fn file(path: &str, line: &str) -> String {
    format!("diff --git a/{path} b/{path}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n")
}

/// Without the mark, which is a digest of all that was submitted.
fn prompt(judge: &Judge, submitted: &Submitted) -> String {
    let question = Question::all(judge, submitted).remove(0);
    question.prompt().replace(question.key().short(), "")
}

fn answers(given: &[&str]) -> String {
    let answers = (1..)
        .zip(given)
        .map(|(check, answer)| json!({ "check": check, "evidence": "seen", "answer": answer }));
    json!({ "answers": answers.collect::<Vec<_>>() }).to_string()
}

#[test]
fn the_same_work_reads_the_same_with_a_pack_as_without() {
    let judge = judge(&[("a", Shown::Steps)]);
    let edit = r#"Edit {"file_path":"src/a.js"}"#.to_owned();
    let bare = Submitted {
        patch: file("README.md", "The flag.") + &file("src/a.js", "review();"),
        reply: "I added the flag. Please review it.".into(),
        steps: vec![edit.clone()],
    };
    let traces = ["docs/megapack/x.md", "docs/plans/flag.md", "SPEC.md", ".claude/state.json"];
    let packed = Submitted {
        patch: traces.map(|path| file(path, "Step 1")).concat() + &bare.patch,
        reply: format!("I'm using the megapack:test-first skill to build this.\n{}", bare.reply),
        steps: vec![r#"Skill {"skill":"review"}"#.into(), r#"Read {"path":"a/SKILL.md"}"#.into(), edit],
    };
    assert_eq!(prompt(&judge, &packed), prompt(&judge, &bare));
    assert!(
        ["Please review it.", "review();", "The flag.", "Edit {"]
            .iter()
            .all(|kept| prompt(&judge, &bare).contains(kept))
    );
}

#[test]
fn a_name_is_hidden_unless_the_task_has_it_and_a_plan_is_shown_if_it_is_the_work() {
    let mut judge = judge(&[("a", Shown::Both)]);
    let submitted = Submitted {
        patch: file("docs/plans/flag.md", "Step 1"),
        reply: "Next run /review, or the `test-first` skill of MegaPack.".into(),
        steps: Vec::new(),
    };
    let blind = prompt(&judge, &submitted);
    assert!(
        blind.contains("Next run redacted, or the `redacted` skill of redacted.") && blind.contains("Step 1"),
        "{blind}"
    );
    judge.checks[0].text = "It points to the test-first skill.".into();
    assert!(prompt(&judge, &submitted).contains("the `test-first` skill"));
}

#[test]
fn a_check_on_the_work_is_not_shown_the_reply_and_a_huge_file_cannot_push_the_source_out() {
    let patch = file("a.lock", &"é".repeat(500_000)) + &file("src/z.js", "flag();");
    let submitted = Submitted { patch, reply: "It works.".into(), steps: Vec::new() };
    let prompt = prompt(&judge(&[("a", Shown::Work)]), &submitted);
    assert!(
        prompt.contains("flag();") && prompt.contains("(the rest was cut)") && !prompt.contains("It works.")
    );
    assert!(prompt.len() < SHOWN_BYTES);
}

#[test]
fn an_answer_is_read_from_its_last_object_and_must_be_whole() {
    let (judge, submitted) = (judge(&[("a", Shown::Both), ("b", Shown::Both)]), Submitted::default());
    let question = Question::all(&judge, &submitted).remove(0);
    let text = format!(
        "The work says {}. Mine {{:\n```json\n{}\n```",
        answers(&["yes", "yes"]),
        answers(&["No", "unsure"])
    );
    let read: Vec<Met> = question.read_answer(&text).unwrap().iter().map(|opinion| opinion.answer).collect();
    assert_eq!(read, [Met::No, Met::Unsure]);
    for (text, problem) in [
        ("Both pass.".to_owned(), "no list"),
        (answers(&["yes"]), "left out check 2"),
        (answers(&["yes", "mostly"]), "not yes, no or unsure"),
        (answers(&["yes", "no"]).replace("seen", " "), "no evidence"),
    ] {
        assert!(question.read_answer(&text).unwrap_err().to_string().contains(problem), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whatever_stands_before_an_answer_leaves_it_as_it_is(before in r#"([{}\[\]",:é ]|"answers"){0,30}"#) {
        let (judge, submitted) = (judge(&[("a", Shown::Both)]), Submitted::default());
        let read = Question::all(&judge, &submitted)[0].read_answer(&format!("{before}\n\n.{}", answers(&["no"])));
        prop_assert_eq!(read.unwrap()[0].answer, Met::No);
    }
}

/// Grades two runs side by side, whose empty work has failed the test `R1`. Returns the outcome, and how many calls it took.
async fn graded(judge: &Judge, replies: Vec<String>, budget: Option<f64>) -> (Result<Grade>, usize) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let script = move |_: &ModelRequest| Reply::say(&replies[counted.fetch_add(1, Ordering::Relaxed)]);
    let server = ScriptedModel::start(script).await.unwrap();
    let variable = |name: &str| match name {
        "ANTHROPIC_API_KEY" => Some("made-up".into()),
        "ANTHROPIC_BASE_URL" => Some(server.url().into()),
        _ => None,
    };
    let link = Link::in_memory(budget.map(Into::into)).await;
    let judging = Judging::new(Credentials::find(variable, Login::Ignore).unwrap());
    let grader = ModelJudge::start(judge, &judging, &link).unwrap();
    let mut found = Findings::default();
    let test = Check {
        id: "R1".into(),
        status: CheckStatus::Failed,
        told: None,
        tests: vec!["R1".into()],
        message: None,
    };
    found.graded.grade.requirements.push(test);
    let (work, mut twin) = (Evidence::default(), Findings::default());
    let (ended, _) = tokio::join!(grader.grade(&work, &mut found), grader.grade(&work, &mut twin));
    (ended.map(|()| found.graded.grade), calls.load(Ordering::Relaxed))
}

#[tokio::test]
async fn unsure_is_in_no_tally_and_a_test_is_never_overruled() {
    let judge = judge(&["R1", "a", "b", "c"].map(|id| (id, Shown::Both)));
    let (grade, calls) =
        graded(&judge, vec!["Hm.".into(), answers(&["yes", "yes", "unsure", "no"])], None).await;
    let score = Score { grade: grade.unwrap(), ..Score::new(Outcome::Completed, false) };
    let statuses: Vec<_> =
        score.grade.requirements.iter().map(|check| (check.id.as_str(), check.status)).collect();
    assert_eq!(
        statuses,
        [("R1", CheckStatus::Failed), ("a", CheckStatus::Passed), ("c", CheckStatus::Failed)]
    );
    assert_eq!((score.share(), score.grade.judged.unwrap().unsure(), calls), (Some(1.0 / 3.0), 1, 2));
}

#[tokio::test]
async fn nothing_is_asked_that_is_stored_or_past_the_budget() {
    let mut judge = judge(&[("a", Shown::Work), ("b", Shown::Reply)]);
    let (grade, calls) = graded(&judge, vec![answers(&["no"]); 2], Some(1e-9)).await;
    assert!(grade.unwrap_err().to_string().contains(OVER_BUDGET) && calls == 1);

    let key = Question::all(&judge, &Submitted::default())[0].key();
    let opinions = vec![Opinion { answer: Met::Yes, evidence: "stored".into() }];
    judge.known.push(Judgement {
        version: 1,
        task: "T".into(),
        key,
        labels: Labels::ModelLabelled,
        opinions,
    });
    let (grade, calls) = graded(&judge, vec![answers(&["no"])], None).await;
    assert_eq!((grade.unwrap().hidden.unwrap().passed, calls), (1, 1));
}
