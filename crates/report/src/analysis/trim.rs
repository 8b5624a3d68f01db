//! What `trim` found in a batch, as far as a report shows it. `schemas/trim.json` describes the whole file.

use std::path::Path;

use flow_bench_store::{StoreError, log};
use serde::Deserialize;

pub const TRIM_FILE: &str = "trim.json";

#[derive(Deserialize)]
pub struct Trim {
    pub finished: bool,
    /// The config that was trimmed, and its scored runs.
    pub config: String,
    pub runs: usize,
    pub dropped: Vec<Part>,
    pub confirmation: Option<Confirmation>,
    pub parts: Vec<UsedPart>,
    pub combinations: Vec<Trial>,
    pub warnings: Vec<String>,
}

#[derive(PartialEq, Eq, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Part {
    Skill { pack: String, name: String },
    Step { number: u32 },
    Hook { pack: String, event: String },
}

#[derive(Deserialize)]
pub struct Confirmation {
    /// The lighter config's id, and the whole one's.
    pub configs: [String; 2],
}

#[derive(Deserialize)]
pub struct UsedPart {
    pub part: Part,
    pub runs: usize,
    pub usd: f64,
    pub trial: Option<Trial>,
}

#[derive(Deserialize)]
pub struct Trial {
    pub without: Vec<Part>,
    pub pairs: usize,
    pub saving: Option<f64>,
    /// An end that has no bound is null.
    pub saving_interval: Option<[Option<f64>; 2]>,
    pub gain: Option<f64>,
    pub gain_interval: Option<[f64; 2]>,
}

impl Trim {
    /// `None` if `trim` has not worked on the batch.
    pub fn read(dir: &Path) -> Option<Result<Self, StoreError>> {
        log::read_document(dir, &[TRIM_FILE]).transpose()
    }
}
