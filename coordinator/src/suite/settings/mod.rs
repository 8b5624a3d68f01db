//! Files of settings as people write them, with errors that name the place.

pub mod document;
pub mod entries;
pub mod json;
pub mod name;
pub mod pack;
pub mod yaml;
