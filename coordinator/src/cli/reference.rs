//! Keeps `docs/commands.md` and `schemas/` true. With `UPDATE_REFERENCE=1` it writes them.

use std::path::Path;

use clap::{Arg, Command, CommandFactory};
use flow_bench_base::text::json_document;
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::ledger::{Exchange, LedgerLine};
use flow_bench_protocol::stored::record::{ConversationTurn, RunRecord, SpendLine};
use flow_bench_protocol::stored::score::Score;
use flow_bench_protocol::stored::selection::SkillGrade;
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::treatment::Treatment;
use indexmap::IndexMap;
use schemars::schema_for;

use super::args::Cli;
use super::replay::ReplayFile;
use crate::suite::ConfigsFile;

fn is_current(file: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file);
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(&path, expected).unwrap();
    }
    let found = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(found == expected, "{file} is stale; run this test with UPDATE_REFERENCE=1");
}

#[test]
fn every_format_has_its_schema() {
    for (name, schema) in [
        ("configs", schema_for!(ConfigsFile)),
        ("batch", schema_for!(Batch)),
        ("results", flow_bench_report::results_schema()),
        ("plan", schema_for!(crate::plan::Estimate)),
        ("replay", schema_for!(ReplayFile)),
        ("trim", schema_for!(crate::study::trim::Summary)),
        ("score", schema_for!(Score)),
        ("grade", schema_for!(SkillGrade)),
        ("stages", schema_for!(Stages)),
        ("inspect", schema_for!(flow_bench_inspect::Inspection)),
        ("treatment", schema_for!(Treatment)),
        ("results-line", schema_for!(RunRecord)),
        ("spend-line", schema_for!(SpendLine)),
        ("ledger-line", schema_for!(LedgerLine)),
        ("exchanges-line", schema_for!(Exchange)),
        ("recording-line", schema_for!(flow_bench_worker::RecordedCall)),
        ("edits-line", schema_for!(flow_bench_worker::Look)),
        ("conversation-line", schema_for!(ConversationTurn)),
    ] {
        is_current(&format!("schemas/{name}.json"), &json_document(&schema));
    }
}

#[test]
fn every_command_and_flag_is_in_the_manual() {
    let mut cli = Cli::command();
    cli.build();
    let commands: Vec<&Command> =
        cli.get_subcommands().filter(|command| command.get_name() != "help").collect();
    let mut page = String::from(
        "# Commands\n\nThe exit codes are in [results.md](results.md#exit-codes).\n\n| Command | Does |\n|---|---|\n",
    );
    let mut flags: IndexMap<(String, String), Vec<&str>> = IndexMap::new();
    for command in &commands {
        let places: String = command.get_positionals().map(|place| format!(" {place}")).collect();
        let aliases: String = command.get_visible_aliases().map(|alias| format!(", or `{alias}`")).collect();
        let meanings: String = command
            .get_positionals()
            .map(|place| {
                format!(
                    ". `{}`: {}",
                    place.to_string().trim_matches(['<', '>', '[', ']', '.']),
                    meaning(place)
                )
            })
            .collect();
        page += &format!(
            "| `{}{places}`{aliases} | {}{meanings} |\n",
            command.get_name(),
            command.get_about().unwrap()
        );
        for flag in command
            .get_arguments()
            .filter(|flag| !flag.is_positional() && !flag.is_hide_set() && flag.get_id() != "help")
        {
            flags.entry((flag.to_string(), meaning(flag))).or_default().push(command.get_name());
        }
    }
    flags.sort_keys();
    page += "\n## Flags\n\n| Flag | Of | Meaning |\n|---|---|---|\n";
    for ((flag, meaning), takers) in flags {
        let takers = if takers.len() == commands.len() { "all".into() } else { takers.join(", ") };
        page += &format!("| `{flag}` | {takers} | {meaning} |\n");
    }
    is_current("docs/commands.md", &page);
}

#[test]
fn the_help_has_every_command_once() {
    let help = Cli::command().render_help().to_string();
    for command in Cli::command().get_subcommands() {
        assert_eq!(help.matches(&format!("\n  {} ", command.get_name())).count(), 1, "{help}");
    }
}

fn meaning(argument: &Arg) -> String {
    let (values, defaults) = if argument.get_action().takes_values() {
        (argument.get_possible_values(), argument.get_default_values())
    } else {
        (Vec::new(), &[][..])
    };
    let notes = [
        ("values", values.iter().map(|value| value.get_name().to_owned()).collect::<Vec<_>>()),
        ("default", defaults.iter().map(|value| value.to_string_lossy().into()).collect()),
        (
            "alias",
            argument
                .get_visible_aliases()
                .into_iter()
                .flatten()
                .map(|alias| format!("`--{alias}`"))
                .collect(),
        ),
        ("short", argument.get_short().map(|short| format!("`-{short}`")).into_iter().collect()),
        ("variable", argument.get_env().map(|name| format!("`{}`", name.display())).into_iter().collect()),
    ];
    let notes = notes.into_iter().filter(|(_, items)| !items.is_empty());
    argument.get_help().unwrap().to_string()
        + &notes.map(|(kind, items)| format!(" [{kind}: {}]", items.join(", "))).collect::<String>()
}
