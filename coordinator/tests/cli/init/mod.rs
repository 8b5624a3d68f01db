//! `init`.

mod commits;
mod history;
pub mod repo;
mod runners;
mod test_files;
mod toolchains;
