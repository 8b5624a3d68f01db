//! Finds the rows of each parametrised test among a repo's own tests.

use flow_bench_base::bundle::Bundle;
use flow_bench_source::junit::Case;
use flow_bench_syntax::{Code, Titles};
use indexmap::IndexMap;

use super::names::unique_names;

/// For each case that has siblings, the name of their test. No other test or case has that name.
pub fn tables(cases: &[Case], hidden: &Bundle) -> Vec<Option<String>> {
    let files: Vec<Code> =
        hidden.iter().filter_map(|(path, file)| Code::parse(path, file.content.to_vec())).collect();
    let titles = Titles::of(&files);
    let are_scripts = !titles.is_empty();
    let mut rows: IndexMap<(String, Vec<String>), Vec<usize>> = IndexMap::new();
    for (index, case) in cases.iter().enumerate() {
        let name =
            if are_scripts { titles.without_values(&case.name) } else { function_of(&case.name).into() };
        // Vitest's class and outermost group are the file, and the other runners' are the test's groups.
        let places = case.groups().chain([case.class.as_str()]);
        let plain =
            |place: &str| if place.contains('/') { place.into() } else { titles.without_values(place) };
        let place = places.map(plain).chain([case.file.clone()]).collect();
        rows.entry((name, place)).or_default().push(index);
    }
    // Node's runner names no file, so two files' tests of one title look like the rows of a loop.
    let are_namesakes = |indices: &[usize]| {
        let name = &cases[indices[0]].name;
        indices.iter().all(|index| cases[*index].name == *name) && titles.is_repeated(name)
    };
    rows.retain(|_, indices| indices.len() > 1 && !are_namesakes(indices));
    let names = unique_names(cases);
    let mut tables = vec![None; cases.len()];
    let mut taken: Vec<String> = Vec::new();
    for ((name, _), indices) in rows {
        let is_taken = |name: &String| {
            let is_anothers = |(index, other): (usize, &String)| other == name && !indices.contains(&index);
            taken.contains(name) || names.iter().enumerate().any(is_anothers)
        };
        let numbered = (2..).map(|number| format!("{name} #{number}"));
        let name = [name.clone()].into_iter().chain(numbered).find(|name| !is_taken(name));
        for index in &indices {
            tables[*index].clone_from(&name);
        }
        taken.extend(name);
    }
    tables
}

/// Without pytest's `[row]`, Go's `/row` or rstest's `::case_1`.
fn function_of(name: &str) -> &str {
    let end = ["[", "/", "::case_"].iter().filter_map(|mark| name.find(mark)).min();
    &name[..end.unwrap_or(name.len())]
}

#[cfg(test)]
mod tests {
    use flow_bench_source::junit::Report;

    use super::*;

    fn found(path: &str, code: &str, xml: &str) -> Vec<String> {
        let mut hidden = Bundle::default();
        hidden.add(path, code.to_owned()).unwrap();
        let tables = tables(&Report::parse(xml.as_bytes()).cases, &hidden);
        tables.into_iter().map(Option::unwrap_or_default).collect()
    }

    #[test]
    fn rows_are_joined_only_within_their_own_class_or_group() {
        let pytest = "<testcase classname='A' name='t[1]'/><testcase classname='A' name='t[a/b]'/>
            <testcase classname='B' name='t[1]'/><testcase classname='B' name='t[2]'/><testcase classname='B' name='u'/>";
        assert_eq!(found("test_a.py", "", pytest), ["t", "t", "t #2", "t #2", ""]);
        let go = "<testcase name='TestA'/><testcase name='TestA/one'/><testcase name='TestAb'/>";
        assert_eq!(found("a_test.go", "", go), ["TestA", "TestA", ""]);
        let vitest =
            "<testcase name='g > adds 1'/><testcase name='g > adds 2'/><testcase name='g > reads a/b'/>
            <testcase name='g > reads a/c'/>";
        let script = "describe('g', f); it.each(t)('adds %d', f); it('reads a/b', f); it('reads a/c', f);";
        assert_eq!(found("a.test.ts", script, vitest), ["g > adds …", "g > adds …", "", ""]);
    }

    #[test]
    fn tests_that_were_written_apart_are_no_rows_though_they_share_a_title() {
        let xml = "<testcase name='loads'/><testcase name='loads'/>";
        assert_eq!(found("a.test.js", "it('loads', f); it('loads', g);", xml), ["", ""]);
        assert_eq!(found("a.test.js", "it.each(t)('loads', f);", xml), ["loads", "loads"]);
    }
}
