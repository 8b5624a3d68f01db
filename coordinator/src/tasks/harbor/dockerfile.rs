//! A task's Dockerfile: what it asks for, and the steps that make it a sandbox's.

use flow_bench_source::dockerfile::instructions;

use super::variables::Variables;

/// The folder of the build context with the scripts that those steps take.
pub const SCRIPTS: &str = ".flow-bench";
/// Where the image has them, beside the task's files.
pub const TASK_FOLDER: &str = "/opt/flow-bench-task";

/// What the last stage needs that a sandbox does not have.
pub fn need(dockerfile: &str) -> Option<&'static str> {
    let instructions = instructions(dockerfile);
    let last_stage = instructions.rsplit(|(keyword, _)| keyword.eq_ignore_ascii_case("FROM")).next()?;
    let last = |wanted: &str| last_stage.iter().rfind(|(keyword, _)| keyword.eq_ignore_ascii_case(wanted));
    if last("ENTRYPOINT").is_some_and(|(_, command)| !starts_nothing(command)) {
        return Some("services that its ENTRYPOINT starts");
    }
    last("VOLUME").map(|_| "a VOLUME")
}

/// Whether an entry point is empty or only a shell.
fn starts_nothing(entrypoint: &str) -> bool {
    let mut words = entrypoint.split(|c: char| c.is_whitespace() || "[],\"".contains(c));
    words.all(|word| matches!(word.rsplit('/').next(), Some("" | "sh" | "bash" | "-c" | "-l" | "-lc")))
}

pub fn extended(dockerfile: &str, workdir: Option<&str>, variables: &Variables) -> String {
    let mut text = format!("{}\n\n# Added by `flow-bench import harbor`.\n", dockerfile.trim_end());
    text += &variables.for_dockerfile();
    if let Some(workdir) = workdir {
        text += &format!("WORKDIR {workdir}\n");
    }
    text += "RUN echo ~ >/tmp/flow-bench-home\nUSER root\n";
    text + &format!("COPY {SCRIPTS} {TASK_FOLDER}\nRUN [\"bash\", \"{TASK_FOLDER}/adopt.sh\"]\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_last_stage_starts_or_mounts_is_a_need() {
        for (dockerfile, is_refused) in [
            ("FROM a\nentrypoint [\"/start.sh\"]", true),
            ("FROM a\nENTRYPOINT [\"bash\", \\\n \"/start.sh\"]", true),
            ("FROM a\nVOLUME /data", true),
            ("FROM a\nENTRYPOINT [\"/bin/bash\", \"-c\"]", false),
            ("FROM a\nENTRYPOINT /start.sh\nENTRYPOINT []", false),
            ("FROM a\nVOLUME /data\nFROM b\n# VOLUME /data\nRUN docker \\\n volume ls", false),
        ] {
            assert_eq!(need(dockerfile).is_some(), is_refused, "{dockerfile}");
        }
    }
}
