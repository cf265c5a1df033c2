// What a visitor builds in the last part: a table's options and its loads, in the order in which they are merged.
import type { TableOptions } from "lalian-wasm";
import type { Grid } from "../engine/grid";
import type { Lesson } from "../engine/lesson";
import { KEY } from "../tutorial";

export const GRID_ROWS = 100;
export const GRID_COLUMNS = 30;
export const TEXT_CHARS = 200_000;
export const PAGE_ROWS = 50;

export type Content =
  | ({ kind: "grid" } & Grid)
  | { kind: "text"; text: string }
  // Too long to edit. The grid is its first rows, and the id tells it from other files.
  | ({ kind: "large"; id: number; name: string; csv: Blob; length: number | null } & Grid);

export const FLAGS = ["snapshot", "append", "allowMassDelete", "allowMissingColumns", "dropNullKeys"] as const;
export type Flag = (typeof FLAGS)[number];

export interface Load {
  id: number;
  date: string;
  flags: Flag[];
  content: Content;
}

export const DEFAULT_OPTIONS = {
  key: [] as string[],
  ignore: [] as string[],
  orderBy: [] as string[],
  deletedWhen: "",
  interval: "closed",
  dayFormat: "yyyy-MM-dd",
  openEnd: "",
  startColumn: "",
  endColumn: "",
};
export type Options = typeof DEFAULT_OPTIONS;

export interface Scenario {
  options: Options;
  loads: Load[];
}

let lastLoadId = 0;

export function newLoad(date: string, content: Content, flags: Flag[] = []): Load {
  return { id: ++lastLoadId, date, flags, content };
}

export function blankGrid(columns: string[]): Content {
  return { kind: "grid", columns, rows: [] };
}

export function tutorialScenario({ days }: Lesson): Scenario {
  return {
    options: { ...DEFAULT_OPTIONS, key: [KEY] },
    loads: days.map(({ day, delta }) => newLoad(day, { kind: "grid", ...delta })),
  };
}

/** A one-line input would drop a cell's line breaks, so such rows are edited as text. */
export function fitsGrid({ columns, rows }: Grid): boolean {
  const hasLineBreak = [columns, ...rows].some((row) => row.some((cell) => /[\r\n]/.test(cell ?? "")));
  return rows.length <= GRID_ROWS && columns.length <= GRID_COLUMNS && !hasLineBreak;
}

/** The options that differ from the defaults. The core judges their values. */
export function givenOptions(options: Options): TableOptions {
  const names = Object.keys(DEFAULT_OPTIONS) as (keyof Options)[];
  const given = names.filter((name) => options[name].length > 0 && options[name] !== DEFAULT_OPTIONS[name]);
  return Object.fromEntries(given.map((name) => [name, options[name]]));
}

/** The name of a load in messages, commands and downloads. */
export function fileName(position: number): string {
  return `day${position + 1}.csv`;
}
