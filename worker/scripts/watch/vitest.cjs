// Watches Vitest, through the state in which each of its workers notes the file and the test that it is at.
"use strict";

const { checkAssert, checkExpect } = require("./assertions.cjs");
const journal = require("./journal.cjs");

const STATE = "__vitest_worker__";
const { defineProperty } = Object;

/** @param {any} object @param {string} key @param {(value: any) => void} changed */
function observe(object, key, changed) {
  let value = object[key];
  const set = (/** @type {unknown} */ next) => changed((value = next));
  defineProperty(object, key, { configurable: true, enumerable: true, get: () => value, set });
}

/** @param {any} state @param {any} global The one that the tests have. */
function watchWorker(state, global) {
  /** @type {Map<any, import("./journal.cjs").Entry>} */
  const tests = new Map();
  /** @type {import("./journal.cjs").Entry | undefined} */
  let file;
  /** @type {unknown} */
  let setupFiles;

  observe(state, "filepath", (path) => {
    file?.end("ended");
    if (!path) return;
    journal.leaveChildrenAlone(process.env);
    file = journal.begin(path, undefined, true);
    // A set-up file that does not load fails the test file before it is imported.
    setupFiles ??= state.config.setupFiles;
    state.config.setupFiles = file.stopped ? [`${__dirname}/${file.stopped}`] : setupFiles;
  });

  observe(state, "current", (task) => {
    for (const [test, entry] of tests) {
      const { state: result, duration } = test.result ?? {};
      if (duration === undefined && result !== "skip" && !entry.stopped) continue;
      checkAssert();
      entry.end(result === "pass" ? "passed" : result === "fail" ? "failed" : "ended");
      tests.delete(test);
    }
    if (!task) {
      if (tests.size === 0) checkExpect(global[Symbol.for("expect-global")]);
      return file?.end("ended");
    }
    if (task.type === "suite" || task.result?.duration !== undefined || tests.has(task)) return;
    const titles = [];
    for (let at = task; at && !at.filepath; at = at.suite) if (at.name) titles.unshift(at.name);
    const entry = journal.begin([state.filepath, ...titles].join(" > "), titles.join(" > "));
    tests.set(task, entry);
    // Vitest does not call a test that has failed already.
    if (entry.stopped) task.result = { state: "fail", errors: [{ name: "Error", message: entry.stopped }] };
  });
}

/** @param {string} main */
module.exports = (main) => {
  if (main.endsWith("/vitest.mjs") && !process.argv.some((word) => word === "--" || word.startsWith("--bail"))) {
    process.argv.push("--bail=0");
  }
  // Early versions assign the state, and later ones define it.
  const set = (/** @type {unknown} */ value) => Object.defineProperty(globalThis, STATE, { value, writable: true });
  defineProperty(globalThis, STATE, { configurable: true, set });
  /** @type {WeakSet<object>} */
  const watched = new WeakSet();
  Object.defineProperty = (object, key, descriptor) => {
    if (key === STATE && descriptor.value && !watched.has(descriptor.value)) {
      watched.add(descriptor.value);
      watchWorker(descriptor.value, object);
    }
    return defineProperty(object, key, descriptor);
  };
};
