//! `import`.

use flow_bench_protocol::text::count;
use flow_bench_store::BatchFolder;

use super::args::import::{ImportArgs, Tool};
use super::{report, terminal};
use crate::failure::Result;
use crate::import::superpowers_bench;

pub fn run(ImportArgs { tool: Tool::SuperpowersBench, source, out, json }: ImportArgs) -> Result<()> {
    let (batch, records) = superpowers_bench::read(&source)?;
    let folder = BatchFolder::claim_new(out.as_deref(), "import")?;
    folder.save_imported(&batch, &records)?;
    terminal::tell(&format!("Imported {} into {}", count(records.len(), "run"), folder.path.display()));
    report::write_and_show(&folder.path, json).map(drop)
}
