//! The stylesheet and the script that all pages share.

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use crate::render::svg;

/// The script only sorts, filters and keeps the reader's place. Every figure and link is there without it.
pub const SCRIPT: &str = include_str!("../../../templates/report.js");

#[derive(Template)]
#[template(path = "report.css", escape = "none")]
pub struct Stylesheet;

/// For a content security policy, so that no other script can run.
pub fn script_hash() -> String {
    format!("sha256-{}", STANDARD.encode(Sha256::digest(SCRIPT)))
}

pub fn svg_address(svg: &str) -> String {
    format!("data:image/svg+xml;base64,{}", STANDARD.encode(svg))
}
