// The forms in which rows come, and what a merge reports.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import * as arrow from "apache-arrow";
import { Table } from "lalian";
import { cells, FIRST, newFile, newFolder, numbered, refuses, SECOND, state, testBoth, THIRD } from "./support.mjs";

const OPEN = "9999-12-31";
const ROWS = [
  { id: "1", name: "tea" },
  { id: "2", name: "月饼 🥮" },
];
const arrowTable = (rows = ROWS) => arrow.tableFromJSON(rows);

const FORMS = {
  "an array": () => ROWS,
  "a Set": () => new Set(ROWS),
  "a generator that reuses its object": function* () {
    const reused = {};
    for (const row of ROWS) yield Object.assign(reused, row);
  },
  "an async generator": async function* () {
    yield* ROWS;
  },
  "a Node stream": () => Readable.from(ROWS),
  "a web stream": () => Readable.toWeb(Readable.from(ROWS)),
  "objects with no prototype": () => ROWS.map((row) => Object.assign(Object.create(null), row)),
  "an Arrow table": arrowTable,
  "an Arrow table made through require": () => createRequire(import.meta.url)("apache-arrow").tableFromJSON(ROWS),
  "a slice of an Arrow table": () => arrowTable([{ id: "0", name: "cut" }, ...ROWS]).slice(1),
  "an Arrow record batch": () => arrowTable().batches[0],
  "a stream of Arrow record batches": () => Readable.from(ROWS.flatMap((row) => arrowTable([row]).batches)),
  "an Arrow reader": () => arrow.RecordBatchReader.from(arrow.tableToIPC(arrowTable())),
  "an Arrow IPC stream": () => arrow.tableToIPC(arrowTable(), "stream"),
  "an Arrow IPC file": () => Buffer.from(arrow.tableToIPC(arrowTable(), "file")),
  "an ArrayBuffer": () => arrow.tableToIPC(arrowTable()).slice().buffer,
  "a path": () => newFile("a.csv", "id,name\n1,tea\n2,月饼 🥮\n"),
  "paths and URLs": () => [
    newFile("a.csv", "id,name\n1,tea\n"),
    pathToFileURL(newFile("b.jsonl", JSON.stringify(ROWS[1]))),
  ],
};

for (const [form, make] of Object.entries(FORMS)) {
  testBoth(`rows come as ${form}`, async (newTable) => {
    const table = await newTable();
    assert.equal((await table.merge(make(), FIRST)).new, 2);
    assert.deepEqual(
      await table.all(),
      ROWS.map((row) => ({ ...row, start_time: FIRST.date, end_time: OPEN })),
    );
  });
}

testBoth("Arrow's types are kept, also with no rows", async (newTable) => {
  const typed = arrow.makeTable({ id: Int16Array.of(1), price: Float64Array.of(30) });
  for (const rows of [typed, typed.batches, new arrow.Table(typed.schema)]) {
    const table = await newTable();
    await table.merge(rows, FIRST);
    const { fields } = arrow.tableFromIPC(await table.toArrow()).schema;
    assert.deepEqual(fields.slice(0, 2).map(String), ["id: Int16", "price: Float64"]);
  }
});

testBoth("text options say how to read a file", async (newTable) => {
  const table = await newTable();
  await table.merge(newFile("part-0", "1|-\n"), {
    ...FIRST,
    text: { columns: ["id", "a"], delimiter: "|", null: "-" },
  });
  assert.deepEqual(cells(await table.all()), [["1", null, FIRST.date, OPEN]]);
});

testBoth("no rows are a valid load, on the first day too", async (newTable) => {
  const table = await newTable();
  await table.merge([], FIRST);
  await table.merge([{ id: 1, a: "x" }], SECOND);
  await table.merge(Readable.from([]), THIRD);
  assert.equal((await table.log()).loads.length, 3);
  assert.deepEqual(cells(await table.all()), [[1, "x", SECOND.date, OPEN]]);
});

testBoth("a property that only a late row has is NULL in the others", async (newTable) => {
  const table = await newTable();
  await table.merge([...numbered(5000), { extra: true, id: 5000 }], FIRST);
  const rows = cells(await table.all());
  assert.deepEqual(
    [rows[0], rows[5000]],
    [
      [0, "a", null, FIRST.date, OPEN],
      [5000, null, true, FIRST.date, OPEN],
    ],
  );
});

testBoth("a dry run counts by column and changes nothing", async (newTable) => {
  const table = await newTable();
  await table.merge([{ id: 1, pay_id: 1 }], FIRST);
  const before = await state(table);
  const rows = [{ id: 1, pay_id: 2 }, { id: 2 }, { id: null }];
  assert.deepEqual(await table.merge(rows, { ...SECOND, dryRun: true, dropNullKeys: true }), {
    ...{ day: SECOND.date, kind: "delta", read: 3, new: 1, changed: 1, unchanged: 0, deleted: 0 },
    ...{ droppedNullKeys: 1, rowsAdded: 2, rowsEnded: 1, rowsRemoved: 0, changedColumns: { pay_id: 1 }, warnings: [] },
  });
  assert.deepEqual(await state(table), before);
});

testBoth("a refusal counts rows from the start of the load", async (newTable) => {
  const table = await newTable();
  await refuses(table.merge([...numbered(5000), { id: null }], FIRST), "NULL_KEY", "row 5001", "id");
});

testBoth("writes that are not awaited commit in the order of their calls", async (newTable) => {
  const table = await newTable();
  async function* slow() {
    for (let turn = 0; turn < 200; turn++) await nextTurn();
    yield { id: 1, a: "replaced" };
  }
  const outcomes = await Promise.allSettled([
    table.merge(slow(), FIRST),
    table.merge([42], FIRST),
    table.merge([{ id: 1, a: "kept" }], FIRST),
    table.merge([{ id: 1, a: "rolled back" }], SECOND),
    table.rollback(FIRST.date),
  ]);
  assert.equal(outcomes.filter(({ status }) => status === "rejected").length, 1);
  assert.deepEqual(cells(await table.all()), [[1, "kept", FIRST.date, OPEN]]);
});

test("opening needs a table or a key, and may not contradict the table", async () => {
  const path = join(newFolder(), "zip");
  await refuses(Table.open(path), "NOT_FOUND", path);
  await (await Table.open(path, { key: ["id"] })).merge(ROWS, FIRST);
  await refuses(Table.open(path, { key: ["name"] }), "BAD_OPTIONS", "name");
  const table = await Table.open(pathToFileURL(path), { inPlace: true });
  assert.equal((await table.merge([{ id: "1", name: "cup" }], SECOND)).changed, 1);
});

test("a table stays where it was opened when the working folder changes", async (context) => {
  const [original, folder] = [process.cwd(), newFolder()];
  context.after(() => process.chdir(original));
  process.chdir(folder);
  const table = await Table.open("zip", { key: ["id"] });
  process.chdir(newFolder());
  await table.merge(ROWS, FIRST);
  assert.equal((await (await Table.open(join(folder, "zip"))).current()).length, 2);
});
