// Turns `apache-arrow`'s objects into IPC bytes. The package is optional, so it is loaded only when one turns up.
import { createRequire } from "node:module";
import { LalianError } from "./errors.js";

export interface ArrowBatch {
  readonly numRows: number;
}

export interface ArrowTable extends ArrowBatch {
  readonly batches: readonly ArrowBatch[];
}

interface Arrow {
  Table: { prototype: object; new (batch: ArrowBatch): ArrowTable };
  RecordBatch: { prototype: object };
  tableToIPC(table: ArrowTable, format: "stream"): Uint8Array;
}

const PACKAGE: string = "apache-arrow";

// `import` and `require` give separate copies, and some versions of each misread the other's objects.
const loaders = [() => import(PACKAGE), async () => createRequire(__filename)(PACKAGE) as unknown];
const copies: Arrow[] = [];

/** Arrow puts the tag on its classes, and not on their instances. */
function tagOf(value: unknown): unknown {
  return (value as { constructor?: { [Symbol.toStringTag]?: unknown } } | null)?.constructor?.[Symbol.toStringTag];
}

export function isArrowTable(value: unknown): value is ArrowTable {
  return tagOf(value) === "Table" && Array.isArray((value as ArrowTable).batches);
}

export function isArrowBatch(value: unknown): value is ArrowBatch {
  return tagOf(value) === "RecordBatch";
}

async function copyThatMade(data: ArrowBatch): Promise<Arrow> {
  const advice = "pass tableToIPC(table) instead";
  for (const [index, load] of loaders.entries()) {
    const arrow = (copies[index] ??= (await load().catch((cause: unknown) => {
      throw new LalianError("BAD_INPUT", `lalian cannot load ${PACKAGE}; install it, or ${advice}`, { cause });
    })) as Arrow);
    const classes = [arrow.Table, arrow.RecordBatch];
    if (classes.some(({ prototype }) => Object.prototype.isPrototypeOf.call(prototype, data))) return arrow;
  }
  throw new LalianError("BAD_INPUT", `the rows come from another copy of ${PACKAGE} than lalian finds; ${advice}`);
}

export async function ipcBytes(data: ArrowBatch | ArrowTable): Promise<Uint8Array> {
  const arrow = await copyThatMade(data);
  return arrow.tableToIPC(isArrowTable(data) ? data : new arrow.Table(data), "stream");
}
