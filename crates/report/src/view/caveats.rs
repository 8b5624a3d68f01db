//! What a reader should know before trusting the figures.

use flow_bench_base::text::count;
use flow_bench_protocol::job::grading::GRADING_RULES;
use flow_bench_protocol::stored::batch::{RESULTS_LOG, SPEND_LOG};
use flow_bench_protocol::stored::config::{Config, OwnerKind};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{CheckStatus, Outcome};
use flow_bench_protocol::stored::usage::Usage;
use flow_bench_verdict::bounds::UNFINISHED_FACTOR;
use flow_bench_verdict::counts::went_live_early;
use indexmap::IndexMap;

use super::runs::{named, runs_by};
use crate::analysis::dataset::Run;
use crate::analysis::identity::Subject;
use crate::analysis::metric::Metric;
use crate::analysis::trim::TRIM_FILE;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;

/// Parts that miss their total by more than this share of it are worth a word.
const TOLERANCE: f64 = 0.005;

/// The gravest first.
pub fn all(analysis: &Analysis) -> Vec<String> {
    let mut caveats = [
        super::earlier::changes(analysis),
        about_the_logs(analysis),
        about_batches(analysis),
        about_versions(analysis),
        about_configs(analysis),
        about_runs(analysis),
        about_lost_runs(analysis),
        Vec::from_iter(about_unpassed_tests(analysis)),
    ]
    .concat();
    if !analysis.data.batch.searched.is_empty() {
        let configs = count(analysis.data.batch.searched.len(), "config");
        caveats.push(format!(
            "The runs of {configs} by which trim picked the lighter pack count only in the spend and in its own table."
        ));
    }
    if analysis.data.smoke_runs > 0 {
        caveats.push(format!("The figures leave out {}.", count(analysis.data.smoke_runs, "smoke run")));
    }
    if let Some(Err(_)) = analysis.trim {
        caveats.push(format!(
            "{TRIM_FILE} cannot be read, so what trim found is not shown. Running trim again rewrites it."
        ));
    }
    caveats
}

/// A test that every config fails tells none from another, and may ask for what nobody was told.
fn about_unpassed_tests(analysis: &Analysis) -> Option<String> {
    let mut tallies: IndexMap<(&str, &str), (usize, bool)> = IndexMap::new();
    for Run { record, .. } in analysis.data.runs.iter().filter(|run| run.is_scored()) {
        for check in record.score.grade.requirements.iter().filter(|check| !check.tests.is_empty()) {
            let (runs, was_passed) = tallies.entry((&record.task, &check.id)).or_default();
            *runs += 1;
            *was_passed |= check.status == CheckStatus::Passed;
        }
    }
    tallies.retain(|_, (runs, was_passed)| *runs > 1 && !*was_passed);
    tallies.sort_keys();
    let name = |(task, test): &(&str, &str)| format!("{} ({})", format::name(test), format::name(task));
    let names: Vec<String> = tallies.keys().map(name).collect();
    (!names.is_empty()).then(|| {
        format!("No run passed {}. Check that the task or its brief asks for that.", format::list(&names, 8))
    })
}

fn about_the_logs(analysis: &Analysis) -> Vec<String> {
    let data = &analysis.data;
    let mut caveats = Vec::new();
    if !data.missing.is_empty() {
        let names: Vec<_> = data.missing.iter().map(|run| format::name(&run.name)).collect();
        caveats.push(format!("The batch is partial. Still missing: {}.", format::list(&names, 3)));
    }
    for (file, torn) in [(RESULTS_LOG, data.torn), (SPEND_LOG, analysis.spend.torn)] {
        if let Some(line) = torn {
            caveats.push(format!("The last line of {file} ({line}) was cut short and is left out."));
        }
    }
    let open_leases = analysis.spend.open_leases.iter();
    let attempts: Vec<_> = open_leases
        .map(|lease| format!("{} on {}", format::name(&lease.run), format::name(&lease.worker)))
        .collect();
    if !attempts.is_empty() {
        caveats.push(format!(
            "The total spend is a lower bound, since a worker stopped, or is still at work, with requests that \
             may be in no log: {}.",
            format::list(&attempts, 3)
        ));
    }
    let stand_ins = data.batch.lock.packs.iter().filter(|(_, pack)| pack.stand_in);
    let stand_ins: Vec<_> = stand_ins.map(|(name, _)| format::name(name)).collect();
    if !stand_ins.is_empty() {
        caveats.push(format!("A small stand-in took the place of the real {}.", format::list(&stand_ins, 3)));
    }
    caveats
}

fn about_lost_runs(analysis: &Analysis) -> Vec<String> {
    let contests = analysis.decision.contests.iter().flatten();
    if analysis.rehearsal || contests.flat_map(|contest| contest.counts).all(|counts| counts.lost() == 0) {
        return Vec::new();
    }
    vec![format!(
        "Each verdict holds whatever the runs without a score would have scored, and if an unfinished one had cost \
         up to {UNFINISHED_FACTOR} times more or less than its like."
    )]
}

/// What kept the runs of several batches apart.
fn about_batches(analysis: &Analysis) -> Vec<String> {
    let mut caveats = Vec::new();
    for difference in &analysis.differences {
        let name = format::name(&difference.name);
        let from = format::name(&difference.from);
        let settings = format::one_line(&format::list(&difference.settings, 6));
        caveats.push(match difference.subject {
            Subject::Config => format!("{name} is not pooled with {from}, since it differs in {settings}."),
            Subject::Task => {
                format!("Task {name} is not paired with {from}, since it differs in {settings}.")
            }
            Subject::Batch => {
                format!("The batch {name} differs from {from} in {settings}, which may explain a gap.")
            }
        });
    }
    let data = &analysis.data;
    if data.batch.imported.is_none() && data.runs.iter().any(|run| run.imported.is_some()) {
        caveats.push("Imported tasks are paired by name alone.".into());
    }
    caveats
}

/// Runs that were graded or made in different ways, and are pooled all the same.
fn about_versions(analysis: &Analysis) -> Vec<String> {
    let data = &analysis.data;
    let scored = || data.runs.iter().filter(|run| run.is_scored());
    let mut caveats = Vec::new();

    let by_rules = runs_by(scored(), |run| run.record.score.grade.rules());
    let fix = "`flow-bench regrade` grades them all by today's rules, for free";
    if by_rules.len() > 1 {
        let groups: Vec<_> =
            by_rules.iter().map(|(rules, runs)| format!("version {rules} ({})", named(runs))).collect();
        caveats.push(format!("Runs were graded by different rules: {}. {fix}.", groups.join("; ")));
    } else if !analysis.rehearsal && by_rules.keys().any(|&rules| rules < GRADING_RULES) {
        caveats.push(format!("The runs were graded by older rules, which can give a wrong score. {fix}."));
    }

    if analysis.judges.len() > 1 {
        caveats.push("The runs were not all judged by the same model, which may explain a gap.".into());
    }

    let by_version = runs_by(scored().filter(|run| run.imported.is_none()), |run| {
        [run.record.flow_bench.as_ref().unwrap_or(&data.batch.flow_bench)]
    });
    if by_version.len() > 1 {
        let groups: Vec<_> = by_version
            .iter()
            .map(|(version, runs)| format!("{} ({})", format::name(version), named(runs)))
            .collect();
        caveats.push(format!("Runs were made by different versions of flow-bench: {}.", groups.join("; ")));
    }
    if let Some((began_on, resumed_on)) =
        data.batch.lock.platform.as_ref().zip(data.batch.resumed_on.as_ref())
    {
        let differences = began_on.differences(resumed_on).join("; ");
        caveats.push(format!("It was resumed in another sandbox: {differences}."));
    }
    caveats
}

fn about_runs(analysis: &Analysis) -> Vec<String> {
    type Applies = fn(&RunRecord) -> bool;
    // Each follows words such as “2 runs were”.
    let kinds: [(&str, Applies); 16] = [
        (
            "left out as ungraded, until `flow-bench regrade` or the same `matrix` command grades it for free",
            |r| r.outcome == Outcome::Ungraded && r.score.grade.judged.is_none(),
        ),
        ("scored without a check that the judge could not decide, and each verdict holds either way", |r| {
            r.score.grade.judged.as_ref().is_some_and(|judged| judged.unsure() > 0)
        }),
        ("left out as invalid, since the treatment did not reach the model", |r| {
            r.outcome == Outcome::Invalid
        }),
        ("left out after an infrastructure failure", |r| r.outcome == Outcome::Infrastructure),
        ("left out as cancelled", |r| r.outcome == Outcome::Cancelled),
        ("ended by a cap, and scored as far as the work got", |r| r.outcome == Outcome::Capped),
        ("ended by the agent's own failure, and scored as far as the work got", |r| {
            r.outcome == Outcome::Failed
        }),
        ("not graded, and so left out of the scores", |r| {
            r.outcome.is_scored() && r.score.grade.hidden.is_none() && r.skill_grade().is_none()
        }),
        ("unpriced, and so left out of the costs", |r| r.outcome.is_scored() && r.stages.total.usd.is_none()),
        ("sent a response that broke off, so cost and tokens are a lower bound (≥)", |r| {
            r.outcome.is_scored() && r.stages.incomplete_requests > 0
        }),
        ("stored with stages that do not sum to the whole cost", |r| {
            r.outcome.is_scored() && stages_miss_total(r)
        }),
        ("made dearer by a cache that collapsed", |r| {
            r.outcome.is_scored() && !r.stages.cache_collapses.is_empty()
        }),
        ("flagged, as the notes on runs explain", |r| {
            r.outcome.is_scored() && !(r.score.flags.is_empty() && r.stages.caveats.is_empty())
        }),
        ("interrupted and resumed, with the figures of an unbroken run", |r| {
            r.outcome.is_scored() && r.stages.resumed.is_some()
        }),
        ("sent live early after a break, so part of the work was tried twice", |r| {
            r.outcome.is_scored() && went_live_early(r)
        }),
        ("tried more than once, and only the last attempt is in the figures", |r| {
            r.attempt > 1 && r.stages.resumed.is_none()
        }),
    ];
    let sentence = |(what, applies): (&str, Applies)| {
        let runs: Vec<_> =
            analysis.data.runs.iter().filter(|run| run.imported.is_none() && applies(&run.record)).collect();
        (!runs.is_empty()).then(|| format!("{} {what}: {}.", runs_were(runs.len()), named(&runs)))
    };
    let mut caveats = about_empty_cells(analysis);
    // An imported run does not say how it ended.
    if !analysis.data.is_imported() {
        caveats.extend(kinds.into_iter().filter_map(sentence));
    }
    caveats
}

fn runs_were(runs: usize) -> String {
    format!("{} {}", count(runs, "run"), if runs == 1 { "was" } else { "were" })
}

fn about_empty_cells(analysis: &Analysis) -> Vec<String> {
    let imported: Vec<&Run> = analysis.data.runs.iter().filter(|run| run.imported.is_some()).collect();
    let mut caveats = Vec::new();
    for metric in [Metric::Score, Metric::Usd, Metric::Wall] {
        let unknown: Vec<_> = imported.iter().copied().filter(|run| metric.of(run).is_none()).collect();
        let what = metric.label().to_lowercase();
        let were = runs_were(unknown.len());
        match unknown.len() {
            0 => {}
            all if all == imported.len() => caveats.push(format!("The imported runs have no {what}.")),
            _ if metric == Metric::Score => {
                caveats.push(format!("{were} not scored, since the table has no score: {}.", named(&unknown)))
            }
            _ => caveats.push(format!(
                "{were} imported without a {what}, and left out of that figure: {}.",
                named(&unknown)
            )),
        }
    }
    caveats
}

fn stages_miss_total(record: &RunRecord) -> bool {
    let parts: Usage = record.stages.stages.iter().map(|stage| stage.usage).sum();
    let both = parts.usd.zip(record.stages.total.usd);
    both.is_some_and(|(parts, total)| (parts - total).dollars().abs() > TOLERANCE * total.dollars())
}

fn about_configs(analysis: &Analysis) -> Vec<String> {
    let lock = &analysis.data.batch.lock;
    let tasks = analysis.data.scored_tasks().len();
    let mut caveats = Vec::new();
    let mut note = |[before, after]: [&str; 2], applies: &dyn Fn(&ConfigFigures) -> bool| {
        let ids = analysis.configs.iter().filter(|config| config.counts.scored() > 0 && applies(config));
        let ids: Vec<_> = ids.map(|config| format::name(&config.id)).collect();
        if !ids.is_empty() {
            caveats.push(format!("{before} {}{after}.", format::list(&ids, 3)));
        }
    };
    note(["A cap ended most runs of", ", and such a config is not ranked"], &|config| {
        config.counts.is_mostly_capped()
    });
    note(["Only some tasks have scores of", ", so compare only on those"], &|config| {
        config.tasks.len() < tasks
    });
    note(["A step of", " runs in one repetition only, and its share is in the means"], &|config| {
        let steps = lock.configs.get(&config.id).map_or(&[][..], |config| &config.steps);
        config.counts.scored() > 1 && steps.iter().any(|step| step.only_rep.is_some() && !step.absent)
    });
    if let Some(baseline) = analysis.baseline() {
        for (setting, differs) in SETTINGS {
            note(["The baseline differs from", &format!(" in {setting} too")], &|config| {
                let theirs = &analysis.baseline_of(config).unwrap_or(baseline).id;
                let pair = lock.configs.get(&config.id).zip(lock.configs.get(theirs));
                pair.is_some_and(|(ours, theirs)| differs(ours, theirs))
            });
        }
        let score = baseline.sample(Metric::Score);
        let is_perfect = score.runs() > 0 && score.mean() == score.ceiling();
        if is_perfect && !analysis.rehearsal && !analysis.challengers().is_empty() {
            let baseline = format::name(&baseline.id);
            caveats
                .push(format!("{baseline} passed every requirement every time, so no config can do better."));
        }
    }
    caveats
}

type Differs = fn(&Config, &Config) -> bool;

/// What, beside packs and steps, could explain a gap.
const SETTINGS: [(&str, Differs); 7] = [
    ("its agent", |ours, theirs| ours.agent != theirs.agent),
    ("its model", |ours, theirs| ours.model != theirs.model),
    ("its API", |ours, theirs| ours.model == theirs.model && ours.api() != theirs.api()),
    ("its cache lifetime", |ours, theirs| ours.cache_ttl != theirs.cache_ttl),
    ("its caps", |ours, theirs| ours.caps != theirs.caps),
    ("its tools", |ours, theirs| {
        ours.allowed_tools != theirs.allowed_tools || ours.web_tools != theirs.web_tools
    }),
    ("its owner", |ours, theirs| {
        ours.owner != theirs.owner
            || (ours.owner == OwnerKind::Model && ours.owner_model != theirs.owner_model)
    }),
];
