// Whatever comes in, the caller gets an error with a code, the table stays as it was, and the process lives.
import assert from "node:assert/strict";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { test } from "node:test";
import * as arrow from "apache-arrow";
import { detect, LalianError, runPipeline, Table } from "lalian";
import { FIRST, newFile, newFolder, numbered, refuses, runModule, SECOND, state, testBoth } from "./support.mjs";

const KEY = { key: ["id"] };
const circular = {};
circular.self = circular;
const ODD = [undefined, null, 7, NaN, 7n, true, "", Symbol("odd"), () => {}, [[]], circular, new Date(NaN), new Map()];

function isRefusal(error) {
  assert.ok(error instanceof LalianError && error.code !== "INTERNAL", error);
  return true;
}

function ipc(format) {
  const columns = { id: Int32Array.of(1, 2, 3), text: ["a", "b", null], big: BigInt64Array.of(1n, 2n, 3n) };
  const plain = arrow.makeTable({ plain: arrow.vectorFromArray(["x", null, "yz"], new arrow.Utf8()) });
  return arrow.tableToIPC(arrow.tableFromArrays(columns).assign(plain), format);
}

testBoth("an argument of the wrong type is refused or harmless, in every place", async (newTable) => {
  const table = await newTable();
  await table.merge(numbered(3), FIRST);
  const before = await state(table);
  const dry = { ...SECOND, dryRun: true };
  const options = (names, call) => names.map((name) => (odd) => call({ [name]: odd }));
  const calls = [
    (odd) => table.merge(odd, dry),
    (odd) => table.merge([odd], dry),
    (odd) => table.merge(["a.csv", odd], dry),
    (odd) => table.merge([{ id: odd, text: odd }], dry),
    (odd) => table.merge([], odd),
    ...options(["date", "snapshot", "timeZone", "signal", "onProgress", "text", "table"], (odd) =>
      table.merge([], { ...dry, ...odd }),
    ),
    ...["current", "all", "asOf", "history", "rollback", "check", "toArrow"].map((name) => (odd) => table[name](odd)),
    ...options(["asOf", "all", "key", "signal"], (odd) => table.batches(odd).next()),
    (odd) => table.diff(FIRST.date, odd),
    (odd) => Table.open(odd),
    (odd) => Table.open(newFolder(), odd),
    ...options(["key", "types", "inPlace", "megabytes"], (odd) => Table.open(newFolder(), { ...KEY, ...odd })),
    async (odd) => Table.memory(odd),
    async (odd) => new Table(odd),
    (odd) => detect(odd, odd, KEY),
    (odd) => detect([], [], odd),
    (odd) => runPipeline(odd ?? null),
    (odd) => runPipeline(join(newFolder(), "absent.toml"), odd),
  ];
  for (const call of calls) {
    for (const odd of ODD) await call(odd).catch(isRefusal);
  }
  assert.deepEqual(await state(table), before);
});

test("common mistakes are refused with the way out", async () => {
  const table = Table.memory(KEY);
  const rows = [{ id: 1 }];
  await refuses(table.merge(rows, {}), "BAD_DAY", "date");
  await refuses(table.merge(rows, { date: new Date() }), "BAD_DAY", "time zone");
  await refuses(table.merge(numbered(Infinity), { ...FIRST, snapshots: true }), "BAD_OPTIONS", "snapshots");
  await refuses(table.merge(rows[0], FIRST), "BAD_INPUT", "array");
  await refuses(table.merge(Promise.resolve(rows), FIRST), "BAD_INPUT", "Promise");
  await refuses(table.merge([rows, []], FIRST), "BAD_INPUT", "row 1", "object");
  await refuses(table.merge([...rows, {}], FIRST), "BAD_INPUT", "row 2");
  await refuses(table.merge([{ id: 1, tags: ["a"] }], FIRST), "BAD_VALUE", "tags", "JSON.stringify");
  await refuses(table.merge(createReadStream(newFile("a.csv", "id\n1\n")), FIRST), "BAD_INPUT", "path");
  await refuses(table.merge(join(newFolder(), "absent.csv"), FIRST), "NOT_FOUND", "absent.csv");
  await refuses(table.asOf("all"), "BAD_DAY");
  await refuses(table.asOf(), "BAD_DAY");
  await refuses(table.toArrow({ asof: FIRST.date }), "BAD_OPTIONS", "asof");
  await refuses(table.current({ asOf: FIRST.date }), "BAD_OPTIONS", "asOf");
  await refuses(detect(rows, rows, { ...KEY, dryRun: true }), "BAD_OPTIONS", "dryRun");
});

testBoth("an error from a getter, an iterator or a stream is passed on, and changes nothing", async (newTable) => {
  const table = await newTable();
  await table.merge(numbered(3), FIRST);
  const before = await state(table);
  const thrown = new Error("BAD_INPUT\nthe caller's own");
  const fail = () => assert.fail(thrown);
  function* broken() {
    yield* numbered(5000, "b");
    fail();
  }
  const getter = Object.defineProperty({ id: 1 }, "text", { enumerable: true, get: fail });
  for (const rows of [[getter], [new Proxy({}, { ownKeys: fail })], broken(), Readable.from(broken())]) {
    await assert.rejects(table.merge(rows, SECOND), (error) => error === thrown);
  }
  assert.deepEqual(await state(table), before);
});

testBoth("a stream that is destroyed before its end is no snapshot", async (newTable) => {
  const [table, stream] = [await newTable(), new PassThrough({ objectMode: true })];
  const merge = table.merge(stream, { ...FIRST, snapshot: true });
  stream.write({ id: 1 }, () => stream.destroy());
  await assert.rejects(merge, { code: "ERR_STREAM_PREMATURE_CLOSE" });
  assert.deepEqual(await table.all(), []);
});

test('a stream that says "end" when it is destroyed, as mysql2\'s does, is no snapshot either', async () => {
  const [table, stream] = [Table.memory(KEY), new Readable({ objectMode: true, read() {} })];
  stream.once("close", () => stream.emit("end"));
  const merge = table.merge(stream, { ...FIRST, snapshot: true });
  stream.push({ id: 1 });
  setImmediate(() => stream.destroy());
  await assert.rejects(merge, /before its end|Premature close/);
  assert.deepEqual(await table.all(), []);
});

test("a stream that is never read is destroyed, so that its own error ends no process", async () => {
  const stream = createReadStream(join(newFolder(), "absent"));
  await refuses(Table.memory(KEY).merge(stream, {}), "BAD_DAY");
  assert.ok(stream.destroyed);
  await new Promise((resolve) => stream.on("close", resolve));
});

test("bytes whose buffer was given away are refused or empty", async () => {
  const bytes = ipc("stream").slice();
  structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
  await refuses(Table.memory(KEY).merge(bytes, FIRST), "BAD_INPUT");
  await Table.memory(KEY)
    .merge([{ id: 1, bytes }], FIRST)
    .catch(isRefusal);
});

test("an Arrow column of lists is refused by name", async () => {
  await assert.rejects(Table.memory(KEY).merge(arrow.tableFromJSON([{ id: 1, tags: [1] }]), FIRST), /tags/);
});

for (const format of ["stream", "file"]) {
  test(`an IPC ${format} that is cut short gives whole batches or a refusal`, async () => {
    const bytes = ipc(format);
    for (let length = 0; length < bytes.length; length += 4) {
      const isWhole = ({ read }) => assert.ok(format === "stream" && [0, 3].includes(read), `cut at ${length}`);
      await Table.memory(KEY).merge(bytes.subarray(0, length), FIRST).then(isWhole, isRefusal);
    }
  });

  test(`an IPC ${format} with any one byte damaged is read or refused`, async () => {
    const bytes = ipc(format);
    for (let at = 0; at < bytes.length; at++) {
      const table = Table.memory(KEY);
      await table.merge(bytes.with(at, ~bytes[at]), FIRST).then(() => table.all(), isRefusal);
    }
  });
}

test("garbage is no IPC", async () => {
  for (const text of ["id\n1\n", "ARROW1", "ARROW1\0\0\xff\xff\xff\x7fARROW1", "\xff\xff\xff\xff\xff\xff\xff\x7f"]) {
    await refuses(Table.memory(KEY).merge(Buffer.from(text, "latin1"), FIRST), "BAD_INPUT");
  }
});

test("a worker that is terminated in a merge takes nothing with it", () => {
  const worker = `
    import { parentPort } from "node:worker_threads";
    import { Table } from ${JSON.stringify(import.meta.resolve("lalian"))};
    function* rows() {
      for (let id = 0; ; id++) {
        if (id === 10000) parentPort.postMessage("merging");
        yield { id };
      }
    }
    await Table.memory({ key: ["id"] }).merge(rows(), { date: "2026-03-01" });`;
  const output = runModule(`
    import { once } from "node:events";
    import { Worker } from "node:worker_threads";
    import { detect } from "lalian";
    const worker = new Worker(${JSON.stringify(newFile("worker.mjs", worker))}, { execArgv: [] });
    await once(worker, "message");
    await worker.terminate();
    console.log((await detect([{ id: 1 }], [{ id: 2 }], { key: ["id"] })).length);`);
  assert.equal(output, "2\n");
});
