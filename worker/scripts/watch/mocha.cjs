// Watches Mocha, which runs every file in one process.
"use strict";

const { checkAssert, checkChai } = require("./assertions.cjs");
const { exitSoon, failWhenSourceExits } = require("./exits.cjs");
const journal = require("./journal.cjs");
const whenLoaded = require("./modules.cjs");

/** @type {any} */
let chai;

/** A file that does not load becomes one failed test, where Mocha would give up on all. @param {any} Mocha */
function loadEachFileAlone(Mocha) {
  const { loadFilesAsync } = Mocha.prototype;
  Mocha.prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...options) {
    journal.leaveChildrenAlone(process.env);
    const { files } = this;
    for (const file of files) {
      const entry = journal.begin(file);
      try {
        if (entry.stopped) throw new Error(entry.stopped);
        this.files = [file];
        await loadFilesAsync.apply(this, options);
      } catch (error) {
        this.suite.addTest(new Mocha.Test(file, () => Promise.reject(error)));
      }
      entry.end("ended");
    }
    this.files = files;
  };
}

/** @param {any} Mocha */
function watchTestsAndHooks(Mocha) {
  const { run } = Mocha.Runnable.prototype;
  Mocha.Runnable.prototype.run = function (/** @type {(error?: unknown) => void} */ done) {
    const isTest = this.type === "test";
    const entry = journal.begin([this.file, ...this.titlePath()].join(" > "), isTest ? this.title : undefined);
    const end = (/** @type {unknown} */ error) => {
      checkAssert();
      entry.end(error ? "failed" : this.isPending() ? "ended" : "passed");
      done(error);
    };
    // Mocha calls this too when it has caught an error outside the test's own stack.
    this.callback = end;
    return entry.stopped ? end(new Error(entry.stopped)) : run.call(this, end);
  };
}

/** @param {any} Mocha */
function runToTheEnd(Mocha) {
  const { bail } = Mocha.Suite.prototype;
  Mocha.Suite.prototype.bail = function (/** @type {unknown[]} */ ...wanted) {
    return wanted.length > 0 ? bail.call(this, false) : bail.call(this);
  };
  const { run } = Mocha.prototype;
  Mocha.prototype.run = function (/** @type {((failures: number) => void) | undefined} */ done) {
    return run.call(this, (/** @type {number} */ failures) => {
      if (chai) checkChai(chai);
      done?.(failures);
      exitSoon();
    });
  };
}

module.exports = () => {
  failWhenSourceExits("");
  whenLoaded(/\/node_modules\/chai\/(index|chai)\.js$/, (module) => (chai = module.exports));
  whenLoaded(/\/mocha\/lib\/mocha\.c?js$/, ({ exports: Mocha }) => {
    if (!Mocha.prototype?.loadFilesAsync) return;
    loadEachFileAlone(Mocha);
    watchTestsAndHooks(Mocha);
    runToTheEnd(Mocha);
  });
};
