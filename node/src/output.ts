// Turns the addon's batches into objects, a piece at a time, so that the event loop turns in between.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Call } from "./call.js";
import { nativeSync, type Batch, type Cursor } from "./native.js";
import type { Change, Row } from "./types.js";

const PIECE_ROWS = 2048;

/** A change whose rows and columns are positions in its batch. */
interface NativeChange {
  change: Change["change"];
  before: number | null;
  after: number | null;
  columns: number[];
}

export async function* rowsOf(cursor: Cursor, call: Call): AsyncGenerator<Row[], void, undefined> {
  for await (const batch of batchesOf(cursor, call)) yield* piecesOf(batch, call);
}

export async function changesOf(cursor: Cursor, key: string[], call: Call): Promise<Change[]> {
  const changes: Change[] = [];
  for await (const batch of batchesOf(cursor, call)) {
    const { names } = batch;
    const rows = await gather(piecesOf(batch, call));
    const rowAt = (position: number | null) => (position === null ? null : rows[position]);
    for (const found of JSON.parse(batch.changes) as NativeChange[]) {
      const [before, after] = [rowAt(found.before), rowAt(found.after)];
      changes.push({
        change: found.change,
        key: key.map((name) => (after ?? before)?.[name]),
        columns: found.columns.map((position) => names[position]),
        before,
        after,
      } as Change);
    }
  }
  return changes;
}

export async function gather<T>(pieces: AsyncIterable<T[]>): Promise<T[]> {
  const all: T[] = [];
  for await (const piece of pieces) all.push(...piece);
  return all;
}

async function* batchesOf(cursor: Cursor, call: Call): AsyncGenerator<Batch, void, undefined> {
  try {
    for (let batch; (batch = await call.run(() => cursor.next()));) yield batch;
  } finally {
    cursor.close();
  }
}

async function* piecesOf(batch: Batch, call: Call): AsyncGenerator<Row[], void, undefined> {
  const { names, length } = batch;
  // A copy of this has every column as its own property, so assigning to one named `__proto__` sets no prototype.
  const blank: Row = Object.fromEntries(names.map((name) => [name, null]));
  for (let start = 0; start < length; start += PIECE_ROWS) {
    if (start > 0) await nextTurn();
    call.throwIfStopped();
    const end = Math.min(start + PIECE_ROWS, length);
    const columns = nativeSync(() => batch.columns(start, end));
    const rows = Array.from({ length: end - start }, () => ({ ...blank }));
    names.forEach((name, position) => {
      const values = columns[position] ?? [];
      rows.forEach((row, at) => (row[name] = values[at] ?? null));
    });
    yield rows;
  }
}
