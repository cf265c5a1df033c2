// Rows per second through the package, beside the command line, on the same rows.
// usage: npm run bench -- [ROWS] [ROUNDS]
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { tableFromIPC, tableToIPC } from "apache-arrow";
import { Table } from "lalian";

const [count = 1_000_000, rounds = 3] = process.argv.slice(2).map(Number);
const binary = process.env.LALIAN ?? fileURLToPath(new URL("../../target/release/lalian", import.meta.url));
const date = "2026-03-01";
const types = {
  ...{ productMoney: "decimal(11,2)", totalMoney: "decimal(11,2)" },
  ...{ createTime: "timestamp", payTime: "timestamp", modifiedTime: "timestamp" },
};

/** An order of 16 columns, as mysql2 gives it with `mysql2Options`. */
function order(id) {
  const hash = (salt) => Math.imul(Math.imul(id + salt, 0x9e3779b1) ^ (id >>> 3), 0x85ebca6b) >>> 4;
  const time = (later) => new Date(1.5e12 + (id * 47 + later) * 1000).toISOString().slice(0, 19).replace("T", " ");
  return {
    orderId: BigInt(id),
    orderNo: [hash(14), hash(15)].map((part) => part.toString(16).padStart(8, "0")).join(""),
    userId: BigInt(hash(1) % 2_000_000),
    status: hash(2) % 5,
    productMoney: ((hash(3) % 500_000) / 100).toFixed(2),
    totalMoney: ((hash(4) % 500_000) / 100).toFixed(2),
    payMethod: hash(5) % 5,
    isPay: hash(6) % 10 > 0 ? 1 : 0,
    areaId: 110_000 + (hash(7) % 3000),
    tradeSrc: hash(8) % 5,
    tradeType: hash(9) % 3,
    isRefund: hash(10) % 50 > 0 ? 0 : 1,
    dataFlag: 1,
    createTime: time(0),
    payTime: hash(6) % 10 > 0 ? time(hash(13) % 1800) : null,
    modifiedTime: time(hash(11) % 3600),
  };
}

const folder = mkdtempSync(join(tmpdir(), "lalian-bench-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
const at = (name) => join(folder, name);
const cli = (...words) => execFileSync(binary, words, { stdio: "pipe" });

// One load in every form. The files and Arrow are a table's rows without its interval columns.
const objects = Array.from({ length: count }, (_, id) => order(id));
const names = Object.keys(objects[0]);
const reference = await Table.open(at("reference"), { key: ["orderId"], types });
await reference.merge(objects, { date });
const arrowTable = tableFromIPC(await reference.toArrow()).select(names);
const ipc = tableToIPC(arrowTable);
writeFileSync(at("load.csv"), `${names}\n${objects.map((row) => Object.values(row).join()).join("\n")}\n`);
const allTypes = { ...Object.fromEntries(names.map((name) => [name, "int"])), ...types };
Object.assign(allTypes, { orderId: "bigint", orderNo: "string", userId: "bigint" });
const typeList = Object.entries(allTypes).map(([name, type]) => `${name}=${type}`);

const byCli = (file) => (path) =>
  cli("merge", path, file, "--date", date, "--key", "orderId", "--types", `${typeList}`);
const byNode = (rows) => async (path) =>
  (await Table.open(path, { key: ["orderId"], types: allTypes })).merge(rows(), { date });
const merges = {
  "command line, CSV": byCli(at("load.csv")),
  "Node, the same file": byNode(() => at("load.csv")),
  "Node, Arrow IPC bytes": byNode(() => ipc),
  "Node, apache-arrow Table": byNode(() => arrowTable),
  "Node, array of objects": byNode(() => objects),
  "Node, stream of objects": byNode(() => Readable.from(objects)),
};
const reads = {
  "read: toArrow": () => reference.toArrow(),
  "read: batches of objects": () => Readable.from(reference.batches()).forEach(() => {}),
};

const seconds = {};
async function time(name, action) {
  const start = performance.now();
  await action();
  (seconds[name] ??= []).push((performance.now() - start) / 1000);
}

console.log(`${count} rows, ${cpus().length} × ${cpus()[0].model}, Node ${process.version}, load ${loadavg()[0]}`);
for (let round = 0; round < rounds; round++) {
  for (const [name, merge] of Object.entries(merges)) {
    await time(name, () => merge(at("zip")));
    assert.equal((await (await Table.open(at("zip"))).log()).loads[0].new, count);
    if (round === 0) cli("compare", at("reference"), at("zip"));
    rmSync(at("zip"), { recursive: true });
  }
  for (const [name, read] of Object.entries(reads)) await time(name, read);
}
for (const [name, times] of Object.entries(seconds)) {
  const median = times.toSorted((a, b) => a - b)[times.length >> 1];
  const spread = `${Math.min(...times).toFixed(2)} to ${Math.max(...times).toFixed(2)}`;
  console.log(`${name.padEnd(28)}${median.toFixed(2)} s (${spread})  ${Math.round(count / median / 1000)}k rows/s`);
}
