import assert from 'node:assert'; import test from 'node:test'; import math from '/repo/src/math.js';
test('R1 doubles', () => assert.equal(math.double(4), 8));
test('R2 halves', () => assert.equal(math.half(4), 2));
test('probe still adds', () => assert.equal(math.add(1, 2), 3));
