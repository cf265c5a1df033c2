// Builds the visitor's own table. The table after each load is kept, so an edit repeats only the merges from there on.
import { type Rows, type Summary, Table, type TableOptions } from "lalian-wasm";
import { givenOptions, type Load, nameOf, PAGE_ROWS, type Scenario } from "../own/scenario";
import { type Failure, toFailure } from "./failure";
import { columnsOf, csvOf } from "./files";
import { consume, type Zipper } from "./grid";

export type Outcome = { summary: Summary; milliseconds: number } | { refusal: Failure } | { isUnread: true };

export interface View {
  rows: "all" | "current" | "asOf" | "history";
  day: string;
  /** The value of each key column, for one key's history. */
  key: string[];
  page: number;
}

export interface Page extends Zipper {
  number: number;
  total: number;
}

export interface Build {
  /** By the load's id. */
  outcomes: Record<number, Outcome>;
  /** Every column of the loads, to choose the key from. */
  columns: string[];
  page?: Page;
  viewRefusal?: Failure;
}

interface Stage {
  inputs: string;
  outcome: Outcome;
  /** Absent until a load is accepted. */
  table: Table | undefined;
}

const stages: Stage[] = [];

export async function build(scenario: Scenario, view: View): Promise<Build> {
  const { table, outcomes } = await mergeAll(scenario);
  const { key } = scenario.options;
  const columns = [...new Set(scenario.loads.flatMap(({ content }) => columnsOf(content, key)))];
  try {
    return { outcomes, columns, page: table && pageOf(select(table, view), view.page) };
  } catch (error) {
    return { outcomes, columns, viewRefusal: toFailure(error) };
  }
}

export async function resultFile(scenario: Scenario, view: View, forSpreadsheet: boolean): Promise<Blob> {
  const { table } = await mergeAll(scenario);
  const csv = table ? consume(select(table, view), (rows) => rows.toCsv(forSpreadsheet)) : "";
  // Without the mark, Excel reads UTF-8 in the system's own encoding.
  const mark = forSpreadsheet && !csv.startsWith("\ufeff") ? "\ufeff" : "";
  return new Blob([mark, csv], { type: "text/csv" });
}

async function mergeAll({ options, loads }: Scenario) {
  const outcomes: Record<number, Outcome> = {};
  let table: Table | undefined;
  for (const [position, load] of loads.entries()) {
    const inputs = JSON.stringify([options, load]);
    let stage = stages[position];
    if (stage?.inputs !== inputs) {
      forgetFrom(position);
      stage = { inputs, ...(await mergeOne(table, givenOptions(options), load)) };
      stages.push(stage);
    }
    outcomes[load.id] = stage.outcome;
    table = stage.table;
  }
  forgetFrom(loads.length);
  return { table, outcomes };
}

async function mergeOne(
  previous: Table | undefined,
  options: TableOptions,
  load: Load,
): Promise<Omit<Stage, "inputs">> {
  let table = previous?.clone();
  if (load.content.kind === "unread") return { table, outcome: { isUnread: true } };
  try {
    const csv = await csvOf(load.content);
    const flags = Object.fromEntries(load.flags.map((flag) => [flag, true]));
    const started = performance.now();
    table ??= new Table(options);
    const summary = table.merge(csv, { date: load.date, text: { name: nameOf(load) }, ...flags });
    return { table, outcome: { summary, milliseconds: performance.now() - started } };
  } catch (error) {
    table?.free();
    return { table: previous?.clone(), outcome: { refusal: toFailure(error) } };
  }
}

function forgetFrom(position: number): void {
  for (const { table } of stages.splice(position)) table?.free();
}

function select(table: Table, view: View): Rows {
  if (view.rows === "history") return table.history(view.key);
  return view.rows === "asOf" ? table.asOf(view.day) : table[view.rows]();
}

function pageOf(rows: Rows, wanted: number): Page {
  return consume(rows, ({ columns, length: total }) => {
    const number = Math.max(0, Math.min(wanted, Math.ceil(total / PAGE_ROWS) - 1));
    const [start, end] = [number * PAGE_ROWS, Math.min(total, (number + 1) * PAGE_ROWS)];
    return { number, total, columns, rows: rows.slice(start, end), versions: rows.versions(start, end) };
  });
}
