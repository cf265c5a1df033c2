// What the package promises besides the merge's rules.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { lalian, take, wasmBytes } from "./support.mjs";

function teaTable(options = {}) {
  const table = new lalian.Table({ key: ["sku"], ...options });
  table.merge("sku,price\ntea,30\n", { date: "2026-03-01" });
  table.merge("sku,price\ntea,32\nrice,55\n", { date: "2026-03-03" });
  return table;
}

test("the gzipped wasm is under 1 MB", (t) => {
  const { length } = gzipSync(wasmBytes);
  t.diagnostic(`${length} bytes gzipped, ${wasmBytes.length} plain`);
  assert.ok(length < 1_000_000);
});

test("a load past the limit is refused, and the table goes on working", () => {
  const table = teaTable();
  const text = "sku,price\n".padEnd(lalian.maxTextBytes() + 1, "tea,1\n");
  assert.throws(() => table.merge(text, { date: "2026-03-04" }), { code: "LIMIT" });
  assert.equal(take(table.all()).rows.length, 3);
});

test("a clone is independent of its original", () => {
  const table = teaTable();
  const clone = table.clone();
  table.rollback("2026-03-01");
  assert.equal(take(table.all()).rows.length, 1);
  table.free();
  assert.equal(take(clone.all()).rows.length, 3);
});

test("versions are ISO days under any convention", () => {
  const table = teaTable({ interval: "half-open", dayFormat: "yyyyMMdd", openEnd: "null" });
  assert.deepEqual(table.history(["tea"]).versions(), [
    { key: ["tea"], start: "2026-03-01", close: "2026-03-03" },
    { key: ["tea"], start: "2026-03-03", close: null },
  ]);
});

test("a diff names each key's change and its columns", () => {
  const changes = teaTable().diff("2026-03-02", "2026-03-03");
  assert.deepEqual(
    changes.map(({ change, key, columns }) => [change, key, columns]),
    [
      ["added", ["rice"], []],
      ["changed", ["tea"], ["price"]],
    ],
  );
});

test("cells come back from CSV as they went in", () => {
  const grid = { columns: ["a", "b", "c"], rows: [[null, "", '茶, "特级"\n🍵']] };
  assert.deepEqual(take(lalian.parseCsv(lalian.formatCsv(grid.columns, grid.rows))), grid);
});
