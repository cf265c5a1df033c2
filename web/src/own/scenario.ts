// What a visitor builds in the last part: a table's options and its loads, in the order in which they are merged.
import type { TableOptions } from "lalian-wasm";
import type { Failure } from "../engine/failure";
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
  | ({ kind: "large"; id: number; csv: Blob; length: number } & Grid)
  // A file that holds its place among the loads until it can be read.
  | { kind: "unread"; why: "notText" | "forgotten" | Failure };

/** A file, and how it is read. An empty delimiter is to be found. */
export interface Source {
  file: File;
  encoding: string;
  delimiter: string;
}

export const FLAGS = ["snapshot", "append", "allowMassDelete", "allowMissingColumns", "dropNullKeys"] as const;
export type Flag = (typeof FLAGS)[number];

export interface Load {
  id: number;
  date: string;
  flags: Flag[];
  content: Content;
  /** The name of its file, if it came from one. */
  name?: string;
  /** Lost in a reload, and never in a link. */
  source?: Source;
  isDayGuessed?: boolean;
}

export const DEFAULT_OPTIONS = {
  key: [] as string[],
  ignore: [] as string[],
  orderBy: [] as string[],
  deletedWhen: "",
  changedAt: "",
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
export function givenOptions(chosen: Options): TableOptions {
  // Times have one interval and one format.
  const { interval, dayFormat } = chosen.changedAt ? DEFAULT_OPTIONS : chosen;
  const options = { ...chosen, interval, dayFormat };
  const names = Object.keys(DEFAULT_OPTIONS) as (keyof Options)[];
  const given = names.filter((name) => options[name].length > 0 && options[name] !== DEFAULT_OPTIONS[name]);
  return Object.fromEntries(given.map((name) => [name, options[name]]));
}

/** What messages call a load: its file, or else its day, as its button does. */
export function nameOf({ name, date }: Load): string {
  return name ?? date;
}

/** The name of a load in commands and downloads, where it is plain CSV in UTF-8. */
export function fileName(position: number): string {
  return `day${position + 1}.csv`;
}

/** Whether two scenarios differ in nothing but their loads' ids. */
export function isSameScenario(one: Scenario, other: Scenario): boolean {
  const text = ({ options, loads }: Scenario) => JSON.stringify([options, loads.map((load) => ({ ...load, id: 0 }))]);
  return text(one) === text(other);
}

/** The core matches names whatever their case. */
export function hasColumn(columns: string[], name: string): boolean {
  return columns.some((column) => column.toLowerCase() === name.toLowerCase());
}
