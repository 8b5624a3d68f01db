//! One run, for a terminal.

use std::collections::HashSet;

use flow_bench_base::text::clip;
use flow_bench_protocol::stored::run_files::PATCH_FILE;

use super::terminal::{table_above_its_note, wrap};
use crate::format;
use crate::view::run_page::RunPage;
use crate::view::transcript::{ShownRequest, Stretch, TranscriptEntry};

/// Of a tool's result. The run's page has it whole.
const RESULT_LINES: usize = 3;
const LINE_CHARS: usize = 90;

/// Remembers what it has printed, so that a run that is under way can be printed as it grows.
#[derive(Default)]
pub struct Printer {
    requests: HashSet<u32>,
    stage: Option<String>,
}

impl Printer {
    /// The verdict comes last, since that is what stays on the screen.
    pub fn run(&mut self, page: &RunPage<'_>, notice: Option<&str>) -> String {
        let mut blocks = vec![self.transcript(&page.stretches)];
        if let Some(diff) = page.documents.iter().find(|document| document.file == PATCH_FILE) {
            let text = if diff.text.is_empty() { page.why_empty(diff) } else { diff.text.trim_end().into() };
            blocks.push(format!(
                "== Diff\n{text}{}",
                if diff.is_partial { "\n… diff.patch has the rest." } else { "" }
            ));
        }
        blocks.extend(page.tables.iter().map(table_above_its_note));
        for failure in &page.failures {
            let heading = format!("{}: {} {}", failure.id, failure.result.lines().join(", "), failure.tests);
            blocks.push(format!(
                "{}\n{}",
                heading.trim_end(),
                indented(failure.message.as_deref().unwrap_or_default(), "    ")
            ));
        }
        blocks.extend(page.reason.clone());
        blocks.extend(page.why_no_messages.map(|why| wrap(why, "")));
        blocks.extend(page.problems.iter().map(|problem| wrap(problem, "")));
        let figures =
            page.figures.iter().map(|(label, cell)| format!("{label}: {}.", cell.lines().join(", ")));
        let figures = wrap(&figures.collect::<Vec<_>>().join(" "), "");
        blocks.push(format!("{}\n{figures}", wrap(&format!("{}. {}", page.name, page.about), "")));
        blocks.extend(notice.map(String::from));
        let blocks: Vec<&str> =
            blocks.iter().map(|block| block.trim_matches('\n')).filter(|block| !block.is_empty()).collect();
        blocks.join("\n\n") + "\n"
    }

    /// What it has not printed yet.
    pub fn transcript(&mut self, stretches: &[Stretch]) -> String {
        let is_continued = !self.requests.is_empty();
        let mut text = String::new();
        for stretch in stretches {
            let mut lines = String::new();
            for entry in &stretch.entries {
                match entry {
                    TranscriptEntry::Request(request) if self.requests.insert(request.seq) => {
                        lines += &request_text(request)
                    }
                    // These lines would stand after the requests that they led to.
                    _ if is_continued => {}
                    TranscriptEntry::Request(_) => {}
                    TranscriptEntry::Typed { turn, text } => {
                        lines += &format!("Turn {turn}, typed:\n{}", indented(text, "  > "))
                    }
                    TranscriptEntry::Said(text) => lines += &indented(text, "  "),
                    TranscriptEntry::Note(note) | TranscriptEntry::Departure(note) => {
                        lines += &format!("{note}\n")
                    }
                }
            }
            if !lines.is_empty() && self.stage.replace(stretch.stage.clone()).as_ref() != Some(&stretch.stage)
            {
                text += &format!("\n== {}\n", format::name(&stretch.stage));
            }
            text += &lines;
        }
        text
    }
}

fn request_text(request: &ShownRequest) -> String {
    let mut text = format!("#{} {} ({})\n", request.seq, request.cost, request.about);
    for words in &request.words {
        text += &indented(words, "  ");
    }
    for call in &request.calls {
        text += &format!("  → {} {}{}\n", call.tool, call.gist, if call.failed { " (failed)" } else { "" });
        let mut lines = call.result.as_deref().unwrap_or_default().lines();
        for line in lines.by_ref().take(RESULT_LINES) {
            text += &format!("    │ {}\n", clip(line, LINE_CHARS));
        }
        if lines.next().is_some() {
            text += "    │ …\n";
        }
    }
    text
}

fn indented(text: &str, margin: &str) -> String {
    text.lines().flat_map(|line| [margin, line, "\n"]).collect()
}
