//! Makes a batch of superpowers-bench's results. What that tool did not record stays unknown.

mod published;

use std::collections::HashSet;
use std::path::Path;

use flow_bench_agents::cli::registry;
use flow_bench_protocol::stored::batch::{BATCH_FILE, Batch, PlannedRun};
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::selection::{
    Condition, Detection, Expectation, Selection, SelectionRecord, SkillGrade,
};
use indexmap::IndexMap;

use self::published::PublishedRun;
use crate::failure::{Failure, Result};
use crate::import::unknown;
use crate::suite::name_problem;
use crate::suite::selection::files::{
    CONDITIONS_FILE, ConditionEntry, ConditionsFile, TASKS_FILE, TasksFile,
};
use crate::suite::settings::yaml::YamlFile;

/// `source` is that tool's checkout, its `results/`, or its `results.jsonl`.
pub fn read(source: &Path) -> Result<(Batch, Vec<RunRecord>)> {
    let results = if source.join("results").is_dir() { source.join("results") } else { source.into() };
    let folder = if results.is_dir() { &results } else { results.parent().unwrap_or(&results) };
    if folder.join(BATCH_FILE).exists() {
        return Err(
            Failure::at(source, "this is a batch of flow-bench already").hint("use `flow-bench report`")
        );
    }
    let mut runs = published::read(&results)?;
    let (conditions, task_order) = read_config(&folder.join("../config"))?;
    runs.sort_by_cached_key(|run| {
        let condition = conditions.get_index_of(&run.condition).unwrap_or(usize::MAX);
        (condition, run.condition.clone(), run.run)
    });

    let mut import = Import::default();
    for run in runs {
        let entry = conditions.get(&run.condition);
        import.add(run, entry)?;
    }
    let rank = |task: &String| task_order.iter().position(|listed| listed == task).unwrap_or(usize::MAX);
    import.selection.tasks.sort_by_cached_key(|task, _| (rank(task), task.clone()));
    Ok(import.finish())
}

/// The conditions, and the tasks' order, as far as that tool's `config/` is at hand.
fn read_config(folder: &Path) -> Result<(IndexMap<String, ConditionEntry>, Vec<String>)> {
    let read = |name: &str| {
        Some(folder.join(name)).filter(|path| path.exists()).map(|path| YamlFile::read(&path)).transpose()
    };
    let conditions = read(CONDITIONS_FILE)?.map(|yaml| yaml.parse::<ConditionsFile>()).transpose()?;
    let tasks = read(TASKS_FILE)?.map(|yaml| yaml.parse::<TasksFile>()).transpose()?;
    Ok((
        conditions.map(|file| file.conditions).unwrap_or_default(),
        tasks.map(|file| file.tasks.into_keys().collect()).unwrap_or_default(),
    ))
}

#[derive(Default)]
struct Import {
    configs: IndexMap<String, Config>,
    selection: Selection,
    records: Vec<RunRecord>,
    names: HashSet<String>,
}

impl Import {
    fn add(&mut self, run: PublishedRun, entry: Option<&ConditionEntry>) -> Result<()> {
        let unlike = |what: String| {
            Failure::input(format!("{}: {what}", run.place)).hint("import unlike runs into separate batches")
        };
        if let Some(problem) = name_problem(&run.condition).or(name_problem(&run.task)) {
            return Err(
                Failure::input(format!("{}: {problem}", run.place)).hint("rename its condition or task")
            );
        }
        let config = config(&run, entry)?;
        if *self.configs.entry(run.condition.clone()).or_insert_with(|| config.clone()) != config {
            return Err(unlike(format!("another run of {} has another agent or model", run.condition)));
        }
        let triggered = entry.map_or(run.condition.ends_with("-triggered"), |entry| entry.triggered);
        self.selection.conditions.insert(run.condition.clone(), Condition { triggered, hook: false });
        let expectation =
            Expectation { expected_skills: run.grade.expected.clone(), ..Expectation::default() };
        if *self.selection.tasks.entry(run.task.clone()).or_insert_with(|| expectation.clone()) != expectation
        {
            return Err(unlike(format!("another run of {} expects other skills", run.task)));
        }
        let grade = regrade(&run, &expectation)?;

        // That tool's `matrix --repeat` numbers every repetition 1.
        let name_of = |rep: u32| format!("{}-{}-r{rep}", run.condition, run.task);
        let is_free = |rep: &u32| !self.names.contains(&name_of(*rep).to_lowercase());
        let rep =
            (run.run.max(1)..=u32::MAX).find(is_free).ok_or_else(|| unlike("its number is taken".into()))?;
        let name = name_of(rep);
        self.names.insert(name.to_lowercase());
        self.records.push(record(name, rep, run, &config, grade));
        Ok(())
    }

    fn finish(self) -> (Batch, Vec<RunRecord>) {
        let Self { configs, selection, records, .. } = self;
        let planned = |record: &RunRecord| PlannedRun {
            name: record.name.clone(),
            config: record.config.clone(),
            task: record.task.clone(),
            rep: record.rep,
        };
        let mut lock = unknown::lock(configs, selection.tasks.keys().map(String::as_str));
        lock.selection = Some(Selection { imported: true, detection: Detection::Fingerprints, ..selection });
        let id = uuid::Uuid::new_v4().simple().to_string();
        let mut batch = Batch::new(id, "superpowers-bench (imported)".into(), lock);
        batch.runs = records.iter().map(planned).collect();
        (batch, records)
    }
}

fn config(run: &PublishedRun, entry: Option<&ConditionEntry>) -> Result<Config> {
    let by_name = registry::ALL
        .iter()
        .map(|cli| cli.profile().kind)
        .find(|agent| run.condition.starts_with(&agent.to_string()));
    let agent = run.logged.agent.or(entry.and_then(|entry| entry.agent)).or(by_name).ok_or_else(|| {
        Failure::input(format!("{}: nothing says which agent {} ran", run.place, run.condition))
            .hint(format!("list it in config/{CONDITIONS_FILE}, beside the results"))
    })?;
    let model = run.logged.model.as_deref().or(entry.and_then(|entry| entry.model.as_deref()));
    Ok(unknown::config(agent, model))
}

/// Figures that do not follow from the run's own lists are refused, since either could be the wrong one.
fn regrade(run: &PublishedRun, expectation: &Expectation) -> Result<SkillGrade> {
    let (theirs, ours) = (&run.grade, expectation.grade(&run.grade.detected));
    let pairs = [(theirs.precision, ours.precision), (theirs.recall, ours.recall), (theirs.f1, ours.f1)];
    if theirs.pass == ours.pass && pairs.iter().all(|(theirs, ours)| (theirs - ours).abs() < 0.005) {
        return Ok(ours);
    }
    Err(Failure::input(format!(
        "{}: its `expected` and `detected` give precision {}, recall {}, f1 {} and pass {}, which is not what it says",
        run.place, ours.precision, ours.recall, ours.f1, ours.pass
    ))
    .hint("restore it from a copy, or delete it"))
}

fn record(name: String, rep: u32, run: PublishedRun, config: &Config, grade: SkillGrade) -> RunRecord {
    let logged = run.logged;
    let planned = PlannedRun { name, config: run.condition.clone(), task: run.task, rep };
    let mut record = unknown::record(planned, "superpowers-bench");
    record.timestamp = logged.timestamp.unwrap_or_else(jiff::Timestamp::now);
    record.stages.total.wall_s = logged.usage.wall_clock_seconds.unwrap_or(0.0);
    record.selection = Some(SelectionRecord {
        condition: run.condition,
        run: rep,
        model: config.model.clone(),
        agent: config.agent,
        usage: logged.usage,
        detected_skills: logged.detected_skills.unwrap_or(run.grade.detected),
        grade: Some(grade),
        agent_output_truncated: logged.agent_output_truncated,
    });
    record
}
