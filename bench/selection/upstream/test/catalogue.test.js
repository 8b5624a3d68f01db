import assert from "node:assert/strict";
import test from "node:test";

import { mostBorrowed, search } from "../src/catalogue.js";
import { createStore } from "../src/store.js";

const shed = () => createStore({ tools: [{ id: 1, name: "Cordless drill" }, { id: 2, name: "Tile cutter" }] });

test("search finds part of a name", async () => {
  assert.deepEqual(await search(shed(), "tile"), [{ id: 2, name: "Tile cutter" }]);
});

test("the most borrowed tool comes first", async () => {
  const store = shed();
  await store.insert("loans", { toolId: 2 });
  assert.equal((await mostBorrowed(store))[0].id, 2);
});
