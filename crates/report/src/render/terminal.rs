//! Plain text for a terminal of 100 columns.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use flow_bench_base::text::count;
use flow_bench_protocol::REHEARSAL_NOTICE;
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::usage::Usage;

use crate::analysis::stages::START_UP;
use crate::format::{self, UNKNOWN, one_line};
use crate::view::page::View;
use crate::view::runs::provider_added;
use crate::view::table::{Cell, Table};

const WIDTH: u16 = 100;

/// Ends with the answer, which is what stays on the screen.
pub fn summary(view: &View) -> String {
    let mut blocks = Vec::from_iter(view.notice.map(String::from));
    for section in &view.sections {
        match section.id {
            // A script's conduct is of no interest.
            "measures" if view.notice == Some(REHEARSAL_NOTICE) => continue,
            "stages" => blocks.push(format!("{}, as means per run", section.title)),
            "hints" | "measures" | "trim" => blocks.push(section.title.into()),
            _ => continue,
        }
        blocks.extend(section.tables.iter().map(table));
    }
    blocks.extend(view.answers.iter().map(table));
    if !view.to_tell.rows.is_empty() {
        blocks.push(table(&view.to_tell));
    }
    let notes = view
        .caveats
        .iter()
        .filter(|note| !view.alerts.contains(note))
        .chain([&view.spend])
        .map(|note| wrap(note, "- "));
    blocks.push(notes.collect::<Vec<_>>().join("\n"));
    let verdicts = view.headline.iter().filter(|_| view.choice.is_some());
    let evidence = verdicts.chain(&view.details).chain([&view.scope]).map(|sentence| wrap(sentence, ""));
    blocks.push(evidence.collect::<Vec<_>>().join("\n"));
    if !view.summary.rows.is_empty() {
        blocks.push(comparison(&view.summary));
    }
    if !view.alerts.is_empty() {
        blocks.push(view.alerts.iter().map(|alert| wrap(alert, "- ")).collect::<Vec<_>>().join("\n"));
    }
    blocks.push(answer(view));
    blocks.join("\n\n") + "\n"
}

fn answer(view: &View) -> String {
    let mut lines = Vec::from_iter(view.notice.map(|notice| wrap(notice, "")));
    lines.push(wrap(&view.heading(), ""));
    if let Some(step) = &view.advice {
        lines.push(wrap(&format!("Next: {}", step.text_and_intro()), ""));
        // The command is not wrapped, so that it can be copied.
        lines.extend(step.command.iter().map(|command| format!("  {}", command.exact)));
    }
    lines.join("\n")
}

/// Where one run's tokens, money and time went.
pub fn stage_table(stages: &Stages) -> String {
    stages_in_rows(stages, stages.incomplete_requests > 0, true)
}

/// The same for work that no gateway saw, where a figure of zero may only mean that nothing stated it.
pub fn unmetered_stage_table(stages: &Stages, is_lower_bound: bool) -> String {
    stages_in_rows(stages, is_lower_bound, false)
}

fn stages_in_rows(stages: &Stages, is_lower_bound: bool, is_metered: bool) -> String {
    let at_least = if is_lower_bound { "≥" } else { "" };
    let row = |name: &str, requests: String, usage: &Usage| {
        let tokens = usage.tokens;
        let tokens = [tokens.input, tokens.cache_write, tokens.cache_read, tokens.output];
        let mut row = vec![format::name(name), requests];
        // Longer figures would leave the names no room.
        let write =
            |count: u64| if count < 10_000_000 { format::whole } else { format::tokens }(count as f64);
        row.extend(tokens.map(write));
        row.extend([usage.usd.map_or(UNKNOWN.into(), |usd| usd.to_string()), format::duration(usage.wall_s)]);
        if !is_metered {
            if row[1] == "0" {
                row[1] = UNKNOWN.into();
            }
            if usage.usd.is_none() && usage.tokens.total() == 0 {
                row[2..6].fill(UNKNOWN.into());
            }
            if usage.wall_s == 0.0 {
                row[7] = UNKNOWN.into();
            }
        }
        row
    };
    let mut grid = grid(false);
    grid.set_header(["Stage", "Requests", "Input", "Cache\nwrite", "Cache\nread", "Output", "Cost", "Time"]);
    for usage in stages.start_up.values() {
        grid.add_row(row(START_UP, String::new(), usage));
    }
    for stage in &stages.stages {
        grid.add_row(row(&stage.name, stage.activity.requests.to_string(), &stages.without_start_up(stage)));
    }
    for name in &stages.absent {
        grid.add_row([format::name(name), "absent".into()]);
    }
    let requests: u64 = stages.stages.iter().map(|stage| u64::from(stage.activity.requests)).sum();
    let mut total = row("Total", requests.to_string(), &stages.total);
    if stages.total.usd.is_some() {
        total[6].insert_str(0, at_least);
    }
    grid.add_row(total);
    if stages.owner != Usage::default() {
        grid.add_row(row("Owner (not in total)", String::new(), &stages.owner));
    }
    for column in grid.column_iter_mut().skip(1) {
        column.set_constraint(ColumnConstraint::ContentWidth).set_cell_alignment(CellAlignment::Right);
    }
    keep_names_whole(&mut grid, stages.stages.iter().map(|stage| stage.name.as_str()));

    let mut blocks = Vec::new();
    if stages.rehearsal {
        blocks.push(REHEARSAL_NOTICE.to_owned());
    }
    blocks.push(grid.trim_fmt());
    if stages.incomplete_requests > 0 {
        let broken = count(stages.incomplete_requests as usize, "response");
        blocks.push(format!("- {broken} broke off, so tokens and cost are a lower bound."));
    }
    blocks.extend(provider_added(stages).map(|added| wrap(&(added + "."), "- ")));
    blocks.extend(stages.caveats.iter().map(|caveat| wrap(&one_line(caveat), "- ")));
    blocks.join("\n") + "\n"
}

fn grid(rule_between_rows: bool) -> comfy_table::Table {
    let mut grid = comfy_table::Table::new();
    grid.load_style(if rule_between_rows { presets::UTF8_FULL } else { presets::UTF8_FULL_CONDENSED })
        .force_no_tty()
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH);
    grid
}

fn table(table: &Table) -> String {
    titled(table, &rows(table))
}

/// For a table whose note is longer than a reader will read first.
pub fn table_above_its_note(table: &Table) -> String {
    format!("{}\n{}\n{}", table.title, rows(table).trim_fmt(), wrap(&table.note, "")).trim_end().into()
}

fn rows(table: &Table) -> comfy_table::Table {
    let mut grid = grid(false);
    grid.set_header(&table.columns);
    keep_names_whole(&mut grid, table.rows.iter().filter_map(|row| Some(row.first()?.text.as_str())));
    grid.add_rows(table.rows.iter().map(|row| row.iter().map(|cell| cell.lines().join("\n"))));
    grid
}

/// A heading breaks between words, which reads better than a name broken within one.
fn keep_names_whole<'a>(grid: &mut comfy_table::Table, names: impl Iterator<Item = &'a str>) {
    if let Some((column, longest)) = grid.column_mut(0).zip(names.map(|name| name.chars().count()).max()) {
        column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(longest.min(32) as u16 + 2)));
    }
}

/// A config's runs, or its model, go under its name, which leaves the figures room to stay on one line each.
fn comparison(table: &Table) -> String {
    let mut grid = grid(true);
    grid.set_header(table.columns.iter().take(1).chain(table.columns.iter().skip(2)));
    for (config, figures) in table.rows.iter().filter_map(|row| row.split_at_checked(2)) {
        let lines = |cells: &[Cell]| cells.iter().flat_map(Cell::lines).collect::<Vec<_>>().join("\n");
        grid.add_row([config].into_iter().chain(figures.chunks(1)).map(lines));
    }
    titled(table, &grid)
}

fn titled(table: &Table, grid: &comfy_table::Table) -> String {
    let separator = if table.note.is_empty() { "" } else { ". " };
    format!("{}\n{}", wrap(&format!("{}{separator}{}", table.title, table.note), ""), grid.trim_fmt())
}

/// Later lines are indented as far as `bullet` is long.
pub fn wrap(text: &str, bullet: &str) -> String {
    let mut wrapped = bullet.to_owned();
    let mut column = bullet.len();
    for word in text.split_whitespace() {
        let length = word.chars().count();
        if column > bullet.len() && column + 1 + length > WIDTH.into() {
            wrapped += &format!("\n{}", " ".repeat(bullet.len()));
            column = bullet.len();
        } else if column > bullet.len() {
            wrapped.push(' ');
            column += 1;
        }
        wrapped += word;
        column += length;
    }
    wrapped
}
