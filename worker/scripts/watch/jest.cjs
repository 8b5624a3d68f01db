// Watches Jest, through the events that jest-circus hands to a test file's environment.
"use strict";

const { checkAssert, checkExpect } = require("./assertions.cjs");
const journal = require("./journal.cjs");
const whenLoaded = require("./modules.cjs");

/** @param {any} environment @param {string} file */
function watchTests(environment, file) {
  const handle = environment.handleTestEvent?.bind(environment);
  /** @type {Map<unknown, import("./journal.cjs").Entry>} */
  const entries = new Map();
  environment.handleTestEvent = (/** @type {any} */ event, /** @type {unknown} */ state) => {
    const { test } = event;
    if (event.name === "test_start") {
      const titles = [];
      for (let block = test; block.parent; block = block.parent) titles.unshift(block.name);
      const entry = journal.begin([file, ...titles].join(" > "), titles.join(" "));
      entries.set(test, entry);
      // Jest does not call a test that has an error already.
      if (entry.stopped) test.errors.push(new Error(entry.stopped));
    } else if (event.name === "test_done") {
      checkAssert();
      entries.get(test)?.end(test.errors.length > 0 ? "failed" : "passed");
    } else if (event.name === "test_skip" || event.name === "test_todo") {
      entries.get(test)?.end("ended");
    } else if (event.name === "run_finish") {
      // Any sooner, these claims would count towards a test's `expect.assertions`.
      checkExpect(environment.global.expect);
    }
    return handle?.(event, state);
  };
}

/** @param {(...given: any[]) => Promise<unknown>} runFile */
function watched(runFile) {
  return async (/** @type {any[]} */ ...given) => {
    const [, , environment, , file] = given;
    journal.leaveChildrenAlone(process.env);
    journal.leaveChildrenAlone(environment.global.process.env);
    const entry = journal.begin(file);
    try {
      if (entry.stopped) throw new Error(entry.stopped);
      watchTests(environment, file);
      return await runFile(...given);
    } finally {
      entry.end("ended");
    }
  };
}

/** @param {string} main */
module.exports = (main) => {
  if (main.endsWith("/bin/jest.js")) {
    const isGiven = (/** @type {RegExp} */ option) => process.argv.some((word) => option.test(word));
    if (!isGiven(/^--force-?exit/i)) process.argv.splice(2, 0, "--forceExit=true");
    if (!isGiven(/^(--bail|--no-bail|-b$)/)) process.argv.splice(2, 0, "--bail=0");
  }
  whenLoaded(/\/jest-circus\/(build\/)?runner\.js$/, (module) => {
    module.exports = watched(module.exports.default ?? module.exports);
  });
};
