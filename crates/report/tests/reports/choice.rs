//! The sentence that says which config to choose.

use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::score::Outcome;

use crate::support::end_as;
use crate::support::examples::{crowded, decided};
use crate::verdicts::two_configs;
use crate::{Reported, assert_has};

#[test]
fn without_a_rule_it_goes_no_further_than_the_verdicts() {
    let steady = |passed: u32, usd: f64| [0.99, 1.0, 1.01].map(|noise| (passed, usd * noise));
    for (pack, sentence) in [
        (
            steady(5, 0.5),
            "Choose pack over bare: it scores higher and costs less (+100.0 points at 0.50× the cost).",
        ),
        (
            steady(5, 3.0),
            "Choose pack over bare if the gain is worth its price (+100.0 points at 3.00× the cost).",
        ),
        (
            steady(0, 0.5),
            "Not settled: pack costs less than bare (no change in score at 0.50× the cost), but a loss",
        ),
        (
            steady(0, 3.0),
            "Not settled: these runs cannot tell whether pack scores higher than bare (no change in score at 3.00×",
        ),
    ] {
        assert_has(
            &Reported::of(&two_configs(&steady(0, 1.0), &pack)).file("report.html"),
            &format!("<h1>{sentence}"),
        );
    }
}

#[test]
fn a_gain_that_may_be_below_the_rule_is_named_and_not_chosen() {
    let mut fixture = two_configs(&[(0, 1.0); 3], &[(5, 1.0); 3]);
    fixture.batch.worth = Some(WorthRule::of_score(None, 99.0));
    assert_has(
        &Reported::of(&fixture).file("report.html"),
        "<h1>Not settled: pack may or may not be worth it, since its gain, +100.0 points (",
    );
}

#[test]
fn a_capped_config_is_never_the_choice() {
    let mut fixture = two_configs(&[(0, 1.0); 3], &[(5, 0.1); 3]);
    let of_pack = fixture.records.iter_mut().filter(|record| record.config == "pack");
    of_pack.for_each(|record| end_as(record, Outcome::Capped));
    assert_has(
        &Reported::of(&fixture).file("report.html"),
        "<h1>Not settled: pack is not ranked against bare, since most runs",
    );
}

#[test]
fn with_a_rule_it_names_what_is_worth_it_and_the_headline_leaves_no_config_out() {
    assert_has(&Reported::of(&decided()).report.terminal(), "Choose lean over bare: it is worth it (+");
    let fixture = crowded();
    let markdown = Reported::of(&fixture).file("results.md");
    let headline = markdown.lines().find(|line| line.starts_with("**On tasks like these")).unwrap();
    fixture.batch.lock.configs.keys().skip(1).for_each(|config| assert_has(headline, config));
}

#[test]
fn a_perfect_baseline_is_not_chosen_over_a_config_that_looks_far_cheaper() {
    let choice = |usd| Reported::of(&two_configs(&[(5, 1.0)], &[(5, usd)])).at("/choice").clone();
    assert!(choice(0.23).is_null());
    assert_eq!(choice(3.0), "bare");
}

#[test]
fn a_run_that_broke_what_worked_has_delivered_no_requirement() {
    let mut fixture = two_configs(&[(5, 1.0), (5, 1.0)], &[(5, 1.0)]);
    let broken =
        flow_bench_protocol::stored::score::Breakage { tests: 1, named: Vec::new(), typecheck: false };
    fixture.records.iter_mut().find(|run| run.config == "bare").unwrap().score.grade.broken = Some(broken);
    Reported::of(&fixture).assert_near("/details/bare/usd_per_requirement", 2.0 / 5.0);
}
