// Values come back exactly, or are refused.
import assert from "node:assert/strict";
import { cells, FIRST, refuses, SECOND, testBoth } from "./support.mjs";

const column = (values) => values.map((a, id) => ({ id, a }));
const valuesOf = async (table) => (await table.current()).map(({ a }) => a);

const EXACT = {
  "64-bit integers": [2n ** 63n - 1n, -(2n ** 63n), 9007199254740993n, 0n],
  "32-bit integers": [2 ** 31 - 1, -(2 ** 31), 0],
  doubles: [0.1 + 0.2, 5e-324, -1.5, 2, NaN, Infinity, -Infinity],
  strings: ["", "007", "1.10", "null", "\\N", "a\0b", "月饼 🥮\n", "\ufffd"],
  booleans: [true, false],
  bytes: [Buffer.alloc(0), Buffer.from([0, 255, 128])],
};

for (const [kind, values] of Object.entries(EXACT)) {
  testBoth(`${kind} come back as they went in, through Arrow too`, async (newTable) => {
    const [table, copy] = [await newTable(), await newTable({ startColumn: "since", endColumn: "until" })];
    await table.merge(column([...values, null, undefined]), FIRST);
    assert.deepEqual(await valuesOf(table), [...values, null, null]);
    assert.equal((await table.merge(column(values), SECOND)).unchanged, values.length);
    await copy.merge(await table.toArrow(), FIRST);
    assert.deepEqual(await valuesOf(copy), [...values, null, null]);
  });
}

testBoth("decimals, days and times are strings", async (newTable) => {
  const table = await newTable({ types: { money: "decimal(38,2)", day: "date", time: "timestamp" } });
  const row = { id: 1, money: `${"9".repeat(36)}.10`, day: "2026-03-01", time: "2026-03-01 23:59:59.000001" };
  await table.merge([row], FIRST);
  assert.deepEqual(cells(await table.all())[0].slice(0, 4), Object.values(row));
  await refuses(table.merge([{ ...row, money: 0.1 + 0.2 }], SECOND), "BAD_VALUE", "money");
});

testBoth("an integer column widens when its values outgrow it", async (newTable) => {
  const table = await newTable();
  await table.merge(column([1]), FIRST);
  await table.merge(column([1, 2 ** 40]), SECOND);
  assert.deepEqual(await valuesOf(table), [1n, 2n ** 40n]);
  await table.merge(column([1, 2n ** 64n - 1n]), SECOND);
  assert.deepEqual(await valuesOf(table), ["1", "18446744073709551615"]);
});

testBoth("a column of whole numbers becomes double when a fraction comes", async (newTable) => {
  const table = await newTable();
  await table.merge(column([30, 31]), FIRST);
  assert.equal((await table.merge(column([30, 30.5]), SECOND)).changed, 1);
  assert.deepEqual(await valuesOf(table), [30, 30.5]);
});

testBoth("a column that is all NULL takes its type when values come", async (newTable) => {
  for (const value of [7, 7n, 1.5, true, "x", Buffer.from("x")]) {
    const table = await newTable();
    await table.merge(column([null, undefined]), FIRST);
    assert.equal((await table.merge(column([null, value]), SECOND)).changed, 1);
    assert.deepEqual(
      (await table.all()).map(({ a }) => a),
      [null, null, value],
    );
  }
});

testBoth("an unsafe integer is refused, as a value and as a key", async (newTable) => {
  const table = await newTable();
  await refuses(table.merge(column([1, 2 ** 53]), FIRST), "BAD_VALUE", "row 2", "column a", "BigInt");
  await refuses(table.history(2 ** 53), "BAD_VALUE", "BigInt");
});

testBoth("a BigInt that is too long for a double column is refused", async (newTable) => {
  const table = await newTable();
  await refuses(table.merge(column([1.5, 2n ** 60n + 1n]), FIRST), "BAD_VALUE", "column a");
  await table.merge(column([1.5]), FIRST);
  await refuses(table.merge(column([2n ** 60n + 1n]), SECOND), "BAD_VALUE", "column a");
});

testBoth("Buffers into a string column are refused", async (newTable) => {
  const table = await newTable();
  await refuses(table.merge(column(["x", Buffer.from("x")]), FIRST), "BAD_VALUE", "column a");
  await table.merge(column(["x"]), FIRST);
  await refuses(table.merge(column([Buffer.from("x")]), SECOND), "BAD_VALUE", "column a");
});

testBoth("half a surrogate pair is refused, since UTF-8 would make such keys equal", async (newTable) => {
  await refuses((await newTable()).merge([{ id: "a" }, { id: "\ud83e" }], FIRST), "BAD_VALUE", "row 2", "column id");
});

testBoth("a Date needs a time zone", async (newTable) => {
  const [table, rows] = [await newTable(), column([new Date("2026-02-28T16:00:00.123Z")])];
  await refuses(table.merge(rows, FIRST), "BAD_VALUE", "column a", "timeZone");
  await refuses(table.merge(rows, { ...FIRST, timeZone: "Mars/Olympus" }), "BAD_OPTIONS", "Mars/Olympus");
  await table.merge(rows, { ...FIRST, timeZone: "Asia/Shanghai" });
  assert.deepEqual(await valuesOf(table), ["2026-03-01 00:00:00.123"]);
});

testBoth("columns named like Object's own properties stay data", async (newTable) => {
  const table = await newTable();
  const named = JSON.parse('{"id": 1, "__proto__": "p", "constructor": "c", "then": "t"}');
  await table.merge([named, { id: 2 }], FIRST);
  const rows = await table.all();
  assert.deepEqual(Object.entries(rows[0]).slice(0, 4), Object.entries(named));
  assert.deepEqual(Object.values(rows[1]).slice(0, 4), [2, null, null, null]);
  for (const row of rows) assert.equal(Object.getPrototypeOf(row), Object.prototype);
});
