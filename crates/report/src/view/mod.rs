//! What the reports say, free of any markup. Renderers only lay it out and escape it.

mod advice;
pub mod bill;
mod caveats;
pub mod chart;
pub mod comparisons;
mod earlier;
mod figures;
pub mod flow;
pub mod forecast;
pub mod judged;
pub mod page;
mod provenance;
pub mod run_page;
pub mod runs;
pub mod selection;
pub mod table;
pub mod transcript;
pub mod worth;
