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
use crate::view::table::{Cell, Table, Tone};
use crate::view::{comparisons, figures};

/// Empty unless some config has more than one stage.
pub fn section(analysis: &Analysis) -> Section {
    let mut configs: Vec<_> =
        analysis.comparable().iter().filter(|config| config.progress.runs > 0).collect();
    if configs.iter().all(|config| config.progress.stages.len() < 2) {
        configs.clear();
    }
    let mut rows = Vec::new();
    for config in &configs {
        rows.extend(start_up_row(config));
        rows.extend(config.progress.stages.iter().map(|gain| row(analysis, config, gain)));
    }
    let mut table = Table::new(
        "Each stage's cost and gain",
        ["Stage", "Config", "Cost", "Share of cost", "Points gained"],
    )
    .note(&format!("Means per run{}.", comparisons::on_common_tasks(analysis)))
    .rows(rows);
    if configs.iter().any(|config| config.progress.start_up_usd() > 0.0) {
        table = table.note(ABOUT_START_UP);
    }
    if configs.iter().flat_map(|config| &config.progress.stages).any(|gain| !gain.is_graded) {
        table = table.note("What is mended after a reviewer's report counts for the stage that mends it.");
    }
    for config in analysis.comparable().iter().filter(|config| config.progress.runs < config.runs()) {
        let lacking = count(config.runs() - config.progress.runs, "run");
        table = table.note(&format!(
            "Left out of {}: {lacking} without a grade or a cost for each stage.",
            format::name(&config.id)
        ));
    }

    let mut intro = String::from(
        "The hidden tests were run on the work as each stage left it. A stage that gains nothing may still prepare a \
         later one, or mend what no test covers: to know, run a config without it.",
    );
    if let Some(idle) = dearest_idle_stage(&configs).filter(|_| !analysis.rehearsal) {
        intro = format!("{idle} {intro}");
    }
    let section = Section::new("progress", "What each stage delivered", intro, vec![table]);
    Section { charts: Vec::from_iter(chart(analysis, &configs)), ..section }.leading("Stages")
}

fn share(config: &ConfigFigures, usd: f64) -> Option<f64> {
    let total = config.progress.total_usd();
    (total > 0.0).then(|| usd / total)
}

fn cells(name: Cell, config: &ConfigFigures, usd: f64, points: Cell) -> Vec<Cell> {
    vec![
        name,
        Cell::config(config.place, &config.id),
        amount(config, Metric::Usd, Some(usd)),
        Cell::known(share(config, usd).map(format::percent)).bar(share(config, usd), 1.0),
        points,
    ]
}

fn start_up_row(config: &ConfigFigures) -> Option<Vec<Cell>> {
    let usd = config.progress.start_up_usd();
    if usd > 0.0 { Some(cells(Cell::new(START_UP), config, usd, Cell::default())) } else { None }
}

fn row(analysis: &Analysis, config: &ConfigFigures, gain: &StageGain) -> Vec<Cell> {
    let points = Cell::new(format::points(gain.score));
    let points = match (gain.raised, gain.lowered) {
        _ if !gain.is_graded => Cell::muted("only reviews"),
        (0, 0) => points.tone(Tone::Muted),
        (raised, 0) => points.tone(Tone::Good).detail(format!("up in {raised} of {}", gain.runs)),
        (0, lowered) => points.tone(Tone::Bad).detail(format!("down in {lowered} of {}", gain.runs)),
        (raised, lowered) => points.detail(format!("up in {raised}, down in {lowered} of {}", gain.runs)),
    };
    let name =
        Cell { link: typical_calls(analysis, config, &gain.stage), ..Cell::new(format::name(&gain.stage)) };
    cells(name, config, gain.usd_without_start_up(), points)
}

/// Of the stages that came after the last gain, since an earlier one cannot be expected to pass a test.
fn dearest_idle_stage(configs: &[&ConfigFigures]) -> Option<String> {
    let mut idle = Vec::new();
    // A cap may have cut the stage short.
    for config in configs.iter().filter(|config| !config.counts.is_mostly_capped()) {
        let stages = &config.progress.stages;
        let Some(last_gain) = stages.iter().rposition(|gain| gain.raised > 0) else { continue };
        // A skill that was called on the way comes after its caller in this order, and still before the gain.
        let late = stages[last_gain + 1..].iter().filter(|gain| gain.is_graded && !gain.precedes_a_gain);
        idle.extend(late.map(|gain| (config, gain)));
    }
    let (config, gain) = idle.into_iter().max_by(|ours, theirs| ours.1.usd.total_cmp(&theirs.1.usd))?;
    Some(format!(
        "In {}, {} took {} of the cost, and no more requirements passed after it in any run.",
        format::name(&config.id),
        format::name(&gain.stage),
        format::percent(share(config, gain.usd_without_start_up())?),
    ))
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
