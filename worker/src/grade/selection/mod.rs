//! Grades the skills that a run loaded against those that its task expects.

mod detect;

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_agents::cli::registry;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_document;
use flow_bench_protocol::job::grading::SkillChoice;
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_protocol::stored::run_files::{LEDGER_FILE, cli_output};
use flow_bench_protocol::stored::selection::{Detection, GRADE_FILE, UNSENT_LOADS_FILE};

use super::seam::{Evidence, Findings, Grader};

#[async_trait]
impl Grader for &SkillChoice {
    fn name(&self) -> &'static str {
        "selection"
    }

    fn digest(&self) -> Digest {
        Digest::of_json(&(&self.task, self.detection, &self.fingerprints))
    }

    fn gives_the_score(&self) -> bool {
        false
    }

    async fn grade(&self, run: &Evidence, found: &mut Findings) -> Result<()> {
        let ledger: Vec<LedgerLine> = run.files.lines(LEDGER_FILE);
        let answer = ledger.iter().find(|line| line.status == Some(200) && line.complete);
        let Some(answer) = answer else { anyhow::bail!("the model never answered, so it chose nothing") };
        let output = cli_output(&run.files);
        let detected = match (self.detection, registry::cli(self.agent).profile().skill_calls) {
            (Detection::Evidence, _) => detect::by_evidence(&ledger, &run.files.lines(UNSENT_LOADS_FILE)),
            (Detection::Fingerprints, Some(skill_calls)) => detect::by_skill_calls(skill_calls(&output)),
            (Detection::Fingerprints, None) => detect::by_phrases(&output, &self.fingerprints),
        };
        let mut grade = self.task.grade(detected.keys());
        grade.evidence = detected;
        grade.rehearsal = answer.rehearsal;
        Ok(found.files.add(GRADE_FILE, json_document(&grade))?)
    }
}
