//! `environments`.

use flow_bench_base::text::{count, json_document, printable};
use flow_bench_worker::Saved;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::args::init::EnvironmentsArgs;
use super::terminal;
use crate::engine::pool;
use crate::failure::{Failure, Result};

pub async fn run(EnvironmentsArgs { sandbox, prune, older_than, json }: EnvironmentsArgs) -> Result<()> {
    let backend = pool::backend(sandbox.into(), None).await?;
    let mut saved = backend.saved(true).await.map_err(Failure::input)?;
    if let Some(days) = older_than {
        let cut_off = Timestamp::now() - SignedDuration::from_hours(24 * i64::from(days));
        saved.retain(|environment| environment.built < cut_off);
    }
    // A task's environment goes before the install that it rests on.
    saved.sort_by_key(|environment| std::cmp::Reverse(environment.built));
    let mut in_use = Vec::new();
    if prune {
        for environment in std::mem::take(&mut saved) {
            let is_deleted = backend.delete(&environment).await.map_err(Failure::input)?;
            if is_deleted { saved.push(environment) } else { in_use.push(environment) }
        }
    }
    if json {
        let document =
            json!({ "sandbox": backend.name(), "pruned": prune, "environments": saved, "in_use": in_use });
        return terminal::print(&json_document(&document));
    }
    let mut lines: Vec<String> = saved.iter().map(line).collect();
    let (number, total) =
        (count(saved.len(), "environment"), megabytes(saved.iter().map(|one| one.bytes).sum()));
    lines.push(format!("{}{number} in {}, {total}.", if prune { "Deleted " } else { "" }, backend.name()));
    if !in_use.is_empty() {
        lines.push(format!("Kept {} that a sandbox is using.", in_use.len()));
    }
    terminal::print(&lines.join("\n"))
}

fn line(Saved { id, about, built, bytes }: &Saved) -> String {
    let about = printable(about).replace('\n', " ");
    format!("{id}  {}  {:>8}  {about}", built.strftime("%Y-%m-%d"), megabytes(*bytes))
}

fn megabytes(bytes: u64) -> String {
    format!("{} MB", bytes.div_ceil(1_000_000))
}
