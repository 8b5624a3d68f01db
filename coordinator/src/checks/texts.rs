//! Checks what each task says: that somebody has written it, and that it does not give its solution away.

use std::collections::HashSet;

use flow_bench_base::text::{clip, count};
use flow_bench_protocol::stored::score::FileKind;
use flow_bench_source::files::kind as file_kind;

use super::finding::{Finding, Status};
use crate::plan::Plan;
use crate::suite::marks::{EDIT_ME, split_interface};
use crate::suite::rules::is_about_one_cli;
use flow_bench_source::diff::{self, is_comment};

/// A shorter line of code may be in a task by chance, or as an example of use.
const DISTINCTIVE_CHARS: usize = 20;

pub fn check(plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::new();
    let has_several_clis = plan.configs.values().any(|config| config.agent != plan.configs[0].agent);
    for id in &plan.tasks {
        let task = &plan.suite.tasks[id];
        if !task.unedited.is_empty() {
            let detail = format!("still marked {EDIT_ME}, and used as it is: {}", task.unedited.join(", "));
            findings.push(Finding::new(Status::Warn, id, detail));
        }
        if task.is_model_written {
            findings.push(Finding::new(Status::Note, id, "its task or brief is model-written"));
        }
        let mut rules = task.checks.iter().flat_map(|checks| &checks.rules.rules);
        if has_several_clis && let Some((check, _)) = rules.find(|(_, rule)| is_about_one_cli(rule)) {
            let detail =
                format!("its check {check} can fit only one CLI's tools and output; run each CLI apart");
            findings.push(Finding::new(Status::Fail, id, detail));
        }
        let patch = String::from_utf8_lossy(&task.reference);
        let quoted = quoted_lines(&task.prompt, &patch);
        if let Some(first) = quoted.first() {
            let detail = format!(
                "its text quotes {} of its solution, such as `{}`",
                count(quoted.len(), "line"),
                clip(first, 80)
            );
            findings.push(Finding::new(Status::Warn, id, detail));
        }
    }
    findings
}

/// Names, signatures and messages may be stated, and so may code that is only moved.
pub fn quoted_lines<'a>(task: &str, patch: &'a str) -> Vec<&'a str> {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let task = squeezed(split_interface(task).0);
    let mut files = diff::files(patch);
    let mut seen: HashSet<String> = files.iter().flat_map(|file| file.marked('-')).map(squeezed).collect();
    files.retain(|file| file_kind(&file.path) == FileKind::Source);
    let mut quoted = Vec::new();
    for line in files.iter().flat_map(|file| file.marked('+')) {
        let code = squeezed(line);
        let statement = code.trim_end_matches([';', ',', '{']);
        let is_code =
            !is_comment(line) && !code.starts_with(['"', '\'', '`']) && code.contains(['(', '=', '[']);
        // A call gives as much away without the `const x =` or `return` before it.
        let value = statement.strip_prefix("return").or(statement.split_once('=').map(|(_, value)| value));
        let value = value.filter(|value| value.contains('(') && !value.starts_with(['"', '\'', '`', '(']));
        let is_quoted = |part: &str| part.len() >= DISTINCTIVE_CHARS && task.contains(part);
        if is_code
            && (is_quoted(statement) || value.is_some_and(is_quoted))
            && !is_a_signature(line)
            && seen.insert(code.clone())
        {
            quoted.push(line.trim());
        }
    }
    quoted
}

/// Whether a line opens a body, and is no branch or loop.
fn is_a_signature(line: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    let branches =
        words.any(|word| ["if", "elif", "for", "while", "switch", "match", "return"].contains(&word));
    ["{", "(", ":", "=>"].iter().any(|end| line.trim_end().ends_with(end)) && !branches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_is_a_quote_and_a_signature_or_moved_code_is_none() {
        let patch = "diff --git a/a.js b/a.js\n--- a/a.js\n+++ b/a.js\n@@ -1 +1,4 @@\n-const rate = table.lookup(currency);\n\
                     +export function convert(amount, currency) {\n+  const rate = table.lookup(currency);\n+  return Math.round(amount * rate);\n+}\n";
        let fair =
            "Add `export function convert(amount, currency)`, with `const rate = table.lookup(currency)`.";
        assert_eq!(quoted_lines(fair, patch), [""; 0]);
        let unfair = "It should `return Math.round(amount*rate)`.";
        assert_eq!(quoted_lines(unfair, patch), ["return Math.round(amount * rate);"]);
        assert_eq!(quoted_lines("Use Math.round(amount * rate).", patch).len(), 1);
    }
}
