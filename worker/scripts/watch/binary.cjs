// binary.cjs go|cargo PROGRAM ARGUMENT...: runs a compiled test program for `go test` or `cargo test`. All of its
// tests share a process, so if one ends that or never returns, the others are run without it.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const journal = require("./journal.cjs");

/** @typedef {import("./journal.cjs").Ending} Ending */
/** @typedef {{ output: string, status: number, isWhole: boolean, isLate: boolean, results: Map<string, Ending> }} Ran */

const [tool, program, ...given] = process.argv.slice(2);
/** Since 1.20, go marks the lines that are its own. */
const mark = given.includes("-test.v=test2json") ? "\x16" : "";
/** @type {Record<string, Ending>} */
const ENDINGS = { PASS: "passed", ok: "passed", FAIL: "failed", FAILED: "failed" };
const goOptions = [...(given.some((word) => /^-test\.v\b/.test(word)) ? [] : ["-test.v"]), ...given, "-test.failfast=false"];
const cargoOptions = given.filter((word) => word !== "--quiet" && word !== "-q");

const GO = {
  options: goOptions,
  list: [`-test.list=${given.find((word) => word.startsWith("-test.run="))?.slice("-test.run=".length).split("/")[0] || "."}`],
  listed: /^((?:Test|Example|Fuzz)\S*)$/gm,
  only: (/** @type {string[]} */ names) => [...goOptions, `-test.run=^(${names.join("|")})$`],
  result: /--- (?<ending>PASS|FAIL|SKIP): (?<name>[^\s/]+) \(/g,
  summary: new RegExp(`^${mark}(PASS|FAIL)\n`, "gm"),
  isStandard: () => true,
  failure: (/** @type {string} */ name, /** @type {string} */ why) =>
    `${mark}=== RUN   ${name}\n${why}\n${mark}--- FAIL: ${name} (0.00s)\n`,
  close: (/** @type {boolean} */ passed) => `${mark}${passed ? "PASS" : "FAIL"}\n`,
};
const CARGO = {
  options: cargoOptions,
  list: [...cargoOptions, "--list"],
  listed: /^(\S+): test$/gm,
  only: (/** @type {string[]} */ names) => [...cargoOptions.filter((word) => word.endsWith("ignored")), "--exact", ...names],
  result: /^test (?<name>\S+)(?: - should panic)? \.\.\. (?<ending>ok|FAILED|ignored)\b/gm,
  summary: /^test result: .*\n/gm,
  // A target with `harness = false` prints what it likes.
  isStandard: (/** @type {string} */ output) => /^running \d+ tests?$/m.test(output),
  failure: (/** @type {string} */ name, /** @type {string} */ why) =>
    `test ${name} ... FAILED\n\nfailures:\n\n---- ${name} stdout ----\n${why}\n\nfailures:\n    ${name}\n\n`,
  close: (/** @type {boolean} */ passed) => `test result: ${passed ? "ok" : "FAILED"}.\n`,
};
const runner = tool === "go" ? GO : CARGO;
const place = path.join(process.cwd(), path.basename(program).replace(/-[0-9a-f]{16}$/, ""));
/** Running the tests apart loses nothing, so it is tried long before one of them is out of time. */
const togetherMs = (Number(process.env.FLOW_BENCH_TEST_SECONDS ?? 0) * 1000) / 5;

/** @param {string[]} options @param {number} [timeout] @returns {Ran} */
function run(options, timeout) {
  // A file, since a child that outlives the program would hold a pipe open.
  const log = path.join(__dirname, `output-${process.pid}`);
  const descriptor = fs.openSync(log, "w");
  const ended = spawnSync(program, options, { stdio: ["ignore", descriptor, descriptor], timeout, killSignal: "SIGKILL" });
  fs.closeSync(descriptor);
  const output = fs.readFileSync(log, "utf8");
  fs.rmSync(log);
  /** @type {Map<string, Ending>} */
  const results = new Map();
  for (const { groups } of output.matchAll(runner.result)) {
    if (groups) results.set(groups.name, ENDINGS[groups.ending] ?? "ended");
  }
  const isWhole = ended.status !== null && output.search(runner.summary) >= 0;
  return { output, status: ended.status ?? 1, isWhole, isLate: ended.error !== undefined, results };
}

/** @param {Ran} ran */
function note({ results }) {
  for (const [name, ending] of results) journal.begin(`${place} > ${name}`, name).end(ending);
}

/** @param {string} name */
function whyStopped(name) {
  return journal.stopped.get(journal.idOf(`${place} > ${name}`));
}

/** @param {string} name @param {string} why */
function failure(name, why) {
  return runner.failure(name, why.replaceAll("\x16", "").replace(/^/gm, "    | "));
}

/** `undefined` if they do not all end. @param {string[]} names */
function runTogether(names) {
  const ran = names.length > 0 ? run(runner.only(names), togetherMs) : undefined;
  if (!ran?.isWhole) return undefined;
  note(ran);
  return [ran];
}

/** @param {string[]} names @param {string[]} failures Gets the report of each test that crashes. */
function runApart(names, failures) {
  /** @type {Map<string, Ran>} */
  const finished = new Map();
  for (const name of names) {
    const entry = journal.begin(`${place} > ${name}`, name);
    const ran = run(runner.only([name]));
    if (ran.isWhole) finished.set(name, ran);
    else failures.push(failure(name, ran.output));
    entry.end(ran.isWhole ? (ran.results.get(name) ?? "ended") : "failed");
  }
  const runs = [...finished.values()];
  // A test may rest on what an earlier one has done.
  const mayNeedOthers = runs.length < names.length && runs.some((ran) => ran.status !== 0);
  return (mayNeedOthers ? runTogether([...finished.keys()]) : undefined) ?? runs;
}

/** @param {string[]} names @returns {{ output: string, status: number }} */
function runInParts(names) {
  const failures = [];
  for (const name of names.filter(whyStopped)) {
    journal.begin(`${place} > ${name}`, name).end("failed");
    failures.push(failure(name, String(whyStopped(name))));
  }
  const others = names.filter((name) => whyStopped(name) === undefined);
  const runs = (others.length < names.length ? runTogether(others) : undefined) ?? runApart(others, failures);
  const passed = failures.length === 0 && runs.every((ran) => ran.status === 0);
  const outputs = runs.map((ran) => ran.output.replace(runner.summary, ""));
  return { output: [...outputs, ...failures, runner.close(passed)].join(""), status: passed ? 0 : 1 };
}

/** @returns {{ output: string, status: number }} */
function runAll() {
  const id = journal.idOf(place);
  const hasStopped = [...journal.stopped.keys()].some((stopped) => stopped === id || stopped.startsWith(`${id} > `));
  const ran = hasStopped ? undefined : run(runner.options, togetherMs);
  if (ran?.isWhole) {
    note(ran);
    return ran;
  }
  if (ran && !runner.isStandard(ran.output)) return ran.isLate ? run(given) : ran;
  const listing = run(runner.list, togetherMs);
  const names = [...listing.output.matchAll(runner.listed)].map((found) => found[1]);
  return names.length > 0 ? runInParts(names) : { output: (ran ?? listing).output, status: 1 };
}

journal.leaveChildrenAlone(process.env);
const whole = journal.begin(place);
const { output, status } = runAll();
whole.end("ended");
process.stdout.write(output);
process.exitCode = status;
