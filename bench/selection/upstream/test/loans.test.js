import assert from "node:assert/strict";
import test from "node:test";

import { formatCents } from "../src/fees.js";
import { lend, takeBack } from "../src/loans.js";
import { createStore } from "../src/store.js";

const shed = () => createStore({ tools: [{ id: 1, name: "Tile cutter" }] });
const request = { toolId: 1, memberId: 1, today: "2026-03-02" };

test("a tool that is out cannot be lent", async () => {
  const store = shed();
  await lend(store, request);
  await assert.rejects(lend(store, request), /already lent/);
});

test("each late day costs 50 cents", async () => {
  const store = shed();
  const loan = await lend(store, request);
  assert.equal(formatCents((await takeBack(store, loan.id, "2026-03-12")).fee), "$1.50");
});
