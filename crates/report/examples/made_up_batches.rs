//! Writes made-up batches and their reports into the given folder, for the browser tests and for a look.

#[path = "../tests/support/mod.rs"]
mod support;

use std::error::Error;
use std::path::PathBuf;

use flow_bench_report::Report;

use crate::support::Fixture;
use crate::support::examples::{
    HOSTILE, HOSTILE_TEXT, crowded, decided, forked, hostile, judged, measured, trimmed, typical,
    write_with_files,
};
use crate::support::selection::eight_conditions;

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: made_up_batches FOLDER")?);
    let mut unstarted = Fixture::new();
    unstarted.plan("bare", "F1");
    let plain = "The balance is what remains after earlier payments.";
    let batches = [
        ("typical", typical(false, 3), plain.to_owned()),
        ("rehearsal", typical(true, 3), plain.to_owned()),
        ("crowded", crowded(), plain.to_owned()),
        ("decided", decided(), plain.to_owned()),
        ("forked", forked(), plain.to_owned()),
        ("trimmed", trimmed(), plain.to_owned()),
        ("judged", judged(), plain.to_owned()),
        ("measured", measured(), plain.to_owned()),
        ("hostile", hostile(), format!("{HOSTILE}{HOSTILE_TEXT}")),
        ("selection", eight_conditions("<b>stray</b>"), plain.to_owned()),
        ("unstarted", unstarted, String::new()),
    ];
    for (name, fixture, said) in batches {
        let dir = root.join(name);
        write_with_files(&fixture, &dir, usize::MAX, &said);
        let report = Report::load(&dir)?;
        report.write(&dir)?;
        std::fs::write(dir.join("terminal.txt"), report.terminal())?;
    }
    Ok(())
}
