// Watches one file of Node's own runner, from inside its process.
"use strict";

const { after, beforeEach } = require("node:test");
const { setInterval, clearInterval } = require("node:timers");
const { pathToFileURL } = require("node:url");
const { checkAssert } = require("./assertions.cjs");
const { exitSoon } = require("./exits.cjs");
const journal = require("./journal.cjs");

const IDLE_MS = 1000;

/** @param {string} main */
module.exports = (main) => {
  const file = journal.begin(main, undefined, true);
  process.on("exit", () => {
    checkAssert();
    file.end("ended");
  });
  if (file.stopped) throw new Error(file.stopped);
  journal.leaveChildrenAlone(process.env);

  let running = 0;
  let wasBusy = false;
  // When a test waits for what can never come, Node cancels all that are left. It stays open, as in a crash.
  let isStuck = false;
  process.prependListener("beforeExit", () => (isStuck = running > 0));
  beforeEach((/** @type {any} */ test) => {
    const entry = journal.begin(`${main} > ${test.fullName ?? test.name}`, test.name);
    running += 1;
    // A test that skips itself gets no afterEach, while every test's signal is aborted at its end.
    test.signal.addEventListener("abort", () => {
      if (isStuck) return;
      running -= 1;
      wasBusy = true;
      checkAssert();
      entry.end(test.passed === false ? "failed" : "passed");
    });
    if (entry.stopped) throw new Error(entry.stopped);
  });

  function exitWhenIdle() {
    const timer = setInterval(() => {
      if (running === 0 && !wasBusy) {
        clearInterval(timer);
        process.emit("beforeExit", 0);
        exitSoon();
      }
      wasBusy = false;
    }, IDLE_MS).unref();
  }
  // This hook runs when no test is waiting, though the file may declare more after an `await`.
  after(() => {
    if (require.cache[main]) exitWhenIdle();
    else import(pathToFileURL(main).href).then(exitWhenIdle, exitWhenIdle);
  });
};
