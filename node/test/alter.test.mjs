import assert from "node:assert/strict";
import { cells, FIRST, refuses, SECOND, state, testBoth, THIRD } from "./support.mjs";

const OPEN = "9999-12-31";

async function withTwoDays(table) {
  await table.merge(
    [
      { id: 1, state: "a", seen: 1 },
      { id: 2, state: "b", seen: 1 },
    ],
    FIRST,
  );
  await table.merge([{ id: 1, state: "a", seen: 2 }], SECOND);
  return table;
}

testBoth("alter rewrites history, and the same object goes on merging", async (create) => {
  const table = await withTwoDays(await create());
  const changes = { rename: { id: "no" }, retype: { id: "string" }, ignore: ["seen"] };
  assert.deepEqual(await table.alter(changes), { rowsBefore: 3, rowsAfter: 2, warnings: [] });
  await table.merge([{ id: 2, state: "b", seen: 3 }], THIRD);
  assert.deepEqual(await table.history("2"), [
    { no: "2", state: "b", seen: 1, start_time: FIRST.date, end_time: OPEN },
  ]);
});

testBoth("an object that was made with one key goes on under the new one", async (create) => {
  const table = await withTwoDays(await create());
  await table.alter({ key: ["state"] });
  assert.equal((await table.merge([{ id: 9, state: "b", seen: 1 }], THIRD)).changed, 1);
});

testBoth("a bad change is refused in the package's terms, and a dry run changes nothing", async (create) => {
  const table = await withTwoDays(await create());
  const before = await state(table);
  await refuses(table.alter({ drop: ["id"] }), "BAD_OPTIONS", "id", "key");
  await refuses(table.alter({ retype: { state: "int" } }), "BAD_VALUE", "state");
  await refuses(table.alter({ renames: {} }), "BAD_OPTIONS", "renames");
  await refuses(table.alter({}), "BAD_OPTIONS", "no change");
  const dryRun = { dryRun: true };
  assert.equal((await table.alter({ drop: ["seen"] }, dryRun)).rowsAfter, 2);
  assert.equal((await table.expire(SECOND.date, dryRun)).rowsRemoved, 1);
  assert.deepEqual(await table.erase({ column: "seen", value: 2 }, dryRun), { keys: 1, rows: 2, warnings: [] });
  assert.deepEqual(await state(table), before);
});

testBoth("expire gives up old versions, and their slices", async (create) => {
  const table = await withTwoDays(await create());
  assert.equal((await table.expire(SECOND.date, { notesOnly: true })).rowsRemoved, 0);
  assert.deepEqual(await table.expire(SECOND.date), {
    before: SECOND.date,
    rowsRemoved: 1,
    notesRemoved: 0,
    warnings: [],
  });
  await refuses(table.asOf(FIRST.date), "BAD_DAY", "expired");
  assert.equal((await table.undo()).undone, "expire");
});

testBoth("erase takes every version of a key, for good", async (create) => {
  const table = await withTwoDays(await create());
  await table.erase({ column: "seen", value: 2n });
  assert.deepEqual(cells(await table.all()), [[2, "b", 1, FIRST.date, OPEN]]);
  await refuses(table.undo(), "NOT_FOUND");
});
