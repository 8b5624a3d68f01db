//! Whether a tool call read a skill's file. With no pack at hand the body is not known, so the call must
//! name the file, and the result must show its front matter and something after it.

use flow_bench_protocol::job::pack::plain_name;

use crate::cli::deed::paths_in;
use crate::cli::log::{Fact, skill_text};
use crate::cli::source::{Author, Part};

const FILE_NAME: &str = "/SKILL.md";

/// `readers` are the CLI's tools that read or run something. An edit's result may quote the file too, but
/// whoever edits a skill is not following it.
pub fn may_read(readers: &[&str], tool: &str, input: &str) -> bool {
    readers.contains(&tool) && (input.contains(FILE_NAME) || input.contains("skills/"))
}

pub fn skills_read<'a>(input: &str, output: &'a str) -> Vec<&'a str> {
    if !input.contains(FILE_NAME) {
        return Vec::new();
    }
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

/// What a tool's result adds to a conversation. `skills` are those that it loaded, and `input` is the call's
/// if [`may_read`] holds for it.
pub(crate) fn result_facts(
    part: Part,
    skills: &[impl AsRef<str>],
    (input, output): (&str, &str),
    subagent: Option<&str>,
) -> Vec<Fact> {
    let subagent = subagent.map(String::from);
    let paths = paths_in(input);
    if skills.is_empty() && !paths.is_empty() {
        return vec![Fact::Printed { subagent, part, paths, text: output.into() }];
    }
    let added = |part| Fact::Added { subagent: subagent.clone(), part };
    let mut facts: Vec<Fact> = shared(part, skills).into_iter().map(added).collect();
    if let [skill] = skills {
        facts.push(skill_text(skill.as_ref(), output));
    }
    facts
}

/// A hook's text, of which a skill's file has the part from its front matter on.
pub(crate) fn hook_parts(text: &str, bytes: usize) -> Vec<Part> {
    let file = text.split_once("---\nname:").map_or("", |(_, file)| file);
    let Some((name, _)) = file.split_once('\n').filter(|(_, rest)| rest.contains("---\n")) else {
        return vec![Author::HOOK.part(bytes)];
    };
    let skill = Author::skill(plain_name(name.trim().trim_matches(['"', '\'']))).part(file.len().min(bytes));
    vec![Author::HOOK.part(bytes - skill.bytes), skill]
}

/// A tool's result, shared evenly among the skills that it brought if it brought any.
pub fn shared(result: Part, skills: &[impl AsRef<str>]) -> Vec<Part> {
    if skills.is_empty() {
        return vec![result];
    }
    skills.iter().map(|skill| Author::skill(skill.as_ref()).part(result.bytes / skills.len())).collect()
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
