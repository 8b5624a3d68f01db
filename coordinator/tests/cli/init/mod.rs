//! `init`.

mod commits;
mod history;
mod repo;
mod runners;
mod test_files;
