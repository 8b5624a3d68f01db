//! Embeds the bundled suites, so that an installed binary needs no checkout.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// What running a bundled repo in a checkout leaves behind.
const LEFT_OVERS: [&str; 5] = ["node_modules", ".venv", "__pycache__", ".pytest_cache", ".DS_Store"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bench = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../bench");
    println!("cargo::rerun-if-changed={}", bench.display());
    let mut files = Vec::new();
    collect(&bench, &mut files)?;
    files.sort();
    let mut table = String::from("&[\n");
    for file in files {
        writeln!(table, "({:?}, include_bytes!({file:?})),", file.strip_prefix(&bench)?)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("bundled.rs"), table + "]")?)
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if LEFT_OVERS.iter().any(|name| path.ends_with(name)) {
            continue;
        }
        if path.is_dir() { collect(&path, files)? } else { files.push(path) }
    }
    Ok(())
}
