//! The gate for CI never passes in silence what it has not checked.

use flow_bench_protocol::stored::score::Outcome;

use crate::Reported;
use crate::support::{Fixture, end_as, unprice};
use crate::verdicts::{BASELINE, DEAR, two_configs};

fn ending(mut fixture: Fixture, config: &str, runs: usize, outcome: Outcome) -> Fixture {
    let records = fixture.records.iter_mut().filter(|record| record.config == config);
    records.take(runs).for_each(|record| end_as(record, outcome));
    fixture
}

#[test]
fn a_config_that_never_finishes_scores_nothing_and_costs_thirty_times_as_much_fails() {
    for outcome in [Outcome::Capped, Outcome::Failed] {
        for runs in 1..=3 {
            let fixture = two_configs(&BASELINE[..runs], &[(0, 30.0); 3][..runs]);
            let reported = Reported::of(&ending(fixture, "pack", runs, outcome));
            reported.assert_gate("failed", "dearer than bare");
        }
    }
}

#[test]
fn a_cap_can_prove_its_own_config_dearer_but_not_the_other() {
    let capped = |config| Reported::of(&ending(two_configs(&BASELINE, &DEAR), config, 2, Outcome::Capped));
    capped("pack").assert_gate("failed", "cost at least 5.00×");
    capped("bare")
        .assert_gate("passed", "NOT JUDGED on cost against bare: most runs of a config were capped");
    let alike = ending(two_configs(&BASELINE, &BASELINE), "pack", 3, Outcome::Capped);
    Reported::of(&alike)
        .assert_gate("passed", "NOT JUDGED on cost against bare: most runs of a config were capped");
}

#[test]
fn a_side_without_most_of_its_runs_is_not_judged() {
    let unscored = [Outcome::Infrastructure, Outcome::Invalid, Outcome::Cancelled, Outcome::Ungraded];
    for config in ["bare", "pack"] {
        for outcome in unscored {
            let gate = |runs| Reported::of(&ending(two_configs(&BASELINE, &BASELINE), config, runs, outcome));
            gate(3).assert_gate("unjudged", &format!("only 0 of the 3 runs of {config} were scored"));
            gate(2).assert_gate("unjudged", "only 1 of the 3 runs");
            gate(1).assert_gate("passed", "only 2 of the 3 runs");
        }
    }
}

#[test]
fn a_config_that_passes_does_not_vouch_for_one_that_never_ran() {
    let mut fixture = two_configs(&BASELINE, &BASELINE);
    Reported::of(&fixture).assert_gate("passed", "");
    fixture.plan("late", "F1");
    Reported::of(&fixture).assert_gate("unjudged", "late was not judged");
}

#[test]
fn configs_with_no_task_in_common_are_not_judged() {
    let mut fixture = two_configs(&BASELINE, &[]);
    for _ in 0..3 {
        fixture.staged_run("pack", "F2", 0, &[("direct", 30.0)]);
    }
    Reported::of(&fixture).assert_gate("unjudged", "no task in common");
}

#[test]
fn a_cost_that_is_hidden_on_one_side_is_warned_of() {
    let mut fixture = two_configs(&BASELINE, &DEAR);
    unprice(&mut fixture.records[0]);
    Reported::of(&fixture).assert_gate("passed", "NOT JUDGED on cost against bare: some runs have no price");

    let mut fixture = two_configs(&BASELINE, &DEAR);
    fixture.records[3].stages.incomplete_requests = 1;
    Reported::of(&fixture).assert_gate("passed", "lower bound");
}
