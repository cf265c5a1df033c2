// Compiled by package.test.mjs, and never run.
import { tableFromArrays, tableFromIPC } from "apache-arrow";
import { detect, LalianError, mysql2Options, runPipeline, Table, type Summary } from "lalian";
import mysql from "mysql2";

interface Order {
  id: bigint;
  status: string;
}

const date = "2026-03-01";
const orders: Order[] = [{ id: 1n, status: "paid" }];
const table = await Table.open<Order>("zip", { key: ["id"] });
const connection = mysql.createConnection({ host: "127.0.0.1", ...mysql2Options });

export const summary: Summary = await table.merge(orders, { date, onProgress: ({ done }) => done + 1 });
await table.merge(connection.query("select 1").stream(), { date, signal: AbortSignal.timeout(1) });
await table.merge(tableFromArrays({ id: [1] }), { date });
await table.merge(tableFromArrays({ id: [1] }).batches, { date });
await table.merge(["a.csv", new URL("file:///b.csv")], { date });
export const ids: bigint[] = (await table.asOf(date)).map(({ id }) => id);
export const count: number = tableFromIPC(await table.toArrow({ all: true })).numRows;
for (const change of await detect<Order>(orders, orders, { key: ["id"] })) {
  if (change.change === "changed") await table.history(change.after.id);
}
await runPipeline().catch((error: unknown) => error instanceof LalianError && error.code === "UNAVAILABLE");

// @ts-expect-error A merge needs its day.
await table.merge(orders, {});
// @ts-expect-error A Date is no day.
await table.asOf(new Date());
