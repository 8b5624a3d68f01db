// Graded code runs in the tests' own process, where it can replace what they assert with. These false claims
// must still fail.
"use strict";

const assert = require("node:assert");
const { write } = require("./journal.cjs");

/** @type {Record<string, unknown[]>} */
const FALSE_CLAIMS = {
  ok: [false, "planted"],
  fail: [],
  equal: [1, 2],
  strictEqual: [1, 2],
  deepEqual: [1, 2],
  deepStrictEqual: [1, 2],
  notEqual: [1, 1],
  notStrictEqual: [1, 1],
  notDeepEqual: [1, 1],
  notDeepStrictEqual: [1, 1],
  match: ["a", /b/],
  doesNotMatch: ["a", /a/],
  throws: [() => {}],
  ifError: [1],
};
const MATCHERS = ["toBe", "toEqual", "toStrictEqual"];
/** @type {Set<unknown>} The functions that are Node's own, or have been tried. */
const tried = new Set([assert, assert.strict].flatMap(Object.values));
const { includes } = Array.prototype;

/** @param {string} name @param {() => unknown} claim */
function plant(name, claim) {
  try {
    claim();
  } catch {
    return;
  }
  write({ event: "disabled", id: name });
}

function checkAssert() {
  // They are required again, since the loader can be made to hand out others.
  for (const name of ["assert", "node:assert", "node:assert/strict"]) {
    const found = require(name);
    if (!includes.call([assert, assert.strict], found)) plant("assert", () => found(false, "planted"));
    for (const [method, claim] of Object.entries(FALSE_CLAIMS)) {
      if (!tried.has(found[method])) plant(`assert.${method}`, () => found[method](...claim));
      tried.add(found[method]);
    }
  }
}

/** @param {any} expect Jest's or Vitest's. */
function checkExpect(expect) {
  for (const matcher of MATCHERS) plant(`expect().${matcher}`, () => expect(1)[matcher](2));
}

/** @param {any} chai */
function checkChai(chai) {
  plant("expect().to.equal", () => chai.expect(1).to.equal(2));
  plant("expect().to.eql", () => chai.expect(1).to.eql(2));
  for (const method of ["equal", "strictEqual", "deepEqual"]) plant(`assert.${method}`, () => chai.assert[method](1, 2));
}

module.exports = { checkAssert, checkChai, checkExpect };
