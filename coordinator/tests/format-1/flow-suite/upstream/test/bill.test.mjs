import assert from "node:assert/strict";
import test from "node:test";
import { withTip } from "../src/bill.mjs";

test("a tip is rounded to a cent", () => assert.equal(withTip(999, 10), 1099));
