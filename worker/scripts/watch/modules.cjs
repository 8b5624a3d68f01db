// Reaches a runner's own modules as they load.
"use strict";

/** @type {any} */
const Module = require("node:module");

/**
 * @param {RegExp} pattern Of a CommonJS module's path.
 * @param {(module: { exports: any }) => void} loaded
 */
module.exports = (pattern, loaded) => {
  const { load } = Module.prototype;
  Module.prototype.load = function (/** @type {string} */ file) {
    load.call(this, file);
    if (pattern.test(file)) loaded(this);
  };
};
