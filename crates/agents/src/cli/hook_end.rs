//! Tells a hook that blocks on purpose from one that fails, and from one that never started.

/// How shells say that a program is missing, or may not be run.
const CANNOT_RUN: [i64; 2] = [126, 127];
/// How a hook says no. Python and shells also exit with it when they cannot read their script.
const BLOCKS: i64 = 2;
const NO_SCRIPT: [&str; 3] = [": can't open file '", ": 0: cannot open ", ": 0: Can't open "];
const BAD_SCRIPT: [&str; 5] =
    [": syntax error", ": Syntax error: ", ": unexpected EOF", ": Bad substitution", ": invalid option"];
const NO_LIBRARY: [&str; 3] = ["Cannot find module", "ERR_MODULE_NOT_FOUND", "ModuleNotFoundError"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEnd {
    Succeeded,
    Blocked,
    Failed,
    CannotStart,
}

impl HookEnd {
    /// Goes by nothing that the agent's own code could have printed through the hook.
    pub fn of(exit_code: Option<i64>, stderr: &str) -> Self {
        let first_line = stderr.lines().next().unwrap_or_default();
        match exit_code {
            Some(0) => Self::Succeeded,
            Some(code) if CANNOT_RUN.contains(&code) => Self::CannotStart,
            Some(BLOCKS) if NO_SCRIPT.iter().any(|sign| first_line.contains(sign)) => Self::CannotStart,
            Some(BLOCKS) => Self::Blocked,
            _ => Self::Failed,
        }
    }

    /// Where no agent has been, whatever is missing is the hook's own.
    pub fn in_a_clean_repo(exit_code: Option<i64>, stderr: &str) -> Self {
        let lacks_a_library = NO_LIBRARY.iter().any(|sign| stderr.contains(sign));
        match Self::of(exit_code, stderr) {
            _ if missing_programs(stderr).next().is_some() => Self::CannotStart,
            Self::Blocked if BAD_SCRIPT.iter().any(|sign| stderr.contains(sign)) => Self::CannotStart,
            Self::Failed if lacks_a_library => Self::CannotStart,
            end => end,
        }
    }
}

/// The programs that bash, dash or `env` say in this output that they cannot find.
pub fn missing_programs(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(|line| {
        let (before, cause) = line.trim_end().rsplit_once(": ")?;
        let (reporter, program) = before.rsplit_once(": ")?;
        let place = reporter.rsplit(": ").next()?;
        let is_a_shells = place.trim_start_matches("line ").parse::<u32>().is_ok() || place == "eval";
        let is_missing = match cause {
            "command not found" => true,
            "not found" => is_a_shells,
            "No such file or directory" => reporter.ends_with("env"),
            _ => false,
        };
        is_missing.then(|| program.trim_matches(['\'', '‘', '’']))
    })
}

#[cfg(test)]
mod tests {
    use super::HookEnd::*;
    use super::*;

    #[test]
    fn a_block_is_told_from_a_hook_that_never_started() {
        let no_script = "python3: can't open file '/x.py': [Errno 2] No such file or directory";
        for (code, stderr, in_a_run, in_a_trial) in [
            (2, "Write the test first.", Blocked, Blocked),
            (2, "Tests fail:\nError: Cannot find module './a'", Blocked, Blocked),
            (2, no_script, CannotStart, CannotStart),
            (2, "g.sh: line 4: syntax error: unexpected end of file", Blocked, CannotStart),
            (127, "/bin/sh: 1: jq: not found", CannotStart, CannotStart),
            (0, "hook.sh: line 3: jq: command not found", Succeeded, CannotStart),
            (1, "Error: Cannot find module 'yaml'", Failed, CannotStart),
            (1, "config: theme: not found", Failed, Failed),
        ] {
            assert_eq!(HookEnd::of(Some(code), stderr), in_a_run, "{stderr}");
            assert_eq!(HookEnd::in_a_clean_repo(Some(code), stderr), in_a_trial, "{stderr}");
        }
    }

    #[test]
    fn each_shell_names_the_program() {
        let output = "bash: a: command not found\nsh: 1: b: not found\n/usr/bin/env: ‘c’: No such file or directory\n\
                      cat: d: No such file or directory";
        assert_eq!(missing_programs(output).collect::<Vec<_>>(), ["a", "b", "c"]);
    }
}
