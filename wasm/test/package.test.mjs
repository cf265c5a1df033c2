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

test("a refusal has its fault and its hints apart, and the message joins them", () => {
  assert.throws(
    () => teaTable().merge("sku,price\ntea,33\ntea,34\n", { date: "2026-03-04" }),
    (error) => {
      assert.ok(error instanceof Error);
      assert.equal(error.code, "DUPLICATE_KEY");
      assert.match(error.fault, /^the load has rows for .*tea.* that differ in price$/);
      assert.deepEqual(error.hints, [
        { text: "keep one", controls: [] },
        { text: "create the table with `orderBy` so that the greatest wins", controls: ["orderBy"] },
      ]);
      assert.equal(error.message, `${error.fault}; keep one, or ${error.hints[1].text}`);
      return true;
    },
  );
});

test("no hint names an option that the package lacks", () => {
  assert.throws(() => teaTable().merge("sku\ntea\n", { date: "2026-03-04" }), {
    hints: [
      { text: "add it", controls: [] },
      { text: "count it as NULL with `allowMissingColumns`", controls: ["allowMissingColumns"] },
    ],
  });
});

test("a rollback warns only when it drops every load", () => {
  const table = teaTable();
  assert.equal(table.rollback("2026-03-01").warnings, undefined);
  assert.deepEqual(table.rollback("2026-02-28").warnings, [
    "this drops every load, and leaves the table with no history",
  ]);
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
