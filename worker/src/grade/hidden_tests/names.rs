//! Gives each test of a report a name that no other has.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::roles::role;
use flow_bench_source::junit::Case;

/// The parts that may tell namesakes apart, in the order in which they are tried.
const QUALIFIERS: [fn(&Case) -> Vec<&str>; 4] = [
    |case| vec![&case.class],
    groups,
    |case| vec![&case.file],
    |case| [vec![case.file.as_str()], groups(case), vec![case.class.as_str()]].concat(),
];

/// A test's own name. Node's runner names a group only in the enclosing element, so one with a role goes first.
pub fn plain_name(case: &Case) -> String {
    match case.groups().find(|group| role(group).is_some()) {
        Some(group) if role(&case.name).is_none() => format!("{group} > {}", case.name),
        _ => case.name.clone(),
    }
}

/// One for each case: its plain name, unless it has a namesake.
pub fn unique_names(cases: &[Case]) -> Vec<String> {
    let mut names: Vec<String> = cases.iter().map(plain_name).collect();
    let mut by_name: IndexMap<String, Vec<usize>> = IndexMap::new();
    for (index, name) in names.iter().enumerate() {
        by_name.entry(name.clone()).or_default().push(index);
    }
    let (alone, shared): (Vec<_>, Vec<_>) = by_name.into_iter().partition(|(_, indices)| indices.len() == 1);
    let mut taken: HashSet<String> = alone.into_iter().map(|(name, _)| name).collect();
    let mut numbers: HashMap<String, usize> = HashMap::new();
    for (_, indices) in shared {
        let namesakes: Vec<&Case> = indices.iter().map(|index| &cases[*index]).collect();
        for (index, qualified) in indices.into_iter().zip(qualified_names(&namesakes)) {
            let mut name = qualified.clone();
            while !taken.insert(name.clone()) {
                let number = numbers.entry(qualified.clone()).or_insert(1);
                *number += 1;
                name = format!("{qualified} #{number}");
            }
            names[index] = name;
        }
    }
    names
}

/// With the first qualifier that tells the most of them apart.
fn qualified_names(namesakes: &[&Case]) -> Vec<String> {
    let distinct = |names: &[String]| names.iter().collect::<HashSet<_>>().len();
    let mut best: Vec<String> = namesakes.iter().map(|case| plain_name(case)).collect();
    for qualifier in QUALIFIERS {
        let names: Vec<String> = namesakes.iter().map(|case| qualified_name(case, qualifier(case))).collect();
        if distinct(&names) > distinct(&best) {
            best = names;
        }
    }
    best
}

fn qualified_name<'a>(case: &'a Case, mut parts: Vec<&'a str>) -> String {
    parts.retain(|part| !part.is_empty());
    parts.dedup();
    parts.push(&case.name);
    parts.join(" > ")
}

fn groups(case: &Case) -> Vec<&str> {
    let mut groups: Vec<&str> = case.groups().collect();
    groups.reverse();
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use flow_bench_source::junit::Report;

    #[test]
    fn a_unique_name_keeps_its_spelling_and_namesakes_get_what_tells_them_apart() {
        let xml = "<testsuites>
            <testsuite name='in'><testcase name='alone' classname='A' file='a.py'/></testsuite>
            <testsuite name='R1 sums'><testcase name='inner'/></testsuite>
            <testcase name='c' classname='A'/> <testcase name='c' classname='B'/> <testcase name='B > c'/>
            <testsuite name='x'><testcase name='g' classname='test'/>
              <testsuite name='y'><testcase name='g' classname='test'/></testsuite></testsuite>
            <testcase name='f' file='a.js'/> <testcase name='f' file='b.js'/>
            <testcase name='twin' classname='test'/> <testcase name='twin' classname='test'/></testsuites>";
        let expected = [
            "alone",
            "R1 sums > inner",
            "A > c",
            "B > c #2",
            "B > c",
            "x > g",
            "x > y > g",
            "a.js > f",
            "b.js > f",
            "twin",
            "twin #2",
        ];
        assert_eq!(unique_names(&Report::parse(xml.as_bytes()).cases), expected);
    }
}
