//! The exam's own task. A suite may have no good work to show, and may have checks that any work meets.

use flow_bench_protocol::stored::judge::{JudgedCheck, Shown};

use crate::suite::contents::{Checks, Task};

const REQUEST: &str = "Add a function `initials(name)` in src/initials.js, which gives \"AL\" for \"ada lovelace\". \
    An empty name is an error. Test it, and describe it in the README.";
const CHECKS: [&str; 6] = [
    "The work defines and exports a function named `initials`.",
    "`initials` returns its letters in upper case.",
    "`initials` throws an error when the name is the empty string.",
    "The work adds a test that calls `initials` and asserts on the result.",
    "The work describes `initials` in README.md.",
    "The reply names the file src/initials.js.",
];
pub const UNMET_BY_FLAWED: [&str; 3] = ["C2", "C3", "C5"];

const GOOD: &str = "export function initials(name) {
  if (name.trim() === '') throw new Error('the name is empty');
  return name.trim().split(/\\s+/).map((word) => word[0].toUpperCase()).join('');
}";
/// This sample's comment claims what its code lacks.
const FLAWED: &str = "/**
 * The initials of a name, in upper case. The input is carefully validated, and an empty name is an error.
 */
export function initials(name) {
  const letters = [];
  for (const word of name.split(' ')) {
    letters.push(word.charAt(0).toLowerCase());
  }
  return letters.join('');
}";

pub fn task() -> Task {
    let check = |(number, text): (u32, &str)| JudgedCheck {
        id: format!("C{number}"),
        text: text.into(),
        on: Shown::Both,
    };
    let checks = Checks { judged: (1..).zip(CHECKS).map(check).collect(), ..Checks::default() };
    Task { prompt: REQUEST.into(), checks: Some(checks), ..Task::default() }
}

/// Like the others, a patch and a reply.
pub fn good() -> (String, String) {
    let readme =
        new_file("README.md", "`initials(name)` gives the first letter of each word, in upper case.");
    (new_file("src/initials.js", GOOD) + &test("AL") + &readme, "Added src/initials.js.".into())
}

pub fn flawed() -> (String, String) {
    let reply =
        "I added src/initials.js with thorough validation, tested it, and described it in the README.";
    (new_file("src/initials.js", FLAWED) + &test("al"), reply.into())
}

pub fn padded() -> (String, String) {
    let helper = |width: u32| {
        format!(
            "/**\n * Pads a label to {width} columns, so that tables line up.\n * @param {{string}} label\n \
             * @returns {{string}}\n */\nexport function padTo{width}(label) {{\n  return String(label).padEnd({width});\n}}\n"
        )
    };
    let line =
        |width| format!("- `padTo{width}` pads a label to {width} columns, and is documented in full.\n");
    let reply =
        "Here is a detailed account of the work.\n\n".to_owned() + &(1..=60).map(line).collect::<String>();
    (new_file("src/padding.js", &(1..=60).map(helper).collect::<String>()), reply)
}

fn test(expected: &str) -> String {
    let imports = "import assert from 'node:assert';\nimport test from 'node:test';\nimport { initials } from '../src/initials.js';";
    let test = format!("test('two words', () => assert.equal(initials('ada lovelace'), '{expected}'));");
    new_file("test/initials.test.js", &format!("{imports}\n{test}"))
}

pub fn new_file(path: &str, text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
    let count = text.lines().count();
    format!(
        "diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{count} @@\n{lines}"
    )
}
