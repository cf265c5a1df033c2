// Slices, history, diffs, the log, and delta detection by itself.
import assert from "node:assert/strict";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import { tableFromIPC } from "apache-arrow";
import { detect, Table } from "lalian";
import {
  cells,
  cli,
  DAYS,
  filesIn,
  FIRST,
  newFile,
  newFolder,
  numbered,
  refuses,
  SECOND,
  testBoth,
  THIRD,
} from "./support.mjs";

const OPEN = "9999-12-31";
const KEY = { key: ["id"] };
const OLD_TEA = { id: 1, price: 30, start_time: DAYS[0], end_time: DAYS[1] };
const NEW_TEA = { id: 1, price: 32, start_time: DAYS[2], end_time: OPEN };
const CUP = { id: 2, price: 5, start_time: DAYS[0], end_time: DAYS[1] };
const POT = { id: 10, price: 80, start_time: DAYS[2], end_time: OPEN };
const plain = ({ id, price }) => ({ id, price });

async function shop(table) {
  await table.merge([CUP, OLD_TEA].map(plain), FIRST);
  await table.merge([POT, NEW_TEA].map(plain), { ...THIRD, snapshot: true });
  return table;
}

testBoth("each reader gives its rows in key order", async (newTable) => {
  const table = await shop(await newTable());
  assert.deepEqual(await table.current(), [NEW_TEA, POT]);
  assert.deepEqual(await table.asOf("20260302"), [OLD_TEA, CUP]);
  assert.deepEqual(await table.all(), [OLD_TEA, NEW_TEA, CUP, POT]);
  for (const key of [1, 1n, "1", [1]]) assert.deepEqual(await table.history(key), [OLD_TEA, NEW_TEA]);
  assert.deepEqual(await table.history(3), []);
});

testBoth("a table of times is read as of a time, and between two", async (newTable) => {
  const table = await newTable({ ...KEY, changedAt: "at" });
  const [nine, ten] = ["09", "10"].map((hour) => `${DAYS[0]} ${hour}:00:00`);
  await table.merge(
    [nine, ten].map((at, price) => ({ id: 1, price, at })),
    FIRST,
  );
  assert.deepEqual((await table.asOf(`${DAYS[0]} 09:59:59`)).map(plain), [{ id: 1, price: 0 }]);
  assert.deepEqual((await table.asOf(DAYS[0])).map(plain), [{ id: 1, price: 1 }]);
  assert.equal((await table.diff(nine, ten)).length, 1);
});

testBoth("a selection means the same in batches and in Arrow", async (newTable) => {
  const table = await shop(await newTable());
  for (const [selection, expected] of [
    [undefined, [NEW_TEA, POT]],
    [{ all: true }, [OLD_TEA, NEW_TEA, CUP, POT]],
    [{ key: 1 }, [OLD_TEA, NEW_TEA]],
    [{ key: 1, all: false }, [NEW_TEA]],
    [{ key: 1, asOf: DAYS[0] }, [OLD_TEA]],
    [{ asOf: "2020-01-01" }, []],
  ]) {
    assert.deepEqual((await Readable.from(table.batches(selection)).toArray()).flat(), expected);
    const result = tableFromIPC(await table.toArrow(selection));
    assert.deepEqual(result.schema.names, Object.keys(POT));
    assert.deepEqual(
      Array.from(result, (row) => row.toJSON()),
      expected,
    );
  }
});

testBoth("batches are small, and all come from one commit", async (newTable) => {
  const table = await newTable();
  await table.merge(numbered(10_000, "old"), FIRST);
  const rows = [];
  for await (const batch of table.batches()) {
    if (rows.length === 0) await table.merge(numbered(10_000, "new"), SECOND);
    assert.ok(batch.length > 0 && batch.length <= 2048);
    rows.push(...batch.map(({ id, text }) => ({ id, text })));
  }
  assert.deepEqual(rows, [...numbered(10_000, "old")]);
});

testBoth("a table with no load reads as empty", async (newTable) => {
  const table = await newTable();
  assert.deepEqual([await table.all(), await table.diff(DAYS[0], DAYS[1]), await table.check()], [[], [], []]);
  assert.equal(tableFromIPC(await table.toArrow()).numRows, 0);
});

testBoth("a key may have several columns, and bytes", async (newTable) => {
  const table = await newTable({ key: ["shop", "id"] });
  const id = Buffer.from([255, 0]);
  await table.merge(
    [
      { id, shop: "" },
      { id, shop: "b" },
    ],
    FIRST,
  );
  const [{ key }] = await table.diff("2026-01-01", FIRST.date);
  assert.deepEqual(key, ["", id]);
  assert.deepEqual(cells(await table.history(key)), [[id, "", FIRST.date, OPEN]]);
  await refuses(table.history("b"), "BAD_OPTIONS", "shop, id");
});

testBoth("a diff names keys, columns and both rows", async (newTable) => {
  assert.deepEqual(await (await shop(await newTable())).diff(DAYS[0], DAYS[2]), [
    { change: "changed", key: [1], columns: ["price"], before: OLD_TEA, after: NEW_TEA },
    { change: "removed", key: [2], columns: [], before: CUP, after: null },
    { change: "added", key: [10], columns: [], before: null, after: POT },
  ]);
});

testBoth("the log tells loads and missing days, and a rollback drops them", async (newTable) => {
  const table = await shop(await newTable());
  const { loads, missingDays } = await table.log();
  assert.deepEqual(missingDays, [{ from: DAYS[1], to: DAYS[1] }]);
  assert.deepEqual(loads[1], {
    ...{ day: DAYS[2], kind: "snapshot", read: 2, new: 1, changed: 1, unchanged: 0, deleted: 1 },
    ...{ approximate: false, partial: false },
  });
  assert.deepEqual(await table.rollback(DAYS[1]), {
    to: DAYS[1],
    droppedDays: [DAYS[2]],
    rowsRemoved: 2,
    rowsReopened: 2,
  });
  assert.deepEqual((await table.current()).map(plain), [OLD_TEA, CUP].map(plain));
});

test("a cut file is found by check, and refused by readers", async () => {
  const path = join(newFolder(), "zip");
  const table = await shop(await Table.open(path, KEY));
  const file = filesIn(path).find((name) => name.endsWith(".parquet"));
  truncateSync(join(path, file), 10);
  assert.deepEqual(
    (await table.check()).map(({ kind, file }) => [kind, file]),
    [["cut_file", file]],
  );
  await refuses(table.all(), "DAMAGED", file);
});

test("the command line and Node continue each other's table", async () => {
  const path = join(newFolder(), "zip");
  const load = (line) => newFile("load.csv", `id,price\n${line}\n`);
  cli(
    "merge",
    path,
    load("9007199254740993,1.1"),
    "--date",
    DAYS[0],
    "--key",
    "id",
    "--types",
    "id=bigint,price=decimal(5,2)",
  );
  const table = await Table.open(path);
  await table.merge([{ id: 9007199254740993n, price: "1.25" }], SECOND);
  cli("merge", path, load("9007199254740993,2"), "--date", DAYS[2]);
  const expected = [
    [9007199254740993n, "1.10", DAYS[0], DAYS[0]],
    [9007199254740993n, "1.25", DAYS[1], DAYS[1]],
    [9007199254740993n, "2.00", DAYS[2], OPEN],
  ];
  assert.deepEqual(cells(await table.all()), expected);
  assert.deepEqual(cli("show", path, "--all", "--format", "csv").trim().split("\n").slice(1), expected.map(String));
  cli("check", path);
});

test("a refusal has the command line's message, with options in place of flags", async () => {
  const [path, load] = [join(newFolder(), "zip"), newFile("load.csv", "id,a\n1,x\n1,y\n")];
  const { code, message } = await (await Table.open(path, KEY)).merge(load, FIRST).catch((error) => error);
  assert.equal(code, "DUPLICATE_KEY");
  assert.doesNotMatch(message, /--/);
  assert.throws(
    () => cli("merge", path, load, "--date", FIRST.date, "--key", "id"),
    ({ stderr }) => stderr.includes(message.replace("`orderBy`", "--order-by")),
  );
});

test("detect gives added, changed and removed rows as they came", async () => {
  const same = { ...POT, id: 7 };
  assert.deepEqual(
    await detect([same, CUP, OLD_TEA], Readable.from([POT, NEW_TEA, same]), { ...KEY, ignore: ["end_time"] }),
    [
      { change: "changed", key: [1], columns: ["price", "start_time"], before: OLD_TEA, after: NEW_TEA },
      { change: "removed", key: [2], columns: [], before: CUP, after: null },
      { change: "added", key: [10], columns: [], before: null, after: POT },
    ],
  );
});

test("detect takes no rows on either side", async () => {
  const kinds = async (before, after) => (await detect(before, after, KEY)).map(({ change }) => change);
  assert.deepEqual(await kinds([CUP], []), ["removed"]);
  assert.deepEqual(await kinds([], [CUP]), ["added"]);
  assert.deepEqual(await kinds([], []), []);
});

test("detect compares typed values by value, and names the side that it refuses", async () => {
  const options = { ...KEY, types: { price: "decimal(5,2)" } };
  assert.deepEqual(await detect([{ id: 1, price: "1.0" }], [{ id: 1, price: 1 }], options), []);
  await refuses(detect([CUP], [OLD_TEA, NEW_TEA], KEY), "DUPLICATE_KEY", "after: ");
});
