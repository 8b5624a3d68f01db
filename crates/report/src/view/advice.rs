//! What would settle an open question: the tasks, the dollars and the command.

use std::path::{Path, PathBuf};

use flow_bench_base::text::count;
use flow_bench_verdict::Settling;
use flow_bench_verdict::advice::{Advice, NEAR_COST, NEAR_GAIN, Obstacle};
use flow_bench_verdict::choice::{Choice, Lack};

use super::page::{NextCommand, NextStep};
use super::table::{Cell, Table};
use crate::analysis::Analysis;
use crate::format;

/// A budget that only just covers the expected cost would run out half of the time.
const BUDGET_MARGIN: f64 = 1.5;

/// For the config that the heading names.
pub fn next_step(analysis: &Analysis) -> Option<NextStep> {
    if matches!(analysis.decision.choice, Choice::NothingCompared(Lack::Rehearsal))
        && analysis.data.batch.derived.is_none()
    {
        let text =
            "For figures that count, run it again without --rehearse, with a credential, --budget-usd and a new --out.".into();
        return Some(NextStep { text, command: None });
    }
    let Settling { configs, advice } = analysis.decision.next_step?;
    let text = match analysis.decision.choice {
        Choice::Open(_) => sentence(analysis, advice),
        _ => format!(
            "{} is still open. {}",
            format::name(&analysis.data.configs[configs[0]]),
            sentence(analysis, advice)
        ),
    };
    let intro = match advice {
        Advice::NoMoreRuns { .. } => return Some(NextStep { text, command: None }),
        _ if analysis.data.is_imported() => "Import them as a batch of their own, and report on both:",
        Advice::Grow { more_tasks: 1.., .. } => "Add the tasks to the suite, and run:",
        Advice::Grow { .. } | Advice::Finish { .. } => "Run:",
    };
    let command = |show: fn(&str, &str) -> String| {
        Commands { analysis, config: configs[0], against: configs[1], show }.of(advice)
    };
    Some(NextStep {
        text,
        command: Some(NextCommand {
            intro,
            exact: command(|path, _| path.into()),
            shareable: command(shareable),
        }),
    })
}

/// Each open contest that the top of the page leaves out.
pub fn table(analysis: &Analysis) -> Table {
    let at_the_top = analysis.decision.next_step.map(|step| (step.configs[0], Some(step.configs[1])));
    let others = analysis.configs.iter().filter(|config| Some((config.place, config.baseline)) != at_the_top);
    let rows = others.filter_map(|config| {
        let advice = analysis.decision.advice[config.place]?;
        Some(vec![Cell::config(config.place, &config.id), Cell::new(sentence(analysis, advice))])
    });
    Table::new("What it would take to tell", ["Config", "Advice"]).rows(rows)
}

pub fn sentence(analysis: &Analysis, advice: Advice) -> String {
    let price = |usd: Option<f64>| {
        usd.map_or("at an unknown cost".into(), |usd| format!("about {}", format::rough_dollars(usd)))
    };
    let tasks = |more_tasks: usize, repeat: usize| match more_tasks {
        0 => format!("{repeat} runs of each task"),
        _ => count(more_tasks, "more task"),
    };
    match advice {
        Advice::Finish { more_runs, more_usd } => {
            format!("The batch lacks {} ({}).", count(more_runs, "planned run"), price(more_usd))
        }
        Advice::Grow { more_tasks, repeat, more_runs, more_usd } => format!(
            "About {} would settle it, with an 80% chance ({}, {}).",
            tasks(more_tasks, repeat),
            count(more_runs, "more run"),
            price(more_usd)
        ),
        Advice::NoMoreRuns { because } => obstacle(analysis, because),
    }
}

fn obstacle(analysis: &Analysis, obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::AtTheLimit => format!(
            "No more runs are needed: it is so near the rule's limit, within {} points or {} of the cost, that either \
             choice will do.",
            format::number(NEAR_GAIN * 100.0),
            format::percent(NEAR_COST - 1.0)
        ),
        Obstacle::NoRoom => {
            "No more runs are needed: the baseline leaves no room for the gain asked. Only harder tasks could show one.".into()
        }
        Obstacle::OutOfReach => "No batch of these tasks would be large enough to settle it.".into(),
        Obstacle::MostlyCapped => "More runs would not settle it, since a cap ended most of these. Raise the caps.".into(),
        Obstacle::UnknownCost => "More runs would not settle it, since a cost is unknown. Every run needs a price.".into(),
        Obstacle::LostRuns if analysis.data.is_imported() => "Fill in the blank scores, and import the table again.".into(),
        Obstacle::LostRuns => {
            "Mend what cost those runs their score, which the caveats name, and begin a new batch.".into()
        }
        Obstacle::BillDisagrees => {
            "More of the same would not settle it. Judge the dearest tasks in a batch of their own.".into()
        }
        Obstacle::UnknownMeasure => {
            "More runs would not settle it while the measure is unknown. `flow-bench regrade` takes it for stored runs, where the data allow.".into()
        }
        Obstacle::Unsure => {
            "Reword the checks that the judge could not decide, which the runs' pages name, and regrade.".into()
        }
        Obstacle::Untested => "To test the change, add tasks that call for the part that changed.".into(),
        Obstacle::NoData => "The two configs need scores on the same tasks.".into(),
    }
}

/// A folder within the current one keeps its way from there. Of any other, only the reader knows where it is. A
/// word that could be taken for markup is left to the terminal too.
fn shareable(path: &str, placeholder: &str) -> String {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    let within = here.and_then(|here| Path::new(path).strip_prefix(here).ok()?.to_str().map(String::from));
    let path = within.as_deref().map_or(path, |within| if within.is_empty() { "." } else { within });
    let is_plain = path.chars().all(|c| c.is_alphanumeric() || " ._-/,@+".contains(c));
    if is_plain && format::without_folders(path) == path { path.into() } else { placeholder.into() }
}

struct Commands<'a> {
    analysis: &'a Analysis,
    config: usize,
    against: usize,
    /// How a path or a name is written, given the placeholder that may stand for it.
    show: fn(&str, &str) -> String,
}

impl Commands<'_> {
    fn of(&self, advice: Advice) -> String {
        let data = &self.analysis.data;
        let folder = |(place, source): (usize, &PathBuf)| {
            let placeholder = if data.is_merged() { format!("BATCH{}", place + 1) } else { "BATCH".into() };
            (self.show)(&source.to_string_lossy(), &placeholder)
        };
        let folders: Vec<_> = data.sources.iter().enumerate().map(folder).collect();
        let Advice::Grow { more_tasks, repeat, more_usd, .. } = advice else {
            let in_waves = if data.batch.looks.is_some() { " --until-decided" } else { "" };
            let budget = if let Advice::Finish { more_usd, .. } = advice {
                self.budget(more_usd)
            } else {
                String::new()
            };
            let finish = |folder: &String| {
                format!("flow-bench matrix --lock {0} --out {0}{in_waves}{budget}", quote(folder))
            };
            return folders.iter().map(finish).collect::<Vec<_>>().join(" && ");
        };
        let configs = data
            .with_ancestors([self.against, self.config])
            .into_iter()
            .map(|place| data.configs[place].as_str());
        let configs = self.word(&configs.collect::<Vec<_>>().join(","), "CONFIGS");
        let tasks = self.analysis.configs[self.config].tasks.keys().map(|&task| data.task_name(task));
        let same_tasks = format!(" --task {}", self.word(&tasks.collect::<Vec<_>>().join(","), "TASKS"));
        let last = folders.last().map_or("", |folder| folder.trim_end_matches('/'));
        if !data.is_imported() && !data.is_merged() && data.batch.derived.is_none() {
            let tasks = if more_tasks == 0 { same_tasks.as_str() } else { "" };
            let budget = self.budget(more_usd);
            return format!(
                "flow-bench matrix --out {} --config {configs}{tasks} --repeat {repeat}{budget}",
                quote(last)
            );
        }

        // No run can be added to these batches, so the new ones get their own.
        let more = quote(&format!("{last}-more"));
        let make = if data.is_imported() {
            format!("flow-bench import runs MORE_RUNS --out {more}")
        } else {
            let made = self.analysis.configs[self.config].tasks.values().copied().min().unwrap_or(0);
            let (tasks, repeat) = match more_tasks {
                0 => (same_tasks.as_str(), repeat.saturating_sub(made).max(1)),
                _ => (" --task NEW_TASKS", repeat),
            };
            let suite = self.word(&data.batch.suite, "SUITE");
            format!(
                "flow-bench matrix --suite {suite} --out {more} --config {configs}{tasks} --repeat {repeat}"
            )
        };
        let all: Vec<_> = folders.iter().map(|folder| quote(folder)).collect();
        format!(
            "{make} && flow-bench report {} {more} --out {}{}",
            all.join(" "),
            quote(&format!("{last}-all")),
            self.terms()
        )
    }

    fn word(&self, text: &str, placeholder: &str) -> String {
        quote(&(self.show)(text, placeholder))
    }

    /// Empty if the batch's own will do.
    fn budget(&self, more_usd: Option<f64>) -> String {
        let Some((budget, more_usd)) = self.analysis.data.batch.budget_usd.zip(more_usd) else {
            return String::new();
        };
        let needed = self.analysis.spend.usd.dollars() + BUDGET_MARGIN * more_usd;
        if needed > budget.dollars() { format!(" --budget-usd {}", needed.ceil()) } else { String::new() }
    }

    /// The flags that ask the same question again, where the batches do not hold it.
    fn terms(&self) -> String {
        let data = &self.analysis.data;
        if !data.batch.worth_given_afterwards {
            return String::new();
        }
        let mut flags = format!(" --baseline {}", self.word(&data.configs[0], "BASELINE"));
        if let Some(rule) = data.batch.worth {
            flags.extend(rule.max_cost.map(|max_cost| format!(" --max-cost {max_cost}")));
            flags += &format!(" --min-gain {}", rule.min_gain);
        }
        flags
    }
}

/// One word of a shell command, with no control character.
fn quote(word: &str) -> String {
    let word = format::one_line(word);
    let is_plain = |part: &str| shlex::try_quote(part).is_ok_and(|quoted| quoted == part);
    // A comma is safe in every shell, though the library quotes it.
    if word.split(',').all(is_plain) {
        return word;
    }
    shlex::try_quote(&word).map(String::from).unwrap_or_default()
}
