//! When there is a verdict, and what the gate for CI makes of it.

use flow_bench_protocol::stored::score::Outcome;

use crate::support::{Fixture, end_as, unprice};
use crate::{Reported, assert_has};

pub const BASELINE: [(u32, f64); 3] = [(3, 1.0), (4, 1.1), (3, 0.9)];
pub const DEAR: [(u32, f64); 3] = [(4, 5.0), (5, 5.5), (4, 4.5)];

pub fn two_configs(bare: &[(u32, f64)], pack: &[(u32, f64)]) -> Fixture {
    let mut fixture = Fixture::new();
    // The baseline need not come first.
    fixture.runs("pack", pack);
    fixture.runs("bare", bare);
    fixture
}

#[test]
fn three_runs_show_a_large_cost_gap_but_no_quality_gap() {
    let reported = Reported::of(&two_configs(&BASELINE, &DEAR));
    reported.assert_near("/comparisons/pack/usd/ratio", 5.0);
    reported.assert_near("/comparisons/pack/hidden/difference", 1.0);
    assert_eq!(reported.at("/comparisons/pack/usd/verdict"), "worse");
    assert_eq!(reported.at("/comparisons/pack/hidden/verdict"), "cannot_tell");
    let terminal = reported.report.terminal();
    assert_has(&terminal, "pack (5.00×) costs more than bare.");
    assert_has(&terminal, "Cannot tell whether pack passes more or fewer requirements than bare.");
    reported.assert_gate("failed", "pack is measurably dearer than bare: cost 5.00× (");
}

#[test]
fn cannot_tell_comes_with_the_runs_and_dollars_that_telling_would_take() {
    let mut fixture = two_configs(&BASELINE, &DEAR);
    fixture.records.iter_mut().for_each(|record| record.stages.owner.usd = Some(0.5.into()));
    let reported = Reported::of(&fixture);
    let more_each = reported.at("/comparisons/pack/hidden/to_tell/repeat").as_f64().unwrap() - 3.0;
    assert!(more_each > 0.0);
    reported.assert_near("/comparisons/pack/hidden/to_tell/more_runs", 2.0 * more_each);
    reported.assert_near("/comparisons/pack/hidden/to_tell/more_usd", (1.5 + 5.5) * more_each);
    assert!(reported.at("/comparisons/pack/usd/to_tell").is_null());
}

#[test]
fn enough_runs_show_a_quality_gap_in_either_direction() {
    let (good, poor) = ([(5, 1.0), (4, 1.1)].repeat(5), [(1, 1.0), (2, 1.1)].repeat(5));
    let worse = Reported::of(&two_configs(&good, &poor));
    worse.assert_gate("failed", "pack is measurably worse than bare: requirements passed -3 (");
    let better = Reported::of(&two_configs(&poor, &good));
    assert_eq!(better.at("/comparisons/pack/hidden/verdict"), "better");
    assert_has(&better.file("results.md"), "pack (+3) passes more requirements than bare.");
    better.assert_gate("passed", "");
}

#[test]
fn cheaper_or_only_slower_passes_the_gate() {
    let mut fixture = two_configs(&DEAR, &BASELINE);
    fixture.records[..3].iter_mut().for_each(|record| record.stages.total.wall_s *= 50.0);
    let reported = Reported::of(&fixture);
    assert_eq!(reported.at("/comparisons/pack/usd/verdict"), "better");
    assert_eq!(reported.at("/comparisons/pack/wall_s/verdict"), "worse");
    reported.assert_gate("passed", "");
}

#[test]
fn one_run_cannot_tell_however_large_the_gap() {
    let reported = Reported::of(&two_configs(&BASELINE, &[(0, 40.0)]));
    assert_eq!(reported.at("/comparisons/pack/usd/verdict"), "cannot_tell");
    assert!(reported.at("/comparisons/pack/usd/ci95").is_null());
    reported.assert_gate("passed", "pack was NOT JUDGED on cost against bare: too few runs.");
}

#[test]
fn a_mostly_capped_config_or_baseline_is_not_ranked() {
    for (capped, expected) in [(0..1, None), (0..2, Some("mostly_capped")), (3..5, Some("mostly_capped"))] {
        let mut fixture = two_configs(&BASELINE, &DEAR);
        fixture.records[capped].iter_mut().for_each(|record| end_as(record, Outcome::Capped));
        let reported = Reported::of(&fixture);
        assert_eq!(reported.at("/comparisons/pack/usd/withheld").as_str(), expected);
    }
}

#[test]
fn an_unpriced_run_withholds_the_verdict_on_cost_alone_and_only_if_it_could_change_it() {
    let mut fixture = two_configs(&BASELINE, &DEAR.repeat(2));
    unprice(fixture.run("pack", 4, 5.0));
    assert_eq!(Reported::of(&fixture).at("/comparisons/pack/usd/verdict"), "worse");
    unprice(fixture.run("bare", 4, 1.0));
    let reported = Reported::of(&fixture);
    assert_eq!(reported.at("/comparisons/pack/usd/withheld"), "unpriced");
    assert_eq!(reported.at("/comparisons/pack/wall_s/verdict"), "worse");
}

#[test]
fn a_lower_bound_can_prove_dearer_but_not_cheaper() {
    let cases = [(BASELINE, DEAR, 0, Some("worse")), (BASELINE, DEAR, 3, None), (DEAR, BASELINE, 0, None)];
    for (bare, pack, broken, expected) in cases {
        let mut fixture = two_configs(&bare, &pack);
        fixture.records[broken].stages.incomplete_requests = 1;
        assert_eq!(Reported::of(&fixture).at("/comparisons/pack/usd/verdict").as_str(), expected);
    }
}

#[test]
fn one_scripted_run_makes_a_rehearsal_and_a_rehearsal_has_no_verdict() {
    let mut fixture = two_configs(&BASELINE, &DEAR);
    fixture.records[4].rehearsal = true;
    let reported = Reported::of(&fixture);
    assert_eq!(reported.at("/comparisons/pack/usd/withheld"), "rehearsal");
    reported.assert_gate("passed", "NOTHING WAS JUDGED: this is a rehearsal");
    for output in reported.outputs() {
        assert!(["dearer", "slower", "costs more", "cannot tell"].iter().all(|word| !output.contains(word)));
    }
}

#[test]
fn without_a_baseline_nothing_is_compared() {
    let mut fixture = two_configs(&BASELINE, &DEAR);
    fixture.batch.baseline = Some("elsewhere".into());
    let reported = Reported::of(&fixture);
    assert_eq!(*reported.at("/comparisons"), serde_json::json!({}));
    reported.assert_gate("unjudged", "the batch has no baseline and config to compare");
}
