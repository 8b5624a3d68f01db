//! `import`.

use flow_bench_protocol::text::count;
use flow_bench_store::BatchFolder;

use super::args::import::{ImportArgs, Tool};
use super::{report, terminal};
use crate::failure::{Failure, Result};
use crate::import::runs::{self, Choices};
use crate::import::superpowers_bench;

pub fn run(args: ImportArgs) -> Result<()> {
    let has_choices = !args.fields.is_empty() || !args.conditions.is_empty() || args.baseline.is_some();
    let choices = Choices { renamed: args.fields, wanted: args.conditions, baseline: args.baseline };
    let (batch, records) = match args.tool {
        Tool::Runs => runs::read(&args.source, &choices)?,
        Tool::SuperpowersBench if has_choices => {
            return Err(Failure::input("--field, --where and --baseline are for `import runs`")
                .hint("leave them out: each condition is compared with its twin without hints"));
        }
        Tool::SuperpowersBench => superpowers_bench::read(&args.source)?,
    };
    let folder = BatchFolder::claim_new(args.out.as_deref(), "import")?;
    folder.save_imported(&batch, &records)?;
    terminal::tell(&format!("Imported {} into {}", count(records.len(), "run"), folder.path.display()));
    report::write_and_show(&folder.path, args.json).map(drop)
}
