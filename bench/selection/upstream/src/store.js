import { setImmediate as roundTrip } from "node:timers/promises";

/** Every call yields, as it will once a database is behind it. */
export function createStore({ tools = [], members = [] } = {}) {
  const tables = { tools, members, loans: [] };
  return {
    async all(table) {
      await roundTrip();
      return tables[table];
    },
    async find(table, id) {
      await roundTrip();
      return tables[table].find((row) => row.id === id);
    },
    async insert(table, fields) {
      await roundTrip();
      const row = { id: tables[table].length + 1, ...fields };
      tables[table].push(row);
      return row;
    },
    async update(table, id, changes) {
      await roundTrip();
      return Object.assign(tables[table].find((row) => row.id === id), changes);
    },
  };
}
