//! Several batches as one. Configs and tasks of one name are pooled only if nothing that counts differs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::batch::{Growth, PlannedRun};
use flow_bench_protocol::stored::selection::Selection;
use flow_bench_store::identity::Identity;
use flow_bench_verdict::growth;
use indexmap::IndexMap;

use super::dataset::{Dataset, Run};
use super::error::ReportError;
use super::identity::{self, Difference, Names, Subject};
use super::spend::Spend;
use crate::format;

pub fn merge(parts: Vec<(Dataset, Spend)>) -> Result<(Dataset, Spend, Vec<Difference>), ReportError> {
    let datasets: Vec<_> = parts.iter().map(|(data, _)| data).collect();
    let Some(first) = datasets.first() else { return Err(ReportError::Refused("name a batch".into())) };
    check_kinds(&datasets)?;
    let mut merger = Merger::new(first, &datasets);
    for (data, spend) in parts {
        merger.add(data, spend);
    }
    merger.finish()
}

fn check_kinds(datasets: &[&Dataset]) -> Result<(), ReportError> {
    for ours in datasets {
        for theirs in datasets {
            let [our_path, their_path] =
                [ours, theirs].map(|data| format::one_line(&data.sources[0].to_string_lossy()));
            if ours.selection().is_some() && theirs.selection().is_none() {
                let why = format!(
                    "{our_path} is a selection batch, and {their_path} is not; report on each by itself"
                );
                return Err(ReportError::Refused(why));
            }
            let origin = |data: &Dataset| data.batch.derived.as_ref().map(|derived| derived.from.clone());
            let are_siblings = ours.batch.id != theirs.batch.id && origin(ours) == origin(theirs);
            if origin(ours).is_some_and(|from| from == theirs.batch.id || are_siblings) {
                let why = format!(
                    "{our_path} was made from the same runs as {their_path}, which would count twice; name only one"
                );
                return Err(ReportError::Refused(why));
            }
        }
    }
    Ok(())
}

struct Merger {
    data: Dataset,
    spend: Spend,
    configs: Names,
    tasks: Names,
    /// Each batch's label in the report, and what it ran on.
    batches: IndexMap<String, Identity>,
    batch_ids: HashSet<String>,
    /// Copies of one batch, such as two that grew from a stored baseline, share runs. Each counts once.
    seen_runs: HashSet<(String, String, String)>,
    /// The same without the time, for the runs that were only planned.
    seen_plans: HashSet<(String, String, String)>,
    /// And for the times that a batch grew, by their place in it.
    seen_growths: HashSet<(String, usize)>,
}

impl Merger {
    fn new(first: &Dataset, all: &[&Dataset]) -> Self {
        let batches = || all.iter().map(|data| &data.batch);
        let mut batch = first.batch.clone();
        batch.id =
            Digest::of(batches().map(|batch| batch.id.as_str()).collect::<Vec<_>>().join(" ")).short().into();
        batch.rehearsal = batches().any(|batch| batch.rehearsal);
        batch.baseline = None;
        batch.budget_usd = None;
        batch.derived = None;
        batch.worth = batches().find_map(|batch| batch.worth);
        batch.worth_given_afterwards =
            batches().any(|each| each.worth != batch.worth || each.worth_given_afterwards);
        batch.looks = batches().filter_map(|batch| batch.looks.clone()).max_by_key(|looks| looks.after.len());
        if batches().any(|batch| batch.imported.is_none()) {
            batch.imported = None;
        }
        batch.grown.clear();
        batch.runs.clear();
        batch.lock.configs.clear();
        batch.lock.tasks.clear();
        batch.lock.packs.clear();
        if let Some(selection) = &mut batch.lock.selection {
            selection.conditions.clear();
            selection.tasks.clear();
            selection.imported = all.iter().all(|data| data.is_imported());
        }
        let data = Dataset {
            batch,
            sources: Vec::new(),
            configs: Vec::new(),
            runs: Vec::new(),
            missing: Vec::new(),
            saved: Vec::new(),
            smoke_runs: 0,
            torn: None,
            is_baseline_for_all: false,
        };
        Self {
            data,
            spend: Spend::default(),
            configs: Names::default(),
            tasks: Names::default(),
            batches: IndexMap::new(),
            batch_ids: HashSet::new(),
            seen_runs: HashSet::new(),
            seen_plans: HashSet::new(),
            seen_growths: HashSet::new(),
        }
    }

    fn add(&mut self, part: Dataset, spend: Spend) {
        let label = self.label(&part.sources[0]);
        self.batches.insert(label.clone(), Identity::of_batch(&part.batch));
        let configs = self.add_configs(&part, &label);
        let tasks = self.add_tasks(&part, &label);
        if self.data.batch.baseline.is_none() {
            self.data.batch.baseline = part.batch.baseline.as_ref().and_then(|id| configs.get(id)).cloned();
        }
        for (phase, stages) in &part.batch.phases {
            let known = self.data.batch.phases.entry(phase.clone()).or_default();
            let new: Vec<_> = stages.iter().filter(|stage| !known.contains(stage)).cloned().collect();
            known.extend(new);
        }

        let rename = |ids: &BTreeSet<String>| ids.iter().filter_map(|id| configs.get(id)).cloned().collect();
        for (place, growth) in part.batch.grown.iter().enumerate() {
            if self.seen_growths.insert((part.batch.id.clone(), place)) {
                let growth =
                    Growth { judged: rename(&growth.judged), configs: rename(&growth.configs), ..*growth };
                self.data.batch.grown.push(growth);
            }
        }

        let earlier_runs = self.data.runs.len();
        let id = &part.batch.id;
        self.spend.add(spend);
        if self.batch_ids.insert(id.clone()) {
            self.data.smoke_runs += part.smoke_runs;
        }
        self.data.torn = self.data.torn.or(part.torn);
        for mut run in part.runs {
            let record = &mut run.record;
            record.config = configs[&record.config].clone();
            record.task = tasks[&record.task].clone();
            self.seen_plans.insert((id.clone(), record.name.clone(), record.config.clone()));
            if !self.seen_runs.insert((id.clone(), record.name.clone(), record.timestamp.to_string())) {
                continue;
            }
            record.name = format!("{label}/{}", record.name);
            record.flow_bench.get_or_insert_with(|| part.batch.flow_bench.clone());
            self.data.runs.push(Run { source: self.data.sources.len(), ..run });
        }
        for (planned, merged) in [(part.missing, &mut self.data.missing), (part.saved, &mut self.data.saved)]
        {
            for run in planned {
                let config = configs[&run.config].clone();
                if self.seen_plans.insert((id.clone(), run.name.clone(), config.clone())) {
                    let name = format!("{label}/{}", run.name);
                    merged.push(PlannedRun { name, config, task: tasks[&run.task].clone(), rep: run.rep });
                }
            }
        }
        self.data.sources.extend(part.sources);
        self.note_growth(earlier_runs);
    }

    /// Each batch had a report of its own, so adding one's runs to the others' is another look. Either may have
    /// been made first.
    fn note_growth(&mut self, earlier_runs: usize) {
        let (earlier, added) = self.data.runs.split_at(earlier_runs);
        let [earlier, added] = [earlier, added]
            .map(|runs| runs.iter().filter(|run| run.is_scored()).map(|run| run.record.config.as_str()));
        let either = [growth::of(added.clone(), earlier.clone()), growth::of(earlier, added)];
        self.data.batch.grown.extend(either.into_iter().flatten().max_by_key(|growth| growth.judged.len()));
    }

    /// The folder's name, or else the batch's number.
    fn label(&self, dir: &Path) -> String {
        match dir.file_name().map(|name| name.to_string_lossy().into_owned()) {
            Some(name) if !self.batches.contains_key(&name) => name,
            _ => format!("batch#{}", self.batches.len() + 1),
        }
    }

    /// Returns each config's name in the report.
    fn add_configs(&mut self, part: &Dataset, label: &str) -> HashMap<String, String> {
        let theirs = &part.batch.lock;
        let ours = &mut self.data.batch.lock;
        let mut packs = HashMap::new();
        for (name, pack) in &theirs.packs {
            let is_taken = ours.packs.get(name).is_some_and(|known| known.files != pack.files);
            let merged = if is_taken { format!("{name}@{label}") } else { name.clone() };
            ours.packs.entry(merged.clone()).or_insert_with(|| pack.clone());
            packs.insert(name, merged);
        }
        let mut names = HashMap::new();
        for id in &part.configs {
            let answered = part.runs_of(id).iter().flat_map(|run| run.record.stages.models.keys());
            let identity = Identity::of_config(&part.batch, id, answered.map(String::as_str));
            names.insert(id.clone(), self.configs.admit(Subject::Config, id, identity, label));
        }
        for id in &part.configs {
            let name = &names[id];
            let mut config = theirs.configs[id].clone();
            config.packs = config.packs.iter().map(|pack| packs.get(pack).unwrap_or(pack).clone()).collect();
            config.fork = config.fork.map(|parent| names.get(&parent).cloned().unwrap_or(parent));
            ours.configs.entry(name.clone()).or_insert(config);
            if let Some((ours, theirs)) = selections(&mut ours.selection, part)
                && let Some(condition) = theirs.conditions.get(id)
            {
                ours.conditions.insert(name.clone(), *condition);
            }
        }
        names
    }

    /// Returns each task's name in the report.
    fn add_tasks(&mut self, part: &Dataset, label: &str) -> HashMap<String, String> {
        let ours = &mut self.data.batch.lock;
        let mut names = HashMap::new();
        for id in part.batch.lock.tasks.keys() {
            let name = self.tasks.admit(Subject::Task, id, Identity::of_task(&part.batch, id), label);
            if !ours.tasks.contains_key(&name)
                && let Some(task) = part.batch.lock.whole_task(id)
            {
                ours.set_task(&name, task);
            }
            if let Some((ours, theirs)) = selections(&mut ours.selection, part)
                && let Some(expectation) = theirs.tasks.get(id)
            {
                ours.tasks.insert(name.clone(), expectation.clone());
            }
            names.insert(id.clone(), name);
        }
        names
    }

    fn finish(mut self) -> Result<(Dataset, Spend, Vec<Difference>), ReportError> {
        self.data.arrange();
        flow_bench_store::dataset::check_totals(&self.data)?;
        let mut differences = [self.configs.differences, self.tasks.differences].concat();
        if let Some((from, first)) = self.batches.first() {
            for (name, identity) in &self.batches {
                let settings = identity::settings(identity, first);
                if !settings.is_empty() {
                    differences.push(Difference {
                        subject: Subject::Batch,
                        name: name.clone(),
                        from: from.clone(),
                        settings,
                    });
                }
            }
        }
        Ok((self.data, self.spend, differences))
    }
}

fn selections<'a>(
    ours: &'a mut Option<Selection>,
    part: &'a Dataset,
) -> Option<(&'a mut Selection, &'a Selection)> {
    ours.as_mut().zip(part.selection())
}
