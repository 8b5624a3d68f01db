//! Notices attempts that keep going wrong alike, since more of them would only cost more.

use std::collections::HashMap;

pub const ALIKE: u32 = 3;

/// Counted for the batch and for each config, or a sound config's runs would hide another's streak.
#[derive(Default)]
pub struct Streaks {
    batch: Streak,
    configs: HashMap<String, Streak>,
}

#[derive(Default)]
struct Streak {
    cause: String,
    length: u32,
}

impl Streaks {
    pub fn went_well(&mut self, config: &str) {
        self.batch = Streak::default();
        self.configs.remove(config);
    }

    /// True when this makes [`ALIKE`] in a row.
    pub fn went_wrong(&mut self, config: &str, reason: &str) -> bool {
        // Times, ids and counts differ between failures that are the same.
        let words = reason.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        let cause = words.collect::<Vec<_>>().join(" ");
        let in_batch = self.batch.add(&cause);
        let in_config = self.configs.entry(config.into()).or_default().add(&cause);
        in_batch.max(in_config) >= ALIKE
    }
}

impl Streak {
    fn add(&mut self, cause: &str) -> u32 {
        if self.cause != cause {
            *self = Self { cause: cause.into(), length: 0 };
        }
        self.length += 1;
        self.length
    }
}
