//! Says what differs between a fork and its parent, and between two versions of a pack that could be forked.

use flow_bench_base::text::count;

use super::finding::{Finding, Status};
use crate::plan::Plan;
use crate::plan::changes::{Difference, Setup, between};

const ITEMS_SHOWN: usize = 20;

pub fn check(plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (place, (id, config)) in plan.configs.iter().enumerate() {
        let ours = plan.setup(id);
        if let Some(parent) = config.fork.as_ref().filter(|parent| plan.configs.contains_key(*parent)) {
            let difference = between(&plan.setup(parent), &ours);
            let is_as_meant = !difference.changes.from_the_start && !difference.items.is_empty();
            let status = if is_as_meant { Status::Note } else { Status::Warn };
            findings.push(Finding::new(status, id, difference.summary(parent) + &list(&difference)));
        } else if config.fork.is_none()
            && let Some(other) =
                plan.configs.keys().take(place).find(|other| has_other_versions(&plan.setup(other), &ours))
        {
            let difference = between(&plan.setup(other), &ours);
            let mut detail = match difference.items.len() {
                0 => format!("nothing differs from {other}"),
                all => format!("it has {} from {other}", count(all, "difference")),
            };
            if !difference.changes.from_the_start && !difference.items.is_empty() {
                detail += &format!(r#"; with "fork": "{other}" it would pay only for what they change"#);
            }
            findings.push(Finding::new(Status::Note, id, detail + &list(&difference)));
        }
    }
    findings
}

/// Whether the two have other packs, each of which shares most of its skills' names with its counterpart.
fn has_other_versions(one: &Setup<'_>, other: &Setup<'_>) -> bool {
    let mut pairs = one.packs.iter().zip(&other.packs).map(|(one, other)| (&one.pack, &other.pack));
    one.config.packs != other.config.packs
        && one.packs.len() == other.packs.len()
        && pairs.all(|(one, other)| {
            let shared = one.skills.iter().filter(|skill| other.skill(&skill.full_name()).is_some()).count();
            2 * shared > one.skills.len().max(other.skills.len())
        })
}

fn list(difference: &Difference) -> String {
    let mut lines: String =
        difference.items.iter().take(ITEMS_SHOWN).map(|item| format!("\n{item}")).collect();
    if difference.items.len() > ITEMS_SHOWN {
        lines += &format!("\nand {} more", difference.items.len() - ITEMS_SHOWN);
    }
    lines
}
