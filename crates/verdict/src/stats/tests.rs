//! Values against independent implementations. `simulation` checks that the intervals keep their promise.

use super::critical::{ALPHA, critical_t, critical_z};
use super::estimate::{Claim, Contrast, Estimate};
use super::sample::{Observation, Paired, Sample, Scale};
use super::score::wilson;
use super::sequential::nominal_levels;

fn sample(tasks: &[&[f64]], ceiling: f64) -> Sample {
    let observations = tasks
        .iter()
        .enumerate()
        .flat_map(|(task, values)| values.iter().map(move |&value| Observation { task, value, ceiling }));
    observations.collect()
}

fn interval(tasks: &[&[f64]], ceiling: f64, scale: Scale) -> Option<[f64; 2]> {
    Estimate::of(&sample(tasks, ceiling), Some(scale)).ci95
}

fn contrast(ours: &[&[f64]], theirs: &[&[f64]], ceiling: f64, scale: Scale, alpha: f64) -> Contrast {
    Contrast::of(
        &Paired::of(&sample(ours, ceiling), &sample(theirs, ceiling)).unwrap(),
        scale,
        Claim::TheseTasks,
        alpha,
    )
    .unwrap()
}

/// With one run of each task.
fn across(ours: &[f64], theirs: &[f64], scale: Scale, alpha: f64) -> Option<Contrast> {
    let [ours, theirs] = [ours, theirs].map(|runs| sample(&runs.chunks(1).collect::<Vec<_>>(), 1.0));
    Contrast::of(&Paired::of(&ours, &theirs)?, scale, Claim::TasksLikeThese, alpha)
}

#[track_caller]
fn assert_near(found: Option<[f64; 2]>, expected: [f64; 2]) {
    let is_near = found.unwrap().iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-6 * b.abs().max(1.0));
    assert!(is_near, "{found:?} is not {expected:?}");
}

// Every expected value below was printed by `tests/reference.py`, with SciPy 1.17.1 and statsmodels 0.15.0.

#[test]
fn critical_values_match_scipy() {
    assert_near(Some([critical_z(0.05), critical_z(0.05 / 6.0)]), [1.9599640, 2.6382573]);
    assert_near(
        Some([critical_t(0.05, 2.0).unwrap(), critical_t(0.05 / 9.0, 3.4).unwrap()]),
        [4.3026527, 6.2825559],
    );
    assert_near(
        Some([critical_t(0.001, 1.0).unwrap(), critical_t(0.05, 9_000.0).unwrap()]),
        [636.6192488, 1.9602276],
    );
}

#[test]
fn unanimous_scores_get_the_agresti_coull_interval_of_statsmodels_widened() {
    assert_near(interval(&[&[5.0; 3]], 5.0, Scale::Score), [1.7742231, 5.0000000]);
    assert_near(interval(&[&[0.0; 10]], 1.0, Scale::Score), [0.0000000, 0.3278455]);
}

#[test]
fn a_difference_of_unanimous_scores_is_the_agresti_caffo_interval_of_statsmodels() {
    // That interval adds exactly one run at each end, as ours does when z is 2.
    let found = contrast(&[&[1.0; 6]], &[&[1.0; 4]], 1.0, Scale::Score, 0.0455002639);
    assert_near(found.interval, [-0.3421042, 0.4254376]);
}

#[test]
fn scores_match_the_reference() {
    assert_near(interval(&[&[2.0, 4.0, 5.0]], 5.0, Scale::Score), [1.2224335, 4.8007401]);
    assert_near(interval(&[&[2.0, 4.0, 5.0], &[0.0, 1.0]], 5.0, Scale::Score), [0.8918101, 3.7992482]);
    let found = contrast(&[&[4.0, 5.0, 5.0, 3.0]], &[&[1.0, 2.0, 0.0]], 5.0, Scale::Score, 0.05 / 3.0);
    assert_near(found.interval, [-0.9109239, 4.4844624]);
}

#[test]
fn amounts_match_the_reference() {
    assert_near(interval(&[&[1.0, 1.3, 2.1]], 0.0, Scale::Amount), [0.5310281, 4.0508420]);
    assert_near(interval(&[&[1.0, 1.3, 2.1], &[9.0, 12.0]], 0.0, Scale::Amount), [1.5694206, 22.8111423]);
    let found = contrast(&[&[4.0, 5.5, 4.4, 6.0]], &[&[1.0, 1.3, 2.1]], 0.0, Scale::Amount, 0.05 / 3.0);
    assert_near(found.interval, [0.8491044, 13.5507161]);
}

#[test]
fn single_runs_of_several_tasks_match_the_reference() {
    let (ours, theirs): ([&[f64]; 3], [&[f64]; 3]) = ([&[2.0], &[5.0], &[3.0]], [&[1.0], &[3.0], &[2.0]]);

    assert_near(contrast(&ours, &theirs, 0.0, Scale::Amount, 0.05).interval, [1.1173335, 2.4860776]);
    let with_outlier = contrast(&[&[2.0], &[50.0], &[3.0]], &theirs, 0.0, Scale::Amount, 0.05);
    assert_near(with_outlier.interval, [0.0310382, 2707.2377514]);
}

#[test]
fn tasks_like_these_get_the_paired_t_interval_of_scipy() {
    let scores = across(&[0.9, 0.2, 1.0, 0.6, 1.0, 0.0], &[0.1, 0.8, 0.0, 0.5, 0.2, 0.6], Scale::Score, 0.05);
    assert_near(scores.unwrap().interval, [-0.5118353, 1.0]);
    let costs = across(&[2.0, 31.0, 0.9, 7.0, 4.4], &[1.0, 12.0, 0.8, 5.0, 1.5], Scale::Amount, 0.05 / 3.0);
    assert_near(costs.unwrap().interval, [0.9219112, 3.8587963]);
    assert_eq!(across(&[1.0; 3], &[0.0; 3], Scale::Score, 0.05), None);
}

#[test]
fn tasks_that_all_agree_get_the_wilson_interval_of_statsmodels() {
    assert_near(
        across(&[1.0; 12], &[1.0; 12], Scale::Score, 0.05).unwrap().interval,
        [-0.2875943, 0.2875943],
    );
    let one_lost = [&[0.0][..], &[1.0; 35]].concat();
    let [low, _] = across(&one_lost, &[1.0; 36], Scale::Score, 0.05).unwrap().interval.unwrap();
    assert!((low + 0.1478891).abs() < 1e-6, "{low}");
    assert_near(Some(wilson(0.9, 30, 0.05)), [0.7437892, 0.9654001]);
    let [low, high] = across(&[1.01; 12], &[1.0; 12], Scale::Amount, 0.05).unwrap().interval.unwrap();
    assert!(low < 1.0 && high > 1.02, "{low} to {high}");
}

#[test]
fn sequential_bounds_match_the_joint_normal_distribution_of_scipy() {
    let cases: [(&[f64], f64, &[f64]); 3] = [
        (&[0.25, 0.5, 0.75, 1.0], 0.05, &[2.3683277, 2.3675243, 2.3581675, 2.3500297]),
        (&[4.0 / 7.0, 6.0 / 7.0, 1.0], 0.05 / 3.0, &[2.5301700, 2.7104768, 2.7999951]),
        (&[1.0], 0.05, &[1.9599640]),
    ];
    for (fractions, alpha, expected) in cases {
        let found: Vec<_> = nominal_levels(fractions, alpha).into_iter().map(critical_z).collect();
        assert_eq!(found.len(), expected.len());
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4),
            "{found:?}"
        );
    }
}

#[test]
fn one_run_has_no_interval_and_no_run_has_no_mean() {
    for scale in [Scale::Score, Scale::Amount] {
        let one = Estimate::of(&sample(&[&[3.0]], 5.0), Some(scale));
        assert_eq!(one, Estimate { n: 1, mean: Some(3.0), median: Some(3.0), ci95: None });
        assert_eq!(Estimate::of(&sample(&[], 5.0), Some(scale)), Estimate::default());
        assert_eq!(contrast(&[&[3.0]], &[&[1.0, 2.0, 1.0]], 5.0, scale, ALPHA).interval, None);
    }
}

#[test]
fn equal_values_do_not_read_as_certainty() {
    for scale in [Scale::Score, Scale::Amount] {
        let [low, high] = interval(&[&[3.0; 3]], 5.0, scale).unwrap();
        assert!(low < 2.5 && high > 3.5, "{scale:?}: {low} to {high}");
    }
}

#[test]
fn a_cost_of_nothing_has_no_interval_and_no_ratio() {
    assert_eq!(interval(&[&[0.0; 3]], 0.0, Scale::Amount), None);
    let paired = Paired::of(&sample(&[&[1.0; 3]], 0.0), &sample(&[&[0.0; 3]], 0.0)).unwrap();
    assert_eq!(Contrast::of(&paired, Scale::Amount, Claim::TheseTasks, ALPHA), None);
}

#[test]
fn a_task_that_lost_runs_weighs_as_much_as_the_others() {
    let estimate = Estimate::of(&sample(&[&[1.0, 1.0, 1.0], &[9.0]], 0.0), None);
    assert_eq!((estimate.mean, estimate.median), (Some(5.0), Some(1.0)));
}

#[test]
fn only_shared_tasks_are_compared() {
    let found = contrast(&[&[2.0, 2.0]], &[&[1.0, 1.0], &[50.0, 50.0]], 0.0, Scale::Amount, ALPHA);
    assert_eq!(found.value, 2.0);
}

#[test]
fn pairing_sees_through_the_spread_between_tasks() {
    let theirs = [1.0, 10.0, 100.0, 3.0, 30.0].map(|usd| [usd]);
    let ours = theirs.map(|[usd]| [2.0 * usd]);
    let found = contrast(
        &ours.each_ref().map(|t| &t[..]),
        &theirs.each_ref().map(|t| &t[..]),
        0.0,
        Scale::Amount,
        ALPHA,
    );
    assert!(found.interval.unwrap()[0] > 1.5, "{found:?}");
}
