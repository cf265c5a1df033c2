// Cells that were copied in a spreadsheet: tabs between them, and quotes around one that has a tab or a line break.
import type { Cell } from "lalian-wasm";
import type { Grid } from "../engine/grid";

const CELL = /(?:"((?:[^"\t\n]|"")*[\t\n](?:[^"]|"")*)"|([^\t\n]*))(\t|\n)/gy;

export function cellsOf(pasted: string): Cell[][] {
  const lines: Cell[][] = [];
  let cells: Cell[] = [];
  for (const [, quoted, plain, end] of pasted.replace(/\r\n?/g, "\n").replace(/\n?$/, "\n").matchAll(CELL)) {
    cells.push(quoted?.replaceAll('""', '"') ?? (plain || null));
    if (end === "\t") continue;
    lines.push(cells);
    cells = [];
  }
  return lines;
}

/** The grid with the cells laid over it from a place on, and grown to hold them. The header is line 0. */
export function withCells({ columns, rows }: Grid, cells: Cell[][], top: number, left: number): Grid {
  const old = [columns, ...rows];
  const width = cells.reduce((widest, line) => Math.max(widest, left + line.length), columns.length);
  const [names = [], ...body] = Array.from({ length: Math.max(old.length, top + cells.length) }, (_, line) =>
    Array.from({ length: width }, (_, column) => {
      const pasted = cells[line - top]?.[column - left];
      return pasted === undefined ? (old[line]?.[column] ?? null) : pasted;
    }),
  );
  return { columns: names.map((name, column) => name ?? `column_${column + 1}`), rows: body };
}
