//! `import`.

use std::path::{Path, PathBuf};

use flow_bench_base::text::count;
use flow_bench_store::BatchFolder;

use super::args::import::{ImportArgs, Tool};
use super::{report, terminal};
use crate::failure::{Failure, Result};
use crate::import::runs::{self, Choices};
use crate::import::superpowers_bench;
use crate::tasks::evals::{self, REFUSED_FILE};
use crate::tasks::harbor::{self, LEFT_OUT_FILE};

pub async fn run(args: ImportArgs) -> Result<()> {
    let has_choices = !args.fields.is_empty()
        || !args.conditions.is_empty()
        || args.baseline.is_some()
        || args.out_of.is_some();
    let for_runs = || Failure::input("--field, --where, --baseline and --out-of are for `import runs`");
    if args.pack.is_some() && !matches!(args.tool, Tool::Evals) {
        return Err(Failure::input("--pack is for `import evals`").hint("leave it out"));
    }
    let (batch, records) = match args.tool {
        Tool::Harbor | Tool::Evals if has_choices => return Err(for_runs().hint("leave them out")),
        Tool::Harbor | Tool::Evals if args.json => {
            return Err(Failure::input("--json prints a batch's results, and this import makes a suite")
                .hint("leave it out"));
        }
        Tool::Harbor => return harbor_tasks(args).await,
        _ if !args.task.is_empty() => {
            return Err(Failure::input("--task is for `import harbor`").hint("leave it out"));
        }
        Tool::Evals => return own_evals(&args),
        Tool::Runs => {
            let choices = Choices {
                renamed: args.fields,
                wanted: args.conditions,
                baseline: args.baseline,
                out_of: args.out_of,
            };
            let mut notes = Vec::new();
            let imported = runs::read(&args.source, &choices, &mut notes)?;
            notes.iter().for_each(|note| terminal::tell(note));
            imported
        }
        Tool::SuperpowersBench if has_choices => {
            return Err(
                for_runs().hint("leave them out: each condition is compared with its twin without hints")
            );
        }
        Tool::SuperpowersBench => superpowers_bench::read(&args.source)?,
    };
    let folder = BatchFolder::claim_new(args.out.as_deref(), "import")?;
    folder.save_imported(&batch, &records)?;
    terminal::tell(&format!("Imported {} into {}", count(records.len(), "run"), folder.path.display()));
    report::write_and_show(&folder.path, args.json).map(drop)
}

async fn harbor_tasks(args: ImportArgs) -> Result<()> {
    let out = args.out.unwrap_or_else(|| PathBuf::from("suite"));
    let imported = harbor::import(&args.source, &args.task, &out, args.work.into()).await?;
    let suite = terminal::quote(&out.to_string_lossy());
    let found = count(imported.kept + imported.left_out.len(), "task");
    let mut text = format!("Wrote a suite to {suite}, with {} of {found}.\n\n", imported.kept);
    for note in &imported.notes {
        text += &format!("- {note}\n");
    }
    for task in &imported.left_out {
        text += &format!("- {} is left out: {}\n", task.id, task.summary());
    }
    if !imported.left_out.is_empty() {
        text += &format!("- {LEFT_OUT_FILE} says more about each task that is left out.\n");
    }
    text += "- Runs have no network and are not root, so their scores are not Harbor's.\n";
    terminal::print(&format!(
        "{text}\nThese cost nothing:\n  flow-bench validate --suite {suite} --offline\n  flow-bench matrix --suite {suite} --rehearse"
    ))
}

fn own_evals(args: &ImportArgs) -> Result<()> {
    let out = args.out.as_deref().unwrap_or(Path::new("suite"));
    let imported = evals::import(&args.source, args.pack.as_deref(), out)?;
    let (mut text, mut commands) = (String::new(), String::new());
    for (folder, size) in &imported.suites {
        let suite = terminal::quote(&folder.to_string_lossy());
        text += &format!("Wrote a suite to {suite}, with {size}.\n");
        commands += &format!("\n  flow-bench matrix --suite {suite} --rehearse");
    }
    text += &format!("\n- The pack is {}. No run gets its evals.\n", imported.pack.display());
    for note in &imported.notes {
        text += &format!("- {note}\n");
    }
    for refusal in &imported.refused {
        text += &format!("- Refused: {refusal}\n");
    }
    if !imported.refused.is_empty() {
        text += &format!("- The suite's {REFUSED_FILE} keeps this list.\n");
    }
    terminal::print(&format!("{text}\nA rehearsal costs nothing:{commands}"))
}
