// A jest reporter that writes JUnit XML to $JUNIT, so that the repo needs no further package.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { stripVTControlCharacters } = require("node:util");

/** @typedef {{ fullName: string, status: string, failureMessages: string[] }} TestResult */
/** @typedef {{ testFilePath: string, testResults: TestResult[] }} FileResult */

/** @param {string} text */
function escaped(text) {
  return text.replace(/[<>&"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** @param {FileResult} result */
function testCases({ testFilePath, testResults }) {
  const file = escaped(path.relative(".", testFilePath));
  return testResults.map(({ fullName, status, failureMessages }) => {
    const failure = `<failure>${escaped(stripVTControlCharacters(failureMessages.join("\n")))}</failure>`;
    const result = status === "passed" ? "" : status === "failed" ? failure : "<skipped/>";
    return `<testcase name="${escaped(fullName)}" file="${file}">${result}</testcase>\n`;
  });
}

module.exports = class {
  /**
   * @param {unknown} _contexts
   * @param {{ testResults: FileResult[] }} run
   */
  onRunComplete(_contexts, run) {
    // Jest lists the files in the order in which they happened to end.
    const files = [...run.testResults].sort((a, b) => a.testFilePath.localeCompare(b.testFilePath));
    const cases = files.flatMap(testCases);
    fs.writeFileSync(String(process.env.JUNIT), `<testsuite>\n${cases.join("")}</testsuite>\n`);
  }
};
