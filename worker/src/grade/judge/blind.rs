//! Takes out of a run's work and reply what would tell the judge which config made it.

use std::sync::LazyLock;

use flow_bench_agents::cli::registry;
use flow_bench_protocol::job::judge::Judge;
use flow_bench_protocol::stored::score::FileKind;
use flow_bench_source::{diff, files};
use regex::{Captures, Regex, RegexBuilder};

/// A valid name in any language, so that code still reads as code.
const REDACTED: &str = "redacted";
/// What packs call the documents and folders in which they keep their own process, in the singular.
const PROCESS: [&str; 11] = [
    "adr",
    "brainstorm",
    "context",
    "issue",
    "openspec",
    "plan",
    "scratch",
    "spec",
    "specify",
    "ticket",
    "todo",
];
/// Room for the names of thousands of skills.
const PATTERN_BYTES: usize = 256 << 20;

pub struct Blindfold {
    /// All that the task says, in lower case. What it names, the judge may need to see.
    task: String,
    names: Option<Regex>,
    skills: Option<Regex>,
    announcements: Option<Regex>,
}

impl Blindfold {
    pub fn new(judge: &Judge) -> Self {
        let mut task = format!("{}\n{}", judge.request, judge.expected.as_deref().unwrap_or_default());
        for check in &judge.checks {
            task += &format!("\n{}", check.text);
        }
        let task = task.to_lowercase();
        let is_secret = |name: &&String| !task.contains(&name.to_lowercase());
        let skills = &judge.giveaways.skills;
        Self {
            names: any_of(r"\bNAME\b", judge.giveaways.names.iter().filter(is_secret)),
            skills: any_of(
                r"(?:^|(?<before>[\s`(]))(?:[/$]|[\w-]+:)NAME(?<end>[^\w/(-]|$)|\bNAME(?<after>[`*'\x22]* skill)",
                skills.iter().filter(is_secret),
            ),
            announcements: any_of(
                r"(?:\b(?:I['’]m using|I am using|I used|I['’]ll use|I will use|I followed)|^[*_> ]*Using) (?:the )?[`*]*(?:[\w-]+:)?NAME[`*]*(?: skill[`*]*(?: to [^.\n]*)?| to [^.\n]*)[.,:*_]* ?",
                skills.iter(),
            ),
            task,
        }
    }

    pub fn reply(&self, reply: &str) -> String {
        let mut reply = reply.to_owned();
        if let Some(announcements) = &self.announcements {
            reply = announcements.replace_all(&reply, "").into_owned();
        }
        if let Some(skills) = &self.skills {
            let redact = |found: &Captures<'_>| {
                let kept = |group| found.name(group).map_or("", |kept| kept.as_str());
                format!("{}{REDACTED}{}{}", kept("before"), kept("end"), kept("after"))
            };
            reply = skills.replace_all(&reply, redact).into_owned();
        }
        self.without_names(reply.trim())
    }

    /// The diff of each file that the judge may see. Where documents are all that was written, they are the work.
    pub fn work(&self, patch: &str) -> Vec<String> {
        let mut diffs = diff::files(patch);
        let tool_paths = registry::tool_paths();
        let is_a_tools = |top: &str| tool_paths.contains(&top) && !self.task.contains(top);
        if diffs
            .iter()
            .any(|file| files::kind(&file.path) == FileKind::Source && !is_a_tools(top_of(&file.path)))
        {
            diffs.retain(|file| !is_a_tools(top_of(&file.path)) && !self.is_process(&file.path));
        }
        diffs.iter().map(|file| self.without_names(file.text)).collect()
    }

    /// Without the loading of skills, and without the folders that their files are in.
    pub fn steps(&self, steps: &[String]) -> String {
        static SKILLS_FOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"[^\s"']*\bskills/[^/\s"']+/"#).expect("the pattern is valid"));
        let loads_a_skill =
            |step: &&String| step.to_lowercase().starts_with("skill ") || step.contains("SKILL.md");
        let shown = steps.iter().filter(|step| !loads_a_skill(step));
        self.reply(
            &shown.map(|step| format!("{}\n", SKILLS_FOLDER.replace_all(step, ""))).collect::<String>(),
        )
    }

    fn is_process(&self, path: &str) -> bool {
        let is_asked_for =
            |word: &str| self.task.split(|c: char| !c.is_alphanumeric()).any(|said| stem(said) == word);
        let lower = path.to_lowercase();
        let mut words = lower.split('/').map(stem).filter(|word| PROCESS.contains(word)).peekable();
        let looks_like_it =
            words.peek().is_some() || self.names.as_ref().is_some_and(|names| names.is_match(path));
        files::kind(path) == FileKind::Documents && looks_like_it && !words.any(is_asked_for)
    }

    fn without_names(&self, text: &str) -> String {
        self.names
            .as_ref()
            .map_or_else(|| text.into(), |names| names.replace_all(text, REDACTED).into_owned())
    }
}

fn top_of(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}

/// `plan` for `plans`, `.plans` and `plan.md`.
fn stem(name: &str) -> &str {
    name.trim_start_matches('.').split('.').next().unwrap_or(name).trim_end_matches('s')
}

/// `pattern`, with `NAME` standing for any of the names. `None` if there are none.
fn any_of<'a>(pattern: &str, names: impl Iterator<Item = &'a String>) -> Option<Regex> {
    let mut names: Vec<String> =
        names.filter(|name| !name.is_empty()).map(|name| regex::escape(name)).collect();
    if names.is_empty() {
        return None;
    }
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    let pattern = pattern.replace("NAME", &format!("(?:{})", names.join("|")));
    RegexBuilder::new(&pattern).case_insensitive(true).multi_line(true).size_limit(PATTERN_BYTES).build().ok()
}
