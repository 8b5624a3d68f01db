//! What was run, so that someone else can run it again.

use std::collections::{BTreeSet, HashSet};

use flow_bench_base::digest::Digest;
use flow_bench_base::text::{clip, count};
use flow_bench_protocol::stored::batch::{Batch, Derivation, Imported, Lock, LockedPack, LockedTask};
use flow_bench_protocol::stored::config::Install;
use flow_bench_protocol::stored::config::{CacheTtl, Config, OwnerKind, Step};
use flow_bench_protocol::stored::usage::Usd;

use super::page::Section;
use super::table::{Cell, Table};
use crate::analysis::dataset::Dataset;
use crate::analysis::spend::Spend;
use crate::format;

pub fn section(data: &Dataset) -> Section {
    if let Some(imported) = &data.batch.imported {
        return of_import(imported);
    }
    let lock = &data.batch.lock;
    let configs = data.configs.iter().enumerate().filter_map(|(place, id)| {
        lock.configs.get(id).map(|config| config_row(Cell::config(place, id), config))
    });
    let tables = vec![
        Table::new("Batch", ["Fact", "Value"]).rows(facts(&data.batch)),
        Table::new("Configs", ["Config", "Agent", "Packs", "Steps", "Owner", "Caps", "Tools"]).rows(configs),
        Table::new("Packs", ["Pack", "Source", "Release", "Commit", "Files", "Installed as", "Skills"])
            .rows(lock.packs.iter().map(|(name, pack)| pack_row(name, pack))),
        Table::new("Tasks", ["Task", "Repository", "Prompt", "Brief", "Hidden tests", "Reference"])
            .rows(lock.tasks.iter().map(|(name, task)| task_row(name, task, lock))),
    ];
    let mut intro = String::from(
        "Every run of a batch shares these. Digests are the start of a SHA-256; batch.json has them whole.",
    );
    if data.is_merged() {
        let folders =
            data.sources.iter().map(|source| source.file_name().unwrap_or_default().to_string_lossy());
        let names: Vec<_> = folders.map(|name| format::name(&name)).collect();
        intro += &format!(
            " This report is of {}; the table “Batch” describes the first.",
            format::list(&names, 10)
        );
    }
    Section::new("provenance", "What exactly was run", intro, tables)
}

fn of_import(imported: &Imported) -> Section {
    let mut rows =
        vec![vec![Cell::new("Imported from"), Cell::new(format::without_folders(&imported.source))]];
    for (ours, theirs) in &imported.fields {
        rows.push(vec![Cell::new(format!("Read as {ours}")), Cell::new(theirs)]);
    }
    for condition in &imported.selected {
        rows.push(vec![Cell::new("Only rows where"), Cell::new(condition)]);
    }
    let intro =
        "These runs were made elsewhere. The table does not say with which agent, model, packs or tests.";
    Section::new(
        "provenance",
        "Where the runs come from",
        intro,
        vec![Table::new("Batch", ["Fact", "Value"]).rows(rows)],
    )
}

pub fn spend(spend: &Spend, batch: &Batch) -> String {
    if batch.derivation() == Some(Derivation::Regrade) {
        let spent = match spend.judge_usd {
            usd if usd > Usd::ZERO && !batch.rehearsal => {
                format!("{} on the judge", format::dollars(usd.dollars()))
            }
            _ => "nothing".into(),
        };
        return format!(
            "These runs were regraded, which spent {spent}. Each one's cost is what it cost when it ran."
        );
    }
    let Some(usd) = spend.known() else {
        return "The batch's total spend is unknown: no priced request was logged.".into();
    };
    let at_least = if spend.is_lower_bound() { "at least " } else { "" };
    if spend.requests == 0 {
        return format!(
            "By their own account, the runs cost {at_least}{} in all.",
            format::dollars(usd.dollars())
        );
    }
    let mut text = format!(
        "{} {at_least}{} at list prices over {} requests, counting failed attempts, smoke runs and the simulated \
         owner ({}).",
        if batch.rehearsal { "Nothing was spent. The scripted requests come to" } else { "The batch cost" },
        format::dollars(usd.dollars()),
        format::whole(spend.requests as f64),
        format::dollars(spend.owner_usd.dollars()),
    );
    if spend.judge_usd > Usd::ZERO {
        let judge = format::dollars(spend.judge_usd.dollars());
        text += &format!(" The judge's part, {judge}, is in no config's figures.");
    }
    if spend.unlogged_runs > 0 {
        text += &format!(
            " The total also has {} whose requests are not counted.",
            count(spend.unlogged_runs as usize, "run")
        );
    }
    let has_forks = spend.shared_usd > Usd::ZERO;
    if let Some(breaks) = spend.breaks {
        let broken =
            format!("{} that the provider broke off", count(breaks.broken_requests as usize, "request"));
        let parts = [
            (breaks.broken_usd, broken.as_str()),
            (breaks.cold_cache_usd, "a cold cache"),
            (breaks.lost_usd, "lost requests"),
        ];
        let parts = parts.iter().skip(usize::from(breaks.broken_requests == 0));
        let parts: Vec<_> =
            parts.map(|(usd, what)| format!("{} for {what}", format::dollars(usd.dollars()))).collect();
        text += &format!(
            " Of that, {} added {}, which is in no config's figures.",
            if has_forks { "forking and interruptions" } else { "interruptions" },
            format::list(&parts, 3)
        );
    }
    if has_forks {
        let shared = format::dollars(spend.shared_usd.dollars());
        text += &format!(
            " Forks shared another {shared} of their parents' responses, which was not bought again."
        );
    }
    text
}

fn facts(batch: &Batch) -> Vec<Vec<Cell>> {
    let lock = &batch.lock;
    let mut facts = vec![
        ("Batch", batch.id.clone()),
        ("Begun", batch.created.strftime("%Y-%m-%d %H:%M UTC").to_string()),
        ("Suite", format::without_folders(&batch.suite)),
        ("flow-bench", batch.flow_bench.clone()),
        ("Seed of the run order", batch.seed.to_string()),
        ("Prices as of", lock.prices.dated.clone()),
        ("Repository", repositories(lock)),
    ];
    facts.extend(batch.derived.as_ref().map(|derived| match derived.by {
        Derivation::Regrade => ("A regrade of", derived.from.clone()),
        Derivation::Replay => ("A replay of", derived.from.clone()),
    }));
    facts.extend(batch.budget_usd.map(|budget| ("Budget", budget.to_string())));
    if let Some(platform) = &lock.platform {
        facts.push(("Sandbox", format!("{}, image {}", platform.place(), platform.image.short())));
        facts.extend(platform.versions.iter().map(|(tool, version)| (tool.as_str(), version.clone())));
    }
    let toolchains =
        lock.toolchains.values().flatten().map(|(language, version)| format!("{language} {version}"));
    let toolchains = Vec::from_iter(BTreeSet::from_iter(toolchains));
    if !toolchains.is_empty() {
        facts.push(("The tasks' toolchains", toolchains.join(", ")));
    }
    facts.into_iter().map(|(fact, value)| vec![Cell::new(fact), Cell::new(value)]).collect()
}

/// The repo as the task finds it, with its history. So each base commit has its own digest.
fn repository<'a>(task: &'a LockedTask, lock: &'a Lock) -> &'a Digest {
    &task.environment.as_ref().unwrap_or(&lock.environment).upstream
}

fn repositories(lock: &Lock) -> String {
    let digests: HashSet<&Digest> = lock.tasks.values().map(|task| repository(task, lock)).collect();
    if digests.len() > 1 {
        return format!("{} repositories or base commits; the table “Tasks” has each", digests.len());
    }
    let only = digests.into_iter().next().unwrap_or(&lock.environment.upstream);
    only.short().into()
}

fn task_row(name: &str, task: &LockedTask, lock: &Lock) -> Vec<Cell> {
    let cell = |digest: Option<&Digest>| digest.map_or(Cell::muted("none"), |it| Cell::new(it.short()));
    vec![
        Cell::new(name),
        cell(Some(repository(task, lock))),
        cell(Some(&task.prompt)),
        cell(task.brief.as_ref()),
        cell(task.hidden.as_ref()),
        cell(task.reference.as_ref()),
    ]
}

fn config_row(name: Cell, config: &Config) -> Vec<Cell> {
    let ttl = match config.cache_ttl {
        CacheTtl::FiveMinutes => "5-minute cache",
        CacheTtl::OneHour => "1-hour cache",
    };
    let owner = match config.owner {
        OwnerKind::Model => &config.owner_model,
        OwnerKind::Canned => "canned",
        OwnerKind::None => "none",
    };
    let caps = [
        config.caps.driver_turns.map(|turns| count(turns as usize, "driver turn")),
        config.caps.max_turns.map(|turns| count(turns as usize, "model turn") + " each"),
        config.caps.wall_minutes.map(|minutes| format!("{minutes} min")),
        config.caps.usd.map(|usd| usd.to_string()),
        config.caps.requests.map(|requests| count(requests as usize, "request")),
    ];
    let tools =
        config.allowed_tools.as_ref().map_or("all".into(), |tools| format!("{} allowed", tools.len()));
    vec![
        name,
        Cell::new(format!("{}, {}", config.agent, config.model)).detail(ttl),
        joined(config.packs.clone(), ", "),
        joined(config.steps.iter().map(step).collect(), " → "),
        Cell::new(owner),
        joined(caps.into_iter().flatten().collect(), ", "),
        Cell::new(tools).detail(if config.web_tools { "with web tools" } else { "no web tools" }),
    ]
}

pub fn step(step: &Step) -> String {
    let said = step.command.as_ref().map_or_else(|| clip(&step.text, 40), |command| format!("/{command}"));
    match step.only_rep {
        _ if step.absent => format!("{said} (absent)"),
        Some(rep) => format!("{said} (repetition {rep} only)"),
        None => said,
    }
}

fn pack_row(name: &str, pack: &LockedPack) -> Vec<Cell> {
    let install = match pack.install {
        Install::Project => "project",
        Install::Plugin => "plugin",
        Install::SkillsCli => "skills-cli",
        Install::Command => "command",
    };
    let name = Cell::new(name);
    vec![
        if pack.stand_in { name.detail("a stand-in, not the real pack") } else { name },
        Cell::new(format::without_folders(&pack.source)),
        Cell::known(pack.release.clone()),
        Cell::known(pack.commit.as_ref().map(|commit| commit.chars().take(12).collect())),
        Cell::new(pack.files.short()),
        Cell::new(install),
        Cell::new(pack.skills.len().to_string()),
    ]
}

fn joined(items: Vec<String>, separator: &str) -> Cell {
    if items.is_empty() { Cell::muted("none") } else { Cell::new(items.join(separator)) }
}
