require('node:test')('adds', () => require('node:assert').equal(require('../src/math.js').add(1, 1), 2));
