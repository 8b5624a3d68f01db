//! Reads what `git diff` prints.

/// One file's part of a diff.
pub struct FileDiff<'a> {
    /// After the change, if the file is moved.
    pub path: String,
    /// With its header.
    pub text: &'a str,
}

/// A line of a hunk.
pub struct Line<'a> {
    /// `+`, `-`, or a space.
    pub sign: char,
    pub text: &'a str,
    /// In the new file, from 1. A removed line has the number of the next.
    pub number: usize,
}

pub fn files(diff: &str) -> Vec<FileDiff<'_>> {
    let starts = diff.match_indices("diff --git ").map(|(at, _)| at);
    let starts: Vec<usize> = starts.filter(|at| *at == 0 || diff[..*at].ends_with('\n')).collect();
    let ends = starts.iter().skip(1).copied().chain([diff.len()]);
    let texts = starts.iter().zip(ends).map(|(start, end)| &diff[*start..end]);
    texts.map(|text| FileDiff { path: path_of(text), text }).collect()
}

impl<'a> FileDiff<'a> {
    pub fn lines(&self) -> Vec<Line<'a>> {
        let mut lines = Vec::new();
        let mut number: usize = 0;
        for line in self.text.lines().skip_while(|line| !line.starts_with("@@")) {
            if line.starts_with("@@") {
                let start = line.split('+').nth(1).and_then(|new| new.split([',', ' ']).next());
                number = start.and_then(|start| start.parse().ok()).unwrap_or(1);
            } else if let sign @ ('+' | '-' | ' ') = line.chars().next().unwrap_or(' ') {
                lines.push(Line { sign, text: line.get(1..).unwrap_or_default(), number });
                number = number.saturating_add(usize::from(sign != '-'));
            }
        }
        lines
    }

    /// The text of the lines with this sign.
    pub fn marked(&self, sign: char) -> impl Iterator<Item = &'a str> + use<'a> {
        self.lines().into_iter().filter(move |line| line.sign == sign).map(|line| line.text)
    }
}

/// A path may hold ` b/` itself, so the header is cut in the middle if it names one path twice.
fn path_of(text: &str) -> String {
    let paths = text.lines().next().unwrap_or_default().trim_start_matches("diff --git ");
    if let Some((_, quoted)) = paths.strip_suffix('"').and_then(|paths| paths.rsplit_once(" \"b/")) {
        return unquote(quoted);
    }
    match paths.split_at_checked(paths.len() / 2) {
        Some((old, new)) if old.get(2..) == new.strip_prefix(" b/") => new.get(3..).unwrap_or(new).into(),
        _ => paths.rsplit(" b/").next().unwrap_or(paths).into(),
    }
}

/// Git writes unusual bytes as C does.
fn unquote(quoted: &str) -> String {
    let mut bytes = quoted.bytes();
    let mut path = Vec::new();
    while let Some(byte) = bytes.next() {
        path.push(match if byte == b'\\' { bytes.next() } else { None } {
            None => byte,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(first @ b'0'..=b'3') => {
                bytes.by_ref().take(2).fold(first & 3, |sum, next| sum * 8 + (next & 7))
            }
            Some(other) => other,
        });
    }
    String::from_utf8_lossy(&path).into_owned()
}

pub fn is_comment(line: &str) -> bool {
    ["//", "# ", "/*", "* "].iter().any(|mark| line.trim_start().starts_with(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_are_read_and_lines_have_their_numbers() {
        let diff = "diff --git a/a b/c.js b/a b/c.js\n--- a/x\n+++ b/x\n@@ -7,2 +9,2 @@ a + b\n--- old\n+diff --git new\n\n+\n\
                    diff --git \"a/\\303\\251.js\" \"b/\\303\\251.js\"\ndiff --git a/from b/to\n";
        let files = files(diff);
        assert_eq!(Vec::from_iter(files.iter().map(|file| &file.path)), ["a b/c.js", "é.js", "to"]);
        let lines: Vec<_> = files[0].lines().iter().map(|line| (line.sign, line.text, line.number)).collect();
        assert_eq!(lines, [('-', "-- old", 9), ('+', "diff --git new", 9), (' ', "", 10), ('+', "", 11)]);
    }
}
