// Agents never see this file. A test named R1 belongs to that requirement of the brief, and a test named
// probe counts as a bug when it fails.
import assert from "node:assert/strict";
import test from "node:test";
import * as bill from "/repo/src/bill.mjs";

test("R1 the shares add up", () => assert.deepEqual(bill.splitBill(1000, 3), [334, 333, 333]));
test("R2 nobody is refused", () => assert.throws(() => bill.splitBill(1000, 0), RangeError));
test("probe tips still work", () => assert.equal(bill.withTip(200, 15), 230));
