//! Plants a patch's faults one at a time, and counts those that are caught.

use flow_bench_base::text::{clip, count};
use flow_bench_syntax::Fault;

use super::written::{File, Written};
use crate::grade::verifier::Variant;

/// The share is of this many faults. More are planted only in place of those that count for nothing.
const MOST_COUNTED: usize = 6;
const MOST_PLANTED: usize = 10;

pub struct Planting<'a> {
    faults: Vec<(&'a File, Fault)>,
    planted: usize,
    /// Whether each fault that counts was caught.
    results: Vec<bool>,
    pub log: String,
}

impl<'a> Planting<'a> {
    pub fn new(written: &'a Written, seed: &str) -> Self {
        let faults = written.faults(seed);
        let log = format!("its changed lines have {}:\n", count(faults.len(), "possible fault"));
        Self { faults, planted: 0, results: Vec::new(), log }
    }

    pub fn next_variant(&self) -> Option<Variant> {
        if self.planted == MOST_PLANTED || self.results.len() == MOST_COUNTED {
            return None;
        }
        let (file, fault) = self.faults.get(self.planted)?;
        Some(Variant {
            reverted: Vec::new(),
            written: vec![(file.path.clone(), file.code.with(fault).into())],
        })
    }

    /// `None` if the tests never got to judge the fault, as when it does not build.
    pub fn note(&mut self, is_caught: Option<bool>) {
        let (file, fault) = &self.faults[self.planted];
        let said = is_caught.map_or("not counted", |is_caught| if is_caught { "caught" } else { "missed" });
        let (was, becomes) = (clip(&fault.was, 60), clip(fault.becomes.trim(), 60));
        self.log += &format!("  {said:11}  {}:{}  {was:?} -> {becomes:?}\n", file.path, fault.line);
        self.results.extend(is_caught);
        self.planted += 1;
    }

    pub fn share_caught(&self) -> Option<f64> {
        let caught = self.results.iter().filter(|is_caught| **is_caught).count();
        if self.results.is_empty() { None } else { Some(caught as f64 / self.results.len() as f64) }
    }
}
