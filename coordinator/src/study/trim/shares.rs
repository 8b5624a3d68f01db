//! How the budget is shared between the whole config's runs, the search and the confirmation.

/// Fresh runs may cost more than those that their price is taken from.
const MARGIN: f64 = 1.15;
/// The whole config's further repetitions take no more of the budget than this.
const FOR_THE_WHOLE: f64 = 0.15;
/// Nor is more kept back for the confirmation, unless a single repetition of it needs more.
const FOR_THE_CONFIRMATION: f64 = 0.5;

pub struct Shares {
    /// Infinite without a budget.
    pub budget: f64,
    pub spent: f64,
    /// What one repetition of the whole config costs, on all tasks.
    pub whole_usd: f64,
}

impl Shares {
    /// The repetitions that the search begins with. Those that are `stored` cost nothing more.
    pub fn first_reps(&self, wanted: u32, stored: u32) -> u32 {
        wanted.min(stored.max(fitting(FOR_THE_WHOLE * self.budget, self.whole_usd))).max(1)
    }

    /// What the search may still spend, if the confirmation should have `wanted` repetitions.
    pub fn for_the_search(&self, wanted: u32) -> f64 {
        let each = 2.0 * MARGIN * self.whole_usd;
        let reps = wanted.min(fitting(FOR_THE_CONFIRMATION * self.budget, each)).max(1);
        self.budget - self.spent - f64::from(reps) * each
    }

    /// A budget that is sure to do for one trial and a confirmation of it.
    pub fn enough_for_a_trial(&self) -> f64 {
        (self.spent + self.whole_usd) / (1.0 - FOR_THE_CONFIRMATION) + 2.0 * MARGIN * self.whole_usd
    }

    /// The repetitions of the confirmation that are left in the budget, where the lighter config costs `bill` times
    /// the whole. They are fixed before the first, since stopping when the money ends would keep the cheap runs.
    pub fn confirming_reps(&self, wanted: u32, bill: f64) -> u32 {
        wanted.min(fitting(self.budget - self.spent, (1.0 + bill) * MARGIN * self.whole_usd)).max(1)
    }
}

fn fitting(usd: f64, each: f64) -> u32 {
    if each > 0.0 { (usd / each) as u32 } else { u32::MAX }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_search_that_spends_its_share_leaves_a_whole_confirmation(
            budget in 1.0..1e4_f64, whole_usd in 0.01..100.0_f64, wanted in 1..50_u32,
        ) {
            let before = Shares { budget, spent: whole_usd, whole_usd };
            let share = before.for_the_search(wanted);
            if share >= 0.0 {
                let after = Shares { spent: whole_usd + share, ..before };
                let reps = f64::from(after.confirming_reps(wanted, 0.99));
                prop_assert!(after.spent + 2.0 * reps * whole_usd <= budget);
                prop_assert!(reps == f64::from(wanted) || 2.0 * (reps + 1.0) * whole_usd > 0.4 * budget);
            }
            let raised = Shares { budget: before.enough_for_a_trial(), ..before };
            prop_assert!(raised.for_the_search(wanted) >= whole_usd);
        }
    }
}
