// Work runs off the event loop, tells its progress, stops on request, and holds a stream back.
import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Table } from "lalian";
import { FIRST, newFile, newFolder, numbered, refuses, runModule, SECOND, state, testBoth } from "./support.mjs";

const MANY = 300_000;
const LARGE_FILE = newFile("large.csv", `id,text\n${Array.from(numbered(MANY), ({ id }) => `${id},b\n`).join("")}`);

/** Calls `action` at each turn of the event loop until `work` is done, and gives the number of turns. */
async function eachTurn(work, action = () => {}) {
  let turns = 0;
  let next = setImmediate(function turn() {
    action(++turns);
    next = setImmediate(turn);
  });
  await work().finally(() => clearImmediate(next));
  return turns;
}

async function withOneLoad(newTable) {
  const table = await newTable();
  await table.merge(numbered(3), FIRST);
  return [table, await state(table)];
}

testBoth("the event loop turns while rows are taken, merged and read", async (newTable) => {
  const table = await newTable();
  let [taken, takenAtLastTurn, longestRun] = [0, 0, 0];
  function* rows() {
    for (; taken < MANY; taken++) yield { id: taken, text: "a" };
  }
  const measureRun = () => {
    longestRun = Math.max(longestRun, taken - takenAtLastTurn);
    takenAtLastTurn = taken;
  };
  await eachTurn(() => table.merge(rows(), FIRST), measureRun);
  assert.equal(takenAtLastTurn, MANY);
  assert.ok(longestRun < MANY / 4, `${longestRun} rows were taken in one turn`);
  assert.ok((await eachTurn(() => table.merge(LARGE_FILE, SECOND))) > 10);
  assert.ok((await eachTurn(() => table.current())) > 10);
});

testBoth("a signal that is already aborted stops every call", async (newTable) => {
  const [table, before] = await withOneLoad(newTable);
  const signal = AbortSignal.abort("enough");
  for (const call of [
    () => table.merge(numbered(5), { ...SECOND, signal }),
    () => table.merge(LARGE_FILE, { ...SECOND, signal }),
    () => table.rollback("2026-01-01", { signal }),
    () => table.current({ signal }),
    () => table.toArrow({ signal }),
    () => table.diff(FIRST.date, SECOND.date, { signal }),
    () => table.check({ signal }),
  ]) {
    await assert.rejects(call, { name: "AbortError", code: "ABORTED", cause: "enough" });
  }
  assert.deepEqual(await state(table), before);
  assert.deepEqual(getEventListeners(signal, "abort"), []);
});

testBoth("an abort ends an endless generator and changes nothing", async (newTable) => {
  const [table, before] = await withOneLoad(newTable);
  const stop = new AbortController();
  let isClosed = false;
  function* rows() {
    try {
      for (const row of numbered(Infinity)) {
        if (row.id === 5000) stop.abort();
        yield row;
      }
    } finally {
      isClosed = true;
    }
  }
  await refuses(table.merge(rows(), { ...SECOND, signal: stop.signal }), "ABORTED");
  assert.deepEqual(await state(table), before);
  assert.ok(isClosed);
});

testBoth("an abort destroys a stream that has stalled, and the next merge goes on", async (newTable) => {
  const [table, before] = await withOneLoad(newTable);
  const [stop, stream] = [new AbortController(), new PassThrough({ objectMode: true })];
  stream.write({ id: 9, text: "b" });
  const merge = table.merge(stream, { ...SECOND, signal: stop.signal });
  while (stream.readableLength > 0) await nextTurn();
  stop.abort();
  await refuses(merge, "ABORTED");
  assert.ok(stream.destroyed);
  assert.deepEqual(await state(table), before);
  assert.equal((await table.merge(numbered(4), SECOND)).new, 1);
});

testBoth("an abort during the native work changes nothing, or comes too late to reject", async (newTable) => {
  const [table, before] = await withOneLoad(newTable);
  let aborts = 0;
  for (let at = 1, summary; !summary; at *= 4) {
    const stop = new AbortController();
    const merge = async () => (summary = await table.merge(LARGE_FILE, { ...SECOND, signal: stop.signal }));
    await eachTurn(merge, (turn) => turn === at && stop.abort()).catch(async (error) => {
      aborts += 1;
      assert.equal(error.code, "ABORTED");
      assert.deepEqual(await state(table), before);
      assert.deepEqual(await table.check(), []);
    });
  }
  assert.ok(aborts > 0);
  assert.equal((await table.log()).loads[1].read, MANY);
});

testBoth("an abort stops a reader between batches", async (newTable) => {
  const [table, stop] = [await newTable(), new AbortController()];
  await table.merge(numbered(5000), FIRST);
  const batches = table.batches({ signal: stop.signal });
  await batches.next();
  stop.abort();
  await refuses(batches.next(), "ABORTED");
});

test("progress tells of rows as they come, and of the last stage", async () => {
  const table = await Table.open(join(newFolder(), "zip"), { key: ["id"] });
  const [seen, stream] = [[], new PassThrough({ objectMode: true })];
  const onProgress = (progress) => {
    seen.push(progress);
    stream.end();
  };
  for (const row of numbered(3)) stream.write(row);
  await eachTurn(() => table.merge(stream, { ...FIRST, onProgress }));
  assert.deepEqual(seen[0], { stage: "receiving", unit: "rows", done: 3, total: null });
  assert.equal(seen.at(-1).stage, "committing");
});

testBoth("a progress callback that throws stops the merge with its error", async (newTable) => {
  const [table, before] = await withOneLoad(newTable);
  const thrown = new Error("from the callback");
  const onProgress = () => assert.fail(thrown);
  await assert.rejects(table.merge(Readable.from(numbered(Infinity)), { ...SECOND, onProgress }), thrown);
  assert.deepEqual(await state(table), before);
});

test("a stream far larger than the memory budget goes in and out", () => {
  const [rows, rowBytes] = [200_000, 4000];
  const { read, peak } = JSON.parse(
    runModule(
      `
      import { Readable } from "node:stream";
      import { Table } from "lalian";
      function* rows() {
        for (let id = 0; id < ${rows}; id++) yield { id, text: String(id).padEnd(${rowBytes}, "x") };
      }
      const table = await Table.open(${JSON.stringify(newFolder())}, { key: ["id"], megabytes: 64 });
      await table.merge(Readable.from(rows()), { date: "2026-03-01" });
      let read = 0;
      for await (const batch of table.batches()) read += batch.length;
      console.log(JSON.stringify({ read, peak: process.resourceUsage().maxRSS * 1024 }));`,
      ["--max-old-space-size=64"],
    ),
  );
  assert.equal(read, rows);
  assert.ok(peak < (rows * rowBytes) / 2, `the process took ${peak >> 20} MiB`);
});
