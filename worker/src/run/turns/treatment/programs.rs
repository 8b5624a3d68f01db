//! The programs that a pack's skills tell an agent to run.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_base::front_matter::field;

use crate::agent::LoadedPack;

/// Skills name these for whatever kind of project they may meet. Whether a repo needs one is not the pack's affair.
const OF_PROJECTS: [&str; 30] = [
    "apt", "apt-get", "brew", "bundle", "cargo", "composer", "docker", "dotnet", "glab", "go", "gradle",
    "java", "kubectl", "make", "mix", "mvn", "open", "php", "pip", "poetry", "pytest", "python", "rails",
    "rake", "ruby", "sudo", "swift", "tsc", "xdg-open", "yarn",
];
const SHELLS: [&str; 4] = ["bash", "sh", "shell", "zsh"];
const HOME_FOLDER: [&str; 2] = ["~/.", "$HOME/."];

/// The programs that begin a line of a shell block or that a skill asks permission for, with how many skills do.
pub fn called(loaded: &LoadedPack) -> BTreeMap<String, usize> {
    let mut callers = BTreeMap::new();
    for skill in &loaded.pack.skills {
        for program in BTreeSet::from_iter(called_in(&loaded.text(&skill.file))) {
            *callers.entry(program).or_default() += 1;
        }
    }
    callers
}

/// Whether this program, which an agent has called in vain, is one of the pack's.
pub fn is_named(loaded: &LoadedPack, program: &str) -> bool {
    let pack = &loaded.pack;
    let files = pack
        .skills
        .iter()
        .map(|skill| &skill.file)
        .chain(pack.subagents.iter().map(|subagent| &subagent.file));
    let mut texts = files.map(|file| loaded.text(file)).chain(pack.command.clone());
    let has_the_word = |text: String| {
        text.split(|c: char| !is_in_a_name(c)).any(|word| word.trim_end_matches('.') == program)
    };
    !OF_PROJECTS.contains(&program) && texts.any(has_the_word)
}

fn called_in(text: &str) -> Vec<String> {
    let permitted = field(text, "allowed-tools").unwrap_or_default().split("Bash(").skip(1);
    let mut words: Vec<&str> = permitted.filter_map(|rule| rule.split([':', ' ', ')']).next()).collect();
    let mut block = None::<String>;
    let mut scripts = Vec::new();
    for line in text.lines().map(str::trim) {
        match (line.strip_prefix("```"), &mut block) {
            (Some(_), Some(_)) => scripts.extend(block.take()),
            (Some(language), None) if SHELLS.contains(&language.trim()) => block = Some(String::new()),
            (None, Some(script)) => *script += &format!("{line}\n"),
            (_, None) => {}
        }
    }
    words.extend(scripts.iter().flat_map(|script| first_words(script)));
    let is_a_program = |word: &&str| {
        let name = HOME_FOLDER.iter().find_map(|home| word.strip_prefix(home));
        let is_plain = word.starts_with(|c: char| c.is_ascii_lowercase()) && word.chars().all(is_in_a_name);
        let is_a_function = text.contains(&format!("{word}()"));
        (is_plain && !is_a_function && !OF_PROJECTS.contains(word))
            || name.is_some_and(|name| name.chars().all(|c| is_in_a_name(c) || c == '/'))
    };
    words.into_iter().filter(is_a_program).map(|word| word.replacen("$HOME", "~", 1)).collect()
}

/// Of each line that begins a command: not one that goes on with another, a quotation or a here-document.
fn first_words(script: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut end_of_document = None;
    let mut open_quote = None;
    let mut is_continued = false;
    for line in script.lines() {
        if let Some(end) = end_of_document {
            end_of_document = (line != end).then_some(end);
            continue;
        }
        if open_quote.is_none() && line.starts_with('#') {
            continue;
        }
        if open_quote.is_none() && !is_continued {
            words.extend(line.split_whitespace().next());
        }
        let mut before = ' ';
        for c in line.chars() {
            match open_quote {
                None if c == '#' && before == ' ' => break,
                _ if before == '\\' && open_quote != Some('\'') => {}
                None if c == '"' || c == '\'' => open_quote = Some(c),
                Some(quote) if c == quote => open_quote = None,
                _ => {}
            }
            before = c;
        }
        is_continued = line.ends_with('\\');
        let marker = line.split_once("<<").filter(|(_, rest)| !rest.starts_with('<'));
        end_of_document = marker.and_then(|(_, rest)| {
            rest.split(|c: char| !c.is_alphanumeric() && c != '_').find(|word| !word.is_empty())
        });
    }
    words
}

fn is_in_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_shell_would_start_is_a_program() {
        let text = "---\nallowed-tools: Bash(spec:*), Read\n---\nprose here\n```bash\n# it's a comment\n\
                    tool list \\\n  more\ncat <<'END'\nwords inside\nEND\necho \"two\nlines\"\nA=1\ncargo test\n\
                    $HOME/.kit/bin/run --now\n```\n```js\nconst a = 1\n```";
        assert_eq!(called_in(text), ["spec", "tool", "cat", "echo", "~/.kit/bin/run"]);
    }
}
