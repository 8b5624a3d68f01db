// Every Node process of a grading command loads this first. It watches those that are test runners.
"use strict";

const fs = require("node:fs");
const { isMainThread, workerData } = require("node:worker_threads");

/** @param {string} main */
function watch(main) {
  if (/\/node_modules\/(vitest|tinypool)\//.test(main) || process.env.VITEST) return require("./vitest.cjs")(main);
  if (/\/node_modules\/jest(-cli|-worker)?\//.test(main)) return require("./jest.cjs")(main);
  const isAvasWorker = main.includes("/node_modules/ava/lib/worker/") || workerData?.options?.failWithoutAssertions !== undefined;
  if (isAvasWorker || (isMainThread && main.includes("/node_modules/ava/"))) return require("./ava.cjs")(isAvasWorker);
  if (!isMainThread) return;
  if (main.includes("/node_modules/mocha/")) return require("./mocha.cjs")();
  const startsTests = process.execArgv.includes("--test") && !process.env.NODE_TEST_CONTEXT;
  if (!main || startsTests) return;
  const exits = require("./exits.cjs");
  if (!process.env.NODE_TEST_CONTEXT && !exits.isTest(main)) return;
  exits.failWhenSourceExits(main);
  if (process.env.NODE_TEST_CONTEXT || /["']node:test["']/.test(fs.readFileSync(main, "utf8"))) {
    require("./node-test.cjs")(main);
  }
}

if (process.env.FLOW_BENCH_WATCH) {
  const script = process.argv[1] ?? "";
  const isFile = fs.existsSync(script) && fs.statSync(script).isFile();
  watch(isFile ? fs.realpathSync(script) : "");
}
