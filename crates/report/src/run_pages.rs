//! Writes `run-pages/`, from each run's own files.

use std::collections::HashSet;
use std::num::NonZero;
use std::path::Path;
use std::thread;

use flow_bench_store::{StoreError, folder};

use crate::analysis::dataset::Run;
use crate::render::html::{self, PAGES_FOLDER, Site};
use crate::view::run_page::RunPage;

/// Each thread holds one run's transcript in memory.
const MOST_THREADS: usize = 4;

pub fn write(site: &Site<'_>, out: &Path) -> Result<(), StoreError> {
    let data = &site.analysis.data;
    let dir = folder::subfolder(out, PAGES_FOLDER)?;
    let unwritable = |error: askama::Error| StoreError::unwritable(&dir, &error.into_io_error());
    remove_stale_pages(site, &dir)?;
    for (name, text) in html::shared_files(site).map_err(unwritable)? {
        folder::rewrite(&dir, name, &text)?;
    }

    let is_out: Vec<_> =
        data.sources.iter().map(|source| source.canonicalize().ok() == out.canonicalize().ok()).collect();
    let write_page = |run: &Run| {
        let page = html::run_page(site, RunPage::of(run, site.analysis), is_out[run.source]);
        folder::rewrite(&dir, &site.pages[run.index], &page.map_err(unwritable)?)
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    thread::scope(|scope| {
        let start = |first| {
            scope.spawn(move || data.runs.iter().skip(first).step_by(threads).try_for_each(write_page))
        };
        let started: Vec<_> = (0..threads).map(start).collect();
        started
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// An earlier report's page would no longer agree with the other files.
fn remove_stale_pages(site: &Site<'_>, dir: &Path) -> Result<(), StoreError> {
    let current: HashSet<&String> = site.pages.iter().collect();
    for name in folder::entries(dir)? {
        if name.ends_with(".html") && !current.contains(&name) {
            folder::remove(dir, &name)?;
        }
    }
    Ok(())
}
