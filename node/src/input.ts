// Hands a load's rows to the addon piece by piece. Awaiting each piece frees the event loop and holds a stream back.
import { types } from "node:util";
import { pathText, shown, wrongOption } from "./arguments.js";
import { ipcBytes, isArrowBatch, isArrowTable, type ArrowBatch } from "./arrow.js";
import type { Call } from "./call.js";
import { LalianError } from "./errors.js";
import { addon, nativeSync, type Source } from "./native.js";

const PIECE_ROWS = 2048;
const PIECE_BYTES = 8 << 20;

export interface Input {
  source: Source;
  paths: string[];
}

export async function receive(rows: unknown, timeZone: unknown, call: Call): Promise<Input> {
  if (timeZone !== undefined && typeof timeZone !== "string") throw wrongOption("timeZone", "a string", timeZone);
  const source = nativeSync(() => new addon.Source(timeZone));
  if (isPath(rows)) return { source, paths: [pathText(rows)] };
  if (Array.isArray(rows) && isPath(rows[0])) return { source, paths: Array.from(rows, pathText) };
  await call.waitFor(() => new Receiver(source, call).take(rows));
  return { source, paths: [] };
}

/** Lets go of a stream that will not be read to its end, which would otherwise hold its file or connection. */
export function abandon(rows: unknown): void {
  const stream = rows as { on?: unknown; destroy?: unknown } | null | undefined;
  if (typeof stream?.on !== "function" || typeof stream.destroy !== "function") return;
  stream.on("error", () => undefined);
  stream.destroy();
}

function isPath(value: unknown): boolean {
  return typeof value === "string" || value instanceof URL;
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

class Receiver {
  readonly #source: Source;
  readonly #call: Call;
  /** The objects that have not been handed over, as an array of values for each property. A hole is NULL. */
  #columns = new Map<string, unknown[]>();
  #rows = 0;
  #bytes = 0;

  constructor(source: Source, call: Call) {
    this.#source = source;
    this.#call = call;
  }

  async take(rows: unknown): Promise<void> {
    if (types.isUint8Array(rows)) return this.#pushArrow(rows);
    if (types.isArrayBuffer(rows)) return this.#pushArrow(new Uint8Array(rows));
    if (isArrowBatch(rows)) return this.#addArrow(rows);
    // A table with no batches still tells its columns.
    if (isArrowTable(rows)) return rows.batches.length > 0 ? this.take(rows.batches) : this.#addArrow(rows);
    if (isObject(rows) && Symbol.asyncIterator in rows) {
      for await (const item of rows as AsyncIterable<unknown>) {
        const pending = this.#add(item);
        if (pending) await pending;
      }
      // mysql2's stream emits "end" when it is destroyed, and half a snapshot would delete the other half.
      if ("readableEnded" in rows && rows.readableEnded === false) {
        throw new LalianError("BAD_INPUT", "the stream of rows was closed before its end");
      }
    } else if (isObject(rows) && Symbol.iterator in rows) {
      for (const item of rows as Iterable<unknown>) {
        const pending = this.#add(item);
        if (pending) await pending;
      }
    } else {
      const wanted = "an array, iterable or stream of objects, Arrow data, or paths";
      throw new LalianError("BAD_INPUT", `the rows must be ${wanted}, not ${shown(rows)}`);
    }
    await this.#flush();
  }

  /** Gives a promise only when there is something to wait for, since one for each row would cost more than the row. */
  #add(item: unknown): Promise<void> | undefined {
    this.#call.throwIfStopped();
    if (isArrowBatch(item)) return this.#addArrow(item);
    if (ArrayBuffer.isView(item)) throw this.#refusal("bytes are no row; to merge a file, pass its path");
    const names = isObject(item) && !Array.isArray(item) ? Object.keys(item) : [];
    if (names.length === 0)
      throw this.#refusal(`a row is an object with a property for each column, not ${shown(item)}`);
    for (const name of names) this.#put(name, (item as Record<string, unknown>)[name]);
    this.#call.received += 1;
    return ++this.#rows === PIECE_ROWS || this.#bytes >= PIECE_BYTES ? this.#flush() : undefined;
  }

  #put(name: string, value: unknown): void {
    if (typeof value === "string") {
      // UTF-8 has one replacement character for all of these, which would make distinct keys equal.
      if (!value.isWellFormed()) {
        const place = `the rows, row ${this.#call.received + 1}, column ${name}`;
        throw new LalianError("BAD_VALUE", `${place}: the string has half a surrogate pair; see toWellFormed()`);
      }
      this.#bytes += value.length;
    } else if (ArrayBuffer.isView(value)) {
      this.#bytes += value.byteLength;
    }
    let column = this.#columns.get(name);
    if (!column) this.#columns.set(name, (column = []));
    column[this.#rows] = value;
  }

  async #flush(): Promise<void> {
    if (this.#rows === 0) return;
    const [names, columns] = [[...this.#columns.keys()], [...this.#columns.values()]];
    for (const column of columns) column.length = this.#rows;
    this.#columns = new Map();
    this.#rows = this.#bytes = 0;
    await this.#call.run(() => this.#source.pushColumns(names, columns));
  }

  async #addArrow(data: ArrowBatch): Promise<void> {
    await this.#flush();
    await this.#pushArrow(await ipcBytes(data));
    this.#call.received += data.numRows;
  }

  #pushArrow(bytes: Uint8Array): Promise<void> {
    return this.#call.run(() => this.#source.pushArrow(bytes));
  }

  #refusal(why: string): LalianError {
    return new LalianError("BAD_INPUT", `the rows, row ${this.#call.received + 1}: ${why}`);
  }
}
