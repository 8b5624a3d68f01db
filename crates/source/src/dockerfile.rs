//! A Dockerfile's instructions, as the builder that every engine has reads them.

/// Each instruction as its keyword and the rest, on one line. Comments between instructions are kept.
pub fn instructions(dockerfile: &str) -> Vec<(String, String)> {
    let mut instructions = Vec::new();
    let mut joined = String::new();
    for line in dockerfile.lines() {
        let is_blank = line.trim().is_empty() || line.trim_start().starts_with('#');
        if let Some(continued) = line.trim_end().strip_suffix('\\').filter(|_| !is_blank) {
            joined += continued;
        } else if !is_blank || joined.is_empty() {
            instructions.push(std::mem::take(&mut joined) + line);
        }
    }
    let split = |line: String| {
        let (keyword, rest) = line.trim_start().split_once(char::is_whitespace).unwrap_or((&line, ""));
        (keyword.into(), rest.into())
    };
    instructions.into_iter().chain([joined]).filter(|line| !line.is_empty()).map(split).collect()
}
