//! Checks in plain words. A model answered them, and whatever shows an answer says so.

use flow_bench_protocol::stored::judge::{JudgedAnswer, Labels, Met};
use flow_bench_protocol::stored::record::RunRecord;
use indexmap::IndexMap;

use super::page::Section;
use super::table::{Cell, Table, Tone};
use crate::analysis::Analysis;
use crate::format;

const MOST_JUDGES: usize = 3;

/// What a check asks and, for each config, how many runs met it out of how many.
type Answers<'a> = (&'a str, Vec<[usize; 2]>);

pub fn mark(labels: Labels) -> &'static str {
    match labels {
        Labels::ModelLabelled => "model-labelled",
        Labels::Scripted => "made up by the rehearsal",
    }
}

fn by(labels: Labels, model: &str) -> String {
    match labels {
        Labels::ModelLabelled => format!("{} (the judge is {})", mark(labels), format::name(model)),
        Labels::Scripted => mark(labels).into(),
    }
}

/// Such as `model-labelled (the judge is some-model)`. `None` if no score has a judged check.
pub fn labels(analysis: &Analysis) -> Option<String> {
    let judges: Vec<_> = analysis.judges.iter().map(|(labels, model)| by(*labels, model)).collect();
    (!judges.is_empty()).then(|| format::list(&judges, MOST_JUDGES))
}

/// `None` unless the judge decided one of the run's requirements, or the one with this `id`.
pub fn mark_of(record: &RunRecord, id: Option<&str>) -> Option<&'static str> {
    let judged = record.score.grade.judged.as_ref()?;
    let is_asked_for = |given: &JudgedAnswer| given.counts && id.is_none_or(|id| given.check.id == id);
    judged.answers.iter().any(is_asked_for).then(|| mark(judged.labels))
}

/// What each check asks, and how often each config met it. The checks on which the configs differ come first.
pub fn section(analysis: &Analysis) -> Section {
    let mut checks: IndexMap<(usize, &str), Answers<'_>> = IndexMap::new();
    for config in &analysis.configs {
        for run in analysis.data.scored_runs_of(&config.id) {
            let answers = run.record.score.grade.judged.iter().flat_map(|judged| &judged.answers);
            for JudgedAnswer { check, opinion, .. } in answers.filter(|answer| answer.counts) {
                let unmet = || (check.text.as_str(), vec![[0; 2]; analysis.configs.len()]);
                let [met, all] =
                    &mut checks.entry((run.task, &check.id)).or_insert_with(unmet).1[config.place];
                *met += usize::from(opinion.answer == Met::Yes);
                *all += usize::from(opinion.answer != Met::Unsure);
            }
        }
    }
    checks.sort_by_cached_key(|(task, _), (_, tallies)| {
        let [met, all] = tallies[0];
        (tallies.iter().all(|[theirs, of]| theirs * all == met * of), *task)
    });
    let row = |((task, id), (text, tallies)): ((usize, &str), Answers<'_>)| {
        let check = Cell::new(text).detail(format::name(&format!("{}, {id}", analysis.data.task_name(task))));
        let cell = |[met, all]: [usize; 2]| match met {
            _ if all == 0 => Cell::known(None),
            0 => Cell::new(format!("0 of {all}")).tone(Tone::Bad),
            _ => Cell::new(format!("{met} of {all}")).tone(if met == all { Tone::Good } else { Tone::Plain }),
        };
        [check].into_iter().chain(tallies.into_iter().map(cell)).collect()
    };
    let columns = ["Check".into()].into_iter().chain(analysis.configs.iter().map(|it| format::name(&it.id)));
    let table = Table::new("Runs that met each check", columns).rows(checks.into_iter().map(row));
    let intro = format!(
        "These answers are {}. The checks on which the configs differ come first, and unsure answers are left out.",
        labels(analysis).unwrap_or_default()
    );
    Section::new("checks", "Checks in plain words", intro, vec![table]).leading("Checks")
}

/// For a run's page.
pub fn of_run(record: &RunRecord) -> Table {
    let Some(judged) = &record.score.grade.judged else { return Table::default() };
    let row = |given: &JudgedAnswer| {
        let answer = match given.opinion.answer {
            Met::Yes => Cell::new("✓ yes").tone(Tone::Good),
            Met::No => Cell::new("✗ no").tone(Tone::Bad),
            Met::Unsure => Cell::muted("unsure"),
        };
        vec![
            Cell::new(format::name(&given.check.id)),
            if given.counts { answer } else { answer.detail("a hidden test decides") },
            Cell::new(&given.check.text),
            Cell::new(&given.opinion.evidence),
        ]
    };
    let title = format!("Checks in plain words, {}", by(judged.labels, &judged.model));
    Table::new(&title, ["Check", "Answer", "Asks", "The judge's evidence"])
        .rows(judged.answers.iter().map(row))
}
