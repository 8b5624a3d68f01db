//! Rust's tests inside a source file.

/// The file without its top-level `#[cfg(test)] mod … { … }`, and those modules. A module ends at the first `}`
/// that begins a line, as rustfmt leaves it; a wrong guess makes a task that does not prove sound.
pub fn split(file: &str) -> (String, String) {
    let mut code = String::new();
    let mut tests = String::new();
    let mut lines = file.split_inclusive('\n');
    while let Some(line) = lines.next() {
        if !line.starts_with("#[cfg(test)]") {
            code += line;
            continue;
        }
        let mut item = line.to_owned();
        while item.trim_end().ends_with(']')
            && let Some(next) = lines.next()
        {
            item += next;
        }
        if !(item.trim_end().ends_with('{') && item.split_whitespace().any(|word| word == "mod")) {
            code += &item;
            continue;
        }
        for line in lines.by_ref() {
            item += line;
            if line.trim_end() == "}" {
                break;
            }
        }
        tests += &item;
    }
    (code, tests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_test_modules_are_taken_out() {
        let code = "#[cfg(test)]\nuse a::b;\n#[cfg(test)]\nmod apart;\nfn c() {\n}\n";
        let tests = "#[cfg(test)]\n#[allow(unused)]\nmod tests {\n    fn d() {\n    }\n}\n";
        assert_eq!(
            split(&format!("{code}{tests}fn e() {{}}\n")),
            (format!("{code}fn e() {{}}\n"), tests.into())
        );
    }
}
