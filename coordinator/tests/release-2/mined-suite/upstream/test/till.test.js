const assert = require('node:assert');
const test = require('node:test');
const till = require('../till.js');
test('takes off the fee', () => assert.equal(till.net(5), 4));
