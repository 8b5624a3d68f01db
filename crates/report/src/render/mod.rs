//! From figures and views to the text of each file.

pub mod csv;
pub mod findings;
pub mod html;
pub mod json;
pub mod markdown;
pub mod run_text;
pub mod svg;
pub mod terminal;
