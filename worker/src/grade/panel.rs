//! A job's graders, in their order.

use std::sync::Arc;

use anyhow::Result;
use flow_bench_protocol::job::grading::{GRADING_RULES, Graders};
use flow_bench_protocol::stored::score::GradedBy;

use super::conduct::ConductGrader;
use super::hidden_tests::HiddenTests;
use super::judge::{Judging, ModelJudge};
use super::measures::Measures;
use super::measures::strength::Strength;
use super::rules::RuleGrader;
use super::seam::{Evidence, Findings, Grader, tally};
use crate::environment::ReadyEnvironment;
use crate::link::Link;

#[derive(Default)]
pub struct Panel<'a> {
    graders: Vec<Arc<dyn Grader + 'a>>,
    /// The first of the graders, which also grades the work that each stage left.
    pub tests: Option<Arc<HiddenTests<'a>>>,
    /// No stage's work is checked, and its tests alone would look like a lower score, so stages get no grade.
    pub has_checks: bool,
}

impl<'a> Panel<'a> {
    /// A run starts its graders before its agent, so that one that cannot start costs nothing.
    pub async fn start(
        environment: &'a ReadyEnvironment,
        asked: &'a Graders,
        judging: &'a Judging,
        link: &Link,
    ) -> Result<Self> {
        let mut panel = Self::default();
        if let Some(grading) = &asked.tests {
            let tests = Arc::new(HiddenTests::start(environment, grading, link).await?);
            // A reference whose tests are measured has been graded before.
            panel.graders.push(if asked.strength {
                Arc::new(Strength(tests.clone()))
            } else {
                tests.clone()
            });
            if asked.measures {
                panel.graders.push(Arc::new(Measures { tests: tests.clone(), link: link.clone() }));
            }
            panel.tests = Some(tests);
        }
        if let Some(rules) = &asked.rules {
            panel.graders.push(Arc::new(RuleGrader { rules, environment }));
            panel.has_checks = true;
        }
        if let Some(phases) = &asked.conduct {
            let own_tests = asked.tests.as_ref().map_or("", |grading| &grading.commands.test);
            panel.graders.push(Arc::new(ConductGrader { phases, own_tests }));
        }
        if let Some(choice) = &asked.selection {
            panel.graders.push(Arc::new(choice));
        }
        if let Some(judge) = &asked.judge {
            panel.graders.push(Arc::new(ModelJudge::start(judge, judging, link)?));
            panel.has_checks = true;
        }
        Ok(panel)
    }

    pub fn is_empty(&self) -> bool {
        self.graders.is_empty()
    }

    /// After an error there is no score, and `found` has only files worth keeping.
    pub async fn grade(&self, run: &Evidence, found: &mut Findings) -> Result<()> {
        for grader in &self.graders {
            let booked = found.costs.len();
            let error = match grader.grade(run, found).await {
                Err(error) if grader.gives_the_score() => return Err(error),
                result => result.err().map(|error| format!("{error:#}")),
            };
            let usd = found.costs[booked..].iter().copied().sum();
            let grade = &mut found.graded.grade;
            grade.graders.insert(grader.name().into(), GradedBy { digest: grader.digest(), usd, error });
            if grade.hidden.is_some() || !grade.requirements.is_empty() {
                grade.hidden = Some(tally(&grade.requirements));
                grade.grading_rules = Some(GRADING_RULES);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use flow_bench_base::digest::Digest;
    use flow_bench_protocol::stored::ledger::LedgerLine;
    use flow_bench_queue::LeaseState;

    use super::*;

    /// Buys a request that passes for the agent's, and fails.
    struct Paid(&'static str, Link);

    #[async_trait::async_trait]
    impl Grader for Paid {
        fn name(&self) -> &'static str {
            self.0
        }
        fn digest(&self) -> Digest {
            Digest::of(self.0)
        }
        fn gives_the_score(&self) -> bool {
            self.0 == "scoring"
        }
        async fn grade(&self, _: &Evidence, found: &mut Findings) -> Result<()> {
            let line = LedgerLine { seq: 1, usd: Some(2.0.into()), ..LedgerLine::default() };
            let line = found.book(&self.1, line, 2.0.into());
            assert!(line.own().is_none() && line.seq != 1, "a run's figures or caps would count {line:?}");
            anyhow::bail!("no answer")
        }
    }

    #[tokio::test]
    async fn a_graders_cost_is_its_own_and_the_budgets_and_only_a_scoring_one_can_take_the_score() {
        let link = Link::in_memory(Some(3.0.into())).await;
        let graders = ["a", "b", "scoring"].map(|name| Arc::new(Paid(name, link.clone())) as _).into();
        let mut found = Findings::default();
        assert!(Panel { graders, ..Panel::default() }.grade(&Evidence::default(), &mut found).await.is_err());
        let noted = found.graded.grade.graders.values().map(|by| (by.usd, by.error.as_deref()));
        assert_eq!(Vec::from_iter(noted), [(Some(2.0.into()), Some("no answer")); 2]);
        assert_eq!(link.lease_state().await, LeaseState::OverBudget);
    }
}
