//! The proof that each config got its packs, and how packs got on when stacked.

use std::collections::BTreeSet;

use flow_bench_base::text::count;
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::Outcome;

use crate::analysis::Analysis;
use crate::analysis::dataset::Run;
use crate::format;
use crate::view::page::Section;
use crate::view::runs::runs_by;
use crate::view::table::{Cell, Table, Tone};

const REACHED: &str = "Reached the model";

/// One kind of friction between packs, or between a pack and the CLI.
#[derive(PartialEq, Eq, Hash)]
pub struct Conflict {
    pub kind: &'static str,
    pub what: String,
}

pub fn conflicts(run: &Run) -> Vec<Conflict> {
    let treatment = &run.record.treatment;
    let collisions = treatment.collisions.iter().map(|collision| {
        let winner =
            collision.winner.as_ref().map_or("the name was never used".into(), |w| format!("{w} won"));
        let what =
            format!("{} is offered by {}; {winner}", collision.name, format::list(&collision.sources, 5));
        Conflict { kind: "Same name", what }
    });
    let hooks = treatment.shared_hook_events.iter().map(|shared| Conflict {
        kind: "Same hook event",
        what: format!("{} hook {}", format::list(&shared.packs, 5), shared.event),
    });
    let takeovers = treatment.takeovers.iter().map(|takeover| Conflict {
        kind: "Takeover",
        what: format!(
            "in step {}, led by {} of {}, {} of {} loaded",
            takeover.step, takeover.led_by, takeover.led_by_pack, takeover.skill, takeover.pack,
        ),
    });
    collisions.chain(hooks).chain(takeovers).collect()
}

/// What became of the instruction files in one run. Empty if the run did not record it.
pub fn instructions(record: &RunRecord) -> Table {
    let mut table = Table::new("Instruction files", ["What", "Which"]);
    let Some(found) = &record.treatment.instructions else { return table };
    if found.reached.is_empty() {
        table.rows.push(vec![Cell::new(REACHED), Cell::muted("none")]);
    }
    for (what, names) in [
        (REACHED, &found.reached),
        ("Taken out of the repo", &found.removed),
        ("Changed by a pack", &found.replaced),
        ("Offered by the repo", &found.offered),
        ("A hook of the repo failed", &found.failed_hooks),
    ] {
        table = table.rows(names.iter().map(|name| vec![Cell::new(what), Cell::new(name)]));
    }
    table
}

pub fn is_stacked(analysis: &Analysis, config: &str) -> bool {
    analysis.data.batch.lock.configs.get(config).is_some_and(|config| config.packs.len() > 1)
}

pub fn stacking(analysis: &Analysis) -> Section {
    let mut rows = Vec::new();
    for (place, config) in analysis.configs.iter().enumerate() {
        let runs = analysis.data.runs_of(&config.id);
        let found = runs_by(runs, conflicts);
        let row = |kind: Cell, what: Cell, runs: &[&Run]| {
            vec![Cell::config(place, &config.id), kind, what, Cell::runs(runs)]
        };
        if found.is_empty() && is_stacked(analysis, &config.id) && config.counts.scored() > 0 {
            let what = Cell::new("no shared name, shared hook event or takeover");
            rows.push(row(Cell::muted("None seen"), what, &analysis.data.scored_runs_of(&config.id)));
        }
        rows.extend(
            found.iter().map(|(found, runs)| row(Cell::new(found.kind), Cell::new(&found.what), runs)),
        );
    }
    let mut intro = String::from("Where packs met each other, or the CLI's own commands.");
    if analysis.rehearsal {
        intro += " Names and hooks come from the packs' files; takeovers here only follow the script.";
    }
    let table = Table::new("Conflicts", ["Config", "Kind", "What happened", "Seen in"]).rows(rows);
    Section::new("stacking", "Where packs clashed", intro, vec![table])
}

pub fn proof(analysis: &Analysis) -> Section {
    let mut summary = Vec::new();
    let mut commands = Vec::new();
    for (place, config) in analysis.configs.iter().enumerate() {
        let is_checked = |run: &&Run| run.is_scored() || run.record.outcome == Outcome::Invalid;
        let runs: Vec<_> = analysis.data.runs_of(&config.id).iter().filter(is_checked).collect();
        if !runs.is_empty() {
            summary.push([vec![Cell::config(place, &config.id)], proof_cells(&runs)].concat());
        }
        let resolved = runs_by(runs, |run| {
            run.record.treatment.commands.iter().map(|proof| (&proof.command, &proof.pack, &proof.file))
        });
        commands.extend(resolved.into_iter().map(|((command, pack, file), runs)| {
            let source = Cell::new(pack.as_deref().unwrap_or("the CLI's own"));
            let source = file.iter().fold(source, Cell::detail);
            let command = Cell::new(format!("/{}", command.trim_start_matches('/')));
            vec![Cell::config(place, &config.id), command, source, Cell::runs(&runs)]
        }));
    }
    let columns = [
        "Config",
        "Valid runs",
        "Skills on offer",
        "Hook texts delivered",
        "Permission denials",
        "Failed skill calls",
    ];
    let tables = vec![
        Table::new("Totals over scored and invalid runs", columns).rows(summary),
        Table::new("What each command loaded", ["Config", "Command", "Source", "Seen in"]).rows(commands),
    ];
    let intro =
        "Read from the requests that reached the model. Skills on offer are those beyond the CLI's own.";
    Section::new("treatment", "Proof that each config got its packs", intro, tables)
}

fn proof_cells(runs: &[&Run]) -> Vec<Cell> {
    let treatments = || runs.iter().map(|run| &run.record.treatment);
    let share = |part: usize, all: usize| match all {
        0 => Cell::muted("none"),
        _ => Cell::new(format!("{part} of {all}")).tone(if part < all { Tone::Bad } else { Tone::Plain }),
    };
    let offered: BTreeSet<_> = treatments().map(|treatment| treatment.offered.len()).collect();
    let offered: Vec<_> = offered.iter().map(usize::to_string).collect();
    let hooks = || treatments().flat_map(|treatment| &treatment.hooks);
    let denials: u64 = treatments().map(|treatment| u64::from(treatment.permission_denials)).sum();
    let denied_runs = treatments().filter(|treatment| treatment.permission_denials > 0).count();
    let denials = Cell::new(denials.to_string());
    let failed: Vec<_> = treatments().flat_map(|treatment| &treatment.failed_skill_calls).collect();
    let failed_names = Vec::from_iter(failed.iter().collect::<BTreeSet<_>>());
    let failed_cell = Cell::new(failed.len().to_string());
    vec![
        share(runs.iter().filter(|run| run.is_scored()).count(), runs.len()),
        Cell::new(offered.join(" or ")),
        share(hooks().filter(|hook| hook.delivered).count(), hooks().count()),
        if denied_runs > 0 { denials.detail(format!("in {}", count(denied_runs, "run"))) } else { denials },
        if failed.is_empty() { failed_cell } else { failed_cell.detail(format::list(&failed_names, 3)) },
    ]
}
