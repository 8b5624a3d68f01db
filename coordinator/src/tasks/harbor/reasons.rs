//! Why a task is left out, from what its solution and its tests did.

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::grading::HIDDEN_LOG;
use flow_bench_protocol::job::{SOLUTION_LOG, Solved};

use crate::checks::trial::{Trial, log_tail, passes};

/// These signs only word the reason: the reward has decided already.
const SIGNS: [(&str, &[&str]); 2] = [
    (
        "root, or to write outside its work folder",
        &[
            "permission denied",
            "read-only file system",
            "operation not permitted",
            "eacces",
            "erofs",
            "sudo:",
        ],
    ),
    (
        "a network while it runs",
        &[
            "could not resolve",
            "name resolution",
            "failure resolving",
            "network is unreachable",
            "eai_again",
            "enotcached",
        ],
    ),
];

/// A task's solution after it has run.
pub struct SolutionRun {
    pub solved: Solved,
    pub artefacts: Bundle,
}

impl SolutionRun {
    pub fn changed_nothing(&self) -> String {
        self.explain(
            "its solution changes no file in its work folder that git does not ignore",
            &Bundle::default(),
        )
    }

    /// Why the reference, graded twice, does not prove the task.
    pub fn problem(&self, trial: &Trial) -> Option<String> {
        if let Some(limits) = trial.limits_reached() {
            return Some(format!("with its reference, {limits}"));
        }
        if earns_its_reward(trial) {
            return None;
        }
        let problem = if !trial.unstable().is_empty() {
            "its reference gets another reward when it is graded again"
        } else if trial.graded.grade.requirements.is_empty() {
            "with its reference, test.sh writes no reward that can be read"
        } else {
            "its reference does not earn its reward"
        };
        Some(self.explain(problem, &trial.logs))
    }

    fn explain(&self, problem: &str, logs: &Bundle) -> String {
        let mut text = problem.to_owned();
        let output = [self.artefacts.text(SOLUTION_LOG), logs.text(HIDDEN_LOG)];
        let needs = likely_needs(&output.into_iter().flatten().collect::<String>());
        if !needs.is_empty() {
            text += &format!("; it seems to need {}", needs.join(", and "));
        }
        if let Some(failure) = &self.solved.failure {
            text += &format!("\nsolve.sh {failure}");
        }
        for (script, tail) in
            [("solve.sh", log_tail(&self.artefacts, SOLUTION_LOG)), ("test.sh", log_tail(logs, HIDDEN_LOG))]
        {
            if !tail.is_empty() {
                text += &format!("\n{script} said:\n  {}", tail.replace('\n', "\n  "));
            }
        }
        text
    }
}

pub fn earns_its_reward(trial: &Trial) -> bool {
    matches!(&trial.graded.grade.requirements[..], [reward] if passes(reward))
}

fn likely_needs(output: &str) -> Vec<&'static str> {
    let output = output.to_lowercase();
    let shown = SIGNS.iter().filter(|(_, signs)| signs.iter().any(|sign| output.contains(sign)));
    shown.map(|(need, _)| *need).collect()
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::stored::score::{Check, CheckStatus, Graded, Reference};

    use super::*;

    fn headline(status: Option<CheckStatus>, unstable: &[&str], output: &'static str) -> Option<String> {
        let mut graded = Graded::default();
        if let Some(status) = status {
            graded.grade.requirements.push(Check {
                message: None,
                id: "reward".into(),
                status,
                told: None,
                tests: Vec::new(),
            });
        }
        let unstable = unstable.iter().map(ToString::to_string).collect();
        graded.reference = Some(Reference { unstable, ..Reference::default() });
        let mut logs = Bundle::default();
        logs.add(HIDDEN_LOG, output).unwrap();
        let attempt =
            SolutionRun { solved: Solved { failure: None, used_mb: 0 }, artefacts: Bundle::default() };
        attempt
            .problem(&Trial { graded, logs, ..Trial::default() })
            .map(|problem| problem.lines().next().unwrap().into())
    }

    #[test]
    fn the_reward_decides_and_the_output_only_words_the_reason() {
        assert_eq!(headline(Some(CheckStatus::Passed), &[], "Permission denied"), None);
        assert_eq!(
            headline(Some(CheckStatus::Failed), &[], "curl: Could not resolve host").unwrap(),
            "its reference does not earn its reward; it seems to need a network while it runs"
        );
        assert!(headline(None, &[], "").unwrap().ends_with("no reward that can be read"));
        assert!(headline(None, &["reward"], "").unwrap().ends_with("when it is graded again"));
    }
}
