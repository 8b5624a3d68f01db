// A jest reporter that writes JUnit XML to $JUNIT, so that the repo needs no further package.
"use strict";

const fs = require("node:fs");

/** @typedef {{ fullName: string, status: string }} TestResult */

/** @param {TestResult} test */
function testCase({ fullName, status }) {
  const name = fullName.replace(/[<>&"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  const result = status === "passed" ? "" : status === "failed" ? "<failure/>" : "<skipped/>";
  return `<testcase name="${name}">${result}</testcase>\n`;
}

module.exports = class {
  /**
   * @param {unknown} _contexts
   * @param {{ testResults: { testResults: TestResult[] }[] }} run
   */
  onRunComplete(_contexts, run) {
    const cases = run.testResults.flatMap((file) => file.testResults).map(testCase);
    fs.writeFileSync(String(process.env.JUNIT), `<testsuite>\n${cases.join("")}</testsuite>\n`);
  }
};
