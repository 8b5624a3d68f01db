//! The lines that a `git diff` adds and removes.

pub struct ChangedLine<'a> {
    pub path: &'a str,
    pub is_added: bool,
    pub text: &'a str,
}

pub fn changed_lines(patch: &str) -> Vec<ChangedLine<'_>> {
    let mut lines = Vec::new();
    let mut path = "";
    let mut is_in_hunk = false;
    for line in patch.lines() {
        if let Some(paths) = line.strip_prefix("diff --git ") {
            path = paths.rsplit(" b/").next().unwrap_or(paths).trim_end_matches('"');
            is_in_hunk = false;
        } else if line.starts_with("@@") {
            is_in_hunk = true;
        } else if is_in_hunk && line.starts_with(['+', '-']) {
            lines.push(ChangedLine { path, is_added: line.starts_with('+'), text: &line[1..] });
        }
    }
    lines
}

pub fn is_comment(line: &str) -> bool {
    ["//", "# ", "/*", "* "].iter().any(|mark| line.trim_start().starts_with(mark))
}
