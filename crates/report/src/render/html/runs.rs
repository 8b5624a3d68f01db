//! `run-pages/`: a page for each run, and one that shows any two side by side.

use std::collections::BTreeMap;

use askama::Template;
use askama::filters::urlencode_strict;
use flow_bench_protocol::stored::batch::RUNS_FOLDER;
use flow_bench_protocol::stored::run_files::PATCH_FILE;

use super::assets::{SCRIPT, Stylesheet};
use super::site::{COMPARE_PAGE, Site, SiteAtPage};
use crate::format;
use crate::view::page::View;
use crate::view::run_page::{RunPage, counterpart};
use crate::view::table::Link;
use crate::view::transcript::TranscriptEntry;

#[derive(Template)]
#[template(path = "run.html")]
struct Page<'a> {
    view: &'a View,
    here: SiteAtPage<'a>,
    page: RunPage<'a>,
    /// A link is relative, and so leads to a run's files only from its own batch's folder.
    links_to_files: bool,
}

#[derive(Template)]
#[template(path = "compare.html")]
struct Compare<'a> {
    view: &'a View,
    /// Each task's name and runs.
    tasks: Vec<(String, Vec<RunToCompare<'a>>)>,
    /// The page that is shown first when the address names none.
    first: &'a str,
}

struct RunToCompare<'a> {
    href: &'a str,
    name: String,
    /// The page of the run that opens beside it. Empty if no other config ran its task.
    counterpart: &'a str,
}

impl<'a> Compare<'a> {
    fn of(site: &'a Site<'a>) -> Self {
        let data = &site.analysis.data;
        let mut by_task = BTreeMap::<usize, Vec<_>>::new();
        let mut first = None;
        for (place, config) in data.configs.iter().enumerate() {
            for run in data.runs_of(config) {
                let href = site.pages[run.index].as_str();
                let counterpart =
                    counterpart(run, place, site.analysis).map(|other| site.pages[other.index].as_str());
                if counterpart.is_some() && site.analysis.configs[place].baseline.is_some() {
                    first.get_or_insert(href);
                }
                let name = format::name(&run.record.name);
                let counterpart = counterpart.unwrap_or_default();
                by_task.entry(run.task).or_default().push(RunToCompare { href, name, counterpart });
            }
        }
        let tasks = by_task.into_iter().map(|(task, runs)| (format::name(data.task_name(task)), runs));
        Self { view: site.view, tasks: tasks.collect(), first: first.unwrap_or_default() }
    }
}

/// The name and the text of each file that the pages share.
pub fn shared_files(site: &Site<'_>) -> askama::Result<[(&'static str, String); 3]> {
    Ok([
        ("report.css", Stylesheet.render()?),
        ("report.js", SCRIPT.into()),
        (COMPARE_PAGE, Compare::of(site).render()?),
    ])
}

pub fn run_page<'a>(site: &'a Site<'a>, page: RunPage<'a>, links_to_files: bool) -> askama::Result<String> {
    Page { view: site.view, here: SiteAtPage { site, is_overview: false }, page, links_to_files }.render()
}

impl Page<'_> {
    fn file_href(&self, file: &str) -> Option<String> {
        let Ok(folder) = urlencode_strict(&self.page.run.folder);
        self.links_to_files.then(|| format!("../{RUNS_FOLDER}/{folder}/{file}"))
    }

    fn has_files(&self) -> bool {
        !self.page.documents.is_empty() || (self.links_to_files && !self.page.files.is_empty())
    }

    fn config_href(&self) -> String {
        self.here.href(&Link::Config(self.page.config))
    }

    /// The address and the name of the run to compare with.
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
