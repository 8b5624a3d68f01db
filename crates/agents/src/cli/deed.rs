//! What a tool call does, as far as that bears on its stage. Each CLI maps its own tools to this.

use crate::cli::tools::patched_paths;

/// The endings of files that hold a program or its tests.
const CODE_ENDINGS: &[&str] = &[
    "c", "cc", "cjs", "clj", "cpp", "cs", "css", "cts", "dart", "erl", "ex", "exs", "go", "h", "hpp", "hs",
    "html", "java", "js", "jsx", "kt", "lua", "m", "mjs", "ml", "mts", "php", "pl", "py", "r", "rb", "rs",
    "scala", "scss", "sql", "svelte", "swift", "ts", "tsx", "vue", "zig",
];
const DOCUMENT_ENDINGS: &[&str] = &["adoc", "md", "mdx", "rst"];
/// A path through one of these folders may be a pack's.
const PACK_FOLDERS: [&str; 4] = ["skills", "scripts", "templates", "bin"];
const MOST_PATHS: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Deed {
    pub work: Option<WorkKind>,
    /// The files that the call reads or runs, and that may be a skill's.
    pub paths: Vec<String>,
    pub delegation: Option<Box<Delegation>>,
}

/// A kind of work that a skill's text may or may not ask for. Of a command that does several, the last
/// here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkKind {
    /// Keeping a to-do list.
    Track,
    Commit,
    Document,
    Delegate,
    Code,
}

/// The start of a subagent.
#[derive(Clone, Debug, Default)]
pub struct Delegation {
    pub description: String,
    /// The kind of subagent, which may be one that a pack defines.
    pub agent_type: String,
    pub prompt: String,
}

impl Deed {
    pub fn of(work: WorkKind) -> Self {
        Self { work: Some(work), ..Self::default() }
    }

    pub fn read(path: &str) -> Self {
        Self { paths: paths_in(path), ..Self::default() }
    }

    pub fn write(path: &str) -> Self {
        Self { work: work_on(path), ..Self::default() }
    }

    /// A patch in the form that OpenAI's models write.
    pub fn patch(patch: &str) -> Self {
        let work = patched_paths(patch).filter_map(|path| work_on(&path)).max();
        Self { work, ..Self::default() }
    }

    /// `command` may also be a script that runs shell commands.
    pub fn shell(command: &str) -> Self {
        if command.contains("*** Begin Patch") {
            return Self::patch(command);
        }
        // What follows the line that opens a here-document is a file's content.
        let opening = command.find("<<").and_then(|at| Some(at + command[at..].find('\n')?));
        let line = &command[..opening.unwrap_or(command.len())];
        Self { work: work_of_shell(line, command), paths: paths_in(line), delegation: None }
    }

    pub fn delegate(description: &str, agent_type: &str, prompt: &str) -> Self {
        let delegation = Delegation {
            description: description.into(),
            agent_type: agent_type.into(),
            prompt: prompt.into(),
        };
        Self { work: Some(WorkKind::Delegate), paths: Vec::new(), delegation: Some(delegation.into()) }
    }
}

fn work_of_shell(line: &str, whole: &str) -> Option<WorkKind> {
    let mut work = None;
    if line.contains("git commit") {
        work = Some(WorkKind::Commit);
    }
    if line.contains("git apply") || line.contains("patch -p") {
        work = Some(WorkKind::Code);
    }
    for (at, _) in line.match_indices('>') {
        if !line[..at].ends_with(['=', '-']) {
            work = work.max(words(&line[at..]).next().and_then(work_on));
        }
    }
    let writers = ["sed -i", "perl -pi", "perl -i", "tee "];
    for at in writers.iter().filter_map(|writer| line.find(writer)) {
        let arguments = line[at..].split("&&").next().unwrap_or_default();
        work = work.max(words(arguments).filter_map(work_on).max());
    }
    if ["writeFile", "appendFile", "write_text(", ".write("].iter().any(|writer| whole.contains(writer))
        && ["node ", "python"].iter().any(|program| line.contains(program))
    {
        work = work.max(words(whole).find_map(work_on));
    }
    work
}

fn work_on(path: &str) -> Option<WorkKind> {
    let ending = path.rsplit_once('.')?.1;
    if CODE_ENDINGS.contains(&ending) {
        Some(WorkKind::Code)
    } else if DOCUMENT_ENDINGS.contains(&ending) {
        Some(WorkKind::Document)
    } else {
        None
    }
}

/// A folder that a command enters, or keeps in a variable, is given as `folder/.`. One that it only lists
/// is then no use of a skill.
pub fn paths_in(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    if !PACK_FOLDERS.iter().any(|folder| text.contains(folder)) {
        return paths;
    }
    let mut previous = "";
    for word in words(text) {
        let is_a_packs = word.contains('/') && word.split('/').any(|part| PACK_FOLDERS.contains(&part));
        if is_a_packs && !word.contains('*') && paths.len() < MOST_PATHS {
            let is_entered = previous == "cd" || previous.ends_with('=') || word.contains('=');
            paths.push(if is_entered { format!("{}/.", word.trim_end_matches('/')) } else { word.into() });
        }
        previous = word;
    }
    paths
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`\\;&|<>(),[]".contains(c)).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_changes_code_only_where_it_writes_a_programs_file() {
        for (command, work) in [
            ("cat src/a.js 2>/dev/null", None),
            ("node -e 'rows.map(row => row.c)' > out.log", None),
            ("echo .trees >> .gitignore && git commit -am 'Ignore trees'", Some(WorkKind::Commit)),
            ("cat > docs/plan.md <<'END'\nRun: echo 1 > src/a.js\nEND", Some(WorkKind::Document)),
            ("printf %s 'x' >'/repo/src/a.py' && git commit -am x", Some(WorkKind::Code)),
            ("sed -i 's/a/b/' lib/a.rb", Some(WorkKind::Code)),
            ("sed -i 's/a/b/' notes.md && node test/a.js", Some(WorkKind::Document)),
            ("python3 - <<E\nopen('a.go', 'w').write(text)\nE", Some(WorkKind::Code)),
            (
                "apply_patch <<E\n*** Begin Patch\n*** Update File: a.ts\n*** End Patch\nE",
                Some(WorkKind::Code),
            ),
            (r#"tools.apply_patch("*** Begin Patch\n*** Add File: a.md\n+Text")"#, Some(WorkKind::Document)),
        ] {
            assert_eq!(Deed::shell(command).work, work, "{command}");
        }
    }

    #[test]
    fn a_folder_counts_when_it_is_entered_or_kept_in_a_variable() {
        let paths = |command| Deed::shell(command).paths;
        assert_eq!(paths("cd .agents/skills/a/ && ls src/a"), [".agents/skills/a/."]);
        assert_eq!(paths("S=\"/x/skills/a\"; $S/scripts/go 1"), ["/x/skills/a/.", "$S/scripts/go"]);
        assert_eq!(paths("grep word skills/a/*"), [""; 0]);
    }
}
