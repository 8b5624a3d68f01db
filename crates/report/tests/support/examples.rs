//! Whole batches that exercise every part of a report.

use std::path::Path;

use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::batch::{LockedPack, WorthRule};
use flow_bench_protocol::stored::bill::{Item, ItemKind};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{
    Cap, CheckStatus, DiffStat, FileKind, Flag, FlagKind, LineCounts, Outcome, OwnerBurden, StageResult,
    WorkPlace, WorkPlaceKind,
};
use flow_bench_protocol::stored::stages::{CacheCollapse, Turn};
use flow_bench_protocol::stored::treatment::{Collision, CommandProof, HookProof, SharedHookEvent, Takeover};
use flow_bench_protocol::stored::usage::Usd;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::judging::judge;
use super::{Fixture, end_as, write_run_files};

/// Markup, a Markdown link and table breaker, terminal escapes and a spreadsheet formula. It has no slash, so
/// that it can name a folder.
pub const HOSTILE: &str = "=1+1|\n\"'><img src=x onerror=alert(1)>[a](b)`\u{1b}[2J\u{9b}\u{202e}\u{ffff}";
/// What only free text can hold.
pub const HOSTILE_TEXT: &str = "</pre></style></svg><script>alert(1)</script>![x](https://example.invalid/x)";

const LOOP: [(&str, f64); 6] = [
    ("direct", 0.06),
    ("brainstorming", 0.62),
    ("writing-plans", 0.74),
    ("executing-plans", 2.1),
    ("code-review", 0.55),
    ("finishing-a-branch", 0.21),
];
const STEPS: [(&str, f64); 6] = [
    ("interview", 0.44),
    ("to-spec", 0.33),
    ("to-tickets", 0.29),
    ("implement", 1.25),
    ("code-review", 0.48),
    ("retro", 0.12),
];

/// Four configs, of which `both` stacks two packs and runs once. One run is capped and one is lost.
pub fn typical(rehearsal: bool, repeats: u32) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.batch.rehearsal = rehearsal;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let stacked = [&STEPS[..1], &LOOP[1..2], &STEPS[1..5]].concat();
    let configs = [("bare", &[("direct", 0.48)][..]), ("loop", &LOOP), ("steps", &STEPS), ("both", &stacked)];
    for rep in 1..=repeats {
        for (config, stages) in configs.into_iter().filter(|&(config, _)| config != "both" || rep == 1) {
            let stages: Vec<_> =
                stages.iter().map(|&(name, usd)| (name, usd * random.random_range(0.7..1.3))).collect();
            let passed = random.random_range(if config == "bare" { 2..=4 } else { 3..=5 });
            flesh_out(fixture.staged_run(config, "F1", passed, &stages), &mut random);
        }
    }
    end_as(fixture.run("steps", 0, 0.2), Outcome::Infrastructure);
    let capped = &mut fixture.records[1];
    end_as(capped, Outcome::Capped);
    capped.score.cap = Some(Cap::DriverTurns);
    let collapse = CacheCollapse { seq: 9, turn: 3, lost_tokens: 41_000, extra_usd: Some(0.14.into()) };
    capped.stages.cache_collapses.push(collapse);
    stack(&mut fixture.records[3]);
    for (config, packs) in
        [("loop", &["looper"][..]), ("steps", &["stepper"]), ("both", &["looper", "stepper"])]
    {
        fixture.batch.lock.configs[config].packs = packs.iter().map(|&pack| pack.into()).collect();
        fixture.batch.lock.packs.insert(packs[0].into(), pack(packs[0]));
    }
    fixture
}

/// Twelve tasks and a rule. `lean` is worth it, and `lavish` was stopped halfway.
pub fn decided() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.batch.worth = Some(WorthRule::of_score(Some(1.5), 10.0));
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for number in 0..12 {
        let task = format!("task-{number}");
        for (config, passed, usd) in [("bare", 0..=2, 1.0), ("lean", 4..=5, 1.1), ("lavish", 3..=5, 6.0)] {
            if config == "lavish" && number >= 6 {
                fixture.plan(config, &task);
            } else {
                let stages = [("direct", usd * random.random_range(0.8..1.2))];
                fixture.staged_run(config, &task, random.random_range(passed), &stages);
            }
        }
    }
    flow_bench_verdict::looks::plan_looks(&mut fixture.batch, &[]).unwrap();
    fixture
}

/// Twelve tasks, and two forks of a pack. The model meets the shorter review in eight, and the other edit in none.
pub fn forked() -> Fixture {
    let mut fixture = Fixture::new();
    let mut random = ChaCha8Rng::seed_from_u64(3);
    for number in 0..12 {
        let task = format!("task-{number}");
        let size = random.random_range(0.6..1.6);
        let passed = random.random_range(4..=5);
        fixture.staged_run("bare", &task, random.random_range(0..=3), &[("direct", size)]);
        let stages = [("writing-plans", 0.5), ("implement", 1.0), ("code-review", 0.9)];
        fixture.staged_run("released", &task, passed, &stages.map(|(name, usd)| (name, usd * size)));
        let review = size * random.random_range(0.1..0.3);
        fixture.fork("short-review", "released", &task, (number % 3 > 0).then_some((passed, review)));
        fixture.fork("new-debugging", "released", &task, None);
    }
    for config in ["released", "short-review", "new-debugging"] {
        fixture.batch.lock.configs[config].packs = vec![config.into()];
        fixture.batch.lock.packs.insert(config.into(), pack(config));
    }
    fixture
}

/// The confirmation of a trim on 48 tasks, of a pack whose stages are in no phase.
pub fn trimmed() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.batch.phases.clear();
    fixture.batch.baseline = Some("kit-whole".into());
    fixture.batch.worth = Some(WorthRule::of_score(Some(1.0), -10.0));
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let stages = [("ponder", 0.9), ("plan-work", 0.3), ("build", 1.1), ("polish", 0.4)];
    for number in 0..48 {
        let (size, passed) = (random.random_range(0.6..1.6), random.random_range(3..=5));
        for (config, stages) in [("kit-whole", &stages[..]), ("kit-trimmed", &stages[1..3])] {
            let stages: Vec<_> = stages
                .iter()
                .map(|&(name, usd)| (name, usd * size * random.random_range(0.9..1.1)))
                .collect();
            itemise(fixture.staged_run(config, &format!("task-{number}"), passed, &stages));
            fixture.batch.lock.configs[config].packs = vec![config.into()];
            fixture.batch.lock.packs.insert(config.into(), pack(config));
        }
    }
    let part = |name: &str| json!({"kind": "skill", "pack": "kit", "name": name});
    let trial = |without: &[&str], saving: f64, gain: f64| {
        json!({
            "without": without.iter().map(|name| part(name)).collect::<Vec<_>>(), "pairs": 48,
            "saving": saving, "saving_interval": [saving - 0.03, saving + 0.03],
            "gain": gain, "gain_interval": [gain - 0.11, gain + 0.11],
        })
    };
    let rows = stages.into_iter().zip([0.0, -0.2, -0.6, 0.0]).map(|((name, usd), gain)| {
        json!({"part": part(name), "runs": 48, "usd": usd, "trial": trial(&[name], usd / 2.7, gain)})
    });
    fixture.trim = Some(json!({
        "version": 1, "finished": true, "config": "kit", "runs": 48,
        "dropped": [part("polish"), part("ponder")],
        "confirmation": {"configs": ["kit-trimmed", "kit-whole"]},
        "parts": rows.collect::<Vec<_>>(),
        "combinations": [trial(&["polish", "ponder"], 0.48, 0.0)],
        "warnings": ["build still refers to ponder, which is dropped."],
    }));
    fixture
}

/// A skill's 24 cases, whose checks a judge answered.
pub fn judged() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.batch.worth = Some(WorthRule::of_score(Some(3.0), 10.0));
    let mut random = ChaCha8Rng::seed_from_u64(6);
    for number in 0..24 {
        for (config, stage, passed, usd) in
            [("bare", "direct", 1..=3, 0.2), ("pack", "release-notes", 3..=5, 0.3)]
        {
            let stages = [(stage, usd * random.random_range(0.8..1.2))];
            let record =
                fixture.staged_run(config, &format!("case-{number}"), random.random_range(passed), &stages);
            itemise(record);
            judge(record, 0);
        }
    }
    fixture.batch.lock.configs["pack"].packs = vec!["release-notes".into()];
    fixture.batch.lock.packs.insert("release-notes".into(), pack("release-notes"));
    fixture
}

/// Ten tasks on which a pack changes the tests and the footprint, and not the score.
pub fn measured() -> Fixture {
    let mut fixture = Fixture::new();
    let mut random = ChaCha8Rng::seed_from_u64(4);
    for number in 0..10 {
        for (config, care, size) in [("bare", 0.1, 1.6), ("test-first", 0.95, 0.9)] {
            let stages = [("direct", (1.0 + care) * random.random_range(0.8..1.2))];
            let record =
                fixture.staged_run(config, &format!("task-{number}"), random.random_range(3..=5), &stages);
            for name in ["tests_fail_before", "test_first"] {
                super::measure(record, name, f64::from(random.random_bool(care)));
            }
            super::measure(
                record,
                "mutants_killed",
                (number > 0).then(|| care * random.random_range(0.6..1.0)),
            );
            super::measure(record, "footprint", size * random.random_range(0.8..1.2));
            super::measure(record, "verified", f64::from(random.random_bool(0.7)));
            super::measure(record, "added_dependency", 0.0);
            super::measure(
                record,
                "review_changed",
                (care > 0.5).then(|| f64::from(random.random_bool(0.4))),
            );
        }
    }
    fixture.batch.lock.configs["test-first"].packs = vec!["tdd".into()];
    fixture.batch.lock.packs.insert("tdd".into(), pack("tdd"));
    fixture
}

/// Eight configs on twelve tasks, whose long names differ only in the middle. Some runs fail, and the dearest
/// config is mostly capped.
pub fn crowded() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.batch.worth = Some(WorthRule::of_score(Some(2.0), 10.0));
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let kinds = [
        ("inline", 5..=5, 0.16),
        ("subagent", 3..=5, 0.9),
        ("parallel", 2..=4, 0.6),
        ("no", 1..=4, 0.15),
        ("double", 2..=4, 1.1),
        ("strict", 0..=3, 0.4),
        ("endless", 0..=2, 2.2),
    ];
    for number in 0..12 {
        let task = format!("invoices-allow-partial-payment-{number}-in-the-billing-service");
        for rep in 0..3 {
            let direct = [("direct", 0.48 * random.random_range(0.7..1.3))];
            flesh_out(fixture.staged_run("bare", &task, random.random_range(1..=4), &direct), &mut random);
            for (kind, passed, scale) in kinds.clone() {
                let config = format!("looper-6.2.0-with-{kind}-review-on-the-larger-model");
                let stages = LOOP.map(|(name, usd)| (name, usd * scale * random.random_range(0.7..1.3)));
                let record = fixture.staged_run(&config, &task, random.random_range(passed), &stages);
                flesh_out(record, &mut random);
                if kind == "endless" && rep > 0 {
                    end_as(record, Outcome::Capped);
                    record.score.cap = Some(Cap::Usd);
                } else if kind == "strict" && rep == 0 && number % 3 == 0 {
                    end_as(record, Outcome::Failed);
                    record.score.reason = Some("the prompt is too long".into());
                }
                fixture.batch.lock.configs[&config].packs = vec!["looper".into()];
            }
        }
    }
    fixture.batch.lock.packs.insert("looper".into(), pack("looper"));
    fixture
}

/// [`HOSTILE`] wherever a suite, a pack or an agent chooses the text.
pub fn hostile() -> Fixture {
    let mut fixture = Fixture::new();
    let text = format!("{HOSTILE}{HOSTILE_TEXT}");
    fixture.batch.suite = text.clone();
    fixture.batch.id = text.clone();
    fixture.batch.phases.insert(text.clone(), vec![HOSTILE.into()]);
    fixture.batch.lock.packs.insert(text.clone(), LockedPack { stand_in: true, ..pack(&text) });
    for usd in [1.0, 1.1, 0.9] {
        fixture.staged_run("bare", "@SUM(A1)", 3, &[("direct", usd)]);
        let record = fixture.staged_run(HOSTILE, "@SUM(A1)", 3, &[(HOSTILE, 9.0 * usd), (HOSTILE_TEXT, usd)]);
        record.score.flags.push(Flag { kind: FlagKind::FlowNotFollowed, detail: text.clone() });
        record.score.grade.requirements[0].id = text.clone();
        record.score.work =
            Some(WorkPlace { kind: WorkPlaceKind::Branch, name: text.clone(), uncommitted: false });
        record.score.grade.requirements[4].message = Some(text.clone());
        itemise(record);
        record.treatment.offered.push(text.clone());
        record.stages.absent.push(text.clone());
        record.stages.caveats.push(text.clone());
        record.stages.models.insert(text.clone(), Default::default());
        record.treatment.failed_skill_calls.push(text.clone());
        record.treatment.collisions.push(Collision {
            name: text.clone(),
            sources: vec![text.clone()],
            winner: None,
        });
    }
    fixture.batch.lock.configs[HOSTILE].model = text;
    fixture.plan(HOSTILE, "@SUM(A1)");
    fixture
}

/// The logs, and the folders of the first `runs` runs.
pub fn write_with_files(fixture: &Fixture, dir: &Path, runs: usize, said: &str) {
    fixture.write(dir);
    fixture.records.iter().take(runs).for_each(|record| write_run_files(dir, record, said));
}

fn flesh_out(record: &mut RunRecord, random: &mut ChaCha8Rng) {
    itemise(record);
    let has_pack = record.config != "bare";
    let replies = if has_pack { random.random_range(6..12) } else { 0 };
    let (score, stages) = (&mut record.score, &mut record.stages);
    score.owner = OwnerBurden { replies, words_read: 140 + u64::from(replies) * 420 };
    score.work =
        Some(WorkPlace { kind: WorkPlaceKind::WorkCopy, name: "/repo".into(), uncommitted: !has_pack });
    score
        .grade
        .requirements
        .iter_mut()
        .for_each(|check| check.told = Some(has_pack && random.random_bool(0.7)));
    let source = LineCounts { added: random.random_range(80..140), removed: 12, files: 5 };
    score.grade.diff = Some(DiffStat { all: source, by_kind: [(FileKind::Source, source)].into() });
    score.grade.typecheck = Some(true);
    score.grade.tests_added = Some(random.random_range(2..9));
    stages.owner.usd = Some((f64::from(replies) * 0.01).into());
    stages.usd_cold = stages.total.usd.map(|usd| usd + 0.05.into());
    stages.cli_usd = stages.total.usd;
    stages.first_prompt_tokens = Some(if has_pack { 17_900 } else { 15_200 });
    stages.turns = (0..=replies).map(|turn| Turn { turn: turn + 1, step: 1, ..Turn::default() }).collect();
    if has_pack {
        record.treatment.offered = (1..=14).map(|number| format!("skill-number-{number}")).collect();
    }
    if record.config == "loop" {
        let hook =
            HookProof { event: "SessionStart".into(), excerpt: "Use".into(), chars: 900, delivered: true };
        record.treatment.hooks.push(hook);
    } else if has_pack {
        stages.absent.push("pr".into());
        let file = Some("skills/interview/SKILL.md".into());
        record.treatment.commands.push(CommandProof {
            command: "interview".into(),
            pack: Some("stepper".into()),
            file,
        });
    }
}

/// Gives it a bill, and a result for each stage. The dearest stage does all the work.
fn itemise(record: &mut RunRecord) {
    let (score, stages) = (&mut record.score, &mut record.stages);
    let skills = stages.stages.iter().map(|stage| stage.name.clone()).filter(|name| name != "direct");
    stages.skills = skills.collect();
    let mut shares = vec![
        (ItemKind::Tool, "Bash".to_owned(), 30),
        (ItemKind::Output, "generated".into(), 25),
        (ItemKind::Cli, "prompt and tools".into(), 20),
        (ItemKind::Output, "read back".into(), 10),
        (ItemKind::SkillList, "list of skills".into(), 4),
    ];
    shares.extend(stages.skills.iter().map(|skill| (ItemKind::Skill, skill.clone(), 3)));
    let whole: i64 = shares.iter().map(|(.., share)| share).sum();
    let total = stages.total.usd.unwrap().pico();
    for (kind, name, share) in shares {
        let estimated = name != "generated";
        stages.items.push(Item {
            kind,
            name,
            usd: Some(Usd::from_pico(total / whole * share)),
            reread_usd: Some(Usd::from_pico(if estimated { total / whole * share / 2 } else { 0 })),
            tokens: 900 * share as u64,
            times: (kind == ItemKind::Skill).then_some(1),
            estimated,
        });
    }

    let dearest = stages.stages.iter().map(|stage| stage.usage.usd).max().unwrap();
    let (mut usd, mut passed) = (Usd::ZERO, 0);
    for stage in &stages.stages {
        let changed = stage.usage.usd == dearest;
        usd += stage.usage.usd.unwrap();
        if changed {
            passed = score.grade.hidden.unwrap().passed;
        }
        score.progress.push(StageResult {
            stage: stage.name.clone(),
            usd: Some(usd),
            passed: Some(passed),
            changed,
            broke: false,
        });
    }
    for check in score.grade.requirements.iter_mut().filter(|check| check.status != CheckStatus::Passed) {
        check.message.get_or_insert("AssertionError: expected 40 to be 60".into());
    }
}

fn stack(record: &mut RunRecord) {
    let packs = vec!["looper".to_owned(), "stepper".to_owned()];
    let treatment = &mut record.treatment;
    let winner = Some("stepper".into());
    treatment.collisions.push(Collision { name: "code-review".into(), sources: packs.clone(), winner });
    treatment.shared_hook_events.push(SharedHookEvent { event: "SessionStart".into(), packs });
    treatment.takeovers.push(Takeover {
        step: 1,
        led_by: "interview".into(),
        led_by_pack: "stepper".into(),
        skill: "brainstorming".into(),
        pack: "looper".into(),
    });
}

fn pack(name: &str) -> LockedPack {
    LockedPack {
        source: format!("packs/{name}"),
        release: Some("v1.0.0".into()),
        commit: None,
        stand_in: false,
        files: Digest::of(name),
        added_files: None,
        install: Default::default(),
        skills: Vec::new(),
        hook_events: Vec::new(),
        plugin_commit: None,
        servers: Vec::new(),
        setup: None,
        command: None,
        packages: Default::default(),
    }
}
