//! The grader that measures a task's hidden tests, by the faults in its reference that they catch.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::grading::STRENGTH;
use flow_bench_source::diff;

use super::planting::Planting;
use super::written::Written;
use crate::grade::hidden_tests::HiddenTests;
use crate::grade::seam::{Evidence, Findings, Grader};
use crate::grade::verifier::Verifier;

pub struct Strength<'a>(pub Arc<HiddenTests<'a>>);

#[async_trait]
impl Grader for Strength<'_> {
    fn name(&self) -> &'static str {
        "strength"
    }

    fn digest(&self) -> Digest {
        self.0.digest()
    }

    fn gives_the_score(&self) -> bool {
        true
    }

    async fn grade(&self, reference: &Evidence, found: &mut Findings) -> Result<()> {
        let mut verifier = self.0.verifier(&reference.patch).await?;
        let share = self.share_caught(&mut verifier, &String::from_utf8_lossy(&reference.patch)).await;
        verifier.discard();
        found.graded.grade.measures.insert(STRENGTH.into(), share?);
        Ok(())
    }
}

impl Strength<'_> {
    async fn share_caught(&self, verifier: &mut Verifier<'_>, patch: &str) -> Result<Option<f64>> {
        verifier.open().await?;
        let written = Written::read(verifier, &diff::files(patch)).await?;
        let mut planting = Planting::new(&written, &verifier.grading.task);
        while let Some(faulty) = planting.next_variant() {
            planting.note(self.0.catch(verifier, faulty).await?);
        }
        Ok(planting.share_caught())
    }
}
