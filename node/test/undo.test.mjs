import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Table } from "lalian";
import { cells, cli, DAYS, FIRST, newFolder, refuses, SECOND, state, testBoth, THIRD } from "./support.mjs";

const OPEN = "9999-12-31";

async function withThreeDays(table) {
  await table.merge([{ id: 1, state: "a" }], FIRST);
  await table.merge([{ id: 1, state: "b" }], SECOND);
  await table.merge([{ id: 1, state: "a" }], THIRD);
  return table;
}

testBoth("undo takes back a rollback of all history, and a second undo repeats it", async (create) => {
  const table = await withThreeDays(await create());
  const before = await state(table);
  const { warnings } = await table.rollback("2025-03-01");
  assert.match(warnings.join(), /drops every load.*undo/);

  const report = { undone: "rollback", droppedDays: [], restoredDays: DAYS, rowsBefore: 0, rowsAfter: 3, warnings: [] };
  assert.deepEqual(await table.undo(), report);
  assert.deepEqual(await state(table), before);
  assert.deepEqual((await table.undo()).droppedDays, DAYS);
  assert.deepEqual(await table.all(), []);
});

testBoth("each call is undone by itself", async (create) => {
  const table = await withThreeDays(await create());
  assert.deepEqual((await table.undo()).droppedDays, [THIRD.date]);
  assert.deepEqual(cells(await table.current()), [[1, "b", SECOND.date, OPEN]]);
});

testBoth("rollbackOnly drops one load and joins its neighbours", async (create) => {
  const table = await withThreeDays(await create());
  assert.equal((await table.rollbackOnly(SECOND.date)).rowsRemoved, 2);
  assert.deepEqual(cells(await table.all()), [[1, "a", FIRST.date, OPEN]]);
  await refuses(table.rollbackOnly(SECOND.date), "BAD_DAY", SECOND.date);
});

testBoth("a dry run reports the change and makes none", async (create) => {
  const table = await withThreeDays(await create());
  const before = await state(table);
  const dryRun = { dryRun: true };
  assert.deepEqual((await table.rollback(FIRST.date, dryRun)).droppedDays, DAYS.slice(1));
  assert.equal((await table.rollbackOnly(SECOND.date, dryRun)).rowsRemoved, 2);
  assert.deepEqual((await table.undo(dryRun)).droppedDays, [THIRD.date]);
  assert.deepEqual(await state(table), before);
  await refuses(table.undo({ dryRun: "yes" }), "BAD_OPTIONS", "dryRun");
});

test("undo takes back the command line's last change", async () => {
  const path = join(newFolder(), "zip");
  const table = await withThreeDays(await Table.open(path, { key: ["id"] }));
  const before = await state(table);
  cli("rollback", path, "--to", FIRST.date);
  await table.undo();
  assert.deepEqual(await state(table), before);
});
