//! Finds the reference's tests in another report, by identity and never by name.

use std::collections::HashMap;

use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::score::HiddenTest;

use flow_bench_source::junit::{Case, CaseResult};

/// The result of each of `tests`; `None` for one that is not among `cases`.
pub fn results(tests: &[HiddenTest], cases: &[Case]) -> Vec<Option<CaseResult>> {
    locate(tests, cases).into_iter().map(|case| Some(case?.result)).collect()
}

/// The case that decides each of `tests`.
///
/// Tests that share an identity are told apart by their order.
pub fn locate<'a>(tests: &[HiddenTest], cases: &'a [Case]) -> Vec<Option<&'a Case>> {
    let mut places: HashMap<&Digest, Vec<usize>> = HashMap::new();
    for (index, test) in tests.iter().enumerate() {
        places.entry(&test.identity).or_default().push(index);
    }
    let mut reported: HashMap<&Digest, Vec<&Case>> = HashMap::new();
    for case in cases {
        reported.entry(&case.identity).or_default().push(case);
    }

    let mut results: Vec<Option<&Case>> = vec![None; tests.len()];
    let mut lacks_a_twin = false;
    for (identity, found) in reported {
        let Some(indices) = places.get(identity) else { continue };
        lacks_a_twin |= found.len() < indices.len();
        for (nth, case) in found.into_iter().enumerate() {
            // Further cases are retries or failed tear-downs, of which the worst counts.
            let index = indices[nth.min(indices.len() - 1)];
            if results[index].is_none_or(|earlier| earlier.result < case.result) {
                results[index] = Some(case);
            }
        }
    }
    if lacks_a_twin && let Some(aligned) = align(tests, &stretches(cases, &places)) {
        return aligned;
    }
    results
}

/// The known cases, split wherever a file did not load. Node's runner names no test's file, but it keeps the
/// files in order, and puts one failed case in the place of all the tests of such a file.
fn stretches<'a>(cases: &'a [Case], known: &HashMap<&Digest, Vec<usize>>) -> Vec<Vec<&'a Case>> {
    let mut stretches = Vec::new();
    let mut current = Vec::new();
    for case in cases {
        if known.contains_key(&case.identity) {
            current.push(case);
        } else if case.result == CaseResult::Failed {
            stretches.push(std::mem::take(&mut current));
        }
    }
    stretches.push(current);
    stretches
}

/// Lays the stretches over `tests`: the first at the start, the last at the end, and a gap between any two.
fn align<'a>(tests: &[HiddenTest], stretches: &[Vec<&'a Case>]) -> Option<Vec<Option<&'a Case>>> {
    let mut results = vec![None; tests.len()];
    let mut earliest = 0;
    for (index, stretch) in stretches.iter().enumerate() {
        let latest = tests.len().checked_sub(stretch.len())?;
        let mut starts = if index == 0 {
            0..=0
        } else if index == stretches.len() - 1 {
            latest.max(earliest)..=latest
        } else {
            earliest..=latest
        };
        let fits = |start: &usize| {
            stretch.iter().zip(&tests[*start..]).all(|(case, test)| case.identity == test.identity)
        };
        let start = starts.find(fits)?;
        for (result, case) in results[start..].iter_mut().zip(stretch) {
            *result = Some(*case);
        }
        earliest = start + stretch.len() + 1;
    }
    Some(results)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use flow_bench_source::junit::CaseResult::*;
    use flow_bench_source::junit::Report;

    const UNLOADED: &str = "<testcase name='/repo/some.test.js'><failure/></testcase>";

    fn found(reference: &str, run: &str) -> Vec<Option<CaseResult>> {
        let test = |case: Case| HiddenTest::new(case.name, case.identity);
        let tests: Vec<HiddenTest> =
            Report::parse(reference.as_bytes()).cases.into_iter().map(test).collect();
        results(&tests, &Report::parse(run.as_bytes()).cases)
    }

    #[test]
    fn a_namesake_does_not_stand_in_for_a_test_that_did_not_load() {
        let [a, b] = ["a", "b"].map(|class| format!("<testcase classname='{class}' name='works'/>"));
        assert_eq!(found(&format!("{a}{b}"), &b), [None, Some(Passed)]);
        assert_eq!(found(&a, &b), [None]);
    }

    #[test]
    fn of_a_test_that_is_reported_again_the_worst_counts() {
        let run = "<testcase name='a'/><testcase name='a'><error/></testcase><testcase name='a'/>";
        assert_eq!(found("<testcase name='a'/>", run), [Some(Failed)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn twins_in_files_that_the_runner_does_not_name_keep_their_own_results(
            files in proptest::collection::vec(prop_oneof![Just(None), Just(Some(Passed)), Just(Some(Failed))], 1..8)
        ) {
            let case = |file: &Option<CaseResult>| match file {
                None => UNLOADED,
                Some(Failed) => "<testcase name='works'><failure/></testcase>",
                Some(_) => "<testcase name='works'/>",
            };
            let reference = "<testcase name='works'/>".repeat(files.len());
            prop_assert_eq!(found(&reference, &files.iter().map(case).collect::<String>()), files);
        }
    }
}
