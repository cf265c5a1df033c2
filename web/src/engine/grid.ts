// Copies rows out of wasm memory into plain values, which can be posted to the page.
import type { Cell, Rows, Version } from "lalian-wasm";

export interface Grid {
  columns: string[];
  rows: Cell[][];
}

/** Rows of a zipper table, with each row's key and interval. */
export interface Zipper extends Grid {
  versions: Version[];
}

/** Reads from something in wasm memory, then frees it. */
export function consume<Held extends { free(): void }, Result>(held: Held, read: (held: Held) => Result): Result {
  try {
    return read(held);
  } finally {
    held.free();
  }
}

export function toGrid(rows: Rows): Grid {
  return consume(rows, () => ({ columns: rows.columns, rows: rows.slice() }));
}

export function toZipper(rows: Rows): Zipper {
  return consume(rows, () => ({ columns: rows.columns, rows: rows.slice(), versions: rows.versions() }));
}

/** The rows as their source has them, without the two interval columns. */
export function withoutInterval({ columns, rows }: Grid): Grid {
  return { columns: columns.slice(0, -2), rows: rows.map((row) => row.slice(0, -2)) };
}
