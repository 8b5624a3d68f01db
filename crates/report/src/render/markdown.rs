//! `results.md`.

use crate::view::page::View;
use crate::view::table::{Cell, Table};

/// The page and runs.csv have every row.
const MOST_ROWS: usize = 500;

pub fn results(view: &View) -> String {
    let mut blocks = vec![format!("# Results: {}", escape(&view.suite))];
    blocks.extend(view.notice.map(|notice| format!("> **{notice}**")));
    blocks.extend(view.choice.iter().map(|sentence| format!("**{}**", escape(sentence))));
    blocks.extend(view.alerts.iter().map(|sentence| paragraph(sentence)));
    if let Some(step) = &view.advice {
        blocks.push(paragraph(&step.text_and_intro()));
        blocks.extend(step.command.iter().map(|command| format!("    {}", command.shareable)));
    }
    blocks.extend(view.headline.iter().map(|sentence| format!("**{}**", escape(sentence))));
    let terms: Vec<_> = view.tasks.iter().chain(&view.terms).cloned().collect();
    for sentences in [terms.join(" "), view.narrower.join(" "), view.further_details().join(" ")] {
        if !sentences.is_empty() {
            blocks.push(paragraph(&sentences));
        }
    }
    blocks.push(escape(&format!("{} {}", view.scope, view.spend)));
    blocks.extend(table(&view.summary, "##"));
    for each in view.answers.iter().chain([&view.to_tell]) {
        blocks.extend(table(each, "##"));
    }
    if !view.caveats.is_empty() {
        let caveats: Vec<_> = view.caveats.iter().map(|caveat| format!("- {}", paragraph(caveat))).collect();
        blocks.extend(["## Before you quote this".into(), caveats.join("\n")]);
    }
    for section in &view.sections {
        blocks.extend([format!("## {}", section.title), escape(&section.intro)]);
        blocks.extend(section.tables.iter().flat_map(|each| table(each, "###")));
    }
    blocks.join("\n\n") + "\n"
}

fn table(table: &Table, heading: &str) -> Vec<String> {
    if table.rows.is_empty() {
        return Vec::new();
    }
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut lines = vec![
        line(table.columns.iter().map(|column| escape(column)).collect()),
        line(vec!["---".into(); table.columns.len()]),
    ];
    lines.extend(table.rows.iter().take(MOST_ROWS).map(|row| line(row.iter().map(cell).collect())));
    let mut blocks = vec![format!("{heading} {}", escape(&table.title)), lines.join("\n")];
    if table.rows.len() > MOST_ROWS {
        blocks.push(format!("report.html has {} more rows.", table.rows.len() - MOST_ROWS));
    }
    if !table.note.is_empty() {
        blocks.push(escape(&table.note));
    }
    blocks
}

fn cell(cell: &Cell) -> String {
    let mut text = escape(&cell.text);
    if !cell.details.is_empty() {
        text += &format!(" ({})", escape(&cell.details.join("; ")));
    }
    if let Some(chip) = &cell.chip {
        let label = chip.label.map(|label| format!("**{label}**"));
        let said: Vec<_> = label.into_iter().chain(chip.contrast.as_deref().map(escape)).collect();
        if !said.is_empty() {
            text += &format!(" · {}", said.join(" "));
        }
    }
    text
}

/// As [`escape`], for text that starts a line and so could also open a list or a code block.
pub fn paragraph(text: &str) -> String {
    let text = escape(text.trim_start());
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let markers: &[char] = if digits.is_empty() { &['-', '+', '='] } else { &['.', ')'] };
    if rest.starts_with(markers) { format!("{digits}\\{rest}") } else { text }
}

/// One line of text that stays text: no markup, link, image, HTML or end of a table cell.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let before = &text[..at];
        let after = &text[at + c.len_utf8()..];
        let within_word = before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        let makes_link = (c == ':' && after.starts_with("//")) || (c == '.' && before.ends_with("www"));
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '_' if within_word => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' => escaped.extend(['\\', c]),
            _ if makes_link => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
