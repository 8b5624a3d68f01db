//! Whether a tool call read a skill's file. With no pack at hand the body is not known, so the call must
//! name the file, and the result must show its front matter and something after it.

use flow_bench_protocol::pack::plain_name;

use crate::source::{Part, Source};

const FILE_NAME: &str = "/SKILL.md";

/// `readers` are the CLI's tools that read or run something. An edit's result may quote the file too, but
/// whoever edits a skill is not following it.
pub fn may_read(readers: &[&str], tool: &str, input: &str) -> bool {
    readers.contains(&tool) && input.contains(FILE_NAME)
}

pub fn skills_read<'a>(input: &str, output: &'a str) -> Vec<&'a str> {
    let mut lines = output.lines().map(without_number);
    let mut skills = Vec::new();
    while let Some(line) = lines.next() {
        let Some(name) = line.strip_prefix("name:") else { continue };
        let name = plain_name(name.trim().trim_matches(['"', '\'']));
        if !name.is_empty()
            && input.contains(&format!("{name}{FILE_NAME}"))
            && lines.any(|line| line == "---")
            && lines.any(|line| !line.is_empty())
        {
            skills.push(name);
        }
    }
    skills
}

/// A tool's result, shared evenly among the skills that it brought if it brought any.
pub fn shared(result: Part, skills: &[impl AsRef<str>]) -> Vec<Part> {
    if skills.is_empty() {
        return vec![result];
    }
    skills.iter().map(|skill| Source::skill(skill.as_ref()).part(result.bytes / skills.len())).collect()
}

/// The CLIs' read tools number each line, as in `12→`, `12: ` or `12` and a tab.
fn without_number(line: &str) -> &str {
    let line = line.trim();
    match line.trim_start_matches(|c: char| c.is_ascii_digit()) {
        rest if rest.len() == line.len() => line,
        rest => rest.trim_start_matches(['→', ':', '|']).trim(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_hit_or_front_matter_alone_is_no_read() {
        let read = |output| skills_read("cat skills/plan/SKILL.md", output);
        assert_eq!(read("---\nname: plan\n---\n\nThink first."), ["plan"]);
        assert_eq!(read("1\t---\n2\tname: \"plan\"\n3\t---\n4\tThink first."), ["plan"]);
        for output in
            ["2:name: plan", "---\nname: plan\n---\n", "---\nname: other\n---\nText", "No such file"]
        {
            assert_eq!(read(output), [""; 0], "{output}");
        }
    }
}
