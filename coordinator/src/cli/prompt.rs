//! Asks before money is spent.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::os::fd::AsFd;

use flow_bench_base::text::printable;

use super::terminal;
use crate::failure::{Failure, Result};

/// Tells the plan. If a person is at the terminal they are asked, wherever the output goes. A script goes on
/// only within a budget.
pub async fn confirm(plan: &str, question: &str, has_budget: bool) -> Result<()> {
    let Some(mut tty) = persons_terminal() else {
        terminal::tell(plan);
        if has_budget {
            return Ok(());
        }
        return Err(Failure::input(
            "there is no budget and nobody at a terminal to ask, so nothing was spent",
        )
        .hint("give --budget-usd, or `budget_usd` in the suite; or add --yes to spend without one"));
    };
    let cannot_ask = |error| Failure::input(format!("cannot ask at the terminal: {error}")).hint("add --yes");
    write!(tty, "{}\n{question} [y/N] ", printable(plan)).map_err(cannot_ask)?;
    let answer = tokio::task::spawn_blocking(|| BufReader::new(tty).lines().next()?.ok()).await;
    let answer = answer.ok().flatten().unwrap_or_default();
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        return Err(Failure::interrupted().hint("nothing was spent"));
    }
    if !io::stderr().is_terminal() {
        terminal::tell(plan);
    }
    Ok(())
}

/// A job in the background with no input, as under `nohup`, has a terminal and nobody at it.
fn persons_terminal() -> Option<File> {
    let controlling = File::options().read(true).write(true).open("/dev/tty").ok();
    if io::stdin().is_terminal() {
        return controlling.or_else(|| io::stdin().as_fd().try_clone_to_owned().ok().map(File::from));
    }
    controlling.filter(|tty| rustix::termios::tcgetpgrp(tty) == Ok(rustix::process::getpgrp()))
}
