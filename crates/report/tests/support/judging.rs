//! A made-up judge.

use flow_bench_protocol::stored::judge::{Judged, JudgedAnswer, JudgedCheck, Labels, Met, Opinion, Shown};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{CheckStatus, Tally};

/// Has the judge answer all five requirements. It is unsure of the last `unsure`, which had failed.
pub fn judge(record: &mut RunRecord, unsure: usize) {
    let grade = &mut record.score.grade;
    let decided = grade.requirements.len() - unsure;
    let mut answers = Vec::new();
    for (place, check) in grade.requirements.iter().enumerate() {
        let answer = match check.status {
            _ if place >= decided => Met::Unsure,
            CheckStatus::Passed => Met::Yes,
            _ => Met::No,
        };
        answers.push(JudgedAnswer {
            check: JudgedCheck {
                id: check.id.clone(),
                text: "It names the <b>balance</b>.".into(),
                on: Shown::Both,
            },
            opinion: Opinion { answer, evidence: "It says <script>so</script>.".into() },
            counts: true,
        });
    }
    grade.requirements.truncate(decided);
    grade.hidden = grade.hidden.map(|tally| Tally { total: decided as u32, ..tally });
    grade.judged = Some(Judged { model: "umpire".into(), labels: Labels::ModelLabelled, answers });
}
