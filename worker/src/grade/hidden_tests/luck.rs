//! Tells luck from a result: which code invites it, and how many tries a hidden test needs.

use std::sync::LazyLock;

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::score::{CheckStatus, FileKind};
use flow_bench_source::{diff, files};
use regex::bytes::Regex;

const TRIES: usize = 5;
const CLOCK: &str =
    r"\.now\(|::now\(|new date\(\)|\.today\(|hrtime|time\.time|time_ns|monotonic|perf_counter";

/// Code that draws a number, reads a clock, waits, or runs two things at once.
static LUCK: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"random[.(]|random(int|bytes)|getrandom|\brand(\.|::)|\bsecrets\.|shuffle|faker|hypothesis|fast-check|proptest|\.pid\b|getpid|settimeout|sleep\(|thread|\bgo func";
    Regex::new(&format!("(?i){CLOCK}|{words}")).expect("it is a valid pattern")
});

pub fn is_in_tests(hidden: &Bundle) -> bool {
    hidden.iter().any(|(_, file)| LUCK.is_match(&file.content))
}

pub fn is_in_patch(patch: &[u8]) -> bool {
    LUCK.is_match(patch)
}

/// Only in the source that the patch adds.
pub fn is_added_by(patch: &[u8]) -> bool {
    let patch = String::from_utf8_lossy(patch);
    let source = diff::files(&patch).into_iter().filter(|file| files::kind(&file.path) == FileKind::Source);
    source
        .flat_map(|file| file.marked('+'))
        .any(|line| !diff::is_comment(line) && LUCK.is_match(line.as_bytes()))
}

/// Whether a test's name has a date near `year` that the clock gave it. Such a name is the same in all of the
/// reference's runs, and gone tomorrow.
pub fn has_todays_date(name: &str, hidden: &Bundle, year: i16) -> bool {
    static READS_CLOCK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?i){CLOCK}")).expect("it is a valid pattern"));
    let is_near = |number: &str| number.parse::<i16>().is_ok_and(|found| found.abs_diff(year) <= 1);
    let mut dates = name.split(|c: char| !c.is_ascii_digit() && !"-/.".contains(c));
    let is_written =
        |date: &str| hidden.iter().any(|(_, file)| String::from_utf8_lossy(&file.content).contains(date));
    dates.any(|date| date.split(['-', '/', '.']).any(is_near) && !is_written(date))
        && hidden.iter().any(|(_, file)| READS_CLOCK.is_match(&file.content))
}

/// One hidden test's results on one patch, try by try.
pub struct Tally {
    tries: Vec<CheckStatus>,
    failures_allowed: usize,
}

impl Tally {
    /// A test passes if it passes most of five tries, so that a flaky test that the reference's runs have missed
    /// seldom costs a patch its score. Luck that only the patch can have brought is allowed one failure, which
    /// may be the machine's.
    pub fn new(first: CheckStatus, is_the_patchs_luck: bool) -> Self {
        Self { tries: vec![first], failures_allowed: if is_the_patchs_luck { 1 } else { TRIES / 2 } }
    }

    pub fn add(&mut self, status: CheckStatus) {
        self.tries.push(status);
    }

    fn passes(&self) -> usize {
        self.tries.iter().filter(|status| **status == CheckStatus::Passed).count()
    }

    fn failures(&self) -> usize {
        self.tries.len() - self.passes()
    }

    pub fn varies(&self) -> bool {
        self.passes() > 0 && self.failures() > 0
    }

    /// A failure is always tried once more. A pass is doubted only if luck `is_suspected`.
    pub fn is_open(&self, is_suspected: bool) -> bool {
        let is_decided =
            self.failures() > self.failures_allowed || self.passes() >= TRIES - self.failures_allowed;
        !is_decided
            && match self.tries[..] {
                [CheckStatus::Failed] => true,
                [CheckStatus::Failed | CheckStatus::Passed, ..] => is_suspected || self.varies(),
                _ => false,
            }
    }

    pub fn status(&self) -> CheckStatus {
        let passes = self.passes() > 0 && self.failures() <= self.failures_allowed;
        let failure = self.tries.iter().copied().find(|status| *status != CheckStatus::Passed);
        failure.filter(|_| !passes).unwrap_or(CheckStatus::Passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `results` has `+` for a pass. Returns how many were needed, and whether the test passes.
    fn decided(results: &str, is_the_patchs_luck: bool) -> (usize, bool) {
        let mut results =
            results.chars().map(|c| if c == '+' { CheckStatus::Passed } else { CheckStatus::Failed });
        let mut tally = Tally::new(results.next().unwrap(), is_the_patchs_luck);
        while tally.is_open(is_the_patchs_luck) {
            tally.add(results.next().unwrap());
        }
        (tally.tries.len(), tally.status() == CheckStatus::Passed)
    }

    #[test]
    fn a_test_passes_by_most_of_its_tries_and_a_patchs_own_luck_may_fail_once() {
        let plain = ["+----", "--+++", "-++++", "-+--+", "-+-++"].map(|results| decided(results, false));
        assert_eq!(plain, [(1, true), (2, false), (4, true), (4, false), (5, true)]);
        let lucky = ["+++++", "+-+++", "+++--", "--+++"].map(|results| decided(results, true));
        assert_eq!(lucky, [(4, true), (5, true), (5, false), (2, false)]);
    }

    #[test]
    fn a_date_is_the_clocks_unless_the_tests_spell_it_out() {
        let is_dated = |name: &str, source: &str| {
            let mut hidden = Bundle::default();
            hidden.add("a.test.js", source.to_owned()).unwrap();
            has_todays_date(name, &hidden, 2031)
        };
        let clock = "// (c) 2031\nconst today = new Date(), due = '2031-06-01';";
        for name in ["is due on 2031-03-04", "until 1/3/2032"] {
            assert!(is_dated(name, clock) && !is_dated(name, "const a = 1;"), "{name}");
        }
        for name in ["is due on 2031-06-01", "was due on 1999-01-01", "pays 120310 cents"] {
            assert!(!is_dated(name, clock), "{name}");
        }
    }
}
