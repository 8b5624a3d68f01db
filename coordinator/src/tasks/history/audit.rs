//! Finds out whether a drafted task is fair. A solver with no pack gets the task and its brief, and a model then
//! rules on each test that the solver failed.

use std::path::Path;

use flow_bench_base::text::clip;
use flow_bench_protocol::stored::score::{Check, CheckStatus};
use flow_bench_store::folder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::draft::{self, MOST_CHARS, change_and_tests, element, without_quotes};
use crate::failure::Result;
use crate::files;
use crate::suite::editing::Configs;
use crate::suite::marks::{self, split_interface};
use crate::suite::{Suite, Task};

const INSTRUCTIONS: &str = include_str!("audit.md");
pub const USD_TO_SOLVE: f64 = 2.0;
/// In letters. A shorter piece of a ruling is in the brief by chance.
const SHORTEST_QUOTE: usize = 10;

/// What the solver made of one task.
#[derive(Clone)]
pub struct Attempt {
    pub requirements: Vec<Check>,
    pub patch: String,
}

/// What the rulings on one task come to.
#[derive(Debug, Default, PartialEq)]
pub struct Mending {
    /// For the brief.
    pub sentences: Vec<String>,
    /// The ids of requirements that do not count.
    pub dropped: Vec<String>,
}

#[derive(Deserialize)]
struct Ruling {
    test: usize,
    verdict: String,
    text: String,
}

/// Makes it a suite whose runs solve each task, knowing all that its owner knows.
pub fn adapt_to_solve(suite: &mut Suite) {
    draft::give_one_config(suite, "solver", USD_TO_SOLVE, 80);
    suite.keep_hidden_output = true;
    for task in suite.tasks.values_mut() {
        task.prompt = format!("{}\n\nNobody can answer questions, so do the work now.", texts(task));
    }
}

/// Makes it a suite whose runs rule on the tests that the solver failed.
pub fn adapt_to_rule(suite: &mut Suite, attempt_at: impl Fn(&str) -> Option<Attempt>) {
    draft::ask_about_each_task(suite, "auditor", |id, task| {
        let Some(attempt) = attempt_at(id) else { return String::new() };
        let describe = |(number, check): (usize, &Check)| {
            format!(
                "{number}. {}\n{}\n",
                check.id,
                clip(check.message.as_deref().unwrap_or("It did not run."), 600)
            )
        };
        let failed: String = (1..).zip(attempt.failed()).map(describe).collect();
        format!(
            "{INSTRUCTIONS}\n<task>\n{}\n</task>\n\n<failed>\n{failed}</failed>\n\n<attempt>\n{}\n</attempt>\n\n{}",
            texts(task),
            clip(&attempt.patch, MOST_CHARS),
            change_and_tests(task)
        )
    });
}

fn texts(task: &Task) -> String {
    let brief = task.brief.as_deref().unwrap_or_default();
    format!("{}\n\n## What the maintainer knows\n\n{brief}", split_interface(&task.prompt).0.trim())
}

impl Attempt {
    pub fn failed(&self) -> impl Iterator<Item = &Check> {
        self.requirements.iter().filter(|check| check.status != CheckStatus::Passed)
    }
}

impl Mending {
    /// `None` unless the reply rules on every failed test. A test is dropped unless it is shown to be fair.
    pub fn read(task: &Task, attempt: &Attempt, reply: &str) -> Option<Self> {
        let list = element(reply, "verdicts").unwrap_or(reply);
        let rulings: Vec<Ruling> =
            serde_json::from_str(list.get(list.find('[')?..=list.rfind(']')?)?).ok()?;
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let stated = letters(&texts(task));
        let mut mending = Self::default();
        for (number, check) in (1..).zip(attempt.failed()) {
            let Ruling { verdict, text, .. } = rulings.iter().find(|ruling| ruling.test == number)?;
            let sentences =
                || text.split_inclusive(['\n', '"', '“', '”']).flat_map(|it| it.split_inclusive(". "));
            let is_stated = |it: &str| letters(it).len() >= SHORTEST_QUOTE && stated.contains(&letters(it));
            let is_commentary =
                |it: &&str| ["solver", "the test"].iter().any(|word| it.to_lowercase().contains(word));
            let verdict =
                ["settle", "mend", "drop"].into_iter().find(|word| letters(verdict).starts_with(word))?;
            if verdict == "settle" && sentences().any(is_stated) {
                continue;
            }
            // What the auditor took to be stated, and is not, is stated now.
            let lacking: String = text.split_inclusive(". ").filter(|it| !is_commentary(it)).collect();
            match without_quotes(lacking.trim(), task).filter(|_| verdict != "drop") {
                Some(sentence) => mending.sentences.push(sentence),
                None => mending.dropped.push(check.id.clone()),
            }
        }
        mending.sentences.dedup();
        Some(mending)
    }

    /// What is left of a task must still be most of it.
    pub fn leaves_a_task(&self, attempt: &Attempt) -> bool {
        2 * self.dropped.len() <= attempt.requirements.len()
    }

    /// The brief is written last, since its mark says that the audit is done.
    pub fn apply(&self, suite: &Path, id: &str, task: &Task) -> Result<()> {
        if !self.dropped.is_empty() {
            let configs = Configs::open(suite)?;
            let ignored = task.repo.grading.iter().flat_map(|grading| &grading.ignored_tests);
            let ignored: Value = json!(Vec::from_iter(ignored.chain(&self.dropped)));
            configs.set(&["tasks", id, "repo", "ignored_tests"], ignored);
            configs.save()?;
        }
        let (briefs, name) = (suite.join("po"), format!("{id}-brief.md"));
        let brief = marks::audited(&files::read_text(&briefs.join(&name))?);
        let (own, interface) = split_interface(&brief);
        let added: String = self.sentences.iter().map(|sentence| format!("\n- {sentence}")).collect();
        Ok(folder::replace(&briefs, &name, &format!("{}{added}\n\n{interface}", own.trim_end()))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(reply: &str) -> Option<Mending> {
        let patch = "diff --git a/a.js b/a.js\n--- a/a.js\n+++ b/a.js\n@@ -0,0 +1 @@\n+return Math.round(amount * rate);\n";
        let task =
            Task { brief: Some("- It **rounds** down.".into()), reference: patch.into(), ..Task::default() };
        let check = |id: &str, status| Check::new(id, status);
        let requirements = vec![
            check("a", CheckStatus::Failed),
            check("b", CheckStatus::Passed),
            check("c", CheckStatus::CouldNotLoad),
        ];
        Mending::read(&task, &Attempt { requirements, patch: String::new() }, reply)
    }

    fn ruled(first: [&str; 2], second: [&str; 2]) -> (Vec<String>, Vec<String>) {
        let rulings = [(1, first), (2, second)]
            .map(|(test, [verdict, text])| json!({"test": test, "verdict": verdict, "text": text}));
        let Mending { sentences, dropped } =
            read(&format!("<verdicts>```json\n{}\n```</verdicts>", json!(rulings))).unwrap();
        (sentences, dropped)
    }

    #[test]
    fn a_failed_test_counts_only_if_the_brief_comes_to_state_it() {
        assert_eq!(ruled(["settled", "It rounds down"], ["drop", "Private."]), (vec![], vec!["c".into()]));
        assert_eq!(
            ruled(["settled", "Zero stays."], ["settled", ""]),
            (vec!["Zero stays.".into()], vec!["c".into()])
        );
        let quoting = ["mend", "Use return Math.round(amount * rate)."];
        assert_eq!(ruled(quoting, ["Mend", "No cents."]), (vec!["No cents.".into()], vec!["a".into()]));
    }

    #[test]
    fn a_sloppy_ruling_is_read_as_it_was_meant_and_its_commentary_stays_out_of_the_brief() {
        let settled = ["Settled.", "\"It rounds down.\" The solver rounded up, so the test is fair."];
        let mended = ["mended", "No cents. The test checks that."];
        assert_eq!(ruled(settled, mended), (vec!["No cents.".into()], vec![]));
        let untagged = |verdict| {
            format!(
                r#"[{{"test": 1, "verdict": "drop", "text": ""}}, {{"test": 2, "verdict": "{verdict}", "text": ""}}]"#
            )
        };
        assert_eq!(read(&untagged("drop")).unwrap().dropped, ["a", "c"]);
        assert_eq!(read(&untagged("fair")), None);
    }

    #[test]
    fn a_reply_that_leaves_a_test_out_is_no_ruling() {
        assert_eq!(read(r#"<verdicts>[{"test": 1, "verdict": "drop", "text": ""}]</verdicts>"#), None);
        assert_eq!(read("All fair."), None);
    }
}
