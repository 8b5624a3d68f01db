//! Writes the man pages and the shells' completions into a folder, for `make dist`.

#[allow(dead_code, reason = "only its description is wanted")]
#[path = "../src/cli/args/mod.rs"]
mod cli;

use std::path::PathBuf;
use std::{env, fs, io};

use clap::CommandFactory;
use clap_complete::Shell;

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or_else(|| io::Error::other("name a folder"))?);
    let (pages, completions) = (folder.join("man/man1"), folder.join("completions"));
    fs::create_dir_all(&pages)?;
    fs::create_dir_all(&completions)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut cli::Cli::command(), "flow-bench", &completions)?;
    }
    clap_mangen::generate_to(cli::Cli::command(), &pages)
}
