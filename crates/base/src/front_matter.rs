//! The fields at the top of a Markdown file, such as a skill.

/// Front matter is read line by line, as many real skills' is not valid YAML and the CLIs take it anyway.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut lines = split_front_matter(text).0.lines();
    let value = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(':'))?;
    Some(value.split(" #").next()?.trim().trim_matches(['"', '\'']))
}

/// The text with this field in its front matter, in place of any that it had.
pub fn with_field(text: &str, key: &str, value: &str) -> String {
    let (front_matter, body) = split_front_matter(text);
    let is_other = |line: &&str| line.split(':').next().map(str::trim_end) != Some(key);
    let others: Vec<&str> = front_matter.lines().filter(is_other).collect();
    format!("---{}\n{key}: \"{value}\"\n---\n{body}", others.join("\n"))
}

/// The front matter and the body of a Markdown file with `\n` line endings.
pub fn split_front_matter(text: &str) -> (&str, &str) {
    let fenced = text.strip_prefix("---").filter(|rest| rest.trim_start_matches(' ').starts_with('\n'));
    match fenced.and_then(|rest| rest.split_once("\n---")) {
        Some((front, rest)) => (front, rest.split_once('\n').map_or("", |(_, body)| body)),
        None => ("", text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_added_or_replaced_and_the_rest_stays() {
        assert_eq!(with_field("Body", "name", "a"), "---\nname: \"a\"\n---\nBody");
        let text = "---\nname: b\nnames: c\n---\nBody";
        assert_eq!(with_field(text, "name", "p:b"), "---\nnames: c\nname: \"p:b\"\n---\nBody");
    }

    #[test]
    fn front_matter_is_optional() {
        assert_eq!(split_front_matter("---\nname: a\n---\nbody\n---\n"), ("\nname: a", "body\n---\n"));
        assert_eq!(split_front_matter("body\n---\nmore"), ("", "body\n---\nmore"));
    }
}
