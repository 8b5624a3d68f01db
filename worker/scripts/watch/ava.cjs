// Watches one file of AVA, from inside its worker.
"use strict";

const { checkAssert } = require("./assertions.cjs");
const { exitSoon } = require("./exits.cjs");
const journal = require("./journal.cjs");

/** AVA's runner is an ES module, which no hook sees load. This is a property that its constructor assigns. */
const PROPERTY = "registerUniqueTitle";
const NO_HOOKS = { beforeEach: [], afterEach: [], afterEachAlways: [] };

/**
 * A file's tests run side by side, so when they crash or hang, nothing tells which did it. The journal then blames
 * them together, and the next time they run one by one.
 * @param {any} runner
 */
function watchRunner(runner) {
  journal.leaveChildrenAlone(process.env);
  const file = journal.begin(runner.file, undefined, true);
  process.on("exit", () => file.end("ended"));
  if (file.stopped) throw new Error(file.stopped);
  const together = `${runner.file} (its tests together)`;
  const isOneByOne = journal.stopped.has(journal.idOf(together));
  runner.serial ||= isOneByOne;
  runner.failFast = false;

  const { start, runTest, runSingle } = runner;
  /** @type {Map<string, boolean>} By title, which is unique in a file. */
  const results = new Map();
  runner.start = function () {
    const entry = isOneByOne ? undefined : journal.begin(together);
    this.on("finish", () => {
      entry?.end("ended");
      exitSoon();
    });
    return start.call(this);
  };
  runner.runSingle = async function (/** @type {any} */ testOrHook) {
    const result = await runSingle.call(this, testOrHook);
    if (testOrHook.metadata.type === "test") results.set(testOrHook.title, result.passed);
    return result;
  };
  runner.runTest = async (/** @type {any} */ task, /** @type {unknown} */ context) => {
    const begin = () => journal.begin(`${runner.file} > ${task.title}`, task.title);
    const entry = isOneByOne ? begin() : undefined;
    const { tasks } = runner;
    if (entry?.stopped) {
      const implementation = (/** @type {any} */ t) => t.fail(entry.stopped);
      task = { ...task, implementation, metadata: { ...task.metadata, failing: false, callback: false } };
      runner.tasks = { ...tasks, ...NO_HOOKS };
    }
    const isOk = await runTest.call(runner, task, context);
    runner.tasks = tasks;
    checkAssert();
    (entry ?? begin()).end(results.get(task.title) ? "passed" : "failed");
    return isOk;
  };
}

/** @param {boolean} isWorker */
module.exports = (isWorker) => {
  if (!isWorker) {
    if (!process.argv.some((word) => word.endsWith("fail-fast"))) process.argv.splice(2, 0, "--no-fail-fast");
    return;
  }
  Object.defineProperty(Object.prototype, PROPERTY, {
    configurable: true,
    set(value) {
      Reflect.deleteProperty(Object.prototype, PROPERTY);
      this[PROPERTY] = value;
      watchRunner(this);
    },
  });
};
