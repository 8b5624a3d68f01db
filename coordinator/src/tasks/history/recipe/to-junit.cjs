// to-junit.cjs ava|cargo|go|tsc [FILE...] < output: passes a tool's output on, and writes its results to $JUNIT.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

/** @typedef {{ group: string, name: string, result: string, message?: string }} Case */

/**
 * @param {string[]} lines
 * @returns {Case[]}
 */
function fromCargo(lines) {
  const results = new Map([["ok", "pass"], ["FAILED", "fail"], ["ignored", "skip"]]);
  /** @type {Case[]} */
  const cases = [];
  let group = "";
  /** @type {Case | undefined} The test whose output is being shown. */
  let shown;
  for (const line of lines) {
    const target = /^\s+Running (?:unittests )?(\S+) \(.*?([^/]+)-[0-9a-f]+\)$/.exec(line);
    const test = /^test (\S+)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b/.exec(line);
    const output = /^---- (\S+) stdout ----$/.exec(line);
    if (target) {
      group = `${target[2]} ${target[1]}`;
      shown = undefined;
    } else if (output || line === "failures:") {
      shown = cases.find((found) => found.group === group && found.name === output?.[1]);
    } else if (shown) {
      shown.message = `${shown.message ?? ""}${line}\n`;
    } else if (test) {
      cases.push({ group, name: test[1], result: results.get(test[2]) ?? "fail" });
    }
  }
  return cases.sort((a, b) => `${a.group} ${a.name}`.localeCompare(`${b.group} ${b.name}`));
}

/**
 * TAP, with a comment before each file's. A file's tests end in any order.
 * @param {string[]} lines
 * @returns {Case[]}
 */
function fromAva(lines) {
  /** @type {Case[]} */
  const cases = [];
  let group = "";
  for (const line of lines) {
    const test = /^(not )?ok \d+ - (.*?)( # (?:SKIP|TODO))?$/.exec(line);
    const last = cases.at(-1);
    if (line.startsWith("# file: ")) {
      group = line.slice("# file: ".length);
    } else if (test) {
      // A hook that fails after a test fails that test.
      const name = /^afterEach\b.*? for (.*?)(?: \(postcondition .*)?$/.exec(test[1] ? test[2] : "")?.[1] ?? test[2];
      cases.push({ group, name, result: test[3] ? "skip" : test[1] ? "fail" : "pass", message: "" });
    } else if (last && line.startsWith("    ")) {
      last.message += `${line.trimStart()}\n`;
    }
  }
  return cases.sort((a, b) => `${a.group} ${a.name}`.localeCompare(`${b.group} ${b.name}`));
}

/**
 * Subtests count within their test.
 * @param {string[]} lines
 * @returns {Case[]}
 */
function fromGo(lines) {
  /** @type {Map<string, Case>} */
  const cases = new Map();
  for (const line of lines.filter((line) => line.startsWith('{"'))) {
    const { Action: action, Package: group, Test: test, Output: output } = JSON.parse(line);
    if (test === undefined) continue;
    const name = test.split("/")[0];
    // One that never ends has crashed.
    const found = cases.get(`${group} ${name}`) ?? { group, name, result: "fail", message: "" };
    found.message += output ?? "";
    if (test === name && ["pass", "fail", "skip"].includes(action)) found.result = action;
    cases.set(`${group} ${name}`, found);
  }
  return [...cases.values()];
}

/**
 * A test file fails for an error of its own, and for one in the syntax of any file, after which no types are checked.
 * @param {string[]} lines
 * @param {string[]} files From the repo's top.
 * @returns {Case[]}
 */
function fromTsc(lines, files) {
  return files.map((file) => {
    const whole = path.resolve("/repo", file);
    const isAboutIt = (/** @type {string} */ line) =>
      line.startsWith(`${path.relative(".", whole)}(`) || /\berror TS1\d{3}:/.test(line);
    const errors = lines.filter(isAboutIt);
    const result = errors.length > 0 ? "fail" : lines.includes(whole) ? "pass" : "skip";
    return { group: "tsc", name: `the types of ${file}`, result, message: errors.join("\n") };
  });
}

/** @param {string} text */
function escaped(text) {
  return text.replace(/[^\n\t -\ud7ff]/g, "?").replace(/[<>&"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** @param {Case} found */
function element({ group, name, result, message }) {
  const inside = { fail: `<failure>${escaped(message ?? "")}</failure>`, skip: "<skipped/>" }[result] ?? "";
  return `<testcase classname="${escaped(group)}" name="${escaped(name)}">${inside}</testcase>\n`;
}

const [tool, ...files] = process.argv.slice(2);
const output = fs.readFileSync(0, "utf8");
const lines = output.split("\n");
process.stdout.write(output);

const junit = String(process.env.JUNIT);
const cases = ({ ava: fromAva, cargo: fromCargo, go: fromGo }[tool] ?? fromTsc)(lines, files);
// The types come after the tests that ran.
const earlier = tool === "tsc" && fs.existsSync(junit) ? fs.readFileSync(junit, "utf8").replace(/<\?xml.*?\?>/, "") : "";
fs.writeFileSync(junit, `<testsuites>${earlier}<testsuite>\n${cases.map(element).join("")}</testsuite></testsuites>\n`);
