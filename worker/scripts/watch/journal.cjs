// The journal in which a watched runner tells the verifier what it is running. grade/verifier/journal.rs reads it.
"use strict";

const { openSync, readFileSync, writeSync } = require("node:fs");
const path = require("node:path");
const { threadId } = require("node:worker_threads");

/** @typedef {"passed" | "failed" | "ended"} Ending */
/** @typedef {{ stopped: string | undefined, end: (how: Ending) => void }} Entry */

// Tests may replace any of these, and so they are taken before a test has run.
const { stringify } = JSON;
const runner = `${process.pid}.${threadId}`;
const descriptor = openSync(path.join(__dirname, "journal"), "a");
/** @type {Map<string, string>} Why each of these tests and files must fail without running. */
const stopped = new Map(JSON.parse(readFileSync(path.join(__dirname, "stopped.json"), "utf8")));
/** @type {Map<string, number>} */
const namesakes = new Map();

/** @param {{ event: string, id: string, name?: string, alone?: boolean }} line */
function write(line) {
  try {
    writeSync(descriptor, `${stringify({ runner, ...line })}\n`);
  } catch {
    // The verifier reports a full disk itself.
  }
}

/** @param {string} place */
function idOf(place) {
  return place.replace(/^\/repo\//, "");
}

/**
 * @param {string} place A file, or a test in its file and its groups.
 * @param {string} [name] Only of a test: its name in the runner's JUnit file.
 * @param {boolean} [alone] Whether it is a file that has its process to itself.
 * @returns {Entry}
 */
function begin(place, name, alone) {
  const nth = (namesakes.get(place) ?? 0) + 1;
  namesakes.set(place, nth);
  const id = idOf(nth === 1 ? place : `${place} #${nth}`);
  let isOpen = true;
  write({ event: "began", id, name, alone });
  return {
    stopped: stopped.get(id),
    end(how) {
      if (isOpen) write({ event: how, id, name });
      isOpen = false;
    },
  };
}

/** A program that a test starts is none of the runner's, whatever it runs. @param {NodeJS.ProcessEnv} env */
function leaveChildrenAlone(env) {
  delete env.FLOW_BENCH_WATCH;
  const options = env.NODE_OPTIONS?.replace(`--require ${__dirname}/node.cjs`, "").trim();
  if (options) env.NODE_OPTIONS = options;
  else delete env.NODE_OPTIONS;
  if (env.PATH) env.PATH = env.PATH.replace(`${__dirname}/bin:`, "");
}

module.exports = { begin, idOf, leaveChildrenAlone, stopped, write };
