// ClassicTable against the statement that it stands for, run by DuckDB.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { lalian, take, tool, unordered } from "./support.mjs";

const COLUMNS = ["id", "status"];
const NIGHTLY_STATEMENT = `
  create or replace table zipper as
  select z.id, z.status, z.start_time,
         case when z.end_time = '9999-12-31' and d.id is not null
              then cast(cast($day as date) - 1 as varchar) else z.end_time end as end_time
  from zipper z left join delta d on z.id = d.id
  union all
  select id, status, cast($day as varchar), '9999-12-31' from delta`;

const duckdb = await tool("@duckdb/node-api").DuckDBConnection.create();
after(() => duckdb.closeSync());

const query = async (sql, values) => (await duckdb.runAndReadAll(sql, values)).getRows();

/** Runs the loads through both, compares after each, and returns the kinds of problem that are left. */
async function assertSameAsSql(loads) {
  const classic = new lalian.ClassicTable({ key: ["id"] });
  await duckdb.run("create or replace table zipper (id text, status text, start_time text, end_time text)");
  for (const [day, rows] of loads) {
    await duckdb.run("create or replace table delta (id text, status text)");
    for (const row of rows) await duckdb.run("insert into delta values ($1, $2)", row);
    await duckdb.run(NIGHTLY_STATEMENT, { day });
    classic.merge(lalian.formatCsv(COLUMNS, rows), day);

    const history = JSON.stringify(loads);
    assert.deepEqual(unordered(take(classic.all()).rows), unordered(await query("from zipper")), history);
    const slice = await query("from zipper where start_time <= $day and end_time >= $day", { day });
    assert.deepEqual(unordered(take(classic.asOf(day)).rows), unordered(slice), history);
  }
  return [...new Set(classic.check().map(({ kind }) => kind))].sort();
}

const load = (day, ...rows) => [day, rows.map((row) => row.split(" "))];
const FIRST = load("2026-02-28", "a unpaid", "b unpaid");
const SECOND = load("2026-03-01", "a paid", "c unpaid");
const THIRD = load("2026-03-02", "b paid", "c paid");

test("days in order leave sound chains", async () => {
  assert.deepEqual(await assertSameAsSql([FIRST, SECOND, THIRD]), []);
});

test("a rerun leaves rows that end before they start", async () => {
  assert.deepEqual(await assertSameAsSql([FIRST, SECOND, SECOND]), ["reversed_interval"]);
});

test("a late day reverses the newer row", async () => {
  assert.deepEqual(await assertSameAsSql([FIRST, THIRD, SECOND]), ["reversed_interval"]);
});

test("a rerun of an older day also leaves overlaps", async () => {
  assert.deepEqual(await assertSameAsSql([FIRST, SECOND, THIRD, SECOND]), ["overlap", "reversed_interval"]);
});

test("a key twice in a delta doubles its old rows and leaves two open", async () => {
  assert.ok((await assertSameAsSql([FIRST, load("2026-03-01", "a paid", "a sent")])).includes("two_open_rows"));
});

test("an empty delta and an unchanged row do what the SQL does", async () => {
  await assertSameAsSql([FIRST, load("2026-03-01"), load("2026-03-02", "a unpaid")]);
});

test("random histories with reruns, late days, repeated keys and NULLs", async () => {
  let seed = 2026;
  const pick = (choices) => choices[(seed = (seed * 48271) % 2147483647) % choices.length];
  const some = (counts, make) => Array.from({ length: pick(counts) }, make);
  const row = () => [pick(["a", "b", "c", "订单"]), pick(["unpaid", "paid", "", null])];
  const days = ["2025-12-31", "2026-01-01", "2026-02-28", "2026-03-01", "2026-03-02"];
  for (let history = 0; history < 40; history++) {
    await assertSameAsSql(some([2, 4, 6], () => [pick(days), some([0, 1, 2, 3], row)]));
  }
});
