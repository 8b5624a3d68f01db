//! Reads the test cases of a JUnit report, as real tools write it.

use std::fmt;
use std::sync::Arc;

use flow_bench_base::digest::Digest;
use flow_bench_base::text::clip;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

const DEEPEST_NESTING: usize = 200;
const MOST_CASES: usize = 1_000_000;
/// A group's name is repeated in the name of each of its tests.
const LONGEST_GROUP: usize = 200;
const LONGEST_MESSAGE: usize = 1_000;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CaseResult {
    Passed,
    Skipped,
    Failed,
}

#[derive(Debug)]
pub struct Case {
    pub name: String,
    pub class: String,
    pub file: String,
    pub group: Option<Arc<Group>>,
    /// Of all the above. Some runners say so little that two tests share it.
    pub identity: Digest,
    pub result: CaseResult,
    /// What its first failure says; empty if there is none, or it says nothing.
    pub message: String,
}

/// A `testsuite` element.
#[derive(Debug)]
pub struct Group {
    pub name: String,
    pub parent: Option<Arc<Group>>,
    identity: Digest,
}

#[derive(Debug, Default)]
pub struct Report {
    /// The cases that were read to their end, in order.
    pub cases: Vec<Case>,
    /// Why there may be more.
    pub problem: Option<Problem>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Problem {
    TooDeep,
    TooMany,
    BreaksOff,
    Malformed(String),
    /// With the name of its first element, if it has any.
    NotJunit(Option<String>),
}

/// An element that has not been closed yet.
struct Open {
    group: Option<Arc<Group>>,
    case: Option<Case>,
    /// Node's runner reports the failure of a test that is marked as to do, and does not count it.
    is_todo: bool,
    /// Only of a failure.
    message: Option<Message>,
}

/// Runners put the assertion into an attribute, into the element's text, or into both.
struct Message {
    summary: String,
    text: String,
}

impl Report {
    /// Only `testcase` elements count: the summary attributes are often wrong.
    pub fn parse(xml: &[u8]) -> Self {
        let mut cases = Vec::new();
        let problem = read_cases(&String::from_utf8_lossy(xml), &mut cases).err();
        Self { cases, problem }
    }
}

fn read_cases(xml: &str, cases: &mut Vec<Case>) -> Result<(), Problem> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Open> = Vec::new();
    let mut root = None;
    loop {
        match reader.read_event() {
            Ok(Event::Start(_)) if open.len() == DEEPEST_NESTING => return Err(Problem::TooDeep),
            Ok(Event::Start(_)) if cases.len() == MOST_CASES => return Err(Problem::TooMany),
            Ok(Event::Start(element)) => {
                root.get_or_insert_with(|| clip(element.local_name().as_ref(), LONGEST_GROUP));
                let entered = Open::enter(&element, open.last_mut());
                open.push(entered);
            }
            Ok(Event::End(_)) => cases.extend(open.pop().and_then(|closed| closed.close(open.last_mut()))),
            Ok(Event::Text(text)) => note_text(&mut open, &text),
            Ok(Event::CData(text)) => note_text(&mut open, &text),
            Ok(Event::GeneralRef(name)) => {
                let written = format!("&{};", &*name);
                note_text(&mut open, &unescape(&written).unwrap_or_default());
            }
            Ok(Event::Eof) => break,
            Ok(_) => {}
            Err(error) => {
                return Err(Problem::Malformed(format!("{error}, at byte {}", reader.error_position())));
            }
        }
    }
    if !open.is_empty() {
        return Err(Problem::BreaksOff);
    }
    if cases.is_empty() && !matches!(root.as_deref(), Some("testsuites" | "testsuite")) {
        return Err(Problem::NotJunit(root));
    }
    Ok(())
}

fn note_text(open: &mut [Open], text: &str) {
    if let Some(message) = open.last_mut().and_then(|element| element.message.as_mut())
        && message.text.len() <= 4 * LONGEST_MESSAGE
    {
        message.text += text;
    }
}

impl Message {
    /// The text has the values that differed, unless it is only a stack or a listing of the test.
    fn finish(self) -> String {
        // Node's runner wraps the error in one of its own, whose fields give the whole assertion again.
        let in_nodes_wrapper = self.text.split_once("\n  code: 'ERR_TEST_FAILURE'").map(|(error, _)| error);
        let lines = in_nodes_wrapper.unwrap_or(&self.text).trim().lines();
        let text =
            lines.take_while(|line| !line.trim_start().starts_with("at ")).collect::<Vec<_>>().join("\n");
        if in_nodes_wrapper.is_some() {
            let error = text.strip_prefix('[').and_then(|text| text.strip_suffix("] {")).unwrap_or(&text);
            return clip(error.trim_start_matches("Error [ERR_TEST_FAILURE]: ").trim_end(), LONGEST_MESSAGE);
        }
        let opening: String = self.summary.chars().take(20).collect();
        let goes_on_from_it = text.lines().next().is_some_and(|line| line.contains(&opening));
        clip(if goes_on_from_it { text.trim_end() } else { &self.summary }, LONGEST_MESSAGE)
    }
}

impl Open {
    fn enter(element: &BytesStart<'_>, mut parent: Option<&mut Self>) -> Self {
        if let Some(parent) = &mut parent {
            parent.note_child(element);
        }
        let group = parent.and_then(|parent| parent.group.clone());
        let mut entered = Self { group, case: None, is_todo: false, message: None };
        match element.local_name().as_ref() {
            "testsuite" => entered.group = Some(Arc::new(Group::read(element, entered.group.take()))),
            "testcase" => entered.case = Some(Case::read(element, entered.group.clone())),
            "failure" | "error" => {
                entered.message =
                    Some(Message { summary: attribute(element, "message"), text: String::new() });
            }
            _ => {}
        }
        entered
    }

    fn note_child(&mut self, child: &BytesStart<'_>) {
        let Some(case) = &mut self.case else { return };
        match child.local_name().as_ref() {
            "failure" | "error" => case.result = CaseResult::Failed,
            "skipped" => {
                case.result = case.result.max(CaseResult::Skipped);
                self.is_todo = attribute(child, "type") == "todo";
            }
            _ => {}
        }
    }

    fn close(self, parent: Option<&mut Self>) -> Option<Case> {
        if let Some((message, case)) = self.message.zip(parent.and_then(|parent| parent.case.as_mut()))
            && case.message.is_empty()
        {
            case.message = message.finish();
        }
        let mut case = self.case?;
        if self.is_todo {
            case.result = CaseResult::Skipped;
        }
        Some(case)
    }
}

impl Group {
    fn read(element: &BytesStart<'_>, parent: Option<Arc<Self>>) -> Self {
        let name = attribute(element, "name");
        let identity = identity(parent.as_deref(), &[&name, &attribute(element, "file")]);
        Self { name: clip(&name, LONGEST_GROUP), parent, identity }
    }
}

impl Case {
    fn read(element: &BytesStart<'_>, group: Option<Arc<Group>>) -> Self {
        let [name, mut class, file] = ["name", "classname", "file"].map(|key| attribute(element, key));
        if class.is_empty() {
            class = attribute(element, "class");
        }
        let identity = identity(group.as_deref(), &[&file, &class, &name]);
        Self { name, class, file, group, identity, result: stated_result(element), message: String::new() }
    }

    /// The names of the groups around it, from the inside out.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        let groups = std::iter::successors(self.group.as_deref(), |group| group.parent.as_deref());
        groups.map(|group| group.name.as_str())
    }
}

/// GoogleTest, CTest and others say in an attribute alone that a test did not run.
fn stated_result(case: &BytesStart<'_>) -> CaseResult {
    if matches!(case.try_get_attribute("failure"), Ok(Some(_))) {
        return CaseResult::Failed;
    }
    let meaning = |key: &str| match attribute(case, key).to_lowercase().as_str() {
        "fail" | "failed" | "failure" | "error" | "errored" => CaseResult::Failed,
        "disabled" | "notrun" | "skip" | "skipped" | "suppressed" | "ignored" | "pending" | "undefined" => {
            CaseResult::Skipped
        }
        _ => CaseResult::Passed,
    };
    meaning("status").max(meaning("result"))
}

fn identity(group: Option<&Group>, names: &[&str]) -> Digest {
    let around = group.map_or("", |group| group.identity.short());
    Digest::of_parts([around].iter().chain(names))
}

/// Empty if there is none. A value with a bare `&` in it is taken as it is written.
fn attribute(element: &BytesStart<'_>, key: &str) -> String {
    let Ok(Some(found)) = element.try_get_attribute(key) else { return String::new() };
    match found.normalized_value(XmlVersion::Implicit1_0) {
        Ok(value) => value.trim().to_owned(),
        Err(_) => found.value.trim().to_owned(),
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooDeep => write!(out, "nests deeper than {DEEPEST_NESTING} elements"),
            Self::TooMany => write!(out, "has more than {MOST_CASES} tests"),
            Self::BreaksOff => write!(out, "breaks off inside an element"),
            Self::Malformed(cause) => write!(out, "is not well-formed XML: {cause}"),
            Self::NotJunit(None) => write!(out, "holds no XML element"),
            Self::NotJunit(Some(root)) => write!(out, "is not JUnit: it is a <{root}> with no <testcase>"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CaseResult::*;
    use super::*;

    #[test]
    fn a_test_that_never_ran_has_not_passed() {
        for (case, expected) in [
            ("<testcase name='a' status='run' result='completed'/>", Passed),
            ("<testcase name='a'><flakyFailure/><system-out><error/></system-out></testcase>", Passed),
            ("<testcase name='a' status='disabled'/>", Skipped),
            ("<testcase name='a' status='notrun' result='suppressed'/>", Skipped),
            ("<testcase name='a' status='run' result='SKIPPED'/>", Skipped),
            ("<testcase name='a' failure='x'><skipped type='todo'/><failure/></testcase>", Skipped),
            ("<testcase name='a' status='fail'/>", Failed),
            ("<testcase name='a'><failure>\u{1b}[31mred</failure><skipped/></testcase>", Failed),
            ("<testcase name='a' status='passed'><error/></testcase>", Failed),
        ] {
            let report =
                Report::parse(format!("\u{feff}<testsuite failures='0'>{case}</testsuite>").as_bytes());
            assert_eq!((report.cases[0].result, report.problem), (expected, None), "{case}");
        }
    }

    #[test]
    fn a_report_that_cannot_be_read_to_its_end_says_why_and_keeps_its_whole_cases() {
        let endless = "<a><!-- </a> -->".repeat(200_000);
        for (rest, cause) in [
            ("<testcase name='b'>", "breaks off"),
            ("</other>", "not well-formed"),
            (endless.as_str(), "nests deeper than 200"),
        ] {
            let report = Report::parse(format!("<testsuite><testcase name='a'/>{rest}").as_bytes());
            assert_eq!(report.cases.len(), 1);
            assert!(report.problem.unwrap().to_string().contains(cause), "{cause}");
        }
    }

    #[test]
    fn a_failure_gives_its_assertion_wherever_the_runner_put_it() {
        for (failure, expected) in [
            ("<failure message='assert 3 == 4'>def test():\n  assert f() == 4</failure>", "assert 3 == 4"),
            (
                "<failure>Expected: &lt;4&gt;\nReceived: 3\n    at f (a.js:1)</failure>",
                "Expected: <4>\nReceived: 3",
            ),
            (
                "<error message='no match'><![CDATA[Error: no match\n- 4\n+ 3]]></error>",
                "Error: no match\n- 4\n+ 3",
            ),
            // As Node 20 writes them, without and with a stack of the wrapper's own.
            (
                "<failure message='Not equal:+ 1- 2'>\n[Error [ERR_TEST_FAILURE]: Not equal:\n+ 1\n- 2] {\n  \
                 code: 'ERR_TEST_FAILURE',\n  cause: AssertionError: Not equal:\n  + 1\n  - 2\n}</failure>",
                "Not equal:\n+ 1\n- 2",
            ),
            (
                "<failure message='Not equal:3 !== 4'>\nError [ERR_TEST_FAILURE]: Not equal:\n\n3 !== 4\n\n    \
                 at new Promise {\n  code: 'ERR_TEST_FAILURE',\n  cause: AssertionError: Not equal:\n}</failure>",
                "Not equal:\n\n3 !== 4",
            ),
            ("<failure message='first'/><failure message='second'/><system-out>noise</system-out>", "first"),
        ] {
            let report = Report::parse(format!("<testcase name='a'>{failure}</testcase>").as_bytes());
            assert_eq!(report.cases[0].message, expected);
        }
    }

    #[test]
    fn another_format_is_named() {
        let report = Report::parse(b"<test-run><test-case name='a'/></test-run>");
        assert_eq!(report.problem, Some(Problem::NotJunit(Some("test-run".into()))));
        assert_eq!(Report::parse(b"<testsuites/>").problem, None);
    }
}
