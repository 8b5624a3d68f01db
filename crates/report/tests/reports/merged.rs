//! One report of several batches, and another baseline.

use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::batch::{Derivation, Derived};
use flow_bench_protocol::stored::environment::Language;
use flow_bench_report::{Options, Report};

use crate::support::Fixture;
use crate::support::examples::typical;
use crate::support::selection::eight_conditions;
use crate::verdicts::two_configs;
use crate::{Reported, assert_has, folder_of};

fn batch(id: &str, bare: &[(u32, f64)], pack: &[(u32, f64)]) -> Fixture {
    let mut fixture = two_configs(bare, pack);
    fixture.batch.id = id.into();
    fixture
}

fn merged(fixtures: &[&Fixture]) -> Reported {
    Reported::with(fixtures, &Options::default())
}

#[test]
fn runs_that_are_alike_are_pooled_and_a_stored_baseline_serves_a_later_config() {
    let reported = merged(&[&batch("a", &[(2, 1.0), (4, 3.0)], &[]), &batch("b", &[(3, 5.0)], &[(5, 6.0)])]);
    assert_eq!(reported.at("/configs/bare/usd/n"), 3);
    reported.assert_near("/comparisons/pack/usd/ratio", 2.0);
    reported.assert_near("/spend/usd", 15.0);
    assert_has(&reported.file("runs.csv"), "batch-1/bare-r1,bare,F1,1,");
    assert!(!reported.run_pages().concat().contains("href=\"../runs/"));
}

#[test]
fn runs_that_differ_stay_separate_configs_with_what_differs() {
    type Change = fn(&mut Fixture);
    let cases: [(Change, &str); 3] = [
        (|later| later.batch.lock.configs["loop"].model = "next".into(), "model (next, not made-up-model)"),
        (
            |later| later.batch.lock.packs.get_mut("looper").unwrap().files = Digest::of("v2"),
            "the files of pack looper",
        ),
        (
            |later| later.batch.lock.platform.as_mut().unwrap().sandbox = "bwrap".into(),
            "sandbox (bwrap, not docker)",
        ),
    ];
    for (change, what) in cases {
        let mut later = typical(false, 1);
        later.batch.id = "later".into();
        change(&mut later);
        let reported = merged(&[&typical(false, 2), &later]);
        assert_eq!([reported.at("/configs/loop/usd/n"), reported.at("/configs/loop@batch-1/usd/n")], [2, 1]);
        assert_has(
            &reported.at("/caveats").to_string(),
            &format!("loop@batch-1 is not pooled with loop, since it differs in {what}."),
        );
    }
}

#[test]
fn a_task_that_changed_is_not_paired_with_its_namesake() {
    let mut later = batch("b", &[], &[(5, 6.0)]);
    later.batch.lock.tasks["F1"].hidden = Some(Digest::of("easier"));
    let reported = merged(&[&batch("a", &[(2, 1.0)], &[]), &later]);
    assert_eq!(reported.at("/comparisons/pack/score/withheld"), "no_data");
    assert_has(
        &reported.at("/caveats").to_string(),
        "Task F1@batch-1 is not paired with F1, since it differs in hidden.",
    );
}

#[test]
fn a_task_that_ran_on_another_toolchain_is_not_paired_with_its_namesake() {
    let [mut earlier, mut later] = [batch("a", &[(2, 1.0)], &[]), batch("b", &[], &[(5, 6.0)])];
    for (fixture, node) in [(&mut earlier, "22.24.0"), (&mut later, "24.24.0")] {
        fixture.batch.lock.toolchains.insert("F1".into(), [(Language::Node, node.into())].into());
    }
    let reported = merged(&[&earlier, &later]);
    assert_eq!(reported.at("/comparisons/pack/score/withheld"), "no_data");
    assert_has(&reported.at("/caveats").to_string(), "toolchain.node (24.24.0, not 22.24.0)");
}

#[test]
fn a_run_that_is_in_two_copies_of_a_batch_counts_once() {
    let stored = batch("same", &[(2, 1.0), (4, 3.0)], &[]);
    let reported = merged(&[&stored, &batch("same", &[(2, 1.0), (4, 3.0)], &[(5, 6.0)]), &stored]);
    assert_eq!([reported.at("/configs/bare/usd/n"), reported.at("/configs/pack/usd/n")], [2, 1]);
    reported.assert_near("/spend/usd", 10.0);
    let larger = Reported::of(&batch("same", &[(2, 1.0), (4, 3.0)], &[(5, 6.0)]));
    assert_eq!(reported.at("/spend"), larger.at("/spend"));
}

#[test]
fn batches_that_cannot_share_a_report_are_refused() {
    let original = batch("a", &[(2, 1.0)], &[]);
    let mut regraded = batch("b", &[(3, 1.0)], &[]);
    regraded.batch.derived = Some(Derived { by: Derivation::Regrade, from: "a".into() });
    for (other, why) in [(regraded, "would count twice"), (eight_conditions("x"), "is a selection batch")] {
        let dirs = [&original, &other].map(folder_of);
        let paths = dirs.each_ref().map(|dir| dir.path().to_owned());
        assert_has(&Report::of(&paths, &Options::default()).err().unwrap().to_string(), why);
    }
}

#[test]
fn any_config_can_be_the_baseline() {
    let fixture = batch("a", &[(2, 1.0)], &[(5, 4.0)]);
    let against = |name: &str| Options { baseline: Some(name.into()), ..Options::default() };
    let reported = Reported::with(&[&fixture], &against("pack"));
    assert_eq!(reported.at("/baseline"), "pack");
    reported.assert_near("/comparisons/bare/usd/ratio", 0.25);
    let unknown = Report::of(&[folder_of(&fixture).path().to_owned()], &against("pakc"));
    assert_has(&unknown.err().unwrap().to_string(), "no config named `pakc`");
}

#[test]
fn runs_of_two_architectures_are_not_pooled_and_an_unrecorded_one_is_no_difference() {
    let on = |architecture: Option<&str>, id: &str| {
        let mut fixture = typical(false, 1);
        fixture.batch.id = id.into();
        fixture.batch.lock.platform.as_mut().unwrap().architecture = architecture.map(Into::into);
        fixture
    };
    let apart = merged(&[&on(Some("amd64"), "first"), &on(Some("arm64"), "later")]);
    assert_eq!(apart.at("/configs/loop/usd/n"), 1);
    assert_has(&apart.at("/caveats").to_string(), "differs in architecture (arm64, not amd64)");
    assert_eq!(merged(&[&on(None, "first"), &on(Some("arm64"), "later")]).at("/configs/loop/usd/n"), 2);
}
