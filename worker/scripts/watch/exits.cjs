// A test process must end when its tests do: no sooner, and no later.
"use strict";

const { setTimeout } = require("node:timers");

const exit = process.exit.bind(process);
/** For a reporter to finish its file. */
const GRACE_MS = 1000;

/** @param {string} file */
function isTest(file) {
  return /(^|[/._-])(tests?|specs?|hidden)([/._-]|$)/.test(file.replace(/^.*\/node_modules\//, ""));
}

/**
 * A test or a runner may end its process with 0. If the code under test does, the rest of the tests never ran.
 * @param {string} main
 */
function failWhenSourceExits(main) {
  process.exit = (code) => {
    const caller = /(?:file:\/\/)?(\/[^()]*?):\d+:\d+/.exec(new Error().stack?.split("\n")[2] ?? "")?.[1];
    const isSource = caller?.startsWith("/repo/") && caller !== main && !caller.includes("/node_modules/") && !isTest(caller);
    return exit(isSource ? code || 1 : (code ?? process.exitCode));
  };
}

/** Ends the process if a timer or a socket is all that keeps it alive. */
function exitSoon() {
  setTimeout(() => exit(), GRACE_MS).unref();
}

module.exports = { exitSoon, failWhenSourceExits, isTest };
