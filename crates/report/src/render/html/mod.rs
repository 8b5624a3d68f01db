//! `report.html`, which is one file and makes no request, and a page for each run beside it.

mod assets;
mod overview;
mod runs;
mod site;

pub use self::overview::overview;
pub use self::runs::write_run_pages;
pub use self::site::Site;
