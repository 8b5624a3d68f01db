//! `run-pages/`: a page for each run, and one that shows any two side by side.

use std::collections::HashSet;
use std::num::NonZero;
use std::path::Path;
use std::thread;

use askama::Template;
use askama::filters::urlencode_strict;
use flow_bench_protocol::stored::batch::RUNS_FOLDER;
use flow_bench_protocol::stored::run_files::PATCH_FILE;
use flow_bench_store::{StoreError, folder};

use super::assets::{SCRIPT, Stylesheet};
use super::site::{COMPARE_PAGE, PAGES_FOLDER, Place, Site};
use crate::analysis::dataset::Run;
use crate::format;
use crate::view::page::View;
use crate::view::run_page::RunPage;
use crate::view::table::Link;
use crate::view::transcript::Entry;

/// Each holds one run's transcript in memory.
const MOST_THREADS: usize = 4;

#[derive(Template)]
#[template(path = "run.html")]
struct Page<'a> {
    view: &'a View,
    here: Place<'a>,
    page: RunPage<'a>,
    /// A link is relative, and so leads to a run's files only from its own batch's folder.
    links_to_files: bool,
}

#[derive(Template)]
#[template(path = "compare.html")]
struct Compare<'a> {
    view: &'a View,
    /// The address and the name of each.
    runs: Vec<(String, String)>,
}

pub fn write_run_pages(site: &Site<'_>, out: &Path) -> Result<(), StoreError> {
    let data = &site.analysis.data;
    let dir = folder::subfolder(out, PAGES_FOLDER)?;
    let write = |name: &str, text: askama::Result<String>| {
        folder::rewrite(
            &dir,
            name,
            &text.map_err(|error| StoreError::unwritable(&dir, &error.into_io_error()))?,
        )
    };
    remove_stale_pages(site, &dir)?;
    let here = Place { site, is_overview: false };
    write("report.css", Stylesheet.render())?;
    write("report.js", Ok(SCRIPT.into()))?;
    let all: Vec<usize> = (0..data.runs.len()).collect();
    write(COMPARE_PAGE, Compare { view: site.view, runs: here.run_links(&all) }.render())?;

    let is_out: Vec<_> =
        data.sources.iter().map(|source| source.canonicalize().ok() == out.canonicalize().ok()).collect();
    let write_page = |run: &Run| {
        let page = Page {
            view: site.view,
            here,
            page: RunPage::of(run, site.analysis),
            links_to_files: is_out[run.source],
        };
        write(&site.pages[run.index], page.render())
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

impl Page<'_> {
    fn file_href(&self, file: &str) -> Option<String> {
        let Ok(folder) = urlencode_strict(&self.page.run.folder);
        self.links_to_files.then(|| format!("../{RUNS_FOLDER}/{folder}/{file}"))
    }

    fn config_href(&self) -> String {
        self.here.href(&Link::Config(self.page.config))
    }

    /// Its address and its name.
    fn counterpart(&self) -> Option<(String, String)> {
        self.here.run_links(&[self.page.counterpart?.index]).pop()
    }

    fn compare_href(&self) -> String {
        let pages = &self.here.site.pages;
        let other = self.page.counterpart.map_or("", |run| &pages[run.index]);
        format!("{COMPARE_PAGE}#{},{other}", pages[self.page.run.index])
    }

    fn stage_begun_by(&self, stretch: &usize) -> Option<usize> {
        self.page.stage_begun_by(*stretch)
    }

    fn name(&self, text: &str) -> String {
        format::name(text)
    }

    /// Runs of lines of one kind, with the class of each.
    fn hunks(&self, file: &str, text: &str) -> Vec<(&'static str, String)> {
        let class = |line: &&str| match line.as_bytes() {
            _ if file != PATCH_FILE => "same",
            [b'd', ..] | [b'@', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => "header",
            [b'+', ..] => "added",
            [b'-', ..] => "removed",
            _ => "same",
        };
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        lines.chunk_by(|a, b| class(a) == class(b)).map(|lines| (class(&lines[0]), lines.concat())).collect()
    }
}
