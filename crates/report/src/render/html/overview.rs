//! `report.html`.

use askama::Template;

use super::assets::{SCRIPT, Stylesheet, script_hash};
use super::site::{COMPARE_PAGE, PAGES_FOLDER, Site, SiteAtPage};
use crate::view::chart::Symbol;
use crate::view::page::View;

#[derive(Template)]
#[template(path = "report.html")]
struct Overview<'a> {
    view: &'a View,
    here: SiteAtPage<'a>,
}

pub fn overview(site: &Site<'_>) -> askama::Result<String> {
    Overview { view: site.view, here: SiteAtPage { site, is_overview: true } }.render()
}

impl Overview<'_> {
    fn marker(&self, marker: &usize) -> String {
        self.here.symbol(&Symbol::Marker(*marker))
    }

    fn stylesheet(&self) -> Stylesheet {
        Stylesheet
    }

    fn script(&self) -> (&'static str, String) {
        (SCRIPT, script_hash())
    }

    fn compare_page(&self) -> Option<String> {
        (self.here.site.pages.len() > 1).then(|| format!("{PAGES_FOLDER}/{COMPARE_PAGE}"))
    }
}
