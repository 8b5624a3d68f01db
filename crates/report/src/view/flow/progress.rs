//! What each stage delivered for its money.

use flow_bench_base::text::count;

use super::scatter::score_axis;
use super::stages::{ABOUT_START_UP, amount, typical_calls};
use crate::analysis::metric::Metric;
use crate::analysis::progress::StageGain;
use crate::analysis::stages::START_UP;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::chart::{Axis, Chart, Dot, Plot, Scatter, Series, Symbol};
use crate::view::page::Section;
use crate::view::table::{Cell, Link, Table, Tone};
use crate::view::{comparisons, figures};

/// Empty unless some config has more than one stage.
pub fn section(analysis: &Analysis) -> Section {
    let mut configs = graded(analysis);
    let has_stages = |config: &&ConfigFigures| config.progress.stages.len() > 1;
    let tables: Vec<_> =
        configs.iter().copied().filter(has_stages).map(|config| table(analysis, config)).collect();
    if tables.is_empty() {
        configs.clear();
    }
    let mut intro = format!(
        "The hidden tests were run on the work as each stage left it. The figures are means per run{}, with 95% \
         intervals for these tasks. A stage's name leads to its calls, in the run where it cost the median. A stage \
         that gains nothing may still prepare a later one, or mend what no test covers: `flow-bench trim` finds out.",
        comparisons::on_common_tasks(analysis)
    );
    if let Some(idle) = dearest_idle_stage(analysis) {
        intro = format!("{idle} {intro}");
    }
    let section = Section::new("progress", "What each stage delivered", intro, tables);
    Section { charts: Vec::from_iter(chart(analysis, &configs)), ..section }.leading("Stages")
}

fn graded(analysis: &Analysis) -> Vec<&ConfigFigures> {
    analysis.comparable().iter().filter(|config| config.progress.runs > 0).collect()
}

fn table(analysis: &Analysis, config: &ConfigFigures) -> Table {
    let progress = &config.progress;
    let entered =
        |runs: usize| Cell::new(format!("{runs} of {}", progress.runs)).link(Link::Config(config.place));
    let title = format!("Each stage's cost and gain in {}", format::name(&config.id));
    let mut table = Table::new(&title, ["Stage", "Cost and share", "Points gained", "Runs"]);
    if progress.start_up_usd() > 0.0 {
        let row = vec![
            Cell::new(START_UP),
            cost(config, progress.start_up_usd()),
            Cell::default(),
            Cell::default(),
        ];
        table = table.rows([row]).note(ABOUT_START_UP);
    }
    table = table.rows(progress.stages.iter().map(|gain| {
        let name = Cell {
            link: typical_calls(analysis, config, &gain.stage),
            ..Cell::new(format::name(&gain.stage))
        };
        vec![name, cost_cell(config, gain), gain_cell(gain), entered(gain.runs)]
    }));
    if progress.stages.iter().any(|gain| !gain.is_graded) {
        table = table.note("What is mended after a reviewer's report counts for the stage that mends it.");
    }
    if progress.runs < config.runs() {
        let lacking = count(config.runs() - progress.runs, "run");
        table =
            table.note(&format!("The table leaves out {lacking} without a grade or a cost for each stage."));
    }
    table
}

fn share(config: &ConfigFigures, usd: f64) -> Option<f64> {
    let total = config.progress.total_usd();
    (total > 0.0).then(|| usd / total)
}

fn cost(config: &ConfigFigures, usd: f64) -> Cell {
    let mut cell = amount(config, Metric::Usd, Some(usd));
    if let Some(share) = share(config, usd) {
        cell.text += &format!(", {}", format::percent(share));
    }
    cell.bar(share(config, usd), 1.0)
}

pub fn cost_cell(config: &ConfigFigures, gain: &StageGain) -> Cell {
    cost(config, gain.usd_without_start_up()).detail(interval(gain.usd_ci95, format::dollars))
}

pub fn gain_cell(gain: &StageGain) -> Cell {
    if !gain.is_graded {
        return Cell::muted("only reviews");
    }
    let points = Cell::new(format::points(gain.score)).detail(interval(gain.score_ci95, format::points));
    let runs = count(gain.runs, "run");
    match (gain.raised, gain.lowered) {
        (0, 0) => points.tone(Tone::Muted).detail(format!("no change in {runs}")),
        (raised, 0) => points.tone(Tone::Good).detail(format!("up in {raised} of {runs}")),
        (0, lowered) => points.tone(Tone::Bad).detail(format!("down in {lowered} of {runs}")),
        (raised, lowered) => points.detail(format!("up in {raised}, down in {lowered} of {runs}")),
    }
}

fn interval(ends: Option<[f64; 2]>, write: fn(f64) -> String) -> String {
    ends.map_or("no interval".into(), |ends| format::range(ends, write))
}

/// Of the stages that came after the last gain, since an earlier one cannot be expected to pass a test.
pub fn dearest_idle_stage(analysis: &Analysis) -> Option<String> {
    let mut idle = Vec::new();
    // A cap may have cut the stage short.
    for config in graded(analysis).into_iter().filter(|config| !config.counts.is_mostly_capped()) {
        let stages = &config.progress.stages;
        let Some(last_gain) = stages.iter().rposition(|gain| gain.raised > 0) else { continue };
        // A skill that was called on the way comes after its caller in this order, and still before the gain.
        let late = stages[last_gain + 1..].iter().filter(|gain| gain.is_graded && !gain.precedes_a_gain);
        idle.extend(late.map(|gain| (config, gain)));
    }
    // One run is too little to single a stage out by, where another has more.
    let (config, gain) = idle.into_iter().max_by(|(_, ours), (_, theirs)| {
        (ours.runs > 1).cmp(&(theirs.runs > 1)).then(ours.usd.total_cmp(&theirs.usd))
    })?;
    let runs = if gain.runs == 1 { "its only run".into() } else { format!("any of its {} runs", gain.runs) };
    let sentence = format!(
        "In {}, {} took {} of the cost, and no more requirements passed after it in {runs}.",
        format::name(&config.id),
        format::name(&gain.stage),
        format::percent(share(config, gain.usd_without_start_up())?),
    );
    if analysis.rehearsal { None } else { Some(sentence) }
}

fn chart(analysis: &Analysis, configs: &[&ConfigFigures]) -> Option<Chart> {
    let dearest = configs.iter().map(|config| config.progress.total_usd()).reduce(f64::max)?;
    let (x, widest) = Axis::dollars("Spent so far", dearest);
    Some(Chart {
        name: "score-by-spend".into(),
        title: "Score as the money is spent".into(),
        subtitle: format!("Means{}; a point is the end of a stage", comparisons::on_common_tasks(analysis)),
        description: "A line for each config. The table of stages has the same values.".into(),
        legend: configs
            .iter()
            .map(|config| (Symbol::Marker(config.place), figures::titled(config)))
            .collect(),
        plot: Plot::Scatter(Scatter {
            x,
            y: score_axis(analysis),
            series: configs.iter().map(|config| line(analysis, config, widest)).collect(),
        }),
    })
}

fn line(analysis: &Analysis, config: &ConfigFigures, widest: f64) -> Series {
    let label = format::name(&config.id);
    let dot = |usd: f64, score: f64, when: &str, link| Dot {
        x: (usd / widest).clamp(0.0, 1.0),
        y: score.clamp(0.0, 1.0),
        title: format!("{label}, {when}: {}, {}", format::dollars(usd), format::percent(score.max(0.0))),
        link,
    };
    let mut usd = 0.0;
    let mut score = config.progress.start;
    let mut path = vec![(dot(usd, score, "at the start", None), String::new())];
    let mut stages: Vec<&StageGain> = config.progress.stages.iter().collect();
    stages.sort_by(|ours, theirs| ours.ends_at.total_cmp(&theirs.ends_at));
    for gain in stages {
        usd += gain.usd;
        score += gain.score;
        let stage = format::name(&gain.stage);
        path.push((
            dot(usd, score, &format!("after {stage}"), typical_calls(analysis, config, &gain.stage)),
            stage,
        ));
    }
    Series {
        marker: config.place,
        mean: dot(usd, score, "in the end", None),
        label,
        dots: Vec::new(),
        path,
        x_interval: None,
        y_interval: None,
    }
}
