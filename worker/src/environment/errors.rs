//! Finds the error in what a failed install printed. Package managers print it amid progress and advice.

use std::sync::LazyLock;

use regex::Regex;

use crate::sandbox::Exit;

const MOST_ERRORS: usize = 3;
const MOST_LINES: usize = 15;

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let marks = [
        r"^(npm )?(?i:error|fatal)\b",
        r"^(npm ERR!|E:|×|ERR_PNPM_|[\w.]*(Error|Exception): )",
        r"^go: .*: ",
        r"^➤ YN00(0[1-9]|[1-9]\d): .*(?i:error|failed|not found|no candidates)",
        r"(command not found|No such file or directory|Permission denied)$",
    ];
    Regex::new(&marks.join("|")).expect("the pattern is a constant")
});
/// These lines announce an error or follow one, and say nothing of its cause.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    let frames = r"^npm (error|ERR!)( code \w+| errno .*| syscall .*| \d+)?$|complete log of this run|subprocess-exited-with-error|^go: (downloading|finding)";
    Regex::new(frames).expect("the pattern is a constant")
});

/// How the command ended and why, in one line, and below it the end of its output.
pub fn explain(exit: &Exit) -> String {
    // A progress bar redraws its line after each carriage return.
    let lines = exit.stderr.lines().filter_map(|line| line.trim_end().rsplit('\r').next());
    let lines: Vec<&str> = lines.map(str::trim).filter(|line| !line.is_empty()).collect();
    let mut errors: Vec<&str> = Vec::new();
    for line in &lines {
        if ERROR.is_match(line)
            && !FRAME.is_match(line)
            && !errors.contains(line)
            && errors.len() < MOST_ERRORS
        {
            errors.push(line);
        }
    }
    // The disk's error may come after others, and it adds the fix to the message.
    if exit.ran_out_of_disk() {
        errors =
            Vec::from_iter(lines.iter().copied().find(|line| line.to_lowercase().contains("no space left")));
    }
    if errors.is_empty() {
        errors.extend(lines.last());
    }
    let mut text = Exit { stderr: errors.join("; "), ..exit.clone() }.to_string();
    if lines.len() > errors.len() {
        text += &format!("\n{}", lines[lines.len().saturating_sub(MOST_LINES)..].join("\n"));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_has_the_error_and_no_progress() {
        let advice = "npm error Note that you can also install from a folder.\n".repeat(20);
        for (output, error) in [
            (
                format!(
                    "npm warn deprecated a@1\nnpm error code E404\nnpm error 404 Not Found - GET b\n{advice}"
                ),
                "npm error 404 Not Found - GET b",
            ),
            (
                "Collecting a\nERROR: No matching distribution found for b\n".into(),
                "ERROR: No matching distribution",
            ),
            (
                "Progress: resolved 1\r ERR_PNPM_FETCH_404  GET b: Not Found\nProgress: resolved 2\n".into(),
                "ERR_PNPM_FETCH_404",
            ),
            (
                "[1/4] Resolving packages...\nerror Couldn't find package b\ninfo Visit the site\n".into(),
                "error Couldn't find",
            ),
            (
                "  Updating index\nerror: no matching package named `b` found\n".into(),
                "error: no matching package",
            ),
            ("go: downloading b v1\ngo: b@v1: unknown revision v1\n".into(), "go: b@v1: unknown revision"),
            ("step 1 of 2\nthe mirror is closed\n".into(), "the mirror is closed"),
        ] {
            let text = explain(&Exit { code: Some(1), stderr: output, ..Exit::default() });
            assert!(text.starts_with(&format!("exited with code 1: {error}")), "{text}");
        }
    }
}
