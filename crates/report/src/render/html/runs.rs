//! `run-pages/`: a page for each run, and one that shows any two side by side.

use askama::Template;
use askama::filters::urlencode_strict;
use flow_bench_protocol::stored::batch::RUNS_FOLDER;
use flow_bench_protocol::stored::run_files::PATCH_FILE;

use super::assets::{SCRIPT, Stylesheet};
use super::site::{COMPARE_PAGE, Site, SiteAtPage};
use crate::format;
use crate::view::page::View;
use crate::view::run_page::RunPage;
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
    /// The address and the name of each.
    runs: Vec<(String, String)>,
}

/// The name and the text of each file that the pages share.
pub fn shared_files(site: &Site<'_>) -> askama::Result<[(&'static str, String); 3]> {
    let all: Vec<usize> = (0..site.pages.len()).collect();
    let compare = Compare { view: site.view, runs: SiteAtPage { site, is_overview: false }.run_links(&all) };
    Ok([
        ("report.css", Stylesheet.render()?),
        ("report.js", SCRIPT.into()),
        (COMPARE_PAGE, compare.render()?),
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
