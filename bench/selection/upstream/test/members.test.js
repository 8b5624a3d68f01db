import assert from "node:assert/strict";
import test from "node:test";

import { borrow } from "../src/members.js";
import { createStore } from "../src/store.js";

test("a member who owes more than $10 cannot borrow", async () => {
  const store = createStore({ tools: [{ id: 1, name: "Ladder" }] });
  await store.insert("loans", { toolId: 1, memberId: 7, returnedOn: "2026-03-01", fee: 1050 });
  await assert.rejects(borrow(store, { toolId: 1, memberId: 7, today: "2026-03-02" }), /suspended/);
});
