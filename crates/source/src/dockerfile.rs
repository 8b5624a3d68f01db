//! A Dockerfile's instructions.

/// Each instruction as its keyword and the rest, on one line. Comments between instructions are kept, and a
/// here-document follows its instruction's line as it was written.
pub fn instructions(dockerfile: &str) -> Vec<(String, String)> {
    let mut instructions = Vec::new();
    let mut joined = String::new();
    let mut lines = dockerfile.trim_start_matches('\u{feff}').lines();
    while let Some(line) = lines.next() {
        let is_blank = line.trim().is_empty() || line.trim_start().starts_with('#');
        if let Some(continued) = line.trim_end().strip_suffix('\\').filter(|_| !is_blank) {
            joined += continued;
        } else if !is_blank || joined.is_empty() {
            let mut instruction = std::mem::take(&mut joined) + line;
            for end in here_document_ends(&instruction) {
                let length = lines.clone().position(|line| line.trim_start_matches('\t') == end);
                for line in lines.by_ref().take(length.map_or(0, |length| length + 1)) {
                    instruction += &format!("\n{line}");
                }
            }
            instructions.push(instruction);
        }
    }
    let split = |line: String| {
        let (keyword, rest) = line.trim_start().split_once(char::is_whitespace).unwrap_or((&line, ""));
        (keyword.into(), rest.into())
    };
    instructions.into_iter().chain([joined]).filter(|line| !line.is_empty()).map(split).collect()
}

/// The words that end an instruction's here-documents, such as `EOF` for `<<-"EOF"`.
fn here_document_ends(instruction: &str) -> Vec<String> {
    let mut words = instruction.split_whitespace();
    if !matches!(words.next().map(str::to_uppercase).as_deref(), Some("RUN" | "COPY" | "ADD")) {
        return Vec::new();
    }
    let opened =
        words.filter_map(|word| word.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix("<<"));
    let ends = opened.map(|end| end.trim_start_matches('-').replace(['"', '\''], ""));
    ends.filter(|end| !end.is_empty() && !end.contains('<')).collect()
}
