//! `report.html`, which is one file and makes no request, and a page for each run beside it.

mod assets;
mod overview;
mod runs;
mod site;

pub use self::assets::Stylesheet;
pub use self::overview::overview;
pub use self::runs::{run_page, shared_files};
pub use self::site::{PAGES_FOLDER, Site};
