//! The files that `trim` leaves in its batch.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use flow_bench_base::bundle::Bundle;
use flow_bench_base::text::json_document;
use flow_bench_store::{StoreError, folder};

use super::part::{self, Part};
use super::summary::{Summary, TRIMMED};
use crate::failure::{Failure, Result};
use crate::plan::changes::Setup;
use crate::suite::packs::Lighter;

/// Of several packs, each gets a subfolder. A folder that is there stays, since its owner may have edited it.
pub fn write_packs(batch: &Path, setup: &Setup<'_>, without: &BTreeSet<Part>) -> Result<()> {
    let target = batch.join(TRIMMED);
    if folder::locate(batch, &[TRIMMED])?.is_some() {
        return Ok(());
    }
    let mut files = Bundle::default();
    for resolved in &setup.packs {
        let name = &resolved.pack.name;
        let [skills, events] = part::of_pack(without, name);
        let place = if setup.packs.len() == 1 { "" } else { name };
        Lighter::new(resolved, &skills, &events)
            .files()
            .and_then(|lighter| files.add_tree(place, &lighter))
            .map_err(|error| Failure::at(&target, error))?;
    }
    // Written beside its place first, so that a break leaves no half of a pack there.
    let write = || {
        let draft = tempfile::tempdir_in(batch)?;
        files.write_to(draft.path())?;
        fs::rename(draft.path(), &target)
    };
    Ok(write().map_err(|error| StoreError::unwritable(&target, &error))?)
}

pub fn write_summary(batch: &Path, summary: &Summary) -> Result<()> {
    folder::replace(batch, "trim.json", &json_document(summary))?;
    Ok(folder::replace(batch, "trim.md", &summary.to_string())?)
}
